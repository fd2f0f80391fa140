//! Hidden Markov models against a sum over all paths, and state spaces against dense algebra.

use nalgebra::{DMatrix, DVector, RowDVector};

use super::*;

/// The probability of the data with each path, in logarithms. `moves` has a matrix for each step, or one for all.
pub(super) fn paths(
    first: &[f64],
    moves: &[Vec<f64>],
    emissions: &[Vec<f64>],
) -> Vec<(Vec<usize>, f64)> {
    let path = |code: usize| {
        Vec::from_iter((0..emissions.len() as u32).map(|t| code / first.len().pow(t) % first.len()))
    };
    let weigh = |path: Vec<usize>| {
        let row = |t: usize| &moves[(t * first.len() + path[t - 1]) % moves.len()];
        let moved: f64 = (1..path.len()).map(|t| row(t)[path[t]].ln()).sum();
        let weight = first[path[0]].ln()
            + moved
            + path.iter().zip(emissions).map(|(&k, row)| row[k]).sum::<f64>();
        (path, weight)
    };
    (0..first.len().pow(emissions.len() as u32)).map(path).map(weigh).collect()
}

#[test]
fn a_hidden_chain_matches_the_sum_over_its_paths() {
    let even = |k: usize| {
        Vec::from_iter((0..k).map(|i| {
            Vec::from_iter((0..k).map(|j| (1 + (i + j) % k) as f64 / (k * (k + 1) / 2) as f64))
        }))
    };
    let one_way = vec![vec![0.6, 0.4, 0.0], vec![0.0, 0.7, 0.3], vec![0.0, 0.0, 1.0]];
    // At the larger size, the likeliest state at a step is often one that cannot be reached.
    let constant = [
        (even(2), 1.0),
        (even(3), 900.0),
        (even(4), 2.0),
        (one_way.clone(), 1.0),
        (one_way, 900.0),
    ];
    let by_step = constant.clone().map(|(moves, size)| {
        let k = moves.len();
        let row = |place: usize| {
            let weights = Vec::from_iter(
                (0..k).map(|j| moves[place % k][j] * ((place + 3 * j * place) as f64).sin().exp()),
            );
            Vec::from_iter(weights.iter().map(|x| x / weights.iter().sum::<f64>()))
        };
        (Vec::from_iter((0..5 * k).map(row)), size)
    });
    for (moves, size) in constant.into_iter().chain(by_step) {
        let (states, first) = (moves[0].len(), moves[0].clone());
        let emissions = Vec::from_iter((0..5).map(|t| {
            Vec::from_iter((0..states).map(|k| size * ((7 * t + 3 * k * k) as f64).sin()))
        }));
        let mut model = build(|m| {
            _ = m.derived(
                "p",
                m.hidden_markov("z", &first, &moves, m.param("power", flat()) * &emissions),
            )
        });
        let paths = paths(&first, &moves, &emissions);
        let top = paths.iter().fold(-INFINITY, |top, path| path.1.max(top));
        let total = top + paths.iter().map(|path| (path.1 - top).exp()).sum::<f64>().ln();
        let chance = |event: &dyn Fn(&[usize]) -> bool| {
            paths.iter().filter(|x| event(&x.0)).map(|x| (x.1 - total).exp()).sum::<f64>()
        };
        assert_close("likelihood", model.log_density(&[1.0]).unwrap(), total, 1e-13);
        assert_gradient("likelihood", &mut model, &[1.0]);
        for (k, found) in derived(&mut model, &[1.0]).into_iter().enumerate() {
            assert_close("smoothed", found, chance(&|path| path[k / states] == k % states), 1e-11);
        }
        let drawn = resting_at(&model, &[1.0], 20_000).posterior_predictive(&model).unwrap();
        for t in 0..4 {
            let (found, expected) = (
                drawn.probability(|z| z[t] == z[t + 1]).unwrap().value,
                chance(&|z| z[t] == z[t + 1]),
            );
            assert!(
                (found - expected).abs()
                    < 4.0 * (expected * (1.0 - expected).abs() / 2e4).sqrt() + 1e-9,
                "{found} for {expected}"
            );
        }
    }
}

