//! Directions to slice along, with a width for each.

use serde::{Deserialize, Serialize};

use super::line;
use crate::geometry::Gaussian;
use crate::geometry::SMALLEST_SCALE;
use crate::math::aligned::Aligned;
use crate::math::matrix::Matrix;
use crate::sampler::Target;
use crate::sampler::adapt::require_proper;
use crate::{Error, Generator, Result};

/// The width that tuning settles at on a standard normal. It needs the fewest evaluations.
const WIDTH: f64 = 4.0;
/// At that width, the geometric mean of the last bracket's length, in widths.
const LAST_BRACKET: f64 = 1.32;

/// The whitened axes of a normal approximation as directions.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SliceBasis {
    pub gaussian: Gaussian,
    pub widths: Vec<f64>,
    doubling: bool,
    /// Sweeps treat the log density as flat above this. Only a slice warm-up makes it finite.
    pub(super) cap: f64,
    /// The sweeps that the widths are a mean of.
    sweeps: u32,
    unit: Aligned,
    direction: Aligned,
    trial: Vec<f64>,
}

impl SliceBasis {
    pub fn new(gaussian: Gaussian, doubling: bool) -> Self {
        let dimension = gaussian.dimension;
        Self {
            gaussian,
            widths: vec![WIDTH; dimension],
            doubling,
            cap: f64::INFINITY,
            sweeps: 0,
            unit: Aligned::zeros(dimension),
            direction: Aligned::zeros(dimension),
            trial: vec![0.0; dimension],
        }
    }

    /// Takes the user's width, if there is one.
    pub fn fix_width(&mut self, width: Option<f64>) {
        if let Some(width) = width {
            self.widths.fill(width);
        }
    }

    /// Updates the point along each direction, and tunes the widths if asked.
    pub fn sweep(&mut self, tune: bool, target: &mut Target, rng: &mut Generator) -> Result<()> {
        if tune {
            self.sweeps = self.sweeps.saturating_add(1);
        }
        let Self { gaussian, widths, unit, direction, trial, .. } = self;
        for (index, width) in widths.iter_mut().enumerate() {
            unit[index] = *width;
            gaussian.displace(unit, direction);
            unit[index] = 0.0;
            let Some(bracket) =
                line::update(direction, self.doubling, self.cap, trial, target, rng)?
            else {
                return Err(Error::SliceLimit {
                    stage: "shrinking",
                    direction: format!("`{}`", target.parameters().coordinate_name(index)),
                    remedy: "the density must give the same value each time at one point, and \
                             have no isolated spike",
                });
            };
            if tune {
                // A geometric mean, which heavy tails cannot upset, weighted to later sweeps.
                let gain = (2.0 / f64::from(self.sweeps)).min(1.0);
                *width = (*width * (bracket / LAST_BRACKET).powf(gain)).max(SMALLEST_SCALE);
            }
        }
        if tune {
            require_proper(widths.iter().zip(&*gaussian.scales).map(|(w, s)| w * s), target)?;
        }
        Ok(())
    }

    /// The standard deviation along each direction, given the others, as its width shows it.
    pub(super) fn spreads(&self) -> Vec<f64> {
        self.widths.iter().map(|width| width / WIDTH).collect()
    }

    /// Lets the widths forget the sweeps so far.
    pub(super) fn loosen(&mut self) {
        self.sweeps = 0;
    }

    /// Takes the directions that whiten this covariance, which is given in the present ones.
    pub(super) fn turn(&mut self, covariance: &Matrix) {
        if let Some(gaussian) =
            Gaussian::dense(&self.gaussian.axes().transpose().sandwich(covariance))
        {
            self.gaussian = gaussian;
            self.widths.fill(WIDTH);
        }
    }

    /// Stretches each direction by its factor.
    pub(super) fn stretch(&mut self, factors: &[f64]) {
        if self.gaussian.preconditioner().is_some() {
            return self.turn(&Matrix::from_diagonal(factors).gram());
        }
        for (scale, factor) in self.gaussian.scales.iter_mut().zip(factors) {
            *scale *= factor;
        }
        self.widths.fill(WIDTH);
    }
}
