//! Periodic signals, whose likelihoods have many peaks.

use std::f64::consts::{PI, TAU};

use ergodic::prelude::*;

use crate::case::Case;
use crate::grid::{Grid, between, over};
use crate::plain::{ln_normal, normal_fit};
use crate::simulate::{Simulator, steps};

cases![frequency_and_phase, phase_at_the_seam, aliased_frequency, damped_wave, irregular_orbit];

fn frequency_and_phase() -> Case {
    let t = steps(0.0, 0.25, 40);
    let y = Simulator::new(60).noisy(&t, 0.5, |t| 1.5 * (3.7 * t + 2.0).sin());
    let grid = Grid::new([between(0.0, 10.0, 500), between(0.0, TAU, 150)], |[w, phase]| {
        normal_fit(&t, &y, 0.5, |t| 1.5 * (w * t + phase).sin())
    });
    Case::model(grid.truths(["w", "phase"]), |m| {
        let (w, phase) = (m.param("w", uniform(0.0, 10.0)), m.param("phase", uniform(0.0, TAU)));
        m.observe("y", &y, normal(1.5 * (w * &t + phase).sin(), 0.5));
    })
}

/// One peak on the circle, which the ends of the range cut in two.
fn phase_at_the_seam() -> Case {
    let t = steps(0.0, 0.4, 30);
    let y = Simulator::new(61).noisy(&t, 0.7, |t| (t + 2.9).cos());
    let grid = Grid::new([between(-PI, PI, 4000)], |[phase]| {
        normal_fit(&t, &y, 0.7, |t| (t + phase).cos())
    });
    Case::model(grid.truths(["phase"]), |m| {
        m.observe("y", &y, normal((m.param("phase", uniform(-PI, PI)) + &t).cos(), 0.7));
    })
}

/// At whole times f and 1 - f give the same signal, and only the prior tells them apart.
fn aliased_frequency() -> Case {
    let t = steps(0.0, 1.0, 16);
    let y = Simulator::new(62).noisy(&t, 0.3, |t| (TAU * 0.3 * t).cos());
    let log_density =
        move |f: f64| (1.0 - f).ln() + normal_fit(&t, &y, 0.3, |t| (TAU * f * t).cos());
    let truths = Grid::new([between(0.0, 1.0, 10_000)], |[f]| log_density(f)).truths(["f"]);
    Case::closure(truths, Parameters::new().interval("f", 0.0, 1.0), move |x| log_density(x[0]))
}

fn damped_wave() -> Case {
    let t = steps(0.0, 0.1, 50);
    let y = Simulator::new(63).noisy(&t, 0.2, |t| 2.0 * (-0.4 * t).exp() * (9.0 * t).cos());
    // Other frequencies fit worse by a factor of about e^300.
    let grid = Grid::new([over(8.5, 9.5, 120), over(0.1, 0.8, 120)], |[w, decay]| {
        normal_fit(&t, &y, 0.2, |t| 2.0 * (-decay * t).exp() * (w * t).cos()) - decay
    });
    let parameters = Parameters::new().interval("w", 0.0, 20.0).positive("decay");
    Case::with_gradient(grid.truths(["w", "decay"]), parameters, move |x, gradient| {
        let mut log_density = -x[1];
        gradient[1] = -1.0;
        for (t, y) in t.iter().zip(&y) {
            let (envelope, (sin, cos)) = (2.0 * (-x[1] * t).exp(), (x[0] * t).sin_cos());
            let score = (y - envelope * cos) / 0.2;
            log_density -= 0.5 * score * score;
            gradient[0] -= score * envelope * t * sin / 0.2;
            gradient[1] -= score * envelope * t * cos / 0.2;
        }
        log_density
    })
}

fn irregular_orbit() -> Case {
    let mut data = Simulator::new(64);
    let t: Vec<f64> = (0..30).map(|_| data.uniform(-60.0, 60.0)).collect();
    let y = data.noisy(&t, 8.0, |t| 40.0 * (TAU * t / 17.3).sin() + 25.0 * (TAU * t / 17.3).cos());
    // Other periods fit worse by a factor of over e^100.
    let axes = [over(16.7, 17.9, 56), over(20.0, 60.0, 50), over(5.0, 45.0, 50)];
    let grid = Grid::new(axes, |[period, a, b]| {
        let prior = ln_normal(a, 0.0, 50.0) + ln_normal(b, 0.0, 50.0);
        let curve = |t: f64| a * (TAU * t / period).sin() + b * (TAU * t / period).cos();
        prior + normal_fit(&t, &y, 8.0, curve)
    });
    Case::model(grid.truths(["period", "a", "b"]), |m| {
        let angle = TAU / m.param("period", uniform(5.0, 60.0)) * &t;
        let [a, b] = ["a", "b"].map(|name| m.param(name, normal(0.0, 50.0)));
        m.observe("y", &y, normal(a * angle.sin() + b * angle.cos(), 8.0));
    })
}
