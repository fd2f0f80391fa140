//! Runs that keep the draws of warm-up.

use ergodic::Error;
use ergodic::prelude::*;

use crate::{assert_error, assert_prefix, normal as standard_normal, samplers};

fn doubled() -> Model {
    Model::build(|m| _ = m.derived("twice", 2.0 * m.param("x", gamma(3.0, 1.0)))).unwrap()
}

#[test]
fn every_transition_is_kept_with_its_derived_quantities_and_no_draw_changes() {
    let model = doubled();
    let plain = sample(&model).seed(1).draws(20);
    for run in [plain.clone(), plain.clone().warmup(500).chains(6), plain.start("x", [40.0])] {
        let chain = run.clone().keep_warmup(true).run().unwrap();
        assert_prefix(&chain, &run.run().unwrap());
        let warmup = chain.warmup_draws().unwrap();
        assert_eq!(warmup.draws_per_chain(), chain.warmup_per_chain());
        let [x, twice] = ["x", "twice"].map(|name| warmup.draws(name).unwrap().concat());
        assert!(x.iter().zip(&twice).all(|(x, twice)| 2.0 * x == *twice));
        let selected = chain.select(["twice"]).unwrap().warmup_draws().unwrap();
        assert_eq!(selected.draws("twice").unwrap().concat(), twice);
    }
}

#[test]
fn a_walk_from_afar_shows_its_burn_in() {
    let target = standard_normal(1);
    let run = RandomWalk::new().step_size(0.5).on(&target).starts(vec![vec![30.0]]).seed(1);
    let split = run.warmup(100).keep_warmup(true).draws(50).run().unwrap();
    let warmup = split.warmup_draws().unwrap();
    let (warmup, rest) = (warmup.draws("x[0]").unwrap()[0], split.draws("x[0]").unwrap()[0]);
    assert_eq!(warmup.len(), 100);
    assert!(warmup[0] > 27.0 && warmup[99] < 25.0 && (rest[0] - warmup[99]).abs() < 3.0);
    assert!(split.thin(2).unwrap().warmup_draws().is_err());
}

#[test]
fn every_sampler_keeps_the_same_however_often_it_is_interrupted() {
    let target = samplers::target();
    for name in samplers::NAMES {
        let run =
            |fuse| samplers::run(name, &target, fuse).chains(2).draws(5).seed(1).keep_warmup(true);
        let mut chain = run(1).threads(1).run().unwrap();
        for _ in 0..10_000 {
            if !chain.is_complete() {
                let resumed = run(137).threads(1).resume(&chain).run();
                chain = resumed.unwrap();
            }
        }
        assert!(chain == run(usize::MAX).run().unwrap(), "{name}");
    }
}

#[cfg(feature = "checkpoint")]
#[test]
fn checkpoints_and_saved_fits_hold_it() {
    let folder = tempfile::tempdir().unwrap();
    let [checkpoint, fit] = ["run.checkpoint", "run.fit"].map(|name| folder.path().join(name));
    let model = doubled();
    let run =
        Slice::new().on(&model).start("x", [40.0]).warmup(300).draws(20).seed(1).keep_warmup(true);
    let part = run.clone().checkpoint(&checkpoint).max_evaluations(4000).run().unwrap();
    assert!(!part.is_complete() && part.warmup_draws().unwrap().total_draws() < 1200);
    let whole = run.run().unwrap();
    assert!(run.checkpoint(&checkpoint).run().unwrap() == whole);
    assert!(Chain::from_checkpoint(&checkpoint).unwrap() == whole);
    whole.save(&fit).unwrap();
    assert!(Chain::open(&fit).unwrap() == whole);
}

#[cfg(feature = "checkpoint")]
#[test]
fn the_stored_fixture_opens_with_its_warm_up() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/checkpoints/format_3_warmup.fit");
    let warmup = Chain::open(path).unwrap().warmup_draws().unwrap();
    assert_eq!(warmup.draws_per_chain(), [3, 3]);
    let [x, twice] = ["x", "twice"].map(|name| warmup.draws(name).unwrap().concat());
    assert!(x.iter().zip(&twice).all(|(&x, &twice)| x > 0.0 && 2.0 * x == twice));
}

#[test]
fn a_warm_up_too_long_to_keep_is_refused_at_once() {
    let target = standard_normal(10_000);
    let run = sample(&target).warmup(4_000_000_000).keep_warmup(true);
    assert_error!(run.run(), Error::OutOfMemory { .. }, "warm-up draws");
}
