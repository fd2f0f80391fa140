//! Every operation against plain arithmetic, and its gradient against finite differences.

use ergodic::model::Shape;
use nalgebra::{DMatrix, DVector};
use proptest::prelude::*;

use crate::*;

type Traced = for<'m> fn(Expr<'m>, Expr<'m>) -> Expr<'m>;
type Plain = fn(f64, f64) -> f64;

fn phi(x: f64) -> f64 {
    0.5 * libm::erfc(-x / 2.0_f64.sqrt())
}

/// Each is given an x in (−0.9, 0.9) and a y in (1, 3).
const ELEMENTWISE: &[(&str, Traced, Plain)] = &[
    ("add", |x, y| x + y + 2.0, |x, y| x + y + 2.0),
    ("subtract", |x, y| 2.0 - x - y, |x, y| 2.0 - x - y),
    ("multiply", |x, y| -x * y * y, |x, y| -x * y * y),
    ("multiply and add", |x, y| x * y + x, |x, y| x * y + x),
    ("divide", |x, y| x / y + 1.0 / y, |x, y| x / y + 1.0 / y),
    ("exp", |x, y| x.exp() * y.exp_m1(), |x, y| x.exp() * y.exp_m1()),
    ("ln", |x, y| x.ln_1p() * y.ln(), |x, y| x.ln_1p() * y.ln()),
    ("roots", |x, y| x.square() * y.sqrt(), |x, y| x * x * y.sqrt()),
    ("square of a root", |x, y| (x.abs() + y.square()).sqrt().square(), |x, y| x.abs() + y * y),
    ("squared difference", |x, y| (x - y).square() * x, |x, y| (x - y).powi(2) * x),
    ("pow", |x, y| y.pow(x) + x.pow(3.0), |x, y| y.powf(x) + x.powi(3)),
    ("abs", |x, y| x.abs() * y.floor(), |x, y| x.abs() * y.floor()),
    ("sin", |x, y| x.tan() + x.sin() * y.cos(), |x, y| x.tan() + x.sin() * y.cos()),
    ("asin", |x, y| x.asin() * y.atan() + x.acos(), |x, y| x.asin() * y.atan() + x.acos()),
    ("atan2", |x, y| y.atan2(x), |x, y| y.atan2(x)),
    ("sinh", |x, y| x.sinh() * y.tanh() + x.cosh(), |x, y| x.sinh() * y.tanh() + x.cosh()),
    ("logistic", |x, y| (x * y).logistic(), |x, y| 1.0 / (1.0 + (-x * y).exp())),
    ("complement", |x, _| (1.0 - x.logistic()).ln(), |x, _| -x.exp().ln_1p()),
    ("logit", |x, y| (0.5 + x / 2.0).logit() + y.logistic().logit(), |x, y| 2.0 * x.atanh() + y),
    ("softplus", |x, y| (x * y).softplus(), |x, y| (x * y).exp().ln_1p()),
    ("log_add_exp", |x, y| x.log_add_exp(y - 2.0), |x, y| (x.exp() + (y - 2.0).exp()).ln()),
    ("lgamma", |x, y| (x + y).lgamma(), |x, y| libm::lgamma(x + y)),
    ("normal_cdf", |x, y| (x * y).normal_cdf(), |x, y| phi(x * y)),
    ("ln_normal_cdf", |x, y| (13.0 * x * y).ln_normal_cdf(), |x, y| phi(13.0 * x * y).ln()),
    ("max", |x, y| x.max(y - 2.0) * y.min(2.0), |x, y| x.max(y - 2.0) * y.min(2.0)),
    ("select", |x, y| x.gt(0.0).select(x.sqrt(), y), |x, y| if x > 0.0 { x.sqrt() } else { y }),
    (
        "compare",
        |x, y| x.le(0.0) + x * y.ge(2.0),
        |x, y| f64::from(x <= 0.0) + x * f64::from(y >= 2.0),
    ),
    ("equals", |x, y| x * y.floor().equals(1.0), |x, y| x * f64::from(y < 2.0)),
    ("map", |x, y| (x * y).map(|x| (x.asinh(), 1.0 / x.hypot(1.0))), |x, y| (x * y).asinh()),
];

type Arrays = for<'m> fn(&'m Builder, Expr<'m>, Expr<'m>) -> Expr<'m>;
type Algebra = fn(&DMatrix<f64>, &DVector<f64>) -> DMatrix<f64>;

const TALL: [[f64; 3]; 4] = [[1.0, 2.0, 0.5], [0.0, -1.0, 3.0], [2.0, 2.0, 1.0], [4.0, 0.0, -2.0]];

fn column(values: impl IntoIterator<Item = f64>) -> DMatrix<f64> {
    let values: Vec<f64> = values.into_iter().collect();
    DMatrix::from_vec(values.len(), 1, values)
}

