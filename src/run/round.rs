//! A round: every chain on its way to the same number of draws.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use super::round_plan::RoundPlan;
use super::watch::Watch;
use crate::chain::Stop;
use crate::control::clock::Instant;
use crate::control::{Limit, Limits, lock};
use crate::diagnostics::Trace;
use crate::{Error, Result};

/// Whatever takes chains through a round: threads, or the ranks of a cluster.
pub(super) trait Executor {
    /// Advances every chain until it has met the round's plan or the round is halted.
    fn advance(&mut self, traces: &mut [Trace], round: &Round);

    /// Whether the round has ended for want of evaluations, if it was not halted.
    fn is_spent(&self, traces: &[Trace], plan: &RoundPlan) -> bool {
        plan.evaluations.is_some() && !traces.iter().all(|trace| plan.is_met_by(trace))
    }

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

/// Calls of the density, and the time of the threads that made them.
#[derive(Clone, Copy, Default)]
pub(super) struct Effort {
    pub evaluations: u64,
    pub time: Duration,
}

impl std::ops::AddAssign for Effort {
    fn add_assign(&mut self, other: Self) {
        self.evaluations += other.evaluations;
        self.time += other.time;
    }
}

/// What all chains of a round share.
pub(super) struct Round<'r> {
    pub plan: RoundPlan,
    /// The longest that a chain keeps its thread, which is also how often it is saved.
    pub turn: Duration,
    pub limits: Limits,
    /// Until a step has been tried the deadline waits, so that even the shortest slice of time makes progress.
    pub has_tried: AtomicBool,
    /// It is counted only if steps can be abandoned.
    pub effort: Mutex<Effort>,
    pub watch: Option<&'r Watch<'r>>,
    pub save: Option<Save<'r>>,
    pub halted: OnceLock<Stop>,
    pub fault: Mutex<Option<Fault>>,
}

impl<'r> Round<'r> {
    /// A round that is neither watched nor saved.
    pub fn new(plan: RoundPlan, turn: Duration, limits: Limits) -> Self {
        let (has_tried, effort, halted, fault) = Default::default();
        Self { plan, turn, limits, has_tried, effort, watch: None, save: None, halted, fault }
    }

    /// Whether anything can cut a step short.
    #[inline]
    pub fn can_abandon(&self) -> bool {
        self.limits.are_set() || self.save.is_some() || self.plan.evaluations.is_some()
    }

    pub fn note_effort(&self, effort: Effort) {
        self.has_tried.store(true, Ordering::Relaxed);
        *lock(&self.effort) += effort;
    }

    /// Makes all chains stop soon. The first reason stands.
    pub fn halt(&self, stop: Stop) {
        self.halted.get_or_init(|| stop);
    }

    pub fn is_halted(&self, now: Instant) -> bool {
        match self.limits.reached(now) {
            Some(Limit::Cancel) => self.halt(Stop::Cancelled),
            Some(Limit::Time) if self.has_tried.load(Ordering::Relaxed) => {
                self.halt(Stop::TimeLimit)
            }
            _ => {}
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
