//! What the standard parts and the gradients of plain Rust cost, small and large.

use std::hint::black_box;

use ergodic::density::Transform;
use ergodic::prelude::*;

use crate::{normals, race};

type Define = fn(&Builder, usize);

fn gradient_of(define: Define, len: usize) -> impl FnMut() {
    let mut model = Model::build(|m| define(m, len)).unwrap();
    let position =
        Vec::from_iter(normals(model.parameters().dimension(), 9).iter().map(|u| 0.3 * u));
    let mut gradient = position.clone();
    move || {
        assert!(
            model
                .unconstrained_log_density(&position, true, Some(&mut gradient))
                .unwrap()
                .is_finite()
        )
    }
}

/// Two states that each emit two exponential waits, as in posteriordb's hmm_drive_0.
fn waits(m: &Builder, len: usize) -> (Expr<'_>, [Expr<'_>; 2]) {
    let rates = [1, 2].map(|k| m.params(&format!("rates{k}"), 2, half_normal(3.0).ordered()));
    let emit = |k: usize| {
        (0..2)
            .map(|j| {
                m.log_density(m.data(normals(len, j as u64)).abs(), exponential(rates[j].at(k)))
            })
            .sum()
    };
    (m.params("moves", 2, dirichlet([2.0; 2])), [0, 1].map(emit))
}

fn hidden_markov(m: &Builder, len: usize) {
    let (moves, emit) = waits(m, len);
    m.hidden_markov("z", [0.5; 2], moves, m.stack(&emit).transpose());
}

fn covariate_markov(m: &Builder, len: usize) {
    let (moves, emit) = waits(m, len);
    let effects = m.params("effects", 2, normal(0.0, 1.0));
    let [start, stop] =
        [0, 1].map(|k| (moves.at(k).at(0) + effects.at(k) * normals(len, 3)).logistic());
    let moves = m.step_matrices(&[[1.0 - start, start], [stop, 1.0 - stop]]);
    m.hidden_markov("z", [0.5; 2], moves, m.stack(&emit).transpose());
}

fn unrolled_markov(m: &Builder, len: usize) {
    let (moves, emit) = waits(m, len);
    let (moves, mut f) = ([0, 1].map(|k| moves.ln().at(k)), emit.map(|e| e.at(0)));
    for t in 1..len {
        f = [0, 1]
            .map(|k| (f[0] + moves[0].at(k)).log_add_exp(f[1] + moves[1].at(k)) + emit[k].at(t));
    }
    m.add_log_likelihood("z", f[0].log_add_exp(f[1]));
}

fn predators(m: &Builder, len: usize) {
    let rates = m.params("rates", 4, log_normal(0.0, 1.0));
    let path = m.ode([2.0, 0.5], 0.0, Vec::from_iter(1..=len), |_, z| {
        let (u, v) = (z.at(0), z.at(1));
        m.stack(&[(rates.at(0) - rates.at(1) * v) * u, (rates.at(3) * u - rates.at(2)) * v])
    });
    m.observe("y", normals(len, 1), normal(path.column(0), 1.0));
}

/// An oral dose before each time, with a lag.
fn doses(m: &Builder, len: usize) {
    let [absorb, clear, lag] =
        ["absorb", "clear", "lag"].map(|name| m.param(name, log_normal(0.0, 1.0)));
    let rates = absorb * [[-1, 0], [1, 0]] + clear * [[0, 0], [0, -1]];
    let times = Vec::from_iter((0..len).map(|k| 12 * k + 3));
    let path = m.linear_ode(rates, [Dose::bolus(0, lag, 1.0).repeated(len, 12.0)], times);
    m.observe("y", normals(len, 1), normal(path.column(1), 1.0));
}

/// An epidemic with a rate of contact for each day.
fn daily_rates(m: &Builder, len: usize) {
    let contact = 0.3 * m.params("contact", len, log_normal(0.0, 1.0));
    let days = Vec::from_iter(0..=len);
    let path = m.ode([0.99, 0.01], 0.0, &days[1..], |time, y| {
        let infections = contact.step_at(&days[..len], time) * y.at(0) * y.at(1);
        m.stack(&[0.01 * (1.0 - y.sum()) - infections, infections - 0.2 * y.at(1)])
    });
    m.observe("y", normals(len, 1), normal(path.column(1), 1.0));
}

