//! What a trace carries so that its run can go on.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::sampler::compose::{decode, encode};
use crate::{Error, Result};

/// Raise this with any release that changes what a sampler's state holds or means. A run is not
/// resumed from a state of another version.
pub(super) const STATE_VERSION: &str = "state 6";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Holds {
    /// The state of the trace's own chain.
    Chain,
    /// That of the shared warm-up, in the first trace.
    Shared,
    /// Nothing: in the others meanwhile, and in all if the run has not begun.
    Nothing,
}

pub(super) fn pack(holds: Holds, state: &impl Serialize) -> Result<Vec<u8>> {
    encode(&(STATE_VERSION, holds, state))
}

/// Fails if this build cannot read the state.
pub(super) fn holds(continuation: &[u8]) -> Result<Holds> {
    let version: String = decode(continuation).unwrap_or_default();
    if version != STATE_VERSION {
        let cause = format!("the samplers have changed, from {version} to {STATE_VERSION}");
        return Err(Error::CannotResume { cause });
    }
    Ok(decode::<(String, Holds)>(continuation)?.1)
}

pub(super) fn unpack<T: DeserializeOwned>(continuation: &[u8]) -> Result<T> {
    holds(continuation)?;
    Ok(decode::<(String, Holds, T)>(continuation)?.2)
}
