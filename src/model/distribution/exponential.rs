//! The exponential distribution.

use super::family::*;
use super::mass::above_zero;
use super::variates;

/// The exponential distribution, whose mean is 1 / `rate`.
pub fn exponential<'m>(rate: impl Into<Operand<'m>>) -> Distribution<'m> {
    Distribution::new(Exponential, [rate.into()])
}

struct Exponential;

impl Family for Exponential {
    fn name(&self) -> String {
        "exponential".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![("rate", Domain::Positive)]
    }

    fn support<'m>(&self, _args: &[Expr<'m>]) -> Support<'m> {
        Support::positive(true)
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [rate] = named(args);
        rate.ln() - rate * x
    }

    fn log_tails<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Option<[Expr<'m>; 2]> {
        let [rate] = named(args);
        let above = -(rate * x);
        Some([above.ln_one_minus_exp(), above])
    }

    /// It has no memory.
    fn rescaled<'m>(&self, [lower, _]: [Expr<'m>; 2], args: &[Expr<'m>]) -> Option<Rescaled<'m>> {
        Some(Rescaled::shifted(&Self, [args[0]], above_zero(lower)?))
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let [rate] = numbers(args);
        out[0] = variates::exponential(rng) / rate;
    }

    fn moments(&self, args: &[f64]) -> Option<[f64; 2]> {
        let [rate] = named(args);
        Some([1.0 / rate, 1.0 / (rate * rate)])
    }

    fn has_unimodal_likelihood(&self) -> bool {
        true
    }
}
