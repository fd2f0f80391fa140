//! Modes that have no smooth top, differ much in shape, or lie beside integers.

use ergodic::prelude::*;

use crate::case::Case;
use crate::truth::Truth;

cases![
    beside_a_count,
    narrower_in_fifteen_dimensions,
    mixture_prior_on_twelve,
    two_steps,
    sixteen_causes
];

fn beside_a_count() -> Case {
    Case::model([Truth::normal_mixture("x", &[(0.15, 0.0, 1.0), (0.85, 20.0, 1.0)])], |m| {
        m.param("x", mixture([0.15, 0.85], [normal(0.0, 1.0), normal(20.0, 1.0)]));
        m.param("n", poisson(5.0));
    })
}

fn narrower_in_fifteen_dimensions() -> Case {
    Case::model([Truth::normal_mixture("x[0]", &[(0.3, -3.0, 1.0), (0.7, 4.0, 0.2)])], |m| {
        let x = m.params("x", 15, flat());
        let part = |weight: f64, mean, sd| m.log_density(x, normal(mean, sd)).sum() + weight.ln();
        m.add_log_prior(
            "both",
            m.stack(&[part(0.3, -3.0, 1.0), part(0.7, 4.0, 0.2)]).log_sum_exp(),
        );
    })
}

fn mixture_prior_on_twelve() -> Case {
    let truths = ["x[0]", "x[11]"]
        .map(|name| Truth::normal_mixture(name, &[(0.8, 0.0, 1.0), (0.2, 9.0, 0.5)]));
    Case::model(truths, |m| {
        _ = m.params("x", 12, mixture([0.8, 0.2], [normal(0.0, 1.0), normal(9.0, 0.5)]))
    })
}

/// The data rise at 15 and at 45, and are so exact that the change is in one of two unit intervals.
fn two_steps() -> Case {
    let t = Vec::from_iter((0..60).map(f64::from));
    let y = Vec::from_iter((0..60).map(|k| f64::from(k / 15 % 2 * 2)));
    let sd = 12.0_f64.sqrt().recip();
    Case::model([Truth::normal_mixture("change", &[(0.5, 14.5, sd), (0.5, 44.5, sd)])], |m| {
        let change = m.param("change", uniform(0.0, 60.0));
        m.observe("y", &y, normal(m.data(&t).gt(change) * 2.0, 0.4));
        m.params("others", 4, normal(0.0, 1.0));
    })
}

/// Either the first cause is present, or the next three are.
fn sixteen_causes() -> Case {
    let weights = Vec::from_iter([3, 1, 1, 1].into_iter().chain(14..26));
    let (one, three) = (0.3 * 0.7_f64.powi(3), 0.7 * 0.3_f64.powi(3));
    Case::model([Truth::indicator("z[0]", one / (one + three))], |m| {
        m.observe("y", 3.0, normal((m.params("z", 16, bernoulli(0.3)) * &weights).sum(), 0.1));
    })
}
