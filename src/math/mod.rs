//! Numerical building blocks that know nothing of sampling.

pub(crate) mod special;

pub(crate) mod vector;
