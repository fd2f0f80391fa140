//! The normal approximation of a target.

use serde::{Deserialize, Serialize};

use super::preconditioner::{LowRank, Preconditioner, Triangular};
use crate::math::aligned::Aligned;
use crate::math::eigen::symmetric_eigen;
use crate::math::matrix::Matrix;
use crate::math::special::LN_SQRT_TAU;
use crate::math::variates::patternless;
use crate::math::vector::{add_scaled, dot};

/// Above this dimension, only scales are fitted to draws.
const LARGEST_DENSE: usize = 1000;

/// A normal approximation of a target in unconstrained space, as warm-up
/// [finds it](crate::sampler::Sampler::approximation).
///
/// It is the map x = centre + L z from whitened coordinates z, which are standard normal under
/// it. Metrics, proposals and modes all take this form.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Gaussian {
    pub(crate) dimension: usize,
    pub(crate) centre: Aligned,
    /// L is these scales times the preconditioner.
    pub(crate) scales: Aligned,
    form: Form,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Form {
    Diagonal,
    LowRank(LowRank),
    Triangular(Triangular),
}

impl Gaussian {
    /// Turns a position into whitened coordinates.
    pub fn whiten(&self, position: &mut [f64]) {
        add_scaled(position, -1.0, &self.centre);
        self.solve(position);
    }

    /// Turns whitened coordinates into a position.
    pub fn unwhiten(&self, whitened: &mut [f64]) {
        self.multiply(whitened);
        add_scaled(whitened, 1.0, &self.centre);
    }

    pub(crate) fn diagonal(scales: &[f64]) -> Self {
        let dimension = scales.len();
        Self {
            dimension,
            centre: Aligned::zeros(dimension),
            scales: Aligned::new(scales),
            form: Form::Diagonal,
        }
    }

    /// With each of some orthonormal directions stretched by its factor, before the scales apply.
    pub(crate) fn low_rank(scales: &[f64], directions: Vec<(Aligned, f64)>) -> Self {
        if directions.is_empty() {
            return Self::diagonal(scales);
        }
        let form = Form::LowRank(LowRank::new(scales.len(), directions));
        Self { form, ..Self::diagonal(scales) }
    }

    /// `None` unless the covariance is positive definite.
    pub(crate) fn dense(covariance: &Matrix) -> Option<Self> {
        let (scales, correlations) = covariance.correlations();
        let form = Form::Triangular(Triangular::new(correlations.cholesky()?));
        Some(Self { form, ..Self::diagonal(&scales) })
    }

    /// In the low-rank form, with only the directions that matter.
    pub(crate) fn principal(covariance: &Matrix) -> Option<Self> {
        let (scales, correlations) = covariance.correlations();
        let (values, vectors) = symmetric_eigen(correlations)?;
        if !values.iter().all(|&value| value > 0.0) {
            return None;
        }
        let mut directions = Vec::new();
        for (vector, value) in vectors.rows().zip(&values) {
            if value.ln().abs() > 0.05 {
                directions.push((Aligned::new(vector), value.sqrt()));
            }
        }
        Some(Self::low_rank(&scales, directions))
    }

    /// Fitted to draws (the rows), with correlations if they are worth their noise. `None` if a
    /// coordinate does not vary.
    pub(crate) fn of_draws(mut draws: Matrix) -> Option<Self> {
        let (count, size) = (draws.height(), draws.columns);
        let mean = draws.centre();
        let share = 1.0 / (count - 1) as f64;
        let scales =
            Vec::from_iter(draws.column_products(&draws).iter().map(|x| (share * x).sqrt()));
        let mut fitted = Self::diagonal(&scales);
        if size <= LARGEST_DENSE
            && count > size + 2
            && let Some(dense) = Self::dense(&draws.gram().scaled(share))
        {
            // Akaike's correction: what that many fitted numbers gain only on their own draws.
            let noise = (size * (size - 1) / 2) as f64 / (count - size - 2) as f64;
            if fitted.log_volume() - dense.log_volume() > noise {
                fitted = dense;
            }
        }
        if fitted.log_volume().is_finite() { Some(fitted.about(&mean)) } else { None }
    }

    pub(crate) fn about(mut self, centre: &[f64]) -> Self {
        self.centre = Aligned::new(centre);
        self
    }

    /// `None` if it is the identity.
    #[inline(always)]
    pub(crate) fn preconditioner(&self) -> Option<&dyn Preconditioner> {
        match &self.form {
            Form::Diagonal => None,
            Form::LowRank(form) => Some(form),
            Form::Triangular(form) => Some(form),
        }
    }

    /// The stretched directions of the low-rank form.
    pub(super) fn directions(&self) -> &[(Aligned, f64)] {
        if let Form::LowRank(form) = &self.form { &form.directions } else { &[] }
    }

    /// output = L input, as fast as it can be done.
    pub(crate) fn displace(&self, input: &Aligned, output: &mut Aligned) {
        match self.preconditioner() {
            Some(preconditioner) => preconditioner.apply(false, input, output),
            None => output.copy_from_slice(input),
        }
        self.scale(output);
    }

    /// x ← L x.
    pub(crate) fn multiply(&self, x: &mut [f64]) {
        if let Some(preconditioner) = self.preconditioner() {
            preconditioner.multiply(false, &mut x[..self.dimension]);
        }
        self.scale(x);
    }

