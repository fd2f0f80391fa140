//! Logarithms of the regularised incomplete gamma and beta functions, with derivatives.
//!
//! Truncation and censoring need them far into the tails, where the functions themselves
//! underflow, and differentiated by their shapes. The expansions are those of the NIST Digital
//! Library of Mathematical Functions, §8.7, §8.9 and §8.17, run on dual numbers.

use std::array::from_fn;
use std::ops::{Add, Div, Mul, Sub};

use super::special::{digamma, ln_one_minus_exp, ln_rising, ln_rising_slopes, logistic, softplus};

/// The expansions take about √shape steps; past this many the result is NaN.
const MAX_STEPS: u32 = 100_000;
const TOLERANCE: f64 = 1e-15;

/// A value with its derivatives by up to three arguments.
#[derive(Clone, Copy)]
pub struct Dual(pub f64, pub [f64; 3]);

impl From<f64> for Dual {
    fn from(value: f64) -> Self {
        Self(value, [0.0; 3])
    }
}

fn combined(a: f64, x: [f64; 3], b: f64, y: [f64; 3]) -> [f64; 3] {
    from_fn(|k| a * x[k] + b * y[k])
}

macro_rules! operator {
    ($name:ident, $method:ident, |$a:ident, $b:ident| $value:expr, $by_a:expr, $by_b:expr) => {
        impl<T: Into<Dual>> $name<T> for Dual {
            type Output = Dual;
            fn $method(self, other: T) -> Dual {
                let other = other.into();
                let ($a, $b) = (self.0, other.0);
                Dual($value, combined($by_a, self.1, $by_b, other.1))
            }
        }
    };
}
operator!(Add, add, |a, b| a + b, 1.0, 1.0);
operator!(Sub, sub, |a, b| a - b, 1.0, -1.0);
operator!(Mul, mul, |a, b| a * b, b, a);
operator!(Div, div, |a, b| a / b, 1.0 / b, -a / b / b);

impl Dual {
    fn argument(value: f64, index: usize) -> Self {
        Self(value, from_fn(|k| f64::from(k == index)))
    }

    fn chain(self, value: f64, slope: f64) -> Self {
        Self(value, self.1.map(|inner| inner * slope))
    }

    fn ln(self) -> Self {
        self.chain(self.0.ln(), 1.0 / self.0)
    }

    fn ln_gamma(self) -> Self {
        self.chain(libm::lgamma(self.0), digamma(self.0))
    }

    /// The logarithm of the other tail.
    fn complement(self) -> Self {
        self.chain(ln_one_minus_exp(self.0), -1.0 / (-self.0).exp_m1())
    }

    /// Whether a relative change is too small to matter. The derivatives count as well: at whole
    /// shapes a fraction ends early for the value alone.
    fn is_negligible(self) -> bool {
        self.0.abs() < TOLERANCE && self.1.iter().all(|slope| slope.abs() < 1e3 * TOLERANCE)
    }
}

/// b₀ + a₁/(b₁ + a₂/(b₂ + ...)) by Lentz's method, where `term(n)` is (aₙ, bₙ).
fn continued_fraction(first: Dual, term: impl Fn(u32) -> (Dual, Dual)) -> Dual {
    let (mut value, mut upper, mut lower) = (first, first, Dual::from(0.0));
    let mut settled = false;
    for n in 1..MAX_STEPS {
        let (a, b) = term(n);
        lower = Dual::from(1.0) / (b + a * lower);
        upper = b + a / upper;
        value = value * (upper * lower);
        // Odd and even terms can differ greatly in size, so one of each must be negligible.
        let negligible = (upper * lower - 1.0).is_negligible();
        if (settled && negligible) || value.0.is_nan() {
            return value;
        }
        settled = negligible;
    }
    f64::NAN.into()
}

