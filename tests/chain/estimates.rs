//! Quantiles, intervals, modes and expectations.

use approx::assert_abs_diff_eq;
use ergodic::prelude::*;

use crate::{assert_refused, autoregressive, chain_of, normals, uniforms};

#[test]
fn quantiles_interpolate_between_draws() {
    let chain = Chain::from_draws(["x"], vec![(1..=10_u8).map(|x| vec![x]).collect()]).unwrap();
    assert_eq!(chain.median()["x"], 5.5);
    assert_eq!([0.0, 1.0].map(|p| chain.quantile(p).unwrap()["x"]), [1.0, 10.0]);
    let interval = chain.equal_tailed_interval(0.95).unwrap()["x"];
    assert_abs_diff_eq!(interval.lower, 1.225, epsilon = 1e-12);
    assert_abs_diff_eq!(interval.upper, 9.775, epsilon = 1e-12);
}

#[test]
fn a_single_draw_is_its_own_interval_and_mode() {
    let chain = chain_of([[7.0]]);
    for interval in [chain.equal_tailed_interval(0.95), chain.highest_density_interval(0.95)] {
        assert_eq!(interval.unwrap().to_string(), "x = 7 to 7");
    }
    assert_eq!(chain.marginal_mode()["x"], 7.0);
}

#[test]
fn bad_levels_and_missing_draws_are_refused() {
    let (chain, empty) = (chain_of([[1.0, 2.0]]), chain_of([[]]));
    for level in [95.0, -0.1, f64::NAN] {
        assert_refused(chain.equal_tailed_interval(level), &format!("level is {level}"));
        assert_refused(chain.highest_density_interval(level), "level");
        assert_refused(chain.quantile(level), "probability");
        assert_refused(chain.mcse_quantile(level), "probability");
    }
    assert_refused(empty.equal_tailed_interval(0.95), "draws is 0");
    assert_refused(empty.expectation(|x| x[0]), "draws is 0");
    assert_refused(chain.expectation(|x| 1.0 / (x[0] - 2.0)), "draw 1 of chain 0 is inf");
    assert_refused(chain.draws("y"), "choose from `x`");
}

#[test]
fn a_mode_on_a_bound_is_found_there() {
    let draws: Vec<f64> = (1..=4000).map(|i| -(1.0 - (i as f64 - 0.5) / 4000.0).ln()).collect();
    let chain = chain_of([draws]);
    assert!((0.0..=0.1).contains(&chain.marginal_mode()["x"]));
    let equal = chain.equal_tailed_interval(0.95).unwrap()["x"];
    let shortest = chain.highest_density_interval(0.95).unwrap()["x"];
    assert_eq!(format!("{equal:.3}; {shortest:.4}"), "0.025 to 3.684; 0.0001 to 2.9982");
}

#[test]
fn a_narrow_far_peak_is_the_mode() {
    for (share, centre, width) in [(0.3, 50.0, 0.1), (0.05, 1e6, 0.01), (0.1, 1.5, 0.01)] {
        let pick = |(z, u): (&f64, f64)| if u < share { centre + width * z } else { *z };
        let draws: Vec<f64> = normals(4000, 1).iter().zip(uniforms(4000)).map(pick).collect();
        assert_abs_diff_eq!(chain_of([draws]).marginal_mode()["x"], centre, epsilon = width);
    }
}

#[test]
fn the_mode_survives_skew_heavy_tails_and_repeated_draws() {
    let mode = |draws: Vec<f64>| chain_of([draws]).marginal_mode()["x"];
    for seed in 0..10 {
        let (z, w) = (normals(20_000, seed), normals(20_000, seed + 100));
        let cauchy = z.iter().zip(&w).map(|(z, w)| 3.0 + z / w).collect();
        assert_abs_diff_eq!(mode(cauchy), 3.0, epsilon = 0.25);
        assert_abs_diff_eq!(mode(z.iter().map(|z| z.exp()).collect()), 0.368, epsilon = 0.15);
        let repeated = z[..2000].iter().flat_map(|&z| [z; 10]).collect();
        assert_abs_diff_eq!(mode(repeated), 0.0, epsilon = 0.45);
    }
}

#[test]
fn a_chance_cluster_or_a_short_stay_is_no_mode() {
    for seed in 0..50 {
        let mut draws = normals(4000, seed);
        draws[100..120].fill(-1.0);
        // The mode of so many normal draws has a standard error near 0.12.
        assert_abs_diff_eq!(chain_of([draws]).marginal_mode()["x"], 0.0, epsilon = 0.5);
    }
}

#[test]
fn the_mode_of_whole_numbers_is_the_most_frequent() {
    assert_eq!(chain_of([[1.0, 2.0, 3.0, 9.0, 9.0]]).marginal_mode()["x"], 9.0);
}

#[test]
fn covariance_and_correlation_match_a_sum_by_hand() {
    let rows = vec![vec![1, 2, 5], vec![2, 1, 5], vec![3, 6, 5]];
    let chain = Chain::from_draws(["a", "b", "c"], vec![rows]).unwrap();
    assert_abs_diff_eq!(chain.covariance("a", "b").unwrap(), 2.0, epsilon = 1e-14);
    assert_abs_diff_eq!(chain.correlation("a", "b").unwrap(), 2.0 / 7_f64.sqrt(), epsilon = 1e-14);
    assert_eq!(chain.covariance("a", "c").unwrap(), 0.0);
    assert!(chain.correlation("a", "c").unwrap().is_nan());
}

#[test]
fn the_error_of_an_expectation_allows_for_autocorrelation() {
    let covers = |repeat: &u64| {
        let chain = chain_of((0..4).map(|chain| autoregressive(0.8, 1000, 4 * repeat + chain)));
        let tail = chain.probability(|x| x[0] > 1.0).unwrap();
        (tail.value - 0.158655).abs() < 1.96 * tail.standard_error
    };
    // 380 ± 4.4 are expected; errors that ignore autocorrelation give about 230.
    assert!((362..=397).contains(&(0..400).filter(covers).count()));
}

#[test]
fn an_event_that_never_occurs_has_no_standard_error() {
    let never = chain_of([normals(100, 1)]).probability(|x| x[0] > 10.0).unwrap();
    assert!(never.value == 0.0 && never.standard_error.is_nan());
}
