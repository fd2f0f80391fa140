//! Scores of each step given the steps before it, against exact predictive densities.

use ergodic::chain::{Comparison, Elpd};
use nalgebra::{DMatrix, DVector};

use super::hidden::paths;
use super::*;

/// Each score is kept to this Monte Carlo error.
const ERROR: f64 = 0.05;

fn drifting(len: usize) -> Vec<f64> {
    Vec::from_iter((0..len).map(|t| 0.12 * t as f64 + 0.6 * ((t * t) as f64).sin()))
}

/// The log density of each value given those before it, under a normal with mean 0.
fn one_step_ahead(y: &[f64], covariance: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    let factor = DMatrix::from_fn(y.len(), y.len(), covariance).cholesky().unwrap().l();
    let white = factor.solve_lower_triangular(&DVector::from_row_slice(y)).unwrap();
    let sds = factor.diagonal();
    white.iter().zip(&sds).map(|(z, sd)| log_density_at(z * sd, normal(0.0, *sd))[0]).collect()
}

fn fit(model: &Model) -> Chain {
    sample(model).seed(1).run().unwrap()
}

fn scores(model: &Model, first: usize) -> Elpd {
    fit(model).leave_future_out(model, first).unwrap()
}

fn refits(elpd: &Elpd) -> usize {
    elpd.pareto_k.values().iter().filter(|&&k| k == -INFINITY).count()
}

#[track_caller]
fn assert_exact(elpd: &Elpd, expected: &[f64]) {
    assert!(elpd.unreliable.is_empty(), "{elpd}");
    assert_eq!(elpd.pointwise.values().len(), expected.len());
    for ((name, found), expected) in elpd.pointwise.iter().zip(expected) {
        assert!((found - expected).abs() < 4.0 * ERROR, "{name}: {found} for {expected}");
    }
    let (total, error) = (expected.iter().sum::<f64>(), ERROR * (expected.len() as f64).sqrt());
    assert!((elpd.total.value - total).abs() < 3.0 * error, "{elpd} for {total}");
}

fn common_mean(y: impl ergodic::model::Data) -> Model {
    build(|m| m.observe("y", y, normal(m.param("mean", normal(0.0, 2.0)), 1.0)))
}

#[test]
fn a_conjugate_mean_is_refitted_only_now_and_then() {
    let mut y = drifting(50);
    let elpd = scores(&common_mean(Vec::from_iter((0..50).map(|t| (t != 7).then_some(y[t])))), 2);
    y.remove(7);
    assert_exact(&elpd, &one_step_ahead(&y, |i, j| 4.0 + f64::from(i == j))[2..]);
    assert!((2..16).contains(&refits(&elpd)), "{} refits", refits(&elpd));
    assert!(elpd.pareto_k.values().iter().all(|&k| k <= 0.7));
    assert_eq!(elpd.pointwise.iter().nth(5).unwrap().0, "y[8]");
}

#[test]
fn a_local_level_scores_alike_however_it_is_written() {
    let y = drifting(12);
    let shared = |i: usize, j: usize| 1.0 + 0.16 * i.min(j) as f64 + 0.25 * f64::from(i == j);
    let expected = one_step_ahead(&y, |i, j| 4.0 + shared(i, j));
    let spelt = |spelling: &str| {
        let model = build(|m| {
            let mean = m.param("mean", normal(0.0, 2.0));
            match spelling {
                "filtered" => {
                    let space = StateSpace::new((0.0, 1.0), 1.0, [0.4; 12], 1.0, 0.5);
                    m.state_space("y", &y, space.offset(mean));
                }
                "latent" => {
                    let level = m.param("level", gaussian_walk(12, normal(0.0, 1.0), 0.4));
                    m.observe("y", &y, normal(mean + level, 0.5));
                }
                _ => {
                    let rows = Vec::from_iter(
                        (0..12).map(|i| Vec::from_iter((0..12).map(|j| shared(i, j)))),
                    );
                    m.observe("y", &y, multivariate_normal(mean * [1.0; 12], rows));
                }
            }
        });
        let elpd = scores(&model, 3);
        assert_exact(&elpd, &expected[3..]);
        elpd
    };
    Comparison::new(["filtered", "latent", "dense"].map(|name| (name, spelt(name)))).unwrap();
}

#[test]
fn a_state_space_scores_the_series_of_a_step_together_and_skips_gaps() {
    let y = drifting(12);
    let is_there = |k: usize| ![5, 6, 7].contains(&k);
    let pairs =
        Vec::from_iter((0..6).map(|t| [2 * t, 2 * t + 1].map(|k| is_there(k).then_some(y[k]))));
    let model = build(|m| {
        let space =
            StateSpace::new((m.param("mean", normal(0.0, 2.0)), 1.0), 1.0, 0.4, [[1], [1]], 0.5);
        m.state_space("y", &pairs, space);
    });
    let kept = Vec::from_iter((0..12).filter(|&k| is_there(k)));
    let each = one_step_ahead(&Vec::from_iter(kept.iter().map(|&k| y[k])), |i, j| {
        5.0 + 0.16 * (kept[i.min(j)] / 2) as f64 + 0.25 * f64::from(i == j)
    });
    let expected = [each[2] + each[3], each[4], each[5] + each[6], each[7] + each[8]];
    assert_exact(&scores(&model, 1), &expected);
}

