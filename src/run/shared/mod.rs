//! The warm-up that all chains share: a search for modes, then pilots that tune the sampler.
//!
//! It is one sequence of steps and opens the random stream of chain 0, so it is the same in every job of
//! an array. It goes one climb or one transition at a time, and can be saved between any two.

mod guide;
mod landmarks;
mod pilots;
mod scout;
mod view;

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

pub(super) use self::guide::Guide;
pub(super) use self::landmarks::Landmarks;
use self::pilots::Pilots;
use self::scout::{Scout, forgiving};
use self::view::{View, start_at};
use super::Run;
use super::continuation::{Holds, pack, unpack};
use super::round::{Executor, Fault, REPORT, Round};
use super::worker::{Worker, guard};
use crate::density::{Counts, LogDensity, Point, Target};
use crate::diagnostics::{Itinerary, Trace};

use crate::geometry::search::Search;
use crate::geometry::{Gaussian, modes::MATTERS};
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
    density: Box<dyn LogDensity + Send + 'a>,
    rng: Generator,
    state: SharedState,
    /// The chains, once it is over.
    pub workers: Vec<Worker<'a>>,
}

#[derive(Serialize, Deserialize)]
struct SharedState {
    /// The start of chain 0.
    first: (Point, BoxedState),
    scout: Option<Scout>,
    is_searching: bool,

    /// Whether each chain warms up by itself: from a given start, or to find its own integers.
    is_alone: bool,
    pilots: Option<Pilots>,
}

impl<'a> SharedWarmup<'a> {
    pub fn new(run: &'a Run<'a>, seed: u64, first: (Point, BoxedState)) -> Self {
        let (scout, pilots) = Default::default();
        Self::with(
            run,
            seed,
            SharedState { first, scout, is_searching: true, is_alone: true, pilots },
        )
    }

    pub fn restore(run: &'a Run<'a>, seed: u64, continuation: &[u8]) -> Result<Self> {
        let (offset, state) = unpack(continuation)?;
        let mut shared = Self::with(run, seed, state);
        shared.rng.set_word_pos(offset);
        Ok(shared)
    }

    fn with(run: &'a Run<'a>, seed: u64, state: SharedState) -> Self {
        let (density, rng) = (run.density(), generator(seed, 0));
        Self { run, seed, density, rng, state, workers: Vec::new() }
    }

    pub fn first(&self) -> &(Point, BoxedState) {
        &self.state.first
    }

    fn is_over(&self) -> bool {
        !self.state.is_searching && self.state.pilots.as_ref().is_none_or(Pilots::are_tuned)
    }

    fn stream(&self, number: usize) -> Generator {
        let mut rng = generator(self.seed, number as u64);
        if number == 0 {
            rng.set_word_pos(self.rng.get_word_pos());
        }
        rng
    }

    fn counts(&self) -> Counts {
        let searched = self.state.scout.as_ref().map(|scout| scout.view.point.counts);
        searched.into_iter().chain(self.state.pilots.as_ref().map(Pilots::counts)).sum()
    }

    fn search(&mut self, round: &Round) -> Result<()> {
        let (warmup, began) = (round.plan.warmup, Instant::now());
        let Self { run, density, rng, state, .. } = self;
        let density = &mut **density;
        let Some(scout) = &mut state.scout else {
            let given = run.starts.points.as_deref().unwrap_or_default();
            let given = &given[given.len().min(1)..given.len().min(MOST_GIVEN)];
            if warmup != Some(0) && density.parameters().continuous_coordinates().next().is_some() {
                state.scout =
                    forgiving(guard(|| Scout::new(density, &state.first.0, given, rng).map(Some)))?;
            }
            state.scout.iter_mut().zip(run.guide).for_each(|(scout, guide)| scout.follow(guide));
            state.is_searching = state.scout.is_some();
            return Ok(());
        };
        if !scout.is_over(run.guide.is_some()) {
            // A short climb is finished, so that a run resumed again and again gets on.
            let must_halt = || {
                Some(Instant::now()).is_some_and(|now| now - began > REPORT && round.is_halted(now))
            };
            return scout.climb(density, &must_halt, rng);
        }
        state.is_searching = false;
        scout.require_proper(density)?;
        let Scout { view, search, .. } = scout;

        forgiving(view.with(density, |target| search.weigh(target, rng)))?;

        state.is_alone = !(run.starts.are_random() && view.is_marginal());
        let pilots = Pilots::new(scout, state.first.clone(), density, run, rng)?;
        // Lone chains need pilots only to fit the basins that have no top.
        state.pilots = Some(pilots).filter(|pilots| !state.is_alone || pilots.are_exploring());
        Ok(())
    }

