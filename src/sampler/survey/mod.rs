//! How samplers without a gradient learn the target's shape.
//!
//! Slice sweeps find the bulk and the scale of any target in a few transitions. After each window
//! of them the directions are turned to fit the target: by its curvature where that is nearly
//! constant, and else by the correlations of the draws.

mod correlation;
mod curvature;
mod frame;
mod line;

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

pub(super) use self::frame::Frame;
use super::adapt::window::Window;
use super::{Metric, Target, Warmup};
use crate::{Generator, Result, stats};

/// Above this dimension only scales are learnt.
const LARGEST_DENSE: usize = 200;
/// The sweeps of the first window. Once in the bulk, each is twice as long as the last.
const FIRST_WINDOW: usize = 24;
/// Draws show a shape well enough in a window this long, or of seven for each correlated dimension.
const LONG_WINDOW: usize = 192;
/// The survey ends with the window that passes this many sweeps.
const MOST_SWEEPS: usize = 5000;
/// A warm-up of set length surveys for at least this many sweeps, if it has room. In a Gibbs
/// block the target keeps changing while the other blocks settle.
const LEAST_OF_SET_LENGTH: usize = 700;
/// The points in the later half of a window at which the curvature is measured.
const CURVATURES: usize = 4;
/// Directions whose correlations have no larger condition number are not worth turning.
const ROUND: f64 = 1.5;

/// The first stage of warm-up, which fits a [`Frame`] to the target.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Survey {
    correlations: bool,
    /// The length of the present window, and what it has seen.
    length: usize,
    log_densities: Vec<f64>,
    draws: Window,
    curvatures: Vec<Vec<f64>>,
    /// Whether the last window found nothing to change.
    was_settled: bool,
    /// The iteration at which the survey ended.
    end: Option<usize>,
}

impl Survey {
    /// A survey, which is over from the start if the metric is fixed.
    pub fn new(metric: &Metric, dimension: usize) -> Self {
        Self {
            correlations: *metric == Metric::Learnt && dimension <= LARGEST_DENSE,
            length: FIRST_WINDOW,
            log_densities: Vec::new(),
            draws: Window::new(dimension, 1024.max(32 * dimension)),
            curvatures: Vec::new(),
            was_settled: false,
            end: (!metric.is_learnt()).then_some(0),
        }
    }

    /// Whether this transition belongs to the survey.
    pub fn is_running(&self, warmup: Warmup) -> bool {
        self.end.is_none() && sweeps_left(warmup) > 0
    }

    /// Whether this transition is the last of warm-up, given how many are to follow the survey.
    pub fn ends_warmup(&self, warmup: Warmup, following: usize) -> bool {
        let automatic =
            self.end.map(|end| if end == 0 { Warmup::DEFAULT_LENGTH } else { end + following });
        warmup.length.or(automatic).is_some_and(|end| warmup.iteration + 1 >= end)
    }

    /// Makes one sweep. After the last it returns true, and the frame's whitening is the metric.
    pub fn advance(
        &mut self,
        frame: &mut Frame,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        let left = sweeps_left(warmup);
        if self.log_densities.is_empty() {
            frame.loosen();
            // A window runs on to the end if the next would not fit.
            self.length = if left / 2 < self.length { left } else { self.length };
        }
        frame.sweep(true, target, rng)?;
        self.log_densities.push(target.point().log_density());
        let to_go = self.length.saturating_sub(self.log_densities.len());
        if self.correlations && self.length >= FIRST_WINDOW / 2 {
            self.draws.offer(&[target.point().position()]);
            // Once one measurement has failed, the rest are not due.
            let due = (CURVATURES - 1 - self.curvatures.len()) * self.length / (2 * CURVATURES);
            if to_go == due && frame.cap.is_infinite() {
                let curvature = curvature::measure(frame, target)?;
                self.curvatures.extend(curvature.map(|matrix| matrix.data.into()));
            }
        }
        if to_go == 0 {
            self.end_window(frame, warmup);
        }
        Ok(self.end.is_some())
    }

