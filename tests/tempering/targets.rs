//! Targets whose weights and evidence are known.

use std::f64::consts::TAU;

use ergodic::prelude::*;

pub const WEIGHTS: [f64; 3] = [0.2, 0.3, 0.5];
/// The lightest mode is the narrowest, and so the highest.
const WIDTHS: [f64; 3] = [0.1, 0.15, 0.2];

/// An element of the centre of one of the [`three_modes`].
pub fn centre(mode: usize, element: usize) -> f64 {
    [-6.0, 0.0, 6.0][(mode + element) % 3]
}

/// The one of the [`three_modes`] that a draw is in.
pub fn mode_of(x: &[f64]) -> usize {
    usize::from(x[0] > -3.0) + usize::from(x[0] > 3.0)
}

/// A normalised mixture of three narrow normals, far apart in a box.
pub fn three_modes(dimension: usize) -> impl LogDensity + Clone + Send + Sync {
    let parameters = Parameters::new().vector("x", dimension, Constraint::Interval(-10.0, 10.0));
    let heights =
        [0, 1, 2].map(|k| WEIGHTS[k].ln() - dimension as f64 * (WIDTHS[k] * TAU.sqrt()).ln());
    density_with_gradient(parameters, move |x, gradient| {
        let terms = [0, 1, 2].map(|k| {
            let squares = x.iter().enumerate().map(|(i, x)| (x - centre(k, i)).powi(2));
            heights[k] - 0.5 * squares.sum::<f64>() / WIDTHS[k].powi(2)
        });
        let largest = terms.into_iter().fold(f64::NEG_INFINITY, f64::max);
        let shares =
            terms.map(|term| if term < largest - 40.0 { 0.0 } else { (term - largest).exp() });
        let total: f64 = shares.iter().sum();
        for k in (0..3).filter(|&k| shares[k] > 0.0) {
            let pull = shares[k] / total / WIDTHS[k].powi(2);
            gradient
                .iter_mut()
                .zip(x)
                .enumerate()
                .for_each(|(i, (g, x))| *g += pull * (centre(k, i) - x));
        }
        largest + total.ln()
    })
}

/// Normal means with a normal prior, each seen once, and the log evidence.
pub fn normal_means(count: usize, prior_sd: f64, noise_sd: f64) -> (Model, f64) {
    let y: Vec<f64> = (0..count).map(|i| 2.0 * (1.0 + i as f64).sin()).collect();
    let model = Model::build(|m| {
        let means = m.params("mean", count, normal(0.0, prior_sd));
        m.observe("y", &y, normal(means, noise_sd));
    });
    let variance = prior_sd.powi(2) + noise_sd.powi(2);
    (model.unwrap(), y.iter().map(|y| -0.5 * (y * y / variance + (TAU * variance).ln())).sum())
}

/// Normal data with a gamma prior on their precision, and the log evidence.
pub fn normal_precision(shape: f64, rate: f64) -> (Model, f64) {
    let y = [0.6, -1.9, 0.3, 2.4, -0.8];
    let model = Model::build(|m| {
        let precision = m.param("precision", gamma(shape, rate));
        m.observe("y", y, normal(0.0, 1.0 / precision.sqrt()));
    });
    let constant = |shape: f64, rate: f64| shape * rate.ln() - libm::lgamma(shape);
    let squares: f64 = y.iter().map(|y| y * y).sum();
    let after = constant(shape + 2.5, rate + 0.5 * squares);
    (model.unwrap(), constant(shape, rate) - after - 2.5 * TAU.ln())
}

/// A regression on correlated columns, with the conjugate prior on its coefficients and its
/// variance, and the log evidence.
pub fn regression(columns: usize, count: usize) -> (Model, f64) {
    let entry =
        |i: usize, j: usize| ((i * i + 3 * i * j + j * j * j) as f64).sin() + (i as f64).cos();
    let rows: Vec<Vec<f64>> =
        (0..count).map(|i| (0..columns).map(|j| entry(i, j)).collect()).collect();
    let y: Vec<f64> =
        rows.iter().zip(0..).map(|(x, i)| x[0] - x[1] + f64::from(7 * i).sin()).collect();
    let (shape, rate, spread) = (3.0, 2.0, 0.3);
    let model = Model::build(|m| {
        let sigma = m.param("variance", inverse_gamma(shape, rate)).sqrt();
        let z = m.params("z", columns, normal(0.0, spread));
        m.observe("y", &y, normal(sigma * m.matrix(&rows).dot(z), sigma));
    });
    // The data are multivariate t, with the scale matrix I + spread² X Xᵀ.
    let x = nalgebra::DMatrix::from_fn(count, columns, |i, j| spread * rows[i][j]);
    let scale =
        (&x * x.transpose() + nalgebra::DMatrix::identity(count, count)).cholesky().unwrap();
    let (y, half) = (nalgebra::DVector::from_vec(y), 0.5 * count as f64);
    let constant = |shape: f64, rate: f64| shape * rate.ln() - libm::lgamma(shape);
    let after = constant(shape + half, rate + 0.5 * y.dot(&scale.solve(&y)));
    (model.unwrap(), constant(shape, rate) - after - half * TAU.ln() - 0.5 * scale.ln_determinant())
}
