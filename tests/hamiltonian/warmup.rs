//! What warm-up chooses, and that it copes.

use ergodic::prelude::*;

use crate::{all_used, assert_mean, least_ess};

/// Normals of unit variance with the same correlation between each pair.
fn equicorrelated(dimension: usize, rho: f64) -> impl LogDensity + Clone + Send + Sync {
    density_with_gradient(dimension, move |x, g| {
        let shared = x.iter().sum::<f64>() * rho / (1.0 - rho + dimension as f64 * rho);
        g.iter_mut().zip(x).for_each(|(g, x)| *g = (shared - x) / (1.0 - rho));
        0.5 * x.iter().zip(&*g).map(|(x, g)| x * g).sum::<f64>()
    })
}

fn evaluations_per_draw(chain: &Chain) -> f64 {
    (chain.warmup_counts().evaluations + chain.counts().evaluations) as f64
        / chain.total_draws() as f64
}

#[test]
fn independent_normals_get_a_diagonal_metric_and_about_one_gradient_a_draw() {
    for dimension in [1, 30, 10_000] {
        let target = equicorrelated(dimension, 0.0);
        let chain = sample(&target).chains(2).draws(500).seed(1).run().unwrap();
        assert!(
            all_used(&chain, "rotation") && all_used(&chain, "diagonal"),
            "{:?}",
            chain.tuning()
        );
        assert!(chain.counts().evaluations < 2 * chain.total_draws() as u64);
        assert!(chain.warmup_counts().evaluations < 2000);
        assert_mean(&chain, "the variance", 1.0, |x| {
            x.iter().map(|x| x * x).sum::<f64>() / dimension as f64
        });
    }
}

#[test]
fn one_shared_factor_among_many_parameters_gets_a_low_rank_metric() {
    let target = equicorrelated(1000, 0.9);
    let chain = sample(&target).draws(500).seed(1).run().unwrap();
    assert!(all_used(&chain, "low-rank"));
    assert!(evaluations_per_draw(&chain) < 10.0 && least_ess(&chain) > 400.0);
    assert_mean(&chain, "the covariance", 0.9, |x| x[0] * x[999]);
}

#[test]
fn an_autoregression_gets_a_dense_metric_that_is_its_covariance() {
    let (dimension, rho) = (40, 0.95);
    let target = density_with_gradient(dimension, move |x, g| {
        g[0] = -x[0];
        for t in 1..dimension {
            g[t] = (rho * x[t - 1] - x[t]) / (1.0 - rho * rho);
            g[t - 1] -= rho * g[t];
        }
        0.5 * x.iter().zip(&*g).map(|(x, g)| x * g).sum::<f64>()
    });
    let chain = Nuts::new().on(&target).draws(100).seed(1).run().unwrap();
    assert!(all_used(&chain, "dense"));
    let covariance = chain.tuning()[0].get("covariance").unwrap().to_vec();
    for (index, entry) in covariance.iter().enumerate() {
        let lag = (index / dimension).abs_diff(index % dimension);
        approx::assert_abs_diff_eq!(*entry, rho.powi(lag as i32), epsilon = 0.05);
    }

    let fixed = Nuts::new().metric(Metric::Covariance(covariance));
    assert!(evaluations_per_draw(&fixed.on(&target).draws(500).seed(1).run().unwrap()) < 15.0);
    let diagonal =
        Nuts::new().metric(Metric::LearntDiagonal).on(&target).draws(10).seed(1).run().unwrap();
    assert!(all_used(&diagonal, "diagonal"));
}

#[test]
fn a_correlation_of_one_less_a_billionth_is_learnt() {
    let target = equicorrelated(2, 1.0 - 1e-9);
    let chain = sample(&target).seed(1).run().unwrap();
    assert!(evaluations_per_draw(&chain) < 10.0);
    assert_mean(&chain, "the variance of the gap", 2e-9, |x| (x[0] - x[1]).powi(2));
    assert_mean(&chain, "the variance", 1.0, |x| x[0] * x[0]);
}

