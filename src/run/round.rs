//! A round: every chain on its way to the same number of draws.

use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use super::watch::Watch;
use super::worker::Plan;
use super::{Cancel, lock};
use crate::chain::Stop;
use crate::diagnostics::Trace;
use crate::{Error, Result};

/// How often progress is reported within a turn.
pub(super) const REPORT: Duration = Duration::from_millis(100);

/// Whatever takes chains through a round: threads, or the ranks of a cluster.
pub(super) trait Executor {
    /// Advances every chain until it has met the round's plan or the round is halted.
    fn advance(&mut self, traces: &mut [Trace], round: &Round);

    /// Brings the tuning and the continuation of every trace up to date.
    fn seal(&mut self, traces: &mut [Trace]);
}

/// Takes a sealed trace after a turn of this length.
pub(super) type Save<'r> = &'r (dyn Fn(&mut Trace, Duration) -> Result<()> + Sync);

/// What ended a round.
pub(super) enum Fault {
    Chain {
        number: usize,
        source: Error,
    },
    Saving(Error),
    /// There is nothing to sample, or nowhere to start.
    Target(Error),
}

/// What all chains of a round share.
pub(super) struct Round<'r> {
    pub plan: Plan,
    /// The longest that a chain keeps its thread, which is also how often it is saved.
    pub turn: Duration,
    pub cancel: &'r Cancel,
    pub deadline: Option<Instant>,
    pub watch: Option<&'r Watch<'r>>,
    pub save: Option<Save<'r>>,
    pub halted: OnceLock<Stop>,
    pub fault: Mutex<Option<Fault>>,
}

impl<'r> Round<'r> {
    /// A round without a deadline, that is neither watched nor saved.
    pub fn new(plan: Plan, turn: Duration, cancel: &'r Cancel) -> Self {
        let (halted, fault) = Default::default();
        Self { plan, turn, cancel, deadline: None, watch: None, save: None, halted, fault }
    }

    /// Makes all chains stop soon. The first reason stands.
    pub fn halt(&self, stop: Stop) {
        self.halted.get_or_init(|| stop);
    }

    pub fn is_halted(&self, now: Instant) -> bool {
        if self.cancel.is_cancelled() {
            self.halt(Stop::Cancelled);
        } else if self.deadline.is_some_and(|deadline| now >= deadline) {
            self.halt(Stop::TimeLimit);
        }
        self.halted.get().is_some()
    }

    pub fn fail(&self, fault: Fault) {
        lock(&self.fault).get_or_insert(fault);
        self.halt(Stop::Failed);
    }

    /// Fails the round if `result`, of work on the chain with this number, is an error.
    pub fn fail_on(&self, number: usize, result: Result<()>) {
        if let Err(source) = result {
            self.fail(Fault::Chain { number, source });
        }
    }

    /// Saves a sealed trace, if the round is saved at all.
    pub fn save(&self, trace: &mut Trace, turn: Duration) {
        if let Some(Err(error)) = self.save.map(|save| save(trace, turn)) {
            self.fail(Fault::Saving(error));
        }
    }
}
