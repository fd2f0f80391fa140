//! The chains that warm up on behalf of all: one for each basin that may matter.

use serde::{Deserialize, Serialize};

use super::scout::{Scout, forgiving};
use super::view::{View, start_at};
use crate::control::guard;
use crate::density::{Counts, LogDensity, Point, Target};
use crate::geometry::modes::Mode;
use crate::geometry::search::Search;
use crate::geometry::{Gaussian, Window};
use crate::math::variates::fill_normal;
use crate::run::Run;
use crate::run::worker::LONGEST_WARMUP;
use crate::sampler::compose::BoxedState;
use crate::sampler::{BoxedSampler, Sampler, Warmup};
use crate::{Generator, Result};

const MOST_PILOTS: usize = 4;
/// The draws that a pilot keeps, up to this dimension.
const DRAWS: usize = 256;
const LARGEST_KEPT: usize = 1000;
/// A pilot's level is the mean of about this many of its latest log densities.
const MEMORY: usize = 20;
/// A pilot lags if its log mass is this far below another's, and this much more for each dimension.
const LAG: (f64, f64) = (15.0, 0.25);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Pilot {
    pub point: Point,
    pub state: BoxedState,
    pub transitions: usize,
    /// The height of the mode that it started in, if any.
    home: Option<f64>,
    is_tuned: bool,
    level: f64,
    /// Its approximation so far, while there are pilots to compare, and at the end.
    fit: Option<Gaussian>,
    /// Its continuous coordinates so far.
    draws: Window,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Pilots {
    pub flying: Vec<Pilot>,
    /// What those that were dropped had counted.
    spent: Counts,
    /// The most transitions that any has made.
    pub transitions: usize,
    /// The basins without a mode.
    others: Vec<Mode>,
}

impl Pilots {
    /// Starts one in each mode that matters, and in other basins that may. If none can stand there,
    /// the only one starts as the `first` chain would have.
    pub fn new(
        scout: &mut Scout,
        first: (Point, BoxedState),
        density: &mut dyn LogDensity,
        Run { sampler, guide, .. }: &Run,
        rng: &mut Generator,
    ) -> Result<Self> {
        let Scout { view, search, .. } = scout;
        let mut starts = Vec::new();
        for (home, mode) in
            search.modes.iter().enumerate().filter(|x| x.1.matters()).take(MOST_PILOTS)
        {
            starts.push((mode.clone(), Some(home)));
        }
        let others =
            forgiving(view.with(density, |target| search.other_basins(target, 2 * MOST_PILOTS)))?;
        starts.truncate(MOST_PILOTS - others.len().min(MOST_PILOTS / 2));
        starts.extend(others.iter().take(MOST_PILOTS / 2).map(|basin| (basin.clone(), None)));

        let mut flying = Vec::new();
        let launch = |(point, mut state): (Point, BoxedState), home: Option<usize>| {
            let mut findings = search.findings(home);
            if let Some(guide) = guide.filter(|_| search.modes.len() < 2) {
                findings.approximation = Some(guide.0.clone());
            }
            sampler.adopt(&mut state, &findings);
            let (home, draws) =
                (home.map(|k| search.modes[k].height), Window::new(search.frame.dimension, DRAWS));
            Pilot {
                point,
                state,
                transitions: 0,
                home,
                is_tuned: false,
                level: 0.0,
                fit: None,
                draws,
            }
        };
        for (mode, home) in starts {
            let position = view
                .with(density, |target| near(&mode, target, rng))
                .unwrap_or_else(|_| mode.centre().to_vec());
            flying.extend(
                guard(|| start_at(&position, &first.0, density, sampler, rng))
                    .map(|x| launch(x, home)),
            );
        }
        if flying.is_empty() {
            flying.push(launch(first, None));
        }
        Ok(Self { flying, spent: Counts::default(), transitions: 0, others })
    }

    /// Whether there are several basins, and one of them has no mode.
    pub fn are_exploring(&self) -> bool {
        self.flying.len() > 1 && self.flying.iter().any(|pilot| pilot.home.is_none())
    }

    pub fn are_tuned(&self) -> bool {
        self.flying.iter().all(|pilot| pilot.is_tuned)
    }

    pub fn counts(&self) -> Counts {
        self.flying.iter().map(|pilot| pilot.point.counts).chain([self.spent]).sum()
    }

    /// Makes one transition of the pilot that has cost least so far. One that fails is dropped,
    /// unless it is the last, or in a mode that is known to matter.
    pub fn advance(
        &mut self,
        length: Option<usize>,
        density: &mut dyn LogDensity,
        sampler: &BoxedSampler,
        rng: &mut Generator,
    ) -> Result<()> {
        let has_rivals = self.flying.len() > 1;
        let waiting = self.flying.iter_mut().enumerate().filter(|x| !x.1.is_tuned);
        let Some((index, pilot)) = waiting.min_by_key(|x| x.1.point.counts.evaluations) else {
            return Ok(());
        };
        let (warmup, target) = (
            Warmup { iteration: pilot.transitions, length },
            &mut Target::new(density, &mut pilot.point),
        );
        match guard(|| sampler.warm_up(&mut pilot.state, target, warmup, rng)) {
            Ok(has_settled) => {
                pilot.transitions += 1;
                self.transitions = self.transitions.max(pilot.transitions);
                pilot.is_tuned = warmup.is_last(has_settled || pilot.transitions >= LONGEST_WARMUP);
                if has_rivals || pilot.is_tuned {
                    pilot.fit = sampler.approximation(&pilot.state).cloned();
                }
                let (point, coordinates) =
                    (&pilot.point, density.parameters().continuous_coordinates());
                if point.position().len() <= LARGEST_KEPT {
                    pilot.draws.offer(&[&Vec::from_iter(coordinates.map(|k| point.position()[k]))]);
                }
                pilot.level += (pilot.point.log_density() - pilot.level)
                    / pilot.transitions.min(MEMORY) as f64;
            }
            Err(error) if pilot.home.is_some() || !has_rivals => return Err(error),
            Err(_) => self.drop(index),
        }
        for index in (0..self.flying.len()).rev() {
            if self.flying.iter().any(|other| self.flying[index].lags(other)) {
                self.drop(index);
            }
        }
        Ok(())
    }

    /// Corrects the modes by where the pilots have got to, and tells the pilots.
    ///
    /// A jump or a wall leaves a basin without a top, but its pilot has fitted it all the same. And a
    /// pilot that has risen far above all modes shows that they were but ledges.
    pub fn amend(
        &mut self,
        search: &mut Search,
        view: &mut View,
        density: &mut dyn LogDensity,
        sampler: &BoxedSampler,
        rng: &mut Generator,
    ) -> Result<()> {
        let (mut is_amended, dimension) = (false, search.frame.dimension);
        let basins = if search.trusts_widths() { self.others.len() } else { 0 };
        if search.modes.is_empty() && basins.max(self.flying.len()) == 1
            || !view.is_marginal()
            || density.parameters().dimension() > LARGEST_KEPT
        {
            return Ok(());
        }
        for pilot in &mut self.flying {
            pilot.draws.drop_oldest(0.5);
            let draws = pilot.draws.columns(0, dimension);
            let latest = Vec::from_iter(draws.rows().rev().take(MEMORY).map(<[f64]>::to_vec));
            let total = view.with(density, |target| {
                latest.iter().map(|x| target.log_density(x)).sum::<Result<f64>>()
            });
            let (Ok(total), 3..) = (total, latest.len()) else { continue };
            // A normal's draws lie half a unit below its top for each dimension.
            let (height, margin) = (
                total / latest.len() as f64 + 0.5 * dimension as f64,
                2.0 + (dimension as f64).sqrt(),
            );
            let holds = |mode: &Mode| {
                2 * latest.iter().filter(|x| mode.is_typical(x)).count() > latest.len()
                    && height < mode.height + margin
            };
            if pilot.home.is_some_and(|home| height < home + margin)
                || search.modes.iter().any(holds)
            {
                continue;
            }
            is_amended = true;
            if search.trusts_widths() {
                forgiving(
                    view.with(density, |target| search.climb_from_best(target, latest.clone())),
                )?;
            }
            if !search.modes.iter().any(holds) {
                // In a few dimensions the draws tell most, and in many the gradients that the sampler saw.
                let own = pilot.fit.clone().filter(|x| x.dimension == dimension && dimension > 10);
                let fit = own.or_else(|| Gaussian::of_draws(draws));
                search
                    .modes
                    .extend(fit.map(|gaussian| Mode { hits: 2, ..Mode::new(gaussian, height) }));
            }
        }
        // A pilot may have hopped out of its basin, and some basins had none.
        for basin in &self.others[..basins] {
            if !search
                .modes
                .iter()
                .any(|x| x.is_typical(basin.centre()) && basin.height < x.height + 3.0)
            {
                search.modes.push(Mode { hits: 2, ..basin.clone() });
                is_amended = true;
            }
        }
        if is_amended {
            forgiving(view.with(density, |target| search.weigh(target, rng)))?;
            let findings = search.findings(None);
            self.flying.iter_mut().for_each(|pilot| sampler.adopt(&mut pilot.state, &findings));
        }
        Ok(())
    }

    fn drop(&mut self, index: usize) {
        self.spent += self.flying.remove(index).point.counts;
    }
}

impl Pilot {
    /// Whether it has had as good a chance as `other`, and is somewhere of far less mass. Height alone
    /// would prefer the neck of a funnel.
    fn lags(&self, other: &Self) -> bool {
        let margin = LAG.0 + LAG.1 * self.point.position().len() as f64;
        let has_had_time =
            self.is_tuned || self.point.counts.evaluations > other.point.counts.evaluations;
        let volume = |pilot: &Self| Some(pilot.fit.as_ref()?.log_volume());
        let wider = || volume(self).zip(volume(other)).map_or(0.0, |(own, theirs)| own - theirs);
        other.is_tuned
            && has_had_time
            && other.level - self.level > margin
            && other.level - self.level - wider() > margin
    }
}

/// A draw from the normal distribution of a mode, drawn in until the density there is typical.
fn near(mode: &Mode, target: &mut Target, rng: &mut Generator) -> Result<Vec<f64>> {
    let mut offsets = vec![0.0; mode.centre().len()];
    fill_normal(&mut offsets, rng);
    for shrinkage in (0..40).map(|k| 0.5_f64.powi(k)) {
        let mut position = Vec::from_iter(offsets.iter().map(|z| shrinkage * z));
        mode.gaussian.unwhiten(&mut position);
        if target.log_density(&position)? > mode.height - 3.0 - offsets.len() as f64 {
            return Ok(position);
        }
    }
    Ok(mode.centre().to_vec())
}
