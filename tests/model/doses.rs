//! Linear equations with doses, against closed forms and the general solver.

use proptest::prelude::*;

use super::odes::assert_same;
use super::*;

const TIMES: [f64; 7] = [7.3, -1.0, 0.5, 2.0, 2.0, 31.7, 24.0];

fn oral<'m>(absorb: Expr<'m>, clear: Expr<'m>) -> Expr<'m> {
    absorb * [[-1.0, 0.0], [1.0, 0.0]] + clear * [[0.0, 0.0], [0.0, -1.0]]
}

#[test]
fn oral_doses_with_a_lag_match_their_closed_form_however_stiff() {
    for (absorb, unit) in
        [(2.0, 1.0), (0.05, 1.0), (1e3, 1.0), (1e12, 1.0), (2.0, 1e9), (2.0, 1e-9)]
    {
        assert_same(&[1.0, 0.2, 1.1, 0.37], 1e-11, |m, x, is_reference| {
            // The slope by a lag is a difference of flows, and has the rounding of the fastest.
            let lag = if absorb > 1e3 { m.data(0.37) } else { x.at(3) };
            let (absorb, clear, amount) = (absorb * x.at(0), x.at(1), x.at(2));
            if is_reference {
                let since = |start: f64| (TIMES - lag - start).max(0.0);
                let each = [0.0, 6.0, 12.0]
                    .map(|start| (-clear * since(start)).exp() - (-absorb * since(start)).exp());
                return amount * absorb / (absorb - clear) * each.into_iter().sum::<Expr>();
            }
            let doses = [Dose::bolus(0, lag * unit, amount).repeated(3, 6.0 * unit)];
            m.linear_ode(oral(absorb, clear) / unit, doses, TIMES.map(|t| t * unit)).column(1)
        });
    }
}

#[test]
fn equal_and_nearly_equal_rates_lose_nothing() {
    for gap in [0.0, 1e-14, 1e-9, -1e-7] {
        assert_same(&[0.4 + gap, 0.4], 1e-11, |m, x, is_reference| {
            let (absorb, clear, t) = (x.at(0), x.at(1), m.data(TIMES).max(0.0));
            if is_reference {
                let z = (absorb - clear) * t;
                return absorb * t * (-clear * t).exp() * (1.0 - z / 2.0 + z * z / 6.0);
            }
            m.linear_ode(oral(absorb, clear), [Dose::bolus(0, 0.0, 1.0)], TIMES).column(1)
        });
    }
}

#[test]
fn a_far_tail_keeps_its_digits() {
    let mut model = build(|m| {
        let doses = [Dose::infusion(0, [0.0, 0.1, 0.2], [0.1, 0.2, 0.7], [1.0, 0.9, 0.8])];
        m.derived("log", m.linear_ode(-m.param("clear", flat()), doses, [1.0, 401.0]).ln());
    });
    let logs = derived(&mut model, &[1.3]);
    assert_close("fall", logs[0] - logs[1], 520.0, 1e-13);
}

#[test]
fn an_oscillation_and_an_accumulation_match_their_closed_forms() {
    assert_same(&[3.0, 0.1, 0.8, -2.0], 1e-11, |m, x, is_reference| {
        let (speed, damping, first, start) = (x.at(0), x.at(1), x.at(2), x.at(3));
        if is_reference {
            let t = TIMES - start;
            return first * (-damping * t).exp() * (speed * t).cos();
        }
        let rates = speed * [[0.0, 1.0], [-1.0, 0.0]] - damping * [[1.0, 0.0], [0.0, 1.0]];
        m.linear_ode(rates, [Dose::bolus(0, start, first)], TIMES).column(0)
    });
    assert_same(&[0.3, 0.7], 1e-11, |m, x, is_reference| {
        let (clear, supply, t) = (x.at(0), x.at(1), m.data(TIMES).max(0.0));
        if is_reference {
            return supply * (t + (-clear * t).exp_m1() / clear);
        }
        m.linear_ode(oral(clear, m.data(0.0)), [Dose::infusion(0, 0.0, supply, INFINITY)], TIMES)
            .column(1)
    });
    assert_same(&[0.0, 0.7], 1e-11, |m, x, is_reference| {
        let t = m.data(TIMES).max(0.0);
        if is_reference {
            return x.at(1) * t * (1.0 + x.at(0) * t / 2.0);
        }
        m.linear_ode(x.at(0), [Dose::infusion(0, 0.0, x.at(1), INFINITY)], TIMES)
    });
}

#[test]
fn a_steady_state_is_the_limit_of_many_doses() {
    // The last dose comes before the times, among them, and long after. One infusion outlasts its interval.
    for (time, duration) in [(-30.3, 0.7), (0.4, 1.3), (10.1, 9.7), (1000.3, 0.2)] {
        assert_same(&[1.5, 0.3, 1.1, time, duration], 1e-10, |m, x, is_reference| {
            let (amount, time, duration) = (x.at(2), x.at(3), x.at(4));
            let doses = |time| {
                [
                    Dose::bolus(0, time + [0.0, 1.0], amount),
                    Dose::infusion(1, time, amount, duration),
                ]
            };
            let doses = if is_reference {
                doses(time - 1200.0).map(|dose| dose.repeated(302, 4.0))
            } else {
                doses(time).map(|dose| dose.steady(4.0).repeated(2, 4.0))
            };
            m.linear_ode(oral(x.at(0), x.at(1)), doses, TIMES)
        });
    }
}

