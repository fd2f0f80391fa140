//! The posterior mean with less Monte Carlo error, from the gradient at each draw.

use super::{Chain, Named};
use crate::control;
use crate::control::Task;
use crate::density::LogDensity;
use crate::diagnostics::Verdict;
use crate::geometry::jumps::has_jump;
use crate::math::matrix::Matrix;
use crate::sampler::{Point, Target};
use crate::stats::{self, controls};
use crate::{Error, Estimate, Result};

/// The cost grows with the square of the dimension for each draw.
const LARGEST_DIMENSION: usize = 1000;
const FOLDS: usize = 4;
/// About this many draws are pushed outwards, to look for a wall that no draw has met.
const PROBES: usize = 200;
/// The most segments across the draws that are searched for a jump.
const SEGMENTS: usize = 32;

fn refuse<T>(reason: impl Into<String>) -> Result<T> {
    Err(Error::NoControlVariates { reason: reason.into() })
}

impl Chain {
    /// The posterior mean of each quantity with far less Monte Carlo error than [`eap`](Self::eap)
    /// has, and its standard error. It costs one more gradient for each draw.
    ///
    /// Functions of the gradient whose mean is known to be zero are fitted to each quantity and
    /// subtracted from it. The closer the posterior is to Gaussian, the more is gained.
    ///
    /// It returns [`Error::NoControlVariates`] where the estimate would be wrong: if a parameter
    /// is an integer, the run has not converged, the density has a hard wall or a jump that is
    /// not a declared constraint, or the gradient does not fit the draws. It also needs 14 draws
    /// for each of at most 1000 parameters.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let gamma = density_with_gradient(Parameters::new().positive("x"), |x, gradient| {
    ///     gradient[0] = 2.0 / x[0] - 1.0;
    ///     2.0 * x[0].ln() - x[0]
    /// });
    /// let chain = sample(&gamma).seed(1).run()?;
    /// assert!((chain.variance_reduced_eap(&gamma)?["x"].value - 3.0).abs() < 1e-6);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn variance_reduced_eap(
        &self,
        target: &(impl LogDensity + Clone),
    ) -> Result<Named<Estimate>> {
        control::long_call(|| self.controlled_means(&mut target.clone()))
    }

    fn controlled_means(&self, density: &mut dyn LogDensity) -> Result<Named<Estimate>> {
        let count = self.total_draws();
        // Contiguous quarters are whole chains if there are four, and else nearly as independent.
        let folds: Vec<_> =
            (0..FOLDS).map(|fold| fold * count / FOLDS..(fold + 1) * count / FOLDS).collect();
        let training = count - count.div_ceil(FOLDS);
        self.check_controls_apply(density, training)?;
        let (positions, scores) = self.gradients(density)?;
        let degenerate =
            || Error::NoControlVariates { reason: "the draws do not span every direction".into() };
        let controls = controls::controls(positions, &scores, training).ok_or_else(degenerate)?;
        for control in controls.transpose().rows().skip(1) {
            let Estimate { value, standard_error } = self.mean_of(control);
            if value.abs() > 7.0 * standard_error {
                return refuse(
                    "the gradient does not average to zero over the draws, so it is wrong, the \
                     density has a jump, or the draws are from another target",
                );
            }
        }

        // Centring keeps the digits of a quantity that lies far from zero.
        let means = self.eap();
        let centred = self.map_draws(|draw| {
            draw.iter().zip(means.values()).map(|(x, mean)| x - mean).collect::<Vec<_>>()
        });
        let mut series =
            Matrix { columns: self.quantities.len(), entries: centred.concat().concat() };
        controls::subtract(&controls, &mut series, &folds).ok_or_else(degenerate)?;
        let series = series.transpose();
        let estimates = means.iter().zip(series.rows()).map(|((name, mean), series)| {
            let shift = self.mean_of(series);
            let rounding = 4.0 * f64::EPSILON * (mean.abs() + shift.value.abs());
            let standard_error = shift.standard_error.hypot(rounding);
            (name.to_owned(), Estimate { value: mean + shift.value, standard_error })
        });
        Ok(Named::new(estimates))
    }

    fn check_controls_apply(&self, density: &dyn LogDensity, training: usize) -> Result<()> {
        let parameters = density.parameters();
        parameters.validate()?;
        let (dimension, counts) = (parameters.dimension(), self.counts());
        if let Some(variable) = parameters.first_integer() {
            refuse(format!("`{}` is an integer", variable.name))
        } else if dimension > LARGEST_DIMENSION {
            refuse(format!(
                "there are {dimension} parameters, and the limit is {LARGEST_DIMENSION}"
            ))
        } else if counts.outside_support + counts.not_finite > 0 {
            refuse(
                "the sampler met a hard wall, where the density is not finite; declare it as a constraint",
            )
        } else if !matches!(self.view().verdict(1), Verdict::Converged { .. }) {
            refuse("the run has not converged; take more draws")
        } else if training < controls::DRAWS_PER_CONTROL.0 * dimension {
            let needed =
                (controls::DRAWS_PER_CONTROL.0 * dimension * FOLDS).div_ceil(FOLDS - 1) + 1;
            refuse(format!("{dimension} parameters need {needed} draws in all; take more"))
        } else {
            Ok(())
        }
    }

    /// The unconstrained position and the gradient there, with a row for each draw.
    fn gradients(&self, density: &mut dyn LogDensity) -> Result<(Matrix, Matrix)> {
        let columns = self.parameter_columns(density.parameters())?;
        let (dimension, count) = (density.parameters().dimension(), self.total_draws());
        let mut point = Point::unplaced(density);
        let mut target = Target::new(density, &mut point);
        let (mut positions, mut scores) = (Vec::new(), vec![0.0; dimension * count]);
        let draws =
            self.map_draws(|draw| columns.iter().map(|&column| draw[column]).collect::<Vec<_>>());
        let task = Task::begin("draws", Some(count));
        for (values, score) in draws.iter().flatten().zip(scores.chunks_exact_mut(dimension)) {
            task.add(1);
            target.move_to_values(values, 0.0);
            positions.extend_from_slice(target.point().position());
            let log_density = match target
                .log_density_with_gradient(&positions[positions.len() - dimension..], score)
            {
                Err(Error::NoGradient { .. }) => return refuse("the density has no gradient"),
                other => other?,
            };
            if !(log_density.is_finite() && score.iter().all(|g| g.is_finite())) {
                return refuse(format!(
                    "the density or its gradient is not finite at {}",
                    target.describe()
                ));
            }
        }
        let [positions, scores] =
            [positions, scores].map(|all| Matrix { columns: dimension, entries: all });
        require_continuous(&positions, &mut target)?;
        Ok((positions, scores))
    }

    /// The mean of a value for each draw, in the order of the chains.
    fn mean_of(&self, mut series: &[f64]) -> Estimate {
        let lengths = self.draws_per_chain().into_iter();
        let chains = Vec::from_iter(lengths.filter_map(|length| series.split_off(..length)));
        Estimate {
            value: stats::mean(&chains),
            standard_error: stats::mcse_mean(&chains).unwrap_or(0.0),
        }
    }
}

