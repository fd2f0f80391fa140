//! Models that look like regressions, and have two modes of equal mass. So `gap` is positive half of the time.

use ergodic::prelude::*;

const GROUPS: usize = 8;
const TIMES: [f64; 6] = [0.25, 0.5, 1.0, 2.0, 4.0, 8.0];

/// The group, the time and the outcome of each row. `outcome` gets the time and the group's effect.
fn rows(noise: f64, outcome: impl Fn(f64, f64) -> f64) -> (Vec<usize>, Vec<f64>, Vec<f64>) {
    let (mut groups, mut times, mut y) = (Vec::new(), Vec::new(), Vec::new());
    for group in 0..GROUPS {
        for time in TIMES {
            groups.push(group);
            times.push(time);
            y.push(
                outcome(time, 0.4 * (group as f64).sin()) + noise * (y.len() as f64).powi(2).sin(),
            );
        }
    }
    (groups, times, y)
}

fn effects<'m>(m: &'m Builder, groups: &[usize]) -> Expr<'m> {
    m.params("u", GROUPS, normal(0.0, m.param("scale", half_normal(0.5)))).gather(groups)
}

fn assert_both_modes(model: ergodic::Result<Model>) {
    let model = model.unwrap();
    for seed in 1..=8 {
        let chain = sample(&model).seed(seed).run().unwrap().select(["gap"]).unwrap();
        let share = chain.probability(|gap| gap[0] > 0.0).unwrap();
        assert!(share.standard_error < 0.05, "seed {seed}: {share}");
        assert!((share.value - 0.5).abs() < 4.0 * share.standard_error, "seed {seed}: {share}");
    }
}

#[test]
fn absorption_and_elimination_change_places() {
    let (groups, times, y) =
        rows(0.03, |t, u| u.exp() * ((-0.3 * t).exp() - (-2.0 * t).exp()) / 1.7);
    assert_both_modes(Model::build(|m| {
        let [a, b] = ["absorption", "elimination"].map(|name| m.param(name, log_normal(0.0, 1.0)));
        let curve = ((-b * &times).exp() - (-a * &times).exp()) / m.derived("gap", a - b);
        m.observe("y", &y, normal(effects(m, &groups).exp() * curve, 0.02));
    }));
}

#[test]
fn two_decays_change_places() {
    let (groups, times, y) = rows(0.04, |t, u| u + (-0.2 * t).exp() + (-3.0 * t).exp());
    assert_both_modes(Model::build(|m| {
        let [a, b] = ["a", "b"].map(|name| m.param(name, normal(0.0, 1.5)).exp());
        m.derived("gap", a - b);
        m.observe(
            "y",
            &y,
            normal(effects(m, &groups) + (-a * &times).exp() + (-b * &times).exp(), 0.03),
        );
    }));
}

#[test]
fn student_rows_follow_either_of_two_crossing_lines() {
    let (groups, times, y) = rows(0.15, |t, _| 1.5 * (t - 2.5));
    let opposite = Vec::from_iter(y.iter().map(|y| -y));
    assert_both_modes(Model::build(|m| {
        let slope = m.param("gap", normal(0.0, 5.0));
        let line = m.param("level", normal(0.0, 10.0)) + slope * &times + effects(m, &groups);
        m.observe("y", &y, student_t(2.0, line, 0.2));
        m.observe("opposite", &opposite, student_t(2.0, line, 0.2));
    }));
}
