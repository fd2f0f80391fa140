//! The binomial and Bernoulli distributions, by probability or by log odds.

use std::any::Any;
use std::sync::Arc;

use super::beta;
use super::count_variates::{BinomialCount, Count};
use super::family::*;
use super::variates;
use crate::math::elementary::exp_each;
use crate::math::special;
use crate::model::kernel::{unless_zero, vectorised};

/// 1 with this probability, and otherwise 0.
pub fn bernoulli<'m>(probability: impl Into<Operand<'m>>) -> Distribution<'m> {
    Distribution::new(
        Binomial { name: "bernoulli", by_logit: false },
        [1.0.into(), probability.into()],
    )
}

/// 1 with these log odds, and otherwise 0: the likelihood of a logistic regression.
pub fn bernoulli_logit<'m>(log_odds: impl Into<Operand<'m>>) -> Distribution<'m> {
    Distribution::new(
        Binomial { name: "bernoulli_logit", by_logit: true },
        [1.0.into(), log_odds.into()],
    )
}

/// The number of successes in independent trials that each have this probability.
pub fn binomial<'m>(
    trials: impl Into<Operand<'m>>,
    probability: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    Distribution::new(
        Binomial { name: "binomial", by_logit: false },
        [trials.into(), probability.into()],
    )
}

/// The number of successes in independent trials that each have these log odds.
pub fn binomial_logit<'m>(
    trials: impl Into<Operand<'m>>,
    log_odds: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    Distribution::new(
        Binomial { name: "binomial_logit", by_logit: true },
        [trials.into(), log_odds.into()],
    )
}

vectorised!(
    /// The log probability of one sequence of successes and failures.
    TRIALS: Trials, cost 6, |successes, failures, log_odds| {
        let (chance, risk, excess) = log_odds.logistic_parts();
        let zero = log_odds.constant(0.0);
        let ln_chance = log_odds.if_negative(log_odds, zero) - excess;
        let ln_risk = log_odds.if_negative(zero, -log_odds) - excess;
        let by_odds = successes * risk - failures * chance;
        (unless_zero(successes, successes * ln_chance) + unless_zero(failures, failures * ln_risk), [ln_chance, ln_risk, by_odds])
    }
);

/// The logarithm of the binomial coefficient.
pub(super) fn ln_choose<'m>(trials: Expr<'m>, x: Expr<'m>) -> Expr<'m> {
    if trials.is(1.0) {
        return x.lift(0.0);
    }
    (trials - x + 1.0).ln_rising(x) - (x + 1.0).lgamma()
}

struct Binomial {
    name: &'static str,
    by_logit: bool,
}

impl Family for Binomial {
    fn name(&self) -> String {
        self.name.into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        let chance = if self.by_logit {
            ("log odds", Domain::Real)
        } else {
            ("probability", Domain::Probability)
        };
        vec![("trials", Domain::Count), chance]
    }

    fn support<'m>(&self, args: &[Expr<'m>]) -> Support<'m> {
        let [trials] = named(args);
        Support::counts_to(trials)
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [trials, chance] = named(args);
        let failures = trials - x;
        let sequence = if !self.by_logit {
            x.weighting(chance.ln()) + failures.weighting(chance.ln_one_minus())
        } else if chance.len() == 1 {
            // In this form the data reduce to two counts.
            x.weighting(chance.ln_logistic()) + failures.weighting((-chance).ln_logistic())
        } else {
            Expr::apply(&TRIALS, &[x, failures, chance])
        };
        ln_choose(trials, x) + sequence
    }

    fn log_tails<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Option<[Expr<'m>; 2]> {
        let [trials, chance] = named(args);
        let log_odds = if self.by_logit { chance } else { chance.logit() };
        Some(beta::log_tails(trials - x, x + 1.0, -log_odds))
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let [trials, chance] = numbers(args);
        let probability = if self.by_logit { special::logistic(chance) } else { chance };
        out[0] = if trials == 1.0 {
            f64::from(variates::uniform(rng) < probability)
        } else {
            BinomialCount::draw([trials, probability], rng)
        };
    }

    fn draw_batch(&self, batch: &Batch, out: &mut [f64], rng: &mut Generator) {
        let [trials, chances] = named(batch.args);
        let mut chances = chances.to_vec();
        if self.by_logit {
            for chance in &mut chances {
                *chance = -*chance;
            }
            exp_each(&mut chances);
            for chance in &mut chances {
                *chance = 1.0 / (1.0 + *chance);
            }
        }
        if trials == [1.0] {
            variates::fill_uniform(out, rng);
            for (draw, out) in out.iter_mut().enumerate() {
                *out = f64::from(*out < chances[draw.min(chances.len() - 1)]);
            }
        } else {
            BinomialCount::fill([trials, &chances], out, rng);
        }
    }

    fn moments(&self, args: &[f64]) -> Option<[f64; 2]> {
        let [trials, chance] = named(args);
        let chance = if self.by_logit { crate::math::special::logistic(chance) } else { chance };
        Some([trials * chance, trials * chance * (1.0 - chance)])
    }

    fn has_unimodal_likelihood(&self) -> bool {
        true
    }
}

/// The same family by its log odds, if this is the binomial by its probability.
pub(in crate::model) fn by_log_odds(family: &dyn Family) -> Option<Arc<dyn Family>> {
    let plain =
        (family as &dyn Any).downcast_ref::<Binomial>().filter(|family| !family.by_logit)?;
    Some(Arc::new(Binomial { by_logit: true, ..*plain }))
}
