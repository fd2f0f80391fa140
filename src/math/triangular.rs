//! Triangular systems, stored row by row.

use super::vector::dot;

/// Σ aᵢbᵢ. Short rows do not repay a SIMD dispatch.
#[inline(always)]
fn inner(a: &[f64], b: &[f64]) -> f64 {
    if a.len() >= 24 {
        return dot(a, &b[..a.len()]);
    }
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// x ← L⁻¹x.
#[inline(always)]
pub fn solve_lower(lower: &[f64], x: &mut [f64]) {
    let size = x.len();
    for i in 0..size {
        let row = &lower[i * size..][..size];
        x[i] = (x[i] - inner(&row[..i], x)) / row[i];
    }
}

/// x ← L⁻ᵀx.
#[inline(always)]
pub fn solve_lower_transposed(lower: &[f64], x: &mut [f64]) {
    let size = x.len();
    for i in (0..size).rev() {
        let row = &lower[i * size..][..size];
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
