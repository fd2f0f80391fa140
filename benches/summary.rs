//! The cost of `Chain::summary`, and how it grows with the size of a chain.
//!
//! `cargo bench --bench summary` prints the ratios and then runs criterion; add `-- --list` for
//! the ratios alone.

use std::hint::black_box;
use std::time::{Duration, Instant};

use criterion::Criterion;
use ergodic::Generator;
use ergodic::prelude::*;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

/// Four chains of autoregressive draws with this coefficient.
fn chain(draws: usize, parameters: usize, coefficient: f64) -> Chain {
    let mut rng = Generator::seed_from_u64(1);
    let mut state = vec![0.0; parameters];
    let mut draw = || {
        state.iter_mut().for_each(|x| *x = coefficient * *x + rng.sample::<f64, _>(StandardNormal));
        state.clone()
    };
    let chains = (0..4).map(|_| (0..draws).map(|_| draw()).collect()).collect();
    Chain::from_draws((0..parameters).map(|index| format!("x[{index}]")), chains).unwrap()
}

fn main() {
    let cases = [
        ("1000 draws, 1000 parameters", chain(1000, 1000, 0.3)),
        ("1000 draws, 100 parameters", chain(1000, 100, 0.3)),
        ("10000 draws, 100 parameters", chain(10_000, 100, 0.3)),
        ("1000 draws, 100 parameters, slow mixing", chain(1000, 100, 0.99)),
    ];
    let mut best = [Duration::MAX; 4];
    for _ in 0..10 {
        // Timings of about equal length suffer equally from a busy machine.
        for (((_, chain), repeats), best) in cases.iter().zip([1, 10, 1, 3]).zip(&mut best) {
            let start = Instant::now();
            (0..repeats).for_each(|_| drop(black_box(chain.summary())));
            *best = (start.elapsed() / repeats).min(*best);
        }
    }
    let [wide, base, long, slow] = best;
    println!("summary of 4 x 1000 draws of 1000 parameters, one thread: {wide:.1?}");
    println!("ten times the parameters: {:.1} times the time", wide.div_duration_f64(base));
    println!("ten times the draws: {:.1} times the time", long.div_duration_f64(base));
    println!("chains that mix slowly: {:.1} times the time", slow.div_duration_f64(base));

    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    for (name, chain) in &cases {
        criterion
            .bench_function(&format!("summary/{name}"), |bencher| bencher.iter(|| chain.summary()));
    }
    criterion.final_summary();
}
