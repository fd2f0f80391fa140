//! The inverse gamma distribution.

use super::family::*;
use super::variates;
use crate::model::kernel::{LN_GAMMA_LOWER, LN_GAMMA_UPPER, LN_SCALED_GAMMA_UPPER};

/// The distribution of 1 / x for a gamma variable x, with density proportional to
/// x^(−shape − 1)·exp(−scale / x).
pub fn inverse_gamma<'m>(
    shape: impl Into<Operand<'m>>,
    scale: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    Distribution::new(InverseGamma, [shape.into(), scale.into()])
}

struct InverseGamma;

impl Family for InverseGamma {
    fn name(&self) -> String {
        "inverse_gamma".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![("shape", Domain::Positive), ("scale", Domain::Positive)]
    }

    fn support<'m>(&self, _args: &[Expr<'m>]) -> Support<'m> {
        Support::positive(false)
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [shape, scale] = named(&self.with_predictor(x, args));
        shape * scale.ln() - shape.lgamma() - (shape + 1.0) * x.ln() - scale * (1.0 / x)
    }

    fn log_tails<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Option<[Expr<'m>; 2]> {
        let [shape, scale] = named(&self.with_predictor(x, args));
        Some([&LN_GAMMA_UPPER, &LN_GAMMA_LOWER].map(|tail| shape.with(tail, scale / x)))
    }

    fn with_predictor<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Vec<Expr<'m>> {
        let [shape, scale] = named(args);
        vec![shape, scale.marked_by_logarithm(shape.ln() + x.ln(), shape.sqrt())]
    }

    fn rescaled<'m>(&self, [_, upper]: [Expr<'m>; 2], args: &[Expr<'m>]) -> Option<Rescaled<'m>> {
        if upper.is(f64::INFINITY) {
            return None;
        }
        let [shape, scale] = named(args);
        let end = upper.min(f64::MAX);
        let constant = shape * scale.ln() - shape.lgamma();
        let exponent = move |x: Expr<'m>| scale * ((end - x) / end / x);
        let log_total = scale / end;
        Some(Rescaled {
            log_density: Box::new(move |x| constant - (shape + 1.0) * x.ln() - exponent(x)),
            log_tails: Box::new(move |x| {
                let above = shape.with(&LN_GAMMA_LOWER, scale / x) + log_total;
                [shape.with(&LN_SCALED_GAMMA_UPPER, scale / x) - exponent(x), above]
            }),
            log_total,
        })
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let [shape, scale] = numbers(args);
        out[0] = variates::positive(variates::gamma(shape, scale, rng).recip());
    }

    fn has_unimodal_likelihood(&self) -> bool {
        true
    }
}
