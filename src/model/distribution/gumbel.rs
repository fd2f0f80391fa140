//! The Gumbel distribution.

use super::family::*;
use super::variates;
use crate::math::special::EULER_GAMMA;
use crate::model::kernel::LN_GUMBEL_CDF;

/// The Gumbel distribution of a maximum: P(X ≤ x) = exp(−exp(−z)) for z = (x − location) / scale.
pub fn gumbel<'m>(
    location: impl Into<Operand<'m>>,
    scale: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    Distribution::new(Gumbel, [location.into(), scale.into()])
}

/// ln P(Z ≤ z) and ln P(Z > z) for a standard Gumbel variable.
pub(super) fn log_tails(z: Expr) -> [Expr; 2] {
    [-(-z).exp(), Expr::apply(&LN_GUMBEL_CDF, &[-z])]
}

struct Gumbel;

impl Family for Gumbel {
    fn name(&self) -> String {
        "gumbel".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![("location", Domain::Real), ("scale", Domain::Positive)]
    }

    fn support<'m>(&self, _args: &[Expr<'m>]) -> Support<'m> {
        Support::real()
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [location, scale] = named(args);
        let shortfall = (location - x) / scale;
        shortfall - shortfall.exp() - scale.ln()
    }

    fn log_tails<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Option<[Expr<'m>; 2]> {
        let [location, scale] = named(args);
        Some(log_tails((x - location) / scale))
    }

    fn with_predictor<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Vec<Expr<'m>> {
        with_residual(x, args)
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let [location, scale] = numbers(args);
        out[0] = location - scale * variates::exponential(rng).ln();
    }

    fn moments(&self, args: &[f64]) -> Option<[f64; 2]> {
        let [location, scale] = named(args);
        Some([location + EULER_GAMMA * scale, (std::f64::consts::PI * scale).powi(2) / 6.0])
    }

    fn has_unimodal_likelihood(&self) -> bool {
        true
    }
}
