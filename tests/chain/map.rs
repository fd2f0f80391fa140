//! The MAP estimate, from rough draws so that no sampler is involved.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use ergodic::chain::MapEstimate;
use ergodic::density::{Evaluation, Schema, Transform};
use ergodic::prelude::*;
use ergodic::{Error, Result};

use crate::targets::{centred_schools, funnel, schools_parameters};
use crate::{assert_refused, chain_of, normals};

/// The MAP from draws that `draw` makes out of standard normal variates.
fn map_from(
    target: &(impl LogDensity + Clone),
    seed: u64,
    draw: impl Fn(&[f64]) -> Vec<f64>,
) -> Result<MapEstimate> {
    let names = target.parameters().names();
    let chain = |chain| {
        normals(50 * names.len(), 2 * seed + chain).chunks(names.len()).map(&draw).collect()
    };
    Chain::from_draws(&names, (0..2).map(chain).collect())?.map_estimate(target)
}

/// The MAP of one parameter with the gradient and without, over several seeds.
fn maps(
    bounds: (f64, f64),
    log_density: fn(f64) -> f64,
    slope: fn(f64) -> f64,
    draw: fn(f64) -> f64,
) -> Vec<Result<MapEstimate>> {
    let parameters = Parameters::new().interval("x", bounds.0, bounds.1);
    let plain = density(parameters.clone(), |x| log_density(x[0]));
    let smooth = density_with_gradient(parameters, |x, gradient| {
        gradient[0] = slope(x[0]);
        log_density(x[0])
    });
    let draw = |z: &[f64]| vec![draw(z[0])];
    (0..10).flat_map(|seed| [map_from(&plain, seed, draw), map_from(&smooth, seed, draw)]).collect()
}

const REAL: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);
const POSITIVE: (f64, f64) = (0.0, f64::INFINITY);
const UNIT: (f64, f64) = (0.0, 1.0);

fn logistic(z: f64) -> f64 {
    1.0 / (1.0 + (-z).exp())
}

#[track_caller]
fn assert_peak(maps: Vec<Result<MapEstimate>>, mode: f64, epsilon: f64, is_on_boundary: bool) {
    for map in maps.into_iter().map(Result::unwrap) {
        assert_abs_diff_eq!(map["x"], mode, epsilon = epsilon);
        assert_eq!(map.on_boundary == ["x"], is_on_boundary, "{map}");
    }
}

#[track_caller]
fn assert_no_mode(maps: impl IntoIterator<Item = Result<MapEstimate>>, culprit: &str) {
    for map in maps {
        assert!(matches!(&map, Err(Error::NoMode { name, .. }) if name == culprit), "{map:?}");
    }
}

#[test]
fn the_jacobian_is_left_out() {
    assert_peak(
        maps(POSITIVE, |x| 2.0 * x.ln() - x, |x| 2.0 / x - 1.0, f64::exp),
        2.0,
        1e-6,
        false,
    );
    let beta = maps(UNIT, |x| (x * x * (1.0 - x)).ln(), |x| 2.0 / x - 1.0 / (1.0 - x), logistic);
    assert_peak(beta, 2.0 / 3.0, 1e-6, false);
}

#[test]
fn a_peak_on_a_bound_is_marked() {
    assert_peak(maps(POSITIVE, |x| -x, |_| -1.0, f64::exp), 0.0, 1e-6, true);
    assert_peak(maps(POSITIVE, |x| -0.5 * x * x, |x| -x, f64::abs), 0.0, 1e-3, true);
    assert_peak(maps(POSITIVE, |x| -1e6 - 0.5 * x * x, |x| -x, f64::abs), 0.0, 1e-3, true);
    assert_peak(maps(UNIT, |x| 3.0 * x.ln(), |x| 3.0 / x, logistic), 1.0, 1e-6, true);
    let undeclared = |x: f64| if x < 0.0 { f64::NEG_INFINITY } else { -x };
    assert_peak(maps(REAL, undeclared, |_| -1.0, f64::abs), 0.0, 1e-9, true);
}

