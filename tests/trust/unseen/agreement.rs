//! Spellings of a model, and seeds of a run, must agree within their standard errors: in the mean
//! and in both 95% limits of every quantity.
//!
//! ```text
//! ERGODIC_MODELS=0..48 cargo test --test trust many_models_agree -- --ignored --nocapture
//! ```

use ergodic::prelude::*;

use super::fit::{Runs, spellings};
use super::seeds::{chosen_seeds, small_models};
use crate::generated::{Generated, Spelling};
use crate::simulate::Simulator;

/// A bound on the chance that two right runs disagree, however many quantities they have.
const FALSE_ALARM: f64 = 1e-3;
const LIMITS: [f64; 2] = [0.025, 0.975];

/// How far two runs differ in one respect.
struct Difference {
    standard_errors: f64,
    text: String,
}

fn difference_of_means(runs: &[Chain; 2]) -> Difference {
    let [first, second] = runs.each_ref().map(|run| run.expectation(|x| x[0]).unwrap());
    let error = first.standard_error.hypot(second.standard_error);
    Difference {
        standard_errors: (first.value - second.value).abs() / error,
        text: format!("means of {first} and {second}"),
    }
}

/// Compares the shares of draws below the limit of both runs together. A share's standard error
/// holds in a heavy tail, where a quantile's does not.
fn difference_of_limits(runs: &[Chain; 2], probability: f64) -> Difference {
    let name = runs[0].names()[0];
    let mut pooled: Vec<f64> =
        runs.iter().flat_map(|run| run.draws(name).unwrap().concat()).collect();
    let place = (probability * pooled.len() as f64) as usize;
    let limit = *pooled.select_nth_unstable_by(place, f64::total_cmp).1;
    let [first, second] = runs.each_ref().map(|run| {
        let mut share = run.probability(|x| x[0] < limit).unwrap();
        // A share that is low by chance has too low an error, so that at the run's own limit is a floor.
        let own_limit = run.quantile(probability).unwrap()[name];
        let floor = run.probability(|x| x[0] < own_limit).unwrap().standard_error;
        share.standard_error = share.standard_error.max(floor);
        share
    });
    let error = first.standard_error.hypot(second.standard_error);
    Difference {
        standard_errors: (first.value - second.value).abs() / error,
        text: format!("shares below {limit:.4e} of {first} and {second}"),
    }
}

/// Each difference that chance does not explain, the largest first.
pub fn disagreements(first: &Chain, second: &Chain) -> Vec<String> {
    let mut differences = Vec::new();
    for name in first.names() {
        let runs = [first, second].map(|run| run.select([name]).unwrap());
        differences.push((name, difference_of_means(&runs)));
        differences.extend(LIMITS.map(|limit| (name, difference_of_limits(&runs, limit))));
    }
    // Bonferroni's allowance, with exp(−z²/2) as a bound on both tails of the normal.
    let allowed = (2.0 * (differences.len() as f64 / FALSE_ALARM).ln()).sqrt();
    differences
        .retain(|(_, found)| found.standard_errors > allowed || found.standard_errors.is_nan());
    differences.sort_by(|a, b| b.1.standard_errors.total_cmp(&a.1.standard_errors));
    let describe = |(name, Difference { standard_errors, text })| {
        format!("{name} has {text}, {standard_errors:.1} standard errors apart")
    };
    differences.into_iter().map(describe).collect()
}

/// Every run has a seed of its own, and one spelling is run twice.
fn assert_agreement(models: impl Iterator<Item = Generated>) {
    let mut runs = Runs::default();
    let mut faults = Vec::new();
    for generated in models {
        let spellings = spellings(&generated);
        let repeated = &spellings[generated.seed as usize % spellings.len()];
        let mut fits: Vec<(String, Chain)> = Vec::new();
        for ((spelling, target), seed) in spellings.iter().chain([repeated]).zip(1..) {
            let Some(chain) = runs.converged(&generated, spelling, &**target, seed) else {
                continue;
            };
            let label = format!("{spelling} with seed {seed}");
            for (earlier_label, earlier) in &fits {
                let found = disagreements(earlier, &chain);
                if let Some(worst) = found.first() {
                    let fault = format!(
                        "model {}, {}: {earlier_label} and {label} differ in {} ways: {worst}",
                        generated.seed,
                        generated.description(),
                        found.len(),
                    );
                    println!("WRONG: {fault}");
                    faults.push(fault);
                }
            }
            fits.push((label, chain));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    runs.assert_most_converged();
}

/// Most of these have all the spellings, which makes them simple and quick.
#[test]
fn a_few_models_agree() {
    let with_closures = small_models().filter(|generated| generated.closure().is_some()).take(4);
    let others = small_models().filter(Generated::is_calibrated).take(2);
    assert_agreement(with_closures.chain(others));
}

#[test]
#[ignore = "about 40 runs"]
fn many_models_agree() {
    match chosen_seeds() {
        Some(seeds) => assert_agreement(seeds.into_iter().map(Generated::new)),
        None => assert_agreement(small_models().filter(|generated| generated.seed >= 100).take(10)),
    }
}

#[test]
fn a_changed_prior_disagrees() {
    let generated = small_models().next().unwrap();
    let mut runs = Runs::default();
    let model = generated.model(Spelling::Centred);
    let right = runs.converged(&generated, "centred", &model, 1).unwrap();
    // This tilts the posterior by half an sd of the slope.
    let tilt = 0.5 / right.sd()["b0"];
    let changed = generated.model_with(Spelling::NonCentred, |m, slope| {
        m.add_log_prior("tilt", tilt * slope);
    });
    let wrong = runs.converged(&generated, "changed", &changed, 2).unwrap();
    let found = disagreements(&right, &wrong);
    assert!(found.iter().any(|text| text.starts_with("b0 has means")), "{found:?}");
}

#[test]
fn a_missing_tail_disagrees_though_the_means_do_not() {
    let draws = |seed: u64, least: f64, most: f64| {
        let mut random = Simulator::new(seed);
        let mut chain =
            || (0..1000).map(|_| vec![random.normal(0.0, 1.0).clamp(least, most)]).collect();
        Chain::from_draws(["x"], (0..4).map(|_| chain()).collect()).unwrap()
    };
    let whole = draws(1, -9.0, 9.0);
    assert!(disagreements(&whole, &draws(2, -9.0, 9.0)).is_empty());
    for cut in [draws(2, -1.6, 9.0), draws(2, -9.0, 1.6)] {
        let found = disagreements(&whole, &cut);
        assert!(found.len() == 1 && found[0].starts_with("x has shares"), "{found:?}");
    }
}
