//! Tempering and evidence.

mod evidence;
mod modes;
#[cfg(feature = "checkpoint")]
mod program;
mod references;
mod refusals;
mod runs;
mod targets;

use ergodic::Estimate;

/// Asserts that an estimate is within four standard errors of the truth, and that these are small.
#[track_caller]
fn assert_near(estimate: Estimate, truth: f64, greatest_error: f64) {
    let Estimate { value, standard_error } = estimate;
    println!("{estimate} for {truth:.4}");
    assert!(standard_error <= greatest_error, "{estimate} is too vague to test");
    assert!((value - truth).abs() <= 4.0 * standard_error + 1e-9, "{estimate} misses {truth}");
}
