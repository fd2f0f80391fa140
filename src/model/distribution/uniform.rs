//! The uniform distribution.

use super::family::*;
use super::variates;

/// The uniform distribution between two finite bounds, which may depend on earlier parameters.
pub fn uniform<'m>(
    lower: impl Into<Operand<'m>>,
    upper: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    Distribution::new(Uniform, [lower.into(), upper.into()])
}

struct Uniform;

impl Family for Uniform {
    fn name(&self) -> String {
        "uniform".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![("lower", Domain::Real), ("upper", Domain::Real)]
    }

    fn support<'m>(&self, args: &[Expr<'m>]) -> Support<'m> {
        let [lower, upper] = named(args);
        Support::new(Set::Real, lower, upper)
    }

    fn log_density<'m>(&self, _x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [lower, upper] = named(args);
        lower.lt(upper).require("the bounds of uniform leave no room: put the lower first")
            - (upper - lower).ln()
    }

    fn log_tails<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Option<[Expr<'m>; 2]> {
        let [lower, upper] = named(args);
        Some([x - lower, upper - x].map(|length| length.ln() - (upper - lower).ln()))
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let [lower, upper] = numbers(args);
        let x = lower + (upper - lower) * variates::uniform(rng);
        out[0] = if lower < upper { x.min(upper) } else { f64::NAN };
    }
}
