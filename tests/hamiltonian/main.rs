//! The Hamiltonian samplers at their defaults, on targets that are hard for them.

mod control_variates;
mod effects;
mod funnels;
mod links;
mod tails;
mod varying_slopes;
mod warmup;
mod warps;

use ergodic::prelude::*;

/// Checks the mean of `function` against its true value, in Monte Carlo standard errors.
#[track_caller]
fn assert_mean(chain: &Chain, what: &str, truth: f64, function: impl Fn(&[f64]) -> f64) {
    let estimate = chain.expectation(function).unwrap();
    let z = (estimate.value - truth) / estimate.standard_error;
    assert!(z.abs() < 4.0, "{what} is {estimate}, but should be {truth}");
}

/// The least bulk or tail ESS of any quantity.
fn least_ess(chain: &Chain) -> f64 {
    let summary = chain.summary();
    let rows = chain.names().into_iter().map(|name| &summary[name]);
    rows.flat_map(|row| [row.ess_bulk, row.ess_tail])
        .map(|ess| ess.unwrap_or(0.0))
        .fold(f64::INFINITY, f64::min)
}

fn indicator(event: bool) -> f64 {
    f64::from(u8::from(event))
}

/// Whether every chain's method has this in its name.
fn all_used(chain: &Chain, part: &str) -> bool {
    chain.tuning().iter().all(|tuning| tuning.method.contains(part))
}