fn by_element(element: impl FnMut(usize, usize) -> f64) -> DMatrix<f64> {
    DMatrix::from_fn(3, 3, element)
}

fn heavy(a: &DMatrix<f64>) -> DMatrix<f64> {
    a + DMatrix::identity(3, 3) * 3.0
}

fn traced_heavy<'m>(m: &'m Builder, a: Expr<'m>) -> Expr<'m> {
    a + m.data([3.0; 3]).diagonal()
}

/// Each is given a 3 × 3 matrix and a vector of length 3.
const ON_ARRAYS: &[(&str, Arrays, Algebra)] = &[
    ("sum", |_, a, v| a.sum() * v.mean(), |a, v| column([a.sum() * v.mean()])),
    ("row_sums", |_, a, _| a.row_sums(), |a, _| column(a.column_sum().iter().copied())),
    (
        "cumulative_sum",
        |_, a, _| a.cumulative_sum(),
        |a, _| by_element(|i, j| a.view((i, 0), (1, j + 1)).sum()),
    ),
    (
        "log_sum_exp",
        |_, a, _| a.log_sum_exp(),
        |a, _| column(a.map(f64::exp).column_sum().iter().map(|x| x.ln())),
    ),
    (
        "softmax",
        |_, a, _| a.softmax(),
        |a, _| by_element(|i, j| a[(i, j)].exp() / a.row(i).map(f64::exp).sum()),
    ),
    ("at", |_, a, v| a.at(1).at(2) * v.at(0), |a, v| column([a[(1, 2)] * v[0]])),
    ("slice", |_, a, _| a.slice(1..3), |a, _| a.rows(1, 2).into()),
    (
        "column",
        |_, a, _| a.column(1) * a.diagonal(),
        |a, _| column((0..3).map(|i| a[(i, 1)] * a[(i, i)])),
    ),
    ("gather", |_, _, v| v.gather([2, 0, 2, 2]), |_, v| column([v[2], v[0], v[2], v[2]])),
    ("gather rows", |_, a, _| a.gather([2, 0]), |a, _| a.select_rows(&[2, 0])),
    (
        "stack",
        |m, a, v| m.stack(&[v, a.at(0), m.data([1; 3])]),
        |a, v| by_element(|i, j| [v[j], a[(0, j)], 1.0][i]),
    ),
    ("concat", |m, a, v| m.concat(&[a.sum(), v.slice(0..2)]), |a, v| column([a.sum(), v[0], v[1]])),
    ("by rows", |_, a, v| a * v, |a, v| by_element(|i, j| a[(i, j)] * v[j])),
    ("by columns", |_, a, v| a * v.reshape((3, 1)), |a, v| by_element(|i, j| a[(i, j)] * v[i])),
    ("outer", |_, _, v| v.reshape((3, 1)) * v, |_, v| v * v.transpose()),
    ("inner", |_, a, v| v.dot(a.at(2)), |a, v| column([v.dot(&a.row(2).transpose())])),
    ("matrix by vector", |_, a, v| a.dot(v), |a, v| column((a * v).iter().copied())),
    ("vector by matrix", |_, a, v| v.dot(a), |a, v| column((v.transpose() * a).iter().copied())),
    ("matrix by itself", |_, a, _| a.dot(a), |a, _| a * a),
    (
        "data by vector",
        |m, _, v| m.matrix(&TALL).dot(v),
        |_, v| column(TALL.map(|x| v.dot(&DVector::from_row_slice(&x)))),
    ),
    (
        "data by matrix",
        |m, a, _| m.matrix(&TALL).dot(a),
        |a, _| DMatrix::from_row_slice(4, 3, TALL.as_flattened()) * a,
    ),
    (
        "cholesky",
        |m, a, _| traced_heavy(m, a.dot(a.transpose())).cholesky(),
        |a, _| heavy(&(a * a.transpose())).cholesky().unwrap().l(),
    ),
    (
        "solve_lower",
        |m, a, _| traced_heavy(m, a).solve_lower(a),
        |a, _| heavy(a).solve_lower_triangular(a).unwrap(),
    ),
    (
        "solve_upper",
        |m, a, v| traced_heavy(m, a).solve_upper(v),
        |a, v| column(heavy(a).solve_upper_triangular(v).unwrap().iter().copied()),
    ),
    (
        "reduce",
        |_, _, v| {
            v.reduce(|x, by| {
                by[..2].copy_from_slice(&[x[1], x[0]]);
                x[0] * x[1]
            })
        },
        |_, v| column([v[0] * v[1]]),
    ),
];

