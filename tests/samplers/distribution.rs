//! Long runs on targets where a known fault gives a wrong answer and no symptom.

use approx::assert_abs_diff_eq;
use ergodic::prelude::*;

use crate::targets::*;
use crate::{assert_mean, mean_statistic, normal_step};

#[test]
fn an_asymmetric_proposal_is_corrected() {
    let sampler = MetropolisHastings::new(Multiplicative).step_size(1.0);
    let chain = sampler.on(&gammas(1, 3.0)).seed(1).draws(25_000).run().unwrap();
    assert_abs_diff_eq!(chain.eap()["x[0]"], 3.0, epsilon = 0.06);
}

#[test]
fn proposals_near_a_bound_keep_the_variance() {
    let target = stretched_beta(2.0, 2.0, 0.0, 1.0);
    for (step, draws) in [(0.1, 50_000), (0.5, 25_000)] {
        let truncated = MetropolisHastings::new(TruncatedNormal::new(0.0, 1.0));
        for sampler in [truncated, normal_step()] {
            let chain = sampler.step_size(step).on(&target).seed(1).draws(draws).run().unwrap();
            assert_abs_diff_eq!(chain.sd()["x[0]"].powi(2), 0.05, epsilon = 0.0015);
        }
    }
}

#[test]
fn a_rejection_is_a_draw() {
    let target = standard_normal(1);
    let chain = RandomWalk::new().step_size(2.4).on(&target).seed(1).draws(25_000).run().unwrap();
    assert_eq!(chain.draws_per_chain(), [25_000; 4]);
    assert_abs_diff_eq!(mean_statistic(&chain, "acceptance"), 0.4423, epsilon = 0.007);
    assert_abs_diff_eq!(chain.sd()["x[0]"].powi(2), 1.0, epsilon = 0.04);
}

#[test]
fn slice_brackets_weigh_separate_pieces_rightly() {
    let inside = |x: f64| (0.0..1.0).contains(&x) || (1.5..1.75).contains(&x);
    let pieces = density(1, |x| f64::from(inside(x[0])).ln());
    for sampler in [Slice::new(), Slice::new().doubling()] {
        let run = sampler.width(1.5).on(&pieces).start("x", [0.5]).seed(1).draws(25_000);
        let share = run.run().unwrap().probability(|x| x[0] > 1.25).unwrap().value;
        assert_abs_diff_eq!(share, 0.2, epsilon = 0.01);
    }
}

#[test]
fn nuts_trees_weigh_a_narrow_ridge_rightly() {
    let sampler = Nuts::new().step_halving(false).step_size(0.15);
    let chain = sampler.on(&correlated(2, 0.99)).seed(1).warmup(200).draws(50_000).run().unwrap();
    let square = chain.expectation(|x| x[0] * x[0]).unwrap().value;
    assert_abs_diff_eq!(square, 1.0, epsilon = 0.035);
}

#[test]
#[ignore = "takes a million draws"]
fn nuts_has_no_bias_of_a_few_parts_in_a_thousand() {
    let sampler = Nuts::new().step_halving(false).step_size(0.8);
    let chain = sampler.on(&standard_normal(10)).seed(1).warmup(200).draws(250_000).run().unwrap();
    let square = chain.expectation(|x| x.iter().map(|x| x * x).sum::<f64>() / 10.0).unwrap();
    assert_abs_diff_eq!(square.value, 1.0, epsilon = 0.003);
}

#[test]
fn gibbs_blocks_see_each_others_latest_values() {
    let (target, sd) = (correlated(2, 0.9), 0.19f64.sqrt());
    let first =
        Gibbs::new().exact(["x[0]"], |now, new, rng| new[0] = 0.9 * now["x[1]"] + sd * gauss(rng));
    let walked = first.clone().block(["x[1]"], RandomWalk::new().step_size(1.0));
    let exact = first.exact(["x[1]"], |now, new, rng| new[0] = 0.9 * now["x[0]"] + sd * gauss(rng));
    for gibbs in [walked, exact] {
        let chain = gibbs.on(&target).seed(1).draws(25_000).run().unwrap();
        assert_mean("product", &chain, 0.9, |x| x[0] * x[1]);
        let residual = chain.expectation(|x| (x[1] - 0.9 * x[0]).powi(2)).unwrap().value;
        assert_abs_diff_eq!(residual, 0.19, epsilon = 0.005);
    }
}
