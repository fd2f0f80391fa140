//! The MAP estimate of a hierarchy, against marginal densities that are worked out without the crate.

use std::f64::consts::PI;

use ergodic::chain::MapEstimate;
use ergodic::model::{Covariance, Expr};
use ergodic::prelude::*;
use libm::lgamma;
use nalgebra::{DMatrix, DVector};

use crate::{assert_refused, normals, uniforms};

/// Five of the standard errors that the estimate aims for, in posterior standard deviations.
const TOLERANCE: f64 = 0.25;

/// Climbs `exact` by Newton's method from the estimate, and requires that to be near its peak.
#[track_caller]
fn assert_at_peak(map: &MapEstimate, names: &[&str], exact: &dyn Fn(&[f64]) -> f64) {
    const STEP: f64 = 1e-3;
    let size = names.len();
    let estimate = DVector::from_fn(size, |k, _| map[names[k]]);
    let mut peak = estimate.clone();
    for _ in 0..20 {
        let at = |moves: &[(usize, f64)]| {
            let mut point = peak.clone();
            for &(k, steps) in moves {
                point[k] += steps * STEP;
            }
            exact(point.as_slice())
        };
        let slope = DVector::from_fn(size, |k, _| (at(&[(k, 1.0)]) - at(&[(k, -1.0)])) / 2.0);
        let curvature = DMatrix::from_fn(size, size, |i, j| {
            let corner = |a: f64, b: f64| at(&[(i, a), (j, b)]);
            corner(0.5, -0.5) + corner(-0.5, 0.5) - corner(0.5, 0.5) - corner(-0.5, -0.5)
        });
        let covariance = curvature.cholesky().expect("the estimate is near no peak").inverse();
        let step = &covariance * &slope;
        peak += STEP * &step;
        if step.dot(&slope) < 1e-2 {
            for (k, name) in names.iter().enumerate() {
                let error = (estimate[k] - peak[k]) / (STEP * covariance[(k, k)].sqrt());
                assert!(error.abs() < TOLERANCE, "`{name}` is {error:.2} sd from {}", peak[k]);
            }
            return;
        }
    }
    panic!("the exact marginal density has no peak near {map}");
}

/// The nodes and weights of the trapezoid rule for a standard normal, with this spacing.
fn nodes(spacing: f64) -> Vec<(f64, f64)> {
    let reach = (6.0 / spacing) as i32;
    let node = |z: f64| (z, spacing * (-0.5 * z * z).exp() / (2.0 * PI).sqrt());
    (-reach..=reach).map(|k| node(spacing * f64::from(k))).collect()
}

fn normal_mean(spacing: f64, function: impl Fn(f64) -> f64) -> f64 {
    nodes(spacing).into_iter().map(|(z, weight)| weight * function(z)).sum()
}

fn log_sum(terms: &[f64]) -> f64 {
    let top = terms.iter().copied().fold(f64::MIN, f64::max);
    top + terms.iter().map(|term| (term - top).exp()).sum::<f64>().ln()
}

/// The probability of an outcome with these log odds.
fn chance(outcome: bool, log_odds: f64) -> f64 {
    1.0 / (1.0 + if outcome { -log_odds } else { log_odds }.exp())
}

/// Outcomes with these log odds.
fn outcomes(log_odds: &[f64]) -> Vec<bool> {
    log_odds.iter().zip(uniforms(log_odds.len())).map(|(&x, u)| u < chance(true, x)).collect()
}

/// Each distinct run of `width` outcomes, and how often it occurs.
fn patterns(y: &[bool], width: usize) -> Vec<(&[bool], f64)> {
    let mut runs = Vec::from_iter(y.chunks(width));
    runs.sort();
    runs.chunk_by(|a, b| a == b).map(|same| (same[0], same.len() as f64)).collect()
}

