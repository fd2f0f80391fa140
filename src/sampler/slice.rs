//! Slice sampling.

use rand::RngExt;
use rand_distr::Exp1;
use serde::{Deserialize, Serialize};

use super::adapt::covariance::CovarianceLearner;
use super::adapt::{SMALLEST_SCALE, require_proper};
use super::whitening::Whitening;
use super::{Metric, Sampler, Target, Tuning, Warmup};
use crate::error::require_positive;
use crate::math::aligned::Aligned;
use crate::{Error, Generator, Result};

/// A good width is this many mean jumps, or standard deviations of a normal.
const WIDTH_IN_JUMPS: f64 = 3.0;
/// The most widths that stepping out may span.
const MOST_STEPS: u32 = 1000;
const MOST_DOUBLINGS: u32 = 20;
const MOST_CONTRACTIONS: u32 = 400;

/// Slice sampling (Neal, 2003). It needs no gradient and is hard to mistune.
///
/// A transition updates the point along each of d directions in turn, for about five evaluations
/// each. Warm-up learns directions along which the target is uncorrelated, and a width for each.
///
/// ```
/// use ergodic::prelude::*;
///
/// let gamma = density(Parameters::new().positive("x"), |x| 2.0 * x[0].ln() - x[0]);
/// let chain = Slice::new().on(&gamma).seed(1).run()?;
/// assert!((chain.eap()["x"] - 3.0).abs() < 0.3);
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Slice {
    width: Option<f64>,
    metric: Option<Metric>,
    doubling: bool,
}

impl Slice {
    /// A sampler that steps out and tunes everything itself.
    pub fn new() -> Self {
        Self::default()
    }

    /// Fixes the width of the first bracket, as a multiple of the [`Metric`].
    pub fn width(mut self, width: f64) -> Self {
        self.width = Some(width);
        self
    }

    /// Fixes the directions and their relative widths, or limits what is learnt.
    pub fn metric(mut self, metric: Metric) -> Self {
        self.metric = Some(metric);
        self
    }

    /// Widens the bracket by doubling it, up to 20 times, and not by up to 1000 steps of one
    /// width. That suits heavy tails.
    pub fn doubling(mut self) -> Self {
        self.doubling = true;
        self
    }

    /// Updates the point along each direction, and tunes the widths with this gain.
    fn sweep(
        &self,
        state: &mut SliceState,
        gain: f64,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        let SliceState { whitening, widths, unit, direction, trial, .. } = state;
        for (index, width) in widths.iter_mut().enumerate() {
            unit[index] = *width;
            whitening.displace(unit, direction);
            unit[index] = 0.0;
            let depth = rng.sample(Exp1);
            let mut line = Line { target, direction, trial, depth, log_density: 0.0 };
            let Some(jump) = line.update(self.doubling, rng)? else {
                return Err(Error::SliceLimit {
                    stage: "shrinking",
                    direction: format!("`{}`", target.parameters().coordinate_name(index)),
                    remedy: "the density must give the same value each time at one point, and \
                             have no isolated spike",
                });
            };
            *width =
                (*width * (1.0 + gain * (WIDTH_IN_JUMPS * jump.abs() - 1.0))).max(SMALLEST_SCALE);
        }
        Ok(())
    }
}

/// The state of a [`Slice`] chain.
#[derive(Clone, Serialize, Deserialize)]
pub struct SliceState {
    whitening: Whitening,
    widths: Vec<f64>,
    unit: Aligned,
    direction: Aligned,
    trial: Vec<f64>,
    learner: CovarianceLearner,
    sweeps_since_fit: u32,
}

/// The target along a line through its point, measured in widths from there.
struct Line<'a, 'target> {
    target: &'a mut Target<'target>,
    direction: &'a [f64],
    trial: &'a mut [f64],
    /// How far the slice lies below the log density of the point.
    depth: f64,
    /// The log density of `trial`.
    log_density: f64,
}

impl Line<'_, '_> {
    fn in_slice(&mut self, offset: f64) -> Result<bool> {
        let along = self.target.point().position().iter().zip(self.direction);
        self.trial.iter_mut().zip(along).for_each(|(trial, (x, step))| *trial = x + offset * step);
        self.log_density = self.target.log_density(self.trial)?;
        // Comparing differences keeps the depth from being rounded away.
        Ok(self.target.point().log_density() - self.log_density <= self.depth)
    }

