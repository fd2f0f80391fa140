//! Cross-validation by refits, calibration and sensitivity, on normal models with closed forms.

use std::f64::consts::LN_2;

use ergodic::chain::Comparison;
use ergodic::run::calibrate;

use super::*;

const Y: [f64; 6] = [0.3, -0.8, 1.1, 0.5, -0.2, 1.4];

fn means(y: &[f64], prior: f64) -> ergodic::Result<Model> {
    Model::build(|m| m.observe("y", y, normal(m.param("mean", normal(0.0, prior)), 1.0)))
}

#[test]
fn refits_match_the_exact_predictive_density() {
    let model = means(&Y, 1.0).unwrap();
    let (chain, groups) = (sample(&model).seed(1).run().unwrap(), ["a", "b", "a", "c", "b", "c"]);
    let (folds, grouped) =
        (chain.k_fold(&model, 6).unwrap(), chain.leave_group_out(&model, groups).unwrap());
    for (elpd, is_grouped) in [(&folds, false), (&grouped, true)] {
        for (row, &found) in elpd.pointwise.values().iter().enumerate() {
            let kept = Vec::from_iter(
                (0..6)
                    .filter(|&k| if is_grouped { groups[k] != groups[row] } else { k != row })
                    .map(|k| Y[k]),
            );
            let precision = 1.0 + kept.len() as f64;
            let expected = log_density_at(
                Y[row],
                normal(kept.iter().sum::<f64>() / precision, (1.0 + 1.0 / precision).sqrt()),
            )[0];
            // The likelihood varies by under 0.6 of its mean, and there are 2000 effective draws.
            assert!(
                (found - expected).abs() < 4.0 * 0.6 / 2000f64.sqrt(),
                "{found} for {expected}"
            );
        }
        assert_close("total", elpd.total.value, elpd.pointwise.values().iter().sum(), 1e-12);
    }
    assert!(
        Comparison::new([("folds", folds.clone()), ("loo", chain.loo(&model).unwrap())]).is_ok()
    );
    assert!(Comparison::new([("folds", folds), ("groups", grouped)]).is_err());
    assert!(chain.k_fold(&model, 7).is_err() && chain.leave_group_out(&model, [1, 2]).is_err());
}

#[test]
fn unreliable_observations_are_refitted() {
    let model = build(|m| m.observe("y", Y, normal(m.params("own", 6, normal(0.0, 1.0)), 0.3)));
    let chain = sample(&model).seed(1).run().unwrap();
    let (loo, mended) = (chain.loo(&model).unwrap(), chain.loo_with_refits(&model).unwrap());
    assert!(loo.unreliable.len() > 2 && mended.unreliable.is_empty());
    for (y, (name, &found)) in Y
        .into_iter()
        .zip(mended.pointwise.iter())
        .filter(|x| loo.unreliable.contains(&x.1.0.into()))
    {
        assert!(
            (found - log_density_at(y, normal(0.0, 1.09f64.sqrt()))[0]).abs()
                < 4.0 * 2.3 / 2000f64.sqrt(),
            "{name}"
        );
    }
}

#[test]
fn calibration_catches_a_prior_that_is_too_narrow() {
    let simulator = means(&[0.0; 2], 2.0).unwrap();
    let [right, wrong] =
        [2.0, 0.7].map(|prior| calibrate(&simulator, |y| means(y, prior), 200, 1).unwrap());
    assert!(right.passes() && !wrong.passes(), "{right}\n{wrong}");
    assert!(wrong.to_string().contains("not uniform: mean"), "{wrong}");
    #[cfg(feature = "plot")]
    assert!(wrong.plot().svg().contains("rank of mean"));
}

#[test]
fn sensitivity_is_the_derivative_of_the_conjugate_posterior() {
    let model = means(&Y, 0.5).unwrap();
    let chain = sample(&model).seed(1).draws(5000).run().unwrap();
    let (found, shift) = (chain.sensitivity(&model).unwrap(), 0.4 * 0.23 * 10f64.sqrt());
    for (response, shift, share) in
        [(found.prior["mean"], -shift, 0.4), (found.likelihood["mean"], shift, 0.6)]
    {
        for (estimate, expected) in [(response.mean, shift), (response.sd, -0.5 * share)] {
            assert!(
                estimate.standard_error < 0.02
                    && (estimate.value - LN_2 * expected).abs() < 4.0 * estimate.standard_error,
                "{estimate}"
            );
        }
    }
    #[cfg(feature = "plot")]
    assert!(
        ["PSIS-LOO", "Posterior predictive check"].iter().all(|words| chain
            .report_with_model(&model)
            .unwrap()
            .html()
            .contains(words))
    );
}

