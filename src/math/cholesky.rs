//! The dense Cholesky factor and its reverse derivative, by halves, so that nearly all the work is
//! in matrix products.
//!
//! Both work on U = Lᵀ, stored row by row. A half is then a stretch of memory, and what lies below
//! the diagonal is scratch.

use super::product::{View, multiply_add, multiply_add_upper};
use super::vector::{dot_with, with_simd};

/// So many rows are worked one at a time.
const FEW_ROWS: usize = 12;
/// The side of the squares that a transposition goes by.
const SQUARE: usize = 16;

/// Writes the lower Cholesky factor of `matrix`, of which only the lower triangle is read. It is
/// all NaN unless the matrix is positive definite.
pub fn cholesky(matrix: &[f64], size: usize, lower: &mut [f64]) {
    lower.copy_from_slice(matrix);
    below_diagonal(size, |i, j| lower[j * size + i] = matrix[i * size + j]);
    match factor_upper(lower, size) {
        true => below_diagonal(size, |i, j| {
            lower[i * size + j] = std::mem::take(&mut lower[j * size + i])
        }),
        false => lower.fill(f64::NAN),
    }
}

/// Turns the upper triangle of a matrix into U, and says whether it is positive definite.
pub fn factor_upper(matrix: &mut [f64], size: usize) -> bool {
    factor(matrix, size, 0)
}

/// Turns a gradient by the factor into one by the matrix's lower triangle, in place. `upper` is
/// room for another matrix.
pub fn cholesky_pull_back(lower: &[f64], size: usize, gradient: &mut [f64], upper: &mut [f64]) {
    (0..size).for_each(|i| upper[i * size + i] = lower[i * size + i]);
    below_diagonal(size, |i, j| {
        (upper[j * size + i], gradient[j * size + i]) =
            (lower[i * size + j], gradient[i * size + j]);
    });
    undo(&upper[..size * size], gradient, size, 0);
    below_diagonal(size, |i, j| {
        gradient[i * size + j] = std::mem::take(&mut gradient[j * size + i])
    });
}

/// Visits each row i and column j < i, square by square.
#[inline(always)]
fn below_diagonal(size: usize, mut visit: impl FnMut(usize, usize)) {
    for top in (0..size).step_by(SQUARE) {
        for left in (0..=top).step_by(SQUARE) {
            for i in top..size.min(top + SQUARE) {
                (left..i.min(left + SQUARE)).for_each(|j| visit(i, j));
            }
        }
    }
}

/// The rows in the first half.
fn half(rows: usize) -> usize {
    (rows / 2).next_multiple_of(FEW_ROWS / 2)
}

/// Factors some rows, from the `first` on, that all earlier ones have been taken out of.
fn factor(rows: &mut [f64], size: usize, first: usize) -> bool {
    let count = rows.len() / size;
    if count <= FEW_ROWS {
        return with_simd!(_ => {
            for (index, k) in (first..first + count).enumerate() {
                let (own, later) = rows[index * size..].split_at_mut(size);
                let root = own[k].sqrt();
                if root.is_nan() || root == 0.0 {
                    return false;
                }
                let inverse = root.recip();
                own[k + 1..].iter_mut().for_each(|x| *x *= inverse);
                own[k] = root;
                for (row, i) in later.chunks_mut(size).zip(k + 1..) {
                    row[i..].iter_mut().zip(&own[i..]).for_each(|(x, u)| *x -= own[i] * u);
                }
            }
            true
        });
    }
    let (above, (top, bottom)) = (half(count), rows.split_at_mut(half(count) * size));
    let (middle, last) = (first + above, first + count);
    factor(top, size, first) && {
        let [a, b] = [last, size].map(|end| View::new(top, size).part(0..above, middle..end));
        multiply_add_upper(-1.0, a.transposed(), b, &mut bottom[middle..], size);
        factor(bottom, size, middle)
    }
}

