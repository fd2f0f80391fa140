//! Cross-fitted Stein control variates (Mira, Solgi and Imparato, 2013).
//!
//! If a density is continuous and vanishes at the edge of its support, its gradient g has
//! E[gᵢ] = 0 and E[zᵢ gⱼ + zⱼ gᵢ] = −2 δᵢⱼ. Subtracting any combination of these zero-mean
//! controls leaves a mean unchanged, and least squares finds the one that removes most variance.

use std::ops::Range;

use nalgebra::DMatrix;

/// The draws that each first-order and each second-order control needs to be fitted from.
pub const DRAWS_PER_CONTROL: (usize, usize) = (10, 25);
/// Second-order controls are left out if there would be more than this many.
const MOST_CONTROLS: usize = 250;

/// A row of ones and a row for each control, with a column for each draw.
///
/// `training` is the number of draws that each fit has. `None` if the positions are degenerate.
pub fn controls(
    mut positions: DMatrix<f64>,
    scores: &DMatrix<f64>,
    training: usize,
) -> Option<DMatrix<f64>> {
    let (dimension, count) = positions.shape();
    // Whitening changes no fit, but keeps the normal equations well conditioned.
    let mean = positions.column_mean();
    positions.column_iter_mut().for_each(|mut column| column -= &mean);
    let root = (&positions * positions.transpose() / count as f64).cholesky()?.unpack();
    let (z, g) = (root.solve_lower_triangular(&positions)?, root.transpose() * scores);

    let all = dimension * (dimension + 3) / 2;
    let second_order = all <= MOST_CONTROLS.min(training / DRAWS_PER_CONTROL.1);
    let mut entries = Vec::new();
    for (z, g) in z.column_iter().zip(g.column_iter()) {
        entries.push(1.0);
        entries.extend(g.iter());
        for i in (0..dimension).filter(|_| second_order) {
            entries.extend((0..i).map(|j| z[i] * g[j] + z[j] * g[i]));
            entries.push(1.0 + z[i] * g[i]);
        }
    }
    Some(DMatrix::from_vec(entries.len() / count, count, entries))
}

/// Subtracts from each fold of `series` (a row for each quantity) the combination of controls
/// that fits the other folds best. Fitting on the same draws would bias the mean.
pub fn subtract(
    controls: &DMatrix<f64>,
    series: &mut DMatrix<f64>,
    folds: &[Range<usize>],
) -> Option<()> {
    let products = |fold: &Range<usize>| {
        let own = controls.columns_range(fold.clone());
        let transposed = own.transpose();
        (own * &transposed, (series.columns_range(fold.clone()) * transposed).transpose())
    };
    let (grams, moments): (Vec<_>, Vec<_>) = folds.iter().map(products).unzip();
    let (all_grams, all_moments): (DMatrix<f64>, DMatrix<f64>) =
        (grams.iter().sum(), moments.iter().sum());
    for ((fold, gram), moment) in folds.iter().zip(grams).zip(moments) {
        let mut weights = (&all_grams - gram).cholesky()?.solve(&(&all_moments - moment));
        // The intercept is the mean itself, which must stay.
        weights.row_mut(0).fill(0.0);
        let mut own = series.columns_range_mut(fold.clone());
        own -= weights.transpose() * controls.columns_range(fold.clone());
    }
    Some(())
}
