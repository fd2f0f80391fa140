//! Simulation-based calibration (Talts et al., 2018): a parameter drawn from the prior has a
//! uniform rank among the draws of the posterior that its data give.
//!
//! Priors and data are simulated here, without the library's distributions, so that a fault in one cannot cancel itself.
//! Each parameter has two tests, at a level of 0.1% or less each, so a correct sampler fails one of
//! the five families on about 2% of seeds.

use std::f64::consts::TAU;

use ergodic::prelude::*;

use crate::simulate::{Simulator, steps};

const FITS: u64 = 100;
const MOST_REFUSED: usize = 3;
/// Draws kept of each fit, so that a rank is one of 100. A converged run has an ESS of 400.
const DRAWS: usize = 99;
const BINS: usize = 10;
/// The 99.9% point of chi-square with nine degrees of freedom.
const MOST_CHI_SQUARE: f64 = 27.88;
/// A missed mode leaves the truth outside all the draws. Chance does so more often than this with
/// a probability of 0.02%.
const MOST_OUTSIDE: usize = 8;

/// Draws the parameters from the prior and data from them, and gives the model of those data.
type Family<const N: usize> = fn(&mut Simulator) -> ([f64; N], Model);

fn calibrate<const N: usize>(names: [&str; N], family: Family<N>) {
    let (mut ranks, mut refusals) = (Vec::new(), Vec::new());
    for seed in 1..=FITS {
        // Data and fit must not share their random numbers.
        let mut data = Simulator::new(1_000_000 + seed);
        let (truth, model) = family(&mut data);
        match sample(&model).seed(seed).threads(1).run() {
            Ok(chain) => {
                let ranked = (0..N).map(|k| rank(&chain, names[k], truth[k], &mut data));
                ranks.push(ranked.collect::<Vec<_>>());
            }
            Err(error) => refusals.push(format!("seed {seed}, from {truth:?}: {error}")),
        }
        assert!(refusals.len() <= MOST_REFUSED, "too many refusals:\n{}", refusals.join("\n"));
    }
    println!("{} of {FITS} fits were refused", refusals.len());
    let mut failed = Vec::new();
    for (k, name) in names.iter().enumerate() {
        let mut bins = [0.0; BINS];
        ranks.iter().for_each(|fit| bins[fit[k] * BINS / (DRAWS + 1)] += 1.0);
        let expected = ranks.len() as f64 / BINS as f64;
        let chi_square: f64 = bins.iter().map(|count| (count - expected).powi(2) / expected).sum();
        let outside = ranks.iter().filter(|fit| [0, DRAWS].contains(&fit[k])).count();
        println!("{name}: ranks {bins:.0?}, chi-square {chi_square:.1}, {outside} outside");
        if chi_square > MOST_CHI_SQUARE || outside > MOST_OUTSIDE {
            failed.push(name);
        }
    }
    assert!(failed.is_empty(), "the ranks of {failed:?} are not uniform");
}

/// How many of the thinned draws are below the truth, with ties broken at random.
fn rank(chain: &Chain, name: &str, truth: f64, data: &mut Simulator) -> usize {
    let draws = chain.draws(name).unwrap().concat();
    let thinned = || (0..DRAWS).map(|i| draws[i * draws.len() / DRAWS]);
    let ties = thinned().filter(|&draw| draw == truth).count();
    thinned().filter(|&draw| draw < truth).count() + data.uniform(0.0, ties as f64 + 1.0) as usize
}

#[test]
#[ignore = "100 fits"]
fn robust_regression() {
    calibrate(["a", "b", "sigma"], |data| {
        let (a, b) = (data.normal(0.0, 20.0), data.normal(0.0, 5.0));
        let (sigma, x) = (data.normal(-0.5, 0.7).exp(), steps(0.0, 1.0, 12));
        let y: Vec<f64> = x.iter().map(|x| data.t4(a + b * x, sigma)).collect();
        let model = Model::build(|m| {
            let line = m.param("a", normal(0.0, 20.0)) + m.param("b", normal(0.0, 5.0)) * &x;
            m.observe("y", &y, student_t(4.0, line, m.param("sigma", log_normal(-0.5, 0.7))));
        });
        ([a, b, sigma], model.unwrap())
    });
}

#[test]
#[ignore = "100 fits"]
fn two_components() {
    calibrate(["means[0]", "means[1]", "weight"], |data| {
        let mut means = [data.normal(20.0, 8.0), data.normal(20.0, 8.0)];
        means.sort_by(f64::total_cmp);
        let weight = data.uniform(0.2, 0.8);
        let low = data.binomial(30.0, weight) as usize;
        let y = data.clusters(&[(low, means[0], 1.0), (30 - low, means[1], 1.0)]);
        let model = Model::build(|m| {
            let means = m.params("means", 2, normal(20.0, 8.0).sorted());
            let weight = m.param("weight", uniform(0.2, 0.8));
            let components = [0, 1].map(|k| normal(means.at(k), 1.0));
            m.observe("y", &y, mixture(m.stack(&[weight, 1.0 - weight]), components));
        });
        ([means[0], means[1], weight], model.unwrap())
    });
}

#[test]
#[ignore = "100 fits"]
fn poisson_regression() {
    calibrate(["a", "b"], |data| {
        let (a, b, x) = (data.normal(2.0, 1.0), data.normal(0.0, 0.005), steps(0.0, 15.0, 25));
        let y = data.counts(&x, |x| (a + b * x).exp());
        let model = Model::build(|m| {
            let score = m.param("a", normal(2.0, 1.0)) + m.param("b", normal(0.0, 0.005)) * &x;
            m.observe("y", &y, poisson(score.exp()));
        });
        ([a, b], model.unwrap())
    });
}

#[test]
#[ignore = "100 fits"]
fn sinusoid() {
    calibrate(["w", "phase", "height"], |data| {
        let (w, phase) = (data.uniform(0.5, 6.0), data.uniform(0.0, TAU));
        let (height, t) = (data.normal(0.0, 0.4).exp(), steps(0.0, 0.4, 25));
        let y = data.noisy(&t, 0.5, |t| height * (w * t + phase).sin());
        let model = Model::build(|m| {
            let angle = m.param("w", uniform(0.5, 6.0)) * &t + m.param("phase", uniform(0.0, TAU));
            m.observe("y", &y, normal(m.param("height", log_normal(0.0, 0.4)) * angle.sin(), 0.5));
        });
        ([w, phase, height], model.unwrap())
    });
}

#[test]
#[ignore = "100 fits"]
fn integer_change_point() {
    calibrate(["change", "early", "late"], |data| {
        let (change, t) = (data.uniform(1.0, 40.0).floor(), steps(0.0, 1.0, 40));
        let [early, late] = [(); 2].map(|()| data.normal(1.5, 0.8).exp());
        let y = data.counts(&t, |t| if t < change { early } else { late });
        let model = Model::build(|m| {
            let change = m.param("change", discrete_uniform(1, 39));
            let [early, late] = ["early", "late"].map(|name| m.param(name, log_normal(1.5, 0.8)));
            m.observe("y", &y, poisson(m.data(&t).lt(change).select(early, late)));
        });
        ([change, early, late], model.unwrap())
    });
}
