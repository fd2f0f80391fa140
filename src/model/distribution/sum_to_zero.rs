//! Normal effects that sum to zero.

use super::family::*;
use super::gaps::Contrasts;
use super::variates;
use crate::math::special::LN_SQRT_TAU;
use crate::model::kernel;

/// A vector of `len` normal numbers about 0, given that they sum to 0. An intercept beside them is
/// then their groups' mean, and the data can tell the two apart.
///
/// Each has the standard deviation `scale` · √(1 − 1/`len`).
///
/// ```
/// use ergodic::prelude::*;
///
/// let model = Model::build(|m| {
///     let level = m.param("mean", flat()) + m.param("shift", sum_to_zero_normal(3, 10.0));
///     m.observe("y", [4.0, 5.0, 9.0], normal(level, 0.1));
/// })?;
/// assert!((sample(&model).seed(1).run()?.eap()["shift[2]"] - 3.0).abs() < 0.02);
/// # Ok::<(), ergodic::Error>(())
/// ```
pub fn sum_to_zero_normal<'m>(len: usize, scale: impl Into<Operand<'m>>) -> Distribution<'m> {
    Distribution::new(SumToZero(len.max(1)), [scale.into()]).at_least(len, 1)
}

struct SumToZero(usize);

impl Family for SumToZero {
    fn name(&self) -> String {
        "sum_to_zero_normal".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![("scale", Domain::Positive)]
    }

    fn support<'m>(&self, _: &[Expr<'m>]) -> Support<'m> {
        Support { set: Set::SumToZero(self.0), ..Support::real() }
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let ([scale], len) = (named(args), self.0 as f64);
        let exponents = Expr::apply(&kernel::GAUSSIAN, &[x, x.lift(0.0), 1.0 / along_rows(scale)]);
        exponents.row_sums() - (len - 1.0) * (scale.ln() + LN_SQRT_TAU) + 0.5 * len.ln()
    }

    fn joint_normal<'m>(&self, args: &[Expr<'m>], gaps: &[usize]) -> Option<JointNormal<'m>> {
        // The last gap is minus the sum of the other elements.
        let (len, closing) = (self.0, *gaps.last()?);
        let others = || (0..len).filter(|&k| k != closing);
        let terms = others().enumerate().chain(others().map(|k| (len - 1, k))).collect();
        Some(JointNormal::Contrasts(Contrasts::about_zero(
            terms,
            vec![1.0; 2 * (len - 1)],
            vec![1.0; len],
            args[0],
        )))
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        out.fill_with(|| args[0][0] * variates::normal(rng));
        let mean = out.iter().sum::<f64>() / out.len() as f64;
        out.iter_mut().for_each(|x| *x -= mean);
    }
}
