//! Means and spreads that keep their precision at any offset and scale.

use crate::math::vector::LANES;

/// Σ term(x), in several running sums so that it vectorises.
#[inline]
pub(super) fn sum_by(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    let (chunks, rest) = values.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for chunk in chunks {
        for (sum, &x) in sums.iter_mut().zip(chunk) {
            *sum += term(x);
        }
    }
    sums.iter().sum::<f64>() + rest.iter().map(|&x| term(x)).sum::<f64>()
}

/// The number of draws in all chains.
pub fn count(chains: &[&[f64]]) -> usize {
    chains.iter().map(|chain| chain.len()).sum()
}

/// The mean of term(x) over all draws.
#[inline]
pub(super) fn mean_by(chains: &[&[f64]], term: impl Fn(f64) -> f64) -> f64 {
    chains.iter().map(|chain| sum_by(chain, &term)).sum::<f64>() / count(chains) as f64
}

/// Whether no draw is NaN or infinite.
pub fn all_finite(chains: &[&[f64]]) -> bool {
    chains.iter().all(|chain| sum_by(chain, |x| 0.0 * x) == 0.0)
}

/// Whether the draws are finite and differ by no more than the rounding errors of a short calculation,
/// as the diagonal of a correlation matrix does. Whole numbers that differ are never taken so.
pub fn is_constant(chains: &[&[f64]]) -> bool {
    const ROUNDING: f64 = 16.0 * f64::EPSILON;
    let mut draws = chains.iter().copied().flatten().peekable();
    let Some(&&first) = draws.peek() else { return false };
    let tolerance = (ROUNDING * first.abs()).min(0.5);
    draws.all(|x| (x - first).abs() <= tolerance)
}

/// The mean of all draws; exact if they are equal, and NaN if there are none.
pub fn mean(chains: &[&[f64]]) -> f64 {
    let first = chains.iter().find_map(|chain| chain.first());
    let origin = first.copied().filter(|x| x.is_finite()).unwrap_or(0.0);
    origin + mean_by(chains, |x| x - origin)
}

/// The mean, and a unit in which powers of the deviations neither overflow nor vanish.
pub(super) fn centre_and_unit(chains: &[&[f64]]) -> (f64, f64) {
    let centre = mean(chains);
    (centre, mean_by(chains, |x| (x - centre).abs()).max(f64::MIN_POSITIVE))
}

/// The standard deviation of all draws, with divisor n − 1; NaN for fewer than two.
pub fn sd(chains: &[&[f64]]) -> f64 {
    if is_constant(chains) && count(chains) > 1 {
        return 0.0;
    }
    let (centre, unit) = centre_and_unit(chains);
    let (n, inverse) = (count(chains) as f64, unit.recip());
    unit * (mean_by(chains, |x| ((x - centre) * inverse).powi(2)) * n / (n - 1.0)).sqrt()
}

/// All draws as distances from their mean in standard deviations; NaN if they do not vary.
pub fn standardised(chains: &[&[f64]]) -> Vec<f64> {
    let (centre, spread) = (mean(chains), sd(chains));
    if spread == 0.0 {
        return vec![f64::NAN; count(chains)];
    }
    chains.iter().copied().flatten().map(|x| (x - centre) / spread).collect()
}
