//! Cross-fitted Stein control variates (Mira, Solgi and Imparato, 2013).
//!
//! If a density is continuous and vanishes at the edge of its support, its gradient g has
//! E[gᵢ] = 0 and E[zᵢ gⱼ + zⱼ gᵢ] = −2 δᵢⱼ. Subtracting any combination of these zero-mean
//! controls leaves a mean unchanged, and least squares finds the one that removes most variance.

use std::ops::Range;

use crate::math::matrix::Matrix;
use crate::math::triangular::solve_lower;
use crate::math::vector::add_scaled;

/// The draws that each first-order and each second-order control needs to be fitted from.
pub const DRAWS_PER_CONTROL: (usize, usize) = (10, 25);
/// Second-order controls are left out if there would be more than this many.
const MOST_CONTROLS: usize = 250;

/// A column of ones and a column for each control, with a row for each draw.
///
/// `training` is the number of draws that each fit has. `None` if the positions are degenerate.
pub fn controls(mut positions: Matrix, scores: &Matrix, training: usize) -> Option<Matrix> {
    let (count, dimension) = (positions.height(), positions.columns);
    // Whitening changes no fit, but keeps the normal equations well conditioned.
    positions.centre();
    let root = positions.gram().scaled(1.0 / count as f64).cholesky()?;
    let all = dimension * (dimension + 3) / 2;
    let second_order = all <= MOST_CONTROLS.min(training / DRAWS_PER_CONTROL.1);
    let mut entries = Vec::new();
    for (z, g) in positions.rows_mut().zip(scores.times(&root).rows()) {
        entries.push(1.0);
        entries.extend(g);
        if second_order {
            solve_lower(&root, z);
            for i in 0..dimension {
                entries.extend((0..i).map(|j| z[i] * g[j] + z[j] * g[i]));
                entries.push(1.0 + z[i] * g[i]);
            }
        }
    }
    Some(Matrix { columns: entries.len() / count, entries })
}

/// Subtracts from each fold of `series` (a column for each quantity) the combination of controls
/// that fits the other folds best. Fitting on the same draws would bias the mean.
pub fn subtract(controls: &Matrix, series: &mut Matrix, folds: &[Range<usize>]) -> Option<()> {
    let products = |fold: &Range<usize>| {
        let own = controls.part(fold.clone());
        [own.gram(), Matrix::product(series.part(fold.clone()).t(), own.view())]
    };
    let products: Vec<[Matrix; 2]> = folds.iter().map(products).collect();
    for (fold, own) in folds.iter().zip(&products) {
        let [gram, moments] = [0, 1].map(|k| {
            let mut others = own[k].clone().scaled(-1.0);
            products.iter().for_each(|each| add_scaled(&mut others, 1.0, &each[k]));
            others
        });
        let mut weights = gram.solve(moments)?;
        // The intercept is the mean itself, which must stay.
        weights.rows_mut().for_each(|row| row[0] = 0.0);
        let fitted = Matrix::product(controls.part(fold.clone()).view(), weights.t());
        add_scaled(&mut series.entries[fold.start * series.columns..], -1.0, &fitted);
    }
    Some(())
}
