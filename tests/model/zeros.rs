//! Zeros in the data, probabilities in the far tails, and vast arguments.
//!
//! Expected values that have no formula here are from mpmath.

use std::f64::consts::PI;

use ergodic::model::distribution::Distribution;
use proptest::prelude::*;

use super::*;

#[test]
fn a_control_dose_leaves_the_slopes_finite() {
    let mut hill = build(|m| {
        let odds = (m.data([0.0, 1.0, 4.0]) / m.param("half", flat())).pow(m.param("hill", flat()));
        m.observe("y", [0.05, 0.4, 0.7], normal(odds / (1.0 + odds), 0.1));
    });
    let (value, slopes) = value_and_gradient(&mut hill, &[2.0, 0.8]);
    assert_close("value", value, 3.75398564366121, 1e-13);
    assert_close("half", slopes[0], -0.9269021117468, 1e-12);
    assert_close("hill", slopes[1], 0.4759776057511, 1e-12);

    let mut counts = build(|m| {
        m.observe("y", [0, 3, 5], negative_binomial(m.param("rate", flat()) * [0, 1, 2], 4.0))
    });
    assert_close("counts", value_and_gradient(&mut counts, &[2.0]).0, -4.13493795918735, 1e-13);
}

type Link = for<'m> fn(Expr<'m>) -> Expr<'m>;

#[test]
fn every_link_keeps_its_logarithm_in_both_tails() {
    let mut probit =
        build(|m| m.observe("y", [0, 1], bernoulli((m.param("b", flat()) * [9, 1]).normal_cdf())));
    let (value, slopes) = value_and_gradient(&mut probit, &[1.0]);
    assert_close("probit", value, -43.8009028923556, 1e-13);
    assert_close("its slope", slopes[0], -81.68910797409, 1e-12);

    let (far, far_normal) = (800.0, -804.6084420137538);
    // Each with an x, ln p at −x, and ln(1 − p) at x.
    let links: [(Link, f64, f64, f64); 12] = [
        (|x| x.normal_cdf(), 40.0, far_normal, far_normal),
        (|x| 1.0 - (-x).normal_cdf(), 40.0, far_normal, far_normal),
        (|x| 1.0 / (1.0 + (-x).exp()), far, -far, -far),
        (|x| x.exp() / (x.exp() + 1.0), far, -far, -far),
        (|x| 0.5 * (1.0 + x.tanh()), far, -2.0 * far, -2.0 * far),
        (|x| 1.0 - (-x.exp()).exp(), 50.0, -50.0, -50f64.exp()),
        (|x| -(-x.exp()).exp_m1(), 50.0, -50.0, -50f64.exp()),
        (|x| 0.5 + x.atan() / PI, 1e20, -(PI * 1e20).ln(), -(PI * 1e20).ln()),
        (|x| x.logistic() * (2.0 * x).logistic(), far, -3.0 * far, -far),
        (|x| 0.25 + 0.75 * x.logistic(), far, 0.25f64.ln(), 0.75f64.ln() - far),
        (|x| 0.3 * x.logistic() + 0.7 * x.normal_cdf(), far, 0.3f64.ln() - far, 0.3f64.ln() - far),
        (|x| x.logistic().pow(3.0), 100.0, -300.0, 3f64.ln() - 100.0),
    ];
    for (number, (link, x, lower, upper)) in links.into_iter().enumerate() {
        for (y, x, expected) in [(1, -x, lower), (0, x, upper)] {
            let mut model =
                build(|m| m.observe("y", [y; 3], bernoulli(link(m.param("x", flat()) * [1.0; 3]))));
            let (value, slopes) = value_and_gradient(&mut model, &[x]);
            assert_close(&format!("link {number} at {x}"), value / 3.0, expected, 1e-12);
            assert!(slopes[0].is_finite(), "link {number} at {x}");
            assert_gradient(&format!("link {number}"), &mut model, &[0.7]);
            let plain =
                derived(&mut build(|m| _ = m.derived("p", link(m.param("x", flat())))), &[0.7])[0];
            assert_close(
                "middle",
                model.log_density(&[0.7]).unwrap() / 3.0,
                [1.0 - plain, plain][y].ln(),
                1e-13,
            );
        }
    }
    let mut ordinal = build(|m| {
        let x = m.param("x", flat());
        let [a, b] = [x.normal_cdf(), (x + 1.0).normal_cdf()];
        m.observe("y", 1, categorical(m.stack(&[a, b - a, 1.0 - b])));
    });
    for x in [40.0, -41.0] {
        assert_close("ordered probit", ordinal.log_density(&[x]).unwrap(), far_normal, 1e-12);
    }
}

