//! The warm-up that all chains share: a search for modes, pilots that tune the sampler, and a check that it mixes.
//!
//! It is one sequence of steps and opens the random stream of chain 0, so it is the same in every job of
//! an array. It goes one climb or one transition at a time, and can be saved at any evaluation.

mod alone;
mod chain_starts;
mod misreading;
mod mixing_check;
mod mode_search;
mod pilots;
mod stages;
mod view;

use std::time::Duration;

pub(super) use self::alone::{peaks, search};
use self::chain_starts::Chains;
use self::misreading::with_likely_slip;
use self::stages::{Context, SharedState};
use super::continuation::{Holds, pack, unpack};
use super::journal::{Journal, Journalled};
use super::rewind::{Rewinder, Steps};
use super::round::{Executor, Fault, Round};
use super::round_plan::RoundPlan;
use super::settings::Run;
use super::worker::Worker;
use crate::control::clock::Instant;
use crate::control::{REPORT, guard};
use crate::density::{LogDensity, Point};
use crate::diagnostics::Trace;
use crate::math::stream::generator;
use crate::sampler::compose::BoxedState;
use crate::{Error, Generator, Result};

pub(super) struct SharedWarmup<'a> {
    run: &'a Run<'a>,
    seed: u64,
    density: Journalled<'a>,
    state: SharedState,
    rng: Generator,
    /// The chains, once it is over.
    pub workers: Vec<Worker<'a>>,
}

impl<'a> SharedWarmup<'a> {
    pub fn new(run: &'a Run<'a>, seed: u64, first: (Point, BoxedState)) -> Self {
        Self::with(run, seed, SharedState::new(run, first), Journal::default())
    }

    pub fn restore(run: &'a Run<'a>, seed: u64, continuation: &[u8]) -> Result<Self> {
        let (offset, state, journal) = unpack(continuation)?;
        let mut shared = Self::with(run, seed, state, journal);
        shared.rng.set_word_pos(offset);
        Ok(shared)
    }

    fn with(run: &'a Run<'a>, seed: u64, state: SharedState, journal: Journal) -> Self {
        let density = Journalled::new(run.density(&state.centres), journal);
        Self { run, seed, density, state, rng: generator(seed, 0), workers: Vec::new() }
    }

    pub fn is_new(&self) -> bool {
        self.state.steps == 0
    }

    pub fn first(&self) -> &(Point, BoxedState) {
        &self.state.first
    }

    pub fn centres(&self) -> &[f64] {
        &self.state.centres
    }

    /// Makes one climb or one transition, or at the end the chains with these numbers.
    fn step(&mut self, round: &Round, numbers: &[usize]) -> Result<Option<Chains<'a>>> {
        let Self { run, seed, density, state, rng, .. } = self;
        let density: &mut dyn LogDensity = if round.can_abandon() || density.has_entries() {
            density.begin_step(state.steps)
        } else {
            &mut *density.density
        };
        let mut context = Context { run, seed: *seed, warmup: round.plan.warmup, density, rng };
        let chains = state.step(&mut context, numbers)?;
        if chains.is_none() {
            self.density.end_step();
        }
        Ok(chains)
    }

    fn report(&self, traces: &mut [Trace], round: &Round) {
        let transitions = self.state.transitions();
        traces[0].warmup_counts = self.state.counts();
        for trace in traces {
            trace.warmup = transitions;
            round.watch.inspect(|watch| {
                round.fail_on(trace.number, watch.look(trace, 0, Some(&round.plan)))
            });
        }
    }

    /// Gives each trace what the run would continue from.
    pub fn require_sealed(&self, traces: &mut [Trace]) -> Result<()> {
        for (index, trace) in traces.iter_mut().enumerate() {
            trace.continuation.clear();
            match self.workers.get(index) {
                Some(worker) => worker.seal(trace)?,
                None if index > 0 => trace.continuation = pack(Holds::Nothing, &())?,
                None => {
                    let whole = (self.rng.get_word_pos(), &self.state, &self.density.journal);
                    trace.continuation = guard(|| pack(Holds::Shared, &whole))?
                }
            }
        }
        Ok(())
    }

    /// Saves the first trace last, as the others count only once it holds a chain.
    fn save(&mut self, traces: &mut [Trace], round: &Round, turn: Duration) {
        if round.save.is_some() {
            self.seal(traces);
            traces.iter_mut().rev().for_each(|trace| round.save(trace, turn));
        }
    }
}

impl<'a> Steps<'a> for SharedWarmup<'a> {
    /// With the generator's position.
    type Copy = (SharedState, u128);

    fn copy(&self) -> Self::Copy {
        (self.state.clone(), self.rng.get_word_pos())
    }

    fn rewind_to(&mut self, (state, offset): Self::Copy) {
        self.state = state;
        self.rng.set_word_pos(offset);
    }

    fn density(&mut self) -> &mut Journalled<'a> {
        &mut self.density
    }
}

impl Executor for SharedWarmup<'_> {
    /// Goes on until the chains are made, and no further.
    fn advance(&mut self, traces: &mut [Trace], round: &Round) {
        let numbers = Vec::from_iter(traces.iter().map(|trace| trace.number));
        let mut rewinder = Rewinder::default();
        let mut now = Instant::now();
        let (mut saved_at, mut reported_at) = (now, now);
        let mut chains = None;
        while chains.is_none() && !round.is_halted(now) && !self.density.is_spent {
            let was_centring_angles = self.state.is_centring_angles();
            let is_tuning = self.state.is_tuning();
            let step = |shared: &mut Self| shared.step(round, &numbers);
            match rewinder.attempt(self, round, (now, saved_at + round.turn), step) {
                Some(Ok(made)) => chains = made,
                Some(Err(error)) => {
                    self.report(traces, round);
                    let error = with_likely_slip(error, &mut self.density, &self.state.first.0);
                    return round.fail(fault(numbers[0], error, is_tuning));
                }
                None => {}
            }
            if was_centring_angles && !self.state.is_centring_angles() {
                self.density.density = self.run.density(&self.state.centres);
                rewinder.expire();
            }
            now = Instant::now();
            if now - reported_at >= REPORT {
                self.report(traces, round);
                reported_at = now;
            }
            if chains.is_none() && now - saved_at >= round.turn {
                self.save(traces, round, now - saved_at);
                now = Instant::now();
                saved_at = now;
            }
        }
        self.report(traces, round);
        if let Some(Chains { workers, visit_counts, warmup_draws }) = chains {
            self.workers = workers;
            for ((worker, trace), rows) in
                self.workers.iter_mut().zip(&mut *traces).zip(warmup_draws)
            {
                trace.warmup_draws = rows;
                trace.visit_counts = visit_counts.clone();
                worker.mark_relabelled(&mut trace.tuning);
                if worker.tunes_itself() {
                    trace.warmup = 0;
                }
                worker.flush(trace);
            }
        }
        self.save(traces, round, saved_at.elapsed());
    }

    fn is_spent(&self, _: &[Trace], _: &RoundPlan) -> bool {
        self.density.is_spent
    }

    fn seal(&mut self, traces: &mut [Trace]) {
        // A state that cannot be encoded costs only the chance to resume.
        self.require_sealed(traces).ok();
    }
}

/// What an error means before there are any chains. `number` is that of the first.
fn fault(number: usize, error: Error, is_of_pilot: bool) -> Fault {
    match error {
        Error::Improper { .. } | Error::InvalidStart { .. } | Error::NoisyDensity { .. }
            if !is_of_pilot =>
        {
            Fault::Target(error)
        }
        source => Fault::Chain { number, source },
    }
}