#[test]
fn binary_pairs() {
    let y = [[false; 2].repeat(1000), [false, true].repeat(400), [true; 2].repeat(600)].concat();
    let pair = Vec::from_iter((0..4000).map(|k| k / 2));
    let counts = patterns(&y, 2);
    let joint = |mu: f64, tau: f64| {
        let each = counts.iter().map(|(y, count)| {
            let both = |z: f64| chance(y[0], mu + tau * z) * chance(y[1], mu + tau * z);
            count * normal_mean(0.15, both).ln()
        });
        each.sum::<f64>() - 0.5 * (mu / 2.5).powi(2) - 0.5 * (tau / 3.0).powi(2)
    };
    let model = Model::build(|m| {
        let (mu, tau) = (m.param("mu", normal(0.0, 2.5)), m.param("tau", half_normal(3.0)));
        m.observe("y", &y, bernoulli_logit(m.params("logit", 2000, normal(mu, tau)).gather(&pair)));
    });
    let map = map_estimate(&model.unwrap()).unwrap();
    assert_at_peak(&map, &["tau"], &|t| {
        log_sum(&Vec::from_iter((0..40).map(|k| joint(-0.05 * f64::from(k), t[0]))))
    });
    assert_at_peak(&map, &["mu"], &|mu| joint(mu[0], map["tau"]));
}

#[test]
fn beta_shares() {
    let ln_beta = |a: f64, b: f64| lgamma(a) + lgamma(b) - lgamma(a + b);
    for copies in [1, 20] {
        let y = [0.0, 0.0, 1.0, 0.0, 2.0, 5.0, 1.0, 0.0, 3.0, 0.0, 1.0, 4.0].repeat(copies);
        let model = Model::build(|m| {
            let [a, b] = ["a", "b"].map(|name| m.param(name, exponential(0.2)));
            m.observe("y", &y, binomial(6, m.params("share", y.len(), beta(a, b))));
        });
        let map = map_estimate(&model.unwrap()).unwrap();
        assert_at_peak(&map, &["a", "b"], &|t| {
            let each = y.iter().map(|y| ln_beta(t[0] + y, t[1] + 6.0 - y) - ln_beta(t[0], t[1]));
            each.sum::<f64>() - 0.2 * (t[0] + t[1])
        });
        assert_eq!(map.integrated_out, ["share"]);
    }
}

#[test]
fn gamma_rates() {
    let y = [0.0, 0.0, 1.0, 0.0, 7.0, 2.0, 0.0, 0.0, 3.0, 12.0].repeat(15);
    for is_centred in [true, false] {
        let model = Model::build(|m| {
            let [shape, mean] = ["shape", "mean"].map(|name| m.param(name, exponential(0.1)));
            let rates = if is_centred {
                m.params("rate", y.len(), gamma(shape, shape / mean))
            } else {
                mean * m.params("frailty", y.len(), gamma(shape, shape))
            };
            m.observe("y", &y, poisson(rates));
        });
        assert_at_peak(&map_estimate(&model.unwrap()).unwrap(), &["shape", "mean"], &|t| {
            let (shape, rate) = (t[0], t[0] / t[1]);
            let each = y.iter().map(|y| {
                lgamma(shape + y) - lgamma(shape) + shape * rate.ln() - (shape + y) * rate.ln_1p()
            });
            each.sum::<f64>() - 0.1 * (t[0] + t[1])
        });
    }
}

#[test]
fn dirichlet_shares() {
    let y = [[4.0, 0.0, 0.0], [1.0, 2.0, 1.0], [0.0, 3.0, 1.0], [0.0, 0.0, 4.0]].repeat(15);
    let model = Model::build(|m| {
        let weight = m.param("weight", exponential(0.2));
        let shares = m.params("shares", y.len(), dirichlet(weight * [1.0; 3]));
        m.observe("y", &y, multinomial(4, shares));
    });
    assert_at_peak(&map_estimate(&model.unwrap()).unwrap(), &["weight"], &|t| {
        let cells: f64 = y.as_flattened().iter().map(|y| lgamma(t[0] + y) - lgamma(t[0])).sum();
        cells + 60.0 * (lgamma(3.0 * t[0]) - lgamma(3.0 * t[0] + 4.0)) - 0.2 * t[0]
    });
}

