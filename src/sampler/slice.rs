//! Slice sampling.

use serde::{Deserialize, Serialize};

use super::survey::{Frame, Survey};
use super::{Metric, Sampler, Target, Tuning, Warmup};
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
    frame: Frame,
    survey: Survey,
}

impl Sampler for Slice {
    type State = SliceState;

    fn start(&self, target: &mut Target, _rng: &mut Generator) -> Result<SliceState> {
        target.require_continuous("Slice")?;
        self.width.map_or(Ok(()), |width| require_positive("width", width))?;
        let dimension = target.parameters().dimension();
        let metric = Metric::chosen(&self.metric, self.width);
        let mut frame = Frame::new(metric.whitening(dimension)?, self.doubling);
        frame.fix_width(self.width);
        Ok(SliceState { frame, survey: Survey::new(metric, dimension) })
    }

    fn step(&self, state: &mut SliceState, target: &mut Target, rng: &mut Generator) -> Result<()> {
        state.frame.sweep(false, target, rng)
    }

    fn warm_up(
        &self,
        SliceState { frame, survey }: &mut SliceState,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        if !survey.is_running(warmup) {
            frame.sweep(self.width.is_none(), target, rng)?;
        } else if survey.advance(frame, target, warmup, rng)? {
            frame.fix_width(self.width);
        }
        Ok(survey.ends_warmup(warmup, LAST_SWEEPS))
    }

    fn settings(&self) -> String {
        format!("{self:?}")
    }

    fn tuning(&self, SliceState { frame, .. }: &SliceState) -> Tuning {
        frame.whitening.tuning("slice sampling").with("width", &frame.widths[..])
    }
}