#[test]
fn scales_from_a_millionth_to_a_million_are_found_from_far_in_the_tails() {
    let scale = |index: usize| 10_f64.powi(2 * index as i32 - 6);
    // The log density and its slope, and the variance, of a normal, a t(10) and a logistic.
    type Shape = fn(f64) -> (f64, f64);
    let shapes: [(Shape, f64); 3] = [
        (|z| (-0.5 * z * z, -z), 1.0),
        (|z| (-5.5 * (10.0 + z * z).ln(), -11.0 * z / (10.0 + z * z)), 1.25),
        (
            |z| (-z.abs() - 2.0 * (-z.abs()).exp().ln_1p(), -(0.5 * z).tanh()),
            std::f64::consts::PI.powi(2) / 3.0,
        ),
    ];
    for (shape, variance) in shapes {
        let target = density_with_gradient(7, move |x, g| {
            let term = |index: usize| {
                let (value, slope) = shape((x[index] - 100.0) / scale(index));
                g[index] = slope / scale(index);
                value
            };
            (0..7).map(term).sum()
        });
        for seed in 0..3 {
            let chain = sample(&target).seed(seed).run().unwrap();
            assert!(evaluations_per_draw(&chain) < 100.0, "{}", evaluations_per_draw(&chain));
            for index in 0..7 {
                assert_mean(&chain, "a variance", variance, |x| {
                    ((x[index] - 100.0) / scale(index)).powi(2)
                });
            }
        }
    }
}

#[test]
fn warm_up_is_short_where_it_settles_and_longer_where_it_does_not() {
    let normal = equicorrelated(5, 0.5);
    let banana = density_with_gradient(2, |x, g| {
        let miss = (x[1] - x[0] * x[0]) / 0.01;
        g.copy_from_slice(&[-x[0] + 2.0 * x[0] * miss, -miss]);
        -0.5 * (x[0] * x[0] + 0.01 * miss * miss)
    });
    let lengths = |run: ergodic::run::Run| run.draws(1).seed(1).run().unwrap().warmup_per_chain();
    assert!(lengths(sample(&normal)).iter().all(|&length| length < 200));
    assert!(lengths(sample(&banana)).iter().all(|&length| length > 200));
}

#[test]
fn an_endless_ridge_is_called_improper() {
    let ridge = density_with_gradient(2, |x, g| {
        g.fill(-x[0] - x[1]);
        -0.5 * (x[0] + x[1]).powi(2)
    });
    for seed in 0..5 {
        let message = sample(&ridge).seed(seed).run().unwrap_err().to_string();
        assert!(message.contains("improper"), "{message}");
    }
}

#[test]
fn warm_up_goes_all_the_way_round_a_ring() {
    let ring = density_with_gradient(2, |x, g| {
        let radius = x[0].hypot(x[1]);
        g.iter_mut().zip(x).for_each(|(g, x)| *g = (5.0 - radius) / 0.01 * x / radius);
        -0.5 * (radius - 5.0).powi(2) / 0.01
    });
    for seed in 0..4 {
        let chain = sample(&ring).max_draws(20_000).seed(seed).run().unwrap();
        let cost = chain.counts().evaluations as f64 / least_ess(&chain);
        assert!(cost < 1000.0, "{cost} evaluations for each effective draw");
    }
}

/// A normal in 1000 dimensions that is `stretch(k)` times as wide along the kth of some cosines.
fn stretched(count: usize, stretch: fn(usize) -> f64) -> Chain {
    let cosine = |k: usize| {
        Vec::from_iter((0..1000).map(|i| {
            0.002_f64.sqrt() * (std::f64::consts::PI * (k * (2 * i + 1)) as f64 / 2000.0).cos()
        }))
    };
    let cosines = Vec::from_iter((1..=count).map(cosine));
    let target = density_with_gradient(1000, move |x, gradient| {
        gradient.iter_mut().zip(x).for_each(|(slope, x)| *slope = -x);
        for (k, cosine) in cosines.iter().enumerate() {
            let along =
                cosine.iter().zip(x).map(|(c, x)| c * x).sum::<f64>() * (1.0 - stretch(k).powi(-2));
            gradient.iter_mut().zip(cosine).for_each(|(slope, c)| *slope += along * c);
        }
        0.5 * gradient.iter().zip(x).map(|(slope, x)| slope * x).sum::<f64>()
    });
    Nuts::new().on(&target).seed(1).chains(1).draws(10).run().unwrap()
}

#[test]
fn a_direction_joins_the_metric_only_if_it_pays_for_itself() {
    assert!(stretched(2, |_| 30.0).tuning()[0].method.contains("low-rank"));
    // Each of these is plain to see, and all of them together would save a few steps in a hundred.
    assert!(stretched(40, |_| 0.6).tuning()[0].method.contains("diagonal"));
}
