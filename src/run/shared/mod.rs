//! The warm-up that all chains share: a search for modes, then pilots that tune the sampler.
//!
//! It is one sequence of steps and opens the random stream of chain 0, so it is the same in every job of
//! an array. It goes one climb or one transition at a time, and can be saved at any evaluation.

mod alone;
mod guide;
mod landmarks;
mod misreading;
mod pilots;
mod scout;
mod view;

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use self::alone::peaks_of;
pub(super) use self::alone::{peaks, search};
pub(super) use self::guide::Guide;
pub(super) use self::landmarks::Landmarks;
use self::misreading::with_likely_slip;
use self::pilots::Pilots;
use self::scout::{Scout, forgiving};
use self::view::{View, start_at};
use super::Run;
use super::centre_angles::{angles, centres};
use super::continuation::{Holds, pack, unpack};
use super::journal::{Journal, Journalled};
use super::rewind::{Rewinder, Steps};
use super::round::{Executor, Fault, Round};
use super::worker::Worker;
use crate::control::{REPORT, guard};
use crate::density::{Counts, LogDensity, Point, Target};
use crate::diagnostics::{Itinerary, Trace};
use crate::geometry::search::Search;
use crate::math::stream::generator;
use crate::sampler::Sampler;
use crate::sampler::compose::BoxedState;
use crate::{Error, Generator, Result};

/// For this share of warm-up, at its end, each chain goes its own way from where its pilot was.
const PARTING: usize = 9;
/// The most starts of the user's that the search climbs from.
const MOST_GIVEN: usize = 16;

pub(super) struct SharedWarmup<'a> {
    run: &'a Run<'a>,
    seed: u64,
    density: Journalled<'a>,
    state: SharedState,
    rng: Generator,
    /// The chains, once it is over.
    pub workers: Vec<Worker<'a>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SharedState {
    phase: Phase,
    /// The steps made so far.
    steps: u64,
    /// The start of chain 0.
    first: (Point, BoxedState),
    /// The middle of each angle's turn, once that is chosen.
    centres: Vec<f64>,
    scout: Option<Scout>,
    /// Whether each chain warms up by itself: from a given start, or to find its own integers.
    is_alone: bool,
    pilots: Option<Pilots>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Phase {
    /// A brief search for where to cut the circle of each angle.
    Angles,
    Search,
    Pilots,
}

/// What the last step gives.
type Chains<'a> = (Vec<Worker<'a>>, Itinerary);

impl<'a> SharedWarmup<'a> {
    pub fn new(run: &'a Run<'a>, seed: u64, first: (Point, BoxedState)) -> Self {
        let has_angles = !angles(run.target.copy().parameters()).is_empty();
        let state = SharedState {
            phase: if has_angles { Phase::Angles } else { Phase::Search },
            steps: 0,
            first,
            centres: Vec::new(),
            scout: None,
            is_alone: true,
            pilots: None,
        };
        Self::with(run, seed, state, Journal::default())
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

    /// Makes one climb or one transition of a pilot, or at the end the chains with these numbers.
    fn step(&mut self, round: &Round, numbers: &[usize]) -> Result<Option<Chains<'a>>> {
        let Self { run, seed, density, state, rng, .. } = self;
        let (run, warmup) = (*run, round.plan.warmup);
        let density: &mut dyn LogDensity = if round.can_abandon() || density.has_entries() {
            density.begin_step(state.steps)
        } else {
            &mut *density.density
        };
        state.steps += 1;
        match (state.phase, &mut state.pilots) {
            (Phase::Angles, _) => state.centre_angles(run, *seed, density, rng)?,
            (Phase::Search, _) => state.search(run, warmup, density, rng)?,
            (Phase::Pilots, Some(pilots)) if !pilots.are_tuned() => {
                let length = warmup.map(|length| length - length / PARTING);
                pilots.advance(length, density, &run.sampler, rng)?;
            }
            (Phase::Pilots, _) => {
                return state.hand_over(run, (*seed, warmup), numbers, density, rng).map(Some);
            }
        }
        self.density.end_step();
        Ok(None)
    }

