//! The product of two matrices, in blocks that stay in cache.

use std::cell::RefCell;

use fearless_simd::{f64x8, prelude::*};

use super::vector::{LANES, with_simd};
use std::ops::Range;

/// The rows of the result that are held in registers.
const ROWS: usize = 6;
/// A block of the right factor is this deep, and this wide.
const DEPTH: usize = 192;
const WIDTH: usize = 256;

thread_local!(static PACKED: RefCell<Vec<f64>> = RefCell::default());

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

    /// Some rows and columns.
    pub fn part(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        let first = rows.start * self.strides[0] + columns.start * self.strides[1];
        let entries = self.entries.get(first..).unwrap_or_default();
        Self { entries, shape: [rows.len(), columns.len()], ..self }
    }

    pub fn transposed(self) -> Self {
        let Self { entries, shape: [rows, columns], strides: [down, across] } = self;
        Self { entries, shape: [columns, rows], strides: [across, down] }
    }

    /// Copies `N` entries from each row, from this corner on. Those past the edge are zeros.
    #[inline(always)]
    fn pack<const N: usize>(self, [row, column]: [usize; 2], packed: &mut [[f64; N]]) {
        let ([down, across], width) = (self.strides, N.min(self.shape[1] - column));
        let entries = &self.entries[row * down + column * across..];
        if across == 1 && width == N {
            let rows = packed.iter_mut().zip(entries.chunks(down.max(N)));
            return rows.for_each(|(packed, row)| packed.copy_from_slice(&row[..N]));
        }
        for j in 0..N {
            match (j < width).then(|| &entries[j * across..]) {
                Some(from) if down == 1 => {
                    packed.iter_mut().zip(from).for_each(|(to, x)| to[j] = *x)
                }
                Some(from) => {
                    packed.iter_mut().enumerate().for_each(|(k, to)| to[j] = from[k * down])
                }
                None => packed.iter_mut().for_each(|to| to[j] = 0.0),
            }
        }
    }
}

/// `out` += `factor` · a · b, where the rows of `out` start `stride` apart.
pub fn multiply_add(factor: f64, a: View, b: View, out: &mut [f64], stride: usize) {
    multiply(factor, [a, b], out, stride, false);
}

/// [`multiply_add`], where only the diagonal and what lies above it are needed.
pub fn multiply_add_upper(factor: f64, a: View, b: View, out: &mut [f64], stride: usize) {
    multiply(factor, [a, b], out, stride, true);
}

/// Each entry is summed in one order whatever the tile's width, which suits the registers.
fn multiply(factor: f64, views: [View; 2], out: &mut [f64], stride: usize, is_upper: bool) {
    let [inner, columns] = views[1].shape;
    PACKED.with_borrow_mut(|packed| {
        let room = DEPTH.min(inner) * (WIDTH.min(columns) + 4 * LANES + ROWS) + LANES;
        packed.resize(packed.len().max(room), 0.0);
        let start = packed.as_ptr().align_offset(LANES * size_of::<f64>()).min(LANES);
        let packed = &mut packed[start..];
        with_simd!(simd => match has_wide_registers(simd) && columns > 2 * LANES {
            true => blocks::<_, { 4 * LANES }, 4>(simd, factor, views, out, stride, is_upper, packed),
            false => blocks::<_, LANES, 1>(simd, factor, views, out, stride, is_upper, packed),
        });
    });
}

#[inline(always)]
fn has_wide_registers<S: Simd>(_: S) -> bool {
    size_of::<S::f64s>() >= LANES * size_of::<f64>()
}

/// In tiles of `N` columns, which are `V` SIMD vectors.
#[inline(always)]
fn blocks<S: Simd, const N: usize, const V: usize>(
    simd: S,
    factor: f64,
    [a, b]: [View; 2],
    out: &mut [f64],
    stride: usize,
    is_upper: bool,
    packed: &mut [f64],
) {
    let ([rows, inner], columns) = (a.shape, b.shape[1]);
    for first in (0..inner).step_by(DEPTH) {
        let depth = DEPTH.min(inner - first);
        let (right, left) = packed.split_at_mut(depth * WIDTH.min(columns).next_multiple_of(N));
        let (right, left) =
            (right.as_chunks_mut::<N>().0, &mut left.as_chunks_mut::<ROWS>().0[..depth]);
        for block in (0..columns).step_by(WIDTH) {
            let starts = (block..columns.min(block + WIDTH)).step_by(N);
            for (panel, column) in right.chunks_mut(depth).zip(starts.clone()) {
                b.pack([first, column], panel);
            }
            for row in (0..if is_upper { rows.min(block + WIDTH) } else { rows }).step_by(ROWS) {
                a.transposed().pack([first, row], left);
                for (panel, column) in right.chunks(depth).zip(starts.clone()) {
                    if is_upper && column + N <= row {
                        continue;
                    }
                    let sums = tile::<S, N, V>(simd, left, panel);
                    for (i, sums) in (row..rows).zip(&sums) {
                        for (out, sum) in
                            out[i * stride..][column..columns].chunks_mut(LANES).zip(sums)
                        {
                            match out.first_chunk_mut() {
                                Some(out) => (*sum * factor + f64x8::load_array_ref(simd, out))
                                    .store_array(out),
                                None => out
                                    .iter_mut()
                                    .zip(sum.as_slice())
                                    .for_each(|(x, sum)| *x += factor * sum),
                            }
                        }
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn tile<S: Simd, const N: usize, const V: usize>(
    simd: S,
    left: &[[f64; ROWS]],
    right: &[[f64; N]],
) -> [[f64x8<S>; V]; ROWS] {
    let mut sums = [[f64x8::splat(simd, 0.0); V]; ROWS];
    for (left, right) in left.iter().zip(right) {
        for v in 0..V {
            let right = f64x8::from_slice(simd, &right[v * LANES..][..LANES]);
            for i in 0..ROWS {
                sums[i][v] = right.mul_add(left[i], sums[i][v]);
            }
        }
    }
    sums
}
