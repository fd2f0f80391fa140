//! Integers that cannot move one at a time, or with the other parameters held.

use ergodic::prelude::*;

use crate::case::Case;
use crate::grid::{Grid, between, integers};
use crate::plain::{NormalMean, ln_choose, ln_normal};
use crate::truth::Truth;

cases![
    rival_causes_vector,
    rival_causes_scalars,
    spike_and_slab_indicators,
    switched_coefficients,
    unknown_trials,
];

const CAUSES: [f64; 3] = [0.01, 0.02, 0.5];

/// Just one of the first two causes is at work, and the third is unrelated.
fn rival_causes(names: [&str; 3]) -> Vec<Truth> {
    let grid = Grid::new([integers(0, 1); 3], |g| {
        let prior = g.iter().zip(CAUSES).map(|(g, p)| (g * p + (1.0 - g) * (1.0 - p)).ln());
        prior.sum::<f64>() + ln_normal(1.0, g[0] + g[1], 0.1)
    });
    (0..3).map(|k| Truth::indicator(names[k], grid.mean(|g| g[k]))).collect()
}

fn rival_causes_vector() -> Case {
    Case::model(rival_causes(["g[0]", "g[1]", "g[2]"]), |m| {
        let g = m.param("g", bernoulli(CAUSES));
        m.observe("y", 1.0, normal(g.at(0) + g.at(1), 0.1));
    })
}

fn rival_causes_scalars() -> Case {
    let names = ["g0", "g1", "g2"];
    Case::model(rival_causes(names), |m| {
        let g = [0, 1, 2].map(|k| m.param(names[k], bernoulli(CAUSES[k])));
        m.observe("y", 1.0, normal(g[0] + g[1], 0.1));
    })
}

/// The truths about `g[k]` and `b[k]`, from the prior probability of 1 and `b` given 0 and 1.
fn selection(k: usize, prior: f64, off: NormalMean, on: NormalMean) -> [Truth; 2] {
    let p = 1.0 / (1.0 + (1.0 - prior) / prior * (off.log_evidence - on.log_evidence).exp());
    let parts = [(1.0 - p, off.mean, off.sd), (p, on.mean, on.sd)];
    let b = Truth::normal_mixture(&format!("b[{k}]"), &parts);
    let rare_and_wide = p < 0.05 && on.sd > off.sd;
    [Truth::indicator(&format!("g[{k}]"), p), if rare_and_wide { b.cuts_only() } else { b }]
}

fn spike_and_slab_indicators() -> Case {
    let y = [0.0, 2.5, -3.0, 0.01, 1.8];
    let truths = (0..5).flat_map(|k| {
        let [spike, slab] = [0.001, 10.0].map(|prior| NormalMean::given(&[y[k]], 0.1, prior));
        selection(k, 0.2, spike, slab)
    });
    Case::model(truths.collect::<Vec<_>>(), |m| {
        let g = m.params("g", 5, bernoulli(0.2));
        m.observe("y", y, normal(m.params("b", 5, normal(0.0, g.select(10.0, 0.001))), 0.1));
    })
}

fn switched_coefficients() -> Case {
    let y = [0.0, 0.45, 3.0];
    let truths = (0..3).flat_map(|k| {
        let off = NormalMean { log_evidence: ln_normal(y[k], 0.0, 0.1), mean: 0.0, sd: 1000.0 };
        selection(k, 0.5, off, NormalMean::given(&[y[k]], 0.1, 1000.0))
    });
    Case::model(truths.collect::<Vec<_>>(), |m| {
        let (g, b) = (m.params("g", 3, bernoulli(0.5)), m.params("b", 3, normal(0.0, 1000.0)));
        m.observe("y", y, normal(g * b, 0.1));
    })
}

fn unknown_trials() -> Case {
    let y = [53.0, 57.0, 66.0, 67.0, 72.0];
    let total: f64 = y.iter().sum();
    let ways: Vec<f64> =
        (0..=500).map(|n| y.iter().map(|&y| ln_choose(n.into(), y)).sum()).collect();
    let grid = Grid::new([integers(72, 500), between(0.0, 1.0, 600)], |[n, p]| {
        ways[n as usize] + total * p.ln() + (5.0 * n - total) * (1.0 - p).ln()
    });
    Case::model(grid.truths(["n", "p"]), |m| {
        let (n, p) = (m.param("n", discrete_uniform(72, 500)), m.param("p", uniform(0.0, 1.0)));
        m.observe("y", y, binomial(n, p));
    })
}
