//! The density of one block, given the rest.

use super::layout::Layout;
use crate::Result;
use crate::density::{Evaluation, LogDensity, Parameters};
use crate::sampler::{Point, Target};

pub(super) struct Conditional<'a> {
    whole: &'a mut dyn LogDensity,
    layout: &'a Layout,
    /// All the target's values; the block's are overwritten by each evaluation.
    values: &'a mut [f64],
    scratch: &'a mut Vec<f64>,
}

impl<'a> Conditional<'a> {
    pub fn new(
        whole: &'a mut dyn LogDensity,
        layout: &'a Layout,
        values: &'a mut [f64],
        scratch: &'a mut Vec<f64>,
    ) -> Self {
        Self { whole, layout, values, scratch }
    }

    /// Writes the block's values among all the values.
    pub fn set(&mut self, block: &[f64]) {
        self.layout
            .sorted
            .iter()
            .zip(block)
            .for_each(|(&index, &value)| self.values[index] = value);
    }

    /// The conditional as a target, with `point` moved to the block's present values and
    /// evaluated afresh, because other blocks have changed the density under it.
    pub fn target<'t>(&'t mut self, point: &'t mut Point) -> Result<Target<'t>> {
        let mut block = std::mem::take(self.scratch);
        block.clear();
        block.extend(self.layout.sorted.iter().map(|&index| self.values[index]));
        Target::new(self, point).place(&block)?;
        *self.scratch = block;
        Ok(Target::new(self, point))
    }

    fn evaluate(&mut self, block: &[f64], with_gradient: bool) -> Evaluation<Option<f64>> {
        self.set(block);
        if !self.layout.keeps_order(self.whole.parameters(), self.values) {
            return Ok(Some(f64::NEG_INFINITY));
        }
        let gradient = with_gradient.then_some(&mut self.scratch[..]);
        self.whole.block_log_density(&self.layout.sorted, self.values, gradient)
    }
}

impl LogDensity for Conditional<'_> {
    fn parameters(&self) -> &Parameters {
        &self.layout.parameters
    }

    fn log_density(&mut self, block: &[f64]) -> Evaluation {
        Ok(self.evaluate(block, false)?.unwrap_or(f64::NAN))
    }

    fn log_density_with_gradient(
        &mut self,
        block: &[f64],
        gradient: &mut [f64],
    ) -> Evaluation<Option<f64>> {
        self.scratch.resize(self.values.len(), 0.0);
        let log_density = self.evaluate(block, true)?;
        gradient
            .iter_mut()
            .zip(&self.layout.sorted)
            .for_each(|(g, &index)| *g = self.scratch[index]);
        Ok(log_density)
    }

    fn explain(&mut self, block: &[f64]) -> Option<String> {
        self.set(block);
        let others = format!("given {}", self.whole.parameters().describe(self.values));
        Some(self.whole.explain(self.values).unwrap_or(others))
    }
}
