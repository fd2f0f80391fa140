//! Eight chains over the ranks of an MPI job:
//!
//! ```sh
//! cargo build --release --features mpi --example mpi_chains
//! mpirun -n 2 target/release/examples/mpi_chains
//! ```

use ergodic::prelude::*;
use ergodic::run::Cluster;

fn main() -> ergodic::Result<()> {
    let cluster = Cluster::join()?;
    let gamma = density(Parameters::new().positive("x"), |x| 2.0 * x[0].ln() - x[0]);
    let run = sample(&gamma).chains(8).seed(1).until_ess(100_000.0);
    if let Some(chain) = run.run_across(&cluster)? {
        println!("{}", chain.summary());
    }
    Ok(())
}
