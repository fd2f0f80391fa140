//! The random streams of one seed, which never overlap.
//!
//! A chain's stream is its number. All others that a run's seed feeds are listed here, so that no
//! two uses share one.

use std::hash::{BuildHasher, RandomState};

use rand::SeedableRng;

use crate::Generator;

/// The first of a range, with one for each chain.
pub const LABELS: u64 = 1 << 60;
pub const PRIOR_PREDICTIVE: u64 = 1 << 61;
/// The first of a range, with one for each chain.
pub const POSTERIOR_PREDICTIVE: u64 = 1 << 62;

pub const APPROXIMATION: u64 = u64::MAX - 8;
pub const BRIDGE_PROPOSALS: u64 = u64::MAX - 7;
#[cfg(feature = "checkpoint")]
pub const CHECKPOINT_PROBE: u64 = u64::MAX - 1;
pub const GRADIENT_CHECK: u64 = u64::MAX;

/// The generator at the start of one stream.
pub fn generator(seed: u64, stream: u64) -> Generator {
    let mut rng = Generator::seed_from_u64(seed);
    rng.set_stream(stream);
    rng
}

/// The FNV-1a digest of some bytes. It is stored in files, so it must never change.
pub fn digest(bytes: impl IntoIterator<Item = u8>) -> u64 {
    bytes.into_iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

/// A seed for a run that was given none. The standard library keys its hashes from the system's entropy, where
/// there is any, and differently on each call.
pub fn new_seed() -> u64 {
    RandomState::new().hash_one(())
}
