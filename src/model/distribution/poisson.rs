//! The Poisson distribution, by its mean or the logarithm of that.

use super::count_variates::{Count, PoissonCount};
use super::family::*;
use crate::math::elementary::exp_each;
use crate::math::incomplete::ln_gamma_lower_by_x;
use crate::model::kernel::{LN_GAMMA_UPPER, LN_SCALED_GAMMA_UPPER, vectorised};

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

impl Poisson {
    /// The rate and its logarithm.
    fn rates<'m>(&self, args: &[Expr<'m>]) -> [Expr<'m>; 2] {
        if self.by_log { [args[0].exp(), args[0]] } else { [args[0], args[0].ln()] }
    }
}

vectorised!(
    /// ln P(X ≥ `count`). A rate that is about to underflow is taken by its logarithm.
    LN_AT_LEAST: Other, cost 100, |count, rate, log_rate| {
        let (zero, tiny) = (rate.constant(0.0), rate.constant(1e-100));
        let (value, by_rate) = ln_gamma_lower_by_x(count, rate);
        if !rate.any_less(tiny) {
            return (value, [zero, by_rate, zero]);
        }
        let first_term = log_rate * count - (count + 1.0).ln_gamma().0;
        // It is negative where the first term serves.
        let form = zero.if_less(count, rate - tiny, zero);
        let slopes = [zero, form.if_negative(zero, by_rate), form.if_negative(count, zero)];
        (form.if_negative(first_term, value), slopes)
    }
);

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
        let [rate, log_rate] = self.rates(args);
        x.weighting(log_rate) - rate - (x + 1.0).lgamma()
    }

    fn log_tails<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Option<[Expr<'m>; 2]> {
        let [rate, log_rate] = self.rates(args);
        let above = Expr::apply(&LN_AT_LEAST, &[x + 1.0, rate, log_rate]);
        Some([(x + 1.0).with(&LN_GAMMA_UPPER, rate), above])
    }

    /// Of the factor exp(−rate), it keeps no more than exp(−upper).
    fn rescaled<'m>(&self, [_, upper]: [Expr<'m>; 2], args: &[Expr<'m>]) -> Option<Rescaled<'m>> {
        if upper.is(f64::INFINITY) {
            return None;
        }
        let [rate, log_rate] = self.rates(args);
        let kept = rate.min(upper);
        let log_total = rate - kept;
        Some(Rescaled {
            log_density: Box::new(move |x| x.weighting(log_rate) - kept - (x + 1.0).lgamma()),
            log_tails: Box::new(move |x| {
                let above = Expr::apply(&LN_AT_LEAST, &[x + 1.0, rate, log_rate]) + log_total;
                [(x + 1.0).with(&LN_SCALED_GAMMA_UPPER, rate) - kept, above]
            }),
            log_total,
        })
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let [rate] = numbers(args);
        out[0] = PoissonCount::draw([if self.by_log { rate.exp() } else { rate }], rng);
    }

    fn draw_batch(&self, batch: &Batch, out: &mut [f64], rng: &mut Generator) {
        let mut rates = batch.args[0].to_vec();
        if self.by_log {
            exp_each(&mut rates);
        }
        PoissonCount::fill([&rates], out, rng);
    }

    fn moments(&self, args: &[f64]) -> Option<[f64; 2]> {
        Some([if self.by_log { args[0].exp() } else { args[0] }; 2])
    }

    fn log_chance_of_zero(&self, args: &[f64]) -> Option<f64> {
        self.moments(args).map(|[rate, _]| -rate)
    }

    fn has_unimodal_likelihood(&self) -> bool {
        true
    }
}
