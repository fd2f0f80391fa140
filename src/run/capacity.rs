//! The largest run that is accepted.

pub(super) const MOST_CHAINS: usize = 10_000;
/// The most numbers that one run may store: 32 GiB.
pub(super) const MOST_VALUES: usize = u32::MAX as usize;