#[test]
fn a_peak_near_a_bound_is_not_marked() {
    let wide = |x: f64| -x.ln() - x.ln().powi(2) / 50.0;
    let slope = |x: f64| -(1.0 + x.ln() / 25.0) / x;
    assert_peak(maps(POSITIVE, wide, slope, |z| (5.0 * z).exp()), (-25_f64).exp(), 1e-15, false);
    assert_peak(
        maps(POSITIVE, |x| 1e-3 * x.ln() - x, |x| 1e-3 / x - 1.0, f64::exp),
        1e-3,
        1e-6,
        false,
    );
    assert_peak(maps(UNIT, |_| 0.0, |_| 0.0, logistic), 0.5, 0.5, false);
}

#[test]
fn a_density_with_no_highest_point_is_an_error() {
    assert_no_mode(maps(REAL, |x| x, |_| 1.0, |z| z), "x");
    assert_no_mode(maps(POSITIVE, f64::ln, f64::recip, f64::exp), "x");
    assert_no_mode(maps(REAL, |x| logistic(x).ln(), |x| logistic(-x), |z| z), "x");
    assert_no_mode(maps(POSITIVE, |x| -0.5 * x.ln() - x, |x| -0.5 / x - 1.0, |z| z * z), "x");
    assert_no_mode(maps(POSITIVE, |x| -0.01 * x.ln() - x, |x| -0.01 / x - 1.0, f64::exp), "x");
    assert_no_mode(maps(UNIT, |x| -0.5 * (1.0 - x).ln(), |x| 0.5 / (1.0 - x), logistic), "x");
    assert_no_mode(maps(REAL, |x| -0.5 * x.ln() - x, |x| -0.5 / x - 1.0, |z| z * z), "x");
}

#[test]
fn a_centred_hierarchy_has_no_mode() {
    let smooth = density_with_gradient(schools_parameters(), centred_schools);
    let plain = density(schools_parameters(), |x| centred_schools(x, &mut [0.0; 10]));
    let draw = |z: &[f64]| {
        let (mu, tau) = (4.4 + 3.3 * z[0], (0.8 + 1.1 * z[1]).exp());
        [mu, tau].into_iter().chain(z[2..].iter().map(|z| mu + tau * z)).collect()
    };
    for seed in 0..10 {
        assert_no_mode([map_from(&smooth, seed, draw), map_from(&plain, seed, draw)], "tau");
    }
}

#[test]
fn a_funnel_has_its_mode_far_down_the_neck() {
    let draw = |z: &[f64]| {
        [3.0 * z[0]].into_iter().chain(z[1..].iter().map(|x| x * (1.5 * z[0]).exp())).collect()
    };
    for seed in 0..5 {
        assert_abs_diff_eq!(
            map_from(&density(10, |x| funnel(x, &mut [0.0; 10])), seed, draw).unwrap()["x[0]"],
            -40.5,
            epsilon = 1e-3
        );
    }
}

#[test]
fn extreme_scales_and_correlations_do_not_matter() {
    let (centres, scales) = ([1e-6, 5.0, -3e9, 1e3], [1e-9, 1.0, 1e6, 1e-3]);
    let target = density(4, |x| {
        let z: Vec<f64> = (0..4).map(|i| (x[i] - centres[i]) / scales[i]).collect();
        let ridge: f64 = z.windows(2).map(|pair| (1e3 * (pair[1] - pair[0])).powi(2)).sum();
        -1e4 - z[0].cosh() - 0.5 * ridge
    });
    let draw = |z: &[f64]| (0..4).map(|i| centres[i] + scales[i] * (z[0] + 1e-3 * z[i])).collect();
    for seed in 0..5 {
        let map = map_from(&target, seed, draw).unwrap();
        for (i, value) in map.values.values().iter().enumerate() {
            assert_abs_diff_eq!(*value, centres[i], epsilon = 1e-4 * scales[i]);
        }
    }
}

