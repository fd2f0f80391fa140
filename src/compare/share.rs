//! What the draws say of one observation when it is left out.

use super::loo::Method;
#[cfg(feature = "model")]
use super::runs::Repeated;
use crate::math::special::{log_sum_exp, scaled_exponentials};
use crate::math::vector::{add_scaled, sum};
use crate::stats::{self, SplitChains, psis};
use crate::{Error, Result};

/// Above this variance of an observation's log likelihood, WAIC is not to be trusted.
const WAIC_VARIANCE_LIMIT: f64 = 0.4;

/// One observation's part of an estimate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Share {
    pub(super) elpd: f64,
    /// Its log predictive density under the fit that has seen it.
    pub(super) fitted: f64,
    pub(super) pareto_k: f64,
    pub is_doubtful: bool,
    /// Whether it sways the posterior so much that a k within the limit may be luck. The draws
    /// that would have shown a heavy tail are the ones that would have lowered the estimate.
    pub is_influential: bool,
    pub(super) is_refitted: bool,
}

impl Share {
    /// With the scores of its copies under fits that have not seen them.
    #[cfg(feature = "model")]
    pub fn refitted(self, scores: &[Repeated<super::Score>]) -> Self {
        let count: usize = scores.iter().map(|run| run.1).sum();
        let sum: f64 = scores.iter().map(|&(score, copies)| score.value * copies as f64).sum();
        Self {
            elpd: sum / count as f64,
            pareto_k: f64::NEG_INFINITY,
            is_doubtful: scores.iter().any(|(score, _)| !score.is_reliable()),
            is_refitted: true,
            ..self
        }
    }

    /// With its score under draws that were weighted, by ratios of this Pareto k.
    #[cfg(feature = "model")]
    pub(super) fn weighted(self, elpd: f64, pareto_k: f64) -> Self {
        Self { elpd, pareto_k, is_doubtful: false, is_refitted: false, ..self }
    }

    pub(super) fn new(name: &str, log_likelihood: &[&[f64]], method: &Method) -> Result<Self> {
        let likelihoods = Likelihoods::new(name, log_likelihood)?;
        let fitted = likelihoods.log_mean();
        let unweighted = Self {
            elpd: fitted,
            fitted,
            pareto_k: f64::NAN,
            is_doubtful: true,
            is_influential: true,
            is_refitted: false,
        };
        if matches!(method, Method::Folds(_) | Method::Groups(_) | Method::Future) {
            return Ok(unweighted);
        }
        let mut smoothed = likelihoods.loo_weights();
        let count = smoothed.log_weights.len();
        let mut is_doubtful = smoothed.pareto_k > psis::pareto_k_threshold(count);
        let variance = stats::sd(log_likelihood).powi(2);
        let is_influential =
            smoothed.pareto_k > psis::FINITE_VARIANCE_K || variance > WAIC_VARIANCE_LIMIT;
        let elpd = if *method == Method::Waic {
            is_doubtful |= variance > WAIC_VARIANCE_LIMIT;
            fitted - variance
        } else {
            add_scaled(&mut smoothed.log_weights, 1.0, &log_likelihood.concat());
            log_sum_exp(&smoothed.log_weights)
        };
        Ok(Self { elpd, pareto_k: smoothed.pareto_k, is_doubtful, is_influential, ..unweighted })
    }
}

/// An observation's likelihood at each draw.
pub(super) struct Likelihoods<'a> {
    logarithms: &'a [&'a [f64]],
    /// Those of all chains end to end, as shares of the largest.
    scaled: Vec<f64>,
    log_largest: f64,
}

impl<'a> Likelihoods<'a> {
    /// From the logarithms, chain by chain, for the observation of this name.
    pub fn new(name: &str, logarithms: &'a [&'a [f64]]) -> Result<Self> {
        let draws = logarithms.concat();
        if draws.len() < 2 {
            return Err(Error::invalid("the number of draws", draws.len(), "give many more"));
        }
        if let Some(value) = draws.iter().find(|x| !x.is_finite()) {
            let name = format!("the log likelihood of `{name}` in a draw");
            return Err(Error::invalid(name, value, "use draws from this model's posterior"));
        }
        let (scaled, log_largest) = scaled_exponentials(&draws);
        Ok(Self { logarithms, scaled, log_largest })
    }

    fn log_mean(&self) -> f64 {
        self.log_largest + (sum(&self.scaled) / self.scaled.len() as f64).ln()
    }

    /// The weights under which the draws are those of a fit without the observation.
    pub fn loo_weights(&self) -> psis::Smoothed {
        let mut log_ratios = self.logarithms.concat();
        for ratio in &mut log_ratios {
            *ratio = -*ratio;
        }
        psis::smooth(&log_ratios, efficiency(&in_chains(&self.scaled, self.logarithms)))
    }
}

/// The effective sample size as a share of the draws. Correlated draws need a longer Pareto tail
/// for the same information.
pub(super) fn efficiency(chains: &[&[f64]]) -> f64 {
    let ess = SplitChains::of(chains, |x| x).and_then(|halves| halves.ess());
    ess.map_or(1.0, |ess| ess / stats::count(chains) as f64)
}

/// Cuts a number for each draw into chains that are as long as those of `like`.
pub(super) fn in_chains<'a>(mut values: &'a [f64], like: &[&[f64]]) -> Vec<&'a [f64]> {
    like.iter().filter_map(|chain| values.split_off(..chain.len())).collect()
}
