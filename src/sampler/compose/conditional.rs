//! The density of one block, given the rest.

use std::mem::take;

use serde::{Deserialize, Serialize};

use super::layout::{Layout, owned};
use crate::Result;
use crate::density::{Evaluation, LogDensity, Nesting, Parameters, Point, Target, Transform};

/// Some parameters of a target, to be moved while the others stay fixed on their own scale. It is
/// plain data, for a sampler to keep in its state. [`Block`](super::Block) shows the pattern.
///
/// ```
/// use ergodic::prelude::*;
/// use ergodic::sampler::{Conditional, Point, Target};
///
/// let mut pair = density(2, |x| -0.5 * (x[0] - x[1]).powi(2));
/// let mut second = Conditional::new(["x[1]"], pair.parameters())?;
/// let mut point = Point::new(&mut pair, &[3.0, 0.0])?;
/// second.with(&mut Target::new(&mut pair, &mut point), |given| {
///     let log_density = given.log_density(&[1.0])?;
///     given.move_to(&[1.0], log_density);
///     Ok(())
/// })?;
/// assert_eq!((point.values(), point.log_density()), (&[3.0, 1.0][..], -2.0));
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, Serialize, Deserialize)]
pub struct Conditional {
    pub(super) layout: Layout,
    point: Option<Point>,
}

impl Conditional {
    /// For these parameters (`"beta"`) or elements (`"beta[0]"`). A simplex or a Cholesky factor
    /// cannot be split.
    pub fn new(
        names: impl IntoIterator<Item: AsRef<str>>,
        parameters: &Parameters,
    ) -> Result<Self> {
        Ok(Self { layout: Layout::new(&owned(names), parameters)?, point: None })
    }

    /// Gives `work` the conditional target, which has the block's elements in the order of their
    /// declaration. Wherever it moves them, the whole target follows.
    pub fn with<T>(
        &mut self,
        target: &mut Target,
        work: impl FnOnce(&mut Target) -> Result<T>,
    ) -> Result<T> {
        let given = &mut Given { whole: target.density, layout: &self.layout, outer: target.point };
        let point = self.point.get_or_insert_with(|| Point::unplaced(given));
        given.place(point)?;
        let nesting = target.nesting.max(Nesting::Block);
        let result = work(&mut Target { nesting, ..Target::new(given, point) })?;
        given.set(point.values());
        target.point.counts += take(&mut point.counts);
        target.refresh()?;
        Ok(result)
    }
}

/// The block's density. Each evaluation overwrites its values in the whole target's point, whose
/// spare buffers hold a position and a gradient.
struct Given<'a> {
    whole: &'a mut dyn LogDensity,
    layout: &'a Layout,
    outer: &'a mut Point,
}

impl Given<'_> {
    fn set(&mut self, block: &[f64]) {
        let values = self.outer.values_mut();
        for (&index, &value) in self.layout.sorted.iter().zip(block) {
            values[index] = value;
        }
    }

    fn present(&self) -> impl Iterator<Item = f64> {
        self.layout.sorted.iter().map(|&index| self.outer.values()[index])
    }

    /// Moves `point` to the block's present values and evaluates it afresh, because other blocks
    /// have changed the density under it.
    fn place(&mut self, point: &mut Point) -> Result<()> {
        let mut block = take(&mut point.trial_values);
        block.clear();
        block.extend(self.present());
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
        point.trial_values = block;
        Ok(())
    }

    fn maps_to(&mut self, position: &[f64], block: &[f64]) -> bool {
        self.constrain_whole(position);
        self.present().eq(block.iter().copied())
    }

    /// Sets all the values from the block's position, and returns the log Jacobian.
    fn constrain_whole(&mut self, position: &[f64]) -> f64 {
        self.spread(position);
        let position = take(&mut self.outer.trial_values);
        let log_jacobian =
            self.whole.transform().map(|map| map.constrain(&position, self.outer.values_mut()));
        self.outer.trial_values = position;
        log_jacobian.unwrap_or(f64::NAN)
    }

    /// Makes the whole target's position from the block's and the integers outside it.
    fn spread(&mut self, mut position: &[f64]) {
        let mut whole = take(&mut self.outer.trial_values);
        whole.clear();
        for variable in self.whole.parameters().variables() {
            let coordinates = if variable.is_integer() {
                &self.outer.values()[variable.values.clone()]
            } else {
                position.split_off(..variable.coordinates.len()).unwrap_or_default()
            };
            whole.extend_from_slice(coordinates);
        }
        self.outer.trial_values = whole;
    }

    /// The block's share of anything with an entry for each coordinate of the whole target.
    fn gather(&self, whole: &[f64], block: &mut [f64]) {
        let coordinates = self.whole.parameters().continuous_coordinates();
        for (entry, index) in block.iter_mut().zip(coordinates) {
            *entry = whole[index];
        }
    }

    fn evaluate(&mut self, block: &[f64], gradient: Option<&mut [f64]>) -> Evaluation<Option<f64>> {
        self.set(block);
        if !self.layout.keeps_order(self.whole.parameters(), self.outer.values()) {
            return Ok(Some(f64::NEG_INFINITY));
        }

        if self.transform().is_none() {
            return self.whole.block_log_density(
                &self.layout.sorted,
                self.outer.values(),
                gradient,
            );
        }
        // The target's own transform includes every term of the density, so this must too.
        match gradient {
            Some(gradient) => self.whole.log_density_with_gradient(self.outer.values(), gradient),
            None => self.whole.log_density(self.outer.values()).map(Some),
        }
    }
}

