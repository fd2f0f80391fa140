//! Plots and the report.
#![cfg(feature = "plot")]

mod calibration;
mod pictures;
mod report;

use ergodic::Generator;
use ergodic::plot::Plot;
use ergodic::prelude::*;
use rand::{RngExt, SeedableRng};

/// Four chains in which `value` makes each quantity from its index, the chain and a normal draw.
fn simulate<S: AsRef<str>>(
    names: &[S],
    draws: usize,
    value: impl Fn(usize, usize, f64) -> f64,
) -> Chain {
    let mut rng = Generator::seed_from_u64(1);
    let mut row = |chain| {
        (0..names.len())
            .map(|at| value(at, chain, rng.sample(rand_distr::StandardNormal)))
            .collect()
    };
    let chains = (0..4).map(|chain| (0..draws).map(|_| row(chain)).collect());
    Chain::from_draws(names, chains.collect()).unwrap()
}

fn all_plots(chain: &Chain) -> [Plot; 6] {
    [
        chain.plot_histogram(),
        chain.plot_trace(),
        chain.plot_rank(),
        chain.plot_autocorrelation(),
        chain.plot_pairs(),
        chain.plot_forest(),
    ]
}

/// The texts of a plot, as an XML parser finds them.
fn texts(plot: &Plot) -> Vec<String> {
    let document = roxmltree::Document::parse(plot.svg()).unwrap();
    let nodes = document.descendants().filter(|node| node.has_tag_name("text"));
    nodes.map(|node| node.text().unwrap_or_default().trim().to_owned()).collect()
}

#[track_caller]
fn assert_says(plot: &Plot, words: &str) {
    let texts = texts(plot);
    assert!(texts.iter().any(|text| text.contains(words)), "no {words:?} in {texts:?}");
}

const EFFECTS: [f64; 8] = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
const ERRORS: [f64; 8] = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];

/// Eight schools in the centred form, behind more parameters than a plot shows.
fn funnel() -> (Model, Chain) {
    let model = Model::build(|m| {
        m.params("spare", 12, normal(0.0, 1.0));
        let mu = m.param("mu", normal(0.0, 5.0));
        let tau = m.param("tau", half_cauchy(5.0));
        let theta = m.params("theta", 8, normal(mu, tau));
        m.observe("y", EFFECTS, normal(theta, ERRORS));
    })
    .unwrap();
    let chain = Nuts::new()
        .step_halving(false)
        .target_acceptance(0.6)
        .on(&model)
        .seed(1)
        .draws(1000)
        .run()
        .unwrap();
    (model, chain)
}
