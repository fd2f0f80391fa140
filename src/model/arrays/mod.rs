//! The operations that mix the elements of arrays.

mod algebra;
mod rows;
mod wrapped;

pub(super) use algebra::{Cholesky, Product, ProductFrom, SolveLower};
pub(super) use rows::{CumulativeSum, LogSoftmax, LogSumExp, Sum, SumBy, Take};
pub(super) use wrapped::{Constrain, UserMap, UserReduction};
