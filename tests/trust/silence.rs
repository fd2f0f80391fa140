//! Healthy runs raise at most one false alarm in a hundred.

use ergodic::prelude::*;

use crate::simulate::{Simulator, steps};

fn healthy() -> Vec<(&'static str, Model)> {
    let (mut data, x) = (Simulator::new(5), steps(-2.0, 0.1, 40));
    let y = data.noisy(&x, 0.5, |x| 1.0 + 2.0 * x);
    let counts = data.counts(&x, |x| (1.0 + 0.5 * x).exp());
    let line = |m: &ergodic::model::Builder| {
        let mean = m.param("a", normal(0.0, 10.0)) + m.param("b", normal(0.0, 10.0)) * m.data(&x);
        m.observe("y", &y, student_t(4.0, mean, m.param("sigma", half_cauchy(2.0))));
    };
    let models = [
        ("fifty normals", Model::build(|m| _ = m.params("x", 50, normal(0.0, 1.0)))),
        ("Student t", Model::build(|m| _ = m.params("x", 5, student_t(5.0, 0.0, 1.0)))),
        (
            "skewed",
            Model::build(|m| _ = (m.params("x", 3, gamma(2.0, 1.0)), m.param("p", beta(2.0, 5.0)))),
        ),
        ("robust line", Model::build(line)),
        (
            "counts",
            Model::build(|m| {
                let rate =
                    m.param("a", normal(0.0, 5.0)) + m.param("b", normal(0.0, 5.0)) * m.data(&x);
                m.observe("y", &counts, poisson(rate.exp()));
            }),
        ),
        (
            "groups",
            Model::build(|m| {
                let (mu, tau) = (m.param("mu", normal(0.0, 5.0)), m.param("tau", half_normal(5.0)));
                let means = mu + tau * m.params("z", 8, normal(0.0, 1.0));
                m.observe("y", [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0], normal(means, 12.0));
            }),
        ),
    ];
    models.map(|(name, model)| (name, model.unwrap())).into()
}

#[test]
fn healthy_runs_are_silent() {
    for (name, model) in healthy() {
        let alarm = |seed| match sample(&model).seed(seed).threads(1).run() {
            Ok(chain) => chain.warnings().first().map(|warning| format!("{seed}: {warning}")),
            Err(error) => Some(format!("{seed}: {error}")),
        };
        let alarms = Vec::from_iter((1..=100).filter_map(alarm));
        assert!(alarms.len() <= 1, "{name}: {alarms:#?}");
    }
}
