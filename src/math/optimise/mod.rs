//! The local maximum of a function whose coordinates have known rough scales.
//!
//! L-BFGS does the work. Where it ends on a slope, as it does at a kink, at a wall or in the neck
//! of a funnel, full BFGS and searches that need no gradient take over, and they alternate.

mod lbfgs;
mod nelder_mead;

use super::matrix::Matrix;
use crate::Result;

const MOST_ROUNDS: usize = 40;
/// The iterations of one solver in one round, for each coordinate and at most.
const ITERATIONS: (usize, usize) = (300, 5000);
/// This many scales from its centre, a coordinate is on its way to infinity.
const RUNAWAY: f64 = 1e20;
/// The most trials along one coordinate in one round.
const MOST_TRIALS: usize = 200;
/// Nelder-Mead is of no use in more dimensions.
const MOST_SIMPLEX_DIMENSIONS: usize = 20;
/// The coordinates along which a plateau is looked across.
const MOST_SCANNED: usize = 64;
/// Full BFGS costs the square of the dimension for each step.
const MOST_DENSE_DIMENSIONS: usize = 500;
/// With no more whole-number coordinates than this, the others follow each of their moves.
const MOST_PROFILED: usize = 8;
/// The greatest slope, per scale, that counts as level.
const LEVEL: f64 = 1e-5;
/// After so many coordinates in a row that gain no more than this, the others wait for the next round.
const FRUITLESS: (usize, f64) = (32, 1e-7);
/// The coordinates whose differences are evaluated together.
const BATCH: usize = 32;
/// The finest step, relative to the size or the scale of a coordinate.
const RESOLUTION: f64 = 1e-14;

/// A function to maximise. It is −∞ where it is undefined.
pub trait Objective {
    fn value(&mut self, position: &[f64]) -> Result<f64>;

    /// The value of each row.
    fn values(&mut self, positions: &Matrix) -> Result<Vec<f64>> {
        positions.rows().map(|position| self.value(position)).collect()
    }

    /// `None` if there is no gradient.
    fn value_with_gradient(
        &mut self,
        position: &[f64],
        gradient: &mut [f64],
    ) -> Result<Option<f64>>;

    /// Improves each whole-number coordinate in turn, if it can do so for less than a value each.
    fn sweep_whole(&mut self, _best: &mut Candidate) -> Result<bool> {
        Ok(false)
    }
}

/// Where the maximum is expected along one coordinate.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub centre: f64,
    pub scale: f64,
    /// Whether the coordinate takes whole numbers only. A [`climb`] holds it where it is.
    pub is_whole: bool,
}

impl Axis {
    /// The finest step that the search takes at `coordinate`.
    pub fn resolution(&self, coordinate: f64) -> f64 {
        if self.is_whole { 1.0 } else { RESOLUTION * self.scale.max(coordinate.abs()) }
    }

    /// How many scales `coordinate` is from the centre.
    pub fn distance(&self, coordinate: f64) -> f64 {
        (coordinate - self.centre).abs() / self.scale
    }
}

/// A position and the function's value there.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Candidate {
    pub position: Vec<f64>,
    pub value: f64,
}

impl Candidate {
    /// The least difference from this value that is more than rounding.
    fn tolerance(&self) -> f64 {
        1e-13 + 4.0 * f64::EPSILON * self.value.abs()
    }
}

/// Climbs from `best`, whose value must be finite, and says whether the climb came to rest.
pub fn maximise(
    objective: &mut dyn Objective,
    axes: &[Axis],
    best: &mut Candidate,
) -> Result<bool> {
    let mut search = Search::new(objective, axes);
    let (mut gain, mut next) = (f64::INFINITY, 0);
    for _ in 0..MOST_ROUNDS {
        let before = best.value;
        search.follow_gradient(best, &mut |_| false)?;
        let after_gradient = best.value;
        search.cross_plateaus(best)?;
        let (_, slopes) = search.slopes(best.position.clone(), f64::NEG_INFINITY)?;
        // Far out, a transform flattens the function even where it has further to rise.
        let is_steep = |slope: &f64| slope.abs() > LEVEL || slope.is_nan();
        let is_suspect = |&(&k, slope): &(&usize, &f64)| {
            is_steep(slope) || axes[k].distance(best.position[k]) > 3.0
        };
        let mut suspects =
            Vec::from_iter(search.free.iter().zip(&slopes).filter(is_suspect).map(|x| *x.0));
        let is_level = suspects.is_empty();
        if slopes.iter().any(|slope| is_steep(&(slope / 1e3)))
            && (2..=MOST_DENSE_DIMENSIONS).contains(&slopes.len())
        {
            search.follow_kinks(best)?;
        }
        let (done, mut fruitless) = (suspects.partition_point(|&index| index < next), 0);
        suspects.rotate_left(done);
        for index in suspects {
            let height = best.value;
            search.follow_axis(index, best)?;
            (next, fruitless) =
                (index + 1, if best.value - height > FRUITLESS.1 { 0 } else { fruitless + 1 });
            if fruitless == FRUITLESS.0 {
                break;
            }
        }
        if !is_level && (2..=MOST_SIMPLEX_DIMENSIONS).contains(&search.free.len()) {
            search.nelder_mead(best)?;
        }
        if axes.len() - search.free.len() <= MOST_PROFILED || !search.objective.sweep_whole(best)? {
            for index in (0..axes.len()).filter(|&index| axes[index].is_whole) {
                search.follow_axis(index, best)?;
            }
        }
        if axes.iter().zip(&best.position).any(|(axis, &x)| axis.distance(x) > RUNAWAY) {
            return Ok(false);
        }
        gain = best.value - if is_level { after_gradient } else { before };
        if gain <= 10.0 * best.tolerance() {
            break;
        }
    }
    Ok(gain < 1e-3)
}

