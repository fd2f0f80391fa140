//! The generalised extreme value and generalised Pareto distributions.
//!
//! For z = (x − location) / scale, the reduced variate t = ln(1 + shape · z) / shape is a standard
//! Gumbel variable in the first, and a standard exponential one in the second.

use std::f64::consts::PI;

use super::family::*;
use super::{gumbel, variates};
use crate::math::elementary::polynomial;
use crate::math::special::EULER_GAMMA;
use crate::model::kernel::vectorised;

/// The distribution of the maximum of many values: P(X ≤ x) = exp(−(1 + shape · z)^(−1/shape)) for
/// z = (x − location) / scale. SciPy's `c` is minus this shape.
///
/// A positive shape gives a heavy upper tail and a lower end, and a negative one an upper end, both at
/// location − scale/shape. A shape of 0 gives the [`gumbel`](super::gumbel()) distribution.
///
/// ```
/// use ergodic::prelude::*;
///
/// let floods = [412.0, 655.0, 380.0, 521.0, 947.0, 468.0, 590.0, 433.0, 702.0, 498.0];
/// let model = Model::build(|m| {
///     let location = m.param("location", normal(500.0, 300.0));
///     let (scale, shape) = (m.param("scale", half_normal(300.0)), m.param("shape", normal(0.0, 0.2)));
///     m.observe("flow", floods, generalised_extreme_value(location, scale, shape));
/// })?;
/// assert!((sample(&model).seed(1).run()?.median()["location"] - 480.0).abs() < 30.0);
/// # Ok::<(), ergodic::Error>(())
/// ```
pub fn generalised_extreme_value<'m>(
    location: impl Into<Operand<'m>>,
    scale: impl Into<Operand<'m>>,
    shape: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    Distribution::new(ExtremeValue, [location.into(), scale.into(), shape.into()])
}

/// The distribution of the values above a high threshold, `location`: P(X > x) = (1 + shape · z)^(−1/shape)
/// for z = (x − location) / scale.
///
/// A negative shape gives an upper end at location − scale/shape, and a shape of 0 an exponential tail.
pub fn generalised_pareto<'m>(
    location: impl Into<Operand<'m>>,
    scale: impl Into<Operand<'m>>,
    shape: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    Distribution::new(Pareto, [location.into(), scale.into(), shape.into()])
}

/// Below this size of u = shape · z, the derivative of ln(1 + u) / u comes from its series.
const SERIES_REACH: f64 = 0.03;
const SLOPE_SERIES: [f64; 12] = {
    let (mut series, mut k) = ([0.0; 12], 0);
    while k < series.len() {
        series[k] = (k + 1) as f64 / (k + 2) as f64;
        k += 1;
    }
    series
};

/// Nearer to 0 than this, a shape puts the end of the support too far away to measure a parameter from.
const LEAST_BOUNDING_SHAPE: f64 = 1e-3;

vectorised!(
    /// The reduced variate. It is infinite beyond the end of the support.
    REDUCED: Other, cost 14, |z, shape| {
        let (zero, end) = (z.constant(0.0), z.constant(-1.0));
        let u = shape * z;
        let by_z = (u + 1.0).reciprocal();
        let value = u.magnitude().if_less(z.constant(f64::EPSILON), z, u.ln_1p() / shape);
        let near = -z * z * polynomial(-u, &SLOPE_SERIES);
        let by_shape = u.magnitude().if_less(z.constant(SERIES_REACH), near, (z * by_z - value) / shape);
        // NaN stays NaN.
        let beyond = z * f64::INFINITY + u * 0.0;
        let slopes = [end.if_less(u, by_z, zero), end.if_less(u, by_shape, zero)];
        (end.if_less(u, value, beyond), slopes)
    }
);

vectorised!(
    /// The log density of z, from its reduced variate t, if that is exponential.
    LN_PARETO: Other, |t, shape| {
        let (zero, infinity) = (t.constant(0.0), t.constant(f64::INFINITY));
        let (size, by_t) = (t.magnitude(), -shape - 1.0);
        (size.if_equal(infinity, -infinity, by_t * t), [by_t, size.if_equal(infinity, zero, -t)])
    }
);

