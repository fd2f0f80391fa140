//! Bridge sampling (Meng and Wong, 1996).

use super::precision::ess_mean;
use super::{Estimate, count, mean, quantile, sd, sorted};
use crate::math::special::logistic;

const MOST_ITERATIONS: usize = 1000;
const TOLERANCE: f64 = 1e-10;
/// The standard error is unreliable if fewer draws than this lie where the distributions overlap.
const LEAST_OVERLAP: f64 = 10.0;

/// The log integral of p, from ln(p / q) at chains of draws from p and at independent draws from
/// a normalised q. `None` if the two hardly overlap.
pub fn log_integral(at_target: &[&[f64]], at_proposal: &[f64]) -> Option<Estimate> {
    let (draws, proposals) = (count(at_target) as f64, at_proposal.len() as f64);
    let log_odds = (ess_mean(at_target).unwrap_or(draws).min(draws) / proposals).ln();
    // The probability that each draw came from the other distribution, given a log integral.
    let terms = |value: f64| {
        let chances = |ratios: &[f64], sign: f64| -> Vec<f64> {
            ratios.iter().map(|ratio| logistic(sign * (ratio - value + log_odds))).collect()
        };
        let target: Vec<_> = at_target.iter().map(|chain| chances(chain, -1.0)).collect();
        (target, chances(at_proposal, 1.0))
    };
    let mut value = quantile(&sorted(at_target), 0.5);
    for _ in 0..MOST_ITERATIONS {
        let (target, proposal) = terms(value);
        let target: Vec<&[f64]> = target.iter().map(Vec::as_slice).collect();
        let (below, above) = (mean(&target), mean(&[&proposal]));
        let change = (above / below).ln() - log_odds;
        value += change;
        if !change.is_finite() {
            return None;
        }
        if change.abs() <= TOLERANCE * value.abs().max(1.0) {
            let variance = (sd(&[&proposal]) / above).powi(2) / proposals
                + (sd(&target) / below).powi(2) / ess_mean(&target).unwrap_or(draws);
            let estimate = Estimate { value, standard_error: variance.sqrt() };
            return (above * proposals >= LEAST_OVERLAP).then_some(estimate);
        }
    }
    None
}