#[test]
fn tails_hold_at_vast_shapes() {
    let above = |x: f64, distribution: Distribution<'static>| {
        log_density_at(x, distribution.censored(-INFINITY, x))[0]
    };
    for degrees in [1e12, 1e14, 1e200] {
        assert_close("t", above(2.0, student_t(degrees, 0.1, 1.0)), -3.55028132554208, 1e-10);
    }
    // Either side of the change of method.
    assert_close(
        "t",
        above(2.0, student_t(1.999999e6, 0.1, 1.0)),
        above(2.0, student_t(2.000001e6, 0.1, 1.0)),
        1e-8,
    );
    assert_close(
        "counts",
        above(5.0, negative_binomial(3.0, 1e15)),
        above(5.0, poisson(3.0)),
        1e-10,
    );
    let two_out = above(2.0, normal(0.0, 1.0));
    assert_close("gamma", above(1e14 + 2e7, gamma(1e14, 1.0)), two_out, 1e-6);
    assert_close("binomial", above(2e14 + 2e7, binomial(4e14, 0.5)), two_out, 1e-6);
}

#[test]
fn binomial_draws_hold_at_vast_counts() {
    for (trials, chance) in [(1e15, 2.6e-15), (1e20, 0.5), (1e12, 1.0 - 3e-12)] {
        let model = build(|m| {
            m.param("unused", normal(0.0, 1.0));
            m.predict("y", (), binomial(trials, chance));
        });
        let draws = Chain::prior_predictive(&model, 20_000, 1).unwrap();
        let gaps = Vec::from_iter(
            draws.draws("y").unwrap()[0]
                .iter()
                .map(|y| (y - trials * chance) / (trials * chance * (1.0 - chance)).sqrt()),
        );
        let moment = |power| gaps.iter().map(|z: &f64| z.powi(power)).sum::<f64>() / 2e4;
        assert!(
            moment(1).abs() < 4.0 / 2e4f64.sqrt()
                && (moment(2) - 1.0).abs() < 4.0 * (2.4 / 2e4f64).sqrt(),
            "{trials}"
        );
    }
}

#[test]
fn mistakes_of_shape_are_pointed_out() {
    assert_refused("covariance of multivariate_normal can be", |m| {
        let matrix = m.concat(&[m.data(1.0), m.param("r", uniform(-1.0, 1.0)), m.data([0.0, 1.0])]);
        m.observe("y", [0.1, 0.2], multivariate_normal([0.0, 0.0], matrix.reshape((2, 2))));
    });
    let (y, column) = ([1.0, 2.0, 3.0], [[1.0], [2.0], [4.0]]);
    assert_refused("n² observations", |m| {
        m.add_log_likelihood("y", -(y - m.param("b", flat()) * column).square())
    });
    assert_refused("n² observations", |m| {
        m.add_log_likelihood(
            "y",
            m.log_density(y, normal(m.param("b", flat()) * column, 1.0)).sum(),
        )
    });
    build(|m| {
        m.add_log_likelihood(
            "pairs",
            -(y - m.param("b", flat()) * m.data(y).reshape((3, 1))).square(),
        )
    });
    assert_refused("the data are empty", |m| {
        m.observe("y", Vec::<f64>::new(), normal(m.param("b", flat()), 1.0))
    });
}

