//! The normal distribution.

use super::family::*;
use super::variates;
use crate::math::normal::ln_scaled_cdf;
use crate::math::special::LN_SQRT_TAU;
use crate::math::variates::fill_normal;
use crate::model::kernel::{self, vectorised};

/// The normal distribution with this mean and standard deviation.
pub fn normal<'m>(mean: impl Into<Operand<'m>>, scale: impl Into<Operand<'m>>) -> Distribution<'m> {
    Distribution::new(Normal, [mean.into(), scale.into()])
}

#[derive(Clone)]
pub(super) struct Normal;

vectorised!(LN_SCALED_CDF: Other, cost 16, |z, offset| ln_scaled_cdf(z, offset));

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

    /// Scaled to have its usual height at the point of the range that is nearest to the mean.
    fn rescaled<'m>(
        &self,
        [lower, upper]: [Expr<'m>; 2],
        args: &[Expr<'m>],
    ) -> Option<Rescaled<'m>> {
        let [mean, scale] = named(args);
        let nearest = mean.max(lower).min(upper);
        let z = (nearest - mean) / scale;
        let log_density = move |x: Expr<'m>| {
            let mut density = Normal.log_density(x, &[nearest, scale]);
            // Each end has a term of its own, so that data still reduce to sums.
            for (end, inwards) in [(lower, 1.0), (upper, -1.0)] {
                let outside = x.lift(0.0).max(inwards * (end - mean));
                if !end.abs().is(f64::INFINITY) && !outside.is(0.0) {
                    let depth = end.abs().equals(f64::INFINITY).select(0.0, inwards * (x - end));
                    density -= outside / scale / scale * depth;
                }
            }
            density
        };
        let log_tails = move |x: Expr<'m>| {
            let offset = (x - nearest) / scale;
            [z.with(&LN_SCALED_CDF, offset), (-z).with(&LN_SCALED_CDF, -offset)]
        };
        Some(Rescaled {
            log_density: Box::new(log_density),
            log_tails: Box::new(log_tails),
            log_total: 0.5 * z.square(),
        })
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let [mean, scale] = numbers(args);
        out[0] = mean + scale * variates::normal(rng);
    }

    fn draw_batch(&self, batch: &Batch, out: &mut [f64], rng: &mut Generator) {
        fill_normal(out, rng);
        for (draw, out) in out.iter_mut().enumerate() {
            *out = batch.number(0, draw) + batch.number(1, draw) * *out;
        }
    }

    fn moments(&self, args: &[f64]) -> Option<[f64; 2]> {
        let [mean, scale] = named(args);
        Some([mean, scale * scale])
    }

    fn has_unimodal_likelihood(&self) -> bool {
        true
    }
}
