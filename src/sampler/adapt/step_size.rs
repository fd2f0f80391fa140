//! Tuning a step size towards a target acceptance rate.

use serde::{Deserialize, Serialize};

use crate::geometry::{LARGEST_SCALE, SMALLEST_SCALE};

/// Stochastic approximation (Robbins and Monro) on the log of a step size.
///
/// The gain falls only when the error changes sign (Kesten's rule), so a step that is wrong by
/// orders of magnitude is corrected at full speed, and one that is right settles like a mean.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct StepTuner {
    crossings: u32,
    was_high: bool,
}

impl StepTuner {
    /// Adjusts `step` after a transition with this acceptance probability.
    pub fn update(&mut self, step: &mut f64, acceptance: f64, target: f64) {
        let high = acceptance > target;
        self.crossings += u32::from(high != self.was_high);
        self.was_high = high;
        // Acceptance changes with the log step at a rate near 2 · target · (1 − target).
        let gain = 0.3 / (target * (1.0 - target)) / f64::from(self.crossings + 1);
        let change = (gain * (acceptance - target)).clamp(-1.0, 1.0);
        *step = (*step * change.exp()).clamp(SMALLEST_SCALE, 2.0 * LARGEST_SCALE);
    }

    /// Raises the gain again, to that after so many sign changes, as the metric has changed.
    pub fn loosen(&mut self, crossings: u32) {
        self.crossings = self.crossings.min(crossings);
    }
}

/// The acceptance rate at which a Gaussian random walk moves furthest: 0.44 in one dimension,
/// falling to 0.234.
pub(crate) fn random_walk_acceptance(dimension: usize) -> f64 {
    0.234 + 0.21 / dimension as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_that_is_wrong_by_a_million_settles_where_acceptance_meets_its_target() {
        for mut step in [1e-6, 1e6] {
            let mut tuner = StepTuner::default();
            for _ in 0..100 {
                let acceptance = f64::exp(-step * step);
                tuner.update(&mut step, acceptance, 0.8);
            }
            approx::assert_relative_eq!(step, (-f64::ln(0.8)).sqrt(), max_relative = 0.05);
        }
    }
}
