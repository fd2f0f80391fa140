//! Predictive draws, the pointwise likelihood, cross-validation and comparison.

use ergodic::chain::{Comparison, Elpd};
use serde_json::Value;

use crate::*;

const X: [f64; 8] = [-1.5, -1.0, -0.5, 0.0, 0.3, 0.8, 1.2, 1.6];
const Y: [f64; 8] = [-2.8, -2.4, -0.6, 0.5, 0.1, 2.0, 1.7, 3.5];

/// A line through the origin, with unit noise and a standard normal prior on its slope.
fn line(x: &[f64], y: Option<&[f64]>) -> Model {
    build(|m| {
        let each = normal(m.param("slope", normal(0.0, 1.0)) * x, 1.0);
        match y {
            Some(y) => m.observe("y", y, each),
            None => m.predict("y", x.len(), each),
        }
    })
}

/// The slope's posterior mean and variance, from all points but one.
fn posterior(without: Option<usize>) -> (f64, f64) {
    let kept = || (0..8).filter(|&k| Some(k) != without);
    let variance = 1.0 / (1.0 + kept().map(|k| X[k] * X[k]).sum::<f64>());
    (variance * kept().map(|k| X[k] * Y[k]).sum::<f64>(), variance)
}

fn fit(model: &Model) -> Chain {
    sample(model).seed(1).draws(2500).run().unwrap()
}

#[test]
fn predictions_at_new_predictors_have_the_exact_moments() {
    let chain = fit(&line(&X, Some(&Y)));
    let predicted = chain.posterior_predictive(&line(&[0.0, 3.0], None)).unwrap();
    assert_eq!(predicted.names(), ["y[0]", "y[1]"]);
    assert_eq!(predicted.draws_per_chain(), chain.draws_per_chain());
    let (mean, variance) = posterior(None);
    assert_mean(&predicted, "y[1]", 3.0 * mean);
    let spread = predicted.derive("spread", |y| (y[1] - 3.0 * mean).powi(2)).unwrap();
    assert_mean(&spread, "spread", 1.0 + 9.0 * variance);
    // It repeats, and each chain has its own noise.
    assert!(predicted == chain.posterior_predictive(&line(&[0.0, 3.0], None)).unwrap());
    let noise = predicted.draws("y[0]").unwrap();
    assert_ne!(noise[0], noise[1]);
}

#[test]
fn prior_draws_hold_parameters_derived_quantities_and_outcomes() {
    let model = build(|m| {
        let rate = m.derived("rate", 2.0 * m.param("half", gamma(3.0, 2.0)));
        m.observe("y", [1, 2], poisson(rate));
    });
    let prior = Chain::prior_predictive(&model, 10_000, 1).unwrap();
    assert_eq!(prior.names(), ["half", "rate", "y[0]", "y[1]"]);
    assert_mean(&prior, "y[1]", 3.0);
    // The outcomes share the rate, whose variance is 3.
    assert_mean(&prior.derive("product", |x| x[2] * x[3]).unwrap(), "product", 12.0);
    assert_eq!(model.observed(), [("y[0]".to_owned(), 1.0), ("y[1]".to_owned(), 2.0)]);
    assert!(Chain::prior_predictive(&model, usize::MAX, 1).is_err());
}

#[test]
fn the_pointwise_likelihood_matches_parameters_by_name() {
    let model = build(|m| {
        let (a, b) = (m.param("a", flat()), m.param("b", half_flat()));
        m.observe("y", [1.0, 2.0], exponential(b));
        m.observe("pair", [[1, 0]], multinomial(1, m.stack(&[a, 1.0 - a])));
        m.add_log_likelihood("own", -a);
        m.add_log_prior("penalty", -b);
    });
    let chain = Chain::from_draws(["b", "other", "a"], vec![vec![vec![1.0, 9.0, 0.25]]]).unwrap();
    let pointwise = chain.log_likelihood(&model).unwrap();
    assert_eq!(pointwise.names(), ["y[0]", "y[1]", "pair[0]", "own"]);
    for (&found, expected) in
        pointwise.eap().values().iter().zip([-1.0, -2.0, 0.25_f64.ln(), -0.25])
    {
        assert_close("pointwise", found, expected, 1e-14);
    }
    let message = chain.select(["b"]).unwrap().log_likelihood(&model).unwrap_err().to_string();
    assert!(message.contains("`a`"), "{message}");
}

