//! Bad settings and declarations get errors that name them.

use ergodic::prelude::*;
use ergodic::{Error, Generator};

use crate::targets::*;
use crate::{assert_refused, cause, normal_step};

#[test]
fn sizes_that_are_not_positive_and_finite() {
    let target = standard_normal(1);
    for bad in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert_refused(RandomWalk::new().step_size(bad).on(&target), "step_size");
        assert_refused(normal_step().step_size(bad).on(&target), "step_size");
        assert_refused(normal_step().scales(vec![bad]).on(&target), "scales");
        assert_refused(Nuts::new().step_size(bad).on(&target), "step_size");
        assert_refused(Hmc::new().path_length(bad).on(&target), "path_length");
        assert_refused(Slice::new().width(bad).on(&target), "width");
        assert_refused(Slice::new().metric(Metric::Scales(vec![bad])).on(&target), "metric");
        assert_refused(Slice::new().metric(Metric::Covariance(vec![bad])).on(&target), "metric");
    }
}

#[test]
fn other_sampler_settings() {
    let target = standard_normal(2);
    for bad in [0.0, 1.0, 80.0, f64::NAN] {
        assert_refused(RandomWalk::new().target_acceptance(bad).on(&target), "target_acceptance");
        assert_refused(normal_step().target_acceptance(bad).on(&target), "target_acceptance");
        assert_refused(Nuts::new().target_acceptance(bad).on(&target), "target_acceptance");
    }
    assert_refused(Nuts::new().max_depth(0).on(&target), "max_depth");
    assert_refused(Hmc::new().jitter(1.5).on(&target), "jitter");
    assert_refused(normal_step().scales(vec![1.0]).on(&target), "give 2");
    let metrics = [
        (Metric::Scales(vec![1.0]), "give 2"),
        (Metric::Covariance(vec![1.0, 1.0]), "give 4"),
        (Metric::Covariance(vec![1.0, 2.0, 2.0, 1.0]), "positive definite"),
        (Metric::Covariance(vec![1.0, 0.5, 0.0, 1.0]), "symmetric"),
    ];
    for (metric, words) in metrics {
        assert_refused(RandomWalk::new().metric(metric).on(&target), words);
    }
}

#[test]
fn run_settings() {
    let target = standard_normal(1);
    let run = || Slice::new().on(&target);
    assert_refused(run().thin(0), "thin");
    assert_refused(run().chains(0), "chains");
    assert_refused(run().threads(0), "threads");
    assert_refused(run().draws(usize::MAX), "draws");
    assert_refused(run().chains(3).starts(vec![vec![0.0]]), "starts");
}

#[test]
fn declarations() {
    let new = Parameters::new;
    let declarations = [
        (new(), "at least one"),
        (new().real("a").positive("a"), "used twice"),
        (new().real("a[0]").vector("a", 2, Constraint::Real), "used twice"),
        (new().real(""), "name"),
        (new().interval("a", 1.0, 1.0), "interval of `a`"),
        (new().interval("a", f64::NAN, 1.0), "interval of `a`"),
        (new().interval("a", f64::MIN, f64::MAX), "interval of `a`"),
        (new().integer("k", 3, 2), "range of `k`"),
        (new().integer("k", i64::MIN, i64::MAX), "range of `k`"),
        (new().real("a").vector("b", 0, Constraint::Simplex), "shape of `b`"),
        (new().vector("p", 1, Constraint::Simplex), "at least one"),
        (new().matrix("l", 2, 3, Constraint::CorrelationCholesky), "square"),
        (new().matrix("m", usize::MAX, usize::MAX, Constraint::Real), "at most"),
    ];
    for (parameters, words) in declarations {
        assert_refused(sample(&density(parameters, |_| 0.0)), words);
    }
}

#[test]
fn samplers_that_do_not_fit_the_target() {
    let plain = density(1, |x| -x[0] * x[0]);
    assert!(matches!(cause(Nuts::new().on(&plain)), Error::NoGradient { sampler: "Nuts" }));
    assert!(matches!(cause(Hmc::new().on(&plain)), Error::NoGradient { sampler: "Hmc" }));
    assert_refused(MetropolisHastings::new(Multiplicative).on(&plain), "never changes sign");
    for (lower, upper) in [(0.0, 1.0), (1.0, -1.0), (f64::NAN, f64::INFINITY)] {
        let narrow = MetropolisHastings::new(TruncatedNormal::new(lower, upper));
        assert_refused(narrow.on(&plain), "must hold the range");
    }
    let count = density_with_gradient(Parameters::new().integer("k", 1, 5), |_, _| 0.0);
    let runs = [
        Slice::new().on(&count),
        RandomWalk::new().on(&count),
        Nuts::new().on(&count),
        normal_step().on(&count),
    ];
    runs.into_iter().for_each(|run| assert_refused(run, "`k` is an integer"));
}

#[test]
fn a_proposal_with_no_density_for_its_own_move() {
    #[derive(Clone)]
    struct Undefined;

    impl Proposal for Undefined {
        fn propose(&self, _: &[f64], _: &[f64], to: &mut [f64], rng: &mut Generator) {
            to[0] += gauss(rng);
        }

        fn log_density(&self, _: &[f64], _: &[f64], _: &[f64]) -> f64 {
            f64::NAN
        }
    }

    let target = standard_normal(1);
    assert_refused(MetropolisHastings::new(Undefined).on(&target), "proposal's log density");
}