/// Climbs from `best` by L-BFGS alone, until it comes to rest or `is_over` says so.
pub fn climb(
    objective: &mut dyn Objective,
    axes: &[Axis],
    best: &mut Candidate,
    is_over: &mut dyn FnMut(&Candidate) -> bool,
) -> Result<()> {
    Search::new(objective, axes).follow_gradient(best, is_over)
}

/// The solvers move the continuous coordinates, and measure them in scales.
struct Search<'a> {
    objective: &'a mut dyn Objective,
    axes: &'a [Axis],
    free: Vec<usize>,
}

impl<'a> Search<'a> {
    fn new(objective: &'a mut dyn Objective, axes: &'a [Axis]) -> Self {
        Self { objective, axes, free: (0..axes.len()).filter(|&k| !axes[k].is_whole).collect() }
    }

    fn evaluate(&mut self, position: Vec<f64>) -> Result<Candidate> {
        Ok(Candidate { value: self.objective.value(&position)?, position })
    }

    /// The position `length` times these offsets away from `origin`.
    fn moved(&self, origin: &[f64], length: f64, offsets: &[f64]) -> Vec<f64> {
        let mut position = origin.to_vec();
        for (&index, offset) in self.free.iter().zip(offsets) {
            position[index] += length * self.axes[index].scale * offset;
        }
        position
    }

    /// The value and its slopes. Finite differences are skipped for a value under `floor`.
    fn slopes(&mut self, position: Vec<f64>, floor: f64) -> Result<(Candidate, Vec<f64>)> {
        let mut gradient = vec![0.0; position.len()];
        let known = self.objective.value_with_gradient(&position, &mut gradient)?;
        let value = known.map_or_else(|| self.objective.value(&position), Ok)?;
        // For central differences this step balances rounding against truncation.
        let relative_step = (f64::EPSILON * value.abs().max(1.0)).cbrt();
        let differenced = if known.is_none() && value >= floor { &self.free[..] } else { &[] };
        for indices in differenced.chunks(BATCH) {
            let mut ends =
                Matrix { columns: position.len(), entries: position.repeat(2 * indices.len()) };
            for (k, &index) in indices.iter().enumerate() {
                let axis = self.axes[index];
                let step = (relative_step * axis.scale).max(axis.resolution(position[index]));
                ends[(2 * k, index)] += step;
                ends[(2 * k + 1, index)] -= step;
            }
            let values = self.objective.values(&ends)?;
            for (k, &index) in indices.iter().enumerate() {
                let run = ends[(2 * k, index)] - ends[(2 * k + 1, index)];
                gradient[index] = (values[2 * k] - values[2 * k + 1]) / run;
            }
        }
        let slopes = self.free.iter().map(|&k| gradient[k] * self.axes[k].scale).collect();
        Ok((Candidate { position, value }, slopes))
    }

    fn iterations(&self) -> usize {
        (ITERATIONS.0 * self.free.len()).min(ITERATIONS.1)
    }

    /// Near a bound a transform makes any function level, so it is followed to either side until it changes.
    fn cross_plateaus(&mut self, best: &mut Candidate) -> Result<()> {
        const CHANGE: f64 = 1e-3;
        let mut rims = Vec::new();
        for index in self.free.clone().into_iter().take(MOST_SCANNED) {
            for stride in [3.0, -3.0].map(|stride| stride * self.axes[index].scale.max(1.0)) {
                let mut trial = best.clone();
                for strides in 1..=16 {
                    trial.position[index] += stride;
                    trial = self.evaluate(trial.position)?;
                    if trial.value > best.value + CHANGE {
                        *best = trial;
                        break;
                    }
                    if trial.value < best.value - CHANGE {
                        let is_rim = strides > 1 && trial.value.is_finite();
                        rims.extend(is_rim.then_some((index, trial.position[index])));
                        break;
                    }
                }
            }
        }
        if rims.is_empty() {
            return Ok(());
        }
        // A scale of zero hides what its effects would gain, so a fall along each axis may be a saddle.
        let mut position = best.position.clone();
        rims.into_iter().for_each(|(index, rim)| position[index] = rim);
        let mut trial = self.evaluate(position)?;
        if trial.value.is_finite() {
            self.follow_gradient(&mut trial, &mut |_| false)?;
        }
        if trial.value > best.value + CHANGE {
            *best = trial;
        }
        Ok(())
    }

    /// Steps along one coordinate, doubling the step after a gain and halving it otherwise.
    fn follow_axis(&mut self, index: usize, best: &mut Candidate) -> Result<()> {
        let axis = self.axes[index];
        let is_profiled = axis.is_whole && self.axes.len() - self.free.len() <= MOST_PROFILED;
        let mut step = axis.scale.max((best.position[index] - axis.centre).abs());
        for _ in 0..MOST_TRIALS {
            if axis.is_whole {
                step = step.floor();
            }
            if step < axis.resolution(best.position[index]) {
                break;
            }
            let (mut has_moved, mut is_flat) = (false, !axis.is_whole);
            for change in [step, -step] {
                let mut position = best.position.clone();
                position[index] += change;
                let mut trial = self.evaluate(position)?;
                if is_profiled && trial.value.is_finite() {
                    self.follow_gradient(&mut trial, &mut |_| false)?;
                }
                is_flat &= trial.value >= best.value - best.tolerance();
                if trial.value > best.value + best.tolerance() {
                    (*best, has_moved) = (trial, true);
                    break;
                }
            }
            if is_flat && !has_moved {
                break;
            }
            step *= if has_moved { 2.0 } else { 0.5 };
        }
        Ok(())
    }
}
