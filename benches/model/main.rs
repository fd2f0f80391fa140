//! What a `Model`'s gradient costs, as a ratio to a plain hand-written one in the same run.
//!
//! Both work on the unconstrained scale, with the Jacobian, and are checked to agree.

mod families;
mod parts;

use std::hint::black_box;
use std::time::Instant;

use ergodic::Generator;
use ergodic::density::Transform;
use ergodic::prelude::*;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

/// Writes the gradient and returns the log density.
type Gradient<'a> = dyn FnMut(&[f64], &mut [f64]) -> f64 + 'a;

fn normals(count: usize, seed: u64) -> Vec<f64> {
    let mut rng = Generator::seed_from_u64(seed);
    (0..count).map(|_| rng.sample(StandardNormal)).collect()
}

/// The best time of a call of each job, in nanoseconds, over interleaved rounds.
fn race<const N: usize>(mut jobs: [&mut dyn FnMut(); N]) -> [f64; N] {
    let (mut best, mut calls, start) = ([f64::INFINITY; N], [1; N], Instant::now());
    for round in 0.. {
        for (k, job) in jobs.iter_mut().enumerate() {
            let clock = Instant::now();
            (0..calls[k]).for_each(|_| job());
            best[k] = best[k].min(1e9 * clock.elapsed().as_secs_f64() / calls[k] as f64);
            calls[k] = (2e5 / best[k]).ceil() as usize;
        }
        if round >= 5 && start.elapsed().as_secs_f64() > 0.4 {
            break;
        }
    }
    best
}

fn compare(label: &str, mut model: Model, by_hand: &mut Gradient) {
    let dimension = model.parameters().dimension();
    let position: Vec<f64> = normals(dimension, 9).iter().map(|u| 0.3 * u).collect();
    let (mut first, mut second) = (vec![0.0; dimension], vec![0.0; dimension]);
    let transform: &mut dyn Transform = black_box(&mut model);
    let [traced, written] = race([
        &mut || {
            let position = black_box(&position);
            black_box(
                transform.unconstrained_log_density(position, true, Some(&mut first)).unwrap(),
            );
        },
        &mut || _ = black_box(by_hand(black_box(&position), black_box(&mut second))),
    ]);
    for (a, b) in first.iter().zip(&second) {
        assert!((a - b).abs() < 1e-7 * (1.0 + b.abs()), "{label}: {first:?} against {second:?}");
    }
    println!("{label:<52} {:6.3}  ({traced:.0} ns / {written:.0} ns)", traced / written);
}

fn eight_schools() {
    let y = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
    let sigma = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];
    let model = Model::build(|m| {
        let mu = m.param("mu", normal(0.0, 5.0));
        let tau = m.param("tau", half_cauchy(5.0));
        let z = m.params("z", 8, normal(0.0, 1.0));
        m.observe("y", y, normal(mu + tau * z, sigma));
    });
    let (y, sigma) = black_box((y.to_vec(), sigma.to_vec()));
    compare("eight schools", model.unwrap(), &mut |u, gradient| {
        let (mu, tau) = (u[0], u[1].exp());
        let spread = tau * tau / 25.0;
        let mut total = -mu * mu / 50.0 - spread.ln_1p() + u[1];
        let (mut by_mu, mut by_tau) = (-mu / 25.0, 0.0);
        for (j, (y, sigma)) in y.iter().zip(&sigma).enumerate() {
            let z = u[2 + j];
            let residual = (y - mu - tau * z) / sigma;
            total -= 0.5 * (z * z + residual * residual);
            let pull = residual / sigma;
            by_mu += pull;
            by_tau += pull * z;
            gradient[2 + j] = pull * tau - z;
        }
        gradient[0] = by_mu;
        gradient[1] = by_tau * tau + 1.0 - 2.0 * spread / (1.0 + spread);
        total
    });
}