impl LogDensity for Given<'_> {
    fn parameters(&self) -> &Parameters {
        &self.layout.parameters
    }

    fn log_density(&mut self, block: &[f64]) -> Evaluation {
        Ok(self.evaluate(block, None)?.unwrap_or(f64::NAN))
    }

    fn log_density_with_gradient(
        &mut self,
        block: &[f64],
        gradient: &mut [f64],
    ) -> Evaluation<Option<f64>> {
        let mut whole = take(&mut self.outer.trial_gradient);
        whole.resize(self.outer.values().len(), 0.0);
        let log_density = self.evaluate(block, Some(&mut whole))?;
        for (slope, &index) in gradient.iter_mut().zip(&self.layout.sorted) {
            *slope = whole[index];
        }
        self.outer.trial_gradient = whole;
        Ok(log_density)
    }

    /// The target's own transform can serve only a block of just its continuous parameters, as it may
    /// tie any of them to any other.
    fn transform(&mut self) -> Option<&mut dyn Transform> {
        if self.layout.is_all_that_is_continuous && self.whole.transform().is_some() {
            Some(self)
        } else {
            None
        }
    }

    fn explain(&mut self, block: &[f64]) -> Option<String> {
        self.set(block);
        let others = format!("given {}", self.whole.parameters().describe(self.outer.values()));
        Some(self.whole.explain(self.outer.values()).unwrap_or(others))
    }
}

impl Transform for Given<'_> {
    fn has_gradient(&mut self) -> bool {
        self.whole.transform().is_some_and(|whole| whole.has_gradient())
    }

    fn constrain(&mut self, position: &[f64], block: &mut [f64]) -> f64 {
        let log_jacobian = self.constrain_whole(position);
        for (value, present) in block.iter_mut().zip(self.present()) {
            *value = present;
        }
        log_jacobian
    }

    fn unconstrain(&mut self, block: &[f64], position: &mut [f64]) {
        self.set(block);
        let mut whole = take(&mut self.outer.trial_values);
        whole.resize(self.whole.parameters().dimension(), 0.0);
        if let Some(transform) = self.whole.transform() {
            transform.unconstrain(self.outer.values(), &mut whole);
        }
        self.gather(&whole, position);
        self.outer.trial_values = whole;
    }

    fn unconstrained_log_density(
        &mut self,
        position: &[f64],
        jacobian: bool,
        gradient: Option<&mut [f64]>,
    ) -> Evaluation {
        self.spread(position);
        let Point { trial_values: position, trial_gradient: whole_gradient, .. } = self.outer;
        whole_gradient.resize(position.len(), 0.0);
        let whole_gradient = if gradient.is_some() { Some(&mut whole_gradient[..]) } else { None };
        let Some(transform) = self.whole.transform() else { return Ok(f64::NAN) };
        let log_density =
            transform.unconstrained_log_density(position, jacobian, whole_gradient)?;
        if let Some(gradient) = gradient {
            self.gather(&self.outer.trial_gradient, gradient);
        }
        Ok(log_density)
    }
}
