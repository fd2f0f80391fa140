//! The check that a job fits in memory. An allocation that fails would abort the process.

use std::fmt::Display;

use crate::{Error, Result};

/// Smaller jobs are not worth the check, in bytes.
const NEGLIGIBLE: usize = 1 << 22;

/// The room that a quantity's name and its place in a schema take, in numbers.
pub const NUMBERS_PER_NAME: usize = 16;

/// Checks that so many more numbers of 8 bytes can be had, and an eighth more for what goes with them.
///
/// It asks for them in one piece, and gives them back untouched.
pub fn require_room(numbers: usize, job: impl Display, remedy: &'static str) -> Result<()> {
    let bytes = numbers.saturating_mul(9);
    if bytes < NEGLIGIBLE {
        return Ok(());
    }
    let is_granted = std::hint::black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes).is_ok();
    if is_granted && container_limit().is_none_or(|limit| bytes <= limit) {
        return Ok(());
    }
    Err(Error::OutOfMemory { job: job.to_string(), bytes, remedy })
}

/// A Linux container grants any request, and kills the process once it uses more than this.
fn container_limit() -> Option<usize> {
    static LIMIT: std::sync::OnceLock<Option<usize>> = std::sync::OnceLock::new();
    let read = |path: &str| std::fs::read_to_string(path).ok()?.trim().parse().ok();
    *LIMIT.get_or_init(|| {
        read("/sys/fs/cgroup/memory.max")
            .or_else(|| read("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
    })
}

#[cfg(test)]
mod tests {
    use super::require_room;

    #[test]
    fn a_job_larger_than_any_memory_is_an_error() {
        assert!(require_room(1_000_000, "a table", "thin it").is_ok());
        for numbers in [1 << 55, usize::MAX] {
            let error = require_room(numbers, "a table", "thin it").unwrap_err();
            assert!(error.to_string().contains("a table would not fit in memory"), "{error}");
        }
    }
}
