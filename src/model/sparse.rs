//! Matrices that are mostly zeros.

use super::Shape;
use super::expr::{Expr, Fault, Operand};

/// A matrix given by its entries: a sparse design, or the precision of
/// [`multivariate_normal_sparse`](super::distribution::multivariate_normal_sparse).
///
/// ```
/// use ergodic::prelude::*;
///
/// // Each pupil has spent shares of the year in one or two of three schools.
/// let places = [(0, 0), (1, 0), (1, 2), (2, 1)];
/// Model::build(|m| {
///     let shares = Sparse::new((3, 3), &places, [1.0, 0.5, 0.5, 1.0]);
///     let school = m.params("school", 3, normal(0.0, m.param("spread", half_normal(1.0))));
///     m.observe("score", [0.3, -0.1, 1.2], normal(shares.dot(school), 0.5));
/// })?;
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone)]
pub struct Sparse<'m> {
    pub(super) shape: (usize, usize),
    pub(super) places: Vec<(usize, usize)>,
    pub(super) values: Operand<'m>,
}

impl<'m> Sparse<'m> {
    /// A matrix of so many rows and columns, with `values` at `places`: a row and a column each,
    /// counted from 0. Values at the same place add up. They may depend on parameters.
    pub fn new(
        shape: (usize, usize),
        places: &[(usize, usize)],
        values: impl Into<Operand<'m>>,
    ) -> Self {
        Self { shape, places: places.to_vec(), values: values.into() }
    }

    /// The product with a vector.
    pub fn dot(&self, x: Expr<'m>) -> Expr<'m> {
        let (values, (rows, columns)) = (x.lift(self.values.clone()), self.shape);
        if x.shape() != Shape::Vector(columns) {
            return x.fail(format!(
                "`dot` cannot multiply {} by {}: make the inner extents equal",
                Shape::from(self.shape),
                x.shape()
            ));
        }
        if let Some(fault) = self.fault(values.shape()) {
            return x.fail(fault);
        }
        let terms = values * x.by_position().pick(self.places.len().into(), |k| self.places[k].1);
        terms.sum_into(Vec::from_iter(self.places.iter().map(|place| place.0)), rows)
    }

    /// What is wrong with it, if its values have this shape.
    pub(super) fn fault(&self, values: Shape) -> Option<Fault> {
        let (shape, count) = (Shape::from(self.shape), self.places.len());
        match self.places.iter().find(|(i, j)| *i >= self.shape.0 || *j >= self.shape.1) {
            Some(place) => Some(format!("the place {place:?} is outside {shape}: count rows and columns from 0")),
            None => (values != Shape::Scalar && values != Shape::Vector(count))
                .then(|| format!("the values of a sparse matrix are {values}, for {count} places: give one, or one for each")),
        }
    }
}
