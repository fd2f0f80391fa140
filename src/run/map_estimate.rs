//! The MAP estimate without sampling.

use super::sample::sample;
use super::shared::peaks;
use crate::chain::{MapEstimate, require_climbable, require_room_to_climb};
use crate::control;
use crate::density::LogDensity;
use crate::math::threads::allowing;
use crate::{Error, Result};

/// The maximum a posteriori estimate, without sampling. It climbs from the modes that the search of
/// warm-up finds, and is otherwise as [`Chain::map_estimate`](crate::chain::Chain::map_estimate).
///
/// So a hierarchical [`Model`](crate::model::Model) has its effects integrated out, and any other
/// target gets its joint mode. Integer parameters are refused.
///
/// ```
/// use ergodic::prelude::*;
///
/// let coin = Model::build(|m| m.observe("heads", 7, binomial(10, m.param("p", uniform(0.0, 1.0)))))?;
/// assert!((map_estimate(&coin)?["p"] - 0.7).abs() < 1e-6);
/// # Ok::<(), ergodic::Error>(())
/// ```
pub fn map_estimate<T: LogDensity + Clone + Send + Sync>(target: &T) -> Result<MapEstimate> {
    control::long_call(|| estimate(&sample(target)))
}

fn estimate(run: &super::Run) -> Result<MapEstimate> {
    run.validate()?;
    require_room_to_climb(run.target.copy().parameters().len(), 0)?;
    require_climbable(&*run.target.copy())?;
    let density = &mut *run.centred_density()?;
    if let Some(variable) = density.parameters().first_integer() {
        let remedy = "no climb can be trusted to find its best value; `sample`, and call the chain's `map_estimate`";
        return Err(Error::invalid(
            format!("the parameter `{}`", variable.name),
            "an integer",
            remedy,
        ));
    }
    let starts = allowing(control::threads(), || peaks(run, density))?;
    MapEstimate::find(density, starts)
}
