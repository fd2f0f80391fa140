//! Following a run while it goes, and cancelling it.

use std::sync::{Arc, Mutex};

use super::progress::{Phase, Progress};
use super::round_plan::RoundPlan;
use crate::Result;
use crate::control::clock::Instant;
use crate::control::{Cancel, guard, lock};
use crate::diagnostics::Trace;

/// One draw, as [`Run::on_draw`](super::Run::on_draw) gets it.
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

/// Takes the draws of a trace after the first so many, given how many more it has discarded.
type OnDraws<'a> = Arc<dyn Fn(&Trace, usize, usize) + Send + Sync + 'a>;
type OnProgress<'a> = Arc<dyn Fn(Progress) + Send + Sync + 'a>;

/// Who follows a run, and what can cancel it.
#[derive(Clone, Default)]
pub(super) struct Watchers<'a> {
    pub cancel: Option<Cancel>,
    pub discard_draws: bool,
    on_draws: Vec<OnDraws<'a>>,
    on_progress: Vec<OnProgress<'a>>,
    #[cfg(feature = "progress")]
    pub hide_bars: bool,
}

impl<'a> Watchers<'a> {
    pub fn add_on_draw(&mut self, observer: impl FnMut(Draw) + Send + 'a) {
        let observer = Mutex::new(observer);
        self.on_draws.push(Arc::new(move |trace, seen, discarded| {
            pass_draws(trace, seen, discarded, &mut *lock(&observer));
        }));
    }

    pub fn add_on_progress(&mut self, observer: impl FnMut(Progress) + Send + 'a) {
        let observer = Mutex::new(observer);
        self.on_progress.push(Arc::new(move |progress| lock(&observer)(progress)));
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
    pub fn look(&self, trace: &mut Trace, seen: usize, plan: Option<&RoundPlan>) -> Result<()> {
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

    fn pass_progress(&self, trace: &Trace, plan: &RoundPlan) {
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