    /// The places that the chains must visit, now that the pilots have shown which basins are real.
    fn landmarks(&mut self) -> Result<(Landmarks, Itinerary)> {
        let Self {
            run, density, rng, state: SharedState { scout: Some(scout), pilots, .. }, ..
        } = self
        else {
            return Ok(Default::default());
        };
        let (Scout { view, search, .. }, density) = (scout, &mut **density);
        if let Some(pilots) = pilots {
            pilots.amend(search, view, density, &run.sampler, rng)?;
        }
        let has_tails = view.is_marginal();
        let mut found = forgiving(
            view.with(density, |target| Landmarks::find(search, has_tails, target, rng)),
        )?;
        found.0.coordinates = density.parameters().continuous_coordinates().collect();
        Ok(found)
    }

    /// A chain that warms up by itself: from the user's start, or from where a climb takes its own.
    fn lone_worker(&mut self, number: usize) -> Result<Worker<'a>> {
        let (run, mut rng, density) = (self.run, self.stream(number), &mut *self.density);
        let (mut point, mut state) = run.starts.find(number, density, &run.sampler, &mut rng)?;
        if let Some(scout) = &self.state.scout {
            let position = Vec::from_iter(
                density.parameters().continuous_coordinates().map(|k| point.position()[k]),
            );
            let home = scout.search.modes.iter().position(|mode| mode.is_typical(&position));
            let mut climb = || {
                let mut view = View::new(density, &point)?;
                let entry =
                    view.with(density, |target| Search::entry_from(target, &scout.search.frame))?;
                let mut climbed = start_at(&entry, &point, density, &run.sampler, &mut rng)?;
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
        Ok(Worker::new(run, rng, point, state, None))
    }

    /// Makes the chains. Each is the same whichever others there are.
    fn hand_over(&mut self, traces: &mut [Trace], warmup: Option<usize>) -> Result<()> {
        let (landmarks, itinerary) = self.landmarks()?;
        let mut workers = Vec::new();
        for &Trace { number, .. } in &*traces {
            let mut worker = match self.state.pilots.as_ref().filter(|_| !self.state.is_alone) {
                Some(Pilots { flying, .. }) => {
                    let pilot = flying[number % flying.len()].clone();
                    let (mut point, parting) = (
                        pilot.point,
                        warmup.map_or(pilot.transitions.div_ceil(PARTING - 1), |x| x / PARTING),
                    );
                    point.counts = Counts::default();
                    Worker::new(self.run, self.stream(number), point, pilot.state, Some(parting))
                }
                None => self.lone_worker(number)?,
            };
            worker.inherit(
                landmarks.clone(),
                if number == 0 { self.counts() } else { Counts::default() },
            );
            workers.push(worker);
        }
        for (worker, trace) in workers.iter_mut().zip(traces) {
            trace.itinerary = itinerary.clone();
            worker.flush(trace);
        }
        self.workers = workers;
        Ok(())
    }

    fn report(&self, traces: &mut [Trace], round: &Round) {
        let transitions = self
            .state
            .pilots
            .as_ref()
            .filter(|_| !self.state.is_alone)
            .map_or(0, |pilots| pilots.transitions);
        traces[0].warmup_counts = self.counts();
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
                    trace.continuation =
                        guard(|| pack(Holds::Shared, &(self.rng.get_word_pos(), &self.state)))?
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

impl Executor for SharedWarmup<'_> {
    /// Goes on until the chains are made, and no further.
    fn advance(&mut self, traces: &mut [Trace], round: &Round) {
        let (number, mut saved_at, mut reported_at) =
            (traces[0].number, Instant::now(), Instant::now());
        while !self.is_over() && !round.is_halted(Instant::now()) {
            if let Some(pilots) = &mut self.state.pilots {
                let result = pilots.advance(
                    round.plan.warmup.map(|length| length - length / PARTING),
                    &mut *self.density,
                    &self.run.sampler,
                    &mut self.rng,
                );
                if let Err(source) = result {
                    self.report(traces, round);

                    return round.fail(Fault::Chain { number, source });
                }
            } else if let Err(error) = guard(|| self.search(round)) {
                return round.fail(fault(number, error));
            }
            let now = Instant::now();
            if now - reported_at >= REPORT {
                self.report(traces, round);
                reported_at = now;
            }
            if now - saved_at >= round.turn {
                self.save(traces, round, now - saved_at);
                saved_at = now;
            }
        }
        self.report(traces, round);
        if self.is_over()
            && let Err(error) = guard(|| self.hand_over(traces, round.plan.warmup))
        {
            return round.fail(fault(number, error));
        }
        self.save(traces, round, saved_at.elapsed());
    }

    fn seal(&mut self, traces: &mut [Trace]) {
        // A state that cannot be encoded costs only the chance to resume.
        self.require_sealed(traces).ok();
    }
}

/// The search by itself, which depends on no seed, and a point that has counted its evaluations. For a
/// posterior's mass it is brief, and fails if that is infinite. A peak needs no such check.
pub(super) fn search(
    run: &Run,
    density: &mut dyn LogDensity,
    is_for_mass: bool,
) -> Result<(Search, Point)> {
    let rng = &mut generator(0, 0);
    let (point, _) =
        run.starts.find(0, density, &run.sampler, rng).map_err(|error| match error {
            Error::InvalidStart { chain, cause } => Error::InvalidStart {
                chain,
                cause: cause + ". Only a run takes a start, so `sample` it",
            },
            other => other,
        })?;
    let mut scout = Scout::new(density, &point, &[], rng)?;
    while !scout.is_over(is_for_mass) {
        scout.climb(density, &|| false, rng)?;
    }
    if is_for_mass {
        scout.require_proper(density)?;
    }
    let Scout { view, search, .. } = &mut scout;
    forgiving(view.with(density, |target| search.rescale_large(target)))?;
    Ok((scout.search, scout.view.point))
}

/// For each mode that matters, and for the best point: its values, and then those a spread to either side.
pub(super) fn peaks(run: &Run, density: &mut dyn LogDensity) -> Result<Vec<Vec<Vec<f64>>>> {
    guard(|| {
        let (search, mut point) = search(run, density, false)?;
        let mut position = point.position().to_vec();
        let least = search.log_mass().unwrap_or(0.0) + MATTERS.ln();
        let modes = search
            .modes
            .iter()
            .filter(|mode| mode.log_mass() > least)
            .map(|mode| (mode.centre(), &mode.gaussian));
        let target = &mut Target::new(density, &mut point);
        let around = |(centre, gaussian): (&[f64], &Gaussian)| {
            let spreads = gaussian.spreads();
            Vec::from([0.0, -1.0, 1.0].map(|side| {
                let coordinates =
                    target.parameters().continuous_coordinates().zip(centre).zip(&spreads);
                coordinates.for_each(|((k, u), spread)| position[k] = u + side * spread);
                target.values_at(&position)
            }))
        };
        Ok(modes.chain([(&search.base.position[..], &search.frame)]).map(around).collect())
    })
}

/// What an error means before there are any chains. `number` is that of the first.
fn fault(number: usize, error: Error) -> Fault {
    match error {
        Error::Improper { .. } | Error::InvalidStart { .. } => Fault::Target(error),
        source => Fault::Chain { number, source },
    }
}
