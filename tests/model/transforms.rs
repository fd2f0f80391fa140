//! Constraints, the unconstrained scale, and what the model knows of its prior.

use ergodic::Generator;
use ergodic::density::Prior;
use nalgebra::DMatrix;
use proptest::prelude::*;
use rand::SeedableRng;

use crate::*;

/// Parameters with as many coordinates as elements, in every kind of region.
fn regions() -> Model {
    build(|m| {
        let a = m.param("a", beta(2.0, 3.0));
        let b = m.param("b", normal(0.0, 1.0).restricted(-INFINITY, a));
        m.params("c", 2, flat().restricted(b, 2.0 - a));
        m.param("d", exponential([1.0, 2.0]).restricted([1.0, -1.0], INFINITY));
        m.param("e", beta(2.0, 2.0).restricted(0.5, 3.0));
        m.params("f", (2, 2), normal(0.0, 1.0).ordered());
        m.params("g", 2, gamma(2.0, 1.0).restricted(a, INFINITY).ordered());
        m.params("h", 2, flat().restricted(-INFINITY, b).ordered());
        m.params("i", 2, uniform(-1.0, a).sorted());
    })
}

fn values_at(model: &mut Model, position: &[f64]) -> (Vec<f64>, f64) {
    let mut values = vec![0.0; model.parameters().len()];
    let log_jacobian = model.constrain(position, &mut values);
    (values, log_jacobian)
}

fn assert_scales_agree(model: &mut Model, position: &[f64]) {
    let (values, log_jacobian) = values_at(model, position);
    let mut back = vec![0.0; position.len()];
    model.unconstrain(&values, &mut back);
    back.iter().zip(position).for_each(|(&a, &b)| assert_close("round trip", a, b, 1e-8));
    let density = model.log_density(&values).unwrap();
    for (jacobian, expected) in [(false, density), (true, density + log_jacobian)] {
        let found = model.unconstrained_log_density(position, jacobian, None).unwrap();
        assert_close("density", found, expected, 1e-9);
    }
    assert_gradient("transform", model, position);
}

proptest! {
    #![proptest_config(cases(32))]

    #[test]
    fn bounds_and_orderings_have_their_jacobian(position in prop::collection::vec(-1.5..1.5, 17)) {
        let mut model = regions();
        assert_scales_agree(&mut model, &position);
        let jacobian = DMatrix::from_fn(17, 17, |row, column| {
            slope(|shift| values_at(&mut model, &moved(&position, column, shift)).0[row])
        });
        let expected = jacobian.determinant().abs().ln();
        assert_close("Jacobian", values_at(&mut model, &position).1, expected, 1e-6);
    }

    #[test]
    fn simplexes_and_factors_map_both_ways(position in prop::collection::vec(-2.0..2.0, 9)) {
        let mut model = build(|m| {
            m.params("shares", 2, dirichlet([0.5, 1.0, 2.0, 3.0]));
            m.param("whole", dirichlet([2.0]));
            m.param("factor", lkj_cholesky(3, 2.0));
        });
        assert_scales_agree(&mut model, &position);
    }
}

#[test]
fn a_dependent_bound_is_declared_loosely_and_enforced_exactly() {
    let mut model = build(|m| {
        let a = m.param("a", uniform(0.0, 1.0));
        let b = m.param("b", flat().restricted(0.0, 1.0 - a));
        m.add_log_prior("root", (1.0 - a - b).sqrt() * 0.0);
    });
    assert_eq!(
        *model.parameters(),
        Parameters::new().interval("a", 0.0, 1.0).interval("b", 0.0, 1.0)
    );
    assert_eq!(model.log_density(&[0.6, 0.3]).unwrap(), 0.0);
    assert_eq!(model.log_density(&[0.6, 0.5]).unwrap(), -INFINITY);
    assert_eq!(model.explain(&[0.6, 0.5]).unwrap(), "`b` is outside its bounds");
}

#[test]
fn restricting_adds_nothing_and_truncating_renormalises() {
    let at_one = |prior: ergodic::model::distribution::Distribution<'static>| {
        build(|m| _ = m.params("x", 2, prior)).log_density(&[1.0, 2.0]).unwrap()
    };
    let plain = at_one(normal(0.0, 1.0));
    assert_eq!(at_one(normal(0.0, 1.0).restricted(0.0, INFINITY).ordered()), plain);
    assert_close(
        "cut",
        at_one(normal(0.0, 1.0).truncated(0.0, INFINITY)),
        plain + 4.0_f64.ln(),
        1e-14,
    );
    assert_close("sorted", at_one(normal(0.0, 1.0).sorted()), plain + 2.0_f64.ln(), 1e-14);
}

