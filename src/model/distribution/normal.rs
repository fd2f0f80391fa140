//! The normal distribution.

use super::family::*;
use super::variates;
use crate::math::special::LN_SQRT_TAU;
use crate::model::kernel;

/// The normal distribution with this mean and standard deviation.
pub fn normal<'m>(mean: impl Into<Operand<'m>>, scale: impl Into<Operand<'m>>) -> Distribution<'m> {
    Distribution::new(Normal, [mean.into(), scale.into()])
}

pub(super) struct Normal;

impl Family for Normal {
    fn name(&self) -> String {
        "normal".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![("mean", Domain::Real), ("scale", Domain::Positive)]
    }

    fn support<'m>(&self, _args: &[Expr<'m>]) -> Support<'m> {
        Support::real()
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [mean, scale] = named(args);
        Expr::apply(&kernel::GAUSSIAN, &[x, mean, 1.0 / scale]) - (scale.ln() + LN_SQRT_TAU)
    }

    fn log_tails<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Option<[Expr<'m>; 2]> {
        let [mean, scale] = named(args);
        let z = (x - mean) / scale;
        Some([z.ln_normal_cdf(), (-z).ln_normal_cdf()])
    }

    fn with_predictor<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Vec<Expr<'m>> {
        with_residual(x, args)
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let [mean, scale] = numbers(args);
        out[0] = mean + scale * variates::normal(rng);
    }
}
