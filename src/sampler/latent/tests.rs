//! For every family and modifier, the whitened effects are near a standard normal whatever the rows' own parameters are.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::*;
use crate::math::stream::generator;
use crate::model::distribution::Distribution;
use crate::prelude::*;
use crate::sampler::Point;
use crate::stats::SplitChains;

const GROUPS: usize = 15;
const ROWS: usize = 8 * GROUPS;
const DRAWS: usize = 1500;
/// A stand-in that moves with the parameter holds it still, and leaves an ESS under 10.
const LEAST_ESS: f64 = 30.0;

/// The distribution of the rows, given their predictor and a positive parameter of their own, which is near 1.
type Rows = for<'m> fn(Expr<'m>, Expr<'m>) -> Distribution<'m>;

fn model(rows: Rows, x: &[f64], y: Option<&[f64]>, flags: Option<&[bool]>) -> Model {
    let groups = Vec::from_iter((0..ROWS).map(|row| row % GROUPS));
    let model = Model::build(|m| {
        // The simulator's priors are narrow, so that the data are like those of a real study.
        let width = if y.is_some() { 1.0 } else { 0.01 };
        let mean = m.param("mean", normal(1.5, 2.0 * width));
        let slope = m.param("slope", normal(0.3, width));
        let spread = m.param("spread", log_normal(-0.5, width));
        let own = m.param("own", log_normal(0.0, 1.5 * width));
        let levels = m.params("levels", GROUPS, normal(mean, spread));
        let rows = rows(levels.gather(&groups) + slope * x, own);
        match (y, flags) {
            (Some(y), Some(flags)) => m.observe("y", y, rows.right_censored(flags)),
            (Some(y), None) => m.observe("y", y, rows),
            (None, _) => m.predict("y", ROWS, rows),
        }
    });
    model.unwrap()
}

/// A model of simulated data, and the true values. If `is_censored`, every third row is known only to exceed a lower value.
fn simulated(rows: Rows, is_censored: bool) -> (Model, Vec<f64>) {
    let rng = &mut generator(1, 0);
    let x = Vec::from_iter((0..ROWS).map(|_| rng.sample::<f64, _>(StandardNormal)));
    let draw = Chain::prior_predictive(&model(rows, &x, None, None), 1, 1).unwrap().eap();
    let mut y = Vec::from_iter((0..ROWS).map(|row| draw[&*format!("y[{row}]")]));
    let mut flags = vec![false; ROWS];
    for row in (0..ROWS).step_by(3) {
        let limit = y[(row + GROUPS) % ROWS];
        if is_censored && limit < y[row] {
            (y[row], flags[row]) = (limit, true);
        }
    }
    let model = model(rows, &x, Some(&y), is_censored.then_some(&flags));
    let truth = draw.values()[..model.parameters().len()].to_vec();
    (model, truth)
}

/// Draws of ln `own` and of the whitened effects, by the kernel on the whitening that warm-up fits.
fn draws(model: &mut Model, start: &[f64]) -> Result<(Vec<f64>, Vec<Vec<f64>>), Failure> {
    let rng = &mut generator(1, 0);
    let mut point = Point::new(model, start)?;
    let target = &mut Target::new(model, &mut point);
    let mut whitened = Whitened::new(target, None, Vec::new(), 0)?.expect("the model has effects");
    while !whitened.is_fitted() {
        whitened.fit(target, rng)?;
    }
    let kernel = whitened.favourite();
    for iteration in 0..150 {
        whitened.advance(kernel, target, Some(Warmup { iteration, length: Some(150) }), rng)?;
    }
    let (mut own, mut effects) = (Vec::new(), Vec::new());
    for _ in 0..DRAWS {
        whitened.advance(kernel, target, None, rng)?;
        own.push(target.point().values()[3].ln());
        effects.push(whitened.whitened(target.point().values()));
    }
    Ok((own, effects))
}

fn correlation(a: &[f64], b: &[f64]) -> f64 {
    let chain =
        Chain::from_draws(["a", "b"], vec![a.iter().zip(b).map(|(&a, &b)| vec![a, b]).collect()]);
    chain.unwrap().correlation("a", "b").unwrap()
}

/// Over the posterior: the mean square of the whitened effects, and the share of the variance of ln `own` that they explain
/// by their values and their length. That share is about the autocorrelation which updating the two in turn has.
fn departure(rows: Rows, is_censored: bool) -> Result<(f64, f64), String> {
    let (mut model, truth) = simulated(rows, is_censored);
    let (own, whitened) = draws(&mut model, &truth).map_err(|failure| match failure {
        Failure::Refused(refusal) => refusal.to_string(),
        Failure::Fatal(error) => error.to_string(),
    })?;
    let ess = SplitChains::of(&[&own], |x| x).and_then(|x| x.ess());
    if ess < Some(LEAST_ESS) {
        return Err(format!("an ESS of {ess:?}"));
    }
    let count = whitened[0].len();
    let squares = Vec::from_iter(
        whitened.iter().map(|u| u.iter().map(|u| u * u).sum::<f64>() / count as f64),
    );
    let mut explained = correlation(&own, &squares).powi(2);
    for effect in 0..count {
        explained += correlation(&own, &Vec::from_iter(whitened.iter().map(|u| u[effect]))).powi(2);
    }
    // Each squared correlation is at least 1 / DRAWS by chance alone.
    explained -= (count + 1) as f64 / DRAWS as f64;
    Ok((squares.iter().sum::<f64>() / squares.len() as f64, explained))
}

