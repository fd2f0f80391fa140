//! The product of two matrices, in blocks that stay in cache.

use fearless_simd::{f64x8, prelude::*};

use super::vector::{LANES, with_simd};

/// The rows of the result that are held in registers, for one SIMD vector of columns.
const ROWS: usize = 6;
/// A block of the right factor is this deep, and this many SIMD vectors wide.
const DEPTH: usize = 64;
const PANELS: usize = 8;

/// A matrix whose entry (i, j) is `entries[i * strides[0] + j * strides[1]]`.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub entries: &'a [f64],
    pub shape: [usize; 2],
    pub strides: [usize; 2],
}

impl<'a> View<'a> {
    /// Of entries that are stored row by row.
    pub fn new(entries: &'a [f64], columns: usize) -> Self {
        Self { entries, shape: [entries.len() / columns.max(1), columns], strides: [columns, 1] }
    }

    pub fn transposed(self) -> Self {
        let Self { entries, shape: [rows, columns], strides: [down, across] } = self;
        Self { entries, shape: [columns, rows], strides: [across, down] }
    }

    /// Copies `N` entries from each row, from this corner on. Those past the edge are zeros.
    #[inline(always)]
    fn pack<const N: usize>(self, [row, column]: [usize; 2], packed: &mut [[f64; N]]) {
        let ([down, across], width) = (self.strides, N.min(self.shape[1] - column));
        for (k, packed) in packed.iter_mut().enumerate() {
            let entries = &self.entries[(row + k) * down + column * across..];
            *packed = match entries.first_chunk() {
                Some(whole) if across == 1 && width == N => *whole,
                _ => std::array::from_fn(|j| if j < width { entries[j * across] } else { 0.0 }),
            };
        }
    }
}

/// `out` += `factor` · a · b, where the rows of `out` start `stride` apart.
pub fn multiply_add(factor: f64, a: View, b: View, out: &mut [f64], stride: usize) {
    let ([rows, inner], columns) = (a.shape, b.shape[1]);
    let (mut left, mut right) = ([[0.0; ROWS]; DEPTH], [[[0.0; LANES]; DEPTH]; PANELS]);
    with_simd!(simd => for first in (0..inner).step_by(DEPTH) {
        let depth = DEPTH.min(inner - first);
        for block in (0..columns).step_by(PANELS * LANES) {
            let starts = (block..columns).step_by(LANES);
            for (panel, column) in right.iter_mut().zip(starts.clone()) {
                b.pack([first, column], &mut panel[..depth]);
            }
            for row in (0..rows).step_by(ROWS) {
                a.transposed().pack([first, row], &mut left[..depth]);
                for (panel, column) in right.iter().zip(starts.clone()) {
                    let sums = tile(simd, &left[..depth], panel);
                    for (i, sum) in (row..rows).zip(sums) {
                        let out = &mut out[i * stride..][column..columns];
                        match out.first_chunk_mut() {
                            Some(out) => sum.mul_add(factor, f64x8::load_array_ref(simd, out)).store_array(out),
                            None => out.iter_mut().zip(sum.as_slice()).for_each(|(x, sum)| *x += factor * sum),
                        }
                    }
                }
            }
        }
    });
}

#[inline(always)]
fn tile<S: Simd>(simd: S, left: &[[f64; ROWS]], right: &[[f64; LANES]]) -> [f64x8<S>; ROWS] {
    let mut sums = [f64x8::splat(simd, 0.0); ROWS];
    for (left, right) in left.iter().zip(right) {
        let right = f64x8::load_array_ref(simd, right);
        for i in 0..ROWS {
            sums[i] = right.mul_add(left[i], sums[i]);
        }
    }
    sums
}
