//! A target as the optimiser sees it.

use crate::density::{Point, Target};
use crate::math::optimise::{Candidate, Objective};
use crate::{Error, Result};

impl Point {
    pub(crate) fn candidate(&self) -> Candidate {
        Candidate { position: self.position().to_vec(), value: self.log_density() }
    }
}

impl Target<'_> {
    /// Even where a density could go on, a value that has rounded to its bound ends the climb to
    /// a MAP. With the Jacobian, no climb goes there.
    fn has_rounded(&mut self, position: &[f64]) -> bool {
        !self.jacobian && {
            let values = self.values_at(position);
            self.parameters().violated(&values).is_some()
        }
    }
}

impl Objective for Target<'_> {
    fn value(&mut self, position: &[f64]) -> Result<f64> {
        if self.has_rounded(position) { Ok(f64::NEG_INFINITY) } else { self.log_density(position) }
    }

    fn value_with_gradient(
        &mut self,
        position: &[f64],
        gradient: &mut [f64],
    ) -> Result<Option<f64>> {
        if self.has_rounded(position) {
            return Ok(Some(f64::NEG_INFINITY));
        }
        match self.log_density_with_gradient(position, gradient) {
            Err(Error::NoGradient { .. }) => Ok(None),
            value => value.map(Some),
        }
    }
}
