//! Refits of models with a parameter for each row, against exact predictive densities.

use nalgebra::{DMatrix, DVector};

use super::*;

const WALK: [f64; 14] =
    [0.52, 0.63, -0.42, 0.45, -0.57, -0.8, -1.46, -0.49, -1.15, -0.86, -0.8, -0.73, -0.9, -0.06];
/// A refit aims at this Monte Carlo error for each observation.
const ERROR: f64 = 0.05;

fn walk(is_centred: bool) -> Model {
    build(|m| {
        let step = m.param("step", half_normal(1.0));
        let noise = m.param("noise", half_normal(1.0));
        let level = if is_centred {
            m.param("level", gaussian_walk(WALK.len(), normal(0.0, 5.0), step))
        } else {
            let steps = step * m.params("steps", WALK.len() - 1, normal(0.0, 1.0));
            m.concat(&[m.param("first", normal(0.0, 5.0)), steps]).cumulative_sum()
        };
        m.observe("y", WALK, normal(level, noise));
    })
}

/// The log density of each value of the walk given the others. The levels are integrated out
/// exactly, and the two scales on a grid.
fn walk_scores() -> Vec<f64> {
    let n = WALK.len();
    let y = DVector::from_row_slice(&WALK);
    let grid = || (0..150).map(|k| (f64::from(k) + 0.5) * 0.02);
    let mut with = 0.0;
    let mut without = vec![0.0; n];
    for (step, noise) in grid().flat_map(|step| grid().map(move |noise| (step, noise))) {
        let covariance = DMatrix::from_fn(n, n, |i, j| {
            25.0 + step * step * i.min(j) as f64 + if i == j { noise * noise } else { 0.0 }
        });
        let factor = covariance.cholesky().unwrap();
        let pull = factor.solve(&y);
        let precision = factor.inverse();
        let joint = -0.5 * (step * step + noise * noise + y.dot(&pull) + factor.ln_determinant());
        with += joint.exp();
        for (i, sum) in without.iter_mut().enumerate() {
            let own = precision[(i, i)];
            *sum += (joint - normal_at(pull[i] / own, 1.0 / own)).exp();
        }
    }
    without.into_iter().map(|sum| (with / sum).ln()).collect()
}

fn normal_at(gap: f64, variance: f64) -> f64 {
    -0.5 * (gap * gap / variance + (std::f64::consts::TAU * variance).ln())
}

#[track_caller]
fn assert_scores(elpd: &ergodic::chain::Elpd, expected: &[f64]) {
    assert!(elpd.unreliable.is_empty(), "{elpd}");
    for ((name, found), expected) in elpd.pointwise.iter().zip(expected) {
        assert!((found - expected).abs() < 4.0 * ERROR, "{name}: {found} for {expected}");
    }
    let total: f64 = expected.iter().sum();
    let error = ERROR * (expected.len() as f64).sqrt();
    assert!((elpd.total.value - total).abs() < 3.0 * error, "{elpd} for {total}");
}

fn check_walk(is_centred: bool, seed: u64) {
    let expected = walk_scores();
    assert_close("total", expected.iter().sum(), -12.344, 1e-4);
    let model = walk(is_centred);
    let chain = sample(&model).seed(seed).run().unwrap();
    let advice = chain.loo(&model).unwrap().to_string();
    assert!(advice.contains("a parameter for each row") && !advice.contains("tails"), "{advice}");
    assert_scores(&chain.loo_with_refits(&model).unwrap(), &expected);
}

#[test]
fn refits_of_a_walk_give_its_exact_score() {
    check_walk(false, 1);
}

#[test]
#[ignore = "several seeds"]
fn refits_of_a_walk_give_its_exact_score_however_it_is_spelt() {
    for seed in 2..4 {
        check_walk(true, seed);
        check_walk(false, seed);
    }
}

#[test]
fn rows_with_almost_no_noise_get_their_exact_scores() {
    let y = &WALK[..6];
    let model = build(|m| m.observe("y", y, normal(m.params("own", 6, normal(0.0, 1.0)), 1e-4)));
    let chain = sample(&model).seed(1).run().unwrap();
    let expected = Vec::from_iter(y.iter().map(|&y| normal_at(y, 1.0)));
    assert_scores(&chain.k_fold(&model, 2).unwrap(), &expected);
}

#[test]
fn large_counts_with_their_own_rates_get_the_negative_binomial_score() {
    let y = [9_000, 31_000, 52_000, 18_000];
    let model = build(|m| m.observe("y", y, poisson(1e4 * m.params("rate", 4, gamma(3.0, 1.0)))));
    let chain = sample(&model).seed(1).run().unwrap();
    let expected = log_density_at(y, negative_binomial(3e4, 3.0));
    assert_scores(&chain.k_fold(&model, 2).unwrap(), &expected);
}

#[test]
fn groups_with_almost_no_noise_get_their_exact_scores() {
    let groups = [0, 0, 1, 1, 2, 2];
    let y = [0.501, 0.499, -1.2, -1.202, 2.0, 2.001];
    let model = build(|m| {
        let mean = m.param("mean", normal(0.0, 2.0));
        m.observe("y", y, normal(m.params("level", 3, normal(mean, 1.0)).gather(groups), 1e-3));
    });
    let chain = sample(&model).seed(1).run().unwrap();
    let expected = Vec::from_iter((0..6).map(|row| {
        let others: f64 = (0..6).filter(|&k| groups[k] != groups[row]).map(|k| 0.5 * y[k]).sum();
        normal_at(y[row] - others / 2.25, 1.0 + 1.0 / 2.25)
    }));
    assert_scores(&chain.leave_group_out(&model, groups).unwrap(), &expected);
}

#[test]
fn rows_that_are_left_out_say_nothing_of_their_label() {
    let groups = [0, 0, 1, 1];
    let y = [3.1, 2.9, 0.2, -0.1];
    let model = build(|m| {
        let label = m.params("label", 2, bernoulli(0.3));
        m.observe("y", y, normal(3.0 * label.gather(groups), 1.0));
    });
    let chain = sample(&model).seed(1).run().unwrap();
    let expected = log_density_at(y, mixture([0.7, 0.3], [normal(0.0, 1.0), normal(3.0, 1.0)]));
    assert_scores(&chain.leave_group_out(&model, groups).unwrap(), &expected);
}

#[test]
fn heavier_tails_are_suggested_only_where_they_could_help() {
    let advice = |define: Define| {
        let model = build(define);
        let loo = sample(&model).seed(1).run().unwrap().loo(&model).unwrap();
        assert!(!loo.unreliable.is_empty(), "{loo}");
        loo.to_string()
    };
    let outlier = advice(|m| {
        m.observe("y", [0.3, -0.8, 1.1, 25.0], normal(m.param("mean", normal(0.0, 5.0)), 1.0))
    });
    assert!(outlier.contains("heavier tails") && !outlier.contains("integrate"), "{outlier}");
    let binary = advice(|m| {
        m.observe(
            "y",
            [1, 1, 1, 0],
            bernoulli_logit(m.param("b", normal(0.0, 9.0)) * [1, 1, 1, 500]),
        )
    });
    assert!(!binary.contains("heavier tails") && !binary.contains("integrate"), "{binary}");
}
