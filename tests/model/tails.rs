//! Truncation and censoring far in a tail and on narrow ranges, against the limits that they approach.

use std::f64::consts::{LN_2, LN_10, PI, TAU};

use ergodic::model::distribution::Distribution;

use super::*;

/// A distribution with one argument left open.
type Open = for<'m> fn(&'m Builder, Expr<'m>) -> Distribution<'m>;

/// Checks the log density at x, and its slope by the logarithm of the argument. The argument is tried
/// as one parameter, as one for each of several data, and as a constant.
#[track_caller]
fn assert_at(open: Open, argument: f64, x: f64, expected: f64, expected_slope: f64) {
    for (count, is_shared) in [(1, true), (9, true), (9, false)] {
        let mut model = build(|m| {
            let each = if is_shared { m.param("a", flat()) } else { m.params("a", count, flat()) };
            m.observe("x", vec![x; count], open(m, each));
        });
        let point = vec![argument; model.parameters().len()];
        let (value, gradient) = value_and_gradient(&mut model, &point);
        let slope = gradient.iter().sum::<f64>() * argument;
        assert_close("value", value / count as f64, expected, 1e-9);
        assert_close("slope", slope / count as f64, expected_slope, 1e-7);
    }
    let mut model = build(|m| {
        m.param("unused", flat());
        m.observe("x", x, open(m, m.data(argument)));
    });
    assert_close("constant", model.log_density(&[0.0]).unwrap(), expected, 1e-9);
}

#[test]
fn a_normal_tail_is_exponential() {
    // The rate is 40 / 1e-18, and x is 1000 times its reciprocal.
    let (rate, x) = (4e19_f64, 2.5e-17);
    let expected = rate.ln() - 1000.0;
    assert_at(|_, mean| normal(mean, 1e-9).truncated(0.0, INFINITY), -40.0, x, expected, -999.0);
    assert_at(|_, sd| normal(-40.0, sd).truncated(0.0, INFINITY), 1e-9, x, expected, 1998.0);
    assert_at(|_, mean| normal(mean, 1e-9).truncated(-INFINITY, 0.0), 40.0, -x, expected, -999.0);
    assert_at(|_, mean| normal(mean, 1e-9).truncated(-3.0, 0.0), 40.0, -x, expected, -999.0);
    assert_at(|_, mean| normal(mean, 1e-9).truncated(5.0, 6.0), -35.0, 5.0, rate.ln(), 0.875);
    assert_at(|_, sd| half_normal(sd).truncated(40.0, INFINITY), 1e-9, 40.0, rate.ln(), -2.0);
    assert_at(|_, mean| log_normal(mean, 1e-9).truncated(1.0, 9.0), -40.0, 1.0, rate.ln(), 1.0);
    assert_at(|_, mean| log_normal(mean, 1e-9).truncated(0.0, 1.0), 40.0, 1.0, rate.ln(), 1.0);
    // Cut off again after one mean.
    let (cut, slope) = (rate.ln() - (-(-1.0_f64).exp_m1()).ln(), 1.0 - 1.0 / 1.0_f64.exp_m1());
    assert_at(|_, mean| normal(mean, 1e-9).truncated(0.0, 2.5e-20), -40.0, 0.0, cut, slope);
    // Censored there, it has the rest of its mass.
    let censored: Open =
        |_, mean| normal(mean, 1e-9).truncated(0.0, INFINITY).censored(-INFINITY, 2.5e-17);
    assert_at(censored, -40.0, x, -1000.0, -1000.0);
}

