//! Posteriors with a mode or a tail that is easily missed.

use std::f64::consts::PI;

use ergodic::prelude::*;

use crate::case::Case;
use crate::grid::{Grid, between, integers, log_over, over};
use crate::plain::{lgamma, ln_add, ln_normal, normal_fit, t4_fit};
use crate::simulate::{Simulator, steps};
use crate::truth::{Known, Truth};

cases![
    robust_location,
    moving_average,
    far_mixture_prior,
    far_mixture_closure,
    shifted_square,
    two_change_point_candidates,
    sparse_sine,
    wide_tail,
    wide_tail_beside_integer,
];

fn robust_location() -> Case {
    let y = [0.1, -0.3, 0.4, 0.0, 9.8, 10.1, 10.3, 9.9, 10.0, 10.2];
    let grid = Grid::new([over(-20.0, 30.0, 4000)], |[mu]| {
        ln_normal(mu, 0.0, 20.0) + t4_fit(&y, &y, 0.3, |_| mu)
    });
    Case::model(grid.truths(["mu"]), |m| {
        m.observe("y", y, student_t(4.0, m.param("mu", normal(0.0, 20.0)), 0.3));
    })
    .log_evidence(grid.log_integral())
    .map("mu", grid.peak()[0])
}

/// The likelihood is the same at (theta, sigma) and (1 / theta, theta sigma).
fn moving_average() -> Case {
    const N: usize = 100;
    let shocks = Simulator::new(2).clusters(&[(N + 1, 0.0, 1.0)]);
    let y: Vec<f64> = shocks.windows(2).map(|pair| pair[1] + 0.5 * pair[0]).collect();
    // The covariance is tridiagonal and Toeplitz, so its eigenvectors are sines.
    let spectrum = steps(1.0, 1.0, N).into_iter().map(|k| {
        let angle = k * PI / (N + 1) as f64;
        let score: f64 = y.iter().zip(1..).map(|(y, t)| y * (angle * f64::from(t)).sin()).sum();
        (angle.cos(), score * score * 2.0 / (N + 1) as f64)
    });
    let spectrum: Vec<_> = spectrum.collect();
    let grid = Grid::new([over(-1.0, 14.0, 700), log_over(0.03, 3.0, 200)], |[theta, sigma]| {
        let (mut determinant, mut squares) = (1.0, 0.0);
        for (cosine, power) in &spectrum {
            let eigenvalue = 1.0 + theta * theta + 2.0 * theta * cosine;
            determinant *= eigenvalue;
            squares += power / eigenvalue;
        }
        ln_normal(theta, 0.0, 2.0) + ln_normal(sigma, 0.0, 2.0)
            - 0.5 * (determinant.ln() + squares / (sigma * sigma))
            - N as f64 * sigma.ln()
    });
    Case::model(grid.truths(["theta", "sigma"]), |m| {
        let (theta, sigma) =
            (m.param("theta", normal(0.0, 2.0)), m.param("sigma", half_normal(2.0)));
        let (mut means, mut variances) = (vec![m.data(0.0)], vec![1.0 + theta.square()]);
        for t in 0..N - 1 {
            let gain = theta / variances[t];
            means.push(gain * (y[t] - means[t]));
            variances.push(variances[0] - theta * gain);
        }
        m.observe("y", &y, normal(m.stack(&means), sigma * m.stack(&variances).sqrt()));
    })
}

fn far_mixture_prior() -> Case {
    Case::model([Truth::normal_mixture("x", &[(0.1, 0.0, 1.0), (0.9, 20.0, 1.0)])], |m| {
        m.param("x", mixture([0.1, 0.9], [normal(0.0, 1.0), normal(20.0, 1.0)]));
    })
    .log_evidence(Known { value: 0.0, error: 1e-6 })
    .map("x", 20.0)
}

fn far_mixture_closure() -> Case {
    let truth = Truth::normal_mixture("x", &[(0.3, 0.0, 1.0), (0.7, 15.0, 1.0)]);
    Case::closure([truth], Parameters::new().real("x"), |x| {
        ln_add(0.3f64.ln() + ln_normal(x[0], 0.0, 1.0), 0.7f64.ln() + ln_normal(x[0], 15.0, 1.0))
    })
    .map("x", 15.0)
}

fn shifted_square() -> Case {
    let y = [4.1, 3.8];
    let grid = Grid::new([over(0.0, 10.0, 4000)], |[x]| {
        ln_normal(x, 5.0, 3.0) + normal_fit(&y, &y, 0.3, |_| (x - 5.0).powi(2))
    });
    Case::model(grid.truths(["x"]), |m| {
        m.observe("y", y, normal((m.param("x", normal(5.0, 3.0)) - 5.0).square(), 0.3));
    })
    .log_evidence(grid.log_integral())
}

/// The rate goes up and comes down again, and the model has one change.
fn two_change_point_candidates() -> Case {
    let t = steps(0.0, 1.0, 90);
    let mut y = Simulator::new(6).counts(&t[..60], |t| if t < 30.0 { 2.0 } else { 8.0 });
    // The last third nearly mirrors the first, so that both candidates carry weight.
    y.extend((0..30).rev().map(|i| y[i]).collect::<Vec<_>>());
    y[75] += 1.0;
    let grid = Grid::new([integers(1, 89), over(0.3, 9.0, 500)], |[change, early]| {
        let (before, after) = y.split_at(change as usize);
        let (shape, rate) = (1.0 + after.iter().sum::<f64>(), 0.2 + after.len() as f64);
        let late = lgamma(shape) - shape * rate.ln();
        before.iter().sum::<f64>() * early.ln() - (0.2 + change) * early + late
    });
    Case::model(grid.truths(["change", "early"]), |m| {
        let change = m.param("change", discrete_uniform(1, 89));
        let [early, late] = ["early", "late"].map(|name| m.param(name, exponential(0.2)));
        m.observe("y", &y, poisson(m.data(&t).lt(change).select(early, late)));
    })
}

/// A frequency near the top of its range, from 20 times that lie `spacing` apart.
pub fn sine(spacing: f64) -> Case {
    let t = steps(0.0, spacing, 20);
    let y = Simulator::new(7).noisy(&t, 0.3, |t| (5.5 * t).sin());
    let grid = Grid::new([between(0.0, 6.0, 4000)], |[w]| {
        normal_fit(&t, &y, 0.3, |t| (w * t).sin()) - 6f64.ln()
    });
    Case::model(grid.truths(["w"]), |m| {
        m.observe("y", &y, normal((m.param("w", uniform(0.0, 6.0)) * &t).sin(), 0.3));
    })
    .log_evidence(grid.log_integral())
    .map("w", grid.peak()[0])
}

fn sparse_sine() -> Case {
    sine(0.5)
}

fn contaminated(m: &Builder) {
    m.param("x", mixture([0.98, 0.02], [normal(0.0, 1.0), normal(0.0, 10.0)]));
}

fn contaminated_truth() -> Truth {
    Truth::normal_mixture("x", &[(0.98, 0.0, 1.0), (0.02, 0.0, 10.0)])
}

fn wide_tail() -> Case {
    Case::model([contaminated_truth()], contaminated)
}

fn wide_tail_beside_integer() -> Case {
    Case::model([contaminated_truth(), Truth::indicator("k", 0.5)], |m| {
        contaminated(m);
        m.param("k", bernoulli(0.5));
    })
}