/// A Gaussian process on a square grid of about `len` points.
fn grid(m: &Builder, len: usize) {
    let points = Vec::from_iter(0..len.isqrt());
    let [rows, columns] = ["down", "across"].map(|name| {
        let kernel =
            Covariance::squared_exponential(1.0, 5.0 * m.param(name, log_normal(0.0, 1.0)));
        m.covariance(&kernel, &points, &points)
    });
    m.observe("y", normals(points.len().pow(2), 1), m.kronecker_normal(0.0, rows, columns, 1.0));
}

fn level(m: &Builder, len: usize) {
    let scales = m.params("scales", 2, half_normal(1.0));
    m.state_space(
        "y",
        wandering(len),
        StateSpace::new((0.0, 5.0), 1.0, scales.at(0), 1.0, scales.at(1)),
    );
}

fn uneven_level(m: &Builder, len: usize) {
    let scales = m.params("scales", 2, half_normal(1.0));
    let shocks = scales.at(0) * m.data(normals(len, 3)).abs().sqrt();
    m.state_space("y", wandering(len), StateSpace::new((0.0, 5.0), 1.0, shocks, 1.0, scales.at(1)));
}

fn sampled_level(m: &Builder, len: usize) {
    let scales = m.params("scales", 2, half_normal(1.0));
    m.observe(
        "y",
        wandering(len),
        normal(m.param("level", gaussian_walk(len, normal(0.0, 5.0), scales.at(0))), scales.at(1)),
    );
}

fn wandering(len: usize) -> Vec<f64> {
    let walk = normals(len, 1).into_iter().scan(0.0, |level, z| {
        *level += 0.3 * z;
        Some(*level)
    });
    walk.zip(normals(len, 2)).map(|(level, noise)| level + noise).collect()
}

fn counts<'m>(m: &'m Builder, f: Expr<'m>, len: usize) {
    m.observe("y", Vec::from_iter((0..len).map(|k| k % 3)), poisson_log(f));
}

fn spline(m: &Builder, len: usize) {
    let weights = second_order_walk(20, flat(), flat(), m.param("bend", half_normal(1.0)));
    counts(m, m.spline("w", normals(len, 1), (-4.0, 4.0), weights), len);
}

fn shifted_spline(m: &Builder, len: usize) {
    let weights = second_order_walk(20, flat(), flat(), m.param("bend", half_normal(1.0)));
    let x = m.param("shift", normal(0.0, 1.0)) + normals(len, 1);
    counts(m, m.spline("w", x, (-4.0, 4.0), weights), len);
}

fn hilbert(m: &Builder, len: usize) {
    let kernel = Covariance::matern(
        2.5,
        m.param("scale", half_normal(1.0)),
        m.param("length", half_normal(1.0)),
    );
    counts(m, m.hilbert_process("w", &kernel, normals(len, 1), &[(-8.0, 8.0)], 30), len);
}

fn angles(m: &Builder, len: usize) {
    m.observe(
        "y",
        normals(len, 1),
        von_mises(m.param("mean", von_mises(0.0, 0.0)), m.param("k", half_normal(5.0))),
    );
}

/// Rows of predictors, under a logistic likelihood or a normal one.
struct Regression(Vec<f64>, bool);

impl Differentiable for Regression {
    fn log_density<S: Scalar>(&self, x: &[S]) -> S {
        let fits =
            self.0.chunks(x.len()).map(|row| x.iter().zip(row).map(|(&b, &x)| b * x).sum::<S>());
        -fits.map(|fit| if self.1 { fit.softplus() } else { (fit - 1.0).powi(2) }).sum::<S>()
    }
}

/// A Student t autoregression, in which all the work is on parameters.
struct Chained;

impl Differentiable for Chained {
    fn log_density<S: Scalar>(&self, x: &[S]) -> S {
        x.windows(2).map(|pair| ((pair[1] - pair[0] * 0.9).powi(2) / 4.0).ln_1p() * -2.5).sum()
    }
}

fn with_gaps(values: Vec<f64>) -> Vec<Option<f64>> {
    let chances = normals(values.len(), 5);
    values
        .into_iter()
        .zip(chances)
        .map(|(value, chance)| (chance < 0.84).then_some(value))
        .collect()
}

