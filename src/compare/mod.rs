//! Comparing models: by how they predict, and by their evidence.

mod evidence;
mod loo;
mod sensitivity;

pub use loo::{Comparison, Elpd};

pub(crate) use loo::Method;
pub use sensitivity::{Response, Sensitivity};
