//! What is read from a gradient alone. Each target is a `Model` whose graph is hidden.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::math::stream::generator;
use crate::math::variates::fill_normal;
use crate::model::distribution::Distribution;
use crate::prelude::*;
use crate::sampler::Point;
use crate::sampler::latent::density::WhitenedDensity;
use crate::sampler::latent::refusal::{Failure, Refusal};
use crate::sampler::latent::whitened::Whitened;

const GROUPS: usize = 12;

fn predictor() -> Vec<f64> {
    Vec::from_iter((0..GROUPS).map(|k| (k as f64).cos()))
}

fn counts() -> Vec<usize> {
    Vec::from_iter((0..GROUPS).map(|k| k * k % 5))
}

/// Gives `check` the model's density and gradient, at a random point.
fn without_graph<T>(model: &mut Model, seed: u64, check: impl FnOnce(&mut Target) -> T) -> T {
    let parameters = model.parameters().clone();
    let mut position = vec![0.0; parameters.dimension()];
    fill_normal(&mut position, &mut generator(seed, 0));
    let mut values = vec![0.0; parameters.len()];
    model.transform().unwrap().constrain(&position, &mut values);
    without_graph_at(model, &values, check)
}

fn without_graph_at<T>(model: &Model, start: &[f64], check: impl FnOnce(&mut Target) -> T) -> T {
    let mut closure = density_with_gradient(model.parameters().clone(), |values, gradient| {
        model.clone().log_density_with_gradient(values, gradient).unwrap().unwrap()
    });
    let mut point = Point::new(&mut closure, start).unwrap();
    check(&mut Target::new(&mut closure, &mut point))
}

/// The index of each scale that is read.
fn scales(model: &mut Model) -> Vec<usize> {
    let measured = without_graph(model, 1, Measured::new);
    measured.map_or(Vec::new(), |x| x.scales.iter().map(|scale| scale.index).collect())
}

/// The sd of the effects, by one of the parameters that people use.
fn sd<'m>(m: &'m Builder, spelling: usize) -> Expr<'m> {
    match spelling {
        0 => m.param("sd", half_normal(1.0)),
        1 => m.param("variance", inverse_gamma(2.0, 1.0)).sqrt(),
        2 => 1.0 / m.param("precision", gamma(2.0, 1.0)).sqrt(),
        3 => m.param("log_sd", normal(0.0, 1.0)).exp(),
        _ => m.param("bounded_sd", uniform(0.0, 10.0)),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 100, ..Default::default() })]

    #[test]
    fn a_normal_hierarchy_is_whitened_exactly(spelling in 0..5_usize, kind in 0..3, seed: u64) {
        let mut model = Model::build(|m| {
            let sd = sd(m, spelling);
            let effects = match kind {
                0 => m.params("effects", GROUPS, normal(0.0, sd)),
                1 => {
                    let line = m.param("a", normal(0.0, 5.0)) + m.param("b", normal(0.0, 5.0)) * predictor();
                    m.params("effects", GROUPS, normal(line, sd))
                }
                _ => m.param("effects", gaussian_walk(GROUPS, normal(0.0, 5.0), sd)),
            };
            m.observe("y", counts(), normal(effects, m.param("noise", half_normal(1.0))));
        }).unwrap();
        without_graph(&mut model, seed, |target| {
            let measured = Measured::new(target).unwrap();
            assert!(measured.is_exact);
            let mut density = WhitenedDensity::new(target, Some(&measured), &[], &[]).unwrap().unwrap();
            assert_eq!(density.hyperparameters().len(), 2);

            // The whitened effects are a standard normal, also at another scale than was measured.
            let mut values = target.point().values().to_vec();
            values[0] *= 0.3;
            density.choose_among(&values);
            let mut u = vec![0.0; density.stand_in.elements.len()];
            let at_origin = density.evaluate(&u, None, target).unwrap();
            fill_normal(&mut u, &mut generator(seed, 1));
            let fall = at_origin - density.evaluate(&u, None, target).unwrap();
            approx::assert_relative_eq!(fall, 0.5 * dot(&u, &u), max_relative = 1e-6);
        });
    }
}

#[test]
fn counts_leave_a_rest_that_is_not_quadratic() {
    let model = Model::build(|m| {
        let effects = m.params("effects", GROUPS, normal(0.0, sd(m, 0)));
        m.observe("y", counts(), poisson_log(effects));
    });
    let measured = without_graph(&mut model.unwrap(), 1, Measured::new).unwrap();
    assert_eq!(measured.scales.len(), 1);
    assert!(!measured.is_exact);
}

