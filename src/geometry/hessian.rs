//! The curvature of a target, from differences of its gradient or of its log density.

use crate::Result;
use crate::density::Target;
use crate::math::matrix::Matrix;
use crate::math::optimise::Candidate;
use crate::math::vector::add_scaled;

/// The second difference over a step that suits the target's scale.
const BEND: f64 = 0.25;
const MOST_STEP_TRIALS: usize = 60;

/// What the density does a step to either side of a point.
pub(crate) struct Bend {
    /// Minus the second difference.
    pub value: f64,
    /// How far the higher side lies above the point.
    pub rise: f64,
    /// Half the fall of the gradient across the two steps; empty if it was not asked for.
    turn: Vec<f64>,
}

impl Bend {
    pub fn over(
        target: &mut Target,
        at: &Candidate,
        step: &[f64],
        with_gradient: bool,
    ) -> Result<Self> {
        let mut gradient = vec![0.0; if with_gradient { step.len() } else { 0 }];
        let mut bend = Self { value: 0.0, rise: f64::NEG_INFINITY, turn: gradient.clone() };
        for sign in [1.0, -1.0] {
            let mut position = at.position.clone();
            add_scaled(&mut position, sign, step);
            let value = if with_gradient {
                target.log_density_with_gradient(&position, &mut gradient)?
            } else {
                target.log_density(&position)?
            };
            bend.value = bend.value + at.value - value;
            bend.rise = bend.rise.max(value - at.value);
            add_scaled(&mut bend.turn, -0.5 * sign, &gradient);
        }
        Ok(bend)
    }

    /// Rescales `step` to about half the target's scale along it, and returns the
    /// bend there. `None` at a wall or a jump, or if the density does not bend down.
    pub fn fit(
        target: &mut Target,
        at: &Candidate,
        step: &mut [f64],
        with_gradient: bool,
    ) -> Result<Option<Self>> {
        let unit = step.to_vec();
        let mut length = 1.0;
        // The lengths that are known to be too short and too long.
        let (mut short, mut long) = (0.0, f64::INFINITY);
        for _ in 0..MOST_STEP_TRIALS {
            for (step, unit) in step.iter_mut().zip(&unit) {
                *step = length * unit;
            }
            let bend = Self::over(target, at, step, with_gradient)?;
            let factor = (BEND / bend.value.max(0.0)).sqrt();
            if (0.5..2.0).contains(&factor) {
                return Ok(Some(bend));
            }
            if factor > 1.0 {
                short = length;
            } else {
                long = length;
            }
            length *= if factor == 0.0 { 0.1 } else { factor.clamp(1e-3, 30.0) };
            if long < 1.3 * short {
                break;
            } else if !(short < length && length < long) {
                length = (short * long).sqrt();
            }
        }
        Ok(None)
    }
}

/// Minus the Hessian at a point in units of the `steps` (the rows), given the bend over each.
/// Without gradients that takes about d² more evaluations.
pub(crate) fn curvature(
    target: &mut Target,
    at: &Candidate,
    steps: &Matrix,
    bends: &[Bend],
) -> Result<Matrix> {
    let size = bends.len();
    let turns = Matrix {
        columns: steps.columns,
        entries: bends.iter().flat_map(|x| &x.turn).copied().collect(),
    };
    if !turns.is_empty() {
        let half = Matrix::product(turns.view(), steps.t());
        return Ok(Matrix::from_fn(size, size, &|i, j| 0.5 * (half[(i, j)] + half[(j, i)])));
    }
    let mut curvature = Matrix::from_diagonal(&Vec::from_iter(bends.iter().map(|bend| bend.value)));
    for i in 0..size {
        let mut ends = Matrix { columns: steps.columns, entries: at.position.repeat(2 * i) };
        for (index, end) in ends.rows_mut().enumerate() {
            let sign = if index % 2 == 0 { 1.0 } else { -1.0 };
            add_scaled(end, sign, steps.row(i));
            add_scaled(end, sign, steps.row(index / 2));
        }
        for (j, pair) in target.log_densities(&ends, &|_| false)?.chunks(2).enumerate() {
            let together = (at.value - pair[0]) + (at.value - pair[1]);
            let cross = 0.5 * (together - bends[i].value - bends[j].value);
            curvature[(i, j)] = cross;
            curvature[(j, i)] = cross;
        }
    }
    Ok(curvature)
}
