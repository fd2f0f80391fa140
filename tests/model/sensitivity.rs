//! Which parts of a prior `sensitivity` takes for its top level.

use std::f64::consts::LN_2;

use ergodic::model::Sparse;

use super::*;

const Y: [f64; 6] = [5.0, 5.2, 4.9, 5.1, 5.3, 5.0];

/// Checks that the response of `x[0]` is that to this log prior, on the same draws, and returns it.
#[track_caller]
fn assert_top(define: impl FnOnce(&Builder), log_prior: fn(&ergodic::chain::Draw) -> f64) -> f64 {
    let model = build(define);
    let chain = sample(&model).seed(1).run().unwrap();
    let found = chain.sensitivity(&model).unwrap().prior["x[0]"].mean.value;
    let both = chain.by_name().derive("top", |draw| log_prior(&draw)).unwrap();
    let [x, top] = ["x[0]", "top"].map(|name| both.draws(name).unwrap().concat());
    let (means, sd) = (both.eap(), both.sd()["x[0]"]);
    let products = x.iter().zip(&top).map(|(x, top)| (x - means["x[0]"]) * (top - means["top"]));
    assert_close("response", found, LN_2 * products.sum::<f64>() / x.len() as f64 / sd, 1e-6);
    found
}

fn step(m: &Builder) -> Expr<'_> {
    m.param("step", log_normal(-2.0, 0.05))
}

fn start_and_step(draw: &ergodic::chain::Draw) -> f64 {
    let step = draw["step"].ln();
    -2.0 * draw["x[0]"].powi(2) - step - 200.0 * (step + 2.0).powi(2)
}

#[test]
fn the_start_of_a_walk_counts_however_it_is_spelt() {
    let spellings: [fn(&Builder) -> Expr<'_>; 5] = [
        |m| m.param("x", gaussian_walk(6, normal(0.0, 0.5), step(m))),
        |m| {
            let scales = m.concat(&[m.data(0.5), step(m) * [1.0; 5]]);
            m.derived("x", (m.params("z", 6, normal(0.0, 1.0)) * scales).cumulative_sum())
        },
        |m| {
            let x = m.params("x", 6, flat());
            m.add_log_prior("walk", m.log_density(x, gaussian_walk(6, normal(0.0, 0.5), step(m))));
            x
        },
        |m| {
            let x = m.params("x", 6, flat());
            let steps = m.log_density(x.slice(1..6), normal(x.slice(0..5), step(m)));
            m.add_log_prior("walk", m.log_density(x.at(0), normal(0.0, 0.5)) + steps.sum());
            x
        },
        |m| {
            let (x, step) = (m.params("x", 6, flat()), step(m));
            let steps = -0.5 * ((x.slice(1..6) - x.slice(0..5)) / step).square() - step.ln();
            m.add_log_prior("walk", steps.sum() - 2.0 * x.at(0).square());
            x
        },
    ];
    for walk in spellings {
        let found = assert_top(|m| m.observe("y", Y, normal(walk(m), 0.5)), start_and_step);
        // Its standard error is about 0.1.
        assert!((found + 2.53).abs() < 0.4, "{found}");
    }
}

#[test]
fn the_elements_of_a_vector_whose_arguments_are_fixed_count() {
    let spellings: [fn(&Builder) -> Expr<'_>; 3] = [
        |m| m.param("x", normal(0.0, m.stack(&[m.data(0.5), step(m)]))),
        |m| {
            let variances = m.stack(&[m.data(0.25), step(m).square()]);
            m.param("x", multivariate_normal([0.0; 2], variances.diagonal()))
        },
        |m| {
            let entries = m.stack(&[m.data(4.0), 1.0 / step(m).square()]);
            m.param(
                "x",
                multivariate_normal_sparse(0.0, &Sparse::new((2, 2), &[(0, 0), (1, 1)], entries)),
            )
        },
    ];
    for pair in spellings {
        assert_top(|m| m.observe("y", Y, normal(pair(m).sum(), 0.5)), start_and_step);
    }
}

#[test]
fn coefficients_beside_a_hierarchy_count() {
    let define = |m: &Builder| {
        let x = m.params("x", 3, normal(0.0, 0.5));
        let effects = step(m) * m.params("z", 3, normal(0.0, 1.0));
        m.observe(
            "y",
            Y,
            normal(x.gather([0, 0, 1, 1, 2, 2]) + effects.gather([0, 1, 2, 0, 1, 2]), 0.5),
        );
    };
    assert_top(define, |draw| {
        start_and_step(draw) - 2.0 * (draw["x[1]"].powi(2) + draw["x[2]"].powi(2))
    });
}
