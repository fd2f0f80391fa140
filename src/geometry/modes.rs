//! The search for modes, by climbing from many starts.

use serde::{Deserialize, Serialize};

use super::Gaussian;
use super::hessian::{curvature, fitting_steps};
use crate::Result;
use crate::density::Target;
use crate::math::matrix::Matrix;
use crate::math::optimise::{Axis, Candidate, climb};
use crate::math::order::sorted_by;

/// A mode's curvature costs the square of the dimension.
const LARGEST_DIMENSION: usize = 100;
const MOST_STARTS: usize = 4000;
const MOST_MODES: usize = 32;
const LONGEST_CLIMB: usize = 200;
/// A mode whose log mass is this far below the greatest does not matter.
const NEGLIGIBLE: f64 = 10.0;

/// A local maximum in unconstrained space, with the normal distribution that fits it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Mode {
    pub gaussian: Gaussian,
    pub log_volume: f64,
    /// By Laplace's formula.
    pub log_mass: f64,
}

/// The modes that matter, heaviest first, from the target's point and then from the values that
/// `next_start` gives, until that ends the search with `None`.
pub(crate) fn search(
    target: &mut Target,
    next_start: &mut dyn FnMut(&mut Target) -> Result<Option<Vec<f64>>>,
) -> Result<Vec<Mode>> {
    let (mut best, mut modes) = (target.point().candidate(), Vec::<Mode>::new());
    let dimension = best.position.len();
    if dimension > LARGEST_DIMENSION || target.parameters().first_integer().is_some() {
        return Ok(modes);
    }
    let scales = fitting_steps(target, &best, &vec![1.0; dimension])?;
    let scales = Vec::from_iter(scales.into_iter().map(|step| step.unwrap_or(1.0)));
    let axes =
        Vec::from_iter(scales.iter().map(|&scale| Axis { centre: 0.0, scale, is_whole: false }));
    for _ in 0..MOST_STARTS {
        let (mut is_known, mut steps, whitened) = (false, 0, &mut Vec::new());
        if best.value.is_finite() {
            climb(target, &axes, &mut best, &mut |reached| {
                let mut distances =
                    modes.iter().map(|x| x.gaussian.squared_distance(&reached.position, whitened));
                (is_known, steps) = (distances.any(|x| x < dimension as f64 + 3.0), steps + 1);
                is_known || steps == LONGEST_CLIMB
            })?;
            if !is_known {
                modes.extend(fit(target, &best, &scales)?);
                modes = sorted_by(modes, |mode| -mode.log_mass);
                modes.truncate(MOST_MODES);
            }
        }
        let Some(values) = next_start(target)? else { break };
        best.value = f64::NEG_INFINITY;
        if let Some(position) = target.position_of(&values) {
            best = Candidate { value: target.log_density(&position)?, position };
        }
    }
    let least = modes.first().map_or(0.0, |greatest| greatest.log_mass - NEGLIGIBLE);
    modes.retain(|mode| mode.log_mass > least);
    Ok(modes)
}

/// The mode at `top`, if the density bends down there in every direction.
fn fit(target: &mut Target, top: &Candidate, scales: &[f64]) -> Result<Option<Mode>> {
    let steps: Option<Vec<f64>> = fitting_steps(target, top, scales)?.into_iter().collect();
    let Some(steps) = steps.as_deref().map(Matrix::from_diagonal) else { return Ok(None) };
    let covariance = curvature(target, top, &steps)?.and_then(|bends| bends.inverse());
    Ok(covariance.and_then(|x| Gaussian::dense(&steps.sandwich(&x))).map(|gaussian| {
        let log_volume = gaussian.log_volume();
        Mode {
            gaussian: gaussian.about(&top.position),
            log_volume,
            log_mass: top.value + log_volume,
        }
    }))
}
