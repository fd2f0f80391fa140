//! Shapes whose axes may be labelled by factors.

use super::Shape;
use super::expr::{Expr, Fault, Tracer};
use super::factor::Factor;
use super::levels::Labels;

/// The shape of an array, with its labels. It converts from a length, a [`Factor`], or a pair of
/// those for rows and columns.
#[derive(Clone, Copy)]
pub struct Axes<'m> {
    pub(super) shape: Shape,
    factors: [Option<Factor<'m>>; 2],
}

impl<T: Into<Shape>> From<T> for Axes<'_> {
    fn from(shape: T) -> Self {
        Self { shape: shape.into(), factors: [None; 2] }
    }
}

impl<'m> From<Factor<'m>> for Axes<'m> {
    fn from(factor: Factor<'m>) -> Self {
        Self { shape: factor.count().into(), factors: [None, Some(factor)] }
    }
}

impl<'m> From<(Factor<'m>, Factor<'m>)> for Axes<'m> {
    fn from((rows, columns): (Factor<'m>, Factor<'m>)) -> Self {
        Self { shape: (rows.count(), columns.count()).into(), factors: [Some(rows), Some(columns)] }
    }
}

impl<'m> From<(Factor<'m>, usize)> for Axes<'m> {
    fn from((rows, columns): (Factor<'m>, usize)) -> Self {
        Self { shape: (rows.count(), columns).into(), factors: [Some(rows), None] }
    }
}

impl<'m> From<(usize, Factor<'m>)> for Axes<'m> {
    fn from((rows, columns): (usize, Factor<'m>)) -> Self {
        Self { shape: (rows, columns.count()).into(), factors: [None, Some(columns)] }
    }
}

impl Axes<'_> {
    pub(super) fn labels(&self, tracer: &Tracer) -> Result<Labels, Fault> {
        let [rows, columns] = self.factors.map(|factor| factor.map(|x| x.of(tracer)).transpose());
        Ok([rows?, columns?])
    }
}

impl<'m> Expr<'m> {
    /// The same array with these labels, which it passes on to what is computed from it.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// let model = Model::build(|m| {
    ///     let x = m.param("x", normal(0.0, 1.0));
    ///     m.derived("range", m.stack(&[x - 1.0, x + 1.0]).labelled(m.labels("end", ["low", "high"])));
    /// })?;
    /// assert_eq!(model.derived_names(), ["range[low]", "range[high]"]);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn labelled(self, axes: impl Into<Axes<'m>>) -> Self {
        let (axes, own) = (axes.into(), self.shape());
        match axes.labels(self.tracer) {
            Ok(labels) if axes.shape == own => {
                for (factor, old) in labels.into_iter().zip(self.labels) {
                    if let (Some(factor), None) = (factor, old) {
                        self.name_places(factor);
                    }
                }
                self.with_labels(labels)
            }
            Ok(_) => self.fail(format!(
                "the labels are for {}, but this is {own}: give one for each place",
                axes.shape
            )),
            Err(fault) => self.fail(fault),
        }
    }
}