#[test]
fn leave_one_out_matches_refitting_and_ranks_models() {
    let model = line(&X, Some(&Y));
    let loo = fit(&model).loo(&model).unwrap();
    for (k, &found) in loo.pointwise.values().iter().enumerate() {
        let (mean, variance) = posterior(Some(k));
        let exact =
            log_density_at(Y[k], normal(mean * X[k], (1.0 + variance * X[k] * X[k]).sqrt()));
        assert!((found - exact[0]).abs() < 0.05, "point {k}: {found} for {exact:?}");
    }
    assert!(loo.unreliable.is_empty(), "{loo}");

    let score = |model: Model| fit(&model).loo(&model).unwrap();
    let level = score(line(&[1.0; 8], Some(&Y)));
    let ranked = Comparison::new([("level", level.clone()), ("line", loo.clone())]).unwrap();
    assert_eq!(ranked.difference.iter().map(|x| x.0).collect::<Vec<_>>(), ["line", "level"]);
    let gap = ranked.difference["level"];
    assert_close("difference", gap.value, level.total.value - loo.total.value, 1e-12);
    let gaps = level.pointwise.values().iter().zip(loo.pointwise.values()).map(|(a, b)| a - b);
    let squares: f64 = gaps.map(|x| (x - gap.value / 8.0).powi(2)).sum();
    assert_close("its error", gap.standard_error, (8.0 * squares / 7.0).sqrt(), 1e-12);

    for other in [line(&X[1..], Some(&Y[1..])), line(&X, Some(&Y.map(f64::exp)))] {
        assert!(Comparison::new([("line", loo.clone()), ("other", score(other))]).is_err());
    }
}

#[test]
fn loo_and_waic_match_the_r_package() {
    let rows = include_str!("../data/psis/log_lik.csv").lines().skip(1);
    let rows: Vec<Vec<f64>> =
        rows.map(|row| row.split(',').skip(2).map(|x| x.parse().unwrap()).collect()).collect();
    let names = (0..12).map(|k| format!("y[{k}]"));
    let chain = Chain::from_draws(names, rows.chunks(250).map(<[_]>::to_vec).collect()).unwrap();
    let expected: Value =
        serde_json::from_str(include_str!("../data/psis/loo_expected.json")).unwrap();
    let number = |value: &Value| value.as_f64().unwrap();

    let (waic, known) = (Elpd::waic(&chain).unwrap(), &expected["waic"]["r_loo"]);
    assert_close("elpd", waic.total.value, number(&known["elpd_waic"]), 1e-12);
    assert_close("error", waic.total.standard_error, number(&known["se"]), 1e-12);
    assert_close("parameters", waic.effective_parameters, number(&known["p_waic"]), 1e-12);

    // The reference takes the draws for independent. Here their efficiency is estimated, which
    // moves the start of the tail by a few draws.
    let (loo, known) = (Elpd::loo(&chain).unwrap(), &expected["loo"][0]["r_loo"]);
    assert_close("elpd", loo.total.value, number(&known["elpd_loo"]), 1e-3);
    assert_close("error", loo.total.standard_error, number(&known["se"]), 1e-2);
    assert_close("parameters", loo.effective_parameters, number(&known["p_loo"]), 1e-2);
    for (k, &found) in loo.pareto_k.values().iter().enumerate() {
        assert_close("k", found, number(&known["pareto_k"][k]), 0.05);
    }
    assert_eq!(loo.unreliable, ["y[11]"]);
    assert!(loo.to_string().contains("unreliable for 1 of them (y[11])"));
}

