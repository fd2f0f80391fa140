//! The improper flat priors.

use super::family::*;

/// A constant density on all real numbers. It is improper, so the data must pin the parameter
/// down, and prior draws and evidence are refused.
pub fn flat<'m>() -> Distribution<'m> {
    Distribution::new(Flat { positive: false }, [])
}

/// A constant density on the positive numbers; improper, like [`flat`].
pub fn half_flat<'m>() -> Distribution<'m> {
    Distribution::new(Flat { positive: true }, [])
}

struct Flat {
    positive: bool,
}

impl Family for Flat {
    fn name(&self) -> String {
        if self.positive { "half_flat" } else { "flat" }.into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![]
    }

    fn support<'m>(&self, _args: &[Expr<'m>]) -> Support<'m> {
        if self.positive { Support::positive(true) } else { Support::real() }
    }

    fn log_density<'m>(&self, x: Expr<'m>, _args: &[Expr<'m>]) -> Expr<'m> {
        x.lift(0.0)
    }

    fn draw(&self, _args: &[&[f64]], out: &mut [f64], _rng: &mut Generator) {
        out.fill(f64::NAN);
    }

    fn is_proper(&self) -> bool {
        false
    }
}
