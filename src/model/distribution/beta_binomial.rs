//! The beta-binomial distribution.

use super::binomial::ln_choose;
use super::count_variates::{BinomialCount, Count};
use super::family::*;
use super::variates;

/// The number of successes in trials that share one probability, drawn from Beta(a, b).
pub fn beta_binomial<'m>(
    trials: impl Into<Operand<'m>>,
    a: impl Into<Operand<'m>>,
    b: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    Distribution::new(BetaBinomial, [trials.into(), a.into(), b.into()])
}

struct BetaBinomial;

impl Family for BetaBinomial {
    fn name(&self) -> String {
        "beta_binomial".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![("trials", Domain::Count), ("a", Domain::Positive), ("b", Domain::Positive)]
    }

    fn support<'m>(&self, args: &[Expr<'m>]) -> Support<'m> {
        let [trials] = named(args);
        Support::counts_to(trials)
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [trials, a, b] = named(args);
        ln_choose(trials, x) + a.ln_rising(x) + b.ln_rising(trials - x) - (a + b).ln_rising(trials)
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let [trials, a, b] = numbers(args);
        out[0] = BinomialCount::draw([trials, variates::beta(a, b, rng)], rng);
    }

    fn moments(&self, args: &[f64]) -> Option<[f64; 2]> {
        let [trials, a, b] = named(args);
        let (size, mean) = (a + b, trials * a / (a + b));
        Some([mean, mean * b / size * (size + trials) / (size + 1.0)])
    }

    fn has_unimodal_likelihood(&self) -> bool {
        true
    }
}
