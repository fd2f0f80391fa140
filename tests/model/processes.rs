//! Gaussian processes and splines, against their formulas.

use std::f64::consts::PI;

use ergodic::chain::Warning;
use nalgebra::{DMatrix, DVector};

use super::*;

const X: [f64; 5] = [0.0, 0.7, 0.7, 2.0, 3.1];
const Y: [f64; 5] = [0.2, 0.9, 0.6, -0.3, -1.0];

#[test]
fn kernels_match_their_formulas() {
    let points = [[0.0, 1.0], [0.5, -0.2], [0.0, 1.0]];
    let mut model = build(|m| {
        let (scale, lengths) = (m.param("scale", half_flat()), m.params("lengths", 2, half_flat()));
        let kernel = Covariance::matern(0.5, scale, lengths)
            + Covariance::matern(1.5, 1.0, scale) * Covariance::periodic(2.0, lengths, 3.0)
            + Covariance::matern(2.5, 0.5, lengths)
            + Covariance::squared_exponential(scale, lengths);
        m.derived("k", m.covariance(&kernel, points, points));
        m.observe("y", &Y[..3], m.marginal_process(&kernel, points, 0.1, scale));
    });
    let (r, s) = ((0.5f64 / 0.8).hypot(1.2 / 2.0), 3f64.sqrt() * 1.3 / 1.5);
    let waves = ((PI * 0.5 / 3.0).sin() / 0.8).powi(2) + ((PI * 1.2 / 3.0).sin() / 2.0).powi(2);
    let expected = 2.25 * (-r).exp()
        + (1.0 + s) * (-s).exp() * 4.0 * (-2.0 * waves).exp()
        + 0.25 * (1.0 + 5f64.sqrt() * r + 5.0 * r * r / 3.0) * (-5f64.sqrt() * r).exp()
        + 2.25 * (-0.5 * r * r).exp();
    let found = derived(&mut model, &[1.5, 0.8, 2.0]);
    assert_close("apart", found[1], expected, 1e-14);
    assert_close("together", found[2], 8.75, 1e-14);
    assert_gradient("kernel", &mut model, &[0.3, -0.2, 0.5]);
}

/// The mean and the variance of the function at a point, given some of the data.
fn conditional(rows: &[usize], at: f64) -> (f64, f64) {
    let kernel = |a: f64, b: f64| (-0.5 * (a - b).powi(2)).exp();
    let matrix = DMatrix::from_fn(rows.len(), rows.len(), |i, j| {
        kernel(X[rows[i]], X[rows[j]]) + 0.09 * f64::from(i == j)
    });
    let shared = DVector::from_fn(rows.len(), |i, _| kernel(X[rows[i]], at));
    let weights = matrix.cholesky().unwrap().solve(&shared);
    (
        weights.iter().zip(rows).map(|(weight, &row)| weight * Y[row]).sum(),
        1.0 - weights.dot(&shared),
    )
}

#[test]
fn a_marginal_process_predicts_and_leaves_out_by_its_conditionals() {
    let model = build(|m| {
        let kernel = Covariance::squared_exponential(1.0, m.param("length", half_flat()));
        m.observe("y", Y, m.marginal_process(&kernel, X, 0.0, 0.3));
        m.predict("f", (), m.conditional_process(&kernel, X, Y, 0.3, [1.2, 4.0]));
    });
    let chain = resting_at(&model, &[1.0], 10_000);
    let (drawn, (mean, variance)) =
        (chain.posterior_predictive(&model).unwrap(), conditional(&[0, 1, 2, 3, 4], 4.0));
    assert_mean(&drawn, "f[1]", mean);
    assert!((drawn.sd()["f[1]"] / variance.sqrt() - 1.0).abs() < 4.0 / 2e4f64.sqrt());
    let loo = chain.loo(&model).unwrap();
    for (row, &found) in loo.pointwise.values().iter().enumerate() {
        let (mean, variance) = conditional(&Vec::from_iter((0..5).filter(|&k| k != row)), X[row]);
        assert_close(
            "left out",
            found,
            log_density_at(Y[row], normal(mean, (variance + 0.09).sqrt()))[0],
            1e-10,
        );
    }
    assert_eq!(loo.pointwise.values().len(), 5);

    let whole = build(|m| {
        m.observe("y", Y, gaussian_walk(5, normal(0.0, 1.0), m.param("length", half_flat())))
    });
    assert!(chain.loo(&whole).unwrap_err().to_string().contains("the only observation"));
}

