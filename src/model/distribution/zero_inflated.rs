//! The mixture of a distribution with the value 0.

use std::sync::Arc;

use super::family::*;
use super::variates;

impl<'m> Distribution<'m> {
    /// 0 with this probability, and otherwise a draw from the distribution.
    ///
    /// A continuous distribution gives no zeros of its own, which makes this a hurdle model. So
    /// does a count that is first [`truncated`](Self::truncated) at 1.
    pub fn zero_inflated(self, probability: impl Into<Operand<'m>>) -> Self {
        Self::compound(vec![probability.into()], [self], |mut inner| {
            ZeroInflated(inner.remove(0).0)
        })
    }
}

struct ZeroInflated(Arc<dyn Family>);

impl Family for ZeroInflated {
    fn name(&self) -> String {
        format!("zero-inflated {}", self.0.name())
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        [vec![("probability of zero", Domain::Probability)], self.0.arguments()].concat()
    }

    fn support<'m>(&self, args: &[Expr<'m>]) -> Support<'m> {
        let inner = self.0.support(&args[1..]);
        let [lower, upper] = inner.bounds(args[0]);
        let set = if inner.set == Set::Real { Set::Mixed } else { inner.set };
        let closed =
            [inner.closed[0] || lower.ge(0.0).is(1.0), inner.closed[1] || upper.le(0.0).is(1.0)];
        Support { closed, ..Support::new(set, lower.min(0.0), upper.max(0.0)) }
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let (extra, inner) = (args[0].ln(), &args[1..]);
        let ordinary = args[0].ln_one_minus() + self.0.guarded_log_density(x, inner);
        match self.0.support(inner).set {
            Set::Integer => x.equals(0.0).select(extra.log_add_exp(ordinary), ordinary),
            Set::Real => x.equals(0.0).select(extra, ordinary),
            _ => x.fail(format!(
                "{} cannot be zero-inflated: give counts or real numbers",
                self.0.name()
            )),
        }
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        if variates::uniform(rng) < args[0][0] {
            out[0] = 0.0;
        } else {
            self.0.draw(&args[1..], out, rng);
        }
    }

    fn draw_batch(&self, batch: &Batch, out: &mut [f64], rng: &mut Generator) {
        self.0.draw_batch(&batch.after(1), out, rng);
        let mut shares = vec![0.0; out.len()];
        variates::fill_uniform(&mut shares, rng);
        for (draw, (out, share)) in out.iter_mut().zip(shares).enumerate() {
            *out = if share < batch.number(0, draw) { 0.0 } else { *out };
        }
    }

    fn moments(&self, args: &[f64]) -> Option<[f64; 2]> {
        Some(with_zeros(self.0.moments(&args[1..])?, 1.0 - args[0]))
    }
}
