//! Kinks, jumps and walls at an unknown place.

use ergodic::prelude::*;

use crate::case::Case;
use crate::grid::{Grid, between, integers, over};
use crate::plain::{ln_normal, normal_fit};
use crate::simulate::{Simulator, steps};

cases![hinge, toxic_dose, guarantee_time, variance_shift_year];

fn hinge() -> Case {
    let x = steps(0.0, 1.0, 40);
    let y = Simulator::new(100).noisy(&x, 1.0, |x| 0.8 * (x - 28.0).max(0.0));
    let grid = Grid::new([between(0.0, 100.0, 400), over(-1.0, 4.0, 200)], |[knot, slope]| {
        ln_normal(slope, 0.0, 5.0) + normal_fit(&x, &y, 1.0, |x| slope * (x - knot).max(0.0))
    });
    Case::model(grid.truths(["knot", "slope"]), |m| {
        let (knot, slope) =
            (m.param("knot", uniform(0.0, 100.0)), m.param("slope", normal(0.0, 5.0)));
        m.observe("y", &y, normal(slope * (&x - knot).max(0.0), 1.0));
    })
}

/// The likelihood is a staircase in the threshold.
fn toxic_dose() -> Case {
    let risk = |dose: f64, [limit, high]: [f64; 2]| if dose < limit { 0.1 } else { high };
    let (mut data, dose) = (Simulator::new(101), steps(10.0, 10.0, 19));
    let y: Vec<f64> =
        dose.iter().map(|&dose| data.binomial(8.0, risk(dose, [125.0, 0.6]))).collect();
    let grid = Grid::new([between(0.0, 200.0, 8000), between(0.0, 1.0, 70)], |at| {
        let each = dose.iter().zip(&y).map(|(&dose, &y)| (risk(dose, at), y as i32));
        each.map(|(p, y)| p.powi(y) * (1.0 - p).powi(8 - y)).product::<f64>().ln()
    });
    Case::model(grid.truths(["limit", "high"]), |m| {
        let (limit, high) =
            (m.param("limit", uniform(0.0, 200.0)), m.param("high", beta(1.0, 1.0)));
        m.observe("y", &y, binomial(8, m.data(&dose).lt(limit).select(0.1, high)));
    })
}

/// A shifted exponential, whose density is highest at a wall that is not declared.
fn guarantee_time() -> Case {
    let mut data = Simulator::new(102);
    let y: Vec<f64> = (0..25).map(|_| 40.0 - 6.0 * data.uniform(0.0, 1.0).ln()).collect();
    let first = y.iter().copied().fold(f64::INFINITY, f64::min);
    let log_density = move |[shift, scale]: [f64; 2]| {
        let fit: f64 = y.iter().map(|y| (shift - y) / scale - scale.ln()).sum();
        if shift < first { fit + ln_normal(scale, 0.0, 20.0) } else { f64::NEG_INFINITY }
    };
    let grid = Grid::new([between(0.0, first, 400), over(1.0, 30.0, 150)], &log_density);
    let parameters = Parameters::new().positive("shift").positive("scale");
    Case::closure(grid.truths(["shift", "scale"]), parameters, move |x| log_density([x[0], x[1]]))
}

fn variance_shift_year() -> Case {
    let years = steps(1940.0, 1.0, 80);
    let y = Simulator::new(103).clusters(&[(50, 0.0, 100.0), (30, 0.0, 400.0)]);
    let grid = Grid::new([integers(1941, 2019), over(100.0, 1200.0, 250)], |[year, late]| {
        let sd = |t: f64| if t < year { 100.0 } else { late };
        let fit: f64 = years.iter().zip(&y).map(|(&t, &y)| ln_normal(y, 0.0, sd(t))).sum();
        fit + ln_normal(late, 0.0, 500.0)
    });
    Case::model(grid.truths(["year", "late"]), |m| {
        let year = m.param("year", discrete_uniform(1941, 2019));
        let late = m.param("late", half_normal(500.0));
        m.observe("y", &y, normal(0.0, m.data(&years).lt(year).select(100.0, late)));
    })
}
