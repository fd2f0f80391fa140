//! Missing values, weights and censoring.

use ergodic::Generator;
use rand::{RngExt, SeedableRng};

use super::*;

#[test]
fn a_missing_outcome_is_as_if_its_row_were_not_there() {
    let rows = Vec::from_iter(
        (0..200).map(|k| ([1.0, f64::from(k).sin()], k % 7, (k % 5 != 3).then_some(k % 4))),
    );
    let model = |rows: &[([f64; 2], i32, Option<i32>)]| {
        let (x, groups, y): (Vec<_>, Vec<_>, Vec<_>) = rows.iter().copied().collect();
        build(|m| {
            let mean = m.matrix(&x).dot(m.params("beta", 2, flat()))
                + m.params("level", 7, flat()).gather(&groups);
            m.observe("y", &y, normal(mean, 2.0));
            m.observe("k", &y, binomial(m.data(&groups) + 3.0, mean.logistic()).weighted(&groups));
            let pairs = Vec::from_iter(y.iter().map(|&y| [y, y]));
            m.observe(
                "pair",
                pairs,
                multivariate_normal(m.stack(&[mean, -mean]).transpose(), [[1, 0], [0, 2]]),
            );
        })
    };
    let (mut gapped, mut kept) =
        (model(&rows), model(&Vec::from_iter(rows.iter().copied().filter(|row| row.2.is_some()))));
    let values = Vec::from_iter((0..9).map(|k| f64::from(k).cos()));
    let [a, b] = [&mut gapped, &mut kept].map(|model| value_and_gradient(model, &values));
    a.1.iter().zip(b.1).chain([(&a.0, b.0)]).for_each(|(&a, b)| assert_close("gaps", a, b, 1e-12));

    let chain = Chain::from_draws(gapped.parameters().names(), vec![vec![values]]).unwrap();
    let [a, b] = [&gapped, &kept].map(|model| chain.log_likelihood(model).unwrap().eap());
    assert_eq!((a.values(), a.get("y[3]"), a["pair[4]"]), (b.values(), None, b["pair[3]"]));
    assert!(chain.posterior_predictive(&gapped).unwrap().eap()["k[3]"].is_finite());
    assert_eq!(gapped.observed().len(), kept.observed().len());
}

#[test]
fn a_weight_counts_its_row_so_often() {
    let model = build(|m| {
        m.observe("y", [1, 0, 1], bernoulli(m.param("p", beta(1.0, 1.0))).weighted([3, 5, 0]))
    });
    let chain = sample(&model).seed(1).run().unwrap();
    assert_mean(&chain, "p", 0.4);
    assert_mean(&chain.posterior_predictive(&model).unwrap(), "y[2]", 0.4);
    chain.plot_predictive_check(&model).unwrap();
}

#[test]
fn imputation_gives_the_closed_form_and_is_drawn_anew_for_other_data() {
    let model = |x: [Option<f64>; 3]| {
        build(|m| {
            let x = m.impute("x", x, normal(m.param("mean", flat()), 1.0));
            m.observe("y", [0.0, 8.0, 0.0], normal(m.derived("filled", x), 1.0));
        })
    };
    let fitted = model([Some(1.0), None, Some(3.0)]);
    let chain = sample(&fitted).seed(1).run().unwrap();
    // The known values give x a prior of mean 2 and variance 1.5, and y pulls it to 5.6.
    assert_mean(&chain, "x[1]", 5.6);
    assert_mean(&chain, "mean", 3.2);
    assert_eq!(chain.log_likelihood(&fitted).unwrap().names(), ["y[0]", "y[1]", "y[2]"]);
    assert_mean(&chain.predict(&fitted, &[]).unwrap(), "filled[1]", 5.6);
    assert_mean(
        &chain.predict(&model([Some(0.0), None, Some(3.0)]), &[]).unwrap(),
        "filled[1]",
        3.2,
    );

    let flags = build(|m| {
        m.observe(
            "y",
            [0.0, 3.0],
            normal(3.0 * m.impute("x", [Some(false), None], bernoulli(0.01)), 1.0),
        )
    });
    let odds = 4.5_f64.exp() / 99.0;
    assert_mean(&sample(&flags).seed(1).run().unwrap(), "x[1]", odds / (1.0 + odds));
}

