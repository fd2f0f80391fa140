//! Comparing models: by how they predict, and by their evidence.

mod evidence;
mod loo;

pub use loo::{Comparison, Elpd};
