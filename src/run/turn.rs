//! Turns each angle's circle so that it is cut where the density is low.
//!
//! Any cut gives the same distribution, but one through a peak splits it into two far modes. The
//! choice depends on the target alone, so a resumed run and every job of an array make the same.

use std::f64::consts::{PI, TAU};

use super::Run;
use super::gradient_use::forward_density;
use super::shared::peaks;
use crate::density::{Constraint, Evaluation, LogDensity, Parameters, Transform};
use crate::math::order::sorted_by;
use crate::math::special::wrapped;

/// Centres are rounded to this, so that the last digits of a search do not change them.
const GRAIN: f64 = 0.125;

impl Run<'_> {
    /// A copy of the target, as samplers see it.
    pub(super) fn density(&self) -> Box<dyn LogDensity + Send + '_> {
        let mut density = self.target.copy();
        let centres = self.centres.get_or_init(|| centres(&mut *self.target.copy(), self));
        if centres.is_empty() {
            return density;
        }
        density.structure().into_iter().for_each(|graph| graph.0.turn(centres));
        let mut parameters = density.parameters().clone();
        parameters.centres.clone_from(centres);
        Box::new(Turned { density, parameters })
    }
}

fn centres(density: &mut dyn LogDensity, run: &Run) -> Vec<f64> {
    let parameters = density.parameters().clone();
    let circular = parameters.variables().iter().filter(|x| x.constraint == Constraint::Circular);
    let angles = Vec::from_iter(circular.flat_map(|x| x.values.clone()));
    // What keeps this search from starting is reported by the run's own.
    let Some(Ok(peaks)) = (!angles.is_empty()).then(|| peaks(run, density)) else {
        return Vec::new();
    };
    let mut centres = vec![0.0; parameters.len()];
    for index in angles {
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

    fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    fn log_density_with_gradient(
        &mut self,
        values: &[f64],
        gradient: &mut [f64],
    ) -> Evaluation<Option<f64>> {
        self.density.log_density_with_gradient(values, gradient)
    }

    fn block_log_density(
        &mut self,
        block: &[usize],
        values: &[f64],
        gradient: Option<&mut [f64]>,
    ) -> Evaluation<Option<f64>> {
        self.density.block_log_density(block, values, gradient)
    }

    fn transform(&mut self) -> Option<&mut dyn Transform> {
        self.density.transform()
    }
}
