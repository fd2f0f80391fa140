//! Following a coordinate or a ridge far out, to see whether the density has a finite integral along it.

use super::Gaussian;
use super::ascent::Ascent;
use crate::density::{Constraint, Target};
use crate::error::list;
use crate::math::optimise::Candidate;
use crate::math::vector::add_scaled;
use crate::{Error, Result};

/// A density that has fallen this far is done with, even if it were to level off later.
const DEEP: f64 = 500.0;

/// Fails if the mass beyond some point never shrinks as the point moves out, either way.
pub(crate) fn require_proper(
    target: &mut Target,
    from: &Candidate,
    coordinate: usize,
    scale: f64,
) -> Result<()> {
    let parameters = target.parameters();
    let constraint = parameters.variable_at(parameters.coordinate_element(coordinate)).constraint;
    for side in [1.0, -1.0] {
        let (mut position, mut levels) = (from.position.clone(), Vec::new());
        for k in 0..6 {
            // Any other coordinate is a logarithm already. A real one is judged on that scale too.
            let (distance, log_width) = match constraint {
                Constraint::Real => {
                    let factor = 100_f64.powi(1 << k);
                    (scale * factor, factor.ln())
                }
                _ => (8.0 * f64::from(1 << k), 0.0),
            };
            position[coordinate] = from.position[coordinate] + side * distance;
            let value = target.log_density(&position)?;
            if value < from.value - DEEP {
                levels.truncate(if value.is_finite() { 0 } else { levels.len() });
                break;
            }
            levels.push(value + log_width);
        }
        let is_level = |pair: &[f64]| pair[1] > pair[0] - 1e-6 - 1e-12 * pair[0].abs();
        // Only overflow may end the probes early, and not a wall that is near.
        if levels.len() >= 5 && levels[3..].windows(2).all(is_level) {
            let name = target.parameters().coordinate_name(coordinate);
            let way = if side > 0.0 { "grows" } else { "falls" };
            return Err(Error::Improper {
                symptom: format!("it does not die away as `{name}` {way}"),
            });
        }
    }
    Ok(())
}

/// Fails if a ridge that starts along `step` stays level for as far as numbers can follow it.
///
/// Each stage goes a thousand times as far, and climbs back to the crest to correct its bearing.
pub(super) fn require_finite_ridge(
    target: &mut Target,
    from: &Candidate,
    step: &[f64],
    frame: &Gaussian,
) -> Result<()> {
    'sides: for side in [1.0, -1.0] {
        let mut way = Vec::from_iter(step.iter().map(|x| side * x));
        for _ in 0..4 {
            let mut position = from.position.clone();
            add_scaled(&mut position, 1e3, &way);
            let mut ascent =
                Ascent::new(Candidate { value: target.log_density(&position)?, position });
            if ascent.best.value.is_finite() {
                ascent.climb(target, frame, &mut |x| x.best.value > from.value - 1e-4)?;
            }
            let before = std::mem::replace(&mut way, ascent.best.position);
            add_scaled(&mut way, -1.0, &from.position);
            // On a proper ridge the climb can slide back.
            let has_gone_on = way
                .iter()
                .zip(before)
                .zip(frame.spreads())
                .map(|((new, old), x)| (new - 500.0 * old) * old / (x * x));
            if ascent.best.value < from.value - 0.1 || has_gone_on.sum::<f64>() < 0.0 {
                continue 'sides;
            }
        }
        let shares = step.iter().zip(frame.spreads()).map(|(step, spread)| (step / spread).abs());
        let most = shares.clone().fold(0.0, f64::max);
        let names = shares.enumerate().filter(|(_, share)| *share > 0.3 * most);
        let names =
            list(names.map(|(k, _)| format!("`{}`", target.parameters().coordinate_name(k))));
        return Err(Error::Improper {
            symptom: format!("it is level along an endless ridge of {names}"),
        });
    }
    Ok(())
}
