//! Modes, and their weights.

use std::cell::RefCell;

use serde::{Deserialize, Serialize};

use super::Gaussian;
use super::mixture::Surveyed;
use super::relabelling::Relabelling;
use crate::density::Target;
use crate::math::optimise::Candidate;
use crate::math::special::log_sum_exp;
use crate::math::variates::fill_normal;
use crate::math::vector::dot;
use crate::{Generator, Result};

/// The draws that correct Laplace's formula for the mass of a mode.
const WEIGHING_DRAWS: usize = 64;
/// A smaller share of the mass cannot be sampled in a run of any usual length.
const LEAST_SHARE: f64 = 1e-5;
/// The influence from which a mode matters.
pub(crate) const MATTERS: f64 = 0.005;
const MOST_IN_MARGIN: usize = 8;

thread_local!(static WHITENED: RefCell<Vec<f64>> = RefCell::default());

/// What the search before warm-up has found, for a sampler to [adopt](crate::sampler::Sampler::adopt).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Findings {
    /// Those that cover the same coordinates come together, the heaviest first.
    pub(crate) modes: Vec<Mode>,
    /// For each element that has several modes given the rest, those.
    pub(crate) element_modes: Vec<Vec<Mode>>,
    pub(crate) approximation: Option<Gaussian>,
    pub(crate) surveyed: Surveyed,
    /// If there is one, the modes have its usual labels.
    pub(crate) relabelling: Option<Relabelling>,
    /// The warm-ups so far whose chains did not mix.
    pub(crate) failed_attempts: u32,
    /// Whether the tuned sampler has been put at a new start, which need not be a typical point.
    pub(crate) has_new_start: bool,
    /// Whether the tuned sampler is kept although its chains did not mix in the check.
    pub(crate) is_slow: bool,
    /// Whether the chain starts at a typical point, and the approximation or the fixed metric is known to be close.
    pub(crate) is_shape_known: bool,
    /// The shares of the plain, the blocked and the joint kernel in an earlier fit, whose hyperparameters had one mode.
    pub(crate) kernel_shares: Option<[f64; 3]>,
}

impl Findings {
    /// The normal approximation of the mode that the chain starts in, if there is one.
    pub fn approximation(&self) -> Option<&Gaussian> {
        self.approximation.as_ref()
    }

    /// The factor by which warm-up is to be more thorough than at its first attempt.
    pub(crate) fn effort(&self) -> usize {
        3_usize.pow(self.failed_attempts)
    }

    /// The modes with more than this influence, in sets that cover the same coordinates.
    pub(crate) fn rivals(&self, least: f64) -> Vec<Vec<Mode>> {
        let mut sets = Vec::new();
        for set in self.modes.chunk_by(|a, b| a.first == b.first) {
            let kept = Vec::from_iter(set.iter().filter(|mode| mode.influence() > least).cloned());
            if kept.len() > 1 {
                sets.push(kept);
            }
        }
        sets
    }
}

/// A local maximum in unconstrained space, with the normal distribution that fits it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Mode {
    pub gaussian: Gaussian,
    /// The first coordinate that it covers. A mode of a margin covers only that.
    pub first: usize,
    pub log_volume: f64,
    /// The log density at its top.
    pub height: f64,
    /// Once the modes have been weighed: its share of their mass, and its greatest share of a
    /// coordinate's variance.
    pub share: f64,
    pub variance_share: f64,
    /// The climbs that ended in it.
    pub hits: u32,
}

impl Mode {
    pub fn new(gaussian: Gaussian, height: f64) -> Self {
        Self {
            log_volume: gaussian.log_volume(),
            gaussian,
            first: 0,
            height,
            share: 1.0,
            variance_share: 0.0,
            hits: 1,
        }
    }

    /// The share of the mass that it counts for. A light mode far away can move a mean or an sd.
    pub fn influence(&self) -> f64 {
        self.share.max(self.variance_share / 20.0)
    }

    /// Whether the estimates would be wrong without it.
    pub fn matters(&self) -> bool {
        self.influence() > MATTERS
    }

    /// Whether a draw from it could be at `position`.
    pub fn is_typical(&self, position: &[f64]) -> bool {
        self.squared_distance(position) < 10.0 + 2.0 * position.len() as f64
    }

    /// By Laplace's formula.
    pub fn log_mass(&self) -> f64 {
        self.height + self.log_volume
    }

    pub fn centre(&self) -> &[f64] {
        &self.gaussian.centre[..self.gaussian.dimension]
    }

    pub fn top(&self) -> Candidate {
        Candidate { position: self.centre().to_vec(), value: self.height }
    }

    pub fn squared_distance(&self, position: &[f64]) -> f64 {
        WHITENED.with_borrow_mut(|whitened| {
            self.gaussian.squared_distance(&position[self.coordinates()], whitened)
        })
    }

    pub fn coordinates(&self) -> std::ops::Range<usize> {
        self.first..self.first + self.gaussian.dimension
    }

