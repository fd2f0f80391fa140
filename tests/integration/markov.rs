use approx::{assert_abs_diff_eq, assert_relative_eq};
use ergodic::Error;
use ergodic::markov::TransitionMatrix;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{assert_refused, rng};

fn matrix(rows: &[impl AsRef<[f64]>]) -> TransitionMatrix {
    TransitionMatrix::new(rows).unwrap()
}

fn two_states(leave_first: f64, leave_second: f64) -> TransitionMatrix {
    matrix(&[[1.0 - leave_first, leave_first], [leave_second, 1.0 - leave_second]])
}

#[test]
fn two_states_follow_the_closed_form() {
    let chain = two_states(0.01, 0.03);
    for steps in [0, 1, 2, 3, 10, 77, 1000, u64::MAX] {
        let after = chain.distribution_after(&[1.0, 0.0], steps).unwrap();
        let second = 0.25 * (1.0 - 0.96_f64.powf(steps as f64));
        assert_abs_diff_eq!(after[..], [1.0 - second, second], epsilon = 1e-14);
    }
    for distance in [0.8, 0.3, 0.01, 1e-9] {
        let steps = |gap: f64| ((distance / gap).ln() / 0.96_f64.ln()).ceil() as u64;
        assert_eq!(chain.steps_to_stationarity(&[1.0, 0.0], distance).unwrap(), steps(0.25));
        assert_eq!(chain.mixing_time(distance).unwrap(), steps(0.75));
    }
}

#[test]
fn barely_connected_states_keep_full_precision() {
    let chain = two_states(1e-17, 3e-17);
    assert_abs_diff_eq!(chain.stationary_distribution().unwrap()[0], 0.75, epsilon = 1e-15);
    let after = chain.distribution_after(&[1.0, 0.0], 10_u64.pow(17)).unwrap();
    assert_relative_eq!(after[1], -0.25 * f64::exp_m1(-4.0), max_relative = 1e-13);
    let steps = chain.mixing_time(0.01).unwrap() as f64;
    assert_relative_eq!(steps, f64::ln(75.0) / 4e-17, max_relative = 1e-12);
    assert_refused(two_states(1e-300, 1e-300).mixing_time(0.01), "over 2^63 steps");
}

#[test]
fn a_barrier_beyond_the_range_of_f64_splits_the_mass_evenly() {
    // A line of states that drifts to its two ends, with the middle 1e-1000 times as likely.
    for stride in [1, 8, 20] {
        let label = |place: usize| place * stride % 21;
        let mut rows = [[0.0; 21]; 21];
        for place in 0..20 {
            let (up, down) = if place < 10 { (0.5e-100, 0.5) } else { (0.5, 0.5e-100) };
            rows[label(place)][label(place + 1)] = up;
            rows[label(place + 1)][label(place)] = down;
        }
        for (state, row) in rows.iter_mut().enumerate() {
            row[state] = 1.0 - row.iter().sum::<f64>();
        }
        let chain = matrix(&rows);
        let stationary = chain.stationary_distribution().unwrap();
        for (place, exact) in [(0, 0.5), (20, 0.5), (18, 0.5e-200)] {
            assert_abs_diff_eq!(stationary[label(place)] / exact, 1.0, epsilon = 1e-14);
        }
        assert!(chain.satisfies_detailed_balance(&stationary).unwrap());
    }
}

#[test]
fn a_periodic_chain_has_a_stationary_distribution_but_never_settles() {
    // State 0 is transient, so its chance of staying put does not break the cycle.
    let chain = matrix(&[
        [0.5, 0.5, 0.0, 0.0],
        [0.0, 0.0, 1.0, 0.0],
        [0.0, 0.0, 0.0, 1.0],
        [0.0, 1.0, 0.0, 0.0],
    ]);
    let stationary = chain.stationary_distribution().unwrap();
    assert_eq!(stationary, [0.0, 1.0 / 3.0, 1.0 / 3.0, 1.0 / 3.0]);
    assert!(!chain.satisfies_detailed_balance(&stationary).unwrap());
    assert!(matches!(chain.mixing_time(0.1), Err(Error::Periodic { period: 3 })));
    let after = chain.distribution_after(&[0.0, 1.0, 0.0, 0.0], 10_u64.pow(18)).unwrap();
    assert_eq!(after, [0.0, 0.0, 1.0, 0.0]);
}

#[test]
fn two_absorbing_states_have_no_unique_stationary_distribution() {
    let ruin = matrix(&[[1.0, 0.0, 0.0], [0.3, 0.2, 0.5], [0.0, 0.0, 1.0]]);
    let error = ruin.stationary_distribution().unwrap_err();
    assert!(matches!(error, Error::StationaryNotUnique { states: [0, 2] }));
    assert_refused(ruin.mixing_time(0.1), "not unique");
    let end = ruin.distribution_after(&[0.0, 1.0, 0.0], u64::MAX).unwrap();
    assert_abs_diff_eq!(end[..], [0.375, 0.0, 0.625], epsilon = 1e-15);
}