#[test]
fn small_counts() {
    let y = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 5.0];
    let model = Model::build(|m| {
        let effects = m.params("u", 1000, normal(0.0, m.param("tau", half_normal(2.0))));
        m.observe("y", y.repeat(100), poisson_log(effects - 1.5));
    });
    assert_at_peak(&map_estimate(&model.unwrap()).unwrap(), &["tau"], &|t| {
        let mass = |y: f64, log_rate: f64| (y * log_rate - log_rate.exp()).exp();
        let each = y.iter().map(|&y| normal_mean(0.05, |z| mass(y, t[0] * z - 1.5)).ln());
        100.0 * each.sum::<f64>() - t[0] * t[0] / 8.0
    });
}

#[test]
fn correlated_binary_slopes() {
    let x = [-1.0, -1.0, 0.0, 1.0, 1.0];
    let z = normals(600, 1);
    let line = |z: &[f64]| x.map(|x| 2.0 * z[0] + x * (0.7 * z[0] + 1.3 * z[1]));
    let y = outcomes(&Vec::from_iter(z.chunks(2).flat_map(line)));
    let group = Vec::from_iter((0..y.len()).map(|k| k / 5));
    let model = Model::build(|m| {
        let scales = m.params("scale", 2, half_normal(3.0));
        let factor = scales.diagonal().dot(m.param("l", lkj_cholesky(2, 1.0)));
        let b = m.params("b", 300, multivariate_normal_cholesky([0.0; 2], factor));
        let column =
            |k: usize| b.reshape(600).gather(Vec::from_iter(group.iter().map(|g| 2 * g + k)));
        m.observe("y", &y, bernoulli_logit(column(0) + column(1) * x.repeat(300)));
    });
    let counts = patterns(&y, 5);
    let names = ["scale[0]", "scale[1]", "l[1,0]"];
    assert_at_peak(&map_estimate(&model.unwrap()).unwrap(), &names, &|t| {
        let mut masses = vec![0.0; counts.len()];
        for (first, weight) in nodes(0.4) {
            for (second, other) in nodes(0.4) {
                let slope = t[1] * (t[2] * first + (1.0 - t[2] * t[2]).sqrt() * second);
                let chances = x.map(|x| chance(true, t[0] * first + slope * x));
                for (mass, (y, _)) in masses.iter_mut().zip(&counts) {
                    let each = y.iter().zip(chances).map(|(&y, p)| if y { p } else { 1.0 - p });
                    *mass += weight * other * each.product::<f64>();
                }
            }
        }
        let each = masses.iter().zip(&counts).map(|(mass, (_, count))| count * mass.ln());
        each.sum::<f64>() - (t[0] * t[0] + t[1] * t[1]) / 18.0
    });
}

#[test]
fn crossed_binary_factors() {
    // Each panel crosses three subjects with two items, so that the exact integral is within reach.
    let subject = Vec::from_iter((0..900).map(|k| k / 2));
    let item = Vec::from_iter((0..900).map(|k| k / 6 * 2 + k % 2));
    let (a, b) = (normals(450, 1), normals(300, 2));
    let y = outcomes(&Vec::from_iter((0..900).map(|k| 2.0 * a[subject[k]] + 1.5 * b[item[k]])));
    let model = Model::build(|m| {
        let a = m.params("a", 450, normal(0.0, m.param("subjects", half_normal(3.0))));
        let b = m.param("items", half_normal(3.0)) * m.params("b", 300, normal(0.0, 1.0));
        m.observe("y", &y, bernoulli_logit(a.gather(&subject) + b.gather(&item)));
    });
    let counts = patterns(&y, 6);
    assert_at_peak(&map_estimate(&model.unwrap()).unwrap(), &["subjects", "items"], &|t| {
        let mut masses = vec![0.0; counts.len()];
        for (first, weight) in nodes(0.5) {
            for (second, other) in nodes(0.5) {
                let pair = |y: [bool; 2]| {
                    normal_mean(0.4, |z| {
                        chance(y[0], t[0] * z + t[1] * first)
                            * chance(y[1], t[0] * z + t[1] * second)
                    })
                };
                let pairs = [false, true].map(|one| [false, true].map(|two| pair([one, two])));
                for (mass, (y, _)) in masses.iter_mut().zip(&counts) {
                    let each = y.chunks(2).map(|y| pairs[usize::from(y[0])][usize::from(y[1])]);
                    *mass += weight * other * each.product::<f64>();
                }
            }
        }
        let each = masses.iter().zip(&counts).map(|(mass, (_, count))| count * mass.ln());
        each.sum::<f64>() - (t[0] * t[0] + t[1] * t[1]) / 18.0
    });
}

