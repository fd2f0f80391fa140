//! Running a sampler on a target: starts, seeds, threads, stopping, watching and checkpoints.

pub(crate) mod approximate;
#[cfg(feature = "progress")]
mod bars;
#[cfg(feature = "model")]
mod calibration;
mod centre_angles;
#[cfg(feature = "checkpoint")]
mod checkpoint;
#[cfg(feature = "mpi")]
mod cluster;
mod continuation;
mod driver;
mod goal;
mod gradient;
mod gradient_use;
mod journal;
pub(crate) mod map_estimate;
mod prepare;
#[cfg(feature = "model")]
mod refit;
mod rewind;
mod room;
mod round;
pub(crate) mod sample;
mod shared;
mod start;
mod thread_pool;
mod watch;
mod worker;
mod wrapper;

#[cfg(feature = "mpi")]
pub use self::cluster::{Cluster, Sharded};
pub use self::watch::{Draw, Phase, Progress};
pub use crate::control::{Cancel, Control, TaskProgress};

#[cfg(feature = "model")]
pub use self::calibration::{Calibration, FailedFit, calibrate};
use self::goal::Goal;
#[cfg(feature = "model")]
use self::sample::sample;
use self::start::Starts;
use self::watch::Watchers;
use crate::Result;
use crate::chain::Chain;
use crate::control::{self, lock};
use crate::density::LogDensity;
use crate::sampler::{BoxedSampler, Sampler};

/// Gives every [`Sampler`] the method [`on`](Self::on).
pub trait Runnable: Sampler {
    /// Prepares a run of this sampler on `target`.
    fn on<'a, T: LogDensity + Clone + Send + Sync>(&self, target: &'a T) -> Run<'a>
    where
        Self: 'a,
    {
        Run {
            sampler: BoxedSampler::new(self.clone()),
            target,
            chains: None,
            warmup: None,
            chain_numbers: None,
            thin: None,
            seed: None,
            threads: None,
            starts: Starts::default(),
            check_gradient: true,
            resumed: None,
            warm_start: None,
            retries_warmup: false,
            goal: Goal::default(),
            watchers: Watchers::default(),
            #[cfg(feature = "checkpoint")]
            checkpoint: None,
        }
    }
}

impl<S: Sampler> Runnable for S {}

/// A density that each chain can have a copy of.
trait Shareable: Sync {
    fn copy(&self) -> Box<dyn LogDensity + Send + '_>;
}

impl<T: LogDensity + Clone + Send + Sync> Shareable for T {
    fn copy(&self) -> Box<dyn LogDensity + Send + '_> {
        Box::new(self.clone())
    }
}

/// The settings of a run, made by [`sample`](crate::sample) or by a sampler's [`on`](Runnable::on).
///
/// By default four chains run in parallel until they have converged. A chain depends only on
/// the seed and its number, so the draws are the same on any number of threads.
///
/// ```
/// use ergodic::prelude::*;
///
/// let normal = density(1, |x| -0.5 * x[0] * x[0]);
/// let run = Slice::new().on(&normal).chains(2).warmup(200).seed(7);
/// let short = run.clone().draws(100).run()?;
/// let longer = run.clone().resume(&short).draws(300).run()?;
/// assert_eq!(longer.draws("x[0]")?, run.draws(300).run()?.draws("x[0]")?);
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "nothing is sampled until `run` is called"]
pub struct Run<'a> {
    sampler: BoxedSampler<'a>,
    target: &'a dyn Shareable,
    chains: Option<usize>,
    warmup: Option<usize>,
    chain_numbers: Option<Vec<usize>>,
    thin: Option<usize>,
    seed: Option<u64>,
    threads: Option<usize>,
    starts: Starts,
    check_gradient: bool,
    resumed: Option<&'a Chain>,
    warm_start: Option<&'a shared::WarmStart>,
    /// Whether warm-up tries again if its chains do not mix. A named sampler has nothing else to try.
    retries_warmup: bool,
    goal: Goal,
    watchers: Watchers<'a>,
    #[cfg(feature = "checkpoint")]
    checkpoint: Option<std::path::PathBuf>,
}