#[test]
fn a_comparison_refuses_other_rows_and_other_methods() {
    let chain = Chain::from_draws(["x"], vec![(0..50).map(|k| vec![k as f64 / 50.0]).collect()]);
    let chain = chain.unwrap();
    let rows = |y: [[f64; 2]; 2]| {
        build(|m| {
            let x = m.param("x", flat());
            m.observe("y", y, multivariate_normal(m.stack(&[x, x]), [[1.0, 0.0], [0.0, 1.0]]));
        })
    };
    let y = [[1.0, 2.0], [3.0, 0.5]];
    let (plain, logged) = (rows(y), rows(y.map(|row| row.map(f64::ln))));
    let own = build(|m| m.add_log_likelihood("y", m.param("x", flat()) * [1.0, 2.0]));
    let [loo, logged, own] = [&plain, &logged, &own].map(|model| chain.loo(model).unwrap());
    assert!(Comparison::new([("a", loo.clone()), ("b", loo.clone()), ("c", own.clone())]).is_ok());
    let error = Comparison::new([("y", loo.clone()), ("ln y", logged), ("best", own)]).unwrap_err();
    assert!(error.to_string().contains("other observations"), "{error}");
    let error = Comparison::new([("a", loo), ("b", chain.waic(&plain).unwrap())]).unwrap_err();
    assert!(error.to_string().contains("`loo` for all"), "{error}");
}

#[test]
fn a_new_group_and_the_mean_curve_have_the_exact_moments() {
    let (chain, (mean, variance)) = (fit(&line(&X, Some(&Y))), posterior(None));
    let model = build(|m| {
        let curve = m.derived("curve", 3.0 * m.param("slope", flat()));
        m.predict("y", 1, normal(m.param("level", normal(curve, 2.0)), 1.0));
    });
    let predicted = chain.predict(&model, &["level"]).unwrap();
    assert_eq!(predicted.names(), ["level", "curve", "y[0]"]);
    for (k, noise) in [4.0, 0.0, 5.0].into_iter().enumerate() {
        assert_mean(&predicted, predicted.names()[k], 3.0 * mean);
        let spread = predicted.derive("spread", |x| (x[k] - 3.0 * mean).powi(2)).unwrap();
        assert_mean(&spread, "spread", noise + 9.0 * variance);
    }
    let refusal = |new: &[&str]| chain.predict(&model, new).unwrap_err().to_string();
    assert!(refusal(&[]).contains("nothing is named `level`"));
    assert!(refusal(&["levle"]).contains("nothing is named `levle`"));
    assert!(refusal(&["level", "slope"]).contains("flat prior of `slope`"));

    let model = build(|m| {
        let slope = m.param("slope", normal(m.param("centre", normal(0.0, 1.0)), 1.0));
        m.predict("y", 1, normal(m.derived("curve", 3.0 * slope), 1.0));
    });
    let error = chain.predict(&model, &["centre"]).unwrap_err();
    assert!(error.to_string().contains("`slope` depends on it"), "{error}");
    assert!(chain.posterior_predictive(&model).is_err());
}

#[test]
fn loo_in_blocks_is_that_of_the_whole() {
    let x = Vec::from_iter((0..1500).map(|k| [f64::from(k).sin(), 1.0]));
    let y = Vec::from_iter((0..1500).map(|k| (k % 9 > 0).then_some(k % 3 == 0)));
    let model = build(|m| {
        let b = m.params("b", 2, normal(0.0, 1.0));
        m.observe("y", &y, bernoulli_logit(m.matrix(&x).dot(b)));
        m.observe("pairs", [[0.1, 0.2]; 900], multivariate_normal(b, [[1.0, 0.3], [0.3, 1.0]]));
        m.observe("last", 0.3, normal(b.sum(), 1.0));
    });
    let chain = sample(&model).seed(1).draws(1000).run().unwrap();
    let (blocks, whole) = (
        chain.loo(&model).unwrap(),
        ergodic::chain::Elpd::loo(&chain.log_likelihood(&model).unwrap()).unwrap(),
    );
    assert_eq!(blocks.pointwise.values().len(), 1333 + 900 + 1);
    for ((name, &found), (expected_name, &expected)) in
        blocks.pointwise.iter().zip(whole.pointwise.iter())
    {
        assert_eq!(name, expected_name);
        assert_close(name, found, expected, 1e-12);
    }
}
