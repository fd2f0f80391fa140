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
/// This many scales from the centre, a coordinate is beyond all the draws.
const FAR: f64 = 6.0;

/// So many coordinates, the farthest out, are examined one by one. The others are examined together,
/// and a set is halved only if something in it is amiss.
const ALONE: usize = 64;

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

    /// The elements that lie on the boundary, in order, or the error if this is no maximum. `others` are
    /// where the other searches ended.
    pub fn examine(mut self, is_at_rest: bool, others: &[&Candidate]) -> Result<Vec<usize>> {
        let distance = |&index: &usize| self.axes[index].distance(self.best.position[index]);

        // If there is no maximum, the coordinate that went farthest is named in the error.
        let free =
            sorted_by(self.target.parameters().continuous_coordinates(), |index| -distance(index));
        let farthest = free.first().copied().unwrap_or(0);
        if !is_at_rest {
            return Err(self.no_mode("was still rising when the search ended", farthest));
        }
        let mut on_boundary = Vec::new();
        let (alone, rest) = free.split_at(free.len().min(ALONE));
        let beyond = self.target.values_at(&self.shifted(rest, &|index| self.far(index)));
        let is_near = |index: &usize| {
            let own = self.target.parameters().coordinate_element(*index);
            (beyond[own] - self.values[own]).abs() <= AT_BOUND * self.spreads[own]
        };
        let (near, inner): (Vec<usize>, Vec<usize>) = rest.iter().copied().partition(is_near);
        let mut sets = vec![(&inner[..], false), (&near[..], true)];
        sets.extend(alone.chunks(1).rev().map(|set| (set, false)));
        while let Some((set, is_near)) = sets.pop() {
            match *set {
                [] => {}
                [_] if self.is_too_narrow(set)? => {
                    return Err(self.no_mode("rises as far as numbers can follow it", farthest));
                }
                [index] => on_boundary.extend(self.boundary(index)?),
                _ if is_near && self.are_at_bounds(set)? => {
                    on_boundary.extend(
                        set.iter().map(|&k| self.target.parameters().coordinate_element(k)),
                    );
                }
                _ if !is_near && !self.is_too_narrow(set)? && !self.meets_wall(set)? => {}
                _ => sets.extend(set.chunks(set.len().div_ceil(2)).map(|half| (half, is_near))),
            }
        }
        if self.has_stalled(others)? {
            return Err(
                self.no_mode("has a slanting wall or kink that stalls the search", farthest)
            );
        }
        on_boundary.sort_unstable();
        on_boundary.dedup();
        Ok(on_boundary)
    }

    /// Whether the peak is narrower than the finest step, so that only rounding ended the climb.
    fn is_too_narrow(&mut self, set: &[usize]) -> Result<bool> {
        let step = |index: usize| 8.0 * self.axes[index].resolution(self.best.position[index]);
        let sides = [1.0, -1.0].map(|sign| self.shifted(set, &|index| sign * step(index)));
        Ok(self.fall(&sides[0])? > STEEP && self.fall(&sides[1])? > STEEP)
    }

    /// A boundary can only lie on the side away from the draws.
    fn side(&self, index: usize) -> f64 {
        (self.best.position[index] - self.axes[index].centre).signum()
    }

    /// A step outwards that goes far beyond the draws.
    fn far(&self, index: usize) -> f64 {
        self.side(index) * 10.0 * self.axes[index].scale.max(1.0)
    }

    /// Whether the density is zero a small step further out.
    fn meets_wall(&mut self, set: &[usize]) -> Result<bool> {
        let outside = self.shifted(set, &|index| self.side(index) * 1e-6 * self.axes[index].scale);
        Ok(!self.fall(&outside)?.is_finite())
    }

    /// Whether the density is level for some way inwards, as it is long before a bound at a finite height.
    fn has_levelled(&mut self, set: &[usize]) -> Result<bool> {
        let inside = self.shifted(set, &|index| -3.0 * self.side(index));
        Ok(self.fall(&inside)?.abs() <= STEEP)
    }

    fn are_at_bounds(&mut self, set: &[usize]) -> Result<bool> {
        let fall = self.fall(&self.shifted(set, &|index| self.far(index)))?;
        Ok(((-STEEP..FLAT).contains(&fall) || fall == f64::INFINITY) && self.has_levelled(set)?)
    }

    /// The value that lies on the boundary along a coordinate, if one does.
    fn boundary(&mut self, index: usize) -> Result<Option<usize>> {
        let axis = self.axes[index];
        let far = self.shifted(&[index], &|index| self.far(index));
        let beyond = self.target.values_at(&far);
        let changes: Vec<f64> =
            beyond.iter().zip(&self.values).map(|(a, b)| (a - b).abs()).collect();
        let spreads = self.spreads;
        let within = |share: f64| {
            changes.iter().zip(spreads).all(|(change, spread)| *change <= share * spread)
        };
        let fall = self.fall(&far)?;

        if within(AT_BOUND) && (fall < FLAT || fall.is_infinite()) {
            // A declared bound.
            if fall < -STEEP || !self.has_levelled(&[index])? {
                return Err(self.no_mode("rises without limit towards a bound", index));
            }
            return Ok(Some(self.most_changed(index, &changes)));
        }
        let (lower, upper) = self.schema.bounds(self.target.parameters().coordinate_element(index));
        if fall.abs() < FLAT && !within(FAR) && (upper - lower).is_infinite() {
            return Err(self.no_mode("does not fall off towards infinity", index));
        }
        if !self.meets_wall(&[index])? {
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
            let (lower, upper) = self.schema.bounds(index);
            let value = self.values[index];
            changes[index] / (value - lower).min(upper - value)
        };
        let mut most = own;
        for index in 0..changes.len() {
            if share(index) > share(most) {
                most = index;
            }
        }
        most
    }

    fn shifted(&self, set: &[usize], change: &dyn Fn(usize) -> f64) -> Vec<f64> {
        let mut position = self.best.position.clone();
        for &index in set {
            position[index] += change(index);
        }
        position
    }

    /// How much lower the log density is there.
    fn fall(&mut self, position: &[f64]) -> Result<f64> {
        Ok(self.best.value - self.target.value(position)?)
    }

    /// Whether no other search reached the best height, and one ended lower with no dip between the two.
    fn has_stalled(&mut self, others: &[&Candidate]) -> Result<bool> {
        if others.iter().any(|other| self.best.value - other.value < STEEP) {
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
