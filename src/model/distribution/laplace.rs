//! The Laplace distribution.

use std::f64::consts::LN_2;

use super::family::*;
use super::variates;
use crate::model::kernel::vectorised;

/// The Laplace distribution, with density exp(−|x − location| / scale) / (2·scale).
pub fn laplace<'m>(
    location: impl Into<Operand<'m>>,
    scale: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    Distribution::new(Laplace, [location.into(), scale.into()])
}

vectorised!(DISTANCE: LocationScale, |x, location, inverse_scale| {
    let (gap, zero) = (x - location, x.constant(0.0));
    let slope = gap.if_negative(-inverse_scale, gap.if_equal(zero, zero, inverse_scale));
    (gap.magnitude() * inverse_scale, [slope, -slope, gap.magnitude()])
});

struct Laplace;

impl Family for Laplace {
    fn name(&self) -> String {
        "laplace".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![("location", Domain::Real), ("scale", Domain::Positive)]
    }

    fn support<'m>(&self, _args: &[Expr<'m>]) -> Support<'m> {
        Support::real()
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [location, scale] = named(args);
        -Expr::apply(&DISTANCE, &[x, location, 1.0 / scale]) - (scale.ln() + LN_2)
    }

    fn log_tails<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Option<[Expr<'m>; 2]> {
        let [location, scale] = named(args);
        let z = (x - location) / scale;
        Some([z, -z].map(|z| z.lt(0.0).select(z - LN_2, (-z - LN_2).ln_one_minus_exp())))
    }

    fn with_predictor<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Vec<Expr<'m>> {
        with_residual(x, args)
    }

    /// Within the range, it is the same for any location beyond an end.
    fn rescaled<'m>(
        &self,
        [lower, upper]: [Expr<'m>; 2],
        args: &[Expr<'m>],
    ) -> Option<Rescaled<'m>> {
        let [location, scale] = named(args);
        Some(Rescaled::shifted(&Self, [location.max(lower).min(upper), scale], scale.lift(0.0)))
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let [location, scale] = numbers(args);
        out[0] = location + scale * (variates::exponential(rng) - variates::exponential(rng));
    }

    fn moments(&self, args: &[f64]) -> Option<[f64; 2]> {
        let [location, scale] = named(args);
        Some([location, 2.0 * scale * scale])
    }

    fn has_unimodal_likelihood(&self) -> bool {
        true
    }
}
