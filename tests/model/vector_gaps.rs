//! Draws that are vectors, with gaps in some of their elements.

use ergodic::model::distribution::Distribution;
use nalgebra::{DMatrix, DVector};
use proptest::prelude::*;

use crate::*;

const WIDTH: usize = 6;
/// A location and a positive number, for each of two kinds of row.
const POINT: [f64; 2] = [0.4, 1.3];

/// A family of vectors at a location and a positive number.
type Family = for<'m> fn(&'m Builder, Expr<'m>, Expr<'m>) -> Distribution<'m>;

fn kernel<'m>(m: &'m Builder, length: Expr<'m>) -> Expr<'m> {
    let points = [0.0, 1.0, 1.5, 3.0, 4.0, 6.0];
    m.covariance(&Covariance::matern(1.5, 1.0, length), points, points)
}

const SHARED: [(&str, Family); 6] = [
    ("Kronecker", |m, c, s| {
        m.kronecker_normal(c, s * [[1.0, 0.3], [0.3, 2.0]], [[2, 1, 0], [1, 2, 1], [0, 1, 2]], 0.4)
    }),
    ("covariance", |m, c, s| multivariate_normal(c * [1, 2, 3, 4, 5, 6], kernel(m, s))),
    ("factor", |m, c, s| multivariate_normal_cholesky(c + [0; WIDTH], kernel(m, s).cholesky())),
    ("process", |m, c, s| {
        m.marginal_process(&Covariance::squared_exponential(s, 2.0), [0, 1, 2, 3, 5, 8], c, 0.3)
    }),
    ("sparse", |m, c, s| {
        let ring = (0..WIDTH).flat_map(|k| [(k, k), (k, (k + 1) % WIDTH), ((k + 1) % WIDTH, k)]);
        let values = m.data([2, -1, -1].repeat(WIDTH)) + s * [1, 0, 0].repeat(WIDTH);
        multivariate_normal_sparse(c, &Sparse::new((WIDTH, WIDTH), &Vec::from_iter(ring), values))
    }),
    ("uneven walk", |_, c, s| gaussian_walk(WIDTH, normal(c, 2.0), s * [1.0, 2.0, 0.5, 1.0, 3.0])),
];

/// Those whose arguments may be one for each row.
const BY_ROW: [(&str, Family); 6] = [
    ("walk", |_, c, s| gaussian_walk(WIDTH, normal(c, s), 0.7)),
    ("second order", |_, c, s| second_order_walk(WIDTH, normal(c, 2.0), normal(-c, s), 0.5)),
    ("seasonal", |_, c, s| seasonal(WIDTH, 3, normal(c, s), 0.8)),
    ("ar1", |_, c, s| ar1(WIDTH, c, 0.9 * c.tanh(), s)),
    ("icar", |_, _, s| {
        icar(&Neighbours::new(WIDTH, &[(0, 1), (1, 2), (0, 2), (3, 4)]).unwrap(), s)
    }),
    ("sum to zero", |_, _, s| sum_to_zero_normal(WIDTH, s)),
];

/// Rows that would sum to 0 in each part of the map, with a gap at each bit that is set.
fn rows(masks: &[usize]) -> Vec<[Option<f64>; WIDTH]> {
    let row = |(row, mask): (usize, &usize)| {
        let values = [0.3, 0.9, -1.2, 0.5, -0.5, 0.0].map(|x| x * (1.0 + 0.3 * row as f64));
        std::array::from_fn(|k| (mask >> k & 1 == 0).then_some(values[k]))
    };
    masks.iter().enumerate().map(row).collect()
}

fn with_arguments<'m>(m: &'m Builder, family: Family) -> Distribution<'m> {
    family(m, m.param("c", flat()), m.param("s", flat()))
}