/// The log likelihood of a series whose state starts as standard normal, by a filter on a grid.
fn filtered(len: usize, persistence: f64, step: f64, mass: impl Fn(usize, f64) -> f64) -> f64 {
    let grid = Vec::from_iter((-60..=60).map(|k| 0.3 * f64::from(k)));
    let moves = DMatrix::from_fn(grid.len(), grid.len(), |to, from| {
        (-0.5 * ((grid[to] - persistence * grid[from]) / step).powi(2)).exp() / step
    });
    let mut belief = DVector::from_fn(grid.len(), |k, _| (-0.5 * grid[k] * grid[k]).exp());
    let mut total = 0.0;
    for time in 0..len {
        if time > 0 {
            belief = &moves * belief;
        }
        belief.component_mul_assign(&DVector::from_fn(grid.len(), |k, _| mass(time, grid[k])));
        total += belief.sum().ln();
        belief /= belief.sum();
    }
    total
}

#[test]
fn a_binary_walk() {
    let y = outcomes(&Vec::from_iter((0..300).map(|k| 3.0 * (f64::from(k) / 6.0).sin())));
    for is_centred in [true, false] {
        let model = Model::build(|m| {
            let step = m.param("step", half_normal(1.0));
            let walk = if is_centred {
                m.param("walk", gaussian_walk(300, normal(0.0, 1.0), step))
            } else {
                let first = m.params("first", 1, normal(0.0, 1.0));
                m.concat(&[first, step * m.params("z", 299, normal(0.0, 1.0))]).cumulative_sum()
            };
            m.observe("y", &y, bernoulli_logit(walk));
        });
        assert_at_peak(&map_estimate(&model.unwrap()).unwrap(), &["step"], &|t| {
            filtered(300, 1.0, t[0], |time, x| chance(y[time], x)) - 0.5 * t[0] * t[0]
        });
    }
}

#[test]
fn a_wandering_variance() {
    let noise = normals(200, 1);
    let y = Vec::from_iter((0..200).map(|k| (1.5 * (k as f64 / 5.0).sin()).exp() * noise[k]));
    let model = Model::build(|m| {
        let step = m.param("step", half_normal(1.0));
        let log_variance = m.param("h", gaussian_walk(200, normal(0.0, 1.0), step));
        m.observe("y", &y, normal(m.param("mean", normal(0.0, 1.0)), (0.5 * log_variance).exp()));
    });
    assert_at_peak(&map_estimate(&model.unwrap()).unwrap(), &["step"], &|t| {
        let given = |mean: f64| {
            let mass = |k: usize, h: f64| (-0.5 * (h + (y[k] - mean).powi(2) * (-h).exp())).exp();
            filtered(200, 1.0, t[0], mass) - 0.5 * mean * mean
        };
        log_sum(&Vec::from_iter((-5..=5).map(|k| given(0.04 * f64::from(k))))) - 0.5 * t[0] * t[0]
    });
}

