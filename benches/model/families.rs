//! What a row of a regression costs in a gradient, for each family and modifier.
//!
//! The predictor is b·(x + a), which no sufficient statistic shortens. `benches/gradients.py` has the same models in Stan.

use std::hint::black_box;

use ergodic::density::Transform;
use ergodic::model::distribution::Distribution;
use ergodic::prelude::*;

use crate::{normals, race};

const ROWS: usize = 1000;
const INFINITY: f64 = f64::INFINITY;
/// The values of a, b and s that the data are simulated at.
const TRUTH: [f64; 3] = [1.0, 0.5, 1.2];

/// The distribution of the rows, given their predictor and the positive parameter s.
type Family = for<'m> fn(&'m Builder, Expr<'m>, Expr<'m>) -> Distribution<'m>;

const WITH_TAILS: &[(&str, Family)] = &[
    ("normal", |_, eta, s| normal(eta, s)),
    ("student_t", |_, eta, s| student_t(4.0 * s, eta, s)),
    ("cauchy", |_, eta, s| cauchy(eta, s)),
    ("laplace", |_, eta, s| laplace(eta, s)),
    ("logistic", |_, eta, s| logistic(eta, s)),
    ("log_normal", |_, eta, s| log_normal(eta, s)),
    ("skew_normal", |_, eta, s| skew_normal(eta, s, 2.0 * s)),
    ("exp_modified_normal", |_, eta, s| exp_modified_normal(eta, s, s)),
    ("gumbel", |_, eta, s| gumbel(eta, s)),
    ("generalised_extreme_value", |_, eta, s| generalised_extreme_value(eta, s, s - 1.1)),
    ("generalised_pareto", |_, eta, s| generalised_pareto(0.0, eta.exp(), s - 1.1)),
    ("exponential", |_, eta, _| exponential(eta.exp())),
    ("gamma", |_, eta, s| gamma(2.0 * s, eta.exp())),
    ("inverse_gamma", |_, eta, s| inverse_gamma(2.0 * s, eta.exp())),
    ("weibull", |_, eta, s| weibull(s, eta.exp())),
    ("beta", |_, eta, s| beta(5.0 * s * eta.logistic(), 5.0 * s * (-eta).logistic())),
    ("binomial_logit", |_, eta, _| binomial_logit(10, eta)),
    ("poisson_log", |_, eta, _| poisson_log(eta + 1.0)),
    ("negative_binomial", |_, eta, s| negative_binomial((eta + 1.0).exp(), 3.0 * s)),
];

const OTHERS: &[(&str, Family)] = &[
    ("half_normal", |_, eta, _| half_normal(eta.exp())),
    ("von_mises", |_, eta, s| von_mises(eta, 3.0 * s)),
    ("bernoulli_logit", |_, eta, _| bernoulli_logit(eta)),
    ("probit", |_, eta, _| bernoulli(eta.normal_cdf())),
    ("beta_binomial", |_, eta, s| {
        beta_binomial(10, 5.0 * s * eta.logistic(), 5.0 * s * (-eta).logistic())
    }),
    ("ordered_logistic", |_, eta, s| ordered_logistic(eta, s * [-1.0, 0.0, 1.0, 2.0])),
    ("ordered_probit", |_, eta, s| ordered_probit(eta, s * [-1.0, 0.0, 1.0, 2.0])),
    ("categorical_logit", |_, eta, s| {
        categorical_logit(eta.reshape((ROWS, 1)) * (s * [-1.0, 0.0, 1.0, 2.0]))
    }),
    ("power", |_, eta, s| normal((eta.square() + 1.0).pow(s), 1.0)),
    ("normal in a range", |_, eta, s| normal(eta, s).truncated(-1.0, 2.0)),
    ("zero-inflated poisson", |_, eta, s| poisson_log(eta + 1.0).zero_inflated(s / (s + 4.0))),
    ("poisson hurdle", |_, eta, s| {
        poisson_log(eta + 1.0).truncated(1, INFINITY).zero_inflated(s / (s + 4.0))
    }),
    ("log_normal hurdle", |_, eta, s| log_normal(eta, s).zero_inflated(s / (s + 4.0))),
    ("normal mixture", |_, eta, s| mixture([0.3, 0.7], [normal(eta, s), normal(-eta, 1.0)])),
    ("weighted bernoulli_logit", |m, eta, _| {
        bernoulli_logit(eta).weighted(m.data(normals(ROWS, 1)).abs())
    }),
];

#[derive(Clone, Copy)]
enum Modifier {
    Plain,
    /// To the values from the lower quartile on.
    Truncated,
    /// At the upper quartile.
    Censored,
}

/// Without `y`, all outcomes are missing.
fn model(family: Family, modifier: Modifier, limit: f64, y: Option<&[f64]>) -> Model {
    let model = Model::build(|m| {
        let [a, b] = ["a", "b"].map(|name| m.param(name, flat()));
        let rows = family(m, b * (normals(ROWS, 1) + a), m.param("s", half_flat()));
        let rows = match modifier {
            Modifier::Plain => rows,
            Modifier::Truncated => rows.truncated(limit, INFINITY),
            Modifier::Censored => rows.censored(-INFINITY, limit),
        };
        match y {
            Some(y) => m.observe("y", y, rows),
            None => m.observe("y", vec![None::<f64>; ROWS], rows),
        }
    });
    model.unwrap()
}

fn simulate(model: &Model) -> Vec<f64> {
    let truth = Chain::from_draws(["a", "b", "s"], vec![vec![TRUTH.to_vec()]]).unwrap();
    truth.posterior_predictive(model).unwrap().eap().values().to_vec()
}

fn measure(name: &str, family: Family, modifier: Modifier, as_json: bool) {
    let mut plain = simulate(&model(family, Modifier::Plain, 0.0, None));
    plain.sort_by(f64::total_cmp);
    let limit = plain[if matches!(modifier, Modifier::Censored) { 3 * ROWS / 4 } else { ROWS / 4 }];
    let y = simulate(&model(family, modifier, limit, None));
    let mut model = model(family, modifier, limit, Some(&y));
    let position = [TRUTH[0], TRUTH[1], TRUTH[2].ln()];
    let mut gradient = [0.0; 3];
    let [cost] = race([&mut || {
        black_box(model.unconstrained_log_density(&position, true, Some(&mut gradient)).unwrap());
    }]);
    let cost = cost / ROWS as f64;
    if as_json {
        let data = serde_json::json!({ "x": normals(ROWS, 1), "y": y, "limit": limit });
        let record = serde_json::json!({
            "cost": cost, "position": position, "gradient": gradient, "data": data
        });
        println!("{record}");
    } else {
        println!("{name:<32} {cost:6.1} ns for each row");
    }
}

/// Prints the cases that the `arguments` name, or all. With `--json` it gives the data and the gradient too.
pub fn print(arguments: &[String]) {
    let as_json = arguments.iter().any(|argument| argument == "--json");
    let names = Vec::from_iter(arguments.iter().filter(|argument| !argument.starts_with("--")));
    let mut cases = Vec::new();
    for &(name, family) in WITH_TAILS {
        cases.push((name.to_string(), family, Modifier::Plain));
        cases.push((format!("truncated {name}"), family, Modifier::Truncated));
        cases.push((format!("censored {name}"), family, Modifier::Censored));
    }
    for &(name, family) in OTHERS {
        cases.push((name.to_string(), family, Modifier::Plain));
    }
    for (name, family, modifier) in cases {
        if names.is_empty() || names.contains(&&name) {
            measure(&name, family, modifier, as_json);
        }
    }
}
