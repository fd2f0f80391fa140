//! The linear map that makes a target look like a standard normal.

use fearless_simd::{f64x8, prelude::*};
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::Tuning;
use crate::math::aligned::Aligned;
use crate::math::eigen::symmetric_eigen;
use crate::math::vector::{LANES, add_scaled, dot, dot_with, with_simd};

/// The largest dimension at which the whole covariance goes into a [`Tuning`].
const REPORTED_COVARIANCE: usize = 200;

/// The map x = centre + L z from whitened coordinates, with L = diag(scales) (I + K).
///
/// K is symmetric: it stretches each of some orthonormal `directions` by its factor.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Whitening {
    pub dimension: usize,
    pub centre: Aligned,
    pub scales: Aligned,
    pub directions: Vec<(Aligned, f64)>,
    /// K written out where that is cheaper to apply, in bands of `LANES` rows; else empty.
    dense: Aligned,
}

impl Whitening {
    pub fn diagonal(scales: &[f64]) -> Self {
        Self::new(scales, Vec::new())
    }

    pub fn new(scales: &[f64], directions: Vec<(Aligned, f64)>) -> Self {
        let dimension = scales.len();
        let (centre, scales) = (Aligned::zeros(dimension), Aligned::new(scales));
        let mut whitening =
            Self { dimension, centre, scales, directions, dense: Aligned::zeros(0) };
        if 2 * whitening.directions.len() > dimension {
            let mut dense = Aligned::zeros(whitening.scales.len() * dimension);
            let (mut unit, mut column) = (Aligned::zeros(dimension), Aligned::zeros(dimension));
            for index in 0..dimension {
                unit[index] = 1.0;
                with_simd!(simd => whitening.stretch(simd, &unit, &mut column));
                unit[index] = 0.0;
                for (band, lane) in column.lanes().iter().enumerate() {
                    dense.lanes_mut()[band * dimension + index] = *lane;
                }
            }
            whitening.dense = dense;
        }
        whitening
    }

    /// The map with L Lᵀ = `covariance`, if that is positive definite.
    pub fn from_covariance(covariance: DMatrix<f64>) -> Option<Self> {
        let scales = covariance.diagonal().map(f64::sqrt);
        let correlation = covariance.component_div(&(&scales * scales.transpose()));
        let (values, vectors) = symmetric_eigen(correlation)?;
        let directions = vectors.column_iter().zip(&values);
        let directions = directions.map(|(u, value)| (Aligned::new(u.as_slice()), value.sqrt()));
        (values.min() > 0.0).then(|| Self::new(scales.as_slice(), directions.collect()))
    }

    #[inline(always)]
    pub fn is_diagonal(&self) -> bool {
        self.directions.is_empty()
    }

    /// output = K input.
    #[inline(always)]
    pub fn stretch<S: Simd>(&self, simd: S, input: &Aligned, output: &mut Aligned) {
        let zero = f64x8::splat(simd, 0.0);
        if self.dense.is_empty() {
            output.lanes_mut().fill([0.0; LANES]);
            for (direction, factor) in &self.directions {
                let weight = f64x8::splat(simd, (factor - 1.0) * dot_with(simd, direction, input));
                for (output, lane) in output.lanes_mut().iter_mut().zip(direction.lanes()) {
                    let sum = f64x8::load_array_ref(simd, output);
                    f64x8::load_array_ref(simd, lane).mul_add(weight, sum).store_array(output);
                }
            }
            return;
        }
        let (inputs, last_inputs) = input[..self.dimension].as_chunks::<4>();
        let bands = self.dense.lanes().chunks_exact(self.dimension);
        for (output, band) in output.lanes_mut().iter_mut().zip(bands) {
            // Four running sums hide the latency of the multiply-add.
            let mut sums = [zero; 4];
            let (columns, last_columns) = band.as_chunks::<4>();
            for (columns, inputs) in columns.iter().zip(inputs) {
                for k in 0..4 {
                    sums[k] = f64x8::load_array_ref(simd, &columns[k]).mul_add(inputs[k], sums[k]);
                }
            }
            for (column, &input) in last_columns.iter().zip(last_inputs) {
                sums[0] = f64x8::load_array_ref(simd, column).mul_add(input, sums[0]);
            }
            ((sums[0] + sums[1]) + (sums[2] + sums[3])).store_array(output);
        }
    }

    /// output = L input: a whitened displacement as one of the position.
    pub fn displace(&self, input: &Aligned, output: &mut Aligned) {
        with_simd!(simd => {
            self.stretch(simd, input, output);
            for ((output, input), scale) in output.iter_mut().zip(&**input).zip(&*self.scales) {
                *output = (*output + input) * scale;
            }
        });
    }

