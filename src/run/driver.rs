//! Advancing all chains in rounds until the run is over.

use std::time::Duration;

use super::capacity::MOST_VALUES;
#[cfg(feature = "checkpoint")]
use super::checkpoint::Checkpoint;
use super::goal::{Next, lack_at_limit, numbers_per_draw};
use super::prepare::{self, Prepared, RunStage};
use super::rewind::GRACE;
use super::round::{Effort, Executor, Fault, Round};
use super::round_plan::RoundPlan;
use super::settings::Run;
use super::watch::Watch;
use super::worker::Worker;
use crate::chain::{Chain, Stop};
use crate::control::clock::Instant;
use crate::control::{self, Limits, lock, watching};
use crate::diagnostics::{Provenance, Trace};
use crate::math::threads::allowing;
use crate::{Error, Result};

/// Turns this short keep the chains level, so that a run cut short has draws from all of them.
const SHORT_TURN: Duration = Duration::from_millis(50);
/// The turn of a chain whose state is then written or sent, which can take tens of milliseconds.
const LONG_TURN: Duration = Duration::from_secs(2);

pub(super) struct Driver<'a> {
    run: &'a Run<'a>,
    began: Instant,
    limits: Limits,
    /// That of this call of the run.
    effort: Effort,
    has_tried: bool,
    pub chain: Chain,
    /// The draws of each chain at the end of the current round.
    plan: RoundPlan,
    /// Whether turns are long, because each ends with a save or a message.
    pub saves: bool,
    watch: Watch<'a>,
    /// Set if the run ended before there were any chains.
    ended: Option<End>,
    #[cfg(feature = "checkpoint")]
    checkpoint: Option<Checkpoint>,
}

/// Why a run is over, and what it lacks if that is an error.
struct End {
    stop: Stop,
    fault: Option<Fault>,
    lack: Option<String>,
}

impl End {
    fn new(stop: Stop, lack: Option<String>) -> Self {
        Self { stop, fault: None, lack }
    }
}

impl From<Fault> for End {
    fn from(fault: Fault) -> Self {
        Self { stop: Stop::Failed, fault: Some(fault), lack: None }
    }
}

impl<'a> Driver<'a> {
    /// Checks the settings, and restores every chain or makes them in the shared warm-up. There are
    /// none if that is cut short.
    pub fn new(run: &'a Run<'a>) -> Result<(Self, Vec<Worker<'a>>)> {
        let began = Instant::now();
        run.validate()?;
        // The time limit waits for set-up, as a run that never got past it would make no progress.
        let cancels = run.limits(began).without_deadline();
        let (opened, is_cancelled) =
            watching(&cancels, Some(began + GRACE), || Self::open(run, began));
        if is_cancelled {
            drop(opened);
            return Ok((Self::cancelled(run, began)?, Vec::new()));
        }
        let (mut driver, stage) = opened?;
        let mut shared = match stage {
            RunStage::Chains(workers) => return Ok((driver, workers)),
            RunStage::Shared(shared) => shared,
        };
        driver.share_evaluations(1);
        driver.ended = match allowing(run.threads.unwrap_or_else(control::threads), || {
            driver.round(&mut *shared)
        }) {
            Ok(stop) => stop.map(|stop| driver.interrupted(stop, None)),
            Err(fault) => Some(fault.into()),
        };
        if driver.ended.as_ref().is_some_and(|end| end.fault.is_none()) {
            shared.seal(&mut driver.chain.traces);
        }
        Ok((driver, shared.workers))
    }

    /// A run that was cancelled during set-up. It leaves its checkpoint as it was.
    fn cancelled(run: &'a Run<'a>, began: Instant) -> Result<Self> {
        let earlier = run.resumed.cloned();
        #[cfg(feature = "checkpoint")]
        let earlier =
            run.checkpoint.as_ref().and_then(|path| Chain::from_checkpoint(path).ok()).or(earlier);
        let (mut driver, _) = Self::prepared(run, began, prepare::unprepared(run, earlier)?)?;
        driver.ended = Some(End::new(Stop::Cancelled, None));
        Ok(driver)
    }

    fn open(run: &'a Run<'a>, began: Instant) -> Result<(Self, RunStage<'a>)> {
        #[cfg(feature = "checkpoint")]
        if let Some(path) = &run.checkpoint {
            return Self::with_checkpoint(run, path, began);
        }
        Self::prepared(run, began, Self::prepare(run)?)
    }

