//! The covariance R·Rᵀ of the shocks, for one matrix R or for several, one below the other.

use super::common::dot;
use crate::math::vector::add_scaled_inline;
use crate::model::{Adjoints, Expr, Inputs, Operation, Shape};

/// A diagonal matrix of each `size` standard deviations in turn.
pub(super) fn diagonals(sds: Expr, size: usize) -> Expr {
    let zero = sds.len();
    let padded = sds.tracer.join(&[sds, sds.lift(0.0)], Shape::Vector(zero + 1));
    let place = |k: usize| if k / size % size == k % size { k / size } else { zero };
    padded.pick(Shape::Matrix(sds.len(), size), place)
}

/// Writes R·Rᵀ for each matrix of `size` rows and `width` columns.
pub(super) fn write_covariances(roots: &[f64], size: usize, width: usize, out: &mut [f64]) {
    for (root, out) in roots.chunks_exact(size * width).zip(out.chunks_exact_mut(size * size)) {
        for i in 0..size {
            for j in 0..=i {
                out[i * size + j] = dot(&root[i * width..][..width], &root[j * width..][..width]);
                out[j * size + i] = out[i * size + j];
            }
        }
    }
}

pub(super) struct Covariances {
    size: usize,
}

impl Covariances {
    pub fn of(roots: Expr, size: usize) -> Expr {
        // The one shock of a single state needs only a kernel, which is faster.
        if size * roots.shape().width() == 1 {
            return roots.square();
        }
        Expr::array(Self { size }, &[roots], Shape::Matrix(roots.shape().rows(), size))
    }
}

impl Operation for Covariances {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        write_covariances(&inputs[0], self.size, inputs.shape(0).width(), result);
    }

    fn pull_back(&self, inputs: &Inputs, _: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        let (size, width) = (self.size, inputs.shape(0).width());
        let by_roots = to.of(0).unwrap_or_default().chunks_exact_mut(size * width);
        let matrices = inputs[0].chunks_exact(size * width).zip(seed.chunks_exact(size * size));
        for (by_root, (root, seed)) in by_roots.zip(matrices) {
            for i in 0..size {
                let by_row = &mut by_root[i * width..][..width];
                for j in 0..size {
                    let weight = seed[i * size + j] + seed[j * size + i];
                    add_scaled_inline(by_row, weight, &root[j * width..][..width]);
                }
            }
        }
    }

    fn cost(&self, inputs: &Inputs) -> usize {
        inputs.shape(0).len() * self.size
    }
}
