//! Series that are read at a time, against sums over all their knots.

use proptest::prelude::*;

use super::odes::assert_same;
use super::*;

fn read<'m>(series: Expr<'m>, knots: &[f64], time: Expr<'m>, is_linear: bool) -> Expr<'m> {
    if is_linear { series.linear_at(knots, time) } else { series.step_at(knots, time) }
}

/// The same for one time, as the first value plus each change that has happened.
fn summed<'m>(series: Expr<'m>, knots: &[f64], time: Expr<'m>, is_linear: bool) -> Expr<'m> {
    let last = knots.len() - 1;
    let widths = Vec::from_iter(knots.windows(2).map(|pair| pair[1] - pair[0]));
    let shares = if is_linear {
        (time.min(&knots[1..]) - time.min(&knots[..last])) / widths
    } else {
        time.ge(&knots[1..])
    };
    series.at(0) + shares.dot(series.slice(1..last + 1) - series.slice(0..last))
}

fn waves(len: usize) -> Vec<f64> {
    Vec::from_iter((0..len).map(|k| 0.5 + 0.4 * (1.7 * k as f64).sin()))
}

proptest! {
    #![proptest_config(cases(32))]

    #[test]
    fn a_lookup_is_the_sum_over_its_knots(
        gaps in prop::collection::vec(0.1..2.0, 1..7),
        times in prop::array::uniform3(-1.0..8.0),
        (is_linear, is_data, has_rows) in any::<(bool, bool, bool)>(),
    ) {
        let knots = Vec::from_iter((1..=gaps.len()).map(|k| gaps[..k].iter().sum::<f64>()));
        let len = knots.len() * if has_rows { 2 } else { 1 };
        assert_same(&[&times, &waves(len)[..]].concat(), 1e-12, |m, x, is_reference| {
            let times = if is_data { m.data(times) } else { x.slice(0..3) };
            let series = x.slice(3..3 + len);
            let series = if has_rows { series.reshape((knots.len(), 2)) } else { series };
            if is_reference {
                return m.stack(&[0, 1, 2].map(|k| summed(series, &knots, times.at(k), is_linear)));
            }
            read(series, &knots, times, is_linear)
        });
    }
}

#[test]
fn a_step_begins_at_its_knot() {
    let mut model = build(|m| {
        m.derived("y", m.data([5.0, 6.0, 7.0]).step_at([0.0, 0.1, 0.3], m.param("time", flat())));
    });
    for (time, value) in [(-INFINITY, 5.0), (0.1f64.next_down(), 5.0), (0.1, 6.0), (0.3, 7.0)] {
        assert_eq!(derived(&mut model, &[time]), [value]);
    }
    assert!(derived(&mut model, &[f64::NAN])[0].is_nan());
}

#[test]
fn an_equation_reads_a_series_at_any_time_that_is_linear_in_its_own() {
    type When = for<'m> fn(Expr<'m>, Expr<'m>) -> Expr<'m>;
    let whens: [When; 4] = [|t, _| t, |t, _| 2.0 * t - 0.3, |t, _| 4.0 - t, |t, lag| t - 0.9 * lag];
    let knots = [0.5, 1.0, 1.2, 2.9, 3.0];
    for (when, is_linear) in whens.into_iter().flat_map(|when| [(when, false), (when, true)]) {
        assert_same(&waves(6), 1e-7, |m, x, is_reference| {
            let read = if is_reference { summed } else { read };
            let ode = Ode::new().tolerances(1e-10, 1e-12).jump(1.1, |y| y + 1.0);
            m.ode_with(ode, 1.0, 0.0, [1.0, 2.0, 5.0], |time, y| {
                let supply = read(m.data([1.0, 0.0, 2.0]), &[0.0, 1.0, 2.5], time, !is_linear);
                supply - read(x.slice(1..6), &knots, when(time, x.at(0)), is_linear) * y * y
            })
        });
    }
}

#[test]
fn an_equation_reads_rows_delays_and_a_table_of_its_state() {
    let knots = [0.0, 1.0, 2.5];
    assert_same(&waves(6), 1e-7, |m, x, is_reference| {
        let lookup = if is_reference { summed } else { read };
        m.ode_with(Ode::new().tolerances(1e-11, 1e-12), [0.1, 0.2], 0.0, [4.0], |time, y| {
            let (series, delays) = (x.slice(0..3), time - [0.3, 0.7]);
            let delayed = if is_reference {
                m.stack(&[0, 1].map(|k| summed(series, &knots, delays.at(k), false)))
            } else {
                series.step_at(knots, delays)
            };
            let is_high = if is_reference {
                time.ge(1.0)
            } else {
                m.data(knots).step_at(knots, time).gt(0.5)
            };
            lookup(x.reshape((3, 2)), &knots, time, true) + delayed + is_high
                - lookup(series, &[-9.0, 0.0, 20.0], y.at(0), true) * y
        })
    });
}

/// The logarithm of a growth is the running sum of its daily rates.
fn assert_long_series(days: usize, tolerance: f64, solver: for<'m> fn(Ode<'m>) -> Ode<'m>) {
    let knots = Vec::from_iter((0..=days).map(|day| 0.1 * day as f64));
    for is_linear in [false, true] {
        assert_same(&waves(days + 1), tolerance, |m, x, is_reference| {
            let rates = 0.1 * x;
            if is_reference {
                let ends = if is_linear { rates.slice(1..days + 1) } else { rates.slice(0..days) };
                return (0.05 * (rates.slice(0..days) + ends)).cumulative_sum();
            }
            let ode = solver(Ode::new().tolerances(1e-9, 1e-12)).jump(1.234, |y| y);
            m.ode_with(ode, 1.0, 0.0, &knots[1..], |time, y| {
                read(rates, &knots, time, is_linear) * y
            })
            .ln()
        });
    }
}

#[test]
fn no_knot_of_a_long_series_is_stepped_over() {
    assert_long_series(600, 1e-7, |ode| ode);
    #[cfg(feature = "stiff")]
    assert_long_series(20, 1e-5, |ode| ode.stiff());
}

#[test]
fn bad_lookups_are_refused() {
    let refused = |words, knots: &[f64]| {
        assert_refused(words, |m| _ = m.derived("y", m.params("x", 2, flat()).step_at(knots, 1.0)));
    };
    refused("the knot 1.0 of a series comes after 1.0", &[1.0, 1.0]);
    refused("include inf", &[1.0, INFINITY]);
    refused("for each of one or more knots", &[1.0]);
    refused("for each of one or more knots", &[]);
    assert_refused("cannot be foreseen", |m| {
        let x = m.params("x", 2, flat());
        m.derived("y", m.ode(0.0, 0.0, [9.0], |time, _| x.step_at([0.0, 0.5], time.sin())));
    });
}
