//! The normal distribution whose covariance is a Kronecker product plus noise.
//!
//! With A = Uᵀ diag(λ) U and B = Vᵀ diag(μ) V, a draw that is laid out as a matrix X has independent
//! elements in U X Vᵀ, of variance λᵢ μⱼ + noise².

use crate::Generator;
use crate::math::eigen::symmetric_eigen;
use crate::math::matrix::Matrix;
use crate::math::product::{View, multiply_add};
use crate::math::special::LN_SQRT_TAU;
use crate::math::vector::{dot, largest};
use crate::model::arrays::add_from_eigenbasis;
use crate::model::distribution::{
    Distribution, Domain, Family, JointNormal, SEMIDEFINITE_TOLERANCE, Set, Support, variates,
};
use crate::model::{Adjoints, Builder, Expr, Inputs, Operand, Operation, Shape};

/// A variance under this share of what was rounded to find it has hardly two digits left.
const LEAST_VARIANCE: f64 = 2e-14;

impl Builder {
    /// The normal distribution of data on a full grid, with the covariance `rows` ⊗ `columns` + `noise`² I.
    ///
    /// A draw is a vector that lists the grid row by row. `rows` is the covariance between its m rows, and `columns`
    /// that between its n columns. Either may be singular if there is noise. `mean` is a number, or one for each
    /// element. The cost is m³ + n³, and the gradient is exact also where eigenvalues repeat. Observed data with gaps
    /// cost (m n)³, as the covariance is then written out.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let (sites, days) = ([0.0, 1.0], [0.0, 1.0, 2.0]);
    /// let readings = [[0.1, 0.7, 1.1], [0.2, 0.9, 1.0]];
    /// let model = Model::build(|m| {
    ///     let kernel = Covariance::squared_exponential(1.0, m.param("length", log_normal(0.5, 0.3)));
    ///     let (rows, columns) = (m.covariance(&kernel, sites, sites), m.covariance(&kernel, days, days));
    ///     m.observe("y", readings.concat(), m.kronecker_normal(0.0, rows, columns, 0.1));
    /// })?;
    /// assert!(sample(&model).seed(1).run()?.eap()["length"] > 1.7);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn kronecker_normal<'m>(
        &'m self,
        mean: impl Into<Operand<'m>>,
        rows: impl Into<Operand<'m>>,
        columns: impl Into<Operand<'m>>,
        noise: impl Into<Operand<'m>>,
    ) -> Distribution<'m> {
        let [mut mean, rows, columns, mut noise] =
            [mean.into(), rows.into(), columns.into(), noise.into()].map(|x| self.tracer.lift(x));
        for axis in [rows.labels, columns.labels].concat() {
            self.tracer.require_order(axis);
        }
        let len = rows.shape().width().saturating_mul(columns.shape().width());
        if mean.shape() == Shape::Scalar {
            mean = mean.stretch(Shape::Vector(len));
        } else if mean.shape().width() != len {
            mean = mean.fail(format!(
                "the mean of kronecker_normal is {}, for a grid of {len}: give one number, or a vector that lists the grid row by row",
                mean.shape()
            ));
        }
        if noise.shape() != Shape::Scalar {
            let shape = noise.shape();
            noise =
                noise.fail(format!("the noise of kronecker_normal is {shape}: give one number"));
        }
        let [rows, columns] = [rows, columns].map(|x| x.with_labels([None; 2]));
        Distribution::new(KroneckerNormal, [mean, rows, columns, noise].map(Operand::from))
    }
}

pub(in crate::model) struct KroneckerNormal;

