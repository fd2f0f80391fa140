//! Every long call heeds a `Control`, and turns a panic into an error.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ergodic::chain::Stop;
use ergodic::prelude::*;
use ergodic::run::{Cancel, Control, calibrate};
use ergodic::{Error, Result};

type Hook = Arc<dyn Fn() + Send + Sync>;

/// A model that calls `hook` once for each evaluation.
fn model(y: &[f64], hook: &Hook) -> Result<Model> {
    let hook = Arc::clone(hook);
    Model::build(|m| {
        let identity = move |x: f64| {
            hook();
            (x, 1.0)
        };
        m.observe("y", y, normal(m.param("mean", normal(0.0, 2.0)).map(identity), 1.0));
    })
}

/// Gives `check` each long call, on a model with this hook. The hook is first called once the fit is made.
fn for_each_call(
    hook: impl Fn() + Send + Sync + 'static,
    check: impl Fn(&str, &dyn Fn() -> Result<()>),
) {
    let is_fitted = Arc::new(AtomicBool::new(false));
    let is_on = Arc::clone(&is_fitted);
    let hook: Hook = Arc::new(move || {
        if is_on.load(Ordering::Relaxed) {
            hook()
        }
    });
    let own = model(&[0.3, -0.8, 1.1, 0.5, 0.1, -0.2], &hook).unwrap();
    let chain = sample(&own).seed(1).run().unwrap();
    is_fitted.store(true, Ordering::Relaxed);
    check("k_fold", &|| chain.k_fold(&own, 3).map(drop));
    check("leave_group_out", &|| chain.leave_group_out(&own, [0, 0, 1, 1, 2, 2]).map(drop));
    check("loo_with_refits", &|| chain.loo_with_refits(&own).map(drop));
    check("calibrate", &|| calibrate(&own, |y| model(y, &hook), 20, 1).map(drop));
    check("map_estimate", &|| map_estimate(&own).map(drop));
    check("Chain::map_estimate", &|| chain.map_estimate(&own).map(drop));
    check("approximate", &|| approximate(&own, 1000, 1).map(drop));
    check("loo", &|| chain.loo(&own).map(drop));
    check("waic", &|| chain.waic(&own).map(drop));
    check("log_likelihood", &|| chain.log_likelihood(&own).map(drop));
    check("predict", &|| chain.predict(&own, &[]).map(drop));
    check("posterior_predictive", &|| chain.posterior_predictive(&own).map(drop));
    check("prior_predictive", &|| Chain::prior_predictive(&own, 1000, 1).map(drop));
    check("sensitivity", &|| chain.sensitivity(&own).map(drop));
    check("bridge_log_evidence", &|| chain.bridge_log_evidence(&own).map(drop));
    check("variance_reduced_eap", &|| chain.variance_reduced_eap(&own).map(drop));
    #[cfg(feature = "plot")]
    check("plot_predictive_check", &|| chain.plot_predictive_check(&own).map(drop));
    #[cfg(feature = "plot")]
    check("report_with_model", &|| chain.report_with_model(&own).map(drop));
}

#[test]
fn each_call_stops_at_a_cancel_early_or_late() {
    let state = Arc::new((AtomicUsize::new(0), Mutex::new((0, Cancel::new()))));
    let shared = Arc::clone(&state);
    let hook = move || {
        let (at, cancel) = &*shared.1.lock().unwrap();
        if shared.0.fetch_add(1, Ordering::Relaxed) + 1 == *at {
            // A run finishes a step that is short.
            std::thread::sleep(Duration::from_millis(60));
            cancel.cancel();
        }
    };
    for_each_call(hook, |name, call| {
        let cancelled_at = |at: usize| {
            let cancel = Cancel::new();
            *state.1.lock().unwrap() = (at, cancel.clone());
            state.0.store(0, Ordering::Relaxed);
            let result = Control::new().threads(1).cancel_with(&cancel).run(call);
            (result, state.0.load(Ordering::Relaxed))
        };
        let (whole, all) = cancelled_at(0);
        whole.unwrap();
        for at in [3, all / 2] {
            let (result, calls) = cancelled_at(at);
            assert!(matches!(result, Err(Error::Cancelled)), "{name}: {result:?}");
            // A row of predictions reads the model more than once.
            assert!(calls <= at + 2, "{name}: {calls} calls after a cancel at {at}");
        }
    });
}

