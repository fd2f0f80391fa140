//! The symmetric eigenproblem, with a bound on its iterations.

use nalgebra::{DMatrix, DVector};

/// Eigenvalues and eigenvectors (the columns), or `None` if the matrix is not finite.
pub fn symmetric_eigen(matrix: DMatrix<f64>) -> Option<(DVector<f64>, DMatrix<f64>)> {
    if !matrix.iter().all(|x| x.is_finite()) {
        return None;
    }
    let iterations = 100 * matrix.nrows();
    let eigen = matrix.try_symmetric_eigen(f64::EPSILON, iterations)?;
    Some((eigen.eigenvalues, eigen.eigenvectors))
}