/// The mean and the covariance, from the gradient of the density of a whole draw.
fn moments(name: &str, family: Family) -> (DVector<f64>, DMatrix<f64>) {
    let mut model = build(|m| {
        let own = family(m, m.data(POINT[0]), m.data(POINT[1]));
        m.add_log_prior("whole", m.log_density(m.params("x", WIDTH, flat()), own));
    });
    let mut slopes = |x: &[f64]| DVector::from(value_and_gradient(&mut model, x).1);
    let at_zero = slopes(&[0.0; WIDTH]);
    let columns =
        Vec::from_iter((0..WIDTH).map(|k| &at_zero - slopes(&moved(&[0.0; WIDTH], k, 1.0))));
    let covariance = DMatrix::from_columns(&columns).try_inverse().unwrap();
    let shared = if name == "sum to zero" { POINT[1].powi(2) / WIDTH as f64 } else { 0.0 };
    (&covariance * at_zero, covariance.add_scalar(-shared))
}

/// The log density of the known elements, and the mean and the variance of each element given them.
fn conditioned(
    (mean, covariance): &(DVector<f64>, DMatrix<f64>),
    row: &[Option<f64>],
) -> (f64, DVector<f64>, DVector<f64>) {
    let known = Vec::from_iter((0..WIDTH).filter(|&k| row[k].is_some()));
    let offsets =
        DVector::from_iterator(known.len(), known.iter().map(|&k| row[k].unwrap() - mean[k]));
    let across = covariance.select_columns(&known);
    let block = across.select_rows(&known);
    let inverse = block.clone().try_inverse().unwrap();
    let exponent = offsets.dot(&(&inverse * &offsets));
    let density = -0.5 * (exponent + (block * std::f64::consts::TAU).determinant().ln());
    let rest = covariance - &across * &inverse * across.transpose();
    (density, mean + across * inverse * offsets, rest.diagonal())
}

proptest! {
    #![proptest_config(cases(6))]

    #[test]
    fn the_likelihood_is_the_marginal_density(mut masks in prop::collection::vec(1..63_usize, 1..5)) {
        masks.push(masks[0]);
        let data = rows(&masks);
        for (name, family) in SHARED.into_iter().chain(BY_ROW) {
            let whole = moments(name, family);
            let mut model = build(|m| m.observe("y", &data, with_arguments(m, family)));
            let found = resting_at(&model, &POINT, 1).log_likelihood(&model).unwrap().eap();
            for (row, &found) in data.iter().zip(found.values()) {
                assert_close(name, found, conditioned(&whole, row).0, 1e-8);
            }
            assert_gradient(name, &mut model, &POINT);
            let mut lone = build(|m| m.observe("y", data[0], with_arguments(m, family)));
            assert_close(name, lone.log_density(&POINT).unwrap(), found["y[0]"], 1e-10);
        }
    }

    #[test]
    fn each_row_may_have_its_own_arguments(mask in 1..63_usize) {
        let (data, factors) = (rows(&[mask, 0, 63, mask, 5]), [1.0, 0.5, 2.0, 1.5, 0.8]);
        for (name, family) in BY_ROW {
            let [mut together, mut singly] = [true, false].map(|is_together| build(|m| {
                let [c, s] = ["c", "s"].map(|name| m.param(name, flat()) * factors);
                if is_together {
                    return m.observe("y", &data, family(m, c, s));
                }
                for (k, row) in data.iter().enumerate() {
                    m.observe(&format!("y{k}"), row, family(m, c.at(k), s.at(k)));
                }
            }));
            assert_close(name, together.log_density(&POINT).unwrap(), singly.log_density(&POINT).unwrap(), 1e-10);
            assert_gradient(name, &mut together, &POINT);
        }
    }

    #[test]
    fn imputed_gaps_have_the_density_of_the_whole_draws(mask in 1..63_usize) {
        let data = rows(&[mask, 0, 63, 16, mask]);
        for (name, family) in SHARED.into_iter().chain(BY_ROW) {
            let mut model = build(|m| {
                let own = with_arguments(m, family);
                m.derived("whole", m.log_density(m.impute("x", &data, own.clone()), own).sum());
            });
            let others = (2..model.parameters().len()).map(|k| (k as f64).sin());
            let point = Vec::from_iter(POINT.into_iter().chain(others));
            assert_close(name, model.log_density(&point).unwrap(), derived(&mut model, &point)[0], 1e-8);
            assert_gradient(name, &mut model, &point);
        }
    }
}

