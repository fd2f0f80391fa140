//! Slow posteriors whose data are simulated, or small enough to state.

use ergodic::Generator;
use ergodic::prelude::*;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

fn normals(count: usize, seed: u64) -> Vec<f64> {
    Generator::seed_from_u64(seed).sample_iter(StandardNormal).take(count).collect()
}

fn build(define: impl FnOnce(&Builder)) -> Model {
    Model::build(define).expect("the model is sound")
}

/// The coaching effects of Rubin (1981).
pub fn centred_schools() -> Model {
    build(|m| {
        let effects = m.params(
            "theta",
            8,
            normal(m.param("mu", normal(0.0, 5.0)), m.param("tau", half_cauchy(5.0))),
        );
        m.observe(
            "y",
            [28, 8, -3, 7, -1, 1, 18, 12],
            normal(effects, [15, 10, 16, 11, 9, 11, 10, 18]),
        );
    })
}

/// Stochastic volatility, not centred, which is the spelling that suits NUTS.
pub fn volatility(steps: usize) -> Model {
    let mut level = 0.0;
    let y = Vec::from_iter(normals(steps, 1).iter().zip(normals(steps, 2)).map(|(step, noise)| {
        level = 0.95 * level + 0.25 * step;
        f64::exp(0.5 * (level - 1.0)) * noise
    }));
    build(|m| {
        let (mu, phi) = (m.param("mu", cauchy(0.0, 10.0)), m.param("phi", uniform(-1.0, 1.0)));
        let shocks = m.param("sigma", half_cauchy(5.0)) * m.params("z", steps, normal(0.0, 1.0));
        let mut levels = vec![shocks.at(0) / (1.0 - phi * phi).sqrt()];
        (1..steps).for_each(|t| levels.push(phi * levels[t - 1] + shocks.at(t)));
        m.observe("y", &y, normal(0.0, (0.5 * (mu + m.stack(&levels))).exp()));
    })
}

pub fn noisy_walk(steps: usize) -> Model {
    let mut level = 0.0;
    let y = Vec::from_iter(normals(steps, 1).iter().zip(normals(steps, 2)).map(|(step, noise)| {
        level += 0.1 * step;
        level + noise
    }));
    build(|m| {
        let level = m.param(
            "level",
            gaussian_walk(steps, normal(0.0, 5.0), m.param("step", half_normal(1.0))),
        );
        m.observe("y", &y, normal(level, m.param("sigma", half_normal(2.0))));
    })
}

/// Normal rows, each in one level of every factor. The levels of all but the first differ in size.
pub fn factors(rows: usize, levels: &[usize]) -> Model {
    let (rng, mut y) = (&mut Generator::seed_from_u64(3), normals(rows, 4));
    build(|m| {
        let mut fit = m.param("mean", normal(0.0, 5.0));
        for (k, &count) in levels.iter().enumerate() {
            let level = |_| (rng.random::<f64>().powi(1 + k as i32) * count as f64) as usize;
            let (groups, effects) =
                (Vec::from_iter((0..rows).map(level)), normals(count, 5 + k as u64));
            y.iter_mut().zip(&groups).for_each(|(y, &group)| *y += 0.4 * effects[group]);
            let spread = m.param(&format!("spread{k}"), half_normal(1.0));
            fit += m.params(&format!("effects{k}"), count, normal(0.0, spread)).gather(groups);
        }
        m.observe("y", &y, normal(fit, m.param("sigma", half_normal(2.0))));
    })
}

/// The marginal likelihood of a Gaussian process, in plain matrix operations.
pub fn gaussian_process(points: usize) -> Model {
    build(|m| {
        let x = m.data(Vec::from_iter((0..points).map(|k| 10.0 * k as f64 / points as f64)));
        let [height, length, noise] =
            ["height", "length", "noise"].map(|name| m.param(name, log_normal(0.0, 1.0)));
        let kernel = ((x.reshape((points, 1)) - x).square() * (-0.5 / length.square())).exp();
        let covariance =
            height.square() * kernel + noise.square() * m.data(vec![1.0; points]).diagonal();
        m.observe("y", x.sin(), multivariate_normal(vec![0.0; points], covariance));
    })
}
