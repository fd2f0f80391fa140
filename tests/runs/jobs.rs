//! Job arrays: chosen chain numbers, merged.

use std::path::PathBuf;

use ergodic::Error;
use ergodic::prelude::*;
use ergodic::run::{Cancel, Run};
use tempfile::TempDir;

use crate::{assert_error, normal};

fn job(folder: &TempDir, name: &str, run: Run, numbers: &[usize]) -> PathBuf {
    let path = folder.path().join(name);
    run.chain_numbers(numbers.iter().copied()).checkpoint(&path).run().unwrap();
    path
}

#[test]
fn jobs_merge_in_any_order_into_the_chain_of_one_run_which_can_go_on() {
    let (folder, target) = (tempfile::tempdir().unwrap(), normal(3));
    let run =
        sample(&target).starts((0..5).map(|k| vec![f64::from(k); 3]).collect()).seed(1).draws(50);
    let jobs = [("a", &[4, 1][..]), ("b", &[3]), ("c", &[0, 2])];
    let paths = jobs.map(|(name, numbers)| job(&folder, name, run.clone(), numbers));
    let merged = Chain::merge_checkpoints(&paths).unwrap();
    assert!(merged == run.run().unwrap());
    let longer = run.draws(80);
    assert!(longer.clone().resume(&merged).run().unwrap() == longer.run().unwrap());
}

#[test]
fn duplicate_mismatched_and_unfinished_jobs_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let shifted = |mean: f64| density(1, move |x| -0.5 * (x[0] - mean).powi(2));
    let (target, other_data, other_size, cancel) =
        (shifted(0.0), shifted(1e-9), normal(2), Cancel::new());
    cancel.cancel();
    let run = sample(&target).seed(1).draws(20);
    let first = job(&folder, "first", run.clone(), &[0, 1]);
    let cases = [
        (run.clone(), 1, "chain 1 is also"),
        (run.clone().seed(2), 2, "the seed"),
        (run.clone().draws(21), 2, "the draws were 20"),
        (run.clone().warmup(10), 2, "warm-up"),
        (run.clone().start("x", [0.0]), 2, "starts"),
        (run.clone().cancel_with(&cancel), 2, "cancelled"),
        (RandomWalk::new().on(&target).seed(1).draws(20), 2, "the sampler"),
        (sample(&other_data).seed(1).draws(20), 2, "data have changed"),
        (sample(&other_size).seed(1).draws(20), 2, "x[1]"),
    ];
    for (index, (run, number, words)) in cases.into_iter().enumerate() {
        let second = job(&folder, &index.to_string(), run, &[number]);
        assert_error!(
            Chain::merge_checkpoints([&first, &second]),
            Error::CannotMerge { .. },
            words
        );
    }
    assert_error!(Chain::merge_checkpoints([""; 0]), Error::InvalidArgument { .. }, "at least one");
}
