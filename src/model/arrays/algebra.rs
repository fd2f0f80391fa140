//! Linear algebra.

use super::with_width;
use crate::math::cholesky::{cholesky, cholesky_pull_back};
use crate::math::product::{View, multiply_add};
use crate::math::triangular;
use crate::math::vector::{add_scaled_inline, dot_with, with_simd};
use crate::model::values::TILE;
use crate::model::{Adjoints, Inputs, Operation};

/// The product of two matrices. A vector is a row on the left, and a column on the right.
pub(in crate::model) struct Product;

/// Whether each factor is read often enough to repay packing it.
fn is_blocked(inputs: &Inputs) -> bool {
    inputs.shape(0).rows() >= 8 && inputs[1].len() > inputs.shape(0).width()
}

/// The size of the right factor if it is a small square, as the Cholesky factor of varying slopes is.
fn small_square(inputs: &Inputs) -> Option<usize> {
    let size = inputs.shape(0).width();
    (size <= 5 && inputs[1].len() == size * size).then_some(size)
}

impl Operation for Product {
    fn cost(&self, inputs: &Inputs) -> usize {
        inputs.shape(0).rows() * inputs.shape(1).len() / 4
    }

    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        let (a, b, inner) = (&inputs[0], &inputs[1], inputs.shape(0).width());
        let columns = b.len() / inner;
        if let Some(size) = small_square(inputs) {
            return with_width!(size = size => {
                let b = &b[..size * size];
                for (row, out) in a.chunks_exact(size).zip(result.chunks_exact_mut(size)) {
                    for j in 0..size {
                        out[j] = (0..size).map(|k| row[k] * b[k * size + j]).sum();
                    }
                }
            });
        }
        if is_blocked(inputs) {
            result.fill(0.0);
            return multiply_add(1.0, View::new(a, inner), View::new(b, columns), result, columns);
        }
        with_simd!(simd => for (row, out) in a.chunks(inner).zip(result.chunks_mut(columns)) {
            if columns == 1 {
                out[0] = dot_with(simd, row, b);
                continue;
            }
            out.fill(0.0);
            row.iter().zip(b.chunks(columns)).for_each(|(&factor, other)| add_scaled_inline(out, factor, other));
        });
    }

    fn pull_back(&self, inputs: &Inputs, _: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        let (a, b, inner) = (&inputs[0], &inputs[1], inputs.shape(0).width());
        let columns = b.len() / inner;
        if let Some(size) = small_square(inputs) {
            return with_width!(size = size => {
                let b = &b[..size * size];
                let by_rows = to.of(0).unwrap_or_default().chunks_exact_mut(size);
                for (by_row, seed) in by_rows.zip(seed.chunks_exact(size)) {
                    for k in 0..size {
                        by_row[k] += (0..size).map(|j| seed[j] * b[k * size + j]).sum::<f64>();
                    }
                }
                let Some(by_b) = to.of(1) else { return };
                let by_b = &mut by_b[..size * size];
                for (row, seed) in a.chunks_exact(size).zip(seed.chunks_exact(size)) {
                    for k in 0..size {
                        add_scaled_inline(&mut by_b[k * size..], row[k], seed);
                    }
                }
            });
        }
        if is_blocked(inputs) {
            let (a, b, seed) =
                (View::new(a, inner), View::new(b, columns), View::new(seed, columns));
            to.of(0)
                .into_iter()
                .for_each(|by_a| multiply_add(1.0, seed, b.transposed(), by_a, inner));
            return to
                .of(1)
                .into_iter()
                .for_each(|by_b| multiply_add(1.0, a.transposed(), seed, by_b, columns));
        }
        with_simd!(simd => for (i, (row, seed)) in a.chunks(inner).zip(seed.chunks(columns)).enumerate() {
            match to.of(0) {
                Some(by_a) if columns == 1 => add_scaled_inline(&mut by_a[i * inner..], seed[0], b),
                Some(by_a) => for (k, other) in b.chunks(columns).enumerate() {
                    by_a[i * inner + k] += dot_with(simd, seed, other);
                },
                None => {}
            }
            match to.of(1) {
                Some(by_b) if columns == 1 => add_scaled_inline(by_b, seed[0], row),
                Some(by_b) => for (k, &factor) in row.iter().enumerate() {
                    add_scaled_inline(&mut by_b[k * columns..], factor, seed);
                },
                None => {}
            }
        });
    }
}

