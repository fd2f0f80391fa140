//! How far a long call is.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::clock::Instant;
use super::{lock, settings};

/// How far the present part of a long call is, as [`Control::on_progress`](super::Control::on_progress) gets it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct TaskProgress {
    /// What is counted, such as `refits`, `fits`, `observations`, `draws` or `climbs`.
    pub unit: &'static str,
    /// How many are done.
    pub done: usize,
    /// How many there are, if that is known.
    pub total: Option<usize>,
    /// The time since the work began.
    pub elapsed: Duration,
}

/// Where the work writes its progress, and the observer's thread reads it.
pub(super) struct Board {
    began: Instant,
    /// The last task, and whether it is still going.
    latest: Mutex<Option<(TaskProgress, bool)>>,
}

impl Board {
    pub fn new(began: Instant) -> Self {
        Self { began, latest: Mutex::new(None) }
    }

    pub fn progress(&self) -> Option<TaskProgress> {
        let (progress, _) = (*lock(&self.latest))?;
        Some(TaskProgress { elapsed: self.began.elapsed(), ..progress })
    }
}

/// A part of a call that counts its progress. One within another counts nothing, as a refit's search does not.
pub(crate) struct Task(Option<Arc<Board>>);

impl Task {
    pub fn begin(unit: &'static str, total: Option<usize>) -> Self {
        let Some(board) = settings().board else { return Self(None) };
        let mut latest = lock(&board.latest);
        if latest.is_some_and(|(_, is_going)| is_going) {
            return Self(None);
        }
        *latest = Some((TaskProgress { unit, done: 0, total, elapsed: Duration::ZERO }, true));
        drop(latest);
        Self(Some(board))
    }

    pub fn add(&self, done: usize) {
        self.update(|(progress, _)| progress.done += done);
    }

    fn update(&self, change: impl FnOnce(&mut (TaskProgress, bool))) {
        if let Some(board) = &self.0
            && let Some(latest) = &mut *lock(&board.latest)
        {
            change(latest);
        }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.update(|(_, is_going)| *is_going = false);
    }
}
