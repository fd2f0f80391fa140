//! Evaluating many points at once.

use super::Target;
use crate::Result;
use crate::control::{self, guard};
use crate::math::matrix::Matrix;

/// A density that can spread evaluations over threads. Only the crate's own wrappers are.
pub trait Batching {
    /// Writes the log density of each row of `values` that has none yet. It may leave any of them, and leaves those
    /// that fail, as the caller then evaluates them in turn.
    fn evaluate_batch(&mut self, values: &[f64], log_densities: &mut [Option<f64>]);
}

impl Target<'_> {
    /// The [log density](Self::log_density) of each row, whichever threads compute it. Those that
    /// are wild are [tolerated](Self::tolerant_log_density).
    pub(crate) fn log_densities(
        &mut self,
        positions: &Matrix,
        is_wild: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<f64>> {
        let known = self.evaluate_together(positions);
        let mut log_densities = Vec::with_capacity(positions.height());
        for (index, position) in positions.rows().enumerate() {
            log_densities.push(match known.get(index) {
                Some(&Some(value)) if is_wild(index) => self.quietly(|target| target.count(value)),
                Some(&Some(value)) => self.count(value),
                _ => self.tolerant_log_density(position, is_wild(index))?,
            });
        }
        Ok(log_densities)
    }

    /// A position that `is_wild` lies where the density need not work. If it fails there twice it is −∞, and only
    /// the evaluation is counted.
    pub(crate) fn tolerant_log_density(&mut self, position: &[f64], is_wild: bool) -> Result<f64> {
        if !is_wild {
            return self.log_density(position);
        }
        let mut attempt = || self.quietly(|target| guard(|| target.log_density(position)));
        match attempt() {
            Ok(log_density) => Ok(log_density),
            // It comes and goes, so the place is not to blame.
            Err(error) if attempt().is_ok() => Err(error),
            Err(_) => control::check().map(|()| f64::NEG_INFINITY),
        }
    }

    /// What the density's threads make of the rows, if it has any.
    fn evaluate_together(&mut self, positions: &Matrix) -> Vec<Option<f64>> {
        if self.density.batching().is_none() {
            return Vec::new();
        }
        let parameters = self.density.parameters();
        let mut row = vec![0.0; parameters.len()];
        let mut values = Vec::new();
        let mut valid = Vec::new();
        for (index, position) in positions.rows().enumerate() {
            let log_jacobian = parameters.constrain(position, &mut row);
            if parameters.violated(&row).is_none() {
                values.extend_from_slice(&row);
                valid.push((index, if self.jacobian { log_jacobian } else { 0.0 }));
            }
        }
        let mut found = vec![None; valid.len()];
        if let Some(batching) = self.density.batching() {
            batching.evaluate_batch(&values, &mut found);
        }
        let mut known = vec![None; positions.height()];
        for ((index, log_jacobian), found) in valid.into_iter().zip(found) {
            known[index] = found.map(|log_density| log_density + log_jacobian);
        }
        known
    }
}
