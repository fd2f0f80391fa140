//! The check that a density gives one value at one point.

use crate::density::Target;
use crate::{Error, Result};

/// A random count often takes the same value twice.
const REPEATS: usize = 3;
/// A smaller difference in the log density cannot bias a run measurably. Sums in another order, or in single precision,
/// differ by up to the second number times their size.
const HARMLESS: f64 = 1e-4;
const ROUNDING: f64 = 1e-6;

/// Evaluates the density a few times at the target's point.
pub(super) fn require_repeatable(target: &mut Target) -> Result<()> {
    if target.density.is_noisy() {
        if target.parameters().continuous_coordinates().next().is_some() {
            return Ok(());
        }
        let remedy = "each point keeps its estimate, so add a parameter on an interval that the density ignores";
        return Err(Error::invalid("the noisy density", "of integers alone", remedy));
    }
    let values = target.point().values().to_vec();
    let mut evaluate = || target.quietly(|target| target.log_density_of_values(&values));
    let first = evaluate()?;
    for _ in 1..REPEATS {
        let again = evaluate()?;
        if (again - first).abs() > HARMLESS + ROUNDING * first.abs().min(again.abs()) {
            return Err(Error::NoisyDensity { point: target.describe(), values: [first, again] });
        }
    }
    Ok(())
}
