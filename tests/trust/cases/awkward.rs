//! Healthy models whose scales, starts or jumps invite a refusal.

use std::f64::consts::TAU;

use ergodic::prelude::*;

use crate::case::Case;
use crate::grid::{Grid, between, log_over, over, up_to};
use crate::plain::{NormalMean, ln_add, ln_normal, normal_fit, poisson_fit, t4_fit};
use crate::simulate::{Simulator, steps};
use crate::truth::Truth;

cases![
    poisson_trend_in_months,
    poisson_trend_in_years,
    exponential_growth,
    occupancy,
    scale_that_may_be_negative,
    robust_timestamps,
    clusters_far_from_zero,
    unknown_period,
    step_in_model,
    step_in_closure,
    continuous_change_point,
    planck_constant,
    centred_horseshoe,
];

fn poisson_trend(first: f64, step: f64) -> Case {
    let (x, middle) = (steps(first, step, 30), first + 14.5 * step);
    let y = Simulator::new(18).counts(&x, |x| 15.0 * (0.044 * (x - middle) / step).exp());
    let axes = [over(2.0, 3.5, 150), over(-0.03 / step, 0.12 / step, 150)];
    let grid = Grid::new(axes, |[level, b]| {
        let prior = ln_normal(level - b * middle, 0.0, 1000.0) + ln_normal(b, 0.0, 1.0);
        prior + poisson_fit(&x, &y, |x| level + b * (x - middle))
    });
    let truths = [grid.moments("a", |[level, b]| level - b * middle), grid.truth("b", 1)];
    Case::model(truths, |m| {
        let (a, b) = (m.param("a", normal(0.0, 1000.0)), m.param("b", normal(0.0, 1.0)));
        m.observe("y", &y, poisson((a + b * &x).exp()));
    })
}

fn poisson_trend_in_months() -> Case {
    poisson_trend(0.0, 12.0)
}

fn poisson_trend_in_years() -> Case {
    poisson_trend(1990.0, 1.0)
}

fn exponential_growth() -> Case {
    let t = steps(0.0, 5.0, 40);
    let y = Simulator::new(20).noisy(&t, 5.0, |t| 10.0 * (0.02 * t).exp());
    let grid = Grid::new([over(6.0, 15.0, 250), over(0.017, 0.023, 250)], |[a, k]| {
        let prior = ln_normal(a, 0.0, 100.0) + ln_normal(k, 0.0, 1.0);
        prior + normal_fit(&t, &y, 5.0, |t| a * (k * t).exp())
    });
    Case::model(grid.truths(["a", "k"]), |m| {
        let (a, k) = (m.param("a", half_normal(100.0)), m.param("k", normal(0.0, 1.0)));
        m.observe("y", &y, normal(a * (k * &t).exp(), 5.0));
    })
}

/// A start is valid only if every site with a sighting is occupied.
fn occupancy() -> Case {
    let mut data = Simulator::new(21);
    let mut site = || data.binomial(1.0, 0.6) * data.binomial(4.0, 0.4);
    let seen: Vec<f64> = (0..120).map(|_| site()).collect();
    let empty = seen.iter().filter(|&&count| count == 0.0).count() as f64;
    let total: f64 = seen.iter().sum();
    let grid = Grid::new([between(0.0, 1.0, 200); 2], |[share, chance]| {
        let (found, miss) = (120.0 - empty, 1.0 - chance);
        let sightings =
            found * share.ln() + total * chance.ln() + (4.0 * found - total) * miss.ln();
        sightings + empty * (1.0 - share + share * miss.powi(4)).ln()
    });
    Case::model(grid.truths(["share", "chance"]), |m| {
        let [share, chance] = ["share", "chance"].map(|name| m.param(name, uniform(0.0, 1.0)));
        m.observe("seen", &seen, binomial(4, m.params("present", 120, bernoulli(share)) * chance));
    })
}

fn scale_that_may_be_negative() -> Case {
    let grid = Grid::new([up_to(10.0, 2000)], |[s]| ln_normal(s, 1.0, 1.0));
    let (s, x) = (grid.truth("s", 0), grid.normal_given("x", |[s]| (0.0, s)));
    Case::model([s, x, Truth::indicator("k", 0.5)], |m| {
        m.param("x", normal(0.0, m.param("s", normal(1.0, 1.0))));
        m.param("k", bernoulli(0.5));
    })
}

fn robust_timestamps() -> Case {
    let (t, middle) = (steps(1.7e9, 60.0, 100), 1.7e9 + 2970.0);
    let mut data = Simulator::new(23);
    let y: Vec<f64> = t.iter().map(|t| data.t4(20.0 + 1e-3 * (t - middle), 0.5)).collect();
    let axes = [over(19.3, 20.7, 56), over(6e-4, 1.4e-3, 56), log_over(0.2, 1.3, 56)];
    let grid =
        Grid::new(axes, |[level, b, sigma]| t4_fit(&t, &y, sigma, |t| level + b * (t - middle)));
    let truths = [
        grid.moments("a", |[level, b, _]| level - b * middle),
        grid.truth("b", 1),
        grid.truth("sigma", 2),
    ];
    Case::model(truths, |m| {
        let (a, b) = (m.param("a", flat()), m.param("b", flat()));
        m.observe("y", &y, student_t(4.0, a + b * &t, m.param("sigma", half_flat())));
    })
}