#[test]
fn a_wrong_derivative_in_a_model_is_caught() {
    let model = |sign: f64| {
        build(|m| {
            m.observe(
                "y",
                1.0,
                normal(
                    m.param("x", normal(0.0, 1.0)).map(move |x| (x.sinh(), sign * x.cosh())),
                    0.3,
                ),
            )
        })
    };
    assert!(matches!(
        sample(&model(-1.0)).seed(1).run(),
        Err(ergodic::Error::WrongGradient { .. })
    ));
    sample(&model(1.0)).seed(1).run().unwrap();
    Slice::new().on(&model(-1.0)).seed(1).run().unwrap();
}

type Operation = for<'m> fn(Expr<'m>, Expr<'m>) -> Expr<'m>;

/// Of an x that is a parameter times data from 0 to 1, and of another parameter.
const OPERATIONS: &[Operation] = &[
    |x, _| x.sqrt(),
    |x, b| x.pow(b),
    |x, b| b.pow(x),
    |x, _| x.pow(0.3) - x.sqrt(),
    |x, _| x.powi(3),
    |x, _| x.powi(0),
    |x, b| (b * x.ln()).exp(),
    |x, b| (b * x.ln()).logistic(),
    |x, b| x.weighting(x.ln()) * b,
    |x, b| (x * x + (b * x).square()).sqrt(),
    |x, _| x.cos().acos(),
    |x, _| (1.0 - x).asin(),
    |x, b| x.atan2(b * x),
    |x, _| x.abs().sqrt(),
    |x, b| x.ln().log_add_exp(b),
    |x, _| x.ln().softplus(),
    |x, _| x.ln().tanh(),
    |x, _| x.ln().normal_cdf(),
    |x, _| (-x).ln_one_minus_exp().exp(),
    |x, _| x.logit().logistic(),
    |x, b| b.ln_rising(x),
    |x, _| x.exp_m1().sqrt(),
    |x, _| x.ln_1p().sqrt(),
    |x, _| (x.sin() + x.tan() + x.sinh()).sqrt(),
    |x, b| x.max(-b).min(b + 1.0).sqrt(),
    |x, b| (x.ln() * b).softmax(),
    |x, _| x.ln().log_sum_exp(),
    |x, _| x.cumulative_sum().sqrt(),
    |x, b| x.diagonal().dot(x * b).sqrt(),
    |x, _| (x + 1.0).lgamma() * x.cosh(),
    |x, _| (-x).ln_normal_cdf(),
];

/// A family with such an x among its arguments. Where x is 0, so is the outcome.
const FAMILIES: &[for<'m> fn(Expr<'m>, Expr<'m>) -> Distribution<'m>] = &[
    |x, _| poisson(x),
    |x, b| poisson_log(b * x.ln()),
    |x, b| negative_binomial(x, b),
    |x, _| bernoulli(x),
    |x, _| bernoulli_logit(x.ln()),
    |x, _| binomial(5, x),
    |x, b| binomial_logit(5, b * x.ln()),
    |x, _| bernoulli(1.0 - (-x).exp()),
    |x, b| bernoulli(x * b.logistic()),
    |x, b| bernoulli(x / (x + b)),
    |x, b| poisson(x).zero_inflated(b.logistic()),
    |x, b| poisson(b).zero_inflated(x),
    |x, _| poisson(x).censored(0.0, 1.0),
    |x, b| negative_binomial(x, b).truncated(0.0, 9.0),
    |x, _| binomial(5, x).censored(0.0, 1.0),
    |x, b| beta_binomial(5, x + b, b),
    |x, b| normal(x.sqrt(), b),
    |x, b| student_t(b, x.sqrt(), b),
    |x, b| laplace(x.sqrt(), b),
    |x, b| logistic(x.sqrt(), b),
    |x, b| von_mises(b, x),
    |x, b| exponential(x + b),
    |x, b| half_normal(x + b),
    |x, b| half_student_t(b, x + b),
    |x, b| uniform(-x, b + 1.0),
    |x, b| weibull(b, x + b).zero_inflated(x.logistic()),
    |x, b| gamma(b, x + b).zero_inflated(0.5),
    |x, b| log_normal(x, b).zero_inflated(0.5),
    |x, b| inverse_gamma(b, x + b).zero_inflated(0.5),
];

