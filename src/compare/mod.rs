//! Comparing models: by how they predict, and by their evidence.

mod comparison;
mod evidence;
mod held_out;
mod loo;
mod origin;
mod remedies;
mod runs;
mod sensitivity;

pub use comparison::Comparison;
pub use loo::{Elpd, ElpdParts};

pub(crate) use held_out::{Fold, Score, Scorer};
pub(crate) use loo::{Method, Share};
pub use sensitivity::{Response, Sensitivity};

/// The line that marks what was worked out from approximate draws.
const APPROXIMATE: &str = "\nThis comes from approximate draws.";
