//! The MAP estimate of a hierarchy, whose joint mode is infinite or misleading.

use std::f64::consts::PI;

use approx::assert_abs_diff_eq;
use ergodic::model::{Builder, Expr};
use ergodic::prelude::*;

use crate::{assert_refused, normals, uniforms};

/// The same density, with no graph to show what it is.
fn as_closure(model: &Model) -> impl LogDensity + Clone + Send + Sync {
    density_with_gradient(model.parameters().clone(), |x, gradient| {
        model.clone().log_density_with_gradient(x, gradient).unwrap().unwrap()
    })
}

/// Five rows in each group, whose effects have a standard deviation of 1.5.
fn grouped(groups: usize, is_centred: bool, is_count: bool) -> Model {
    let (effects, group) = (normals(groups, 1), Vec::from_iter((0..5 * groups).map(|k| k / 5)));
    let y = group.iter().zip(normals(5 * groups, 2)).map(|(&k, noise)| match is_count {
        true => (1.0 + 1.5 * effects[k] + 0.2 * noise).exp().round(),
        false => 1.0 + 1.5 * effects[k] + noise,
    });
    let y = Vec::from_iter(y);
    Model::build(|m| {
        let (mu, tau) = (m.param("mu", normal(0.0, 5.0)), m.param("tau", half_normal(5.0)));
        let theta = match is_centred {
            true => m.params("theta", groups, normal(mu, tau)),
            false => mu + tau * m.params("z", groups, normal(0.0, 1.0)),
        };
        let mean = theta.gather(&group);
        m.observe("y", &y, if is_count { poisson_log(mean) } else { normal(mean, 1.0) });
    })
    .unwrap()
}

#[test]
fn a_hierarchy_in_a_closure_gets_its_joint_mode() {
    let y = Vec::from_iter(normals(60, 1).iter().map(|x| 1.5 * x));
    let model = Model::build(|m| {
        let tau = m.param("tau", half_normal(5.0));
        m.observe("y", &y, normal(tau * m.params("z", 60, normal(0.0, 1.0)), 1.0));
    });
    // With each z at its best, the log density is −Σy² / (2 + 2 tau²) − tau² / 50.
    let squares: f64 = y.iter().map(|y| y * y).sum();
    let expected = (5.0 * squares.sqrt() - 1.0).sqrt();
    let map = map_estimate(&as_closure(&model.unwrap())).unwrap();
    assert_abs_diff_eq!(map["tau"], expected, epsilon = 1e-4);
    assert!(map.integrated_out.is_empty());
}

#[test]
fn a_nearly_separated_logistic_regression_in_a_closure_has_a_mode() {
    let x = Vec::from_iter(normals(400, 1).chunks(8).map(<[f64]>::to_vec));
    let y = Vec::from_iter(x.iter().map(|x| x[0] + x[1] > 0.0));
    let model = Model::build(|m| {
        m.observe("y", &y, bernoulli_logit(m.data(&x).dot(m.params("b", 8, normal(0.0, 10.0)))));
    })
    .unwrap();
    let closure = map_estimate(&as_closure(&model)).unwrap();
    assert_abs_diff_eq!(closure["b[0]"], map_estimate(&model).unwrap()["b[0]"], epsilon = 1e-4);
}

#[test]
fn a_wide_regression_is_no_hierarchy() {
    let model = |rows: usize, columns: usize| {
        let x = Vec::from_iter(normals(rows * columns, 1).chunks(columns).map(<[f64]>::to_vec));
        Model::build(|m| {
            let mean = m.data(&x).dot(m.params("b", columns, flat()));
            m.observe("y", normals(rows, 2), normal(mean, m.param("s", half_flat())));
        })
        .unwrap()
    };
    assert!(map_estimate(&model(30, 27)).is_ok());
    assert!(map_estimate(&as_closure(&model(30, 27))).is_ok());
}

#[test]
fn a_scale_of_zero_is_not_taken_for_a_peak() {
    let model = grouped(20, false, false);
    let draw = |tau: f64| [vec![1.0 + tau, tau], normals(20, 3)].concat();
    let chain = Chain::from_draws(model.parameters().names(), vec![vec![draw(1e-12), draw(2e-12)]]);
    let map = chain.unwrap().map_estimate(&as_closure(&model)).unwrap();
    assert!(map["tau"] > 1.5 && map.on_boundary.is_empty(), "{map}");
}

