//! The shape of a target in unconstrained space: normal approximations, curvature and modes.

pub(crate) mod ascent;
mod directions;
pub(crate) mod element_modes;
pub(crate) mod far_field;
pub(crate) mod fisher;
mod gaussian;
pub(crate) mod hessian;
pub(crate) mod jumps;
pub(crate) mod maximum;
pub(crate) mod mixture;
mod mode_check;
pub(crate) mod modes;
mod objective;
mod preconditioner;
pub(crate) mod relabelling;
mod ridge;
pub(crate) mod search;
pub(crate) mod skew;
pub(crate) mod stand_in;
pub(crate) mod tails;
pub(crate) mod valley;
pub(crate) mod warp;
mod window;

pub use gaussian::Gaussian;
pub use modes::Findings;
pub(crate) use preconditioner::Preconditioner;
pub(crate) use window::Window;

/// A step or scale outside these limits shows a fault in the density.
pub(crate) const SMALLEST_SCALE: f64 = 1e-100;
pub(crate) const LARGEST_SCALE: f64 = 1e50;