/// ln P(shape, x) and ln Q(shape, x), the lower and upper tails of a gamma distribution.
pub fn ln_gamma_tails(shape: f64, x: f64) -> [Dual; 2] {
    if !(shape >= 0.0 && shape.is_finite() && x >= 0.0) {
        return [f64::NAN.into(); 2];
    } else if x == f64::INFINITY || shape == 0.0 {
        return [0.0, f64::NEG_INFINITY].map(Dual::from);
    } else if x == 0.0 {
        return [f64::NEG_INFINITY, 0.0].map(Dual::from);
    }
    let (a, x) = (Dual::argument(shape, 0), Dual::argument(x, 1));
    let front = a * x.ln() - x - a.ln_gamma();
    if x.0 > shape + 1.0 {
        let term = |n| {
            let n = f64::from(n);
            ((a - n) * n, x - a + (2.0 * n + 1.0))
        };
        let upper = front - continued_fraction(x - a + 1.0, term).ln();
        return [upper.complement(), upper];
    }
    let (mut term, mut sum) = (Dual::from(1.0), Dual::from(1.0));
    for n in 1..MAX_STEPS {
        term = term * x / (a + f64::from(n));
        sum = sum + term;
        if (term / sum).is_negligible() {
            let lower = front + sum.ln() - a.ln();
            return [lower, lower.complement()];
        }
    }
    [f64::NAN.into(); 2]
}

/// ln Iₓ(a, b), the lower tail of a beta distribution, at the x that has these log odds. The
/// upper tail is that of (b, a, −log odds).
pub fn ln_beta_cdf(a: f64, b: f64, log_odds: f64) -> Dual {
    if !(a >= 0.0 && b >= 0.0 && (a + b).is_finite()) || log_odds.is_nan() {
        return f64::NAN.into();
    } else if a == 0.0 || (b > 0.0 && log_odds == f64::INFINITY) {
        return 0.0.into();
    } else if b == 0.0 || log_odds == f64::NEG_INFINITY {
        return f64::NEG_INFINITY.into();
    }
    let (a, b, t) = (Dual::argument(a, 0), Dual::argument(b, 1), Dual::argument(log_odds, 2));
    if log_odds < ((a.0 + 1.0) / (b.0 + 1.0)).ln() {
        ln_beta_near_tail(a, b, t)
    } else {
        ln_beta_near_tail(b, a, t * -1.0).complement()
    }
}

/// [`ln_beta_cdf`] below the middle of the distribution, where its fraction converges quickly.
fn ln_beta_near_tail(a: Dual, b: Dual, t: Dual) -> Dual {
    let (share, rest) = (logistic(t.0), logistic(-t.0));
    let x = t.chain(share, share * rest);
    let (small, large) = if a.0 < b.0 { (a, b) } else { (b, a) };
    let [by_large, by_small] = ln_rising_slopes(large.0, small.0);
    let rising = large.chain(ln_rising(large.0, small.0), by_large) + small.chain(0.0, by_small);
    let powers = a * t.chain(-softplus(-t.0), rest) + b * t.chain(-softplus(t.0), -share);
    let term = |n: u32| {
        let (m, last) = (f64::from(n / 2), a + f64::from(n));
        let top = if n % 2 == 1 { (a + m) * (a + b + m) * -1.0 } else { (b - m) * m };
        (top * x / (last * (a + f64::from(n - 1))), Dual::from(1.0))
    };
    powers + rising - small.ln_gamma() - a.ln() - continued_fraction(1.0.into(), term).ln()
}

/// A quantile of the beta distribution. Its log distribution function is concave in the log odds,
/// so Newton's method converges from anywhere.
pub fn beta_quantile(a: f64, b: f64, probability: f64) -> f64 {
    let mut log_odds = (a / b).ln();
    for _ in 0..50 {
        let Dual(value, [.., slope]) = ln_beta_cdf(a, b, log_odds);
        let step = (probability.ln() - value) / slope;
        log_odds += step;
        if step.abs() < 1e-11 {
            break;
        }
    }
    logistic(log_odds)
}
