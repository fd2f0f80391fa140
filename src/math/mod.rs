//! Numerical building blocks that know nothing of sampling.

pub(crate) mod aligned;
pub(crate) mod cholesky;
pub(crate) mod digits;
pub(crate) mod dual;
pub(crate) mod eigen;
pub(crate) mod elementary;
mod fraction;
pub(crate) mod gamma;
pub(crate) mod incomplete;
pub(crate) mod matrix;
pub(crate) mod normal;
pub(crate) mod optimise;
pub(crate) mod order;
pub(crate) mod precision;
pub(crate) mod product;
pub(crate) mod scalar;
pub(crate) mod skew_normal;
pub(crate) mod sparse;
pub(crate) mod special;
pub(crate) mod stream;
pub(crate) mod table;
pub(crate) mod taped;
pub(crate) mod threads;
pub(crate) mod triangular;
pub(crate) mod trigonometry;
pub(crate) mod variates;
pub(crate) mod vector;
