//! Log densities in plain Rust, so that no truth depends on the library.

use std::f64::consts::{SQRT_2, TAU};

pub use libm::lgamma;

pub fn ln_normal(x: f64, mean: f64, sd: f64) -> f64 {
    -0.5 * ((x - mean) / sd).powi(2) - sd.ln() - 0.5 * TAU.ln()
}

pub fn ln_log_normal(x: f64, log_mean: f64, log_sd: f64) -> f64 {
    ln_normal(x.ln(), log_mean, log_sd) - x.ln()
}

pub fn normal_cdf(z: f64) -> f64 {
    0.5 * libm::erfc(-z / SQRT_2)
}

pub fn ln_choose(n: f64, k: f64) -> f64 {
    if k > n {
        return f64::NEG_INFINITY;
    }
    lgamma(n + 1.0) - lgamma(k + 1.0) - lgamma(n - k + 1.0)
}

/// The logarithm of e^a + e^b.
pub fn ln_add(a: f64, b: f64) -> f64 {
    a.max(b) + (-(a - b).abs()).exp().ln_1p()
}

/// The log likelihood of `y` under normal noise around `curve(x)`.
pub fn normal_fit(x: &[f64], y: &[f64], sd: f64, curve: impl Fn(f64) -> f64) -> f64 {
    let squares: f64 = x.iter().zip(y).map(|(&x, y)| (y - curve(x)) / sd).map(|z| z * z).sum();
    -0.5 * squares - y.len() as f64 * (sd.ln() + 0.5 * TAU.ln())
}

/// The same under Student t noise with four degrees of freedom.
pub fn t4_fit(x: &[f64], y: &[f64], scale: f64, curve: impl Fn(f64) -> f64) -> f64 {
    let scores = x.iter().zip(y).map(|(&x, y)| (y - curve(x)) / scale);
    let product: f64 = scores.map(|z| 1.0 + z * z / 4.0).product();
    -2.5 * product.ln() + y.len() as f64 * (0.375 / scale).ln()
}

/// The log likelihood of Poisson counts, up to a constant.
pub fn poisson_fit(x: &[f64], counts: &[f64], log_rate: impl Fn(f64) -> f64) -> f64 {
    x.iter().map(|&x| log_rate(x)).zip(counts).map(|(eta, y)| y * eta - eta.exp()).sum()
}

/// A normal mean with a N(0, `prior`) prior, given data with a known sd.
pub struct NormalMean {
    pub log_evidence: f64,
    pub mean: f64,
    pub sd: f64,
}

impl NormalMean {
    pub fn given(y: &[f64], noise: f64, prior: f64) -> Self {
        let precision = y.len() as f64 / noise.powi(2) + prior.powi(-2);
        let (mean, sd) = (y.iter().sum::<f64>() / noise.powi(2) / precision, precision.powf(-0.5));
        let joint = normal_fit(y, y, noise, |_| mean) + ln_normal(mean, 0.0, prior);
        Self { log_evidence: joint - ln_normal(mean, mean, sd), mean, sd }
    }
}
