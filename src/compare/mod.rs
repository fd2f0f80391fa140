//! Comparing models: by how they predict, and by their evidence.

mod bridge_proposal;
mod comparison;
mod evidence;
#[cfg(feature = "model")]
mod future;
#[cfg(feature = "model")]
mod held_out;
mod loo;
mod origin;
#[cfg(all(feature = "model", feature = "plot"))]
mod pit;
#[cfg(feature = "model")]
mod r_squared;
mod remedies;
mod runs;
#[cfg(feature = "model")]
mod sensitivity;
mod share;
mod stacking;

pub use comparison::Comparison;
pub use loo::{Elpd, ElpdParts};

#[cfg(feature = "model")]
pub(crate) use future::FutureScores;
#[cfg(feature = "model")]
pub(crate) use held_out::{Fold, Score, Scorer};
pub(crate) use loo::Method;
#[cfg(all(feature = "model", feature = "plot"))]
pub(crate) use pit::Pit;
#[cfg(feature = "model")]
pub(crate) use runs::extend_runs;
#[cfg(feature = "model")]
pub use sensitivity::{Response, Sensitivity};
pub(crate) use share::Share;

/// The line that marks what was worked out from approximate draws.
const APPROXIMATE: &str = "\nThis comes from approximate draws.";
