//! How samplers without a gradient learn the target's shape.
//!
//! Slice sweeps find the bulk and the scale of any target in a few transitions. After each window
//! of them the directions are turned to fit the target: by its curvature where that is nearly
//! constant, and else by the correlations of the draws.

use serde::{Deserialize, Serialize};

use super::{SliceBasis, correlation, curvature};
use crate::geometry::{Gaussian, Window};
use crate::math::matrix::Matrix;
use crate::math::vector::add_scaled;
use crate::sampler::adapt::schedule::Schedule;
use crate::sampler::{Metric, Target, Warmup};
use crate::{Generator, Result, stats};

/// Above this dimension only scales are learnt.
const LARGEST_DENSE: usize = 200;
/// The sweeps of the first window. Once in the bulk, each is twice as long as the last.
const FIRST_WINDOW: usize = 24;
/// Draws show a shape well enough in a window this long, or of seven for each correlated dimension.
const LONG_WINDOW: usize = 192;
/// The slice warm-up ends with the window that passes this many sweeps.
const MOST_SWEEPS: usize = 5000;
/// A warm-up of set length learns for at least this many sweeps, if it has room. In a Gibbs
/// block the target keeps changing while the other blocks settle.
const LEAST_OF_SET_LENGTH: usize = 700;
/// One part in so many of such a warm-up is left to the sampler's own tuning.
const KEPT_BACK: usize = 5;
/// The points in the later half of a window at which the curvature is measured.
const CURVATURES: usize = 4;
/// Directions whose correlations have no larger condition number are not worth turning.
const ROUND: f64 = 1.5;

/// The first stage of warm-up, which fits a basis to the target.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SliceWarmup {
    correlations: bool,
    schedule: Schedule,
    /// What the present window has seen.
    log_densities: Vec<f64>,
    draws: Window,
    mean: Vec<f64>,
    curvatures: Vec<Matrix>,
    /// Whether the last window found nothing to change.
    was_settled: bool,
    /// The iteration at which the slice warm-up ended.
    end: Option<usize>,
}

impl SliceWarmup {
    /// A slice warm-up, which is over from the start if the metric is fixed.
    pub fn new(metric: &Metric, dimension: usize) -> Self {
        Self {
            correlations: *metric == Metric::Learnt && dimension <= LARGEST_DENSE,
            schedule: Schedule::default(),
            mean: vec![0.0; dimension],
            log_densities: Vec::new(),
            draws: Window::new(dimension, 1024.max(32 * dimension)),
            curvatures: Vec::new(),
            was_settled: false,
            end: if metric.is_learnt() { None } else { Some(0) },
        }
    }

    /// Whether this transition belongs to the slice warm-up.
    pub fn is_running(&self, warmup: Warmup) -> bool {
        self.end.is_none() && warmup.iteration < Schedule::room(warmup.length, KEPT_BACK)
    }

