//! Errors and warnings name causes that fit the target, and figures that are true.

use std::sync::atomic::{AtomicUsize, Ordering};

use ergodic::Error;
use ergodic::chain::Warning;
use ergodic::prelude::*;

use crate::assert_error;

/// Only the sum of two parameters is known, and their priors are all but flat.
fn ridge(is_proper: bool) -> Model {
    let prior = || if is_proper { normal(0.0, 1e9) } else { flat() };
    let model = Model::build(|m| {
        m.observe("y", [0.1, 0.4], normal(m.param("a", prior()) + m.param("b", prior()), 0.001));
    });
    model.unwrap()
}

#[test]
fn proper_priors_are_never_called_improper() {
    let messages = |model: &Model| {
        let short_steps = RandomWalk::new().step_size(0.001).on(model).warmup(0).max_draws(10_000);
        [sample(model).max_draws(2000), short_steps].map(|run| match run.seed(1).run() {
            Ok(chain) => chain.summary().to_string(),
            Err(error) => error.to_string(),
        })
    };
    for message in messages(&ridge(false)) {
        assert!(message.contains("improper"), "{message}");
    }
    for message in messages(&ridge(true)) {
        assert!(!message.contains("proper"), "{message}");
    }
}

#[test]
fn only_a_model_with_an_ode_is_told_of_its_solver() {
    let warnings = |has_ode: bool| {
        let model = Model::build(|m| {
            let rate = m.param("rate", normal(0.0, 1.0)).sqrt();
            let level =
                if has_ode { m.ode([1.0], 0.0, [1.0], |_, y| -rate * y).sum() } else { rate };
            m.observe("y", 0.5, normal(level, 1.0));
        });
        Slice::new().on(&model.unwrap()).seed(1).draws(200).run().unwrap().warnings()
    };
    assert!(warnings(true).iter().any(|x| matches!(x, Warning::SolverFailed { .. })));
    let plain = warnings(false);
    assert!(plain.iter().any(|x| matches!(x, Warning::NonFiniteDensity { .. })));
    assert!(plain.iter().all(|x| !x.to_string().contains("ODE")));
}

#[test]
fn a_wrong_sign_and_a_missing_logarithm_are_named() {
    let square = |x: &[f64]| (x[0] - 1.0).powi(2) + x[1] * x[1];
    for seed in 1..=3 {
        let loss = density(2, |x| 0.5 * square(x));
        assert_error!(sample(&loss).seed(seed).run(), Error::Improper { .. }, "change its sign");
        let plain = density(2, |x| (-0.5 * square(x)).exp());
        assert_error!(
            sample(&plain).seed(seed).run(),
            Error::Improper { .. },
            "return its logarithm"
        );
        let flat = density(2, |x| -0.5 * x[0] * x[0]);
        let error = assert_error!(sample(&flat).seed(seed).run(), Error::Improper { .. }, "`x[1]`");
        assert!(!error.to_string().contains("if it is one"), "{error}");
    }
}

#[test]
fn a_start_that_is_refused_is_not_said_to_have_a_finite_density() {
    let calls = AtomicUsize::new(0);
    let fickle = density(1, |x| {
        if calls.fetch_add(1, Ordering::Relaxed) == 0 { f64::NAN } else { -0.5 * x[0] * x[0] }
    });
    let result = sample(&fickle).starts(vec![vec![0.5]]).run();
    assert_error!(result, Error::InvalidStart { .. }, "was not finite at");
}

#[test]
fn a_missing_gradient_names_autodiff() {
    let result = Nuts::new().on(&density(1, |x| -x[0] * x[0])).run();
    assert_error!(result, Error::NoGradient { .. }, "`density_with_autodiff`");
}

#[test]
fn a_run_that_gives_up_early_says_where_and_one_chain_is_not_told_of_others() {
    let target = density(1, |x| -0.5 * x[0] * x[0]);
    let error = RandomWalk::new().step_size(0.05).on(&target).chains(1).seed(1).run().unwrap_err();
    let message = error.to_string();
    let draws = error.into_chain().unwrap().total_draws();
    assert!(draws < 100_000 && message.contains(&format!("gave up at {draws} draws")), "{message}");
    assert!(!message.contains("chains disagree"), "{message}");
}

#[test]
fn statistics_of_a_hamiltonian_step_are_undefined_without_one() {
    let model = Model::build(|m| {
        let x = m.param("x", normal(0.0, 1.0));
        m.observe("y", 0.8, normal(x.gt(0.0).select(1.0, 0.0), 0.5));
    });
    let chain = sample(&model.unwrap()).seed(1).draws(200).run().unwrap();
    for name in ["acceptance", "energy", "step_size"] {
        assert!(chain.statistic(name).unwrap().concat().iter().all(|x| x.is_nan()), "{name}");
    }
    assert_eq!(chain.e_bfmi(), [None; 4]);
    #[cfg(feature = "plot")]
    assert!(chain.plot_energy().is_err() && !chain.report().html().contains("NaN"));
}

/// A network with one input, eight tanh units and one output. Its joint mode overfits, so all the mass is far from it.
#[test]
fn the_bulk_of_a_posterior_is_not_taken_for_an_unvisited_tail() {
    let inputs = Vec::from_iter((0..40).map(|k| -2.0 + 0.1 * f64::from(k)));
    let output = |k: usize| (1.5 * inputs[k]).sin() + 0.2 * (1.3 * (k * k) as f64).sin();
    let outputs = Vec::from_iter((0..40).map(output));
    let model = Model::build(|m| {
        let [slopes, offsets, weights] =
            ["slopes", "offsets", "weights"].map(|name| m.params(name, 8, normal(0.0, 1.0)));
        let units = (m.data(&inputs).reshape((40, 1)) * slopes + offsets).tanh();
        let mean = units.dot(weights) + m.param("bias", normal(0.0, 1.0));
        m.observe("y", &outputs, normal(mean, m.param("s", half_normal(1.0))));
    });
    let model = model.unwrap();
    let closure = density_with_gradient(model.parameters().clone(), |values, gradient| {
        model.clone().log_density_with_gradient(values, gradient).unwrap().unwrap()
    });
    let chain = sample(&closure).seed(1).chains(1).warmup(100).draws(100).run().unwrap();
    let warnings = chain.warnings();
    assert!(warnings.iter().all(|x| !x.to_string().contains("the far tail")), "{warnings:?}");
}
