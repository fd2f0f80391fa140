//! A logistic regression whose rows are spread over the ranks of an MPI job:
//!
//! ```sh
//! cargo build --release --features mpi --example mpi_shards
//! mpirun -n 2 target/release/examples/mpi_shards
//! ```

use ergodic::Generator;
use ergodic::prelude::*;
use ergodic::rand::{RngExt, SeedableRng};
use ergodic::run::Cluster;

const ROWS: usize = 100_000;

/// Stands for reading one row from a file. The intercept is 0.5 and the slope -1.
fn row(index: usize) -> (f64, f64) {
    let mut rng = Generator::seed_from_u64(index as u64);
    let x: f64 = rng.random_range(-2.0..2.0);
    (x, f64::from(rng.random_bool(1.0 / (1.0 + (x - 0.5).exp()))))
}

fn main() -> ergodic::Result<()> {
    let cluster = Cluster::join()?;
    let (x, y): (Vec<f64>, Vec<f64>) =
        (cluster.rank()..ROWS).step_by(cluster.size()).map(row).unzip();
    let model = Model::build(|m| {
        let intercept = m.param("intercept", normal(0.0, 5.0));
        let slope = m.param("slope", normal(0.0, 5.0));
        m.observe("y", &y, bernoulli_logit(intercept + slope * &x));
    })?;
    if let Some(chain) =
        cluster.sharded(&model, &model, |posterior| sample(posterior).threads(1).run())?
    {
        println!("{}", chain.summary());
    }
    Ok(())
}
