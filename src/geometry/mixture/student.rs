//! The multivariate Student t, evaluated at eight points at a time.

use std::f64::consts::PI;

use fearless_simd::{f64x8, prelude::*};
use rand::RngExt;
use rand_distr::ChiSquared;
use serde::{Deserialize, Serialize};

use super::points::Points;
use super::weights::ess;
use crate::Generator;
use crate::math::matrix::Matrix;
use crate::math::special::ln_rising;
use crate::math::triangular::solve_lower;
use crate::math::variates::fill_normal;
use crate::math::vector::{LANES, add_scaled, dot, with_simd};

/// A map is linearised over this share of each axis.
const LINEARISED: f64 = 0.3;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Student {
    pub centre: Vec<f64>,
    /// The lower Cholesky factor of its scale matrix, and the inverse of that.
    pub lower: Matrix,
    pub inverse: Matrix,
    freedom: u32,
    /// The log density where the closeness is 1.
    pub log_height: f64,
}

/// The weighted mean and covariance of some points, in a Student's whitened coordinates.
pub(super) struct Moments {
    pub mean: Vec<f64>,
    /// The weights are not divided by their sum.
    pub scatter: Matrix,
}

/// A t with so many degrees of freedom departs from a normal about as much in any dimension.
pub(super) fn usual_freedom(dimension: usize) -> u32 {
    6 + dimension as u32
}

pub(super) fn inverse_of_lower(lower: &Matrix) -> Matrix {
    let mut columns = Matrix::identity(lower.columns);
    for column in columns.rows_mut() {
        solve_lower(lower, column);
    }
    columns.transpose()
}

pub(super) fn log_determinant(lower: &Matrix) -> f64 {
    lower.diagonal().iter().map(|x| x.ln()).sum()
}

impl Student {
    /// `None` unless all its numbers are finite.
    pub fn new(centre: Vec<f64>, lower: Matrix, freedom: u32) -> Option<Self> {
        let inverse = inverse_of_lower(&lower);
        let dimension = centre.len() as f64;
        let nu = f64::from(freedom);
        let log_height = ln_rising(0.5 * nu, 0.5 * dimension)
            - 0.5 * dimension * (nu * PI).ln()
            - 0.5 * (nu + dimension) * (dimension / nu).ln_1p()
            - log_determinant(&lower);
        let mut numbers = centre.iter().chain(lower.iter()).chain(inverse.iter());
        let is_finite = log_height.is_finite() && numbers.all(|x| x.is_finite());
        is_finite.then_some(Self { centre, lower, inverse, freedom, log_height })
    }

    /// With these rows as its principal axes, or any others of the same Gram matrix.
    pub fn of_axes(centre: Vec<f64>, axes: &Matrix, freedom: u32) -> Option<Self> {
        Self::new(centre, axes.gram().cholesky()?, freedom)
    }

    /// Fitted to weighted points. Its correlations are shrunk if those are few.
    pub fn of_points(points: &Points, weights: &[f64], freedom: u32) -> Option<Self> {
        let (means, sds): (Vec<f64>, Vec<f64>) =
            (0..points.dimension).map(|k| points.mean_and_sd(k, weights)).unzip();
        let diagonal = Self::new(means, Matrix::from_diagonal(&sds), freedom)?;
        let mut correlations = diagonal.moments(points, weights).scatter;
        for k in 0..points.dimension {
            correlations[(k, k)] += (points.dimension as f64 / ess(weights)).powi(4).min(1.0);
        }
        Self::new(diagonal.centre, diagonal.lower.times(&correlations.cholesky()?), freedom)
    }

    pub fn widened(&self, factor: f64) -> Option<Self> {
        Self::new(self.centre.clone(), self.lower.clone().scaled(factor), self.freedom)
    }

    /// Its image under a map from and to rows, as if that were linear near the centre.
    pub fn through(&self, map: impl FnOnce(Matrix) -> Matrix) -> Option<Self> {
        let size = self.centre.len();
        let mut rows = Matrix { columns: size, entries: self.centre.repeat(2 * size + 1) };
        let axes = self.lower.transpose();
        for (index, row) in rows.rows_mut().take(2 * size).enumerate() {
            let side = if index % 2 == 0 { LINEARISED } else { -LINEARISED };
            add_scaled(row, side, axes.row(index / 2));
        }
        let images = map(rows);
        let slope =
            |i: usize, j| (images[(2 * i, j)] - images[(2 * i + 1, j)]) / (2.0 * LINEARISED);
        let axes = Matrix::from_fn(size, size, &slope);
        Self::of_axes(images.row(2 * size).to_vec(), &axes, self.freedom)
    }

    /// point += L · whitened.
    pub fn displace(&self, point: &mut [f64], whitened: &[f64]) {
        for (i, (x, row)) in point.iter_mut().zip(self.lower.rows()).enumerate() {
            *x += row[..=i].iter().zip(whitened).map(|(l, z)| l * z).sum::<f64>();
        }
    }

    /// The log density at a point, but for a constant.
    pub fn log_kernel(&self, point: &[f64]) -> f64 {
        let mut z = point.to_vec();
        add_scaled(&mut z, -1.0, &self.centre);
        solve_lower(&self.lower, &mut z);
        let nu = f64::from(self.freedom);
        -0.5 * (nu + z.len() as f64) * (dot(&z, &z) / nu).ln_1p()
    }

