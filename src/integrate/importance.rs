//! Importance sampling on the log scale.

use std::fmt::Debug;

use num_traits::AsPrimitive;
use rand::Rng;
use rand::distr::Distribution;

use super::average::{Average, scaled};
use super::{evaluate, not_finite};
use crate::control;
use crate::error::{Error, Result, require_count};
use crate::math::vector::largest;
use crate::memory::require_room;
use crate::stats::{Estimate, psis};

/// The fewest draws whose largest fifth is enough to fit a tail to.
const FEWEST_DRAWS: usize = 25;
/// Draws are kept in memory.
const MOST_DRAWS: usize = 100_000_000;

/// Draws from `proposal` and weights each draw by the target's density over the proposal's.
///
/// `log_proposal` is the normalised log density of `proposal`, which should have heavier tails
/// than the target. `log_target` need not be normalised, and is −∞ outside its support. It is an
/// error for either to be NaN or otherwise infinite at a draw, or for the target to be zero at all
/// of them. `draws` is from 25 to 10⁸.
///
/// ```
/// # use ergodic::rand::SeedableRng;
/// # let mut rng = ergodic::Generator::seed_from_u64(1);
/// use ergodic::integrate::importance;
/// use ergodic::rand_distr::Exp1;
///
/// // The target x² exp(−2x) has mean 1.5 and integral 0.25.
/// let sample = importance(Exp1, |x: &f64| -x, |x| 2.0 * (x.ln() - x), 10_000, &mut rng)?;
/// assert!(sample.is_reliable());
/// let mean = sample.expectation(|&x| x)?;
/// assert!((mean.value - 1.5).abs() < 4.0 * mean.standard_error);
/// let log_area = sample.log_normalising_constant()?;
/// assert!((log_area.value - f64::ln(0.25)).abs() < 4.0 * log_area.standard_error);
/// # Ok::<(), ergodic::Error>(())
/// ```
pub fn importance<T: Debug, Q: AsPrimitive<f64>, P: AsPrimitive<f64>>(
    proposal: impl Distribution<T>,
    mut log_proposal: impl FnMut(&T) -> Q,
    mut log_target: impl FnMut(&T) -> P,
    draws: usize,
    rng: &mut (impl Rng + ?Sized),
) -> Result<ImportanceSample<T>> {
    control::long_call(|| {
        require_count("draws", draws, FEWEST_DRAWS, MOST_DRAWS)?;
        let numbers = draws * (size_of::<T>().div_ceil(size_of::<f64>()) + 5);
        require_room(numbers, format_args!("{draws} importance draws"), "take fewer")?;
        let draws: Vec<T> = (0..draws).map(|_| proposal.sample(rng)).collect();
        let log_ratio = |draw: &T| {
            control::check()?;
            let (proposal, target) = (log_proposal(draw).as_(), log_target(draw).as_());
            if !proposal.is_finite() {
                return Err(not_finite("the proposal's log density", proposal, draw));
            }
            let ratio = target - proposal;
            if ratio.is_nan() || ratio == f64::INFINITY {
                return Err(not_finite("the target's log density", target, draw));
            }
            Ok(ratio)
        };
        let log_ratios: Vec<f64> = draws.iter().map(log_ratio).collect::<Result<_>>()?;

        let log_largest = largest(&log_ratios);
        if log_largest == f64::NEG_INFINITY {
            return Err(Error::DegenerateWeights { ess: 0.0 });
        }
        let pareto_k = psis::smooth(&log_ratios, 1.0).pareto_k;
        Ok(ImportanceSample { draws, log_ratios, log_largest, pareto_k })
    })
}

/// Weighted draws, made by [`importance`].
///
/// Estimates use the raw weights, so smoothing adds no bias to them. Their standard errors are
/// infinite where the weights' tail is too heavy for one, which [`is_reliable`](Self::is_reliable) checks.
#[derive(Clone, Debug)]
pub struct ImportanceSample<T> {
    draws: Vec<T>,
    log_ratios: Vec<f64>,
    log_largest: f64,
    pareto_k: f64,
}

impl<T: Debug> ImportanceSample<T> {
    /// The self-normalised estimate: the mean of `integrand` under the target, whatever the
    /// target's own integral.
    ///
    /// The standard error is the jackknife's, which stays accurate when a few weights are large.
    /// An [`ess`](Self::ess) below 2 is an error.
    pub fn expectation<V: AsPrimitive<f64>>(
        &self,
        integrand: impl FnMut(&T) -> V,
    ) -> Result<Estimate> {
        self.require_spread()?;
        let values = self.values(integrand)?;
        let total: f64 = self.weights().sum();
        let terms = || self.weights().map(|weight| weight / total).zip(&values);
        // A second pass takes out the rounding that a large offset leaves in the first.
        let rough: f64 = terms().map(|(share, value)| share * value).sum();
        let mean = rough + terms().map(|(share, value)| share * (value - rough)).sum::<f64>();

        // How far the estimate would move without each draw.
        let moves: Average =
            terms().map(|(share, value)| share * (value - mean) / (1.0 - share)).collect();
        let standard_error = moves.checked_by(&moves).standard_error * (values.len() - 1) as f64;
        scaled(self.judged(Estimate { value: mean, standard_error }, self.pareto_k), 1.0)
    }

