//! Cancelling, failing and observing.

use std::sync::atomic::{AtomicUsize, Ordering};

use ergodic::Error;
use ergodic::chain::{Stop, Warning};
use ergodic::prelude::*;
use ergodic::run::{Cancel, Phase};

use crate::{assert_error, assert_prefix, normal};

#[test]
fn a_cancelled_run_is_an_exact_prefix_marked_incomplete() {
    let (calls, fuse) = (AtomicUsize::new(0), AtomicUsize::new(0));
    for (after, has_draws) in [(0, false), (100, false), (2500, true)] {
        let cancel = Cancel::new();
        let target = density(1, |x| {
            if calls.fetch_add(1, Ordering::Relaxed) == fuse.load(Ordering::Relaxed) {
                cancel.cancel();
            }
            -0.5 * x[0] * x[0]
        });
        fuse.store(calls.load(Ordering::Relaxed) + after, Ordering::Relaxed);
        let run = RandomWalk::new().on(&target).warmup(500).threads(1).seed(1);
        let part = run.clone().draws(1_000_000).cancel_with(&cancel).run().unwrap();

        assert_eq!((part.stop(), part.total_draws() > 0), (Some(Stop::Cancelled), has_draws));
        assert!(part.total_draws() <= after);
        assert!(matches!(part.warnings()[0], Warning::Incomplete { .. }));
        assert!(part.summary().to_string().contains("cancelled"));
        assert_prefix(&part, &run.draws(2500).run().unwrap());
    }
}

#[test]
fn a_panic_in_the_density_is_an_error_that_carries_the_draws() {
    let calls = AtomicUsize::new(0);
    let target = density(1, |x| {
        assert!(calls.fetch_add(1, Ordering::Relaxed) != 499, "the 500th call");
        -0.5 * x[0] * x[0]
    });
    let run = RandomWalk::new().on(&target).warmup(0).draws(1000).seed(2);
    let error = assert_error!(run.run(), Error::ChainFailed { .. }, "the 500th call");
    let part = error.into_chain().unwrap();
    assert_eq!(part.stop(), Some(Stop::Failed));
    assert!(part.total_draws() >= 480, "{}", part.total_draws());
    assert_prefix(&part, &run.run().unwrap());
}

#[test]
fn a_panic_in_an_observer_is_an_error_too() {
    let target = normal(1);
    let run = sample(&target).on_draw(|draw| assert!(draw.index < 50, "full"));
    let error = assert_error!(run.run(), Error::ChainFailed { .. }, "full");
    assert!(error.into_chain().unwrap().total_draws() > 50);
}

#[test]
fn an_observer_gets_each_draw_once_and_in_order_whether_or_not_it_is_kept() {
    let target = normal(2);
    let run = sample(&target).thin(3).draws(700).seed(3);
    let whole = run.run().unwrap();
    for keep in [true, false] {
        let (mut draws, mut densities) = (vec![Vec::new(); 4], vec![Vec::new(); 4]);
        let watched = run.clone().keep_draws(keep).on_draw(|draw| {
            assert_eq!(draw.index, draws[draw.chain].len());
            draws[draw.chain].push(draw.values[1]);
            densities[draw.chain].push(draw.statistics[0]);
        });
        let chain = watched.run().unwrap();
        drop(watched);
        assert_eq!(draws, whole.draws("x[1]").unwrap());
        assert_eq!(densities, whole.statistic("log_density").unwrap());
        assert_eq!(
            (chain.total_draws(), chain.counts()),
            (if keep { 2800 } else { 0 }, whole.counts())
        );
    }
}

#[test]
fn progress_goes_from_warmup_to_the_last_draw() {
    let (target, mut reports) = (normal(2), Vec::new());
    sample(&target).warmup(100).draws(200).on_progress(|now| reports.push(now)).run().unwrap();
    assert!(reports[..4].iter().map(|now| now.chain).eq(0..4), "all are reported at the outset");
    for chain in 0..4 {
        let own = reports.iter().filter(|now| now.chain == chain);
        let stages: Vec<_> = own.map(|now| (now.phase, now.done, now.total)).collect();
        assert_eq!(stages[0], (Phase::Warmup, 0, Some(100)));
        assert_eq!(stages.last(), Some(&(Phase::Sampling, 200, Some(200))));
    }
}

#[test]
fn a_run_that_keeps_no_draws_says_so() {
    let chain = sample(&normal(1)).keep_draws(false).draws(2000).seed(1).run().unwrap();
    assert_eq!(chain.warnings(), [Warning::DrawsNotKept]);
    assert!(chain.summary().to_string().contains("not kept"));
}