#[test]
fn calibration_catches_a_fit_that_ignores_data_and_takes_another_spelling() {
    let simulator = means(&[0.0; 20], 5.0).unwrap();
    let wrong = calibrate(&simulator, |y| means(&y[..1], 5.0), 200, 1).unwrap();
    assert!(wrong.to_string().ends_with("not uniform: distance of replicates."), "{wrong}");
    let scaled = |y: &[f64]| {
        Model::build(|m| {
            m.observe("y", y, normal(m.derived("mean", 5.0 * m.param("z", normal(0.0, 1.0))), 1.0))
        })
    };
    let right = calibrate(&scaled(&[0.0; 20]).unwrap(), |y| means(y, 5.0), 1000, 1).unwrap();
    assert!(
        right.passes() && right.ranks.get("z").is_none() && right.ranks["mean"].len() == 1000,
        "{right}"
    );
}

#[test]
fn the_error_over_groups_is_not_shrunk_by_repeating_their_rows() {
    let error = |copies: usize| {
        // Each copy has its share of the information, so the posterior stays.
        let (y, sd) = (Y.repeat(copies), (copies as f64).sqrt());
        let model = build(|m| m.observe("y", &y, normal(m.param("mean", normal(0.0, 1.0)), sd)));
        let elpd = sample(&model)
            .seed(1)
            .run()
            .unwrap()
            .leave_group_out(&model, (0..y.len()).map(|row| row % 6))
            .unwrap();
        let sums = Vec::from_iter(
            (0..6).map(|group| elpd.pointwise.values()[group..].iter().step_by(6).sum::<f64>()),
        );
        let squares: f64 = sums.iter().map(|sum| (sum - elpd.total.value / 6.0).powi(2)).sum();
        assert_close("error", elpd.total.standard_error, (squares * 6.0 / 5.0).sqrt(), 1e-9);
        elpd.total.standard_error
    };
    assert!(error(25) > 0.5 * error(1));
}

#[test]
fn a_refit_that_hardly_predicts_an_observation_says_so() {
    let model = means(&[&Y[..], &[25.0]].concat(), 1.0).unwrap();
    let elpd = sample(&model).seed(1).run().unwrap().loo_with_refits(&model).unwrap();
    assert!(
        elpd.unreliable == ["y[6]"] && elpd.to_string().contains("few draws of a refit"),
        "{elpd}"
    );
}

#[test]
fn a_model_of_other_data_is_refused_and_approximate_draws_are_marked() {
    let [model, other] = [Y, Y.map(|y| y + 1.0)].map(|y| means(&y, 1.0).unwrap());
    let quick = approximate(&model, 1000, 1).unwrap();
    for chain in [&sample(&model).seed(1).run().unwrap(), &quick] {
        for error in [
            chain.loo(&other).err(),
            chain.k_fold(&other, 2).err(),
            chain.sensitivity(&other).err(),
        ] {
            assert!(
                error.unwrap().to_string().contains("not the one that this chain was fitted to")
            );
        }
        assert!(chain.log_likelihood(&other).is_ok());
    }
    let loo = quick.loo(&model).unwrap();
    let texts = [
        loo.to_string(),
        quick.sensitivity(&model).unwrap().to_string(),
        Comparison::new([("a", loo)]).unwrap().to_string(),
    ];
    assert!(texts.iter().all(|text| text.contains("approximate")));
}

#[test]
fn a_refit_may_rule_an_observation_out_in_some_draws() {
    let model =
        build(|m| m.observe("y", [1.0, 2.0], uniform(0.0, m.param("end", uniform(0.0, 4.0)))));
    let elpd = sample(&model).seed(1).run().unwrap().k_fold(&model, 2).unwrap();
    // Given 1, the end has the density 1 / (end · ln 4). The likelihood varies by about its mean.
    assert!(
        (elpd.pointwise["y[1]"] - (0.25 / 4f64.ln()).ln()).abs() < 4.0 / 1000f64.sqrt(),
        "{elpd}"
    );
}

#[test]
fn a_model_with_fewer_parameters_must_have_the_others_integrated_out() {
    let y = Vec::from_iter((0..30).map(|k| 3.0 * f64::from(k * k).sin()));
    let whole = Model::build(|m| {
        let theta = m.params("theta", 30, normal(m.param("mu", normal(0.0, 5.0)), 2.0));
        m.observe("y", &y, normal(theta, 1.0));
    });
    let chain = sample(&whole.unwrap()).seed(1).run().unwrap();
    let loo = |sd: f64| {
        let model =
            Model::build(|m| m.observe("y", &y, normal(m.param("mu", normal(0.0, 5.0)), sd)));
        chain.loo(&model.unwrap())
    };
    assert!(loo(5f64.sqrt()).is_ok());
    assert!(
        loo(1.0).unwrap_err().to_string().contains("not the one that this chain was fitted to")
    );
}

#[test]
fn a_panic_in_the_fit_of_a_calibration_is_an_error() {
    let model =
        Model::build(|m| m.observe("y", [0.0], normal(m.param("mu", normal(0.0, 1.0)), 1.0)));
    let result = ergodic::run::calibrate(&model.unwrap(), |_| panic!("no model"), 20, 1);
    assert!(matches!(result, Err(ergodic::Error::Panic { .. })));
}