#[test]
fn a_regression_in_a_closure_keeps_its_mode() {
    let x = Vec::from_iter(normals(1000, 1).chunks(10).map(<[f64]>::to_vec));
    let y = Vec::from_iter(x.iter().zip(normals(100, 2)).map(|(x, noise)| x[0] - x[1] + noise));
    for family in 0..4 {
        let model = Model::build(|m| {
            let mean = m.data(&x).dot(m.params("b", 10, normal(0.0, 5.0)));
            let s = m.param("s", log_normal(0.0, 1.0));
            match family {
                0 => m.observe("y", &y, normal(mean, s)),
                1 => m.observe("y", &y, student_t(4.0, mean, s)),
                2 => m.observe("y", &y, laplace(mean, s)),
                _ => m.observe(
                    "y",
                    Vec::from_iter(y.iter().map(|y| y.exp().round())),
                    poisson_log(mean),
                ),
            }
        })
        .unwrap();
        let [closure, graph] = [map_estimate(&as_closure(&model)), map_estimate(&model)];
        assert_abs_diff_eq!(closure.unwrap()["b[0]"], graph.unwrap()["b[0]"], epsilon = 1e-4);
    }
}

#[test]
fn effects_that_share_only_a_location_keep_their_joint_mode() {
    let model = Model::build(|m| {
        let theta = m.params("theta", 4, normal(m.param("mu", flat()), 1.0));
        m.observe("y", [1.0, 2.0, 4.0, 9.0], normal(theta, 1.0));
    });
    let map = map_estimate(&model.unwrap()).unwrap();
    assert_abs_diff_eq!(map.values.values().iter().sum::<f64>(), 20.0, epsilon = 1e-5);
    assert_abs_diff_eq!(map["theta[3]"], 6.5, epsilon = 1e-6);
}

/// The mode of `tau` where each of `y` is normal with the variance 1 + tau², under a flat prior.
fn scale_of(y: &[f64]) -> f64 {
    (y.iter().map(|y| y * y).sum::<f64>() / y.len() as f64 - 1.0).sqrt()
}

/// Independent normal effects with the spread `tau`, in one of many spellings.
fn spelt<'m>(m: &'m Builder, spelling: usize, tau: Expr<'m>, len: usize) -> Expr<'m> {
    let units = || m.params("z", len, normal(0.0, 1.0));
    let looped = |each: &dyn Fn(&str, f64) -> Expr<'m>| {
        m.stack(&Vec::from_iter((0..len).map(|k| each(&format!("z{k}"), 1.0 + k as f64))))
    };
    let identity = || m.data(vec![1.0; len]).diagonal();
    match spelling {
        0 => m.params("z", len, normal(0.0, tau)),
        1 => tau * units(),
        2 => looped(&|name, _| m.param(name, normal(0.0, tau))),
        3 => looped(&|name, _| tau * m.param(name, normal(0.0, 1.0))),
        4 => tau * looped(&|name, _| m.param(name, normal(0.0, 1.0))),
        5 => looped(&|name, width| tau / width * m.param(name, normal(0.0, width))),
        6 => units() / (1.0 / tau.square()).sqrt(),
        7 => (tau * identity()).dot(units()),
        8 => m.param("z", multivariate_normal(vec![0.0; len], tau.square() * identity())),
        9 => {
            let walk = m.param("z", gaussian_walk(len + 1, normal(0.0, 1.0), tau));
            walk.gather(Vec::from_iter(1..=len)) - walk.gather(Vec::from_iter(0..len))
        }
        10 => {
            let z = m.params("z", len, flat());
            m.add_log_prior("pool", -0.5 * z.square().sum() / tau.square() - len as f64 * tau.ln());
            z
        }
        11 => {
            let z = m.params("z", len, flat());
            m.add_log_prior("pool", m.log_density(z, normal(0.0, tau)));
            z
        }
        _ => m.params("z", len, log_normal(0.0, tau)).ln(),
    }
}

