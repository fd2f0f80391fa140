//! The Weibull distribution.

use super::family::*;
use super::mass::above_zero;
use super::variates;
use crate::model::kernel::{LN_GUMBEL_CDF, vectorised};

/// The Weibull distribution, for which P(X > x) = exp(−(x / scale)^shape).
pub fn weibull<'m>(
    shape: impl Into<Operand<'m>>,
    scale: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    Distribution::new(Weibull, [shape.into(), scale.into()])
}

vectorised!(
    /// The part of a cumulative hazard that came while its logarithm rose by `growth`.
    HAZARD_SINCE: Other, cost 10, |ln_hazard, growth| {
        let (hazard, earlier) = (ln_hazard.exp(), (-growth).exp());
        let series = growth * ((growth * (growth * (-1.0 / 24.0) + 1.0 / 6.0) - 0.5) * growth + 1.0);
        let share = growth.if_less(growth.constant(1e-3), series, -earlier + 1.0);
        (hazard * share, [hazard * share, hazard * earlier])
    }
);

struct Weibull;

impl Family for Weibull {
    fn name(&self) -> String {
        "weibull".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![("shape", Domain::Positive), ("scale", Domain::Positive)]
    }

    fn support<'m>(&self, args: &[Expr<'m>]) -> Support<'m> {
        let [shape] = named(args);
        Support::positive(shape.is(1.0))
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [shape, scale] = named(args);
        let hazard = (shape * (x.ln() - scale.ln())).exp();
        shape.ln() - shape * scale.ln() + (shape - 1.0).weighting(x.ln()) - hazard
    }

    fn log_tails<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Option<[Expr<'m>; 2]> {
        let [shape, scale] = named(args);
        let ln_hazard = shape * (x.ln() - scale.ln());
        Some([Expr::apply(&LN_GUMBEL_CDF, &[ln_hazard]), -ln_hazard.exp()])
    }

    fn rescaled<'m>(&self, [lower, _]: [Expr<'m>; 2], args: &[Expr<'m>]) -> Option<Rescaled<'m>> {
        let [shape, scale] = named(args);
        // Any start will do for a row that has none, so long as it is positive.
        let start = above_zero(lower)?.max(1e-150);
        let ln_hazard = move |x: Expr<'m>| shape * (x.ln() - scale.ln());
        let hazard_since = move |x: Expr<'m>| {
            let growth = shape * ((x - start) / start).ln_1p().max(0.0).min(1e100);
            ln_hazard(x).with(&HAZARD_SINCE, growth)
        };
        let log_total = ln_hazard(start).exp();
        Some(Rescaled {
            log_density: Box::new(move |x| {
                shape.ln() - shape * scale.ln() + (shape - 1.0).weighting(x.ln()) - hazard_since(x)
            }),
            log_tails: Box::new(move |x| {
                [Expr::apply(&LN_GUMBEL_CDF, &[ln_hazard(x)]) + log_total, -hazard_since(x)]
            }),
            log_total,
        })
    }

    fn with_predictor<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Vec<Expr<'m>> {
        let [shape, scale] = named(args);
        vec![shape, scale.marked_by_logarithm(x.ln(), shape)]
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let [shape, scale] = numbers(args);
        out[0] = variates::positive(scale * variates::exponential(rng).powf(1.0 / shape));
    }

    fn moments(&self, args: &[f64]) -> Option<[f64; 2]> {
        let [shape, scale] = named(args);
        let mean = scale * libm::tgamma(1.0 + 1.0 / shape);
        Some([mean, scale * scale * libm::tgamma(1.0 + 2.0 / shape) - mean * mean])
    }

    fn has_unimodal_likelihood(&self) -> bool {
        true
    }
}
