//! Penalised B-splines, after Eilers and Marx (1996).

use super::{finite_data, label};
use crate::density::Axis;
use crate::model::distribution::{Distribution, Set};
use crate::model::{Builder, Data, Expr, Shape};

impl Builder {
    /// A smooth function of `x`: a cubic B-spline with even knots across `range`, and straight beyond it.
    ///
    /// `weights` is the prior of its four or more coefficients, and so is the penalty. A
    /// [`second_order_walk`](crate::model::distribution::second_order_walk) shrinks it to a line, and
    /// includes an intercept. Each coefficient is labelled by its knot, and is near the function's
    /// value there. To predict at new `x`, keep the range.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let x = Vec::from_iter((0..60).map(|k| f64::from(k) / 10.0));
    /// let y = Vec::from_iter(x.iter().map(|x| x.sin()));
    /// let model = Model::build(|m| {
    ///     let weights = second_order_walk(12, normal(0.0, 3.0), normal(0.0, 1.0), m.param("bend", half_normal(1.0)));
    ///     m.observe("y", &y, normal(m.derived("f", m.spline("knot", &x, (0.0, 6.0), weights)), 0.1));
    /// })?;
    /// assert!((sample(&model).seed(1).run()?.eap()["f[16]"] - 1.0).abs() < 0.05);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn spline<'m>(
        &'m self,
        name: &str,
        x: impl Data,
        range: (f64, f64),
        weights: Distribution<'m>,
    ) -> Expr<'m> {
        self.statement(name, || {
            let (x, (low, high), (prior, restriction, order)) = (self.data(x), range, weights.into_prior());
            let (points, prior) = (finite_data("the points of a spline", x)?, self.bind(None, prior)?);
            let (Shape::Vector(count @ 4..), Set::Real | Set::Vector(_) | Set::SumToZero(_)) = (prior.shape, prior.set) else {
                return Err(format!("the weights of a spline are {} from {}: give a prior of 4 or more real numbers", prior.shape, prior.name()));
            };
            let spacing = (high - low) / (count - 3) as f64;
            if !(spacing > 0.0 && spacing.is_finite()) {
                return Err(format!("the range of a spline is {low:?} to {high:?}: give finite ends, the lower first"));
            }
            let knots = (0..count).map(|k| low + (k as f64 - 1.0) * spacing);
            // Far from the origin, six digits would not tell the knots apart.
            let is_far = low.abs() > 1e3 * spacing;
            let labels = Some(knots.map(|x| if is_far { x.to_string() } else { label(x) }).collect());
            let weights = self.declare(name, vec![Axis { len: count, labels, ..Axis::default() }], prior, restriction, order)?;
            let bases = Vec::from_iter(points.iter().map(|x| basis((x - low) / spacing, count - 3)));
            let term = |j: usize| {
                let heights = self.data(Vec::from_iter(bases.iter().map(|basis| basis.1[j])));
                weights.pick(x.shape(), |row| bases[row].0 + j) * heights.reshape(x.shape())
            };
            Ok((0..4).map(term).sum())
        })
    }
}

/// The first of the four B-splines that are not 0 at a point, and their heights. The point is counted
/// in spans, of which there are so many.
fn basis(point: f64, spans: usize) -> (usize, [f64; 4]) {
    let first = (point as usize).min(spans - 1);
    let t = (point - first as f64).clamp(0.0, 1.0);
    let (s, beyond) = (1.0 - t, point - first as f64 - t);
    let outer = |t: f64, beyond: f64| t * t * (t / 6.0 + 0.5 * beyond);
    let inner =
        |t: f64, beyond: f64| 2.0 / 3.0 - t * t * (1.0 - 0.5 * t) + beyond * t * (1.5 * t - 2.0);
    (first, [outer(s, -beyond), inner(t, beyond), inner(s, -beyond), outer(t, beyond)])
}
