//! The log-normal distribution.

use super::family::*;
use super::normal::Normal;
use super::variates;
use crate::math::elementary::exp_each;

/// The distribution of eˣ, where x is normal with this mean and standard deviation.
pub fn log_normal<'m>(
    log_mean: impl Into<Operand<'m>>,
    log_scale: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    Distribution::new(LogNormal, [log_mean.into(), log_scale.into()])
}

struct LogNormal;

impl Family for LogNormal {
    fn name(&self) -> String {
        "log_normal".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![("log mean", Domain::Real), ("log scale", Domain::Positive)]
    }

    fn support<'m>(&self, _args: &[Expr<'m>]) -> Support<'m> {
        Support::positive(false)
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        Normal.log_density(x.ln(), args) - x.ln()
    }

    fn log_tails<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Option<[Expr<'m>; 2]> {
        Normal.log_tails(x.ln(), args)
    }

    fn with_predictor<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Vec<Expr<'m>> {
        with_residual(x.ln(), args)
    }

    fn rescaled<'m>(&self, range: [Expr<'m>; 2], args: &[Expr<'m>]) -> Option<Rescaled<'m>> {
        let normal = Normal.rescaled(range.map(|end| end.max(0.0).ln()), args)?;
        Some(Rescaled {
            log_density: Box::new(move |x| (normal.log_density)(x.ln()) - x.ln()),
            log_tails: Box::new(move |x| (normal.log_tails)(x.ln())),
            log_total: normal.log_total,
        })
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        Normal.draw(args, out, rng);
        out[0] = variates::positive(out[0].exp());
    }

    fn draw_batch(&self, batch: &Batch, out: &mut [f64], rng: &mut Generator) {
        Normal.draw_batch(batch, out, rng);
        exp_each(out);
        for out in out {
            *out = variates::positive(*out);
        }
    }

    fn moments(&self, args: &[f64]) -> Option<[f64; 2]> {
        let [log_mean, log_scale] = named(args);
        let mean = (log_mean + 0.5 * log_scale * log_scale).exp();
        Some([mean, mean * mean * (log_scale * log_scale).exp_m1()])
    }

    fn has_unimodal_likelihood(&self) -> bool {
        true
    }
}