    /// Fits the frame, and ends the survey or plans the next window.
    fn end_window(&mut self, frame: &mut Frame, warmup: Warmup) {
        let (done, left) = (warmup.iteration + 1, sweeps_left(warmup) - 1);
        let (capped, climbing) = (frame.cap.is_finite(), self.is_climbing());
        let fit = self.fit(frame, climbing);
        let settled = !(fit.turned || climbing || capped);
        let correlated = if self.correlations { frame.widths.len() } else { 0 };
        let certain = match fit.is_normal {
            true => self.length > FIRST_WINDOW,
            false => self.was_settled && self.length >= LONG_WINDOW.max(7 * correlated),
        };
        let may_end = warmup.length.is_none() || done >= LEAST_OF_SET_LENGTH;
        frame.cap = f64::INFINITY;
        if (settled && certain && may_end) || left == 0 || (done >= MOST_SWEEPS && !capped) {
            self.end = Some(done);
            if !fit.is_normal {
                frame.stretch(&frame.spreads());
            }
        } else if !(climbing || capped) {
            self.length *= 2;
        } else {
            // On the way to the bulk the shape keeps changing, so the directions must turn often.
            self.length = FIRST_WINDOW.max(self.length / 2);
            // A climb can jam in a sharp crease. Under a cap the chain roams all the region that
            // is as high as it has got, and so learns that region's shape.
            if !capped && !fit.is_normal && correlated > 1 && left > 8 * self.length {
                frame.cap = stats::mean(&[&self.log_densities]);
                self.length *= 2;
            }
        }
        self.was_settled = settled;
        (self.log_densities, self.curvatures) = Default::default();
        self.draws.release();
    }

    /// Fits the frame to the window that has just ended.
    fn fit(&self, frame: &mut Frame, climbing: bool) -> Fit {
        let dimension = frame.widths.len();
        let matrix = |entries: &Vec<f64>| DMatrix::from_column_slice(dimension, dimension, entries);
        let curvatures: Vec<_> = self.curvatures.iter().map(matrix).collect();
        let complete = curvatures.len() == CURVATURES;
        if let Some(shape) =
            complete.then(|| curvature::fit(&curvatures, frame, climbing)).flatten()
        {
            if shape.condition < ROUND && frame.whitening.is_diagonal() {
                frame.stretch(&shape.covariance.diagonal().map(f64::sqrt));
            } else {
                frame.turn(&shape.covariance);
            }
            return Fit { turned: shape.condition > 4.0, is_normal: shape.is_normal };
        }
        let mut found = None;
        if dimension > 1 && self.draws.len() > 0 {
            let (mut draws, _) = self.draws.centred(0, dimension);
            let columns = draws.as_mut_slice().chunks_exact_mut(dimension);
            columns.for_each(|draw| frame.whitening.whiten(draw));
            found = correlation::fit(draws);
        }
        found.iter().for_each(|(covariance, _)| frame.turn(covariance));
        Fit { turned: found.is_some_and(|(_, excess)| excess > 2.0), is_normal: false }
    }

    /// Whether the chain was still on its way to the bulk in this window.
    fn is_climbing(&self) -> bool {
        let (early, late) = self.log_densities.split_at(self.log_densities.len() / 2);
        stats::mean(&[late]) - stats::mean(&[early]) > stats::sd(&[late])
    }
}

struct Fit {
    /// Whether the directions changed by much.
    turned: bool,
    /// Whether the curvature gave the target's whole shape.
    is_normal: bool,
}

/// The sweeps that a warm-up has room for, this one included. The last fifth is the sampler's.
fn sweeps_left(warmup: Warmup) -> usize {
    let room = warmup.length.map_or(usize::MAX, |length| length - length.div_ceil(5));
    room.saturating_sub(warmup.iteration)
}