#[test]
fn each_call_stops_at_a_time_limit() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&calls);
    let hook = move || {
        counted.fetch_add(1, Ordering::Relaxed);
        std::thread::sleep(Duration::from_millis(5));
    };
    for_each_call(hook, |name, call| {
        calls.store(0, Ordering::Relaxed);
        let result = Control::new().time_limit(Duration::from_millis(10)).run(call);
        assert!(matches!(result, Err(Error::TimeLimit)), "{name}: {result:?}");
        assert!(calls.load(Ordering::Relaxed) < 100, "{name}: {calls:?}");
    });
}

#[test]
fn each_call_turns_a_panic_into_an_error() {
    // This unwinds as a panic does, and prints nothing.
    let hook = || std::panic::resume_unwind(Box::new("out of range"));
    for_each_call(hook, |name, call| {
        let error = call().expect_err(name).to_string();
        assert!(error.contains("panic: out of range"), "{name}: {error}");
    });
}

#[test]
fn one_thread_is_the_calling_one() {
    let threads = Arc::new(Mutex::new(HashSet::new()));
    let seen = Arc::clone(&threads);
    let hook = move || _ = seen.lock().unwrap().insert(std::thread::current().id());
    for_each_call(hook, |name, call| {
        Control::new().threads(1).run(call).unwrap();
        assert_eq!(
            *threads.lock().unwrap(),
            HashSet::from([std::thread::current().id()]),
            "{name}"
        );
    });
}

#[test]
fn progress_ends_with_all_that_there_was_to_do() {
    for_each_call(
        || {},
        |name, call| {
            let mut last = None;
            Control::new().on_progress(|now| last = Some(now)).run(call).unwrap();
            let last = last.expect(name);
            assert!(
                last.total.map_or(last.done > 0, |total| total == last.done),
                "{name}: {last:?}"
            );
            if name == "k_fold" {
                assert_eq!((last.unit, last.done), ("refits", 3));
            }
        },
    );
}

#[test]
fn a_run_under_a_control_keeps_its_draws() {
    let (target, cancel) = (density(1, |x| -0.5 * x[0] * x[0]), Cancel::new());
    let run = sample(&target).draws(1_000_000).on_draw(|draw| {
        if draw.index == 100 {
            cancel.cancel()
        }
    });
    let chain = Control::new().cancel_with(&cancel).run(|| run.run()).unwrap();
    assert!(chain.stop() == Some(Stop::Cancelled) && chain.total_draws() > 100);
    // The control ends with its call.
    assert!(map_estimate(&target).is_ok());
}

#[test]
fn no_threads_and_a_panic_of_the_observer_are_errors() {
    let target = density(1, |x| -0.5 * x[0] * x[0]);
    let error = Control::new().threads(0).run(|| map_estimate(&target)).unwrap_err();
    assert!(error.to_string().starts_with("threads is 0"));
    let failing = Control::new().on_progress(|_| std::panic::resume_unwind(Box::new("full")));
    assert!(matches!(failing.run(|| map_estimate(&target)), Err(Error::Panic { .. })));
}

#[test]
fn a_solve_that_would_not_end_is_stopped_within_it() {
    let model = Model::build(|m| {
        let speed = m.param("speed", log_normal(0.0, 0.1));
        let path = m.ode_with(Ode::new().max_steps(usize::MAX), [1.0, 0.0], 0.0, [1e12], |_, y| {
            m.stack(&[speed * y.at(1), -speed * y.at(0)])
        });
        m.observe("y", [0.5], normal(path.column(0), 1.0));
    });
    let model = model.unwrap();
    let result = Control::new().time_limit(Duration::from_millis(50)).run(|| map_estimate(&model));
    assert!(matches!(result, Err(Error::TimeLimit)), "{result:?}");
}
