//! The multivariate normal distribution.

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
}
