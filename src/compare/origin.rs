//! Whether draws are of the target that they are scored with.

use crate::chain::Chain;
use crate::control;
use crate::density::{LogDensity, Measure, Point, Role, Target};
use crate::math::optimise::Objective;
use crate::{Error, Result, stats};

/// About so many draws are evaluated again.
const DRAWS: usize = 40;
/// About so many have their gradient taken.
const SLOPES: usize = 1000;
/// By how much Stein's identity may fail, as it does where an integral is only approximate.
const SLACK: f64 = 0.5;

impl Chain {
    /// The chain and place of about `count` draws, evenly spaced.
    pub(super) fn spaced(&self, count: usize) -> impl Iterator<Item = (usize, usize)> {
        let stride = self.total_draws().div_ceil(count).max(1);
        let traces = self.traces.iter().enumerate();
        traces.flat_map(move |(chain, trace)| {
            (0..trace.len()).step_by(stride).map(move |draw| (chain, draw))
        })
    }

    /// False if the density differs from the recorded one by more than a constant.
    pub(super) fn may_be_of(&self, density: &mut dyn LogDensity) -> Result<bool> {
        let columns = self.parameter_columns(density.parameters())?;
        // An imported log density may have a Jacobian in it.
        let is_ours = self.provenance.is_some() || self.view().approximation().is_some();
        let Some(recorded) = self.view().measured(Measure::LogDensity).filter(|_| is_ours) else {
            return Ok(true);
        };
        let (mut shifts, mut size) = (Vec::new(), 0.0_f64);
        for (chain, draw) in self.spaced(DRAWS) {
            control::check()?;
            let value =
                density.log_density(&self.traces[chain].draw(draw, &columns)).unwrap_or(f64::NAN);
            shifts.extend(value.is_finite().then_some(value - recorded[chain][draw]));
            size = size.max(recorded[chain][draw].abs());
        }
        // A few draws may have rounded to a bound.
        let middle = stats::equal_tailed_interval(&stats::sorted(&[&shifts]), 0.6);
        Ok(shifts.is_empty() || middle.upper - middle.lower <= 1e-3 + 1e-9 * size)
    }

    /// False if the draws of the density's parameters clearly have another centre or width than it gives them. By
    /// Stein's identity its slope along a coordinate has mean 0, and covariance −1 with that coordinate.
    fn may_have_marginal(&self, density: &mut dyn LogDensity) -> Result<bool> {
        let columns = self.parameter_columns(density.parameters())?;
        let mut point = Point::unplaced(density);
        let (target, mut points) = (&mut Target::new(density, &mut point), Vec::new());
        for (chain, draw) in self.spaced(SLOPES) {
            let values = self.traces[chain].draw(draw, &columns);
            let Some(position) = target.position_of(&values) else { continue };
            let mut slopes = vec![0.0; position.len()];
            let value = target.value_with_gradient(&position, &mut slopes).unwrap_or(None);
            points.extend(value.is_some_and(f64::is_finite).then_some((position, slopes)));
        }
        let is_off = |terms: Vec<f64>| {
            let error = stats::sd(&[&terms]) / (terms.len() as f64).sqrt();
            stats::mean(&[&terms]).abs() > SLACK + 4.0 * error
        };
        let is_amiss = |k: usize| {
            let own = Vec::from_iter(points.iter().map(|(position, _)| position[k]));
            let (mean, sd) = (stats::mean(&[&own]), stats::sd(&[&own]));
            is_off(points.iter().map(|(_, slopes)| slopes[k] * sd).collect())
                || is_off(
                    points.iter().map(|(x, slopes)| slopes[k] * (x[k] - mean) + 1.0).collect(),
                )
        };
        Ok(!target.parameters().continuous_coordinates().any(is_amiss))
    }

    /// Refuses a model of other data or priors. One with fewer parameters may have the others integrated out.
    pub(crate) fn require_fit_of(&self, model: &(impl LogDensity + Clone)) -> Result<()> {
        let own = self.variables().iter().filter(|x| x.role == Role::Parameter).count();
        let (is_whole, model) = (own == model.parameters().variables().len(), &mut model.clone());
        let fits = if is_whole { self.may_be_of(model) } else { self.may_have_marginal(model) };
        if fits? {
            return Ok(());
        }
        let remedy =
            "pass that one; to score other data or a part of them, start from `log_likelihood`";
        Err(Error::invalid("the model", "not the one that this chain was fitted to", remedy))
    }
}
