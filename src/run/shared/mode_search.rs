//! The search for modes, with the starts that the user, the prior and the graph can give it.

use serde::{Deserialize, Serialize};

use super::view::{View, continuous_part, continuous_position};
use crate::control::guard;
use crate::control::work::{Mark, limiting_solves};
use crate::density::{Constraint, Facts, LogDensity, Point, Target};
use crate::geometry::far_field::{require_proper, require_proper_margin};
use crate::geometry::mixture::{Seeding, Survey, is_box};
use crate::geometry::modes::MATTERS;
use crate::geometry::search::{BRIEF, EarlierFit, HeldBasins, Search};
use crate::run::start::draw_from_prior;
use crate::sampler::scale_coordinates;
use crate::{Error, Generator, Result, control, stats};

/// The draws from which the spread of the prior is judged.
const PRIOR_DRAWS: usize = 9;
/// After this many climbs, the likely places of other modes are looked up.
const LOOK_UP: usize = 3;
/// Up to this dimension a whole search without a gradient often takes under so many evaluations, and then spares
/// the survey its tempering.
const CHEAP_CLIMBS: usize = 4;
const CHEAP_SEARCH: u64 = 4000;
/// The most coordinates that are followed far out, without a graph to tell which have flat priors, and with one.
const MOST_FOLLOWED: usize = 64;
const MOST_FOLLOWED_IN_GRAPH: usize = 1000;
/// The most that are followed while the others adjust, which takes a climb at each point.
const MOST_FOLLOWED_BY_CLIMBS: usize = 10;
/// A log density this low has few digits left for its changes.
const STALLED: f64 = -1e11;
/// A climb abandons a solve that takes this many times the steps of those at the best point so far. If it is
/// needed after all, later climbs get there, as the best point moves towards it.
const WILD_SOLVE: u64 = 4;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ModeSearch {
    pub view: View,
    pub search: Search,
    /// Starts that come before any random ones, the next last.
    queue: Vec<Vec<f64>>,
    /// How many of the first were given.
    given: usize,
    has_looked_up: bool,
    /// What long solves have cost beyond their evaluations, in evaluations at the best point.
    extra_cost: u64,
    /// If so, no climb can be made.
    is_noisy: bool,
    /// Whether a search that was only to seed a survey must go on to its end.
    is_in_doubt: bool,
    /// Whether it looks for exchangeable components, and the height of the last mode in which it did.
    pub may_relabel: bool,
    examined_height: f64,
    /// The coordinates of a hierarchy's scales, while climbs with those held are still to come.
    pub scales: Vec<usize>,
}

/// The search goes to wild places, and what fails there is no fault of the model.
pub(super) fn ignore_errors<T: Default>(result: Result<T>) -> Result<T> {
    match result {
        Err(improper @ Error::Improper { .. }) => Err(improper),
        other => Ok(other.unwrap_or_default()),
    }
}

impl ModeSearch {
    /// A search from `point`, and from these other values.
    pub fn new(
        density: &mut dyn LogDensity,
        point: &Point,
        others: &[Vec<f64>],
        rng: &mut Generator,
    ) -> Result<Self> {
        let mut view = View::new(density, point)?;
        let scales = prior_scales(density, &mut view.point, rng);
        let mut search = view.with(density, |target| Search::new(target, &scales))?;
        search.has_proper_priors = Facts::of(density).has_proper_priors;
        let is_noisy = density.is_noisy();
        let target = &mut Target::new(density, &mut view.point);
        let mut queue =
            Vec::from_iter(others.iter().filter_map(|x| continuous_position(target, x)));
        queue.push(search.base.position.clone());
        Ok(Self {
            view,
            search,
            given: queue.len(),
            queue,
            has_looked_up: false,
            extra_cost: 0,
            is_noisy,
            is_in_doubt: false,
            may_relabel: false,
            examined_height: f64::NEG_INFINITY,
            scales: Vec::new(),
        })
    }

    /// Makes draws of an earlier fit the first starts, and its shape that of the climbs.
    pub fn follow(&mut self, earlier: EarlierFit, density: &mut dyn LogDensity) {
        let search = &mut self.search;
        search.may_be_brief =
            density.structure().is_some_and(|graph| graph.latent().is_regression());
        // One is enough where no second mode is expected.
        let count = if search.may_be_brief { 1 } else { earlier.extremes.len() };
        self.queue.extend_from_slice(&earlier.extremes[..count]);
        search.frame = earlier.gaussian.clone();
        search.earlier = Some(earlier);
    }