#[test]
fn latent_and_hilbert_processes_have_the_exact_posterior() {
    let model = |is_latent: bool, x: [f64; 5], wall: f64| {
        build(|m| {
            let kernel = Covariance::squared_exponential(1.0, 1.0);
            let f = if is_latent {
                m.latent_process("f", &kernel, x)
            } else {
                m.derived("f", m.hilbert_process("w", &kernel, x, &[(-4.0, wall)], 18))
            };
            m.observe("y", Y, normal(f, 0.3));
        })
    };
    for is_latent in [true, false] {
        let chain = sample(&model(is_latent, X, 7.0)).seed(1).run().unwrap();
        (0..5).for_each(|k| {
            assert_mean(&chain, &format!("f[{k}]"), conditional(&[0, 1, 2, 3, 4], X[k]).0)
        });
        // The whitened parameters would mean something else.
        let error = chain.predict(&model(is_latent, X.map(|x| x + 1.0), 8.0), &[]).unwrap_err();
        assert!(error.to_string().contains("other levels or points"), "{error}");
    }
}

#[test]
fn a_hilbert_basis_has_the_kernel_of_its_process() {
    let points = [[0.0, 0.0], [0.6, -0.9]];
    let mut model = build(|m| {
        let kernel =
            Covariance::matern(2.5, 1.2, [1.0, 1.5]) + Covariance::squared_exponential(0.5, 0.8);
        let f = m.hilbert_process("w", &kernel, points, &[(-6.0, 6.0), (-8.0, 8.0)], 40);
        m.add_log_likelihood("product", f.at(0) * f.at(1));
        m.derived("k", m.covariance(&kernel, points, points));
    });
    // The product's mean under the prior is half the trace of its Hessian.
    let unit = |k: usize| moved(&[0.0; 1600], k, 1.0);
    let found: f64 =
        (0..1600).map(|k| 0.5 * (value_and_gradient(&mut model, &unit(k)).1[k] + 1.0)).sum();
    assert_close("covariance", found, derived(&mut model, &unit(0))[1], 1e-3);
}

/// Noisy values of a wave, fitted on a basis that is given by its margin and waves, or else is chosen.
fn wave(x: &[f64], range: (f64, f64), basis: Option<(f64, usize)>) -> ergodic::Result<Model> {
    Model::build(|m| {
        let kernel = Covariance::squared_exponential(1.0, m.param("length", log_normal(0.0, 0.3)));
        let f = match basis {
            Some((margin, waves)) => {
                m.hilbert_process("w", &kernel, x, &[(range.0 - margin, range.1 + margin)], waves)
            }
            None => m.hilbert_process_within("w", &kernel, x, &[range]),
        };
        m.observe("y", &Y[..x.len()], normal(m.derived("f", f), 0.3));
    })
}

#[test]
fn a_chosen_basis_gives_the_exact_fit_and_serves_its_predictions() {
    let exact = build(|m| {
        let kernel = Covariance::squared_exponential(1.0, m.param("length", log_normal(0.0, 0.3)));
        m.observe("y", Y, m.marginal_process(&kernel, X, 0.0, 0.3));
        m.predict("f", (), m.conditional_process(&kernel, X, Y, 0.3, [3.9]));
    });
    let reference = sample(&exact).seed(1).draws(10_000).run().unwrap();
    let chain = sample(&wave(&X, (0.0, 4.0), None).unwrap()).seed(1).run().unwrap();
    assert_eq!(chain.warnings(), []);
    assert_mean(&chain, "length", reference.eap()["length"]);
    let ahead = chain.predict(&wave(&[3.9], (0.0, 4.0), None).unwrap(), &[]).unwrap();
    assert_mean(&ahead, "f[0]", reference.posterior_predictive(&exact).unwrap().eap()["f[0]"]);

    let error = chain.predict(&wave(&[3.9], (0.1, 4.1), None).unwrap(), &[]).unwrap_err();
    assert!(error.to_string().contains("other levels or points"), "{error}");
    assert!(wave(&[4.1], (0.0, 4.0), None).unwrap_err().to_string().contains("the point 4.1"));
}

