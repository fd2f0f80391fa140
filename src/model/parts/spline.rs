//! Penalised B-splines, after Eilers and Marx (1996).

use super::{finite_data, label};
use crate::density::Axis;
use crate::model::arrays::UserMap;
use crate::model::distribution::{Distribution, Set};
use crate::model::{Builder, Expr, Operand, Shape};

impl Builder {
    /// A smooth function of `x`: a cubic B-spline with even knots across `range`, and straight beyond it.
    ///
    /// `weights` is the prior of its four or more coefficients, and so is the penalty. A
    /// [`second_order_walk`](crate::model::distribution::second_order_walk) shrinks it to a line, and
    /// includes an intercept. Each coefficient is labelled by its knot, and is near the function's
    /// value there. To predict at new `x`, keep the range.
    ///
    /// `x` is data, or an expression such as an [imputed](Self::impute) predictor or a latent time.
    /// Beyond the range the function follows its tangent at the nearer end, so no `x` is rejected.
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
        x: impl Into<Operand<'m>>,
        range: (f64, f64),
        weights: Distribution<'m>,
    ) -> Expr<'m> {
        self.statement(name, || {
            let (x, (low, high), (prior, restriction, order)) = (self.tracer.lift(x), range, weights.into_prior());
            if x.constant().is_some() {
                finite_data("the points of a spline", x)?;
            }
            let prior = self.bind(None, prior)?;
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
            Ok(curve(weights, (x - low) / spacing).with_labels(x.labels))
        })
    }
}

/// The spline with these weights, at points that are counted in spans from the start of its range.
fn curve<'m>(weights: Expr<'m>, points: Expr<'m>) -> Expr<'m> {
    let spans = weights.len() - 3;
    let of_points = |function: UserMap| Expr::array(function, &[points], points.shape());
    let term = |j: usize| {
        let place = UserMap(Box::new(move |point| ((span_of(point, spans) + j) as f64, 0.0)));
        let height = UserMap(Box::new(move |point| basis(point, spans, j)));
        weights.take(of_points(place)) * of_points(height)
    };
    (0..4).map(term).sum()
}

/// The span that a point is in, or is nearest to. The four B-splines from this one on are not 0 there.
fn span_of(point: f64, spans: usize) -> usize {
    (point as usize).min(spans - 1)
}

/// The height and the slope of the `j`th of the four B-splines that are not 0 at a point.
fn basis(point: f64, spans: usize, j: usize) -> (f64, f64) {
    let place = point - span_of(point, spans) as f64;
    let t = place.clamp(0.0, 1.0);
    // The first and the third are mirror images of the others.
    let (u, direction) = if j.is_multiple_of(2) { (1.0 - t, -1.0) } else { (t, 1.0) };
    let (height, slope) = match j {
        0 | 3 => (u * u * (u / 6.0), 0.5 * u * u),
        _ => (2.0 / 3.0 - u * u * (1.0 - 0.5 * u), u * (1.5 * u - 2.0)),
    };
    (height + direction * slope * (place - t), direction * slope)
}
