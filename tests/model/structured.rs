//! Priors that state their structure, against their precision matrices written out.

use ergodic::Generator;
use ergodic::model::distribution::Distribution;
use nalgebra::{DMatrix, DVector};
use rand::SeedableRng;

use super::*;

const LEN: usize = 7;
const SCALE: f64 = 0.7;
/// A triangle with a tail, a pair and an island.
const EDGES: [(usize, usize); 6] = [(0, 1), (2, 1), (0, 2), (2, 5), (5, 2), (3, 6)];

type Prior = for<'m> fn(Expr<'m>) -> Distribution<'m>;

/// The precision of independent normals with these standard deviations, each of a linear form.
fn precision(forms: impl IntoIterator<Item = (Vec<(usize, f64)>, f64)>) -> DMatrix<f64> {
    forms.into_iter().fold(DMatrix::zeros(LEN, LEN), |sum, (entries, sd)| {
        let mut form = DVector::<f64>::zeros(LEN);
        entries.into_iter().for_each(|(k, x)| form[k] += x / sd);
        sum + &form * form.transpose()
    })
}

fn steps(coefficients: &'static [f64]) -> impl Iterator<Item = (Vec<(usize, f64)>, f64)> {
    (0..=LEN - coefficients.len())
        .map(move |t| ((t..).zip(coefficients.iter().copied()).collect(), SCALE))
}

fn field(scale: f64, spreads: [f64; 2]) -> DMatrix<f64> {
    let edges = [(0, 1, 0), (1, 2, 0), (0, 2, 0), (2, 5, 0), (3, 6, 1)];
    let means = [(&[0, 1, 2, 5][..], 0.001), (&[3, 6], 0.001), (&[4], 1.0)];
    let means = means.map(|(part, sd)| {
        (part.iter().map(|&k| (k, 1.0 / part.len() as f64)).collect(), sd * scale)
    });
    precision(
        edges
            .map(|(i, j, part)| (vec![(i, 1.0), (j, -1.0)], scale / spreads[part]))
            .into_iter()
            .chain(means),
    )
}

fn path<'m>(scale: Expr<'m>) -> Sparse<'m> {
    let places = Vec::from_iter(
        (0..LEN).map(|k| (k, k)).chain((1..LEN).flat_map(|k| [(k, k - 1), (k - 1, k)])),
    );
    let diagonal = Vec::from_iter(places.iter().map(|(i, j)| i == j));
    Sparse::new((LEN, LEN), &places, 3.0 * (scale * diagonal) - 0.5)
}

fn priors() -> Vec<(Prior, f64, DMatrix<f64>)> {
    let first = |k: usize| (vec![(k, 1.0)], 2.0);
    vec![
        (
            |s| gaussian_walk(LEN, normal(1.0, 2.0), s),
            1.0,
            precision(steps(&[-1.0, 1.0]).chain([first(0)])),
        ),
        (
            |s| second_order_walk(LEN, normal(1.0, 2.0), normal(0.0, 0.3), s),
            1.0,
            precision(steps(&[1.0, -2.0, 1.0]).chain([first(0), (vec![(0, -1.0), (1, 1.0)], 0.3)])),
        ),
        (
            |s| seasonal(LEN, 3, normal(0.0, 2.0), s),
            0.0,
            precision(steps(&[1.0; 3]).chain([first(0), first(1)])),
        ),
        (
            |s| ar1(LEN, 3.0, -0.6, s),
            3.0,
            precision(steps(&[0.6, 1.0]).chain([(vec![(0, 0.8)], SCALE)])),
        ),
        (|s| icar(&Neighbours::new(LEN, &EDGES).unwrap(), s), 0.0, field(SCALE, [1.0; 2])),
        (
            |s| multivariate_normal_sparse([2.0; LEN], &path(s)),
            2.0,
            DMatrix::from_fn(LEN, LEN, |i, j| [3.0 * SCALE - 0.5, -0.5, 0.0][i.abs_diff(j).min(2)]),
        ),
    ]
}

