//! A target as the optimiser sees it.

use crate::density::{Point, Target};
use crate::math::matrix::Matrix;
use crate::math::optimise::{Candidate, Objective};
use crate::{Error, Result};

/// An integer with more values is a count, and is better searched by steps.
const MOST_STATES: f64 = 100.0;

impl Point {
    pub(crate) fn candidate(&self) -> Candidate {
        Candidate { position: self.position().to_vec(), value: self.log_density() }
    }
}

impl Target<'_> {
    /// Even where a density could go on, a value that has rounded to its bound ends the climb to
    /// a MAP. With the Jacobian, no climb goes there.
    fn has_rounded(&mut self, position: &[f64]) -> bool {
        if self.jacobian {
            return false;
        }
        let values = self.values_at(position);
        self.parameters().violated(&values).is_some()
    }
}

impl Objective for Target<'_> {
    fn value(&mut self, position: &[f64]) -> Result<f64> {
        if self.has_rounded(position) { Ok(f64::NEG_INFINITY) } else { self.log_density(position) }
    }

    fn values(&mut self, positions: &Matrix) -> Result<Vec<f64>> {
        // A density that has threads has no transform of its own, and so rejects what has rounded.
        if self.density.batching().is_some() {
            return self.log_densities(positions, &|_| false);
        }
        positions.rows().map(|position| self.value(position)).collect()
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

    /// Each label is tried on the terms that it enters, as in a Gibbs sweep.
    fn sweep_whole(&mut self, best: &mut Candidate) -> Result<bool> {
        let integers = Vec::from_iter(
            self.parameters().variables().iter().filter(|x| x.is_integer()).cloned(),
        );
        if integers.iter().any(|x| x.states() > MOST_STATES) {
            return Ok(false);
        }
        let mut point = Point::unplaced(self.density);
        let own = &mut Target::new(self.density, &mut point);
        own.move_to(&best.position, best.value);
        for variable in &integers {
            let (least, most) = variable.constraint.bounds();
            for index in variable.values.clone() {
                let mut best_height = own.block_log_density(&[index])?;
                let mut best_state = own.point.values()[index];
                for state in (least as i64..=most as i64).map(|state| state as f64) {
                    own.point.values_mut()[index] = state;
                    let height = own.block_log_density(&[index])?;
                    if height > best_height {
                        best_height = height;
                        best_state = state;
                    }
                }
                own.point.values_mut()[index] = best_state;
            }
        }
        if let Some(position) = self.position_of(point.values()) {
            let value = self.value(&position)?;
            if value > best.value {
                *best = Candidate { position, value };
            }
        }
        Ok(true)
    }
}
