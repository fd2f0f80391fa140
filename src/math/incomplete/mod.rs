//! Logarithms of the regularised incomplete gamma and beta functions, with derivatives, on one
//! number or on a SIMD vector.
//!
//! Truncation and censoring need them far into the tails, where the functions themselves
//! underflow, and differentiated by their shapes. A continued fraction of the NIST Digital Library
//! of Mathematical Functions, §8.9 and §8.17, gives the tail on the argument's side of the middle,
//! and the other is its complement. Edges and huge shapes are worked one lane at a time.

use super::dual::Dual;
use super::elementary::{Real, Sloped, ln_one_minus_exp, with_exceptions};
use super::fraction::{Fraction, remainder};
use super::gamma::{ln_gamma, ln_rising};
use super::scalar::Scalar;
use super::special::logistic;

/// From this shape on, the cube root of a gamma variable is normal to many digits (Wilson and
/// Hilferty, 1931), within a share of its mean. Further out the fractions are quick.
const NORMAL_FROM: f64 = 1e8;
const NORMAL_WITHIN: f64 = 0.01;
/// Where one shape of a beta is this many times the other, it is a gamma.
const LOPSIDED: f64 = 1e6;
/// Beyond these log odds, the argument of that gamma would underflow.
const LOPSIDED_WITHIN: f64 = 500.0;

/// 1 where `low` < x < `high`, and 0 elsewhere.
#[inline(always)]
fn is_between<R: Real>(low: f64, x: R, high: f64) -> R {
    let zero = x.constant(0.0);
    x.constant(low).if_less(x, x.if_less(x.constant(high), x.constant(1.0), zero), zero)
}

/// The logarithm of a tail as it is where `side` is negative, and of its complement elsewhere.
#[inline(always)]
fn tail_or_complement<R: Real, const N: usize>(side: R, tail: Sloped<R, N>) -> Sloped<R, N> {
    let (value, mut slopes) = tail;
    let zero = side.constant(0.0);
    let (complement, factor) = ln_one_minus_exp(value);
    // Where the complement is flat or is −∞, the slopes of the tail do not matter.
    let factor = value.if_equal(zero, zero, factor);
    for slope in &mut slopes {
        *slope = side.if_negative(*slope, factor.if_equal(zero, zero, *slope * factor));
    }
    (side.if_negative(value, complement), slopes)
}

/// The mean and the variance of the cube root of a gamma variable over its shape.
fn cube_root_moments<const N: usize>(shape: Dual<N>) -> [Dual<N>; 2] {
    let variance = (shape * 9.0).recip();
    [-variance + 1.0, variance]
}

/// xᵃe⁻ˣ / Γ(a) over the lower tail where `side` is negative, and elsewhere over the upper.
struct GammaFraction<R> {
    a: R,
    x: R,
    side: R,
}

/// N is 1 for the derivative by the shape, and 0 without it.
impl<R: Real, const N: usize> Fraction<R, N> for GammaFraction<R> {
    #[inline(always)]
    fn term(&self, n: u32) -> [Sloped<R, N>; 2] {
        let Self { a, x, side } = *self;
        let one = a.constant(1.0);
        let m = f64::from(n / 2);
        let (top, by_a) = if n % 2 == 1 { (-(a + m) * x, -x) } else { (x * m, a.constant(0.0)) };
        let n = f64::from(n);
        [
            (side.if_negative(top, (a - n) * n), [side.if_negative(by_a, a.constant(n)); N]),
            (side.if_negative(a + n, x - a + (2.0 * n + 1.0)), [side.if_negative(one, -one); N]),
        ]
    }
}

/// The tails of a gamma distribution, with slopes by its shape and by x.
struct GammaTails<R> {
    /// 0 where the fields below mean nothing.
    is_usual: R,
    /// Negative where `near` is the lower tail.
    side: R,
    near: Sloped<R, 2>,
    /// ln Q + x, where `near` is the upper tail.
    scaled_upper: Sloped<R, 2>,
}

impl<R: Real> GammaTails<R> {
    /// The slopes by the shape mean something only if N is 1.
    #[inline(always)]
    fn at<const N: usize>(a: R, x: R) -> Self {
        let (zero, one) = (a.constant(0.0), a.constant(1.0));
        let is_central = (x - a).magnitude().if_less(a * NORMAL_WITHIN, one, zero);
        let is_normal = a.constant(NORMAL_FROM).if_less(a, is_central, zero);
        let is_inside = is_between(0.0, a, f64::INFINITY) * is_between(0.0, x, f64::INFINITY);
        let is_usual = is_inside * (one - is_normal);
        let a = is_usual.if_equal(zero, one, a);
        let x = is_usual.if_equal(zero, one, x);
        // The upper fraction is slow for a small x, so the lower serves while its complement keeps its digits.
        let side = x - (a + a.if_less(one, a, one) * 2.0 + 1.0);
        let first = side.if_negative(a, x - a + 1.0);
        let (rest, rest_by_a) = remainder::<R, N>(first, &GammaFraction { a, x, side });
        let rest_by_a = *rest_by_a.first().unwrap_or(&zero);
        let fraction = first + rest;
        let (ln_x, (ln_gamma, digamma)) = (x.ln(), ln_gamma(a));
        let scaled = a * ln_x - ln_gamma - fraction.ln();
        let by_a = ln_x - digamma - (side.if_negative(one, -one) + rest_by_a) / fraction;
        Self {
            is_usual,
            side,
            near: (scaled - x, [by_a, side.if_negative(fraction, -fraction) / x]),
            scaled_upper: (scaled, [by_a, (a - 1.0 - rest) / x]),
        }
    }
}

