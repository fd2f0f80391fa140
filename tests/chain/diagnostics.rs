//! R-hat, effective sample sizes and standard errors on awkward draws.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use ergodic::chain::{Row, Warning};
use ergodic::prelude::*;

use crate::{autoregressive, chain_of, normals, uniforms};

fn row_of<S: AsRef<[f64]>>(chains: impl IntoIterator<Item = S>) -> Row {
    chain_of(chains).summary().rows.remove(0)
}

fn diagnostics(row: &Row) -> [Option<f64>; 5] {
    [row.r_hat, row.ess_bulk, row.ess_tail, row.mcse_mean, row.mcse_sd]
}

#[track_caller]
fn assert_is_the_uniform_row(row: &Row, scale: f64) {
    assert_relative_eq!(row.sd / scale, 0.287192, max_relative = 1e-5);
    assert_abs_diff_eq!(row.r_hat.unwrap(), 0.99848, epsilon = 1e-4);
    assert_relative_eq!(row.ess_bulk.unwrap(), 395.7, max_relative = 1e-3);
    assert_relative_eq!(row.ess_tail.unwrap(), 331.3, max_relative = 1e-3);
    assert_relative_eq!(row.mcse_mean.unwrap() / scale, 0.014305, max_relative = 1e-3);
}

#[test]
fn constant_draws_have_no_diagnostics() {
    let row = row_of([[0.1; 100]; 4]);
    assert_eq!((row.mean, row.sd), (0.1, 0.0));
    assert_eq!(diagnostics(&row), [None; 5]);
}

#[test]
fn chains_constant_at_different_values_fail() {
    let summary = chain_of([0.0, 1.0, 2.0, 3.0].map(|x| [x; 100])).summary();
    assert_eq!(summary["x"].r_hat, Some(f64::INFINITY));
    assert!(summary.warnings.contains(&Warning::HighRHat { names: vec!["x".into()], worst: None }));
}

#[test]
fn very_short_chains_have_no_diagnostics_and_still_print() {
    for length in 0..=3 {
        let summary = chain_of((0..4).map(|seed| normals(length, seed))).summary();
        assert_eq!(diagnostics(&summary["x"]), [None; 5]);
        assert_eq!(summary["x"].mean.is_nan(), length == 0);
        assert_eq!(summary.warnings, [Warning::TooFewDraws { draws: length }]);
        assert!(summary.to_string().contains(&format!("4 chains of {length} draws")));
    }
}

#[test]
fn odd_and_single_chains_are_split() {
    assert_abs_diff_eq!(row_of(uniforms(404).chunks(101)).ess_bulk.unwrap(), 398.6, epsilon = 0.1);
    assert_abs_diff_eq!(row_of([uniforms(100)]).ess_bulk.unwrap(), 73.0, epsilon = 0.1);
}

#[test]
fn ties_share_their_average_rank() {
    let draws: Vec<f64> = uniforms(400).iter().map(|u| (3.0 * u).floor()).collect();
    let row = row_of(draws.chunks(100));
    assert_abs_diff_eq!(row.ess_bulk.unwrap(), 428.6, epsilon = 0.1);
    assert!(row.r_hat.unwrap() < 1.01);
}

#[test]
fn ess_follows_the_autocorrelation_even_above_the_number_of_draws() {
    for (coefficient, ess, tolerance) in [(-0.5, 120_000.0, 15_000.0), (0.9, 2105.0, 600.0)] {
        let row = row_of((0..4).map(|seed| autoregressive(coefficient, 10_000, seed)));
        assert_abs_diff_eq!((row.sd / row.mcse_mean.unwrap()).powi(2), ess, epsilon = tolerance);
    }
}

#[test]
fn the_ess_of_alternating_draws_is_capped() {
    let draws: Vec<f64> =
        uniforms(400).iter().zip(0..).map(|(u, t)| (-1_f64).powi(t) + 0.1 * (u - 0.5)).collect();
    let row = row_of(draws.chunks(100));
    assert_abs_diff_eq!((row.sd / row.mcse_mean.unwrap()).powi(2), 1040.8, epsilon = 0.1);
}

#[test]
fn offset_and_scale_change_nothing() {
    for (offset, scale) in [(0.0, 1.0), (1e9, 1.0), (0.0, 1e-20), (0.0, 1e-250), (0.0, 1e250)] {
        let draws: Vec<f64> = uniforms(400).iter().map(|u| offset + scale * u).collect();
        assert_is_the_uniform_row(&row_of(draws.chunks(100)), scale);
    }
    let variance = row_of([[1.0, 2.0, 3.0, 6.0].map(|x| 1e9 + x)]).sd.powi(2);
    assert_abs_diff_eq!(variance, 14.0 / 3.0, epsilon = 1e-9);
}

#[test]
fn draws_that_differ_in_their_last_bits_are_ranked_in_order() {
    let steps: Vec<f64> = uniforms(400).iter().map(|u| (1000.0 * u).floor()).collect();
    let close: Vec<f64> = steps.iter().map(|step| -1.5 + step * f64::EPSILON).collect();
    assert_eq!(row_of(close.chunks(100)).ess_bulk, row_of(steps.chunks(100)).ess_bulk);
}

#[test]
fn a_non_finite_draw_spoils_only_its_own_quantity() {
    for fault in [f64::NAN, f64::INFINITY] {
        let mut rows: Vec<Vec<f64>> = uniforms(400).iter().map(|&u| vec![u, u]).collect();
        rows[123][0] = fault;
        let chain = Chain::from_draws(["a", "b"], rows.chunks(100).map(Vec::from).collect());
        let summary = chain.unwrap().summary();
        assert_eq!(summary.warnings[0], Warning::NonFiniteDraws { names: vec!["a".into()] });
        assert_eq!(diagnostics(&summary["a"]), [None; 5]);
        assert_is_the_uniform_row(&summary["b"], 1.0);
    }
}

#[test]
fn unequal_chains_are_cut_for_diagnostics_and_whole_for_estimates() {
    let chains = [normals(300, 1), Vec::new(), normals(201, 2)];
    let (whole, cut) = (row_of(&chains), row_of([&chains[0][..201], &chains[2]]));
    assert_eq!(whole.ess_bulk, cut.ess_bulk);
    assert_abs_diff_eq!(whole.mean, chains.concat().iter().sum::<f64>() / 501.0, epsilon = 1e-14);
}

#[test]
fn an_extreme_quantile_of_very_many_draws_has_an_error() {
    let draws = crate::normals(3_000_000, 1).into_iter().map(|x| vec![x]).collect();
    let error =
        Chain::from_draws(["x"], vec![draws]).unwrap().mcse_quantile(1e-6).unwrap()["x"].unwrap();
    // In theory it is √(p / n) / φ(4.75) = 0.12, but it rests on a few draws.
    assert!((0.02..0.5).contains(&error), "{error}");
}
