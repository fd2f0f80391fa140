//! Flat priors: two that leave no posterior, and others that do and must still run.

use ergodic::prelude::*;

use crate::case::Case;
use crate::grid::{Grid, log_over, over, up_to};
use crate::plain::{ln_normal, normal_fit};
use crate::simulate::{Simulator, steps};
use crate::truth::Truth;

cases![
    improper_log_scale,
    improper_decay_rate,
    flat_mean_and_scale,
    flat_log_scale_few_points,
    flat_cauchy_location,
    flat_rate_without_events,
    flat_logistic_regression,
    flat_group_scale,
    flat_timestamps,
    flat_and_very_wide,
];

/// The likelihood levels off as tau goes to 0.
fn improper_log_scale() -> Case {
    let y = [3.1, -2.7, 3.4, -3.3, 2.6, -2.9, 3.2, -3.0];
    Case::improper("log_tau", |m| {
        let (mu, tau) = (m.param("mu", normal(0.0, 10.0)), m.param("log_tau", flat()).exp());
        m.observe("y", y, normal(mu, (1.0 + tau.square()).sqrt()));
    })
}

/// The likelihood levels off as k goes to infinity.
fn improper_decay_rate() -> Case {
    Case::improper("k", |m| {
        let curve = (-m.param("k", half_flat()) * [1.0, 2.0, 3.0, 4.0]).exp();
        m.observe("y", [0.62, 0.35, 0.25, 0.1], normal(curve, 0.1));
    })
}

fn flat_mean_and_scale() -> Case {
    let y = Simulator::new(31).clusters(&[(20, 50.0, 4.0)]);
    let grid = Grid::new([over(25.0, 75.0, 250), log_over(1.0, 40.0, 200)], |[mu, sigma]| {
        normal_fit(&y, &y, sigma, |_| mu)
    });
    Case::model(grid.truths(["mu", "sigma"]), |m| {
        m.observe("y", &y, normal(m.param("mu", flat()), m.param("sigma", half_flat())));
    })
}

/// The mean is a t with three degrees of freedom, so its tails fall slowly.
fn flat_log_scale_few_points() -> Case {
    let y = [1.0, 2.5, 0.5, 4.0];
    // The first coordinate is the mean's distance from that of the data, in units of sigma.
    let grid = Grid::new([over(-5.0, 5.0, 300), over(-3.0, 10.0, 300)], |[z, log_sigma]| {
        log_sigma + normal_fit(&y, &y, log_sigma.exp(), |_| 2.0 + z * log_sigma.exp())
    });
    let mu = grid.normal_given("mu", |[_, log_sigma]| (2.0, log_sigma.exp() / 2.0));
    Case::model([mu.cuts_only(), grid.truth("log_sigma", 1)], |m| {
        m.observe("y", y, normal(m.param("mu", flat()), m.param("log_sigma", flat()).exp()));
    })
}

fn flat_cauchy_location() -> Case {
    let y = [-1.2, 0.3, 0.9, 1.4, 6.0];
    let log_density = move |mu: f64| -y.iter().map(|y| (y - mu).powi(2).ln_1p()).sum::<f64>();
    let grid = Grid::new([over(-60.0, 60.0, 4000)], |[mu]| log_density(mu));
    Case::closure(grid.truths(["mu"]), Parameters::new().real("mu"), move |x| log_density(x[0]))
}

/// The density is level towards 0, which is a bound and so does no harm.
fn flat_rate_without_events() -> Case {
    let grid = Grid::new([up_to(10.0, 4000)], |[rate]| -3.0 * rate);
    Case::model(grid.truths(["rate"]), |m| {
        m.observe("y", [0, 0, 0], poisson(m.param("rate", half_flat())));
    })
}

/// The bioassay of Racine et al. (1986), which is nearly separated.
fn flat_logistic_regression() -> Case {
    let (dose, deaths) = ([-0.86, -0.3, -0.05, 0.73], [0.0, 1.0, 3.0, 5.0]);
    let grid = Grid::new([over(-10.0, 20.0, 250), over(-10.0, 120.0, 300)], |[a, b]| {
        let scores = dose.iter().map(|dose| a + b * dose);
        scores.zip(deaths).map(|(score, y)| y * score - 5.0 * score.exp().ln_1p()).sum()
    });
    Case::model(grid.truths(["a", "b"]), |m| {
        let (a, b) = (m.param("a", flat()), m.param("b", flat()));
        m.observe("deaths", deaths, binomial_logit(5, a + b * dose));
    })
}

/// The eight schools of Rubin (1981), non-centred.
fn flat_group_scale() -> Case {
    let y = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
    let errors = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];
    let grid = Grid::new([over(-120.0, 140.0, 400), up_to(200.0, 600)], |[mu, tau]| {
        y.iter().zip(errors).map(|(&y, error)| ln_normal(y, mu, tau.hypot(error))).sum()
    });
    // The density of tau falls only as its seventh power, so its sd hangs on a few draws.
    let truths = [grid.truth("mu", 0), Truth { sd: None, ..grid.truth("tau", 1) }];
    Case::model(truths, |m| {
        let (mu, tau) = (m.param("mu", flat()), m.param("tau", half_flat()));
        m.observe("y", y, normal(mu + tau * m.params("z", 8, normal(0.0, 1.0)), errors));
    })
}

fn flat_timestamps() -> Case {
    let (t, middle) = (steps(1.7e9, 60.0, 100), 1.7e9 + 2970.0);
    let y = Simulator::new(32).noisy(&t, 0.5, |t| 20.0 + 1e-3 * (t - middle));
    let grid = Grid::new([over(19.0, 21.0, 120), over(5e-4, 1.5e-3, 120)], |[level, b]| {
        normal_fit(&t, &y, 0.5, |t| level + b * (t - middle))
    });
    let truths = [grid.moments("a", |[level, b]| level - b * middle), grid.truth("b", 1)];
    Case::model(truths, |m| {
        m.observe("y", &y, normal(m.param("a", flat()) + m.param("b", flat()) * &t, 0.5));
    })
}

/// The density looks level for many orders of magnitude around any start.
fn flat_and_very_wide() -> Case {
    let y = [2.1e12, 3.4e12, 2.9e12];
    let grid = Grid::new([over(-1e13, 2e13, 1000)], |[mu]| normal_fit(&y, &y, 1e12, |_| mu));
    Case::model(grid.truths(["mu"]), |m| {
        m.observe("y", y, normal(m.param("mu", flat()), 1e12));
    })
}
