//! The Weibull distribution.

use super::family::*;
use super::variates;

/// The Weibull distribution, for which P(X > x) = exp(−(x / scale)^shape).
pub fn weibull<'m>(
    shape: impl Into<Operand<'m>>,
    scale: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    Distribution::new(Weibull, [shape.into(), scale.into()])
}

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
        let above = -(shape * (x.ln() - scale.ln())).exp();
        Some([above.ln_one_minus_exp(), above])
    }

    fn with_predictor<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Vec<Expr<'m>> {
        let [shape, scale] = named(args);
        vec![shape, scale.marked_by_logarithm(x.ln(), shape)]
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let [shape, scale] = numbers(args);
        out[0] = variates::positive(scale * variates::exponential(rng).powf(1.0 / shape));
    }
}
