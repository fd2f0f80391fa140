//! The stages of the shared warm-up, and what leads from each to the next.

use serde::{Deserialize, Serialize};

use super::alone::peaks_of;
use super::chain_starts::{Chains, dispersed_start};
use super::mixing_check::{CHAINS, FIRST_ROUND, MixingCheck, Verdict};
use super::mode_search::{ModeSearch, ignore_errors};
use super::pilots::{Pilot, Pilots};
use super::view::continuous_part;
use crate::control::guard;
use crate::density::{Counts, LogDensity, Point, Target, VALUE_COST};
use crate::geometry::mixture::{Survey, Surveyed, survey_operations};
use crate::geometry::search::MOST_MODES;
use crate::math::stream::generator;
use crate::run::Run;
use crate::run::centre_angles::{angles, centres};
use crate::run::warm_start::{Earlier, WarmStart};
use crate::sampler::compose::BoxedState;
use crate::sampler::{Findings, MixtureUse, Sampler};
use crate::{Generator, Result};

/// The pilots leave one part in so many of a set warm-up. The check takes up to half of that, and the chains the rest.
const LAST_PARTS: usize = 9;
/// The most starts of the user's that the search climbs from.
const MOST_GIVEN: usize = 16;
/// The transitions of each chain in the first check. Chains that do not mix in so many need over ten times the usual run.
const LONGEST_CHECK: usize = 256;
/// Each costs about three times the last, and has twice as long to mix.
const MOST_ATTEMPTS: u32 = 3;
/// A slow sampler gets a survey if that can be paid for by so many of its effective draws, which is about half a run.
const DRAWS_FOR_SURVEY: f64 = 1000.0;
/// Few surveys end in under so many rounds.
const SURVEY_ROUNDS: usize = 30;

/// What a step works with.
pub(in crate::run) struct Context<'a, 'step> {
    pub run: &'a Run<'a>,
    pub seed: u64,
    /// The length that the user has set.
    pub warmup: Option<usize>,
    pub density: &'step mut dyn LogDensity,
    pub rng: &'step mut Generator,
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
    pub(super) mode_search: Option<ModeSearch>,
    survey: Option<Survey>,
    /// Whether each chain warms up by itself: from a given start, or to find its own integers.
    pub(super) is_alone: bool,
    pub(super) pilots: Option<Pilots>,
    pub(super) check: Option<MixingCheck>,
    pub(super) earlier: EarlierAttempts,
    pub(super) warm_start: Option<WarmStart>,
    /// If warm-up is kept: for each chain of the check, the values after each transition of its pilot and of its own.
    pub(super) paths: Option<[Vec<Vec<f64>>; CHAINS]>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Stage {
    /// A brief search for where to cut the circle of each angle.
    Angles,
    Search,
    /// Before the pilots, or after a check that has found them slow.
    Survey,
    Pilots,
    Check,
    Over,
}

/// The attempts whose chains did not mix.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct EarlierAttempts {
    count: u32,
    transitions: usize,
    counts: Counts,
    /// The check of the one whose effective draws were cheapest.
    pub best: Option<MixingCheck>,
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
            survey: None,
            is_alone: true,
            pilots: None,
            check: None,
            earlier: EarlierAttempts::default(),
            paths: run.keep_warmup.then(Default::default),
            warm_start: None,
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

