//! Work for the cores. How it is shared out never changes a result.

use std::cell::Cell;
use std::ops::Range;
use std::sync::{LazyLock, Mutex};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::control::{self, Inherited, lock};

thread_local!(static ALLOWED: Cell<usize> = const { Cell::new(1) });

/// Short jobs have a pool of their own, as in rayon's they could wait behind a whole chain.
static HELPERS: LazyLock<Option<ThreadPool>> =
    LazyLock::new(|| ThreadPoolBuilder::new().build().ok());

/// Lets [`for_each`] use so many threads during `work`, the calling one among them. Otherwise it has only that.
pub fn allowing<T>(threads: usize, work: impl FnOnce() -> T) -> T {
    struct Restore(usize);
    impl Drop for Restore {
        fn drop(&mut self) {
            ALLOWED.set(self.0);
        }
    }
    let _restore = Restore(ALLOWED.replace(threads.max(1)));
    work()
}

/// The threads that are [allowed](allowing) here.
pub fn allowed() -> usize {
    ALLOWED.get()
}

/// Does a short job for each item.
pub fn for_each<I: Iterator<Item: Send> + ExactSizeIterator + Send>(
    items: I,
    job: &(dyn Fn(I::Item) + Sync),
) {
    let (threads, queue) = (ALLOWED.get().min(items.len()), Mutex::new(items));
    let work = || {
        let next = || lock(&queue).next();
        std::iter::from_fn(next).for_each(job);
    };
    match (threads > 1).then(|| HELPERS.as_ref()).flatten() {
        Some(pool) => pool.in_place_scope(|scope| {
            (1..threads.min(pool.current_num_threads())).for_each(|_| scope.spawn(|_| work()));
            work();
        }),
        None => work(),
    }
}

/// The result of each of so many long jobs, on the threads that the caller allows.
pub fn in_parallel<T: Send>(count: usize, job: &(dyn Fn(usize) -> T + Sync)) -> Vec<T> {
    let threads = control::threads().min(count);
    if threads <= 1 {
        return (0..count).map(job).collect();
    }
    let mut results = Vec::from_iter((0..count).map(|_| None));
    let queue = Mutex::new(results.iter_mut().enumerate());
    let inherited = Inherited::from_this_thread();
    let work = || {
        let next = || lock(&queue).next();
        for (index, result) in std::iter::from_fn(next) {
            *result = Some(inherited.enter(|| job(index)));
        }
    };
    // While it waits, this thread may do jobs of other callers, which have other limits.
    Inherited::default().enter(|| {
        rayon_core::scope(|scope| {
            for _ in 0..threads {
                scope.spawn(|_| work());
            }
        })
    });
    results.into_iter().flatten().collect()
}

/// [`in_parallel`], with a job for each run of `size` among so many items.
pub fn in_parts<T: Send>(
    count: usize,
    size: usize,
    job: &(dyn Fn(Range<usize>) -> T + Sync),
) -> Vec<T> {
    in_parallel(count.div_ceil(size), &|part| job(part * size..count.min((part + 1) * size)))
}
