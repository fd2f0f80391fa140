//! The Poisson distribution, by its mean or the logarithm of that.

use super::family::*;
use super::variates;
use crate::model::kernel::{LN_GAMMA_LOWER, LN_GAMMA_UPPER};

/// The Poisson distribution with mean `rate`.
pub fn poisson<'m>(rate: impl Into<Operand<'m>>) -> Distribution<'m> {
    Distribution::new(Poisson { by_log: false }, [rate.into()])
}

/// The Poisson distribution with mean exp(`log_rate`): the likelihood of a log-linear model.
pub fn poisson_log<'m>(log_rate: impl Into<Operand<'m>>) -> Distribution<'m> {
    Distribution::new(Poisson { by_log: true }, [log_rate.into()])
}

struct Poisson {
    by_log: bool,
}

impl Family for Poisson {
    fn name(&self) -> String {
        if self.by_log { "poisson_log" } else { "poisson" }.into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![if self.by_log { ("log rate", Domain::Real) } else { ("rate", Domain::NonNegative) }]
    }

    fn support<'m>(&self, _args: &[Expr<'m>]) -> Support<'m> {
        Support::counts_to(f64::INFINITY)
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [rate, log_rate] =
            if self.by_log { [args[0].exp(), args[0]] } else { [args[0], args[0].ln()] };
        x.weighting(log_rate) - rate - (x + 1.0).lgamma()
    }

    fn log_tails<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Option<[Expr<'m>; 2]> {
        let rate = if self.by_log { args[0].exp() } else { args[0] };
        Some([&LN_GAMMA_UPPER, &LN_GAMMA_LOWER].map(|tail| (x + 1.0).with(tail, rate)))
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let [rate] = numbers(args);
        out[0] = variates::poisson(if self.by_log { rate.exp() } else { rate }, rng);
    }
}
