//! The parts of warm-up that samplers share.

pub(super) mod hamiltonian;
pub(super) mod schedule;
pub(super) mod step_size;

use super::Target;
use crate::geometry::LARGEST_SCALE;
use crate::{Error, Result};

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
