//! Data in the units that they came in.

use ergodic::prelude::*;

use crate::case::Case;
use crate::grid::{Grid, log_over, over};
use crate::plain::{ln_log_normal, ln_normal, normal_fit, poisson_fit};
use crate::simulate::{Simulator, steps};
use crate::truth::Truth;

cases![solar_mass, picosecond_decay, income_in_cents, burst_at_timestamp, arrhenius, mixed_scales];

fn solar_mass() -> Case {
    let y = Simulator::new(80).clusters(&[(20, 1.989e30, 2e27)]);
    let axes = [over(1.98e30, 2e30, 300), log_over(4e26, 2e28, 200)];
    let grid = Grid::new(axes, |[mass, sigma]| {
        let prior = ln_normal(mass, 0.0, 1e31) + ln_log_normal(sigma, 63.0, 3.0);
        prior + normal_fit(&y, &y, sigma, |_| mass)
    });
    Case::model(grid.truths(["mass", "sigma"]), |m| {
        let mass = m.param("mass", normal(0.0, 1e31));
        m.observe("y", &y, normal(mass, m.param("sigma", log_normal(63.0, 3.0))));
    })
}

fn picosecond_decay() -> Case {
    let t = steps(0.0, 1e-12, 30);
    let y = Simulator::new(81).counts(&t, |t| 400.0 * (-t / 8e-12).exp() + 5.0);
    let grid = Grid::new([over(280.0, 520.0, 150), over(6e-12, 1e-11, 150)], |[peak, life]| {
        let prior = ln_normal(peak, 0.0, 1000.0) + ln_normal(life, 0.0, 1e-10);
        prior + poisson_fit(&t, &y, |t| (peak * (-t / life).exp() + 5.0).ln())
    });
    Case::model(grid.truths(["peak", "life"]), |m| {
        let (peak, life) =
            (m.param("peak", half_normal(1000.0)), m.param("life", half_normal(1e-10)));
        m.observe("y", &y, poisson(peak * (-(&t / life)).exp() + 5.0));
    })
}

fn income_in_cents() -> Case {
    let (mut data, x) = (Simulator::new(82), steps(2e6, 1e5, 81));
    let y: Vec<f64> =
        x.iter().map(|x| data.binomial(1.0, 1.0 / (1.0 + (3.0 - 5e-7 * x).exp()))).collect();
    let grid = Grid::new([over(-3.0, 3.0, 120), over(-5e-7, 2.5e-6, 120)], |[level, b]| {
        let scores = x.iter().map(|x| level + b * (x - 6e6));
        let fit: f64 = scores.zip(&y).map(|(score, y)| y * score - score.exp().ln_1p()).sum();
        ln_normal(level - 6e6 * b, 0.0, 10.0) + ln_normal(b, 0.0, 1.0) + fit
    });
    let truths = [grid.moments("a", |[level, b]| level - 6e6 * b), grid.truth("b", 1)];
    Case::model(truths, |m| {
        let (a, b) = (m.param("a", normal(0.0, 10.0)), m.param("b", normal(0.0, 1.0)));
        m.observe("y", &y, bernoulli_logit(a + b * &x));
    })
}

/// Counts every quarter of an hour for a day, with a burst of about an hour.
fn burst_at_timestamp() -> Case {
    const DAY: f64 = 1.7e9;
    let rate = |t: f64, [when, size]: [f64; 2]| 5.0 + size * (-((t - when) / 1800.0).powi(2)).exp();
    let t = steps(DAY, 900.0, 96);
    let y = Simulator::new(83).counts(&t, |t| rate(t, [DAY + 70_000.0, 40.0]));
    // A burst at any other time fits worse by a factor of over e^100.
    let axes = [over(DAY + 68_000.0, DAY + 72_000.0, 120), over(10.0, 80.0, 120)];
    let grid = Grid::new(axes, |at| poisson_fit(&t, &y, |t| rate(t, at).ln()) - 0.02 * at[1]);
    Case::model(grid.truths(["when", "size"]), |m| {
        let when = m.param("when", uniform(DAY, DAY + 86_400.0));
        let size = m.param("size", exponential(0.02));
        m.observe("y", &y, poisson(5.0 + size * (-((when - &t) / 1800.0).square()).exp()));
    })
}

/// A factor of 1e13 and an energy in joules a mole, which are almost perfectly correlated.
fn arrhenius() -> Case {
    const GAS: f64 = 8.314;
    let cold: Vec<f64> = steps(300.0, 5.0, 12).iter().map(|kelvin| 1.0 / (GAS * kelvin)).collect();
    let logs = Simulator::new(84).noisy(&cold, 0.05, |cold| 30.0 - 9e4 * cold);
    let middle = cold.iter().sum::<f64>() / 12.0;
    let grid = Grid::new([over(-4.0, -2.0, 200), over(8e4, 1e5, 200)], |[level, energy]| {
        let prior = ln_normal(level + energy * middle, 25.0, 10.0) + ln_normal(energy, 0.0, 2e5);
        prior + normal_fit(&cold, &logs, 0.05, |cold| level - energy * (cold - middle))
    });
    let factor = grid.moments("factor", |[level, energy]| (level + energy * middle).exp());
    let y: Vec<f64> = logs.iter().map(|log| log.exp()).collect();
    Case::model([factor, grid.truth("energy", 1)], |m| {
        let factor = m.param("factor", log_normal(25.0, 10.0));
        let energy = m.param("energy", half_normal(2e5));
        m.observe("y", &y, log_normal(factor.ln() - energy * &cold, 0.05));
    })
}

fn mixed_scales() -> Case {
    let parts = [("tiny", 3e-15, 1e-16), ("huge", -4e18, 1e17), ("far", 1e6, 1e-2)];
    let truths = parts.map(|(name, mean, sd)| Truth::normal_mixture(name, &[(1.0, mean, sd)]));
    let parameters = Parameters::new().real("tiny").real("huge").real("far");
    Case::with_gradient(truths, parameters, move |x, gradient| {
        let mut log_density = 0.0;
        for (k, (_, mean, sd)) in parts.into_iter().enumerate() {
            gradient[k] = (mean - x[k]) / (sd * sd);
            log_density += ln_normal(x[k], mean, sd);
        }
        log_density
    })
}
