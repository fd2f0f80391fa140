//! Approximate draws, against exact answers.

use ergodic::chain::Warning;
use ergodic::prelude::*;
use ergodic::{Error, Result};

use crate::{assert_refused, normals};

#[track_caller]
fn assert_mean(chain: &Chain, of: impl FnMut(&[f64]) -> f64, exact: f64) {
    let found = chain.expectation(of).unwrap();
    assert!((found.value - exact).abs() < 4.0 * found.standard_error, "{found} for {exact}");
    assert!(chain.summary().rows.iter().all(|row| row.ess_bulk > Some(1000.0)));
}

fn gamma_of_three() -> impl LogDensity + Clone + Send + Sync {
    density(Parameters::new().positive("x"), |x| 2.0 * x[0].ln() - x[0])
}

#[test]
fn the_weights_correct_a_skew() {
    // Laplace's method alone gives a mean of 3.54.
    let chain = approximate(&gamma_of_three(), 20_000, 1).unwrap();
    assert_mean(&chain, |x| x[0], 3.0);
    assert_mean(&chain, |x| x[0] * x[0], 12.0);
    let (x, log_density) =
        (chain.draws("x").unwrap()[0][7], chain.statistic("log_density").unwrap()[0][7]);
    assert!((log_density - (2.0 * x.ln() - x)).abs() < 1e-12);
}

#[test]
fn its_standard_errors_allow_for_the_resampling() {
    let chains = (0..400).filter_map(|seed| approximate(&gamma_of_three(), 1000, seed).ok());
    let means = Vec::from_iter(chains.map(|chain| chain.expectation(|x| x[0]).unwrap()));
    // Pareto k is noisy, so it refuses a few. The coverage may be four standard errors below 95%.
    assert!(
        means.len() > 390
            && means.iter().filter(|x| (x.value - 3.0).abs() < 1.96 * x.standard_error).count()
                > 362
    );
}

#[test]
fn each_mode_gets_its_share() {
    let two = density(1, |x| {
        (0.3 * (-2.0 * x[0] * x[0]).exp() + 0.35 * (-0.5 * (x[0] - 9.0).powi(2)).exp()).ln()
    });
    assert_mean(&approximate(&two, 10_000, 1).unwrap(), |x| f64::from(x[0] > 4.0), 0.7);
}

#[test]
fn hundreds_of_correlated_parameters_are_fitted() {
    let walk =
        Model::build(|m| _ = m.param("x", gaussian_walk(200, normal(5.0, 1.0), 1.0))).unwrap();
    assert_mean(&approximate(&walk, 4000, 1).unwrap(), |x| (x[199] - 5.0).powi(2), 200.0);
}

#[test]
fn what_is_far_from_normal_is_refused() {
    let y = normals(30, 1);
    let hierarchy = |is_centred: bool| {
        Model::build(|m| {
            let tau = m.param("tau", half_cauchy(5.0));
            let effects = if is_centred {
                m.params("u", 30, normal(0.0, tau))
            } else {
                tau * m.params("u", 30, normal(0.0, 1.0))
            };
            m.observe("y", &y, normal(effects, 1.0));
        })
        .unwrap()
    };
    let banana = density(31, |x| {
        -0.02 * x[0] * x[0]
            - 50.0 * (x[1] - x[0] * x[0]).powi(2)
            - x[2..].iter().map(|x| x * x).sum::<f64>()
    });
    for seed in 0..5 {
        let results: [Result<Chain>; 3] = [
            approximate(&hierarchy(true), 1000, seed),
            approximate(&hierarchy(false), 1000, seed),
            approximate(&banana, 1000, seed),
        ];
        assert!(
            results.iter().all(|x| matches!(x, Err(Error::NoApproximation { .. }))),
            "{results:?}"
        );
    }
    assert_refused(
        approximate(&density(Parameters::new().integer("k", 0, 9), |_| 0.0), 1000, 1),
        "integer",
    );
    assert_refused(approximate(&gamma_of_three(), 10, 1), "draws is 10");
}

#[test]
fn no_seed_passes_by_missing_a_ridge() {
    let banana = density(2, |x| -0.5 * (x[0].powi(2) + (x[1] - x[0] * x[0]).powi(2)));
    for seed in 0..40 {
        let chain = approximate(&banana, 1000, seed).unwrap();
        // The mean of x[1] is that of x[0]², to which the ends of the ridge give much.
        let mean = chain.expectation(|x| x[1]).unwrap();
        assert!(
            mean.standard_error < 0.12 && (mean.value - 1.0).abs() < 4.0 * mean.standard_error,
            "{mean}"
        );
    }
}

#[test]
fn the_mark_survives_edits_files_and_plots() {
    let is_marked = |chain: &Chain| matches!(chain.warnings()[..], [Warning::Approximate { .. }]);
    let chain = approximate(&gamma_of_three(), 500, 1)
        .unwrap()
        .derive("y", |x| x[0].ln())
        .unwrap()
        .select(["y"])
        .unwrap();
    assert!(is_marked(&chain));
    #[cfg(all(feature = "csv", feature = "checkpoint", feature = "plot"))]
    {
        let folder = tempfile::tempdir().unwrap();
        let [csv, fit] = ["draws.csv", "draws.fit"].map(|name| folder.path().join(name));
        chain.write_csv(&csv).and(chain.save(&fit)).unwrap();
        let copies = [
            Chain::read_csv(&csv),
            Chain::read_stan_csv(chain.write_stan_csv(&csv).unwrap()),
            Chain::open(&fit),
        ];
        assert!(copies.iter().all(|copy| is_marked(copy.as_ref().unwrap())));
        assert!(
            chain.plot_histogram().svg().contains("approximate")
                && chain.report().html().contains("These draws are approximate.")
        );
    }
}

#[test]
fn an_improper_posterior_is_refused() {
    let model = Model::build(|m| {
        let variance = 1.0 + (2.0 * m.param("log_tau", flat())).exp();
        m.observe("y", [3.0, -4.0, 5.0, 1.0, -6.0], normal(0.0, variance.sqrt()));
    });
    assert!(matches!(approximate(&model.unwrap(), 1000, 1), Err(ergodic::Error::Improper { .. })));
}
