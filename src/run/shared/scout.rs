//! The search for modes, with the starts that the user, the prior and the graph can give it.

use serde::{Deserialize, Serialize};

use super::view::{View, continuous_position};
use crate::density::{Constraint, LogDensity, Point, Target};
use crate::geometry::far_field::require_proper;
use crate::geometry::search::Search;
use crate::{Error, Generator, Result, stats};

/// The draws from which the spread of the prior is judged.
const PRIOR_DRAWS: usize = 9;
/// After this many climbs, each component of a mixture is climbed by itself.
const COMPONENTS_DUE: usize = 3;
/// Where no graph tells of flat priors, up to this many coordinates are followed far out.
const MOST_FOLLOWED: usize = 64;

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
        let search = view.with(density, |target| Search::new(target, &scales))?;
        let target = &mut Target::new(density, &mut view.point);
        let mut queue =
            Vec::from_iter(others.iter().filter_map(|x| continuous_position(target, x)));
        queue.push(search.base.position.clone());
        Ok(Self { view, search, queue })
    }

    pub fn is_over(&self) -> bool {
        self.search.is_over(self.view.point.counts.evaluations, self.queue.is_empty())
    }

    /// Makes one climb.
    pub fn climb(&mut self, density: &mut dyn LogDensity, rng: &mut Generator) -> Result<()> {
        let Self { view, search, queue } = self;
        let starts = match queue.pop() {
            Some(start) => vec![start],
            None => search.next_starts(&mut |rng| from_prior(density, &mut view.point, rng), rng),
        };
        search.climbs += 1;
        let mut climb =
            || view.with(density, |target| search.climb_from_best(target, starts.clone()));
        if let Err(error) = climb() {
            // A failure that does not recur was not due to the place.
            forgiving(Err::<(), _>(climb().err().ok_or(error)?))?;
        }
        if search.climbs == COMPONENTS_DUE {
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
        for (place, variable) in variables.iter().enumerate().filter(|x| !x.1.is_integer()) {
            let is_bounded = matches!(
                variable.constraint,
                Constraint::Simplex | Constraint::CorrelationCholesky
            );
            let is_suspect =
                !is_bounded && structure.as_ref().is_none_or(|x| x.0.has_flat_prior(place));
            suspects.extend(variable.coordinates.clone().map(|_| is_suspect));
        }
        let suspects = Vec::from_iter((0..suspects.len()).filter(|&k| suspects[k]));
        let (base, scales) = (&self.search.base, self.search.frame.spreads());
        for &k in suspects.iter().step_by(suspects.len().div_ceil(MOST_FOLLOWED).max(1)) {
            forgiving(
                self.view.with(density, |target| require_proper(target, base, k, scales[k])),
            )?;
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
