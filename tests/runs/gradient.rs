//! The check of hand-written gradients.

use std::sync::atomic::{AtomicUsize, Ordering};

use ergodic::prelude::*;
use ergodic::run::{Cancel, Run};
use ergodic::{Error, Result};

use crate::{assert_error, normal};

const SEEDS: u64 = 100;

/// Starts a run, which checks the gradient, and makes no transition.
fn start(run: Run) -> Result<Chain> {
    let cancel = Cancel::new();
    cancel.cancel();
    run.chains(1).draws(1).cancel_with(&cancel).run()
}

#[track_caller]
fn assert_passes(run: Run) {
    for seed in 0..SEEDS {
        start(run.clone().seed(seed)).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    }
}

#[track_caller]
fn assert_names(run: Run, wrong: &str) {
    for seed in 0..SEEDS {
        match start(run.clone().seed(seed)) {
            Err(Error::WrongGradient { name, .. }) => assert_eq!(name, wrong, "seed {seed}"),
            other => panic!("seed {seed} gives {other:?} for a wrong `{wrong}`"),
        }
    }
}

/// Independent normals, with the derivative by one of them multiplied by `factor`.
fn normals(scales: Vec<f64>, wrong: usize, factor: f64) -> impl LogDensity + Clone + Send + Sync {
    density_with_gradient(scales.len(), move |x, gradient| {
        for (index, scale) in scales.iter().enumerate() {
            gradient[index] =
                -x[index] / (scale * scale) * if index == wrong { factor } else { 1.0 };
        }
        -0.5 * x.iter().zip(&scales).map(|(x, scale)| (x / scale).powi(2)).sum::<f64>()
    })
}

#[test]
fn one_wrong_derivative_among_a_thousand_is_named() {
    for (wrong, factor) in [(0, -1.0), (617, 2.0), (998, 0.0), (999, 1.1)] {
        assert_names(sample(&normals(vec![1.0; 1000], wrong, factor)), &format!("x[{wrong}]"));
    }
}

#[test]
fn a_wrong_derivative_is_named_at_any_of_very_mixed_scales() {
    for (wrong, factor) in (0..3).flat_map(|wrong| [(wrong, 2.0), (wrong, 0.0), (wrong, -1.0)]) {
        assert_names(sample(&normals(vec![1e-6, 1.0, 1e3], wrong, factor)), &format!("x[{wrong}]"));
    }
    let scales: Vec<f64> = (0..200).map(|index| 10_f64.powi(index % 7 - 4)).collect();
    assert_names(sample(&normals(scales, 6, 0.5)), "x[6]");
}

#[test]
fn a_wrong_factor_is_found_from_a_start_at_the_mode() {
    assert_names(sample(&normals(vec![1.0; 3], 1, 2.0)).start("x", [0.0; 3]), "x[1]");
}

fn constrained(mistake: usize) -> impl LogDensity + Clone + Send + Sync {
    let parameters = Parameters::new()
        .positive("sigma")
        .integer("k", 0, 3)
        .interval("p", 0.0, 1.0)
        .vector("w", 3, Constraint::Simplex)
        .vector("cut", 2, Constraint::Ordered);
    density_with_gradient(parameters, move |x, gradient| {
        let terms =
            [2.0 / x[0] - 1.0, 0.0, 3.0 / x[2], 1.0 / x[3], 2.0 / x[4], 0.0, -x[6], x[1] - x[7]];
        gradient.copy_from_slice(&terms);
        gradient.iter_mut().skip(mistake).take(1).for_each(|slope| *slope += 10.0);
        let logs = 2.0 * x[0].ln() + 3.0 * x[2].ln() + x[3].ln() + 2.0 * x[4].ln();
        logs - x[0] - 0.5 * x[6] * x[6] - 0.5 * (x[7] - x[1]).powi(2)
    })
}

#[test]
fn constrained_parameters_are_checked_and_integers_are_not() {
    assert_passes(sample(&constrained(usize::MAX)));
    assert_passes(sample(&constrained(1)));
    for (mistake, name) in [(0, "sigma"), (2, "p"), (5, "w"), (7, "cut")] {
        assert_names(sample(&constrained(mistake)), name);
    }
}

#[test]
fn extreme_scales_raise_no_alarm() {
    for scales in [vec![1e-9], vec![1e-12, 1e12], vec![1e-6, 1.0, 1e3], vec![1e8; 50]] {
        assert_passes(sample(&normals(scales, 0, 1.0)));
    }
    let far = density_with_gradient(1, |x, gradient| {
        gradient[0] = (1e9 - x[0]) * 1e6;
        -0.5e6 * (x[0] - 1e9).powi(2)
    });
    assert_passes(sample(&far));
    assert_passes(sample(&far).start("x", [1e9]));
}