#[test]
fn a_prior_that_is_not_normalised_says_so_and_refuses_draws() {
    type Define = fn(&Builder);
    let defective: [(Define, &str); 5] = [
        (|m| _ = m.param("x", flat()), "flat"),
        (|m| _ = m.param("x", half_flat().restricted(0.0, 2.0)), "flat"),
        (|m| _ = m.param("x", normal(0.0, 1.0).restricted(0.0, INFINITY)), "truncated"),
        (|m| _ = m.params("x", 2, normal(0.0, 1.0).ordered()), "sorted"),
        (|m| m.add_log_prior("x", -m.param("y", normal(0.0, 1.0)).abs()), "constant"),
    ];
    for (define, remedy) in defective {
        let model = build(define);
        let message = Chain::prior_predictive(&model, 10, 1).unwrap_err().to_string();
        assert!(message.contains("`x`") && message.contains(remedy), "{message}");
        assert!(model.defect().is_some());
    }
    let harmless = build(|m| {
        let x = m.param("x", gamma(2.0, 1.0).restricted(0.0, INFINITY));
        m.add_log_likelihood("y", -x);
    });
    assert_eq!(harmless.defect(), None);
}

/// Under the density p of the position u, E[∇ ln p] = 0 and E[u·∇ ln p] = −1 in each coordinate.
#[test]
fn prior_draws_follow_the_prior_density() {
    const DRAWS: usize = 20_000;
    let mut model = build(|m| {
        let a = m.param("a", beta(2.0, 3.0));
        let b = m.param("b", uniform(0.0, 1.0 - a));
        m.param("c", normal(a, 1.0).truncated(b, 3.0));
        m.params("d", (2, 3), gamma(2.0 + a, 1.0).sorted());
        m.params("e", 2, dirichlet(m.stack(&[a + 0.5, b + 2.0, m.data(0.1)])));
        let factor = m.param("f", lkj_cholesky(4, 1.0 + a));
        m.param(
            "g",
            multivariate_normal(
                [1.0, 0.0, -2.0],
                [[4.0, 1.0, 1.0], [1.0, 2.0, -1.0], [1.0, -1.0, 3.0]],
            ),
        );
        m.param("h", multivariate_normal_cholesky([1.0; 4], factor + m.data([1.0; 4]).diagonal()));
    });
    let (dimension, mut rng) = (model.parameters().dimension(), Generator::seed_from_u64(1));
    let mut values = vec![0.0; model.parameters().len()];
    let (mut position, mut gradient) = (vec![0.0; dimension], vec![0.0; dimension]);
    let mut sums = vec![[0.0; 2]; 2 * dimension];
    for _ in 0..DRAWS {
        model.draw(&mut values, &mut rng).unwrap();
        model.unconstrain(&values, &mut position);
        model.unconstrained_log_density(&position, true, Some(&mut gradient)).unwrap();
        let terms = position.iter().zip(&gradient).flat_map(|(u, &slope)| [slope, u * slope + 1.0]);
        sums.iter_mut().zip(terms).for_each(|(sum, x)| *sum = [sum[0] + x, sum[1] + x * x]);
    }
    for (index, [sum, squares]) in sums.into_iter().enumerate() {
        assert!(sum.abs() < 4.0 * squares.sqrt(), "identity {index}: {}", sum / squares.sqrt());
    }
}

#[test]
fn the_likelihood_can_be_raised_to_a_power() {
    let mut model = build(|m| {
        let top = m.param("top", exponential(1.0));
        m.observe("y", [0.5, 1.0], uniform(0.0, top));
    });
    let likelihood = -2.0 * 2.0_f64.ln();
    model.set_likelihood_power(0.25);
    assert_close("likelihood", model.log_likelihood(&[2.0]).unwrap(), likelihood, 1e-15);
    let (value, gradient) = value_and_gradient(&mut model.clone(), &[2.0]);
    assert_close("tempered", value, -2.0 + 0.25 * likelihood, 1e-15);
    assert_close("slope", gradient[0], -1.25, 1e-15);
    assert_eq!(model.log_density(&[0.7]).unwrap(), -INFINITY);
    // At power 0 the target is the whole prior, even where the likelihood is 0.
    model.set_likelihood_power(0.0);
    assert_eq!(value_and_gradient(&mut model, &[0.7]), (-0.7, vec![-1.0]));
}
