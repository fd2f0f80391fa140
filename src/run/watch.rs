//! Following a run while it goes, and cancelling it.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::worker::Plan;
use super::{Cancel, Run, lock};
use crate::Result;
use crate::control::{self, Limits, guard};
use crate::diagnostics::Trace;

/// One draw, as [`Run::on_draw`] gets it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Draw<'d> {
    /// The number of its chain.
    pub chain: usize,
    /// Its place in that chain, from 0.
    pub index: usize,
    /// The elements of the parameters, then the derived quantities.
    pub values: &'d [f64],
    /// Its [statistics](crate::chain::Chain::statistic_names), of which the log density is the first.
    pub statistics: &'d [f64],
}

/// What a chain is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Tuning the sampler.
    Warmup,
    /// Making draws.
    Sampling,
}

/// How far one chain is, as [`Run::on_progress`] gets it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The chain's number.
    pub chain: usize,
    /// What it is doing.
    pub phase: Phase,
    /// The warm-up transitions, or the draws, that it has made.
    pub done: usize,
    /// How many it is to make; `None` if the sampler decides when warm-up ends. A run without a
    /// set number of draws raises this after each check that it fails.
    pub total: Option<usize>,
    /// Its divergences after warm-up.
    pub divergences: u64,
    /// The time since the run was started or resumed.
    pub elapsed: Duration,
}

/// Takes the draws of a trace after the first so many, given how many more it has discarded.
type OnDraws<'a> = Arc<dyn Fn(&Trace, usize, usize) + Send + Sync + 'a>;
type OnProgress<'a> = Arc<dyn Fn(Progress) + Send + Sync + 'a>;

/// Who follows a run, and what can cancel it.
#[derive(Clone, Default)]
pub(super) struct Watchers<'a> {
    cancel: Option<Cancel>,
    pub discard_draws: bool,
    on_draws: Vec<OnDraws<'a>>,
    on_progress: Vec<OnProgress<'a>>,
    #[cfg(feature = "progress")]
    hide_bars: bool,
}

impl<'a> Watchers<'a> {
    fn add_on_progress(&mut self, observer: impl FnMut(Progress) + Send + 'a) {
        let observer = Mutex::new(observer);
        self.on_progress.push(Arc::new(move |progress| lock(&observer)(progress)));
    }
}

impl<'a> Run<'a> {
    /// Lets this handle stop the run, which then returns its draws so far, marked
    /// [incomplete](crate::chain::Chain::is_complete).
    pub fn cancel_with(mut self, cancel: &Cancel) -> Self {
        self.watchers.cancel = Some(cancel.clone());
        self
    }

    /// The limits of a run that `began` then: its own, and those of any [`Control`](super::Control) around it.
    pub(super) fn limits(&self, began: Instant) -> Limits {
        control::limits().and(self.watchers.cancel.as_ref(), began, self.goal.time_limit)
    }

    /// Calls `observer` with every new draw, soon after it is made. Each chain's draws come in
    /// order, and calls never overlap.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let normal = density(1, |x| -0.5 * x[0] * x[0]);
    /// let mut beyond = 0;
    /// sample(&normal)
    ///     .draws(10_000)
    ///     .keep_draws(false)
    ///     .on_draw(|draw| beyond += usize::from(draw.values[0] > 2.0))
    ///     .run()?;
    /// assert!((600..1200).contains(&beyond));
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn on_draw(mut self, observer: impl FnMut(Draw) + Send + 'a) -> Self {
        let observer = Mutex::new(observer);
        self.watchers.on_draws.push(Arc::new(move |trace, seen, discarded| {
            pass_draws(trace, seen, discarded, &mut *lock(&observer));
        }));
        self
    }

    /// Calls `observer` for every chain at the outset and after each failed check, several times a
    /// second while the chain works, and as it ends.
    pub fn on_progress(mut self, observer: impl FnMut(Progress) + Send + 'a) -> Self {
        self.watchers.add_on_progress(observer);
        self
    }

    /// With `false`, draws go only to [`on_draw`](Self::on_draw), and the run takes constant
    /// memory. It then needs a number of [`draws`](Self::draws) and can have no checkpoint.
    pub fn keep_draws(mut self, keep: bool) -> Self {
        self.watchers.discard_draws = !keep;
        self
    }

    /// Whether to draw progress bars once the run has taken a second, if standard error is a
    /// terminal. The default is to.
    #[cfg(feature = "progress")]
    pub fn progress_bars(mut self, show: bool) -> Self {
        self.watchers.hide_bars = !show;
        self
    }
}

/// The observers of a run that is going.
pub(super) struct Watch<'a> {
    watchers: Watchers<'a>,
    thin: u64,
    began: Instant,
}

impl<'a> Watch<'a> {
    pub fn new(watchers: &Watchers<'a>, thin: usize, began: Instant) -> Self {
        let watch = Self { watchers: watchers.clone(), thin: thin as u64, began };
        #[cfg(feature = "progress")]
        if let Some(mut bars) = (!watchers.hide_bars).then(super::bars::Bars::on_terminal).flatten()
        {
            let mut watch = watch;
            watch.watchers.add_on_progress(move |progress| bars.show(progress));
            return watch;
        }
        watch
    }

    /// Whether draws must reach [`look`](Self::look) as they are made.
    pub fn needs_each_draw(&self) -> bool {
        self.watchers.discard_draws || !self.watchers.on_draws.is_empty()
    }

    /// Passes on the draws after the first `seen` of the trace and, given a plan, its progress.
    pub fn look(&self, trace: &mut Trace, seen: usize, plan: Option<&Plan>) -> Result<()> {
        let discarded = match self.watchers.discard_draws {
            true => (trace.transitions / self.thin) as usize - trace.len(),
            false => 0,
        };
        let result = guard(|| {
            self.watchers.on_draws.iter().for_each(|observer| observer(trace, seen, discarded));
            plan.inspect(|plan| self.pass_progress(trace, plan));
            Ok(())
        });
        if self.watchers.discard_draws {
            trace.series_mut().for_each(Vec::clear);
        }
        result
    }

    fn pass_progress(&self, trace: &Trace, plan: &Plan) {
        let (phase, done, total) = match trace.transitions {
            0 => (Phase::Warmup, trace.warmup, plan.warmup),
            made => (Phase::Sampling, (made / self.thin) as usize, Some(plan.draws)),
        };
        let (chain, divergences) = (trace.number, trace.counts.divergences);
        for observer in &self.watchers.on_progress {
            let elapsed = self.began.elapsed();
            observer(Progress { chain, phase, done, total, divergences, elapsed });
        }
    }
}

fn pass_draws(trace: &Trace, seen: usize, discarded: usize, observer: &mut dyn FnMut(Draw)) {
    let mut row = Vec::new();
    for kept in seen..trace.len() {
        row.clear();
        row.extend(trace.series().map(|series| series[kept]));
        let (values, statistics) = row.split_at(trace.columns.len());
        observer(Draw { chain: trace.number, index: discarded + kept, values, statistics });
    }
}