/// The share that is explained may be at most `most`.
fn require_standard_normal(cases: &[(&str, Rows)], is_censored: bool, most: f64) {
    let mut faults = Vec::new();
    for &(name, rows) in cases {
        let found = departure(rows, is_censored);
        let is_near =
            |&(square, explained): &(f64, f64)| (0.5..2.0).contains(&square) && explained < most;
        if !found.as_ref().is_ok_and(is_near) {
            faults.push(format!("{name}: {found:.2?}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

const INFINITY: f64 = f64::INFINITY;

/// The families that have a distribution function.
const WITH_TAILS: [(&str, Rows); 13] = [
    ("normal", |eta, own| normal(eta, own)),
    ("student by its degrees", |eta, own| student_t(2.0 + 6.0 * own, eta, 0.7)),
    ("student by its scale", |eta, own| student_t(4.0, eta, 0.7 * own)),
    ("logistic", |eta, own| logistic(eta, 0.5 * own)),
    ("laplace", |eta, own| laplace(eta, 0.5 * own)),
    ("log-normal", |eta, own| log_normal(eta, own)),
    ("gamma by its mean", |eta, own| gamma(8.0 * own, 8.0 * own / eta.exp())),
    ("gamma by a product", |eta, own| gamma(8.0 * own, 8.0 * own * (-eta).exp())),
    ("gamma by its log rate", |eta, own| gamma(8.0 * own, (own.ln() + 2.0 - eta).exp())),
    ("inverse gamma", |eta, own| inverse_gamma(8.0 * own, 8.0 * own * eta.exp())),
    ("weibull", |eta, own| weibull(2.0 * own, eta.exp())),
    ("negative binomial", |eta, own| negative_binomial(eta.exp(), 5.0 * own)),
    ("beta", |eta, own| beta(10.0 * own * eta.logistic(), 10.0 * own * (-eta).logistic())),
];

#[test]
fn each_family_whitens() {
    require_standard_normal(&WITH_TAILS, false, 0.5);
}

#[test]
fn each_family_without_tails_or_a_shape_whitens() {
    require_standard_normal(
        &[
            ("poisson", |eta, _| poisson_log(eta)),
            ("binomial", |eta, _| binomial_logit(4, eta)),
            ("probit", |eta, _| binomial(4, (eta - 1.5).normal_cdf())),
            ("exponential", |eta, _| exponential((-eta).exp())),
            ("cauchy", |eta, own| cauchy(eta, 0.3 * own)),
            ("von mises", |eta, own| von_mises(eta, 8.0 * own)),
            ("beta-binomial", |eta, own| {
                beta_binomial(12, 10.0 * own * eta.logistic(), 10.0 * own * (-eta).logistic())
            }),
            ("ordinal", |eta, own| ordered_logistic(eta, own * [-1.0, 0.0, 1.0] + 1.5)),
        ],
        false,
        0.5,
    );
}

#[test]
fn each_family_whitens_when_censored() {
    require_standard_normal(&WITH_TAILS, true, 0.5);
}

#[test]
fn each_modifier_whitens() {
    require_standard_normal(
        &[
            ("truncated normal", |eta, own| normal(eta, own).truncated(1.0, INFINITY)),
            ("normal in a range", |eta, own| normal(eta, 0.6 * own).truncated(0.5, 3.0)),
            ("truncated student", |eta, own| {
                student_t(2.0 + 6.0 * own, eta, 0.7).truncated(1.0, INFINITY)
            }),
            ("truncated log-normal", |eta, own| log_normal(eta, own).truncated(3.0, INFINITY)),
            ("truncated gamma", |eta, own| {
                gamma(4.0 * own, 4.0 * own / eta.exp()).truncated(3.0, INFINITY)
            }),
            ("late entry", |eta, own| weibull(2.0 * own, eta.exp()).truncated(6.0, INFINITY)),
            ("tobit", |eta, own| normal(eta, own).censored(1.0, INFINITY)),
            ("capped counts", |eta, own| negative_binomial(eta.exp(), 5.0 * own).censored(0, 8)),
            ("zero-inflated poisson", |eta, own| poisson_log(eta).zero_inflated(own / (3.0 + own))),
            ("zero-inflated negative binomial", |eta, own| {
                negative_binomial(eta.exp(), 5.0 * own).zero_inflated(0.25)
            }),
            ("hurdle negative binomial", |eta, own| {
                negative_binomial(eta.exp(), 5.0 * own).truncated(1, INFINITY).zero_inflated(0.25)
            }),
            ("hurdle gamma", |eta, own| {
                gamma(8.0 * own, 8.0 * own / eta.exp()).zero_inflated(0.25)
            }),
            ("outliers", |eta, own| {
                mixture([0.9, 0.1], [normal(eta, 0.5 * own), normal(eta, 4.0)])
            }),
            ("mixed counts", |eta, own| {
                mixture([0.8, 0.2], [negative_binomial(eta.exp(), 5.0 * own), poisson(1.0)])
            }),
        ],
        false,
        // Under truncation the tilts follow `own` only to first order. From seed to seed that leaves 0.3 to 0.66.
        0.75,
    );
}

#[test]
fn a_stand_in_that_is_not_finite_is_a_failed_fit() {
    let (mut model, truth) = simulated(|eta, _| poisson_log(eta), false);
    let rng = &mut generator(1, 0);
    let mut point = Point::new(&mut model, &truth).unwrap();
    let target = &mut Target::new(&mut model, &mut point);
    let mut state = Latent.start(target, rng).unwrap();
    for iteration in 0..30 {
        Latent.warm_up(&mut state, target, Warmup { iteration, length: Some(100) }, rng).unwrap();
        if let Some(whitened) = &mut state.whitened {
            whitened.spoil_a_site();
        }
    }
    let method = Latent.tuning(&state).method;
    assert!(
        method.ends_with("without whitening the effects as their stand-in is not finite"),
        "{method}"
    );
}