#[test]
fn the_noise_of_a_regression_makes_no_hierarchy() {
    let model = Model::build(|m| {
        let line = m.param("a", normal(0.0, 5.0)) + m.param("b", normal(0.0, 5.0)) * predictor();
        m.observe("y", counts(), normal(line, sd(m, 0)));
    });
    assert!(scales(&mut model.unwrap()).is_empty());
}

#[test]
fn the_scales_of_smooth_heavy_tailed_effects_are_read_too() {
    type Prior = for<'m> fn(Expr<'m>, Expr<'m>) -> Distribution<'m>;
    let priors: [(Prior, bool); 4] = [
        (|mean, width| student_t(4.0, mean, width), true),
        (|mean, width| cauchy(mean, width.sqrt()), true),
        (|mean, width| logistic(mean, 1.0 / width), true),
        (|mean, width| laplace(mean, width), false),
    ];
    for (prior, is_smooth) in priors {
        let model = Model::build(|m| {
            let width = m.param("width", half_normal(1.0));
            let heavy = m.params("heavy", GROUPS, prior(m.param("mean", normal(0.0, 1.0)), width));
            let effects = m.params("effects", GROUPS, normal(0.0, sd(m, 0)));
            m.observe("y", counts(), poisson_log(heavy + effects));
        });
        let expected = if is_smooth { vec![0, 2 + GROUPS] } else { vec![2 + GROUPS] };
        assert_eq!(scales(&mut model.unwrap()), expected);
    }
}

#[test]
fn a_curved_ridge_has_no_scale() {
    for is_exponential in [false, true] {
        let model = Model::build(|m| {
            let x = m.param("x", normal(0.0, 1.0));
            m.param("y", normal(if is_exponential { x.exp() } else { x * x }, 0.1));
        });
        assert!(scales(&mut model.unwrap()).is_empty());
    }
}

#[test]
fn a_scale_that_is_not_read_ends_the_fit_where_it_began() {
    let model = Model::build(|m| {
        let persistence = m.param("persistence", uniform(0.0, 1.0));
        let series =
            m.param("series", ar1(GROUPS, 0.0, persistence, m.param("step", half_normal(1.0))));
        let effects = m.params("effects", GROUPS, normal(0.0, sd(m, 0)));
        m.observe("y", counts(), normal(series + effects, 5.0));
    });
    without_graph(&mut model.unwrap(), 1, |target| {
        let start = target.point().values().to_vec();
        let measured = Measured::new(target);
        let mut whitened = Whitened::new(target, measured, Vec::new(), 0).unwrap().unwrap();
        let rng = &mut generator(1, 0);
        let mut result = Ok(());
        while result.is_ok() && !whitened.is_fitted() {
            result = whitened.fit(target, rng);
        }
        assert!(matches!(result, Err(Failure::Refused(Refusal::UnreadScale))));
        assert_eq!(target.point().values(), start);
    });
}

#[test]
fn a_start_deep_in_the_neck_is_read_too() {
    let model = Model::build(|m| {
        let sd = sd(m, 3);
        let effects = m.params("effects", GROUPS, normal(m.param("mean", normal(0.0, 5.0)), sd));
        m.observe("y", counts(), normal(effects, 1.0));
    });
    let model = model.unwrap();
    for log_sd in [-15.0_f64, -25.0, -35.0] {
        let mut start = vec![log_sd, 1.7];
        start.extend(predictor().iter().map(|x| 1.7 + log_sd.exp() * x));
        let measured = without_graph_at(&model, &start, Measured::new);
        assert!(measured.is_some_and(|measured| measured.is_exact), "{log_sd}");
    }
}

#[test]
fn the_units_of_the_effects_do_not_matter() {
    for unit in [1e-6, 1e-3, 1e3, 1e6_f64] {
        let model = Model::build(|m| {
            let sd = m.param("log_sd", normal(unit.ln(), 1.0)).exp();
            let mean = m.param("mean", normal(0.0, 5.0 * unit));
            let effects = m.params("effects", GROUPS, normal(mean, sd));
            m.observe("y", counts(), poisson_log(effects / unit));
        });
        let model = model.unwrap();
        for depth in [0.0, -10.0, -25.0_f64] {
            let mut start = vec![unit.ln() + depth, 0.7 * unit];
            start.extend(predictor().iter().map(|x| unit * (0.7 + depth.exp() * x)));
            let measured = without_graph_at(&model, &start, Measured::new).unwrap();
            // A Poisson row's curvature is its mean, which is near exp(0.7).
            let rows = Vec::from_iter(measured.rest.diagonal().filter(|&(k, _)| k > 1));
            assert_eq!(rows.len(), GROUPS, "{unit}, {depth}");
            for (_, curvature) in rows {
                assert!((0.1..40.0).contains(&(-curvature * unit * unit)), "{unit}, {depth}");
            }
        }
    }
}
