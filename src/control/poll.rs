//! Lets any inner loop ask whether its work is to be abandoned.
//!
//! Once it is, every later poll says so, and whoever is [`watching`] discards the result. So a loop may leave with
//! any value, and a caller that takes the error for a rejected point does no harm.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use super::clock::Instant;
use super::clock_stride::{ClockStride, StrideRule};
use super::{Limit, Limits};
use crate::Result;

/// After one slow stride every poll reads the clock again, as the next step may be as slow.
const POLLS: StrideRule =
    StrideRule { quick: Duration::from_micros(100), growth: 4, shrinkage: u32::MAX, longest: 64 };

struct Watch {
    limits: Limits,
    not_before: Option<Instant>,
    stride: ClockStride,
    /// The polls that are left before the clock is read.
    countdown: u32,
    read_at: Option<Instant>,
    reached: Option<Limit>,
}

thread_local! {
    /// Whether the watch can ever say to stop. This is all that a poll costs otherwise.
    static IS_ARMED: Cell<bool> = const { Cell::new(false) };
    static WATCH: RefCell<Option<Watch>> = const { RefCell::new(None) };
}

impl Watch {
    fn poll(&mut self) -> Option<Limit> {
        if self.reached.is_some() {
            return self.reached;
        }
        if self.countdown > 0 && !self.limits.is_cancelled() {
            self.countdown -= 1;
            return None;
        }
        let now = Instant::now();
        if let Some(before) = self.read_at.replace(now) {
            self.stride.adapt(now - before);
        }
        self.countdown = self.stride.steps() - 1;
        if self.not_before.is_none_or(|time| now >= time) {
            self.reached = self.limits.reached(now);
        }
        self.reached
    }
}

fn install(watch: Option<Watch>) -> Option<Watch> {
    IS_ARMED.set(watch.as_ref().is_some_and(|x| x.limits.are_set() || x.reached.is_some()));
    WATCH.replace(watch)
}

/// Does `work` while polls heed these limits, from the time `not_before` on. Also says whether it was abandoned,
/// in which case its result means nothing.
pub(crate) fn watching<T>(
    limits: &Limits,
    not_before: Option<Instant>,
    work: impl FnOnce() -> T,
) -> (T, bool) {
    struct Restore(Option<Watch>);
    impl Drop for Restore {
        fn drop(&mut self) {
            install(self.0.take());
        }
    }
    let limits = limits.clone();
    let stride = ClockStride::new(&POLLS);
    let watch = Watch { limits, not_before, stride, countdown: 0, read_at: None, reached: None };
    let _restore = Restore(install(Some(watch)));
    (work(), is_abandoned())
}

/// The limits that polls on this thread heed.
pub(super) fn watched() -> Limits {
    WATCH.with_borrow(|watch| watch.as_ref().map(|x| x.limits.clone()).unwrap_or_default())
}

#[inline(never)]
fn poll() -> Option<Limit> {
    WATCH.with_borrow_mut(|watch| watch.as_mut()?.poll())
}

/// Polls.
#[inline]
pub(crate) fn must_stop() -> bool {
    IS_ARMED.get() && poll().is_some()
}

/// Polls, and fails if the work must stop.
#[inline]
pub(crate) fn check() -> Result<()> {
    if IS_ARMED.get()
        && let Some(limit) = poll()
    {
        return Err(limit.error());
    }
    Ok(())
}

/// Whether a poll has said to stop.
#[inline]
pub(crate) fn is_abandoned() -> bool {
    IS_ARMED.get() && WATCH.with_borrow(|watch| watch.as_ref().is_some_and(|x| x.reached.is_some()))
}

/// Makes every later poll say to stop, as if time were up.
pub(crate) fn abandon() {
    WATCH.with_borrow_mut(|watch| {
        if let Some(watch) = watch {
            watch.reached.get_or_insert(Limit::Time);
            IS_ARMED.set(true);
        }
    });
}
