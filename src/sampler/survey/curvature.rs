//! The shape of a nearly normal target, from second differences of its log density.
//!
//! That takes about d² evaluations however strong the correlations are. In a Gibbs block it also
//! gives the conditional shape, where draws would give the marginal one.

use nalgebra::{DMatrix, DVector};

use super::Frame;
use crate::Result;
use crate::math::eigen::symmetric_eigen;
use crate::sampler::Target;

/// The step of a difference, in standard deviations.
const STEP: f64 = 0.05;
/// Curvatures agree if none is further from their mean than this factor, in any direction.
const AGREEMENT: f64 = 2.0;
/// The factor by which the spread that a curvature implies may differ from that of the slices.
const SLICE_AGREEMENT: f64 = 2.5;

/// Minus the Hessian at the target's point along the frame's directions, if positive definite.
pub(super) fn measure(frame: &Frame, target: &mut Target) -> Result<Option<DMatrix<f64>>> {
    let steps = frame.spreads() * STEP;
    let mut moves = frame.whitening.matrix();
    moves.column_iter_mut().zip(&steps).for_each(|(mut column, &step)| column *= step);
    let centre = DVector::from_column_slice(target.point().position());
    let (height, dimension) = (target.point().log_density(), centre.len());
    let mut trial = centre.clone();
    let mut bend = |step: DVector<f64>| -> Result<f64> {
        let mut fall = 0.0;
        for sign in [1.0, -1.0] {
            trial.copy_from(&centre);
            trial.axpy(sign, &step, 1.0);
            fall += height - target.log_density(trial.as_slice())?;
        }
        Ok(fall)
    };
    let mut bends = DMatrix::zeros(dimension, dimension);
    for i in 0..dimension {
        bends[(i, i)] = bend(moves.column(i).into())?;
        if !(bends[(i, i)] > 0.0 && bends[(i, i)].is_finite()) {
            return Ok(None);
        }
    }
    for (i, j) in (0..dimension).flat_map(|i| (0..i).map(move |j| (i, j))) {
        let both = bend(moves.column(i) + moves.column(j))?;
        bends[(i, j)] = 0.5 * (both - bends[(i, i)] - bends[(j, j)]);
        bends[(j, i)] = bends[(i, j)];
    }
    let curvature = bends.component_div(&(&steps * steps.transpose()));
    Ok(curvature.clone().cholesky().map(|_| curvature))
}

/// The covariance that curvatures at several points imply.
pub(super) struct Shape {
    pub covariance: DMatrix<f64>,
    /// The ratio of the largest to the least eigenvalue of its correlations.
    pub condition: f64,
    /// Whether the curvatures agree, so that the target is as good as normal.
    pub is_normal: bool,
}

/// The shape, if it fits the target better than the frame does.
pub(super) fn fit(curvatures: &[DMatrix<f64>], frame: &Frame, climbing: bool) -> Option<Shape> {
    let mean = curvatures.iter().sum::<DMatrix<f64>>() / curvatures.len() as f64;
    let roots = mean.diagonal().map(f64::sqrt);
    // Walls, kinks and further modes show in the slices, and not in the curvature. Far from the
    // bulk, though, slices are wide for any target.
    let misfit = roots.component_mul(&frame.spreads()).map(f64::ln).amax();
    if !climbing && misfit > SLICE_AGREEMENT.ln() {
        return None;
    }
    let (values, _) = symmetric_eigen(mean.component_div(&(&roots * roots.transpose())))?;
    let condition = values.max() / values.min();
    let inverse_root = mean.cholesky()?.unpack().try_inverse()?;
    let mut disagreement: f64 = 1.0;
    for curvature in curvatures {
        let (ratios, _) = symmetric_eigen(&inverse_root * curvature * inverse_root.transpose())?;
        disagreement = disagreement.max(ratios.max()).max(ratios.min().recip());
    }
    let is_normal = disagreement < AGREEMENT;
    (is_normal || disagreement.powi(2) < condition / 10.0).then(|| Shape {
        covariance: inverse_root.transpose() * inverse_root,
        condition,
        is_normal,
    })
}
