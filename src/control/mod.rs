//! The time limit, cancel flags, threads and progress that all long work heeds.
//!
//! They belong to the calling thread, so no signature carries them, and [`Inherited`] passes them to the threads that help.

pub(crate) mod clock;
mod clock_stride;
mod limits;
mod poll;
mod progress;
pub(crate) mod work;

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use self::clock::{Instant, require_clock};
pub(crate) use self::clock_stride::{ClockStride, StrideRule};
pub use self::limits::Cancel;
pub(crate) use self::limits::{Limit, Limits};
pub(crate) use self::poll::{abandon, check, is_abandoned, must_stop, watching};
use self::progress::Board;
pub(crate) use self::progress::Task;
pub use self::progress::TaskProgress;
use crate::error::require_count;
use crate::{Error, Result};

/// How often progress is reported.
pub(crate) const REPORT: Duration = Duration::from_millis(100);
pub(crate) const MOST_THREADS: usize = 10_000;

/// A time limit, a cancel flag, an observer and a number of threads for any long call.
///
/// It applies to all that this crate does within [`run`](Self::run): refits, [`calibrate`](crate::run::calibrate),
/// [`map_estimate`](crate::map_estimate), [`approximate`](crate::approximate), LOO, predictions and the rest. A call that
/// is cut short gives [`Error::Cancelled`] or [`Error::TimeLimit`]. A [`Run`](crate::run::Run) stops as it does at
/// limits of its own, and so keeps its draws.
///
/// ```
/// use std::time::Duration;
///
/// use ergodic::Error;
/// use ergodic::prelude::*;
/// use ergodic::run::{Cancel, Control};
///
/// let model = Model::build(|m| m.observe("y", [0.3, -0.8, 1.1, 0.5], normal(m.param("mean", normal(0.0, 5.0)), 1.0)))?;
/// let chain = sample(&model).seed(1).run()?;
/// let cancel = Cancel::new();
/// let control = Control::new()
///     .time_limit(Duration::from_secs(60))
///     .cancel_with(&cancel)
///     .threads(2)
///     .on_progress(|now| println!("{} {} so far", now.done, now.unit));
/// println!("{}", control.run(|| chain.k_fold(&model, 4))?);
///
/// cancel.cancel();
/// assert!(matches!(control.run(|| map_estimate(&model)), Err(Error::Cancelled)));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use = "it applies only to what is called within `run`"]
pub struct Control<'a> {
    time_limit: Option<Duration>,
    cancel: Option<Cancel>,
    threads: Option<usize>,
    observer: Option<Observer<'a>>,
}

type Observer<'a> = Arc<Mutex<dyn FnMut(TaskProgress) + Send + 'a>>;

impl<'a> Control<'a> {
    /// No limit and no observer, and a thread for each core.
    pub fn new() -> Self {
        Self::default()
    }

    /// Stops the work this long after [`run`](Self::run) is called.
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.time_limit = Some(limit);
        self
    }

    /// Lets this handle stop the work.
    pub fn cancel_with(mut self, cancel: &Cancel) -> Self {
        self.cancel = Some(cancel.clone());
        self
    }

    /// The most threads to work on; 1 keeps the work on the calling thread. They change no result.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = Some(threads);
        self
    }

    /// Calls `observer` from a thread of its own, ten times a second and at the end.
    pub fn on_progress(mut self, observer: impl FnMut(TaskProgress) + Send + 'a) -> Self {
        self.observer = Some(Arc::new(Mutex::new(observer)));
        self
    }

    /// Does `work` under these settings. Within another `Control`, the limits of both hold.
    pub fn run<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if let Some(threads) = self.threads {
            require_count("threads", threads, 1, MOST_THREADS)?;
        }
        require_clock(self.time_limit)?;
        let began = Instant::now();
        let mut settings = settings();
        settings.limits = settings.limits.and(self.cancel.as_ref(), began, self.time_limit);
        settings.threads = self.threads.or(settings.threads);
        let Some(observer) = &self.observer else {
            return with_settings(settings, work);
        };
        let board = Arc::new(Board::new(began));
        settings.board = Some(Arc::clone(&board));
        let (is_working, has_ended) = channel::<()>();
        let report = move || {
            loop {
                let is_last = has_ended.recv_timeout(REPORT) != Err(RecvTimeoutError::Timeout);
                if let Some(progress) = board.progress() {
                    lock(observer)(progress);
                }
                if is_last {
                    return Ok(());
                }
            }
        };
        std::thread::scope(move |scope| {
            let spawned = std::thread::Builder::new().spawn_scoped(scope, || guard(report));
            let reporter = spawned.map_err(|error| {
                let remedy = format!("it needs a thread, and the system gave none: {error}");
                Error::invalid("on_progress", "set", remedy)
            })?;
            let result = with_settings(settings, work);
            drop(is_working);
            reporter.join().expect("its panics are caught").and(result)
        })
    }
}

/// What the innermost [`Control`] on this thread has set.
#[derive(Clone, Default)]
struct Settings {
    limits: Limits,
    threads: Option<usize>,
    board: Option<Arc<Board>>,
}

thread_local!(static SETTINGS: RefCell<Settings> = RefCell::default());

fn settings() -> Settings {
    SETTINGS.with_borrow(Settings::clone)
}

fn with_settings<T>(settings: Settings, work: impl FnOnce() -> T) -> T {
    struct Restore(Settings);
    impl Drop for Restore {
        fn drop(&mut self) {
            SETTINGS.set(std::mem::take(&mut self.0));
        }
    }
    let _restore = Restore(SETTINGS.replace(settings));
    work()
}

/// The limits that the caller has set.
pub(crate) fn limits() -> Limits {
    SETTINGS.with_borrow(|settings| settings.limits.clone())
}

/// The threads that the caller allows: by default those of rayon's current pool, which has one for each core.
pub(crate) fn threads() -> usize {
    SETTINGS
        .with_borrow(|settings| settings.threads)
        .unwrap_or_else(rayon_core::current_num_threads)
}

/// The settings and the watched limits of one thread, for another that helps it.
#[derive(Default)]
pub(crate) struct Inherited {
    settings: Settings,
    watched: Limits,
}

impl Inherited {
    pub fn from_this_thread() -> Self {
        Self { settings: settings(), watched: poll::watched() }
    }

    pub fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        with_settings(self.settings.clone(), || watching(&self.watched, None, work).0)
    }
}

/// Runs the whole of a public call. It stops at the caller's limits, and a panic becomes an error.
pub(crate) fn long_call<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let limits = limits();
    limits.require_unreached()?;
    let (result, _) = watching(&limits, None, || guard(work));
    // Work that was cut short may have taken that for a rejected point, and gone on to a wrong result.
    limits.require_unreached()?;
    result
}

/// Runs user code, turning a panic into an error.
pub(crate) fn guard<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<&str>().map(|text| text.to_string());
        Err(Error::Panic {
            message: text.or_else(|| payload.downcast_ref().cloned()).unwrap_or_default(),
        })
    })
}

/// Locks a mutex, even one that a panic has poisoned: the panic is reported as an error.
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
