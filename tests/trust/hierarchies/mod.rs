//! Hierarchies with several modes or a hard funnel. Only `sample` looks for those, so no other sampler is run.

mod known;
mod mirrored;

use std::time::Duration;

use ergodic::prelude::*;

use crate::case::{Case, Method};
use crate::judge::{self, Verdict};
use crate::settings::setting;
use crate::truth::{Cut, Known, Truth};

fn find(name: &str) -> (Model, Vec<known::Truth>) {
    let (_, build) = known::CASES.iter().find(|(known, _)| *known == name).unwrap();
    let (model, truths) = build();
    (model.unwrap(), truths)
}

fn faults(seeds: u64) -> Vec<String> {
    let mut faults = Vec::new();
    for (name, _) in known::CASES {
        let (model, known) = find(name);
        let mut truths = Vec::new();
        for known::Truth(quantity, mean, sd, lower, upper) in known {
            // The quantiles come from grids.
            let cut = |at: f64, value: f64| Cut { at, below: Known { value, error: 0.002 } };
            let cuts = if lower.is_nan() {
                Vec::new()
            } else {
                vec![cut(lower, 0.025), cut(upper, 0.975)]
            };
            truths.push(Truth::new(quantity, Known { value: mean, error: 0.005 * sd }, sd, cuts));
        }
        let case = Case::new(model, truths);
        for seed in 1..=seeds {
            let outcome = judge::run(&case, Method::Sample, seed, Duration::from_secs(60));
            if outcome.verdict != Verdict::Right {
                faults.push(format!("{name}, seed {seed}: {:?}", outcome.verdict));
            }
        }
    }
    faults
}

#[test]
fn each_is_right_once() {
    assert_eq!(faults(1), [""; 0]);
}

#[test]
#[ignore = "takes two minutes"]
fn each_is_right_on_many_seeds() {
    assert_eq!(faults(setting("ERGODIC_SEEDS").unwrap_or(20)), [""; 0]);
}

#[test]
fn the_map_has_the_frequency_that_holds_the_mass() {
    let (model, truths) = find("rhythm_110");
    let known::Truth(name, mean, sd, ..) = truths[0];
    assert!((map_estimate(&model).unwrap()[name] - mean).abs() < 0.2 * sd);
}

#[test]
#[ignore = "takes half a minute"]
fn error_bars_cover_the_means_and_the_lower_limits() {
    const SEEDS: u64 = 200;
    for name in ["ar1_noise", "bounded"] {
        let (model, truths) = find(name);
        let mut covered = vec![[0; 2]; truths.len()];
        for seed in 1..=SEEDS {
            let chain = sample(&model).seed(seed).threads(1).run().unwrap();
            let summary = chain.summary();
            let errors = chain.mcse_quantile(0.025).unwrap();
            for (counts, &known::Truth(quantity, mean, _, lower, _)) in
                covered.iter_mut().zip(&truths)
            {
                let row = &summary[quantity];
                counts[0] += u64::from((row.mean - mean).abs() < 1.96 * row.mcse_mean.unwrap());
                counts[1] += u64::from(
                    lower.is_nan() || (row.lower - lower).abs() < 1.96 * errors[quantity].unwrap(),
                );
            }
        }
        println!("{name}: {covered:?} of {SEEDS}");
        assert!(covered.as_flattened().iter().all(|&count| 10 * count >= 9 * SEEDS), "{name}");
    }
}

#[test]
fn a_shallow_valley_keeps_the_jumps() {
    let y = Vec::from_iter((0..12).map(|i| 10.0 + 0.8 * (1.3 * f64::from(i * i)).sin()));
    let model = Model::build(|m| {
        let (mu, tau) = (m.param("mu", normal(0.0, 1.2)), m.param("tau", half_cauchy(1.0)));
        m.observe("y", &y, normal(m.params("theta", 12, normal(mu, tau)), 1.0));
    });
    let model = model.unwrap();
    for seed in 1..=20 {
        // On a grid, P(tau < 3) is 0.078.
        let chain = sample(&model).seed(seed).run().unwrap();
        let low = chain.probability(|x| x[1] < 3.0).unwrap();
        // The least draws suffice, and are worth 400 for this event.
        assert_eq!(chain.total_draws(), 4000, "seed {seed}");
        assert!(low.standard_error.powi(2) < low.value * (1.0 - low.value) / 400.0, "{low}");
        assert!((low.value - 0.078).abs() < 4.0 * low.standard_error, "{low}");
    }
}
