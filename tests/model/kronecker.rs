//! Eigendecompositions and Kronecker structure, against dense matrices.

use proptest::prelude::*;

use super::odes::assert_same;
use super::*;

fn identity(m: &Builder, size: usize) -> Expr<'_> {
    m.data(vec![1.0; size]).diagonal()
}

proptest! {
    #![proptest_config(cases(24))]

    #[test]
    fn an_eigendecomposition_rebuilds_its_matrix(size in 1..7_usize, numbers in prop::collection::vec(-1.0..1.0, 36)) {
        let point = &numbers[..size * size];
        assert_same(point, 1e-9, |_, x, is_reference| {
            let matrix = x.reshape((size, size)) + x.reshape((size, size)).transpose();
            let (values, vectors) = matrix.symmetric_eigen();
            if is_reference { matrix.dot(matrix) } else { (vectors * values.square()).dot(vectors.transpose()) }
        });
        let mut model = build(|m| {
            let (values, vectors) = m.params("x", (size, size), flat()).symmetric_eigen();
            m.add_log_likelihood("y", (vectors + m.derived("values", values)).sin());
            m.derived("first", vectors.at(0));
        });
        assert_gradient("eigen", &mut model, point);
        let found = derived(&mut model, point);
        prop_assert!(found[..size].is_sorted() && found[size..].iter().all(|&x| x > 0.0));
    }
}

#[test]
fn repeated_eigenvalues_have_the_gradient_of_a_determinant() {
    assert_same(&[0.7, 0.2, -0.4, 0.9, 1.3], 1e-11, |m, x, is_reference| {
        let matrix = x.slice(0..4).reshape((4, 1)) * x.slice(0..4) + x.at(4) * identity(m, 4);
        if is_reference {
            return 2.0 * matrix.cholesky().diagonal().ln().sum();
        }
        matrix.symmetric_eigen().0.ln().sum()
    });
}

#[test]
fn a_kronecker_product_has_its_blocks_in_order() {
    let mut model = build(|m| {
        m.derived("matrix", m.params("a", (2, 1), flat()).kronecker([[1.0, 2.0], [3.0, 4.0]]));
        m.derived("wide", m.data([[1.0, 10.0]]).kronecker([[1.0], [2.0]]));
        m.derived("vector", m.data([1.0, 10.0]).kronecker([1.0, 2.0]));
    });
    let expected = [1, 2, 3, 4, 10, 20, 30, 40, 1, 10, 2, 20, 1, 2, 10, 20];
    assert_eq!(derived(&mut model, &[1.0, 10.0]), expected.map(f64::from));
}

/// A smooth kernel, whose small eigenvalues are rounding, times a matrix with a repeated eigenvalue.
fn grid<'m>(
    m: &'m Builder,
    x: Expr<'m>,
    points: usize,
    is_dense: bool,
) -> ergodic::model::distribution::Distribution<'m> {
    let times = Vec::from_iter((0..points).map(|k| 0.2 * k as f64));
    let rows = m.covariance(&Covariance::squared_exponential(x.at(0), x.at(1)), &times, &times);
    let columns = identity(m, 3) + x.at(2);
    let (mean, noise) = (x.at(3), x.at(4));
    if is_dense {
        let covariance = rows.kronecker(columns) + noise.square() * identity(m, 3 * points);
        return multivariate_normal(mean + vec![0.0; 3 * points], covariance);
    }
    m.kronecker_normal(mean, rows, columns, noise)
}

const POINT: [f64; 5] = [1.2, 3.0, 0.6, -0.2, 0.3];

fn data(len: usize, phase: f64) -> Vec<f64> {
    Vec::from_iter((0..len).map(|k| (phase * k as f64).sin()))
}

#[test]
fn a_kronecker_normal_has_the_dense_density_and_gradient_where_eigenvalues_repeat() {
    for points in [1, 4, 20] {
        assert_same(&POINT, 1e-9, |m, x, is_dense| {
            let draws = [0.3, 1.1].map(|phase| data(3 * points, phase));
            let each = [m.data(&draws), m.data(&draws[0])];
            m.concat(&each.map(|y| m.log_density(y, grid(m, x, points, is_dense))))
        });
    }
}

#[test]
fn a_kronecker_normal_leaves_out_each_element_and_simulates() {
    let [model, dense] = [false, true].map(|is_dense| {
        build(|m| m.observe("y", data(36, 0.3), grid(m, m.params("x", 5, flat()), 12, is_dense)))
    });
    let chain = resting_at(&model, &POINT, 4000);
    let [found, expected] =
        [&model, &dense].map(|model| chain.loo(model).unwrap().pointwise.clone());
    assert_eq!(found.values().len(), 36);
    for (&found, &expected) in found.values().iter().zip(expected.values()) {
        assert_close("left out", found, expected, 1e-9);
    }

    // Each entry of the covariance is the mean of a product.
    let drawn = chain.posterior_predictive(&model).unwrap();
    let column = |k: usize| drawn.draws(&format!("y[{k}]")).unwrap().concat();
    let far = 1.44 * f64::exp(-0.5 * (2.2_f64 / 3.0).powi(2));
    let variance = 1.44 * 1.6 + 0.09;
    for (other, expected) in [(0, variance), (1, 1.44 * 0.6), (33, far * 1.6), (34, far * 0.6)] {
        let products = column(0).into_iter().zip(column(other)).map(|(a, b)| (a + 0.2) * (b + 0.2));
        let error = f64::hypot(variance, expected) / 4000_f64.sqrt();
        assert!((products.sum::<f64>() / 4000.0 - expected).abs() < 4.0 * error, "y[{other}]");
    }
}

#[test]
fn a_singular_or_indefinite_covariance_is_rejected_and_explained() {
    let mut model =
        build(|m| m.observe("y", data(60, 0.3), grid(m, m.params("x", 5, flat()), 20, false)));
    for point in [[1.2, 3.0, 0.6, 0.0, 0.0], [1.2, 3.0, -0.4, 0.0, 9.0]] {
        assert!(value_and_gradient(&mut model, &point).0.is_nan());
        assert!(model.explain(&point).unwrap().contains("negative eigenvalue"));
    }
}

#[test]
fn bad_structure_is_refused() {
    let refused = |words, mean: &[f64], columns: [[f64; 2]; 2]| {
        assert_refused(words, |m| {
            m.observe(
                "y",
                [0.0; 2],
                m.kronecker_normal(mean, [[1.0]], columns, m.param("noise", half_flat())),
            );
        });
    };
    refused("for a grid of 2", &[0.0; 3], [[1.0, 0.0], [0.0, 1.0]]);
    refused("no negative eigenvalue", &[0.0; 2], [[1.0, 2.0], [2.0, 1.0]]);
    refused("give a symmetric matrix", &[0.0; 2], [[1.0, 0.5], [0.0, 1.0]]);
    assert_refused("where it must be", |m| {
        m.observe(
            "y",
            [0.0; 2],
            m.kronecker_normal(0.0, [[1.0]], m.param("factor", lkj_cholesky(2, 1.0)), 1.0),
        );
    });
    assert_refused("give one number", |m| {
        m.observe("y", [0.0], m.kronecker_normal(0.0, [[1.0]], [[1.0]], [1.0]))
    });
    assert_refused("row covariance", |m| {
        m.observe("y", [0.0], m.kronecker_normal(0.0, 1.0, [[1.0]], 1.0))
    });
    assert_refused("square matrix", |m| _ = m.derived("y", m.data([1.0, 2.0]).symmetric_eigen().0));
    assert_refused("two vectors", |m| _ = m.derived("y", m.data([1.0]).kronecker([[1.0]])));
}
