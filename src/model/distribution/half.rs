//! The absolute value of a distribution that is symmetric about 0.

use std::f64::consts::LN_2;

use super::family::*;
use super::mass::above_zero;
use super::normal::Normal;
use super::student_t::StudentT;
use crate::math::elementary::ln_one_minus_exp;
use crate::model::kernel::vectorised;

/// The absolute value of a normal variable with mean 0 and this standard deviation.
pub fn half_normal<'m>(scale: impl Into<Operand<'m>>) -> Distribution<'m> {
    Distribution::new(Half(Normal), [0.0.into(), scale.into()])
}

/// The absolute value of a Student t variable with location 0.
pub fn half_student_t<'m>(
    degrees: impl Into<Operand<'m>>,
    scale: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    Distribution::new(Half(StudentT("student_t")), [degrees.into(), 0.0.into(), scale.into()])
}

/// The absolute value of a Cauchy variable with location 0, whose median is `scale`.
pub fn half_cauchy<'m>(scale: impl Into<Operand<'m>>) -> Distribution<'m> {
    Distribution::new(Half(StudentT("cauchy")), [1.0.into(), 0.0.into(), scale.into()])
}

/// Where the logarithm of the upper tail is above this, its rounding would spoil the lower tail.
const NEAR_ZERO: f64 = -1e-4;

vectorised!(LN_LOWER_TAIL: Other, cost 12, |above, integral| {
    let (zero, limit) = (above.constant(0.0), above.constant(NEAR_ZERO));
    let (value, slope) = ln_one_minus_exp(above);
    let slopes = [limit.if_less(above, zero, slope), limit.if_less(above, above.constant(1.0), zero)];
    (limit.if_less(above, integral, value), slopes)
});

#[derive(Clone)]
struct Half<F>(F);

impl<F: Family + Clone> Family for Half<F> {
    fn name(&self) -> String {
        format!("half_{}", self.0.name())
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        self.0.arguments()
    }

    fn support<'m>(&self, _args: &[Expr<'m>]) -> Support<'m> {
        Support::positive(true)
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        self.0.log_density(x, args) + LN_2
    }

    fn log_tails<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Option<[Expr<'m>; 2]> {
        let above = self.0.log_tails(x, args)?[1] + LN_2;
        // An even density that is nearly flat has its mean at x/√3.
        let integral = x.ln() + self.log_density(x / 3_f64.sqrt(), args);
        Some([above.with(&LN_LOWER_TAIL, integral), above])
    }

    fn rescaled<'m>(
        &self,
        [lower, upper]: [Expr<'m>; 2],
        args: &[Expr<'m>],
    ) -> Option<Rescaled<'m>> {
        let whole = self.0.rescaled([above_zero(lower)?, upper], args)?;
        let (half, args) = (self.clone(), args.to_vec());
        let log_tails = move |x| {
            let [below, _] = (&half as &dyn Family).guarded_log_tails(x, &args);
            [below + whole.log_total, (whole.log_tails)(x)[1] + LN_2]
        };
        Some(Rescaled {
            log_density: Box::new(move |x| (whole.log_density)(x) + LN_2),
            log_tails: Box::new(log_tails),
            log_total: whole.log_total,
        })
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        self.0.draw(args, out, rng);
        out[0] = out[0].abs();
    }
}