    /// Adds a one-dimensional mode to the margin of each coordinate, unless a similar one is there. The
    /// height of such a mode is the greatest log mass of the whole modes that it stands for.
    pub(super) fn add_to_margins(&self, margins: &mut Vec<Self>) {
        for (first, (&centre, spread)) in
            self.centre().iter().zip(self.gaussian.spreads()).enumerate()
        {
            let own = Self {
                first,
                ..Self::new(Gaussian::diagonal(&[spread]).about(&[centre]), self.log_mass())
            };
            let start = margins.partition_point(|x| x.first < first);
            let end = margins.partition_point(|x| x.first <= first);
            let is_alike = |x: &&mut Self| {
                (x.log_volume - own.log_volume).abs() < 1.0
                    && (x.centre()[0] - centre).abs() < 2.0 * spread
            };
            if let Some(known) = margins[start..end].iter_mut().find(is_alike) {
                known.height = known.height.max(own.height);
            } else if end - start < MOST_IN_MARGIN {
                margins.insert(end, own);
            }
        }
    }
}

/// The mode whose normal distribution is densest at `position`. By distance alone, a wide mode
/// would claim the points of a narrow one inside it.
pub(crate) fn nearest(modes: &[Mode], position: &[f64]) -> usize {
    let ranks = modes.iter().map(|mode| mode.squared_distance(position) + 2.0 * mode.log_volume);
    ranks.enumerate().min_by(|(_, a), (_, b)| a.total_cmp(b)).map_or(0, |(index, _)| index)
}

/// Weighs each mode by importance sampling of the points nearest to it, and drops the negligible.
///
/// Under a relabelling only points with the usual labels count. A mode with like components is several of its own copies.
pub(super) fn weigh(
    modes: &mut Vec<Mode>,
    relabelling: Option<&Relabelling>,
    target: &mut Target,
    rng: &mut Generator,
) -> Result<()> {
    if modes.len() < 2 {
        return Ok(());
    }
    let dimension = modes[0].gaussian.dimension;
    let mut log_masses = Vec::new();
    for (index, mode) in modes.iter().enumerate() {
        let mut position = vec![0.0; dimension];
        let mut weights = Vec::new();
        for _ in 0..WEIGHING_DRAWS {
            fill_normal(&mut position, rng);
            let minus_log_proposal = mode.log_volume + 0.5 * dot(&position, &position);
            mode.gaussian.unwhiten(&mut position);
            let is_usual = relabelling.is_none_or(|x| x.is_usual(&target.values_at(&position)));
            if is_usual && nearest(modes, &position) == index {
                // A density far above this mode's height belongs to another mode, so it is capped.
                let log_density = target.log_density(&position)?.min(mode.height + 2.0);
                weights.push(log_density + minus_log_proposal);
            }
        }
        log_masses.push(log_sum_exp(&weights));
    }
    let total = log_sum_exp(&log_masses);
    for (mode, log_mass) in modes.iter_mut().zip(log_masses) {
        mode.share = (log_mass - total).exp();
    }
    modes.retain(|mode| mode.share > LEAST_SHARE);

    let spreads = Vec::from_iter(modes.iter().map(|mode| mode.gaussian.spreads()));
    for k in 0..dimension {
        let mean: f64 = modes.iter().map(|mode| mode.share * mode.centre()[k]).sum();
        let part = |(mode, spreads): (&Mode, &Vec<f64>)| {
            mode.share * ((mode.centre()[k] - mean).powi(2) + spreads[k].powi(2))
        };
        let parts = Vec::from_iter(modes.iter().zip(&spreads).map(part));
        let variance: f64 = parts.iter().sum();
        for (mode, part) in modes.iter_mut().zip(parts) {
            mode.variance_share = mode.variance_share.max(part / variance);
        }
    }
    Ok(())
}

/// The modes of the margins with their shares, as if the coordinates were independent.
pub(super) fn weigh_margins(margins: &[Mode]) -> Vec<Mode> {
    let mut weighed = Vec::new();
    for set in margins.chunk_by(|a, b| a.first == b.first) {
        let total = log_sum_exp(&Vec::from_iter(set.iter().map(|mode| mode.height)));
        for mode in set {
            weighed.push(Mode { share: (mode.height - total).exp(), ..mode.clone() });
        }
    }
    weighed
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::density::{Point, density};
    use crate::math::stream::generator;

    #[test]
    fn a_wide_mode_does_not_claim_the_tail_of_a_narrow_one() {
        // The peak's tails are heavier than its normal's, and the bump has a millionth of its mass.
        let mut both = density(1, |x| {
            log_sum_exp(&[
                -3.0 * (x[0] * x[0] / 5.0).ln_1p(),
                -16.0 - 0.005 * (x[0] - 20.0).powi(2),
            ])
        });
        let mode = |centre, scale, height| {
            Mode::new(Gaussian::diagonal(&[scale]).about(&[centre]), height)
        };
        let mut modes = vec![mode(0.0, 0.9, 0.0), mode(20.0, 10.0, -16.0)];
        let mut point = Point::new(&mut both, &[0.0]).unwrap();
        weigh(&mut modes, None, &mut Target::new(&mut both, &mut point), &mut generator(1, 0))
            .unwrap();
        assert!(modes[0].share > 0.9999, "{}", modes[0].share);
    }
}
