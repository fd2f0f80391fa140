//! The levels of a factor, and which factors label an array.

use std::sync::Arc;

/// What a tracer knows of a factor.
#[derive(Clone)]
pub(super) struct Levels {
    pub name: String,
    pub labels: Arc<[String]>,
    /// The level of each row.
    pub codes: Arc<[u32]>,
    /// Whether the model's meaning depends on which levels there are, as under a sum over them.
    pub is_whole: bool,
    /// Whether it depends on their order, as under a running sum.
    pub is_ordered: bool,
}

/// The factors that label an array's rows and columns. A vector is one row.
pub(super) type Labels = [Option<u32>; 2];
