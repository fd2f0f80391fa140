//! Indexing, sums and linear algebra on expressions.

use super::{Data, Expr, Operand};
use crate::model::Operation;
use crate::model::Shape::{self, Matrix, Scalar, Vector};
use crate::model::arrays::{
    Cholesky, CumulativeSum, LogSoftmax, LogSumExp, Product, SolveLower, Sum, SumBy, Take,
};
use crate::model::graph::Op;
use crate::model::kernel::Code;

impl<'m> Expr<'m> {
    /// An element of a vector, or a row of a matrix, counted from 0.
    pub fn at(self, index: usize) -> Self {
        match self.items() {
            Some((count, item)) if index < count => self.part(index * item.len(), item),
            _ => self.out_of_range(index),
        }
    }

    /// A stretch of a vector's elements, or of a matrix's rows.
    pub fn slice(self, range: std::ops::Range<usize>) -> Self {
        match self.items() {
            Some((count, item)) if range.start <= range.end && range.end <= count => {
                let shape = Vector(range.len()).of(item).unwrap_or(item);
                self.part(range.start * item.len(), shape)
            }
            _ => self.out_of_range(format_args!("{range:?}")),
        }
    }

    /// The elements of a vector, or the rows of a matrix, at each of `indices`. These are data,
    /// such as the group of each observation, or come from a discrete parameter.
    pub fn gather(self, indices: impl Into<Operand<'m>>) -> Self {
        let indices = self.lift(indices);
        let Some((count, item)) = self.items() else { return self.out_of_range("of `gather`") };
        let Some(shape) = indices.shape().of(item) else {
            return self.fail("`gather` picks a matrix's rows by a matrix: pass it a vector");
        };
        if let Err(fault) = self.tracer.require_whole(indices, "an index of `gather`") {
            return self.fail(fault);
        }
        let valid = |x: f64| x.fract() == 0.0 && x >= 0.0 && x < count as f64;
        if let Some(&index) =
            indices.constant().as_ref().and_then(|x| x.iter().find(|&&x| !valid(x)))
        {
            return self.out_of_range(index);
        }
        // A parameter's own range is known exactly, unlike that of an expression of it.
        let is_parameter = matches!(self.tracer.graph.borrow()[indices.id].op, Op::Input { .. });
        let ends = [indices.range().lower, indices.range().upper];
        if let Some(index) = ends.into_iter().find(|&end| is_parameter && !valid(end)) {
            return self.out_of_range(format_args!("{index}, which a parameter can be,"));
        }
        let places = match item {
            Vector(width) => {
                let first = indices.reshape((indices.len(), 1)) * width;
                first + (0..width).collect::<Vec<_>>()
            }
            _ => indices,
        };
        self.take(places.reshape(shape))
    }

    /// A column of a matrix.
    pub fn column(self, index: usize) -> Self {
        match self.shape() {
            Matrix(rows, width) if index < width => self.pick(Vector(rows), |k| k * width + index),
            shape => self.fail(format!("{shape} has no column {index}: count them from 0")),
        }
    }

    /// The same elements, row by row, in another shape. `x.reshape((n, 1)) - x` is the matrix of
    /// all differences.
    pub fn reshape(self, shape: impl Into<Shape>) -> Self {
        let (from, to) = (self.shape(), shape.into());
        if from.len() != to.len() {
            return self.fail(format!("{from} cannot be reshaped to {to}: keep its size"));
        }
        self.part(0, to)
    }

    /// The transpose of a matrix. Anything else stays as it is.
    pub fn transpose(self) -> Self {
        let Matrix(rows, width) = self.shape() else { return self };
        self.pick(Matrix(width, rows), |k| k % rows * width + k / rows)
    }

    /// The diagonal of a square matrix, or the diagonal matrix of a vector.
    pub fn diagonal(self) -> Self {
        match self.shape() {
            Vector(n) => {
                let padded = self.tracer.join(&[self, self.lift(0.0)], Vector(n + 1));
                padded.pick(Matrix(n, n), |k| if k / n == k % n { k / n } else { n })
            }
            _ => self.on_square("diagonal", |n| self.pick(Vector(n), |k| k * (n + 1))),
        }
    }

    /// The sum of all elements.
    pub fn sum(self) -> Self {
        self.tracer.make(&[self], Scalar, |graph| graph.sum(self.id))
    }

    /// The mean of all elements.
    pub fn mean(self) -> Self {
        self.sum() / self.len()
    }

    /// The sum of each row of a matrix; that of a vector is a scalar.
    pub fn row_sums(self) -> Self {
        self.by_row(Sum, self.shape().outer(1))
    }

    /// The sum of a vector's elements in each of `count` groups, given the group of each. It is the
    /// counterpart of [`gather`](Self::gather).
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// # Model::build(|m| {
    /// let by_region = m.params("towns", 5, exponential(1.0)).sum_by([0, 1, 1, 0, 1], 2);
    /// m.observe("cases", [3, 7], poisson(by_region));
    /// # })?;
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn sum_by(self, groups: impl Data, count: usize) -> Self {
        let groups = self.lift(groups);
        if self.shape().rank() != 1 || groups.shape() != self.shape() {
            let (own, given) = (self.shape(), groups.shape());
            return self.fail(format!("`sum_by` got {given} as the groups of {own}: give a vector, and a group for each element"));
        }
        let valid = |x: f64| x.fract() == 0.0 && x >= 0.0 && x < count as f64;
        match groups.constant().and_then(|x| x.iter().copied().find(|&x| !valid(x))) {
            Some(group) => self.fail(format!(
                "the group {group} is not one of {count}: use whole numbers, counted from 0"
            )),
            None => Self::array(SumBy, &[self, groups], Vector(count)),
        }
    }