/// Undoes the steps of [`factor`] on a gradient, from the last to the first.
fn undo(rows: &[f64], gradient: &mut [f64], size: usize, first: usize) {
    let count = rows.len() / size;
    if count <= FEW_ROWS {
        return with_simd!(simd => for index in (0..count).rev() {
            let (k, own) = (first + index, &rows[index * size..][..size]);
            let (by_own, later) = gradient[index * size..].split_at_mut(size);
            for (by_row, i) in later.chunks(size).zip(k + 1..) {
                by_own[i..].iter_mut().zip(&by_row[i..]).for_each(|(x, by)| *x -= own[i] * by);
                by_own[i] -= dot_with(simd, &by_row[i..], &own[i..]);
            }
            let inverse = own[k].recip();
            by_own[k + 1..].iter_mut().for_each(|x| *x *= inverse);
            by_own[k] = 0.5 * inverse * (by_own[k] - dot_with(simd, &by_own[k + 1..], &own[k + 1..]));
        });
    }
    let (above, below) = (half(count), count - half(count));
    let ((top, bottom), (by_top, by_bottom)) =
        (rows.split_at(above * size), gradient.split_at_mut(above * size));
    let (middle, last) = (first + above, first + count);
    undo(bottom, by_bottom, size, middle);
    // The square on the diagonal acts both as it is and transposed, so it is added to its transpose.
    let square = &mut by_bottom[middle..];
    below_diagonal(below, |i, j| square[i * size + j] = square[j * size + i]);
    (0..below).for_each(|i| square[i * size + i] *= 2.0);
    let (upper, seeds) = (View::new(top, size), View::new(by_bottom, size));
    let [near, far] = [middle..last, last..size].map(|columns| upper.part(0..above, columns));
    multiply_add(-1.0, near, seeds.part(0..below, middle..size), &mut by_top[middle..], size);
    multiply_add(
        -1.0,
        far,
        seeds.part(0..below, last..size).transposed(),
        &mut by_top[middle..],
        size,
    );
    (0..below).for_each(|i| by_bottom[i * size + middle + i] *= 0.5);
    undo(top, by_top, size, first);
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;
    use nalgebra::DMatrix;

    use super::*;

    /// The sizes fall on either side of each edge of a tile, a half and a block.
    #[test]
    fn the_factor_and_its_reverse_agree_with_plain_algebra() {
        for size in [1, 2, 7, 12, 13, 17, 33, 50, 97, 270, 450] {
            let noise = |salt: usize| {
                DMatrix::from_fn(size, size, |i, j| ((i * 31 + j * j * salt) as f64).sin())
            };
            let matrix =
                noise(1) * noise(1).transpose() / size as f64 + DMatrix::identity(size, size);
            let (exact, seed) =
                (matrix.clone().cholesky().unwrap().unpack(), noise(2).lower_triangle());
            let mut lower = vec![0.0; size * size];
            cholesky(matrix.lower_triangle().transpose().as_slice(), size, &mut lower);
            assert_abs_diff_eq!(lower[..], exact.transpose().as_slice(), epsilon = 1e-11);

            // L⁻ᵀ Φ(Lᵀ seed) L⁻¹, where Φ keeps the lower triangle and half the diagonal (Murray, 2016).
            let halved =
                |x: DMatrix<f64>| x.lower_triangle() - DMatrix::from_diagonal(&x.diagonal()) * 0.5;
            let inverse = exact.clone().try_inverse().unwrap();
            let whole = inverse.transpose() * halved(exact.transpose() * &seed) * inverse;
            let mut gradient = seed.transpose().as_slice().to_vec();
            cholesky_pull_back(&lower, size, &mut gradient, &mut vec![f64::NAN; size * size]);
            assert_abs_diff_eq!(
                gradient[..],
                halved(&whole + whole.transpose()).transpose().as_slice(),
                epsilon = 1e-9
            );
        }
    }
}
