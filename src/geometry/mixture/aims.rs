//! What a survey fits its mixture to.
//!
//! A fit to the target alone leaves out the ends of thin arms, which have little mass but much of the variance. A chain
//! that gets there then sticks, and one that does not passes every diagnostic. So two broader distributions join in.

use super::pool::Pool;
use super::scale::{OnEachScale, Scale};
use super::weights::{normalise, normalise_logs};
use crate::math::vector::add_scaled;

/// The hotter copy has the power over 1 + this / √d, which leaves it a like overlap with the target in any dimension.
const HEAT: f64 = 2.5;
/// An outer weight is the weight times this power of the distance, which counts up to so many standard deviations.
const OUTER_POWER: i32 = 3;
const FARTHEST: f64 = 5.0;
/// Their shares in a fit.
const HOTTER_SHARE: f64 = 0.25;
const OUTER_SHARE: f64 = 0.35;

/// Weights of the points of a pool, each of which sum to 1.
pub(super) struct Aims {
    /// Under the target to the present power.
    pub tempered: Vec<f64>,
    /// The same, with its greatest weights not clipped.
    unclipped: Vec<f64>,
    /// Under a hotter copy, which keeps modes that are light at this power.
    hotter: Vec<f64>,
    /// Under the target times a power of the distance from its mean, along the coordinate where that is greatest.
    outer: Vec<f64>,
}

impl Aims {
    pub fn new(pool: &Pool, power: f64, all: &OnEachScale) -> Self {
        let points = &all.on(Scale::Own).points;
        let tempered = pool.clipped_weights(power);
        let hotter = pool.clipped_weights(power / (1.0 + HEAT / (points.dimension as f64).sqrt()));
        let mut unclipped = pool.log_weights(power);
        normalise_logs(&mut unclipped);

        let mut outer = vec![0.0_f64; tempered.len()];
        for k in 0..points.dimension {
            let (mean, sd) = points.mean_and_sd(k, &tempered);
            for (distance, x) in outer.iter_mut().zip(points.column(k)) {
                *distance = distance.max(((x - mean) / sd).abs());
            }
        }
        for (outer, weight) in outer.iter_mut().zip(&tempered) {
            *outer = weight * outer.min(FARTHEST).powi(OUTER_POWER);
        }
        normalise(&mut outer);
        Self { tempered, unclipped, hotter, outer }
    }

    pub fn for_fitting(&self) -> Vec<f64> {
        let mut weights = vec![0.0; self.tempered.len()];
        add_scaled(&mut weights, 1.0 - HOTTER_SHARE - OUTER_SHARE, &self.tempered);
        add_scaled(&mut weights, HOTTER_SHARE, &self.hotter);
        add_scaled(&mut weights, OUTER_SHARE, &self.outer);
        weights
    }

    /// The weights by which new components are placed.
    pub fn for_extending(&self) -> Vec<f64> {
        self.unclipped.iter().zip(&self.outer).map(|(a, b)| 0.5 * (a + b)).collect()
    }
}
