//! Every kernel leaves its target invariant.

use ergodic::check::Check;
use ergodic::prelude::*;
use ergodic::sampler::{Automatic, Rotation, WithMoves};
use rand::RngExt;
use rand_distr::{Cauchy, Exp, Poisson};

use crate::normal_step;
use crate::targets::*;

#[track_caller]
fn assert_passes(check: Check, sampler: &impl Sampler, target: &Known) {
    if let Err(error) = check.invariance(sampler, target, &*target.draw) {
        panic!("{} on {:?}: {error}", sampler.settings(), target.parameters());
    }
}

#[track_caller]
fn assert_invariant(sampler: impl Sampler, target: Known) {
    assert_passes(Check::new(), &sampler, &target);
}

#[test]
fn metropolis_hastings_with_each_proposal() {
    assert_invariant(MetropolisHastings::new(Multiplicative), gammas(2, 1.5));
    let truncated = MetropolisHastings::new(TruncatedNormal::new(0.0, 1.0));
    assert_invariant(truncated, stretched_beta(2.0, 2.0, 0.0, 1.0));
    let exponential = Independence::new(Exp::new(0.25).unwrap(), |x| -0.25 * x);
    assert_invariant(MetropolisHastings::new(exponential), gammas(1, 3.0));
    let cauchy = Independence::new(Cauchy::new(0.0, 1.0).unwrap(), |x| -(x * x).ln_1p());
    assert_invariant(MetropolisHastings::new(cauchy), two_modes());
}

#[test]
fn elementwise_proposals_on_a_simplex() {
    assert_invariant(MetropolisHastings::new(Multiplicative), three_shares());
}

#[test]
fn random_walk_diagonal_and_dense() {
    assert_invariant(RandomWalk::new().metric(Metric::LearntDiagonal), gammas(3, 1.5));
    let target = skewed_and_correlated();
    let chain = RandomWalk::new().on(&target).seed(1).draws(1).run().unwrap();
    assert!(chain.tuning().iter().all(|tuning| tuning.method.contains("dense")));
    assert_invariant(RandomWalk::new(), target);
}

#[test]
fn slice_stepping_out_and_doubling() {
    assert_invariant(Slice::new(), skewed_and_correlated());
    // Narrow brackets across two modes make both procedures, and doubling's test, do real work.
    assert_invariant(Slice::new().width(0.7), two_modes());
    assert_invariant(Slice::new().width(0.3).doubling(), two_modes());
}

#[test]
fn slice_whose_stepping_out_reaches_its_limit() {
    let sampler = Slice::new().width(0.002);
    assert_passes(Check::new().steps(1).restarts(5000).warmup(0), &sampler, &standard_normal(1));
}

#[test]
fn hmc() {
    assert_invariant(Hmc::new(), skewed_and_correlated());
}

#[test]
fn nuts_with_and_without_step_halving() {
    assert_invariant(Nuts::new(), skewed_and_correlated());
    assert_invariant(Nuts::new().step_halving(false), gammas(2, 1.5));
}

#[test]
fn nuts_where_most_steps_are_halved() {
    let (sampler, target) = (Nuts::new().step_size(1.6), funnel(3, 2.0));
    let evaluations = |sampler: Nuts| {
        let run = sampler.max_depth(1).on(&target).starts(target.starts(200));
        run.warmup(0).draws(1).seed(1).run().unwrap().counts().evaluations
    };
    assert!(evaluations(sampler.clone()) > 2 * evaluations(sampler.clone().step_halving(false)));
    assert_invariant(sampler, target);
}

#[test]
fn rotation_hmc() {
    let target = mapped(log_gammas(3, 20.0), &correlating(3, 0.9), 0.0);
    let chain = sample(&target).seed(1).draws(1).run().unwrap();
    assert!(chain.tuning().iter().all(|tuning| tuning.method.contains("rotation")));
    assert_invariant(Automatic::new(), target);
}

#[test]
fn leaps_along_heavy_tails() {
    let target = students(2, 3.0);
    let chain = sample(&target).seed(1).draws(1).run().unwrap();
    assert!(chain.tuning().iter().all(|tuning| tuning.get("heavy_axes") == Some(&[0.0, 1.0])));
    assert_invariant(Automatic::new(), target);
}