#[test]
fn a_long_hidden_chain_has_its_gradient() {
    for states in [2, 3, 5] {
        let mut model = build(|m| {
            let (first, moves) = (
                m.param("first", dirichlet(vec![2.0; states])),
                m.params("moves", states, dirichlet(vec![2.0; states])),
            );
            let y = m.data(Vec::from_iter((0..400).map(|t| 4.0 * f64::from(t * t).sin())));
            let chances = m.hidden_markov(
                "z",
                first,
                moves,
                m.log_density(
                    y.reshape((400, 1)),
                    normal(m.params("means", states, normal(0.0, 3.0)), 0.7),
                ),
            );
            m.observe("seen", 1, bernoulli(chances.at(7).at(0)));
        });
        let position =
            Vec::from_iter((0..model.parameters().dimension()).map(|k| (k as f64).cos()));
        assert_gradient("chain", &mut model, &position);
    }
}

proptest::proptest! {
    #![proptest_config(cases(12))]

    #[test]
    fn moves_that_follow_a_covariate_have_their_gradient(
        states in 2..5_usize,
        position in proptest::collection::vec(-2.0..2.0, 36),
    ) {
        let x = Vec::from_iter((0..30).map(|t| f64::from(t).cos()));
        let mut model = build(|m| {
            let [base, slope] = ["base", "slope"].map(|name| m.params(name, (states, states), flat()));
            let row = |i: usize| Vec::from_iter((0..states).map(|j| base.at(i).at(j) + slope.at(i).at(j) * &x));
            let moves = m.step_matrices(&Vec::from_iter((0..states).map(row))).softmax();
            let y = (3.0 * m.data(&x)).sin().reshape((30, 1));
            let emissions = m.log_density(y, normal(m.params("means", states, flat()), 0.7));
            let chances = m.hidden_markov("z", vec![1.0 / states as f64; states], moves, emissions);
            m.observe("seen", 1, bernoulli(chances.at(7).at(0)));
        });
        let dimension = model.parameters().dimension();
        assert_gradient("moves", &mut model, &position[..dimension]);
    }
}

#[test]
fn a_chain_from_the_prior_follows_the_matrix_of_each_step() {
    let model = build(|m| {
        let swap = m.data([1, 0, 1, 1, 0]);
        let moves = m.step_matrices(&[[1.0 - swap, swap], [swap, 1.0 - swap]]);
        m.hidden_markov("z", [1, 0], moves, m.params("emissions", (5, 2), normal(0.0, 9.0)));
    });
    let prior = Chain::prior_predictive(&model, 20, 1).unwrap().select(["z"]).unwrap();
    assert_eq!(prior.eap().values(), [0.0, 0.0, 1.0, 0.0, 0.0]);
}

const STEPS: usize = 5;
const PAIRS: [[Option<f64>; 2]; STEPS] = [
    [Some(0.3), Some(-1.0)],
    [None, Some(0.4)],
    [None, None],
    [Some(1.2), Some(0.1)],
    [None, None],
];

/// A mean, and loadings on all the standard normal inputs.
type Linear = (f64, RowDVector<f64>);

/// A state space for [`PAIRS`], with two shocks.
struct Dense {
    size: usize,
    spread: f64,
    /// The transition, shocks, design, noise and input, each once or stacked for all steps.
    parts: [DMatrix<f64>; 5],
}

impl Dense {
    /// Each bit of `varying` says whether a part changes with the step.
    fn new(size: usize, spread: f64, varying: usize) -> Self {
        let shapes = [(size, size), (size, 2), (2, size), (1, 2), (1, size)];
        let mut parts = std::array::from_fn(|k| {
            let count = if varying >> k & 1 == 1 { STEPS } else { 1 };
            let entry = |i: usize, j: usize| 0.8 * ((k + 1 + 3 * i + j * j) as f64).sin();
            DMatrix::from_fn(count * shapes[k].0, shapes[k].1, entry)
        });
        parts[3] = parts[3].map(|x| 0.3 + x.abs());
        Self { size, spread, parts }
    }

