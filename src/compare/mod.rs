//! Comparing models: by how they predict, and by their evidence.

mod comparison;
mod evidence;
mod loo;
mod sensitivity;

pub use comparison::Comparison;
pub use loo::{Elpd, ElpdParts};

pub(crate) use loo::Method;
pub use sensitivity::{Response, Sensitivity};
