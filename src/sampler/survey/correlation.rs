//! The correlations of any target, from its draws.

use nalgebra::DMatrix;

use crate::math::eigen::symmetric_eigen;
use crate::stats;

/// Draws are clipped this many median distances from their median: 4 sd of a normal.
const CLIP: f64 = 6.0;

/// The covariance of `draws` (the columns), and the factor by which the condition number of
/// their correlations exceeds what chance gives; `None` if it does not.
///
/// Each half of the draws gives principal axes, and the other half the variance along them
/// (Lam, 2016). An axis that is only noise then gets an average variance and does no harm, so
/// even a short or slowly mixing window is of use.
pub(super) fn fit(mut draws: DMatrix<f64>) -> Option<(DMatrix<f64>, f64)> {
    let (dimension, count) = draws.shape();
    let median = |values: &[f64]| stats::quantile(&stats::sorted(&[values]), 0.5);
    for mut row in draws.row_iter_mut() {
        let middle = median(row.transpose().as_slice());
        let reach = CLIP * median(row.add_scalar(-middle).abs().as_slice());
        row.apply(|value| *value = (*value - middle).max(-reach).min(reach));
        row.add_scalar_mut(-row.mean());
    }
    let scales = draws.column_variance().map(f64::sqrt);
    draws.column_iter_mut().for_each(|mut draw| draw.component_div_assign(&scales));
    let half = count / 2;
    let [early, late] = [0, half].map(|start| {
        let part = draws.columns(start, half);
        part * part.transpose() / half as f64
    });
    let mut correlation = DMatrix::zeros(dimension, dimension);
    for (first, second) in [(&early, &late), (&late, &early)] {
        let (_, axes) = symmetric_eigen(first.clone())?;
        let variances = (axes.transpose() * second * &axes).diagonal();
        correlation += &axes * DMatrix::from_diagonal(&(variances / 2.0)) * axes.transpose();
    }
    let roots = correlation.diagonal().map(f64::sqrt);
    let (values, _) = symmetric_eigen(correlation.component_div(&(&roots * roots.transpose())))?;
    let excess = values.max() / values.min() / (0.2 + 8.0 / (count as f64).sqrt()).exp();
    let covariance = correlation.component_mul(&(&scales * scales.transpose()));
    (excess > 1.0).then_some((covariance, excess))
}
