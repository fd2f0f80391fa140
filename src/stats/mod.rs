//! Statistics of plain slices.

mod estimate;
pub(crate) mod psis;

pub use estimate::Estimate;
