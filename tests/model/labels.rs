//! Discrete labels are summed out of the likelihood of each observation, or refused.

use ergodic::Error;

use crate::*;

/// The log likelihoods at one draw, in which every element has this value.
fn pointwise(model: &Model, value: f64) -> ergodic::Result<Vec<f64>> {
    let names = model.parameters().names();
    let chain = Chain::from_draws(names.iter(), vec![vec![vec![value; names.len()]]])?;
    Ok(chain.log_likelihood(model)?.eap().values().to_vec())
}

#[track_caller]
fn assert_likelihoods(model: &Model, expected: &[f64]) {
    let found = pointwise(model, 1.0).unwrap();
    assert_eq!(found.len(), expected.len());
    found.iter().zip(expected).for_each(|(x, p)| assert_close("likelihood", x.exp(), *p, 1e-12));
}

#[test]
fn occupancy_scores_the_same_with_labels_and_without() {
    let y: Vec<usize> = (0..60).map(|k| k % 2 * (1 + k % 3)).collect();
    let [latent, summed] = [true, false].map(|latent| {
        build(|m| {
            let (share, p) = (m.param("share", beta(1.0, 1.0)), m.param("p", beta(1.0, 1.0)));
            let each = match latent {
                true => binomial(4, m.params("z", 60, bernoulli(share)) * p),
                false => {
                    mixture(m.stack(&[share, 1.0 - share]), [binomial(4, p), binomial(4, 0.0)])
                }
            };
            m.observe("y", &y, each);
        })
    });
    let chain = sample(&latent).seed(1).draws(1000).run().unwrap();
    for score in [Chain::loo, Chain::waic] {
        let [found, known] = [&latent, &summed].map(|x| score(&chain, x).unwrap().total.value);
        assert_close("elpd", found, known, 1e-9);
        assert!((found + 78.9).abs() < 0.5, "{found}");
    }
}

#[test]
fn labels_of_rows_are_summed_out() {
    let (y, means) = ([[0.1, 0.3], [2.0, 1.0], [3.0, 2.5]], [[0.0, 0.0], [2.0, 3.0]]);
    let covariance = [[1.0, 0.4], [0.4, 2.0]];
    let model = build(|m| {
        let z = m.params("z", 3, categorical([0.3, 0.7]));
        m.observe("y", y, multivariate_normal(m.matrix(&means).gather(z), covariance));
    });
    let [a, b] = means.map(|mean| log_density_at(y, multivariate_normal(mean, covariance)));
    assert_likelihoods(&model, &[0, 1, 2].map(|k| 0.3 * a[k].exp() + 0.7 * b[k].exp()));
}

#[test]
fn labels_of_one_observation_are_summed_together() {
    let model = build(|m| {
        let (a, b) = (m.params("a", 2, bernoulli(0.5)), m.params("b", 2, discrete_uniform(1, 3)));
        m.observe("y", [1, 0], bernoulli(a * b / 4.0));
    });
    assert_likelihoods(&model, &[0.25, 0.75]);
}

#[test]
fn a_label_of_several_visits_is_judged_by_the_other_visits() {
    let model = build(|m| {
        let z = m.params("z", 2, bernoulli(0.5));
        m.observe("y", [1, 0, 0, 0], bernoulli(0.5 * z.gather([0, 0, 1, 1])));
    });
    // After one miss, a site is occupied with probability 1/3.
    assert_likelihoods(&model, &[1.0 / 6.0, 0.5, 5.0 / 6.0, 5.0 / 6.0]);
}

/// Three hidden states, of which each is 1 with a chance that the one before picks.
fn hidden_chain(chances: [f64; 2]) -> Model {
    build(|m| {
        let mut z = vec![m.param("z0", bernoulli(0.5))];
        for t in 1..3 {
            z.push(m.param(&format!("z{t}"), bernoulli(m.data(chances).gather(z[t - 1]))));
        }
        m.observe("y", [1, 1, 1], bernoulli(0.5 * m.stack(&z)));
    })
}

#[test]
fn a_hidden_state_is_summed_out_given_its_neighbours() {
    assert_likelihoods(&hidden_chain([0.2, 0.8]), &[0.4, 0.5 * 0.64 / 0.68, 0.4]);
}

#[test]
fn a_parameter_that_all_observations_share_is_kept() {
    let model = build(|m| m.observe("y", [1, 0, 1], binomial(m.param("n", poisson(3.0)), 0.25)));
    assert_likelihoods(&model, &[0.25, 0.75, 0.25]);
}

#[test]
fn labels_that_cannot_be_summed_out_are_refused() {
    let unbounded = build(|m| m.observe("y", [1, 0], binomial(m.params("z", 2, poisson(3)), 0.5)));
    let indirect = build(|m| {
        let x = m.params("x", 2, normal(m.params("z", 2, bernoulli(0.5)), 0.1));
        m.observe("y", [1.0, 0.0], normal(x, 1.0));
    });
    let mixed = build(|m| {
        let z = m.params("z", 2, bernoulli(0.5));
        m.observe("y", [1.0, 0.0], normal(z - z.mean(), 1.0));
    });
    for model in [unbounded, indirect, mixed, hidden_chain([0.0, 0.8])] {
        let result = pointwise(&model, 1.0);
        let Err(Error::InvalidModel { variable: Some(name), cause }) = result else {
            panic!("{model:?} gave {result:?}");
        };
        assert!(name.starts_with('z') && cause.contains("sum the labels out"), "{name}: {cause}");
    }
}