/// Looks for a wall just beyond the draws or a jump among them. Either can be too slight for the
/// draws to show, and still bias the result by far more than its small error.
fn require_continuous(positions: &Matrix, target: &mut Target) -> Result<()> {
    let (count, mean) = (positions.height(), positions.clone().centre());
    let extreme = |index: usize, sign: f64| {
        let size = |&draw: &usize| sign * positions[(draw, index)];
        (0..count).max_by(|a, b| size(a).total_cmp(&size(b))).unwrap_or(0)
    };
    let extremes = Vec::from_iter((0..mean.len()).map(|k| [extreme(k, -1.0), extreme(k, 1.0)]));
    for draw in (0..count).step_by(count.div_ceil(PROBES)).chain(extremes.concat()) {
        let beyond =
            Vec::from_iter(positions.row(draw).iter().zip(&mean).map(|(x, m)| m + 1.5 * (x - m)));
        let saturated = target.point.counts.saturated;
        if !target.log_density(&beyond)?.is_finite() && target.point.counts.saturated == saturated {
            return refuse(
                "the density has a hard wall just beyond the draws; declare it as a constraint",
            );
        }
    }
    for ends in extremes.iter().step_by(extremes.len().div_ceil(SEGMENTS)) {
        let [from, to] = ends.map(|draw| positions.row(draw));
        if has_jump(from, to, 1e-6, target)? {
            return refuse("the density jumps among the draws");
        }
    }
    Ok(())
}
