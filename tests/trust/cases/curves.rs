//! Nonlinear regressions.

use ergodic::prelude::*;

use crate::case::Case;
use crate::grid::{Grid, log_over, over};
use crate::plain::{ln_log_normal, ln_normal, normal_fit};
use crate::simulate::{Simulator, steps};

cases![michaelis_menten, logistic_growth, power_law, bi_exponential, emax];

fn michaelis_menten() -> Case {
    let x = [0.02, 0.06, 0.11, 0.22, 0.56, 1.1].repeat(4);
    let y = Simulator::new(40).noisy(&x, 10.0, |x| 210.0 * x / (0.065 + x));
    let axes = [over(160.0, 270.0, 80), log_over(0.02, 0.2, 80), log_over(3.0, 40.0, 60)];
    let grid = Grid::new(axes, |[top, half, sigma]| {
        let prior = ln_normal(top, 0.0, 500.0) + ln_normal(half, 0.0, 10.0);
        prior + ln_normal(sigma, 0.0, 50.0) + normal_fit(&x, &y, sigma, |x| top * x / (half + x))
    });
    Case::model(grid.truths(["top", "half", "sigma"]), |m| {
        let (top, half) = (m.param("top", half_normal(500.0)), m.param("half", half_normal(10.0)));
        m.observe("y", &y, normal(top * &x / (half + &x), m.param("sigma", half_normal(50.0))));
    })
}

fn logistic_growth() -> Case {
    let curve = |t: f64, [top, rate, middle]: [f64; 3]| top / (1.0 + (rate * (middle - t)).exp());
    let t = steps(1950.0, 3.0, 24);
    let y = Simulator::new(41).noisy(&t, 20.0, |t| curve(t, [800.0, 0.15, 1985.0]));
    let axes = [over(720.0, 880.0, 60), over(0.1, 0.21, 60), over(1982.0, 1988.0, 60)];
    let grid = Grid::new(axes, |at @ [top, rate, middle]| {
        let prior = ln_normal(top, 0.0, 2000.0) + ln_normal(rate, 0.0, 1.0);
        prior + ln_normal(middle, 2000.0, 50.0) + normal_fit(&t, &y, 20.0, |t| curve(t, at))
    });
    Case::model(grid.truths(["top", "rate", "middle"]), |m| {
        let (top, rate) = (m.param("top", half_normal(2000.0)), m.param("rate", half_normal(1.0)));
        let middle = m.param("middle", normal(2000.0, 50.0));
        m.observe("y", &y, normal(top * (rate * (&t - middle)).logistic(), 20.0));
    })
}

fn power_law() -> Case {
    let x: Vec<f64> = (0..25).map(|i| 1.5f64.powi(i)).collect();
    let y = Simulator::new(42).noisy(&x, 50.0, |x| 3.0 * x.powf(0.75));
    let grid = Grid::new([over(1.2, 6.5, 300), over(0.67, 0.84, 300)], |[a, b]| {
        let prior = ln_normal(a, 0.0, 20.0) + ln_normal(b, 0.0, 2.0);
        prior + normal_fit(&x, &y, 50.0, |x| a * x.powf(b))
    });
    let parameters = Parameters::new().positive("a").real("b");
    Case::with_gradient(grid.truths(["a", "b"]), parameters, move |at, gradient| {
        let (a, b) = (at[0], at[1]);
        gradient.copy_from_slice(&[-a / 400.0, -b / 4.0]);
        let mut squares = a * a / 400.0 + b * b / 4.0;
        for (x, y) in x.iter().zip(&y) {
            let power = x.powf(b);
            let score = (y - a * power) / 50.0;
            squares += score * score;
            gradient[0] += score * power / 50.0;
            gradient[1] += score * a * power * x.ln() / 50.0;
        }
        -0.5 * squares
    })
}

/// Swapping the rates gives a second mode, which has no mass.
fn bi_exponential() -> Case {
    let curve = |t: f64, [a, b]: [f64; 2]| 7.0 * (-a * t).exp() + 3.0 * (-b * t).exp();
    let t = steps(0.25, 0.5, 30);
    let y = Simulator::new(43).noisy(&t, 0.15, |t| curve(t, [1.5, 0.1]));
    let grid = Grid::new([log_over(0.01, 100.0, 300); 2], |rates| {
        let prior: f64 = rates.iter().map(|&rate| ln_log_normal(rate, 0.0, 2.0)).sum();
        prior + normal_fit(&t, &y, 0.15, |t| curve(t, rates))
    });
    Case::model(grid.truths(["a", "b"]), |m| {
        let [a, b] = ["a", "b"].map(|name| (-m.param(name, log_normal(0.0, 2.0)) * &t).exp());
        m.observe("y", &y, normal(7.0 * a + 3.0 * b, 0.15));
    })
}

fn emax() -> Case {
    let curve = |dose: f64, [base, top, half]: [f64; 3]| base + top * dose / (half + dose);
    let dose = [0.0, 10.0, 25.0, 50.0, 100.0, 200.0].repeat(4);
    let y = Simulator::new(44).noisy(&dose, 3.0, |dose| curve(dose, [120.0, -30.0, 30.0]));
    let log_density = move |at @ [base, top, half]: [f64; 3]| {
        let prior = ln_normal(base, 100.0, 50.0) + ln_normal(top, 0.0, 50.0);
        prior + ln_log_normal(half, 4.0, 1.5) + normal_fit(&dose, &y, 3.0, |dose| curve(dose, at))
    };
    let axes = [over(108.0, 132.0, 70), over(-80.0, -12.0, 110), log_over(3.0, 500.0, 70)];
    let truths = Grid::new(axes, &log_density).truths(["base", "top", "half"]);
    let parameters = Parameters::new().real("base").real("top").positive("half");
    Case::closure(truths, parameters, move |x| log_density([x[0], x[1], x[2]]))
}
