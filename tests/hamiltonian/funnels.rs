//! Funnels, whose neck textbook NUTS never reaches.

use ergodic::Error;
use ergodic::prelude::*;

use crate::indicator;

/// Neal's funnel: v ~ Normal(0, 3), and nine x ~ Normal(0, exp(v / 2)).
fn funnel() -> impl LogDensity + Clone + Send + Sync {
    density_with_gradient(Parameters::new().real("v").vector("x", 9, Constraint::Real), |p, g| {
        let (v, precision) = (p[0], (-p[0]).exp());
        let squares: f64 = p[1..].iter().map(|x| x * x * precision).sum();
        g.iter_mut().zip(p).for_each(|(g, x)| *g = -x * precision);
        g[0] = -v / 9.0 - 4.5 + 0.5 * squares;
        -v * v / 18.0 - 4.5 * v - 0.5 * squares
    })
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
fn truths(marginal: fn(f64) -> f64, neck: f64) -> [f64; 3] {
    let grid = || (-30_000..30_000).map(|i| neck + 1e-3 * (f64::from(i) + 0.5));
    let total: f64 = grid().map(|v| marginal(v).exp()).sum();
    [0, 1, 2].map(|k| grid().map(|v| checked(neck)(v)[k] * marginal(v).exp()).sum::<f64>() / total)
}

/// Runs `sample` with no settings. Most runs must converge and those that do must be right; the
/// rest must say so, and all of them pooled must be right too.
fn assert_right_or_refused(
    target: &(impl LogDensity + Clone + Send + Sync),
    marginal: fn(f64) -> f64,
    neck: f64,
    seeds: u32,
) {
    let truths = truths(marginal, neck);
    let (mut converged, mut sums, mut variances) = (0, [0.0; 3], [0.0; 3]);
    for seed in 0..seeds {
        let result = sample(target).seed(seed.into()).run();
        let passed = result.is_ok();
        let chain = result.unwrap_or_else(|error| match error {
            Error::NotConverged { chain, .. } => *chain,
            other => panic!("{other}"),
        });
        converged += u32::from(passed);
        for k in 0..3 {
            let estimate = chain.expectation(|p| checked(neck)(p[0])[k]).unwrap();
            let z = (estimate.value - truths[k]) / estimate.standard_error;
            println!(
                "seed {seed}, {passed}, {} draws: {estimate}, z = {z:.1}",
                chain.total_draws()
            );
            assert!(!passed || z.abs() < 4.0, "seed {seed}: {estimate} is not {}", truths[k]);
            sums[k] += estimate.value - truths[k];
            variances[k] += estimate.standard_error.powi(2);
        }
    }
    let pooled = [0, 1, 2].map(|k| sums[k] / variances[k].sqrt());
    let biases = sums.map(|sum| sum / f64::from(seeds));
    println!("{converged} of {seeds} converged; pooled errors {biases:.4?}, z = {pooled:.1?}");
    assert!(pooled.iter().all(|z| z.abs() < 4.0), "pooled z = {pooled:?}");
    assert!(5 * converged >= 4 * seeds, "{converged} of {seeds} converged");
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
fn neals_funnel_is_right_or_refused_over_twenty_seeds() {
    assert_right_or_refused(&funnel(), |v| -v * v / 18.0, -4.93, 20);
}

#[test]
fn centred_schools_are_right_or_refused_over_twenty_seeds() {
    assert_right_or_refused(&centred_schools(), schools_marginal, -1.4, 20);
}

#[test]
fn step_halving_reaches_the_neck_that_textbook_nuts_misses() {
    let target = funnel();
    let chain = Nuts::new().on(&target).draws(40_000).seed(1).run().unwrap();
    assert!(chain.summary()["v"].ess_bulk.unwrap() > 400.0);
    crate::assert_mean(&chain, "E[v]", 0.0, |p| p[0]);
    crate::assert_mean(&chain, "P(v < -5)", 0.04779, |p| indicator(p[0] < -5.0));

    let textbook = Nuts::new().step_halving(false).on(&target).draws(10_000).seed(1).run().unwrap();
    assert!(textbook.counts().divergences > 0 && !textbook.warnings().is_empty());
}
