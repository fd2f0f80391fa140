//! The operations that mix the elements of arrays.

mod algebra;
mod eigen;
mod rows;
mod wrapped;

pub(super) use algebra::{Cholesky, Product, ProductFrom, SolveLower};
pub(super) use eigen::{SymmetricEigen, add_from_eigenbasis};
pub(super) use rows::{CumulativeSum, LogSoftmax, LogSumExp, Sum, SumBy, Take};
pub(super) use wrapped::{Constrain, UserMap, UserReduction};

/// Runs `$body` with `$width` as a constant if it is small, so that loops along a row are unrolled.
macro_rules! with_width {
    ($width:ident = $value:expr => $body:expr) => {
        with_width!($width = $value => $body, 2 3 4 5)
    };
    ($width:ident = $value:expr => $body:expr, $($small:literal)+) => {
        match $value {
            $($small => {
                let $width: usize = $small;
                $body
            })+
            $width => $body,
        }
    };
}
pub(super) use with_width;
