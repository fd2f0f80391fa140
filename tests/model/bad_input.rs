//! Each mistake is a typed error that names the variable and the cause.

use ergodic::Error;

use crate::*;

/// A model with the parameters `x` and `v` (of length 3), which then makes a mistake at `bad`.
type Mistake = for<'m> fn(&'m Builder, Expr<'m>, Expr<'m>);

const MISTAKES: &[(Mistake, &str)] = &[
    (
        |m, _, v| m.observe("bad", [1.0, 2.0], normal(v, 1.0)),
        "length 3, but the draws make up a vector of length 2",
    ),
    (|m, _, v| m.observe("bad", 1.0, normal(v, 1.0)), "length 3"),
    (
        |m, x, _| m.observe("bad", [1.0, 2.0], normal(x, [1.0])),
        "scale of normal is a vector of length 1",
    ),
    (|m, _, v| _ = m.derived("bad", (v + [1.0, 2.0]).exp().at(1)), "length 3 is combined"),
    (|m, _, v| _ = m.params("bad", 2, normal(v, 1.0)), "length 3"),
    (|m, _, v| _ = m.derived("bad", m.matrix(&[[1.0, 2.0]]).dot(v)), "1 × 2 matrix"),
    (
        |m, _, _| _ = m.derived("bad", m.matrix(&[vec![1.0, 2.0], vec![1.0]])),
        "rows of a matrix differ",
    ),
    (|m, _, _| _ = m.derived("bad", m.matrix(&[1.0, 2.0])), "list of rows"),
    (|m, x, v| _ = m.derived("bad", m.stack(&[x, v])), "concat"),
    (|m, _, v| _ = m.derived("bad", v.reshape((2, 2))), "reshaped"),
    (|m, _, v| _ = m.derived("bad", v.cholesky()), "square"),
    (|m, _, v| _ = m.derived("bad", v.diagonal().solve_lower([1.0, 2.0])), "size 3"),
    (|m, _, v| _ = m.derived("bad", v.at(3)), "index 3 is out of range"),
    (|m, x, _| _ = m.derived("bad", x.at(0)), "a scalar"),
    (|m, _, v| _ = m.derived("bad", v.slice(1..4)), "index 1..4"),
    (|m, _, v| _ = m.derived("bad", v.gather([1, 2, 3])), "index 3"),
    (|m, _, v| _ = m.derived("bad", v.gather([-1])), "index -1"),
    (|m, x, v| _ = m.derived("bad", v.gather(x)), "continuous parameter `x`"),
    (|m, _, v| _ = m.derived("bad", v.gather(2.0 * v.logistic())), "continuous parameter `v`"),
    (|m, x, _| m.observe("bad", 3, binomial(x.exp(), 0.5)), "continuous parameter `x`"),
    (|m, x, _| m.predict("bad", 1, beta_binomial(x, 1.0, 1.0)), "continuous parameter `x`"),
    (|m, x, _| m.observe("bad", [1, 1], multinomial(x, [0.5; 2])), "continuous parameter `x`"),
    (|m, x, _| _ = m.param("bad", discrete_uniform(0, x)), "continuous parameter `x`"),
    (|m, x, _| _ = m.derived("bad", m.log_density(x, poisson(1.0))), "continuous parameter `x`"),
    (|m, _, v| _ = m.derived("bad", v.gather([0.5])), "index 0.5"),
    (|m, _, v| _ = m.derived("bad", v.gather(m.param("k", discrete_uniform(1, 3)))), "index"),
    (
        |m, x, _| m.observe("bad", [1.0, f64::NAN], normal(x, 1.0)),
        "[1] of the data, a vector of length 2, is NaN",
    ),
    (|m, x, _| m.observe("bad", [1.0, 2.0], normal(x * [f64::NAN, 1.0], 1.0)), "NaN"),
    (|m, x, _| m.observe("bad", m.data([-1.0]).ln(), normal(x, 1.0)), "`bad[0]` is NaN"),
    (|m, x, _| m.observe("bad", [1.0, INFINITY], normal(x, 1.0)), "`bad[1]` is inf"),
    (|m, x, _| m.observe("bad", [1, -2], poisson_log(x)), "`bad[1]` is -2.0"),
    (|m, x, _| m.observe("bad", [1.5], poisson_log(x)), "whole number"),
    (|m, x, _| m.observe("bad", [1, 2], bernoulli_logit(x)), "at most 1"),
    (|m, x, _| m.observe("bad", [3, 5], binomial_logit([5, 4], x)), "at most 4"),
    (|m, x, _| m.observe("bad", [0.0], log_normal(x, 1.0)), "above 0"),
    (|m, x, _| m.observe("bad", [1.0], beta(2.0, x.exp())), "below 1"),
    (|m, _, v| m.observe("bad", [3], categorical(v.softmax())), "at most 2"),
    (|m, _, v| m.observe("bad", [0.5, 0.4, 0.3], dirichlet(v.exp())), "sum to 1"),
    (|m, _, v| m.observe("bad", [1, 1, 1], multinomial(4, v.softmax())), "sum to its trials"),
    (|m, x, _| m.observe("bad", [2.0], normal(x, 1.0).censored(0.0, 1.0)), "at most 1"),
    (|m, x, _| m.observe("bad", x, normal(0.0, 1.0)), "depends on a parameter"),
    (|m, _, _| m.observe("bad", 1.0, flat()), "improper"),
    (|m, x, _| m.observe("bad", 1.0, normal(x, 1.0).restricted(0.0, 2.0)), "truncated"),
    (|m, _, _| _ = m.param("bad", normal(0.0, -1.0)), "scale of normal is -1.0"),
    (|m, _, _| _ = m.param("bad", half_cauchy([1.0, 0.0])), "scale of half_cauchy is 0.0 at [1]"),
    (|m, _, _| _ = m.param("bad", bernoulli(1.5)), "probability of bernoulli is 1.5"),
    (|m, _, _| _ = m.param("bad", binomial(2.5, 0.5)), "trials"),
    (|m, _, _| _ = m.param("bad", uniform(2.0, 1.0)), "no room"),
    (|m, _, _| _ = m.param("bad", uniform(0.0, INFINITY)), "finite"),
    (|m, _, _| _ = m.param("bad", half_normal(1.0).restricted(-2.0, -1.0)), "no room"),
    (|m, _, _| _ = m.param("bad", poisson(1.0).restricted(1.2, 1.8)), "no room"),
    (|m, _, _| _ = m.param("bad", categorical([0.5, 0.6])), "sum to 1"),
    (|m, _, _| _ = m.param("bad", dirichlet(1.0)), "a scalar"),
    (|m, _, _| _ = m.param("bad", lkj_cholesky(0, 1.0)), "size"),
    (|m, _, _| _ = m.param("bad", lkj_cholesky(usize::MAX, 1.0)), "at most"),
    (
        |m, _, _| _ = m.param("bad", multivariate_normal([0.0; 2], [[1.0, 2.0], [2.0, 1.0]])),
        "positive definite",
    ),
    (|m, _, v| _ = m.param("bad", multivariate_normal(v, [[1.0, 0.0], [0.0, 1.0]])), "size 2"),
    (|m, x, _| m.observe("bad", 1, ordered_logistic(x, [1.0, 0.0])), "increasing"),
    (
        |m, _, _| _ = m.param("bad", mixture([0.5, 0.5], [normal(0.0, 1.0)])),
        "one for each component",
    ),
    (
        |m, _, _| _ = m.param("bad", mixture([0.5, 0.5], [normal(0.0, 1.0), poisson(1.0)])),
        "all discrete",
    ),
    (|m, _, _| _ = m.param("bad", mixture([1.0], [])), "empty"),
    (|m, _, _| _ = m.param("bad", flat().truncated(0.0, 1.0)), "restricted"),
    (
        |m, _, _| _ = m.param("bad", beta_binomial(3, 1.0, 1.0).truncated(1, 2)),
        "no distribution function",
    ),
    (|m, _, _| _ = m.param("bad", normal(0.0, 1.0).censored(0.0, 1.0)), "cannot be a prior"),
    (|m, _, v| _ = m.param("bad", normal(v, 1.0).sorted()), "one scalar distribution"),
    (|m, _, _| _ = m.params("bad", 0, flat()), "at least one element"),
    (|m, _, _| _ = m.params("bad", usize::MAX, flat()), "at most"),
    (|m, _, _| m.predict("bad", (usize::MAX, 2), normal(0.0, 1.0)), "smaller"),
    (|m, x, _| m.predict("bad", 2, normal(x, -1.0)), "scale"),
    (|m, x, _| _ = [m.param("bad", flat()), m.derived("bad", x)], "used twice"),
    (
        |m, _, _| {
            let long = m.params("long", 1_000_000, flat());
            m.derived("bad", long.reshape((1_000_000, 1)) - long);
        },
        "smaller",
    ),
    (
        |m, _, v| {
            let early = v.at(7);
            m.observe("bad", 1.0, normal(early, m.param("fine", half_normal(1.0))));
        },
        "index 7",
    ),
];

