//! Learning a metric from draws alone, for samplers that have no gradient.

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use super::window::{Window, row_products};
use crate::sampler::whitening::Whitening;
use crate::sampler::{Metric, Warmup};

/// Above this dimension only scales are learnt.
const LARGEST_DENSE: usize = 200;
/// Automatic warm-up ends after at least the first and at most the second number of windows.
const WINDOWS: (u32, u32) = (4, 9);
const FEWEST_DRAWS: usize = 12;

/// Fits the metric to windows of doubling length, then leaves some transitions to tune the step.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CovarianceLearner {
    window: Window,
    correlations: bool,
    window_length: usize,
    seen: usize,
    windows: u32,
    /// The iteration at which warm-up ends, once the metric is final.
    end: Option<usize>,
}

impl CovarianceLearner {
    pub fn new(metric: &Metric, dimension: usize, first_window: usize) -> Self {
        let correlations = *metric == Metric::Learnt && (2..=LARGEST_DENSE).contains(&dimension);
        let capacity = if correlations { 512.max(16 * dimension) } else { 256 };
        Self {
            window: Window::new(dimension, capacity),
            correlations,
            window_length: first_window,
            seen: 0,
            windows: 0,
            end: (!metric.is_learnt()).then_some(Warmup::DEFAULT_LENGTH),
        }
    }

    /// Takes in a draw. At the end of a window it improves `whitening` and returns true.
    pub fn observe(&mut self, position: &[f64], whitening: &mut Whitening, warmup: Warmup) -> bool {
        if self.end.is_some() {
            return false;
        }
        self.window.offer(&[position]);
        self.seen += 1;
        let done = warmup.iteration + 1;
        let left = warmup.length.map(|length| (length - length / 5).saturating_sub(done));
        // A window runs on to the end if the next would not fit.
        let full = self.seen >= self.window_length;
        if left != Some(0) && !(full && left.is_none_or(|left| left >= 2 * self.window_length)) {
            return false;
        }
        let fitted = self.fit(whitening);
        let settled = fitted.as_ref().is_some_and(|&(_, change)| change < 2.0);
        self.windows += 1;
        let enough = self.windows >= if settled { WINDOWS.0 } else { WINDOWS.1 };
        if left.map_or(enough, |left| left == 0) {
            self.end = Some(done + (self.seen / 4).min(Warmup::DEFAULT_LENGTH / 2));
        }
        (self.seen, self.window_length) = (0, 2 * self.window_length);
        self.window.release();
        fitted.map(|(fitted, _)| *whitening = fitted).is_some()
    }

    /// Whether this transition is the last of warm-up.
    pub fn is_over(&self, warmup: Warmup) -> bool {
        warmup.length.or(self.end).is_some_and(|end| warmup.iteration + 1 >= end)
    }

    /// The new metric, and the largest factor by which it changes a scale.
    ///
    /// The covariance is measured in the old metric and shrunk towards it by as much as the two
    /// halves of the window disagree, so a window with few effective draws does no harm.
    fn fit(&self, old: &Whitening) -> Option<(Whitening, f64)> {
        let (dimension, count) = (old.dimension, self.window.len());
        if count < FEWEST_DRAWS {
            return None;
        }
        let (mut draws, _) = self.window.centred(0, dimension);
        draws.as_mut_slice().chunks_exact_mut(dimension).for_each(|draw| old.whiten(draw));
        let halves = [0, count / 2].map(|start| {
            let mut half = draws.columns(start, count / 2).into_owned();
            let mean = half.column_mean();
            half.column_iter_mut().for_each(|mut column| column -= &mean);
            half
        });
        let parts = [&draws, &halves[0], &halves[1]];
        let [log_scales, early, late] = parts.map(|part| {
            DVector::from_vec(row_products(part, part))
                .map(|s| 0.5 * (s / part.ncols() as f64).ln())
        });
        let common = log_scales.mean();
        let spread = log_scales.add_scalar(-common);
        let disagreement = &early - &late;
        let weight = trust(
            spread.norm_squared(),
            disagreement.add_scalar(-disagreement.mean()).norm_squared(),
        );
        let factors = spread.map(|own| (common + weight * own).exp());
        let mut change = factors.max().max(factors.min().recip());
        if !(common.is_finite() && change.is_finite()) {
            return None;
        }
        let mut correlation = None;
        if self.correlations {
            let [whole, early, late] = parts.map(off_diagonal_correlation);
            let weight = trust(whole.norm_squared(), (early - late).norm_squared());
            if weight > 0.0 && whole.amax() > 0.2 {
                change = change.max((1.0 - weight * whole.amax()).sqrt().recip());
                correlation = Some(whole * weight.min(1.0 - 1e-6));
            }
        }
        if correlation.is_none() && old.is_diagonal() {
            let scales: Vec<f64> = factors.iter().zip(&*old.scales).map(|(f, s)| f * s).collect();
            return Some((Whitening::diagonal(&scales), change));
        }
        let mut correlation = correlation.unwrap_or_else(|| DMatrix::zeros(dimension, dimension));
        correlation.fill_diagonal(1.0);
        let root = old.matrix() * DMatrix::from_diagonal(&factors);
        Some((Whitening::from_covariance(&root * correlation * root.transpose())?, change))
    }
}

/// The share of an estimate's squared size that is signal, given the squared difference between
/// its two halves; 0 if that is too small to rely on.
fn trust(size: f64, disagreement: f64) -> f64 {
    let share = 1.0 - 0.25 * disagreement / size;
    if share > 0.3 { share } else { 0.0 }
}

fn off_diagonal_correlation(centred: &DMatrix<f64>) -> DMatrix<f64> {
    let covariance = centred * centred.transpose();
    let scales = covariance.diagonal().map(f64::sqrt);
    let mut correlation = covariance.component_div(&(&scales * scales.transpose()));
    correlation.fill_diagonal(0.0);
    correlation
}