/// Compares the slopes with differences.
fn assert_slopes(label: &str, mut model: Model, point: [f64; 2]) {
    let (value, slopes) = value_and_gradient(&mut model, &point);
    assert!(value.is_finite(), "{label} is {value} at {point:?}");
    for k in 0..2 {
        let expected =
            slope(|shift| model.log_density(&moved(&point, k, shift * point[k])).unwrap());
        assert_close(
            &format!("{label}, slope {k} at {point:?}"),
            slopes[k] * point[k],
            expected,
            1e-5 + 1e-9 * value.abs(),
        );
    }
}

proptest! {
    #![proptest_config(cases(24))]

    #[test]
    fn a_zero_in_the_data_leaves_every_slope_right(a in 0.05..0.95, b in prop_oneof![0.1..3.0, 1e-4..1e-3, 50.0..200.0], small in prop_oneof![Just(0.5), Just(1e-3)]) {
        for data in [&[0.0][..], &[0.0, small, 1.0]] {

            for (number, operation) in OPERATIONS.iter().enumerate().filter(|x| data.len() > 1 || ![25, 26].contains(&x.0)) {
                let model = build(|m| m.add_log_likelihood("y", operation(m.param("a", half_flat()) * data, m.param("b", half_flat())).atan()));
                assert_slopes(&format!("operation {number}"), model, [a, b]);
            }
            for (number, family) in FAMILIES.iter().enumerate() {
                let y = Vec::from_iter(data.iter().map(|&x| x > 0.0));
                let model = build(|m| m.observe("y", y, family(m.param("a", half_flat()) * data, m.param("b", half_flat()))));
                assert_slopes(&format!("family {number}"), model, [a, b]);
            }
        }
    }
}

#[test]
fn a_floor_under_a_probability_is_kept() {
    let floors: [(Link, f64); 3] = [
        (|x| x.logistic() + 1e-20, 1e-20),
        (|x| 1.0 - (-x).normal_cdf() + 1e-20, 1e-20),
        (|x| 1e17 * x.exp() + 5.0, 5.0),
    ];
    for (link, floor) in floors {
        let mut model = build(|m| m.add_log_likelihood("y", link(m.param("x", flat())).ln()));
        assert_close("floor", model.log_density(&[-200.0]).unwrap(), floor.ln(), 1e-14);
    }
}

/// A probability that these choices put together.
fn probability<'m>(x: Expr<'m>, choices: &mut dyn Iterator<Item = u8>) -> Expr<'m> {
    let Some(choice) = choices.next() else { return x.logistic() };
    let mut part = || probability(x, choices);
    match choice {
        0 => x.normal_cdf(),
        1 => 1.0 - (-x.exp() * [0.0, 1.0]).exp(),
        2 => 0.5 + 0.5 * x.tanh(),
        3 => 1.0 - part(),
        4 => part() * part(),
        5 => part().pow(0.7),
        6 => part() * [0.0, 1.0],
        7 => 0.1 + 0.9 * part(),
        _ => match [part(), part()] {
            [p, q] if choice == 8 => p - p * q,
            [p, _] if choice == 9 => p + (1.0 - p) * [0.4, 1.0],
            [p, q] => p + (1.0 - p) * q,
        },
    }
}

proptest! {
    #![proptest_config(cases(3000))]

    #[test]
    fn exact_logarithms_agree_with_plain_ones(choices in prop::collection::vec(0..11u8, 1..6), x in -1.5..1.5) {
        let mut model = build(|m| {
            let p = m.derived("p", probability(m.param("x", flat()) * [1.0, 0.5], &mut choices.into_iter()));
            m.derived("lower", p.ln());
            m.derived("upper", (1.0 - p).ln());
        });
        let found = derived(&mut model, &[x]);
        for k in (0..2).filter(|&k| (0.0..=1.0).contains(&found[k])) {
            assert_close("lower", found[2 + k].exp(), found[k], 1e-10);
            assert_close("upper", found[4 + k].exp(), 1.0 - found[k], 1e-10);
        }
    }
}
