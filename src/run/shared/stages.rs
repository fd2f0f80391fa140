//! The stages of the shared warm-up, and what leads from each to the next.

use serde::{Deserialize, Serialize};

use super::alone::peaks_of;
use super::mixing_check::{CHAINS, FIRST_ROUND, MixingCheck, Verdict};
use super::mode_search::{ModeSearch, ignore_errors};
use super::pilots::{Pilot, Pilots, lag_margin, near};
use super::view::{View, continuous_part, start_at};
use crate::control::guard;
use crate::density::{Counts, LogDensity, Point, Target};
use crate::diagnostics::VisitCounts;
use crate::geometry::ascent::Ascent;
use crate::geometry::modes::nearest;
use crate::geometry::search::Search;
use crate::math::optimise::Candidate;
use crate::math::stream::generator;
use crate::run::Run;
use crate::run::centre_angles::{angles, centres};
use crate::run::regions::RegionsToVisit;
use crate::run::worker::Worker;
use crate::sampler::Sampler;
use crate::sampler::compose::BoxedState;
use crate::{Generator, Result};

/// The pilots leave one part in so many of a set warm-up. The check takes up to half of that, and the chains the rest.
const LAST_PARTS: usize = 9;
/// The most starts of the user's that the search climbs from.
const MOST_GIVEN: usize = 16;
/// The transitions of each chain in the first check. Chains that do not mix in so many need over ten times the usual run.
const LONGEST_CHECK: usize = 256;
/// Each costs about three times the last, and has twice as long to mix.
const MOST_ATTEMPTS: u32 = 3;

/// What a step works with.
pub(in crate::run) struct Context<'a, 'step> {
    pub run: &'a Run<'a>,
    pub seed: u64,
    /// The length that the user has set.
    pub warmup: Option<usize>,
    pub density: &'step mut dyn LogDensity,
    pub rng: &'step mut Generator,
}

/// What the last step gives.
pub(in crate::run) struct Chains<'a> {
    pub workers: Vec<Worker<'a>>,
    pub visit_counts: VisitCounts,
}