    fn report(&self, traces: &mut [Trace], round: &Round) {
        let transitions = self
            .state
            .pilots
            .as_ref()
            .filter(|_| !self.state.is_alone)
            .map_or(0, |pilots| pilots.transitions);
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

impl SharedState {
    fn counts(&self) -> Counts {
        let searched = self.scout.as_ref().map(|scout| scout.view.point.counts);
        searched.into_iter().chain(self.pilots.as_ref().map(Pilots::counts)).sum()
    }

    fn new_scout(
        &self,
        run: &Run,
        density: &mut dyn LogDensity,
        rng: &mut Generator,
    ) -> Result<Option<Scout>> {
        let given = run.starts.points.as_deref().unwrap_or_default();
        let others = &given[given.len().min(1)..given.len().min(MOST_GIVEN)];
        forgiving(guard(|| Scout::new(density, &self.first.0, others, rng).map(Some)))
    }

    fn centre_angles(
        &mut self,
        run: &Run,
        seed: u64,
        density: &mut dyn LogDensity,
        rng: &mut Generator,
    ) -> Result<()> {
        match &mut self.scout {
            None => {
                self.scout = self.new_scout(run, density, rng)?;
                if self.scout.is_none() {
                    self.phase = Phase::Search;
                }
            }
            Some(scout) if !scout.is_over(true) => scout.climb(density, rng)?,
            Some(Scout { view, search, .. }) => {
                let peaks = peaks_of(search, &mut Target::new(density, &mut view.point));
                self.centres = centres(density.parameters(), &peaks);
                let turned = &mut *run.density(&self.centres);
                self.first = run.starts.find(0, turned, &run.sampler, &mut generator(seed, 0))?;
                self.first.0.counts += view.point.counts;
                self.scout = None;
                self.phase = Phase::Search;
            }
        }
        Ok(())
    }

    fn search(
        &mut self,
        run: &Run,
        warmup: Option<usize>,
        density: &mut dyn LogDensity,
        rng: &mut Generator,
    ) -> Result<()> {
        let Some(scout) = &mut self.scout else {
            if warmup != Some(0) && density.parameters().continuous_coordinates().next().is_some() {
                self.scout = self.new_scout(run, density, rng)?;
            }
            match (&mut self.scout, run.guide) {
                (Some(scout), Some(guide)) => scout.follow(guide),
                (Some(_), None) => {}
                (None, _) => self.phase = Phase::Pilots,
            }
            return Ok(());
        };
        if !scout.is_over(run.guide.is_some()) {
            return scout.climb(density, rng);
        }
        scout.require_proper(density)?;
        let Scout { view, search, .. } = scout;
        forgiving(view.with(density, |target| search.weigh(target, rng)))?;
        self.is_alone = !(run.starts.are_random() && view.is_marginal());
        let pilots = Pilots::new(scout, self.first.clone(), density, run, rng)?;
        // Lone chains need pilots only to fit the basins that have no top.
        self.pilots = Some(pilots).filter(|pilots| !self.is_alone || pilots.are_exploring());
        self.phase = Phase::Pilots;
        Ok(())
    }

    /// The places that the chains must visit, now that the pilots have shown which basins are real.
    fn landmarks(
        &mut self,
        run: &Run,
        density: &mut dyn LogDensity,
        rng: &mut Generator,
    ) -> Result<(Landmarks, Itinerary)> {
        let Some(Scout { view, search, .. }) = &mut self.scout else {
            return Ok(Default::default());
        };
        if let Some(pilots) = &mut self.pilots {
            pilots.amend(search, view, density, &run.sampler, rng)?;
        }
        let has_tails = view.is_marginal();
        let mut found = forgiving(
            view.with(density, |target| Landmarks::find(search, has_tails, target, rng)),
        )?;
        found.0.coordinates = density.parameters().continuous_coordinates().collect();
        Ok(found)
    }

    /// The start of a chain that warms up by itself: the user's, or where a climb takes its own.
    fn lone_start(
        &self,
        run: &Run,
        number: usize,
        density: &mut dyn LogDensity,
        rng: &mut Generator,
    ) -> Result<(Point, BoxedState)> {
        let (mut point, mut state) = run.starts.find(number, density, &run.sampler, rng)?;
        if let Some(scout) = &self.scout {
            let position = Vec::from_iter(
                density.parameters().continuous_coordinates().map(|k| point.position()[k]),
            );
            let home = scout.search.modes.iter().position(|mode| mode.is_typical(&position));
            let mut climb = || {
                let mut view = View::new(density, &point)?;
                let entry =
                    view.with(density, |target| Search::entry_from(target, &scout.search.frame))?;
                let mut climbed = start_at(&entry, &point, density, &run.sampler, rng)?;
                climbed.0.counts += view.point.counts;
                Ok(climbed)
            };
            if let Some(Ok(climbed)) = run.starts.are_random().then(|| guard(&mut climb)) {
                (point, state) = climbed;
            }
            run.sampler.adopt(
                &mut state,
                &scout.search.findings(home.filter(|_| scout.view.is_marginal())),
            );
        }
        Ok((point, state))
    }

    /// Makes the chains. Each is the same whichever others there are.
    fn hand_over<'a>(
        &mut self,
        run: &'a Run<'a>,
        (seed, warmup): (u64, Option<usize>),
        numbers: &[usize],
        density: &mut dyn LogDensity,
        rng: &mut Generator,
    ) -> Result<Chains<'a>> {
        let (landmarks, itinerary) = self.landmarks(run, density, rng)?;
        let mut workers = Vec::new();
        for &number in numbers {
            // Chain 0 goes on with the stream that the shared warm-up has opened.
            let mut stream = generator(seed, number as u64);
            if number == 0 {
                stream.set_word_pos(rng.get_word_pos());
            }
            let (point, state, parting) = match self.pilots.as_ref().filter(|_| !self.is_alone) {
                Some(Pilots { flying, .. }) => {
                    let mut pilot = flying[number % flying.len()].clone();
                    pilot.point.counts = Counts::default();
                    let parting =
                        warmup.map_or(pilot.transitions.div_ceil(PARTING - 1), |x| x / PARTING);
                    (pilot.point, pilot.state, Some(parting))
                }
                None => {
                    let (point, state) = self.lone_start(run, number, density, &mut stream)?;
                    (point, state, None)
                }
            };
            let mut worker = Worker::new(run, &self.centres, stream, point, state, parting);
            let counts = if number == 0 { self.counts() } else { Counts::default() };
            worker.inherit(landmarks.clone(), counts);
            workers.push(worker);
        }
        Ok((workers, itinerary))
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
        while chains.is_none() && !round.is_halted(now) {
            let phase = self.state.phase;
            let is_tuning = self.state.pilots.as_ref().is_some_and(|pilots| !pilots.are_tuned());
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
            if phase == Phase::Angles && self.state.phase != phase {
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
        if let Some((workers, itinerary)) = chains {
            self.workers = workers;
            for (worker, trace) in self.workers.iter_mut().zip(&mut *traces) {
                trace.itinerary = itinerary.clone();
                worker.flush(trace);
            }
        }
        self.save(traces, round, saved_at.elapsed());
    }

    fn seal(&mut self, traces: &mut [Trace]) {
        // A state that cannot be encoded costs only the chance to resume.
        self.require_sealed(traces).ok();
    }
}

/// What an error means before there are any chains. `number` is that of the first.
fn fault(number: usize, error: Error, is_of_pilot: bool) -> Fault {
    match error {
        Error::Improper { .. } | Error::InvalidStart { .. } if !is_of_pilot => Fault::Target(error),
        source => Fault::Chain { number, source },
    }
}
