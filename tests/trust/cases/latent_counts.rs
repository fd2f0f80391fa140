//! Populations that are seen only in part.

use ergodic::prelude::*;

use crate::case::Case;
use crate::grid::{Grid, between, integers, log_over, over};
use crate::plain::{lgamma, ln_choose, ln_normal};
use crate::simulate::{Simulator, steps};

cases![n_mixture, capture_recapture, removal_sampling, occupancy_with_covariate, serial_numbers];

fn n_mixture() -> Case {
    let mut data = Simulator::new(70);
    let sizes = data.counts(&[6.0; 15], |rate| rate);
    let y: Vec<[f64; 3]> = sizes.iter().map(|&n| [n; 3].map(|n| data.binomial(n, 0.6))).collect();
    // For each site and size, the factors that depend on no parameter.
    let ways = y.iter().map(|site| {
        let of = |n: f64| site.iter().map(|&y| ln_choose(n, y)).sum::<f64>() - lgamma(n + 1.0);
        steps(0.0, 1.0, 100).into_iter().map(|n| of(n).exp()).collect()
    });
    let (ways, total): (Vec<Vec<f64>>, f64) = (ways.collect(), y.iter().flatten().sum());
    let grid = Grid::new([log_over(1.5, 60.0, 150), between(0.0, 1.0, 150)], |[rate, p]| {
        let ratio = rate * (1.0 - p).powi(3);
        let sites = ways.iter().map(|w| w.iter().rev().fold(0.0, |sum, w| sum * ratio + w).ln());
        let prior = 3.0 * rate.ln() - 0.5 * rate + 3.0 * (p * (1.0 - p)).ln();
        prior + sites.sum::<f64>() - 15.0 * rate + total * (p / (1.0 - p)).ln()
    });
    Case::model(grid.truths(["rate", "p"]), |m| {
        let (rate, p) = (m.param("rate", gamma(4.0, 0.5)), m.param("p", beta(4.0, 4.0)));
        let sizes = m.params("sizes", 15, poisson(rate));
        for visit in 0..3 {
            let counts: Vec<f64> = y.iter().map(|site| site[visit]).collect();
            m.observe(&format!("visit{visit}"), counts, binomial(sizes, p));
        }
    })
}

/// Three occasions, on each of which marked and unmarked animals are caught with one probability.
fn capture_recapture() -> Case {
    let (marked, new, again) = ([0.0, 62.0, 108.0], [62.0, 46.0, 41.0], [0.0, 13.0, 22.0]);
    let (seen, caught) = (149.0, 184.0);
    let grid = Grid::new([integers(149, 1000), over(0.02, 0.5, 300)], |[n, p]| {
        ln_choose(n, seen) + caught * p.ln() + (3.0 * n - caught) * (1.0 - p).ln()
    });
    Case::model(grid.truths(["n", "p"]), |m| {
        let (n, p) = (m.param("n", discrete_uniform(149, 1000)), m.param("p", uniform(0.0, 1.0)));
        m.observe("new", new, binomial(n - marked, p));
        m.observe("again", again, binomial(marked, p));
    })
}

fn removal_sampling() -> Case {
    let log_density = |[n, p]: [f64; 2]| {
        let passes = [(0.0, 120.0), (120.0, 71.0), (191.0, 45.0), (236.0, 24.0)];
        let pass = |left: f64, y: f64| ln_choose(left, y) + y * p.ln() + (left - y) * (-p).ln_1p();
        passes.iter().map(|&(gone, y)| pass(n - gone, y)).sum::<f64>()
    };
    let truths =
        Grid::new([integers(260, 600), over(0.05, 0.7, 250)], log_density).truths(["n", "p"]);
    let parameters = Parameters::new().integer("n", 260, 600).interval("p", 0.0, 1.0);
    Case::closure(truths, parameters, move |x| log_density([x[0], x[1]]))
}

/// Whether a site is occupied is summed out.
fn occupancy_with_covariate() -> Case {
    let share = |score: f64| 1.0 / (1.0 + (-score).exp());
    let (mut data, height) = (Simulator::new(73), steps(-500.0, 25.0, 41));
    let mut site = |h: &f64| data.binomial(1.0, share(0.004 * h)) * data.binomial(5.0, 0.5);
    let seen: Vec<f64> = height.iter().map(&mut site).collect();
    let axes = [over(-4.0, 5.0, 56), over(-0.008, 0.03, 64), over(0.1, 0.9, 48)];
    let grid = Grid::new(axes, |[a, b, p]| {
        let sites = height.iter().zip(&seen).map(|(h, &y)| {
            let (present, y) = (share(a + b * h), y as i32);
            present * p.powi(y) * (1.0 - p).powi(5 - y) + if y == 0 { 1.0 - present } else { 0.0 }
        });
        ln_normal(a, 0.0, 1.5) + ln_normal(b, 0.0, 0.01) + sites.product::<f64>().ln()
    });
    Case::model(grid.truths(["a", "b", "p"]), |m| {
        let score = m.param("a", normal(0.0, 1.5)) + m.param("b", normal(0.0, 0.01)) * &height;
        let sightings = binomial(5, m.param("p", uniform(0.0, 1.0)));
        m.observe("seen", &seen, sightings.zero_inflated((-score).logistic()));
    })
}

/// The range of the integer is long, and most of it is impossible or has no mass.
fn serial_numbers() -> Case {
    let y = [314, 2718, 1618, 4669, 577, 1414, 3010, 4142, 2302, 693, 1732, 3679];
    let grid = Grid::new([integers(4669, 50_000)], |[n]| -12.0 * n.ln());
    Case::model(grid.truths(["n"]), |m| {
        m.observe("y", y, discrete_uniform(1, m.param("n", discrete_uniform(1, 50_000))));
    })
}