#[test]
fn a_slow_steady_state_matches_its_closed_form() {
    assert_same(&[1.0], 1e-9, |m, x, is_reference| {
        let clear = 1e-5 * x.at(0);
        if is_reference {
            return (clear * [0.0, -5.0]).exp() / -(-12.0 * clear).exp_m1();
        }
        m.linear_ode(-clear, [Dose::bolus(0, 0.0, 1.0).steady(12.0)], [0.0, 5.0])
    });
}

proptest! {
    #![proptest_config(cases(12))]

    #[test]
    fn any_system_agrees_with_the_general_solver(size in 1..7_usize, numbers in prop::collection::vec(-1.0..1.0, 40)) {
        assert_same(&numbers[..size * size + 4], 1e-7, |m, x, is_reference| {
            let rates = x.slice(4..4 + size * size).reshape((size, size)) - m.data(vec![1.0; size]).diagonal();
            let (first, flow, lag, duration) = (x.at(0), x.at(1), x.at(2) + 1.1, x.at(3) + 1.1);
            let times = [0.0, 0.3, 1.0, 2.7, 5.0];
            if is_reference {
                let unit = move |place: usize| Vec::from_iter((0..size).map(|k| k == place));
                let ode = Ode::new().tolerances(1e-10, 1e-12).jump(1.0, move |y| y + unit(0));
                return m.ode_with(ode, first * unit(0), 0.0, times, |time, y| {
                    rates.dot(y) + time.ge(lag) * time.lt(lag + duration) * flow * unit(size - 1)
                });
            }
            let boluses = Dose::bolus(0, [0.0, 1.0], m.stack(&[first, m.data(1.0)]));
            m.linear_ode(rates, [Dose::infusion(size - 1, lag, flow, duration), boluses], times)
        });
    }
}

#[test]
fn a_point_without_a_solution_is_rejected_and_explained() {
    let mut model = build(|m| {
        let [exchange, clear, duration] =
            ["exchange", "clear", "duration"].map(|name| m.param(name, flat()));
        let rates = exchange * [[-1.0, 0.3], [1.0, -0.3]] + clear * [[0.0, 0.0], [0.0, -1.0]];
        let doses = [Dose::infusion(0, 0.0, 1.0, duration).steady(12.0)];
        m.add_log_likelihood("y", m.linear_ode(rates, doses, TIMES));
    });
    for (point, words) in [
        ([0.7, 0.0, 1.0], "no steady state"),
        ([0.7, -0.1, 1.0], "no steady state"),
        ([0.7, 0.1, -1.0], "negative duration"),
        ([0.7, 0.1, 1e300], "shorter duration"),
        ([0.7, 1e30, 1.0], "bound the rates"),
    ] {
        assert!(value_and_gradient(&mut model, &point).0.is_nan());
        let failure = model.explain(&point).unwrap();
        assert!(failure.contains(words), "{failure}");
    }
}

#[test]
fn no_doses_leave_the_system_empty() {
    let mut model = build(|m| {
        let clear = m.param("clear", flat());
        let none = [Dose::bolus(0, 0.0, clear).repeated(0, 1.0), Dose::bolus(0, [0.0; 0], clear)];
        m.derived("listed", m.linear_ode(-clear, none, [1.0]));
        m.derived("unlisted", m.linear_ode(-clear, [], [1.0]));
        m.derived("unseen", m.linear_ode(-clear, [Dose::bolus(0, 0.0, 1.0)], [0.0; 0]).sum());
    });
    assert_eq!(derived(&mut model, &[1.0]), [0.0; 3]);
}

#[test]
fn bad_doses_are_refused() {
    let plain = || Dose::bolus(0, 0.0, 1.0);
    for (words, dose) in [
        ("compartment 1 of 1", Dose::bolus(1, 0.0, 1.0)),
        ("the time of a dose is inf", Dose::bolus(0, INFINITY, 1.0)),
        ("equal lengths", Dose::bolus(0, [0.0, 1.0], [1.0; 3])),
        ("give numbers or vectors", Dose::bolus(0, [[0.0]], 1.0)),
        ("duration of an infusion is -1.0", Dose::infusion(0, 0.0, 1.0, -1.0)),
        ("duration of an infusion is inf", Dose::infusion(0, 0.0, 1.0, INFINITY).steady(1.0)),
        ("interval of a dose is 0.0", plain().repeated(2, 0.0)),
        ("interval of a dose is NaN", plain().steady(f64::NAN)),
        ("make it smaller", plain().repeated(usize::MAX, 1.0).repeated(3, 1.0)),
        ("steady state exists", plain().steady(1.0)),
    ] {
        assert_refused(words, |m| _ = m.derived("y", m.linear_ode(0.0, [dose], [1.0])));
    }
    assert_refused("square matrix", |m| _ = m.derived("y", m.linear_ode([1.0, 2.0], [], [1.0])));
}
