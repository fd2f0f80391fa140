//! Gaussian processes, as in Rasmussen and Williams (2006).

use std::f64::consts::PI;
use std::ops::{Add, Mul};

use super::within;
use crate::math::stream::digest;
use crate::model::Shape::{Matrix, Scalar, Vector};
use crate::model::distribution::{
    Distribution, Domain, multivariate_normal, multivariate_normal_cholesky, normal,
};
use crate::model::{Builder, Expr, Operand};

/// This share of the variance is added to a function's own, so that close points keep the matrix positive definite.
const JITTER: f64 = 1e-9;
/// Where data have noise, the share need only be above rounding. A greater one would pass for more
/// noise, under a kernel of a large scale.
const ROUNDING_JITTER: f64 = 2e-14;

/// The kernel of a Gaussian process. Kernels can be added and multiplied.
///
/// `scale` is the standard deviation of the function. A `length` or a `period` is one number, or a
/// vector with one for each input. Points are a vector, or a matrix with a row for each.
///
/// ```
/// use ergodic::prelude::*;
///
/// let (x, y) = ([0.0, 1.0, 2.0, 4.0, 5.0], [0.0, 0.8, 0.9, -0.8, -1.0]);
/// let model = Model::build(|m| {
///     let kernel = Covariance::squared_exponential(1.0, m.param("length", log_normal(0.5, 0.2)));
///     m.observe("y", y, m.marginal_process(&kernel, x, 0.0, 0.1));
///     m.predict("f", (), m.conditional_process(&kernel, x, y, 0.1, [3.0, 6.0]));
/// })?;
/// let ahead = sample(&model).seed(1).run()?.posterior_predictive(&model)?;
/// assert!((ahead.eap()["f[0]"] - 0.1).abs() < 0.1);
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Covariance<'m>(pub(super) Form<'m>);