#[test]
fn detailed_balance_sees_small_flows() {
    let chain = two_states(1e-20, 3e-20);
    assert!(chain.satisfies_detailed_balance(&[0.75, 0.25]).unwrap());
    assert!(!chain.satisfies_detailed_balance(&[0.5, 0.5]).unwrap());
}

#[test]
fn a_path_moves_with_the_given_probabilities() {
    let rows = [[0.0, 0.9, 0.1], [0.5, 0.0, 0.5], [0.3, 0.7, 0.0]];
    let path = matrix(&rows).simulate(2, 100_000, &mut rng()).unwrap();
    assert_eq!((path[0], path.len()), (2, 100_001));
    let mut counts = [[0.0; 3]; 3];
    path.windows(2).for_each(|pair| counts[pair[0]][pair[1]] += 1.0);
    for (row, counts) in rows.iter().zip(counts) {
        let visits: f64 = counts.iter().sum();
        for (p, count) in row.iter().zip(counts) {
            assert!((count - visits * p).abs() <= 4.0 * (visits * p * (1.0 - p)).sqrt());
        }
    }
}

#[test]
fn rounding_is_forgiven_and_bad_input_is_refused_by_name() {
    matrix(&[[0.8, 0.2, 1.0 - 0.8 - 0.2]; 3]);
    assert_refused(TransitionMatrix::new(&[[0.0; 0]; 0]), "the number of states is 0");
    assert_refused(TransitionMatrix::new(&[[1.0]; 1025]), "the number of states is 1025");
    assert_refused(TransitionMatrix::new(&[vec![0.5, 0.5], vec![1.0]]), "length of rows[1] is 1");
    assert_refused(TransitionMatrix::new(&[[0.5, 0.5], [0.5, 0.4]]), "sum of rows[1] is 0.9");
    assert_refused(TransitionMatrix::new(&[[-0.5, 1.5], [0.5, 0.5]]), "rows[0][0] is -0.5");
    assert_refused(TransitionMatrix::new(&[[f64::NAN]]), "rows[0][0] is NaN");

    let chain = two_states(0.1, 0.2);
    assert_refused(chain.distribution_after(&[1.0], 1), "length of initial is 1");
    assert_refused(chain.satisfies_detailed_balance(&[1.0, 1.0]), "sum of distribution is 2");
    assert_refused(chain.simulate(2, 1, &mut rng()), "start is 2");
    assert_refused(chain.simulate(0, usize::MAX, &mut rng()), "steps is");
    for distance in [0.0, 1e-300, 1.0, f64::NAN] {
        assert_refused(chain.mixing_time(distance), "distance is");
    }
}

/// Small matrices with many zeros, so that reducible and periodic chains are common.
fn sparse_rows() -> impl Strategy<Value = Vec<Vec<f64>>> {
    (1..7_usize).prop_flat_map(|states| {
        let row = prop::collection::vec((0..states, 1.0..4.0), 1..3).prop_map(move |moves| {
            let total: f64 = moves.iter().map(|(_, weight)| weight).sum();
            let mut row = vec![0.0; states];
            moves.iter().for_each(|&(to, weight)| row[to] += weight / total);
            row
        });
        prop::collection::vec(row, states)
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn answers_agree_with_running_the_chain(rows in sparse_rows()) {
        let chain = matrix(&rows);
        let states = 0..chain.states();
        let after = |start: usize, steps: u64| {
            let initial: Vec<f64> = states.clone().map(|state| f64::from(state == start)).collect();
            chain.distribution_after(&initial, steps).unwrap()
        };
        let stationary = match chain.stationary_distribution() {
            Err(Error::StationaryNotUnique { states: pair }) => {
                let [first, second] = pair.map(|start| {
                    move |state: usize| (0..7).any(|steps| after(start, steps)[state] > 0.0)
                });
                prop_assert!(!states.clone().any(|state| first(state) && second(state)));
                return Ok(());
            }
            result => result.unwrap(),
        };
        let stepped = chain.distribution_after(&stationary, 1).unwrap();
        assert_abs_diff_eq!(stepped[..], stationary[..], epsilon = 1e-14);

        let gap = |p: &[f64]| p.iter().zip(&stationary).map(|(a, b)| (a - b).abs()).sum::<f64>();
        let worst = |steps| states.clone().map(|s| gap(&after(s, steps)) / 2.0).fold(0.0, f64::max);
        match chain.mixing_time(0.01) {
            Err(Error::Periodic { period }) => {
                prop_assert!(worst(1 << 40) > 1.0 - 1.0 / period as f64 - 1e-9);
            }
            result => {
                let steps = result.unwrap();
                prop_assert!(worst(steps) <= 0.01 && (steps == 0 || worst(steps - 1) > 0.01));
            }
        }
    }
}
