//! The search for peaks, by climbing from draws of the reference.

use super::leap::Peak;
use super::path::Path;
use crate::math::optimise::{Axis, Candidate, Objective, maximise};
use crate::math::triangular::cholesky;
use crate::sampler::{Point, Target};
use crate::{Error, Generator, Result};

/// A peak's curvature and each leap cost the square of the dimension.
const LARGEST_DIMENSION: usize = 100;
const MOST_STARTS: usize = 4000;
const MOST_PEAKS: usize = 32;
/// The gradients that one climb may take, or their worth in finite differences.
const LONGEST_CLIMB: u64 = 300;
/// A peak whose log mass is this far below the greatest is not worth a leap.
const NEGLIGIBLE: f64 = 10.0;
/// Curvature is measured over steps at which the second difference is about this.
const BEND: f64 = 0.25;
const MOST_STEP_TRIALS: usize = 40;

/// The peaks that are found for twice the evaluations that the chain has made so far.
pub(super) fn find_peaks(
    path: &mut Path,
    cold: &mut Point,
    rng: &mut Generator,
) -> Result<Vec<Peak>> {
    let (mut point, mut values) = (cold.clone(), Vec::new());
    let (dimension, budget) = (cold.position().len(), 3 * cold.counts.evaluations);
    let mut target = path.at(1.0, &mut point);
    if dimension > LARGEST_DIMENSION || target.parameters().first_integer().is_some() {
        return Ok(Vec::new());
    }
    let cost = if target.has_gradient()? { 1 } else { 2 * dimension as u64 };
    let here = candidate(cold);
    let scales: Vec<f64> = (0..dimension)
        .map(|index| Ok(step_and_bend(&mut target, &here, index, 1.0)?.map_or(1.0, |x| x.0)))
        .collect::<Result<_>>()?;

    let mut peaks: Vec<Peak> = Vec::new();
    for start in 0..MOST_STARTS {
        if point.counts.evaluations > budget {
            break;
        }
        // The first climb is from the chain's own point.
        if start > 0 {
            point.counts.evaluations += 1;
            path.draw(&mut values, rng)?;
            match path.at(1.0, &mut point).place(&values) {
                Err(Error::InvalidPoint { .. }) => continue,
                result => result?,
            }
        }
        let mut target = path.at(1.0, &mut point);
        if let Some(top) = climb(&mut target, &peaks, &scales, cost * LONGEST_CLIMB)? {
            peaks.extend(fit(&mut target, top, &scales)?);
            peaks.sort_by(|a, b| b.log_mass().total_cmp(&a.log_mass()));
            peaks.truncate(MOST_PEAKS);
        }
    }
    cold.counts.evaluations = point.counts.evaluations;
    let least = peaks.first().map_or(0.0, |greatest| greatest.log_mass() - NEGLIGIBLE);
    peaks.retain(|peak| peak.log_mass() > least);
    Ok(peaks)
}

fn candidate(point: &Point) -> Candidate {
    Candidate { position: point.position().to_vec(), value: point.log_density() }
}

/// The highest place reached from the target's point, unless the way leads to a `known` peak.
fn climb(
    target: &mut Target,
    known: &[Peak],
    scales: &[f64],
    left: u64,
) -> Result<Option<Candidate>> {
    let mut start = candidate(target.point());
    let axis = |(&centre, &scale)| Axis { centre, scale, is_whole: false };
    let axes: Vec<Axis> = start.position.iter().zip(scales).map(axis).collect();
    let best = Some(start.clone());
    let mut climb = Climb { target, known, best, left, scratch: Vec::new() };
    match maximise(&mut climb, &axes, &mut start) {
        Err(error @ Error::Density { .. }) => Err(error),
        _ => Ok(climb.best),
    }
}

/// The target for an optimiser, which it stops with an error once going on is of no use.
struct Climb<'a, 'target> {
    target: &'a mut Target<'target>,
    known: &'a [Peak],
    /// `None` once the climb is on a known peak.
    best: Option<Candidate>,
    left: u64,
    scratch: Vec<f64>,
}

impl Climb<'_, '_> {
    fn note(&mut self, position: &[f64], value: f64) -> Result<f64> {
        self.left = self.left.saturating_sub(1);
        if self.best.as_ref().is_some_and(|best| value > best.value) {
            let bulk = position.len() as f64 + 3.0;
            let is_new =
                self.known.iter().all(|peak| peak.whiten(position, &mut self.scratch) > bulk);
            self.best = is_new.then(|| Candidate { position: position.to_vec(), value });
        }
        match self.left > 0 && self.best.is_some() {
            true => Ok(value),
            false => Err(Error::InvalidPoint { cause: "the climb is over".into() }),
        }
    }
}

impl Objective for Climb<'_, '_> {
    fn value(&mut self, position: &[f64]) -> Result<f64> {
        let value = self.target.log_density(position)?;
        self.note(position, value)
    }

    fn value_with_gradient(
        &mut self,
        position: &[f64],
        gradient: &mut [f64],
    ) -> Result<Option<f64>> {
        match self.target.log_density_with_gradient(position, gradient) {
            Err(Error::NoGradient { .. }) => Ok(None),
            value => self.note(position, value?).map(Some),
        }
    }
}

/// Minus the second difference of the log density, over these steps of some coordinates.
fn bend(target: &mut Target, at: &Candidate, steps: &[(usize, f64)]) -> Result<f64> {
    let mut bend = 0.0;
    for sign in [-1.0, 1.0] {
        let mut position = at.position.clone();
        steps.iter().for_each(|&(index, step)| position[index] += sign * step);
        bend += at.value - target.log_density(&position)?;
    }
    Ok(bend)
}

/// A step of one coordinate over which the [`bend`] is near [`BEND`], and that bend.
fn step_and_bend(
    target: &mut Target,
    at: &Candidate,
    index: usize,
    mut step: f64,
) -> Result<Option<(f64, f64)>> {
    for _ in 0..MOST_STEP_TRIALS {
        let bend = bend(target, at, &[(index, step)])?;
        let factor = (BEND / bend.max(0.0)).sqrt().clamp(0.1, 4.0);
        if (0.5..2.0).contains(&factor) {
            return Ok(Some((step, bend)));
        }
        step *= factor;
    }
    Ok(None)
}

/// The peak at `top`, if the density bends down there in every direction.
fn fit(target: &mut Target, top: Candidate, scales: &[f64]) -> Result<Option<Peak>> {
    let size = scales.len();
    let (mut precision, mut factor) = (vec![0.0; size * size], vec![0.0; size * size]);
    let mut earlier: Vec<(f64, f64)> = Vec::with_capacity(size);
    for (i, &scale) in scales.iter().enumerate() {
        let Some((step, own)) = step_and_bend(target, &top, i, scale)? else { return Ok(None) };
        precision[i * size + i] = own / (step * step);
        for (j, &(other_step, other)) in earlier.iter().enumerate() {
            let joint = bend(target, &top, &[(i, step), (j, other_step)])?;
            precision[i * size + j] = 0.5 * (joint - own - other) / (step * other_step);
        }
        earlier.push((step, own));
    }
    cholesky(&precision, size, &mut factor);
    let peak = Peak { position: top.position, log_density: top.value, factor };
    Ok(peak.log_mass().is_finite().then_some(peak))
}
