//! The absolute value of a distribution that is symmetric about 0.

use std::f64::consts::LN_2;

use super::family::*;
use super::normal::Normal;
use super::student_t::StudentT;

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

struct Half<F>(F);

impl<F: Family> Family for Half<F> {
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
        Some([above.min(0.0).ln_one_minus_exp(), above])
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        self.0.draw(args, out, rng);
        out[0] = out[0].abs();
    }
}