/// The log prior and likelihood of a regression with an intercept, and their gradient. `each`
/// gives an observation's log likelihood and its derivative by the linear predictor.
fn by_rows(
    x: &[f64],
    y: &[f64],
    beta: &[f64],
    gradient: &mut [f64],
    each: impl Fn(f64, f64) -> (f64, f64),
) -> f64 {
    let mut total = -0.5 * beta.iter().map(|b| b * b).sum::<f64>();
    gradient.iter_mut().zip(beta).for_each(|(gradient, b)| *gradient = -b);
    let (mut by_intercept, slopes) = (0.0, &beta[1..]);
    for (row, &y) in x.chunks(slopes.len()).zip(y) {
        let (value, slope) =
            each(y, beta[0] + row.iter().zip(slopes).map(|(x, b)| x * b).sum::<f64>());
        total += value;
        by_intercept += slope;
        gradient[1..].iter_mut().zip(row).for_each(|(gradient, x)| *gradient += slope * x);
    }
    gradient[0] += by_intercept;
    total
}

fn regressions(rows: usize, columns: usize) {
    let (x, y) = (normals(rows * columns, 1), normals(rows, 2));
    let flags: Vec<f64> = y.iter().map(|&y| f64::from(y > 0.0)).collect();
    let build = |likelihood: &dyn for<'m> Fn(&'m Builder, Expr<'m>)| {
        let model = Model::build(|m| {
            let beta = m.params("beta", 1 + columns, normal(0.0, 1.0));
            let x = m.data(&x).reshape((rows, columns));
            likelihood(m, beta.at(0) + x.dot(beta.slice(1..1 + columns)));
        });
        model.unwrap()
    };

    let linear = build(&|m, mean| m.observe("y", &y, normal(mean, m.param("sigma", half_flat()))));
    compare(&format!("linear regression, {rows} × {columns}"), linear, &mut |u, gradient| {
        let (last, precision) = (1 + columns, (-2.0 * u[1 + columns]).exp());
        let total = by_rows(&x, &y, &u[..last], &mut gradient[..last], |y, mean| {
            (-0.5 * precision * (y - mean) * (y - mean), precision * (y - mean))
        });
        let squares = -2.0 * total - u[..last].iter().map(|b| b * b).sum::<f64>();
        gradient[last] = squares - rows as f64 + 1.0;
        total - (rows as f64 - 1.0) * u[last]
    });

    let logistic = build(&|m, odds| m.observe("y", &flags, bernoulli_logit(odds)));
    compare(&format!("logistic regression, {rows} × {columns}"), logistic, &mut |u, gradient| {
        by_rows(&x, &flags, u, gradient, |y, odds| {
            let small = (-odds.abs()).exp();
            let chance = (if odds < 0.0 { small } else { 1.0 }) / (1.0 + small);
            (y * odds - odds.max(0.0) - small.ln_1p(), y - chance)
        })
    });
}

/// A normal regression with an effect for each group, which no sufficient statistic shortens.
fn varying_intercepts(rows: usize, groups: usize) {
    let (x, y) = (normals(rows, 1), normals(rows, 2));
    let group: Vec<usize> = (0..rows).map(|row| row * groups / rows).collect();
    let model = Model::build(|m| {
        let slope = m.param("slope", flat());
        let effects = m.params("effects", groups, normal(0.0, 1.0));
        m.observe("y", &y, normal(effects.gather(&group) + slope * &x, 1.0));
    });
    let label = format!("varying intercepts, {rows} rows in {groups} groups");
    compare(&label, model.unwrap(), &mut |u, gradient| {
        let (mut total, mut by_slope) = (0.0, 0.0);
        for (gradient, effect) in gradient.iter_mut().zip(u).skip(1) {
            *gradient = -effect;
            total -= 0.5 * effect * effect;
        }
        for ((x, y), group) in x.iter().zip(&y).zip(&group) {
            let residual = y - u[1 + group] - u[0] * x;
            total -= 0.5 * residual * residual;
            gradient[1 + group] += residual;
            by_slope += residual * x;
        }
        gradient[0] = by_slope;
        total
    });
}

