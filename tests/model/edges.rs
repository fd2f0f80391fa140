//! Values and derivatives where plain formulas overflow, cancel or divide 0 by 0.

use crate::*;

/// A function's value and derivative at x, which must be the same alone and in a vector.
fn at(x: f64, function: for<'m> fn(&'m Builder, Expr<'m>) -> Expr<'m>) -> (f64, f64) {
    let mut model = build(|m| m.add_log_prior("f", function(m, m.param("x", flat()))));
    let (value, gradient) = value_and_gradient(&mut model, &[x]);
    (value, gradient[0])
}

/// [`at`] for an elementwise function, in the scalar tape and in the SIMD loop.
fn both(x: f64, function: for<'m> fn(&'m Builder, Expr<'m>) -> Expr<'m>) -> (f64, f64) {
    let mut model = build(|m| m.add_log_prior("f", function(m, m.params("x", 2, flat()))));
    let (value, gradient) = value_and_gradient(&mut model, &[x; 2]);
    assert_eq!((value / 2.0, gradient[1]), at(x, function));
    at(x, function)
}

#[test]
fn log_sum_exp_is_right_at_huge_and_infinite_arguments() {
    assert_eq!(at(1e50, |m, x| m.stack(&[x, x]).log_sum_exp()), (1e50, 1.0));
    assert_eq!(both(1e50, |_, x| x.log_add_exp(x)), (1e50, 1.0));
    assert_eq!(at(2.0, |m, x| m.stack(&[x, m.data(-INFINITY)]).log_sum_exp()), (2.0, 1.0));
    assert_eq!(both(2.0, |_, x| x.log_add_exp(-INFINITY)), (2.0, 1.0));
    assert_eq!(at(-INFINITY, |m, x| m.stack(&[x, x]).log_sum_exp()).0, -INFINITY);
    assert_eq!(both(-INFINITY, |_, x| x.log_add_exp(x)).0, -INFINITY);
    assert_eq!(at(1e50, |m, x| m.stack(&[x, x]).softmax().at(0)), (0.5, 0.0));
    assert_eq!(at(-900.0, |m, x| m.stack(&[x, m.data(0.0)]).softmax().at(0).ln()), (-900.0, 1.0));
}

#[test]
fn powers_have_a_slope_at_zero() {
    assert_eq!(both(0.0, |_, x| x.pow(2.0)), (0.0, 0.0));
    assert_eq!(both(0.0, |_, x| x.pow(x + 2.0)), (0.0, 0.0));
    assert_eq!(both(2.0, |m, b| m.data(0.0).pow(b)), (0.0, 0.0));
    assert_eq!(both(0.0, |_, x| x.pow(0.0)), (1.0, 0.0));
}

#[test]
fn links_do_not_overflow() {
    assert_eq!(both(800.0, |_, x| x.softplus()), (800.0, 1.0));
    assert_eq!(both(-800.0, |_, x| x.softplus()), (0.0, 0.0));
    assert_eq!(both(-800.0, |_, x| x.logistic().ln()), (-800.0, 1.0));
    assert_eq!(both(800.0, |m, x| m.log_density(0, bernoulli(x.logistic()))), (-800.0, -1.0));
    assert_eq!(both(800.0, |m, x| m.log_density(0, bernoulli_logit(x))), (-800.0, -1.0));
    assert_eq!(both(1e-20, |_, x| x.ln_1p() + x.exp_m1()), (2e-20, 2.0));
    // ln Φ(−40) = −800 − ln(40√(2π)) + ln(1 − 1/40² + 3/40⁴ − ...)
    let (value, slope) = both(-40.0, |_, x| x.ln_normal_cdf());
    assert_close("ln Φ", value, -804.608_442_013_753_8, 1e-14);
    assert_close("slope of ln Φ", slope, 40.024_968_847, 1e-10);
}

#[test]
fn the_branch_not_taken_leaves_no_trace() {
    assert_eq!(both(-4.0, |_, x| x.gt(0.0).select(x.sqrt().ln() / 0.0, 3.0 * x)), (-12.0, 3.0));
    // But a NaN in the condition is not hidden.
    assert!(at(-4.0, |_, x| x.sqrt().gt(1.0).select(1.0, 2.0)).0.is_nan());
}

