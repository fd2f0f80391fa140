//! The density of one block, given the rest.

use super::layout::Layout;
use crate::Result;
use crate::density::{Evaluation, LogDensity, Parameters, Transform};
use crate::sampler::{Point, Target};

pub(super) struct Conditional<'a> {
    whole: &'a mut dyn LogDensity,
    layout: &'a Layout,
    /// All the target's values; the block's are overwritten by each evaluation.
    values: &'a mut [f64],
    buffers: &'a mut Buffers,
}

/// Space that is reused by every block and holds nothing between evaluations.
#[derive(Clone, Default)]
pub(super) struct Buffers {
    /// Anything with an entry for each element of a block, or each candidate.
    pub block: Vec<f64>,
    /// A gradient and a position of the whole target.
    gradient: Vec<f64>,
    position: Vec<f64>,
}

impl<'a> Conditional<'a> {
    pub fn new(
        whole: &'a mut dyn LogDensity,
        layout: &'a Layout,
        values: &'a mut [f64],
        buffers: &'a mut Buffers,
    ) -> Self {
        Self { whole, layout, values, buffers }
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
        let mut block = std::mem::take(&mut self.buffers.block);
        block.clear();
        block.extend(self.layout.sorted.iter().map(|&index| self.values[index]));
        // A position can be more precise than its values, so it stays if it still maps to them.
        if self.transform().is_some()
            && block == point.values()
            && self.maps_to(point.position(), &block)
        {
            Target::new(self, point).reevaluate()?;
        } else {
            self.set(&block);
            Target::new(self, point).place(&block)?;
        }
        self.buffers.block = block;
        Ok(Target::new(self, point))
    }

    fn maps_to(&mut self, position: &[f64], block: &[f64]) -> bool {
        self.constrain_whole(position);
        self.layout.sorted.iter().map(|&index| self.values[index]).eq(block.iter().copied())
    }

    /// Sets all the values from the block's position, and returns the log Jacobian.
    fn constrain_whole(&mut self, position: &[f64]) -> f64 {
        self.spread(position);
        let transform = self.whole.transform();
        transform
            .map_or(f64::NAN, |transform| transform.constrain(&self.buffers.position, self.values))
    }

    /// Makes the whole target's position from the block's and the integers outside it.
    fn spread(&mut self, mut position: &[f64]) {
        self.buffers.position.clear();
        for variable in self.whole.parameters().variables() {
            let own = match variable.is_integer() {
                true => &self.values[variable.values.clone()],
                false => position.split_off(..variable.coordinates.len()).unwrap_or_default(),
            };
            self.buffers.position.extend_from_slice(own);
        }
    }

    /// The block's share of anything with an entry for each coordinate of the whole target.
    fn gather(&self, whole: &[f64], block: &mut [f64]) {
        let continuous = self.whole.parameters().variables().iter().filter(|v| !v.is_integer());
        let entries = continuous.flat_map(|variable| &whole[variable.coordinates.clone()]);
        block.iter_mut().zip(entries).for_each(|(entry, value)| *entry = *value);
    }

    fn evaluate(&mut self, block: &[f64], with_gradient: bool) -> Evaluation<Option<f64>> {
        self.set(block);
        if !self.layout.keeps_order(self.whole.parameters(), self.values) {
            return Ok(Some(f64::NEG_INFINITY));
        }
        let gradient = with_gradient.then_some(&mut self.buffers.gradient[..]);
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
        self.buffers.gradient.resize(self.values.len(), 0.0);
        let log_density = self.evaluate(block, true)?;
        gradient
            .iter_mut()
            .zip(&self.layout.sorted)
            .for_each(|(g, &index)| *g = self.buffers.gradient[index]);
        Ok(log_density)
    }

    /// The target's own map can serve only a block of just its continuous parameters, as it may
    /// tie any of them to any other.
    fn transform(&mut self) -> Option<&mut dyn Transform> {
        (self.layout.is_all_that_is_continuous && self.whole.transform().is_some()).then_some(self)
    }

    fn explain(&mut self, block: &[f64]) -> Option<String> {
        self.set(block);
        let others = format!("given {}", self.whole.parameters().describe(self.values));
        Some(self.whole.explain(self.values).unwrap_or(others))
    }
}

impl Transform for Conditional<'_> {
    fn constrain(&mut self, position: &[f64], block: &mut [f64]) -> f64 {
        let log_jacobian = self.constrain_whole(position);
        block
            .iter_mut()
            .zip(&self.layout.sorted)
            .for_each(|(value, &index)| *value = self.values[index]);
        log_jacobian
    }

    fn unconstrain(&mut self, block: &[f64], position: &mut [f64]) {
        self.set(block);
        self.buffers.position.resize(self.whole.parameters().dimension(), 0.0);
        if let Some(transform) = self.whole.transform() {
            transform.unconstrain(self.values, &mut self.buffers.position);
        }
        self.gather(&self.buffers.position, position);
    }

    fn unconstrained_log_density(
        &mut self,
        position: &[f64],
        jacobian: bool,
        gradient: Option<&mut [f64]>,
    ) -> Evaluation {
        self.spread(position);
        let Buffers { position, gradient: whole_gradient, .. } = &mut *self.buffers;
        whole_gradient.resize(position.len(), 0.0);
        let whole_gradient = gradient.is_some().then_some(&mut whole_gradient[..]);
        let Some(transform) = self.whole.transform() else { return Ok(f64::NAN) };
        let log_density =
            transform.unconstrained_log_density(position, jacobian, whole_gradient)?;
        self.gather(&self.buffers.gradient, gradient.unwrap_or_default());
        Ok(log_density)
    }
}