fn gapped_series(m: &Builder, len: usize) {
    let series = ar1(
        len,
        m.param("mean", flat()),
        m.param("persistence", uniform(-1.0, 1.0)),
        m.param("step", half_flat()),
    );
    m.observe("y", with_gaps(normals(len, 1)), series);
}

fn gapped_rows(m: &Builder, len: usize) {
    let factor =
        m.params("scales", 4, half_flat()).diagonal().dot(m.param("factor", lkj_cholesky(4, 2.0)));
    let values = with_gaps(normals(4 * len, 1));
    m.observe(
        "y",
        Vec::from_iter(values.chunks(4)),
        multivariate_normal_cholesky(m.params("mean", 4, flat()), factor),
    );
}

fn intervals(m: &Builder, len: usize) {
    let from = Vec::from_iter(normals(len, 1).iter().map(|x| x.exp().floor()));
    let scale = (m.param("slope", flat()) * normals(len, 2)).exp();
    m.observe(
        "y",
        &from,
        weibull(m.param("shape", half_flat()), scale).interval_censored(m.data(&from) + 1.0),
    );
}

fn autodiff(function: impl Differentiable + Send + Sync, dimension: usize) -> f64 {
    let (mut target, x) = (density_with_autodiff(dimension, function), normals(dimension, 2));
    let (mut plain, mut gradient) = (target.clone(), x.clone());
    let [both, value] = race([
        &mut || _ = black_box(target.log_density_with_gradient(black_box(&x), &mut gradient).ok()),
        &mut || _ = black_box(plain.log_density(black_box(&x)).ok()),
    ]);
    both / value
}

pub fn print() {
    println!("| ns of a gradient for each step or row | 100 | 100,000 |\n|---|--:|--:|");
    let parts: [(&str, Define); _] = [
        ("Hidden Markov model, 2 states", hidden_markov),
        ("The same, with moves by a covariate", covariate_markov),
        ("Lotka-Volterra equations", predators),
        ("Oral doses by `linear_ode`", doses),
        ("Epidemic with daily rates", daily_rates),
        ("Kronecker normal on a square grid", grid),
        ("Local level", level),
        ("The same, at uneven times", uneven_level),
        ("Spline of 20 weights", spline),
        ("The same, of an expression", shifted_spline),
        ("Hilbert basis of 30 waves", hilbert),
        ("von Mises", angles),
        ("Autoregression, a fifth missing", gapped_series),
        ("Normal rows of 4, a fifth missing", gapped_rows),
        ("Weibull intervals", intervals),
    ];
    for (name, define) in parts {
        let [small, large] =
            race([&mut gradient_of(define, 100), &mut gradient_of(define, 100_000)]);
        println!("| {name} | {:.0} | {:.0} |", small / 1e2, large / 1e5);
    }
    let [whole, unrolled] =
        race([&mut gradient_of(hidden_markov, 416), &mut gradient_of(unrolled_markov, 416)]);
    println!(
        "\nAt 416 steps, `hidden_markov` is {:.1} times as fast as the recursion written out.",
        unrolled / whole
    );
    for len in [200, 5000] {
        let [filtered, sampled] = [level, sampled_level].map(|define: Define| {
            let (clock, model) =
                (std::time::Instant::now(), Model::build(|m| define(m, len)).unwrap());
            let chain =
                sample(&model).seed(1).threads(1).run().unwrap().select(["scales"]).unwrap();
            chain.summary()["scales[0]"].ess_bulk.unwrap() / clock.elapsed().as_secs_f64()
        });
        println!(
            "At {len} steps, `state_space` gives {:.1} times the ESS a second of `gaussian_walk`.",
            filtered / sampled
        );
    }
    println!(
        "\n| `density_with_autodiff`, in plain evaluations | d = 10 | d = 100 |\n|---|--:|--:|"
    );
    for (name, is_logistic) in [("Logistic regression", true), ("Linear regression", false)] {
        let [small, large] =
            [10, 100].map(|d| autodiff(Regression(normals(200 * d, 1), is_logistic), d));
        println!("| {name} | {small:.1} | {large:.1} |");
    }
    println!(
        "| Student t autoregression | {:.1} | {:.1} |\n",
        autodiff(Chained, 10),
        autodiff(Chained, 100)
    );
}