    /// A brief search ends early if all its climbs agree.
    pub fn is_over(&self, is_brief: bool) -> bool {
        if is_brief
            && self.queue.is_empty()
            && self.search.climbs >= BRIEF
            && self.search.basins() <= 1
        {
            return true;
        }
        let cost = self.view.point.counts.evaluations + self.extra_cost;
        self.is_noisy || self.search.is_over(cost, self.queue.is_empty())
    }

    /// Whether it has done enough to seed a survey. A survey covers a box by itself, so there the only climb is
    /// from the user's first start, unless the dimension is so low that climbs are cheap.
    pub fn has_seeded(&self, has_starts: bool, density: &dyn LogDensity) -> bool {
        if self.is_noisy || self.is_in_doubt {
            return self.is_over(false);
        }
        let evaluations = self.view.point.counts.evaluations;
        if self.search.frame.dimension <= CHEAP_CLIMBS {
            if evaluations < CHEAP_SEARCH {
                return self.is_over(false);
            }
        } else if is_box(density.parameters()) {
            return !has_starts || self.search.climbs > 0;
        }
        self.search.climbs >= self.given && self.search.has_seeded(evaluations)
    }

    /// A survey that starts from what the climbs have found.
    pub fn new_survey(&mut self, density: &mut dyn LogDensity) -> Result<Survey> {
        let Self { view, search, queue, given, .. } = self;
        let mut seeding =
            ignore_errors(view.with(density, |target| Seeding::from_search(search, target)))?;
        if (1..*given).contains(&search.climbs) {
            seeding.starts.clone_from(queue);
        }
        view.with(density, |target| Ok(Survey::new(seeding, target)))
    }

    /// Makes one round, and says whether that was the last.
    pub fn advance_survey(
        &mut self,
        survey: &mut Survey,
        density: &mut dyn LogDensity,
        rng: &mut Generator,
    ) -> Result<bool> {
        let Some(outcome) = self.view.with(density, |target| survey.advance(target, rng))? else {
            return Ok(false);
        };
        self.search.surveyed = outcome;
        Ok(true)
    }

    /// Does `work` on the view while wild solves are abandoned, and counts the cost of the others.
    pub fn sparing_solves<T>(
        &mut self,
        density: &mut dyn LogDensity,
        work: impl FnOnce(&mut Self, &mut dyn LogDensity) -> Result<T>,
    ) -> Result<T> {
        if !Facts::of(density).has_ode {
            return work(self, density);
        }
        let mark = Mark::now();
        self.view.with(density, |target| target.log_density(&self.search.base.position))?;
        let typical = mark.operations_since().max(1);
        let before = self.view.point.counts.evaluations;
        let result = limiting_solves(WILD_SOLVE * typical, || work(self, density));
        let evaluations = self.view.point.counts.evaluations - before;
        self.extra_cost += (mark.operations_since() / typical).saturating_sub(evaluations);
        result
    }

    /// Makes one climb.
    pub fn climb(&mut self, density: &mut dyn LogDensity, rng: &mut Generator) -> Result<()> {
        self.sparing_solves(density, |this, density| this.climb_from_next_start(density, rng))
    }

    /// Climbs from where some chains are, and says whether that has shown more modes that matter.
    pub fn look_from(
        &mut self,
        points: &[Point],
        density: &mut dyn LogDensity,
        rng: &mut Generator,
    ) -> Result<bool> {
        let count = |search: &Search| search.findings(None).rivals(MATTERS).concat().len();
        let before = count(&self.search);
        for point in if self.is_noisy { &[] } else { points } {
            let start = continuous_part(point, density);
            ignore_errors(self.sparing_solves(density, |Self { view, search, .. }, density| {
                view.with(density, |target| search.climb_from_best(target, vec![start]))
            }))?;
        }
        ignore_errors(self.view.with(density, |target| self.search.weigh(target, rng)))?;
        Ok(count(&self.search) > before)
    }