    fn point(&self) -> Vec<f64> {
        let parts = self.parts.iter().flat_map(|part| part.transpose().as_slice().to_vec());
        parts.chain([0.5, self.spread, 0.2]).collect()
    }

    /// Its prior is narrow about the [`point`](Self::point).
    fn model(&self, width: f64) -> Model {
        build(|m| {
            let all = m.param("all", normal(self.point(), width));
            let mut end = 0;
            let [t, r, z, noise, input] = self.parts.each_ref().map(|part| {
                end += part.len();
                all.slice(end - part.len()..end).reshape(part.shape())
            });
            let space = StateSpace::new((all.at(end), all.at(end + 1)), t, r, z, noise);
            m.state_space("y", PAIRS, space.input(input).offset(all.at(end + 2)));
        })
    }

    /// All states, and all data.
    fn written_out(&self) -> (Vec<Linear>, Vec<Linear>) {
        let size = self.size;
        let mut mean = DVector::repeat(size, 0.5);
        let mut loadings = DMatrix::<f64>::identity(size, size + 4 * STEPS) * self.spread;
        let (mut states, mut data) = (Vec::new(), Vec::new());
        for step in 0..STEPS {
            let [t, r, z, noise, input] = [(0, size), (1, size), (2, 2), (3, 1), (4, 1)]
                .map(|(k, rows)| self.parts[k].rows(step * rows % self.parts[k].nrows(), rows));
            if step > 0 {
                (mean, loadings) = (t * mean + input.transpose(), t * loadings);
                loadings.columns_mut(size + 4 * step + 2, 2).copy_from(&r);
            }
            states.extend((0..size).map(|k| (mean[k], loadings.row(k).into_owned())));
            for series in 0..2 {
                let mut own = z.row(series) * &loadings;
                own[size + 4 * step + series] = noise[series];
                data.push(((z.row(series) * &mean)[0] + 0.2, own));
            }
        }
        (states, data)
    }

    /// The loadings of the data that are there, and how far those are from their means.
    fn seen(&self) -> (DMatrix<f64>, DVector<f64>) {
        let pairs = self.written_out().1.into_iter().zip(PAIRS.concat());
        let (rows, gaps): (Vec<_>, _) =
            pairs.filter_map(|((mean, own), y)| Some((own, y? - mean))).unzip();
        (DMatrix::from_rows(&rows), DVector::from_vec(gaps))
    }
}

#[test]
fn a_state_space_matches_its_dense_normal_whichever_parts_vary() {
    for size in 1..=3 {
        for (varying, spread) in (0..32).flat_map(|varying| [(varying, 1.5), (varying, 300.0)]) {
            let dense = Dense::new(size, spread, varying);
            let (mut model, point, (seen, gap)) = (dense.model(1.0), dense.point(), dense.seen());
            let label = format!("size {size}, parts {varying:05b}, spread {spread}");
            assert_gradient(&label, &mut model, &point);
            let factor = (&seen * seen.transpose()).cholesky().unwrap();
            let constant = (5 + point.len()) as f64 * std::f64::consts::TAU.ln();
            let expected =
                -0.5 * (gap.dot(&factor.solve(&gap)) + factor.ln_determinant() + constant);
            // The dense covariance is rounded at the square of the spread.
            assert_close(
                &label,
                model.log_density(&point).unwrap(),
                expected,
                1e-13 * spread * spread,
            );
        }
    }
}