const SPELLINGS: usize = 13;

#[test]
fn every_spelling_of_normal_effects_gives_the_exact_mode() {
    for len in [2, 30] {
        let y = Vec::from_iter((1..=len).map(|k| 3.0 * f64::from(k * k).sin()));
        for spelling in 0..SPELLINGS {
            for is_bounded in [false, true] {
                let model = Model::build(|m| {
                    let prior = if is_bounded { uniform(0.0, 20.0) } else { half_flat() };
                    let effects = spelt(m, spelling, m.param("tau", prior), y.len());
                    m.observe("y", &y, normal(effects, 1.0));
                });
                let map = map_estimate(&model.unwrap()).unwrap();
                assert!((map["tau"] - scale_of(&y)).abs() < 1e-4, "{spelling}: {map}");
                assert!(map.to_string().contains("(integrated out: z"), "{spelling}: {map}");
            }
        }
    }
}

#[test]
fn every_spelling_of_the_effects_of_counts_gives_one_mode() {
    let y = Vec::from_iter(normals(30, 1).iter().map(|x| x.exp().round()));
    let modes = Vec::from_iter((0..SPELLINGS).map(|spelling| {
        let model = Model::build(|m| {
            let effects = spelt(m, spelling, m.param("tau", half_normal(2.0)), y.len());
            m.observe("y", &y, poisson_log(effects));
        });
        map_estimate(&model.unwrap()).unwrap()["tau"]
    }));
    // The posterior sd is 0.2, and each mode has a standard error of a twentieth of that.
    assert!(modes.iter().all(|mode| (mode - modes[0]).abs() < 0.2 * 0.2), "{modes:?}");
}

#[test]
fn a_dense_design_on_many_rows_is_integrated_out() {
    // The columns are orthogonal, so each weight has one estimate with a known error.
    let (rows, columns) = (10_000, 60);
    let wave = |row: usize, k: usize| {
        (PI * (k + 1) as f64 * (row as f64 + 0.5) / rows as f64).cos() * (2.0 / rows as f64).sqrt()
    };
    let x = Vec::from_iter((0..rows).map(|i| Vec::from_iter((0..columns).map(|k| wave(i, k)))));
    let weights = Vec::from_iter(normals(columns, 1).iter().map(|x| 3.0 * x));
    let y =
        Vec::from_iter(x.iter().map(|x| x.iter().zip(&weights).map(|(x, w)| x * w).sum::<f64>()));
    for spelling in [0, 1] {
        let model = Model::build(|m| {
            let b = spelt(m, spelling, m.param("tau", half_flat()), columns);
            m.observe("y", &y, normal(m.data(&x).dot(b), 1.0));
        });
        let map = map_estimate(&model.unwrap()).unwrap();
        assert_abs_diff_eq!(map["tau"], scale_of(&weights), epsilon = 1e-4);
    }
}

#[test]
fn a_frequency_is_found_beside_group_effects() {
    let group = Vec::from_iter((0..200).map(|k| k / 2));
    let times = Vec::from_iter(uniforms(200).iter().map(|u| 40.0 * u));
    let (effects, noise) = (normals(100, 1), normals(200, 2));
    let value = |k: usize| (2.1 * times[k]).sin() + 0.5 * (effects[k / 2] + noise[k]);
    let model = Model::build(|m| {
        let phase = m.param("w", uniform(0.1, 3.0)) * &times;
        let [a, b] = ["a", "b"].map(|name| m.param(name, normal(0.0, 2.0)));
        let u = m.params("u", 100, normal(0.0, m.param("tau", half_normal(1.0))));
        let mean = u.gather(&group) + a * phase.cos() + b * phase.sin();
        m.observe("y", Vec::from_iter((0..200).map(value)), normal(mean, 0.5));
    });
    assert_abs_diff_eq!(map_estimate(&model.unwrap()).unwrap()["w"], 2.1, epsilon = 0.02);
}

