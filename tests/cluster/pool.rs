//! A costly density whose evaluations are shared out among ranks.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use ergodic::prelude::*;

use crate::{assert_fails, on_every_rank};

fn normal(x: &[f64]) -> f64 {
    -0.5 * x.iter().map(|x| x * x).sum::<f64>()
}

#[test]
fn every_rank_takes_part_and_the_draws_are_those_of_a_local_run() {
    on_every_rank(|cluster, _| {
        let calls = AtomicUsize::new(0);
        let slow = density(2, |x| {
            calls.fetch_add(1, Ordering::Relaxed);
            std::thread::sleep(Duration::from_micros(200));
            normal(x)
        });
        let pooled =
            cluster.pooled(&slow, |target| sample(target).seed(1).draws(100).run()).unwrap();
        assert!(calls.load(Ordering::Relaxed) > 50, "rank {} had no share", cluster.rank());
        assert_eq!(pooled.is_some(), cluster.rank() == 0);
        if let Some(chain) = pooled {
            assert!(chain == sample(&density(2, normal)).seed(1).draws(100).run().unwrap());
        }
    });
}

#[test]
fn a_rank_with_other_parameters_fails_the_work_everywhere() {
    on_every_rank(|cluster, _| {
        let target = density(2 + cluster.rank(), normal);
        assert_fails(
            cluster.pooled(&target, |target| sample(target).seed(1).run()),
            "other parameters",
        );
    });
}
