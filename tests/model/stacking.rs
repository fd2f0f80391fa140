//! Stacking weights, and the score of one outcome of several.

use ergodic::chain::{Comparison, Elpd};
use proptest::prelude::*;

use crate::*;

/// A score whose observations have exactly these log densities.
fn scored(terms: &[f64]) -> Elpd {
    let names = Vec::from_iter((0..terms.len()).map(|k| format!("y[{k}]")));
    Elpd::waic(&Chain::from_draws(names, vec![vec![terms.to_vec(); 2]]).unwrap()).unwrap()
}

fn weights(models: &[Vec<f64>]) -> Vec<f64> {
    let names = Vec::from_iter((0..models.len()).map(|k| k.to_string()));
    let each = names.iter().zip(models).map(|(name, terms)| (name.as_str(), scored(terms)));
    let ranked = Comparison::new(each).unwrap();
    names.iter().map(|name| ranked.weight[name]).collect()
}

/// Of 6 heads and 4 tails.
fn coin(chance: f64) -> Vec<f64> {
    [vec![chance.ln(); 6], vec![(1.0 - chance).ln(); 4]].concat()
}

#[test]
fn coins_are_mixed_to_the_observed_share_if_they_can_be() {
    for (chances, expected) in [
        (vec![0.9, 0.5], vec![0.25, 0.75]),
        (vec![0.7, 0.8], vec![1.0, 0.0]),
        (vec![0.9, 0.5, 0.5], vec![0.25, 0.375, 0.375]),
        (vec![0.3], vec![1.0]),
    ] {
        let found = weights(&Vec::from_iter(chances.iter().map(|&chance| coin(chance))));
        for (found, expected) in found.into_iter().zip(expected) {
            assert_close("a weight", found, expected, 1e-4);
        }
    }
    let ranked = Comparison::new([("a", scored(&coin(0.9))), ("b", scored(&coin(0.5)))]).unwrap();
    let text = ranked.to_string();
    assert!(text.contains("weight") && text.contains(" 0.75 "), "{text}");
}

#[test]
fn counted_rows_weigh_as_their_copies() {
    let score = |chance: f64, y: &[f64], counts: &[f64]| {
        let model = build(|m| {
            m.param("unused", normal(0.0, 1.0));
            m.observe("y", y, bernoulli(chance).counted(counts));
        });
        Chain::from_draws(["unused"], vec![vec![vec![0.0], vec![1.0]]])
            .unwrap()
            .waic(&model)
            .unwrap()
    };
    let high = score(0.9, &[1.0, 0.0], &[6.0, 4.0]);
    let fair = score(0.5, &[1.0, 1.0, 0.0], &[1.0, 5.0, 4.0]);
    let ranked = Comparison::new([("high", high), ("fair", fair)]).unwrap();
    assert_close("the weight", ranked.weight["high"], 0.25, 1e-7);
}

proptest! {
    #![proptest_config(cases(500))]

    /// The score is concave, so this condition on its slopes marks the maximum.
    #[test]
    fn no_model_would_gain_from_more_weight(
        terms in prop::collection::vec(prop::collection::vec(-1.0..0.0_f64, 40), 1..9),
        rows in 2..40_usize,
        scale in prop::sample::select(vec![1e-9, 1e-3, 1.0, 30.0, 5000.0]),
    ) {
        let models = Vec::from_iter(terms.iter().map(|x| Vec::from_iter(x[..rows].iter().map(|x| scale * x))));
        let found = weights(&models);
        prop_assert!((found.iter().sum::<f64>() - 1.0).abs() < 1e-12 && found.iter().all(|&x| x >= 0.0));
        for own in &models {
            let ratio = |row: usize| {
                let others = models.iter().zip(&found).map(|(other, weight)| weight * (other[row] - own[row]).exp());
                1.0 / others.sum::<f64>()
            };
            prop_assert!((0..rows).map(ratio).sum::<f64>() / rows as f64 <= 1.0 + 1e-8);
        }
    }
}

#[test]
fn an_outcome_scores_as_it_does_by_itself() {
    let y = [Some(0.3), None, Some(-0.8), Some(1.1), Some(0.5)];
    let model = |has_other: bool| {
        build(|m| {
            if has_other {
                m.observe("y2", [3, 1, 2], poisson(m.param("rate", gamma(2.0, 1.0))));
            }
            m.observe(
                "y",
                y,
                normal(m.param("mean", normal(0.0, 5.0)), 1.0).counted([1, 1, 2, 1, 3]),
            );
        })
    };
    let (both, alone) = (model(true), model(false));
    let chain = sample(&both).seed(1).run().unwrap();
    let whole = chain.loo(&both).unwrap();
    let (part, expected) = (whole.of_outcome("y").unwrap(), chain.loo(&alone).unwrap());
    assert_eq!(part.to_string(), expected.to_string());
    assert_close("the total", part.total.value, expected.total.value, 1e-12);
    assert_close("its error", part.total.standard_error, expected.total.standard_error, 1e-12);
    assert!(Comparison::new([("part", part), ("alone", expected.clone())]).is_ok());
    assert!(
        Comparison::new([("other", whole.of_outcome("y2").unwrap()), ("alone", expected)]).is_err()
    );
    let error = whole.of_outcome("Y").unwrap_err().to_string();
    assert!(error.contains("choose from `y`, `y2`"), "{error}");

    // The groups of the part are numbered afresh.
    let grouped =
        chain.leave_group_out(&both, [9, 1, 0, 0, 0, 1, 1]).unwrap().of_outcome("y").unwrap();
    let own = sample(&alone).seed(2).run().unwrap().leave_group_out(&alone, [0, 0, 1, 1]).unwrap();
    let ranked = Comparison::new([("part", grouped), ("alone", own)]).unwrap();
    // Each of the 7 scores of either has a Monte Carlo error of at most 0.05.
    assert!(ranked.difference.values()[1].value.abs() < 4.0 * 0.05 * 14_f64.sqrt());
}
