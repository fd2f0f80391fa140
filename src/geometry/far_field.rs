//! Following a coordinate far out, to see whether the density has a finite integral along it.

use super::search::Search;
use crate::density::{Chart, Constraint, Target};
use crate::math::optimise::Candidate;
use crate::math::vector::add_scaled;
use crate::{Error, Result};

/// The probes stop where the log density has fallen this far, even if it might level off later.
const DEEP: f64 = 500.0;
/// A fall of less than this at the first probe is slow.
const SLOW: f64 = 20.0;
/// No power of the distance rises by this much in one stage.
const STEEP: f64 = 60.0;

/// Fails if the mass beyond some point never shrinks as the point moves out, either way, while the
/// other coordinates stay. Says whether it falls so slowly that its marginal should be checked too.
pub(crate) fn require_proper(
    target: &mut Target,
    from: &Candidate,
    coordinate: usize,
    scale: f64,
) -> Result<bool> {
    let mut is_slow = false;
    let parameters = target.parameters();
    let constraint = parameters.variable_at(parameters.coordinate_element(coordinate)).constraint;
    for side in [1.0, -1.0] {
        let mut position = from.position.clone();
        let mut levels = Vec::new();
        for k in 0..6 {
            // Any other coordinate is a logarithm already. A real one is judged on that scale too.
            let (distance, log_width) = match constraint {
                Constraint::Real => {
                    let factor = 100_f64.powi(1 << k);
                    (scale * factor, factor.ln())
                }
                _ => (8.0 * f64::from(1 << k), 0.0),
            };
            position[coordinate] = from.position[coordinate] + side * distance;
            let value = target.log_density(&position)?;
            if k == 0 && side > 0.0 && value > from.value - SLOW {
                is_slow = true;
            }
            if value < from.value - DEEP {
                if value.is_finite() {
                    levels.clear();
                }
                break;
            }
            levels.push(value + log_width);
        }
        let is_level = |pair: &[f64]| pair[1] > pair[0] - 1e-6 - 1e-12 * pair[0].abs();
        // Only overflow may end the probes early, and not a wall that is near.
        if levels.len() >= 5 && levels[3..].windows(2).all(is_level) {
            return Err(endless(target, coordinate, side));
        }
    }
    Ok(is_slow)
}

fn endless(target: &Target, coordinate: usize, side: f64) -> Error {
    let name = target.parameters().coordinate_name(coordinate);
    let way = if side > 0.0 { "grows" } else { "falls" };
    Error::Improper { symptom: format!("it does not die away as `{name}` {way}") }
}

/// Fails if the marginal density of a coordinate, by Laplace's formula, has no finite integral.
pub(crate) fn require_proper_margin(
    target: &mut Target,
    from: &Candidate,
    coordinate: usize,
    scales: &[f64],
) -> Result<()> {
    let all = target.parameters();
    let is_real =
        all.variable_at(all.coordinate_element(coordinate)).constraint == Constraint::Real;
    // A real coordinate may be a logarithm too, so it is followed in both ways.
    let ways: &[bool] = if is_real { &[true, false] } else { &[true] };
    for &is_logarithm in ways {
        for side in [1.0, -1.0] {
            let margin = Margin { from, coordinate, side, is_real, is_logarithm };
            if margin.is_endless(target, scales)? {
                return Err(endless(target, coordinate, side));
            }
        }
    }
    Ok(())
}

/// One way to follow the marginal density of a coordinate outwards.
struct Margin<'a> {
    from: &'a Candidate,
    coordinate: usize,
    side: f64,
    is_real: bool,
    /// Whether the stages are evenly spaced. Otherwise each goes 1000 times as far as the last.
    is_logarithm: bool,
}

impl Margin<'_> {
    fn is_endless(&self, target: &mut Target, scales: &[f64]) -> Result<bool> {
        let others = target.parameters().of_coordinates(Some(self.coordinate));
        let mut other_scales = self.without_coordinate(scales);
        let mut rest = self.without_coordinate(&self.from.position);
        // How far the other coordinates moved in the last stage.
        let mut drift = vec![0.0; others.len()];
        // At each stage: the logarithm of the mass, and the highest log density.
        let mut levels = Vec::new();
        let mut heights = Vec::new();
        for stage in 1..=4 {
            let (distance, growth) = if self.is_logarithm {
                (4.0 * f64::from(stage), 1.0)
            } else {
                (scales[self.coordinate] * 1e3_f64.powi(stage), 1e3)
            };
            let mut extrapolated = rest.clone();
            add_scaled(&mut extrapolated, growth, &drift);
            let mut evaluate = |rest: &[f64], gradient: Option<&mut [f64]>| {
                self.evaluate(target, distance, rest, gradient)
            };
            let search = Chart::with(&others, &mut None, &mut evaluate, |given| {
                given.move_to(&rest, f64::NEG_INFINITY);
                let mut search = Search::new(given, &other_scales)?;
                search.climb_from_best(given, vec![rest.clone(), extrapolated])?;
                Ok(search)
            })?;
            let Some(log_mass) = search.log_mass() else { return Ok(false) };
            // If the climb found no mode, its mass can be trusted only in one dimension.
            let is_trusted = search.is_closed() || others.len() == 1;
            let is_high = search.base.value > self.from.value - DEEP;
            if !is_trusted || !is_high {
                return Ok(false);
            }
            levels.push(if self.is_logarithm { log_mass } else { log_mass + distance.ln() });
            if let [.., _, before, now] = levels[..]
                && now < before - 0.5
            {
                return Ok(false);
            }
            drift = search.base.position.iter().zip(&rest).map(|(new, old)| new - old).collect();
            heights.push(search.base.value);
            other_scales = search.frame.spreads();
            rest = search.base.position;
        }
        let rise = levels[3] - levels[2];
        if self.is_real && self.is_logarithm {
            // Steps of a few units show nothing of a real coordinate, unless it is a funnel's log scale.
            let is_funnel = heights[3] > heights[2] + 2.0;
            return Ok(is_funnel && rise < 1.0);
        }
        // A steep rise leads to mass that the search has not reached.
        Ok(rise < STEEP)
    }

    /// The log density with the coordinate this far out and the others at `rest`, and its gradient by those.
    fn evaluate(
        &self,
        target: &mut Target,
        distance: f64,
        rest: &[f64],
        gradient: Option<&mut [f64]>,
    ) -> Result<f64> {
        let mut position = rest.to_vec();
        position
            .insert(self.coordinate, self.from.position[self.coordinate] + self.side * distance);
        let Some(gradient) = gradient else { return target.log_density(&position) };
        let mut whole = vec![0.0; position.len()];
        let value = target.log_density_with_gradient(&position, &mut whole)?;
        gradient.copy_from_slice(&self.without_coordinate(&whole));
        Ok(value)
    }

    fn without_coordinate(&self, all: &[f64]) -> Vec<f64> {
        [&all[..self.coordinate], &all[self.coordinate + 1..]].concat()
    }
}
