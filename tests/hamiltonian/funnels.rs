//! Funnels, whose neck textbook NUTS never reaches.

use ergodic::prelude::*;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rand_distr::Normal;

use crate::indicator;

const SEEDS: u32 = 20;

/// Neal's funnel: v ~ Normal(0, 3), and the other values ~ Normal(0, exp(v / 2)).
fn funnel(dimension: usize) -> impl LogDensity + Clone + Send + Sync {
    let parameters = Parameters::new().real("v").vector("x", dimension - 1, Constraint::Real);
    let half = 0.5 * (dimension - 1) as f64;
    density_with_gradient(parameters, move |p, g| {
        let (v, precision) = (p[0], (-p[0]).exp());
        let squares: f64 = p[1..].iter().map(|x| x * x * precision).sum();
        g.iter_mut().zip(p).for_each(|(g, x)| *g = -x * precision);
        g[0] = -v / 9.0 - half + 0.5 * squares;
        -v * v / 18.0 - half * v - 0.5 * squares
    })
}

fn funnel_marginal(v: f64) -> f64 {
    -v * v / 18.0
}

/// One outcome for each group, y ~ Normal(t, 1), where t ~ Normal(a + b u, tau) and the u sum to 0. The priors are a
/// half normal for tau, and Normal(0, 5) for a and b.
#[derive(Clone)]
struct Line {
    u: Vec<f64>,
    y: Vec<f64>,
}

impl Line {
    fn simulate(groups: usize) -> Self {
        let mut rng = StdRng::seed_from_u64(1);
        let u = Vec::from_iter((0..groups).map(|k| 4.0 * k as f64 / (groups - 1) as f64 - 2.0));
        let noise = Normal::new(0.0, 1.0_f64.hypot(0.3)).unwrap();
        let y = Vec::from_iter(u.iter().map(|u| 1.0 + 0.5 * u + rng.sample(noise)));
        Self { u, y }
    }

    /// In centred form, with v = ln tau first.
    fn target(&self) -> impl LogDensity + Clone + Send + Sync {
        let parameters = Parameters::new().real("v").real("a").real("b");
        density_with_gradient(parameters.vector("t", self.u.len(), Constraint::Real), |p, g| {
            let (v, a, b, variance) = (p[0], p[1], p[2], (2.0 * p[0]).exp());
            let mut sum = v - 0.5 * variance - (a * a + b * b) / 50.0;
            (g[0], g[1], g[2]) = (1.0 - variance, -a / 25.0, -b / 25.0);
            for (k, (u, y)) in self.u.iter().zip(&self.y).enumerate() {
                let (spread, miss) = (p[3 + k] - a - b * u, y - p[3 + k]);
                sum -= v + 0.5 * (spread * spread / variance + miss * miss);
                g[0] += spread * spread / variance - 1.0;
                g[1] += spread / variance;
                g[2] += u * spread / variance;
                g[3 + k] = miss - spread / variance;
            }
            sum
        })
    }

    /// That of v, with all else integrated out exactly. The two columns of the line are orthogonal.
    fn marginal(&self, v: f64) -> f64 {
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let (variance, groups) = ((2.0 * v).exp(), self.y.len());
        let total = 1.0 + variance;
        let mut sum =
            v - 0.5 * (variance + groups as f64 * total.ln() + dot(&self.y, &self.y) / total);
        for column in [&vec![1.0; groups], &self.u] {
            let precision = 1.0 / 25.0 + dot(column, column) / total;
            sum += 0.5 * ((dot(column, &self.y) / total).powi(2) / precision - precision.ln());
        }
        sum
    }
}

/// y ~ Normal(t, 1), where t ~ tau times a Student t(4), and tau is a half normal. It is centred, with v = ln tau first.
fn student_effects(y: &[f64]) -> impl LogDensity + Clone + Send + Sync {
    density_with_gradient(1 + y.len(), |p, g| {
        let (v, tau) = (p[0], p[0].exp());
        let mut sum = v - 0.5 * tau * tau;
        g[0] = 1.0 - tau * tau;
        for (k, y) in y.iter().enumerate() {
            let (z, miss) = (p[1 + k] / tau, y - p[1 + k]);
            let pull = 5.0 * z / (4.0 + z * z);
            sum -= v + 2.5 * (z * z / 4.0).ln_1p() + 0.5 * miss * miss;
            g[0] += pull * z - 1.0;
            g[1 + k] = miss - pull / tau;
        }
        sum
    })
}

/// That of v. With t = 2 tau tan(a), each effect is integrated over the angle a.
fn student_marginal(y: &[f64], v: f64) -> f64 {
    let tau = v.exp();
    let angles = (-100..100).map(|k| (f64::from(k) + 0.5) * std::f64::consts::PI / 200.0);
    let points = Vec::from_iter(angles.map(|a| (2.0 * tau * a.tan(), a.cos().powi(3))));
    let each = y.iter().map(|y| {
        points.iter().map(|(t, weight)| weight * (-0.5 * (y - t).powi(2)).exp()).sum::<f64>().ln()
    });
    v - 0.5 * tau * tau + each.sum::<f64>()
}

const EFFECTS: [f64; 8] = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
const ERRORS: [f64; 8] = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];

/// Rubin's eight schools in centred form, with v = ln tau first.
fn centred_schools() -> impl LogDensity + Clone + Send + Sync {
    let parameters = Parameters::new().real("v").real("mu").vector("theta", 8, Constraint::Real);
    density_with_gradient(parameters, |p, g| {
        let (v, mu, variance) = (p[0], p[1], (2.0 * p[0]).exp());
        let mut sum = -7.0 * v - (variance / 25.0).ln_1p() - mu * mu / 50.0;
        (g[0], g[1]) = (-7.0 - 2.0 * variance / (25.0 + variance), -mu / 25.0);
        for school in 0..8 {
            let (spread, miss) = (p[2 + school] - mu, EFFECTS[school] - p[2 + school]);
            sum -= 0.5 * (spread * spread / variance + (miss / ERRORS[school]).powi(2));
            g[0] += spread * spread / variance;
            g[1] += spread / variance;
            g[2 + school] = miss / ERRORS[school].powi(2) - spread / variance;
        }
        sum
    })
}

