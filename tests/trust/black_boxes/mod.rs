//! Simulators with no gradient. The danger is an arm that every chain misses, which shows in the sds and the tails.

mod targets;

use std::time::Duration;

use ergodic::prelude::*;

use self::targets::{BlackBox, TARGETS};
use crate::case::{Case, Method};
use crate::judge::{self, Verdict};
use crate::settings::setting;
use crate::truth::{Cut, Known, Truth};

fn parameters(target: &BlackBox) -> Parameters {
    let bounds = target.bounds.iter().enumerate();
    bounds.fold(Parameters::new(), |all, (k, &(lower, upper))| {
        all.interval(&format!("x{k}"), lower, upper)
    })
}

/// With the truths of a long run. Its local steps alone are a long random walk, and so find an arm that a fit lacks.
fn case(target: &BlackBox) -> Case {
    let posterior = density(parameters(target), target.log_likelihood);
    let long = sample(&posterior).seed(1000).until_ess(30_000.0).run().unwrap();
    let mut truths = Vec::new();
    for (column, row) in long.summary().rows.iter().enumerate() {
        let cuts = [row.lower, row.upper].map(|at| {
            let below = long.probability(|x| x[column] < at).unwrap();
            Cut { at, below: Known { value: below.value, error: 2.0 * below.standard_error } }
        });
        let mean = Known { value: row.mean, error: 2.0 * row.mcse_mean.unwrap() };
        truths.push(Truth::new(&row.name, mean, row.sd, cuts.into()));
    }
    Case::closure(truths, parameters(target), target.log_likelihood)
}

/// With the means and sds of its first parameters.
fn with_moments(target: &BlackBox, moments: &[(f64, f64)]) -> Case {
    let truths = Vec::from_iter(moments.iter().enumerate().map(|(k, &(value, sd))| {
        Truth::new(&format!("x{k}"), Known { value, error: 0.01 * sd }, sd, Vec::new())
    }));
    Case::closure(truths, parameters(target), target.log_likelihood)
}

/// The means and sds of the first three parameters, by long runs of other samplers.
#[test]
fn curved_ridges_have_their_known_moments_in_few_calls() {
    let known = [
        ("banana", [(0.0, 3.0), (0.0, 1.97), (0.0, 1.0)]),
        ("supernovae", [(0.279, 0.091), (-0.866, 0.149), (-0.54, 1.34)]),
        ("epidemic", [(2.677, 0.814), (5.02, 1.96), (6.61, 3.19)]),
    ];
    for (name, moments) in known {
        let target = TARGETS.iter().find(|target| target.name == name).unwrap();
        let case = with_moments(target, &moments);
        let outcome = judge::run(&case, Method::Sample, 1, Duration::from_secs(30));
        assert!(
            outcome.verdict == Verdict::Right && outcome.evaluations < 25_000,
            "{name}: {outcome:?}"
        );
    }
}

/// Its likelihood has many fringes. The highest point of an early round is often on the wrong one.
#[test]
fn tempering_ends_on_the_heaviest_fringe() {
    let target = TARGETS.iter().find(|target| target.name == "neutrons").unwrap();
    let case = with_moments(target, &[(14.57, 1.75), (3.56, 0.23), (85.19, 0.70)]);
    for seed in 1..=8 {
        let outcome = judge::run(&case, Method::Sample, seed, Duration::from_secs(60));
        assert_eq!(outcome.verdict, Verdict::Right, "seed {seed}");
    }
}

/// Near a power of 0.1 its mass passes from a broad region to a narrow one. A random walk misses the long arm of `x4`.
#[test]
fn stalled_tempering_goes_on_from_its_seeds() {
    let target = TARGETS.iter().find(|target| target.name == "ion_channel").unwrap();
    let posterior = density(parameters(target), target.log_likelihood);
    for seed in [4, 6] {
        let chain = sample(&posterior).seed(seed).max_evaluations(150_000).run().unwrap();
        assert!(chain.sd()["x4"] > 0.5, "seed {seed}: {}", chain.summary());
    }
}

#[test]
#[ignore = "takes two minutes"]
fn no_seed_misses_an_arm() {
    let mut faults = Vec::new();
    for target in TARGETS {
        let case = case(target);
        for seed in 1..=setting("ERGODIC_SEEDS").unwrap_or(10) {
            let outcome = judge::run(&case, Method::Sample, seed, Duration::from_secs(60));
            if outcome.verdict != Verdict::Right {
                faults.push(format!("{}, seed {seed}: {:?}", target.name, outcome.verdict));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
