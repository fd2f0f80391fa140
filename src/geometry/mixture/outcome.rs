//! What a survey ends with.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::StudentMixture;
use super::pool::Pool;
use super::scale::OnEachScale;
use super::weights::{normalise_logs, resample};
use crate::Generator;
use crate::density::Target;
use crate::geometry::Gaussian;
use crate::math::optimise::Candidate;
use crate::math::order::sorted_by;

/// The draws that a fit keeps, and those that show how much of it is in the support.
const KEPT_DRAWS: usize = 32;
const TRIAL_DRAWS: usize = 200;
/// A point counts for up to so many mean weights in the efficiency. Far out, one without mass can have any weight.
const MOST_WEIGHT: f64 = 1000.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) enum Surveyed {
    #[default]
    No,
    Failed,
    Fitted(Arc<GlobalFit>),
}

impl Surveyed {
    pub fn fit(&self) -> Option<&Arc<GlobalFit>> {
        if let Self::Fitted(fit) = self { Some(fit) } else { None }
    }

    /// The outcome for a mixture, as the points of a pool judge it.
    pub(super) fn of(
        mixture: StudentMixture,
        pool: &Pool,
        all: &OnEachScale,
        rng: &mut Generator,
    ) -> Self {
        let mut weights = pool.log_weights(1.0);
        let log_mass = normalise_logs(&mut weights);
        let tries = mixture.draw(TRIAL_DRAWS, rng).tries;
        let log_mean_weight = log_mass + (tries as f64 / TRIAL_DRAWS as f64).ln();
        let mut mean_under_target = 0.0;
        for (k, log_mixture) in mixture.log_densities_of(all).into_iter().enumerate() {
            if weights[k] > 0.0 {
                let weight = (pool.log_densities[k] - log_mixture - log_mean_weight).exp();
                mean_under_target += weights[k] * weight.min(MOST_WEIGHT);
            }
        }
        if !mean_under_target.is_normal() {
            return Self::Failed;
        }
        // Drawn in order of height, they miss no part of the target that is lower or higher than the rest.
        let order = sorted_by(0..weights.len(), |&k| -pool.log_densities[k]);
        let drawn = resample(&Vec::from_iter(order.iter().map(|&k| weights[k])), KEPT_DRAWS);
        Self::Fitted(Arc::new(GlobalFit {
            mixture,
            log_mean_weight,
            efficiency: mean_under_target.recip().min(1.0),
            draws: drawn.into_iter().map(|k| pool.candidate(order[k])).collect(),
            top: pool.highest(),
        }))
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct GlobalFit {
    pub mixture: StudentMixture,
    /// The log of the mean of the target over the mixture, at the draws that are in the support.
    pub log_mean_weight: f64,
    /// The effective sample size of each of those.
    pub efficiency: f64,
    /// Some points that are spread as the target is, from the highest down.
    pub draws: Vec<Candidate>,
    /// The highest point that was met.
    pub top: Candidate,
}

impl GlobalFit {
    /// A draw of middling height.
    pub fn typical(&self) -> &Candidate {
        &self.draws[self.draws.len() / 2]
    }

    /// For a chain without a warm-up: a unit t about its start, with no known weight.
    pub fn unfitted(target: &Target) -> Self {
        let mixture =
            StudentMixture::of_normals([(&unit_normal(target), 1.0)], target.parameters());
        Self {
            mixture: mixture.expect("a chain's position is finite"),
            log_mean_weight: f64::NAN,
            efficiency: 1.0,
            draws: Vec::new(),
            top: target.point().candidate(),
        }
    }
}

pub(super) fn unit_normal(target: &Target) -> Gaussian {
    let position = target.point().position();
    Gaussian::diagonal(&vec![1.0; position.len()]).about(position)
}
