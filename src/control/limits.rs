//! What can stop work from outside.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::clock::Instant;
use crate::{Error, Result};

/// Stops a run, or any call under a [`Control`](super::Control), from outside it. Clones share one switch, which
/// stays off once it is thrown.
///
/// ```
/// use ergodic::prelude::*;
/// use ergodic::run::Cancel;
///
/// let normal = density(1, |x| -0.5 * x[0] * x[0]);
/// let cancel = Cancel::new();
/// let chain = sample(&normal)
///     .draws(1_000_000)
///     .cancel_with(&cancel)
///     .on_draw(|draw| if draw.index == 500 { cancel.cancel() })
///     .run()?;
/// assert!(!chain.is_complete() && chain.total_draws() > 500);
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// A handle that has not been cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes all work that has this handle stop, within a quarter of a second or one evaluation of the density.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// A limit that has been reached.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Limit {
    Cancel,
    Time,
}

impl Limit {
    pub(super) fn error(self) -> Error {
        match self {
            Self::Cancel => Error::Cancelled,
            Self::Time => Error::TimeLimit,
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Limits {
    cancels: Arc<[Cancel]>,
    pub deadline: Option<Instant>,
}

impl Limits {
    /// These limits and some more. The `time_limit` counts from when the work `began`.
    pub fn and(
        &self,
        cancel: Option<&Cancel>,
        began: Instant,
        time_limit: Option<Duration>,
    ) -> Self {
        let deadline = time_limit.and_then(|limit| began.checked_add(limit));
        Self {
            cancels: self.cancels.iter().chain(cancel).cloned().collect(),
            deadline: self.deadline.into_iter().chain(deadline).min(),
        }
    }

    pub fn without_deadline(&self) -> Self {
        Self { deadline: None, ..self.clone() }
    }

    pub fn are_set(&self) -> bool {
        self.deadline.is_some() || !self.cancels.is_empty()
    }

    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.cancels.iter().any(Cancel::is_cancelled)
    }

    pub fn reached(&self, now: Instant) -> Option<Limit> {
        if self.is_cancelled() {
            return Some(Limit::Cancel);
        }
        self.deadline.is_some_and(|deadline| now >= deadline).then_some(Limit::Time)
    }

    pub fn require_unreached(&self) -> Result<()> {
        if self.are_set()
            && let Some(limit) = self.reached(Instant::now())
        {
            return Err(limit.error());
        }
        Ok(())
    }
}
