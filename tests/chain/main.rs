//! Tests of `Chain`: its estimates, diagnostics, summary and warnings.

mod approximate;
mod diagnostics;
mod edit;
mod estimates;
mod map;
mod map_hierarchies;
mod map_marginals;
mod reference;
mod summary;
mod targets;
mod warnings;

use ergodic::Generator;
use ergodic::prelude::*;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

/// A chain of the single quantity `x`.
fn chain_of<S: AsRef<[f64]>>(chains: impl IntoIterator<Item = S>) -> Chain {
    let rows = |chain: S| chain.as_ref().iter().map(|&x| vec![x]).collect();
    Chain::from_draws(["x"], chains.into_iter().map(rows).collect()).unwrap()
}

/// The first `count` outputs of the MINSTD generator, which reference values exist for.
fn uniforms(count: usize) -> Vec<f64> {
    let states = std::iter::successors(Some(1_u64), |state| Some(state * 48271 % 2147483647));
    states.skip(1).take(count).map(|state| state as f64 / 2147483647.0).collect()
}

/// A stationary autoregressive series with unit variance.
fn autoregressive(coefficient: f64, length: usize, seed: u64) -> Vec<f64> {
    let mut rng = Generator::seed_from_u64(seed);
    let mut noise = move || rng.sample::<f64, _>(StandardNormal);
    let spread = (1.0 - coefficient * coefficient).sqrt();
    let first = noise();
    std::iter::successors(Some(first), |x| Some(coefficient * x + spread * noise()))
        .take(length)
        .collect()
}

fn normals(length: usize, seed: u64) -> Vec<f64> {
    autoregressive(0.0, length, seed)
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: ergodic::Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "`{message}` lacks `{words}`");
}