#[test]
fn observed_autoregressions_score_like_regressions_on_their_lags() {
    let y = drifting(14);
    let memory = |i: usize, j: usize| 0.25 / 0.64 * 0.6_f64.powi(i.abs_diff(j) as i32);
    let series =
        build(|m| m.observe("y", &y, ar1(14, m.param("mean", normal(0.0, 2.0)), 0.6, 0.5)));
    let lagged = build(|m| {
        let mean = m.param("mean", normal(0.0, 2.0));
        m.observe("start", y[0], normal(mean, 0.5 / 0.8));
        m.observe("y", &y[1..], normal(mean + 0.6 * (&y[..13] - mean), 0.5));
    });
    let (series, lagged) = (scores(&series, 4), scores(&lagged, 3));
    for elpd in [&series, &lagged] {
        assert_exact(elpd, &one_step_ahead(&y, |i, j| 4.0 + memory(i, j))[4..]);
    }
    Comparison::new([("series", series), ("lagged", lagged)]).unwrap();

    // As two series of 7, which share their mean and their steps.
    let both = build(|m| {
        m.observe("y", [&y[..7], &y[7..]], ar1(7, m.param("mean", normal(0.0, 2.0)), 0.6, 0.5));
    });
    let by_time = Vec::from_iter((0..14).map(|k| y[k % 2 * 7 + k / 2]));
    let each =
        one_step_ahead(&by_time, |i, j| 4.0 + f64::from(i % 2 == j % 2) * memory(i / 2, j / 2));
    assert_exact(&scores(&both, 2), &Vec::from_iter(each[4..].chunks(2).map(|x| x[0] + x[1])));
}

#[test]
fn a_hidden_chain_scores_as_the_sum_over_its_paths() {
    let y = [0.1, 1.9, 2.4, -0.3, 0.0, 0.4, 2.2, 1.6];
    let present = [1.0, 1.0, 1.0, 1.0, 0.0, 1.0, 1.0, 1.0];
    let leave = [0.5, 0.8, 0.1, 0.6, 0.3, 0.2, 0.9, 0.1];
    let model = build(|m| {
        let leave = m.data(leave);
        let moves = m.step_matrices(&[[1.0 - leave, leave], [m.data(0.3), m.data(0.7)]]);
        let means = m.param("high", uniform(0.0, 4.0)) * [0.0, 1.0];
        let emissions = m.log_density(m.data(y).reshape((8, 1)), normal(means, 1.0));
        m.hidden_markov("z", [0.5, 0.5], moves, emissions * m.data(present).reshape((8, 1)));
    });
    let moves = Vec::from_iter(leave.iter().flat_map(|&p| [vec![1.0 - p, p], vec![0.3, 0.7]]));
    let evidence = |steps: usize| {
        let at = |high: f64| {
            let emit = |t: usize, mean: f64| {
                -0.5 * present[t] * ((y[t] - mean).powi(2) + std::f64::consts::TAU.ln())
            };
            let emissions = Vec::from_iter((0..steps).map(|t| vec![emit(t, 0.0), emit(t, high)]));
            paths(&[0.5, 0.5], &moves, &emissions).iter().map(|path| path.1.exp()).sum::<f64>()
        };
        (0..100).map(|k| at(0.04 * (f64::from(k) + 0.5))).sum::<f64>().ln()
    };
    assert_exact(&scores(&model, 1), &[1, 2, 3, 5, 6, 7].map(|t| evidence(t + 1) - evidence(t)));
}

#[test]
fn rows_of_one_time_are_scored_together() {
    let y = drifting(8);
    let model = build(|m| {
        let each = normal(m.param("mean", normal(0.0, 2.0)), 1.0);
        m.observe("a", [y[7], y[2], y[0]], each.clone());
        m.observe("b", [Some(y[1]), None, Some(y[3]), Some(y[4]), Some(y[5]), Some(y[6])], each);
    });
    let (chain, times) = (fit(&model), [40, 20, 10, 10, 20, 20, 20, 30, 40]);
    let elpd = chain.leave_future_out_at(&model, times, 15).unwrap();
    let each = one_step_ahead(&y, |i, j| 4.0 + f64::from(i == j));
    assert_exact(&elpd, &[each[2] + each[3] + each[4], each[5], each[6] + each[7]]);
    assert_eq!(elpd.pointwise.iter().next().unwrap().0, "time[20]");

    assert_says(chain.leave_future_out(&model, 1), "`leave_future_out_at`");
    assert_says(chain.leave_future_out_at(&model, 0.., 2), "each of the 9 rows");
    assert_says(chain.leave_future_out_at(&model, times, 10), "one after 10");
    assert_says(chain.leave_future_out_at(&model, times, 40), "at least 2");
}

