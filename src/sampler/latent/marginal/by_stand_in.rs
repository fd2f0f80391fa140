//! The normal approximation that the sampler's stand-in gives, with its sites fitted at the mode.

use rand::RngExt;

use super::normal::Normal;
use crate::Result;
use crate::density::{Constraint, Hierarchy, Target};
use crate::math::stream::generator;
use crate::sampler::compose::layout::Layout;
use crate::sampler::latent::density::WhitenedDensity;
use crate::sampler::latent::sites::{Regression, at_mode};

/// Each round of Newton steps ends near the mode, and the next then squares its error.
const ROUNDS: usize = 3;
/// The sites are fitted so many times to so many pairs of draws from the last fit.
const AVERAGING_ROUNDS: usize = 6;
const AVERAGED_PAIRS: usize = 32;
/// The shift of the predictors that shows whether one's score depends on another.
const SHIFT: f64 = 0.01;
/// Each random half of the predictors shows one such pair in two.
const HALVES: usize = 6;

#[derive(Clone)]
pub(super) struct ByStandIn {
    density: WhitenedDensity,
    /// Whether each term reads one predictor, so that the sites hold all of the Hessian.
    pub has_whole_curvature: bool,
    /// Whether a fit leaves the sites as they are.
    holds_sites: bool,
}

impl ByStandIn {
    /// `None` unless the effects are unbounded, and a factorisation costs no more than so many
    /// gradients, or than the sampler allows.
    pub fn new(
        hierarchy: &Hierarchy,
        outer: &Layout,
        most_gradients: f64,
        target: &mut Target,
    ) -> Option<Self> {
        let variables = target.parameters().variables();
        let is_unbounded = |&place: &usize| {
            matches!(variables[place].constraint, Constraint::Real | Constraint::SumToZero)
        };
        if !hierarchy.effects.iter().all(is_unbounded) {
            return None;
        }
        let left_out = Vec::from_iter(hierarchy.hyperparameters(target.parameters()));
        let mut density =
            WhitenedDensity::within(target, &left_out, None, most_gradients).ok()??;
        if density.hyperparameters() != outer.sorted {
            return None;
        }
        let has_whole_curvature = has_separate_scores(&mut density, target);
        Some(Self { density, has_whole_curvature, holds_sites: false })
    }
}

/// Whether the score of each predictor is the same whichever others are shifted.
fn has_separate_scores(density: &mut WhitenedDensity, target: &mut Target) -> bool {
    let count = density.stand_in.predictors.len();
    if count == 0 {
        return true;
    }
    let values = target.point().values().to_vec();
    let all_shifted = density.scores(&values, &vec![SHIFT; count], target);
    let rng = &mut generator(0, 0);
    for _ in 0..HALVES {
        let shifts = Vec::from_iter((0..count).map(|_| if rng.random() { SHIFT } else { 0.0 }));
        let scores = density.scores(&values, &shifts, target);
        let differs = |k: usize| (scores[k] - all_shifted[k]).abs() > 1e-8 * scores[k].abs();
        if (0..count).any(|k| shifts[k] != 0.0 && differs(k)) {
            return false;
        }
    }
    true
}

impl Normal for ByStandIn {
    fn dimension(&self) -> usize {
        self.density.stand_in.elements.len()
    }

    fn fit(&mut self, hyperparameters: &[f64], start: &[f64], target: &mut Target) -> Result<bool> {
        let mut values = start.to_vec();
        for (&index, &value) in self.density.hyperparameters().iter().zip(hyperparameters) {
            values[index] = value;
        }
        if !self.holds_sites && !self.density.stand_in.predictors.is_empty() {
            let log_density = target.log_density_of_values(&values)?;
            if !log_density.is_finite() {
                return Ok(false);
            }
            target.move_to_values(&values, log_density);
            for _ in 0..ROUNDS {
                self.density.choose_among(&values);
                at_mode(&mut self.density, target, &mut generator(0, 0))?;
            }
        }
        self.density.choose_among(&values);
        Ok(self.density.is_finite() && !self.density.is_singular())
    }

    fn hold_mean_curvature(&mut self, target: &mut Target) -> bool {
        if self.density.stand_in.predictors.is_empty() {
            return false;
        }
        let hyperparameters = self.density.t().to_vec();
        let rng = &mut generator(0, 0);
        for _ in 0..AVERAGING_ROUNDS {
            let mut regression = Regression::default();
            regression.sample(AVERAGED_PAIRS, &[], &mut self.density, target, rng);
            self.density.set_sites(regression.sites());
            self.density.choose(&hyperparameters, true);
        }
        self.holds_sites = true;
        true
    }

    fn log_density(
        &mut self,
        u: &[f64],
        gradient: Option<&mut [f64]>,
        target: &mut Target,
    ) -> Result<f64> {
        self.density.evaluate(u, gradient, target)
    }

    fn values_at(&mut self, u: &[f64], _: &mut Target) -> Vec<f64> {
        self.density.values_at(u).to_vec()
    }

    fn duplicate(&self) -> Box<dyn Normal> {
        Box::new(self.clone())
    }
}
