//! The MAP estimate of a hierarchy, whose joint mode is infinite or misleading.

use approx::assert_abs_diff_eq;
use ergodic::prelude::*;

use crate::{assert_refused, normals};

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
fn a_model_whose_effects_are_positive_is_refused() {
    let y = Vec::from_iter(normals(40, 1).iter().map(|x| 1.5 * x));
    let model = |is_positive: bool| {
        Model::build(|m| {
            let tau = m.param("tau", log_normal(1.0, 1.0));
            let each = |k| m.param(&format!("z{k}"), normal(0.0, 1.0));
            let z = match is_positive {
                true => m.params("z", 40, half_normal(1.0)),
                false => m.stack(&Vec::from_iter((0..40).map(each))),
            };
            m.observe("y", &y, normal(tau * z, 1.0));
        })
        .unwrap()
    };
    assert_refused(map_estimate(&model(true)), "hierarchy");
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

#[test]
fn scaled_coefficients_too_dense_to_integrate_out_are_refused() {
    let x = Vec::from_iter(normals(200_000, 1).chunks(100).map(<[f64]>::to_vec));
    let model = Model::build(|m| {
        let b = m.param("tau", half_normal(1.0)) * m.params("z", 100, normal(0.0, 1.0));
        m.observe("y", normals(2000, 2), normal(m.data(&x).dot(b), 1.0));
    });
    assert_refused(map_estimate(&model.unwrap()), "hierarchy");
}

#[test]
fn a_hierarchy_has_its_effects_integrated_out_however_it_is_spelt() {
    let y = Vec::from_iter((0..40).map(|k| 2.0 * f64::from(k * k).sin()));
    let variance = y.iter().map(|y| y * y).sum::<f64>() / 40.0;
    let model = |is_centred: bool, is_count: bool| {
        Model::build(|m| {
            let tau = m.param("tau", half_flat());
            let effects = if is_centred {
                m.params("u", 40, normal(0.0, tau))
            } else {
                tau * m.params("u", 40, normal(0.0, 1.0))
            };
            match is_count {
                true => m.observe(
                    "y",
                    Vec::from_iter(y.iter().map(|y| (y + 3.0).exp().round())),
                    poisson_log(effects + 3.0),
                ),
                false => m.observe("y", &y, normal(effects, 1.0)),
            }
        })
        .unwrap()
    };
    for is_centred in [true, false] {
        let map = map_estimate(&model(is_centred, false)).unwrap();
        assert!((map["tau"] - (variance - 1.0).sqrt()).abs() < 1e-4, "{map}");
        assert!(map.to_string().ends_with("(integrated out: u)"));
    }
    let [centred, other] =
        [true, false].map(|is_centred| map_estimate(&model(is_centred, true)).unwrap()["tau"]);
    assert!(
        (centred - other).abs() < 1e-3 && (centred / variance.sqrt() - 1.0).abs() < 0.1,
        "{centred} and {other}"
    );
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
fn a_small_or_gamma_hierarchy_never_gets_its_joint_mode() {
    let rates = Model::build(|m| {
        let shape = m.param("shape", exponential(0.1));
        m.observe(
            "y",
            [2, 9, 4, 15, 6, 3, 11, 7],
            poisson(m.params("rate", 8, gamma(shape, shape / 7.0))),
        );
    });
    assert!(
        map_estimate(&rates.unwrap())
            .unwrap_err()
            .to_string()
            .contains("`rate` cannot be integrated out")
    );
    // The marginal is highest where v = 1 + tau² has v² / 50 + v = 9.
    let expected = (1075f64.sqrt() - 26.0).sqrt();
    for is_centred in [true, false] {
        let pair = Model::build(|m| {
            let tau = m.param("tau", half_normal(5.0));
            let theta = if is_centred {
                m.params("theta", 2, normal(0.0, tau))
            } else {
                tau * m.params("z", 2, normal(0.0, 1.0))
            };
            m.observe("y", [-3.0, 3.0], normal(theta, 1.0));
        });
        assert!((map_estimate(&pair.unwrap()).unwrap()["tau"] - expected).abs() < 1e-4);
    }
}

#[test]
fn a_regression_is_no_hierarchy_however_its_noise_is_scaled() {
    let (x, y) = ([0.0, 1.0, 2.0, 3.0, 4.0, 5.0], [0.3, 0.8, 2.6, 2.7, 4.9, 5.2]);
    for is_by_hand in [false, true] {
        let model = Model::build(|m| {
            let (b, s) = (m.params("b", 3, normal(0.0, 5.0)), m.param("s", half_normal(2.0)));
            let mean = b.at(0) + b.at(1) * x + b.at(2) * x.map(|x| x * x);
            match is_by_hand {
                true => m.add_log_likelihood("y", -0.5 * ((mean - y) / s).powi(2) - s.ln()),
                false => m.observe("y", y, ergodic::prelude::logistic(mean, s)),
            }
        });
        assert!(map_estimate(&model.unwrap()).unwrap().integrated_out.is_empty());
    }
}
