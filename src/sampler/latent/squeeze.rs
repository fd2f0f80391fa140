//! A move into and out of the neck of a funnel that is not whitened, as under a truncated or a mixed prior.
//!
//! It multiplies a group's scale by a factor, and with it the distance from their centre of the effects that are near that.
//! Those that are far off stay, as they may belong to another component.

use std::ops::Range;

use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};
use serde::{Deserialize, Serialize};

use crate::density::{Constraint, Hierarchy, Target};
use crate::{Generator, Result, stats};

/// In standard deviations: effects within the first distance move with the scale, and those beyond the second stay.
const NEAR: f64 = 2.5;
const FAR: f64 = 4.0;
/// The powers of the standard deviation that a scale may be: itself, a variance or a precision.
const POWERS: [f64; 3] = [1.0, 2.0, -2.0];
/// The right centre and power are those that lose least at this factor, deep in the neck.
const PROBE: f64 = 0.01;
/// The most scales, groups and centres that are tried.
const MOST: usize = 4;

/// Its numbers are indices among the values.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Squeeze {
    scale: usize,
    power: f64,
    effects: Range<usize>,
    /// `None` for 0.
    centre: Option<usize>,
}

impl Squeeze {
    /// One for each scale.
    pub fn find(hierarchy: &Hierarchy, target: &mut Target) -> Result<Vec<Self>> {
        let variables = target.parameters().variables().to_vec();
        let scalars = |wanted: &dyn Fn(usize) -> bool| {
            let places = (0..variables.len())
                .filter(|&place| variables[place].values.len() == 1 && wanted(place));
            Vec::from_iter(places.map(|place| variables[place].values.start).take(MOST))
        };
        let is_scale = |place: usize| hierarchy.scales.contains(&place);
        let scales =
            scalars(&|place| is_scale(place) && variables[place].constraint.bounds().0 >= 0.0);
        let centres = scalars(&|place| {
            variables[place].constraint != Constraint::Positive
                && !hierarchy.groups.contains(&place)
        });
        let groups = hierarchy.groups.iter().map(|&place| &variables[place]);
        let groups =
            Vec::from_iter(groups.filter(|group| group.constraint.is_elementwise()).take(MOST));
        let mut found = Vec::new();
        for scale in scales {
            let mut best = None;
            let mut least_loss = f64::INFINITY;
            for group in &groups {
                for centre in
                    centres.iter().filter(|&&k| k != scale).copied().map(Some).chain([None])
                {
                    for power in POWERS {
                        let squeeze = Self { scale, power, effects: group.values.clone(), centre };
                        let loss = squeeze.loss_in_neck(target)?;
                        if loss < least_loss {
                            least_loss = loss;
                            best = Some(squeeze);
                        }
                    }
                }
            }
            found.extend(best);
        }
        Ok(found)
    }

    /// The index of its scale.
    pub fn scale(&self) -> usize {
        self.scale
    }

    pub fn effects(&self) -> usize {
        self.effects.len()
    }

    /// Says whether the chain has moved.
    pub fn attempt(&self, target: &mut Target, rng: &mut Generator) -> Result<bool> {
        let factor = rng.sample::<f64, _>(StandardNormal).exp();
        let proposed = self.propose(factor, target.point().values().to_vec(), target)?;
        let is_accepted = proposed.log_ratio > -rng.sample::<f64, _>(Exp1);
        if is_accepted {
            target.move_to_values(&proposed.values, proposed.log_density);
        }
        Ok(is_accepted)
    }

    /// Whether the chain is so deep in the neck that going deeper loses little more than the narrowing itself.
    pub fn is_in_open_neck(&self, target: &mut Target) -> Result<bool> {
        let proposed = self.propose(PROBE, target.point().values().to_vec(), target)?;
        Ok(proposed.log_ratio > PROBE.ln() - 1.0)
    }

    /// What the log density loses for each effect, with the centre among them as it must be in the neck.
    fn loss_in_neck(&self, target: &mut Target) -> Result<f64> {
        let mut values = target.point().values().to_vec();
        let mut log_ratio = self.propose(PROBE, values.clone(), target)?.log_ratio;
        if let Some(centre) = self.centre {
            values[centre] = stats::mean(&[&values[self.effects.clone()]]);
            log_ratio = log_ratio.max(self.propose(PROBE, values, target)?.log_ratio);
        }
        Ok(-log_ratio / self.effects.len() as f64)
    }

    fn propose(&self, factor: f64, mut values: Vec<f64>, target: &mut Target) -> Result<Proposed> {
        let log_jacobian = self.apply(factor, &mut values);
        let mut log_density = f64::NEG_INFINITY;
        // A model's bounds may depend on other parameters, and only its transform knows them.
        if target.position_of(&values).is_some() {
            log_density = target.quietly(|target| target.log_density_of_values(&values))?;
        }
        let log_ratio = log_density + log_jacobian - target.point().log_density_of_values();
        Ok(Proposed { values, log_density, log_ratio })
    }

    /// Returns the log Jacobian. The reciprocal factor undoes it.
    fn apply(&self, factor: f64, values: &mut [f64]) -> f64 {
        let centre = self.centre.map_or(0.0, |index| values[index]);
        let sd = values[self.scale].powf(self.power.recip());
        values[self.scale] *= factor.powf(self.power);
        let near = NEAR * sd;
        let far = FAR * sd * factor.max(1.0);
        let stretch = (far - factor * near) / (far - near);
        let mut moved = 0.0;
        let mut stretched = 0.0;
        for value in &mut values[self.effects.clone()] {
            let gap = *value - centre;
            if gap.abs() < near {
                *value = centre + factor * gap;
                moved += 1.0;
            } else if gap.abs() < far {
                *value = centre + (far - stretch * (far - gap.abs())).copysign(gap);
                stretched += 1.0;
            }
        }
        (self.power + moved) * factor.ln() + stretched * stretch.ln()
    }
}

struct Proposed {
    values: Vec<f64>,
    log_density: f64,
    log_ratio: f64,
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_reciprocal_undoes_it_and_its_jacobian_is_its_slopes(factor in 0.05..20.0, scale in 0.2..3.0, effect in -12.0..12.0, power in 0..3_usize) {
            let squeeze = Squeeze { scale: 0, power: POWERS[power], effects: 2..3, centre: Some(1) };
            let start = [scale, 0.7, effect];
            let mut values = start;
            let log_jacobian = squeeze.apply(factor, &mut values);
            let mut nearby = [scale, 0.7, effect + 1e-7];
            squeeze.apply(factor, &mut nearby);
            let slopes = values[0] / scale * (nearby[2] - values[2]) / 1e-7;
            assert_abs_diff_eq!(log_jacobian, slopes.ln(), epsilon = 1e-5);
            assert_abs_diff_eq!(squeeze.apply(factor.recip(), &mut values), -log_jacobian, epsilon = 1e-9);
            assert_abs_diff_eq!(values[..], start[..], epsilon = 1e-9);
        }
    }
}