impl<'a> Run<'a> {
    /// The number of chains, up to 10,000. The default is 4, or one for each of the
    /// [`starts`](Self::starts).
    pub fn chains(mut self, chains: usize) -> Self {
        self.chains = Some(chains);
        self
    }

    /// Runs only the chains with these numbers, counted from 0, as one job of an array does.
    ///
    /// Each comes out as it would in a run of all chains. The jobs must agree on a
    /// [`seed`](Self::seed) and a number of [`draws`](Self::draws), so both are required.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let normal = density(1, |x| -0.5 * x[0] * x[0]);
    /// let run = sample(&normal).seed(7).draws(100);
    /// let third = run.clone().chain_numbers([2]).run()?;
    /// assert_eq!(third.draws("x[0]")?[0], run.run()?.draws("x[0]")?[2]);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn chain_numbers(mut self, numbers: impl IntoIterator<Item = usize>) -> Self {
        // One too many is enough to be refused.
        self.chain_numbers = Some(numbers.into_iter().take(prepare::MOST_CHAINS + 1).collect());
        self
    }

    /// The warm-up transitions of each chain, which tune the sampler and are not kept. By default
    /// the sampler goes on until its tuning has settled.
    pub fn warmup(mut self, transitions: usize) -> Self {
        self.warmup = Some(transitions);
        self
    }

    /// Keeps one transition in so many. The others are never stored.
    pub fn thin(mut self, every: usize) -> Self {
        self.thin = Some(every);
        self
    }

    /// Makes the run repeatable. Without it a seed is drawn, and the chain records it.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// The most threads to use; 1 keeps everything on the calling thread. By default chains
    /// share rayon's global pool, which has a thread for each core. Threads beyond one for each chain
    /// share the likelihood of a large [`Model`](crate::model::Model).
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = Some(threads);
        self
    }

    /// Starts each chain at its own values, given in the order of the parameters. Each chain
    /// then warms up by itself. By default all share a warm-up that starts where the mass is.
    pub fn starts(mut self, starts: Vec<Vec<f64>>) -> Self {
        self.starts.points = Some(starts);
        self
    }

    /// Starts one parameter or element at these values in every chain, as in
    /// `.start("sigma", [1.0])`. The others start at random.
    pub fn start(mut self, name: &str, values: impl Into<Vec<f64>>) -> Self {
        self.starts.named.push((name.to_owned(), values.into()));
        self
    }

    /// Whether to compare a hand-written gradient with finite differences before sampling. The
    /// default is to, which takes about three evaluations and leaves the draws as they are.
    pub fn check_gradient(mut self, check: bool) -> Self {
        self.check_gradient = check;
        self
    }

    /// Continues an earlier run of the same sampler and target, finished or not, as if it had
    /// never stopped. Its draws are kept and count towards [`draws`](Self::draws).
    pub fn resume(mut self, chain: &'a Chain) -> Self {
        self.resumed = Some(chain);
        self
    }

    /// Samples as one of many runs that the library makes side by side. To be cut short is an error.
    fn run_nested(&self) -> Result<Chain> {
        let run = self.clone().threads(1);
        #[cfg(feature = "progress")]
        let run = run.progress_bars(false);
        let limits = control::limits();
        limits.require_unreached()?;
        let result = run.run();
        limits.require_unreached().and(result)
    }

    /// Samples.
    ///
    /// Unless [`draws`](Self::draws) is set, each chain takes at least 1000 draws and goes on
    /// until every R-hat is at most 1.01 and every bulk and tail ESS at least 400. A run that does
    /// not get there returns [`Error::NotConverged`](crate::Error::NotConverged), which names
    /// the cause and carries the draws.
    pub fn run(&self) -> Result<Chain> {
        let (driver, workers) = driver::Driver::new(self)?;
        driver.run(&mut thread_pool::ThreadPool::new(workers, self.threads)?)
    }
}
