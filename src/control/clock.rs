//! The clock. Bare WebAssembly has none, so there it stands still and a time limit is refused.

use std::time::Duration;
#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
pub(crate) use std::time::Instant;

#[cfg(all(target_family = "wasm", target_os = "unknown"))]
pub(crate) use self::stopped::Instant;
use crate::{Error, Result};

pub(crate) fn require_clock(time_limit: Option<Duration>) -> Result<()> {
    if cfg!(all(target_family = "wasm", target_os = "unknown"))
        && let Some(limit) = time_limit
    {
        let remedy =
            "WebAssembly has no clock; set `max_evaluations` or `draws`, or cancel from `on_draw`";
        return Err(Error::invalid("time_limit", format!("{limit:?}"), remedy));
    }
    Ok(())
}

#[cfg(all(target_family = "wasm", target_os = "unknown"))]
mod stopped {
    use std::ops::{Add, Sub};
    use std::time::Duration;

    /// The time from the one moment at which the clock stands.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
    pub(crate) struct Instant(Duration);

    impl Instant {
        pub fn now() -> Self {
            Self(Duration::ZERO)
        }

        pub fn elapsed(self) -> Duration {
            Duration::ZERO
        }

        pub fn checked_add(self, time: Duration) -> Option<Self> {
            self.0.checked_add(time).map(Self)
        }

        pub fn saturating_duration_since(self, earlier: Self) -> Duration {
            self.0.saturating_sub(earlier.0)
        }
    }

    impl Add<Duration> for Instant {
        type Output = Self;

        fn add(self, time: Duration) -> Self {
            Self(self.0 + time)
        }
    }

    impl Sub for Instant {
        type Output = Duration;

        fn sub(self, earlier: Self) -> Duration {
            self.saturating_duration_since(earlier)
        }
    }
}