#[test]
fn states_and_forecasts_match_the_dense_normal() {
    for (size, varying) in (1..=3).flat_map(|size| [(size, 0), (size, 31)]) {
        let dense = Dense::new(size, 1.5, varying);
        let (model, (states, data), (seen, gap)) =
            (dense.model(1e-9), dense.written_out(), dense.seen());
        let factor = (&seen * seen.transpose()).cholesky().unwrap();
        let posterior =
            resting_at(&model, &dense.point(), 10_000).posterior_predictive(&model).unwrap();
        let prior = Chain::prior_predictive(&model, 10_000, 1).unwrap();
        let name = |k: usize| match size {
            1 => format!("y_state[{k}]"),
            _ => format!("y_state[{},{}]", k / size, k % size),
        };
        let forecast = ("y[4,1]".to_owned(), data[9].clone());
        for (name, (mean, own)) in (0..).map(name).zip(states).chain([forecast]) {
            let shared = &seen * own.transpose();
            let shift = shared.dot(&factor.solve(&gap));
            let explained = shared.dot(&factor.solve(&shared));
            for (drawn, shift, explained) in [(&posterior, shift, explained), (&prior, 0.0, 0.0)] {
                let drawn = drawn.select([&*name]).unwrap();
                assert_mean(&drawn, &name, mean + shift);
                let sd = (own.norm_squared() - explained).sqrt();
                assert!((drawn.sd()[&*name] / sd - 1.0).abs() < 4.0 / 2e4f64.sqrt(), "{name}");
            }
        }
    }
}

#[test]
fn uneven_gaps_are_even_steps_without_data() {
    let (y, gaps) = ([0.3, 1.1, -0.4, 0.9], [0.0, 1.0, 3.0, 2.0]);
    let even = [Some(0.3), Some(1.1), None, None, Some(-0.4), None, Some(0.9)];
    let mut level = build(|m| {
        let shocks = m.param("step", flat()) * m.data(gaps).sqrt();
        m.state_space(
            "y",
            y,
            StateSpace::new((0.0, 2.0), [1.0; 4], shocks, [1.0; 4], [0.5; 4])
                .input(0.1 * m.data(gaps)),
        );
    });
    let mut twins = build(|m| {
        let shocks = m.param("step", flat()) * m.data(gaps).sqrt().reshape((4, 1)) * [0.6, 0.8];
        let space =
            StateSpace::new((0.0, [1.2, 1.6]), [[1, 0], [0, 1]], shocks.reshape(8), [1, 1], 0.5);
        m.state_space("y", y, space.offset([0.0, 0.1, 0.4, 0.6]));
    });
    let mut padded = build(|m| {
        m.state_space(
            "y",
            even,
            StateSpace::new((0.0, 2.0), 1.0, m.param("step", flat()), 1.0, 0.5).input(0.1),
        );
    });
    let (value, gradient) = value_and_gradient(&mut padded, &[0.7]);
    for model in [&mut level, &mut twins] {
        let (found, slopes) = value_and_gradient(model, &[0.7]);
        assert_close("likelihood", found, value, 1e-13);
        assert_close("slope", slopes[0], gradient[0], 1e-12);
    }
}

