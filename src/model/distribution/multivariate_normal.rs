//! The multivariate normal distribution.

use std::any::Any;

use super::family::*;
use super::gaps::columns;
use super::variates;
use crate::math::cholesky::cholesky;
use crate::math::special::LN_SQRT_TAU;
use crate::math::vector::dot;
use crate::model::parts::KroneckerNormal;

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

/// The log density of each known element of one draw given the others, from the data and the arguments.
type Conditionals = for<'m> fn(Expr<'m>, &[Expr<'m>]) -> Expr<'m>;

/// They follow from the precision matrix (Sundararajan and Keerthi, 2001), if this family is ours.
pub(in crate::model) fn conditionals(family: &dyn Family) -> Option<Conditionals> {
    if (family as &dyn Any).is::<KroneckerNormal>() {
        return Some(|x, args| {
            if known_places(x).len() == x.len() {
                return KroneckerNormal::conditionals(x, args);
            }
            MultivariateNormal { factored: false }
                .each_given_others(x, &KroneckerNormal::dense(args))
        });
    }
    Some(match (family as &dyn Any).downcast_ref::<MultivariateNormal>()?.factored {
        true => |x, args| MultivariateNormal { factored: true }.each_given_others(x, args),
        false => |x, args| MultivariateNormal { factored: false }.each_given_others(x, args),
    })
}

/// For one draw of a family that has [`conditionals`]: the log density of each known element given those before it,
/// and the places of those elements.
pub(in crate::model) fn each_given_earlier<'m>(
    family: &dyn Family,
    x: Expr<'m>,
    args: &[Expr<'m>],
) -> Option<(Expr<'m>, Vec<usize>)> {
    let (known, offsets, factor) = if (family as &dyn Any).is::<KroneckerNormal>() {
        MultivariateNormal { factored: false }.known_part(x, &KroneckerNormal::dense(args))
    } else {
        (family as &dyn Any).downcast_ref::<MultivariateNormal>()?.known_part(x, args)
    };
    let densities =
        -0.5 * factor.solve_rows(offsets).square() - factor.diagonal().ln() - LN_SQRT_TAU;
    Some((densities, known))
}

fn known_places(x: Expr) -> Vec<usize> {
    let values = x.constant();
    (0..x.len()).filter(|&k| values.as_ref().is_none_or(|values| !values[k].is_nan())).collect()
}

/// Some rows and columns of a matrix.
pub(super) fn block<'m>(matrix: Expr<'m>, rows: &[usize], columns: &[usize]) -> Expr<'m> {
    let (width, count) = (matrix.shape().width(), columns.len());
    matrix.pick((rows.len(), count).into(), |k| rows[k / count] * width + columns[k % count])
}

/// Each element's share of the exponent, if this family is ours.
pub(super) fn pieces<'m>(
    family: &dyn Family,
    x: Expr<'m>,
    args: &[Expr<'m>],
) -> Option<Vec<Expr<'m>>> {
    let factor = (family as &dyn Any).downcast_ref::<MultivariateNormal>()?.factor(args[1]);
    let gap = x - args[0];
    let identity = x.lift(vec![1.0; gap.shape().width()]).diagonal();
    let pull = factor.solve_rows(gap).dot(factor.solve_rows(identity).transpose());
    Some(vec![-0.5 * gap * pull])
}

pub(super) struct MultivariateNormal {
    pub factored: bool,
}

impl MultivariateNormal {
    fn factor<'m>(&self, matrix: Expr<'m>) -> Expr<'m> {
        if self.factored { matrix } else { matrix.cholesky() }
    }

    fn covariance<'m>(&self, matrix: Expr<'m>) -> Expr<'m> {
        if self.factored { matrix.dot(matrix.transpose()) } else { matrix }
    }

    /// The places of the known elements of one draw, their offsets from the mean, and the factor of their covariance.
    fn known_part<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> (Vec<usize>, Expr<'m>, Expr<'m>) {
        let ([mean, matrix], known) = (named(args), known_places(x));
        let factor = if known.len() == x.len() {
            self.factor(matrix)
        } else {
            block(self.covariance(matrix), &known, &known).cholesky()
        };
        let offsets = columns(x, &known) - columns(mean, &known);
        (known, offsets, factor)
    }

    fn each_given_others<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let (known, offsets, factor) = self.known_part(x, args);
        let root = factor.solve_rows(x.lift(vec![1.0; known.len()]).diagonal());
        let (precision, pull) = (root.square().row_sums(), root.dot(factor.solve_rows(offsets)));
        0.5 * (precision.ln() - pull.square() / precision) - LN_SQRT_TAU
    }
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
        let factor = self.factor(matrix);
        let z = factor.solve_rows(x - mean);
        -0.5 * z.square().row_sums() - (factor.diagonal().ln() + LN_SQRT_TAU).sum()
    }

    fn joint_normal<'m>(&self, args: &[Expr<'m>], _: &[usize]) -> Option<JointNormal<'m>> {
        let [mean, matrix] = named(args);
        Some(JointNormal::Covariance { mean, matrix: self.covariance(matrix) })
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