    /// The basis as an approximation of the target, once it has been fitted.
    pub fn approximation<'b>(&self, basis: &'b SliceBasis) -> Option<&'b Gaussian> {
        if self.end.is_some_and(|end| end > 0) { Some(&basis.gaussian) } else { None }
    }

    /// Whether this transition is the last of warm-up, given how many are to follow the slice warm-up.
    pub fn ends_warmup(&self, warmup: Warmup, following: usize) -> bool {
        let automatic =
            self.end.map(|end| if end == 0 { Warmup::DEFAULT_LENGTH } else { end + following });
        warmup.is_last(automatic.is_some_and(|end| warmup.iteration + 1 >= end))
    }

    /// Makes one sweep. After the last it returns true, and the basis is the metric.
    pub fn advance(
        &mut self,
        basis: &mut SliceBasis,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        if warmup.iteration == 0 {
            self.schedule = Schedule::new(Schedule::room(warmup.length, KEPT_BACK), FIRST_WINDOW);
        }
        basis.sweep(true, target, rng)?;
        self.log_densities.push(target.point().log_density());
        let length = self.schedule.window.len();
        let to_go = self.schedule.left(warmup.iteration);
        add_scaled(&mut self.mean, 1.0 / length as f64, target.point().position());
        if self.correlations && length >= FIRST_WINDOW / 2 {
            self.draws.offer(&[target.point().position()]);
            // Once one measurement has failed, the rest are not due.
            let due = (CURVATURES - 1 - self.curvatures.len()) * length / (2 * CURVATURES);
            if to_go == due && basis.cap.is_infinite() {
                self.curvatures.extend(curvature::measure(basis, target)?);
            }
        }
        if to_go == 0 {
            self.end_window(basis, warmup);
        }
        Ok(self.end.is_some())
    }

    /// Fits the basis, and ends the slice warm-up or plans the next window.
    fn end_window(&mut self, basis: &mut SliceBasis, warmup: Warmup) {
        let done = warmup.iteration + 1;
        let length = self.schedule.window.len();
        let left = self.schedule.room.saturating_sub(done);
        let capped = basis.cap.is_finite();
        let climbing = self.is_climbing();
        let fit = self.fit(basis, climbing);
        let settled = !(fit.turned || climbing || capped);
        let correlated = if self.correlations { basis.widths.len() } else { 0 };
        let certain = if fit.is_normal {
            length > FIRST_WINDOW
        } else {
            self.was_settled && length >= LONG_WINDOW.max(7 * correlated)
        };
        let may_end = warmup.length.is_none() || done >= LEAST_OF_SET_LENGTH;
        basis.cap = f64::INFINITY;
        if (settled && certain && may_end) || left == 0 || (done >= MOST_SWEEPS && !capped) {
            self.end = Some(done);
            if !fit.is_normal {
                basis.stretch(&basis.spreads());
            }
            basis.gaussian.centre[..self.mean.len()].copy_from_slice(&self.mean);
        } else if !(climbing || capped) {
            self.schedule.double();
        } else {
            // On the way to the bulk the shape keeps changing, so the directions must turn often.
            let mut length = FIRST_WINDOW.max(length / 2);
            // A climb can stall on a narrow ridge. With the density capped at its present height, the
            // chain samples the region above that height uniformly, and so learns its shape.
            if !capped && !fit.is_normal && correlated > 1 && left > 8 * length {
                basis.cap = stats::mean(&[&self.log_densities]);
                length *= 2;
            }
            self.schedule.open(done, length);
        }
        self.was_settled = settled;
        self.log_densities = Vec::new();
        self.curvatures = Vec::new();
        self.draws.release();
        self.mean.fill(0.0);
        basis.loosen();
    }

    /// Fits the basis to the window that has just ended.
    fn fit(&self, basis: &mut SliceBasis, climbing: bool) -> WindowFit {
        let dimension = basis.widths.len();
        if self.curvatures.len() == CURVATURES
            && let Some(shape) = curvature::fit(&self.curvatures, basis, climbing)
        {
            if shape.condition < ROUND && basis.gaussian.preconditioner().is_none() {
                let (spreads, _) = shape.covariance.correlations();
                basis.stretch(&spreads);
            } else {
                basis.turn(&shape.covariance);
            }
            return WindowFit { turned: shape.condition > 4.0, is_normal: shape.is_normal };
        }
        let mut turned = false;
        if dimension > 1 && self.draws.len() > 0 {
            let mut draws = self.draws.columns(0, dimension);
            draws.centre();
            for draw in draws.rows_mut() {
                basis.gaussian.solve(draw);
            }
            if let Some((covariance, excess)) = correlation::fit(&draws) {
                basis.turn(&covariance);
                turned = excess > 2.0;
            }
        }
        WindowFit { turned, is_normal: false }
    }

    /// Whether the chain was still on its way to the bulk in this window.
    fn is_climbing(&self) -> bool {
        let (early, late) = self.log_densities.split_at(self.log_densities.len() / 2);
        stats::mean(&[late]) - stats::mean(&[early]) > stats::sd(&[late])
    }
}

struct WindowFit {
    /// Whether the directions changed by much.
    turned: bool,
    /// Whether the curvature gave the target's whole shape.
    is_normal: bool,
}