fn clusters_far_from_zero() -> Case {
    let y = Simulator::new(24).clusters(&[(30, 100.0, 1.0), (30, 110.0, 1.0)]);
    let grid = Grid::new([over(96.0, 104.0, 100), over(106.0, 114.0, 100)], |[low, high]| {
        let fit = y.iter().map(|&y| ln_add(ln_normal(y, low, 1.0), ln_normal(y, high, 1.0)));
        ln_normal(low, 100.0, 50.0) + ln_normal(high, 100.0, 50.0) + fit.sum::<f64>()
    });
    Case::model(grid.truths(["means[0]", "means[1]"]), |m| {
        let means = m.params("means", 2, normal(100.0, 50.0).sorted());
        m.observe("y", &y, mixture([0.5, 0.5], [0, 1].map(|k| normal(means.at(k), 1.0))));
    })
}

fn unknown_period() -> Case {
    let t = steps(0.0, 1.0, 120);
    let y = Simulator::new(25).noisy(&t, 0.5, |t| 2.0 * (TAU * t / 12.0).sin());
    // The next best period fits worse by a factor of about e^400.
    let grid = Grid::new([over(11.7, 12.3, 120), over(1.0, 3.0, 120)], |[period, height]| {
        ln_normal(height, 0.0, 5.0) + normal_fit(&t, &y, 0.5, |t| height * (TAU * t / period).sin())
    });
    Case::model(grid.truths(["period", "height"]), |m| {
        let period = m.param("period", uniform(2.0, 100.0));
        let height = m.param("height", half_normal(5.0));
        m.observe("y", &y, normal(height * (TAU / period * &t).sin(), 0.5));
    })
}

fn step(x: f64) -> f64 {
    -0.5 * x * x + if x > 0.0 { 3.0 } else { 0.0 }
}

fn step_truths() -> Vec<Truth> {
    Grid::new([over(-9.0, 9.0, 40_000)], |[x]| step(x)).truths(["x"])
}

fn step_in_model() -> Case {
    Case::model(step_truths(), |m| {
        m.add_log_prior("step", 3.0 * m.param("x", normal(0.0, 1.0)).gt(0.0));
    })
}

fn step_in_closure() -> Case {
    Case::with_gradient(step_truths(), Parameters::new().real("x"), |x, gradient| {
        gradient[0] = -x[0];
        step(x[0])
    })
}

fn continuous_change_point() -> Case {
    let t = steps(0.5, 1.0, 50);
    let y = Simulator::new(26).noisy(&t, 1.0, |t| if t < 20.0 { 0.0 } else { 2.0 });
    let sides = |change: f64| {
        let (before, after) = y.split_at(t.partition_point(|&t| t < change));
        [before, after].map(|side| NormalMean::given(side, 1.0, 5.0))
    };
    let grid = Grid::new([between(0.0, 50.0, 20_000)], |[change]| {
        sides(change).iter().map(|side| side.log_evidence).sum()
    });
    let mut truths = grid.truths(["change"]);
    truths.extend(["before", "after"].iter().enumerate().map(|(k, name)| {
        grid.normal_given(name, |[change]| sides(change).map(|side| (side.mean, side.sd))[k])
    }));
    Case::model(truths, |m| {
        let change = m.param("change", uniform(0.0, 50.0));
        let [before, after] = ["before", "after"].map(|name| m.param(name, normal(0.0, 5.0)));
        m.observe("y", &y, normal(m.data(&t).lt(change).select(before, after), 1.0));
    })
}

fn planck_constant() -> Case {
    let y = Simulator::new(27).clusters(&[(30, 6.6e-34, 1e-36)]);
    let axes = [over(6.56e-34, 6.64e-34, 200), log_over(2e-37, 1e-35, 200)];
    let grid = Grid::new(axes, |[h, sigma]| {
        let prior = ln_normal(h, 6e-34, 1e-34) + ln_normal(sigma, 0.0, 1e-35);
        prior + normal_fit(&y, &y, sigma, |_| h)
    });
    Case::model(grid.truths(["h", "sigma"]), |m| {
        let (h, sigma) = (m.param("h", normal(6e-34, 1e-34)), m.param("sigma", half_normal(1e-35)));
        m.observe("y", &y, normal(h, sigma));
    })
}

fn centred_horseshoe() -> Case {
    let mut y = Simulator::new(28).clusters(&[(8, 0.0, 1.0)]);
    y.extend([4.0, 6.0]);
    // Given the global scale the means are independent, and each is normal given its local scale.
    let truths = [0, 1, 8, 9].map(|k| {
        let given = |local: f64| NormalMean::given(&y[k..=k], 1.0, 0.01 * local);
        let grid = Grid::new([log_over(1e-12, 1e10, 2000)], |[local]| {
            given(local).log_evidence - (local * local).ln_1p()
        });
        let truth = grid.normal_given(&format!("theta[{k}]"), |[l]| (given(l).mean, given(l).sd));
        if k < 8 { truth.cuts_only() } else { truth }
    });
    Case::model(truths, |m| {
        let local = m.params("local", 10, half_cauchy(1.0));
        m.observe("y", &y, normal(m.params("theta", 10, normal(0.0, 0.01 * local)), 1.0));
    })
}