/// The marginal log density of v for the schools, with theta and mu integrated out exactly.
fn schools_marginal(v: f64) -> f64 {
    let variance = (2.0 * v).exp();
    let (mut precision, mut shift, mut sum) = (1.0 / 25.0, 0.0, v - (variance / 25.0).ln_1p());
    for (effect, error) in EFFECTS.iter().zip(ERRORS) {
        let total = variance + error * error;
        precision += 1.0 / total;
        shift += effect / total;
        sum -= 0.5 * (total.ln() + effect * effect / total);
    }
    sum + 0.5 * (shift * shift / precision - precision.ln())
}

/// The functions of v that are checked: its mean, its square, and the mass of the neck.
fn checked(neck: f64) -> impl Fn(f64) -> [f64; 3] {
    move |v| [v, v * v, indicator(v < neck)]
}

/// Their true means, by the midpoint rule on cells whose edges include the neck.
fn truths(marginal: impl Fn(f64) -> f64, neck: f64) -> [f64; 3] {
    let grid = (-3000..3000).map(|i| neck + 1e-2 * (f64::from(i) + 0.5));
    let cells = Vec::from_iter(grid.map(|v| (checked(neck)(v), marginal(v).exp())));
    let total: f64 = cells.iter().map(|(_, mass)| mass).sum();
    [0, 1, 2].map(|k| cells.iter().map(|(values, mass)| values[k] * mass).sum::<f64>() / total)
}

/// Runs `sample` with no settings. Each run must converge within the evaluations and be right, and all of them pooled
/// must be right too.
fn assert_right(
    target: &(impl LogDensity + Clone + Send + Sync),
    marginal: impl Fn(f64) -> f64,
    neck: f64,
    most_evaluations: u64,
) {
    let truths = truths(marginal, neck);
    let (mut sums, mut variances, mut costs) = ([0.0; 3], [0.0; 3], Vec::new());
    for seed in 0..SEEDS {
        let chain = sample(target).seed(seed.into()).run().unwrap();
        costs.push(chain.counts().evaluations + chain.warmup_counts().evaluations);
        assert!(crate::least_ess(&chain) > 400.0);
        for k in 0..3 {
            let estimate = chain.expectation(|p| checked(neck)(p[0])[k]).unwrap();
            let mut z = (estimate.value - truths[k]) / estimate.standard_error;
            // The standard error of a small share shrinks with its estimate, so it is taken at the truth.
            if k == 2 {
                z *= (estimate.value / truths[k]).sqrt();
            }
            assert!(z.abs() < 4.0, "seed {seed}: {estimate} is not {}", truths[k]);
            sums[k] += estimate.value - truths[k];
            variances[k] += estimate.standard_error.powi(2);
        }
    }
    let pooled = [0, 1, 2].map(|k| sums[k] / variances[k].sqrt());
    let biases = sums.map(|sum| sum / f64::from(SEEDS));
    costs.sort();
    let (median, most) = (costs[costs.len() / 2], costs[costs.len() - 1]);
    let dimension = target.parameters().dimension();
    println!(
        "d = {dimension}: evaluations {median}, most {most}; errors {biases:.4?}, z = {pooled:.1?}"
    );
    assert!(pooled.iter().all(|z| z.abs() < 4.0), "pooled z = {pooled:?}");
    assert!(most < most_evaluations, "a run took {most} evaluations");
}

#[test]
fn the_schools_marginal_has_the_known_moments() {
    let [mean, square, neck] = truths(schools_marginal, -1.4);
    approx::assert_abs_diff_eq!(
        [mean, (square - mean * mean).sqrt(), neck][..],
        [0.80, 1.17, 0.05][..],
        epsilon = 0.005
    );
}

#[test]
fn neals_funnel_is_right_in_up_to_a_hundred_dimensions() {
    for dimension in [10, 50, 100] {
        assert_right(&funnel(dimension), funnel_marginal, -4.93, 200_000);
    }
}

#[test]
fn centred_schools_are_right() {
    assert_right(&centred_schools(), schools_marginal, -1.4, 200_000);
}

#[test]
fn a_hierarchy_about_a_line_is_right() {
    for groups in [30, 100] {
        let line = Line::simulate(groups);
        assert_right(&line.target(), |v| line.marginal(v), 0.1_f64.ln(), 200_000);
    }
}

#[test]
fn student_effects_are_right() {
    let y = [0.4, -1.3, 0.9, 0.1, -0.6, 2.1, -0.2, 0.7, -1.0, 0.3];
    assert_right(&student_effects(&y), |v| student_marginal(&y, v), -3.4, 400_000);
}

#[test]
fn step_halving_reaches_the_neck_that_textbook_nuts_misses() {
    let target = funnel(10);
    let chain = Nuts::new().on(&target).draws(40_000).seed(1).run().unwrap();
    assert!(chain.summary()["v"].ess_bulk.unwrap() > 400.0);
    crate::assert_mean(&chain, "E[v]", 0.0, |p| p[0]);
    crate::assert_mean(&chain, "P(v < -5)", 0.04779, |p| indicator(p[0] < -5.0));

    let textbook = Nuts::new().step_halving(false).on(&target).draws(10_000).seed(1).run().unwrap();
    assert!(textbook.counts().divergences > 0 && !textbook.warnings().is_empty());
}
