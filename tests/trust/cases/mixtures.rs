//! Mixtures, with their labels summed out or sampled, and narrow peaks inside wide ones.

use ergodic::prelude::*;

use crate::case::Case;
use crate::grid::{Grid, between, over};
use crate::plain::{NormalMean, ln_add, ln_normal};
use crate::simulate::Simulator;
use crate::truth::Truth;

cases![
    unknown_weight,
    sampled_labels,
    three_clusters,
    unsorted_means,
    labelled_counts,
    summed_spike_and_slab,
    narrow_likelihood_component,
    needle_in_closure,
];

/// The log posterior, up to a constant, of N(0, `prior`) means of clusters with an sd of 1.
fn clusters<const K: usize>(y: &[f64], weights: [f64; K], means: [f64; K], prior: f64) -> f64 {
    let height = |y: f64| (0..K).map(move |k| weights[k] * (-0.5 * (y - means[k]).powi(2)).exp());
    let fit: f64 = y.iter().map(|&y| height(y).sum::<f64>().ln()).sum();
    fit + means.iter().map(|&mean| ln_normal(mean, 0.0, prior)).sum::<f64>()
}

fn unknown_weight() -> Case {
    let y = Simulator::new(50).clusters(&[(32, 20.0, 1.0), (8, 27.0, 1.0)]);
    let axes = [over(18.0, 22.0, 50), over(24.0, 30.0, 50), between(0.0, 1.0, 50)];
    let grid = Grid::new(axes, |[low, high, w]| clusters(&y, [w, 1.0 - w], [low, high], 30.0));
    Case::model(grid.truths(["means[0]", "means[1]", "weights[0]"]), |m| {
        let means = m.params("means", 2, normal(0.0, 30.0).sorted());
        let weights = m.param("weights", dirichlet([1.0, 1.0]));
        m.observe("y", &y, mixture(weights, [0, 1].map(|k| normal(means.at(k), 1.0))));
    })
}

fn sampled_labels() -> Case {
    let y = Simulator::new(51).clusters(&[(20, 12.0, 1.0), (20, 17.0, 1.0)]);
    let axes = [over(9.5, 14.5, 100), over(14.5, 19.5, 100)];
    let grid = Grid::new(axes, |means| clusters(&y, [0.5; 2], means, 20.0));
    Case::model(grid.truths(["means[0]", "means[1]"]), |m| {
        let means = m.params("means", 2, normal(0.0, 20.0).sorted());
        let labels = m.params("labels", y.len(), categorical([0.5, 0.5]));
        m.observe("y", &y, normal(means.gather(labels), 1.0));
    })
}

/// Two components on the far cluster and one across the near two is a trap.
fn three_clusters() -> Case {
    let y = Simulator::new(52).clusters(&[(12, -8.0, 1.0), (12, 0.0, 1.0), (12, 25.0, 1.0)]);
    let axes = [-8.0, 0.0, 25.0].map(|mean| over(mean - 2.5, mean + 2.5, 48));
    let grid = Grid::new(axes, |means| clusters(&y, [1.0 / 3.0; 3], means, 20.0));
    Case::model(grid.truths(["means[0]", "means[1]", "means[2]"]), |m| {
        let means = m.params("means", 3, normal(0.0, 20.0).sorted());
        m.observe("y", &y, mixture([1.0 / 3.0; 3], [0, 1, 2].map(|k| normal(means.at(k), 1.0))));
    })
}

/// The weights are nearly equal, so both ways to label the clusters have mass.
fn unsorted_means() -> Case {
    let y = Simulator::new(53).clusters(&[(12, -3.0, 1.0), (17, 3.0, 1.0)]);
    let grid = Grid::new([over(-6.0, 6.0, 240); 2], |means| clusters(&y, [0.45, 0.55], means, 5.0));
    Case::model(grid.truths(["means[0]", "means[1]"]), |m| {
        let means = m.params("means", 2, normal(0.0, 5.0));
        m.observe("y", &y, mixture([0.45, 0.55], [0, 1].map(|k| normal(means.at(k), 1.0))));
    })
}

fn labelled_counts() -> Case {
    let y = Simulator::new(54).counts(&[30.0, 70.0].repeat(15), |rate| rate);
    let grid = Grid::new([over(18.0, 45.0, 100), over(52.0, 90.0, 100)], |[low, high]| {
        let fit = y.iter().map(|y| ln_add(y * low.ln() - low, y * high.ln() - high));
        fit.sum::<f64>() - 0.02 * (low + high)
    });
    Case::model(grid.truths(["rates[0]", "rates[1]"]), |m| {
        let rates = m.params("rates", 2, exponential(0.02).sorted());
        m.observe("y", &y, poisson(rates.gather(m.params("labels", y.len(), bernoulli(0.5)))));
    })
}

fn summed_spike_and_slab() -> Case {
    let y = [0.9, 0.4, 1.6, 1.5];
    let parts = [0.005, 3.0].map(|prior| NormalMean::given(&y, 1.0, prior));
    let parts = parts.map(|part| (part.log_evidence.exp(), part.mean, part.sd));
    Case::model([Truth::normal_mixture("b", &parts)], |m| {
        let b = m.param("b", mixture([0.5, 0.5], [normal(0.0, 0.005), normal(0.0, 3.0)]));
        m.observe("y", y, normal(b, 1.0));
    })
}

/// One reading, from either a precise instrument or a rough one.
fn narrow_likelihood_component() -> Case {
    let parts = [0.01, 2.0].map(|noise| NormalMean::given(&[1.5], noise, 5.0));
    let parts = parts.map(|part| (part.log_evidence.exp(), part.mean, part.sd));
    Case::model([Truth::normal_mixture("x", &parts)], |m| {
        let x = m.param("x", normal(0.0, 5.0));
        m.observe("y", 1.5, mixture([0.5, 0.5], [normal(x, 0.01), normal(x, 2.0)]));
    })
}

fn needle_in_closure() -> Case {
    let parts = [(0.6, 0.0, 1.0), (0.4, 0.8, 0.05)];
    let truths = ["x", "y"].map(|name| Truth::normal_mixture(name, &parts));
    Case::closure(truths, Parameters::new().real("x").real("y"), move |x| {
        let [wide, narrow] = parts.map(|(weight, mean, sd)| {
            weight.ln() + ln_normal(x[0], mean, sd) + ln_normal(x[1], mean, sd)
        });
        ln_add(wide, narrow)
    })
}
