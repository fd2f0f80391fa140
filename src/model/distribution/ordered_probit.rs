//! The ordered probit distribution.

use super::family::*;
use super::ordered_logistic::{grade_of, noise_to_grades};
use super::variates;
use crate::math::normal::ln_between;
use crate::math::variates::fill_normal;
use crate::model::kernel::vectorised;

/// The number of `cutpoints` that lie below `predictor` plus standard normal noise: a grade from 0
/// to their count. Give the cutpoints a `sorted` or `ordered` prior.
///
/// ```
/// use ergodic::prelude::*;
///
/// let model = Model::build(|m| {
///     let slope = m.param("slope", normal(0.0, 2.0));
///     let cutpoints = m.params("cutpoints", 2, normal(0.0, 2.0).sorted());
///     let dose = [-1.5, -1.0, -0.2, 0.1, 0.9, 1.6];
///     m.observe("grade", [0, 0, 1, 1, 2, 2], ordered_probit(slope * dose, cutpoints));
/// })?;
/// assert!(sample(&model).seed(1).run()?.eap()["slope"] > 1.0);
/// # Ok::<(), ergodic::Error>(())
/// ```
pub fn ordered_probit<'m>(
    predictor: impl Into<Operand<'m>>,
    cutpoints: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    Distribution::new(OrderedProbit, [predictor.into(), cutpoints.into()])
}

vectorised!(LN_BETWEEN: Other, cost 24, |mean, lower, upper| ln_between(mean, lower, upper));

struct OrderedProbit;

impl Family for OrderedProbit {
    fn name(&self) -> String {
        "ordered_probit".into()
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
        let by_grade = |first, second| x.tracer.join(&[first, second], (count + 1).into());
        let below = by_grade(x.lift(f64::NEG_INFINITY), cutpoints);
        let above = by_grade(cutpoints, x.lift(f64::INFINITY));
        // Each grade is measured from its middle, or from its only finite end. Whitening then sees a
        // predictor that moves with the cutpoints.
        let first = cutpoints.slice(0..1);
        let last = cutpoints.slice(count - 1..count);
        let middle = 0.5 * (by_grade(first, cutpoints) + by_grade(cutpoints, last));
        let grade = x.max(0.0).min(count);
        let [lower, upper] = [below, above].map(|end| (end - middle).take(grade));
        Expr::apply(&LN_BETWEEN, &[predictor - middle.take(grade), lower, upper])
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let latent = args[0][0] + variates::normal(rng);
        out[0] = grade_of(latent, args[1]);
    }

    fn draw_batch(&self, batch: &Batch, out: &mut [f64], rng: &mut Generator) {
        fill_normal(out, rng);
        noise_to_grades(batch, out);
    }

    fn has_unimodal_likelihood(&self) -> bool {
        true
    }
}
