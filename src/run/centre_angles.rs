//! Turns each angle's circle so that it is cut where the density is low.
//!
//! Any cut gives the same distribution, but one through a peak splits it into two far modes. So a brief search
//! comes first, and its choice is kept in the state of every chain.

use std::f64::consts::{PI, TAU};

use super::settings::Run;
use crate::density::wrapper::{forward_density, forward_evaluations};
use crate::density::{Constraint, Evaluation, LogDensity, Parameters, Transform};
use crate::math::order::sorted_by;
use crate::math::special::wrapped;

/// Centres are rounded to this, so that the last digits of a search do not change them.
const GRAIN: f64 = 0.125;

impl Run<'_> {
    /// A copy of the target, with the middle of each angle's turn at these centres, if there are any.
    pub(super) fn centred(&self, centres: &[f64]) -> Box<dyn LogDensity + Send + '_> {
        let mut density = self.target.copy();
        if centres.is_empty() {
            return density;
        }
        if let Some(graph) = density.structure() {
            graph.angles().set_centres(centres);
        }
        let mut parameters = density.parameters().clone();
        parameters.centres = centres.to_vec();
        Box::new(Turned { density, parameters })
    }
}

/// The indices of the angles among the values.
pub(super) fn angles(parameters: &Parameters) -> Vec<usize> {
    let circular = parameters.variables().iter().filter(|x| x.constraint == Constraint::Circular);
    circular.flat_map(|x| x.values.clone()).collect()
}

/// The centres that put each cut in the widest gap between some [`peaks`](super::shared::peaks).
pub(super) fn centres(parameters: &Parameters, peaks: &[Vec<Vec<f64>>]) -> Vec<f64> {
    let mut centres = vec![0.0; parameters.len()];
    for index in angles(parameters) {
        let places = sorted_by(peaks.iter().map(|values| wrapped(values[0][index])), |&x| x);
        let next = places.iter().skip(1).copied().chain([places[0] + TAU]);
        let widest = places.iter().zip(next).max_by(|a, b| (a.1 - a.0).total_cmp(&(b.1 - b.0)));
        let centre = widest.map_or(0.0, |(from, to)| wrapped(0.5 * (from + to) + PI));
        centres[index] = GRAIN * (centre / GRAIN).round();
    }
    centres
}

struct Turned<'a> {
    density: Box<dyn LogDensity + Send + 'a>,
    parameters: Parameters,
}

impl LogDensity for Turned<'_> {
    forward_density!();
    forward_evaluations!();

    fn parameters(&self) -> &Parameters {
        &self.parameters
    }
}