    /// The running sums along a vector, or along each row of a matrix.
    pub fn cumulative_sum(self) -> Self {
        self.by_row(CumulativeSum, Some(self.shape()))
    }

    /// ln Σ exp over a vector, or over each row of a matrix, without overflow.
    pub fn log_sum_exp(self) -> Self {
        self.by_row(LogSumExp, self.shape().outer(1))
    }

    /// exp(x) scaled to sum to 1, over a vector or over each row of a matrix.
    pub fn softmax(self) -> Self {
        self.by_row(LogSoftmax, Some(self.shape())).exp()
    }

    /// The inner product of vectors, or the product of a matrix with a vector or a matrix.
    pub fn dot(self, other: impl Into<Operand<'m>>) -> Self {
        let other = self.lift(other);
        let (inner, shape) = match (self.shape(), other.shape()) {
            (Vector(k), Vector(n)) if k == n => return (self * other).sum(),
            // Data are multiplied column by column, which fills the SIMD lanes with rows.
            (Matrix(rows, k), Vector(n)) if k == n && rows > k && self.constant().is_some() => {
                return other.dot(self.transpose());
            }
            (Matrix(rows, k), Vector(n)) if k == n => (k, Vector(rows)),
            (Vector(k), Matrix(n, columns)) if k == n => (k, Vector(columns)),
            (Matrix(rows, k), Matrix(n, columns)) if k == n => (k, Matrix(rows, columns)),
            (left, right) => {
                return self.fail(format!(
                    "`dot` cannot multiply {left} by {right}: make the inner extents equal"
                ));
            }
        };
        if inner == 0 {
            return self.lift(0.0).stretch(shape);
        }
        Self::array(Product, &[self, other], shape)
    }

    /// The lower Cholesky factor of a symmetric matrix, of which only the lower triangle is read.
    /// A point where the matrix is not positive definite is rejected.
    pub fn cholesky(self) -> Self {
        self.on_square("cholesky", |_| Self::array(Cholesky, &[self], self.shape()))
    }

    /// L⁻¹b, for the lower triangle L of this matrix and a vector or matrix b.
    pub fn solve_lower(self, b: impl Into<Operand<'m>>) -> Self {
        self.solve_rows(self.lift(b).transpose()).transpose()
    }

    /// U⁻¹b, for the upper triangle U of this matrix and a vector or matrix b.
    pub fn solve_upper(self, b: impl Into<Operand<'m>>) -> Self {
        let reversed = |x: Self| {
            let len = x.len();
            x.pick(x.shape(), |k| len - 1 - k)
        };
        reversed(reversed(self).solve_lower(reversed(self.lift(b))))
    }
}

impl<'m> Expr<'m> {
    /// L⁻¹ times each row of `rows`.
    pub(in crate::model) fn solve_rows(self, rows: Self) -> Self {
        self.on_square("a triangular solve", |size| match rows.shape() {
            shape if shape.rank() > 0 && shape.width() == size => {
                Self::array(SolveLower, &[self, rows], shape)
            }
            shape => self.fail(format!(
                "a triangular system of size {size} has a right side of length {}: make them equal",
                shape.width()
            )),
        })
    }

    pub(in crate::model) fn is_softmax(self) -> bool {
        let graph = self.tracer.graph.borrow();
        graph[self.id].code() == Code::Exp && graph[graph[self.id].args[0]].op.is::<LogSoftmax>()
    }

    /// Broadcasts to a shape that this one is known to stretch to.
    pub(in crate::model) fn stretch(self, shape: Shape) -> Self {
        let width = shape.width();
        match self.shape() {
            own if own.len() == 1 || own.len() == shape.len() => {
                self.tracer.make(&[self], shape, |graph| graph.stretch(self.id, shape))
            }
            Vector(_) => self.pick(shape, |k| k % width),
            _ => self.pick(shape, |k| k / width),
        }
    }

    /// The array whose element k is this one's element `place(k)`, counted row by row.
    pub(in crate::model) fn pick(self, shape: Shape, place: impl Fn(usize) -> usize) -> Self {
        let places = (0..shape.len()).map(place);
        self.tracer.make(&[self], shape, |graph| graph.gather(self.id, places, shape))
    }

    /// The elements at `places`, counted row by row.
    pub(in crate::model) fn take(self, places: Self) -> Self {
        Self::array(Take, &[self, places], places.shape())
    }

    /// Consecutive elements from `start` on, counted row by row.
    pub(in crate::model) fn part(self, start: usize, shape: Shape) -> Self {
        self.tracer.make(&[self], Scalar, |graph| graph.slice(self.id, start, shape))
    }

    /// The number and the shape of what an index picks from.
    fn items(self) -> Option<(usize, Shape)> {
        match self.shape() {
            Scalar => None,
            Vector(len) => Some((len, Scalar)),
            Matrix(rows, width) => Some((rows, Vector(width))),
        }
    }

    fn out_of_range(self, index: impl std::fmt::Display) -> Self {
        let shape = self.shape();
        self.fail(format!(
            "the index {index} is out of range for {shape}: use whole numbers, counted from 0"
        ))
    }

    fn by_row(self, op: impl Operation, result: Option<Shape>) -> Self {
        match (self.shape().width(), result.unwrap_or(Scalar)) {
            (0, result) if result.len() > 0 => self.fail("a row is empty: give it an element"),
            (_, result) => Self::array(op, &[self], result),
        }
    }

    fn on_square(self, operation: &str, result: impl FnOnce(usize) -> Self) -> Self {
        match self.shape() {
            Matrix(rows, width) if rows == width => result(rows),
            shape => self.fail(format!("{operation} is asked of {shape}: give a square matrix")),
        }
    }
}
