//! The correlations of any target, from its draws.

use crate::math::eigen::{eigenvalue_range, symmetric_eigen};
use crate::math::matrix::Matrix;
use crate::math::vector::add_scaled;
use crate::stats;

/// Draws are clipped this many median distances from their median: 4 sd of a normal.
const CLIP: f64 = 6.0;

/// The covariance of `draws` (the rows), and the factor by which the condition number of
/// their correlations exceeds what chance gives; `None` if it does not.
///
/// Each half of the draws gives principal axes, and the other half the variance along them
/// (Lam, 2016). An axis that is only noise then gets an average variance and does no harm, so
/// even a short or slowly mixing window is of use.
pub(super) fn fit(draws: &Matrix) -> Option<(Matrix, f64)> {
    let (count, dimension) = (draws.height(), draws.columns);
    let mut series = draws.transpose();
    let median = |values: &[f64]| stats::quantile(&stats::sorted(&[values]), 0.5);
    let mut scales = Vec::new();
    for values in series.rows_mut() {
        let middle = median(values);
        let reach = CLIP * median(&Vec::from_iter(values.iter().map(|x| (x - middle).abs())));
        for x in values.iter_mut() {
            *x = (*x - middle).max(-reach).min(reach);
        }
        scales.push(stats::sd(&[values]));
        let standardised = stats::standardised(&[values]);
        values.copy_from_slice(&standardised);
    }
    let half = count / 2;
    let draws = series.transpose();
    let [early, late] = [0, half].map(|k| draws.part(k..k + half).gram().scaled(1.0 / half as f64));
    let mut correlation = Matrix::zeros(dimension, dimension);
    for (first, second) in [(&early, &late), (&late, &early)] {
        let (_, axes) = symmetric_eigen(first.clone())?;
        let variances = Matrix::from_diagonal(&axes.sandwich(second).diagonal());
        add_scaled(&mut correlation, 0.5, &axes.transpose().sandwich(&variances));
    }
    let (_, normalised) = correlation.correlations();
    let (least, most) = eigenvalue_range(normalised)?;
    let excess = most / least / (0.2 + 8.0 / (count as f64).sqrt()).exp();
    let covariance = Matrix::from_diagonal(&scales).sandwich(&correlation);
    if excess > 1.0 { Some((covariance, excess)) } else { None }
}