#[test]
fn a_thousand_parameters_reach_their_modes() {
    let shape = |index: usize| 0.5 + index as f64 / 10.0;
    let parameters = Parameters::new().vector("x", 1000, Constraint::Positive);
    let target = density_with_gradient(parameters, |x, gradient| {
        (0..1000).for_each(|i| gradient[i] = shape(i) / x[i] - 1.0);
        (0..1000).map(|i| shape(i) * x[i].ln() - x[i]).sum()
    });
    let draw = |z: &[f64]| (0..1000).map(|i| shape(i) * (z[i] / shape(i).sqrt()).exp()).collect();
    for (index, value) in map_from(&target, 0, draw).unwrap().values.values().iter().enumerate() {
        assert_relative_eq!(*value, shape(index), max_relative = 1e-4);
    }
}

#[test]
fn kinks_across_the_axes_are_followed() {
    let target = density(3, |x| {
        -5.0 * (x[0] - x[1]).abs() - 4.0 * (x[1] + x[2] - 3.0).abs() - 0.5 * (x[0] - 1.0).abs()
    });
    for seed in 0..10 {
        let map = map_from(&target, seed, <[f64]>::to_vec).unwrap();
        assert_abs_diff_eq!(map.values.values(), &[1.0, 1.0, 2.0][..], epsilon = 1e-5);
    }
}

#[test]
fn a_simplex_names_the_element_that_vanishes() {
    let parameters = Parameters::new().vector("p", 3, Constraint::Simplex);
    let draw =
        |z: &[f64]| z.iter().map(|x| x.exp() / z.iter().map(|x| x.exp()).sum::<f64>()).collect();
    for empty in 0..3 {
        let (one, two) = ((empty + 1) % 3, (empty + 2) % 3);
        let target = density(parameters.clone(), |p| p[one].ln() + 3.0 * p[two].ln());
        let map = map_from(&target, 0, draw).unwrap();
        assert_eq!(map.on_boundary, [format!("p[{empty}]")]);
        assert_abs_diff_eq!(map.values.values()[two], 0.75, epsilon = 1e-5);
    }
}

#[test]
fn a_whole_number_moves_together_with_the_rest() {
    let parameters = Parameters::new().integer("k", 0, 100).real("x");
    let target =
        density(parameters, |v| -(v[0] - 40.2).powi(2) / 200.0 - 50.0 * (v[1] - v[0]).powi(2));
    let draw =
        |z: &[f64]| vec![(60.0 + 3.0 * z[0]).round(), (60.0 + 3.0 * z[0]).round() + 0.1 * z[1]];
    let map = map_from(&target, 0, draw).unwrap();
    assert_eq!(map["k"], 40.0);
    assert_abs_diff_eq!(map["x"], 40.0, epsilon = 1e-6);

    let rising = density(Parameters::new().integer("x", 0, 9), |k| k[0]);
    assert_eq!(chain_of([[1.0, 2.0]]).map_estimate(&rising).unwrap()["x"], 9.0);
}

#[test]
fn the_highest_of_the_peaks_that_chains_visit_wins() {
    let target = density(Parameters::new().real("x"), |x| {
        ((-0.5 * x[0].powi(2)).exp() + 1.1 * (-0.5 * (x[0] - 30.0).powi(2)).exp()).ln()
    });
    let map = chain_of([[0.0, 0.1], [28.0, 31.5]]).map_estimate(&target).unwrap();
    assert_abs_diff_eq!(map["x"], 30.0, epsilon = 1e-6);
}

/// `a` in (0, 2) and `b` in (0, a), with density a³ b² (2 − a) (a − b).
#[derive(Clone)]
struct Nested(Parameters);

impl LogDensity for Nested {
    fn parameters(&self) -> &Parameters {
        &self.0
    }
    fn log_density(&mut self, _: &[f64]) -> Evaluation {
        Err("only the transform may be used".into())
    }
    fn transform(&mut self) -> Option<&mut dyn Transform> {
        Some(self)
    }
    fn derived_names(&self) -> Vec<String> {
        vec!["ratio".to_owned()]
    }
    fn derive(&mut self, values: &[f64], derived: &mut [f64]) {
        derived[0] = values[1] / values[0];
    }
}

