//! Likelihoods that are plain functions.

use super::*;

fn waits(each: BlackBox) -> Model {
    build(|m| {
        let rate = m.param("rate", gamma(2.0, 1.0));
        m.observe(
            "wait",
            [Some(0.3), None, Some(1.2), Some(0.5)],
            each.of((rate * [1.0; 4]).reshape((4, 1))),
        );
    })
}

#[test]
fn a_black_box_has_the_conjugate_posterior_with_or_without_a_gradient() {
    let density = |y: &[f64], rate: &[f64]| rate[0].ln() - rate[0] * y[0];
    let sloped = |sign: f64| {
        BlackBox::with_gradient(move |y, rate, slope| {
            slope[0] += 1.0 / rate[0] - sign * y[0];
            density(y, rate)
        })
    };
    for (each, has_gradient) in [(BlackBox::new(density), false), (sloped(1.0), true)] {
        let model = waits(each.simulated_by(|rate, y, _| y[0] = rate[0]));
        let chain = sample(&model).seed(1).run().unwrap();
        assert_mean(&chain, "rate", 5.0 / 3.0);
        assert_eq!(chain.statistic("energy").is_ok(), has_gradient);
        assert_eq!(
            chain.posterior_predictive(&model).unwrap().eap()["wait[1]"],
            chain.eap()["rate"]
        );
        assert_eq!(chain.loo(&model).unwrap().pointwise.values().len(), 3);
        assert_eq!(Nuts::new().on(&model).seed(1).run().is_ok(), has_gradient);
    }
    assert!(matches!(
        sample(&waits(sloped(-1.0))).seed(1).run(),
        Err(ergodic::Error::WrongGradient { .. })
    ));
    assert_refused("one draw is a vector of length 2", |m| {
        m.observe("y", [1.0; 3], BlackBox::new(density).of_length(2).of(m.params("a", 1, flat())));
    });
}
