use std::f64::consts::TAU;

use approx::{assert_abs_diff_eq, assert_relative_eq};
use ergodic::integrate::{ImportanceSample, importance};
use ergodic::{Error, Generator, Result};
use rand_distr::Normal;

use crate::{assert_calibrated, assert_near, assert_refused, rng};

fn log_normal(x: f64, mean: f64, sd: f64) -> f64 {
    -0.5 * (((x - mean) / sd).powi(2) + TAU.ln()) - sd.ln()
}

fn from_normal(
    (mean, sd): (f64, f64),
    log_target: impl Fn(f64) -> f64,
    draws: usize,
    rng: &mut Generator,
) -> Result<ImportanceSample<f64>> {
    let proposal = Normal::new(mean, sd).unwrap();
    importance(proposal, |&x| log_normal(x, mean, sd), |&x| log_target(x), draws, rng)
}

#[test]
fn standard_errors_are_calibrated() {
    let sample =
        |rng: &mut Generator| from_normal((0.0, 2.0), |x| log_normal(x, 1.0, 1.0) + 3.0, 1000, rng);
    assert_calibrated(2.0, |rng| sample(rng)?.expectation(|x| x * x));
    assert_calibrated(-f64::exp(3.0), |rng| sample(rng)?.integral(|x| -x));
    assert_calibrated(3.0, |rng| sample(rng)?.log_normalising_constant());
}

#[test]
fn huge_and_tiny_weights_change_only_the_constant() {
    let sample = |offset: f64| {
        from_normal((0.0, 2.0), |x| log_normal(x, 0.0, 1.0) + offset, 10_000, &mut rng()).unwrap()
    };
    let base = sample(0.0);
    // The ESS is the draws over E[w²], which is 4/√7.
    assert_relative_eq!(base.ess(), 2500.0 * f64::sqrt(7.0), max_relative = 0.02);
    for offset in [-1000.0, 1000.0] {
        let shifted = sample(offset);
        assert_near(shifted.log_normalising_constant().unwrap(), offset);
        assert_near(shifted.expectation(|x| 1e12 + x * x).unwrap(), 1e12 + 1.0);
        assert_relative_eq!(shifted.ess(), base.ess(), max_relative = 1e-9);
        assert_abs_diff_eq!(shifted.pareto_k(), base.pareto_k(), epsilon = 1e-3);
        assert_refused(shifted.integral(|_| 1), "log scale");
        assert_eq!(shifted.integral(|_| 0).unwrap().value, 0.0);
    }
    assert_near(sample(-1000.0).integral(|_| f64::exp(700.0)).unwrap(), f64::exp(-300.0));
}

#[test]
fn rare_events_are_found_on_either_scale() {
    let standard = |x| log_normal(x, 0.0, 1.0);
    let sample = from_normal((6.0, 1.0), standard, 100_000, &mut rng()).unwrap();
    let probability = sample.integral(|&x| u8::from(x > 6.0)).unwrap();
    assert_near(probability, 9.865876450377e-10);
    assert!(probability.standard_error < 1e-11);

    let beyond = |x| if x > 50.0 { standard(x) } else { f64::NEG_INFINITY };
    let sample = from_normal((50.0, 0.05), beyond, 100_000, &mut rng()).unwrap();
    // Mills's ratio is (1 − 1/x² + ...) / x.
    let exact = standard(50.0) + f64::ln((1.0 - 1.0 / 2500.0) / 50.0);
    assert_near(sample.log_normalising_constant().unwrap(), exact);
}

#[test]
fn a_probability_with_few_hits_or_few_misses_has_no_known_error() {
    for edge in [3.0, -5.0] {
        let beyond = |x| if x > edge { log_normal(x, 0.0, 1.0) } else { f64::NEG_INFINITY };
        let sample = from_normal((0.0, 1.0), beyond, 3000, &mut rng()).unwrap();
        assert_eq!(sample.log_normalising_constant().unwrap().standard_error, f64::INFINITY);
    }
}

#[test]
fn the_integrand_is_not_called_outside_the_support() {
    let exponential = |x: f64| if x > 0.0 { -x } else { f64::NEG_INFINITY };
    let sample = from_normal((0.0, 5.0), exponential, 10_000, &mut rng()).unwrap();
    assert_near(sample.expectation(|x| x.sqrt()).unwrap(), (TAU / 8.0).sqrt());
}

#[test]
fn pareto_k_tells_a_narrow_proposal_from_a_wide_or_perfect_one() {
    let sample = |sd| from_normal((0.0, sd), |x| -0.5 * x * x, 100_000, &mut rng()).unwrap();
    let narrow = sample(0.2);
    assert!(narrow.pareto_k() > 0.7 && !narrow.is_reliable(), "{}", narrow.pareto_k());
    assert_eq!(narrow.expectation(|x| x * x).unwrap().standard_error, f64::INFINITY);
    assert_eq!(narrow.integral(|x| x * x).unwrap().standard_error, f64::INFINITY);
    assert_eq!(narrow.log_normalising_constant().unwrap().standard_error, f64::INFINITY);
    assert!(narrow.integral(|x| (-10.0 * x * x).exp()).unwrap().standard_error < 0.1);
    assert!(sample(2.0).is_reliable());
    let perfect = sample(1.0);
    assert!(perfect.is_reliable());
    assert_relative_eq!(perfect.ess(), 100_000.0, max_relative = 1e-9);
}

#[test]
fn one_dominant_draw_gives_no_estimate() {
    let sample = from_normal((0.0, 1.0), |x| log_normal(x, 50.0, 0.1), 1000, &mut rng()).unwrap();
    assert!(!sample.is_reliable());
    assert!(matches!(sample.expectation(|&x| x), Err(Error::DegenerateWeights { .. })));
    assert!(matches!(sample.log_normalising_constant(), Err(Error::DegenerateWeights { .. })));
}

#[test]
fn bad_input_is_refused_by_name() {
    let run = |value: f64, draws| from_normal((0.0, 1.0), |_| value, draws, &mut rng());
    assert_refused(run(0.0, 0), "draws is 0");
    assert_refused(run(0.0, usize::MAX), "draws is");
    assert_refused(run(f64::NAN, 100), "the target's log density is NaN at");
    assert_refused(run(f64::INFINITY, 100), "the target's log density is inf at");
    assert_refused(run(f64::NEG_INFINITY, 100), "worth 0.0 draws");
    assert_refused(run(0.0, 100).unwrap().expectation(|_| f32::NAN), "the integrand is NaN at");
    let normal = Normal::new(0.0, 1.0).unwrap();
    let impossible = importance(normal, |_| f64::NEG_INFINITY, |_| 0, 100, &mut rng());
    assert_refused(impossible, "the proposal's log density is -inf at");
}
