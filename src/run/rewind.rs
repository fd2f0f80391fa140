//! Steps that can be abandoned halfway, by going back to a copy of an earlier state.

use std::time::Duration;

use super::journal::Journalled;
use super::round::{Effort, Round};
use crate::Result;
use crate::control::clock::Instant;
use crate::control::{guard, watching};

/// Steps that end within this time are finished, and not abandoned.
pub(super) const GRACE: Duration = Duration::from_millis(50);
/// Between two copies there are so many times the time that one takes, or [`GRACE`] if that is more.
const WORK_FOR_EACH_COPY: u32 = 50;

/// A sequence of steps, each of which depends only on the state before it.
pub(super) trait Steps<'a> {
    type Copy;

    fn copy(&self) -> Self::Copy;

    fn rewind_to(&mut self, copy: Self::Copy);

    fn density(&mut self) -> &mut Journalled<'a>;
}

/// The last copy of a state, in one call of a run.
pub(super) struct Rewinder<C> {
    copy: Option<C>,
    /// When the next is due.
    due: Option<Instant>,
    /// Whether the copy is further on than this call began, so that going back to it still leaves progress.
    has_advanced: bool,
    /// The evaluations since the copy.
    evaluations: u64,
}

impl<C> Default for Rewinder<C> {
    fn default() -> Self {
        Self { copy: None, due: None, has_advanced: false, evaluations: 0 }
    }
}

impl<C> Rewinder<C> {
    /// Makes the next attempt take a new copy.
    pub fn expire(&mut self) {
        self.due = None;
    }

    /// Makes some steps, from `now` on. `None` if they were abandoned: for a cancel, for a limit, or to be
    /// saved at the end of a turn.
    pub fn attempt<'a, S: Steps<'a, Copy = C>, T>(
        &mut self,
        steps: &mut S,
        round: &Round,
        (now, end_of_turn): (Instant, Instant),
        work: impl FnOnce(&mut S) -> Result<T>,
    ) -> Option<Result<T>> {
        if !round.can_abandon() {
            return Some(watching(&round.limits, None, || guard(|| work(steps))).0);
        }
        let allowance = &mut steps.density().allowance;
        *allowance = allowance.or(round.plan.evaluations);
        // Copies come ever closer towards a cap, so that a resumed run has few evaluations to repeat.
        if allowance.is_some_and(|left| self.evaluations >= left / 2) {
            self.expire();
        }
        if self.copy.is_none() || self.due.is_none_or(|due| now >= due) {
            let is_first = self.copy.replace(steps.copy()).is_none();
            // The second copy comes after one attempt, so that the time limit soon applies in full.
            self.due = (!is_first).then(|| now + GRACE.max(WORK_FOR_EACH_COPY * now.elapsed()));
            self.has_advanced |= !is_first;
            self.evaluations = 0;
        }
        // A replay takes no time, but stands for much work.
        if steps.density().has_entries() {
            self.expire();
        }
        let limits =
            if self.has_advanced { round.limits.clone() } else { round.limits.without_deadline() };
        let saves_at = round.save.map(|_| end_of_turn);
        let pause_at = saves_at.into_iter().chain(round.limits.deadline).min();
        steps.density().pause_at(now, pause_at.map(|at| at.max(now + GRACE)));

        let (result, is_abandoned) = watching(&limits, Some(now + GRACE), || guard(|| work(steps)));
        let evaluations = std::mem::take(&mut steps.density().calls);
        self.evaluations += evaluations;
        round.note_effort(Effort { evaluations, time: now.elapsed() });
        if !is_abandoned {
            return Some(result);
        }
        steps.density().keep();
        steps.rewind_to(self.copy.take().expect("it was taken above"));
        None
    }
}
