//! Scalar special functions, stable at the edges of their range.

use std::f64::consts::{SQRT_2, TAU};

pub use statrs::function::gamma::digamma;

/// 1 / (1 + e⁻ˣ).
#[inline]
pub fn logistic(x: f64) -> f64 {
    let small = (-x.abs()).exp();
    (if x < 0.0 { small } else { 1.0 }) / (1.0 + small)
}

/// ln(x / (1 − x)), the inverse of [`logistic`].
pub fn logit(x: f64) -> f64 {
    x.ln() - (-x).ln_1p()
}

/// ln(1 + eˣ).
#[inline]
pub fn softplus(x: f64) -> f64 {
    (if x < 0.0 { 0.0 } else { x }) + (-x.abs()).exp().ln_1p()
}

/// ln Σ exp(xᵢ); −∞ for no terms, and NaN if any is.
pub fn log_sum_exp(terms: &[f64]) -> f64 {
    const LONG: usize = 256;
    if terms.len() >= LONG && super::vector::sum(terms).is_finite() {
        let (scaled, top) = scaled_exponentials(terms);
        return top + super::vector::sum(&scaled).ln();
    }
    let largest = super::vector::largest(terms);
    let shift = if largest.is_finite() { largest } else { 0.0 };
    shift + terms.iter().map(|x| (x - shift).exp()).sum::<f64>().ln()
}

/// The exponential of each finite term over that of the greatest, and the greatest.
pub fn scaled_exponentials(terms: &[f64]) -> (Vec<f64>, f64) {
    let top = super::vector::largest(terms);
    let mut scaled = Vec::from_iter(terms.iter().map(|x| x - top));
    super::elementary::exp_each(&mut scaled);
    (scaled, top)
}

/// The standard normal distribution function Φ.
pub fn normal_cdf(x: f64) -> f64 {
    super::normal::cdf(x).0
}

/// The inverse of Φ.
pub fn normal_quantile(probability: f64) -> f64 {
    -SQRT_2 * statrs::function::erf::erfc_inv(2.0 * probability)
}

/// The constant of Euler and Mascheroni.
pub const EULER_GAMMA: f64 = 0.577_215_664_901_532_9;

/// ln √(2π).
pub const LN_SQRT_TAU: f64 = 0.918_938_533_204_672_8;

/// ln(1 − eˣ), for x ≤ 0.
pub fn ln_one_minus_exp(x: f64) -> f64 {
    super::elementary::ln_one_minus_exp(x).0
}

/// ln Γ(a + n) − ln Γ(a).
pub fn ln_rising(a: f64, n: f64) -> f64 {
    super::gamma::ln_rising(a, n).0
}

/// The derivative of the inverse sine, taken as 0 where it is infinite.
pub fn asin_slope(x: f64) -> f64 {
    if x.abs() == 1.0 { 0.0 } else { ((1.0 - x) * (1.0 + x)).sqrt().recip() }
}

/// ln(I₀(x)·e⁻ˣ) and its derivative for x ≥ 0, where I₀ is the modified Bessel function.
///
/// The series are those of the NIST Digital Library of Mathematical Functions, §10.25 and §10.40.
pub fn ln_scaled_bessel(x: f64) -> (f64, f64) {
    let (is_far, mut term, mut sum, mut moment) = (x > 20.0, 1.0, 1.0, 0.0);
    for k in (1..40).map(f64::from).take_while(|&k| !is_far || k < 30.0) {
        term *=
            if is_far { (2.0 * k - 1.0).powi(2) / (8.0 * k * x) } else { (0.5 * x / k).powi(2) };
        (sum, moment) = (sum + term, moment + k * term);
    }
    match is_far {
        true => (sum.ln() - 0.5 * x.ln() - LN_SQRT_TAU, -(0.5 + moment / sum) / x),
        false => (sum.ln() - x, 2.0 * moment / sum / x.max(f64::MIN_POSITIVE) - 1.0),
    }
}

/// The same angle, from −π to π.
pub fn wrapped(angle: f64) -> f64 {
    angle - TAU * (angle / TAU).round()
}
