//! Simulated values stay in their support, and a calibration says which fits it lost.

use ergodic::model::distribution::Distribution;
use ergodic::run::calibrate;

use super::*;

#[test]
fn extreme_draws_can_be_observed_again() {
    const TINY: f64 = 5e-324;
    let families: [fn() -> Distribution<'static>; 22] = [
        || gamma(1e-3, 1.0),
        || gamma(TINY, 1.0),
        || gamma(2.0, 1e-308),
        || inverse_gamma(1e-3, 1.0),
        || log_normal(0.0, 1e3),
        || weibull(1e-3, 1.0),
        || exponential(1e-308),
        || beta(1e-3, 1e-3),
        || beta(TINY, TINY),
        || beta_binomial(3, TINY, TINY),
        || dirichlet([1e-3; 3]),
        || dirichlet([TINY; 3]),
        || student_t(1e-3, 0.0, 1.0),
        || student_t(TINY, 0.0, 1.0),
        || half_student_t(1e-3, 1.0),
        || normal(0.0, 1e308),
        || poisson_log(800.0),
        || uniform(0.1, 0.1_f64.next_up()),
        || gamma(1e-3, 1.0).truncated(0.0, 1.0),
        || beta(1e-3, 1e-5).truncated(0.5, 1.0),
        || gamma(1e-3, 1.0).censored(0.0, 1.0),
        || mixture([0.5; 2], [gamma(1e-3, 1.0), log_normal(0.0, 1e3)]),
    ];
    for (number, family) in families.into_iter().enumerate() {
        let simulator = build(|m| {
            m.param("unused", normal(0.0, 1.0));
            m.predict("y", 200, family());
        });
        let drawn = Chain::prior_predictive(&simulator, 1, 1).unwrap().eap();
        let y = &drawn.values()[1..];
        let again = Model::build(|m| {
            m.param("unused", normal(0.0, 1.0));
            match y.len() {
                200 => m.observe("y", y, family()),
                _ => m.observe("y", m.data(y).reshape((200, 3)), family()),
            }
        });
        assert!(again.is_ok(), "family {number}: {again:?}");
    }
}

#[test]
fn an_underflow_is_no_zero_of_a_hurdle_and_no_singular_correlation() {
    let model = build(|m| {
        m.param("l", lkj_cholesky(2, 1e-4));
        m.predict("y", 1, gamma(1e-4, 1.0).zero_inflated(0.0));
    });
    let drawn = Chain::prior_predictive(&model, 100, 1).unwrap();
    for name in ["y[0]", "l[1,1]"] {
        assert!(drawn.draws(name).unwrap()[0].iter().all(|&x| x > 0.0), "{name}");
    }
}

fn shapes(y: &[f64], rate: f64) -> ergodic::Result<Model> {
    Model::build(|m| m.observe("y", y, gamma(m.param("shape", exponential(rate)), 1.0)))
}

#[test]
fn a_gamma_of_any_shape_is_calibrated() {
    // At the higher rate, one data set in six has a value below the least `f64`.
    for rate in [1.0, 50.0] {
        let simulator = shapes(&[1.0; 10], rate).unwrap();
        let found = calibrate(&simulator, |y| shapes(y, rate), 200, 1).unwrap();
        assert!(found.passes() && found.refused == 0, "{found}");
        assert_eq!(found.ranks["shape"].len() + found.failures.len(), 200);
        assert!(rate == 1.0 || found.to_string().contains("nearer to a bound"), "{found}");
    }
}

#[test]
fn a_failed_fit_is_named_and_the_others_are_kept() {
    let model = |y: &[f64], sd: f64| {
        Model::build(|m| m.observe("y", y, normal(m.param("mu", normal(0.0, 1.0)), sd)))
    };
    let simulator = model(&[0.0], 1.0).unwrap();
    let found =
        calibrate(&simulator, |y| model(y, if y[0] > 1.0 { -1.0 } else { 1.0 }), 40, 1).unwrap();
    let truths = Chain::prior_predictive(&simulator, 40, 1).unwrap();
    let y = truths.draws("y[0]").unwrap()[0];
    let expected = Vec::from_iter((0..40).filter(|&number| y[number] > 1.0));
    assert_eq!(Vec::from_iter(found.failures.iter().map(|fit| fit.number)), expected);
    assert_eq!(found.ranks["mu"].len(), 40 - expected.len());
    let words = format!("Fit {}: invalid model, at `y`", expected[0]);
    assert!(!found.passes() && found.to_string().contains(&words), "{found}");
}
