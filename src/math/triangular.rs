//! Triangular factors of matrices stored row by row, with no allocation.

use super::vector::dot;

/// Σ aᵢbᵢ. Short rows do not repay a SIMD dispatch.
fn inner(a: &[f64], b: &[f64]) -> f64 {
    if a.len() >= 24 {
        return dot(a, &b[..a.len()]);
    }
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Writes the lower Cholesky factor of `matrix`, of which only the lower triangle is read. It is
/// all NaN unless the matrix is positive definite.
pub fn cholesky(matrix: &[f64], size: usize, factor: &mut [f64]) {
    factor.fill(0.0);
    for i in 0..size {
        for j in 0..=i {
            let rest = matrix[i * size + j] - inner(&factor[i * size..][..j], &factor[j * size..]);
            factor[i * size + j] = if j < i {
                rest / factor[j * size + j]
            } else if rest > 0.0 {
                rest.sqrt()
            } else {
                return factor.fill(f64::NAN);
            };
        }
    }
}

/// Turns a gradient by the Cholesky `factor` into one by the matrix's lower triangle, in place,
/// by undoing the steps of [`cholesky`] from the last to the first.
pub fn cholesky_pull_back(factor: &[f64], size: usize, gradient: &mut [f64]) {
    for i in (0..size).rev() {
        gradient[i * size..][i + 1..size].fill(0.0);
        for j in (0..=i).rev() {
            let mut by_rest = gradient[i * size + j] / factor[j * size + j];
            if j < i {
                gradient[j * size + j] -= by_rest * factor[i * size + j];
            } else {
                by_rest *= 0.5;
            }
            gradient[i * size + j] = by_rest;
            for k in 0..j {
                gradient[i * size + k] -= by_rest * factor[j * size + k];
                gradient[j * size + k] -= by_rest * factor[i * size + k];
            }
        }
    }
}

/// x ← L⁻¹x.
pub fn solve_lower(lower: &[f64], x: &mut [f64]) {
    for (i, row) in lower.chunks_exact(x.len()).enumerate() {
        x[i] = (x[i] - inner(&row[..i], x)) / row[i];
    }
}

/// x ← L⁻ᵀx.
pub fn solve_lower_transposed(lower: &[f64], x: &mut [f64]) {
    for (i, row) in lower.chunks_exact(x.len()).enumerate().rev() {
        x[i] /= row[i];
        let solved = x[i];
        x[..i].iter_mut().zip(row).for_each(|(x, l)| *x -= solved * l);
    }
}

/// Updates the R of a QR decomposition for one more `row` of the matrix, by Givens rotations.
pub fn rotate_into(upper: &mut [f64], row: &mut [f64]) {
    for (i, target) in upper.chunks_exact_mut(row.len()).enumerate() {
        if row[i] != 0.0 {
            let length = target[i].hypot(row[i]);
            let (cosine, sine) = (target[i] / length, row[i] / length);
            for (r, x) in target[i..].iter_mut().zip(&mut row[i..]) {
                (*r, *x) = (cosine * *r + sine * *x, cosine * *x - sine * *r);
            }
        }
    }
}
