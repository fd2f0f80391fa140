//! A target's continuous parameters, as the search sees them.

use serde::{Deserialize, Serialize};

use crate::control::guard;
use crate::density::{LogDensity, Point, Target};
use crate::run::start::repair_integers;
use crate::sampler::compose::BoxedState;
use crate::sampler::integers::{Treatment, with_summed};
use crate::sampler::{BoxedSampler, Conditional, Enumerate, Sampler};
use crate::{Error, Generator, Result};

/// Integers are summed out where that is cheap, and else stay as they are at `point`.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct View {
    pub point: Point,
    continuous: Option<Conditional>,
    groups: Option<Vec<Vec<usize>>>,
}

impl View {
    pub fn new(density: &mut dyn LogDensity, point: &Point) -> Result<Self> {
        let mut view = Self { point: point.clone(), continuous: None, groups: None };
        let parameters = density.parameters();
        if parameters.first_integer().is_some() {
            view.continuous = Some(Conditional::new(parameters.variable_names(false), parameters)?);
            if let Treatment::Summed(groups) =
                Treatment::of(&mut Target::new(density, &mut view.point))?
            {
                view.groups = Some(groups);
            }
        }
        Ok(view)
    }

    /// Whether the continuous target is a marginal: there are no integers, or they are summed out.
    pub fn is_marginal(&self) -> bool {
        self.continuous.is_none() || self.groups.is_some()
    }

    /// Gives `work` the continuous target, whose point it must not move.
    pub fn with<T>(
        &mut self,
        density: &mut dyn LogDensity,
        work: impl FnOnce(&mut Target) -> Result<T>,
    ) -> Result<T> {
        let Some(groups) = self.groups.clone() else {
            return self.without_summing(density, work);
        };
        match with_summed(density, &groups, |summed| self.without_summing(summed, work)) {
            Some(result) => result,
            None => Err(Error::State { cause: "the target can no longer be summed".into() }),
        }
    }

    pub fn without_summing<T>(
        &mut self,
        density: &mut dyn LogDensity,
        work: impl FnOnce(&mut Target) -> Result<T>,
    ) -> Result<T> {
        let target = &mut Target { defers: true, ..Target::new(density, &mut self.point) };
        let work = |target: &mut Target| Ok(target.quietly(|target| guard(|| work(target))));
        match &mut self.continuous {
            Some(continuous) => continuous.with(target, work)?,
            None => work(target)?,
        }
    }

    /// The densities in which one mixture is replaced by one of its components.
    pub fn components(&self, density: &mut dyn LogDensity) -> Vec<Box<dyn LogDensity>> {
        let components_of = |density: &mut dyn LogDensity| match density.structure() {
            Some(graph) => graph.starts().components(),
            None => Vec::new(),
        };
        match &self.groups {
            Some(groups) => with_summed(density, groups, components_of).unwrap_or_default(),
            None => components_of(density),
        }
    }
}

pub(super) fn continuous_part(point: &Point, density: &dyn LogDensity) -> Vec<f64> {
    density.parameters().continuous_coordinates().map(|k| point.position()[k]).collect()
}

/// The continuous coordinates of some values, if they satisfy the constraints.
pub(super) fn continuous_position(target: &mut Target, values: &[f64]) -> Option<Vec<f64>> {
    let whole = target.position_of(values)?;
    Some(target.parameters().continuous_coordinates().map(|k| whole[k]).collect())
}

/// A chain that starts with its continuous coordinates at `position`, and integers that suit them.
pub(super) fn start_at(
    position: &[f64],
    like: &Point,
    density: &mut dyn LogDensity,
    sampler: &BoxedSampler,
    rng: &mut Generator,
) -> Result<(Point, BoxedState)> {
    let mut whole = like.position().to_vec();
    for (k, &x) in density.parameters().continuous_coordinates().zip(position) {
        whole[k] = x;
    }
    let mut point = Point::unplaced(density);
    let target = &mut Target::new(density, &mut point);
    let integers = target.parameters().variable_names(true);
    let log_density = target.log_density(&whole)?;
    if log_density.is_finite() {
        target.move_to(&whole, log_density);
    } else {
        let mut values = target.values_at(&whole);
        repair_integers(target, &mut values, &[])?;
        target.place(&values)?;
    }
    if !integers.is_empty() {
        let enumerate = Enumerate::new(integers);
        // A range that is too long to enumerate is left to the sampler.
        if let Ok(mut state) = enumerate.start(target, rng) {
            enumerate.step(&mut state, target, rng)?;
        }
    }
    let state = sampler.start(target, rng)?;
    Ok((point, state))
}
