//! Directions to slice along, with a width for each.

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use super::line;
use crate::math::aligned::Aligned;
use crate::sampler::Target;
use crate::sampler::adapt::{SMALLEST_SCALE, require_proper};
use crate::sampler::whitening::Whitening;
use crate::{Error, Generator, Result};

/// The width that tuning settles at on a standard normal. It needs the fewest evaluations.
const WIDTH: f64 = 4.0;
/// At that width, the geometric mean of the last bracket's length, in widths.
const LAST_BRACKET: f64 = 1.32;

/// The columns of a whitening as directions.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Frame {
    pub whitening: Whitening,
    pub widths: Vec<f64>,
    doubling: bool,
    /// Sweeps treat the log density as flat above this. Only a survey makes it finite.
    pub(super) cap: f64,
    /// The sweeps that the widths are a mean of.
    sweeps: u32,
    unit: Aligned,
    direction: Aligned,
    trial: Vec<f64>,
}

impl Frame {
    pub fn new(whitening: Whitening, doubling: bool) -> Self {
        let dimension = whitening.dimension;
        Self {
            whitening,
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
        width.into_iter().for_each(|width| self.widths.fill(width));
    }

    /// Updates the point along each direction, and tunes the widths if asked.
    pub fn sweep(&mut self, tune: bool, target: &mut Target, rng: &mut Generator) -> Result<()> {
        self.sweeps = self.sweeps.saturating_add(u32::from(tune));
        let Self { whitening, widths, unit, direction, trial, .. } = self;
        for (index, width) in widths.iter_mut().enumerate() {
            unit[index] = *width;
            whitening.displace(unit, direction);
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
            require_proper(widths.iter().zip(&*whitening.scales).map(|(w, s)| w * s), target)?;
        }
        Ok(())
    }

    /// The standard deviation along each direction, given the others, as its width shows it.
    pub(super) fn spreads(&self) -> DVector<f64> {
        DVector::from_column_slice(&self.widths) / WIDTH
    }

    /// Lets the widths forget the sweeps so far.
    pub(super) fn loosen(&mut self) {
        self.sweeps = 0;
    }

    /// Takes the directions that whiten this covariance, which is given in the present ones.
    pub(super) fn turn(&mut self, covariance: &DMatrix<f64>) {
        let root = self.whitening.matrix();
        if let Some(whitening) = Whitening::from_covariance(&root * covariance * root.transpose()) {
            self.whitening = whitening;
            self.widths.fill(WIDTH);
        }
    }

    /// Stretches each direction by its factor.
    pub(super) fn stretch(&mut self, factors: &DVector<f64>) {
        if !self.whitening.is_diagonal() {
            return self.turn(&DMatrix::from_diagonal(&factors.component_mul(factors)));
        }
        self.whitening.scales.iter_mut().zip(factors).for_each(|(scale, factor)| *scale *= factor);
        self.widths.fill(WIDTH);
    }
}
