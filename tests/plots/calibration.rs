//! The LOO-PIT plot, and survival curves in the predictive check.

use crate::*;

fn fitted(define: impl FnOnce(&Builder)) -> (Model, Chain) {
    let model = Model::build(define).unwrap();
    let chain = sample(&model).seed(1).run().unwrap();
    (model, chain)
}

#[test]
fn overdispersed_counts_leave_the_band_under_a_poisson() {
    // The quantiles of a geometric distribution.
    let counts = Vec::from_iter((0..200).map(|k| (-4.0 * ((k as f64 + 0.5) / 200.0).ln()).floor()));
    let (model, chain) =
        fitted(|m| m.observe("<y>", &counts, poisson(m.param("mean", gamma(2.0, 0.5)))));
    let plot = chain.plot_loo_pit(&model, "<y>").unwrap();
    assert_says(&plot, "200 observations leaves");
    assert_says(&plot, "LOO-PIT of <y>");
    assert_eq!(plot, chain.plot_loo_pit(&model, "<y>").unwrap());

    let (model, chain) = fitted(|m| {
        m.observe("y", &counts, negative_binomial(m.param("mean", gamma(2.0, 0.5)), 1.0));
    });
    assert_says(&chain.plot_loo_pit(&model, "y").unwrap(), "stays within");
}

#[test]
fn unreliable_observations_are_counted_and_labels_are_refused() {
    let (model, chain) = fitted(|m| {
        m.observe("y", EFFECTS, normal(m.params("own", 8, normal(0.0, 100.0)), 1.0));
    });
    assert_says(&chain.plot_loo_pit(&model, "y").unwrap(), "Pareto k is too high");

    let (model, chain) = fitted(|m| {
        let label = m.params("label", 8, bernoulli(0.5));
        m.observe("y", EFFECTS, normal(10.0 * label, ERRORS));
    });
    let error = chain.plot_loo_pit(&model, "y").unwrap_err().to_string();
    assert!(error.contains("discrete labels"), "{error}");
}

#[test]
fn only_censored_data_get_survival_curves() {
    let check = |flags: [bool; 4]| {
        let (model, chain) = fitted(|m| {
            let lifetime = exponential(m.param("rate", gamma(2.0, 10.0)));
            m.observe("months", [4.0, 11.0, 24.0, 7.0], lifetime.right_censored(flags));
        });
        chain.plot_predictive_check(&model).unwrap()
    };
    assert_says(&check([false, false, true, false]), "Kaplan-Meier curves; 25%");
    assert!(!check([false; 4]).svg().contains("Kaplan-Meier"));
}
