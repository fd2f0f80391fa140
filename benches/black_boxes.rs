//! The calls that `sample` needs for an ESS of 1000 on densities with no gradient, warm-up included.
//!
//! `cargo bench --bench black_boxes -- [PARTS_OF_NAMES]`. `benches/black_boxes.py` sets them beside other samplers'.

#[path = "../tests/trust/black_boxes/targets.rs"]
mod targets;

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use ergodic::prelude::*;
use targets::{BlackBox, TARGETS};

const SEEDS: u64 = 9;
const THREADS: usize = 16;
const NAP: Duration = Duration::from_micros(500);

struct Cost {
    calls: u64,
    time: Duration,
    /// The part of that which the density took, on all threads.
    in_density: Duration,
}

fn cost(target: &BlackBox, seed: u64, threads: usize, nap: Duration) -> Cost {
    let calls = AtomicU64::new(0);
    let nanoseconds = AtomicU64::new(0);
    let mut parameters = Parameters::new();
    for (k, &(lower, upper)) in target.bounds.iter().enumerate() {
        parameters = parameters.interval(&format!("x{k}"), lower, upper);
    }
    let posterior = density(parameters, |x| {
        let began = Instant::now();
        std::thread::sleep(nap);
        let value = (target.log_likelihood)(x);
        calls.fetch_add(1, Ordering::Relaxed);
        nanoseconds.fetch_add(began.elapsed().as_nanos() as u64, Ordering::Relaxed);
        value
    });
    let began = Instant::now();
    let run = sample(&posterior).seed(seed).threads(threads).until_ess(1000.0).progress_bars(false);
    run.run().unwrap_or_else(|error| panic!("{}, seed {seed}: {error}", target.name));
    Cost {
        calls: calls.load(Ordering::Relaxed),
        time: began.elapsed(),
        in_density: Duration::from_nanos(nanoseconds.load(Ordering::Relaxed)),
    }
}

fn main() {
    let names = Vec::from_iter(std::env::args().skip(1).filter(|x| !x.starts_with('-')));
    println!(
        "| Target | d | Median calls | Most | Own µs a call | Speed-up on {THREADS} threads |"
    );
    println!("|---|--:|--:|--:|--:|--:|");
    for target in TARGETS {
        if !names.is_empty() && !names.iter().any(|part| target.name.contains(part)) {
            continue;
        }
        let mut costs =
            Vec::from_iter((1..=SEEDS).map(|seed| cost(target, seed, 1, Duration::ZERO)));
        costs.sort_by_key(|cost| cost.calls);
        let own: Duration = costs.iter().map(|cost| cost.time - cost.in_density).sum();
        let own = 1e6 * own.as_secs_f64() / costs.iter().map(|cost| cost.calls).sum::<u64>() as f64;
        // One thread would take the time in the density, and its own work besides.
        let sleepy = cost(target, 1, THREADS, NAP);
        let speed_up = sleepy.in_density.div_duration_f64(sleepy.time);
        let (median, most) = (costs[costs.len() / 2].calls, costs[costs.len() - 1].calls);
        let dimension = target.bounds.len();
        println!(
            "| {} | {dimension} | {median} | {most} | {own:.1} | {speed_up:.1} |",
            target.name
        );
    }
}