/// What a chain begins with.
struct Start {
    point: Point,
    state: BoxedState,
    /// The plain transitions before its draws count, or `None` if it must tune itself.
    decorrelation_steps: Option<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::run) struct SharedState {
    stage: Stage,
    /// The steps made so far.
    pub steps: u64,
    /// The start of chain 0.
    pub first: (Point, BoxedState),
    /// The middle of each angle's turn, once that is chosen.
    pub centres: Vec<f64>,
    mode_search: Option<ModeSearch>,
    /// Whether each chain warms up by itself: from a given start, or to find its own integers.
    is_alone: bool,
    pilots: Option<Pilots>,
    check: Option<MixingCheck>,
    earlier: EarlierAttempts,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Stage {
    /// A brief search for where to cut the circle of each angle.
    Angles,
    Search,
    Pilots,
    Check,
    Over,
}

/// The attempts whose chains did not mix.
#[derive(Clone, Default, Serialize, Deserialize)]
struct EarlierAttempts {
    count: u32,
    transitions: usize,
    counts: Counts,
    /// The check of the one whose effective draws were cheapest.
    best: Option<MixingCheck>,
    /// Where the last one left the chains that are not the new pilot.
    points: Vec<Point>,
}

impl SharedState {
    pub fn new(run: &Run, first: (Point, BoxedState)) -> Self {
        let has_angles = !angles(run.target.copy().parameters()).is_empty();
        Self {
            stage: if has_angles { Stage::Angles } else { Stage::Search },
            steps: 0,
            first,
            centres: Vec::new(),
            mode_search: None,
            is_alone: true,
            pilots: None,
            check: None,
            earlier: EarlierAttempts::default(),
        }
    }

    pub fn is_centring_angles(&self) -> bool {
        self.stage == Stage::Angles
    }

    /// Whether the next step is one of the sampler's.
    pub fn is_tuning(&self) -> bool {
        self.stage == Stage::Check || self.pilots.as_ref().is_some_and(|pilots| !pilots.are_tuned())
    }

    pub fn counts(&self) -> Counts {
        let mut counts = self.earlier.counts;
        if let Some(mode_search) = &self.mode_search {
            counts += mode_search.view.point.counts;
        }
        if let Some(pilots) = &self.pilots {
            counts += pilots.counts();
        }
        if let Some(check) = &self.check {
            counts += check.counts();
        }
        counts
    }

    /// Those that each chain will have behind it.
    pub fn transitions(&self) -> usize {
        if self.is_alone {
            return 0;
        }
        let of_pilots = self.pilots.as_ref().map_or(0, |pilots| pilots.transitions);
        let of_check = self.check.as_ref().map_or(0, |check| check.transitions);
        self.earlier.transitions + of_pilots + of_check
    }

    /// Makes one climb or one transition, or at the end the chains with these numbers.
    pub fn step<'a>(
        &mut self,
        context: &mut Context<'a, '_>,
        numbers: &[usize],
    ) -> Result<Option<Chains<'a>>> {
        self.steps += 1;
        match self.stage {
            Stage::Angles => self.centre_angles(context)?,
            Stage::Search => self.search(context)?,
            Stage::Pilots => self.tune(context)?,
            Stage::Check => self.check_mixing(context)?,
            Stage::Over => return self.make_chains(context, numbers).map(Some),
        }
        Ok(None)
    }

    fn new_search(&self, context: &mut Context) -> Result<Option<ModeSearch>> {
        let given = context.run.starts.points.as_deref().unwrap_or_default();
        let others = &given[given.len().min(1)..given.len().min(MOST_GIVEN)];
        let new = || ModeSearch::new(context.density, &self.first.0, others, context.rng).map(Some);
        ignore_errors(guard(new))
    }

    fn centre_angles(&mut self, context: &mut Context) -> Result<()> {
        match &mut self.mode_search {
            None => {
                self.mode_search = self.new_search(context)?;
                if self.mode_search.is_none() {
                    self.stage = Stage::Search;
                }
            }
            Some(mode_search) if !mode_search.is_over(true) => {
                mode_search.climb(context.density, context.rng)?;
            }
            Some(ModeSearch { view, search, .. }) => {
                let Context { run, seed, density, .. } = context;
                let peaks = peaks_of(search, &mut Target::new(*density, &mut view.point));
                self.centres = centres(density.parameters(), &peaks);
                let turned = &mut *run.density(&self.centres);
                self.first = run.starts.find(0, turned, &run.sampler, &mut generator(*seed, 0))?;
                self.first.0.counts += view.point.counts;
                self.mode_search = None;
                self.stage = Stage::Search;
            }
        }
        Ok(())
    }

    fn search(&mut self, context: &mut Context) -> Result<()> {
        let run = context.run;
        let Some(mode_search) = &mut self.mode_search else {
            let is_continuous =
                context.density.parameters().continuous_coordinates().next().is_some();
            if context.warmup != Some(0) && is_continuous {
                self.mode_search = self.new_search(context)?;
            }
            match (&mut self.mode_search, run.warm_start) {
                (Some(mode_search), Some(warm_start)) => mode_search.follow(warm_start),
                (Some(_), None) => {}
                (None, _) => self.stage = Stage::Over,
            }
            return Ok(());
        };
        let Context { density, rng, .. } = context;
        if !mode_search.is_over(run.warm_start.is_some()) {
            return mode_search.climb(*density, rng);
        }
        mode_search.require_proper(*density)?;
        let ModeSearch { view, search, .. } = mode_search;
        ignore_errors(view.with(*density, |target| search.weigh(target, rng)))?;
        self.is_alone = !(run.starts.are_random() && view.is_marginal());
        let pilots = Pilots::new(mode_search, self.first.clone(), 0, *density, run, rng)?;
        // Lone chains need pilots only to fit the basins that have no top.
        if self.is_alone && !pilots.are_exploring() {
            self.stage = Stage::Over;
        } else {
            self.pilots = Some(pilots);
            self.stage = Stage::Pilots;
        }
        Ok(())
    }

    fn tune(&mut self, Context { run, warmup, density, rng, .. }: &mut Context) -> Result<()> {
        let (Some(pilots), Some(mode_search)) = (&mut self.pilots, &mut self.mode_search) else {
            unreachable!("the search has made both");
        };
        if !pilots.are_tuned() {
            let length = warmup.map(|length| length - length / LAST_PARTS);
            return pilots.advance(length, *density, &run.sampler, rng);
        }
        pilots.amend(mode_search, *density, &run.sampler, rng)?;
        let longest = match warmup {
            Some(length) => *length / LAST_PARTS / 2,
            // A sampler that was slow to tune is slow to forget a start.
            None => (LONGEST_CHECK << self.earlier.count).max(pilots.transitions / 2),
        };
        // It takes two rounds to judge anything.
        if self.is_alone || longest < 3 * FIRST_ROUND {
            self.stage = Stage::Over;
        } else {
            self.check = Some(MixingCheck::new(
                pilots.active.iter().map(|pilot| (&pilot.point, &pilot.state)),
                longest,
            ));
            self.stage = Stage::Check;
        }
        Ok(())
    }

    fn check_mixing(&mut self, context: &mut Context) -> Result<()> {
        let (Some(check), Some(pilots), Some(mode_search)) =
            (&mut self.check, &self.pilots, &mut self.mode_search)
        else {
            unreachable!("the earlier stages have made them");
        };
        let run = context.run;
        if let Some(pilot) = check.lacking() {
            let point = match self.earlier.points.pop() {
                Some(point) => Some(point),
                None => {
                    let pilot = &pilots.active[pilot];
                    guard(|| dispersed_start(mode_search, pilot, context)).ok().flatten()
                }
            };
            check.add(point, mode_search.search.findings(None), &run.sampler);
            return Ok(());
        }
        let Some(verdict) = check.verdict else {
            return check.advance(context.density, &run.sampler, context.rng);
        };
        let may_retry = run.retries_warmup
            && context.warmup.is_none()
            && self.earlier.count + 1 < MOST_ATTEMPTS;
        let has_strays = check.strays.iter().any(Option::is_some);
        self.stage = Stage::Over;
        if may_retry && (verdict == Verdict::NotMixed || has_strays) {
            let has_new_modes =
                mode_search.look_from(&check.points(), context.density, context.rng)?;
            if has_new_modes || verdict == Verdict::NotMixed {
                self.try_again(has_new_modes, context)?;
            }
        }
        Ok(())
    }

    /// Tunes anew, with more effort.
    fn try_again(
        &mut self,
        has_new_modes: bool,
        Context { run, density, rng, .. }: &mut Context,
    ) -> Result<()> {
        let (Some(pilots), Some(check), Some(mode_search)) =
            (self.pilots.take(), self.check.take(), &mut self.mode_search)
        else {
            unreachable!("an attempt has been made");
        };
        let earlier = &mut self.earlier;
        earlier.count += 1;
        earlier.transitions += pilots.transitions + check.transitions;
        earlier.counts += pilots.counts();
        earlier.counts += check.counts();
        earlier.points = check.points();
        for point in &mut earlier.points {
            point.counts = Counts::default();
        }
        let mut point = earlier.points.remove(0);
        let state = guard(|| run.sampler.start(&mut Target::new(*density, &mut point), rng))?;
        let start = (point, state);
        if has_new_modes {
            // The earlier attempts had no jumps to them, so it does not matter how cheap they were.
            earlier.best = None;
            self.pilots = Some(Pilots::new(mode_search, start, earlier.count, *density, run, rng)?);
        } else {
            if earlier.best.as_ref().is_none_or(|best| check.is_cheaper_than(best)) {
                earlier.best = Some(check);
            }
            let pilot = Pilot::new(start, None, earlier.count, &mode_search.search, run);
            self.pilots = Some(Pilots::alone(pilot));
        }
        self.stage = Stage::Pilots;
        Ok(())
    }

    /// The places that the chains must visit, now that the pilots have shown which basins are real.
    fn regions(
        &mut self,
        Context { density, rng, .. }: &mut Context,
    ) -> Result<(RegionsToVisit, VisitCounts)> {
        let Some(ModeSearch { view, search, .. }) = &mut self.mode_search else {
            return Ok(Default::default());
        };
        let has_tails = view.is_marginal();
        let (mut regions, visit_counts) = ignore_errors(
            view.with(*density, |target| RegionsToVisit::find(search, has_tails, target, rng)),
        )?;
        regions.coordinates = density.parameters().continuous_coordinates().collect();
        Ok((regions, visit_counts))
    }

    /// The start of a chain that warms up by itself: the user's, or where a climb takes its own.
    fn lone_start(
        &self,
        number: usize,
        run: &Run,
        density: &mut dyn LogDensity,
        rng: &mut Generator,
    ) -> Result<Start> {
        let (mut point, mut state) = run.starts.find(number, density, &run.sampler, rng)?;
        if let Some(ModeSearch { view, search, .. }) = &self.mode_search {
            let position = continuous_part(&point, density);
            let mut home = None;
            if view.is_marginal() {
                home = search.modes.iter().position(|mode| mode.is_typical(&position));
            }
            if run.starts.are_random()
                && let Ok(start) = guard(|| climbed(&point, search, run, density, rng))
            {
                (point, state) = start;
            }
            run.sampler.adopt(&mut state, &search.findings(home));
        }
        Ok(Start { point, state, decorrelation_steps: None })
    }

    /// The check of the attempt whose effective draws were cheapest.
    fn best_check(&self) -> Option<&MixingCheck> {
        let last = self.check.as_ref()?;
        match &self.earlier.best {
            Some(best) if best.is_cheaper_than(last) => Some(best),
            _ => Some(last),
        }
    }

    fn start_of(&self, number: usize, context: &mut Context, rng: &mut Generator) -> Result<Start> {
        let run = context.run;
        let (Some(pilots), Some(mode_search), false) =
            (&self.pilots, &self.mode_search, self.is_alone)
        else {
            return self.lone_start(number, run, context.density, rng);
        };
        let pilot = &pilots.active[number % pilots.active.len()];
        let (mut point, mut state) = (&pilot.point, &pilot.state);
        let mut steps = 0;
        if let Some(check) = self.best_check() {
            // A stray tunes itself. It then leaves a place of little mass, and stays in a real mode, which R-hat shows.
            if let Some(stray) = &check.strays[number % CHAINS] {
                let mut point = stray.clone();
                let target = &mut Target::new(context.density, &mut point);
                let mut state = guard(|| run.sampler.start(target, rng))?;
                run.sampler.adopt(&mut state, &mode_search.search.findings(None));
                return Ok(Start { point, state, decorrelation_steps: None });
            }
            let chain = &check.chains[number % CHAINS];
            (point, state) = (&chain.point, &chain.state);
            // A chain that shares its start with another must first move away from it.
            if number >= CHAINS || check.is_copy(number) {
                steps = check.transitions;
            }
        }
        if let Some(length) = context.warmup {
            steps = length - self.transitions();
        }
        let mut point = point.clone();
        point.counts = Counts::default();
        Ok(Start { point, state: state.clone(), decorrelation_steps: Some(steps) })
    }

    /// Each chain is the same whichever others there are.
    fn make_chains<'a>(
        &mut self,
        context: &mut Context<'a, '_>,
        numbers: &[usize],
    ) -> Result<Chains<'a>> {
        let (regions, visit_counts) = self.regions(context)?;
        let run = context.run;
        let mut workers = Vec::new();
        for &number in numbers {
            // Chain 0 goes on with the stream that the shared warm-up has opened.
            let mut stream = generator(context.seed, number as u64);
            if number == 0 {
                stream.set_word_pos(context.rng.get_word_pos());
            }
            let Start { point, state, decorrelation_steps } =
                self.start_of(number, context, &mut stream)?;
            let mut worker =
                Worker::new(run, &self.centres, stream, point, state, decorrelation_steps);
            let counts = if number == 0 { self.counts() } else { Counts::default() };
            worker.inherit(regions.clone(), counts);
            workers.push(worker);
        }
        Ok(Chains { workers, visit_counts })
    }
}