/// The lower and the upper tail where the fractions do not serve.
fn rare_gamma_tails([shape, x]: [f64; 2]) -> [Sloped<f64, 2>; 2] {
    let tails = if !(shape >= 0.0 && shape.is_finite() && x >= 0.0) {
        [f64::NAN; 2].map(Dual::from)
    } else if x == f64::INFINITY || shape == 0.0 {
        [0.0, f64::NEG_INFINITY].map(Dual::from)
    } else if x == 0.0 {
        [f64::NEG_INFINITY, 0.0].map(Dual::from)
    } else {
        let (a, x) = (Dual::argument(shape, 0), Dual::argument(x, 1));
        let [_, variance] = cube_root_moments(a);
        let z = ((((x - a) / a).ln_1p() / 3.0).exp_m1() + variance) / variance.sqrt();
        [z, -z].map(Dual::ln_normal_cdf)
    };
    tails.map(|Dual(value, slopes)| (value, slopes))
}

/// ln P(shape, x), the lower tail of a gamma distribution.
#[inline(always)]
pub fn ln_gamma_lower<R: Real>(shape: R, x: R) -> Sloped<R, 2> {
    let tails = GammaTails::at::<1>(shape, x);
    let usual = tail_or_complement(tails.side, tails.near);
    with_exceptions(tails.is_usual, usual, [shape, x], |at| rare_gamma_tails(at)[0])
}

/// [`ln_gamma_lower`] with its slope by x alone, which takes fewer steps.
#[inline(always)]
pub fn ln_gamma_lower_by_x<R: Real>(shape: R, x: R) -> (R, R) {
    let tails = GammaTails::at::<0>(shape, x);
    let usual = tail_or_complement(tails.side, tails.near);
    let (value, [_, by_x]) =
        with_exceptions(tails.is_usual, usual, [shape, x], |at| rare_gamma_tails(at)[0]);
    (value, by_x)
}

/// ln Q(shape, x), the upper tail.
#[inline(always)]
pub fn ln_gamma_upper<R: Real>(shape: R, x: R) -> Sloped<R, 2> {
    let tails = GammaTails::at::<1>(shape, x);
    let other_side = tails.side.if_negative(x.constant(1.0), x.constant(-1.0));
    let usual = tail_or_complement(other_side, tails.near);
    with_exceptions(tails.is_usual, usual, [shape, x], |at| rare_gamma_tails(at)[1])
}

/// ln Q(shape, x) + x, without the cancellation that a large x brings.
#[inline(always)]
pub fn ln_scaled_gamma_upper<R: Real>(shape: R, x: R) -> Sloped<R, 2> {
    let most = x.constant(1e300);
    let x = most.if_less(x, most, x);
    let GammaTails { is_usual, side, near, scaled_upper } = GammaTails::at::<1>(shape, x);
    let (upper, [by_a, by_x]) = tail_or_complement(x.constant(1.0), near);
    let (far, [far_by_a, far_by_x]) = scaled_upper;
    let slopes = [side.if_negative(by_a, far_by_a), side.if_negative(by_x + 1.0, far_by_x)];
    with_exceptions(is_usual, (side.if_negative(upper + x, far), slopes), [shape, x], |at| {
        let (upper, [by_a, by_x]) = rare_gamma_tails(at)[1];
        (upper + at[1], [by_a, by_x + 1.0])
    })
}

/// xᵃ(1 − x)ᵇ / B(a, b) over the lower tail. It is quick below the middle of the distribution.
struct BetaFraction<R> {
    a: R,
    b: R,
    x: R,
}

impl<R: Real> Fraction<R, 2> for BetaFraction<R> {
    #[inline(always)]
    fn term(&self, n: u32) -> [Sloped<R, 2>; 2] {
        let Self { a, b, x } = *self;
        let zero = a.constant(0.0);
        let m = f64::from(n / 2);
        let top = if n % 2 == 1 {
            let by_b = -(a + m) * x;
            (by_b * (a + b + m), [by_b - (a + b + m) * x, by_b])
        } else {
            ((b - m) * x * m, [zero, x * m])
        };
        [top, (a + f64::from(n), [a.constant(1.0), zero])]
    }
}

