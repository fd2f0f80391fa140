//! Bayesian R².

use ergodic::model::distribution::Distribution;

use crate::*;

type Likelihood = for<'m> fn(Expr<'m>) -> Distribution<'m>;

const X: [f64; 4] = [0.5, 1.0, 2.0, 4.0];

fn at_slopes(slopes: &[f64]) -> Chain {
    Chain::from_draws(["slope"], vec![slopes.iter().map(|&x| vec![x]).collect()]).unwrap()
}

fn line(y: f64, likelihood: Likelihood) -> Model {
    build(|m| m.observe("y", [y; 4], likelihood(m.param("slope", half_normal(1.0)) * X)))
}

fn r_squared(chain: &Chain, model: &Model) -> Vec<f64> {
    chain.r_squared(model, "y").unwrap().draws("r_squared").unwrap().concat()
}

fn mean_and_variance(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    (mean, values.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / (count - 1.0))
}

#[test]
fn a_normal_regression_has_its_closed_form_at_each_draw() {
    let found = r_squared(&at_slopes(&[1.0, 0.2]), &line(1.0, |x| normal(x, 0.7)));
    for (found, slope) in found.into_iter().zip([1.0, 0.2]) {
        let explained = slope * slope * mean_and_variance(&X).1;
        assert_close("R²", found, explained / (explained + 0.49), 1e-12);
    }
}

#[test]
fn each_family_agrees_with_the_moments_of_its_replicates() {
    let families: [(f64, Likelihood); 19] = [
        (1.0, |x| laplace(x, 1.0)),
        (1.0, |x| logistic(x, 1.0)),
        (1.0, |x| student_t(7.0, x, 1.5)),
        (1.0, |x| log_normal(x.ln(), 0.5)),
        (1.0, |x| exponential(x)),
        (1.0, |x| gamma(3.0, x)),
        (1.0, |x| weibull(1.5, x)),
        (0.5, |x| beta(x, 2.0)),
        (1.0, |x| bernoulli(x / 5.0)),
        (1.0, |x| binomial_logit(6, x - 2.0)),
        (1.0, |x| beta_binomial(6, x, 2.0)),
        (1.0, |x| poisson(x)),
        (1.0, |x| poisson_log(x / 2.0).truncated(1.0, INFINITY)),
        (1.0, |x| negative_binomial(x, 3.0)),
        (1.0, |x| gamma(3.0, x).zero_inflated(0.2)),
        (1.0, |x| negative_binomial(x, 3.0).truncated(1.0, INFINITY).zero_inflated(0.2)),
        // These have no closed form.
        (1.0, |x| poisson(x).truncated(0.0, 5.0)),
        (1.0, |x| normal(x, 1.0).truncated(0.0, INFINITY)),
        (1.0, |x| mixture([0.3, 0.7], [normal(-1.0, 1.0), normal(2.0 * x, 1.0)])),
    ];
    let (batches, length) = (40, 2000);
    let chain = at_slopes(&vec![1.0; batches * length]);
    for (index, (y, likelihood)) in families.into_iter().enumerate() {
        // With many rows, the ratio of simulated moments has no bias to speak of.
        let many = build(|m| {
            let x = m.param("slope", half_normal(1.0)) * X.repeat(250);
            m.observe("y", vec![y; 1000], likelihood(x));
        });
        let (found, own_variance) = mean_and_variance(&r_squared(&at_slopes(&[1.0; 40]), &many));

        let replicates = chain.posterior_predictive(&line(y, likelihood)).unwrap();
        let rows = [0, 1, 2, 3].map(|row| replicates.draws(&format!("y[{row}]")).unwrap()[0]);
        let of_batch = |batch: usize| {
            let moments = rows.map(|row| mean_and_variance(&row[batch * length..][..length]));
            let explained = mean_and_variance(&moments.map(|x| x.0).repeat(250)).1;
            explained / (explained + moments.iter().map(|x| x.1).sum::<f64>() / 4.0)
        };
        let (expected, variance) = mean_and_variance(&Vec::from_iter((0..batches).map(of_batch)));
        let error = ((variance + own_variance) / batches as f64).sqrt();
        assert!(
            (found - expected).abs() < 4.0 * error,
            "{index}: {found} for {expected} ± {error}"
        );
    }
}

#[test]
fn counts_and_gaps_give_the_result_of_the_rows_written_out_and_censoring_changes_nothing() {
    let chain = at_slopes(&[1.0, 0.3]);
    let counted = build(|m| {
        let each = exponential(m.param("slope", half_normal(1.0)) * X);
        let each = each.right_censored([true, false, false, false]).counted([3, 1, 1, 2]);
        m.observe("y", [Some(1.0), None, Some(1.0), Some(1.0)], each);
    });
    let written = build(|m| {
        let rate = m.param("slope", half_normal(1.0)) * [0.5, 0.5, 0.5, 2.0, 4.0, 4.0];
        m.observe("y", [1.0; 6], exponential(rate));
    });
    for (found, expected) in
        r_squared(&chain, &counted).into_iter().zip(r_squared(&chain, &written))
    {
        assert_close("R²", found, expected, 1e-12);
    }
}

#[test]
fn it_is_refused_where_it_has_no_meaning() {
    let chain = at_slopes(&[1.0, 0.3]);
    let families: [(Likelihood, &str); 4] = [
        (|x| ordered_logistic(x, [0.0, 1.0]), "categories or grades"),
        (|_| categorical([0.5, 0.5]), "categories or grades"),
        (|x| von_mises(x, 1.0), "vectors or angles"),
        (|x| cauchy(x, 1.0), "finite variance in no draw"),
    ];
    for (likelihood, words) in families {
        let error = chain.r_squared(&line(1.0, likelihood), "y").unwrap_err().to_string();
        assert!(error.contains(words) && error.contains("`y`"), "{error}");
    }
    let error = chain.r_squared(&line(1.0, |x| poisson(x)), "Y").unwrap_err().to_string();
    assert!(error.contains("choose from `y`"), "{error}");
}
