//! The curvature of a target, from second differences of its log density.

use crate::Result;
use crate::density::Target;
use crate::math::matrix::Matrix;
use crate::math::optimise::Candidate;
use crate::math::vector::add_scaled;

/// The second difference over a step that suits the target's scale.
const BEND: f64 = 0.25;
const MOST_STEP_TRIALS: usize = 40;

/// Minus the Hessian at a point, in units of the `steps` (the rows), if it is positive definite.
/// That takes about d² evaluations.
pub(crate) fn curvature(
    target: &mut Target,
    at: &Candidate,
    steps: &Matrix,
) -> Result<Option<Matrix>> {
    let mut bends = Matrix::zeros(steps.height(), steps.height());
    for (i, step) in steps.rows().enumerate() {
        bends[(i, i)] = bend(target, at, &[step])?;
        if !(bends[(i, i)] > 0.0 && bends[(i, i)].is_finite()) {
            return Ok(None);
        }
    }
    for (i, j) in (0..steps.height()).flat_map(|i| (0..i).map(move |j| (i, j))) {
        let both = bend(target, at, &[steps.row(i), steps.row(j)])?;
        bends[(i, j)] = 0.5 * (both - bends[(i, i)] - bends[(j, j)]);
        bends[(j, i)] = bends[(i, j)];
    }
    Ok(bends.cholesky().map(|_| bends))
}

/// For each coordinate, a step of about half the target's scale, searched for from a guess.
/// `None` where the density does not bend down.
pub(crate) fn fitting_steps(
    target: &mut Target,
    at: &Candidate,
    guesses: &[f64],
) -> Result<Vec<Option<f64>>> {
    let (mut step, mut found) = (vec![0.0; guesses.len()], vec![None; guesses.len()]);
    for (index, &guess) in guesses.iter().enumerate() {
        step[index] = guess;
        for _ in 0..MOST_STEP_TRIALS {
            let factor = (BEND / bend(target, at, &[&step])?.max(0.0)).sqrt().clamp(0.1, 4.0);
            if (0.5..2.0).contains(&factor) {
                found[index] = Some(step[index]);
                break;
            }
            step[index] *= factor;
        }
        step[index] = 0.0;
    }
    Ok(found)
}

/// Minus the second difference of the log density over the sum of some steps.
fn bend(target: &mut Target, at: &Candidate, steps: &[&[f64]]) -> Result<f64> {
    let mut bend = 0.0;
    for sign in [1.0, -1.0] {
        let mut position = at.position.clone();
        steps.iter().for_each(|step| add_scaled(&mut position, sign, step));
        bend += at.value - target.log_density(&position)?;
    }
    Ok(bend)
}
