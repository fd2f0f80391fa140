//! Runs a case once, and says whether the answer is right.

use std::time::{Duration, Instant};

use ergodic::prelude::*;
use ergodic::{Error, Estimate};

use crate::case::{Case, Method};
use crate::truth::{Known, Truth};

const STANDARD_ERRORS: f64 = 5.0;
/// The most by which an sd may be off, as a fraction.
const SD_TOLERANCE: f64 = 0.25;
/// An event that is less probable than this need not show in the draws.
const RARE: f64 = 1e-3;

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Right,
    Refused(String),
    Wrong(String),
}

#[derive(Debug)]
pub struct Outcome {
    pub verdict: Verdict,
    pub seconds: f64,
    /// With warm-up. An error that carries no chain counts as 0.
    pub evaluations: u64,
    pub warnings: Vec<String>,
}

pub fn run(case: &Case, method: Method, seed: u64, cap: Duration) -> Outcome {
    let run = case.target.run_with(method).seed(seed).threads(1).time_limit(cap);
    #[cfg(feature = "progress")]
    let run = run.progress_bars(false);
    let began = Instant::now();
    let result = run.run();
    let seconds = began.elapsed().as_secs_f64();
    let (verdict, chain) = match result {
        Ok(chain) => (answer(case, &chain), Some(chain)),
        Err(error) => (refusal(case, &error), error.into_chain()),
    };
    let (evaluations, warnings) = chain.map_or((0, vec![]), |chain| {
        let evaluations = chain.counts().evaluations + chain.warmup_counts().evaluations;
        (evaluations, chain.warnings().iter().map(ToString::to_string).collect())
    });
    Outcome { verdict, seconds, evaluations, warnings }
}

fn refusal(case: &Case, error: &Error) -> Verdict {
    let cause = if let Error::ChainFailed { source, .. } = error { source } else { error };
    let message = cause.to_string();
    let mut words = message.split(|c: char| !c.is_alphanumeric() && c != '_');
    if matches!(cause, Error::Improper { .. }) && words.any(|w| Some(w) == case.improper_in) {
        return Verdict::Right;
    }
    Verdict::Refused(error.to_string())
}

pub fn answer(case: &Case, chain: &Chain) -> Verdict {
    if let Some(name) = case.improper_in {
        return Verdict::Wrong(format!("an answer, though the density is improper in `{name}`"));
    }
    if let Err(fault) = case.truths.iter().try_for_each(|truth| check(truth, chain)) {
        return Verdict::Wrong(fault);
    }
    // Either estimator may decline, as each suits only some runs.
    if let Some(known) = case.log_evidence {
        for estimate in [chain.log_evidence(), case.target.bridge(chain)].into_iter().flatten() {
            if !agrees(estimate.value, estimate.standard_error, known) {
                return Verdict::Wrong(format!("log evidence {estimate}, not {:.3}", known.value));
            }
        }
    }
    if let Some((name, known)) = case.map {
        match case.target.map(chain) {
            Ok(map) if agrees(map[name], 0.0, known) => {}
            Ok(map) => {
                return Verdict::Wrong(format!("MAP of {name} {}, not {}", map[name], known.value));
            }
            Err(error) => return Verdict::Refused(error.to_string()),
        }
    }
    Verdict::Right
}

fn check(truth: &Truth, chain: &Chain) -> Result<(), String> {
    let name = truth.name.as_str();
    let column = chain.names().iter().position(|known| *known == name);
    let column = column.unwrap_or_else(|| panic!("the case has no quantity `{name}`"));
    if let Some(known) = truth.mean {
        let mean = chain.expectation(|x| x[column]).map_err(|error| error.to_string())?;
        let Estimate { value, standard_error: error } = mean;
        if !(if truth.indicator { share_agrees(mean, known) } else { agrees(value, error, known) })
        {
            return Err(format!(
                "mean of {name} {value:.5e} ± {error:.1e}, not {:.5e}",
                known.value
            ));
        }
    }
    if let Some(known) = truth.sd {
        let sd = chain.sd()[name];
        if !agrees(sd, 0.0, Known { value: known, error: SD_TOLERANCE * known }) {
            return Err(format!("sd of {name} {sd:.3e}, not {known:.3e}"));
        }
    }
    for cut in &truth.cuts {
        let share = chain.probability(|x| x[column] < cut.at).map_err(|error| error.to_string())?;
        if !share_agrees(share, cut.below) {
            return Err(format!("P({name} < {:.4e}) {share}, not {:.3}", cut.at, cut.below.value));
        }
    }
    Ok(())
}

/// An undefined standard error counts as 0.
fn agrees(value: f64, standard_error: f64, known: Known) -> bool {
    let standard_error = if standard_error.is_finite() { standard_error } else { 0.0 };
    (value - known.value).abs() <= STANDARD_ERRORS * standard_error + known.error
}

/// A share that is low by chance also has a low standard error, which would fail exact draws too
/// often. So the error is raised to what it would be at the true probability, with the same ESS.
fn share_agrees(share: Estimate, known: Known) -> bool {
    let variance = |p: f64| p * (1.0 - p);
    if variance(share.value) == 0.0 {
        return (share.value - known.value).abs() < RARE + known.error;
    }
    let factor = (variance(known.value) / variance(share.value)).sqrt().max(1.0);
    agrees(share.value, factor * share.standard_error, known)
}

#[test]
fn only_draws_from_the_truth_pass() {
    let passes = |truth: &Truth, draw: &dyn Fn(f64) -> f64| {
        let mut data = crate::simulate::Simulator::new(1);
        let mut chain = || (0..1000).map(|_| vec![draw(data.normal(0.0, 1.0))]).collect();
        let draws = (0..4).map(|_| chain()).collect();
        check(truth, &Chain::from_draws(["x"], draws).unwrap()).is_ok()
    };
    let standard = Truth::normal_mixture("x", &[(1.0, 0.0, 1.0)]);
    assert!(passes(&standard, &|z| z));
    assert!(!passes(&standard, &|z| z + 0.15));
    assert!(!passes(&standard, &|z| 1.3 * z));
    assert!(!passes(&standard, &f64::signum), "the moments are right, and the shape is not");
    assert!(passes(&Truth::indicator("x", 5e-4), &|_| 0.0));
    assert!(!passes(&Truth::indicator("x", 5e-3), &|_| 0.0));
}
