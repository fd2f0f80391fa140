//! The local maximum of a function whose coordinates have known rough scales.
//!
//! L-BFGS does the work. Where it ends on a slope, as it does at a kink, at a wall or in the neck
//! of a funnel, searches that need no gradient take over, and the two alternate.

use std::cell::RefCell;

use basin::{
    CostFunction, Executor, FirstOrderState, Gradient, Lbfgs, NelderMead, SimplexProgress, Wolfe,
};

use crate::{Error, Result};

const MOST_ROUNDS: usize = 40;
/// The iterations of one solver in one round, for each coordinate and at most.
const ITERATIONS: (usize, usize) = (300, 5000);
/// This many scales from its centre, a coordinate is on its way to infinity.
const RUNAWAY: f64 = 1e20;
/// The most trials along one coordinate in one round.
const MOST_TRIALS: usize = 200;
/// Nelder-Mead is of no use in more dimensions.
const MOST_SIMPLEX_DIMENSIONS: usize = 20;
/// With no more whole-number coordinates than this, the others follow each of their moves.
const MOST_PROFILED: usize = 8;
/// The greatest slope, per scale, that counts as level.
const LEVEL: f64 = 1e-5;
/// The finest step, relative to the size or the scale of a coordinate.
const RESOLUTION: f64 = 1e-14;

/// A function to maximise. It is −∞ where it is undefined.
pub trait Objective {
    fn value(&mut self, position: &[f64]) -> Result<f64>;

    /// `None` if there is no gradient.
    fn value_with_gradient(
        &mut self,
        position: &[f64],
        gradient: &mut [f64],
    ) -> Result<Option<f64>>;
}

/// Where the maximum is expected along one coordinate.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub centre: f64,
    pub scale: f64,
    /// Whether the coordinate takes whole numbers only.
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
#[derive(Clone, Debug)]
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
    let free: Vec<usize> = (0..axes.len()).filter(|&index| !axes[index].is_whole).collect();
    let search = Search { objective: RefCell::new(objective), axes, free };
    let mut gain = f64::INFINITY;
    for _ in 0..MOST_ROUNDS {
        let before = best.value;
        search.follow_gradient(best)?;
        let after_gradient = best.value;
        let slopes = Local::around(&search, best).gradient(&vec![0.0; search.free.len()])?;
        let mut is_level = true;
        for (&index, slope) in search.free.iter().zip(slopes) {
            // Far out, a transform flattens the function even where it has further to rise.
            if slope.abs() > LEVEL
                || slope.is_nan()
                || axes[index].distance(best.position[index]) > 3.0
            {
                is_level = false;
                search.follow_axis(index, best)?;
            }
        }
        if !is_level && (2..=MOST_SIMPLEX_DIMENSIONS).contains(&search.free.len()) {
            search.tumble_simplex(best)?;
        }
        for index in (0..axes.len()).filter(|&index| axes[index].is_whole) {
            search.follow_axis(index, best)?;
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

struct Search<'a> {
    /// The solvers evaluate through a shared reference.
    objective: RefCell<&'a mut dyn Objective>,
    axes: &'a [Axis],
    /// The continuous coordinates.
    free: Vec<usize>,
}

impl Search<'_> {
    fn evaluate(&self, position: Vec<f64>) -> Result<Candidate> {
        Ok(Candidate { value: self.objective.borrow_mut().value(&position)?, position })
    }

    fn iterations(&self) -> u64 {
        (ITERATIONS.0 * self.free.len()).min(ITERATIONS.1) as u64
    }

    fn keep_better(&self, position: Vec<f64>, best: &mut Candidate) -> Result<()> {
        let trial = self.evaluate(position)?;
        if trial.value >= best.value {
            *best = trial;
        }
        Ok(())
    }

    fn follow_gradient(&self, best: &mut Candidate) -> Result<()> {
        if self.free.is_empty() {
            return Ok(());
        }
        let local = Local::around(self, best);
        // Unlike the default line search, this one retreats from an infinite cost.
        let solver = Lbfgs::with_line_search(Wolfe::new()).with_m_capacity(40);
        let start = FirstOrderState::new(vec![0.0; self.free.len()]);
        let end = Executor::new(local.clone(), solver, start).max_iter(self.iterations()).run()?;
        self.keep_better(local.position(end.param()), best)
    }

    /// Nelder-Mead, which can follow a kink or a wall that lies across the axes.
    fn tumble_simplex(&self, best: &mut Candidate) -> Result<()> {
        let (local, count) = (Local::around(self, best), self.free.len());
        let vertex = |corner| (0..count).map(|index| 0.2 * f64::from(index == corner)).collect();
        let start = SimplexProgress::from_simplex((0..=count).map(vertex).collect());
        let solver = NelderMead::adaptive().with_absolute_simplex_size_tolerance(1e-9);
        let end = Executor::new(local.clone(), solver, start).max_iter(self.iterations()).run()?;
        self.keep_better(local.position(end.param()), best)
    }

    /// Steps along one coordinate, doubling the step after a gain and halving it otherwise.
    fn follow_axis(&self, index: usize, best: &mut Candidate) -> Result<()> {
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
                    self.follow_gradient(&mut trial)?;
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

/// The cost that the solvers minimise, over the continuous coordinates in scales from an origin.
#[derive(Clone)]
struct Local<'a, 'b> {
    search: &'a Search<'b>,
    origin: Candidate,
}

impl<'a, 'b> Local<'a, 'b> {
    fn around(search: &'a Search<'b>, origin: &Candidate) -> Self {
        Self { search, origin: origin.clone() }
    }

    fn position(&self, offsets: &[f64]) -> Vec<f64> {
        let mut position = self.origin.position.clone();
        for (&index, offset) in self.search.free.iter().zip(offsets) {
            position[index] += self.search.axes[index].scale * offset;
        }
        position
    }
}

impl CostFunction for Local<'_, '_> {
    type Param = Vec<f64>;
    type Output = f64;
    type Error = Error;

    fn cost(&self, offsets: &Vec<f64>) -> Result<f64> {
        Ok(-self.search.evaluate(self.position(offsets))?.value)
    }
}

impl Gradient for Local<'_, '_> {
    type Gradient = Vec<f64>;

    fn gradient(&self, offsets: &Vec<f64>) -> Result<Vec<f64>> {
        let Search { objective, axes, free } = self.search;
        let (mut objective, mut position) = (objective.borrow_mut(), self.position(offsets));
        let mut gradient = vec![0.0; position.len()];
        if objective.value_with_gradient(&position, &mut gradient)?.is_none() {
            // For central differences this step balances rounding against truncation.
            let relative_step = (f64::EPSILON * self.origin.value.abs().max(1.0)).cbrt();
            for &index in free {
                let middle = position[index];
                let step = (relative_step * axes[index].scale).max(axes[index].resolution(middle));
                let (high, low) = (middle + step, middle - step);
                let mut value_at = |coordinate| {
                    position[index] = coordinate;
                    objective.value(&position)
                };
                gradient[index] = (value_at(high)? - value_at(low)?) / (high - low);
                position[index] = middle;
            }
        }
        Ok(free.iter().map(|&index| -gradient[index] * axes[index].scale).collect())
    }
}
