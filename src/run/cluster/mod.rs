//! Chains, data or evaluations spread over the ranks of an MPI job.

mod chains;
mod link;
mod pool;
mod shards;

use std::marker::PhantomData;

use mpi::Threading;
use mpi::environment::Universe;

pub use self::pool::Pooled;
pub use self::shards::Sharded;

use self::link::Link;
use crate::{Error, Result};

/// This process's place in an MPI job, which `mpirun` or `srun` has started.
///
/// Every rank runs the same program. [`Run::run_across`](super::Run::run_across) spreads chains
/// over them, [`sharded`](Self::sharded) spreads data, and [`pooled`](Self::pooled) evaluations. Dropping it waits for the other ranks
/// and shuts MPI down, so keep it until rank 0 has dealt with the results.
///
/// ```no_run
/// use ergodic::prelude::*;
/// use ergodic::run::Cluster;
///
/// let cluster = Cluster::join()?;
/// let normal = density(1, |x| -0.5 * x[0] * x[0]);
/// if let Some(chain) = sample(&normal).chains(16).run_across(&cluster)? {
///     println!("{}", chain.summary());
/// }
/// # Ok::<(), ergodic::Error>(())
/// ```
pub struct Cluster {
    link: Link,
    _universe: Universe,
    /// MPI must be shut down by the thread that started it.
    _stays_on_its_thread: PhantomData<*const ()>,
}

impl Cluster {
    /// Starts MPI, which a process can do only once. Without a launcher it is a job of one rank.
    pub fn join() -> Result<Self> {
        let (universe, threading) = mpi::initialize_with_threading(Threading::Serialized)
            .ok_or_else(|| {
                Error::invalid("MPI", "started already", "join once, and keep the `Cluster`")
            })?;
        if threading < Threading::Serialized {
            let remedy = "use an MPI library that offers MPI_THREAD_SERIALIZED";
            return Err(Error::invalid("MPI's thread support", format!("{threading:?}"), remedy));
        }
        Ok(Self { link: Link::new(), _universe: universe, _stays_on_its_thread: PhantomData })
    }

    /// This process's rank, from 0.
    pub fn rank(&self) -> usize {
        self.link.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.link.size
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.link.leave();
    }
}
