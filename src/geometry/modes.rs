//! Modes, and their weights.

use std::cell::RefCell;

use serde::{Deserialize, Serialize};

use super::Gaussian;
use crate::density::Target;
use crate::math::special::log_sum_exp;
use crate::math::variates::fill_normal;
use crate::math::vector::dot;
use crate::{Generator, Result};

/// The draws that correct Laplace's formula for the mass of a mode.
const WEIGHING_DRAWS: usize = 64;
/// A smaller share of the mass cannot be sampled in a run of any usual length.
const LEAST_SHARE: f64 = 1e-5;

thread_local!(static WHITENED: RefCell<Vec<f64>> = RefCell::default());

/// What the search before warm-up has found, for a sampler to [adopt](crate::sampler::Sampler::adopt).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Findings {
    /// Heaviest first.
    pub(crate) modes: Vec<Mode>,
    /// The one that the chain starts in, if it is known to start in one.
    pub(crate) home: Option<usize>,
}

impl Findings {
    /// The normal approximation of the mode that the chain starts in, if there is one.
    pub fn approximation(&self) -> Option<&Gaussian> {
        Some(&self.modes[self.home?].gaussian)
    }
}

/// A local maximum in unconstrained space, with the normal distribution that fits it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Mode {
    pub gaussian: Gaussian,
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
        self.influence() > 0.005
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

    pub fn squared_distance(&self, position: &[f64]) -> f64 {
        WHITENED.with_borrow_mut(|whitened| self.gaussian.squared_distance(position, whitened))
    }
}

/// The mode whose normal distribution is densest at `position`. By distance alone, a wide mode
/// would claim the points of a narrow one inside it.
pub(crate) fn nearest(modes: &[Mode], position: &[f64]) -> usize {
    let ranks = modes.iter().map(|mode| mode.squared_distance(position) + 2.0 * mode.log_volume);
    ranks.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(index, _)| index)
}

/// Weighs each mode by importance sampling of the points nearest to it, and drops the negligible.
pub(super) fn weigh(modes: &mut Vec<Mode>, target: &mut Target, rng: &mut Generator) -> Result<()> {
    if modes.len() < 2 {
        return Ok(());
    }
    let (dimension, mut log_masses) = (modes[0].gaussian.dimension, Vec::new());
    for (index, mode) in modes.iter().enumerate() {
        let (mut position, mut weights) = (vec![0.0; dimension], Vec::new());
        for _ in 0..WEIGHING_DRAWS {
            fill_normal(&mut position, rng);
            let surprise = mode.log_volume + 0.5 * dot(&position, &position);
            mode.gaussian.unwhiten(&mut position);
            if nearest(modes, &position) == index {
                weights.push(target.log_density(&position)? + surprise);
            }
        }
        log_masses.push(log_sum_exp(&weights));
    }
    let total = log_sum_exp(&log_masses);
    modes.iter_mut().zip(log_masses).for_each(|(mode, mass)| mode.share = (mass - total).exp());
    modes.retain(|mode| mode.share > LEAST_SHARE);

    let spreads = Vec::from_iter(modes.iter().map(|mode| mode.gaussian.spreads()));
    for k in 0..dimension {
        let mean: f64 = modes.iter().map(|mode| mode.share * mode.centre()[k]).sum();
        let part = |(mode, spreads): (&Mode, &Vec<f64>)| {
            mode.share * ((mode.centre()[k] - mean).powi(2) + spreads[k].powi(2))
        };
        let parts = Vec::from_iter(modes.iter().zip(&spreads).map(part));
        let variance: f64 = parts.iter().sum();
        modes
            .iter_mut()
            .zip(parts)
            .for_each(|(x, part)| x.variance_share = x.variance_share.max(part / variance));
    }
    Ok(())
}