/// ln Iₓ(a, b), the lower tail of a beta distribution, at the x that has these log odds. The
/// upper tail is that of (b, a, −log odds).
#[inline(always)]
pub fn ln_beta_cdf<R: Real>(a: R, b: R, log_odds: R) -> Sloped<R, 3> {
    let (zero, one) = (a.constant(0.0), a.constant(1.0));
    let (small, large) = (a.if_less(b, a, b), a.if_less(b, b, a));
    let is_inside = is_between(0.0, small, NORMAL_FROM)
        * is_between(0.0, a + b, f64::INFINITY)
        * is_between(f64::NEG_INFINITY, log_odds, f64::INFINITY);
    let is_usual = large.if_less(small.if_less(one, one, small) * LOPSIDED, is_inside, zero);
    let usual = beta_by_fraction(
        is_usual.if_equal(zero, one, a),
        is_usual.if_equal(zero, one, b),
        is_usual.if_equal(zero, zero, log_odds),
    );
    with_exceptions(is_usual, usual, [a, b, log_odds], rare_beta_cdf)
}

#[inline(always)]
fn beta_by_fraction<R: Real>(a: R, b: R, log_odds: R) -> Sloped<R, 3> {
    let zero = a.constant(0.0);
    let (chance, risk, excess) = log_odds.logistic_parts();
    // Above the middle, the distribution is mirrored.
    let side = chance * (b + 1.0) - risk * (a + 1.0);
    let (a, b) = (side.if_negative(a, b), side.if_negative(b, a));
    let t = side.if_negative(log_odds, -log_odds);
    let ln_x = t.if_negative(t, zero) - excess;
    let ln_rest = t.if_negative(zero, -t) - excess;
    let x = side.if_negative(chance, risk);
    let (rest, [rest_by_a, rest_by_b]) = remainder(a, &BetaFraction { a, b, x });
    let fraction = a + rest;

    // −ln B(a, b), without the cancellation that one large shape brings.
    let (small, large) = (a.if_less(b, a, b), a.if_less(b, b, a));
    let (rising, [by_large, by_small]) = ln_rising(large, small);
    let (ln_gamma, digamma) = ln_gamma(small);
    let by_small = by_small - digamma;

    let value = a * ln_x + b * ln_rest + rising - ln_gamma - fraction.ln();
    let by_a = ln_x + a.if_less(b, by_small, by_large) - (rest_by_a + 1.0) / fraction;
    let by_b = ln_rest + a.if_less(b, by_large, by_small) - rest_by_b / fraction;
    let slopes = [
        side.if_negative(by_a, by_b),
        side.if_negative(by_b, by_a),
        side.if_negative(fraction, -fraction),
    ];
    tail_or_complement(side, (value, slopes))
}

/// [`ln_beta_cdf`] at the edges, and where a shape is huge.
fn rare_beta_cdf([a, b, log_odds]: [f64; 3]) -> Sloped<f64, 3> {
    if !(a >= 0.0 && b >= 0.0 && (a + b).is_finite()) || log_odds.is_nan() {
        return (f64::NAN, [0.0; 3]);
    } else if a == 0.0 || (b > 0.0 && log_odds == f64::INFINITY) {
        return (0.0, [0.0; 3]);
    } else if b == 0.0 || log_odds == f64::NEG_INFINITY {
        return (f64::NEG_INFINITY, [0.0; 3]);
    }
    let (a, b, t) = (Dual::<3>::argument(a, 0), Dual::argument(b, 1), Dual::argument(log_odds, 2));
    let of_gamma = |tail: fn(f64, f64) -> Sloped<f64, 2>, shape: Dual<3>, x: Dual<3>| {
        let (value, [by_shape, by_x]) = tail(shape.0, x.0);
        shape.chain(value, by_shape) + x.chain(0.0, by_x)
    };
    let ln_ratio = t + (b / a).ln();
    let Dual(value, slopes) = if a.min(b) > NORMAL_FROM && ln_ratio.abs() < NORMAL_WITHIN {
        let root = (ln_ratio / 3.0).exp();
        let [[mean_a, of_a], [mean_b, of_b]] = [a, b].map(cube_root_moments);
        ((root * mean_b - mean_a) / (root * root * of_b + of_a).sqrt()).ln_normal_cdf()
    } else if a > b.max(1.0) * LOPSIDED && log_odds < LOPSIDED_WITHIN {
        of_gamma(ln_gamma_upper, b, (a + (b - 1.0) * 0.5) * (-t).softplus())
    } else if b > a.max(1.0) * LOPSIDED && log_odds > -LOPSIDED_WITHIN {
        of_gamma(ln_gamma_lower, a, (b + (a - 1.0) * 0.5) * t.softplus())
    } else {
        return beta_by_fraction(a.0, b.0, log_odds);
    };
    (value, slopes)
}

/// A quantile of the beta distribution. Its log distribution function is concave in the log odds,
/// so Newton's method converges from anywhere.
pub fn beta_quantile(a: f64, b: f64, probability: f64) -> f64 {
    let mut log_odds = (a / b).ln();
    for _ in 0..50 {
        let (value, [.., slope]) = ln_beta_cdf(a, b, log_odds);
        let step = (probability.ln() - value) / slope;
        log_odds += step;
        if step.abs() < 1e-11 {
            break;
        }
    }
    logistic(log_odds)
}

#[cfg(test)]
mod tests;