    /// The plain estimate: the integral of `integrand` times the target's density as it was given.
    ///
    /// It is unbiased, and is the mean of `integrand` if the target is normalised. A result outside
    /// the range of an `f64` is an error.
    pub fn integral<V: AsPrimitive<f64>>(
        &self,
        integrand: impl FnMut(&T) -> V,
    ) -> Result<Estimate> {
        let values = self.values(integrand)?;
        // Scale by the largest term: the largest weight may be where the integrand is zero.
        let log_terms = || values.iter().zip(&self.log_ratios).map(|(v, r)| v.abs().ln() + r);
        let log_unit = log_terms().fold(f64::MIN, f64::max);
        let terms = log_terms().zip(&values).map(|(log, &v)| (log - log_unit).exp().copysign(v));
        let terms: Average = terms.collect();
        // The weights may have a heavy tail only where the integrand is small.
        let pareto_k = if self.is_reliable() {
            self.pareto_k
        } else {
            psis::smooth(&Vec::from_iter(log_terms()), 1.0).pareto_k
        };
        scaled(self.judged(terms.checked_by(&terms), pareto_k), log_unit.exp())
    }

    /// The logarithm of the target's integral, such as a model's log evidence.
    ///
    /// An [`ess`](Self::ess) below 2 is an error.
    pub fn log_normalising_constant(&self) -> Result<Estimate> {
        self.require_spread()?;
        let weights: Average = self.weights().collect();
        let mean = weights.checked_by(&weights);
        let estimate = Estimate {
            value: self.log_largest + mean.value.ln(),
            standard_error: mean.standard_error / mean.value,
        };
        Ok(self.judged(estimate, self.pareto_k))
    }

    /// The effective sample size (Σw)²/Σw²: about how many draws from the target these are worth.
    pub fn ess(&self) -> f64 {
        self.weights().sum::<f64>().powi(2) / self.weights().map(|w| w * w).sum::<f64>()
    }

    /// The shape of a generalised Pareto distribution fitted to the largest weights.
    ///
    /// Above 0.5 their variance looks infinite, and above 0.7 no practical number of draws is
    /// enough. It is −∞ if the largest weights are all equal, and +∞ if too few stand out for a fit.
    pub fn pareto_k(&self) -> f64 {
        self.pareto_k
    }

    /// Whether [`pareto_k`](Self::pareto_k) is low enough to trust the estimates and their standard
    /// errors: below 0.5, or below 1 − 1/log₁₀(draws) for fewer than 100 draws.
    ///
    /// A pass is no proof: a narrow proposal's draws can miss the target's tails altogether.
    pub fn is_reliable(&self) -> bool {
        self.pareto_k < self.most_pareto_k()
    }

    fn most_pareto_k(&self) -> f64 {
        // The usual limit of 0.7 is for smoothed weights; raw ones need a finite variance.
        psis::pareto_k_threshold(self.draws.len()).min(psis::FINITE_VARIANCE_K)
    }

    /// The estimate, with an infinite error if its terms have a tail of this shape that leaves them no variance.
    fn judged(&self, estimate: Estimate, pareto_k: f64) -> Estimate {
        if pareto_k < self.most_pareto_k() {
            return estimate;
        }
        Estimate { standard_error: f64::INFINITY, ..estimate }
    }

    /// The weights, relative to the largest.
    fn weights(&self) -> impl Iterator<Item = f64> {
        self.log_ratios.iter().map(|ratio| (ratio - self.log_largest).exp())
    }

    /// The integrand at each draw, or 0 outside the target's support, where it may be undefined.
    fn values<V: AsPrimitive<f64>>(&self, mut integrand: impl FnMut(&T) -> V) -> Result<Vec<f64>> {
        let value = |(draw, &ratio)| match ratio {
            f64::NEG_INFINITY => Ok(0.0),
            _ => evaluate(&mut integrand, draw),
        };
        self.draws.iter().zip(&self.log_ratios).map(value).collect()
    }

    /// No standard error can be estimated if one draw holds nearly all the weight.
    fn require_spread(&self) -> Result<()> {
        let ess = self.ess();
        if ess < 2.0 { Err(Error::DegenerateWeights { ess }) } else { Ok(()) }
    }
}