/// Checks a result's values, and the gradient both when it is a term and when it feeds one.
fn check(label: &str, point: &[f64], expected: &[f64], result: impl Fn(&Builder) -> Expr) {
    for feeds in [false, true] {
        let mut model = build(|m| {
            let result = m.derived("result", result(m));
            let weights: Vec<f64> = (0..expected.len()).map(|k| 1.0 + (k as f64).sin()).collect();
            m.add_log_prior(
                "term",
                if feeds { result.reshape(expected.len()) * weights } else { result },
            );
        });
        let found = derived(&mut model, point);
        assert_eq!(found.len(), expected.len(), "{label}");
        found.iter().zip(expected).for_each(|(&x, &y)| assert_close(label, x, y, 1e-12));
        if !feeds {
            assert_close(label, model.log_density(point).unwrap(), expected.iter().sum(), 1e-12);
        }
        assert_gradient(label, &mut model, point);
    }
}

proptest! {
    #![proptest_config(cases(12))]

    #[test]
    fn elementwise_operations_are_right_for_scalars_and_vectors(
        x in prop::collection::vec(-0.9..0.9_f64, 11),
        y in prop::collection::vec(1.0..3.0_f64, 11),
    ) {
        // Finite differences fail on a kink.
        prop_assume!(x.iter().all(|x| x.abs() > 2e-3));
        for &(name, traced, plain) in ELEMENTWISE {
            for (xs, ys) in [(1, 1), (11, 11), (1, 8), (3, 1)] {
                let at = |k: usize| plain(x[k.min(xs - 1)], y[k.min(ys - 1)]);
                let expected: Vec<f64> = (0..xs.max(ys)).map(at).collect();
                let shape = |len| if len == 1 { Shape::Scalar } else { Shape::Vector(len) };
                check(name, &[&x[..xs], &y[..ys]].concat(), &expected, |m| {
                    let (x, y) = (m.params("x", shape(xs), flat()), m.params("y", shape(ys), flat()));
                    traced(x, y) + vec![0.0; expected.len()]
                });
            }
        }
    }

    #[test]
    fn array_operations_are_right(point in prop::collection::vec(-1.0..1.0, 12)) {
        let (a, v) = (DMatrix::from_row_slice(3, 3, &point[..9]), DVector::from_row_slice(&point[9..]));
        for &(name, traced, plain) in ON_ARRAYS {
            let expected = plain(&a, &v).transpose();
            check(name, &point, expected.as_slice(), |m| {
                traced(m, m.params("a", (3, 3), flat()), m.params("v", 3, flat()))
            });
            // On data alone, the same is worked out while the model is built.
            check(name, &[0.0], expected.as_slice(), |m| {
                m.param("unused", flat());
                traced(m, m.data(&point[..9]).reshape((3, 3)), m.data(&point[9..]))
            });
        }
    }
}

#[test]
fn data_of_any_number_type_work_on_either_side() {
    let (integers, singles, flags) = (vec![1_i64, 2], [0.5_f32, 4.0], [true, false]);
    let mut model = build(|m| {
        let x = m.param("x", flat());
        let mut total = &integers * x + &integers[..] / x - (singles - x) * flags;
        total *= 2;
        m.derived("total", total);
    });
    assert_eq!(derived(&mut model, &[2.0]), [8.0, 10.0]);
}

#[test]
fn a_linear_regression_is_the_same_however_it_is_written() {
    // An offset of 10⁶ leaves normal equations about four digits of the residuals.
    let x: Vec<f64> = (0..300).map(|k| 1e6 + f64::from(k).sin()).collect();
    let y: Vec<f64> = x.iter().map(|x| 2.0 * x + (7.0 * x).cos()).collect();
    let scales: Vec<f64> = (0..300).map(|k| 1.0 + f64::from(k % 3)).collect();
    for known_scales in [false, true] {
        let [mut whole, mut one_by_one] = [true, false].map(|whole| {
            build(|m| {
                let (beta, sigma) = (m.params("beta", 3, flat()), m.param("sigma", half_flat()));
                let scale = if known_scales { m.data(&scales) } else { sigma };
                let mean = beta.at(0) - (beta.at(1) * &x + 3.0) + 0.5 * beta.at(2).exp() * &scales;
                if whole {
                    return m.observe("y", &y, normal(mean, scale));
                }
                for (k, y) in y.iter().enumerate() {
                    let scale = if known_scales { scale.at(k) } else { scale };
                    m.observe(&format!("y{k}"), y, normal(mean.at(k), scale));
                }
            })
        });
        let point = [2.5, -2.000001, 0.1, 1.3];
        let (found, expected) =
            (value_and_gradient(&mut whole, &point), value_and_gradient(&mut one_by_one, &point));
        assert_close("density", found.0, expected.0, 1e-8);
        found.1.iter().zip(expected.1).for_each(|(&a, b)| assert_close("slope", a, b, 1e-7));
    }
}