#[test]
fn gaps_are_drawn_given_the_rest_of_their_draw() {
    const DRAWS: usize = 2000;
    let data = rows(&[0b010011, 0b100100, 0b000010]);
    for (name, family) in SHARED.into_iter().chain(BY_ROW) {
        let whole = moments(name, family);
        let observed =
            build(|m| m.observe("y", &data, with_arguments(m, family).counted([2, 1, 1])));
        let imputed =
            build(|m| _ = m.derived("y", m.impute("x", &data, with_arguments(m, family))));
        let fit = resting_at(&observed, &POINT, DRAWS);
        for (model, copies) in [(&observed, &[0, 0, 1, 2][..]), (&imputed, &[0, 1, 2])] {
            let drawn = fit.predict(model, &[]).unwrap();
            let (means, sds) = (drawn.eap(), drawn.sd());
            for (copy, &row) in copies.iter().enumerate() {
                let (_, mean, variance) = conditioned(&whole, &data[row]);
                for k in (0..WIDTH).filter(|&k| data[row][k].is_none()) {
                    let (element, sd) = (format!("y[{copy},{k}]"), variance[k].abs().sqrt());
                    let error = 4.0 * sd / (DRAWS as f64).sqrt() + 1e-6;
                    assert!((means[&element] - mean[k]).abs() < error, "{name}: {element}");
                    assert!((sds[&element] - sd).abs() < error, "{name}: {element}");
                }
            }
        }
    }
}

#[test]
fn pairs_with_gaps_give_the_closed_form() {
    let pairs = [
        [Some(1.2), Some(0.9)],
        [None, Some(2.6)],
        [Some(0.3), Some(0.1)],
        [Some(2.0), None],
        [Some(0.8), Some(1.1)],
    ];
    // The precision of the means has these entries, and the data pull on them so.
    let (own, across) = (3.0 / 0.36 + 1.0 + 1.0 / 25.0, -2.4 / 0.36);
    let pulls = [(2.3 - 0.8 * 2.1) / 0.36 + 2.0, (2.1 - 0.8 * 2.3) / 0.36 + 2.6];
    let determinant: f64 = own * own - across * across;
    let means = [0, 1].map(|k| (own * pulls[k] - across * pulls[1 - k]) / determinant);
    for (found, expected) in
        [(means[0], 1.314), (means[1], 1.289), ((own / determinant).sqrt(), 0.465)]
    {
        assert_close("closed form", found, expected, 4e-4);
    }
    for (is_imputed, gap) in [(false, "y[1,0]"), (true, "y[1:0]")] {
        let model = build(|m| {
            let each = multivariate_normal(
                m.params("mean", 2, normal(0.0, 5.0)),
                [[1.0, 0.8], [0.8, 1.0]],
            );
            if is_imputed { _ = m.impute("y", pairs, each) } else { m.observe("y", pairs, each) }
        });
        let mut chain = sample(&model).seed(1).run().unwrap();
        assert_mean(&chain, "mean[0]", means[0]);
        assert_mean(&chain, "mean[1]", means[1]);
        if !is_imputed {
            assert!(chain.loo(&model).unwrap().to_string().contains("5 observations"));
            chain.plot_predictive_check(&model).unwrap();
            chain = chain.posterior_predictive(&model).unwrap();
        }
        assert_mean(&chain, gap, means[0] + 0.8 * (2.6 - means[1]));
    }
}

