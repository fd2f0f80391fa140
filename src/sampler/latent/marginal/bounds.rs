//! Which hyperparameters have their mode on a bound.
//!
//! Rounding spoils Laplace's approximation as a scale nears 0, so a climb may end short of the bound.
//! What shows a bound is that the density is level for a long way inwards.

use super::laplace::Laplace;
use super::probes::{position_of, values_at};
use crate::Result;
use crate::density::Target;

/// The density is level while it stays within this of its top.
const LEVEL: f64 = 0.02;
/// If it is level this far inwards in an unconstrained coordinate, the mode is a hundred times
/// nearer to the bound than where the density starts to fall.
const LONG_WAY: f64 = 4.6;
const MOST_TRIALS: usize = 40;

/// A coordinate whose mode is on a bound.
pub(super) struct OnBound {
    pub name: String,
    pub coordinate: usize,
    /// Its value where the density starts to fall.
    pub inside: f64,
}

/// Those at the best point so far.
pub(super) fn find(laplace: &mut Laplace, target: &mut Target) -> Result<Vec<OnBound>> {
    let parameters = laplace.parameters();
    let values = laplace.best();
    let position = position_of(parameters, &values);
    let top = laplace.log_marginal(&values, target)?;
    let mut found = Vec::new();
    for (coordinate, element) in parameters.free_elements().enumerate() {
        let shifted = |shift: f64| {
            let mut position = position.clone();
            position[coordinate] += shift;
            values_at(parameters, &position)
        };
        // The value changes less towards a bound.
        let change = |shift: f64| (shifted(shift)[element] - values[element]).abs();
        let (up, down) = (change(LONG_WAY), change(-LONG_WAY));
        if up.max(down) < 10.0 * up.min(down) {
            continue;
        }
        let inwards = if up > down { 1.0 } else { -1.0 };
        let mut is_level = |distance: f64| -> Result<bool> {
            Ok(laplace.log_marginal(&shifted(inwards * distance), target)? > top - LEVEL)
        };
        if !is_level(LONG_WAY)? {
            continue;
        }
        let mut near = LONG_WAY;
        let mut far = f64::INFINITY;
        for _ in 0..MOST_TRIALS {
            let distance = if far.is_finite() { 0.5 * (near + far) } else { 1.5 * near };
            if is_level(distance)? {
                near = distance;
            } else {
                far = distance;
            }
            if far - near < 0.1 {
                break;
            }
        }
        // A density that is level from one bound to the other has its mode anywhere.
        if laplace.log_marginal(&shifted(inwards * far), target)?.is_finite() {
            let name = parameters.coordinate_name(coordinate);
            found.push(OnBound { name, coordinate, inside: position[coordinate] + inwards * near });
        }
    }
    Ok(found)
}
