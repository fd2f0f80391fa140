//! The multinomial distribution.

use super::count_variates::{BinomialCount, Count};
use super::family::*;

/// How often each category comes up in independent trials. A draw is a vector of counts that sum
/// to `trials`.
pub fn multinomial<'m>(
    trials: impl Into<Operand<'m>>,
    probabilities: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    Distribution::new(Multinomial, [trials.into(), probabilities.into()])
}

struct Multinomial;

impl Family for Multinomial {
    fn name(&self) -> String {
        "multinomial".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![("trials", Domain::Count), ("probabilities", Domain::Simplex)]
    }

    fn support<'m>(&self, args: &[Expr<'m>]) -> Support<'m> {
        let [_, probabilities] = named(args);
        Support::new(Set::Counts(probabilities.shape().width()), 0.0, f64::INFINITY)
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [trials, probabilities] = named(args);
        let complete = x
            .row_sums()
            .equals(trials)
            .require("the counts of a multinomial draw do not sum to its trials: make them agree");
        let orders = (trials + 1.0).lgamma() - (x + 1.0).lgamma().row_sums();
        complete + orders + x.weighting(probabilities.ln()).row_sums()
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let (mut left, probabilities) = (args[0][0], args[1]);
        // From the last category down, each against those before it.
        let mut total = 0.0;
        for (out, probability) in out.iter_mut().zip(probabilities) {
            total += probability;
            *out = total;
        }
        for (out, &probability) in out.iter_mut().zip(probabilities).rev() {
            *out = if probability > 0.0 {
                BinomialCount::draw([left, probability / *out], rng)
            } else {
                0.0
            };
            left -= *out;
        }
    }

    fn has_unimodal_likelihood(&self) -> bool {
        true
    }
}