fn arguments() -> Vec<(&'static str, Domain)> {
    vec![("location", Domain::Real), ("scale", Domain::Positive), ("shape", Domain::Real)]
}

fn reduced<'m>(x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
    let [location, scale, shape] = named(args);
    ((x - location) / scale).with(&REDUCED, shape)
}

/// The z of a reduced variate.
fn expanded(t: f64, shape: f64) -> f64 {
    if (shape * t).abs() < f64::EPSILON { t } else { (shape * t).exp_m1() / shape }
}

/// The lower and the upper end that the shape brings, where its sign is known. Elsewhere the support
/// is stated wider than it is, and the density and the tails allow for that themselves.
fn ends<'m>(args: &[Expr<'m>]) -> [Expr<'m>; 2] {
    let [location, scale, shape] = named(args);
    let end = |is_known: bool, none: f64| {
        if is_known { location - scale / shape } else { shape.lift(none) }
    };
    [
        end(shape.range().lower >= LEAST_BOUNDING_SHAPE, f64::NEG_INFINITY),
        end(shape.range().upper <= -LEAST_BOUNDING_SHAPE, f64::INFINITY),
    ]
}

struct ExtremeValue;

impl Family for ExtremeValue {
    fn name(&self) -> String {
        "generalised_extreme_value".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        arguments()
    }

    fn support<'m>(&self, args: &[Expr<'m>]) -> Support<'m> {
        let [lower, upper] = ends(args);
        Support { closed: [false; 2], ..Support::new(Set::Real, lower, upper) }
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [_, scale, shape] = named(args);
        let t = reduced(x, args);
        t.with(&LN_PARETO, shape) - (-t).exp() - scale.ln()
    }

    fn log_tails<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Option<[Expr<'m>; 2]> {
        Some(gumbel::log_tails(reduced(x, args)))
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let [location, scale, shape] = numbers(args);
        out[0] = location + scale * expanded(-variates::exponential(rng).ln(), shape);
    }

    fn moments(&self, args: &[f64]) -> Option<[f64; 2]> {
        /// ζ(3).
        const APERY: f64 = 1.202_056_903_159_594_2;
        let [location, scale, shape] = named(args);
        // The mean of exp(k · shape · t) is Γ(1 − k · shape).
        let ln_moment = |k: f64| {
            if k * shape < 1.0 { libm::lgamma(1.0 - k * shape) } else { f64::INFINITY }
        };
        let [mean, variance] = if shape.abs() < 1e-5 {
            let basel = PI * PI / 6.0;
            [
                EULER_GAMMA + 0.5 * (EULER_GAMMA * EULER_GAMMA + basel) * shape,
                basel + 2.0 * (EULER_GAMMA * basel + APERY) * shape,
            ]
        } else if shape < 0.5 {
            let square = 2.0 * ln_moment(1.0);
            let spread = square.exp() * (ln_moment(2.0) - square).exp_m1();
            [ln_moment(1.0).exp_m1() / shape, spread / (shape * shape)]
        } else {
            [ln_moment(1.0).exp_m1() / shape, f64::INFINITY]
        };
        Some([location + scale * mean, scale * scale * variance])
    }
}

struct Pareto;

impl Family for Pareto {
    fn name(&self) -> String {
        "generalised_pareto".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        arguments()
    }

    fn support<'m>(&self, args: &[Expr<'m>]) -> Support<'m> {
        let ([location], [_, upper]) = (named(args), ends(args));
        Support { closed: [true, false], ..Support::new(Set::Real, location, upper) }
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [_, scale, shape] = named(args);
        reduced(x, args).with(&LN_PARETO, shape) - scale.ln()
    }

    fn log_tails<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Option<[Expr<'m>; 2]> {
        let above = -reduced(x, args);
        Some([above.ln_one_minus_exp(), above])
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let [location, scale, shape] = numbers(args);
        out[0] = location + scale * expanded(variates::exponential(rng), shape);
    }

    fn moments(&self, args: &[f64]) -> Option<[f64; 2]> {
        let [location, scale, shape] = named(args);
        let excess = scale / (1.0 - shape).max(0.0);
        Some([location + excess, excess * excess / (1.0 - 2.0 * shape).max(0.0)])
    }
}