#[test]
fn effects_that_are_not_normal() {
    let y = Vec::from_iter(normals(100, 1).iter().zip(normals(100, 2)).map(|(a, b)| a.powi(3) + b));
    // The log density of a unit effect, up to a constant.
    let families: [fn(f64) -> f64; 3] =
        [|x| -2.0 * (x * x / 3.0).ln_1p(), |x| -(x * x).ln_1p(), |x| -x.abs()];
    for (family, unit) in families.into_iter().enumerate() {
        let model = Model::build(|m| {
            let tau = m.param("tau", half_normal(3.0));
            let prior = match family {
                0 => student_t(3.0, 0.0, tau),
                1 => cauchy(0.0, tau),
                _ => laplace(0.0, tau),
            };
            m.observe("y", &y, normal(m.params("u", 100, prior), 1.0));
        });
        assert_at_peak(&map_estimate(&model.unwrap()).unwrap(), &["tau"], &|t| {
            let mass = |y: f64| normal_mean(0.02, |z| unit((y - z) / t[0]).exp() / t[0]);
            y.iter().map(|&y| mass(y).ln()).sum::<f64>() - t[0] * t[0] / 18.0
        });
    }
}

#[test]
fn a_curve_with_two_effects_in_each_group() {
    let times = [0.0, 1.0, 2.0];
    let (z, noise) = (normals(80, 1), normals(120, 2));
    let curve = |height: f64, decay: f64, time: f64| (3.0 + height) * (-decay.exp() * time).exp();
    let value = |k: usize| curve(z[k / 3], 0.7 * z[40 + k / 3], times[k % 3]) + 0.3 * noise[k];
    let y = Vec::from_iter((0..120).map(value));
    let group = Vec::from_iter((0..120).map(|k| k / 3));
    let model = Model::build(|m| {
        let height = m.params("height", 40, normal(3.0, 1.0));
        let decay = m.params("decay", 40, normal(0.0, m.param("tau", half_normal(1.0))));
        let fall: Expr = (-decay.exp().gather(&group) * times.repeat(40)).exp();
        m.observe("y", &y, normal(height.gather(&group) * fall, 0.3));
    });
    assert_at_peak(&map_estimate(&model.unwrap()).unwrap(), &["tau"], &|t| {
        let mass = |y: &[f64], height: f64, decay: f64| {
            let gaps = y.iter().zip(times).map(|(y, time)| (y - curve(height, decay, time)) / 0.3);
            (-0.5 * gaps.map(|gap| gap * gap).sum::<f64>()).exp()
        };
        let group = |y: &[f64]| normal_mean(0.2, |a| normal_mean(0.15, |b| mass(y, a, t[0] * b)));
        y.chunks(3).map(|y| group(y).ln()).sum::<f64>() - 0.5 * t[0] * t[0]
    });
}

#[test]
fn groups_that_do_not_differ_have_a_scale_on_its_bound() {
    let group = Vec::from_iter((0..200).map(|k| k / 4));
    for is_centred in [true, false] {
        let model = Model::build(|m| {
            let (mu, tau) = (m.param("mu", normal(0.0, 2.0)), m.param("tau", half_normal(1.0)));
            let logits = if is_centred {
                m.params("logit", 50, normal(mu, tau))
            } else {
                mu + tau * m.params("z", 50, normal(0.0, 1.0))
            };
            m.observe("y", [0, 0, 1, 0].repeat(50), bernoulli_logit(logits.gather(&group)));
        });
        let map = map_estimate(&model.unwrap()).unwrap();
        assert!(map["tau"] < 1e-3 && map.on_boundary == ["tau"], "{map}");
    }
}

#[test]
fn a_scale_on_its_bound_is_found_through_the_rounding_of_centred_effects() {
    for groups in [5, 40, 300] {
        for seed in 0..4 {
            // The groups' means vary half as much as the noise alone would make them.
            let y = Vec::from_iter(normals(groups, seed).iter().map(|x| 7.0 + 0.5 * x));
            let model = Model::build(|m| {
                let (mu, tau) = (m.param("mu", flat()), m.param("tau", half_normal(1.0)));
                m.observe("y", &y, normal(m.params("theta", groups, normal(mu, tau)), 1.0));
            });
            let map = map_estimate(&model.unwrap()).unwrap();
            assert!(map["tau"] < 1e-2 && map.on_boundary == ["tau"], "{groups}, {seed}");
        }
    }
}

