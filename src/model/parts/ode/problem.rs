//! What both solvers are given: a stretch to integrate, and its tolerances.

use std::sync::Arc;

use super::rate::Rate;
use crate::model::Shape;

#[derive(Clone, Copy)]
pub(super) struct Control {
    pub relative: f64,
    pub absolute: Option<f64>,
    pub most_steps: usize,
}

impl Control {
    pub fn failure(self) -> String {
        let steps = self.most_steps;
        format!(
            "an ODE's solution was not finite, or took over {steps} steps beyond {STEPS_FOR_EACH} for each time: check its rate, raise `max_steps`, or use `stiff`"
        )
    }
}

/// Each stop adds this to the steps that are left. Wild points of the search spend them all.
pub(super) const STEPS_FOR_EACH: usize = 100;

/// Unless it is set, the absolute tolerance is this share of the largest element of the state.
pub(super) const NEGLIGIBLE: f64 = 1e-12;

/// One stretch without jumps. An operation on it takes the first state, the rate's arguments and the
/// switches that may lie within it, and gives the state at each stop.
pub(super) struct Problem {
    pub rate: Arc<Rate>,
    pub control: Control,
    pub start: f64,
    pub stops: Vec<f64>,
}

impl Problem {
    pub fn shape(&self) -> Shape {
        Shape::Matrix(self.stops.len(), self.rate.size)
    }
}

/// The nearest time that is clearly between two switches, which are known only to rounding.
pub(super) fn inside(time: f64, [from, to]: [f64; 2]) -> f64 {
    let margin = 1e-14 * (from.abs() + to.abs());
    time.min(to - margin).max(from + margin)
}
