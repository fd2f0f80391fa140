//! The variance-reduced EAP: its gain, its coverage and its refusals.

use ergodic::Error;
use ergodic::prelude::*;

const X: [f64; 20] = [
    -1.9, -1.7, -1.2, -1.1, -0.8, -0.6, -0.5, -0.2, 0.0, 0.1, 0.3, 0.4, 0.7, 0.9, 1.0, 1.3, 1.6,
    1.8, 2.2, 2.9,
];

/// A regression on 1, x and x² with a flat prior on beta and ln sigma, and its exact means.
///
/// The residuals are made orthogonal to the predictors, so the mean of beta is the truth, and
/// sigma² is inverse gamma.
fn regression() -> (impl LogDensity + Clone + Send + Sync, [f64; 4]) {
    let rows: Vec<(f64, f64)> =
        X.iter().flat_map(|&x| [-1.0, 1.0].map(|e| (x, 2.0 + x - 0.5 * x * x + e))).collect();
    let parameters = Parameters::new().vector("beta", 3, Constraint::Real).positive("variance");
    let target = density_with_gradient(parameters, move |p, g| {
        let mut squares = 0.0;
        for (x, y) in &rows {
            let residual = y - p[0] - p[1] * x - p[2] * x * x;
            squares += residual * residual;
            (0..3).for_each(|power| g[power] += residual * x.powi(power as i32) / p[3]);
        }
        g[3] = (0.5 * squares / p[3] - 21.0) / p[3];
        -21.0 * p[3].ln() - 0.5 * squares / p[3]
    });
    (target, [2.0, 1.0, -0.5, 40.0 / 35.0])
}

/// Over repeated runs, each parameter's coverage by 95% intervals, and how many times smaller
/// its mean squared error is than the plain EAP's.
fn study<const N: usize>(
    target: &(impl LogDensity + Clone + Send + Sync),
    truths: [f64; N],
    repeats: u32,
) -> ([f64; N], [f64; N]) {
    let (mut covered, mut plain, mut reduced) = ([0.0; N], [0.0; N], [0.0; N]);
    for seed in 0..repeats {
        let chain = sample(target).seed(seed.into()).run().unwrap();
        let estimates = chain.variance_reduced_eap(target).unwrap();
        for (k, estimate) in estimates.values().iter().enumerate() {
            let error = estimate.value - truths[k];
            covered[k] +=
                crate::indicator(error.abs() < 1.96 * estimate.standard_error) / f64::from(repeats);
            reduced[k] += error * error;
            plain[k] += (chain.eap().values()[k] - truths[k]).powi(2);
        }
    }
    let gains = std::array::from_fn(|k| plain[k] / reduced[k]);
    println!("coverage {covered:.3?}, gains {gains:.1?}");
    (covered, gains)
}

#[test]
fn a_regression_gains_far_more_than_twentyfold() {
    let (target, truths) = regression();
    assert!(study(&target, truths, 20).1.iter().all(|&gain| gain > 20.0));
}

#[test]
#[ignore = "2000 runs of each target"]
fn intervals_cover_the_truth() {
    let (target, truths) = regression();
    assert!(study(&target, truths, 2000).0.iter().all(|&coverage| coverage >= 0.92));
    // A skewed and a heavy-tailed parameter: ln of a Gamma(2, 1), and a t(5).
    let rough = density_with_gradient(2, |x, g| {
        g.copy_from_slice(&[2.0 - x[0].exp(), -6.0 * x[1] / (5.0 + x[1] * x[1])]);
        2.0 * x[0] - x[0].exp() - 3.0 * (5.0 + x[1] * x[1]).ln()
    });
    assert!(
        study(&rough, [0.422_784_335_098_467, 0.0], 2000)
            .0
            .iter()
            .all(|&coverage| coverage >= 0.92)
    );
}

#[test]
fn a_single_chain_is_cross_fitted_in_blocks() {
    let (target, truths) = regression();
    let chain = sample(&target).chains(1).draws(4000).seed(1).run().unwrap();
    let estimate = chain.variance_reduced_eap(&target).unwrap()["beta[1]"];
    assert!((estimate.value - truths[1]).abs() < 4.0 * estimate.standard_error);
    assert!(4.0 * estimate.standard_error < chain.summary()["beta[1]"].mcse_mean.unwrap());
}

fn refusal(chain: &Chain, target: &(impl LogDensity + Clone)) -> String {
    match chain.variance_reduced_eap(target) {
        Err(Error::NoControlVariates { reason }) => reason,
        other => panic!("{other:?}"),
    }
}

fn normal_above(wall: f64) -> impl LogDensity + Clone + Send + Sync {
    density_with_gradient(1, move |x, g| {
        g[0] = -x[0];
        if x[0] > wall { -0.5 * x[0] * x[0] } else { f64::NEG_INFINITY }
    })
}

#[test]
fn a_hard_wall_is_refused_whether_or_not_the_sampler_met_it() {
    for wall in [-2.0, -4.3] {
        let target = normal_above(wall);
        let chain = sample(&target).seed(1).run().unwrap();
        assert!(refusal(&chain, &target).contains("wall"));
        let draws = chain.draws("x[0]").unwrap();
        let bare = draws.iter().map(|chain| chain.iter().map(|&x| vec![x]).collect()).collect();
        assert!(refusal(&Chain::from_draws(["x[0]"], bare).unwrap(), &target).contains("wall"));
    }
}

#[test]
fn integers_short_runs_and_missing_or_wrong_gradients_are_refused() {
    let normal = normal_above(f64::NEG_INFINITY);
    assert!(
        refusal(&sample(&normal).draws(20).seed(1).run().unwrap(), &normal).contains("converged")
    );

    let chain = sample(&normal).seed(1).run().unwrap();
    assert!(refusal(&chain, &density(1, |x| -0.5 * x[0] * x[0])).contains("no gradient"));
    let wrong = density_with_gradient(1, |x, g| {
        g[0] = -2.0 * x[0];
        -0.5 * x[0] * x[0]
    });
    assert!(refusal(&chain, &wrong).contains("average to zero"));

    let die = density(Parameters::new().integer("k", 1, 6), |_| 0.0);
    assert!(refusal(&sample(&die).seed(1).run().unwrap(), &die).contains("`k` is an integer"));
}

#[test]
fn a_slight_jump_is_refused_but_a_kink_is_not() {
    for (place, drop) in [(2.0, 1.0), (0.0, 0.1), (-1.0, 0.001)] {
        let target = density_with_gradient(1, move |x, g| {
            g[0] = -x[0];
            -0.5 * x[0] * x[0] - if x[0] > place { drop } else { 0.0 }
        });
        assert!(refusal(&sample(&target).seed(1).run().unwrap(), &target).contains("jump"));
    }
    let laplace = density_with_gradient(1, |x, g| {
        g[0] = -(x[0] - 3.0).signum();
        -(x[0] - 3.0).abs()
    });
    let estimate =
        sample(&laplace).seed(1).run().unwrap().variance_reduced_eap(&laplace).unwrap()["x[0]"];
    assert!((estimate.value - 3.0).abs() < 4.0 * estimate.standard_error);
}
