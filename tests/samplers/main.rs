//! Proof that the samplers draw from their targets, tune themselves and survive bad input.

mod bad_input;
mod broken;
mod composed;
mod constraints;
mod distribution;
mod gibbs;
mod invariance;
mod kernels;
mod memory;
mod mixture;
mod pathological;
mod repeatability;
mod starts;
mod targets;
mod trajectories;
mod tuning;

use ergodic::prelude::*;
use ergodic::run::Run;
use ergodic::{Error, Estimate};

/// A normal step with no bounds, which suits any target.
fn normal_step() -> MetropolisHastings<TruncatedNormal> {
    MetropolisHastings::new(TruncatedNormal::new(f64::NEG_INFINITY, f64::INFINITY))
}

/// A seeded run of each sampler, on a target whose one parameter is `x`.
fn every_sampler<T: LogDensity + Clone + Send + Sync>(target: &T) -> Vec<(&'static str, Run<'_>)> {
    let runs = [
        ("Metropolis-Hastings", normal_step().on(target)),
        ("random walk", RandomWalk::new().on(target)),
        ("slice", Slice::new().on(target)),
        ("doubling slice", Slice::new().doubling().on(target)),
        ("HMC", Hmc::new().on(target)),
        ("NUTS", Nuts::new().on(target)),
        ("automatic", sample(target)),
        ("Gibbs with a random walk", Gibbs::new().block(["x"], RandomWalk::new()).on(target)),
        ("Gibbs with NUTS", Gibbs::new().block(["x"], Nuts::new()).on(target)),
    ];
    runs.map(|(name, run)| (name, run.seed(1))).into()
}

/// Asserts that the mean of `function` is within four standard errors of `truth`, and that it
/// rests on at least 400 effective draws.
#[track_caller]
fn assert_mean(what: &str, chain: &Chain, truth: f64, function: impl Fn(&[f64]) -> f64) {
    let Estimate { value, standard_error } = chain.expectation(&function).unwrap();
    let variance = chain.expectation(|x| (function(x) - value).powi(2)).unwrap().value;
    let ess = variance / (standard_error * standard_error);
    assert!(ess >= 400.0, "{what}: only {ess} effective draws");
    let error = (value - truth).abs();
    assert!(error <= 4.0 * standard_error, "{what}: {value} ± {standard_error}, not {truth}");
}

fn mean_statistic(chain: &Chain, name: &str) -> f64 {
    chain.statistic(name).unwrap().concat().iter().sum::<f64>() / chain.total_draws() as f64
}

/// The error that ended a run, without the wrapper that carries the draws.
#[track_caller]
fn cause(run: Run) -> Error {
    match run.run().unwrap_err() {
        Error::ChainFailed { source, .. } => *source,
        error => error,
    }
}

/// Asserts that a run fails with a message that has these words.
#[track_caller]
fn assert_refused(run: Run, words: &str) {
    let message = cause(run).to_string();
    assert!(message.contains(words), "no `{words}` in: {message}");
}
