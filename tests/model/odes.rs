//! Differential equations, against their closed forms.

use super::*;

const TIMES: [f64; 6] = [0.0, 0.5, 2.0, 2.0, 7.0, 24.0];

/// Checks that two spellings of a path give one density and one gradient.
#[track_caller]
pub(super) fn assert_same(
    point: &[f64],
    tolerance: f64,
    path: impl for<'m> Fn(&'m Builder, Expr<'m>, bool) -> Expr<'m>,
) {
    let [found, expected] = [false, true].map(|is_reference| {
        let mut model = build(|m| {
            let path = path(m, m.params("x", point.len(), flat()), is_reference);
            m.add_log_likelihood("path", (m.concat(&[path]) + 0.3).square().cumulative_sum());
        });
        value_and_gradient(&mut model, point)
    });
    assert_close("value", found.0, expected.0, tolerance);
    for (k, &slope) in found.1.iter().enumerate() {
        assert_close(&format!("slope {k}"), slope, expected.1[k], tolerance);
    }
}

/// A dose is absorbed and cleared, and another comes at hour 2.
fn doses(solver: for<'m> fn(Ode<'m>) -> Ode<'m>, unit: f64, is_exact: bool) -> Model {
    build(|m| {
        let [absorb, clear, dose] =
            ["absorb", "clear", "dose"].map(|name| m.param(name, half_flat()));
        let since = |start: f64| {
            let t = TIMES.map(|time| (time - start).max(0.0));
            absorb / (absorb - clear) * ((-clear * t).exp() - (-absorb * t).exp())
        };
        let ode = solver(Ode::new()).jump(2.0, move |y| y + dose * [0.5 * unit, 0.0]);
        let path = m.ode_with(ode, dose * [unit, 0.0], 0.0, TIMES, |_, y| {
            absorb * y.at(0) * [-1.0, 1.0] - clear * y * [0.0, 1.0]
        });
        let blood =
            if is_exact { dose * (since(0.0) + 0.5 * since(2.0)) } else { path.column(1) / unit };
        m.observe("blood", [0.0, 0.6, 0.7, 0.8, 0.4, 0.1], normal(m.derived("path", blood), 0.3));
    })
}

fn assert_doses(solver: for<'m> fn(Ode<'m>) -> Ode<'m>, absorb: f64, tolerance: f64) {
    let (point, mut exact) = ([absorb, 0.2, 1.1], doses(solver, 1.0, true));
    let (expected, expected_slopes) = value_and_gradient(&mut exact, &point);
    for unit in [1.0, 1e-9, 1e9] {
        let (value, slopes) = value_and_gradient(&mut doses(solver, unit, false), &point);
        assert_close("value", value, expected, tolerance);
        (0..3).for_each(|k| assert_close("slope", slopes[k], expected_slopes[k], 10.0 * tolerance));
    }
}

#[test]
fn doses_match_their_closed_form_in_any_unit() {
    assert_doses(|ode| ode, 2.0, 1e-6);
    assert_doses(|ode| ode.tolerances(1e-11, 1e-22).max_steps(100_000), 2.0, 1e-9);
}

#[cfg(feature = "stiff")]
#[test]
fn the_stiff_method_solves_what_the_other_gives_up() {
    assert!(doses(|ode| ode, 1.0, false).log_density(&[1e7, 0.2, 1.1]).unwrap().is_nan());
    for absorb in [2.0, 1e7] {
        assert_doses(|ode| ode.stiff(), absorb, 1e-4);
    }
}

