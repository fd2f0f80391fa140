//! The shape of a nearly normal target, from second differences of its log density.
//!
//! That takes about d² evaluations however strong the correlations are. In a Gibbs block it also
//! gives the conditional shape, where draws would give the marginal one.

use super::SliceBasis;
use crate::Result;
use crate::geometry::hessian::{Bend, curvature};
use crate::math::eigen::eigenvalue_range;
use crate::math::matrix::Matrix;
use crate::math::triangular::solve_lower;
use crate::math::vector::add_scaled;
use crate::sampler::Target;

/// The step of a difference, in standard deviations.
const STEP: f64 = 0.05;
/// Curvatures agree if none is further from their mean than this factor, in any direction.
const AGREEMENT: f64 = 2.0;
/// The factor by which the spread that a curvature implies may differ from that of the slices.
const SLICE_AGREEMENT: f64 = 2.5;

/// Minus the Hessian at the target's point along the basis's directions, if positive definite.
pub(super) fn measure(basis: &SliceBasis, target: &mut Target) -> Result<Option<Matrix>> {
    let lengths = Vec::from_iter(basis.spreads().iter().map(|spread| spread * STEP));
    let steps = Matrix::from_diagonal(&lengths).times(&basis.gaussian.axes());
    let at = target.point().candidate();
    let mut bends = Vec::new();
    for step in steps.rows() {
        let bend = Bend::over(target, &at, step, false)?;
        if !(bend.value > 0.0 && bend.value.is_finite()) {
            return Ok(None);
        }
        bends.push(bend);
    }
    let in_steps = curvature(target, &at, &steps, &bends)?;
    if in_steps.cholesky().is_none() {
        return Ok(None);
    }
    let size = in_steps.columns;
    Ok(Some(Matrix::from_fn(size, size, &|i, j| in_steps[(i, j)] / lengths[i] / lengths[j])))
}

/// The covariance that curvatures at several points imply.
pub(super) struct Shape {
    pub covariance: Matrix,
    /// The ratio of the largest to the least eigenvalue of its correlations.
    pub condition: f64,
    /// Whether the curvatures agree, so that the target is as good as normal.
    pub is_normal: bool,
}

/// The shape, if it fits the target better than the basis does.
pub(super) fn fit(curvatures: &[Matrix], basis: &SliceBasis, climbing: bool) -> Option<Shape> {
    let mut mean = Matrix::zeros(basis.widths.len(), basis.widths.len());
    for curvature in curvatures {
        add_scaled(&mut mean, 1.0 / curvatures.len() as f64, curvature);
    }
    let (roots, correlations) = mean.correlations();
    // Walls, kinks and further modes show in the slices, and not in the curvature. Far from the
    // bulk, though, slices are wide for any target.
    let misfit =
        roots.iter().zip(basis.spreads()).map(|(a, b)| (a * b).ln().abs()).fold(0.0, f64::max);
    if !climbing && misfit > SLICE_AGREEMENT.ln() {
        return None;
    }
    let condition = eigenvalue_range(correlations).map(|(least, most)| most / least)?;
    let root = mean.cholesky()?;
    let mut inverse_root = Matrix::identity(mean.columns);
    for row in inverse_root.rows_mut() {
        solve_lower(&root, row);
    }
    let inverse_root = inverse_root.transpose();
    let mut disagreement: f64 = 1.0;
    for curvature in curvatures {
        let (least, most) = eigenvalue_range(inverse_root.sandwich(curvature))?;
        disagreement = disagreement.max(most).max(least.recip());
    }
    let is_normal = disagreement < AGREEMENT;
    if is_normal || disagreement.powi(2) < condition / 10.0 {
        Some(Shape { covariance: inverse_root.gram(), condition, is_normal })
    } else {
        None
    }
}