#[test]
fn other_light_tails_keep_their_digits() {
    let (big, two) = (18.0 * LN_10, -2.0 - 0.5_f64.ln());
    assert_at(|_, s| laplace(-1e18, s).truncated(0.0, INFINITY), 0.5, 1.0, two, 1.0);
    assert_at(|_, s| laplace(1e18, s).truncated(-50.0, 0.0), 0.5, -1.0, two, 1.0);
    assert_at(|_, s| logistic(-1e18, s).truncated(3.0, 99.0), 0.5, 4.0, two, 1.0);
    assert_at(|_, s| logistic(0.0, s).truncated(-INFINITY, -1e18), 0.5, -1e18, LN_2, -1.0);
    assert_at(|_, rate| exponential(rate).truncated(1.0, INFINITY), 1e18, 1.0, big, 1.0);
    assert_at(|_, rate| gamma(3.5, rate).truncated(1.0, INFINITY), 1e18, 1.0, big, 1.0);
    assert_at(|_, shape| gamma(shape, 1.0).truncated(1e15, 2e15), 3.5, 1e15 + 2.0, -2.0, 0.0);
    assert_at(|_, scale| inverse_gamma(3.5, scale).truncated(0.0, 1.0), 1e18, 1.0, big, 1.0);
    assert_at(|_, s| weibull(2.0, s).truncated(1.0, INFINITY), 1e-9, 1.0, big + LN_2, -2.0);
    let (late, since) = (2_f64.powi(20) + 2_f64.powi(-20), 2.0 + 2_f64.powi(-40));
    let entered: Open = |_, s| weibull(2.0, s).truncated(1_048_576.0, INFINITY);
    assert_at(entered, 1.0, late, (2.0 * late).ln() - since, 2.0 * since - 2.0);
    assert_at(|_, rate| poisson(rate).truncated(0, 10), 1e18, 9.0, LN_10 - big, -1.0);
    assert_at(|_, log| poisson_log(log).truncated(1, INFINITY), -800.0, 2.0, -800.0 - LN_2, -800.0);
    assert_at(|_, log| binomial_logit(9, log).truncated(0, 4), 800.0, 4.0, 0.0, 0.0);
    assert_at(|_, log| negative_binomial(log.exp(), 2.0).truncated(1, 9), -600.0, 1.0, 0.0, 0.0);
}

#[test]
fn power_tails_keep_their_digits() {
    let tiny = 1e-100_f64;
    // Each is 3x² / tiny³ or 3 tiny⁻³ / x⁴, at the bound.
    let expected = (3.0 / tiny).ln();
    assert_at(|_, a| gamma(a, 1.0).truncated(0.0, 1e-100), 3.0, tiny, expected, 1.0);
    assert_at(|_, a| beta(a, 2.0).truncated(0.0, 1e-100), 3.0, tiny, expected, 1.0);
    assert_at(|_, a| weibull(a, 1e100).truncated(0.0, 1e-100), 3.0, tiny, expected, 1.0);
    let expected = (3.0 * tiny).ln();
    assert_at(|_, a| student_t(a, 0.0, 1.0).truncated(1e100, INFINITY), 3.0, 1e100, expected, 1.0);
    assert_at(|_, a| half_student_t(a, 1.0).truncated(1e100, INFINITY), 3.0, 1e100, expected, 1.0);
    assert_at(|_, a| inverse_gamma(a, 1.0).truncated(1e100, INFINITY), 3.0, 1e100, expected, 1.0);
}

#[test]
fn censoring_near_zero_has_the_mass_there() {
    let x = 1e-30_f64;
    let normal_mass = (2.0 * x / TAU.sqrt()).ln();
    assert_at(|_, s| half_normal(s).censored(1e-30, INFINITY), 1.0, x, normal_mass, -1.0);
    assert_at(|_, s| half_cauchy(s).censored(1e-30, INFINITY), 1.0, x, (2.0 * x / PI).ln(), -1.0);
    assert_at(|_, s| weibull(20.0, s).censored(1e-30, INFINITY), 1.0, x, 20.0 * x.ln(), -20.0);
    assert_at(|_, s| half_normal(s).truncated(0.0, 1e-30), 1.0, x, -x.ln(), 0.0);
}

#[test]
fn a_narrow_range_is_uniform() {
    const END: f64 = 0.25 + 1.0 / (1_u64 << 50) as f64;
    let families: [Open; 13] = [
        |_, a| normal(a, 1.0).truncated(0.25, END),
        |_, a| normal(0.25, a).truncated(0.25, END),
        |_, a| student_t(a, 0.0, 1.0).truncated(0.25, END),
        |_, a| laplace(0.0, a).truncated(0.25, END),
        |_, a| logistic(a, 1.0).truncated(0.25, END),
        |_, a| half_normal(a).truncated(0.25, END),
        |_, a| log_normal(a, 1.0).truncated(0.25, END),
        |_, a| exponential(a).truncated(0.25, END),
        |_, a| gamma(a, 1.0).truncated(0.25, END),
        |_, a| inverse_gamma(a, 1.0).truncated(0.25, END),
        |_, a| weibull(a, 1.0).truncated(0.25, END),
        |_, a| beta(a, 2.0).truncated(0.25, END),
        |_, a| mixture([0.3, 0.7], [uniform(0.0, a), gamma(a, 1.0)]).truncated(0.25, END),
    ];
    for open in families {
        assert_at(open, 1.7, 0.25, 50.0 * LN_2, 0.0);
    }
}

