//! The ordered logistic distribution.

use super::family::*;
use super::variates;
use crate::math::elementary::ln_each;

/// The number of `cutpoints` that lie below `predictor` plus logistic noise: a grade from 0 to
/// their count. Give the cutpoints a `sorted` or `ordered` prior.
pub fn ordered_logistic<'m>(
    predictor: impl Into<Operand<'m>>,
    cutpoints: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    Distribution::new(OrderedLogistic, [predictor.into(), cutpoints.into()])
}

/// The grade of a latent value.
pub(super) fn grade_of(latent: f64, cutpoints: &[f64]) -> f64 {
    cutpoints.partition_point(|&cutpoint| cutpoint < latent) as f64
}

/// Replaces the noise of each draw by its grade.
pub(super) fn noise_to_grades(batch: &Batch, noise: &mut [f64]) {
    for (draw, out) in noise.iter_mut().enumerate() {
        *out = grade_of(batch.number(0, draw) + *out, batch.args[1]);
    }
}

struct OrderedLogistic;

impl Family for OrderedLogistic {
    fn name(&self) -> String {
        "ordered_logistic".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![("predictor", Domain::Real), ("cutpoints", Domain::Increasing)]
    }

    fn support<'m>(&self, args: &[Expr<'m>]) -> Support<'m> {
        let [_, cutpoints] = named(args);
        Support::counts_to(cutpoints.len())
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [predictor, cutpoints] = named(args);
        let count = cutpoints.len();
        let below = x.tracer.join(&[x.lift(f64::NEG_INFINITY), cutpoints], (count + 1).into());
        let above = x.tracer.join(&[cutpoints, x.lift(f64::INFINITY)], (count + 1).into());
        let grade = x.max(0.0).min(count);
        // logistic(b) − logistic(a) = logistic(b)·logistic(−a)·(1 − e^(a − b)), with no cancellation.
        (below - above).ln_one_minus_exp().take(grade)
            - (predictor - above.take(grade)).softplus()
            - (below.take(grade) - predictor).softplus()
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let latent = args[0][0] + (variates::exponential(rng) / variates::exponential(rng)).ln();
        out[0] = grade_of(latent, args[1]);
    }

    fn draw_batch(&self, batch: &Batch, out: &mut [f64], rng: &mut Generator) {
        variates::fill_uniform(out, rng);
        for out in out.iter_mut() {
            *out /= 1.0 - *out;
        }
        ln_each(out);
        noise_to_grades(batch, out);
    }

    fn has_unimodal_likelihood(&self) -> bool {
        true
    }
}
