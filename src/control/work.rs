//! Counts the operations that a count of evaluations does not show: solver steps and factorisations.
//!
//! They are counted and not timed, so whatever warm-up decides by them is the same on any machine.

use std::cell::Cell;

thread_local! {
    static DONE: Cell<u64> = const { Cell::new(0) };
    static MOST_FOR_SOLVE: Cell<u64> = const { Cell::new(u64::MAX) };
}

#[inline]
pub(crate) fn add(operations: u64) {
    DONE.set(DONE.get().wrapping_add(operations));
}

/// A reading of this thread's count.
#[derive(Clone, Copy)]
pub(crate) struct Mark(u64);

impl Mark {
    #[inline]
    pub fn now() -> Self {
        Self(DONE.get())
    }

    #[inline]
    pub fn operations_since(self) -> u64 {
        DONE.get().wrapping_sub(self.0)
    }

    /// Whether a solve that began here must give up, under [`limiting_solves`].
    #[inline]
    pub fn is_over_limit(self) -> bool {
        self.operations_since() > MOST_FOR_SOLVE.get()
    }
}

/// The limit that [`limiting_solves`] has set, on which a density's values depend.
pub(crate) fn limit() -> u64 {
    MOST_FOR_SOLVE.get()
}

/// Does `work` while any solve that takes more than so many operations fails.
///
/// That changes the density, so it is only for work that gives advice, such as the search for modes.
pub(crate) fn limiting_solves<T>(operations: u64, work: impl FnOnce() -> T) -> T {
    struct Restore(u64);
    impl Drop for Restore {
        fn drop(&mut self) {
            MOST_FOR_SOLVE.set(self.0);
        }
    }
    let _restore = Restore(MOST_FOR_SOLVE.replace(operations));
    work()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_holds_for_each_solve_and_only_within_its_work() {
        let first = Mark::now();
        limiting_solves(10, || {
            add(11);
            let second = Mark::now();
            add(10);
            assert!(first.is_over_limit() && !second.is_over_limit());
        });
        assert_eq!(first.operations_since(), 21);
        assert!(!first.is_over_limit());
    }
}
