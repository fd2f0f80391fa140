//! How Gibbs blocks are laid out, refused and recorded.

use ergodic::prelude::*;

use crate::targets::*;
use crate::{assert_mean, assert_refused};

fn mixed() -> impl LogDensity + Clone + Send + Sync {
    let parameters =
        Parameters::new().positive("s").vector("p", 3, Constraint::Simplex).integer("k", 0, 3);
    density(parameters, |x| -x[0])
}

#[test]
fn blocks_that_do_not_fit_are_refused() {
    let target = mixed();
    let rest = || Gibbs::new().block(["p"], Slice::new()).enumerate(["k"]);
    let split =
        Gibbs::new().block(["s", "p[0]"], Slice::new()).block(["p[1]", "p[2]"], Slice::new());
    let faults = [
        (Gibbs::new(), "no block covers `s`"),
        (rest(), "no block covers `s`"),
        (rest().block(["t"], Slice::new()), "nothing is named `t`"),
        (rest().block(["s", "s"], Slice::new()), "none twice"),
        (rest().block([""; 0], Slice::new()), "at least one"),
        (rest().enumerate(["s"]), "`s` is no integer"),
        (rest().block(["s", "k"], Slice::new()), "`k` is an integer"),
        (rest().block(["s"], Nuts::new()), "needs a gradient"),
        (rest().exact(["s"], |_, new, _| new[0] = -1.0), "after an exact conditional, `s`"),
        (rest().exact(["s"], |now, new, _| new[0] = now["t"]), "nothing is named `t`"),
        (rest().exact(["s"], |now, new, _| new[0] = now["p"]), "several elements"),
        (split.enumerate(["k"]), "simplex `p` is split"),
    ];
    for (gibbs, words) in faults {
        assert_refused(gibbs.on(&target), words);
    }
}

#[test]
fn an_exact_block_writes_in_the_order_of_its_names() {
    let gibbs = Gibbs::new().exact(["x[1]", "x[0]"], |_, new, _| new.copy_from_slice(&[1.0, 0.0]));
    let chain = gibbs.on(&standard_normal(2)).warmup(0).draws(1).seed(1).run().unwrap();
    assert_eq!(chain.eap().values(), [0.0, 1.0]);
}

#[test]
fn blocks_may_overlap_and_nest() {
    let inner = Gibbs::new().block(["x[0]"], RandomWalk::new()).block(["x[1]"], Nuts::new());
    let gibbs = Gibbs::new().block(["x[0]", "x[1]"], inner).block(["x[1]", "x[2]"], Slice::new());
    let chain = gibbs.on(&correlated(3, 0.5)).seed(1).draws(2000).run().unwrap();
    assert_mean("product", &chain, 0.25, |x| x[0] * x[2]);
    assert!(chain.statistic("divergent").is_ok());
}

#[test]
fn each_block_records_its_own_statistics() {
    let gibbs = Gibbs::new().block(["x[0]"], Nuts::new()).block(["x[1]"], RandomWalk::new());
    let chain = gibbs.on(&standard_normal(2)).seed(1).chains(1).draws(200).run().unwrap();
    let (draws, accepted) =
        (chain.draws("x[1]").unwrap(), chain.statistic("acceptance[1]").unwrap());
    for (pair, &accepted) in draws[0].windows(2).zip(&accepted[0][1..]) {
        assert_eq!(f64::from(pair[0] != pair[1]), accepted);
    }
    assert!(chain.statistic("steps[0]").unwrap()[0].iter().all(|&steps| steps >= 1.0));
}

#[test]
fn enumeration_finds_a_distant_mode_of_a_long_range() {
    let target = density(Parameters::new().integer("k", 0, 1 << 40), |k| {
        -0.5 * ((k[0] - 3e9) / 50.0).powi(2)
    });
    let chain = Gibbs::new().enumerate(["k"]).on(&target).seed(1).run().unwrap();
    assert_mean("mean", &chain, 3e9, |k| k[0]);
}

#[test]
fn an_exact_draw_that_rounds_to_a_bound_is_a_rejection() {
    // About 0.1% of Beta(20, 0.2) rounds to 1.
    let (a, b) = (20.0, 0.2);
    let unit = Parameters::new().interval("q", 0.0, 1.0);
    let target = density(unit, |q| (a - 1.0) * q[0].ln() + (b - 1.0) * (-q[0]).ln_1p());
    let exact = rand_distr::Beta::new(a, b).unwrap();
    let gibbs = Gibbs::new().exact(["q"], |_, new, rng| new[0] = rand::RngExt::sample(rng, exact));
    let chain = gibbs.on(&target).draws(5000).seed(1).run().unwrap();
    assert!(chain.counts().saturated > 0);
    assert_mean("q", &chain, a / (a + b), |q| q[0]);
}

#[test]
fn an_integer_that_cannot_move_is_reported() {
    let parameters = Parameters::new().integer("a", 0, 500).integer("b", 0, 500);
    let target =
        density(parameters, |x| if x[0] + 3.0 * x[1] == 15.0 { 0.0 } else { f64::NEG_INFINITY });
    let chain = sample(&target).start("a", [3.0]).start("b", [4.0]).seed(1).run().unwrap();
    let names = vec!["a".to_owned(), "b".to_owned()];
    assert_eq!(chain.warnings(), [ergodic::chain::Warning::Frozen { names }]);
}

#[test]
fn a_long_range_crosses_the_gap_to_an_inflated_zero() {
    let model = Model::build(|m| {
        m.param("n", poisson(40.0).zero_inflated(0.5));
    });
    assert_mean("n", &sample(&model.unwrap()).draws(20_000).seed(1).run().unwrap(), 20.0, |n| n[0]);
}

#[test]
fn a_model_keeps_its_own_transform_beside_an_integer() {
    let model = Model::build(|m| {
        let k = m.param("k", bernoulli(0.3));
        m.param("p", ergodic::prelude::beta(0.05, 0.05));
        let a = m.param("a", normal(0.0, 10.0));
        m.param("x", uniform(a, a + 1.0));
        m.param("y", uniform(0.0, 1.0 + k));
    });
    let chain = sample(&model.unwrap()).until_ess(2000.0).seed(1).run().unwrap();
    assert_mean("k", &chain, 0.3, |v| v[0]);
    assert_mean("p", &chain, 0.5, |v| v[1]);
    assert_mean("a²", &chain, 100.0, |v| v[2] * v[2]);
    assert_mean("x - a", &chain, 0.5, |v| v[3] - v[2]);
    assert_mean("y", &chain, 0.65, |v| v[4]);
}
