//! The multivariate normal distribution.

use std::any::Any;

use super::family::*;
use super::variates;
use crate::math::cholesky::cholesky;
use crate::math::special::LN_SQRT_TAU;
use crate::math::vector::dot;

/// The normal distribution of a vector, by its covariance matrix. The mean is one vector, or a
/// matrix with a row for each draw.
pub fn multivariate_normal<'m>(
    mean: impl Into<Operand<'m>>,
    covariance: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    Distribution::new(MultivariateNormal { factored: false }, [mean.into(), covariance.into()])
}

/// [`multivariate_normal`] by the lower Cholesky factor of its covariance.
///
/// For standard deviations `scales` and the factor `l` of a correlation matrix, that is
/// `scales.diagonal().dot(l)`.
pub fn multivariate_normal_cholesky<'m>(
    mean: impl Into<Operand<'m>>,
    factor: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    Distribution::new(MultivariateNormal { factored: true }, [mean.into(), factor.into()])
}

/// The log density of each element of one draw given the others, from the draw and the arguments.
type Conditionals = for<'m> fn(Expr<'m>, &[Expr<'m>]) -> Expr<'m>;

/// They follow from the precision matrix (Sundararajan and Keerthi, 2001), if this family is ours.
pub(in crate::model) fn conditionals(family: &dyn Family) -> Option<Conditionals> {
    fn given_factor<'m>(gap: Expr<'m>, factor: Expr<'m>) -> Expr<'m> {
        let (size, ones) = (gap.len(), gap.lift(vec![1.0; gap.len()]));
        let root = factor.solve_rows(ones.diagonal());
        let (precision, pull) =
            (root.square().row_sums(), root.dot(factor.solve_rows(gap.reshape(size))));
        0.5 * (precision.ln() - pull.square() / precision) - LN_SQRT_TAU
    }
    Some(match (family as &dyn Any).downcast_ref::<MultivariateNormal>()?.factored {
        true => |x, args| given_factor(x - args[0], args[1]),
        false => |x, args| given_factor(x - args[0], args[1].cholesky()),
    })
}

/// Each element's share of the exponent, if this family is ours.
pub(super) fn pieces<'m>(
    family: &dyn Family,
    x: Expr<'m>,
    args: &[Expr<'m>],
) -> Option<Vec<Expr<'m>>> {
    let factored = (family as &dyn Any).downcast_ref::<MultivariateNormal>()?.factored;
    let factor = if factored { args[1] } else { args[1].cholesky() };
    let gap = x - args[0];
    let identity = x.lift(vec![1.0; gap.shape().width()]).diagonal();
    let pull = factor.solve_rows(gap).dot(factor.solve_rows(identity).transpose());
    Some(vec![-0.5 * gap * pull])
}

struct MultivariateNormal {
    factored: bool,
}

impl Family for MultivariateNormal {
    fn name(&self) -> String {
        if self.factored { "multivariate_normal_cholesky" } else { "multivariate_normal" }.into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        let matrix = if self.factored {
            ("factor", Domain::CholeskyFactor)
        } else {
            ("covariance", Domain::Covariance)
        };
        vec![("mean", Domain::RealVector), matrix]
    }

    fn support<'m>(&self, args: &[Expr<'m>]) -> Support<'m> {
        let [mean] = named(args);
        Support { set: Set::Vector(mean.shape().width()), ..Support::real() }
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [mean, matrix] = named(args);
        let factor = if self.factored { matrix } else { matrix.cholesky() };
        let z = factor.solve_rows(x - mean);
        -0.5 * z.square().row_sums() - (factor.diagonal().ln() + LN_SQRT_TAU).sum()
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let (mean, mut factor) = (args[0], args[1].to_vec());
        if !self.factored {
            cholesky(args[1], out.len(), &mut factor);
        }
        out.fill_with(|| variates::normal(rng));
        for (i, row) in factor.chunks(mean.len()).enumerate().rev() {
            out[i] = mean[i] + dot(&row[..=i], &out[..=i]);
        }
    }

    fn has_unimodal_likelihood(&self) -> bool {
        true
    }
}