#[test]
fn densities_hold_at_extreme_arguments() {
    let poisson_at_3 = log_density_at(3, poisson(2.0))[0];
    let cases = [
        (1e6, gamma(100.0, 1e-4), -12.432_697_328_7),
        (0.5, beta(1000.0, 1000.0), 3.574_534_877_1),
        (0.0, beta(1.0, 3.0), 3.0_f64.ln()),
        (0.0, gamma(1.0, 2.0), 2.0_f64.ln()),
        (0.0, poisson(0.0), 0.0),
        (4.0, binomial(4, 1.0), 0.0),
        (3.0, negative_binomial(2.0, 1e15), poisson_at_3),
        (3.0, binomial(1e15, 2e-15), poisson_at_3),
        (1.5, student_t(1e15, 0.0, 1.0), log_density_at(1.5, normal(0.0, 1.0))[0]),
        (1.0, ordered_logistic(-900.0, [0.0, 50.0]), -900.0),
    ];
    for (index, (x, distribution, expected)) in cases.into_iter().enumerate() {
        let found = log_density_at(x, distribution)[0];
        assert!((found - expected).abs() < 1e-9, "case {index}: {found} for {expected}");
    }
}

#[test]
fn a_sparse_dirichlet_gives_valid_variates() {
    let model = build(|m| _ = m.param("x", dirichlet([0.001; 3])));
    let draws = Chain::prior_predictive(&model, 100_000, 1).unwrap();
    let valid = draws.probability(|x| (x.iter().sum::<f64>() - 1.0).abs() < 1e-12).unwrap();
    assert_eq!(valid.value, 1.0);
    assert!(draws.eap().values().iter().all(|mean| (mean - 1.0 / 3.0).abs() < 0.006));
}

#[test]
fn priors_are_exact_where_the_value_has_rounded_to_its_bound() {
    let priors = [
        (uniform(0.0, 1.0), [1.0, -1.0]),
        (beta(0.05, 0.05), [0.05, -0.05]),
        (beta(0.05, 0.2).restricted(0.5, 1.0), [1.0, -0.2]),
        (beta(0.05, 0.2).truncated(0.0, 0.5), [0.05, -1.0]),
        (dirichlet([0.05, 0.001]), [0.05, -0.001]),
    ];
    for (index, (prior, slopes)) in priors.into_iter().enumerate() {
        let mut model = build(|m| _ = m.param("x", prior));
        for (sign, slope) in [-1.0, 1.0].into_iter().zip(slopes) {
            let [near, far] = [40.0, 800.0].map(|u| {
                let (mut gradient, mut values) = ([0.0], vec![0.0; model.parameters().len()]);
                let value = model.unconstrained_log_density(&[sign * u], true, Some(&mut gradient));
                assert_close(&format!("slope of case {index}"), gradient[0], slope, 1e-12);
                model.constrain(&[sign * u], &mut values);
                assert!(
                    model.log_density(&values).unwrap().is_finite(),
                    "case {index}: {values:?}"
                );
                value.unwrap()
            });
            assert_close(&format!("case {index}"), far - near, 760.0 * sign * slope, 1e-12);
        }
    }
}

#[test]
fn no_mass_is_lost_at_a_bound() {
    let model = build(|m| _ = m.param("x", beta(0.05, 0.05)));
    assert_mean(&sample(&model).seed(1).draws(5000).run().unwrap(), "x", 0.5);
    let model = build(|m| _ = m.param("x", dirichlet([0.05; 3])));
    assert_mean(&sample(&model).seed(1).run().unwrap(), "x[2]", 1.0 / 3.0);
    // E[ln x] = ψ(0.01) − ln 0.01
    let model = build(|m| _ = m.derived("ln", m.param("x", gamma(0.01, 0.01)).ln()));
    assert_mean(&sample(&model).seed(1).draws(20_000).run().unwrap(), "ln", -95.9557);
}
