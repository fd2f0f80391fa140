//! Statistics of plain slices.

mod estimate;

pub use estimate::Estimate;
