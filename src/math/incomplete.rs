//! Logarithms of the regularised incomplete gamma and beta functions, with derivatives.
//!
//! Truncation and censoring need them far into the tails, where the functions themselves
//! underflow, and differentiated by their shapes. The expansions are those of the NIST Digital
//! Library of Mathematical Functions, §8.7, §8.9 and §8.17, run on dual numbers. With N = 0 those
//! give the value alone, for much less.

use super::dual::Dual;
use super::gamma::ln_rising;
use super::scalar::Scalar;
use super::special::logistic;

/// The expansions take about √shape steps; past this many the result is NaN.
const MAX_STEPS: u32 = 100_000;
const TOLERANCE: f64 = 1e-15;

/// From this shape on, the cube root of a gamma variable is normal to many digits (Wilson and
/// Hilferty, 1931), within this share of its mean. Further out the expansions are quick.
const NORMAL_FROM: (f64, f64) = (1e8, 0.01);
/// Where one shape of a beta is this many times the other, it is a gamma.
const LOPSIDED: f64 = 1e6;

/// The mean and the variance of the cube root of a gamma variable over its shape.
fn cube_root_moments<const N: usize>(shape: Dual<N>) -> [Dual<N>; 2] {
    let variance = (shape * 9.0).recip();
    [-variance + 1.0, variance]
}

/// The limit of a sequence, given with the relative change that led to each member. Odd and even changes can
/// differ greatly in size, so two in a row must be negligible.
///
/// The value is taken when it has settled, so it does not depend on N. At whole shapes the slopes settle much later.
fn limit<const N: usize>(mut member: impl FnMut(u32) -> (Dual<N>, Dual<N>)) -> Dual<N> {
    let mut value = None;
    let mut last_change = Dual(1.0, [1.0; N]);
    for n in 1..MAX_STEPS {
        let (latest, change) = member(n);
        if latest.0.is_nan() {
            break;
        }
        let changes = [last_change, change];
        if value.is_none() && changes.iter().all(|change| change.0.abs() < TOLERANCE) {
            value = Some(latest.0);
        }
        let mut slopes = changes.iter().flat_map(|change| &change.1);
        if let Some(value) = value
            && slopes.all(|slope| slope.abs() < 1e3 * TOLERANCE)
        {
            return Dual(value, latest.1);
        }
        last_change = change;
    }
    f64::NAN.into()
}

/// b₀ + a₁/(b₁ + a₂/(b₂ + ...)) by Lentz's method, where `term(n)` is (aₙ, bₙ).
fn continued_fraction<const N: usize>(
    first: Dual<N>,
    term: impl Fn(u32) -> (Dual<N>, Dual<N>),
) -> Dual<N> {
    let (mut value, mut upper, mut lower) = (first, first, Dual::from(0.0));
    limit(|n| {
        let (a, b) = term(n);
        lower = Dual::from(1.0) / (b + a * lower);
        upper = b + a / upper;
        value *= upper * lower;
        (value, upper * lower - 1.0)
    })
}

/// ln P(shape, x) and ln Q(shape, x), the lower and upper tails of a gamma distribution.
pub fn ln_gamma_tails<const N: usize>(shape: f64, x: f64) -> [Dual<N>; 2] {
    if !(shape >= 0.0 && shape.is_finite() && x >= 0.0) {
        return [f64::NAN.into(); 2];
    } else if x == f64::INFINITY || shape == 0.0 {
        return [0.0, f64::NEG_INFINITY].map(Dual::from);
    } else if x == 0.0 {
        return [f64::NEG_INFINITY, 0.0].map(Dual::from);
    }
    gamma_tails(Dual::argument(shape, 0), Dual::argument(x, 1))
}

/// ln Q(shape, x) + x, without the cancellation that a large x brings.
pub fn ln_scaled_gamma_upper<const N: usize>(shape: f64, x: f64) -> Dual<N> {
    let is_far = shape > 0.0 && x > (1.0 + NORMAL_FROM.1) * shape + 1.0;
    let point = Dual::argument(x.min(1e300), 1);
    if is_far {
        return far_scaled_upper(Dual::argument(shape, 0), point);
    }
    ln_gamma_tails(shape, x)[1] + point
}

/// [`ln_scaled_gamma_upper`] for x > a + 1, where its fraction converges quickly.
fn far_scaled_upper<const N: usize>(a: Dual<N>, x: Dual<N>) -> Dual<N> {
    let term = |n| {
        let n = f64::from(n);
        ((a - n) * n, x - a + (2.0 * n + 1.0))
    };
    a * x.ln() - a.lgamma() - continued_fraction(x - a + 1.0, term).ln()
}

