//! What sharding gains and what it costs: `cargo bench --features mpi --bench cluster`.

#[path = "../tests/cluster/launch.rs"]
mod launch;

use std::hint::black_box;
use std::time::Instant;

use ergodic::Generator;
use ergodic::prelude::*;
use ergodic::run::Cluster;
use rand::{RngExt, SeedableRng};

const ROWS: usize = 1_000_000;
const COLUMNS: usize = 10;
/// The parameters of the empty densities whose evaluations are nothing but messages.
const SIZES: [usize; 3] = [10, 1000, 100_000];

fn main() -> ergodic::Result<()> {
    if std::env::var_os(launch::TASK).is_some() {
        return measure();
    }
    let mut best = [[f64::INFINITY; 1 + SIZES.len()]; 2];
    for ranks in [1, 2, 1, 2, 1, 2] {
        let output = launch::mpirun(ranks, "measure").output().expect("mpirun should be installed");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let text = String::from_utf8_lossy(&output.stdout);
        for (best, line) in best[ranks - 1].iter_mut().zip(text.lines()) {
            *best = best.min(line.parse().expect("a rank prints seconds"));
        }
    }
    let [one, two] = best;
    println!(
        "logistic regression, {ROWS} rows: {:.2} ms a gradient on 1 rank, {:.2} on 2: {:.2} times as fast",
        1e3 * one[0],
        1e3 * two[0],
        one[0] / two[0]
    );
    for (index, size) in SIZES.iter().enumerate() {
        println!(
            "{size} parameters: a second rank adds {:.1} µs",
            1e6 * (two[index + 1] - one[index + 1])
        );
    }
    Ok(())
}

/// Prints, on rank 0, the seconds that each kind of evaluation takes.
fn measure() -> ergodic::Result<()> {
    let cluster = Cluster::join()?;
    let rows: Vec<_> = (cluster.rank()..ROWS).step_by(cluster.size()).map(row).collect();
    let shard = density_with_gradient(COLUMNS, |beta, gradient| {
        let term = |(x, sign): &([f64; COLUMNS], f64)| {
            let odds = (-sign * x.iter().zip(beta).map(|(x, beta)| x * beta).sum::<f64>()).exp();
            let pull = sign * odds / (1.0 + odds);
            gradient.iter_mut().zip(x).for_each(|(slope, x)| *slope += pull * x);
            -odds.ln_1p()
        };
        rows.iter().map(term).sum()
    });
    let flat = |size: usize| density_with_gradient(size, |_, _| 0.0);
    cluster.sharded(&flat(COLUMNS), &shard, |posterior| print_time(posterior, COLUMNS))?;
    for size in SIZES {
        cluster.sharded(&flat(size), &flat(size), |posterior| print_time(posterior, size))?;
    }
    Ok(())
}

/// Prints the median seconds of a gradient of a density with `size` parameters.
fn print_time(posterior: &(impl LogDensity + Clone), size: usize) -> ergodic::Result<()> {
    let (mut posterior, point, mut gradient) =
        (posterior.clone(), vec![0.5; size], vec![0.0; size]);
    let time = |_| {
        let began = Instant::now();
        black_box(posterior.log_density_with_gradient(&point, &mut gradient)).ok();
        began.elapsed()
    };
    let mut times: Vec<_> = (0..101).map(time).collect();
    times.sort();
    println!("{}", times[50].as_secs_f64());
    Ok(())
}

/// The predictors of one row, and its outcome as ±1.
fn row(index: usize) -> ([f64; COLUMNS], f64) {
    let mut rng = Generator::seed_from_u64(index as u64);
    let x: [f64; COLUMNS] = std::array::from_fn(|_| rng.random_range(-1.0..1.0));
    (x, if rng.random_bool(1.0 / (1.0 + (x[1] - x[0]).exp())) { 1.0 } else { -1.0 })
}
