//! Monte Carlo integration and finite Markov chains.

mod boxes;
mod coverage;
mod expectation;
mod importance;
mod markov;

use std::fmt::Debug;

use ergodic::{Estimate, Generator, Result};
use rand::SeedableRng;

fn rng() -> Generator {
    Generator::seed_from_u64(1)
}

#[track_caller]
fn assert_near(estimate: Estimate, exact: f64) {
    assert!((estimate.value - exact).abs() < 4.0 * estimate.standard_error, "{estimate}: {exact}");
}

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

/// Checks over many repeats that there is no bias and that two standard errors cover 95%.
#[track_caller]
fn assert_calibrated(exact: f64, mut estimate: impl FnMut(&mut Generator) -> Result<Estimate>) {
    const REPEATS: f64 = 2000.0;
    let mut rng = rng();
    let estimates: Vec<_> = (0..REPEATS as usize).map(|_| estimate(&mut rng).unwrap()).collect();
    let mean = |term: &dyn Fn(&Estimate) -> f64| estimates.iter().map(term).sum::<f64>() / REPEATS;

    let actual = mean(&|e| (e.value - exact).powi(2)).sqrt();
    let bias = mean(&|e| e.value - exact);
    assert!(bias.abs() < 4.0 * actual / REPEATS.sqrt(), "bias {bias}, spread {actual}");
    let ratio = mean(&|e| e.standard_error.powi(2)).sqrt() / actual;
    assert!((ratio - 1.0).abs() < 4.0 / (2.0 * REPEATS).sqrt(), "reported / actual error {ratio}");
    let covered = mean(&|e| f64::from((e.value - exact).abs() < 2.0 * e.standard_error));
    assert!((covered - 0.95).abs() < 4.0 * (0.95 * 0.05 / REPEATS).sqrt(), "coverage {covered}");
}
