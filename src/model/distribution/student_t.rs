//! Student's t distribution, and the Cauchy distribution as its case of one degree of freedom.

use std::f64::consts::{FRAC_1_PI, LN_2, PI};

use super::family::*;
use super::variates;
use crate::math::elementary::{Real, ln_one_minus_exp};
use crate::math::incomplete::ln_beta_cdf;
use crate::math::trigonometry::angle_of_slope;
use crate::model::kernel::vectorised;

/// Student's t distribution with these degrees of freedom, location and scale.
pub fn student_t<'m>(
    degrees: impl Into<Operand<'m>>,
    location: impl Into<Operand<'m>>,
    scale: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    Distribution::new(StudentT("student_t"), [degrees.into(), location.into(), scale.into()])
}

/// The Cauchy distribution, with density 1 / (π·scale·(1 + z²)) for z = (x − location) / scale.
pub fn cauchy<'m>(
    location: impl Into<Operand<'m>>,
    scale: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    Distribution::new(StudentT("cauchy"), [1.0.into(), location.into(), scale.into()])
}

vectorised!(
    /// The degrees are kept apart from the scale, so that the predictor does not move with them.
    LN_ONE_PLUS_SQUARE: LocationScale, cost 6, |x, location, inverse_scale, inverse_degrees| {
        let z = (x - location) * inverse_scale;
        let excess = z * z * inverse_degrees;
        let damped = z / (excess + 1.0);
        let by_z = (damped + damped) * inverse_degrees;
        let by_x = by_z * inverse_scale;
        (excess.ln_1p(), [by_x, -by_x, by_z * (x - location), damped * z])
    }
);

vectorised!(LN_CDF: Other, cost 170, |z, degrees| ln_cdf(z, degrees));
vectorised!(LN_CAUCHY_CDF: Other, cost 20, |z| {
    let tail = angle_of_slope(z.constant(1.0), z.magnitude()) * FRAC_1_PI;
    let rest = -tail + 1.0;
    let chance = z.if_negative(tail, rest);
    let lost = z.if_negative(z.constant(0.0), ((-rest + 1.0) - tail) / rest);
    (chance.ln() + lost, [((chance + chance * z * z) * PI).reciprocal()])
});

/// ln P(T ≤ z). P(|T| > |z|) is an incomplete beta function.
#[inline(always)]
fn ln_cdf<R: Real>(z: R, degrees: R) -> (R, [R; 2]) {
    // At 0 the slope by z would be 0 / 0.
    let least = z.constant(1e-30);
    let size = z.magnitude().if_less(least, least, z.magnitude());
    let log_odds = degrees.ln() - size.ln() * 2.0;
    let (both, [by_half, _, by_odds]) = ln_beta_cdf(degrees * 0.5, z.constant(0.5), log_odds);
    let tail = both - LN_2;
    let (rest, by_tail) = ln_one_minus_exp(tail);
    let by_z = z.if_negative(by_odds, -by_odds * by_tail) * 2.0 / size;
    let by_degrees = by_half * 0.5 + by_odds / degrees;
    (z.if_negative(tail, rest), [by_z, z.if_negative(by_degrees, by_degrees * by_tail)])
}

#[derive(Clone)]
pub(super) struct StudentT(pub &'static str);

impl Family for StudentT {
    fn name(&self) -> String {
        self.0.into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![("degrees", Domain::Positive), ("location", Domain::Real), ("scale", Domain::Positive)]
    }

    fn support<'m>(&self, _args: &[Expr<'m>]) -> Support<'m> {
        Support::real()
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [degrees, location, scale] = named(args);
        let spread = Expr::apply(&LN_ONE_PLUS_SQUARE, &[x, location, 1.0 / scale, 1.0 / degrees]);
        let constant = (0.5 * degrees).ln_rising(0.5) - 0.5 * (PI * degrees).ln() - scale.ln();
        constant - 0.5 * (degrees + 1.0) * spread
    }

    fn log_tails<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Option<[Expr<'m>; 2]> {
        let [degrees, location, scale] = named(args);
        let z = (x - location) / scale;
        if degrees.is(1.0) && degrees.len() == 1 {
            return Some([z, -z].map(|z| Expr::apply(&LN_CAUCHY_CDF, &[z])));
        }
        Some([z, -z].map(|z| z.with(&LN_CDF, degrees)))
    }

    fn with_predictor<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Vec<Expr<'m>> {
        with_residual(x, args)
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let [degrees, location, scale] = numbers(args);
        if degrees >= 1.0 {
            let precision = variates::gamma(0.5 * degrees, 0.5 * degrees, rng);
            out[0] = location + scale * variates::normal(rng) / precision.sqrt();
            return;
        }
        // With fewer degrees the logarithms below overflow, and the draws overflow as it is.
        let degrees = degrees.max(1e-300);
        let ln_variance = (0.5 * degrees).ln() - variates::ln_gamma(0.5 * degrees, rng);
        out[0] = location + scale * variates::normal(rng) * (0.5 * ln_variance).exp();
    }

    fn moments(&self, args: &[f64]) -> Option<[f64; 2]> {
        let [degrees, location, scale] = named(args);
        Some([location, scale * scale * degrees / (degrees - 2.0).max(0.0)])
    }
}