/// A state space whose last parameter is its first standard deviation, and a point for the others.
/// The number is that of the directions of the first state that the data see.
fn vague_spaces() -> Vec<(&'static str, Model, Vec<f64>, f64)> {
    let level = |t: u32| 3.0 + 0.02 * f64::from(t) + 0.1 * f64::from(t * t).sin();
    let y = Vec::from_iter((0..40).map(|t| (![0, 1, 3, 20].contains(&t)).then(|| level(t))));
    let pairs = Vec::from_iter((0..40).map(|t| [Some(level(t)), (t > 4).then(|| level(t + 50))]));
    let space = |transition: Vec<Vec<f64>>, design: Vec<f64>, noise: f64| {
        build(|m| {
            let [shock, scale, memory, loading] =
                ["shock", "scale", "memory", "loading"].map(|name| m.param(name, flat()));
            let first = (1.0, m.param("first", flat()));
            let space = StateSpace::new(
                first,
                memory * &transition,
                shock,
                loading * &design,
                scale * noise,
            );
            m.state_space("y", &y, space);
        })
    };
    let trend = || vec![vec![1.0, 1.0], vec![0.0, 1.0]];
    let seasons = vec![
        vec![1.0, 0.0, 0.0, 0.0],
        vec![0.0, -1.0, -1.0, -1.0],
        vec![0.0, 1.0, 0.0, 0.0],
        vec![0.0, 0.0, 1.0, 0.0],
    ];
    let twins = vec![vec![1.0, 0.0], vec![0.0, 1.0]];
    let late_series = build(|m| {
        let [shock, scale, memory, loading] =
            ["shock", "scale", "memory", "loading"].map(|name| m.param(name, flat()));
        let first = (0.0, m.param("first", flat()));
        let design = loading * [[0.7, 0.3], [0.2, -1.1]];
        m.state_space("y", &pairs, StateSpace::new(first, memory * &twins, shock, design, scale));
    });
    let point = || vec![0.03, 0.1, 0.99, 1.1];
    vec![
        ("level", space(vec![vec![1.0]], vec![1.0], 1.0), point(), 1.0),
        ("trend", space(trend(), vec![1.0, 0.0], 1.0), point(), 2.0),
        ("trend without noise", space(trend(), vec![1.0, 0.0], 0.0), point(), 2.0),
        ("seasons", space(seasons, vec![1.0, 1.0, 0.0, 0.0], 1.0), point(), 4.0),
        ("levels seen as one", space(twins.clone(), vec![0.7, 0.3], 1.0), point(), 1.0),
        ("a series that starts late", late_series, point(), 2.0),
    ]
}

#[test]
fn a_vague_first_state_changes_only_the_constant() {
    for (label, mut model, point, seen) in vague_spaces() {
        let at = |first: f64| [&point[..], &[first]].concat();
        assert_gradient(label, &mut model, &at(0.5));
        assert_gradient(label, &mut model, &at(1e5));
        let (value, gradient) = value_and_gradient(&mut model, &at(1e5));
        for first in [3e5, 1e7, 1e12, 1e30, 1e250] {
            let label = format!("{label} from {first:e}");
            let (found, slopes) = value_and_gradient(&mut model, &at(first));
            assert_close(&label, found + seen * (first / 1e5).ln(), value, 1e-8);
            for k in 0..point.len() {
                assert_close(&label, slopes[k], gradient[k], 1e-7);
            }
            assert_close(&label, slopes[point.len()] * first, -seen, 1e-8);
        }
    }
}

#[test]
fn states_are_drawn_alike_however_vague_the_first() {
    for (label, model, point, _) in vague_spaces() {
        let draw = |first: f64| {
            let chain = resting_at(&model, &[&point[..], &[first]].concat(), 1000);
            chain.posterior_predictive(&model).unwrap()
        };
        // Levels that are only seen as a sum stay vague, and their sum is rounded at their size.
        let is_seen = label != "levels seen as one";
        let (usual, vague) = (draw(1000.0), draw(if is_seen { 1e100 } else { 1e10 }));
        let (means, sds) = ([usual.eap(), vague.eap()], [usual.sd(), vague.sd()]);
        for name in usual.names().iter().filter(|name| is_seen || name.starts_with("y[")) {
            let sd = sds[0][&**name];
            let error = sd * (2.0_f64 / 1000.0).sqrt() + 1e-9;
            assert!((means[0][&**name] - means[1][&**name]).abs() < 4.5 * error, "{label}: {name}");
            assert!((sds[1][&**name] - sd).abs() < 4.5 * error / 2_f64.sqrt(), "{label}: {name}");
        }
    }
}

#[test]
fn the_states_of_an_explosive_series_stay_by_its_data() {
    let model = build(|m| {
        let space = StateSpace::new((0.0, 1.0), m.param("growth", flat()), 1.0, 1.0, 0.01);
        m.state_space("y", vec![1.0; 300], space);
    });
    let drawn = resting_at(&model, &[1.5], 400).posterior_predictive(&model).unwrap();
    assert!((drawn.sd()["y_state[299]"] / 0.01 - 1.0).abs() < 4.0 / 800_f64.sqrt());
}