fn garch() {
    let y = normals(200, 3);
    let build = |vectorised: bool| {
        let model = Model::build(|m| {
            let mu = m.param("mu", flat());
            let alpha0 = m.param("alpha0", half_flat());
            let alpha1 = m.param("alpha1", flat().restricted(0.0, 1.0));
            let beta1 = m.param("beta1", flat().restricted(0.0, 1.0 - alpha1));
            let shocks = alpha0 + alpha1 * (&y - mu).square();
            let mut series = vec![m.data(1.0)];
            for t in 0..y.len() - 1 {
                series.push(if vectorised {
                    shocks.at(t) + beta1 * series[t]
                } else {
                    (alpha0 + alpha1 * (y[t] - mu).square() + beta1 * series[t].square()).sqrt()
                });
            }
            let series = m.stack(&series);
            m.observe("y", &y, normal(mu, if vectorised { series.sqrt() } else { series }));
        });
        model.unwrap()
    };
    // Carries the variance and its four derivatives forwards.
    let mut by_hand = |u: &[f64], gradient: &mut [f64]| {
        let [alpha1, share] = [u[2], u[3]].map(|u| 1.0 / (1.0 + (-u).exp()));
        let (mu, alpha0, beta1) = (u[0], u[1].exp(), (1.0 - alpha1) * share);
        let (mut variance, mut slopes, mut by) = (1.0_f64, [0.0; 4], [0.0; 4]);
        let mut total = u[1] + (alpha1 * (1.0 - alpha1) * beta1 * (1.0 - share)).ln();
        for y in &y {
            let (gap, precision) = (y - mu, 1.0 / variance);
            total -= 0.5 * (gap * gap * precision + variance.ln());
            let by_variance = 0.5 * precision * (gap * gap * precision - 1.0);
            by[0] += gap * precision;
            let direct = [-2.0 * alpha1 * gap, 1.0, gap * gap, variance];
            for k in 0..4 {
                by[k] += by_variance * slopes[k];
                slopes[k] = direct[k] + beta1 * slopes[k];
            }
            variance = alpha0 + alpha1 * gap * gap + beta1 * variance;
        }
        gradient[0] = by[0];
        gradient[1] = by[1] * alpha0 + 1.0;
        gradient[2] = (by[2] - by[3] * share) * alpha1 * (1.0 - alpha1) + 1.0 - 3.0 * alpha1;
        gradient[3] = by[3] * beta1 * (1.0 - share) + 1.0 - 2.0 * share;
        total
    };
    compare("garch, 200 steps, shocks as one vector", build(true), &mut by_hand);
    compare("garch, 200 steps, all in scalars", build(false), &mut by_hand);
}

/// The cost of a label in a Gibbs sweep over a mixture's labels, in a large model and a small.
fn label_sweeps() {
    let sweep = |count: usize| {
        let model = Model::build(|m| {
            let labels = m.params("labels", count, categorical([0.3, 0.7]));
            let means = m.params("means", 2, normal(0.0, 3.0));
            m.observe("y", normals(count, 4), normal(means.gather(labels), 1.0));
        });
        let (mut model, values) = (model.unwrap(), vec![0.0; count + 2]);
        move || {
            for label in 0..count {
                black_box(model.block_log_density(&[label], &values, None).unwrap());
            }
        }
    };
    let [large, small] = race([&mut sweep(10_000), &mut sweep(100)]);
    let (label, large, small) =
        ("a label among 10,000 over one among 100", large / 1e4, small / 1e2);
    println!("{label:<52} {:6.3}  ({large:.0} ns / {small:.0} ns)", large / small);
}

fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    match arguments.first().map(String::as_str) {
        Some("families") => return families::print(&arguments[1..]),
        Some("parts") => return parts::print(),
        _ => {}
    }
    println!("{:<52} {:>6}", "Model over hand-written gradient", "ratio");
    eight_schools();
    garch();
    for (rows, columns) in [(400, 1), (400, 10), (10_000, 10), (1_000_000, 10)] {
        regressions(rows, columns);
    }
    varying_intercepts(1000, 50);
    label_sweeps();
}
