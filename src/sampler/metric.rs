//! The user's choice of metric.

use super::{Findings, Gaussian, Tuning};
use crate::error::{Error, Result, require_positive};
use crate::math::matrix::Matrix;
use crate::memory::require_room;

/// The largest dimension at which the whole covariance goes into a [`Tuning`].
const REPORTED_COVARIANCE: usize = 200;

/// The shape that a sampler takes the target to have, in unconstrained space. Step sizes and
/// slice widths are multiples of it. For Hamiltonian samplers it is the inverse mass matrix.
///
/// The default is `Learnt`, or `Unit` if you fix the step size or width, so that your number
/// means what it says.
///
/// ```
/// use ergodic::prelude::*;
///
/// let wide = density(2, |x| -0.5 * (x[0] * x[0] + x[1] * x[1] / 100.0));
/// let sampler = RandomWalk::new().metric(Metric::Scales(vec![1.0, 10.0])).step_size(1.7);
/// let chain = sampler.on(&wide).seed(1).run()?;
/// assert!((chain.summary()["x[1]"].sd - 10.0).abs() < 1.5);
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Metric {
    /// Learnt in warm-up, with as many correlations as are worth their cost.
    Learnt,
    /// Learnt in warm-up, as one scale for each coordinate.
    LearntDiagonal,
    /// The identity.
    Unit,
    /// These standard deviations.
    Scales(Vec<f64>),
    /// This covariance matrix, row by row.
    Covariance(Vec<f64>),
}

impl Metric {
    /// The metric in force, given the user's choice of metric and of step.
    pub(crate) fn chosen(metric: &Option<Self>, step: Option<f64>) -> &Self {
        match (metric, step) {
            (Some(metric), _) => metric,
            (None, Some(_)) => &Self::Unit,
            (None, None) => &Self::Learnt,
        }
    }

    pub(crate) fn is_learnt(&self) -> bool {
        matches!(self, Self::Learnt | Self::LearntDiagonal)
    }

    /// What the search has found, if this metric may begin from it.
    pub(crate) fn adopted<'f>(&self, findings: &'f Findings) -> Option<&'f Gaussian> {
        let approximation = findings.approximation()?;
        match self {
            Self::Learnt => Some(approximation),
            Self::LearntDiagonal if approximation.preconditioner().is_none() => Some(approximation),
            _ => None,
        }
    }

    /// The approximation to begin with.
    pub(crate) fn gaussian(&self, dimension: usize) -> Result<Gaussian> {
        let require_length = |given: usize, needed: usize| {
            if given == needed {
                return Ok(());
            }
            let remedy =
                format!("give {needed} numbers, for {dimension} unconstrained coordinates");
            Err(Error::invalid("the length of the metric", given, remedy))
        };
        match self {
            Self::Learnt | Self::LearntDiagonal | Self::Unit => {
                Ok(Gaussian::diagonal(&vec![1.0; dimension]))
            }
            Self::Scales(scales) => {
                require_length(scales.len(), dimension)?;
                for &scale in scales {
                    require_positive("a scale of the metric", scale)?;
                }
                Ok(Gaussian::diagonal(scales))
            }
            Self::Covariance(entries) => {
                require_length(entries.len(), dimension.saturating_mul(dimension))?;
                // Its factor and their copies, for the pilots and the usual four chains.
                let job = format_args!("a dense metric of {dimension} coordinates");
                require_room(12 * entries.len(), job, "use `Metric::Learnt` or `Metric::Scales`")?;
                let matrix = Matrix { columns: dimension, entries: entries.clone() };
                let symmetric = (0..dimension).all(|i| {
                    (0..i).all(|j| {
                        let size = (matrix[(i, i)] * matrix[(j, j)]).sqrt();
                        (matrix[(i, j)] - matrix[(j, i)]).abs() <= 1e-8 * size
                    })
                });
                if symmetric && let Some(gaussian) = Gaussian::dense(&matrix) {
                    return Ok(gaussian);
                }
                let value = "not symmetric and positive definite";
                Err(Error::invalid("the metric", value, "give a covariance matrix"))
            }
        }
    }
}

impl Tuning {
    /// The report of a sampler that uses this metric.
    pub(super) fn of_metric(method: &str, metric: &Gaussian) -> Self {
        let form = metric.preconditioner().map(|preconditioner| preconditioner.form());
        let tuning = Self::new(format!("{method}, {} metric", form.unwrap_or("diagonal")));
        let tuning = tuning.with("scales", metric.spreads());
        if form.is_some() && metric.dimension <= REPORTED_COVARIANCE {
            tuning.with("covariance", metric.axes().gram().entries)
        } else {
            tuning
        }
    }
}
