//! Posteriors where a chain can linger far from the mass, and leave its way there in the draws.

use ergodic::prelude::*;

use crate::case::Case;
use crate::grid::{Grid, over};
use crate::plain::{ln_normal, normal_fit};
use crate::simulate::{Simulator, steps};

cases![short_sine, spectral_line];

fn short_sine() -> Case {
    super::modes::sine(0.1)
}

fn spectral_line() -> Case {
    let line = |x: f64, centre: f64| (-0.5 * ((x - centre) / 5.0).powi(2)).exp();
    let x = steps(400.0, 2.0, 150);
    let y = Simulator::new(10).noisy(&x, 0.5, |x| 5.0 * line(x, 656.0));
    // A line anywhere else fits worse by a factor of about e^200.
    let grid = Grid::new([over(640.0, 670.0, 120), over(1.0, 9.0, 120)], |[centre, height]| {
        let prior = ln_normal(centre, 550.0, 100.0) + ln_normal(height, 0.0, 5.0);
        prior + normal_fit(&x, &y, 0.5, |x| height * line(x, centre))
    });
    Case::model(grid.truths(["centre", "height"]), |m| {
        let centre = m.param("centre", normal(550.0, 100.0));
        let height = m.param("height", half_normal(5.0));
        m.observe("y", &y, normal(height * (-0.5 * ((centre - &x) / 5.0).square()).exp(), 0.5));
    })
}
