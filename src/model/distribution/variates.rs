//! The random variates that the families are built from.

use rand::RngExt;
use rand_distr::{Binomial, Exp1, Gamma, Open01, Poisson, StandardNormal};

use crate::Generator;
use crate::math::special::logistic;

/// Uniform on (0, 1), without its ends.
pub(super) fn uniform(rng: &mut Generator) -> f64 {
    rng.sample(Open01)
}

pub(in crate::model) fn normal(rng: &mut Generator) -> f64 {
    rng.sample(StandardNormal)
}

pub(super) fn exponential(rng: &mut Generator) -> f64 {
    rng.sample(Exp1)
}

/// The logarithm of a Gamma(shape, 1) variate. For a small shape the variate itself underflows,
/// so this uses G(a) = G(a + 1)·U^(1/a).
pub(super) fn ln_gamma(shape: f64, rng: &mut Generator) -> f64 {
    let boosted = Gamma::new(shape + 1.0, 1.0).map_or(f64::NAN, |gamma| rng.sample(gamma));
    boosted.ln() - exponential(rng) / shape
}

/// The nearest number above 0 to a variate that may have underflowed or overflowed.
pub(super) fn positive(x: f64) -> f64 {
    x.clamp(0.0_f64.next_up(), f64::MAX)
}

/// A factor for the shapes of gamma variates whose ratios are wanted. Where all are so small that
/// even the logarithms would overflow, only their proportions matter.
pub(super) fn rescaling(largest_shape: f64) -> f64 {
    if largest_shape < 1e-300 { 1e100 } else { 1.0 }
}

/// It may round to 0 or 1.
pub(super) fn beta(a: f64, b: f64, rng: &mut Generator) -> f64 {
    let factor = rescaling(a.max(b));
    logistic(ln_gamma(a * factor, rng) - ln_gamma(b * factor, rng))
}

pub(super) fn binomial(mut trials: f64, mut probability: f64, rng: &mut Generator) -> f64 {
    // Beyond this, 1 − p has too few digits for the usual method. The successes are then the uniform
    // numbers below p, and a draw of their median settles half of them.
    const MOST_TRIALS: f64 = 1e8;
    if trials == 1.0 && (0.0..=1.0).contains(&probability) {
        return f64::from(uniform(rng) < probability);
    }
    if trials > MOST_TRIALS && probability > 0.5 {
        return trials - binomial(trials, 1.0 - probability, rng);
    }
    let mut successes = 0.0;
    while trials > MOST_TRIALS && trials.is_finite() {
        let rank = (0.5 * trials).ceil();
        let median = beta(rank, trials + 1.0 - rank, rng);
        (trials, probability) = if median < probability {
            successes += rank;
            (trials - rank, (probability - median) / (1.0 - median))
        } else {
            (rank - 1.0, probability / median)
        };
    }
    successes + Binomial::new(trials as u64, probability).map_or(f64::NAN, |x| rng.sample(x) as f64)
}

pub(super) fn poisson(rate: f64, rng: &mut Generator) -> f64 {
    // Inversion takes one uniform number, and a step for each event.
    if rate < 16.0 {
        let (mut left, mut term) = (uniform(rng) * rate.exp(), 1.0);
        let is_reached = |&count: &u32| {
            (left, term) = (left - term, term * rate / f64::from(count + 1));
            left <= 0.0 || term < 1e-18
        };
        return (0..100).find(is_reached).map_or(f64::NAN, f64::from);
    }
    match Poisson::new(rate) {
        Ok(poisson) => rng.sample(poisson),
        // The rate is so large that the distribution is normal to the last digit.
        Err(_) if rate.is_finite() => (rate + rate.sqrt() * normal(rng)).round(),
        Err(_) => rate,
    }
}