#[test]
fn a_curve_is_no_hierarchy_though_its_parameters_multiply_one_another() {
    let t = [0.5, 1.0, 2.0, 3.0, 5.0, 8.0, 12.0, 16.0];
    let y = [2.1, 3.2, 3.9, 3.6, 2.7, 1.5, 0.7, 0.3];
    for curve in 0..6 {
        let model = Model::build(|m| {
            let [a, b, c] = ["a", "b", "c"].map(|name| m.param(name, log_normal(0.0, 1.0)));
            let w = m.params("w", 3, normal(0.0, 3.0));
            let wave = |t: f64| w.at(0) * (a * t).cos() + w.at(1) * (a * t).sin();
            let mean = match curve {
                0 => 5.0 * a / (b * (a - c / b)) * ((-c / b * t).exp() - (-a * t).exp()),
                1 => a * t / (b + t),
                2 => (w.at(0) + w.at(1) * t) * (-a * t).exp(),
                3 => w.at(0) * (a * t).cos() + w.at(1) * (a * t).sin(),
                4 => m.stack(&t.map(wave)),
                _ => w.at(0) * w.at(1) * t + w.at(2),
            };
            m.observe("y", y, normal(mean, m.param("s", log_normal(0.0, 0.5))));
        });
        assert!(map_estimate(&model.unwrap()).unwrap().integrated_out.is_empty(), "{curve}");
    }
}

#[test]
fn a_regression_is_no_hierarchy_though_its_shape_multiplies_its_predictor() {
    let x = Vec::from_iter(normals(160, 1).chunks(4).map(<[f64]>::to_vec));
    let y = Vec::from_iter(normals(40, 2).iter().map(|x| x.exp().ceil()));
    for family in 0..3 {
        let model = Model::build(|m| {
            let mean = m.data(&x).dot(m.params("b", 4, normal(0.0, 2.0))).exp();
            let shape = m.param("shape", log_normal(0.0, 1.0));
            let distribution = match family {
                0 => gamma(shape, shape / mean),
                1 => weibull(shape, mean),
                _ => negative_binomial(mean, shape),
            };
            m.observe("y", &y, distribution);
        });
        assert!(map_estimate(&model.unwrap()).unwrap().integrated_out.is_empty(), "{family}");
    }
}

#[test]
fn a_hierarchy_that_cannot_be_integrated_out_is_refused() {
    let scales = Model::build(|m| {
        let z = m.params("z", 60, normal(0.0, m.params("scale", 60, half_normal(1.0))));
        m.observe("y", normals(60, 1), normal(z, 1.0));
    });
    assert_refused(map_estimate(&scales.unwrap()), "60 hyperparameters");

    let counts = Model::build(|m| {
        let z =
            m.params("z", 2, normal(m.param("k", poisson(2.0)), m.param("s", half_normal(1.0))));
        m.observe("y", [1.0, 3.0], normal(z, 1.0));
    })
    .unwrap();
    let chain = Chain::from_draws(counts.parameters().names(), vec![vec![vec![1.0; 4]]]).unwrap();
    assert_refused(chain.map_estimate(&counts), "a hierarchy with the integer `k`");
}

#[test]
fn a_chain_gives_a_hierarchy_the_same_mode_or_flags_its_own() {
    let y = Vec::from_iter(normals(60, 1).iter().map(|x| 1.5 * x));
    let model = Model::build(|m| {
        let tau = m.param("tau", half_normal(5.0));
        m.observe("y", &y, normal(tau * m.params("z", 60, normal(0.0, 1.0)), 1.0));
    })
    .unwrap();
    let chain = sample(&model).seed(1).run().unwrap();
    let map = chain.map_estimate(&model).unwrap();
    assert_abs_diff_eq!(map["tau"], map_estimate(&model).unwrap()["tau"], epsilon = 1e-4);
    assert!(map.integrated_out == ["z"] && map.atypical.is_empty(), "{map}");

    let joint = chain.map_estimate(&as_closure(&model)).unwrap();
    assert!(
        joint["tau"] > 4.0
            && joint.atypical == ["tau"]
            && joint.to_string().contains("poor estimate"),
        "{joint}"
    );
}

