//! Monte Carlo standard errors, and the effective sample sizes behind them.

use super::moments::{all_finite, centre_and_unit, is_constant, mean_by, sd};
use super::quantile;
use super::split_chains::SplitChains;
use crate::math::incomplete::beta_quantile;
use crate::math::special::normal_cdf;

/// The effective sample size of the mean.
pub fn ess_mean(chains: &[&[f64]]) -> Option<f64> {
    if is_constant(chains) {
        return None;
    }
    let (centre, unit) = centre_and_unit(chains);
    let inverse = unit.recip();
    SplitChains::of(chains, |x| (x - centre) * inverse)?.ess()
}

/// The standard error of the mean, allowing for autocorrelation.
pub fn mcse_mean(chains: &[&[f64]]) -> Option<f64> {
    ess_mean(chains).map(|ess| sd(chains) / ess.sqrt())
}

/// The standard error of the standard deviation, by the delta method.
pub fn mcse_sd(chains: &[&[f64]]) -> Option<f64> {
    if is_constant(chains) {
        return None;
    }
    let (centre, unit) = centre_and_unit(chains);
    let inverse = unit.recip();
    let square = |x: f64| ((x - centre) * inverse).powi(2);
    let ess = SplitChains::of(chains, square)?.ess()?;
    let variance = mean_by(chains, square);
    let spread = mean_by(chains, |x| (square(x) - variance).powi(2));
    Some(unit * (spread / (4.0 * variance * ess)).sqrt())
}

/// The effective sample size of the event that a draw is at most this quantile.
pub(super) fn ess_quantile(chains: &[&[f64]], sorted: &[f64], probability: f64) -> Option<f64> {
    let cut = quantile(sorted, probability);
    SplitChains::of(chains, |x| f64::from(x <= cut))?.ess()
}

/// The standard error of a quantile: half the distance between the draws that lie one standard
/// error of its rank to either side.
pub fn mcse_quantile(chains: &[&[f64]], sorted: &[f64], probability: f64) -> Option<f64> {
    if is_constant(chains) || !all_finite(chains) {
        return None;
    }
    let ess = ess_quantile(chains, sorted, probability)?;
    let (below, above) = (ess * probability + 1.0, ess * (1.0 - probability) + 1.0);
    let rank = |z| beta_quantile(below, above, normal_cdf(z)) * sorted.len() as f64;
    let draw = |rank: f64| sorted[(rank as usize).clamp(1, sorted.len()) - 1];
    Some(0.5 * (draw(rank(1.0).ceil()) - draw(rank(-1.0).floor())))
}

/// The energy Bayesian fraction of missing information of one chain: the mean squared change
/// of its energy over the energy's variance.
pub fn e_bfmi(energy: &[f64]) -> Option<f64> {
    // A part of a mixture records NaN when it is not picked.
    let energy = &Vec::from_iter(energy.iter().copied().filter(|x| !x.is_nan()))[..];
    let changes: f64 = energy.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).sum();
    let ratio = changes / (energy.len() as f64 - 1.0) / sd(&[energy]).powi(2);
    ratio.is_finite().then_some(ratio)
}
