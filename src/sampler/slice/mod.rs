//! Slice sampling: `line` updates along one direction, and `basis` sweeps over d of them.

mod basis;
mod correlation;
mod curvature;
mod line;
mod warmup;

use serde::{Deserialize, Serialize};

pub(super) use self::basis::SliceBasis;
pub(super) use self::warmup::SliceWarmup;
use super::{Findings, Gaussian, Metric, Sampler, Target, Tuning, Warmup};
use crate::error::require_positive;
use crate::{Generator, Result};

/// Automatic warm-up ends with this many sweeps that tune only the widths.
const LAST_SWEEPS: usize = 50;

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
}

/// The state of a [`Slice`] chain.
#[derive(Clone, Serialize, Deserialize)]
pub struct SliceState {
    basis: SliceBasis,
    learner: SliceWarmup,
}

impl Sampler for Slice {
    type State = SliceState;

    fn start(&self, target: &mut Target, _rng: &mut Generator) -> Result<SliceState> {
        target.require_continuous("Slice")?;
        if let Some(width) = self.width {
            require_positive("width", width)?;
        }
        let dimension = target.parameters().dimension();
        let metric = Metric::chosen(&self.metric, self.width);
        let mut basis = SliceBasis::new(metric.gaussian(dimension)?, self.doubling);
        basis.fix_width(self.width);
        Ok(SliceState { basis, learner: SliceWarmup::new(metric, dimension) })
    }

    fn adopt(&self, state: &mut SliceState, findings: &Findings) {
        if let Some(gaussian) = Metric::chosen(&self.metric, self.width).adopted(findings) {
            state.basis.gaussian = gaussian.clone();
        }
    }

    fn step(&self, state: &mut SliceState, target: &mut Target, rng: &mut Generator) -> Result<()> {
        state.basis.sweep(false, target, rng)
    }

    fn warm_up(
        &self,
        SliceState { basis, learner }: &mut SliceState,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        if !learner.is_running(warmup) {
            basis.sweep(self.width.is_none(), target, rng)?;
        } else if learner.advance(basis, target, warmup, rng)? {
            basis.fix_width(self.width);
        }
        Ok(learner.ends_warmup(warmup, LAST_SWEEPS))
    }

    fn settings(&self) -> String {
        format!("{self:?}")
    }

    fn tuning(&self, SliceState { basis, .. }: &SliceState) -> Tuning {
        Tuning::of_metric("slice sampling", &basis.gaussian).with("width", &basis.widths[..])
    }

    fn approximation<'s>(&self, state: &'s SliceState) -> Option<&'s Gaussian> {
        state.learner.approximation(&state.basis)
    }
}