fn gamma_tails<const N: usize>(a: Dual<N>, x: Dual<N>) -> [Dual<N>; 2] {
    if a > NORMAL_FROM.0 && (x / a - 1.0).abs() < NORMAL_FROM.1 {
        let [_, variance] = cube_root_moments(a);
        let z = ((((x - a) / a).ln_1p() / 3.0).exp_m1() + variance) / variance.sqrt();
        return [z, -z].map(Dual::ln_normal_cdf);
    }
    if x > a + 1.0 {
        let upper = far_scaled_upper(a, x) - x;
        return [upper.ln_one_minus_exp(), upper];
    }
    let front = a * x.ln() - x - a.lgamma();
    let (mut term, mut sum) = (Dual::from(1.0), Dual::from(1.0));
    let series = limit(|n| {
        term = term * x / (a + f64::from(n));
        sum += term;
        (sum, term / sum)
    });
    let lower = front + series.ln() - a.ln();
    [lower, lower.ln_one_minus_exp()]
}

/// ln Iₓ(a, b), the lower tail of a beta distribution, at the x that has these log odds. The
/// upper tail is that of (b, a, −log odds).
pub fn ln_beta_cdf<const N: usize>(a: f64, b: f64, log_odds: f64) -> Dual<N> {
    if !(a >= 0.0 && b >= 0.0 && (a + b).is_finite()) || log_odds.is_nan() {
        return f64::NAN.into();
    } else if a == 0.0 || (b > 0.0 && log_odds == f64::INFINITY) {
        return 0.0.into();
    } else if b == 0.0 || log_odds == f64::NEG_INFINITY {
        return f64::NEG_INFINITY.into();
    }
    let (a, b, t) = (Dual::<N>::argument(a, 0), Dual::argument(b, 1), Dual::argument(log_odds, 2));
    let ln_ratio = t + (b / a).ln();
    if a.min(b) > NORMAL_FROM.0 && ln_ratio.abs() < NORMAL_FROM.1 {
        let (root, [[mean_a, of_a], [mean_b, of_b]]) =
            ((ln_ratio / 3.0).exp(), [a, b].map(cube_root_moments));
        ((root * mean_b - mean_a) / (root * root * of_b + of_a).sqrt()).ln_normal_cdf()
    } else if a > b.max(1.0) * LOPSIDED && log_odds < 500.0 {
        gamma_tails(b, (a + (b - 1.0) * 0.5) * (-t).softplus())[1]
    } else if b > a.max(1.0) * LOPSIDED && log_odds > -500.0 {
        gamma_tails(a, (b + (a - 1.0) * 0.5) * t.softplus())[0]
    } else if log_odds < ((a.0 + 1.0) / (b.0 + 1.0)).ln() {
        ln_beta_near_tail(a, b, t)
    } else {
        ln_beta_near_tail(b, a, t * -1.0).ln_one_minus_exp()
    }
}

/// [`ln_beta_cdf`] below the middle of the distribution, where its fraction converges quickly.
fn ln_beta_near_tail<const N: usize>(a: Dual<N>, b: Dual<N>, t: Dual<N>) -> Dual<N> {
    let x = t.logistic();
    let (small, large) = if a.0 < b.0 { (a, b) } else { (b, a) };
    let (rising, [by_large, by_small]) = ln_rising(large.0, small.0);
    let rising = large.chain(rising, by_large) + small.chain(0.0, by_small);
    let powers = -a * (-t).softplus() - b * t.softplus();
    let term = |n: u32| {
        let (m, last) = (f64::from(n / 2), a + f64::from(n));
        let top = if n % 2 == 1 { (a + m) * (a + b + m) * -1.0 } else { (b - m) * m };
        (top * x / (last * (a + f64::from(n - 1))), Dual::from(1.0))
    };
    powers + rising - small.lgamma() - a.ln() - continued_fraction(1.0.into(), term).ln()
}

/// A quantile of the beta distribution. Its log distribution function is concave in the log odds,
/// so Newton's method converges from anywhere.
pub fn beta_quantile(a: f64, b: f64, probability: f64) -> f64 {
    let mut log_odds = (a / b).ln();
    for _ in 0..50 {
        let Dual(value, [.., slope]) = ln_beta_cdf::<3>(a, b, log_odds);
        let step = (probability.ln() - value) / slope;
        log_odds += step;
        if step.abs() < 1e-11 {
            break;
        }
    }
    logistic(log_odds)
}
