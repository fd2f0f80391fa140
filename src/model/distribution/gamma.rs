//! The gamma distribution.

use super::family::*;
use super::mass::above_zero;
use super::variates;
use crate::model::kernel::{LN_GAMMA_LOWER, LN_GAMMA_UPPER, LN_SCALED_GAMMA_UPPER};

/// The gamma distribution, with density proportional to x^(shape − 1)·exp(−rate·x) and mean
/// shape / rate.
pub fn gamma<'m>(shape: impl Into<Operand<'m>>, rate: impl Into<Operand<'m>>) -> Distribution<'m> {
    Distribution::new(Gamma, [shape.into(), rate.into()])
}

struct Gamma;

impl Family for Gamma {
    fn name(&self) -> String {
        "gamma".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![("shape", Domain::Positive), ("rate", Domain::Positive)]
    }

    fn support<'m>(&self, args: &[Expr<'m>]) -> Support<'m> {
        let [shape] = named(args);
        Support::positive(shape.is(1.0))
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [shape, rate] = named(&self.with_predictor(x, args));
        shape * rate.ln() - shape.lgamma() + (shape - 1.0).weighting(x.ln()) - rate * x
    }

    fn log_tails<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Option<[Expr<'m>; 2]> {
        let [shape, rate] = named(&self.with_predictor(x, args));
        Some([&LN_GAMMA_LOWER, &LN_GAMMA_UPPER].map(|tail| shape.with(tail, rate * x)))
    }

    fn with_predictor<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Vec<Expr<'m>> {
        let [shape, rate] = named(args);
        // ln(x / mean), in its own standard deviations.
        vec![shape, rate.marked_by_logarithm(shape.ln() - x.ln(), shape.sqrt())]
    }

    fn rescaled<'m>(&self, [lower, _]: [Expr<'m>; 2], args: &[Expr<'m>]) -> Option<Rescaled<'m>> {
        let [shape, rate] = named(args);
        let start = above_zero(lower)?;
        let constant = shape * rate.ln() - shape.lgamma();
        let log_total = rate * start;
        Some(Rescaled {
            log_density: Box::new(move |x| {
                constant + (shape - 1.0).weighting(x.ln()) - rate * (x - start)
            }),
            log_tails: Box::new(move |x| {
                let below = shape.with(&LN_GAMMA_LOWER, rate * x) + log_total;
                [below, shape.with(&LN_SCALED_GAMMA_UPPER, rate * x) - rate * (x - start)]
            }),
            log_total,
        })
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let [shape, rate] = numbers(args);
        out[0] = variates::positive(variates::gamma(shape, rate, rng));
    }

    fn moments(&self, args: &[f64]) -> Option<[f64; 2]> {
        let [shape, rate] = named(args);
        Some([shape / rate, shape / (rate * rate)])
    }

    fn has_unimodal_likelihood(&self) -> bool {
        true
    }
}
