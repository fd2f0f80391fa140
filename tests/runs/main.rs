//! Runs: stopping, watching, resuming and checkpoints.

mod advice;
#[cfg(feature = "checkpoint")]
mod checkpoint;
mod control;
#[cfg(feature = "checkpoint")]
mod damage;
mod gradient;
mod interruption;
#[cfg(feature = "checkpoint")]
mod jobs;
mod kept_warmup;
#[cfg(all(feature = "checkpoint", unix))]
mod processes;
mod resume;
mod samplers;
mod settings;
mod shared;
mod stopping;
mod warm_start;
mod watching;

use ergodic::prelude::*;

/// A standard normal, with its gradient.
fn normal(dimension: usize) -> impl LogDensity + Clone + Send + Sync {
    density_with_gradient(dimension, |x, gradient| {
        gradient.iter_mut().zip(x).for_each(|(slope, x)| *slope = -x);
        -0.5 * x.iter().map(|x| x * x).sum::<f64>()
    })
}

/// Asserts that each chain of `part` is the beginning of that chain of `whole`.
#[track_caller]
fn assert_prefix(part: &Chain, whole: &Chain) {
    assert_eq!((part.names(), part.chain_count()), (whole.names(), whole.chain_count()));
    for name in whole.names() {
        for (part, whole) in part.draws(name).unwrap().iter().zip(whole.draws(name).unwrap()) {
            assert!(whole.starts_with(part), "`{name}` differs within {} draws", part.len());
        }
    }
}

/// Asserts that a result is an error of this pattern whose message has these words.
macro_rules! assert_error {
    ($result:expr, $pattern:pat, $words:expr) => {{
        let error = $result.expect_err("it should have failed");
        assert!(matches!(error, $pattern), "another error: {error}");
        assert!(error.to_string().contains($words), "no `{}` in: {error}", $words);
        error
    }};
}
use assert_error;