    /// Reads a hierarchy's scales if free climbs have ended in spikes, or were stopped early in many dimensions.
    /// Says whether climbs with those held are to come.
    pub fn read_scales(&mut self, density: &mut dyn LogDensity) -> Result<bool> {
        let search = &self.search;
        let is_unsure = search.has_spikes() || (search.is_large() && density.structure().is_some());
        if is_unsure
            && search.has_gradient
            && !search.is_regression
            && search.relabelling.is_none()
            && density.parameters().first_integer().is_none()
        {
            let target = &mut Target::new(density, &mut self.view.point);
            self.scales = ignore_errors(guard(|| Ok(scale_coordinates(target))))?;
        }
        Ok(!self.scales.is_empty())
    }

    /// Climbs with any scales that were read held as they are at the first of these points. It does so only once.
    pub fn hold_scales(
        &mut self,
        points: &[&Point],
        density: &mut dyn LogDensity,
        rng: &mut Generator,
    ) -> Result<HeldBasins> {
        let scales = std::mem::take(&mut self.scales);
        if scales.is_empty() {
            return Ok(HeldBasins::default());
        }
        let visited = Vec::from_iter(points.iter().map(|x| x.position().to_vec()));
        ignore_errors(self.sparing_solves(density, |Self { view, search, .. }, density| {
            view.with(density, |target| {
                search.basins_at_scales(&scales, &visited, &mut from_prior, target, rng)
            })
        }))
    }

    fn climb_from_next_start(
        &mut self,
        density: &mut dyn LogDensity,
        rng: &mut Generator,
    ) -> Result<()> {
        let Self { view, search, queue, given, has_looked_up, .. } = self;
        let starts = match queue.last() {
            Some(start) => vec![start.clone()],
            None => {
                let target = &mut Target::new(density, &mut view.point);
                search.next_starts(&mut |rng| from_prior(target, rng), rng)
            }
        };
        let mut climb =
            || view.with(density, |target| search.climb_from_best(target, starts.clone()));
        if let Err(error) = climb() {
            match climb() {
                // It comes and goes, so the start is not to blame.
                Ok(()) => return Err(error),
                Err(again @ Error::Improper { .. }) => return Err(again),
                // A bad start: skip it.
                Err(_) => {}
            }
        }
        control::check()?;
        queue.pop();
        search.climbs += 1;
        // A regression has no symmetry or component that would make a mode.
        if !*has_looked_up && search.climbs >= LOOK_UP.max(*given + 1) && !search.is_brief() {
            *has_looked_up = true;
            if !search.is_large() {
                queue.extend(ignore_errors(
                    view.with(density, |target| search.likely_starts(target)),
                )?);
            }
            for mut component in view.components(density) {
                queue.extend(view.without_summing(&mut *component, |other| search.top_of(other)));
            }
        }
        // By now the heaviest mode is good enough to define the usual labels.
        if search.climbs >= 2 * BRIEF {
            self.look_for_relabelling(density)?;
        }
        Ok(())
    }

    /// Says whether the heaviest mode has just shown exchangeable components, for which the search must go on.
    pub fn look_for_relabelling(&mut self, density: &mut dyn LogDensity) -> Result<bool> {
        let Self { view, search, queue, may_relabel, examined_height, .. } = self;
        let Some(heaviest) = search.modes.first() else { return Ok(false) };
        let is_new = (heaviest.height - *examined_height).abs() > 1.0;
        if !*may_relabel || !is_new || search.relabelling.is_some() {
            return Ok(false);
        }
        *examined_height = heaviest.height;
        queue.extend(ignore_errors(view.with(density, |target| search.find_relabelling(target)))?);
        Ok(search.relabelling.is_some())
    }

    /// As [`require_proper`](Self::require_proper), and says whether the search may end. Climbs that have stalled can make a
    /// proper density look improper, so only a whole search gives that verdict.
    pub fn passes_as_proper(&mut self, density: &mut dyn LogDensity) -> Result<bool> {
        match self.require_proper(density) {
            Err(Error::Improper { .. }) if !self.is_over(false) && !self.search.is_closed() => {
                self.is_in_doubt = true;
                Ok(false)
            }
            other => other.map(|()| true),
        }
    }

