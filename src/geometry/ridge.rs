//! Following a ridge far out, to see whether it ends.

use super::Gaussian;
use super::ascent::Ascent;
use crate::density::Target;
use crate::error::list;
use crate::math::optimise::Candidate;
use crate::math::vector::add_scaled;
use crate::{Error, Result};

const STAGES: usize = 4;
/// Each stage goes this many times as far as the last.
const GROWTH: f64 = 1e3;
/// A climb that is within this of the first height is back on the crest.
const ON_CREST: f64 = 1e-4;
/// A crest that has fallen by more than this is not level.
const FALLEN: f64 = 0.1;
/// The error names the coordinates that move at least this share as much as the one that moves most.
const NAMED_SHARE: f64 = 0.3;

/// Fails if a ridge that starts along `step` stays level for as far as numbers can follow it.
pub(super) fn require_finite_ridge(
    target: &mut Target,
    from: &Candidate,
    step: &[f64],
    frame: &Gaussian,
) -> Result<()> {
    for side in [1.0, -1.0] {
        let way = step.iter().map(|x| side * x).collect();
        if stays_level(target, from, way, frame)? {
            let names = names_along(target, step, frame);
            let symptom = format!("it is level along an endless ridge of {names}");
            return Err(Error::Improper { symptom });
        }
    }
    Ok(())
}

/// Each stage steps out along `way`, and climbs back to the crest to correct the direction.
fn stays_level(
    target: &mut Target,
    from: &Candidate,
    mut way: Vec<f64>,
    frame: &Gaussian,
) -> Result<bool> {
    let spreads = frame.spreads();
    for _ in 0..STAGES {
        let mut position = from.position.clone();
        add_scaled(&mut position, GROWTH, &way);
        let mut ascent = Ascent::new(Candidate { value: target.log_density(&position)?, position });
        if ascent.best.value.is_finite() {
            ascent.climb(target, frame, &mut |x| x.best.value > from.value - ON_CREST)?;
        }
        let before = std::mem::replace(&mut way, ascent.best.position);
        add_scaled(&mut way, -1.0, &from.position);
        // On a proper ridge the climb can slide back towards the start.
        let mut past_halfway = 0.0;
        for ((new, old), spread) in way.iter().zip(before).zip(&spreads) {
            past_halfway += (new - 0.5 * GROWTH * old) * old / (spread * spread);
        }
        if ascent.best.value < from.value - FALLEN || past_halfway < 0.0 {
            return Ok(false);
        }
    }
    Ok(true)
}

fn names_along(target: &Target, step: &[f64], frame: &Gaussian) -> String {
    let moves = step.iter().zip(frame.spreads()).map(|(step, spread)| (step / spread).abs());
    let most = moves.clone().fold(0.0, f64::max);
    let named = moves.enumerate().filter(|&(_, size)| size > NAMED_SHARE * most);
    list(named.map(|(index, _)| format!("`{}`", target.parameters().coordinate_name(index))))
}