#[test]
fn a_regression_is_no_hierarchy_however_its_noise_is_scaled() {
    let (x, y) = ([0.0, 1.0, 2.0, 3.0, 4.0, 5.0], [0.3, 0.8, 2.6, 2.7, 4.9, 5.2]);
    for spelling in 0..5 {
        let model = Model::build(|m| {
            let (b, s) = (m.params("b", 3, normal(0.0, 5.0)), m.param("s", half_normal(2.0)));
            let mean = b.at(0) + b.at(1) * x + b.at(2) * x.map(|x| x * x);
            let gap = m.data(y) - b.at(0) - b.at(1) * x - b.at(2) * x.map(|x| x * x);
            match spelling {
                0 => m.add_log_likelihood("y", -0.5 * ((mean - y) / s).powi(2) - s.ln()),
                1 => m.add_log_likelihood("y", -0.5 * (gap / s).powi(2) - s.ln()),
                2 => m.add_log_likelihood("y", m.log_density(y, normal(mean, s))),
                3 => m.add_log_likelihood("y", m.log_density(y, student_t(4.0, mean, s))),
                _ => m.observe("y", y, ergodic::prelude::logistic(mean, s)),
            }
        });
        assert!(map_estimate(&model.unwrap()).unwrap().integrated_out.is_empty(), "{spelling}");
    }
}

#[test]
fn effects_that_could_fit_every_row_leave_the_noise_its_marginal_mode() {
    let y = Vec::from_iter(normals(40, 1).iter().map(|x| 1.4 * x));
    // Each y has the variance 1 + noise², and the prior is flat.
    let expected = (y.iter().map(|y| y * y).sum::<f64>() / 40.0 - 1.0).sqrt();
    for is_loop in [false, true] {
        let model = Model::build(|m| {
            let noise = m.param("noise", half_flat());
            if is_loop {
                for (k, &y) in y.iter().enumerate() {
                    m.observe(
                        &format!("y{k}"),
                        y,
                        normal(m.param(&format!("z{k}"), normal(0.0, 1.0)), noise),
                    );
                }
            } else {
                m.observe("y", &y, normal(m.params("z", 40, normal(0.0, 1.0)), noise));
            }
        });
        assert_abs_diff_eq!(
            map_estimate(&model.unwrap()).unwrap()["noise"],
            expected,
            epsilon = 1e-3
        );
    }
}

#[test]
fn effects_are_found_under_an_offset_or_a_transform() {
    const COUNT: usize = 60;
    let offsets = normals(COUNT, 2);
    let y = Vec::from_iter(normals(COUNT, 1).iter().map(|x| 1.8 * x));
    // Each effect is standard normal, so each y has the variance 1 + tau², and the prior is flat.
    let variance = y.iter().map(|y| y * y).sum::<f64>() / COUNT as f64;
    let expected = (variance - 1.0).sqrt();
    let sd = variance / expected / (2.0 * COUNT as f64).sqrt();
    for spelling in 0..3 {
        let model = Model::build(|m| {
            let effects = match spelling {
                0 => m.params("z", COUNT, normal(5.0, 1.0)) - 5.0,
                1 => m.params("z", COUNT, normal(&offsets, 1.0)) - &offsets,
                _ => m.params("z", COUNT, log_normal(0.0, 1.0)).ln(),
            };
            m.observe("y", &y, normal(m.param("tau", half_flat()) * effects, 1.0));
        });
        let map = map_estimate(&model.unwrap()).unwrap();
        assert_eq!(map.integrated_out, ["z"], "{spelling}");
        assert_abs_diff_eq!(map["tau"], expected, epsilon = sd / 3.0);
    }

    let items = Model::build(|m| {
        let people = Vec::from_iter((0..3 * COUNT).map(|row| row / 3));
        let gaps = m.params("skill", COUNT, normal(0.0, 1.0)).gather(&people)
            - [-1.0, 0.0, 1.0].repeat(COUNT);
        let answers = Vec::from_iter(
            (0..3 * COUNT).map(|row| y[row / 3] + offsets[row % 59] > row as f64 % 3.0 - 1.0),
        );
        m.observe("y", answers, bernoulli_logit(m.param("slope", half_normal(3.0)) * gaps));
    });
    assert_eq!(map_estimate(&items.unwrap()).unwrap().integrated_out, ["skill"]);
}
