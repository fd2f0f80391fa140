//! The random variates that the families are built from.

use rand::RngExt;
use rand_distr::{Exp1, Gamma, Open01, StandardNormal};

use crate::Generator;
use crate::math::special::logistic;
pub(super) use crate::math::variates::fill_uniform;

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

/// It may round to 0 or overflow.
pub(super) fn gamma(shape: f64, rate: f64, rng: &mut Generator) -> f64 {
    if shape < 1.0 {
        return (ln_gamma(shape, rng) - rate.ln()).exp();
    }
    Gamma::new(shape, 1.0).map_or(f64::NAN, |gamma| rng.sample(gamma)) / rate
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
    if a.min(b) >= 1.0 {
        return 1.0 / (1.0 + gamma(b, 1.0, rng) / gamma(a, 1.0, rng));
    }
    let factor = rescaling(a.max(b));
    logistic(ln_gamma(a * factor, rng) - ln_gamma(b * factor, rng))
}