#[test]
fn a_basis_that_cannot_show_the_length_says_so() {
    let strained = |chain: &Chain| {
        Vec::from_iter(chain.warnings().into_iter().filter_map(|warning| match warning {
            Warning::StrainedBasis { name, .. } => Some(name),
            _ => None,
        }))
    };
    let fit = |basis| sample(&wave(&X, (0.0, 3.1), Some(basis)).unwrap()).seed(1).run().unwrap();
    assert_eq!(strained(&fit((4.0, 6))), ["w_strain[waves]"]);
    assert_eq!(strained(&fit((0.5, 20))), ["w_strain[walls]"]);
    let map = |basis| map_estimate(&wave(&X, (0.0, 3.1), Some(basis)).unwrap()).unwrap().strained;
    assert_eq!(map((4.0, 4)), ["w_strain[waves]"]);
    assert!(map((4.0, 25)).is_empty());
    let ample = fit((4.0, 25));
    assert_eq!(strained(&ample), [""; 0]);
    let by_a_wall =
        ample.predict(&wave(&[7.0], (0.0, 3.1), Some((4.0, 25))).unwrap(), &[]).unwrap();
    assert_eq!(strained(&by_a_wall), ["w_strain[walls]"]);
    #[cfg(feature = "checkpoint")]
    {
        let folder = tempfile::tempdir().unwrap();
        by_a_wall.save(folder.path().join("fit")).unwrap();
        assert_eq!(strained(&Chain::open(folder.path().join("fit")).unwrap()), ["w_strain[walls]"]);
    }
}

#[test]
fn a_chosen_basis_has_the_variance_of_any_kernel_over_its_prior() {
    for smoothness in [0.5, 1.5, 2.5, INFINITY] {
        let mut model = build(|m| {
            let middle = m.param("middle", normal(0.0, 0.15).restricted(-1.0, 1.0));
            let length = m.param("log_length", normal(middle, 0.2)).exp();
            let kernel = Covariance::matern(smoothness, 1.0, length);
            m.derived("f", m.hilbert_process_within("w", &kernel, [0.0, 1.0], &[(0.0, 2.0)]));
        });
        let len = model.parameters().len();
        // The prior's 2.5% and 97.5% quantiles.
        for log_length in [-0.49, 0.49] {
            let origin = moved(&vec![0.0; len], 1, log_length);
            for point in 0..2 {
                let square = |k| derived(&mut model, &moved(&origin, k, 1.0))[point].powi(2);
                let variance: f64 = (2..len).map(square).sum();
                assert!((variance - 1.0).abs() < 0.02, "{smoothness}: {variance}");
            }
        }
    }
    let refused = |words, prior: fn() -> ergodic::model::distribution::Distribution<'static>| {
        assert_refused(words, |m| {
            let kernel = Covariance::squared_exponential(1.0, m.param("length", prior()));
            m.hilbert_process_within("w", &kernel, X, &[(0.0, 4.0)]);
        })
    };
    refused("that of `length` is flat", half_flat);
    refused("the limit is 10000", || log_normal(0.0, 5.0));
    refused("draws from it are valid", || normal(0.0, 1.0).restricted(5.0, 6.0));
}

#[test]
fn a_large_scale_does_not_blur_a_conditional_process() {
    // So long a length makes the function one level, which five data fix.
    let model = build(|m| {
        let kernel = Covariance::squared_exponential(m.param("scale", half_flat()), 1e12);
        m.observe("y", Y, m.marginal_process(&kernel, X, 0.0, 0.3));
        m.predict("f", (), m.conditional_process(&kernel, X, Y, 0.3, [1.2, 4.0]));
    });
    let drawn = resting_at(&model, &[1e5], 10_000).posterior_predictive(&model).unwrap();
    assert_mean(&drawn, "f[1]", 0.08);
    assert!((drawn.sd()["f[1]"] / (0.3 / 5_f64.sqrt()) - 1.0).abs() < 4.0 / 2e4f64.sqrt());

    // Past this, the noise is lost in the rounding of the covariance.
    let mut model = model;
    assert!(model.log_density(&[1e7]).unwrap().is_nan());
    assert!(model.explain(&[1e7]).unwrap().contains("rounding"));
}