    /// Fails if the density does not die away along a parameter that may have a flat prior.
    pub fn require_proper(&mut self, density: &mut dyn LogDensity) -> Result<()> {
        // Without a climb there is no peak to go out from. Beside one that has stalled very low, rounding hides any fall.
        if self.search.climbs == 0 || self.search.base.value < STALLED {
            return Ok(());
        }
        let has_graph = density.structure().is_some();
        let suspects = suspects(density);
        let base = &self.search.base;
        let scales = self.search.frame.spreads();
        // One or two flat priors among many proper ones may be those of a hierarchy.
        let may_be_hierarchy =
            has_graph && suspects.len() <= 2 && scales.len() > suspects.len() + 1;
        let mut is_doubtful = may_be_hierarchy || !self.search.is_closed();
        let most = if has_graph { MOST_FOLLOWED_IN_GRAPH } else { MOST_FOLLOWED };
        for &k in suspects.iter().step_by(suspects.len().div_ceil(most).max(1)) {
            let followed =
                self.view.with(density, |target| require_proper(target, base, k, scales[k]));
            if ignore_errors(followed)? && has_graph {
                is_doubtful = true;
            }
        }
        if is_doubtful
            && suspects.len() <= MOST_FOLLOWED_BY_CLIMBS
            && scales.len() > 1
            && !self.search.is_large()
        {
            for k in suspects {
                ignore_errors(
                    self.view
                        .with(density, |target| require_proper_margin(target, base, k, &scales)),
                )?;
            }
        }
        Ok(())
    }
}

/// The continuous coordinates that have no bounds and may have a flat prior, by their places among those.
fn suspects(density: &mut dyn LogDensity) -> Vec<usize> {
    let variables = density.parameters().variables().to_vec();
    let structure = density.structure();
    let mut suspects = Vec::new();
    let mut first = 0;
    for (place, variable) in variables.iter().enumerate() {
        if variable.is_integer() {
            continue;
        }
        let is_bounded = matches!(
            variable.constraint,
            Constraint::Simplex | Constraint::CorrelationCholesky | Constraint::Circular
        );
        let end = first + variable.coordinates.len();
        if !is_bounded
            && structure.as_ref().is_none_or(|graph| graph.properties().has_flat_prior(place))
        {
            suspects.extend(first..end);
        }
        first = end;
    }
    suspects
}

/// A position at which each parameter that has a prior to draw from is drawn from it.
fn from_prior(target: &mut Target, rng: &mut Generator) -> Option<Vec<f64>> {
    let mut values = target.point().values().to_vec();
    if !draw_from_prior(target, &mut values, rng) {
        return None;
    }
    continuous_position(target, &values)
}

/// The spread of the prior along each continuous coordinate, or 1 where it has none.
fn prior_scales(density: &mut dyn LogDensity, point: &mut Point, rng: &mut Generator) -> Vec<f64> {
    let target = &mut Target::new(density, point);
    let draws = Vec::from_iter((0..PRIOR_DRAWS).filter_map(|_| from_prior(target, rng)));
    let scale = |k: usize| {
        let sorted = stats::sorted(&[&Vec::from_iter(draws.iter().map(|draw| draw[k]))]);
        let quartile = |which: usize| sorted.get(which * sorted.len() / 4).unwrap_or(&0.0);
        Some(quartile(3) - quartile(1)).filter(|spread| spread.is_normal()).unwrap_or(1.0)
    };
    (0..density.parameters().continuous_coordinates().count()).map(scale).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::stream::generator;
    use crate::prelude::*;

    #[test]
    fn a_climb_abandons_a_solve_far_longer_than_at_the_best_point_and_a_chain_does_not() {
        let mut model = Model::build(|m| {
            let speed = m.param("speed", log_normal(0.0, 2.0));
            let path = m
                .ode([1.0, 0.0], 0.0, [10.0], |_, y| m.stack(&[speed * y.at(1), -speed * y.at(0)]));
            m.observe("y", [0.5], normal(path.column(0), 1.0));
        })
        .unwrap();
        let point = Point::new(&mut model, &[1.0]).unwrap();
        let mut search = ModeSearch::new(&mut model, &point, &[], &mut generator(1, 0)).unwrap();
        let at = |speed: f64| {
            move |search: &mut ModeSearch, density: &mut dyn LogDensity| {
                search.view.with(density, |target| target.log_density(&[speed.ln()]))
            }
        };
        assert!(search.sparing_solves(&mut model, at(2.0)).unwrap().is_finite());
        assert_eq!(search.sparing_solves(&mut model, at(20.0)).unwrap(), f64::NEG_INFINITY);
        assert!(search.extra_cost > 0);
        assert!(at(20.0)(&mut search, &mut model).unwrap().is_finite());
    }
}
