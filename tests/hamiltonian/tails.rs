//! Long runs on skewed, heavy-tailed and bounded targets.

use ergodic::prelude::*;

use crate::{all_used, assert_mean, indicator, least_ess};

/// Runs each Hamiltonian sampler, and checks the first element's mean, its variance, and the
/// mass beyond each of two cuts.
fn assert_right(
    target: &(impl LogDensity + Clone + Send + Sync),
    draws: usize,
    mean: f64,
    variance: f64,
    tails: [(f64, f64); 2],
) -> Chain {
    let [(low, below), (high, above)] = tails;
    let [automatic, ..] =
        [sample(target), Nuts::new().on(target), Hmc::new().on(target)].map(|run| {
            let chain = run.draws(draws).seed(1).run().unwrap();
            assert!(least_ess(&chain) > 10_000.0, "{}", chain.summary());
            assert_mean(&chain, "the mean", mean, |x| x[0]);
            assert_mean(&chain, "the variance", variance, |x| (x[0] - mean).powi(2));
            assert_mean(&chain, "the lower tail", below, |x| indicator(x[0] < low));
            assert_mean(&chain, "the upper tail", above, |x| indicator(x[0] > high));
            chain
        });
    automatic
}

/// Three independent Gamma(shape, 1).
fn gamma(shape: f64) -> impl LogDensity + Clone + Send + Sync {
    density_with_gradient(Parameters::new().vector("x", 3, Constraint::Positive), move |x, g| {
        g.iter_mut().zip(x).for_each(|(g, x)| *g = (shape - 1.0) / x - 1.0);
        x.iter().map(|x| (shape - 1.0) * x.ln() - x).sum()
    })
}

/// P(X > x) for a gamma of whole shape, which is a Poisson sum.
fn gamma_above(shape: i32, x: f64) -> f64 {
    (1..shape).rev().fold(1.0, |sum, k| 1.0 + sum * x / f64::from(k)) * (-x).exp()
}

#[test]
fn a_strongly_skewed_target_is_right() {
    assert_right(
        &gamma(1.0),
        50_000,
        1.0,
        1.0,
        [(0.002, 1.0 - gamma_above(1, 0.002)), (6.0, gamma_above(1, 6.0))],
    );
}

#[test]
fn a_mildly_skewed_target_is_rotated_and_right() {
    let tails = [(10.0, 1.0 - gamma_above(20, 10.0)), (35.0, gamma_above(20, 35.0))];
    assert!(all_used(&assert_right(&gamma(20.0), 50_000, 20.0, 20.0, tails), "rotation"));
}

#[test]
fn heavy_tails_are_right() {
    // The marginals of a multivariate t with 6 degrees of freedom are t(6).
    let target = density_with_gradient(5, |x, g| {
        let spread = 6.0 + x.iter().map(|x| x * x).sum::<f64>();
        g.iter_mut().zip(x).for_each(|(g, x)| *g = -11.0 * x / spread);
        -5.5 * spread.ln()
    });
    let above = |t: f64| {
        let cosine_squared = 6.0 / (6.0 + t * t);
        0.5 - 0.5
            * (1.0 - cosine_squared).sqrt()
            * (1.0 + cosine_squared / 2.0 + 0.375 * cosine_squared.powi(2))
    };
    assert_right(&target, 50_000, 0.0, 1.5, [(-3.0, above(3.0)), (5.0, above(5.0))]);
}

/// A standard normal, mixed with a share of a wider one.
fn core_and_tail(share: f64, centre: f64, scale: f64) -> impl LogDensity + Clone + Send + Sync {
    density_with_gradient(1, move |x, g| {
        let z = (x[0] - centre) / scale;
        let (core, tail) =
            ((1.0 - share) * (-0.5 * x[0] * x[0]).exp(), share / scale * (-0.5 * z * z).exp());
        g[0] = -(core * x[0] + tail * z / scale) / (core + tail);
        (core + tail).ln()
    })
}

#[test]
fn a_normal_core_with_far_heavy_tails_is_right() {
    // The variance rests on rare excursions, and its standard error needs hundreds of them.
    let beyond_six = 0.01 * 0.158_655_254;
    assert_right(
        &core_and_tail(0.01, 0.0, 6.0),
        500_000,
        0.0,
        1.35,
        [(-6.0, beyond_six), (6.0, beyond_six)],
    );
}

#[test]
fn a_default_run_finds_a_wide_tail_that_warm_up_may_never_visit() {
    for (share, centre, scale) in [(0.05, 5.0, 4.0), (0.02, 0.0, 10.0), (0.05, 0.0, 10.0)] {
        let target = core_and_tail(share, centre, scale);
        let square = 1.0 - share + share * (centre * centre + scale * scale);
        let is_off = |&seed: &u64| {
            let chain = sample(&target).seed(seed).run().unwrap();
            let estimate = chain.expectation(|x| x[0] * x[0]).unwrap();
            (estimate.value - square).abs() > 4.0 * estimate.standard_error
        };
        // The estimate is skewed, so four standard errors are passed about once in a hundred.
        let off = (0..40).filter(is_off).count();
        assert!(off <= 2, "{off} of 40 for {share} of N({centre}, {scale})");
    }
}

#[test]
fn a_target_piled_against_its_bounds_is_right() {
    let arcsine = density_with_gradient(Parameters::new().interval("x", 0.0, 1.0), |x, g| {
        g[0] = 0.5 / (1.0 - x[0]) - 0.5 / x[0];
        -0.5 * (x[0] * (1.0 - x[0])).ln()
    });
    let mass = 0.01_f64.asin() / std::f64::consts::FRAC_PI_2;
    assert_right(&arcsine, 50_000, 0.5, 0.125, [(1e-4, mass), (1.0 - 1e-4, mass)]);
}

#[test]
fn undeclared_walls_are_right() {
    let slab = density_with_gradient(2, |x, g| {
        g[1] = -x[1];
        if x[0].abs() < 3.0 { -0.5 * x[1] * x[1] } else { f64::NEG_INFINITY }
    });
    assert_right(&slab, 250_000, 0.0, 3.0, [(-2.97, 0.005), (2.4, 0.1)]);
}
