//! The windows that warm-up is cut into. Each is fitted to as it ends.

use std::ops::Range;

use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Schedule {
    /// The iterations of the present window.
    pub window: Range<usize>,
    /// The length that was asked of it.
    pub length: usize,
    /// The iteration at which the last window must end.
    pub room: usize,
}

impl Schedule {
    /// A schedule with its first window open.
    pub fn new(room: usize, length: usize) -> Self {
        let mut schedule = Self { room, ..Self::default() };
        schedule.open(0, length);
        schedule
    }

    /// The room in a warm-up whose last 1/`share` is kept for tuning under the final fit.
    pub fn room(length: Option<usize>, share: usize) -> usize {
        length.map_or(usize::MAX, |length| length - length.div_ceil(share))
    }

    /// Opens a window at this iteration. It runs on to the end if another would not fit after it.
    pub fn open(&mut self, start: usize, length: usize) {
        let is_last = self.room.saturating_sub(start) / 2 < length;
        (self.window, self.length) =
            (start..if is_last { self.room } else { start + length }, length);
    }

    /// Opens the next window, twice as long.
    pub fn double(&mut self) {
        self.open(self.window.end, 2 * self.length);
    }

    /// The transitions of the window that follow this one.
    pub fn left(&self, iteration: usize) -> usize {
        self.window.end.saturating_sub(iteration + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_double_and_fill_their_room() {
        let mut schedule = Schedule::new(135, 16);
        for window in [0..16, 16..48, 48..135, 135..135] {
            assert_eq!(schedule.window, window);
            schedule.double();
        }
    }
}