impl KroneckerNormal {
    /// The mean, and the covariance written out. A part of the grid has no structure left.
    pub fn dense<'m>(args: &[Expr<'m>]) -> [Expr<'m>; 2] {
        let noise = args[3].square().stretch(Shape::Vector(args[0].shape().width()));
        [args[0], args[1].kronecker(args[2]) + noise.diagonal()]
    }

    /// The log density of each element of one draw, given the others.
    pub fn conditionals<'m>(x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [(of_rows, left), (of_columns, right)] = [args[1], args[2]].map(Expr::symmetric_eigen);
        let variances = of_rows.reshape((of_rows.len(), 1)) * of_columns + args[3].square();
        let rotated = left.transpose().dot((x - args[0]).reshape(variances.shape())).dot(right);
        let pull = left.dot(rotated / variances).dot(right.transpose());
        let precision = left.square().dot(1.0 / variances).dot(right.square().transpose());
        (0.5 * (precision.ln() - pull.square() / precision) - LN_SQRT_TAU).reshape(x.len())
    }
}

impl Family for KroneckerNormal {
    fn name(&self) -> String {
        "kronecker_normal".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![
            ("mean", Domain::RealVector),
            ("row covariance", Domain::Semidefinite),
            ("column covariance", Domain::Semidefinite),
            ("noise", Domain::NonNegative),
        ]
    }

    fn support<'m>(&self, args: &[Expr<'m>]) -> Support<'m> {
        Support::new(Set::Vector(args[0].shape().width()), f64::NEG_INFINITY, f64::INFINITY)
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let (gap, rows, columns) = (x - args[0], args[1], args[2]);
        let inputs =
            [gap, args[3].square(), rows, columns, rows.eigensystem(), columns.eigensystem()];
        Expr::array(LogDensity, &inputs, gap.shape().outer(1).unwrap_or(Shape::Scalar))
    }

    fn joint_normal<'m>(&self, args: &[Expr<'m>], _gaps: &[usize]) -> Option<JointNormal<'m>> {
        let [mean, matrix] = Self::dense(args);
        Some(JointNormal::Covariance { mean, matrix })
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let decompose = |entries: &[f64]| {
            symmetric_eigen(Matrix { columns: entries.len().isqrt(), entries: entries.to_vec() })
        };
        let Some(((of_rows, left), (of_columns, right))) =
            decompose(args[1]).zip(decompose(args[2]))
        else {
            return out.fill(f64::NAN);
        };
        let sd =
            |i: usize, j: usize| (of_rows[i] * of_columns[j] + args[3][0].powi(2)).max(0.0).sqrt();
        let mut rotated = Matrix::from_fn(of_rows.len(), of_columns.len(), &sd);
        for element in rotated.iter_mut() {
            *element *= variates::normal(rng);
        }
        out.copy_from_slice(args[0]);
        multiply_add(1.0, left.t(), rotated.times(&right).view(), out, of_columns.len());
    }

    fn has_unimodal_likelihood(&self) -> bool {
        true
    }
}

/// The log density of each row of gaps from the mean.
///
/// Its inputs are those gaps, the noise's variance, A, B, and the eigensystems of A and B. The derivative goes
/// straight to A and B, since that of an eigenvector divides by differences of eigenvalues.
/// The room holds the inverse variances, and for each draw its rotated gaps over their variances.
struct LogDensity;

/// The eigenvalues of A or B, and the eigenvectors as rows.
fn eigensystem<'a>(inputs: &'a Inputs, side: usize) -> (&'a [f64], View<'a>) {
    let size = inputs.shape(2 + side).width();
    let (values, vectors) = inputs[4 + side].split_at(size);
    (values, View::new(vectors, size))
}

/// Writes the inverse of each variance, and returns ln det of the covariance. NaN unless that is positive definite.
fn invert(of_rows: &[f64], of_columns: &[f64], noise: f64, inverses: &mut [f64]) -> f64 {
    let [top_row, top_column] = [of_rows, of_columns].map(largest);
    let mut is_definite = of_rows[0] >= -SEMIDEFINITE_TOLERANCE * top_row
        && of_columns[0] >= -SEMIDEFINITE_TOLERANCE * top_column;
    let mut log_determinant = 0.0;
    for (&row, inverses) in of_rows.iter().zip(inverses.chunks_mut(of_columns.len())) {
        for (&column, inverse) in of_columns.iter().zip(inverses) {
            let variance = row * column + noise;
            is_definite &=
                variance > LEAST_VARIANCE * (top_row * column.abs() + row.abs() * top_column);
            log_determinant += variance.ln();
            *inverse = variance.recip();
        }
    }
    if is_definite { log_determinant } else { f64::NAN }
}

