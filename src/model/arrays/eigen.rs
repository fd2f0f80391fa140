//! The eigenvalues and eigenvectors of a symmetric matrix.

use crate::math::eigen::symmetric_eigen;
use crate::math::matrix::Matrix;
use crate::math::order::sorted_by;
use crate::math::product::{View, multiply_add};
use crate::model::{Adjoints, Inputs, Operation};

/// Eigenvalues that differ by less than this share of the largest are equal within rounding.
const LEAST_GAP: f64 = 1e-13;
/// An element of a unit vector below this may owe its sign to rounding.
const LEAST_ELEMENT: f64 = 1e-8;

/// The first row of the result is the eigenvalues, ascending. The other rows are their vectors.
pub(in crate::model) struct SymmetricEigen;

/// `out` += Uᵀ · `inner` · U, for the matrix U whose rows are the eigenvectors.
pub(in crate::model) fn add_from_eigenbasis(vectors: View, inner: &Matrix, out: &mut [f64]) {
    let half = Matrix::product(inner.view(), vectors);
    multiply_add(1.0, vectors.transposed(), half.view(), out, inner.columns);
}

impl Operation for SymmetricEigen {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        let (matrix, size) = (&inputs[0], inputs.shape(0).width());
        let symmetric = |i: usize, j: usize| matrix[i * size + j].midpoint(matrix[j * size + i]);
        let Some((values, vectors)) = symmetric_eigen(Matrix::from_fn(size, size, &symmetric))
        else {
            return result.fill(f64::NAN);
        };
        let (sorted, rows) = result.split_at_mut(size);
        for (place, k) in sorted_by(0..size, |&k| values[k]).into_iter().enumerate() {
            sorted[place] = values[k];
            let vector = vectors.row(k);
            let sign = vector.iter().find(|x| x.abs() > LEAST_ELEMENT).map_or(1.0, |x| x.signum());
            for (out, x) in rows[place * size..].iter_mut().zip(vector) {
                *out = sign * x;
            }
        }
    }

    fn pull_back(&self, inputs: &Inputs, result: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        let Some(by_matrix) = to.of(0) else { return };
        let size = inputs.shape(0).width();
        let (values, vectors) = (&result[..size], View::new(&result[size..], size));
        // Entry (i, j) is the gain from turning vector i towards vector j.
        let turns = Matrix::product(View::new(&seed[size..], size), vectors.transposed());
        let least = LEAST_GAP * values[0].abs().max(values[size - 1].abs());
        let entry = |i: usize, j: usize| {
            let gap = values[i] - values[j];
            if i == j {
                seed[i]
            } else if gap.abs() <= least {
                0.0
            } else {
                0.5 * (turns[(i, j)] - turns[(j, i)]) / gap
            }
        };
        add_from_eigenbasis(vectors, &Matrix::from_fn(size, size, &entry), by_matrix);
    }

    fn cost(&self, inputs: &Inputs) -> usize {
        inputs.shape(0).len() * (40 + inputs.shape(0).width())
    }
}
