//! Linear algebra.

use super::add_scaled;
use crate::math::triangular;
use crate::math::vector::{dot_with, with_simd};
use crate::model::{Adjoints, Inputs, Operation};

/// The columns of a product worked at a time, so that the result stays in the nearest cache.
const TILE: usize = 1024;

/// The product of two matrices. A vector is a row on the left, and a column on the right.
pub(in crate::model) struct Product;

impl Operation for Product {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        let (a, b, inner) = (&inputs[0], &inputs[1], inputs.shape(0).width());
        let columns = b.len() / inner;
        with_simd!(simd => for (row, out) in a.chunks(inner).zip(result.chunks_mut(columns)) {
            if columns == 1 {
                out[0] = dot_with(simd, row, b);
                continue;
            }
            for (tile, out) in out.chunks_mut(TILE).enumerate() {
                out.fill(0.0);
                for (k, &factor) in row.iter().enumerate() {
                    add_scaled(out, factor, &b[k * columns + tile * TILE..]);
                }
            }
        });
    }

    fn pull_back(&self, inputs: &Inputs, _: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        let (a, b, inner) = (&inputs[0], &inputs[1], inputs.shape(0).width());
        let columns = b.len() / inner;
        with_simd!(simd => for (i, (row, seed)) in a.chunks(inner).zip(seed.chunks(columns)).enumerate() {
            match to.of(0) {
                Some(by_a) if columns == 1 => add_scaled(&mut by_a[i * inner..], seed[0], b),
                Some(by_a) => for (k, other) in b.chunks(columns).enumerate() {
                    by_a[i * inner + k] += dot_with(simd, seed, other);
                },
                None => {}
            }
            match to.of(1) {
                Some(by_b) if columns == 1 => add_scaled(by_b, seed[0], row),
                Some(by_b) => for (k, &factor) in row.iter().enumerate() {
                    add_scaled(&mut by_b[k * columns..], factor, seed);
                },
                None => {}
            }
        });
    }
}

pub(in crate::model) struct Cholesky;

impl Operation for Cholesky {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        triangular::cholesky(&inputs[0], inputs.shape(0).width(), result);
    }

    fn pull_back(&self, inputs: &Inputs, result: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        triangular::cholesky_pull_back(result, inputs.shape(0).width(), seed);
        add_scaled(to.of(0).unwrap_or_default(), 1.0, seed);
    }
}

/// L⁻¹ times each row of the second input.
pub(in crate::model) struct SolveLower;

impl Operation for SolveLower {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        result.copy_from_slice(&inputs[1]);
        let rows = result.chunks_mut(inputs.shape(0).width());
        rows.for_each(|row| triangular::solve_lower(&inputs[0], row));
    }

    fn pull_back(&self, inputs: &Inputs, result: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        let size = inputs.shape(0).width();
        seed.chunks_mut(size).for_each(|row| triangular::solve_lower_transposed(&inputs[0], row));
        add_scaled(to.of(1).unwrap_or_default(), 1.0, seed);
        let Some(by_lower) = to.of(0) else { return };
        for (seed, solution) in seed.chunks(size).zip(result.chunks(size)) {
            for (i, seed) in seed.iter().enumerate() {
                add_scaled(&mut by_lower[i * size..], -seed, &solution[..=i]);
            }
        }
    }
}