/// Adds `factor` · (W diag(`other`) Wᵀ − diag(P `other`)) to `sum`, for the weights W and the inverse variances P.
fn add_side(factor: f64, weights: View, inverses: View, other: &[f64], sum: &mut Matrix) {
    let at =
        |view: View, i: usize, j: usize| view.entries[i * view.strides[0] + j * view.strides[1]];
    let size = sum.columns;
    let scaled = Matrix::from_fn(size, other.len(), &|i, j| at(weights, i, j) * other[j]);
    multiply_add(factor, scaled.view(), weights.transposed(), sum, size);
    for i in 0..size {
        sum[(i, i)] -=
            factor * (0..other.len()).map(|j| at(inverses, i, j) * other[j]).sum::<f64>();
    }
}

impl Operation for LogDensity {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        let [(of_rows, left), (of_columns, right)] = [0, 1].map(|side| eigensystem(inputs, side));
        let (len, width) = (inputs.shape(0).width(), of_columns.len());
        let (densities, room) = result.split_at_mut(inputs.shape(0).rows());
        let (inverses, weights) = room.split_at_mut(len);
        let log_determinant = invert(of_rows, of_columns, inputs[1][0], inverses);
        let draws = inputs[0].chunks(len).zip(weights.chunks_mut(len));
        for (density, (gaps, weights)) in densities.iter_mut().zip(draws) {
            let half = Matrix::product(left, View::new(gaps, width));
            let rotated = Matrix::product(half.view(), right.transposed());
            for k in 0..len {
                weights[k] = rotated.entries[k] * inverses[k];
            }
            *density = -0.5 * (dot(&rotated, weights) + log_determinant) - len as f64 * LN_SQRT_TAU;
        }
    }

    fn pull_back(&self, inputs: &Inputs, result: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        let [(of_rows, left), (of_columns, right)] = [0, 1].map(|side| eigensystem(inputs, side));
        let (len, width) = (inputs.shape(0).width(), of_columns.len());
        let (inverses, weights) = result[inputs.shape(0).rows()..].split_at(len);
        let trace: f64 = inverses.iter().sum();
        let inverses = View::new(inverses, width);
        let [mut by_rows, mut by_columns] = [of_rows.len(), width].map(|n| Matrix::zeros(n, n));
        for (draw, weights) in weights.chunks(len).enumerate() {
            let half = 0.5 * seed[draw];
            if half == 0.0 {
                continue;
            }
            to.add(1, 0, half * (dot(weights, weights) - trace));
            let weights = View::new(weights, width);
            if let Some(by_gaps) = to.of(0) {
                let turned = Matrix::product(weights, right);
                let by_gaps = &mut by_gaps[draw * len..][..len];
                multiply_add(-seed[draw], left.transposed(), turned.view(), by_gaps, width);
            }
            add_side(half, weights, inverses, of_columns, &mut by_rows);
            add_side(half, weights.transposed(), inverses.transposed(), of_rows, &mut by_columns);
        }
        for (input, vectors, inner) in [(2, left, by_rows), (3, right, by_columns)] {
            if let Some(by_matrix) = to.of(input) {
                add_from_eigenbasis(vectors, &inner, by_matrix);
            }
        }
    }

    fn room(&self, inputs: &Inputs) -> usize {
        inputs.shape(0).width() + inputs.shape(0).len()
    }

    fn cost(&self, inputs: &Inputs) -> usize {
        inputs.shape(0).len() * (20 + (inputs.shape(2).width() + inputs.shape(3).width()) / 2)
    }

    fn failure(&self) -> Option<String> {
        Some("a covariance of kronecker_normal has a negative eigenvalue, or is singular within rounding: give two covariances, and keep the scale under a million times the noise".into())
    }
}
