//! New components where the mixture falls short, shaped by the target's curvature (Raftery and Bao, 2010).
//!
//! This is what follows a thin arm to its end. Fitting alone would only widen the components that are near it.

use super::part::Part;
use super::scale::{OnEachScale, Support};
use super::student::{Student, usual_freedom};
use crate::Result;
use crate::density::Target;
use crate::math::eigen::symmetric_eigen;
use crate::math::matrix::Matrix;

/// The step of the differences, in the axes of the nearest component.
const STEP: f64 = 0.1;
/// Added to each curvature, so that along a flat direction a component is at most about three times that one.
const LEAST_CURVATURE: f64 = 0.03;

impl Part {
    /// A Student at `centre` with the curvature of the target to this `power`, measured along the axes of `near`.
    pub fn curved_student(
        &self,
        (centre, near): (Vec<f64>, &Student),
        power: f64,
        supports: &[Support],
        target: &mut Target,
    ) -> Result<Option<Student>> {
        let size = centre.len();
        // The centre, a step forwards and one back along each axis, and a step forwards along each two.
        let mut steps = vec![Vec::new()];
        for i in 0..size {
            steps.extend([vec![(i, STEP)], vec![(i, -STEP)]]);
        }
        for i in 0..size {
            steps.extend((0..i).map(|j| vec![(i, STEP), (j, STEP)]));
        }
        let mut positions = Matrix::zeros(0, size);
        let mut inside = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            let mut point = centre.clone();
            for &(axis, length) in step {
                for (x, row) in point.iter_mut().zip(near.lower.rows()) {
                    *x += length * row[axis];
                }
            }
            if self.make_position(&mut point, supports) {
                positions.entries.extend(point);
                inside.push(index);
            }
        }
        let log_densities = target.log_densities(&positions, &|_| true)?;
        let all = OnEachScale::new(&positions, supports);
        let mut values = vec![f64::NAN; steps.len()];
        for (k, index) in inside.into_iter().enumerate() {
            values[index] = log_densities[k] - all.on(self.scale).log_jacobians[k];
        }

        let forwards = |i: usize| values[1 + 2 * i];
        let entry = |i: usize, j: usize| {
            let (i, j) = (i.max(j), i.min(j));
            let difference = if i == j {
                forwards(i) + values[2 + 2 * i] - 2.0 * values[0]
            } else {
                values[1 + 2 * size + i * (i - 1) / 2 + j] - forwards(i) - forwards(j) + values[0]
            };
            match -power * difference / (STEP * STEP) {
                curvature if curvature.is_finite() => curvature,
                // At a wall it keeps the shape of the nearest component.
                _ if i == j => 1.0,
                _ => 0.0,
            }
        };
        let Some((curvatures, directions)) = symmetric_eigen(Matrix::from_fn(size, size, &entry))
        else {
            return Ok(None);
        };
        let widths =
            Vec::from_iter(curvatures.iter().map(|x| (x.abs() + LEAST_CURVATURE).powf(-0.5)));
        let whitened = Matrix::from_diagonal(&widths).times(&directions);
        let axes = Matrix::product(whitened.view(), near.lower.t());
        Ok(Student::of_axes(centre, &axes, usual_freedom(size)))
    }
}
