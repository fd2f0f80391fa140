//! A chain is a function of the seed and its number, and nothing else.

use ergodic::prelude::*;

use crate::targets::*;
use crate::{assert_refused, every_sampler, normal_step};

#[test]
fn chains_and_seeds_have_independent_streams() {
    let target = standard_normal(1);
    for run in
        [RandomWalk::new().step_size(2.4).on(&target), normal_step().step_size(2.4).on(&target)]
    {
        let run = run.start("x", [0.0]).warmup(0).draws(10_000);
        let chains = [0, 1, 2, u64::MAX].map(|seed| run.clone().seed(seed).run().unwrap());
        let columns: Vec<&[f64]> = chains.iter().flat_map(|c| c.draws("x[0]").unwrap()).collect();
        let rows = (0..10_000).map(|draw| columns.iter().map(|column| column[draw]).collect());
        let names: Vec<String> = (0..16).map(|index| format!("chain{index}")).collect();
        let side_by_side = Chain::from_draws(&names, vec![rows.collect()]).unwrap();
        for (index, first) in names.iter().enumerate() {
            for second in &names[..index] {
                assert!(side_by_side.correlation(first, second).unwrap().abs() < 0.1);
            }
        }
    }
}

#[test]
fn the_number_of_threads_changes_nothing() {
    let target = skewed_and_correlated();
    for (name, run) in every_sampler(&target) {
        let run = run.warmup(100).draws(50);
        let first = run.clone().threads(1).run().unwrap();
        for threads in [1, 2, 4] {
            assert_eq!(run.clone().threads(threads).run().unwrap(), first, "{name}");
        }
    }
}

#[test]
fn a_resumed_run_equals_an_unbroken_one() {
    let (unconstrained, simplex) = (skewed_and_correlated(), three_shares());
    let counts = density(Parameters::new().integer("k", 0, 1 << 30).real("x"), |v| {
        -0.01 * v[0] - (v[1] - 0.01 * v[0]).powi(2)
    });
    let blocks = Gibbs::new().enumerate(["k"]).block(["x"], Slice::new()).random_order();
    let mut runs = every_sampler(&unconstrained);
    runs.extend(every_sampler(&simplex));
    runs.push(("Gibbs in random order", blocks.on(&counts).seed(1)));
    for (name, run) in runs {
        let run = run.chains(2).thin(2);
        let mut chain = run.clone().draws(1).run().unwrap();
        for draws in [37, 100] {
            let longer = run.clone().resume(&chain).draws(draws).run().unwrap();
            chain = longer;
        }
        assert_eq!(chain, run.draws(100).run().unwrap(), "{name}");
    }
}

#[test]
fn resuming_with_another_sampler_or_target_is_refused() {
    let (target, changed) = (standard_normal(1), normals(&[2.0]));
    let chain = Slice::new().on(&target).seed(1).draws(10).run().unwrap();
    assert_refused(Slice::new().doubling().on(&target).resume(&chain), "doubling: true");
    assert_refused(Slice::new().on(&changed).resume(&chain), "changed");
}
