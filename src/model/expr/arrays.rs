//! Indexing, sums and linear algebra on expressions.

use super::{Expr, Form, Operand};
use crate::density::Data;
use crate::model::Operation;
use crate::model::Shape::{self, Matrix, Scalar, Vector};
use crate::model::arrays::{
    Cholesky, CumulativeSum, LogSoftmax, LogSumExp, Product, SolveLower, Sum, SumBy,
    SymmetricEigen, Take,
};
use crate::model::graph::Op;
use crate::model::kernel::Code;
use crate::model::levels::Labels;

impl<'m> Expr<'m> {
    /// An element of a vector, or a row of a matrix, counted from 0.
    pub fn at(self, index: usize) -> Self {
        match self.items() {
            Some((count, item)) if index < count => {
                let picked = self
                    .by_position()
                    .part(index * item.len(), item)
                    .with_labels(self.item_labels().1);
                if self.constant().is_some() { picked.statistic_of(self, "at") } else { picked }
            }
            _ => self.out_of_range(index),
        }
    }

    /// A stretch of a vector's elements, or of a matrix's rows.
    pub fn slice(self, range: std::ops::Range<usize>) -> Self {
        match self.items() {
            Some((count, item)) if range.start <= range.end && range.end <= count => {
                let shape = Vector(range.len()).of(item).unwrap_or(item);
                self.by_position()
                    .part(range.start * item.len(), shape)
                    .with_labels(self.item_labels().1)
            }
            _ => self.out_of_range(format_args!("{range:?}")),
        }
    }

    /// The elements of a vector, or the rows of a matrix, at each of `indices`. These are a
    /// [`Factor`](crate::model::Factor), which picks by label, or are data, or come from a discrete parameter.
    pub fn gather(self, indices: impl Into<Operand<'m>>) -> Self {
        let Some((count, item)) = self.items() else { return self.out_of_range("of `gather`") };
        let indices = match indices.into() {
            Operand(Form::Factor { tracer, index }) => {
                let places = self
                    .tracer
                    .require_own_factor(tracer)
                    .and_then(|()| self.places_of(index, count, self.item_labels().0));
                places.map_or_else(|fault| self.fail(fault), |places| self.lift(places))
            }
            numbers => self.by_position().lift(numbers),
        };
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
        let labels =
            if item == Scalar { indices.labels } else { [indices.labels[1], self.labels[1]] };
        self.take(places.reshape(shape)).with_labels(labels)
    }

