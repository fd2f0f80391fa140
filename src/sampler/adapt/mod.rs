//! The parts of warm-up that samplers share.

mod directions;
mod fisher;
mod funnels;
pub(crate) mod schedule;
pub(crate) mod step_size;
pub(crate) mod window;

use super::Target;
use crate::{Error, Result};

/// A step or scale outside these limits shows a fault in the density.
pub(crate) const SMALLEST_SCALE: f64 = 1e-100;
pub(crate) const LARGEST_SCALE: f64 = 1e50;

/// Fails if the scale learnt for some coordinate has grown without limit.
pub(crate) fn require_proper(scales: impl IntoIterator<Item = f64>, target: &Target) -> Result<()> {
    match scales.into_iter().position(|scale| scale > LARGEST_SCALE) {
        None => Ok(()),
        Some(coordinate) => {
            let name = target.parameters().coordinate_name(coordinate);
            Err(Error::Improper { symptom: format!("`{name}` spreads without limit") })
        }
    }
}
