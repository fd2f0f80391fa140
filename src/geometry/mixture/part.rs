//! The components of a mixture that share a scale and its shears.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::points::Points;
use super::scale::{OnEachScale, Scale, Scaled, Support};
use super::shears::Shears;
use super::student::Student;
use crate::math::elementary::ln_each;
use crate::math::matrix::Matrix;
use crate::math::vector::add_scaled;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Part {
    pub scale: Scale,
    pub shears: Shears,
    pub components: Vec<Component>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Component {
    pub student: Student,
    pub weight: f64,
    /// The share of the target's mass that it accounts for. Its weight is greater if it spills over the bounds.
    pub share: f64,
}

impl Component {
    pub fn new(student: Student, weight: f64) -> Self {
        Self { student, weight, share: weight }
    }
}

/// What each component gives some points.
pub(super) struct Evaluated {
    /// For each component, its closeness to each point and its weighted density there, both padded.
    pub closeness: Vec<Vec<f64>>,
    pub densities: Vec<Vec<f64>>,
    /// The sum of those densities.
    pub totals: Vec<f64>,
}

impl Part {
    pub fn empty(scale: Scale) -> Self {
        Self { scale, shears: Shears::default(), components: Vec::new() }
    }

    /// Some points of its scale, in the coordinates of its components.
    pub fn sheared<'p>(&self, points: &'p Points) -> Cow<'p, Points> {
        if self.shears.is_identity() {
            return Cow::Borrowed(points);
        }
        let mut points = points.clone();
        self.shears.apply(&mut points);
        Cow::Owned(points)
    }

    /// Some positions (the rows), in the coordinates of its components.
    pub fn coordinates(&self, positions: &Matrix, supports: &[Support]) -> Matrix {
        let all = OnEachScale::new(positions, supports);
        rows_of(&self.sheared(&all.on(self.scale).points))
    }

    /// Turns a point in the coordinates of its components into a position, and says whether that is in the support.
    pub fn make_position(&self, point: &mut [f64], supports: &[Support]) -> bool {
        self.shears.undo(point);
        for (value, support) in point.iter_mut().zip(supports) {
            *value = support.coordinate(self.scale, *value);
            if !value.is_finite() {
                return false;
            }
        }
        true
    }

    /// Densities are computed as multiples of this, so that they do not overflow.
    pub fn log_unit(&self) -> f64 {
        let heights = self.components.iter().map(|x| x.weight.ln() + x.student.log_height);
        heights.fold(f64::NEG_INFINITY, f64::max)
    }

    /// Gives `take` each component's closeness and density at some sheared points. Returns the sum of the densities.
    fn evaluate_each(&self, points: &Points, mut take: impl FnMut(&[f64], &[f64])) -> Vec<f64> {
        let log_unit = self.log_unit();
        let mut totals = vec![0.0; points.padded()];
        let mut closeness = totals.clone();
        let mut densities = totals.clone();
        for Component { student, weight, .. } in &self.components {
            let factor = (weight.ln() + student.log_height - log_unit).exp();
            student.evaluate(points, factor, &mut closeness, &mut densities);
            add_scaled(&mut totals, 1.0, &densities);
            take(&closeness, &densities);
        }
        totals.truncate(points.count);
        totals
    }

    pub fn evaluate(&self, points: &Points) -> Evaluated {
        let mut closeness = Vec::new();
        let mut densities = Vec::new();
        let totals = self.evaluate_each(points, |own_closeness, own_densities| {
            closeness.push(own_closeness.to_vec());
            densities.push(own_densities.to_vec());
        });
        Evaluated { closeness, densities, totals }
    }

    /// The log densities of positions, from densities at their sheared points.
    pub fn to_logs(&self, mut densities: Vec<f64>, log_jacobians: &[f64]) -> Vec<f64> {
        let log_unit = self.log_unit();
        ln_each(&mut densities);
        for (density, log_jacobian) in densities.iter_mut().zip(log_jacobians) {
            // A point so far out that it overflows gives a NaN, which `max` drops.
            *density = (*density + log_unit + log_jacobian).max(f64::NEG_INFINITY);
        }
        densities
    }

    pub fn log_densities(&self, scaled: &Scaled) -> Vec<f64> {
        let totals = self.evaluate_each(&self.sheared(&scaled.points), |_, _| {});
        self.to_logs(totals, &scaled.log_jacobians)
    }

    /// Scales the weights to this sum.
    pub fn weigh(&mut self, total: f64) {
        let sum: f64 = self.components.iter().map(|component| component.weight).sum();
        for component in &mut self.components {
            component.weight *= total / sum;
        }
    }

    /// Takes other shears, and keeps each component where it is.
    pub fn set_shears(&mut self, shears: Shears) {
        let old = std::mem::replace(&mut self.shears, shears);
        if old.is_identity() && self.shears.is_identity() {
            return;
        }
        for component in std::mem::take(&mut self.components) {
            let moved = component.student.through(|mut rows| {
                for row in rows.rows_mut() {
                    old.undo(row);
                }
                rows_of(&self.sheared(&Points::of_rows(&rows)))
            });
            self.components.extend(moved.map(|student| Component { student, ..component }));
        }
    }
}

fn rows_of(points: &Points) -> Matrix {
    Matrix::from_fn(points.count, points.dimension, &|i, j| points.column(j)[i])
}
