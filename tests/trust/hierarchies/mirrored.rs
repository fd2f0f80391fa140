//! Models that look like regressions, and have two modes of equal mass. So `gap` is positive half of the time.

use std::ops::RangeInclusive;

use ergodic::prelude::*;

const SEEDS: RangeInclusive<u64> = 1..=8;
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

fn assert_both_modes(target: &(impl LogDensity + Clone + Send + Sync), seeds: RangeInclusive<u64>) {
    for seed in seeds {
        let chain = match sample(target).seed(seed).run() {
            Ok(chain) => chain,
            // With several modes a closure is not whitened, and says so if it diverges in its neck.
            Err(error) if target.clone().structure().is_none() => error.into_chain().unwrap(),
            Err(error) => panic!("seed {seed}: {error}"),
        };
        let chain = chain.select(["gap"]).unwrap();
        let share = chain.probability(|gap| gap[0] > 0.0).unwrap();
        assert!(share.standard_error < 0.05, "seed {seed}: {share}");
        assert!((share.value - 0.5).abs() < 4.0 * share.standard_error, "seed {seed}: {share}");
    }
}

#[test]
fn absorption_and_elimination_change_places() {
    let (groups, times, y) =
        rows(0.03, |t, u| u.exp() * ((-0.3 * t).exp() - (-2.0 * t).exp()) / 1.7);
    let model = Model::build(|m| {
        let [a, b] = ["absorption", "elimination"].map(|name| m.param(name, log_normal(0.0, 1.0)));
        let curve = ((-b * &times).exp() - (-a * &times).exp()) / m.derived("gap", a - b);
        m.observe("y", &y, normal(effects(m, &groups).exp() * curve, 0.02));
    });
    assert_both_modes(&model.unwrap(), SEEDS);
}

#[test]
fn two_decays_change_places() {
    let (groups, times, y) = rows(0.04, |t, u| u + (-0.2 * t).exp() + (-3.0 * t).exp());
    let model = Model::build(|m| {
        let [a, b] = ["a", "b"].map(|name| m.param(name, normal(0.0, 1.5)).exp());
        m.derived("gap", a - b);
        m.observe(
            "y",
            &y,
            normal(effects(m, &groups) + (-a * &times).exp() + (-b * &times).exp(), 0.03),
        );
    });
    assert_both_modes(&model.unwrap(), SEEDS);
}

fn crossing_lines() -> Model {
    let (groups, times, y) = rows(0.15, |t, _| 1.5 * (t - 2.5));
    let opposite = Vec::from_iter(y.iter().map(|y| -y));
    let model = Model::build(|m| {
        let slope = m.param("gap", normal(0.0, 5.0));
        let line = m.param("level", normal(0.0, 10.0)) + slope * &times + effects(m, &groups);
        m.observe("y", &y, student_t(2.0, line, 0.2));
        m.observe("opposite", &opposite, student_t(2.0, line, 0.2));
    });
    model.unwrap()
}

#[test]
fn student_rows_follow_either_of_two_crossing_lines() {
    assert_both_modes(&crossing_lines(), SEEDS);
}

#[test]
fn flat_priors_do_not_hide_a_line() {
    let (groups, times, y) = rows(0.15, |t, _| 1.5 * (t - 2.5));
    let opposite = Vec::from_iter(y.iter().map(|y| -y));
    let model = Model::build(|m| {
        let line = m.param("level", flat()) + m.param("gap", flat()) * &times + effects(m, &groups);
        m.observe("y", &y, student_t(2.0, line, 0.2));
        m.observe("opposite", &opposite, student_t(2.0, line, 0.2));
    });
    assert_both_modes(&model.unwrap(), SEEDS);
}

/// The crossing lines with a gradient and no graph.
fn crossing_lines_in_a_closure() -> impl LogDensity + Clone + Send + Sync {
    let (groups, times, y) = rows(0.15, |t, _| 1.5 * (t - 2.5));
    let parameters = Parameters::new().real("gap").real("level").positive("scale");
    density_with_gradient(parameters.vector("u", GROUPS, Constraint::Real), move |x, gradient| {
        let (gap, level, scale) = (x[0], x[1], x[2]);
        let mut total = -gap * gap / 50.0 - level * level / 200.0 - 2.0 * scale * scale;
        gradient[..3].copy_from_slice(&[-gap / 25.0, -level / 100.0, -4.0 * scale]);
        for k in 3..3 + GROUPS {
            let z = x[k] / scale;
            total -= 0.5 * z * z + scale.ln();
            gradient[k] = -z / scale;
            gradient[2] += (z * z - 1.0) / scale;
        }
        for ((&group, &time), &y) in groups.iter().zip(&times).zip(&y) {
            for outcome in [y, -y] {
                let residual = outcome - level - gap * time - x[3 + group];
                total -= 1.5 * (0.08 + residual * residual).ln();
                let score = 3.0 * residual / (0.08 + residual * residual);
                gradient[0] += score * time;
                gradient[1] += score;
                gradient[3 + group] += score;
            }
        }
        total
    })
}

#[test]
fn a_closure_finds_both_lines() {
    assert_both_modes(&crossing_lines_in_a_closure(), SEEDS);
}

#[test]
#[ignore = "takes half a minute"]
fn no_seed_of_many_loses_a_line() {
    assert_both_modes(&crossing_lines(), 9..=68);
    assert_both_modes(&crossing_lines_in_a_closure(), 9..=38);
}
