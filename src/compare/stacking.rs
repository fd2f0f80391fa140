//! The weights with which a mixture of models predicts best.
//!
//! Yao, Vehtari, Simpson and Gelman (2018), "Using stacking to average Bayesian predictive
//! distributions". With pᵢₖ the density of observation i under model k when it is left out, the
//! weights maximise the mean of ln Σₖ wₖ pᵢₖ.
//!
//! Subtracting Σₖ wₖ from that mean leaves only the constraint w ≥ 0, as the maximum then has a sum
//! of 1. It is found by a primal-dual interior point method, under which models that predict alike
//! share their weight equally.

use super::runs::{Repeated, paired};
use crate::math::matrix::Matrix;
use crate::math::vector::{add_scaled, dot, largest, sum};

/// The last value of the barrier. The mean score is then within about this, for each model, of its maximum.
const LEAST_BARRIER: f64 = 1e-10;
/// The barrier falls by this factor whenever the weights have come near its optimum.
const BARRIER_FACTOR: f64 = 0.1;
/// A step goes at most this share of the way to 0.
const STEP_SHARE: f64 = 0.99;
const MOST_STEPS: usize = 300;

/// The weight of each model, given its log density of each observation. NaN if they are not found.
pub(super) fn weights(models: &[Vec<Repeated<f64>>]) -> Vec<f64> {
    Densities::new(models).maximise().unwrap_or_else(|| vec![f64::NAN; models.len()])
}

struct Densities {
    /// A row for each run of like observations, and a column for each model. A row's largest is 1.
    rows: Matrix,
    /// Each row's share of the observations.
    shares: Vec<f64>,
}

impl Densities {
    fn new(models: &[Vec<Repeated<f64>>]) -> Self {
        let mut runs: Vec<Repeated<()>> = vec![((), usize::MAX)];
        for model in models {
            let cut = paired(runs, model.iter().copied());
            runs = Vec::from_iter(cut.into_iter().map(|(_, count)| ((), count)));
        }
        let mut rows = Matrix::zeros(runs.len(), models.len());
        for (column, model) in models.iter().enumerate() {
            let cut = paired(runs.iter().copied(), model.iter().copied());
            for (row, (((), term), _)) in rows.rows_mut().zip(cut) {
                row[column] = term;
            }
        }
        for row in rows.rows_mut() {
            let top = largest(row);
            for term in row {
                // The comparison keeps ∞ − ∞ out.
                *term = if *term == top { 1.0 } else { (*term - top).exp() };
            }
        }
        let total: f64 = runs.iter().map(|run| run.1 as f64).sum();
        Self { rows, shares: Vec::from_iter(runs.iter().map(|run| run.1 as f64 / total)) }
    }

    /// The gradient of the mean log density of the mixture, and its negative Hessian.
    fn derivatives(&self, weights: &[f64]) -> (Vec<f64>, Matrix) {
        let mut gradient = vec![0.0; weights.len()];
        let mut scaled = self.rows.clone();
        for (row, share) in scaled.rows_mut().zip(&self.shares) {
            let mixed = dot(row, weights);
            add_scaled(&mut gradient, share / mixed, row);
            let factor = share.sqrt() / mixed;
            for density in row {
                *density *= factor;
            }
        }
        (gradient, Matrix::product(scaled.t(), scaled.view()))
    }

    fn maximise(&self) -> Option<Vec<f64>> {
        let count = self.rows.row(0).len();
        let mut weights = vec![1.0 / count as f64; count];
        // The multipliers of the constraints: by how much each model's slope falls short of 1.
        let mut slacks = vec![1.0; count];
        let mut barrier = BARRIER_FACTOR / count as f64;
        for _ in 0..MOST_STEPS {
            let (gradient, mut curvature) = self.derivatives(&weights);
            // At the barrier's optimum each weight times its shortfall is the barrier.
            let is_centred = (0..count)
                .all(|k| (weights[k] * (1.0 - gradient[k]) - barrier).abs() <= 0.9 * barrier);
            if is_centred && barrier <= LEAST_BARRIER {
                let total = sum(&weights);
                return Some(Vec::from_iter(weights.iter().map(|weight| weight / total)));
            }
            if is_centred {
                barrier *= BARRIER_FACTOR;
            }

            for (k, row) in curvature.rows_mut().enumerate() {
                row[k] += slacks[k] / weights[k];
            }
            let slopes =
                Matrix::from_fn(1, count, &|_, k| gradient[k] - 1.0 + barrier / weights[k]);
            let step = curvature.solve(slopes)?;
            let slack_step = Vec::from_iter(
                (0..count)
                    .map(|k| (barrier - slacks[k] * (weights[k] + step[(0, k)])) / weights[k]),
            );
            advance(&mut weights, &step);
            advance(&mut slacks, &slack_step);
        }
        None
    }
}

/// Takes as much of a step as keeps all values positive.
fn advance(values: &mut [f64], step: &[f64]) {
    let mut length: f64 = 1.0;
    for (value, change) in values.iter().zip(step) {
        if *change < 0.0 {
            length = length.min(-STEP_SHARE * value / change);
        }
    }
    add_scaled(values, length, step);
}
