//! The negative binomial distribution.

use super::beta;
use super::binomial::TRIALS;
use super::count_variates::{Count, NegativeBinomialCount};
use super::family::*;

/// Counts with this mean and the variance mean + mean² / dispersion.
///
/// For a regression pass `predictor.exp()` as the mean: its logarithm is then the predictor itself.
pub fn negative_binomial<'m>(
    mean: impl Into<Operand<'m>>,
    dispersion: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    Distribution::new(NegativeBinomial, [mean.into(), dispersion.into()])
}

struct NegativeBinomial;

impl Family for NegativeBinomial {
    fn name(&self) -> String {
        "negative_binomial".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![("mean", Domain::NonNegative), ("dispersion", Domain::Positive)]
    }

    fn support<'m>(&self, _args: &[Expr<'m>]) -> Support<'m> {
        Support::counts_to(f64::INFINITY)
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [mean, dispersion] = named(&self.with_predictor(x, args));
        let sequence = Expr::apply(&TRIALS, &[x, dispersion, mean.ln() - dispersion.ln()]);
        sequence + dispersion.ln_rising(x) - (x + 1.0).lgamma()
    }

    fn log_tails<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Option<[Expr<'m>; 2]> {
        let [mean, dispersion] = named(&self.with_predictor(x, args));
        Some(beta::log_tails(dispersion, x + 1.0, dispersion.ln() - mean.ln()))
    }

    fn with_predictor<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Vec<Expr<'m>> {
        let [mean, dispersion] = named(args);
        // The log odds would move with the dispersion, while the data fix the mean.
        vec![mean.marked_by_logarithm(x.lift(0.0), x.lift(1.0)), dispersion]
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        out[0] = NegativeBinomialCount::draw(numbers(args), rng);
    }

    fn draw_batch(&self, batch: &Batch, out: &mut [f64], rng: &mut Generator) {
        NegativeBinomialCount::fill(named(batch.args), out, rng);
    }

    fn moments(&self, args: &[f64]) -> Option<[f64; 2]> {
        let [mean, dispersion] = named(args);
        Some([mean, mean + mean * mean / dispersion])
    }

    fn log_chance_of_zero(&self, args: &[f64]) -> Option<f64> {
        let [mean, dispersion] = named(args);
        Some(-dispersion * (mean / dispersion).ln_1p())
    }

    fn has_unimodal_likelihood(&self) -> bool {
        true
    }
}