#[test]
fn a_range_between_two_modes_has_its_mass() {
    // Each component puts Φ(−9) − Φ(−11) there, and has the density φ(10) at 0.
    let expected =
        -50.0 - 0.5 * TAU.ln() - (1.128_588_405_953_840_6e-19_f64 - 1.910_659_574e-28).ln();
    let valley = mixture([0.5, 0.5], [normal(-10.0, 1.0), normal(10.0, 1.0)]).truncated(-1.0, 1.0);
    assert_close("valley", log_density_at(0.0, valley)[0], expected, 1e-12);
    assert_refused("too far in a tail", |m| {
        _ = m.param("x", mixture([1.0], [normal(-40.0, 1e-9)]).truncated(0.0, INFINITY))
    });
}

#[test]
fn gradients_hold_where_the_centre_meets_a_bound_and_where_bounds_differ_by_row() {
    type Family = for<'m> fn(Expr<'m>, Expr<'m>) -> Distribution<'m>;
    let families: [Family; 9] = [
        |a, b| normal(a, b),
        |a, b| logistic(a, b),
        |a, b| laplace(a + 0.05, b),
        |a, b| log_normal(a.ln(), b),
        |a, b| half_normal(a * b),
        |a, b| exponential(a * b),
        |a, b| gamma(a, b),
        |a, b| inverse_gamma(a, b),
        |a, b| weibull(a, b),
    ];
    for (index, family) in families.into_iter().enumerate() {
        let mut model = build(|m| {
            let [a, b, start] = ["a", "b", "start"].map(|name| m.param(name, half_flat()));
            let lower = [-INFINITY, 0.0, 1.0, 1.0, -INFINITY];
            let upper = [INFINITY, 2.0, INFINITY, 3.0, 2.0];
            m.observe("x", [1.5; 5], family(a, b).truncated(lower, upper));
            m.observe("y", [1.5, 1.8], family(a, b).truncated(start, start + 1.0));
        });
        for a in [0.2_f64, 1.0, 1.4, 2.0, 7.0] {
            assert_gradient(&format!("family {index} at {a}"), &mut model, &[a.ln(), -0.3, 0.0]);
        }
    }
}

#[test]
fn far_and_narrow_ranges_are_drawn_from_and_sampled() {
    // Each is scaled to be a standard exponential, or a uniform of mean 1.
    type Prior = fn() -> Distribution<'static>;
    let cases: [(Prior, f64, f64); 7] = [
        (|| normal(-40.0, 1e-9).truncated(0.0, INFINITY), 0.0, 4e19),
        (|| normal(40.0, 1e-9).truncated(-INFINITY, 0.0), 0.0, -4e19),
        (|| laplace(-1e18, 1.0).truncated(0.0, INFINITY), 0.0, 1.0),
        (|| logistic(1e18, 1.0).truncated(-INFINITY, 0.0), 0.0, -1.0),
        (|| weibull(2.0, 1.0).truncated(1e4, INFINITY), 1e4, 2e4),
        (|| gamma(3.0, 1.0).truncated(1e9, INFINITY), 1e9, 1.0),
        (|| normal(1.0, 1.0).truncated(0.0, 2e-30), 0.0, 1e30),
    ];
    for (prior, origin, rate) in cases {
        let model = build(|m| _ = m.derived("scaled", (m.param("x", prior()) - origin) * rate));
        assert_mean(&Chain::prior_predictive(&model, 1000, 1).unwrap(), "scaled", 1.0);
        assert_mean(&sample(&model).seed(1).run().unwrap(), "scaled", 1.0);
    }
}