#[test]
fn a_marginal_density_with_no_peak_is_an_error() {
    // Each pair agrees, so a larger scale always fits better.
    let pair = Vec::from_iter((0..16).map(|k| k / 2));
    let rising = Model::build(|m| {
        let logits = m.params("u", 8, normal(0.0, m.param("tau", half_flat())));
        m.observe("y", [0, 0, 1, 1].repeat(4), bernoulli_logit(logits.gather(&pair)));
    });
    assert_refused(map_estimate(&rising.unwrap()), "a hierarchy");

    let spike = Model::build(|m| {
        let log_rates = m.params("u", 8, normal(0.0, m.param("tau", gamma(0.5, 1.0))));
        m.observe("y", [1; 8], poisson_log(log_rates));
    });
    assert_refused(map_estimate(&spike.unwrap()), "rises without limit");
}

#[test]
fn noise_with_a_kink() {
    let (effects, noise) = (normals(60, 1), normals(180, 2));
    let y = Vec::from_iter((0..180).map(|k| effects[k / 3] + noise[k]));
    let group = Vec::from_iter((0..180).map(|k| k / 3));
    let model = Model::build(|m| {
        let [tau, noise] = ["tau", "noise"].map(|name| m.param(name, half_normal(2.0)));
        m.observe("y", &y, laplace(m.params("u", 60, normal(0.0, tau)).gather(&group), noise));
    });
    assert_at_peak(&map_estimate(&model.unwrap()).unwrap(), &["tau", "noise"], &|t| {
        // The grid stays with the kinks as the scale changes.
        let group = |y: &[f64]| {
            let at = |u: f64| {
                let gaps: f64 = y.iter().map(|y| (y - u).abs()).sum();
                -gaps / t[1] - 0.5 * (u / t[0]).powi(2)
            };
            log_sum(&Vec::from_iter((-300..300).map(|k| at(0.02 * f64::from(k)))))
        };
        let constants = 60.0 * t[0].ln() + 180.0 * t[1].ln();
        y.chunks(3).map(group).sum::<f64>() - constants - (t[0] * t[0] + t[1] * t[1]) / 8.0
    });
}

#[test]
fn a_hilbert_process_on_many_rows() {
    let x = Vec::from_iter((0..10_000).map(|k| f64::from(k) / 1000.0));
    let y = Vec::from_iter(x.iter().zip(normals(10_000, 1)).map(|(x, noise)| x.sin() + noise));
    let model = Model::build(|m| {
        let [scale, length] = ["scale", "length"].map(|name| m.param(name, gamma(3.0, 2.0)));
        let kernel = Covariance::squared_exponential(scale, length);
        m.observe("y", &y, normal(m.hilbert_process("f", &kernel, &x, &[(-5.0, 15.0)], 20), 1.0));
    });
    let frequency = |k: usize| PI * (k + 1) as f64 / 20.0;
    let basis =
        DMatrix::from_fn(10_000, 20, |i, k| (frequency(k) * (x[i] + 5.0)).sin() / 10_f64.sqrt());
    let (gram, sums) = (basis.tr_mul(&basis), basis.tr_mul(&DVector::from_vec(y)));
    assert_at_peak(&map_estimate(&model.unwrap()).unwrap(), &["scale", "length"], &|t| {
        let spread = DMatrix::from_diagonal(&DVector::from_fn(20, |k, _| {
            t[0] * (t[1] * (2.0 * PI).sqrt() * (-0.5 * (t[1] * frequency(k)).powi(2)).exp()).sqrt()
        }));
        let precision = (&spread * &gram * &spread + DMatrix::identity(20, 20)).cholesky().unwrap();
        let pull = &spread * &sums;
        let prior: f64 = t.iter().map(|t| 2.0 * t.ln() - 2.0 * t).sum();
        0.5 * (pull.dot(&precision.solve(&pull)) - precision.ln_determinant()) + prior
    });
}
