//! The settings of a run. The files that act on them import them from here.

mod stopping;
mod watching;

use std::sync::Arc;

use super::capacity::MOST_CHAINS;
use super::goal::Goal;
use super::start::Starts;
use super::warm_start::Earlier;
use super::watch::Watchers;
use crate::chain::Chain;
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
            keep_warmup: false,
            chain_numbers: None,
            thin: None,
            seed: None,
            threads: None,
            starts: Starts::default(),
            check_gradient: true,
            resumed: None,
            warm_start: None,
            is_automatic: false,
            goal: Goal::default(),
            watchers: Watchers::default(),
            #[cfg(feature = "checkpoint")]
            checkpoint: None,
        }
    }
}

impl<S: Sampler> Runnable for S {}

/// A density that each chain can have a copy of.
pub(super) trait Shareable: Sync {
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
    pub(super) sampler: BoxedSampler<'a>,
    pub(super) target: &'a dyn Shareable,
    pub(super) chains: Option<usize>,
    pub(super) warmup: Option<usize>,
    pub(super) keep_warmup: bool,
    pub(super) chain_numbers: Option<Vec<usize>>,
    pub(super) thin: Option<usize>,
    pub(super) seed: Option<u64>,
    pub(super) threads: Option<usize>,
    pub(super) starts: Starts,
    pub(super) check_gradient: bool,
    pub(super) resumed: Option<&'a Chain>,
    pub(super) warm_start: Option<Arc<Earlier>>,
    /// Whether it is [`sample`](crate::sample)'s. Only then does warm-up try again if its chains do not mix, and look
    /// for exchangeable components.
    pub(super) is_automatic: bool,
    pub(super) goal: Goal,
    pub(super) watchers: Watchers<'a>,
    #[cfg(feature = "checkpoint")]
    pub(super) checkpoint: Option<std::path::PathBuf>,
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
        self.chain_numbers = Some(numbers.into_iter().take(MOST_CHAINS + 1).collect());
        self
    }

    /// The warm-up transitions of each chain, which tune the sampler and are not draws. By default
    /// the sampler goes on until its tuning has settled.
    pub fn warmup(mut self, transitions: usize) -> Self {
        self.warmup = Some(transitions);
        self
    }

    /// Whether to keep every transition of warm-up too, apart from the draws and with no effect on them.
    /// [`Chain::warmup_draws`] has them, and the trace plot shows them.
    ///
    /// By default chains start where the mass is. To see burn-in, give them [`starts`](Self::starts) far from it.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let normal = density(1, |x| -0.5 * x[0] * x[0]);
    /// let run = RandomWalk::new().step_size(1.0).on(&normal).starts(vec![vec![-30.0], vec![30.0]]);
    /// let chain = run.warmup(200).keep_warmup(true).seed(1).run()?;
    /// let warmup = chain.warmup_draws()?;
    /// let path = warmup.draws("x[0]")?[1];
    /// assert!(path[0] > 25.0 && path[199] < 5.0);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn keep_warmup(mut self, keep: bool) -> Self {
        self.keep_warmup = keep;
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
    /// share the likelihood of a large [`Model`](crate::model::Model), or the batches of a density with no gradient.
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
}