fn normal_density(precision: &DMatrix<f64>, gaps: &[f64]) -> f64 {
    let gaps = DVector::from_row_slice(gaps);
    0.5 * ((precision / std::f64::consts::TAU).determinant().ln() - gaps.dot(&(precision * &gaps)))
}

fn point(len: usize) -> Vec<f64> {
    (0..len).map(|k| 0.01 * (k as f64 * 2.1).sin()).collect()
}

/// Checks that the elements from `start` on are drawn with this mean and precision.
#[track_caller]
fn assert_draws(model: &mut Model, start: usize, mean: f64, precision: &DMatrix<f64>) {
    const DRAWS: usize = 4000;
    let (size, root) = (precision.nrows(), precision.clone().cholesky().unwrap().unpack());
    let (rng, mut values) = (&mut Generator::seed_from_u64(1), vec![0.0; model.parameters().len()]);
    let mut moments = DMatrix::zeros(size, size);
    for _ in 0..DRAWS {
        model.prior().unwrap().draw(&mut values, rng).unwrap();
        let z =
            root.transpose() * DVector::from_row_slice(&values[start..][..size]).add_scalar(-mean);
        moments += &z * z.transpose() / DRAWS as f64;
    }
    assert!(
        (&moments - DMatrix::identity(size, size)).amax() < 4.5 * (2.0 / DRAWS as f64).sqrt(),
        "{moments}"
    );
}

#[test]
fn each_is_the_normal_that_it_states() {
    for (number, (prior, mean, precision)) in priors().into_iter().enumerate() {
        let label = format!("prior {number}");
        let mut model = build(|m| _ = m.params("x", 2, prior(m.param("scale", flat()))));
        let gaps = point(2 * LEN);
        let values = Vec::from_iter([SCALE].into_iter().chain(gaps.iter().map(|gap| mean + gap)));
        let expected = gaps.chunks(LEN).map(|gaps| normal_density(&precision, gaps)).sum();
        assert_close(&label, model.log_density(&values).unwrap(), expected, 1e-9);
        assert_gradient(&label, &mut model, &values);
        assert_draws(
            &mut build(|m| _ = m.params("x", 2, prior(m.data(SCALE)))),
            LEN,
            mean,
            &precision,
        );
    }
}

#[test]
fn each_series_of_a_batch_has_its_own_arguments() {
    let rows = [point(3), point(6)[3..].to_vec()];
    let both = log_density_at(&rows, ar1(3, [0.1, 0.2], [0.5, -0.3], [1.0, 2.0]));
    assert_close("first", both[0], log_density_at(&rows[0], ar1(3, 0.1, 0.5, 1.0))[0], 1e-12);
    assert_close("second", both[1], log_density_at(&rows[1], ar1(3, 0.2, -0.3, 2.0))[0], 1e-12);
    let uneven = log_density_at([0.0, 1.0, 3.0], gaussian_walk(3, flat(), [1.0, 2.0]));
    assert_close(
        "uneven",
        uneven[0],
        log_density_at([1.0, 2.0], normal(0.0, [1.0, 2.0])).iter().sum(),
        1e-12,
    );
    let short = log_density_at([0.4], second_order_walk(1, normal(0.0, 2.0), flat(), 1.0));
    assert_eq!(short, log_density_at(0.4, normal(0.0, 2.0)));
}

