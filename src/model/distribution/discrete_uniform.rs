//! The uniform distribution on a range of whole numbers.

use rand::RngExt;

use super::family::*;

/// Each whole number from `least` to `most`, both included, with equal probability.
pub fn discrete_uniform<'m>(
    least: impl Into<Operand<'m>>,
    most: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    Distribution::new(DiscreteUniform, [least.into(), most.into()])
}

struct DiscreteUniform;

impl Family for DiscreteUniform {
    fn name(&self) -> String {
        "discrete_uniform".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![("least", Domain::Integer), ("most", Domain::Integer)]
    }

    fn support<'m>(&self, args: &[Expr<'m>]) -> Support<'m> {
        let [least, most] = named(args);
        Support::new(Set::Integer, least, most)
    }

    fn log_density<'m>(&self, _x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [least, most] = named(args);
        least.le(most).require("the range of discrete_uniform is empty: put the least value first")
            - (most - least + 1.0).ln()
    }

    fn log_tails<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Option<[Expr<'m>; 2]> {
        let [least, most] = named(args);
        Some([x - least + 1.0, most - x].map(|count| count.ln() - (most - least + 1.0).ln()))
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let [least, most] = numbers(args);
        out[0] = if least <= most {
            rng.random_range(least as i64..=most as i64) as f64
        } else {
            f64::NAN
        };
    }
}
