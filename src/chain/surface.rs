//! A density as the optimiser sees it: over unconstrained positions, with no Jacobian.

use crate::density::{Evaluation, LogDensity};
use crate::math::optimise::Objective;
use crate::{Error, Result};

pub(super) struct Surface<'a> {
    pub density: &'a mut dyn LogDensity,
}

impl Surface<'_> {
    pub fn values_at(&mut self, position: &[f64]) -> Vec<f64> {
        let mut values = vec![0.0; self.density.parameters().len()];
        match self.density.transform() {
            Some(transform) => transform.constrain(position, &mut values),
            None => self.density.parameters().constrain(position, &mut values),
        };
        values
    }

    /// The position of `values`, if they satisfy the constraints.
    pub fn position_of(&mut self, values: &[f64]) -> Option<Vec<f64>> {
        let mut position = vec![0.0; self.density.parameters().dimension()];
        match self.density.transform() {
            Some(transform) => transform.unconstrain(values, &mut position),
            None => self.density.parameters().unconstrain(values, &mut position),
        }
        let is_valid = self.density.parameters().violated(values).is_none();
        (is_valid && position.iter().all(|u| u.is_finite())).then_some(position)
    }

    fn evaluate(&mut self, position: &[f64], gradient: Option<&mut [f64]>) -> Result<Option<f64>> {
        let values = self.values_at(position);
        // Even where a density could go on, a value that has rounded to its bound ends the climb.
        if self.density.parameters().violated(&values).is_some() {
            return Ok(Some(f64::NEG_INFINITY));
        }
        match self.call(position, &values, gradient) {
            Ok(value) => Ok(value.map(|x| if x.is_finite() { x } else { f64::NEG_INFINITY })),
            Err(source) => {
                Err(Error::Density { point: self.density.parameters().describe(&values), source })
            }
        }
    }

    fn call(
        &mut self,
        position: &[f64],
        values: &[f64],
        gradient: Option<&mut [f64]>,
    ) -> Evaluation<Option<f64>> {
        if let Some(transform) = self.density.transform() {
            return transform.unconstrained_log_density(position, false, gradient).map(Some);
        }
        let Some(gradient) = gradient else { return self.density.log_density(values).map(Some) };
        let mut by_value = vec![0.0; values.len()];
        let value = self.density.log_density_with_gradient(values, &mut by_value)?;
        self.density.parameters().pull_back(position, values, &by_value, false, gradient);
        Ok(value)
    }
}

impl Objective for Surface<'_> {
    fn value(&mut self, position: &[f64]) -> Result<f64> {
        Ok(self.evaluate(position, None)?.unwrap_or(f64::NEG_INFINITY))
    }

    fn value_with_gradient(
        &mut self,
        position: &[f64],
        gradient: &mut [f64],
    ) -> Result<Option<f64>> {
        self.evaluate(position, Some(gradient))
    }
}
