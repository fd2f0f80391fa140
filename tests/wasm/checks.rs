//! Runs inside WebAssembly, beside the manual's program. A failed assertion stops the module.

use std::time::Duration;

use ergodic::prelude::*;
use ergodic::run::{Cancel, Control};

fn assert_mean(chain: &Chain, name: &str, truth: f64) {
    let summary = chain.summary();
    let row = summary.get(name).unwrap();
    assert!(row.ess_bulk.unwrap() > 400.0);
    assert!((row.mean - truth).abs() < 4.0 * row.mcse_mean.unwrap());
}

#[unsafe(no_mangle)]
pub extern "C" fn check_hierarchy() {
    let schools = Model::build(|m| {
        let (mu, tau) = (m.param("mu", normal(0.0, 5.0)), m.param("tau", half_cauchy(5.0)));
        let theta = m.params("theta", 8, normal(mu, tau));
        m.observe("y", [28, 8, -3, 7, -1, 1, 18, 12], normal(theta, [15, 10, 16, 11, 9, 11, 10, 18]));
    })
    .unwrap();
    let chain = sample(&schools).seed(1).run().unwrap();
    // By quadrature over tau.
    assert_mean(&chain, "mu", 4.397);
    assert_mean(&chain, "tau", 3.598);
    let loo = chain.loo(&schools).unwrap().total.value;
    assert!((chain.k_fold(&schools, 8).unwrap().total.value - loo).abs() < 0.5);
    assert!(chain.posterior_predictive(&schools).is_ok());
    assert!(map_estimate(&schools).is_ok());
}

#[unsafe(no_mangle)]
pub extern "C" fn check_closure() {
    let gamma = density(Parameters::new().positive("x"), |x| 2.0 * x[0].ln() - x[0]);
    assert_mean(&sample(&gamma).seed(1).run().unwrap(), "x", 3.0);
    let unseeded = || sample(&gamma).draws(10).run().unwrap().seed();
    assert_ne!(unseeded(), unseeded());
}

#[unsafe(no_mangle)]
pub extern "C" fn check_formula() {
    let table = Table::new().column("x", [-2.0, -1.0, 0.0, 1.0, 2.0]).column("y", [4.1, 0.9, 0.0, 0.9, 4.1]);
    let line = regression("y ~ x").on(&table).unwrap();
    assert_mean(&sample(&line).seed(1).run().unwrap(), "b[x]", 0.0);
}

#[unsafe(no_mangle)]
pub extern "C" fn check_limits() {
    let normal = density(1, |x| -0.5 * x[0] * x[0]);
    let run = sample(&normal).seed(1).draws(100_000);
    let error = run.clone().time_limit(Duration::from_secs(1)).run().unwrap_err();
    assert!(error.to_string().contains("no clock"));
    assert!(run.clone().threads(2).run().is_err());
    assert!(Control::new().on_progress(|_| ()).run(|| map_estimate(&normal)).is_err());
    assert!(!run.clone().max_evaluations(20_000).run().unwrap().is_complete());

    let cancel = Cancel::new();
    let stop_soon = run.cancel_with(&cancel).on_draw(|draw| {
        if draw.index == 500 {
            cancel.cancel();
        }
    });
    assert!((500..2000).contains(&stop_soon.run().unwrap().total_draws()));
}
