//! The points by which a survey judges its mixture.
//!
//! The pool's weights would flatter it, as each heavy point has since got a component. So the later points are weighed
//! against the proposal that they came from, as a chain's will be.

use serde::{Deserialize, Serialize};

use super::points::Points;
use super::scale::{OnEachScale, Scale, Support};
use super::weights::{ess, normalise_logs};
use crate::math::matrix::Matrix;

/// The share of the points that are too early to judge by.
const EARLY: f64 = 0.4;
/// A point counts up to so many standard deviations from the mean, as a heavy tail may have no variance.
const FARTHEST: f64 = 5.0;

/// The points drawn since the power has been 1.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Fresh {
    /// One after another.
    positions: Vec<f64>,
    log_weights: Vec<f64>,
}

impl Fresh {
    pub fn push(&mut self, position: &[f64], log_weight: f64) {
        self.positions.extend(position);
        self.log_weights.push(log_weight);
    }

    /// The independent draws that the later ones are worth.
    ///
    /// The end of a thin arm has too little mass to show in the effective sample size, but it has much of a
    /// variance. So they are worth no more than twice what they are for any variance.
    pub fn worth(&self, supports: &[Support]) -> f64 {
        let early = (EARLY * self.log_weights.len() as f64) as usize;
        let mut weights = self.log_weights[early..].to_vec();
        normalise_logs(&mut weights);
        let entries = self.positions[early * supports.len()..].to_vec();
        let all = OnEachScale::new(&Matrix { columns: supports.len(), entries }, supports);
        let mut worth = ess(&weights);
        for coordinate in 0..supports.len() {
            let points = &all.on(Scale::Own).points;
            worth = worth.min(2.0 * ess_of_variance(points, coordinate, &weights));
        }
        worth
    }
}

/// So many draws of a normal give its variance to the relative error that the weighted points give this one.
fn ess_of_variance(points: &Points, coordinate: usize, weights: &[f64]) -> f64 {
    let (mean, sd) = points.mean_and_sd(coordinate, weights);
    let mut squared_error = 0.0;
    for (x, weight) in points.column(coordinate).iter().zip(weights) {
        let distance = ((x - mean) / sd).abs().min(FARTHEST);
        squared_error += (weight * (distance * distance - 1.0)).powi(2);
    }
    2.0 / squared_error
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_distr::StandardNormal;

    use super::*;
    use crate::Generator;

    #[test]
    fn a_heavy_point_counts_for_more_in_a_tail() {
        let mut rng = Generator::seed_from_u64(1);
        let mut fresh = Fresh::default();
        assert_eq!(fresh.worth(&[Support::Line]), 0.0);
        for _ in 0..1000 {
            fresh.push(&[rng.sample(StandardNormal)], 0.0);
        }
        assert!((fresh.worth(&[Support::Line]) - 600.0).abs() < 1e-6);

        let worth_with = |position: f64| {
            let mut fresh = fresh.clone();
            fresh.push(&[position], 10.0_f64.ln());
            fresh.worth(&[Support::Line])
        };
        assert!(worth_with(1.0) > 500.0);
        assert!(worth_with(5.0) < 100.0);
    }
}