    /// `whitened` is scratch space.
    pub fn draw(&self, point: &mut [f64], whitened: &mut [f64], rng: &mut Generator) {
        let nu = f64::from(self.freedom);
        let stretch = (nu / rng.sample(ChiSquared::new(nu).expect("it is positive"))).sqrt();
        fill_normal(whitened, rng);
        for z in whitened.iter_mut() {
            *z *= stretch;
        }
        point.copy_from_slice(&self.centre);
        self.displace(point, whitened);
    }

    /// Writes each point's closeness, (ν + d) / (ν + |z|²), and its density over the height, times `factor`.
    /// Both buffers are padded.
    pub fn evaluate(
        &self,
        points: &Points,
        factor: f64,
        closeness: &mut [f64],
        densities: &mut [f64],
    ) {
        let power = self.freedom + points.dimension as u32;
        let outputs = closeness.as_chunks_mut::<LANES>().0.iter_mut();
        let outputs = outputs.zip(densities.as_chunks_mut::<LANES>().0);
        with_simd!(simd => {
            let mut offsets = vec![f64x8::splat(simd, 0.0); points.dimension];
            for (block, (closeness, density)) in outputs.enumerate() {
                let mut total = f64x8::splat(simd, f64::from(self.freedom));
                for (i, row) in self.inverse.rows().enumerate() {
                    offsets[i] = f64x8::load_array_ref(simd, points.lanes(i, block)) - self.centre[i];
                    let mut z = f64x8::splat(simd, 0.0);
                    for (offset, &entry) in offsets[..=i].iter().zip(row) {
                        z = offset.mul_add(entry, z);
                    }
                    total = z.mul_add(z, total);
                }
                let mut base = f64x8::splat(simd, f64::from(power)) / total;
                base.store_slice(closeness);
                // The power of a half of `power`, by repeated squaring.
                let mut value = if power % 2 == 1 { base.sqrt() * factor } else { f64x8::splat(simd, factor) };
                let mut left = power / 2;
                while left > 0 {
                    if left % 2 == 1 {
                        value *= base;
                    }
                    base *= base;
                    left /= 2;
                }
                value.store_slice(density);
            }
        });
    }

    pub fn moments(&self, points: &Points, weights: &[f64]) -> Moments {
        let size = points.dimension;
        let mut weights = weights.to_vec();
        weights.resize(points.padded(), 0.0);
        // The sums of the products of 1 and the offsets from the centre, a triangle row by row.
        let sums: Vec<f64> = with_simd!(simd => {
            let mut sums = vec![f64x8::splat(simd, 0.0); (size + 1) * (size + 2) / 2];
            let mut offsets = vec![f64x8::splat(simd, 1.0); size + 1];
            for (block, weights) in weights.as_chunks::<LANES>().0.iter().enumerate() {
                let weights = f64x8::load_array_ref(simd, weights);
                sums[0] += weights;
                for i in 1..=size {
                    offsets[i] = f64x8::load_array_ref(simd, points.lanes(i - 1, block)) - self.centre[i - 1];
                    let weighted = weights * offsets[i];
                    for (sum, &offset) in sums[i * (i + 1) / 2..].iter_mut().zip(&offsets[..=i]) {
                        *sum = weighted.mul_add(offset, *sum);
                    }
                }
            }
            let mut reduced = Vec::with_capacity(sums.len());
            for sum in sums {
                reduced.push(sum.reduce_sum());
            }
            reduced
        });
        let at = |i: usize, j: usize| sums[i.max(j) * (i.max(j) + 1) / 2 + i.min(j)];
        let total = sums[0].max(f64::MIN_POSITIVE);
        let mut mean = Vec::from_iter((1..=size).map(|i| at(i, 0) / total));
        let scatter =
            Matrix::from_fn(size, size, &|i, j| at(i + 1, j + 1) - total * mean[i] * mean[j]);
        solve_lower(&self.lower, &mut mean);
        Moments { mean, scatter: self.inverse.sandwich(&scatter) }
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use statrs::function::gamma::ln_gamma;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

        #[test]
        fn the_density_and_the_moments_meet_their_definitions(size in 1..7_usize, count in 1..20_usize, freedom in 1..12_u32) {
            let wave = |i: usize, j: usize| ((3 * i * i + 5 * j + i * j) as f64).sin();
            let axes = Matrix::from_fn(size + 2, size, &|i, j| wave(i, j) + if i == j { 2.0 } else { 0.0 });
            let student = Student::of_axes(vec![0.3; size], &axes, freedom).unwrap();
            let rows = Matrix::from_fn(count, size, &|i, j| 4.0 * wave(j + 1, i));
            let points = Points::of_rows(&rows);
            let mut closeness = vec![0.0; points.padded()];
            let mut densities = closeness.clone();
            student.evaluate(&points, student.log_height.exp(), &mut closeness, &mut densities);

            let (nu, d) = (f64::from(freedom), size as f64);
            let top = ln_gamma(0.5 * (nu + d)) - ln_gamma(0.5 * nu) - 0.5 * d * (nu * PI).ln() - log_determinant(&student.lower);
            let mut whitened = rows.clone();
            for (z, density) in whitened.rows_mut().zip(densities) {
                add_scaled(z, -1.0, &student.centre);
                solve_lower(&student.lower, z);
                assert_abs_diff_eq!(density.ln(), top - 0.5 * (nu + d) * (dot(z, z) / nu).ln_1p(), epsilon = 1e-9);
            }
            let moments = student.moments(&points, &vec![1.0; count]);
            assert_abs_diff_eq!(moments.mean[..], whitened.centre()[..], epsilon = 1e-9);
            assert_abs_diff_eq!(moments.scatter.entries[..], whitened.gram().entries[..], epsilon = 1e-8);
        }
    }
}