#[test]
fn a_sum_to_zero_is_exact_and_normalised() {
    let mut model = build(|m| _ = m.param("x", sum_to_zero_normal(LEN, SCALE)));
    let covariance = DMatrix::from_fn(LEN - 1, LEN - 1, |i, j| {
        SCALE * SCALE * (f64::from(i == j) - 1.0 / LEN as f64)
    });
    let (precision, mut values) = (covariance.try_inverse().unwrap(), point(LEN - 1));
    let expected = normal_density(&precision, &values);
    values.push(-values.iter().sum::<f64>());
    assert_close("density", model.log_density(&values).unwrap(), expected, 1e-12);
    assert_gradient("sum to zero", &mut model, &point(LEN - 1));
    assert_draws(&mut model, 0, 0.0, &precision);

    let model = build(|m| {
        m.observe("y", [1.0, 0.0], normal(m.param("x", sum_to_zero_normal(2, 1.0)), 1.0))
    });
    let chain = sample(&model).seed(1).run().unwrap();
    assert!(chain.expectation(|x| (x[0] + x[1]).abs()).unwrap().value < 1e-12);
    assert_mean(&chain, "x[0]", 0.25);
    let (evidence, exact) = (
        chain.bridge_log_evidence(&model).unwrap(),
        log_density_at([1.0, 0.0], multivariate_normal([0.0; 2], [[1.5, -0.5], [-0.5, 1.5]])),
    );
    assert!((evidence.value - exact[0]).abs() < 4.0 * evidence.standard_error + 1e-6, "{evidence}");
}

#[test]
fn bym2_scales_each_part_to_a_typical_variance_of_one() {
    let covariance = field(1.0, [1.0; 2]).try_inverse().unwrap();
    let spreads = [&[0, 1, 2, 5][..], &[3, 6]].map(|part| {
        part.iter()
            .map(|&k| covariance[(k, k)] - 1e-6)
            .product::<f64>()
            .powf(0.5 / part.len() as f64)
    });
    let (smooth, values) = (field(1.0, spreads), point(2 * LEN));
    let mut model = build(|m| _ = m.bym2("b", &Neighbours::new(LEN, &EDGES).unwrap(), 2.0, 0.36));
    let gaps = Vec::from_iter((0..LEN).map(|k| values[LEN + k] - 1.2 * values[k]));
    let expected = normal_density(&smooth, &values[..LEN])
        + normal_density(&(DMatrix::identity(LEN, LEN) / 2.56), &gaps);
    assert_close("bym2", model.log_density(&values).unwrap(), expected, 1e-7);
    assert_draws(&mut model, 0, 0.0, &smooth);
}

#[test]
fn sparse_products_and_sums_by_group_are_those_of_the_dense_matrix() {
    let mut model = build(|m| {
        let (x, w) = (m.params("x", 3, normal(0.0, 1.0)), m.params("w", 4, normal(0.0, 1.0)));
        let product = Sparse::new((4, 3), &[(2, 0), (0, 1), (2, 2), (0, 1)], w).dot(x);
        let sums = m
            .derived("sums", m.derived("product", product).sum_by(m.factor("group", [7, 7, 3, 7])));
        m.observe("y", [1.0, 2.0], normal(sums, 1.0));
    });
    let values = [1.0, 2.0, 3.0, 0.5, 0.25, -1.0, 2.0];
    assert_eq!(derived(&mut model, &values), [4.5, 0.0, -2.5, 0.0, -2.5, 4.5]);
    assert_gradient("sparse", &mut model, &values);
}

