//! Rotation HMC on coordinates that it has warped.

use ergodic::Generator;
use ergodic::check::Check;
use ergodic::prelude::*;
use ergodic::sampler::Rotation;
use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};

use crate::{assert_mean, indicator, least_ess};

/// An exponential, whose logarithm is skewed, and a standard normal.
fn skewed() -> impl LogDensity + Clone + Send + Sync {
    density_with_gradient(Parameters::new().positive("rate").real("x"), |p, gradient| {
        gradient.copy_from_slice(&[-1.0, -p[1]]);
        -p[0] - 0.5 * p[1] * p[1]
    })
}

#[test]
fn only_the_skewed_coordinate_is_warped_and_both_its_tails_are_right() {
    let chain = Rotation::new().on(&skewed()).draws(20_000).seed(1).run().unwrap();
    assert_eq!(chain.tuning()[0].get("warped_coordinates"), Some(&[0.0][..]));
    assert!(least_ess(&chain) > 20_000.0);
    assert_mean(&chain, "E[rate]", 1.0, |p| p[0]);
    assert_mean(&chain, "P(rate < 0.003)", -f64::exp_m1(-0.003), |p| indicator(p[0] < 0.003));
    assert_mean(&chain, "P(rate > 5)", f64::exp(-5.0), |p| indicator(p[0] > 5.0));
}

#[test]
fn a_warped_sampler_is_invariant() {
    let exact = |x: &mut [f64], rng: &mut Generator| {
        x.copy_from_slice(&[rng.sample(Exp1), rng.sample(StandardNormal)]);
    };
    Check::new().invariance(&Rotation::new(), &skewed(), exact).unwrap();
}

#[test]
fn a_warped_run_resumes_exactly() {
    let target = skewed();
    let run = Rotation::new().on(&target).seed(1);
    let (part, whole) =
        (run.clone().draws(10).run().unwrap(), run.clone().draws(50).run().unwrap());
    assert!(whole.tuning()[0].get("warped_coordinates").is_some());
    assert!(run.resume(&part).draws(50).run().unwrap() == whole);
}