#[test]
fn a_mistake_names_its_variable_and_cause() {
    let mut failures = Vec::new();
    for (index, (mistake, words)) in MISTAKES.iter().enumerate() {
        match Model::build(|m| mistake(m, m.param("x", flat()), m.params("v", 3, flat()))) {
            Err(Error::InvalidModel { variable, cause })
                if variable.as_deref() == Some("bad") && cause.contains(words) => {}
            other => failures.push(format!("case {index}: {:?}", other.err())),
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn mistakes_outside_any_statement_are_errors_too() {
    let message = |define: fn(&Builder)| Model::build(define).unwrap_err().to_string();
    assert!(message(|m| _ = m.params("v", 2, flat()).at(2)).contains("index 2"));
    assert!(message(|m| m.observe("y", 1.0, normal(0.0, 1.0))).contains("at least one"));
    assert!(message(|m| _ = m.derived("v[1]", m.params("v", 2, flat()).sum())).contains("`v[1]`"));
    build(|outer| {
        let foreign = outer.param("x", flat());
        let inner = Model::build(|m| _ = m.derived("sum", m.param("y", flat()) + foreign));
        assert!(inner.unwrap_err().to_string().contains("another model"));
    });
}

#[test]
fn a_point_of_the_wrong_length_is_an_error() {
    let mut model = build(|m| _ = m.params("v", 2, flat()));
    assert!(model.log_density(&[0.0]).is_err());
    assert!(model.log_density_with_gradient(&[0.0; 2], &mut [0.0]).is_err());
    assert!(model.block_log_density(&[2], &[0.0; 2], None).is_err());
}

#[test]
fn empty_parts_of_the_data_add_nothing() {
    let none: [f64; 0] = [];
    let mut model = build(|m| {
        let rate = m.param("rate", exponential(1.0));
        m.observe("y", none, normal(rate * none, rate));
        m.observe("k", none, poisson(rate).truncated(1, INFINITY));
        m.observe("n", 0, poisson(rate));
    });
    assert_eq!(model.log_density(&[2.0]).unwrap(), -4.0);
}

#[test]
fn a_run_that_cannot_start_names_the_term_at_fault() {
    let model = build(|m| {
        let x = m.param("x", normal(0.0, 1.0));
        m.observe("fine", [1.0, 2.0], normal(x, 1.0));
        m.observe("y", [1.0, 2.0], normal(0.0, [1.0, -1.0] * x.exp()));
    });
    let message = sample(&model).seed(1).run().unwrap_err().to_string();
    assert!(
        message.contains("likelihood of `y[1]` is NaN under normal(mean = 0.0, scale = -"),
        "{message}"
    );
}

#[test]
fn steps_of_a_continuous_parameter_are_whole_but_half_a_count_is_not() {
    let mut model = build(|m| {
        let (x, k) = (m.param("x", flat()), m.param("k", discrete_uniform(0, 9)));
        let trials = x.floor() + m.data([0, 1]).gather(x.gt(0.0)) + x.lt(0.0).select(5, k / 2);
        m.observe("y", 0, binomial(trials, 0.5));
    });
    let exact = (0.1 / 32.0_f64).ln();
    assert_close("five trials", model.log_density(&[2.5, 4.0]).unwrap(), exact, 1e-12);
    assert!(!model.log_density(&[2.5, 3.0]).unwrap().is_finite());
}
