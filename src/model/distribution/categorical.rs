//! The categorical distribution, by probabilities or by logits.

use super::family::*;
use super::variates::fill_uniform;
use crate::math::elementary::exp_each;
use crate::math::vector::largest;

/// An index from 0 with these probabilities: one vector, or a matrix with a row for each draw.
///
/// For a regression use [`categorical_logit`].
pub fn categorical<'m>(probabilities: impl Into<Operand<'m>>) -> Distribution<'m> {
    Distribution::new(Categorical { by_logit: false }, [probabilities.into()])
}

/// An index from 0 with probabilities proportional to exp(`logits`): one vector, or a matrix with a
/// row for each draw. It is the likelihood of a multinomial logistic regression.
///
/// The logits must be finite. To rule a class out by −∞, give `logits.softmax()` to [`categorical`].
///
/// ```
/// use ergodic::prelude::*;
///
/// let model = Model::build(|m| {
///     let slopes = m.params("slopes", 3, normal(0.0, 1.0));
///     let income = m.data([-1.5, -1.0, -0.2, 0.1, 0.9, 1.6]).reshape((6, 1));
///     m.observe("choice", [0, 0, 1, 1, 2, 2], categorical_logit(income * slopes));
/// })?;
/// let means = sample(&model).seed(1).run()?.eap();
/// assert!(means["slopes[0]"] < means["slopes[2]"]);
/// # Ok::<(), ergodic::Error>(())
/// ```
pub fn categorical_logit<'m>(logits: impl Into<Operand<'m>>) -> Distribution<'m> {
    Distribution::new(Categorical { by_logit: true }, [logits.into()])
}

struct Categorical {
    by_logit: bool,
}

impl Categorical {
    /// Draws classes, given one row of the argument for all, or one for each.
    fn fill(&self, rows: &[f64], width: usize, out: &mut [f64], rng: &mut Generator) {
        let mut weights = rows.to_vec();
        if self.by_logit {
            for row in weights.chunks_exact_mut(width) {
                let top = largest(row);
                for logit in row {
                    *logit -= top;
                }
            }
            exp_each(&mut weights);
        }
        for row in weights.chunks_exact_mut(width) {
            for k in 1..width {
                row[k] += row[k - 1];
            }
        }
        fill_uniform(out, rng);
        for (out, sums) in out.iter_mut().zip(weights.chunks_exact(width).cycle()) {
            // The level is above 0 and at most the total, so no class of weight 0 is picked.
            let level = *out * sums[width - 1];
            *out = sums.partition_point(|&sum| sum < level) as f64;
        }
    }
}

impl Family for Categorical {
    fn name(&self) -> String {
        if self.by_logit { "categorical_logit" } else { "categorical" }.into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        if self.by_logit {
            vec![("logits", Domain::RealVector)]
        } else {
            vec![("probabilities", Domain::Simplex)]
        }
    }

    fn support<'m>(&self, args: &[Expr<'m>]) -> Support<'m> {
        Support::counts_to(args[0].shape().width() - 1)
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let logarithms = if self.by_logit { args[0].log_softmax() } else { args[0].ln() };
        let (rows, width) = (args[0].shape().rows(), args[0].shape().width());
        // In a mixture x can be outside the support, and must still pick something.
        let mut place = x.max(0.0).min(width - 1);
        if rows > 1 {
            place += (0..rows).map(|row| row * width).collect::<Vec<_>>();
        }
        logarithms.take(place)
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        self.fill(args[0], args[0].len(), out, rng);
    }

    fn draw_batch(&self, batch: &Batch, out: &mut [f64], rng: &mut Generator) {
        self.fill(batch.args[0], batch.widths[0], out, rng);
    }

    fn has_unimodal_likelihood(&self) -> bool {
        true
    }
}
