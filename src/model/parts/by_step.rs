//! Arguments that have one value for all steps of a series, or one for each.

use std::ops::Range;

use crate::model::{Builder, Expr, Shape};

impl Builder {
    /// A matrix for each step of a series, one below the other, as [`hidden_markov`](Self::hidden_markov)
    /// and [`StateSpace`](super::StateSpace) take them.
    ///
    /// Each entry of `rows` is a scalar, or a vector with a number for each step. So n steps of r × c
    /// entries make an n·r × c matrix, and its [`softmax`](Expr::softmax) is that of each row of each step.
    ///
    /// ```
    /// use ergodic::model::Shape;
    /// use ergodic::prelude::*;
    ///
    /// Model::build(|m| {
    ///     let leave = (m.param("effect", normal(0.0, 1.0)) * [0.2, 1.5, -0.7]).logistic();
    ///     let moves = m.step_matrices(&[[1.0 - leave, leave], [m.data(0.1), m.data(0.9)]]);
    ///     assert_eq!(moves.shape(), Shape::Matrix(6, 2));
    /// })?;
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn step_matrices<'m>(&'m self, rows: &[impl AsRef<[Expr<'m>]>]) -> Expr<'m> {
        let width = rows.first().map_or(0, |row| row.as_ref().len());
        if width == 0 || rows.iter().any(|row| row.as_ref().len() != width) {
            let remedy = "give each row the same number of entries";
            return self.tracer.fail(format!("`step_matrices` got empty or uneven rows: {remedy}"));
        }
        let entries = Vec::from_iter(rows.iter().flat_map(|row| row.as_ref()).copied());
        let shapes = || entries.iter().map(|x| x.shape()).filter(|&shape| shape != Shape::Scalar);
        let steps = shapes().next().map_or(1, Shape::len);
        if let Some(odd) = shapes().find(|&shape| shape != Shape::Vector(steps)) {
            return self.tracer.fail(format!(
                "an entry of `step_matrices` is {odd}: give scalars, or vectors of length {steps}"
            ));
        }
        let mut places = Vec::<Range<usize>>::new();
        for entry in &entries {
            let start = places.last().map_or(0, |last| last.end);
            places.push(start..start + entry.len());
        }
        self.concat(&entries).pick(Shape::Matrix(steps * rows.len(), width), |k| {
            let own = &places[k % places.len()];
            (own.start + k / places.len()).min(own.end - 1)
        })
    }
}

/// The place of a step's `len` values, in an argument that has them once or for each step.
/// Code in which nothing `VARIES` is compiled apart, so that its loops keep their matrices in registers.
#[inline(always)]
pub(super) fn place<const VARIES: bool>(argument: &[f64], len: usize, step: usize) -> Range<usize> {
    let start = if VARIES && argument.len() > len { step * len } else { 0 };
    start..start + len
}

/// The values at that [`place`].
#[inline(always)]
pub(super) fn at_step<const VARIES: bool>(argument: &[f64], len: usize, step: usize) -> &[f64] {
    &argument[place::<VARIES>(argument, len, step)][..len]
}
