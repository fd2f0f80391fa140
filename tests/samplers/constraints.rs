//! Every constraint with every sampler.

use std::f64::consts::PI;

use approx::assert_abs_diff_eq;
use ergodic::Error;
use ergodic::chain::Warning;
use ergodic::prelude::*;

use crate::targets::*;
use crate::{assert_mean, every_sampler};

fn each_chain(target: &Known, test: impl Fn(&str, &Chain)) {
    for (name, run) in every_sampler(target) {
        let walks = name.contains("walk") || name.contains("Hastings");
        let thin = if walks { 8 * target.parameters().dimension() } else { 1 };
        test(name, &run.chains(2).thin(thin).draws(1500).run().unwrap());
    }
}

#[test]
fn positive() {
    each_chain(&gammas(1, 3.0), |name, chain| assert_mean(name, chain, 3.0, |x| x[0]));
}

#[test]
fn bounded_on_both_sides() {
    each_chain(&stretched_beta(2.0, 3.0, -2.0, 8.0), |name, chain| {
        assert_mean(name, chain, 2.0, |x| x[0])
    });
}

#[test]
fn bounded_on_one_side() {
    for (lower, upper, sign) in [(5.0, f64::INFINITY, 1.0), (f64::NEG_INFINITY, 5.0, -1.0)] {
        let function = move |x: &[f64], gradient: &mut [f64]| {
            gradient[0] = -sign;
            -sign * x[0]
        };
        let parameters = Parameters::new().interval("x", lower, upper);
        let target = Known::new(parameters, function, |_, _| {});
        each_chain(&target, |name, chain| assert_mean(name, chain, 5.0 + sign, |x| x[0]));
    }
}

#[test]
fn simplex() {
    each_chain(&three_shares(), |name, chain| {
        for (index, truth) in [0.2, 0.3, 0.5].into_iter().enumerate() {
            assert_mean(name, chain, truth, |x| x[index]);
        }
        let off = chain.probability(|x| (x.iter().sum::<f64>() - 1.0).abs() > 1e-12).unwrap();
        assert_eq!(off.value, 0.0, "{name}");
    });
}

#[test]
fn ordered_vectors() {
    each_chain(&ordered(Constraint::Ordered), |name, chain| {
        assert_mean(name, chain, 1.5 / PI.sqrt(), |x| x[2]);
        assert_mean(name, chain, 0.0, |x| x[1]);
    });
    each_chain(&ordered(Constraint::PositiveOrdered), |name, chain| {
        assert_mean(name, chain, 3.0 * (2.0 / PI).sqrt(), |x| x.iter().sum());
    });
}

#[test]
fn correlation_cholesky_factor() {
    each_chain(&lkj(), |name, chain| {
        assert_mean(name, chain, 1.0 / 6.0, |l| l[3] * l[3]);
        assert_mean(name, chain, 1.0 / 6.0, |l| (l[3] * l[6] + l[4] * l[7]).powi(2));
    });
}

#[test]
fn matrices_are_named_and_constrained_row_by_row() {
    let parameters = Parameters::new().matrix("m", 2, 3, Constraint::Real).matrix(
        "p",
        2,
        2,
        Constraint::Simplex,
    );
    let means = [0.0, 1.0, 2.0, 10.0, 11.0, 12.0];
    let target = density(parameters, |x| {
        let squares: f64 = x.iter().zip(means).map(|(x, mean)| (x - mean).powi(2)).sum();
        -0.5 * squares + 2.0 * x[6].ln() + 3.0 * x[9].ln()
    });
    let chain = Slice::new().on(&target).seed(1).run().unwrap();
    for (name, truth) in [("m[0,2]", 2.0), ("m[1,0]", 10.0), ("p[0,0]", 0.75), ("p[1,0]", 0.2)] {
        let index = chain.names().iter().position(|&known| known == name).unwrap();
        assert_mean(name, &chain, truth, |x| x[index]);
    }
    assert_abs_diff_eq!(chain.eap()["p[1,0]"] + chain.eap()["p[1,1]"], 1.0, epsilon = 1e-12);
}

#[test]
fn mass_that_rounds_to_a_bound_is_never_a_success() {
    let target = stretched_beta(0.05, 0.05, 0.0, 1.0);
    for (name, run) in every_sampler(&target) {
        let result = run.max_draws(4000).run();
        let Err(Error::NotConverged { chain, .. }) = result else { panic!("{name}: {result:?}") };
        assert!(chain.draws("x[0]").unwrap().concat().iter().all(|&x| 0.0 < x && x < 1.0));
        // Steps on the parameter's own scale never get near enough to the bound to see it.
        let names_bound = |w: &Warning| matches!(w, Warning::MassAtBound { bound: 1.0, .. });
        let warnings = chain.warnings();
        assert!(
            name.contains("Hastings") || warnings.iter().any(names_bound),
            "{name}: {warnings:?}"
        );
    }
}