impl Transform for Nested {
    fn constrain(&mut self, position: &[f64], values: &mut [f64]) -> f64 {
        let (s, t) = (logistic(position[0]), logistic(position[1]));
        values.copy_from_slice(&[2.0 * s, 2.0 * s * t]);
        (4.0 * s * s * (1.0 - s) * t * (1.0 - t)).ln()
    }
    fn unconstrain(&mut self, values: &[f64], position: &mut [f64]) {
        let [a, b] = values[..] else { unreachable!() };
        position.copy_from_slice(&[(a / (2.0 - a)).ln(), (b / (a - b)).ln()]);
    }
    fn unconstrained_log_density(
        &mut self,
        position: &[f64],
        jacobian: bool,
        gradient: Option<&mut [f64]>,
    ) -> Evaluation {
        assert!(!jacobian);
        let (s, t) = (logistic(position[0]), logistic(position[1]));
        if let Some(gradient) = gradient {
            gradient.copy_from_slice(&[6.0 - 7.0 * s, 2.0 - 3.0 * t]);
        }
        Ok((128.0 * s.powi(6) * (1.0 - s) * t * t * (1.0 - t)).ln())
    }
}

#[test]
fn a_density_may_bring_its_own_transform_and_derived_quantities() {
    let target = Nested(Parameters::new().interval("a", 0.0, 2.0).positive("b"));
    let draw = |z: &[f64]| vec![2.0 * logistic(z[0]), 2.0 * logistic(z[0]) * logistic(z[1])];
    let map = map_from(&target, 0, draw).unwrap();
    assert_abs_diff_eq!(map["a"], 12.0 / 7.0, epsilon = 1e-6);
    assert_abs_diff_eq!(map["ratio"], 2.0 / 3.0, epsilon = 1e-6);
}

#[test]
fn a_target_that_does_not_fit_the_chain_is_refused() {
    let chain = chain_of([[-1.0, -2.0]]);
    let named = |name| density(Parameters::new().positive(name), |x| -x[0]);
    assert_refused(chain.map_estimate(&named("y")), "nothing is named `y`");
    assert_refused(chain.map_estimate(&named("x")), "not finite at the draws");
    assert_refused(chain_of([[]]).map_estimate(&named("x")), "draws is 0");
}

#[test]
fn a_search_that_stalls_on_a_slanting_wall_is_an_error() {
    let target = density(10, |x| match x.iter().sum::<f64>() < 1.0 {
        true => -0.5 * x.iter().map(|x| (x - 2.0).powi(2)).sum::<f64>(),
        false => f64::NEG_INFINITY,
    });
    let chain = Slice::new().on(&target).draws(200).seed(1).run().unwrap();
    assert_refused(chain.map_estimate(&target), "stalls");
}

#[test]
fn the_free_function_finds_the_highest_peak_without_sampling() {
    let two = density(1, |x| {
        (0.3 * (-2.0 * x[0] * x[0]).exp() + (-2.0 * (x[0] - 9.0).powi(2)).exp()).ln()
    });
    assert!((map_estimate(&two).unwrap()["x[0]"] - 9.0).abs() < 1e-5);
    let spike = density(Parameters::new().positive("x"), |x| -0.5 * x[0].ln() - x[0]);
    assert!(matches!(map_estimate(&spike), Err(Error::NoMode { .. })));
    assert!(map_estimate(&density(Parameters::new().integer("k", 0, 9), |_| 0.0)).is_err());
}

#[test]
fn a_climb_does_not_rest_on_the_plateau_beside_a_bound() {
    let bump = density(Parameters::new().positive("x"), |x| x[0].powi(2) - 0.5 * x[0].powi(4));
    assert_abs_diff_eq!(
        chain_of([[1e-12, 2e-12, 5e-12]]).map_estimate(&bump).unwrap()["x"],
        1.0,
        epsilon = 1e-6
    );
}

