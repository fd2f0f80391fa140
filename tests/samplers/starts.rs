//! Given, partial and automatic starts.

use approx::assert_abs_diff_eq;
use ergodic::Error;
use ergodic::prelude::*;

use crate::targets::*;
use crate::{assert_refused, cause, every_sampler};

#[test]
fn a_bad_start_names_its_chain_and_cause() {
    let target = density_with_gradient(Parameters::new().interval("x", 0.0, 4.0), |x, gradient| {
        gradient[0] = 1.0 / (x[0] - 2.0);
        if x[0] > 3.0 { f64::NEG_INFINITY } else { (2.0 - x[0]).ln() }
    });
    let starts = [
        (vec![3.5], "-inf"),
        (vec![2.5], "NaN"),
        (vec![1.0, 1.0], "length 2"),
        (vec![0.0], "bounds"),
        (vec![f64::NAN], "NaN"),
    ];
    for (start, words) in starts {
        for (name, run) in every_sampler(&target) {
            let error = cause(run.starts(vec![vec![1.0], start.clone()]));
            assert!(matches!(error, Error::InvalidStart { chain: 1, .. }), "{name}: {error}");
            assert!(error.to_string().contains(words), "{name}: {error}");
        }
    }
}

#[test]
fn a_support_that_random_starts_miss_asks_for_a_start() {
    let far = density(1, |x| f64::from((100.0..101.0).contains(&x[0])).ln());
    let run = Slice::new().on(&far).seed(1);
    assert_refused(run.clone(), "start");
    assert_abs_diff_eq!(
        run.start("x", [100.1]).run().unwrap().eap()["x[0]"],
        100.5,
        epsilon = 0.06
    );
}

#[test]
fn a_given_start_is_used() {
    let target = standard_normal(1);
    let run = RandomWalk::new().step_size(1e-6).on(&target).starts(vec![vec![50.0]]);
    let chain = run.warmup(0).draws(1).seed(1).run().unwrap();
    assert_abs_diff_eq!(chain.eap()["x[0]"], 50.0, epsilon = 1e-4);
}

#[test]
fn named_starts_fix_some_elements_and_leave_the_rest_dispersed() {
    let parameters = Parameters::new()
        .positive("sigma")
        .vector("beta", 2, Constraint::Real)
        .vector("p", 2, Constraint::Simplex);
    let target = density(parameters, |x| -x[0] - x[1] * x[1] - x[2] * x[2]);
    let run = RandomWalk::new().step_size(1e-9).on(&target).warmup(0).draws(1).seed(1);
    let given = run.clone().start("sigma", [7.0]).start("beta[1]", [-9.0]).start("p", [0.1, 0.9]);
    let chain = given.run().unwrap();
    for (name, start) in [("sigma", 7.0), ("beta[1]", -9.0), ("p[0]", 0.1)] {
        assert_abs_diff_eq!(chain.draws(name).unwrap().concat()[..], [start; 4], epsilon = 1e-6);
    }
    assert!(chain.sd()["beta[0]"] > 0.1);
    assert_refused(run.clone().start("sgima", [1.0]), "`sigma`");
    assert_refused(run.clone().start("beta", [1.0]), "length 1");
    assert_refused(run.clone().start("p[0]", [0.5]), "give all of them");
    assert_refused(run.start("p", [0.5, 0.6]), "sum of 1");
}
