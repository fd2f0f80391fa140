//! The categorical distribution.

use super::family::*;

use crate::math::variates::pick;

/// An index from 0 with these probabilities: one vector, or a matrix with a row for each draw.
///
/// For a regression pass `scores.softmax()`, whose logarithm is worked from the scores.
pub fn categorical<'m>(probabilities: impl Into<Operand<'m>>) -> Distribution<'m> {
    Distribution::new(Categorical, [probabilities.into()])
}

struct Categorical;

impl Family for Categorical {
    fn name(&self) -> String {
        "categorical".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![("probabilities", Domain::Simplex)]
    }

    fn support<'m>(&self, args: &[Expr<'m>]) -> Support<'m> {
        let [probabilities] = named(args);
        Support::counts_to(probabilities.shape().width() - 1)
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [probabilities] = named(args);
        let (rows, width) = (probabilities.shape().rows(), probabilities.shape().width());
        // In a mixture x can be outside the support, and must still pick something.
        let mut place = x.max(0.0).min(width - 1);
        if rows > 1 {
            place += (0..rows).map(|row| row * width).collect::<Vec<_>>();
        }
        probabilities.ln().take(place)
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        out[0] = pick(args[0].iter().copied(), rng).unwrap_or(0) as f64;
    }

    fn has_unimodal_likelihood(&self) -> bool {
        true
    }
}
