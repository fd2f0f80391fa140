//! The normal approximation of the effects given the hyperparameters, and the choice of how to make it.

use super::arrow::Arrow;
use super::by_differences::ByDifferences;
use super::by_stand_in::ByStandIn;
use super::refusal;
use crate::Result;
use crate::density::{Hierarchy, Target};
use crate::sampler::compose::layout::Layout;
use crate::sampler::latent::density::MOST_WORK;

/// A stand-in that lacks the curvature between predictors is still preferred to a Hessian that
/// takes more differences than this.
const MOST_PREFERRED_DIFFERENCES: usize = 64;

/// It gives the effects as a function of coordinates u, which are standard normal if it is exact.
/// Whether it is or not, the integral of its density over u is the marginal density of the hyperparameters.
pub(super) trait Normal {
    /// The length of u.
    fn dimension(&self) -> usize;

    /// Climbs to the effects' mode given these hyperparameters, from the effects among the values
    /// `start`. False if it finds no peak.
    fn fit(&mut self, hyperparameters: &[f64], start: &[f64], target: &mut Target) -> Result<bool>;

    /// Replaces the curvature at the mode by its mean over the effects' spread, and keeps that in later
    /// fits. False if it cannot, or if that would change nothing.
    fn hold_mean_curvature(&mut self, _target: &mut Target) -> bool {
        false
    }

    /// The joint log density of the fitted hyperparameters and u, and its gradient by u.
    fn log_density(
        &mut self,
        u: &[f64],
        gradient: Option<&mut [f64]>,
        target: &mut Target,
    ) -> Result<f64>;

    /// All the values at u.
    fn values_at(&mut self, u: &[f64], target: &mut Target) -> Vec<f64>;

    fn duplicate(&self) -> Box<dyn Normal>;
}

/// The sampler's stand-in reads a sparse precision from the graph, so it scales to series, fields and
/// crossed factors. Differences of the gradient serve where it does not: for bounded effects, for dense
/// designs, and for terms that read several predictors.
pub(super) fn for_hierarchy(
    hierarchy: &Hierarchy,
    outer: &Layout,
    target: &mut Target,
) -> Result<Box<dyn Normal>> {
    let mut stand_in = ByStandIn::new(hierarchy, outer, MOST_WORK, target);
    if let Some(complete) = stand_in.take_if(|stand_in| stand_in.has_whole_curvature) {
        return Ok(Box::new(complete));
    }
    let arrow = Arrow::new(hierarchy, target);
    if stand_in.is_none() {
        // The sampler finds it too dear, but all that matters here is whether differences are dearer.
        let most_gradients = arrow.as_ref().map_or(f64::INFINITY, Arrow::gradients);
        stand_in = ByStandIn::new(hierarchy, outer, most_gradients, target);
    }
    let has_few_differences =
        arrow.as_ref().is_some_and(|arrow| arrow.differences() <= MOST_PREFERRED_DIFFERENCES);
    match (stand_in, arrow) {
        (Some(stand_in), _) if stand_in.has_whole_curvature || !has_few_differences => {
            Ok(Box::new(stand_in))
        }
        (_, Some(arrow)) => Ok(Box::new(ByDifferences::new(arrow, outer, target)?)),
        (_, None) => Err(refusal("with too many effects that all depend on one another")),
    }
}
