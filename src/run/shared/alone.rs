//! The search by itself, for the calls that make no run. It depends on no seed.

use super::misreading::with_likely_slip;
use super::mode_search::{ModeSearch, ignore_errors};
use crate::control::Task;
use crate::density::{LogDensity, Point, Target};
use crate::geometry::mixture::LARGEST_DIMENSION;
use crate::geometry::search::Search;
use crate::geometry::valley::Valley;
use crate::geometry::{Gaussian, modes::MATTERS};
use crate::math::stream::generator;
use crate::run::centre_angles::{angles, centres};
use crate::run::repeatable::require_repeatable;
use crate::run::settings::Run;
use crate::{Error, Generator, Result};

/// The bends of one ridge look like valleys too, and each costs a climb.
const MOST_SURVEYED_PEAKS: usize = 3;

impl Run<'_> {
    /// A copy of the target in which each angle's circle is cut away from the peaks.
    pub(in crate::run) fn centred_density(&self) -> Result<Box<dyn LogDensity + Send + '_>> {
        let mut density = self.density(&[]);
        if angles(density.parameters()).is_empty() {
            return Ok(density);
        }
        let found = peaks(self, &mut *density)?;
        Ok(self.density(&centres(density.parameters(), &found)))
    }
}

/// The search, with a survey in place of most climbs if there is no gradient, and a point that has counted its evaluations. If it `is_for_mass`, it may stop early, and
/// it fails for an improper posterior. A search for the highest peak makes no such check.
pub(in crate::run) fn search(
    run: &Run,
    density: &mut dyn LogDensity,
    is_for_mass: bool,
) -> Result<(Search, Point)> {
    let rng = &mut generator(0, 0);
    let (mut point, _) =
        run.starts.find(0, density, &run.sampler, rng).map_err(|error| match error {
            Error::InvalidStart { chain, cause } => Error::InvalidStart {
                chain,
                cause: cause + ". Only a run takes a start, so `sample` it",
            },
            other => other,
        })?;
    require_repeatable(&mut Target::new(density, &mut point))?;
    let mut mode_search = ModeSearch::new(density, &point, &[], rng)?;
    climb_all(&mut mode_search, density, is_for_mass, rng)
        .map_err(|error| with_likely_slip(error, density, &point))?;
    let ModeSearch { view, search, .. } = &mut mode_search;
    ignore_errors(view.with(density, |target| search.rescale_large(target)))?;
    Ok((mode_search.search, mode_search.view.point))
}

fn climb_all(
    mode_search: &mut ModeSearch,
    density: &mut dyn LogDensity,
    is_for_mass: bool,
    rng: &mut Generator,
) -> Result<()> {
    let task = Task::begin("climbs", None);
    let is_surveyed = !mode_search.search.has_gradient
        && density.parameters().first_integer().is_none()
        && (1..=LARGEST_DIMENSION).contains(&density.parameters().dimension());
    if is_surveyed {
        while !(mode_search.has_seeded(false, density)
            && (!is_for_mass || mode_search.passes_as_proper(density)?))
        {
            mode_search.climb(density, rng)?;
            task.add(1);
        }
        if !is_for_mass && mode_search.search.is_thorough() {
            return Ok(());
        }
        let survey = mode_search.new_survey(density)?;
        let mut survey = if is_for_mass { survey } else { survey.rough() };
        while !mode_search.advance_survey(&mut survey, density, rng)? {}
        if mode_search.search.surveyed.fit().is_some() {
            return Ok(());
        }
    }
    while !mode_search.is_over(is_for_mass) {
        mode_search.climb(density, rng)?;
        task.add(1);
    }
    if is_for_mass {
        mode_search.require_proper(density)?;
    }
    Ok(())
}

/// [`peaks_of`] a new search, and those of its survey.
pub(in crate::run) fn peaks(run: &Run, density: &mut dyn LogDensity) -> Result<Vec<Vec<Vec<f64>>>> {
    let (search, mut point) = search(run, density, false)?;
    let target = &mut Target::new(density, &mut point);
    let Some(fit) = search.surveyed.fit() else { return Ok(peaks_of(&search, target)) };
    let mut peaks = if search.modes.is_empty() { Vec::new() } else { peaks_of(&search, target) };
    let mut tops = vec![fit.top.clone()];
    for draw in &fit.draws {
        let pairs = Vec::from_iter(tops.iter().map(|top| [draw.clone(), top.clone()]));
        if tops.len() < MOST_SURVEYED_PEAKS
            && Valley::between(&pairs, target)?.into_iter().all(Valley::is_deep)
        {
            tops.push(draw.clone());
        }
    }
    // The draws give the climb from the highest point its scales.
    let all = tops[..1].iter().chain(&fit.draws);
    peaks.push(all.map(|draw| target.values_at(&draw.position)).collect());
    peaks.extend(tops[1..].iter().map(|top| vec![target.values_at(&top.position)]));
    Ok(peaks)
}

/// For each mode that matters, and for the best point: its values, and then those a spread to either side.
pub(super) fn peaks_of(search: &Search, target: &mut Target) -> Vec<Vec<Vec<f64>>> {
    let mut position = target.point().position().to_vec();
    let least = search.log_mass().unwrap_or(0.0) + MATTERS.ln();
    let heavy = search.modes.iter().filter(|mode| mode.log_mass() > least);
    let mut around = |centre: &[f64], gaussian: &Gaussian| {
        let spreads = gaussian.spreads();
        let mut points = Vec::new();
        for side in [0.0, -1.0, 1.0] {
            let coordinates = target.parameters().continuous_coordinates();
            for ((k, middle), spread) in coordinates.zip(centre).zip(&spreads) {
                position[k] = middle + side * spread;
            }
            points.push(target.values_at(&position));
        }
        points
    };
    let mut peaks = Vec::new();
    for mode in heavy {
        peaks.push(around(mode.centre(), &mode.gaussian));
    }
    peaks.push(around(&search.base.position, &search.frame));
    peaks
}