#[test]
fn a_level_has_one_posterior_however_vague_its_start() {
    let mut level = 0.0;
    let y = Vec::from_iter((0..200).map(|t| {
        level += 0.04 * f64::from(t * t).sin();
        level + 0.14 * f64::from(3 * t * t + 1).cos()
    }));
    let model = |first: f64| {
        build(|m| {
            let [step, noise] = ["step", "noise"].map(|name| m.param(name, half_normal(1.0)));
            m.state_space("y", &y, StateSpace::new((0.0, first), 1.0, step, 1.0, noise));
        })
    };
    let usual = map_estimate(&model(100.0)).unwrap();
    for first in [3e5, 1e6, 1e7, 1e40] {
        let vague = map_estimate(&model(first)).unwrap();
        assert_close("step", vague["step"], usual["step"], 1e-5);
        assert_close("noise", vague["noise"], usual["noise"], 1e-5);
    }
    let [usual, vague] =
        [100.0, 1e7].map(|first| sample(&model(first)).seed(1).run().unwrap().summary());
    for name in ["step", "noise"] {
        let error = usual[name].mcse_mean.unwrap().hypot(vague[name].mcse_mean.unwrap());
        assert!((usual[name].mean - vague[name].mean).abs() < 4.0 * error, "{name}");
    }
}

#[test]
fn the_prior_predictive_of_a_state_space_ignores_the_data() {
    let model = build(|m| {
        m.state_space(
            "y",
            [50.0, 50.0],
            StateSpace::new((0.0, 1.0), 1.0, m.param("step", half_normal(1.0)), 1.0, 0.1),
        )
    });
    let prior = Chain::prior_predictive(&model, 4000, 1).unwrap();
    assert_mean(&prior, "y[1]", 0.0);
    assert!(prior.correlation("y[1]", "y_state[1]").unwrap() > 0.99);
}

#[test]
fn bad_hidden_states_are_refused() {
    let chain = |words, first: &[f64], moves: [[f64; 2]; 2]| {
        assert_refused(words, |m| {
            _ = m.hidden_markov("z", first, moves, m.params("e", (3, 2), flat()))
        })
    };
    chain("a row of the transition matrix is [0.5, 0.6]", &[0.5, 0.5], [[0.5, 0.5], [0.5, 0.6]]);
    chain("the first distribution is [0.5, 0.6]", &[0.5, 0.6], [[0.5; 2]; 2]);
    chain("k × k", &[1.0], [[0.5; 2]; 2]);
    assert_refused("or 6 × 2 transitions", |m| {
        _ = m.hidden_markov("z", [0.5; 2], [[0.5; 2]; 4], m.params("e", (3, 2), flat()))
    });
    assert_refused("vectors of length 2", |m| {
        _ = m.step_matrices(&[[m.data([1, 2]), m.data([1])]])
    });
    assert_refused("uneven rows", |m| _ = m.step_matrices(&[vec![m.data(1)], vec![]]));
    assert_refused("end to end in one vector", |m| {
        m.state_space(
            "y",
            [1.0; 3],
            StateSpace::new((0.0, 1.0), [[1, 1], [0, 1]], [[1, 1]; 3], [1, 0], 1.0),
        )
    });
    assert_refused("or a vector of length 3 for one at each step", |m| {
        m.state_space("y", [1.0; 3], StateSpace::new((0.0, 1.0), [0.5, 0.5], 1.0, 1.0, 1.0))
    });
    let space = |words, y: &[f64], design: &[f64], noise: f64| {
        assert_refused(words, |m| {
            m.state_space(
                "y",
                y,
                StateSpace::new(
                    (0.0, 1.0),
                    [[1, 1], [0, 1]],
                    m.param("s", half_flat()),
                    design,
                    noise,
                ),
            )
        });
    };
    space("the noise of a state space is -1.0", &[1.0], &[1.0, 0.0], -1.0);
    space("the design of a state space is a vector of length 3", &[1.0], &[1.0; 3], 1.0);
    space("finite numbers", &[INFINITY], &[1.0, 0.0], 1.0);
    space("length 0", &[], &[1.0, 0.0], 1.0);
}