#[test]
fn a_lone_process_is_scored_by_its_known_elements() {
    let model = |x: &[f64], y: &[Option<f64>]| {
        build(|m| {
            let kernel = Covariance::squared_exponential(1.0, m.param("length", flat()));
            m.observe("y", y, m.marginal_process(&kernel, x, 0.0, 0.2));
        })
    };
    let gapped = model(&[0.0, 1.0, 2.0, 4.0], &[None, Some(0.3), Some(0.8), Some(-0.2)]);
    let kept = model(&[1.0, 2.0, 4.0], &[0.3, 0.8, -0.2].map(Some));
    let [gapped, kept] =
        [gapped, kept].map(|x| resting_at(&x, &[1.5], 1).log_likelihood(&x).unwrap());
    assert_eq!(gapped.names(), ["y[1]", "y[2]", "y[3]"]);
    assert_eq!(gapped.eap().values(), kept.eap().values());
}

#[test]
fn a_long_walk_with_gaps_is_a_walk_with_longer_steps() {
    let is_known = |t: &usize| t % 3 != 1 && !(5000..15_000).contains(t);
    let value = |t: usize| 1e6 + (t as f64).sin();
    let times = Vec::from_iter((0..20_000).filter(is_known));
    let mut gapped = build(|m| {
        let y = Vec::from_iter((0..20_000).map(|t| is_known(&t).then(|| value(t))));
        m.observe("y", y, gaussian_walk(20_000, cauchy(0.0, 1e7), m.param("step", flat())));
    });
    let mut uneven = build(|m| {
        let lengths = Vec::from_iter(times.windows(2).map(|pair| (pair[1] - pair[0]) as f64));
        let steps = m.param("step", flat()) * m.data(lengths).sqrt();
        let y = Vec::from_iter(times.iter().map(|&t| value(t)));
        m.observe("y", y, gaussian_walk(times.len(), cauchy(0.0, 1e7), steps));
    });
    let [a, b] = [&mut gapped, &mut uneven].map(|model| value_and_gradient(model, &[0.7]));
    assert_close("value", a.0, b.0, 1e-10);
    assert_close("slope", a.1[0], b.1[0], 1e-8);
}

#[test]
fn gaps_that_are_not_normal_can_only_be_imputed() {
    let y = [None, Some(2.0), None];
    let walk = || gaussian_walk(3, uniform(0.0, 2.0), 1.0);
    assert_refused("with `impute`", |m| m.observe("y", y, walk()));
    assert_refused("their own distribution", |m| {
        _ = m.impute("y", [Some(0.5), None], dirichlet([1, 1]))
    });
    assert_refused("`y[1]` is inf", |m| {
        m.observe("y", [None, Some(INFINITY)], ar1(2, 0.0, 0.5, 1.0))
    });
    assert_refused("it takes 2 steps", |m| {
        m.observe("y", y, gaussian_walk(3, normal(0.0, 1.0), [1.0; 5]))
    });
    let model = build(|m| _ = m.impute("y", y, gaussian_walk(3, laplace(2.0, 1.0), 1.0)));
    let chain = sample(&model).seed(1).run().unwrap();
    assert_mean(&chain, "y[0]", 2.0);
    assert_mean(&chain, "y[2]", 2.0);
}

#[test]
fn a_covariance_must_be_definite_also_where_only_pairs_are_seen() {
    let mut model = build(|m| {
        let matrix =
            m.data([1; 3]).diagonal() + m.param("r", flat()) * [[0, 1, 1], [1, 0, 1], [1, 1, 0]];
        let y = [[Some(1), Some(0), None], [None, Some(1), Some(0)]];
        m.observe("y", y, multivariate_normal([0; 3], matrix));
    });
    assert!(model.log_density(&[-0.4]).unwrap().is_finite());
    assert!(!model.log_density(&[-0.6]).unwrap().is_finite());
}
