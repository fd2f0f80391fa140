//! Quadratic functions of the values, and how they are read from differences of a gradient.

use serde::{Deserialize, Serialize};

use crate::control::guard;
use crate::sampler::Target;

/// Two numbers that differ by less than this share of their size differ only by rounding.
const ROUNDING: f64 = 1e-9;

/// The gradient of some part of the log density. `None` where that fails or is not finite.
pub(super) type Gradient<'a> = &'a mut dyn FnMut(&[f64]) -> Option<Vec<f64>>;

/// A quadratic function, up to a constant.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Form {
    /// The indices of the values that it reads, each with its slope at the origin.
    pub slopes: Vec<(usize, f64)>,
    /// The second derivatives that are not 0, by row and column, on and below the diagonal.
    pub curvatures: Vec<(usize, usize, f64)>,
}

/// The points of a measurement may be wild, so what fails there is no fault of the density.
pub(super) fn gradient_at(values: &[f64], target: &mut Target) -> Option<Vec<f64>> {
    let mut gradient = vec![0.0; values.len()];
    let value = guard(|| target.evaluate_values(values, Some(&mut gradient))).ok()?;
    (value.is_finite() && gradient.iter().all(|x| x.is_finite())).then_some(gradient)
}

/// It is exactly 0 if it is only rounding.
pub(super) fn difference(after: f64, before: f64) -> f64 {
    if (after - before).abs() > ROUNDING * before.abs() { after - before } else { 0.0 }
}

impl Form {
    /// That of the values with these ascending indices, from a step of each. It has the same gradient at `values`.
    pub fn measure(
        gradient: Gradient,
        values: &[f64],
        steps: &[f64],
        indices: &[usize],
    ) -> Option<Self> {
        let before = gradient(values)?;
        let mut form = Self::default();
        let mut moved = values.to_vec();
        for (place, &column) in indices.iter().enumerate() {
            moved[column] += steps[column];
            let after = gradient(&moved)?;
            let step = moved[column] - values[column];
            moved[column] = values[column];
            for &row in &indices[place..] {
                let change = difference(after[row], before[row]);
                if change != 0.0 {
                    form.curvatures.push((row, column, change / step));
                }
            }
            form.slopes.push((column, 0.0));
        }
        form.match_gradient(values, &before);
        Some(form)
    }

    /// The index of each value with a second derivative of its own, and that derivative.
    pub fn diagonal(&self) -> impl Iterator<Item = (usize, f64)> {
        let own = self.curvatures.iter().filter(|(row, column, _)| row == column);
        own.map(|&(row, _, curvature)| (row, curvature))
    }

    /// Sets the slopes so that it has this gradient at these values.
    pub fn match_gradient(&mut self, values: &[f64], gradient: &[f64]) {
        let mut own = vec![0.0; gradient.len()];
        self.add_gradient(1.0, values, &mut own);
        for (index, slope) in &mut self.slopes {
            *slope += difference(gradient[*index], own[*index]);
        }
    }

    /// Adds a multiple of its gradient at some values.
    pub fn add_gradient(&self, multiple: f64, values: &[f64], gradient: &mut [f64]) {
        for &(index, slope) in &self.slopes {
            gradient[index] += multiple * slope;
        }
        for &(row, column, curvature) in &self.curvatures {
            gradient[row] += multiple * curvature * values[column];
            if row != column {
                gradient[column] += multiple * curvature * values[row];
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn a_quadratic_is_read_exactly_and_keeps_its_zeros() {
        // The gradient of 2a − (a − b)² / 2 − 3c² / 2.
        let mut gradient = |x: &[f64]| Some(vec![2.0 - x[0] + x[1], x[0] - x[1], -3.0 * x[2]]);
        let form = Form::measure(&mut gradient, &[1.0, 4.0, -2.0], &[0.5; 3], &[0, 1, 2]).unwrap();
        assert_eq!(form.curvatures, [(0, 0, -1.0), (1, 0, 1.0), (1, 1, -1.0), (2, 2, -3.0)]);
        let elsewhere = [-7.0, 0.3, 9.0];
        let mut found = [0.0; 3];
        form.add_gradient(1.0, &elsewhere, &mut found);
        assert_abs_diff_eq!(found[..], gradient(&elsewhere).unwrap()[..], epsilon = 1e-12);
    }
}
