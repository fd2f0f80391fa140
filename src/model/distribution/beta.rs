//! The beta distribution.

use super::family::*;
use super::variates;
use crate::model::kernel;

/// The beta distribution on (0, 1), with density proportional to x^(a − 1)·(1 − x)^(b − 1).
pub fn beta<'m>(a: impl Into<Operand<'m>>, b: impl Into<Operand<'m>>) -> Distribution<'m> {
    Distribution::new(Beta, [a.into(), b.into()])
}

/// The lower and upper tails of Beta(a, b), at the point that has these log odds.
pub(super) fn log_tails<'m>(a: Expr<'m>, b: Expr<'m>, log_odds: Expr<'m>) -> [Expr<'m>; 2] {
    [[a, b, log_odds], [b, a, -log_odds]].map(|args| Expr::apply(&kernel::LN_BETA_CDF, &args))
}

struct Beta;

impl Family for Beta {
    fn name(&self) -> String {
        "beta".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![("a", Domain::Positive), ("b", Domain::Positive)]
    }

    fn support<'m>(&self, args: &[Expr<'m>]) -> Support<'m> {
        let [a, b] = named(args);
        Support { closed: [a.is(1.0), b.is(1.0)], ..Support::new(Set::Real, 0.0, 1.0) }
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [a, b] = named(args);
        b.ln_rising(a) - a.lgamma()
            + (a - 1.0).weighting(x.ln())
            + (b - 1.0).weighting(x.ln_one_minus())
    }

    fn log_tails<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Option<[Expr<'m>; 2]> {
        let [a, b] = named(args);
        Some(log_tails(a, b, x.logit()))
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let [a, b] = numbers(args);
        out[0] = variates::positive(variates::beta(a, b, rng)).min(1.0_f64.next_down());
    }

    fn moments(&self, args: &[f64]) -> Option<[f64; 2]> {
        let [a, b] = named(args);
        let mean = a / (a + b);
        Some([mean, mean * (1.0 - mean) / (a + b + 1.0)])
    }

    fn has_unimodal_likelihood(&self) -> bool {
        true
    }
}
