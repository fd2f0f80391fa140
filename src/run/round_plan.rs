//! How far the chains are to get in one round.

use serde::{Deserialize, Serialize};

use crate::diagnostics::Trace;

/// How far each chain is to get.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct RoundPlan {
    /// The draws that it should have made in all.
    pub draws: usize,
    pub warmup: Option<usize>,
    pub thin: usize,
    /// The most evaluations of the shared warm-up, or of each chain, in this call of the run.
    pub evaluations: Option<u64>,
}

impl RoundPlan {
    pub fn transitions_left(&self, trace: &Trace) -> u64 {
        (self.draws as u64 * self.thin as u64).saturating_sub(trace.transitions)
    }

    pub fn is_met_by(&self, trace: &Trace) -> bool {
        self.transitions_left(trace) == 0
    }
}
