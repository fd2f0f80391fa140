//! A cheap density with the target's parameters, on which to find out what a sampler does
//! without evaluating the target.

use super::start::Starts;
use super::worker::generator;
use crate::density::{Evaluation, LogDensity, Parameters};
use crate::sampler::Point;
use crate::sampler::erased::{AnySampler, AnyState};
use crate::{Generator, Result};

/// Independent normals of slightly different widths.
pub(super) struct StandIn {
    parameters: Parameters,
    /// Which elements a derivative has been asked for.
    pub differentiated: Vec<bool>,
}

impl StandIn {
    pub fn new(parameters: &Parameters) -> Self {
        Self { parameters: parameters.clone(), differentiated: vec![false; parameters.len()] }
    }

    /// Starts the same chain every time.
    pub fn start(&mut self, sampler: &dyn AnySampler) -> Result<(Point, AnyState, Generator)> {
        let mut rng = generator(0, 0);
        let (point, state) = Starts::default().find(0, self, sampler, &mut rng)?;
        Ok((point, state, rng))
    }
}

fn precision(index: usize) -> f64 {
    1.0 + 1.0 / (1.0 + index as f64)
}

impl LogDensity for StandIn {
    fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    fn log_density(&mut self, values: &[f64]) -> Evaluation {
        Ok(values.iter().enumerate().map(|(index, x)| -0.5 * precision(index) * x * x).sum())
    }

    fn log_density_with_gradient(
        &mut self,
        values: &[f64],
        gradient: &mut [f64],
    ) -> Evaluation<Option<f64>> {
        self.differentiated.fill(true);
        self.block_log_density(&[], values, Some(gradient))
    }

    fn block_log_density(
        &mut self,
        block: &[usize],
        values: &[f64],
        gradient: Option<&mut [f64]>,
    ) -> Evaluation<Option<f64>> {
        if let Some(gradient) = gradient {
            block.iter().for_each(|&index| self.differentiated[index] = true);
            for (index, (slope, x)) in gradient.iter_mut().zip(values).enumerate() {
                *slope = -precision(index) * x;
            }
        }
        self.log_density(values).map(Some)
    }
}