#[test]
fn kinks_jumps_walls_and_nan_raise_no_alarm() {
    let laplace = density_with_gradient(100, |x, gradient| {
        gradient.iter_mut().zip(x).for_each(|(slope, x)| *slope = -x.signum());
        -x.iter().map(|x| x.abs()).sum::<f64>()
    });
    assert_passes(sample(&laplace).start("x", [0.0; 100]));
    let shapes: [fn(f64) -> (f64, f64); 6] = [
        |x| (x.ln() - x, 1.0 / x - 1.0),
        |x| (if x < 0.0 { f64::NEG_INFINITY } else { -x }, -1.0),
        |x| (-0.5 * x * x - (1e3 * x).floor() * 1e-3, -x),
        |x| (-(x - 1.0).max(0.0), -f64::from(x > 1.0)),
        |x| (-0.5 * x * x + 1e-3 * (1e7 * x).sin(), -x + 1e4 * (1e7 * x).cos()),
        |x| {
            (
                -(1e6 * x).sin().abs() - x * x,
                -1e6 * (1e6 * x).cos() * (1e6 * x).sin().signum() - 2.0 * x,
            )
        },
    ];
    for shape in shapes {
        let target = density_with_gradient(2, move |x, gradient| {
            let ((a, slope_a), (b, slope_b)) = (shape(x[0]), shape(x[1]));
            gradient.copy_from_slice(&[slope_a, slope_b]);
            a + b
        });
        assert_passes(sample(&target));
        assert_passes(sample(&target).start("x", [1e-12, 1.0]));
    }
}

/// Twenty normals whose sum of squares goes through `spoil`.
fn noisy(spoil: fn(&[f64]) -> f64, factor: f64) -> impl LogDensity + Clone + Send + Sync {
    density_with_gradient(20, move |x, gradient| {
        gradient.iter_mut().zip(x).for_each(|(slope, x)| *slope = -x);
        gradient[7] *= factor;
        -0.5 * spoil(x)
    })
}

#[test]
fn rounding_noise_raises_no_alarm() {
    fn squares(x: &[f64]) -> f64 {
        x.iter().map(|x| x * x).sum()
    }
    let spoilers: [fn(&[f64]) -> f64; 6] = [
        |x| f64::from(x.iter().map(|&x| (x as f32).powi(2)).sum::<f32>()),
        |x| f64::from(1e5 + squares(x) as f32),
        |x| 0.9 * f64::from(squares(x) as f32) + 0.1 * squares(x),
        |x| (squares(x) + 1e10) - 1e10,
        |x| squares(x) + 1e15,
        |x| squares(x) + 1e-6 * (squares(x) * 1e15).sin(),
    ];
    for spoil in spoilers {
        assert_passes(sample(&noisy(spoil, 1.0)));
        assert_passes(sample(&noisy(spoil, 1.0)).start("x", [0.0; 20]));
    }
    assert_names(sample(&noisy(|x| squares(x) + 1e6, -1.0)), "x[7]");
}

#[test]
fn it_takes_three_evaluations_and_leaves_the_draws_alone() {
    let calls = AtomicUsize::new(0);
    let target = density_with_gradient(1000, |x, gradient| {
        calls.fetch_add(1, Ordering::Relaxed);
        gradient.iter_mut().zip(x).for_each(|(slope, x)| *slope = -x);
        -0.5 * x.iter().map(|x| x * x).sum::<f64>()
    });
    let [with, without] = [true, false].map(|check| {
        assert_passes(sample(&target).check_gradient(check));
        calls.swap(0, Ordering::Relaxed)
    });
    assert!((300..350).contains(&(with - without)), "{} in {SEEDS} runs", with - without);

    let small = normal(3);
    let run = sample(&small).seed(1).draws(50);
    assert!(run.run().unwrap() == run.check_gradient(false).run().unwrap());
}

#[test]
fn only_derivatives_that_the_sampler_uses_are_checked() {
    let target = normals(vec![1.0; 2], 1, 0.0);
    assert_passes(RandomWalk::new().on(&target));
    assert_passes(
        Gibbs::new().block(["x[0]"], Nuts::new()).block(["x[1]"], Slice::new()).on(&target),
    );
    assert_passes(Nuts::new().on(&target).check_gradient(false));
    assert_names(
        Gibbs::new().block(["x[0]"], Slice::new()).block(["x[1]"], Hmc::new()).on(&target),
        "x[1]",
    );
    assert_error!(
        Nuts::new().on(&target).run(),
        Error::WrongGradient { .. },
        "check_gradient(false)"
    );
}

#[test]
fn a_derivative_that_is_always_nan_is_blamed() {
    let target = normals(vec![1.0; 2], 1, f64::NAN);
    assert_error!(sample(&target).run(), Error::InvalidStart { .. }, "check how that derivative");
}
