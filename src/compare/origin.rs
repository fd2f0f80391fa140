//! Whether draws are of the target that they are scored with, by the log density that their run recorded.

use crate::chain::Chain;
use crate::density::{LogDensity, Measure, Role};
use crate::model::Model;
use crate::{Error, Result, stats};

/// About so many draws are evaluated again.
const DRAWS: usize = 40;

impl Chain {
    /// False if the density differs from the recorded one by more than a constant.
    pub(super) fn may_be_of(&self, density: &mut dyn LogDensity) -> Result<bool> {
        let columns = self.parameter_columns(density.parameters())?;
        // An imported log density may have a Jacobian in it.
        let is_ours = self.provenance.is_some() || self.view().approximation().is_some();
        let recorded = self.view().measured(Measure::LogDensity).filter(|_| is_ours);
        let (mut shifts, mut size) = (Vec::new(), 0.0_f64);
        for (trace, recorded) in self.traces.iter().zip(recorded.unwrap_or_default()) {
            for draw in (0..trace.len()).step_by(self.total_draws().div_ceil(DRAWS).max(1)) {
                let value = density.log_density(&trace.draw(draw, &columns)).unwrap_or(f64::NAN);
                shifts.extend(value.is_finite().then_some(value - recorded[draw]));
                size = size.max(recorded[draw].abs());
            }
        }
        // A few draws may have rounded to a bound.
        let middle = stats::equal_tailed_interval(&stats::sorted(&[&shifts]), 0.6);
        Ok(shifts.is_empty() || middle.upper - middle.lower <= 1e-3 + 1e-9 * size)
    }

    /// Refuses a model of other data or priors. One with fewer parameters may have the others integrated out.
    pub(crate) fn require_fit_of(&self, model: &Model) -> Result<()> {
        let own = self.variables().iter().filter(|x| x.role == Role::Parameter).count();
        if own != model.parameters().variables().len() || self.may_be_of(&mut model.clone())? {
            return Ok(());
        }
        let remedy =
            "pass that one; to score other data or a part of them, start from `log_likelihood`";
        Err(Error::invalid("the model", "not the one that this chain was fitted to", remedy))
    }
}