#[test]
fn a_spline_reproduces_a_cubic_and_goes_on_straight() {
    let spline = |x: &[f64], high: f64| {
        build(|m| {
            _ = m.derived(
                "f",
                m.spline("knot", x, (0.0, high), second_order_walk(7, flat(), flat(), 1.0)),
            )
        })
    };
    let (x, knots) = ([0.0, 0.3, 1.0, 2.9, 4.0, 6.0, -2.0], [-1.0, 0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
    let mut model = spline(&x, 4.0);
    // By Marsden's identity, these weights give x³ + x.
    let weights = knots.map(|k: f64| k.powi(3));
    let expected = [0.0, 0.327, 2.0, 27.289, 68.0, 68.0 + 2.0 * 49.0, -2.0];
    derived(&mut model, &weights)
        .into_iter()
        .zip(expected)
        .for_each(|(found, expected)| assert_close("spline", found, expected, 1e-13));
    assert_eq!(model.parameters().names()[0], "knot[-1]");
    let chain = resting_at(&model, &weights, 4);
    assert_close(
        "elsewhere",
        chain.predict(&spline(&[2.0], 4.0), &[]).unwrap().eap()["f[0]"],
        10.0,
        1e-13,
    );
    assert!(chain.predict(&spline(&[2.0], 5.0), &[]).is_err());
}

proptest::proptest! {
    #![proptest_config(cases(32))]

    #[test]
    fn a_spline_of_parameters_is_that_of_data_with_a_slope(
        weights in proptest::collection::vec(-2.0..2.0, 7),
        x in proptest::collection::vec(-3.0..7.0, 6),
    ) {
        let model = |is_data: bool| {
            build(|m| {
                let free = m.params("x", (2, 3), flat());
                let x = if is_data { m.data(&x).reshape((2, 3)) } else { free };
                m.add_log_likelihood("f", m.spline("knot", x, (0.0, 4.0), gaussian_walk(7, flat(), 1.0)).sin());
            })
        };
        let point = [&x[..], &weights].concat();
        let [free, fixed] = [false, true].map(|is_data| model(is_data).log_density(&point).unwrap());
        assert_close("spline", free, fixed, 1e-13);
        assert_gradient("spline", &mut model(false), &point);
    }
}

#[test]
fn a_spline_has_its_slope_at_knots_and_ends_and_rejects_nan() {
    let mut model = build(|m| {
        let x = m.param("x", flat()).sqrt();
        m.add_log_likelihood(
            "f",
            m.spline("knot", x - 2.0, (0.0, 4.0), gaussian_walk(7, flat(), 1.0)),
        );
    });
    // These weights give t³ + t from 0 to 4.
    let at = |x: f64| [x, -1.0, 0.0, 1.0, 8.0, 27.0, 64.0, 125.0];
    for (t, slope) in [(-1.0, 1.0), (0.0, 1.0), (1.0, 4.0), (4.0, 49.0), (1e6, 49.0)] {
        let root: f64 = t + 2.0;
        let found = value_and_gradient(&mut model, &at(root * root)).1[0];
        assert_close("slope", found * 2.0 * root, slope, 1e-12);
    }
    assert!(model.log_density(&at(-1.0)).unwrap().is_nan());
}

#[test]
fn a_spline_finds_an_imputed_predictor() {
    let x = Vec::from_iter((0..30).map(|k| f64::from(k) / 10.0));
    let y = Vec::from_iter(x.iter().map(|x| x * x + x));
    let model = build(|m| {
        let known = Vec::from_iter(x.iter().map(|&x| (x != 1.5).then_some(x)));
        let x = m.impute("x", known, normal(1.5, 1.0));
        let weights = second_order_walk(
            7,
            normal(0.0, 5.0),
            normal(0.0, 5.0),
            m.param("bend", half_normal(2.0)),
        );
        m.observe("y", &y, normal(m.spline("knot", x, (0.0, 3.0), weights), 0.05));
    });
    // The slope there is 4, so the noise alone leaves 0.0125. The curve's own error adds a tenth.
    let found = &sample(&model).seed(1).run().unwrap().summary()["x[15]"];
    assert!(found.ess_bulk.unwrap() > 400.0);
    assert!((found.mean - 1.5).abs() < 0.0125 && (0.0125..0.016).contains(&found.sd), "{found:?}");
}

#[test]
fn bad_curves_are_refused() {
    let kernel = |words, kernel: fn() -> Covariance<'static>| {
        assert_refused(words, |m| _ = m.latent_process("f", &kernel(), X));
    };
    kernel("the scale of a kernel is -1.0", || Covariance::squared_exponential(-1.0, 1.0));
    kernel("the length of a kernel is 0.0", || Covariance::squared_exponential(1.0, 0.0));
    kernel("for points with 1 inputs", || Covariance::periodic(1.0, 1.0, [1.0, 2.0]));
    kernel("smoothness", || Covariance::matern(2.0, 1.0, 1.0));
    assert_refused("not between the walls", |m| {
        _ = m.hilbert_process("w", &Covariance::matern(1.5, 1.0, 1.0), X, &[(1.0, 9.0)], 9)
    });
    assert_refused("have a Hilbert basis", |m| {
        _ = m.hilbert_process("w", &Covariance::periodic(1.0, 1.0, 1.0), X, &[(-1.0, 9.0)], 9)
    });
    assert_refused("the lower first", |m| {
        _ = m.spline("w", X, (1.0, 1.0), gaussian_walk(5, flat(), 1.0))
    });
    assert_refused("4 or more", |m| _ = m.spline("w", X, (0.0, 1.0), normal(0.0, 1.0)));
}