/// Some elements, from this one on, of a vector times a matrix of data.
pub(in crate::model) struct ProductFrom(pub usize);

impl Operation for ProductFrom {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        result.fill(0.0);
        with_simd!(_ => for (&factor, row) in inputs[0].iter().zip(inputs[1].chunks(inputs.shape(1).width())) {
            add_scaled_inline(result, factor, &row[self.0..]);
        });
    }

    fn pull_back(&self, inputs: &Inputs, _: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        let (by_factors, rows) =
            (to.of(0).unwrap_or_default(), inputs[1].chunks(inputs.shape(1).width()));
        with_simd!(simd => for (by_factor, row) in by_factors.iter_mut().zip(rows) {
            *by_factor += dot_with(simd, seed, &row[self.0..][..seed.len()]);
        });
    }

    fn cost(&self, inputs: &Inputs) -> usize {
        inputs.shape(0).len() * TILE / 4
    }
}

pub(in crate::model) struct Cholesky;

impl Operation for Cholesky {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        // A pivot under this share of its diagonal entry has hardly two digits left.
        const LEAST_PIVOT: f64 = 2e-14;
        let (matrix, size) = (&inputs[0], inputs.shape(0).width());
        let lower = &mut result[..matrix.len()];
        cholesky(matrix, size, lower);
        let mut diagonal = (0..matrix.len()).step_by(size + 1);
        if diagonal.any(|k| lower[k] * lower[k] < LEAST_PIVOT * matrix[k]) {
            lower.fill(f64::NAN);
        }
    }

    fn failure(&self) -> Option<String> {
        Some("a covariance is not positive definite, or is so only within rounding: add to its diagonal, or for a Gaussian process keep the scale under a million times the noise and give a vague level its own parameter".into())
    }

    fn pull_back(&self, inputs: &Inputs, result: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        let (seed, room) = seed.split_at_mut(inputs[0].len());
        cholesky_pull_back(result, inputs.shape(0).width(), seed, room);
        add_scaled_inline(to.of(0).unwrap_or_default(), 1.0, seed);
    }

    fn room(&self, inputs: &Inputs) -> usize {
        inputs.shape(0).len()
    }

    fn cost(&self, inputs: &Inputs) -> usize {
        inputs.shape(0).len() * (4 + inputs.shape(0).width() / 60)
    }
}

/// L⁻¹ times each row of the second input.
pub(in crate::model) struct SolveLower;

impl Operation for SolveLower {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        result.copy_from_slice(&inputs[1]);
        with_width!(size = inputs.shape(0).width() => {
            let lower = &inputs[0][..size * size];
            for row in result.chunks_exact_mut(size) {
                triangular::solve_lower(lower, row);
            }
        });
    }

    fn pull_back(&self, inputs: &Inputs, result: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        with_width!(size = inputs.shape(0).width() => {
            let lower = &inputs[0][..size * size];
            for row in seed.chunks_exact_mut(size) {
                triangular::solve_lower_transposed(lower, row);
            }
            add_scaled_inline(to.of(1).unwrap_or_default(), 1.0, seed);
            let Some(by_lower) = to.of(0) else { return };
            let by_lower = &mut by_lower[..size * size];
            for (seed, solution) in seed.chunks_exact(size).zip(result.chunks_exact(size)) {
                for i in 0..size {
                    add_scaled_inline(&mut by_lower[i * size..], -seed[i], &solution[..=i]);
                }
            }
        });
    }
}
