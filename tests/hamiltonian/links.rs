//! Effects that the density does not read through an affine predictor are whitened too, and no answer changes.

use ergodic::Generator;
use ergodic::prelude::*;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::{assert_mean, indicator};

const COUNTS: [u32; 12] = [1, 0, 3, 2, 0, 1, 5, 1, 0, 2, 1, 4];

/// A run in which only a whitened kernel moves, as a set warm-up holds no trial.
#[track_caller]
fn whitened(model: &Model, effects: usize) -> Chain {
    let chain = sample(model).warmup(600).draws(12_000).seed(1).run().unwrap();
    let tuning = &chain.tuning()[0];
    assert_eq!(tuning.get("effects"), Some(&[effects as f64][..]), "{tuning:?}");
    chain
}

/// Checks the first parameter, a scale with the prior `half_normal(1.0)`, against quadrature. `joint` gets the scale,
/// a standardised effect and a count, and gives their density but for a constant.
#[track_caller]
fn assert_scale(chain: &Chain, joint: impl Fn(f64, f64, f64) -> f64) {
    let mut marginal = Vec::new();
    for scale in (0..400).map(|k| 0.01 * (f64::from(k) + 0.5)) {
        let mut density = f64::exp(-0.5 * scale * scale);
        for count in COUNTS {
            let each = (-1000..1000).map(|k| joint(scale, 0.02 * f64::from(k), f64::from(count)));
            density *= each.sum::<f64>();
        }
        marginal.push((scale, density));
    }
    let sum =
        |of: fn(f64) -> f64| marginal.iter().map(|&(x, density)| of(x) * density).sum::<f64>();
    assert!(chain.summary()["scale"].ess_bulk > Some(1000.0), "{}", chain.summary());
    assert_mean(chain, "E[scale]", sum(|x| x) / sum(|_| 1.0), |p| p[0]);
    let neck = sum(|x| indicator(x < 0.1)) / sum(|_| 1.0);
    assert_mean(chain, "P(scale < 0.1)", neck, |p| indicator(p[0] < 0.1));
}

#[test]
fn log_normal_rates_are_effects_on_the_log_scale() {
    let model = Model::build(|m| {
        let rates = m.params("rate", 12, log_normal(0.0, m.param("scale", half_normal(1.0))));
        m.observe("y", COUNTS, poisson(1.5 * rates));
    });
    assert_scale(&whitened(&model.unwrap(), 12), |scale, z, count| {
        f64::exp(-0.5 * z * z + count * scale * z - 1.5 * f64::exp(scale * z))
    });
}

#[test]
fn the_logits_of_uniforms_are_effects() {
    let model = Model::build(|m| {
        let scale = m.param("scale", half_normal(1.0));
        let share = m.params("share", 12, uniform(0.0, 1.0));
        m.observe("y", COUNTS, binomial_logit(6, scale * (share / (1.0 - share)).ln() - 1.0));
    });
    assert_scale(&whitened(&model.unwrap(), 12), |scale, z, count| {
        let odds = f64::exp(scale * z - 1.0);
        odds.powf(count) / (1.0 + odds).powi(6) / (0.5 * z).cosh().powi(2)
    });
}

/// The truncation adds a term of the opposite curvature on the same predictor.
#[test]
fn a_hurdle_is_whitened() {
    let model = Model::build(|m| {
        let effects = m.params("x", 12, normal(0.0, m.param("scale", half_normal(1.0))));
        m.observe(
            "y",
            COUNTS,
            poisson_log(effects).truncated(1.0, f64::INFINITY).zero_inflated(0.3),
        );
    });
    assert_scale(&whitened(&model.unwrap(), 12), |scale, z, count| {
        let rate = f64::exp(scale * z).min(100.0);
        let likelihood = if count == 0.0 { 1.0 } else { rate.powf(count) / rate.exp_m1() };
        f64::exp(-0.5 * z * z) * likelihood
    });
}

#[test]
fn an_item_response_model_agrees_with_plain_nuts() {
    const ITEMS: usize = 8;
    const PEOPLE: usize = 60;
    let rng = &mut Generator::seed_from_u64(1);
    let abilities = [(); PEOPLE].map(|()| rng.sample::<f64, _>(StandardNormal));
    let (mut items, mut people, mut answers) = (Vec::new(), Vec::new(), Vec::new());
    for item in 0..ITEMS {
        for (person, ability) in abilities.iter().enumerate() {
            items.push(item);
            people.push(person);
            let score = (0.6 + 0.2 * item as f64) * (ability - (item as f64).sin());
            answers.push(rng.random_bool(1.0 / (1.0 + f64::exp(-score))));
        }
    }
    let model = |is_centred: bool| {
        let model = Model::build(|m| {
            let scale = m.param("scale", half_normal(1.0));
            let difficulty = m.params("difficulty", ITEMS, normal(0.0, 2.0));
            let ability = m.params("ability", PEOPLE, normal(0.0, 1.0));
            let slope = match is_centred {
                true => m.params("slope", ITEMS, log_normal(0.0, scale)),
                false => (scale * m.params("z", ITEMS, normal(0.0, 1.0))).exp(),
            };
            let gap = ability.gather(&people) - difficulty.gather(&items);
            m.observe("y", &answers, bernoulli_logit(slope.gather(&items) * gap));
        });
        model.unwrap()
    };
    let plain = Nuts::new().on(&model(false)).draws(4000).seed(1).run().unwrap();
    let chain = whitened(&model(true), 2 * ITEMS + PEOPLE);
    assert!(chain.summary()["scale"].ess_bulk > Some(400.0), "{}", chain.summary());
    for column in [0, 1, ITEMS, ITEMS + 1] {
        let [a, b] = [&chain, &plain].map(|chain| chain.expectation(|x| x[column]).unwrap());
        let error = a.standard_error.hypot(b.standard_error);
        assert!((a.value - b.value).abs() < 4.0 * error, "{column}: {a} and {b}");
    }
}