#[test]
fn least_absolute_deviations_pass_through_as_many_points_as_they_have_coefficients() {
    for seed in 0..5 {
        let x = Vec::from_iter(normals(4000, seed).chunks(20).map(<[f64]>::to_vec));
        let y = Vec::from_iter(
            x.iter().zip(normals(200, seed + 10)).map(|(x, noise)| x[0] - x[1] + noise),
        );
        let model = Model::build(|m| {
            let fit = m.derived("fit", m.data(&x).dot(m.params("b", 20, flat())));
            m.observe("y", &y, laplace(fit, m.param("scale", half_flat())));
        })
        .unwrap();
        let map = sample(&model).seed(seed).draws(100).run().unwrap().map_estimate(&model).unwrap();
        let residuals = Vec::from_iter(
            y.iter().enumerate().map(|(k, y)| (y - map[&*format!("fit[{k}]")]).abs()),
        );
        assert_eq!(residuals.iter().filter(|&&residual| residual < 1e-6).count(), 20);
        assert_abs_diff_eq!(map["scale"], residuals.iter().sum::<f64>() / 200.0, epsilon = 1e-5);
    }
}

#[test]
fn many_parameters_take_few_evaluations_and_all_their_bounds_are_named() {
    const COUNT: usize = 8000;
    let calls = std::sync::atomic::AtomicUsize::new(0);
    // Every other one peaks at 0.
    let target = density_with_gradient(
        Parameters::new().vector("x", COUNT, Constraint::Positive),
        |x, gradient| {
            calls.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
            let power = |k: usize| (k % 2) as f64;
            (0..COUNT).for_each(|k| gradient[k] = power(k) / x[k] - 1.0);
            (0..COUNT).map(|k| power(k) * x[k].ln() - x[k]).sum()
        },
    );
    let map = map_estimate(&target).unwrap();
    assert_eq!(map.on_boundary, Vec::from_iter((0..COUNT).step_by(2).map(|k| format!("x[{k}]"))));
    assert!(calls.load(std::sync::atomic::Ordering::Relaxed) < COUNT);
}

#[test]
fn each_of_many_labels_takes_its_best_value() {
    let y = Vec::from_iter(normals(300, 1).iter().map(|x| 2.0 + 2.0 * x));
    let model = Model::build(|m| {
        m.observe(
            "y",
            &y,
            normal(m.param("shift", normal(4.0, 1.0)) * m.params("z", 300, bernoulli(0.5)), 1.0),
        )
    })
    .unwrap();
    let map = sample(&model).seed(1).draws(100).run().unwrap().map_estimate(&model).unwrap();
    assert!(
        y.iter()
            .enumerate()
            .all(|(k, y)| map[&*format!("z[{k}]")] == f64::from(*y > 0.5 * map["shift"]))
    );
}

/// Passes on a model's `derive`, and its `derived` only if it `has_names`.
#[derive(Clone)]
struct Wrapper {
    model: Model,
    has_names: bool,
}

impl LogDensity for Wrapper {
    fn parameters(&self) -> &Parameters {
        self.model.parameters()
    }
    fn log_density(&mut self, values: &[f64]) -> Evaluation {
        self.model.log_density(values)
    }
    fn derived(&self) -> Schema {
        if self.has_names { self.model.derived() } else { Schema::default() }
    }
    fn derive(&mut self, values: &[f64], derived: &mut [f64]) {
        self.model.derive(values, derived);
    }
}

#[test]
fn a_wrapper_gets_the_derived_quantities_that_it_declares() {
    let model = Model::build(|m| _ = m.derived("twice", 2.0 * m.param("x", normal(3.0, 1.0))));
    let named = Wrapper { model: model.unwrap(), has_names: true };
    let chain = chain_of([[2.0, 4.5]]);
    assert_abs_diff_eq!(chain.map_estimate(&named).unwrap()["twice"], 6.0, epsilon = 1e-5);

    let unnamed = Wrapper { has_names: false, ..named };
    assert_eq!(chain.map_estimate(&unnamed).unwrap().values.values().len(), 1);
    assert_eq!(approximate(&unnamed, 1000, 1).unwrap().eap().values().len(), 1);
}
