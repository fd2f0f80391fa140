//! The search for modes, with the starts that the user, the prior and the graph can give it.

use serde::{Deserialize, Serialize};

use super::Guide;
use super::view::{View, continuous_position};
use crate::density::{Constraint, Facts, LogDensity, Point, Target};
use crate::geometry::far_field::{require_proper, require_proper_margin};
use crate::geometry::search::Search;
use crate::{Error, Generator, Result, control, stats};

/// The draws from which the spread of the prior is judged.
const PRIOR_DRAWS: usize = 9;
/// After this many climbs, the likely places of other modes are looked up.
const LOOK_UP: usize = 3;
/// The climbs of a brief search.
const BRIEF: usize = 6;
/// The most coordinates that are followed far out: without a graph to tell of flat priors, with
/// one, and while the others are let go.
const MOST_FOLLOWED: (usize, usize, usize) = (64, 1000, 10);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Scout {
    pub view: View,
    pub search: Search,
    /// Starts that come before any random ones, the next last.
    queue: Vec<Vec<f64>>,
}

/// The search goes to wild places, and what fails there is no fault of the model.
pub(super) fn forgiving<T: Default>(result: Result<T>) -> Result<T> {
    match result {
        Err(improper @ Error::Improper { .. }) => Err(improper),
        other => Ok(other.unwrap_or_default()),
    }
}

impl Scout {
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
        let target = &mut Target::new(density, &mut view.point);
        let mut queue =
            Vec::from_iter(others.iter().filter_map(|x| continuous_position(target, x)));
        queue.push(search.base.position.clone());
        Ok(Self { view, search, queue })
    }

    /// Makes the guide's centre the first start, and its shape that of the climbs.
    pub fn follow(&mut self, Guide(gaussian): &Guide) {
        self.queue.push(gaussian.centre[..gaussian.dimension].to_vec());
        self.search.frame = gaussian.clone();
    }

    /// A brief search ends early if all its climbs agree.
    pub fn is_over(&self, is_brief: bool) -> bool {
        is_brief
            && self.queue.is_empty()
            && self.search.climbs >= BRIEF
            && self.search.has_one_basin()
            || self.search.is_over(self.view.point.counts.evaluations, self.queue.is_empty())
    }

    /// Makes one climb.
    pub fn climb(&mut self, density: &mut dyn LogDensity, rng: &mut Generator) -> Result<()> {
        let Self { view, search, queue } = self;
        let starts = match queue.last() {
            Some(start) => vec![start.clone()],
            None => search.next_starts(&mut |rng| from_prior(density, &mut view.point, rng), rng),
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
        if search.climbs == LOOK_UP {
            if !search.is_large() {
                queue.extend(forgiving(view.with(density, |target| search.likely_starts(target)))?);
            }
            for mut component in view.components(density) {
                queue.extend(view.without_summing(&mut *component, |other| search.top_of(other)));
            }
        }
        Ok(())
    }

    /// Fails if the density does not die away along a parameter that may have a flat prior.
    pub fn require_proper(&mut self, density: &mut dyn LogDensity) -> Result<()> {
        let (variables, mut suspects) = (density.parameters().variables().to_vec(), Vec::new());
        let structure = density.structure();
        let has_graph = structure.is_some();
        for (place, variable) in variables.iter().enumerate().filter(|x| !x.1.is_integer()) {
            let is_bounded = matches!(
                variable.constraint,
                Constraint::Simplex | Constraint::CorrelationCholesky | Constraint::Circular
            );
            let is_suspect =
                !is_bounded && structure.as_ref().is_none_or(|x| x.0.has_flat_prior(place));
            suspects.extend(variable.coordinates.clone().map(|_| is_suspect));
        }
        let suspects = Vec::from_iter((0..suspects.len()).filter(|&k| suspects[k]));
        let (base, scales) = (&self.search.base, self.search.frame.spreads());
        let (most, mut is_doubtful) =
            (if has_graph { MOST_FOLLOWED.1 } else { MOST_FOLLOWED.0 }, !self.search.is_closed());
        // One or two flat priors among many proper ones may be those of a hierarchy.
        is_doubtful |= has_graph && suspects.len() <= 2 && scales.len() > suspects.len() + 1;
        for &k in suspects.iter().step_by(suspects.len().div_ceil(most).max(1)) {
            is_doubtful |= forgiving(
                self.view.with(density, |target| require_proper(target, base, k, scales[k])),
            )? && has_graph;
        }
        if is_doubtful
            && suspects.len() <= MOST_FOLLOWED.2
            && scales.len() > 1
            && !self.search.is_large()
        {
            for k in suspects {
                forgiving(
                    self.view
                        .with(density, |target| require_proper_margin(target, base, k, &scales)),
                )?;
            }
        }
        Ok(())
    }
}

/// A position at which each parameter that has a prior to draw from is drawn from it.
fn from_prior(
    density: &mut dyn LogDensity,
    point: &mut Point,
    rng: &mut Generator,
) -> Option<Vec<f64>> {
    let mut values = point.values().to_vec();
    let target = &mut Target::new(density, point);
    crate::run::start::draw_from_prior(target, &mut values, rng).then_some(())?;
    continuous_position(target, &values)
}

/// The spread of the prior along each continuous coordinate, or 1 where it has none.
fn prior_scales(density: &mut dyn LogDensity, point: &mut Point, rng: &mut Generator) -> Vec<f64> {
    let draws = Vec::from_iter((0..PRIOR_DRAWS).filter_map(|_| from_prior(density, point, rng)));
    let scale = |k: usize| {
        let sorted = stats::sorted(&[&Vec::from_iter(draws.iter().map(|draw| draw[k]))]);
        let quartile = |which: usize| sorted.get(which * sorted.len() / 4).unwrap_or(&0.0);
        Some(quartile(3) - quartile(1)).filter(|spread| spread.is_normal()).unwrap_or(1.0)
    };
    (0..density.parameters().continuous_coordinates().count()).map(scale).collect()
}
