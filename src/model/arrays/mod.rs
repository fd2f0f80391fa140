//! The operations that mix the elements of arrays.

mod algebra;
mod rows;
mod wrapped;

pub(super) use algebra::{Cholesky, Product, ProductFrom, SolveLower};
pub(super) use rows::{CumulativeSum, LogSoftmax, LogSumExp, Sum, SumBy, Take};
pub(super) use wrapped::{Constrain, UserMap, UserReduction};

/// y += factor · x, compiled into its caller.
#[inline(always)]
fn add_scaled(y: &mut [f64], factor: f64, x: &[f64]) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y += factor * x);
}
