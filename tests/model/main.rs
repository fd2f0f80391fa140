//! Models: their operations, distributions, transforms, errors and checks.

mod angles;
mod autodiff;
mod bad_input;
mod black_box;
mod blocks;
mod centring;
mod checking;
mod counts;
mod distributions;
mod doses;
mod edges;
mod explained;
mod factors;
mod future;
mod gaps;
mod graphs;
mod held_out;
mod hidden;
mod intervals;
mod kronecker;
mod labels;
mod lookups;
mod merging;
mod multivariate;
mod odes;
mod operations;
mod posteriors;
mod predictions;
mod processes;
mod refits;
mod scale;
mod sensitivity;
mod simulators;
mod skewed;
mod stacking;
mod structured;
mod tails;
mod transforms;
mod vector_gaps;
mod zeros;

use ergodic::density::Transform;
use ergodic::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const INFINITY: f64 = f64::INFINITY;

fn cases(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn build(define: impl FnOnce(&Builder)) -> Model {
    Model::build(define).unwrap()
}

#[track_caller]
fn assert_close(label: &str, found: f64, expected: f64, tolerance: f64) {
    let close = (found - expected).abs() <= tolerance * (1.0 + expected.abs());
    assert!(
        found == expected || (close && expected.is_finite()),
        "{label}: {found} for {expected}"
    );
}

fn value_and_gradient(model: &mut Model, values: &[f64]) -> (f64, Vec<f64>) {
    let mut gradient = vec![f64::NAN; values.len()];
    (model.log_density_with_gradient(values, &mut gradient).unwrap().unwrap(), gradient)
}

fn derived(model: &mut Model, values: &[f64]) -> Vec<f64> {
    let mut derived = vec![0.0; model.derived_names().len()];
    model.derive(values, &mut derived);
    derived
}

/// The derivative of a function at 0, by central differences.
fn slope(mut function: impl FnMut(f64) -> f64) -> f64 {
    const STEP: f64 = 1e-5;
    (function(STEP) - function(-STEP)) / (2.0 * STEP)
}

fn moved(point: &[f64], index: usize, shift: f64) -> Vec<f64> {
    let mut point = point.to_vec();
    point[index] += shift;
    point
}

/// Checks the gradient on the unconstrained scale against finite differences.
#[track_caller]
fn assert_gradient(label: &str, model: &mut Model, position: &[f64]) {
    for jacobian in [true, false] {
        let mut gradient = vec![f64::NAN; position.len()];
        let value =
            model.unconstrained_log_density(position, jacobian, Some(&mut gradient)).unwrap();
        let mut at =
            |point: &[f64]| model.unconstrained_log_density(point, jacobian, None).unwrap();
        assert!(value.is_finite(), "{label} is {value} at {position:?}");
        assert_eq!(value, at(position), "{label}");
        for (index, &found) in gradient.iter().enumerate() {
            let expected = slope(|shift| at(&moved(position, index, shift)));
            let tolerance = 1e-5 + 1e-9 * value.abs();
            assert_close(&format!("{label}, slope {index}"), found, expected, tolerance);
        }
    }
}

/// The log density of a distribution at data.
fn log_density_at(
    x: impl ergodic::model::Data,
    distribution: ergodic::model::distribution::Distribution<'static>,
) -> Vec<f64> {
    let mut model = build(|m| {
        m.param("unused", flat());
        m.derived("density", m.log_density(x, distribution));
    });
    derived(&mut model, &[0.0])
}

/// Checks a posterior mean to four standard errors, with enough draws for that to mean something.
#[track_caller]
fn assert_mean(chain: &Chain, name: &str, expected: f64) {
    let summary = chain.select([name]).unwrap().summary();
    let (mean, error) = (summary[name].mean, summary[name].mcse_mean.unwrap());
    assert!(error < summary[name].sd / 20.0, "{name}: too few effective draws");
    assert!((mean - expected).abs() < 4.0 * error, "{name}: {mean} ± {error} for {expected}");
}

/// Checks that a model is refused, with these words.
#[track_caller]
fn assert_refused(words: &str, define: impl FnOnce(&Builder)) {
    match Model::build(define) {
        Err(error @ ergodic::Error::InvalidModel { .. }) => {
            assert!(error.to_string().contains(words), "{error}")
        }
        other => panic!("{other:?} where `{words}` was due"),
    }
}

/// A chain that stays at one point, to draw many predictions there.
fn resting_at(model: &Model, values: &[f64], draws: usize) -> Chain {
    Chain::from_draws(model.parameters().names(), vec![vec![values.to_vec(); draws]]).unwrap()
}

type Define = fn(&Builder);