#[test]
fn mistakes_are_named() {
    let mistakes: [(Define, &str); 8] = [
        (|m| m.observe("y", [1.0, f64::NAN], normal(0.0, 1.0)), "or `None` for a missing value"),
        (|m| m.observe("y", [Some(1.0), Some(f64::NAN)], normal(0.0, 1.0)), "is NaN"),
        (|m| m.observe("y", [1.0], normal([None::<f64>], 1.0)), "fill their gaps with `impute`"),
        (|m| m.observe("y", [None, Some(-1)], poisson(1.0)), "`y[1]` is -1.0"),
        (
            |m| m.observe("y", [Some(0.5), None], dirichlet([1, 1])),
            "`y[1]` is missing, but the rest",
        ),
        (|m| m.observe("y", [1, 2], poisson(1.0).weighted([1, -1])), "weight[1] is -1.0"),
        (|m| m.observe("y", [1, 2], poisson(1.0).right_censored([1, 2])), "neither true nor false"),
        (|m| _ = m.param("x", normal(0.0, 1.0).weighted(2)), "only in `observe`"),
    ];
    for (mistake, words) in mistakes {
        let error = Model::build(mistake).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn replicates_of_censored_data_are_censored_alike() {
    let rng = &mut Generator::seed_from_u64(1);
    let mut patient =
        || (20.0 * rng.sample::<f64, _>(rand_distr::Exp1), rng.random_range(12.0..24.0));
    let (months, alive): (Vec<f64>, Vec<bool>) =
        (0..500).map(|_| patient()).map(|(time, limit)| (time.min(limit), time > limit)).unzip();
    for spelling in 0..4 {
        let model = build(|m| {
            let (scale, limits) = (m.param("scale", log_normal(3.0, 1.0)), |none: f64| {
                m.data(&alive).select(&months, none)
            });
            match spelling {
                0 => m.observe("y", &months, weibull(1.0, scale).right_censored(&alive)),
                1 => m.observe("y", &months, weibull(1.0, scale).censored(0.0, limits(INFINITY))),
                2 => m.observe("y", &months, weibull(1.0, scale).censored(0.0, limits(1e9))),
                // A wrong shape, which the check must still catch.
                _ => m.observe("y", &months, weibull(2.5, scale).right_censored(&alive)),
            }
        });
        let again = sample(&model).seed(1).run().unwrap().posterior_predictive(&model).unwrap();
        let statistics: [fn(&[f64]) -> f64; 3] = [
            |y| y.iter().sum(),
            |y| y.iter().map(|y| y * y).sum(),
            |y| y.iter().filter(|&&y| y < 5.0).count() as f64,
        ];
        let chances =
            statistics.map(|of| again.probability(|y| of(y) >= of(&months)).unwrap().value);
        assert_eq!(
            chances.iter().all(|p| (0.02..0.98).contains(p)),
            spelling < 3,
            "{spelling}: {chances:?}"
        );
    }
    let below = |y: f64| {
        build(|m| {
            m.observe(
                "y",
                [Some(y), None],
                normal(m.param("mean", flat()), 1.0).left_censored([true, true]),
            )
        })
    };
    assert_close("left", below(0.0).log_density(&[0.0]).unwrap(), 0.5_f64.ln(), 1e-12);
}

#[test]
fn censored_data_may_all_be_missing() {
    let model = build(|m| {
        m.observe("y", [None::<f64>; 3], normal(m.param("mean", flat()), 1.0).censored(-1.0, 1.0));
    });
    let drawn = resting_at(&model, &[50.0], 1).posterior_predictive(&model).unwrap();
    assert_eq!(drawn.eap().values(), [1.0; 3]);
}
