use std::f64::consts::PI;
use std::ops::Range;

use approx::assert_relative_eq;
use ergodic::integrate::{antithetic, plain, sobol};
use ergodic::{Estimate, Generator, Result};

use crate::{assert_calibrated, assert_near, assert_refused, rng};

type Integrand<'a> = &'a mut dyn FnMut(&[f64]) -> f64;
type Method = fn(&[Range<f64>], Integrand, usize, &mut Generator) -> Result<Estimate>;

const METHODS: [Method; 3] = [
    |bounds, integrand, points, rng| plain(bounds, integrand, points, rng),
    |bounds, integrand, points, rng| antithetic(bounds, integrand, points, rng),
    |bounds, integrand, points, rng| sobol(bounds, integrand, points, rng),
];

fn cube(side: Range<f64>, dimensions: usize) -> Vec<Range<f64>> {
    vec![side; dimensions]
}

#[test]
fn the_volume_scales_the_value_and_the_error() {
    let [plain, antithetic, sobol] = METHODS
        .map(|method| method(&[1.0..3.0], &mut |x| x[0] * x[0], 100_000, &mut rng()).unwrap());
    for estimate in [plain, antithetic, sobol] {
        assert_near(estimate, 26.0 / 3.0);
    }
    assert_relative_eq!(plain.standard_error, 0.01473, max_relative = 0.02);
    // A pair's mean is 4 + u² for u uniform on (−1, 1), with variance 4/45.
    let paired = 2.0 * (4.0 / 45.0 / 50_000.0_f64).sqrt();
    assert_relative_eq!(antithetic.standard_error, paired, max_relative = 0.02);
    assert!(sobol.standard_error < plain.standard_error / 1000.0, "{sobol}");
}

#[test]
fn a_constant_is_exact_but_cannot_be_told_from_a_rare_event() {
    for method in METHODS {
        let volume = method(&cube(-8.3..8.3, 4), &mut |_| 1.0, 100_000, &mut rng()).unwrap();
        assert_relative_eq!(volume.value, 75933.3136, max_relative = 1e-9);
        assert_eq!(volume.standard_error, f64::INFINITY);
    }
}

#[test]
fn standard_errors_are_calibrated_on_smooth_and_discontinuous_integrands() {
    for method in METHODS {
        assert_calibrated(f64::exp_m1(0.5).powi(5), |rng| {
            method(&cube(0.0..0.5, 5), &mut |x| x.iter().sum::<f64>().exp(), 1000, rng)
        });
        assert_calibrated(PI, |rng| {
            method(&cube(-1.0..1.0, 2), &mut |x| f64::from(x[0].hypot(x[1]) < 1.0), 1000, rng)
        });
    }
}

#[test]
fn no_point_lies_on_a_face() {
    // Only three numbers lie strictly inside this range.
    let (lower, upper) = (1.0, 1.0 + 4.0 * f64::EPSILON);
    for method in METHODS {
        let mut inside = |x: &[f64]| f64::from(lower < x[0] && x[0] < upper);
        let width = method(&[lower..upper], &mut inside, 1000, &mut rng()).unwrap();
        assert_eq!(width.value, upper - lower);
    }
}

#[test]
fn sobol_points_are_unbiased_beyond_single_precision_and_one_sequence() {
    // Points on an `f32` grid would be 6e-8 too low on average.
    let mean = sobol(&[0.0..1.0], |x| x[0], 5_000_000, &mut rng()).unwrap();
    assert_near(mean, 0.5);
    assert!(mean.standard_error < 3e-9, "{mean}");
}

#[test]
fn sobol_points_are_even_in_all_256_dimensions() {
    let sum = sobol(&cube(0.0..1.0, 256), |x| x.iter().sum::<f64>(), 8192, &mut rng()).unwrap();
    assert_near(sum, 128.0);
    assert!(sum.standard_error < 0.01 * (256.0 / 12.0 / 8192.0_f64).sqrt(), "{sum}");
    assert_refused(sobol(&cube(0.0..1.0, 257), |_| 1, 8192, &mut rng()), "dimensions is 257");
}

#[test]
fn nearly_all_points_are_used_and_no_more() {
    for method in METHODS {
        for points in [32, 63, 1055, 100_000] {
            let mut calls = 0;
            let mut count = |_: &[f64]| {
                calls += 1;
                0.0
            };
            method(&[0.0..1.0], &mut count, points, &mut rng()).unwrap();
            assert!((points * 97 / 100..=points).contains(&calls), "{calls} of {points}");
        }
    }
}

#[test]
fn bad_input_is_refused_by_name() {
    for method in METHODS {
        let run = |bounds: &[Range<f64>], value: f64, points| {
            method(bounds, &mut |_| value, points, &mut rng())
        };
        let unit = [0.0..1.0];
        assert_refused(run(&unit, f64::NAN, 100), "the integrand is NaN at [0.");
        assert_refused(run(&unit, f64::INFINITY, 100), "the integrand is inf at [0.");
        assert_refused(run(&unit, 1.0, 0), "points is 0");
        assert_refused(run(&unit, 1.0, usize::MAX), "points is");
        assert_refused(run(&[], 1.0, 100), "bounds is empty");
        for bad in [0.0..f64::INFINITY, f64::NAN..1.0, 2.0..1.0, 1.0..1.0, f64::MIN..f64::MAX] {
            assert_refused(run(&[0.0..1.0, bad], 1.0, 100), "bounds[1] is");
        }
        assert_refused(run(&cube(0.0..1e-200, 2), 1.0, 100), "volume");
        assert_refused(run(&[0.0..1e200], 1e200, 100), "outside the range");
        assert!(run(&cube(0.0..1.0, 200), f64::NAN, 100).unwrap_err().to_string().len() < 500);
    }
}
