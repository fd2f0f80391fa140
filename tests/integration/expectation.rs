use approx::assert_relative_eq;
use ergodic::Error;
use ergodic::integrate::expectation;
use rand_distr::{Binomial, StandardNormal, UnitSphere};

use crate::{assert_calibrated, assert_near, assert_refused, rng};

#[test]
fn standard_errors_are_calibrated() {
    assert_calibrated(f64::exp(-0.5), |rng| {
        expectation(StandardNormal, |z: &f64| z.cos(), 500, rng)
    });
}

#[test]
fn draws_and_values_may_have_any_type() {
    let rng: &mut dyn rand::Rng = &mut rng();
    let binomial = Binomial::new(10, 0.3).unwrap();
    assert_near(expectation(binomial, |&k| k * k, 10_000, rng).unwrap(), 11.1);
    let squared_height = |point: &[f32; 3]| point[2] * point[2];
    assert_near(expectation(UnitSphere, squared_height, 10_000, rng).unwrap(), 1.0 / 3.0);
}

#[test]
fn the_standard_error_survives_any_offset_and_scale() {
    let error = |offset: f64, scale: f64| {
        let estimate = expectation(StandardNormal, |z: &f64| offset + scale * z, 1000, &mut rng());
        estimate.unwrap().standard_error / scale
    };
    for (offset, scale) in [(1e9, 1.0), (0.0, 1e-250), (0.0, 1e250)] {
        assert_relative_eq!(error(offset, scale), error(0.0, 1.0), max_relative = 1e-6);
    }
}

#[test]
fn bad_input_is_refused() {
    for draws in [0, 1, usize::MAX] {
        assert_refused(expectation(StandardNormal, |&z: &f64| z, draws, &mut rng()), "draws is");
    }
    let error = expectation(StandardNormal, |z: &f64| z.ln(), 100, &mut rng()).unwrap_err();
    assert!(matches!(error, Error::NotFinite { point, .. } if point.starts_with('-')));
}
