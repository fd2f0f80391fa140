//! Chains spread over ranks.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use ergodic::chain::Stop;
use ergodic::prelude::*;
use ergodic::run::{Cancel, Cluster};

use crate::{assert_fails, on_every_rank};

fn normal(mean: f64) -> impl LogDensity + Clone + Send + Sync {
    density_with_gradient(2, move |x, gradient| {
        gradient.copy_from_slice(&[mean - x[0], -x[1]]);
        -0.5 * ((x[0] - mean).powi(2) + x[1] * x[1])
    })
}

#[test]
fn rank_0_gets_the_chain_of_a_local_run() {
    on_every_rank(|cluster, _| {
        let target = normal(0.0);
        let runs = [
            sample(&target).draws(200).thin(2),
            sample(&target).chains(1).draws(200),
            sample(&target).chains(7).until_ess(40_000.0),
            RandomWalk::new().on(&target).until_mcse("x", 0.01),
            Slice::new().on(&target).chain_numbers([1, 5, 6]).seed(1).draws(50),
        ];
        for run in runs {
            let chain = run.run_across(&cluster).unwrap();
            assert_eq!(chain.is_some(), cluster.rank() == 0);
            if let Some(chain) = chain {
                assert!(chain == run.seed(chain.seed().unwrap()).run().unwrap());
            }
        }
        assert_fails(Cluster::join().map(drop), "started already");
    });
}

#[test]
fn every_rank_does_its_share_and_rank_0_observes_all_draws() {
    on_every_rank(|cluster, _| {
        let calls = AtomicUsize::new(0);
        let target = density(1, |x| {
            calls.fetch_add(1, Ordering::Relaxed);
            -0.5 * x[0] * x[0]
        });
        let (run, mut seen) =
            (RandomWalk::new().on(&target).chains(6).warmup(0).draws(1000), [0; 6]);
        let streamed = run.keep_draws(false).on_draw(|draw| {
            assert_eq!(draw.index, seen[draw.chain]);
            seen[draw.chain] += 1;
        });
        streamed.run_across(&cluster).unwrap();
        drop(streamed);
        assert_eq!(seen, [if cluster.rank() == 0 { 1000 } else { 0 }; 6]);
        assert_eq!(calls.load(Ordering::Relaxed) / 100, 60 / cluster.size());
    });
}

#[test]
#[cfg(feature = "checkpoint")]
fn one_checkpoint_serves_local_and_spread_runs_alike() {
    on_every_rank(|cluster, folder| {
        let (target, path) = (normal(0.0), folder.join("run.checkpoint"));
        let run = sample(&target).seed(1);
        run.clone().draws(100).checkpoint(&path).run_across(&cluster).unwrap();
        if cluster.rank() == 0 {
            run.clone().draws(200).checkpoint(&path).run().unwrap();
        }
        if let Some(chain) = run.clone().draws(300).checkpoint(&path).run_across(&cluster).unwrap()
        {
            assert!(chain == run.draws(300).run().unwrap());
            assert!(chain == Chain::from_checkpoint(&path).unwrap());
        }
    });
}

#[test]
fn a_cancel_on_any_rank_or_a_time_limit_stops_all() {
    on_every_rank(|cluster, _| {
        let rank = cluster.rank();
        for culprit in 0..=cluster.size() {
            let (cancel, calls) = (Cancel::new(), AtomicUsize::new(0));
            let target = density(1, |x| {
                if calls.fetch_add(1, Ordering::Relaxed) == 1000 && rank == culprit {
                    cancel.cancel();
                }
                -0.5 * x[0] * x[0]
            });
            let endless =
                RandomWalk::new().on(&target).thin(1_000_000_000).draws(1000).cancel_with(&cancel);
            let (run, stop) = match culprit == cluster.size() {
                true => (endless.time_limit(Duration::from_millis(50)), Stop::TimeLimit),
                false => (endless, Stop::Cancelled),
            };
            let chain = run.run_across(&cluster).unwrap();
            assert_eq!(chain.and_then(|chain| chain.stop()), (cluster.rank() == 0).then_some(stop));
        }
    });
}

#[test]
fn an_error_on_any_rank_reaches_all_with_its_message() {
    on_every_rank(|cluster, _| {
        let rank = cluster.rank();
        for culprit in 0..cluster.size() {
            let calls = AtomicUsize::new(0);
            let target = density(1, |x| {
                assert!(
                    calls.fetch_add(1, Ordering::Relaxed) != 5000 || rank != culprit,
                    "no luck"
                );
                -0.5 * x[0] * x[0]
            });
            let run = RandomWalk::new().on(&target).warmup(0).thin(1000).draws(10_000_000);
            let error = assert_fails(run.run_across(&cluster), "no luck");
            assert_eq!(error.into_chain().is_some_and(|chain| chain.total_draws() > 0), rank == 0);
        }
        let (same, other) = (normal(0.0), normal(if rank == 1 { 1e-6 } else { 0.0 }));
        assert_fails(
            sample(&other).seed(1).run_across(&cluster),
            "on rank 1: its run is not that of rank 0",
        );
        assert_fails(sample(&same).thin(0).run_across(&cluster), "thin is 0");
        assert_fails(sample(&same).max_draws(10).run_across(&cluster), "did not converge");
        assert!(sample(&same).draws(10).run_across(&cluster).is_ok());
    });
}

fn leave_early(culprit: usize) {
    on_every_rank(|cluster, _| {
        if cluster.rank() != culprit {
            let result = sample(&normal(0.0)).run_across(&cluster);
            assert_fails(result, &format!("on rank {culprit}: it ended before"));
        }
    });
}

#[test]
fn nothing_hangs_if_rank_0_leaves_before_the_run() {
    leave_early(0);
}

#[test]
fn nothing_hangs_if_another_rank_leaves_before_the_run() {
    leave_early(1);
}
