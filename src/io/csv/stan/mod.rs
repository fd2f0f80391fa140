//! Stan CSV: a file for each chain, with settings in comments and subscripts from 1.

mod read;
mod write;

pub(super) use read::{is_output, read};
