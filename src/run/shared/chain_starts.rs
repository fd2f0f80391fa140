//! Where the chains of the check of mixing start, and those of the run.

use rand::RngExt;

use super::mixing_check::{CHAINS, MixingCheck, Verdict};
use super::mode_search::{ModeSearch, ignore_errors};
use super::pilots::{Pilot, lag_margin, near};
use super::stages::{Context, SharedState};
use super::view::{View, continuous_part, start_at};
use crate::control::guard;
use crate::density::{Counts, LogDensity, Point, Target};
use crate::diagnostics::VisitCounts;
use crate::geometry::Findings;
use crate::geometry::ascent::Ascent;
use crate::geometry::modes::nearest;
use crate::geometry::search::Search;
use crate::math::optimise::Candidate;
use crate::math::stream::generator;
use crate::run::Run;
use crate::run::regions::RegionsToVisit;
use crate::run::repeatable::require_repeatable;
use crate::run::worker::{Worker, with_derived};
use crate::sampler::compose::BoxedState;
use crate::sampler::{MixtureUse, Sampler};
use crate::{Generator, Result};

/// What the last step gives.
pub(in crate::run) struct Chains<'a> {
    pub workers: Vec<Worker<'a>>,
    pub visit_counts: VisitCounts,
    /// What each trace begins with.
    pub warmup_draws: Vec<Vec<f64>>,
}

/// What a chain begins with.
struct Start {
    point: Point,
    state: BoxedState,
    /// The plain transitions before its draws count, or `None` if it must tune itself.
    decorrelation_steps: Option<usize>,
}

impl SharedState {
    /// The places that the chains must visit, now that the pilots have shown which basins are real.
    fn regions(
        &mut self,
        Context { run, density, rng, .. }: &mut Context,
    ) -> Result<(RegionsToVisit, VisitCounts)> {
        let mut pilots = self.pilots.iter().flat_map(|pilots| &pilots.active);
        if pilots.any(|pilot| run.sampler.mixture_use(&pilot.state) == MixtureUse::Own) {
            return Ok(Default::default());
        }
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
        // Without a check the chain is a copy of its pilot, and must first move away from that.
        let mut steps = 1;
        let mut is_slow = false;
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
            is_slow = run.is_automatic
                && context.warmup.is_none()
                && check.verdict == Some(Verdict::NotMixed);
            // A chain that shares its start with another must first move away from it.
            let is_copy = number >= CHAINS || check.is_copy(number);
            steps = if is_copy { check.transitions } else { 0 };
        }
        if let Some(length) = context.warmup {
            steps = length - self.transitions();
        }
        let mut point = point.clone();
        point.counts = Counts::default();
        let mut state = state.clone();
        // A copy must not use the proposals that its original has drawn ahead.
        if steps > 0 {
            run.sampler.forget(&mut state);
        }
        if is_slow {
            run.sampler
                .adopt(&mut state, &Findings { is_slow, ..mode_search.search.findings(None) });
        }
        Ok(Start { point, state, decorrelation_steps: Some(steps) })
    }

    /// The rows of the shared warm-up that a chain descends from, if they were kept.
    fn path_of(&self, number: usize, context: &mut Context) -> Vec<f64> {
        let Some(paths) = &self.paths else { return Vec::new() };
        let columns = context.run.quantities().len();
        let rows = paths[number % CHAINS].iter();
        rows.flat_map(|values| with_derived(values, columns, context.density)).collect()
    }

    /// Each chain is the same whichever others there are.
    pub(super) fn make_chains<'a>(
        &mut self,
        context: &mut Context<'a, '_>,
        numbers: &[usize],
    ) -> Result<Chains<'a>> {
        let (regions, visit_counts) = self.regions(context)?;
        let run = context.run;
        let mut workers = Vec::new();
        let mut warmup_draws = Vec::new();
        for &number in numbers {
            // Chain 0 goes on with the stream that the shared warm-up has opened.
            let mut stream = generator(context.seed, number as u64);
            if number == 0 {
                stream.set_word_pos(context.rng.get_word_pos());
            }
            let Start { mut point, state, decorrelation_steps } =
                self.start_of(number, context, &mut stream)?;
            // Noise that was slight beside the log density of a random start may not be so here.
            if number == 0 && !self.is_alone {
                require_repeatable(&mut Target::new(context.density, &mut point))?;
            }
            let mut worker =
                Worker::new(run, &self.centres, stream, point, state, decorrelation_steps);
            let counts = if number == 0 { self.counts() } else { Counts::default() };
            let relabelling = self.mode_search.as_ref().and_then(|x| x.search.relabelling.clone());
            worker.inherit(
                regions.clone(),
                relabelling,
                self.warm_start,
                self.paths.is_some(),
                counts,
            );
            let rows =
                if worker.tunes_itself() { Vec::new() } else { self.path_of(number, context) };
            warmup_draws.push(rows);
            workers.push(worker);
        }
        Ok(Chains { workers, visit_counts, warmup_draws })
    }
}

/// A start that owes nothing to the pilot's path. `None` if it has ended in a place of no mass.
///
/// A survey has draws of its own. Where the search has fitted modes, its many climbs from dispersed starts have shown where chains can end up, and
/// this is a draw near the pilot's mode. Elsewhere a random start climbs until it is as high as the pilot.
pub(super) fn dispersed_start(
    mode_search: &mut ModeSearch,
    pilot: &Pilot,
    Context { run, density, rng, .. }: &mut Context,
) -> Result<Option<Point>> {
    let position = if let Some(fit) = mode_search.search.surveyed.fit() {
        fit.draws[rng.random_range(0..fit.draws.len())].position.clone()
    } else if mode_search.search.modes.is_empty() {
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
        let own = continuous_part(&pilot.point, *density);
        view.with(*density, |target| near_its_mode(&own, search, target, rng))?
    };
    let (point, _) = start_at(&position, &pilot.point, *density, &run.sampler, rng)?;
    Ok(Some(point))
}

/// A draw near the mode that a position is in, with its labels.
fn near_its_mode(
    position: &[f64],
    Search { modes, relabelling, .. }: &Search,
    target: &mut Target,
    rng: &mut Generator,
) -> Result<Vec<f64>> {
    if let Some(relabelling) = relabelling
        && let Some(usual) = relabelling.usual_position(position, target)
    {
        let order = relabelling.usual_order(&target.values_at(position));
        let drawn = near(&modes[nearest(modes, &usual)], target, rng)?;
        let values = relabelling.restored(&target.values_at(&drawn), &order);
        return Ok(target.position_of(&values).unwrap_or(drawn));
    }
    near(&modes[nearest(modes, position)], target, rng)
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