#[test]
fn mistakes_are_named() {
    let square = |places: &[(usize, usize)], values: &[f64]| {
        multivariate_normal_sparse([0.0; 2], &Sparse::new((2, 2), places, values))
    };
    for (prior, words) in [
        (gaussian_walk(0, normal(0.0, 1.0), 1.0), "length of gaussian_walk is 0"),
        (gaussian_walk(3, poisson(1.0), 1.0), "poisson cannot start"),
        (seasonal(5, 1, normal(0.0, 1.0), 1.0), "period of seasonal is 1"),
        (ar1(2, [0.0, 1.0], 0.5, 1.0), "the mean of ar1 is an array"),
        (gaussian_walk(3, flat(), [1.0; 3]), "it takes 2 steps"),
        (ar1(4, 0.0, 1.0, 1.0), "persistence of ar1"),
        (sum_to_zero_normal(0, 1.0), "length of sum_to_zero_normal is 0"),
        (square(&[(0, 0), (1, 1), (1, 0)], &[2.0, 2.0, 1.0]), "both triangles"),
        (
            square(&[(0, 0), (1, 1), (1, 0), (0, 1)], &[1.0, 1.0, -1.0, -1.0]),
            "not positive definite",
        ),
        (square(&[(0, 0), (2, 1)], &[1.0, 1.0]), "(2, 1) is outside"),
        (square(&[(0, 0), (1, 1)], &[1.0]), "for 2 places"),
    ] {
        let error = Model::build(|m| _ = m.param("x", prior)).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    assert!(Neighbours::new(3, &[(1, 3)]).err().unwrap().to_string().contains("(1, 3)"));
}

/// Long terms go in tiles. Here one predictor is also read whole, and terms have two lengths.
#[test]
fn long_terms_have_the_sum_and_gradient_of_their_parts() {
    for rows in [4096, 4097, 4104, 4105, 6000] {
        let column = |salt: f64| Vec::from_iter((0..rows).map(|k| (k as f64 * salt).sin()));
        let (x, groups) = (
            Vec::from_iter(column(1.3).into_iter().zip(column(0.7)).map(<[f64; 2]>::from)),
            Vec::from_iter((0..rows).map(|k| k * k % 11)),
        );
        let counts = Vec::from_iter((0..rows).map(|k| k % 4));
        let in_parts = |len: usize| {
            build(|m| {
                let (beta, level) = (m.params("beta", 2, flat()), m.params("level", 11, flat()));
                for first in (0..rows).step_by(len) {
                    let part = first..rows.min(first + len);
                    let shared = m.matrix(&x[part.clone()]).dot(beta);
                    let mean = shared * level.gather(&groups[part.clone()])
                        + m.matrix(&x[part.clone()]).dot(level.slice(0..2));
                    m.observe(&format!("y{first}"), &counts[part.clone()], poisson_log(mean));
                    m.observe(
                        &format!("z{first}"),
                        counts[part].repeat(2),
                        student_t(4.0, m.concat(&[shared, shared]).sin(), 2.0),
                    );
                }
            })
        };
        let values = Vec::from_iter(point(13).iter().map(|x| 50.0 * x));
        let [tiled, plain] =
            [rows, 1000].map(|len| value_and_gradient(&mut in_parts(len), &values));
        assert_close("value", tiled.0, plain.0, 1e-12);
        tiled.1.iter().zip(plain.1).for_each(|(&a, b)| assert_close("slope", a, b, 1e-10));
    }
}

#[test]
fn large_products_and_factors_have_exact_gradients() {
    let mut model = build(|m| {
        let (a, b) =
            (m.params("a", (30, 3), normal(0.0, 1.0)), m.params("b", (3, 30), normal(0.0, 1.0)));
        let root = a.dot(b);
        let covariance = root.dot(root.transpose()) + m.data([1.0; 30]).diagonal();
        m.observe("y", point(30), multivariate_normal([1.0; 30], covariance));
    });
    assert_gradient(
        "algebra",
        &mut model,
        &Vec::from_iter((0..180).map(|k| f64::from(k * k).sin())),
    );
}

#[test]
fn a_long_period_has_the_density_of_its_sums() {
    let (len, period) = (50, 20);
    let x =
        [0.0, 9.0].map(|shift| Vec::from_iter((0..len).map(|t| (shift + (t * t) as f64).sin())));
    let found = log_density_at(&x, seasonal(len, period, normal(0.0, 1.0), 1.0));
    for (row, found) in x.iter().zip(found) {
        let sums = row.windows(period).map(|window| window.iter().sum());
        let normals = Vec::from_iter(row[..period - 1].iter().copied().chain(sums));
        let expected = log_density_at(normals, normal(0.0, 1.0)).iter().sum();
        assert_close("seasonal", found, expected, 1e-13);
    }
}
