//! The LKJ distribution (Lewandowski, Kurowicka and Joe 2009) on Cholesky factors.
//!
//! The rows are independent. The i elements of row i below the diagonal lie in the unit ball, with
//! density proportional to (1 − r²)^(b − 1), where b = concentration + (size − 1 − i) / 2.

use std::f64::consts::{PI, SQRT_2};

use super::family::*;
use super::variates;

/// The lower Cholesky factor of a `size` × `size` correlation matrix whose density is
/// proportional to its determinant to the power `concentration` − 1. At 1 it is uniform.
pub fn lkj_cholesky<'m>(size: usize, concentration: impl Into<Operand<'m>>) -> Distribution<'m> {
    let fault = (size == 0).then(|| "the size of lkj_cholesky is 0: give at least 1".into());
    Distribution { fault, ..Distribution::new(Lkj { size }, [concentration.into()]) }
}

struct Lkj {
    size: usize,
}

impl Family for Lkj {
    fn name(&self) -> String {
        "lkj_cholesky".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![("concentration", Domain::Positive)]
    }

    fn support<'m>(&self, _args: &[Expr<'m>]) -> Support<'m> {
        Support::new(Set::Correlation(self.size), -1.0, 1.0)
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [concentration] = named(args);
        let half_index = x.lift((0..self.size).map(|i| 0.5 * i as f64).collect::<Vec<_>>());
        let b = concentration + (0.5 * (self.size - 1) as f64 - half_index);
        ((2.0 * b - 2.0) * x.diagonal().ln() + b.ln_rising(half_index) - half_index * PI.ln()).sum()
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let [concentration] = numbers(args);
        out.fill(0.0);
        for (i, row) in out.chunks_mut(self.size).enumerate() {
            let b = concentration + 0.5 * (self.size - 1 - i) as f64;
            row[..i].fill_with(|| variates::normal(rng));
            row[i] = if i == 0 { 1.0 } else { SQRT_2 * (0.5 * variates::ln_gamma(b, rng)).exp() };
            let length = row.iter().map(|x| x * x).sum::<f64>().sqrt();
            row.iter_mut().for_each(|x| *x /= length);
            row[i] = variates::positive(row[i]);
        }
    }
}