    /// Turns a displacement of the position into a whitened one: L⁻¹, in place.
    pub fn whiten(&self, displacement: &mut [f64]) {
        self.divide_by_scales(displacement);
        self.scale_directions(displacement, f64::recip);
    }

    /// Turns a gradient by the position into one by the whitened coordinates: Lᵀ, in place.
    pub fn whiten_gradient(&self, gradient: &mut [f64]) {
        for (value, scale) in gradient.iter_mut().zip(&*self.scales) {
            *value *= scale;
        }
        self.scale_directions(gradient, |factor| factor);
    }

    fn divide_by_scales(&self, vector: &mut [f64]) {
        vector.iter_mut().zip(&self.scales[..self.dimension]).for_each(|(x, scale)| *x /= scale);
    }

    fn scale_directions(&self, vector: &mut [f64], by: fn(f64) -> f64) {
        let vector = &mut vector[..self.dimension];
        for (direction, factor) in &self.directions {
            let direction = &direction[..self.dimension];
            add_scaled(vector, (by(*factor) - 1.0) * dot(direction, vector), direction);
        }
    }

    /// The ratio of the most to the least that lengths differ between this metric and another.
    /// The steps in a trajectory differ by no more than this factor.
    pub fn distortion(&self, other: &Self) -> f64 {
        self.largest_gain(other) * other.largest_gain(self)
    }

    /// The norm of `other`'s L⁻¹ times this L, by power iteration.
    fn largest_gain(&self, other: &Self) -> f64 {
        // A start with no pattern that a target would share.
        let start = (1..=self.dimension).map(|i| ((i * i) as f64 * 0.618_034).fract() - 0.5);
        let mut vector = Aligned::from(start.collect::<Vec<_>>());
        let (mut image, mut gain) = (Aligned::zeros(self.dimension), 1.0);
        for _ in 0..10 {
            let length = dot(&vector, &vector).sqrt();
            vector.iter_mut().for_each(|x| *x /= length);
            self.displace(&vector, &mut image);
            other.whiten(&mut image);
            gain = dot(&image, &image).sqrt();
            other.scale_directions(&mut image, f64::recip);
            other.divide_by_scales(&mut image);
            self.whiten_gradient(&mut image);
            std::mem::swap(&mut vector, &mut image);
        }
        gain
    }

    /// L as a matrix.
    pub fn matrix(&self) -> DMatrix<f64> {
        let mut transposed = DMatrix::identity(self.dimension, self.dimension);
        for column in transposed.as_mut_slice().chunks_exact_mut(self.dimension) {
            self.whiten_gradient(column);
        }
        transposed.transpose()
    }

    /// The report of a sampler that uses this map.
    pub fn tuning(&self, sampler: &str) -> Tuning {
        let form = match self.directions.len() {
            0 => "diagonal",
            _ if self.dense.is_empty() => "low-rank",
            _ => "dense",
        };
        let scales = (0..self.dimension).map(|index| {
            let stretched = self.directions.iter().map(|(u, f)| u[index].powi(2) * (f * f - 1.0));
            self.scales[index] * (1.0 + stretched.sum::<f64>()).max(0.0).sqrt()
        });
        let tuning = Tuning::new(format!("{sampler}, {form} metric"));
        let tuning = tuning.with("scales", scales.collect::<Vec<_>>());
        if self.is_diagonal() || self.dimension > REPORTED_COVARIANCE {
            return tuning;
        }
        let matrix = self.matrix();
        tuning.with("covariance", (&matrix * matrix.transpose()).as_slice())
    }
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
        fn every_form_applies_and_inverts_its_matrix(
            dimension in 1..20_usize,
            rank in 0..20_usize,
            entries in prop::collection::vec(-1.0..1.0_f64, 420),
        ) {
            let root = DMatrix::from_column_slice(dimension, dimension, &entries[..dimension.pow(2)]);
            let covariance = &root * root.transpose() + DMatrix::identity(dimension, dimension) * 0.1;
            let full = Whitening::from_covariance(covariance.clone()).unwrap();
            let product = full.matrix() * full.matrix().transpose();
            assert_abs_diff_eq!(product.as_slice(), covariance.as_slice(), epsilon = 1e-9);

            let kept = full.directions.into_iter().take(rank).collect();
            let whitening = Whitening::new(&full.scales[..dimension], kept);
            let input = &entries[400..400 + dimension];
            let mut output = Aligned::zeros(dimension);
            whitening.displace(&Aligned::new(input), &mut output);
            let expected = whitening.matrix() * DMatrix::from_column_slice(dimension, 1, input);
            assert_abs_diff_eq!(&output[..dimension], expected.as_slice(), epsilon = 1e-10);
            whitening.whiten(&mut output);
            assert_abs_diff_eq!(&output[..dimension], input, epsilon = 1e-10);
        }
    }
}