    /// x ← Lᵀx, which turns a gradient by the position into one by the whitened coordinates.
    pub(crate) fn multiply_transposed(&self, x: &mut [f64]) {
        self.scale(x);
        if let Some(preconditioner) = self.preconditioner() {
            preconditioner.multiply(true, &mut x[..self.dimension]);
        }
    }

    /// x ← L⁻¹x.
    pub(crate) fn solve(&self, x: &mut [f64]) {
        self.unscale(x);
        if let Some(preconditioner) = self.preconditioner() {
            preconditioner.solve(false, &mut x[..self.dimension]);
        }
    }

    /// x ← L⁻ᵀx.
    pub(crate) fn solve_transposed(&self, x: &mut [f64]) {
        if let Some(preconditioner) = self.preconditioner() {
            preconditioner.solve(true, &mut x[..self.dimension]);
        }
        self.unscale(x);
    }

    fn scale(&self, x: &mut [f64]) {
        for (x, scale) in x.iter_mut().zip(&*self.scales) {
            *x *= scale;
        }
    }

    fn unscale(&self, x: &mut [f64]) {
        for (x, scale) in x.iter_mut().zip(&self.scales[..self.dimension]) {
            *x /= scale;
        }
    }

    /// Lᵀ, whose rows are the whitened axes as displacements of the position.
    pub(crate) fn axes(&self) -> Matrix {
        let mut axes = Matrix::identity(self.dimension);
        for axis in axes.rows_mut() {
            self.multiply(axis);
        }
        axes
    }

    /// The standard deviation of each coordinate.
    pub(crate) fn spreads(&self) -> Vec<f64> {
        let variance = |index| self.preconditioner().map_or(1.0, |m| m.variance(index));
        (0..self.dimension).map(|index| self.scales[index] * variance(index).sqrt()).collect()
    }

    /// The logarithm of the integral of exp(−|z|²/2) over the position.
    pub(crate) fn log_volume(&self) -> f64 {
        let scales = self.scales[..self.dimension].iter().map(|scale| scale.ln() + LN_SQRT_TAU);
        scales.sum::<f64>() + self.preconditioner().map_or(0.0, |m| m.log_determinant())
    }

    /// |z|² at a position. z is left in `whitened`.
    pub(crate) fn squared_distance(&self, position: &[f64], whitened: &mut Vec<f64>) -> f64 {
        position.clone_into(whitened);
        self.whiten(whitened);
        dot(whitened, whitened)
    }

    /// The ratio of the most to the least that lengths differ between this metric and another.
    /// The steps in a trajectory differ by no more than this factor.
    pub(crate) fn distortion(&self, other: &Self) -> f64 {
        self.largest_gain(other) * other.largest_gain(self)
    }

    /// The norm of `other`'s L⁻¹ times this L, by power iteration.
    pub(crate) fn largest_gain(&self, other: &Self) -> f64 {
        let x: &mut [f64] = &mut Vec::from_iter((0..self.dimension).map(patternless));
        let mut gain = 1.0;
        for _ in 0..10 {
            let length = dot(x, x).sqrt();
            for entry in x.iter_mut() {
                *entry /= length;
            }
            self.multiply(x);
            other.solve(x);
            gain = dot(x, x).sqrt();
            other.solve_transposed(x);
            self.multiply_transposed(x);
        }
        gain
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    impl Gaussian {
        /// The triangular form, and one with so many stretched directions.
        pub(crate) fn examples(dimension: usize, rank: usize) -> [Self; 2] {
            let entry =
                |i: usize, j| 0.5_f64.powi(i.abs_diff(j) as i32 + 1) + 0.05 * (i * j) as f64 / 19.0;
            let covariance = Matrix::from_fn(dimension, dimension, &entry);
            let dense = Self::dense(&covariance).unwrap();
            assert_abs_diff_eq!(
                dense.axes().gram().entries[..],
                covariance.entries[..],
                epsilon = 1e-12
            );
            let (values, vectors) = symmetric_eigen(covariance).unwrap();
            let directions = vectors.rows().map(Aligned::new).zip(values.iter().map(|x| x.sqrt()));
            [Self::low_rank(&dense.scales[..dimension], directions.take(rank).collect()), dense]
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

        #[test]
        fn every_form_applies_and_inverts_its_matrix(rank in 0..20_usize, input in prop::collection::vec(-1.0..1.0, 1..20)) {
            let (size, row) = (input.len(), Matrix { columns: input.len(), entries: input.clone() });
            for gaussian in Gaussian::examples(size, rank) {
                let (axes, mut output) = (gaussian.axes(), Aligned::zeros(size));
                gaussian.displace(&Aligned::new(&input), &mut output);
                assert_abs_diff_eq!(output[..size], row.times(&axes).entries[..], epsilon = 1e-10);
                gaussian.solve(&mut output);
                gaussian.multiply_transposed(&mut output);
                assert_abs_diff_eq!(output[..size], row.times(&axes.transpose()).entries[..], epsilon = 1e-10);
                gaussian.solve_transposed(&mut output);
                assert_abs_diff_eq!(output[..size], input[..], epsilon = 1e-10);
                let same = Gaussian::dense(&axes.gram()).unwrap();
                assert_abs_diff_eq!(gaussian.log_volume(), same.log_volume(), epsilon = 1e-10);
                assert_abs_diff_eq!(gaussian.spreads()[..], same.scales[..size], epsilon = 1e-10);
            }
        }
    }
}