#[derive(Clone)]
pub(super) enum Form<'m> {
    /// Matérn's, with its smoothness, scale and length. Infinite smoothness is the squared exponential.
    Radial(f64, [Operand<'m>; 2]),
    /// With its scale, length and period.
    Periodic([Operand<'m>; 3]),
    Sum(Box<[Covariance<'m>; 2]>),
    Product(Box<[Covariance<'m>; 2]>),
}

impl<'m> Covariance<'m> {
    /// scale² · exp(−r²/2), where r is the distance in lengths.
    pub fn squared_exponential(
        scale: impl Into<Operand<'m>>,
        length: impl Into<Operand<'m>>,
    ) -> Self {
        Self::matern(f64::INFINITY, scale, length)
    }

    /// Matérn's kernel, with a smoothness of 0.5, 1.5 or 2.5. The first is scale² · exp(−r).
    pub fn matern(
        smoothness: f64,
        scale: impl Into<Operand<'m>>,
        length: impl Into<Operand<'m>>,
    ) -> Self {
        Self(Form::Radial(smoothness, [scale.into(), length.into()]))
    }

    /// scale² · exp(−2 Σ sin²(π·d/period) / length²), over the difference d in each input.
    pub fn periodic(
        scale: impl Into<Operand<'m>>,
        length: impl Into<Operand<'m>>,
        period: impl Into<Operand<'m>>,
    ) -> Self {
        Self(Form::Periodic([scale.into(), length.into(), period.into()]))
    }

    /// At these differences, which are an array for each input.
    fn at(&self, gaps: &[Expr<'m>]) -> Expr<'m> {
        let (like, each) = (gaps[0], 0..gaps.len());
        match &self.0 {
            Form::Sum(pair) => pair[0].at(gaps) + pair[1].at(gaps),
            Form::Product(pair) => pair[0].at(gaps) * pair[1].at(gaps),
            Form::Periodic([scale, length, period]) => {
                let [length, period] = [("length", length), ("period", period)]
                    .map(|(role, x)| per_input(role, like.lift(x.clone()), gaps.len()));
                let exponent: Expr = each
                    .map(|k| {
                        (gaps[k] * (PI / period[k])).sin().square() * (-2.0 / length[k].square())
                    })
                    .sum();
                variance(like.lift(scale.clone())) * exponent.exp()
            }
            &Form::Radial(smoothness, [ref scale, ref length]) => {
                let (length, variance) = (
                    per_input("length", like.lift(length.clone()), gaps.len()),
                    variance(like.lift(scale.clone())),
                );
                // With one length, all that is dear is done once, on the data.
                let square = |factor: f64| match length.iter().all(|x| x.id == length[0].id) {
                    true => {
                        (gaps.iter().map(|gap| gap.square()).sum(), factor / length[0].square())
                    }
                    false => (
                        each.clone().map(|k| gaps[k].square() / length[k].square()).sum::<Expr>(),
                        like.lift(factor),
                    ),
                };
                if smoothness == f64::INFINITY {
                    let (square, factor) = square(-0.5);
                    return variance * (square * factor).exp();
                }
                let (square, factor) = square(2.0 * smoothness);
                let r = square.sqrt() * factor.sqrt();
                let polynomial = match smoothness {
                    0.5 => variance,
                    1.5 => variance + variance * r,
                    2.5 => variance + variance * r * (1.0 + r / 3.0),
                    _ => like.fail(format!(
                        "the smoothness of a Matérn kernel is {smoothness:?}: give 0.5, 1.5 or 2.5"
                    )),
                };
                polynomial * (-r).exp()
            }
        }
    }
}

pub(super) fn variance(scale: Expr) -> Expr {
    match scale.shape() {
        Scalar => within(Domain::NonNegative, "the scale of a kernel", scale).square(),
        shape => scale.fail(format!("the scale of a kernel is {shape}: give one number")),
    }
}

pub(super) fn per_input<'m>(role: &str, x: Expr<'m>, inputs: usize) -> Vec<Expr<'m>> {
    let x = within(Domain::Positive, &format!("the {role} of a kernel"), x);
    let of_input = |k| {
        match x.shape() {
        Scalar => x,
        Vector(len) if len == inputs => x.at(k),
        shape => x.fail(format!("the {role} of a kernel is {shape}, for points with {inputs} inputs: give one number, or one for each")),
    }
    };
    (0..inputs).map(of_input).collect()
}

/// Each input of some points, as a vector.
pub(super) fn inputs(points: Expr) -> Vec<Expr> {
    let points = within(Domain::Real, "a point of a Gaussian process", points);
    match points.shape() {
        Vector(1..) => vec![points],
        Matrix(1.., width @ 1..) => (0..width).map(|k| points.column(k)).collect(),
        shape => vec![points.fail(format!(
            "the points of a Gaussian process are {shape}: give one or more, as a vector or as rows"
        ))],
    }
}

impl Add for Covariance<'_> {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(Form::Sum(Box::new([self, other])))
    }
}

impl Mul for Covariance<'_> {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        Self(Form::Product(Box::new([self, other])))
    }
}

impl Builder {
    /// The matrix of a kernel's values, with a row for each of some points and a column for each of others.
    pub fn covariance<'m>(
        &'m self,
        kernel: &Covariance<'m>,
        rows: impl Into<Operand<'m>>,
        columns: impl Into<Operand<'m>>,
    ) -> Expr<'m> {
        let [rows, columns] = [rows.into(), columns.into()].map(|x| inputs(self.tracer.lift(x)));
        if rows.len() != columns.len() {
            return self.tracer.fail(format!(
                "some points have {} inputs and others {}: give them the same",
                rows.len(),
                columns.len()
            ));
        }
        kernel
            .at(&Vec::from_iter(rows.iter().zip(columns).map(|(a, b)| a.reshape((a.len(), 1)) - b)))
    }

    /// The covariance of some points with noise, whose standard deviation is one number or one for each.
    fn noisy<'m>(
        &'m self,
        kernel: &Covariance<'m>,
        points: Expr<'m>,
        noise: Expr<'m>,
        jitter: Expr<'m>,
    ) -> Expr<'m> {
        let (matrix, noise) = (
            self.covariance(kernel, points, points),
            within(Domain::NonNegative, "the noise", noise),
        );
        let (size, origin) = (matrix.shape().width(), vec![self.data(0.0); inputs(points).len()]);
        let extra = if jitter.is(0.0) {
            noise.square()
        } else {
            noise.square() + jitter * kernel.at(&origin)
        };
        match extra.shape() {
            Scalar => matrix + extra * self.data(vec![1.0; size]).diagonal(),
            Vector(len) if len == size => matrix + extra.diagonal(),
            shape => extra.fail(format!(
                "the noise is {shape}, for {size} points: give one number, or one for each"
            )),
        }
    }

    /// The distribution of data at some points: `mean`, plus a Gaussian process, plus normal noise.
    /// The process is integrated out. Its cost is the cube of the number of points.
    pub fn marginal_process<'m>(
        &'m self,
        kernel: &Covariance<'m>,
        points: impl Into<Operand<'m>>,
        mean: impl Into<Operand<'m>>,
        noise: impl Into<Operand<'m>>,
    ) -> Distribution<'m> {
        let covariance =
            self.noisy(kernel, self.tracer.lift(points), self.tracer.lift(noise), self.data(0.0));
        multivariate_normal(
            self.tracer.lift(mean) + vec![0.0; covariance.shape().width()],
            covariance,
        )
    }

    /// The values of a Gaussian process at some points, for any likelihood. They are recorded under
    /// `name`, and the parameters are their whitened form, `name_white`.
    ///
    /// At other points, predict by [`conditional_process`](Self::conditional_process) with a noise of 0.
    pub fn latent_process<'m>(
        &'m self,
        name: &str,
        kernel: &Covariance<'m>,
        points: impl Into<Operand<'m>>,
    ) -> Expr<'m> {
        let points = self.tracer.lift(points);
        let factor = self.noisy(kernel, points, self.data(0.0), self.data(JITTER)).cholesky();
        let white = self.params(&format!("{name}_white"), factor.shape().width(), normal(0.0, 1.0));
        let graph = self.tracer.graph.borrow();
        let data = graph.ancestors([points.id]).into_iter().filter_map(|id| graph[id].constant());
        let digest = digest(data.flat_map(|x| x.iter()).flat_map(|x| x.to_le_bytes()));
        drop(graph);
        self.tracer.positional.borrow_mut().insert((white.id, digest));
        self.derived(name, factor.dot(white))
    }

    /// The distribution of a Gaussian process at `new` points, given its `values` at some points.
    /// Those have normal noise of this size, and any mean taken off.
    pub fn conditional_process<'m>(
        &'m self,
        kernel: &Covariance<'m>,
        points: impl Into<Operand<'m>>,
        values: impl Into<Operand<'m>>,
        noise: impl Into<Operand<'m>>,
        new: impl Into<Operand<'m>>,
    ) -> Distribution<'m> {
        let [points, values, noise, new] =
            [points.into(), values.into(), noise.into(), new.into()].map(|x| self.tracer.lift(x));
        // Values without noise come from a latent process, and have its jitter.
        let count = inputs(points)[0].len() + inputs(new)[0].len();
        let least = ROUNDING_JITTER * (count as f64).sqrt();
        let jitter = self.data(if noise.is(0.0) { JITTER } else { least });
        let factor = self.noisy(kernel, points, noise, jitter).cholesky();
        let loadings = factor.solve_rows(self.covariance(kernel, new, points));
        let rest =
            self.noisy(kernel, new, self.data(0.0), jitter) - loadings.dot(loadings.transpose());
        multivariate_normal_cholesky(loadings.dot(factor.solve_rows(values)), rest.cholesky())
    }
}
