//! Two slips that make a closure look improper: the wrong sign, and a missing logarithm.

use crate::Error;
use crate::density::{LogDensity, Point};

/// How far out the density is read, in units of the start's own size.
const FAR: f64 = 1e3;
/// No log density with a peak is so much higher far out on every side.
const RISE: f64 = 100.0;

/// The error, with the slip named if it is an [`Error::Improper`] that one would explain.
pub(super) fn with_likely_slip(error: Error, density: &mut dyn LogDensity, start: &Point) -> Error {
    let Error::Improper { mut symptom } = error else { return error };
    if density.structure().is_none()
        && let Some(slip) = likely_slip(density, start)
    {
        symptom += slip;
    }
    Error::Improper { symptom }
}

/// The clause to add to the symptom, if the density far from the start suggests a slip.
fn likely_slip(density: &mut dyn LogDensity, start: &Point) -> Option<&'static str> {
    let near = start.log_density_of_values();
    let far =
        Vec::from_iter([-1.0, 1.0].into_iter().filter_map(|side| far_out(density, start, side)));
    if far.is_empty() {
        None
    } else if far.iter().all(|&value| value > near + RISE) {
        Some(", and it rises on every side, as a loss does (if it is one, change its sign)")
    } else if near > 0.0 && far.iter().all(|&value| (0.0..near / FAR).contains(&value)) {
        Some(
            ", and it levels off at 0, as a plain density does (if it is one, return its logarithm)",
        )
    } else {
        None
    }
}

/// The log density far from the start along all the parameters that have no bound on this side, if there are any.
fn far_out(density: &mut dyn LogDensity, start: &Point, side: f64) -> Option<f64> {
    let mut values = start.values().to_vec();
    for variable in density.parameters().variables() {
        let (lower, upper) = variable.constraint.bounds();
        let bound = if side < 0.0 { lower } else { upper };
        if bound.is_infinite() && variable.constraint.is_elementwise() {
            for value in &mut values[variable.values.clone()] {
                *value += side * FAR * (1.0 + value.abs());
            }
        }
    }
    if values == start.values() {
        return None;
    }
    crate::control::guard(|| Ok(density.log_density(&values).ok())).ok()?
}
