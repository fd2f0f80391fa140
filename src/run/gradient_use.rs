//! Finding out which derivatives a sampler uses, by watching it start.

use crate::density::wrapper::forward_density;
use crate::density::{Evaluation, LogDensity, Parameters, Transform};

/// A density that notes what it is asked for, and otherwise is the one inside it.
pub(super) struct GradientUse<'d> {
    density: &'d mut dyn LogDensity,
    /// Which elements a derivative has been asked for.
    pub differentiated: Vec<bool>,
}

impl<'d> GradientUse<'d> {
    pub fn new(density: &'d mut dyn LogDensity) -> Self {
        Self { differentiated: vec![false; density.parameters().len()], density }
    }
}

impl LogDensity for GradientUse<'_> {
    forward_density!();

    fn parameters(&self) -> &Parameters {
        self.density.parameters()
    }

    fn log_density(&mut self, values: &[f64]) -> Evaluation {
        self.density.log_density(values)
    }

    fn log_density_with_gradient(
        &mut self,
        values: &[f64],
        gradient: &mut [f64],
    ) -> Evaluation<Option<f64>> {
        self.differentiated.fill(true);
        self.density.log_density_with_gradient(values, gradient)
    }

    fn block_log_density(
        &mut self,
        block: &[usize],
        values: &[f64],
        gradient: Option<&mut [f64]>,
    ) -> Evaluation<Option<f64>> {
        if gradient.is_some() {
            block.iter().for_each(|&index| self.differentiated[index] = true);
        }
        self.density.block_log_density(block, values, gradient)
    }

    fn transform(&mut self) -> Option<&mut dyn Transform> {
        self.density.transform().is_some().then_some(self)
    }
}

impl Transform for GradientUse<'_> {
    fn constrain(&mut self, position: &[f64], values: &mut [f64]) -> f64 {
        self.density.transform().map_or(f64::NAN, |map| map.constrain(position, values))
    }

    fn unconstrain(&mut self, values: &[f64], position: &mut [f64]) {
        self.density.transform().into_iter().for_each(|map| map.unconstrain(values, position));
    }

    fn unconstrained_log_density(
        &mut self,
        position: &[f64],
        jacobian: bool,
        gradient: Option<&mut [f64]>,
    ) -> Evaluation {
        if gradient.is_some() {
            self.differentiated.fill(true);
        }
        self.density
            .transform()
            .map_or(Ok(f64::NAN), |map| map.unconstrained_log_density(position, jacobian, gradient))
    }

    fn has_gradient(&mut self) -> bool {
        self.density.transform().is_some_and(|map| map.has_gradient())
    }
}
