//! The self-contained targets, with gradients written by hand.

use ergodic::Generator;
use ergodic::prelude::*;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::subject::Subject;

pub fn all() -> Vec<Subject> {
    let log_spaced = (0..100).map(|i| 10_f64.powf(-2.0 + 4.0 * f64::from(i) / 99.0));
    vec![
        standard_normal(10),
        standard_normal(100),
        standard_normal(1000),
        independent_normal("normal, d = 100, sds 0.01 to 100", log_spaced.collect()),
        autoregressive(100, 0.95),
        logistic_regression(500, 10),
        varying_intercepts(60),
        student_t(10, 5.0),
    ]
}

pub fn standard_normal(dimension: usize) -> Subject {
    independent_normal(&format!("standard normal, d = {dimension}"), vec![1.0; dimension])
}

fn independent_normal(name: &str, scales: Vec<f64>) -> Subject {
    let precisions: Vec<f64> = scales.iter().map(|scale| scale.powi(-2)).collect();
    let density = density_with_gradient(scales.len(), move |x, gradient| {
        let mut sum = 0.0;
        for ((x, gradient), precision) in x.iter().zip(gradient).zip(&precisions) {
            *gradient = -x * precision;
            sum += x * *gradient;
        }
        0.5 * sum
    });
    Subject::new(name, density)
}

fn autoregressive(dimension: usize, rho: f64) -> Subject {
    let precision = 1.0 / (1.0 - rho * rho);
    let density = density_with_gradient(dimension, move |x, gradient| {
        let mut sum = x[0] * x[0];
        gradient[0] = -x[0];
        for t in 1..x.len() {
            let innovation = x[t] - rho * x[t - 1];
            sum += precision * innovation * innovation;
            gradient[t] = -precision * innovation;
            gradient[t - 1] += rho * precision * innovation;
        }
        -0.5 * sum
    });
    Subject::new(&format!("AR(1) normal, d = {dimension}, rho = {rho}"), density)
}

/// Simulated data with an intercept and correlated predictors, and Normal(0, 2.5) priors.
fn logistic_regression(count: usize, dimension: usize) -> Subject {
    let rng = &mut Generator::seed_from_u64(1);
    let normal = |rng: &mut Generator| rng.sample::<f64, _>(StandardNormal);
    let truth: Vec<f64> = (0..dimension).map(|_| 0.5 * normal(rng)).collect();
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let rows: Vec<(Vec<f64>, f64)> = (0..count)
        .map(|_| {
            let shared = normal(rng);
            let mut row: Vec<f64> = (0..dimension).map(|_| 0.7 * (shared + normal(rng))).collect();
            row[0] = 1.0;
            let success = rng.random_bool(1.0 / (1.0 + (-dot(&row, &truth)).exp()));
            (row, if success { 1.0 } else { -1.0 })
        })
        .collect();
    let density = density_with_gradient(dimension, move |beta, gradient| {
        gradient.iter_mut().zip(beta).for_each(|(g, beta)| *g = -beta / 6.25);
        let mut sum = 0.5 * dot(beta, gradient);
        for (row, sign) in &rows {
            let margin = sign * dot(row, beta);
            let odds = (-margin.abs()).exp();
            sum += margin.min(0.0) - odds.ln_1p();
            let slope = sign * if margin > 0.0 { odds } else { 1.0 } / (1.0 + odds);
            gradient.iter_mut().zip(row).for_each(|(g, x)| *g += slope * x);
        }
        sum
    });
    Subject::new(&format!("logistic regression, {count} rows, d = {dimension}"), density)
}

/// y ~ Normal(mu + tau · z[group] + beta · x, sigma) for simulated groups of 1 to 12 rows, with
/// Normal(0, 5) priors on the coefficients and half-Normal(0, 1) on the scales.
fn varying_intercepts(groups: usize) -> Subject {
    let rng = &mut Generator::seed_from_u64(2);
    let mut normal = || rng.sample::<f64, _>(StandardNormal);
    let mut rows = Vec::new();
    for group in 0..groups {
        let intercept = 1.5 + 0.4 * normal();
        for _ in 0..=group % 12 {
            let x = 0.5 + normal();
            rows.push((group, x, intercept - 0.6 * x + 0.8 * normal()));
        }
    }
    let shared = Parameters::new().real("mu").real("beta").positive("tau").positive("sigma");
    let density =
        density_with_gradient(shared.vector("z", groups, Constraint::Real), move |v, g| {
            let ([mu, beta, tau, sigma], z) = ([v[0], v[1], v[2], v[3]], &v[4..]);
            let mut sum = 0.0;
            for (index, (value, g)) in v.iter().zip(&mut *g).enumerate() {
                *g = -value / if index < 2 { 25.0 } else { 1.0 };
                sum += 0.5 * value * *g;
            }
            let (precision, mut squares) = (sigma.powi(-2), 0.0);
            for &(group, x, y) in &rows {
                let residual = y - mu - tau * z[group] - beta * x;
                let slope = residual * precision;
                squares += residual * slope;
                g[0] += slope;
                g[1] += slope * x;
                g[2] += slope * z[group];
                g[4 + group] += slope * tau;
            }
            g[3] += (squares - rows.len() as f64) / sigma;
            sum - 0.5 * squares - rows.len() as f64 * sigma.ln()
        });
    Subject::new(&format!("varying intercepts, d = {}", groups + 4), density)
}

/// The multivariate t, whose coordinates share one heavy tail.
fn student_t(dimension: usize, freedom: f64) -> Subject {
    let power = freedom + dimension as f64;
    let density = density_with_gradient(dimension, move |x, gradient| {
        let spread = freedom + x.iter().map(|x| x * x).sum::<f64>();
        gradient.iter_mut().zip(x).for_each(|(g, x)| *g = -power / spread * x);
        -0.5 * power * spread.ln()
    });
    Subject::new(&format!("Student t({freedom}), d = {dimension}"), density)
}
