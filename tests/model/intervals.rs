//! Outcomes that are known only to lie between two bounds.

use statrs::distribution::{Discrete, DiscreteCDF, Poisson};

use crate::*;

fn pointwise(model: &Model, values: &[f64]) -> Vec<f64> {
    resting_at(model, values, 1).log_likelihood(model).unwrap().eap().values().to_vec()
}

#[test]
fn intervals_mix_with_exact_censored_and_missing_rows() {
    let from = [
        Some(0.0),
        Some(1.0),
        Some(2.0),
        Some(3.0),
        None,
        Some(0.5),
        Some(4.0),
        Some(-INFINITY),
        Some(900.0),
        Some(1.0),
    ];
    let to = [
        Some(1.0),
        None,
        Some(2.0),
        None,
        Some(2.0),
        None,
        Some(INFINITY),
        Some(0.7),
        Some(901.0),
        Some(1.0 + 1e-12),
    ];
    let flags = |row: usize| Vec::from_iter((0..from.len()).map(|k| k == row));
    let mut model = build(|m| {
        let lifetime = weibull(2.0, m.param("scale", flat()));
        m.observe(
            "t",
            from,
            lifetime.interval_censored(to).right_censored(flags(3)).left_censored(flags(5)),
        );
    });
    let hazard = |t: f64| (t / 1.5).powi(2);
    let between = |a: f64, b: f64| -hazard(a) + (-(hazard(a) - hazard(b)).exp_m1()).ln();
    let exact = |t: f64| (2.0 * hazard(t) / t).ln() - hazard(t);
    let narrow = exact(1.0) + ((1.0 + 1e-12) - 1.0_f64).ln();
    let expected = [
        between(0.0, 1.0),
        exact(1.0),
        exact(2.0),
        -hazard(3.0),
        between(0.0, 0.5),
        -hazard(4.0),
        between(0.0, 0.7),
        between(900.0, 901.0),
        narrow,
    ];
    let found = pointwise(&model, &[1.5]);
    assert_eq!(found.len(), expected.len());
    for (k, (found, expected)) in found.into_iter().zip(expected).enumerate() {
        assert_close(&format!("row {k}"), found, expected, 1e-10);
    }
    assert_gradient("intervals", &mut model, &[1.5]);
}

#[test]
fn an_interval_of_counts_includes_both_ends_and_heeds_truncation_and_weights() {
    let mut model = build(|m| {
        let calls = poisson(m.param("rate", flat())).truncated(1, INFINITY);
        m.observe(
            "y",
            [0.0, 3.0, 4.0, 6.0],
            calls.interval_censored([2.0, 3.0, 5.0, INFINITY]).weighted([1, 1, 2, 1]),
        );
    });
    let known = Poisson::new(2.5).unwrap();
    let share = |chance: f64| (chance / known.sf(0)).ln();
    let expected = [
        share(known.pmf(1) + known.pmf(2)),
        share(known.pmf(3)),
        2.0 * share(known.pmf(4) + known.pmf(5)),
        share(known.sf(5)),
    ];
    for (found, expected) in pointwise(&model, &[2.5]).into_iter().zip(expected) {
        assert_close("counts", found, expected, 1e-10);
    }
    assert_gradient("counts", &mut model, &[2.5]);
}

#[test]
fn binned_waits_give_the_closed_form_and_predict_the_waits_themselves() {
    // With q = exp(−rate), the bin k has the chance q^k (1 − q). So q is beta(1 + 44, 1 + 60).
    let model = build(|m| {
        let wait = exponential(-m.param("q", uniform(0.0, 1.0)).ln());
        m.observe("t", [0, 1, 2, 3], wait.interval_censored([1, 2, 3, 4]).counted([33, 15, 7, 5]));
    });
    let chain = sample(&model).seed(1).run().unwrap();
    assert_mean(&chain, "q", 45.0 / 106.0);
    let early = chain
        .posterior_predictive(&model)
        .unwrap()
        .by_name()
        .derive("early", |draw| f64::from(draw["t[0]"] > 0.0 && draw["t[0]"] < 1.0));
    assert_mean(&early.unwrap(), "early", 61.0 / 106.0);
    assert!(chain.loo(&model).unwrap().to_string().contains("60 observations"));
    chain.plot_predictive_check(&model).unwrap();
    chain.plot_loo_pit(&model, "t").unwrap();
}

#[test]
fn mistakes_in_intervals_are_refused() {
    let mistakes: [(Define, &str); 9] = [
        (
            |m| m.observe("y", [1, 3], normal(0, 1).interval_censored([2, 2])),
            "`y[1]` is from 3.0 to 2.0",
        ),
        (|m| m.observe("y", [1, 3], normal(0, 1).interval_censored([2, 4, 5])), "one for each"),
        (
            |m| m.observe("y", -INFINITY, normal(0, 1).interval_censored(INFINITY)),
            "one that is finite",
        ),
        (|m| m.observe("y", 1, normal(0, 1).interval_censored(m.param("u", flat()))), "give data"),
        (
            |m| m.observe("y", 1, normal(0, 1).interval_censored(2).right_censored(true)),
            "an interval too",
        ),
        (|m| m.observe("y", [1, -2], gamma(2, 1).interval_censored([2, 0])), "into the support"),
        (|m| m.observe("y", [1, -2], gamma(2, 1).interval_censored([2, -2])), "`y[1]` is -2.0"),
        (|m| m.observe("y", 1, poisson(1).interval_censored(2.5)), "whole numbers"),
        (|m| _ = m.param("x", normal(0, 1).interval_censored(2)), "only in `observe`"),
    ];
    for (mistake, words) in mistakes {
        assert_refused(words, mistake);
    }
}