    fn prepare(run: &'a Run<'a>) -> Result<Prepared<'a>> {
        match run.resumed {
            Some(chain) => prepare::restore(run, chain.clone()),
            None => prepare::start(run),
        }
    }

    fn prepared(
        run: &'a Run<'a>,
        began: Instant,
        prepared: Prepared<'a>,
    ) -> Result<(Self, RunStage<'a>)> {
        let Prepared { mut chain, provenance, stage } = prepared;
        let Provenance { warmup, thin, .. } = provenance;
        let begun = chain.traces.iter().map(|trace| trace.transitions.div_ceil(thin as u64)).max();
        chain.provenance = Some(provenance);
        let draws = run.goal.first_round(&chain, begun.unwrap_or(0) as usize)?;
        let effort = match &stage {
            RunStage::Shared(shared) if shared.is_new() => {
                Effort { evaluations: shared.first().0.counts.evaluations, time: began.elapsed() }
            }
            _ => Effort::default(),
        };
        let mut driver = Self {
            run,
            began,
            limits: run.limits(began),
            effort,
            has_tried: false,
            chain,
            plan: RoundPlan { draws, warmup, thin, evaluations: None },
            saves: false,
            watch: Watch::new(&run.watchers, thin, began),
            ended: None,
            #[cfg(feature = "checkpoint")]
            checkpoint: None,
        };
        driver.aim_for(draws)?;
        Ok((driver, stage))
    }

    #[cfg(feature = "checkpoint")]
    fn with_checkpoint(
        run: &'a Run<'a>,
        path: &std::path::Path,
        began: Instant,
    ) -> Result<(Self, RunStage<'a>)> {
        let (checkpoint, prepared) = match Checkpoint::resume(run, path)? {
            Some((checkpoint, prepared)) => (Some(checkpoint), prepared),
            None => (None, Self::prepare(run)?),
        };
        let (mut driver, mut stage) = Self::prepared(run, began, prepared)?;
        let create = || Checkpoint::create(run, path, &mut driver.chain, &mut stage);
        let checkpoint = Some(checkpoint.map_or_else(create, Ok)?);
        Ok((Self { checkpoint, saves: true, ..driver }, stage))
    }

    pub fn run(mut self, executor: &mut dyn Executor) -> Result<Chain> {
        let End { stop, mut fault, lack } =
            self.ended.take().unwrap_or_else(|| self.rounds(executor));
        executor.seal(&mut self.chain.traces);
        if let Err(error) = self.record(stop) {
            fault.get_or_insert(Fault::Saving(error));
        }
        series(&mut self.chain.traces).for_each(Vec::shrink_to_fit);
        let chain = Box::new(self.chain);
        match (fault, lack) {
            (Some(Fault::Chain { number, source }), _) => {
                let source = match source {
                    Error::Improper { symptom } if chain.view().facts().has_proper_priors => {
                        Error::TooWide { symptom }
                    }
                    other => other,
                };
                Err(Error::ChainFailed { number, source: Box::new(source), chain })
            }
            (Some(Fault::Saving(source)), _) => {
                Err(Error::CheckpointFailed { source: Box::new(source), chain })
            }
            (Some(Fault::Target(error)), _) => Err(error),
            (None, Some(cause)) => Err(Error::NotConverged { cause, chain }),
            (None, None) => Ok(*chain),
        }
    }

    fn rounds(&mut self, executor: &mut dyn Executor) -> End {
        let threads = self.run.threads.unwrap_or_else(control::threads);
        let mut precision = None;
        self.share_evaluations(self.chain.traces.len());
        // Each round is longer than the last, up to the limit on draws.
        loop {
            self.reserve();
            match self.round(executor) {
                Err(fault) => return fault.into(),
                Ok(Some(stop)) => return self.interrupted(stop, precision),
                Ok(None) => {}
            }
            let cancels = self.limits.without_deadline();
            let judge = || self.run.goal.next(&self.chain, self.plan.draws, threads);
            let (next, _) = watching(&cancels, None, judge);
            // The check may have been cut short, on any of its threads.
            if cancels.is_cancelled() && self.run.goal.draws.is_none() {
                return End::new(Stop::Cancelled, None);
            }
            match next {
                Next::Finish(stop) => return End::new(stop, None),
                Next::GiveUp { stop, cause } => return End::new(stop, Some(cause)),
                Next::Extend { draws, cause, converged } => match self.aim_for(draws) {
                    Ok(()) => precision = converged.then_some(cause),
                    Err(error) => {
                        return End::new(Stop::DrawLimit, Some(format!("{cause}\n{error}")));
                    }
                },
            }
        }
    }

    /// The end of a run that lacked this `precision` at its last check.
    fn interrupted(&self, stop: Stop, precision: Option<String>) -> End {
        let limit = match stop {
            _ if self.run.goal.draws.is_some() => None,
            Stop::TimeLimit => Some(("time limit", "time")),
            Stop::EvaluationLimit => Some(("limit on evaluations", "evaluations")),
            _ => None,
        };
        End::new(stop, limit.map(|limit| lack_at_limit(&self.chain, limit, precision, self.effort)))
    }

    /// Gives what is left of a cap on evaluations in equal parts to so many, so that threads change nothing.
    fn share_evaluations(&mut self, parts: usize) {
        let left = |most: u64| most.saturating_sub(self.effort.evaluations);
        self.plan.evaluations = self.run.goal.max_evaluations.map(|most| left(most) / parts as u64);
    }

    /// Takes every chain to the plan, or says why that was cut short.
    fn round(&mut self, executor: &mut dyn Executor) -> Result<Option<Stop>, Fault> {
        let plan = self.plan;
        let is_met = |traces: &[Trace]| traces.iter().all(|trace| plan.is_met_by(trace));
        if is_met(&self.chain.traces) {
            return Ok(None);
        }
        self.record(Stop::Unfinished).map_err(Fault::Saving)?;
        let limit =
            self.limits.deadline.map(|deadline| deadline.saturating_duration_since(self.began));
        let watch = &self.watch;
        // Every chain gets a few turns before a time limit.
        let share =
            limit.map_or(Duration::MAX, |limit| limit / (4 * self.chain.traces.len() as u32));
        let turn = if self.saves { LONG_TURN } else { SHORT_TURN }.min(share);
        #[cfg(feature = "checkpoint")]
        let save =
            self.checkpoint.as_ref().map(|file| |trace: &mut Trace, turn| file.save(trace, turn));
        let round = Round {
            has_tried: self.has_tried.into(),
            watch: Some(watch),
            #[cfg(feature = "checkpoint")]
            save: save.as_ref().map(|save| save as _),
            ..Round::new(plan, turn, self.limits.clone())
        };
        // A chain may wait long for its first turn, and is part of the work that is left.
        for trace in &mut self.chain.traces {
            round.fail_on(trace.number, watch.look(trace, trace.len(), Some(&plan)));
        }
        executor.advance(&mut self.chain.traces, &round);
        let spent = executor.is_spent(&self.chain.traces, &plan).then_some(Stop::EvaluationLimit);
        let halted = round.halted.get().copied().or(spent).filter(|_| !is_met(&self.chain.traces));
        self.has_tried = true;
        self.effort += *lock(&round.effort);
        lock(&round.fault).take().map_or(Ok(halted), Err)
    }

    /// Makes this many draws of each chain the plan, if there is room for them.
    fn aim_for(&mut self, draws: usize) -> Result<()> {
        if !self.run.watchers.discard_draws {
            if draws.saturating_mul(numbers_per_draw(&self.chain)) > MOST_VALUES {
                let remedy = "a run stores at most 32 GiB in memory; keep fewer, with `thin`";
                return Err(Error::invalid("draws", draws, remedy));
            }
            self.run.require_room_for_draws(&self.chain, draws)?;
        }
        self.plan.draws = draws;
        if let Some(provenance) = &mut self.chain.provenance {
            provenance.check_at = self.run.goal.draws.is_none().then_some(draws);
        }
        Ok(())
    }

    /// Makes room for exactly the draws of the plan. With very many columns that takes long, so a cancel ends it.
    fn reserve(&mut self) {
        for series in series(&mut self.chain.traces) {
            if self.run.watchers.discard_draws || self.limits.is_cancelled() {
                return;
            }
            series.reserve_exact(self.plan.draws - series.len());
        }
    }

    /// Notes how the run stands, in the chain and in its checkpoint.
    fn record(&mut self, stop: Stop) -> Result<()> {
        if let Some(provenance) = &mut self.chain.provenance {
            provenance.stop = stop;
            #[cfg(feature = "checkpoint")]
            if let Some(checkpoint) = &self.checkpoint {
                return checkpoint.record(provenance);
            }
        }
        Ok(())
    }
}

fn series(traces: &mut [Trace]) -> impl Iterator<Item = &mut Vec<f64>> {
    traces.iter_mut().flat_map(Trace::series_mut)
}
