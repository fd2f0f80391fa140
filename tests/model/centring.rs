//! Predictions of models that take statistics of their data.

use super::*;

const X: [f64; 10] = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0];

/// What is added to the intercept, given the slope and the predictor.
type Effect = for<'m> fn(&'m Builder, Expr<'m>, &[f64]) -> Expr<'m>;

fn line(x: &[f64], has_data: bool, effect: Effect) -> Model {
    let y = Vec::from_iter(x.iter().map(|x| has_data.then_some(1.0 + 2.0 * x)));
    build(|m| {
        let fit = m.param("a", normal(0.0, 20.0)) + effect(m, m.param("b", normal(0.0, 20.0)), x);
        m.observe("y", y, normal(fit, 0.1));
    })
}

fn centred<'m>(m: &'m Builder, slope: Expr<'m>, x: &[f64]) -> Expr<'m> {
    slope * (m.data(x) - m.data(x).mean())
}

fn fit(model: &Model) -> Chain {
    sample(model).seed(1).draws(100).run().unwrap()
}

#[track_caller]
fn assert_not_predicted(chain: &Chain, model: &Model) {
    let error = chain.posterior_predictive(model).unwrap_err().to_string();
    assert!(error.contains("of the data") && error.contains("fitted data"), "{error}");
}

#[test]
fn a_statistic_of_other_data_is_refused() {
    let effects: [Effect; 10] = [
        centred,
        |m, b, x| b * (m.data(x) - m.data(x).at(0)),
        |m, b, x| b * x - b * m.data(x).mean(),
        |_, b, x| b * x - (b * x).mean(),
        |m, b, x| b * x / m.data(x).sum(),
        |m, b, x| b * (m.data(x) / m.data(x).square().mean().sqrt()),
        |m, b, x| b * m.data(x).softmax(),
        |m, b, x| {
            let half = m.factor("half", x.iter().map(|&x| x < 5.0));
            let means = m.data(x).sum_by(half) / m.data(vec![1.0; x.len()]).sum_by(half);
            b * (x - means.gather(half))
        },
        |m, b, x| {
            let design = m.data(Vec::from_iter(x.iter().map(|&x| [x, 3.0 * x])));
            (design - design.transpose().row_sums() / x.len()).dot(m.stack(&[b, b]))
        },
        |m, b, x| {
            let design = m.data(Vec::from_iter(x.iter().map(|&x| [x, 3.0 * x])));
            (design - m.data(vec![1.0; x.len()]).dot(design) / x.len()).dot(m.stack(&[b, b]))
        },
    ];
    for effect in effects {
        let model = line(&X, true, effect);
        let chain = fit(&model);
        // The second has the sum of the fitted data.
        for x in [&[9.0][..], &[22.0, 23.0]] {
            assert_not_predicted(&chain, &line(x, false, effect));
            assert!(chain.log_likelihood(&line(x, true, effect)).is_err());
        }
        assert!(chain.loo(&model).is_ok());
        assert!(chain.posterior_predictive(&line(&X, false, effect)).is_ok());
    }
}

#[test]
fn the_statistic_of_the_fitted_data_gives_the_fitted_value() {
    let chain = fit(&line(&X, true, centred));
    let remedies: [Effect; 2] =
        [|m, b, x| b * (m.data(x) - m.data(X).mean()), |m, b, x| b * (m.data(x) - 4.5)];
    for effect in remedies {
        let predicted = chain.posterior_predictive(&line(&[9.0], false, effect)).unwrap();
        assert!((predicted.eap()["y[0]"] - 19.0).abs() < 0.1);
    }
    let census = build(|m| {
        let people = m.data([1.0, 3.0]);
        let fit = m.param("a", flat()) + m.param("b", flat()) * (m.data([1.0, 9.0]) - 4.5);
        m.derived("overall", (fit * (people / people.sum())).sum());
    });
    assert!((chain.predict(&census, &[]).unwrap().eap()["overall"] - 15.0).abs() < 0.1);
}

#[test]
fn totals_that_belong_to_a_row_may_be_new() {
    let effects: [Effect; 4] = [
        |m, b, x| {
            b * m.stack(&Vec::from_iter((0..x.len()).map(|k| (m.data(x).at(k) * [0.5; 2]).sum())))
        },
        |m, b, x| b * m.data(Vec::from_iter(x.iter().map(|&x| [0.5 * x; 2]))).row_sums(),
        |m, b, x| b * m.stack(&Vec::from_iter(x.iter().map(|&x| m.data([0.5 * x; 2]).sum()))),
        |m, b, x| {
            let rows = m.factor("row", (0..2 * x.len()).map(|k| k / 2));
            b * m.data(Vec::from_iter(x.iter().flat_map(|&x| [0.5 * x; 2]))).sum_by(rows)
        },
    ];
    for effect in effects {
        let chain = fit(&line(&X, true, effect));
        let predicted = chain.posterior_predictive(&line(&[9.0], false, effect)).unwrap();
        assert!((predicted.eap().values()[0] - 19.0).abs() < 0.1);
    }
}

#[test]
fn draws_from_a_table_cannot_centre_new_data_by_themselves() {
    let model = line(&X, true, centred);
    let table = resting_at(&model, &[10.0, 2.0], 10);
    assert!(table.posterior_predictive(&model).is_ok());
    assert_not_predicted(&table, &line(&[9.0], false, centred));
}

#[cfg(feature = "checkpoint")]
#[test]
fn a_saved_fit_keeps_its_statistics() {
    let scaled: Effect = |m, b, x| b * x / m.data(x).mean();
    let folder = tempfile::tempdir().unwrap();
    let chain = fit(&line(&X, true, scaled));
    chain.save(folder.path().join("fit")).unwrap();
    let opened = Chain::open(folder.path().join("fit")).unwrap();
    assert_eq!(opened, chain);
    assert_not_predicted(&opened.thin(2).unwrap(), &line(&[9.0], false, scaled));
}
