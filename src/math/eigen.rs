//! The symmetric eigenproblem, by Householder reflections and the implicit QR algorithm.

use super::matrix::Matrix;
use super::vector::{add_scaled, dot};

/// Eigenvalues and eigenvectors (the rows), or `None` if the matrix is not finite.
pub fn symmetric_eigen(matrix: Matrix) -> Option<(Vec<f64>, Matrix)> {
    matrix.iter().all(|x| x.is_finite()).then_some(())?;
    let unit = matrix.iter().fold(f64::MIN_POSITIVE, |most, x| x.abs().max(most));
    let (mut a, mut b, mut vectors) = tridiagonalise(matrix.scaled(unit.recip()));
    let (size, mut last) = (a.len(), a.len() - 1);
    for _ in 0..100 * size {
        let is_split =
            |k: usize| b[k].abs() <= f64::EPSILON * (a[k].abs() + a[k + 1].abs()) + 1e-100;
        let Some(end) = (0..last).rfind(|&k| !is_split(k)) else {
            return Some((a.iter().map(|value| value * unit).collect(), vectors));
        };
        let first = (0..end).rfind(|&k| is_split(k)).map_or(0, |k| k + 1);
        last = end + 1;
        // Wilkinson's shift, then a bulge is chased down the block by rotations.
        let half = 0.5 * (a[end] - a[last]);
        let shift = a[last] - b[end] * b[end] / (half + half.hypot(b[end]).copysign(half));
        let (mut x, mut bulge) = (a[first] - shift, b[first]);
        for k in first..last {
            let length = x.hypot(bulge);
            let (c, s) = if length > 0.0 { (x / length, bulge / length) } else { (1.0, 0.0) };
            if k > first {
                b[k - 1] = length;
            }
            let turn = s * (a[k + 1] - a[k]) + 2.0 * c * b[k];
            (a[k], a[k + 1], b[k]) = (a[k] + s * turn, a[k + 1] - s * turn, c * turn - b[k]);
            if k < end {
                (x, bulge, b[k + 1]) = (b[k], s * b[k + 1], c * b[k + 1]);
            }
            let (upper, lower) = vectors.entries[k * size..].split_at_mut(size);
            for (u, v) in upper.iter_mut().zip(lower) {
                (*u, *v) = (c * *u + s * *v, c * *v - s * *u);
            }
        }
    }
    None
}

/// The least and the greatest eigenvalue.
pub fn eigenvalue_range(matrix: Matrix) -> Option<(f64, f64)> {
    let ends = |(least, most): (f64, f64), x: f64| (least.min(x), most.max(x));
    Some(symmetric_eigen(matrix)?.0.into_iter().fold((f64::INFINITY, f64::NEG_INFINITY), ends))
}

/// The diagonal and the next diagonal of the tridiagonal Z A Zᵀ, and the orthogonal Z.
fn tridiagonalise(mut matrix: Matrix) -> (Vec<f64>, Vec<f64>, Matrix) {
    let size = matrix.columns;
    let (mut next, mut image) = (Vec::new(), Vec::new());
    for k in 1..size {
        // The unit normal of the reflection takes the place of the entries that it clears.
        let (done, rest) = matrix.entries.split_at_mut(k * size);
        let normal = &mut done[(k - 1) * size + k..];
        next.push(-dot(normal, normal).sqrt().copysign(normal[0]));
        normal[0] -= next[k - 1];
        let length = dot(normal, normal).sqrt();
        normal.iter_mut().for_each(|x| *x = if length > 1e-140 { *x / length } else { 0.0 });
        image.clear();
        image.extend(rest.chunks_exact(size).map(|row| dot(&row[k..], normal)));
        let along = dot(&image, normal);
        add_scaled(&mut image, -along, normal);
        for (i, row) in rest.chunks_exact_mut(size).enumerate() {
            add_scaled(&mut row[k..], -2.0 * normal[i], &image);
            add_scaled(&mut row[k..], -2.0 * image[i], normal);
        }
    }
    let mut orthogonal = Matrix::identity(size);
    for k in (1..size).rev() {
        let normal = &matrix.row(k - 1)[k..];
        for row in orthogonal.rows_mut().skip(k) {
            let along = dot(&row[k..], normal);
            add_scaled(&mut row[k..], -2.0 * along, normal);
        }
    }
    (matrix.diagonal(), next, orthogonal)
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

        #[test]
        fn products_and_eigenvectors_meet_their_definitions(rank in 1..80_usize, size in 1..80_usize, phase in 0.0..9.0) {
            let root = Matrix::from_fn(rank, size, &|i, j| f64::sin(phase * (i * i + 3 * j * j + i * j) as f64).round());
            let matrix = Matrix::from_fn(size, size, &|i, j| root.rows().map(|row| row[i] * row[j]).sum());
            prop_assert_eq!(&root.gram(), &matrix);
            let (values, vectors) = symmetric_eigen(matrix.clone()).unwrap();
            assert_abs_diff_eq!(vectors.gram().entries[..], Matrix::identity(size).entries[..], epsilon = 1e-12);
            assert_abs_diff_eq!(vectors.sandwich(&matrix).entries[..], Matrix::from_diagonal(&values).entries[..], epsilon = 1e-10);
        }
    }
}