/// A start that owes nothing to the pilot's path. `None` if it has ended in a place of no mass.
///
/// Where the search has fitted modes, its many climbs from dispersed starts have shown where chains can end up, and
/// this is a draw near the pilot's mode. Elsewhere a random start climbs until it is as high as the pilot.
fn dispersed_start(
    mode_search: &mut ModeSearch,
    pilot: &Pilot,
    Context { run, density, rng, .. }: &mut Context,
) -> Result<Option<Point>> {
    let position = if mode_search.search.modes.is_empty() {
        let (random, _) = run.starts.find(0, *density, &run.sampler, rng)?;
        let start = continuous_part(&random, *density);
        let frame = pilot.shape(start.len()).unwrap_or_else(|| mode_search.search.frame.clone());
        let own = continuous_part(&pilot.point, *density);
        let level = mode_search.view.with(*density, |target| target.log_density(&own))?;
        let end = mode_search.sparing_solves(*density, |this, density| {
            this.view.with(density, |target| {
                let value = target.log_density(&start)?;
                let mut ascent = Ascent::new(Candidate { position: start, value });
                ascent.climb(target, &frame, &mut |ascent| ascent.best.value > level)?;
                Ok(ascent.best)
            })
        })?;
        if end.value < level - lag_margin(&pilot.point) {
            return Ok(None);
        }
        end.position
    } else {
        let ModeSearch { view, search, .. } = mode_search;
        let own = nearest(&search.modes, &continuous_part(&pilot.point, *density));
        view.with(*density, |target| near(&search.modes[own], target, rng))?
    };
    let (point, _) = start_at(&position, &pilot.point, *density, &run.sampler, rng)?;
    Ok(Some(point))
}

/// A chain at the place where a climb from `point` first gains as little as a chain's steps would.
fn climbed(
    point: &Point,
    search: &Search,
    run: &Run,
    density: &mut dyn LogDensity,
    rng: &mut Generator,
) -> Result<(Point, BoxedState)> {
    let mut view = View::new(density, point)?;
    let entry = view.with(density, |target| Search::entry_from(target, &search.frame))?;
    let (mut start, state) = start_at(&entry, point, density, &run.sampler, rng)?;
    start.counts += view.point.counts;
    Ok((start, state))
}