    /// Moves to a point of the slice and returns its offset, or `None` if none is found.
    fn update(&mut self, doubling: bool, rng: &mut Generator) -> Result<Option<f64>> {
        let left = -rng.random::<f64>();
        let first = [left, left + 1.0];
        let bracket = if doubling { self.double(first, rng)? } else { self.step_out(first, rng)? };
        let mut ends = bracket;
        for _ in 0..MOST_CONTRACTIONS {
            let offset = ends[0] + (ends[1] - ends[0]) * rng.random::<f64>();
            if self.in_slice(offset)? && (!doubling || self.is_mutual(offset, bracket)?) {
                self.target.move_to(self.trial, self.log_density);
                return Ok(Some(offset));
            }
            ends[usize::from(offset > 0.0)] = offset;
        }
        Ok(None)
    }

    fn step_out(&mut self, mut ends: [f64; 2], rng: &mut Generator) -> Result<[f64; 2]> {
        // Splitting the limit at random keeps a limited step exact.
        let leftwards = rng.random_range(0..MOST_STEPS);
        for (side, step, limit) in [(0, -1.0, leftwards), (1, 1.0, MOST_STEPS - 1 - leftwards)] {
            for _ in 0..limit {
                if !self.in_slice(ends[side])? {
                    break;
                }
                ends[side] += step;
            }
        }
        Ok(ends)
    }

    fn double(&mut self, mut ends: [f64; 2], rng: &mut Generator) -> Result<[f64; 2]> {
        let mut inside = [self.in_slice(ends[0])?, self.in_slice(ends[1])?];
        for _ in 0..MOST_DOUBLINGS {
            if inside == [false; 2] {
                break;
            }
            let side = usize::from(rng.random::<bool>());
            ends[side] += ends[side] - ends[1 - side];
            inside[side] = self.in_slice(ends[side])?;
        }
        Ok(ends)
    }

    /// Whether doubling from `offset` could have given the same bracket (Neal's figure 6).
    /// If so, `trial` is at `offset` afterwards.
    fn is_mutual(&mut self, offset: f64, mut ends: [f64; 2]) -> Result<bool> {
        let mut separated = false;
        while ends[1] - ends[0] > 1.1 {
            let middle = 0.5 * (ends[0] + ends[1]);
            separated |= (0.0 < middle) != (offset < middle);
            ends[usize::from(offset < middle)] = middle;
            if separated && !self.in_slice(ends[0])? && !self.in_slice(ends[1])? {
                return Ok(false);
            }
        }
        Ok(!separated || self.in_slice(offset)?)
    }
}

impl Sampler for Slice {
    type State = SliceState;

    fn start(&self, target: &mut Target, _rng: &mut Generator) -> Result<SliceState> {
        target.require_continuous("Slice")?;
        let dimension = target.parameters().dimension();
        let width = self.width.unwrap_or(WIDTH_IN_JUMPS);
        require_positive("width", width)?;
        let metric = Metric::chosen(&self.metric, self.width);
        Ok(SliceState {
            whitening: metric.whitening(dimension)?,
            widths: vec![width; dimension],
            unit: Aligned::zeros(dimension),
            direction: Aligned::zeros(dimension),
            trial: vec![0.0; dimension],
            learner: CovarianceLearner::new(metric, dimension, 25),
            sweeps_since_fit: 0,
        })
    }

    fn step(&self, state: &mut SliceState, target: &mut Target, rng: &mut Generator) -> Result<()> {
        self.sweep(state, 0.0, target, rng)
    }

    fn warm_up(
        &self,
        state: &mut SliceState,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        // A running mean of the jumps that soon forgets the first ones.
        let gain = 0.9 / (1.0 + f64::from(state.sweeps_since_fit.saturating_sub(10)) / 3.0);
        self.sweep(state, if self.width.is_some() { 0.0 } else { gain }, target, rng)?;
        state.sweeps_since_fit = state.sweeps_since_fit.saturating_add(1);
        require_proper(
            state.widths.iter().zip(&*state.whitening.scales).map(|(w, s)| w * s),
            target,
        )?;
        if state.learner.observe(target.point().position(), &mut state.whitening, warmup) {
            state.widths.fill(self.width.unwrap_or(WIDTH_IN_JUMPS));
            state.sweeps_since_fit = 8;
        }
        Ok(state.learner.is_over(warmup))
    }

    fn settings(&self) -> String {
        format!("{self:?}")
    }

    fn tuning(&self, state: &SliceState) -> Tuning {
        state.whitening.tuning("slice sampling").with("width", &state.widths[..])
    }
}
