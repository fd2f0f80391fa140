//! Importing draws, and making one chain from another.

use ergodic::prelude::*;

use crate::assert_refused;

fn sample() -> Chain {
    let rows = |first: i32| (first..first + 5).map(|x| vec![x, 10 * x, 100 * x, -x]).collect();
    Chain::from_draws(["a", "b[0]", "b[1]", "bb"], vec![rows(0), rows(5)]).unwrap()
}

#[test]
fn malformed_draws_are_refused() {
    let ragged = vec![vec![vec![1.0_f32, 2.0]], vec![vec![1.0, 2.0], vec![3.0]]];
    assert_refused(Chain::from_draws(["a", "b"], ragged), "draw 1 of chain 1 is 1");
    assert_refused(Chain::from_draws(["a", "a"], vec![vec![vec![1, 2]]]), "`a` is used twice");
    assert_refused(Chain::from_draws::<f64>(["a"], vec![]), "chains is 0");
    assert_refused(Chain::from_draws::<f64>([""; 0], vec![vec![]]), "names is 0");
}

#[test]
fn discarding_and_thinning_apply_to_each_chain() {
    let chain = sample().discard(1).unwrap().thin(3).unwrap();
    assert_eq!(chain.draws("a").unwrap(), [[1.0, 4.0], [6.0, 9.0]]);
    assert_eq!(chain.warmup_per_chain(), [1, 1]);
    assert_refused(sample().discard(5), "discard is 5");
    assert_refused(sample().thin(0), "step is 0");
}

#[test]
fn selecting_takes_arrays_and_keeps_the_order_asked_for() {
    let chain = sample().select(["b", "a"]).unwrap();
    assert_eq!(chain.names(), ["b[0]", "b[1]", "a"]);
    assert_eq!(chain.eap().values(), [45.0, 450.0, 4.5]);
    assert_refused(sample().select(["c"]), "nothing is named `c`");
    assert_refused(sample().select(["b", "b[1]"]), "used twice");
}

#[test]
fn a_derived_quantity_needs_a_new_name() {
    let chain = sample().derive("sum", |x| x[0] + x[1]).unwrap();
    assert_eq!(chain.draws("sum").unwrap()[1], [55.0, 66.0, 77.0, 88.0, 99.0]);
    assert_refused(chain.derive("a", |x| x[0]), "used twice");
}

#[test]
fn derived_quantities_with_subscripts_make_an_array() {
    let normal = density(1, |x| -0.5 * x[0] * x[0]);
    let mut chain = ergodic::sample(&normal).seed(1).draws(10).run().unwrap();
    for power in 0..3 {
        chain = chain.derive(&format!("powers[{power}]"), |x| x[0].powi(power)).unwrap();
    }
    assert_eq!(Vec::from_iter(chain.variables().iter().map(|x| x.name())), ["x", "powers"]);
}
