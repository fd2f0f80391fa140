//! Gaps under a dense covariance. The known elements have the block of it that is theirs.

use super::super::family::*;
use super::super::multivariate_normal::{MultivariateNormal, block, multivariate_normal_cholesky};
use super::{Split, columns};

pub(super) fn split<'m>(
    x: Expr<'m>,
    mean: Expr<'m>,
    matrix: Expr<'m>,
    gaps: &[usize],
) -> Split<'m> {
    let known = Vec::from_iter((0..x.shape().width()).filter(|k| gaps.binary_search(k).is_err()));
    let (x, own_mean) = (columns(x, &known), columns(mean, &known));
    let factor = block(matrix, &known, &known).cholesky();
    let loadings = factor.solve_rows(block(matrix, gaps, &known));
    let shifts = factor.solve_rows(x - own_mean).dot(loadings.transpose());
    let rest = block(matrix, gaps, gaps) - loadings.dot(loadings.transpose());
    Split {
        conditional: multivariate_normal_cholesky(columns(mean, gaps) + shifts, rest.cholesky()),
        peak: None,
        log_density: MultivariateNormal { factored: true }.log_density(x, &[own_mean, factor]),
    }
}
