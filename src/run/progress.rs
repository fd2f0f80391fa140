//! What a run reports of its progress.

use std::time::Duration;

/// What a chain is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Tuning the sampler.
    Warmup,
    /// Making draws.
    Sampling,
}

/// How far one chain is, as [`Run::on_progress`](super::Run::on_progress) gets it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The chain's number.
    pub chain: usize,
    /// What it is doing.
    pub phase: Phase,
    /// The warm-up transitions, or the draws, that it has made.
    pub done: usize,
    /// How many it is to make; `None` if the sampler decides when warm-up ends. A run without a
    /// set number of draws raises this after each check that it fails.
    pub total: Option<usize>,
    /// Its divergences after warm-up.
    pub divergences: u64,
    /// The time since the run was started or resumed.
    pub elapsed: Duration,
}