    /// A column of a matrix.
    pub fn column(self, index: usize) -> Self {
        match self.shape() {
            Matrix(rows, width) if index < width => {
                self.tracer.require_order(self.labels[1]);
                self.pick(Vector(rows), |k| k * width + index).with_labels([None, self.labels[0]])
            }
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
        let labels = match (from, to) {
            _ if from == to => self.labels,
            (Vector(_), Matrix(_, 1)) => [self.labels[1], None],
            (Matrix(_, 1), Vector(_)) => [None, self.labels[0]],
            _ => self.labels.map(|axis| {
                self.tracer.require_order(axis);
                None
            }),
        };
        self.part(0, to).with_labels(labels).meant_as_column()
    }

    /// The transpose of a matrix. Anything else stays as it is.
    pub fn transpose(self) -> Self {
        let Matrix(rows, width) = self.shape() else { return self };
        self.pick(Matrix(width, rows), |k| k % rows * width + k / rows)
            .with_labels([self.labels[1], self.labels[0]])
    }

    /// The diagonal of a square matrix, or the diagonal matrix of a vector.
    pub fn diagonal(self) -> Self {
        match self.shape() {
            Vector(n) => {
                let padded = self.tracer.join(&[self, self.lift(0.0)], Vector(n + 1));
                padded
                    .pick(Matrix(n, n), |k| if k / n == k % n { k / n } else { n })
                    .with_labels([self.labels[1]; 2])
            }
            _ => self.on_square("diagonal", |n| {
                self.pick(Vector(n), |k| k * (n + 1)).with_labels([None, self.labels[0]])
            }),
        }
    }

    /// The sum of all elements.
    pub fn sum(self) -> Self {
        self.total().statistic_of(self, "sum")
    }

    fn total(self) -> Self {
        self.labels.into_iter().for_each(|axis| self.tracer.require_all(axis));
        self.tracer.make(&[self], Scalar, |graph| graph.sum(self.id)).made_from(&[self])
    }

    /// The mean of all elements.
    pub fn mean(self) -> Self {
        (self.total() / self.len()).statistic_of(self, "mean")
    }

    /// The sum of each row of a matrix; that of a vector is a scalar.
    pub fn row_sums(self) -> Self {
        self.by_row(Sum, self.shape().outer(1)).statistic_of(self, "row_sums")
    }

    /// The running sums along a vector, or along each row of a matrix.
    pub fn cumulative_sum(self) -> Self {
        self.tracer.require_order(self.labels[1]);
        self.by_row(CumulativeSum, Some(self.shape()))
    }

    /// ln Σ exp over a vector, or over each row of a matrix, without overflow.
    pub fn log_sum_exp(self) -> Self {
        self.by_row(LogSumExp, self.shape().outer(1)).statistic_of(self, "log_sum_exp")
    }

    /// exp(x) scaled to sum to 1, over a vector or over each row of a matrix.
    pub fn softmax(self) -> Self {
        let shares = self.log_softmax().exp();
        if self.shape().rank() != 1 || self.constant().is_none() {
            return shares;
        }
        // Each share of some data is relative to all of them.
        let shares = shares.statistic_of(self, "softmax");
        shares.with_history(self.tracer.spread(shares.history))
    }

    /// The inner product of vectors, or the product of a matrix with a vector or a matrix.
    pub fn dot(self, other: impl Into<Operand<'m>>) -> Self {
        let other = self.lift(other);
        let ((outer, inner), (across, last)) =
            ((self.labels[0], self.labels[1]), other.item_labels());
        match self.tracer.common_labels(inner, across) {
            Ok(axis) if inner.is_some() == across.is_some() => self.tracer.require_all(axis),
            Ok(axis) => self.tracer.require_order(axis),
            Err(fault) => return self.fail(fault),
        }
        let labels = if other.shape().rank() == 2 { [outer, last[1]] } else { [None, outer] };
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
        let product = Self::array(Product, &[self, other], shape).with_labels(labels);
        let matrix = if other.shape().rank() == 2 { other } else { self };
        if shape.rank() == 1 && product.constant().is_some() {
            product.statistic_of(matrix, "dot")
        } else {
            product
        }
    }

    /// The lower Cholesky factor of a symmetric matrix, of which only the lower triangle is read.
    /// A point where the matrix is not positive definite is rejected.
    pub fn cholesky(self) -> Self {
        self.on_square("cholesky", |_| {
            Self::array(Cholesky, &[self.by_position()], self.shape()).with_labels(self.labels)
        })
    }

    /// The eigenvalues of a symmetric matrix, ascending, and a matrix whose columns are their unit vectors.
    /// Each vector's first element that is not 0 is positive. The matrix's two triangles are averaged.
    ///
    /// Where eigenvalues are equal within rounding, their vectors are any basis of their space, and the gradient
    /// leaves out how they turn within it. It stays exact for a function that treats those eigenvalues alike and uses no
    /// vector of theirs, such as a determinant.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// # Model::build(|m| {
    /// let factor = m.param("factor", lkj_cholesky(3, 2.0));
    /// let (values, vectors) = factor.dot(factor.transpose()).symmetric_eigen();
    /// m.derived("explained", values.at(2) / 3.0);
    /// m.derived("loadings", vectors.column(2));
    /// # })?;
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn symmetric_eigen(self) -> (Self, Self) {
        let (system, size) = (self.eigensystem(), self.shape().width());
        let vectors = system.part(size, self.shape()).transpose();
        (system.part(0, Vector(size)), vectors.with_labels([self.labels[0], None]))
    }

    /// The Kronecker product of two matrices or of two vectors: each element of this one times the whole of `other`.
    pub fn kronecker(self, other: impl Into<Operand<'m>>) -> Self {
        let other = self.lift(other);
        let (outer, inner) = (self.shape(), other.shape());
        let width = outer.width().saturating_mul(inner.width());
        let shape = match (outer, inner) {
            (Vector(_), Vector(_)) => Vector(width),
            (Matrix(left, _), Matrix(right, _)) => Matrix(left.saturating_mul(right), width),
            _ => {
                return self.fail(format!(
                    "`kronecker` got {outer} and {inner}: give two matrices, or two vectors"
                ));
            }
        };
        for axis in [self.labels, other.labels].concat() {
            self.tracer.require_order(axis);
        }
        let (rows, columns) = (inner.rows(), inner.width());
        self.pick(shape, |k| k / width / rows * outer.width() + k % width / columns)
            * other.pick(shape, |k| k / width % rows * columns + k % columns)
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
    /// The eigenvalues as a first row, and their vectors as the other rows.
    pub(in crate::model) fn eigensystem(self) -> Self {
        self.on_square("symmetric_eigen", |size| {
            Self::array(SymmetricEigen, &[self.by_position()], Matrix(size + 1, size))
        })
    }

    /// L⁻¹ times each row of `rows`.
    pub(in crate::model) fn solve_rows(self, rows: Self) -> Self {
        self.on_square("a triangular solve", |size| match rows.shape() {
            shape if shape.rank() > 0 && shape.width() == size => {
                Self::array(SolveLower, &[self.by_position(), rows], shape).with_labels(rows.labels)
            }
            shape => self.fail(format!(
                "a triangular system of size {size} has a right side of length {}: make them equal",
                shape.width()
            )),
        })
    }

    pub(in crate::model) fn log_softmax(self) -> Self {
        self.by_row(LogSoftmax, Some(self.shape()))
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
            Vector(_) => self.pick(shape, |k| k % width).stretched_from(self),
            _ => self.pick(shape, |k| k / width).stretched_from(self),
        }
    }

    /// The array whose element k is this one's element `place(k)`, counted row by row.
    pub(in crate::model) fn pick(self, shape: Shape, place: impl Fn(usize) -> usize) -> Self {
        let places = (0..shape.len()).map(place);
        self.tracer.make(&[self], shape, |graph| graph.gather(self.id, places, shape))
    }

    /// Some of its items, which have this shape, as a vector or as the rows of a matrix.
    pub(in crate::model) fn rows(self, rows: &[usize], item: Shape) -> Self {
        let (width, shape) = (item.len(), Vector(rows.len()).of(item).unwrap_or(item));
        match item {
            Scalar if self.len() > 1 => {
                self.tracer.make(&[self], shape, |graph| graph.rows(self.id, rows))
            }
            _ => self.pick(shape, |k| rows[k / width] * width + k % width),
        }
    }

    /// The elements at `places`, counted row by row.
    pub(in crate::model) fn take(self, places: Self) -> Self {
        Self::array(Take, &[self, places], places.shape())
    }

    /// Consecutive elements from `start` on, counted row by row.
    pub(in crate::model) fn part(self, start: usize, shape: Shape) -> Self {
        self.tracer.make(&[self], Scalar, |graph| graph.slice(self.id, start, shape))
    }

    /// The sum of a vector's elements in each of `count` groups, given the group of each.
    pub(in crate::model) fn sum_into(self, groups: impl Data, count: usize) -> Self {
        Self::array(SumBy, &[self, self.lift(groups)], Vector(count))
    }

    /// The labels of the axis that an index picks along, and those of what it picks.
    fn item_labels(self) -> (Option<u32>, Labels) {
        let [rows, columns] = self.labels;
        if self.shape().rank() == 2 { (rows, [None, columns]) } else { (columns, [None; 2]) }
    }

    /// Notes that its items are told by their position.
    pub(in crate::model) fn by_position(self) -> Self {
        self.tracer.require_order(self.item_labels().0);
        self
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
            (_, result) => {
                self.tracer.require_all(self.labels[1]);
                let labels =
                    if result == self.shape() { self.labels } else { [None, self.labels[0]] };
                Self::array(op, &[self], result).with_labels(labels)
            }
        }
    }

    fn on_square(self, operation: &str, result: impl FnOnce(usize) -> Self) -> Self {
        match self.shape() {
            Matrix(rows, width) if rows == width => result(rows),
            shape => self.fail(format!("{operation} is asked of {shape}: give a square matrix")),
        }
    }
}