#[test]
fn rescaling_of_a_funnel() {
    let (sampler, target) = (WithMoves::new(Rotation::new()), funnel(4, 2.0));
    let chain = sampler.clone().on(&target).seed(1).draws(1).run().unwrap();
    assert!(chain.tuning().iter().all(|tuning| !tuning.get("funnel_hubs").unwrap().is_empty()));
    assert_invariant(sampler, target);
}

#[test]
fn whitening_of_a_funnel() {
    let target = funnel(4, 2.0);
    let chain = sample(&target).seed(1).draws(1).run().unwrap();
    assert!(chain.tuning().iter().all(|tuning| tuning.method.contains("3 effects whitened")));
    assert_invariant(Automatic::new(), target);
}

/// The exact conditional of one of two standard normals with correlation 0.9.
fn with_exact<'a>(gibbs: Gibbs<'a>, name: &str, other: &'a str) -> Gibbs<'a> {
    gibbs
        .exact([name], move |now, new, rng| new[0] = 0.9 * now[other] + 0.19f64.sqrt() * gauss(rng))
}

#[test]
fn gibbs_with_exact_blocks_in_fixed_and_random_order() {
    let gibbs = with_exact(with_exact(Gibbs::new(), "x[0]", "x[1]"), "x[1]", "x[0]");
    assert_invariant(gibbs.clone(), correlated(2, 0.9));
    assert_invariant(gibbs.random_order(), correlated(2, 0.9));
}

#[test]
fn gibbs_with_nuts_and_random_walk_blocks() {
    let gibbs =
        Gibbs::new().block(["x[2]", "x[0]"], Nuts::new()).block(["x[1]"], RandomWalk::new());
    assert_invariant(gibbs.random_order(), skewed_and_correlated());
}

#[test]
fn gibbs_that_splits_an_ordered_vector() {
    let gibbs = Gibbs::new().block(["x[0]", "x[2]"], Slice::new()).block(["x[1]"], normal_step());
    assert_invariant(gibbs.clone(), ordered(Constraint::Ordered));
    assert_invariant(gibbs, ordered(Constraint::PositiveOrdered));
}

/// k from 0 to 2 with weights 1, 2 and 3, and x ~ N(k, 1).
fn mixture() -> Known {
    let function = |v: &[f64], gradient: &mut [f64]| {
        gradient[1] = v[0] - v[1];
        (v[0] + 1.0).ln() - 0.5 * (v[1] - v[0]).powi(2)
    };
    Known::new(Parameters::new().integer("k", 0, 2).real("x"), function, |v, rng| {
        v[0] = [0.0, 1.0, 1.0, 2.0, 2.0, 2.0][rng.random_range(0..6)];
        v[1] = v[0] + gauss(rng);
    })
}

#[test]
fn gibbs_with_an_enumerated_block() {
    let gibbs = Gibbs::new().enumerate(["k"]).block(["x"], RandomWalk::new());
    assert_invariant(gibbs, mixture());
    assert_invariant(Automatic::new(), mixture());
}

#[test]
fn enumeration_of_a_long_range() {
    for rate in [2.0_f64, 1e5] {
        let function = move |k: &[f64], _: &mut [f64]| k[0] * rate.ln() - libm::lgamma(k[0] + 1.0);
        let draw = move |k: &mut [f64], rng: &mut _| {
            k[0] = rand_distr::Distribution::sample(&Poisson::new(rate).unwrap(), rng);
        };
        let count = Known::new(Parameters::new().integer("k", 0, 1 << 40), function, draw);
        assert_invariant(Gibbs::new().enumerate(["k"]), count);
    }
}

#[test]
#[ignore = "takes a minute"]
fn every_sampler_on_every_kind_of_target() {
    let targets = [
        stretched_beta(0.7, 3.0, -2.0, 8.0),
        two_modes(),
        students(1, 1.5),
        skewed_and_correlated(),
        three_shares(),
        ordered(Constraint::PositiveOrdered),
        lkj(),
    ];
    for target in &targets {
        let check = || Check::new().seed(1);
        assert_passes(check(), &normal_step(), target);
        assert_passes(check(), &RandomWalk::new(), target);
        assert_passes(check(), &Slice::new(), target);
        assert_passes(check(), &Slice::new().doubling(), target);
        assert_passes(check(), &Hmc::new(), target);
        assert_passes(check(), &Nuts::new(), target);
        assert_passes(check(), &Nuts::new().step_halving(false), target);
        assert_passes(check(), &Automatic::new(), target);
    }
}