#[cfg(feature = "stiff")]
#[test]
fn the_stiff_method_takes_the_steps_that_it_is_allowed_in_any_unit_of_time() {
    let end = 100.0 * std::f64::consts::TAU;
    let oscillator = |steps: usize, unit: f64| {
        build(|m| {
            let speed = m.param("speed", flat()) / unit;
            // A jump that is next to another leaves a stretch of one rounding error.
            let ode = Ode::new().stiff().tolerances(1e-9, 1e-12).max_steps(steps);
            let ode = ode.jump(0.3 * unit, |y| y).jump((0.3 * unit).next_up(), |y| y);
            let path = m.ode_with(ode, [1.0, 0.0], 0.0, [end * unit], |_, y| {
                speed * m.stack(&[y.at(1), -y.at(0)])
            });
            m.add_log_likelihood("sum", path.sum());
        })
    };
    for unit in [1.0, 1e-18, 1e12] {
        let (value, slopes) = value_and_gradient(&mut oscillator(1_000_000, unit), &[1.0]);
        assert_close("sum", value, 1.0, 1e-4);
        assert_close("slope", slopes[0], -end, 1e-4);
    }
    let failure = oscillator(6000, 1.0).explain(&[1.0]).unwrap();
    assert!(failure.contains("over 6000 steps"), "{failure}");
}

#[cfg(feature = "stiff")]
#[test]
fn each_failure_of_the_stiff_method_is_named() {
    type Rate = for<'m> fn(Expr<'m>) -> Expr<'m>;
    let cases: [(Rate, &str); 4] = [
        (|y| y, "not finite"),
        (|y| (y - 2.0).sqrt(), "not finite"),
        (|y| 0.0 * y.sqrt() - 1.0, "not finite"),
        (|y| y * y, "singularity"),
    ];
    for (rate, words) in cases {
        let solve = |m: &Builder, is_constant: bool| {
            let unknown = m.param("first", flat());
            let first = if is_constant { m.data(1.0) } else { unknown };
            let ode = Ode::new().stiff().max_steps(1_000_000);
            m.add_log_likelihood("y", m.ode_with(ode, first, 0.0, [1000.0], |_, y| rate(y)));
        };
        let failure = build(|m| solve(m, false)).explain(&[1.0]).unwrap();
        assert!(failure.contains(words) && !failure.contains("max_steps"), "{failure}");
        assert_refused(words, |m| solve(m, true));
    }
}

#[test]
fn a_short_pulse_is_not_stepped_over() {
    for is_fixed in [true, false] {
        let mut model = build(|m| {
            let [flow, lag, duration] =
                ["flow", "lag", "duration"].map(|name| m.param(name, flat()));
            let [lag, duration] =
                if is_fixed { [50.0, 0.01].map(|x| m.data(x)) } else { [lag, duration] };
            let path = m.ode(0.0, 0.0, [20.0, 100.0], |time, y| {
                let since = (time - lag) / 3.0;
                (since.ge(0.0) * since.lt(duration / 3.0)).select(flow, 0.0) - 0.02 * y
            });
            m.add_log_likelihood("total", 100.0 * path);
        });
        let exact = |x: &[f64]| 5e3 * x[0] * (0.02 * x[2]).exp_m1() * (0.02 * (x[1] - 100.0)).exp();
        let point = [3.0, 50.0, 0.01];
        let (value, slopes) = value_and_gradient(&mut model, &point);
        assert_close("total", value, exact(&point), 1e-6);
        for (k, &found) in slopes.iter().enumerate().take(if is_fixed { 1 } else { 3 }) {
            assert_close("slope", found, slope(|shift| exact(&moved(&point, k, shift))), 1e-5);
        }
    }
}

#[test]
fn the_gradient_holds_at_a_steady_state() {
    for level in [1.0, 1.0 + 1e-9] {
        let mut model = build(|m| {
            m.add_log_likelihood("y", m.ode(1.0, 0.0, [100.0], |_, y| m.param("level", flat()) - y))
        });
        assert_close("slope", value_and_gradient(&mut model, &[level]).1[0], 1.0, 1e-6);
    }
}

#[test]
fn a_nonlinear_system_has_the_gradient_of_its_solution() {
    let mut model = build(|m| {
        let (rates, first) = (
            m.params("rates", 4, log_normal(0.0, 1.0)),
            m.params("first", 2, log_normal(0.0, 1.0)),
        );
        let path = m.ode_with(
            Ode::new().tolerances(1e-10, 1e-10),
            first,
            -1.0,
            [0.0, 1.0, 4.0],
            |time, y| {
                m.stack(&[
                    rates.at(0) - rates.at(1) * y.at(1) + time.sin(),
                    rates.at(3) * y.at(0) - rates.at(2),
                ]) * y
            },
        );
        m.observe("y", [[1.0, 2.0]; 3], log_normal(path.ln(), 1.0));
    });
    assert_gradient("predators", &mut model, &[0.1, -0.2, 0.3, 0.0, 0.4, -0.5]);
}