    /// Makes one climb, one round of a survey or one transition, or at the end the chains with these numbers.
    pub fn step<'a>(
        &mut self,
        context: &mut Context<'a, '_>,
        numbers: &[usize],
    ) -> Result<Option<Chains<'a>>> {
        self.steps += 1;
        match self.stage {
            Stage::Angles => self.centre_angles(context)?,
            Stage::Search => self.search(context)?,
            Stage::Survey => self.survey(context)?,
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
            let Some(mode_search) = &mut self.mode_search else {
                self.stage = Stage::Over;
                return Ok(());
            };
            // `sample` surveys the hyperparameters, and scans the effects.
            mode_search.search.is_regression = run.is_automatic
                && context.density.parameters().first_integer().is_none()
                && context
                    .density
                    .structure()
                    .and_then(|graph| graph.latent().hierarchy())
                    .is_some_and(|hierarchy| hierarchy.is_regression);
            match run.warm_start.as_deref() {
                None | Some(Earlier::OtherParameters(_)) => {}
                Some(Earlier::SetAside(cause)) => self.warm_start = Some(*cause),
                Some(_) if run.sampler.mixture_use(&self.first.1) == MixtureUse::First => {
                    self.warm_start = Some(WarmStart::NoRegression);
                }
                Some(Earlier::Fit(earlier)) => {
                    mode_search.follow((**earlier).clone(), context.density)
                }
            }
            // A survey covers all copies of a mode, and labels that are integers would have to change too.
            mode_search.may_relabel = run.is_automatic
                && run.sampler.mixture_use(&self.first.1) != MixtureUse::First
                && context.density.parameters().first_integer().is_none();
            return Ok(());
        };
        let Context { density, rng, .. } = context;
        let is_seeding = run.sampler.mixture_use(&self.first.1) == MixtureUse::First
            && matches!(mode_search.search.surveyed, Surveyed::No);
        let has_seeded = is_seeding && mode_search.has_seeded(!run.starts.are_random(), *density);
        if !has_seeded && !mode_search.is_over(false) {
            return mode_search.climb(*density, rng);
        }
        if mode_search.look_for_relabelling(*density)? {
            return Ok(());
        }
        if !is_seeding {
            mode_search.require_proper(*density)?;
        } else if !mode_search.passes_as_proper(*density)? {
            return Ok(());
        }
        let ModeSearch { view, search, .. } = mode_search;
        ignore_errors(view.with(*density, |target| search.weigh(target, rng)))?;
        if is_seeding && search.has_unfound_modes() && search.basins() >= MOST_MODES {
            search.surveyed = Surveyed::Failed;
        } else if is_seeding {
            self.survey = Some(mode_search.new_survey(*density)?);
            self.stage = Stage::Survey;
        } else {
            self.start_pilots(context)?;
        }
        Ok(())
    }

    fn survey(&mut self, context: &mut Context) -> Result<()> {
        let (Some(survey), Some(mode_search)) = (&mut self.survey, &mut self.mode_search) else {
            unreachable!("the search has made both");
        };
        if !mode_search.advance_survey(survey, context.density, context.rng)? {
            return Ok(());
        }
        self.survey = None;
        match (mode_search.search.surveyed.fit(), &mut self.pilots) {
            (Some(_), None) => self.start_pilots(context)?,
            (None, None) => self.stage = Stage::Search,
            (Some(_), Some(pilots)) => {
                let failed_attempts = self.earlier.count;
                let findings = Findings { failed_attempts, ..mode_search.search.findings(None) };
                pilots.reopen(&findings, &context.run.sampler);
                if let Some(check) = self.check.take() {
                    self.earlier.transitions += check.transitions;
                    self.earlier.counts += check.counts();
                }
                self.stage = Stage::Pilots;
            }
            (None, Some(_)) => self.stage = Stage::Check,
        }
        Ok(())
    }

    fn start_pilots(&mut self, Context { run, density, rng, .. }: &mut Context) -> Result<()> {
        let mode_search = self.mode_search.as_mut().expect("the search has made it");
        let view = &mode_search.view;
        self.is_alone = !(run.starts.are_random() && view.is_marginal());
        let mut pilots = Pilots::new(mode_search, self.first.clone(), 0, *density, run, rng)?;
        if mode_search.search.earlier.is_some() {
            self.warm_start = Some(pilots.advise(&mode_search.search, &run.sampler));
            if self.warm_start != Some(WarmStart::Used) {
                mode_search.search.earlier = None;
            }
        }
        // Lone chains need pilots only to find and fit the basins that have no top, and to show whether countless modes matter.
        let is_unsure = mode_search.search.has_unfound_modes() || !mode_search.scales.is_empty();
        if self.is_alone && !pilots.are_exploring() && !is_unsure {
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
            pilots.advance(length, *density, &run.sampler, rng)?;
            for (path, pilot) in self.paths.iter_mut().flatten().zip(pilots.active.iter().cycle()) {
                if path.len() < self.earlier.transitions + pilot.transitions {
                    path.push(pilot.point.values().to_vec());
                }
            }
            return Ok(());
        }
        // Climbs that fit no mode could not tell, and a posterior may have grown wider about the same mode.
        if let Some(earlier) = &mode_search.search.earlier
            && !pilots.active.iter().any(|x| earlier.is_near(&continuous_part(&x.point, *density)))
        {
            mode_search.search.earlier = None;
            self.warm_start = Some(WarmStart::Moved);
            self.search_again();
            return Ok(());
        }
        pilots.explore_unvisited(mode_search, self.earlier.count, *density, run, rng)?;
        if !pilots.are_tuned() {
            return Ok(());
        }
        pilots.amend(mode_search, *density, &run.sampler, rng)?;
        if mode_search.look_for_relabelling(*density)? {
            self.search_again();
            return Ok(());
        }
        pilots.scan_elements(mode_search, *density, &run.sampler)?;
        let longest = match warmup {
            Some(length) => *length / LAST_PARTS / 2,
            // A sampler that was slow to tune is slow to forget a start.
            None => (LONGEST_CHECK << self.earlier.count).max(pilots.transitions / 2),
        };
        let search = &mode_search.search;
        let is_known_to_mix =
            search.is_brief() && search.earlier.as_ref().is_some_and(|x| x.has_mixed_well);
        // It takes two rounds to judge anything.
        if self.is_alone || is_known_to_mix || longest < 3 * FIRST_ROUND {
            self.stage = Stage::Over;
        } else {
            self.check = Some(MixingCheck::new(
                pilots.active.iter().map(|pilot| (&pilot.point, &pilot.state)),
                longest,
                mode_search.search.relabelling.clone(),
            ));
            self.stage = Stage::Check;
        }
        Ok(())
    }

    /// New pilots will start afresh, so the transitions of the present ones are no part of any chain.
    fn search_again(&mut self) {
        if let Some(pilots) = self.pilots.take() {
            self.earlier.counts += pilots.counts();
        }
        for path in self.paths.iter_mut().flatten() {
            path.truncate(self.earlier.transitions);
        }
        self.earlier.best = None;
        self.stage = Stage::Search;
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
            let index = check.advance(context.density, &run.sampler, context.rng)?;
            if let Some(paths) = &mut self.paths {
                paths[index].push(check.chains[index].point.values().to_vec());
            }
            return Ok(());
        };
        self.stage = Stage::Over;
        if !run.is_automatic || context.warmup.is_some() {
            return Ok(());
        }
        let may_retry = self.earlier.count + 1 < MOST_ATTEMPTS;
        let has_failed = verdict == Verdict::NotMixed;
        if may_retry
            && (has_failed || check.strays.iter().any(Option::is_some))
            && mode_search.look_from(&check.points(), context.density, context.rng)?
        {
            return self.try_again(true, context);
        }
        // No mixture covers the neck of a funnel, and its fast draws would end the run before a chain had been there.
        if run.sampler.mixture_use(&check.chains[0].state) == MixtureUse::IfSlow
            && !mode_search.search.has_spikes()
            && !mode_search.search.is_regression
            && matches!(mode_search.search.surveyed, Surveyed::No)
            && !mode_search.search.has_unfound_modes()
            && mode_search.search.relabelling.is_none()
            && let Some(most) =
                affordable_survey(check, &mut mode_search.view.point, context.density)
        {
            self.survey = Some(mode_search.new_survey(context.density)?.within(most));
            self.stage = Stage::Survey;
        } else if may_retry && has_failed {
            self.try_again(false, context)?;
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
}

/// The evaluations that a survey may make on behalf of the sampler that was checked, if they are enough.
fn affordable_survey(
    check: &MixingCheck,
    point: &mut Point,
    density: &mut dyn LogDensity,
) -> Option<usize> {
    let dimension = point.position().len();
    let each = VALUE_COST + survey_operations(dimension) / Target::new(density, point).step_cost();
    let evaluations = (DRAWS_FOR_SURVEY * check.cost_of_effective_draw / each) as usize;
    (evaluations >= SURVEY_ROUNDS * Survey::round_size(dimension)).then_some(evaluations)
}
