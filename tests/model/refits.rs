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
