//! What kind of place the optimiser ended at: a peak, the edge of the support, or neither.

use crate::density::{Schema, Target};
use crate::math::optimise::{Axis, Candidate, Objective};
use crate::math::order::sorted_by;
use crate::{Error, Result};

/// A change of the log density that counts as none.
const FLAT: f64 = 1e-6;
/// A change of the log density that is too much for a step that hardly changes the values.
const STEEP: f64 = 1e-3;
/// A value is at a bound if the rest of the way there is under this share of its spread.
const AT_BOUND: f64 = 0.01;
/// This many scales from the centre, a coordinate has left the draws behind.
const FAR: f64 = 6.0;

pub(super) struct ModeCheck<'a, 'b> {
    target: &'a mut Target<'b>,
    axes: &'a [Axis],
    /// The spread of each value in the draws.
    spreads: &'a [f64],
    best: &'a Candidate,
    values: Vec<f64>,
    schema: Schema,
}

impl<'a, 'b> ModeCheck<'a, 'b> {
    pub fn new(
        target: &'a mut Target<'b>,
        axes: &'a [Axis],
        spreads: &'a [f64],
        best: &'a Candidate,
    ) -> Self {
        let values = target.values_at(&best.position);
        let schema = Schema::of(target.parameters().variables().to_vec());
        Self { target, axes, spreads, best, values, schema }
    }

    /// The parameters that lie on the boundary, or the error if this is no maximum. `others` are
    /// where the other searches ended.
    pub fn examine(mut self, is_at_rest: bool, others: &[&Candidate]) -> Result<Vec<String>> {
        let distance = |&index: &usize| self.axes[index].distance(self.best.position[index]);

        // If there is no maximum, the coordinate that went farthest is the one to blame.
        let free =
            sorted_by(self.target.parameters().continuous_coordinates(), |index| -distance(index));
        let farthest = free.first().copied().unwrap_or(0);
        if !is_at_rest {
            return Err(self.no_mode("was still rising when the search ended", farthest));
        }
        let mut on_boundary = Vec::new();
        for index in free {
            if self.is_needle(index)? {
                return Err(self.no_mode("rises as far as numbers can follow it", farthest));
            }
            on_boundary.extend(self.boundary(index)?);
        }
        if self.has_stalled(others)? {
            return Err(
                self.no_mode("has a slanting wall or kink that stalls the search", farthest)
            );
        }
        on_boundary.sort_unstable();
        on_boundary.dedup();
        Ok(on_boundary.into_iter().map(|index| self.schema.names[index].clone()).collect())
    }

    /// Whether the peak is narrower than the finest step, so that only rounding ended the climb.
    fn is_needle(&mut self, index: usize) -> Result<bool> {
        let step = 8.0 * self.axes[index].resolution(self.best.position[index]);
        Ok(self.fall(index, step)? > STEEP && self.fall(index, -step)? > STEEP)
    }

    /// The value that lies on the boundary along a coordinate, if one does.
    fn boundary(&mut self, index: usize) -> Result<Option<usize>> {
        let axis = self.axes[index];
        // A boundary can only lie on the side away from the draws.
        let side = (self.best.position[index] - axis.centre).signum();
        let far = side * 10.0 * axis.scale.max(1.0);
        let beyond = self.target.values_at(&self.shifted(index, far));
        let changes: Vec<f64> =
            beyond.iter().zip(&self.values).map(|(a, b)| (a - b).abs()).collect();
        let spreads = self.spreads;
        let within = |share: f64| {
            changes.iter().zip(spreads).all(|(change, spread)| *change <= share * spread)
        };
        let fall = self.fall(index, far)?;

        if within(AT_BOUND) && (fall < FLAT || fall.is_infinite()) {
            // A declared bound. At a finite height the density has long levelled off before it.
            if fall < -STEEP || self.fall(index, -3.0 * side)?.abs() > STEEP {
                return Err(self.no_mode("rises without limit towards a bound", index));
            }
            return Ok(Some(self.most_changed(index, &changes)));
        }
        let (lower, upper) = self.schema.bounds(self.target.parameters().coordinate_element(index));
        if fall.abs() < FLAT && !within(FAR) && (upper - lower).is_infinite() {
            return Err(self.no_mode("does not fall off towards infinity", index));
        }
        if self.fall(index, side * 1e-6 * axis.scale)?.is_finite() {
            return Ok(None);
        }
        // A wall that was not declared. One that no draw came near is an overflow.
        if axis.distance(self.best.position[index]) > FAR {
            return Err(self.no_mode("rises as far as numbers can follow it", index));
        }
        Ok(Some(self.most_changed(index, &changes)))
    }

    /// The value whose change is greatest beside its distance from a bound. In a simplex that
    /// need not be the coordinate's own value.
    fn most_changed(&self, coordinate: usize, changes: &[f64]) -> usize {
        let own = self.target.parameters().coordinate_element(coordinate);
        let share = |index: usize| {
            let ((lower, upper), value) = (self.schema.bounds(index), self.values[index]);
            changes[index] / (value - lower).min(upper - value)
        };
        (0..changes.len())
            .fold(own, |most, index| if share(index) > share(most) { index } else { most })
    }

    fn shifted(&self, index: usize, change: f64) -> Vec<f64> {
        let mut position = self.best.position.clone();
        position[index] += change;
        position
    }

    /// How much lower the log density is after this change of one coordinate.
    fn fall(&mut self, index: usize, change: f64) -> Result<f64> {
        Ok(self.best.value - self.target.value(&self.shifted(index, change))?)
    }

    /// Searches that stall end at different heights with no valley between them, and none
    /// confirms the best.
    fn has_stalled(&mut self, others: &[&Candidate]) -> Result<bool> {
        if others.iter().any(|other| self.best.value - other.value < 1e-4) {
            return Ok(false);
        }
        for other in others {
            let ends = other.position.iter().zip(&self.best.position);
            let middle: Vec<f64> = ends.clone().map(|(a, b)| 0.5 * (a + b)).collect();
            let share_integers =
                self.axes.iter().zip(ends).all(|(axis, (a, b))| !axis.is_whole || a == b);
            if share_integers && self.target.value(&middle)? > other.value {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn no_mode(&self, symptom: &str, coordinate: usize) -> Error {
        let index = self.target.parameters().coordinate_element(coordinate);
        Error::NoMode {
            name: self.schema.names[index].clone(),
            value: self.values[index],
            symptom: symptom.to_owned(),
        }
    }
}