#[test]
fn a_threshold_of_the_state_does_not_bias_the_draws() {
    // The state rises at one rate until it reaches 1, and then at another.
    let model = |is_exact: bool| {
        build(|m| {
            let early = m.param("early", log_normal(0.3, 0.15));
            let late = m.param("late", log_normal(1.0, 0.2));
            let path = m.ode(0.0, 0.0, [2.0], |_, y| y.lt(1.0).select(early, late));
            let end = if is_exact { 1.0 + late * (2.0 - 1.0 / early) } else { path.sum() };
            m.observe("y", 5.5, normal(end, 0.7));
        })
    };
    let exact = sample(&model(true)).seed(1).draws(20_000).run().unwrap().eap();
    let chain = sample(&model(false)).seed(1).run().unwrap();
    assert_mean(&chain, "early", exact["early"]);
    assert_mean(&chain, "late", exact["late"]);
    // Control variates would need the true gradient.
    assert!(chain.variance_reduced_eap(&model(false)).is_err());
}

#[test]
fn a_failed_solve_is_rejected_and_explained() {
    // The solution 1 / (1 − rate·t) ends at t = 1 / rate.
    let model = |least: f64| {
        build(|m| {
            let rate = m.param("rate", uniform(least, 2.0));
            m.observe(
                "y",
                [[1.0]],
                normal(m.ode(1.0, 0.0, [1.0], |_, y| rate * y * y).atan(), 5.0),
            );
        })
    };
    let chain = Slice::new().on(&model(0.0)).seed(1).draws(100).run().unwrap();
    assert!(chain.counts().not_finite > 0 && chain.quantile(1.0).unwrap()["rate"] < 1.001);
    assert!(chain.warnings().iter().any(|warning| warning.to_string().contains("ODE")));
    let error = sample(&model(0.0)).seed(1).run().unwrap_err().to_string();
    assert!(error.contains("did not converge") && error.contains("ODE"), "{error}");
    let error = sample(&model(1.5)).seed(1).run().unwrap_err().to_string();
    assert!(error.contains("max_steps"), "{error}");
}

#[test]
fn bad_equations_are_refused() {
    let refused = |words, ode: for<'m> fn(Ode<'m>) -> Ode<'m>, times: &[f64]| {
        assert_refused(words, |m| {
            _ = m.derived(
                "y",
                m.ode_with(ode(Ode::new()), m.param("first", flat()), 0.0, times, |_, y| -y),
            )
        });
    };
    refused("the time 1.0 of an ODE comes after 2.0", |ode| ode, &[2.0, 1.0]);
    refused("comes after 0.0", |ode| ode, &[-1.0]);
    refused("no times", |ode| ode, &[]);
    refused("include inf", |ode| ode, &[INFINITY]);
    refused("tolerances", |ode| ode.tolerances(-1.0, 1.0), &[1.0]);
    refused("jump at -1.0", |ode| ode.jump(-1.0, |y| y), &[1.0]);
    refused("keep its shape", |ode| ode.jump(0.5, |y| y * [1.0, 2.0]), &[1.0]);
    assert_refused("cannot be foreseen", |m| {
        _ = m.derived("y", m.ode(m.param("first", flat()), 0.0, [9.0], |time, _| time.floor()))
    });
    assert_refused("within an ODE's rate", |m| {
        _ = m.ode(m.param("first", flat()), 0.0, [1.0], |_, y| m.derived("flux", -y))
    });
    assert_refused("a rate for each", |m| {
        _ = m.derived("y", m.ode([1.0, 2.0], 0.0, [1.0], |_, y| y.sum() * m.param("r", flat())))
    });
}
