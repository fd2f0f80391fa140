//! The settings that say who follows a run, and what can cancel it.

use super::Run;
use crate::control::clock::Instant;
use crate::control::{self, Cancel, Limits};
use crate::run::progress::Progress;
use crate::run::watch::Draw;

impl<'a> Run<'a> {
    /// Lets this handle stop the run, which then returns its draws so far, marked
    /// [incomplete](crate::chain::Chain::is_complete).
    pub fn cancel_with(mut self, cancel: &Cancel) -> Self {
        self.watchers.cancel = Some(cancel.clone());
        self
    }

    /// The limits of a run that `began` then: its own, and those of any [`Control`](crate::run::Control) around it.
    pub(in crate::run) fn limits(&self, began: Instant) -> Limits {
        control::limits().and(self.watchers.cancel.as_ref(), began, self.goal.time_limit)
    }

    /// Calls `observer` with every new draw, soon after it is made. Each chain's draws come in
    /// order, and calls never overlap.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let normal = density(1, |x| -0.5 * x[0] * x[0]);
    /// let mut beyond = 0;
    /// sample(&normal)
    ///     .draws(10_000)
    ///     .keep_draws(false)
    ///     .on_draw(|draw| beyond += usize::from(draw.values[0] > 2.0))
    ///     .run()?;
    /// assert!((600..1200).contains(&beyond));
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn on_draw(mut self, observer: impl FnMut(Draw) + Send + 'a) -> Self {
        self.watchers.add_on_draw(observer);
        self
    }

    /// Calls `observer` for every chain at the outset and after each failed check, several times a
    /// second while the chain works, and as it ends.
    pub fn on_progress(mut self, observer: impl FnMut(Progress) + Send + 'a) -> Self {
        self.watchers.add_on_progress(observer);
        self
    }

    /// With `false`, draws go only to [`on_draw`](Self::on_draw), and the run takes constant
    /// memory. It then needs a number of [`draws`](Self::draws) and can have no checkpoint.
    pub fn keep_draws(mut self, keep: bool) -> Self {
        self.watchers.discard_draws = !keep;
        self
    }

    /// Whether to draw progress bars once the run has taken a second, if standard error is a
    /// terminal. The default is to.
    #[cfg(feature = "progress")]
    pub fn progress_bars(mut self, show: bool) -> Self {
        self.watchers.hide_bars = !show;
        self
    }
}
