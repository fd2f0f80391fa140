//! Bridge sampling (Meng and Wong, 1996), and the normal distribution that it bridges to.

use super::precision::ess_mean;
use super::{Estimate, count, mean, quantile, sd, sorted};
use crate::Generator;
use crate::math::special::{LN_SQRT_TAU, logistic};
use crate::math::triangular::{cholesky, solve_lower};
use crate::math::variates::fill_normal;
use crate::math::vector::dot;

/// Above this dimension only scales are fitted.
const LARGEST_DENSE: usize = 1000;
const MOST_ITERATIONS: usize = 1000;
const TOLERANCE: f64 = 1e-10;
/// Unless this many draws of one distribution could pass for the other's, the error is unknown.
const LEAST_OVERLAP: f64 = 10.0;

/// A multivariate normal distribution, fitted to draws.
pub struct Normal {
    means: Vec<f64>,
    sds: Vec<f64>,
    /// The Cholesky factor of the correlations, where they are worth their noise.
    factor: Option<Vec<f64>>,
    log_constant: f64,
}

impl Normal {
    /// From the draws of each coordinate; `None` if one does not vary.
    pub fn fit(mut columns: Vec<Vec<f64>>) -> Option<Self> {
        let (size, draws) = (columns.len(), columns.first()?.len());
        let (means, sds): (Vec<f64>, Vec<f64>) =
            columns.iter().map(|column| (mean(&[column]), sd(&[column]))).unzip();
        let log_scale: f64 = sds.iter().map(|sd| sd.ln() + LN_SQRT_TAU).sum();
        let mut normal = Self { means, sds, factor: None, log_constant: -log_scale };
        if size <= LARGEST_DENSE && draws > size + 2 {
            for ((column, mean), sd) in columns.iter_mut().zip(&normal.means).zip(&normal.sds) {
                column.iter_mut().for_each(|x| *x = (*x - mean) / sd);
            }
            let (mut correlations, mut factor) = (vec![0.0; size * size], vec![0.0; size * size]);
            for (i, j) in (0..size).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                correlations[i * size + j] = dot(&columns[i], &columns[j]) / (draws - 1) as f64;
            }
            cholesky(&correlations, size, &mut factor);
            let gain: f64 = factor.iter().step_by(size + 1).map(|x| -x.ln()).sum();
            // Akaike's correction: what that many fitted numbers gain only on their own draws.
            if gain > (size * (size - 1) / 2) as f64 / (draws - size - 2) as f64 {
                (normal.factor, normal.log_constant) = (Some(factor), gain - log_scale);
            }
        }
        log_scale.is_finite().then_some(normal)
    }

    pub fn log_density(&self, x: &[f64]) -> f64 {
        let scaled =
            x.iter().zip(&self.means).zip(&self.sds).map(|((x, mean), sd)| (x - mean) / sd);
        let mut z: Vec<f64> = scaled.collect();
        self.factor.iter().for_each(|factor| solve_lower(factor, &mut z));
        self.log_constant - 0.5 * dot(&z, &z)
    }

    /// Writes a draw and returns its log density.
    pub fn draw(&self, x: &mut [f64], rng: &mut Generator) -> f64 {
        fill_normal(x, rng);
        let (size, log_density) = (x.len(), self.log_constant - 0.5 * dot(x, x));
        for i in (0..size).rev() {
            let z = self.factor.as_ref().map_or(x[i], |l| dot(&l[i * size..][..=i], &x[..=i]));
            x[i] = self.means[i] + self.sds[i] * z;
        }
        log_density
    }
}

/// The log integral of p, from ln(p / q) at chains of draws from p and at independent draws from
/// a normalised q. `None` if the two hardly overlap.
pub fn log_integral(at_target: &[&[f64]], at_proposal: &[f64]) -> Option<Estimate> {
    let (draws, proposals) = (count(at_target) as f64, at_proposal.len() as f64);
    let log_odds = (ess_mean(at_target).unwrap_or(draws).min(draws) / proposals).ln();
    // The chance that each draw came from the other distribution, were the integral this.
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
