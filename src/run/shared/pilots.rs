//! The chains that warm up on behalf of all: one for each basin that may matter.

use serde::{Deserialize, Serialize};

use super::mode_search::{ModeSearch, ignore_errors};
use super::view::{View, continuous_part, start_at};
use crate::control::guard;
use crate::density::{Counts, LogDensity, Point, Target};
use crate::geometry::element_modes::element_modes;
use crate::geometry::modes::{MATTERS, Mode};
use crate::geometry::search::Search;
use crate::geometry::{Findings, Gaussian, Window};
use crate::math::variates::fill_normal;
use crate::run::Run;
use crate::run::warm_start::WarmStart;
use crate::run::worker::LONGEST_WARMUP;
use crate::sampler::compose::BoxedState;
use crate::sampler::{BoxedSampler, Sampler, Warmup};
use crate::{Generator, Result};

const MOST_PILOTS: usize = 4;
/// Those of them that may go to basins in which no mode was found.
const MOST_EXPLORING: usize = 2;
/// The draws that a pilot keeps, up to this dimension.
const DRAWS: usize = 256;
const LARGEST_KEPT: usize = 1000;
/// A pilot's level is the mean of about this many of its latest log densities.
const MEMORY: usize = 20;
/// A place whose log mass is this far below another's is of no account.
const LAG: f64 = 15.0;
/// A log density varies more in many dimensions.
const LAG_FOR_EACH_DIMENSION: f64 = 0.25;
/// A difference of log densities that chance explains.
const SLIGHT_RISE: f64 = 3.0;
/// Up to this dimension a pilot's draws fit its basin best, and above it the gradients that its sampler saw.
const FEW_DIMENSIONS: usize = 10;
/// The most times that a draw near a mode is moved halfway towards it.
const MOST_HALVINGS: usize = 40;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Pilot {
    pub point: Point,
    pub state: BoxedState,
    pub transitions: usize,
    /// The height of the mode that it started in, if any.
    home: Option<f64>,
    is_tuned: bool,
    /// Whether its basin is known to matter. In a funnel its level would not show that.
    is_weighed: bool,
    level: f64,
    /// Its approximation so far, while there are pilots to compare, and at the end.
    fit: Option<Gaussian>,
    /// Its continuous coordinates so far.
    draws: Window,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Pilots {
    pub active: Vec<Pilot>,
    /// What those that were dropped had counted.
    spent: Counts,
    /// The most transitions that any has made.
    pub transitions: usize,
    /// The basins without a mode.
    others: Vec<Mode>,
}

impl Pilots {
    /// Starts one in each mode that matters, and in other basins that may. If none can stand there,
    /// the only one starts at `first`.
    pub fn new(
        mode_search: &mut ModeSearch,
        first: (Point, BoxedState),
        failed_attempts: u32,
        density: &mut dyn LogDensity,
        run: &Run,
        rng: &mut Generator,
    ) -> Result<Self> {
        let search = &mode_search.search;
        // The mixture reaches every basin from any.
        if let Some(fit) = search.surveyed.fit() {
            let start =
                guard(|| start_at(&fit.typical().position, &first.0, density, &run.sampler, rng))?;
            return Ok(Self::alone(Pilot::new(start, None, failed_attempts, search, run)));
        }
        // In a hierarchy the climbs end at different depths of one funnel, and other basins are looked for later.
        let is_hierarchy = search.is_regression || mode_search.read_scales(density)?;
        let ModeSearch { view, search, .. } = mode_search;
        let most =
            if is_hierarchy { usize::from(search.modes.is_empty()) } else { 2 * MOST_PILOTS };
        let others = ignore_errors(view.with(density, |target| search.other_basins(target, most)))?;
        let exploring = others.len().min(MOST_EXPLORING);
        let mut starts = Vec::new();
        for (home, mode) in search.modes.iter().enumerate() {
            if mode.matters() && starts.len() < MOST_PILOTS - exploring {
                starts.push((mode.clone(), Some(home)));
            }
        }
        starts.extend(others[..exploring].iter().map(|basin| (basin.clone(), None)));

        let mut pilots =
            Self { active: Vec::new(), spent: Counts::default(), transitions: 0, others };
        for (mode, home) in starts {
            if let Ok(start) = start_near(&mode, &first.0, view, density, &run.sampler, rng) {
                pilots.active.push(Pilot::new(start, home, failed_attempts, search, run));
            }
        }
        if pilots.active.is_empty() {
            pilots.active.push(Pilot::new(first, None, failed_attempts, search, run));
        }
        Ok(pilots)
    }

    /// Tells the pilot what the search's earlier fit has shown, if that still holds.
    pub fn advise(&mut self, search: &Search, sampler: &BoxedSampler) -> WarmStart {
        let ([pilot], true) =
            (&mut self.active[..], search.findings(None).rivals(MATTERS).is_empty())
        else {
            return WarmStart::OtherBasins;
        };
        let (Some(earlier), true) = (&search.earlier, search.is_near_earlier()) else {
            return WarmStart::Moved;
        };
        // A full search has fitted the mode as well as the earlier fit could.
        if !search.may_be_brief && !search.modes.is_empty() && earlier.kernel_shares.is_none() {
            return WarmStart::NoRegression;
        }
        let approximation = match search.modes.first() {
            Some(mode) => mode.gaussian.clone(),
            None => earlier.gaussian.clone().about(&search.base.position),
        };
        let findings = Findings {
            approximation: Some(approximation),
            is_shape_known: true,
            kernel_shares: earlier.kernel_shares,
            ..search.findings(None)
        };
        sampler.adopt(&mut pilot.state, &findings);
        WarmStart::Used
    }

    /// Starts further pilots in the basins that show only at the scales that the first has found.
    pub fn explore_unvisited(
        &mut self,
        mode_search: &mut ModeSearch,
        failed_attempts: u32,
        density: &mut dyn LogDensity,
        run: &Run,
        rng: &mut Generator,
    ) -> Result<()> {
        let points = Vec::from_iter(self.active.iter().map(|pilot| &pilot.point));
        let basins = mode_search.hold_scales(&points, density, rng)?;
        let ModeSearch { view, search, .. } = mode_search;
        for (pilot, matters) in self.active.iter_mut().zip(basins.visited_matter) {
            pilot.is_weighed = matters;
        }
        let room = MOST_EXPLORING.min(MOST_PILOTS - self.active.len());
        for basin in basins.unvisited.iter().take(room) {
            let like = &self.active[0].point;
            if let Ok(start) = start_near(basin, like, view, density, &run.sampler, rng) {
                let pilot = Pilot::new(start, None, failed_attempts, search, run);
                self.active.push(Pilot { is_weighed: true, ..pilot });
            }
        }
        Ok(())
    }

    /// One pilot, for another attempt from where an earlier one has got to.
    pub fn alone(pilot: Pilot) -> Self {
        Self { active: vec![pilot], spent: Counts::default(), transitions: 0, others: Vec::new() }
    }

    /// Tells the tuned pilots of new findings, with which their warm-up goes on.
    pub fn reopen(&mut self, findings: &Findings, sampler: &BoxedSampler) {
        for pilot in &mut self.active {
            sampler.adopt(&mut pilot.state, findings);
            pilot.is_tuned = false;
        }
    }

    /// Whether there are several basins, and one of them has no mode.
    pub fn are_exploring(&self) -> bool {
        self.active.len() > 1 && self.active.iter().any(|pilot| pilot.home.is_none())
    }

    pub fn are_tuned(&self) -> bool {
        self.active.iter().all(|pilot| pilot.is_tuned)
    }

    pub fn counts(&self) -> Counts {
        self.active.iter().map(|pilot| pilot.point.counts).chain([self.spent]).sum()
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
        let has_rivals = self.active.len() > 1;
        let waiting = self.active.iter_mut().enumerate().filter(|(_, pilot)| !pilot.is_tuned);
        let Some((index, pilot)) = waiting.min_by_key(|(_, pilot)| pilot.point.counts.evaluations)
        else {
            return Ok(());
        };
        match pilot.advance(length, density, sampler, rng) {
            Ok(()) => {
                self.transitions = self.transitions.max(pilot.transitions);
                if has_rivals || pilot.is_tuned {
                    pilot.fit = sampler.approximation(&pilot.state).cloned();
                }
            }
            Err(error) if pilot.home.is_some() || !has_rivals => return Err(error),
            Err(_) => self.drop(index),
        }
        for index in (0..self.active.len()).rev() {
            if self.active.iter().any(|other| self.active[index].lags(other)) {
                self.drop(index);
            }
        }
        Ok(())
    }

    /// Corrects the modes by where the pilots have got to, and tells the pilots.
    ///
    /// A basin at a jump or a wall has no smooth top, but its pilot has fitted it all the same. And a
    /// pilot that has risen far above every mode shows that the search stopped too low.
    pub fn amend(
        &mut self,
        ModeSearch { view, search, .. }: &mut ModeSearch,
        density: &mut dyn LogDensity,
        sampler: &BoxedSampler,
        rng: &mut Generator,
    ) -> Result<()> {
        let basins = if search.trusts_widths() { self.others.len() } else { 0 };
        let has_one_place = search.modes.is_empty() && basins.max(self.active.len()) == 1;
        if has_one_place
            || search.surveyed.fit().is_some()
            || !view.is_marginal()
            || density.parameters().dimension() > LARGEST_KEPT
        {
            return Ok(());
        }
        let mut is_amended = false;
        if search.relabelling.is_some() {
            // A pilot's basin may be only a copy of a known mode, which a climb will show.
            for pilot in &self.active {
                let start = vec![continuous_part(&pilot.point, density)];
                ignore_errors(view.with(density, |target| search.climb_from_best(target, start)))?;
            }
            is_amended = true;
        } else {
            for pilot in &mut self.active {
                is_amended |= pilot.add_its_basin(search, view, density)?;
            }
            // A pilot may have left its basin, and some basins had none.
            for basin in &self.others[..basins] {
                let covers = |mode: &Mode| {
                    mode.is_typical(basin.centre()) && basin.height < mode.height + SLIGHT_RISE
                };
                if !search.modes.iter().any(covers) {
                    search.modes.push(Mode { hits: 2, ..basin.clone() });
                    is_amended = true;
                }
            }
        }
        if is_amended {
            ignore_errors(view.with(density, |target| search.weigh(target, rng)))?;
            let findings = search.findings(None);
            for pilot in &mut self.active {
                sampler.adopt(&mut pilot.state, &findings);
            }
        }
        Ok(())
    }

    /// Looks for elements with several modes where the first pilot is, and tells the pilots of any.
    pub fn scan_elements(
        &mut self,
        ModeSearch { view, search, .. }: &mut ModeSearch,
        density: &mut dyn LogDensity,
        sampler: &BoxedSampler,
    ) -> Result<()> {
        if !search.has_gradient || !view.is_marginal() || !search.element_modes.is_empty() {
            return Ok(());
        }
        let position = continuous_part(&self.active[0].point, density);
        search.element_modes =
            ignore_errors(view.with(density, |target| element_modes(&position, target)))?;
        if !search.element_modes.is_empty() {
            for pilot in &mut self.active {
                sampler.adopt(&mut pilot.state, &search.findings(None));
            }
        }
        Ok(())
    }

    fn drop(&mut self, index: usize) {
        self.spent += self.active.remove(index).point.counts;
    }
}

impl Pilot {
    /// One whose sampler is told what the search has found, and starts in the mode `home` if that is given.
    pub fn new(
        (point, mut state): (Point, BoxedState),
        home: Option<usize>,
        failed_attempts: u32,
        search: &Search,
        run: &Run,
    ) -> Self {
        let findings = Findings { failed_attempts, ..search.findings(home) };
        run.sampler.adopt(&mut state, &findings);
        Self {
            point,
            state,
            transitions: 0,
            home: home.map(|home| search.modes[home].height),
            is_tuned: false,
            is_weighed: false,
            level: 0.0,
            fit: None,
            draws: Window::new(search.frame.dimension, DRAWS),
        }
    }

    fn advance(
        &mut self,
        length: Option<usize>,
        density: &mut dyn LogDensity,
        sampler: &BoxedSampler,
        rng: &mut Generator,
    ) -> Result<()> {
        let warmup = Warmup { iteration: self.transitions, length };
        let target = &mut Target::new(density, &mut self.point);
        let has_settled = guard(|| sampler.warm_up(&mut self.state, target, warmup, rng))?;
        self.transitions += 1;
        self.is_tuned = warmup.is_last(has_settled || self.transitions >= LONGEST_WARMUP);
        if self.point.position().len() <= LARGEST_KEPT {
            self.draws.offer(&[&continuous_part(&self.point, density)]);
        }
        self.level += (self.point.log_density() - self.level) / self.transitions.min(MEMORY) as f64;
        Ok(())
    }

    /// The normal distribution that its sampler has fitted, or else that of its later draws.
    pub fn shape(&self, dimension: usize) -> Option<Gaussian> {
        if let Some(fit) = &self.fit
            && fit.dimension == dimension
        {
            return Some(fit.clone());
        }
        let mut later = self.draws.clone();
        later.drop_oldest(0.5);
        if later.len() < MEMORY {
            return None;
        }
        Gaussian::of_draws(later.columns(0, dimension))
    }

    /// Whether it has had as good a chance as `other`, and is somewhere of far less mass. Height alone
    /// would prefer the neck of a funnel.
    fn lags(&self, other: &Self) -> bool {
        let has_had_time =
            self.is_tuned || self.point.counts.evaluations > other.point.counts.evaluations;
        let gap = other.level - self.level - lag_margin(&self.point);
        if self.is_weighed || !other.is_tuned || !has_had_time || gap <= 0.0 {
            return false;
        }
        match (&self.fit, &other.fit) {
            (Some(own), Some(theirs)) => gap > own.log_volume() - theirs.log_volume(),
            _ => true,
        }
    }

    /// Gives the search a mode for where the pilot is, unless it has one. Says whether it had none.
    fn add_its_basin(
        &mut self,
        search: &mut Search,
        view: &mut View,
        density: &mut dyn LogDensity,
    ) -> Result<bool> {
        let dimension = search.frame.dimension;
        self.draws.drop_oldest(0.5);
        let draws = self.draws.columns(0, dimension);
        let latest = Vec::from_iter(draws.rows().rev().take(MEMORY).map(<[f64]>::to_vec));
        let total = view.with(density, |target| {
            latest.iter().map(|draw| target.log_density(draw)).sum::<Result<f64>>()
        });
        let Ok(total) = total else { return Ok(false) };
        if latest.len() <= 2 {
            return Ok(false);
        }
        // A normal's draws lie half a unit below its top for each dimension.
        let height = total / latest.len() as f64 + 0.5 * dimension as f64;
        let margin = 2.0 + (dimension as f64).sqrt();
        let holds_it = |mode: &Mode| {
            let typical = latest.iter().filter(|draw| mode.is_typical(draw)).count();
            2 * typical > latest.len() && height < mode.height + margin
        };
        if self.home.is_some_and(|home| height < home + margin) || search.modes.iter().any(holds_it)
        {
            return Ok(false);
        }
        if search.trusts_widths() {
            ignore_errors(
                view.with(density, |target| search.climb_from_best(target, latest.clone())),
            )?;
        }
        if !search.modes.iter().any(holds_it) {
            let fit = match &self.fit {
                Some(fit) if fit.dimension == dimension && dimension > FEW_DIMENSIONS => {
                    Some(fit.clone())
                }
                _ => Gaussian::of_draws(draws),
            };
            if let Some(gaussian) = fit {
                search.modes.push(Mode { hits: 2, ..Mode::new(gaussian, height) });
            }
        }
        Ok(true)
    }
}

/// How far a chain's log density may lie below another's by chance.
pub(super) fn lag_margin(point: &Point) -> f64 {
    LAG + LAG_FOR_EACH_DIMENSION * point.position().len() as f64
}

/// A chain that starts near a mode.
fn start_near(
    mode: &Mode,
    like: &Point,
    view: &mut View,
    density: &mut dyn LogDensity,
    sampler: &BoxedSampler,
    rng: &mut Generator,
) -> Result<(Point, BoxedState)> {
    let position = view
        .with(density, |target| near(mode, target, rng))
        .unwrap_or_else(|_| mode.centre().to_vec());
    guard(|| start_at(&position, like, density, sampler, rng))
}

/// A draw from the normal distribution of a mode, moved towards its centre until the density there is typical.
pub(super) fn near(mode: &Mode, target: &mut Target, rng: &mut Generator) -> Result<Vec<f64>> {
    let mut offsets = vec![0.0; mode.centre().len()];
    fill_normal(&mut offsets, rng);
    for _ in 0..MOST_HALVINGS {
        let mut position = offsets.clone();
        mode.gaussian.unwhiten(&mut position);
        if target.log_density(&position)? > mode.height - SLIGHT_RISE - offsets.len() as f64 {
            return Ok(position);
        }
        for offset in &mut offsets {
            *offset *= 0.5;
        }
    }
    Ok(mode.centre().to_vec())
}