#[track_caller]
fn assert_says<T: std::fmt::Debug>(result: ergodic::Result<T>, words: &str) {
    let error = result.unwrap_err().to_string();
    assert!(error.contains(words), "{error}");
}

#[test]
fn scores_of_other_kinds_or_other_steps_are_not_compared() {
    let y = drifting(6);
    let model = common_mean(&y);
    let (chain, own) = (fit(&model), scores(&model, 2));
    let compare = |other: Elpd| Comparison::new([("own", own.clone()), ("other", other)]);
    assert_says(compare(chain.loo(&model).unwrap()), "leaving out the future");
    assert_says(compare(scores(&model, 3)), "the same steps");
    assert_says(compare(scores(&common_mean(drifting(7)), 3)), "the same steps");
    for first in [0, 5, usize::MAX] {
        assert_says(chain.leave_future_out(&model, first), "from 1 to 4");
    }
    assert_says(chain.leave_future_out(&common_mean([9.0; 6]), 2), "fitted to");
    assert_says(chain.leave_future_out(&common_mean(0.0), 1), "3 or more rows");

    let walk =
        build(|m| m.observe("y", &y, gaussian_walk(6, normal(m.param("mean", flat()), 1.0), 1.0)));
    assert_says(chain.leave_future_out_at(&walk, [0, 1, 3, 2, 4, 5], 2), "not ascending");
    let smoothed = build(|m| {
        let chances =
            m.hidden_markov("z", [0.5; 2], [[0.5; 2]; 2], m.param("mean", flat()) * [[0, 1]; 4]);
        m.observe("seen", [1, 0, 1, 1], bernoulli(chances.column(0)));
    });
    assert_says(chain.leave_future_out(&smoothed, 1), "depend on later steps");
}

#[test]
fn a_normal_vector_is_scored_by_its_known_elements_and_a_walk_with_gaps_is_refused() {
    let known = [0, 1, 2, 4, 5];
    let y = drifting(6);
    let data = Vec::from_iter((0..6).map(|t| known.contains(&t).then_some(y[t])));
    let rows = [[1.0, 0.5, 0.2], [0.5, 1.0, 0.5], [0.2, 0.5, 1.0]];
    let columns = [[1.0, 0.4], [0.4, 1.0]];
    let grid = build(|m| {
        m.observe(
            "y",
            &data,
            m.kronecker_normal(m.param("mean", normal(0.0, 2.0)), rows, columns, 0.5),
        );
    });
    let expected = one_step_ahead(&known.map(|t| y[t]), |i, j| {
        let (s, t) = (known[i], known[j]);
        4.0 + rows[s / 2][t / 2] * columns[s % 2][t % 2] + 0.25 * f64::from(i == j)
    });
    assert_exact(&scores(&grid, 2), &expected[2..]);
    assert_eq!(fit(&grid).loo(&grid).unwrap().pointwise.values().len(), 5);

    let walk = build(|m| {
        m.observe("y", &data, gaussian_walk(6, normal(m.param("mean", normal(0.0, 2.0)), 1.0), 1.0))
    });
    assert_says(fit(&walk).leave_future_out(&walk, 2), "`state_space`");
}

#[test]
fn a_shift_of_level_that_makes_a_new_mode_is_followed() {
    let y = (0..60).map(|t| [-1.0, 0.0, 1.0, 0.5, -0.5][t % 5] + if t < 20 { 0.0 } else { 25.0 });
    let y = Vec::from_iter(y);
    let model =
        build(|m| m.observe("y", &y, student_t(3.0, m.param("mu", normal(0.0, 10.0)), 1.0)));
    // By quadrature.
    let grid = Vec::from_iter((-1000..4000).map(|k| 0.01 * f64::from(k)));
    let mut weights = Vec::from_iter(grid.iter().map(|mu| (-mu * mu / 200.0).exp()));
    let mut expected = Vec::new();
    for y in &y {
        let before: f64 = weights.iter().sum();
        for (weight, mu) in weights.iter_mut().zip(&grid) {
            let density = 2.0
                / (std::f64::consts::PI * 3_f64.sqrt())
                / (1.0 + (y - mu).powi(2) / 3.0).powi(2);
            *weight *= density / before;
        }
        expected.push(weights.iter().sum::<f64>().ln());
    }
    let elpd = scores(&model, 10);
    // Where the new mode has too little mass to be drawn, it still decides the score of one or two steps.
    let errors =
        elpd.pointwise.values().iter().zip(&expected[10..]).map(|(found, exact)| found - exact);
    assert!(errors.filter(|error| error.abs() > 4.0 * ERROR).count() <= 2, "{elpd}");
    assert!((elpd.pointwise["y[59]"] - expected[59]).abs() < 4.0 * ERROR);
}
