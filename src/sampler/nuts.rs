//! The No-U-Turn sampler.

use super::adapt::schedule::{HamiltonianState, Settings};
use super::hamiltonian::Transition;
use super::{Metric, Sampler, Target, Tuning, Warmup};
use crate::error::require_count;
use crate::{Generator, Result};

/// The No-U-Turn sampler (Hoffman and Gelman, 2014), in its multinomial form. It needs a gradient.
///
/// A trajectory doubles until it turns back on itself, and the draw is one of its points. Where
/// the density bends too sharply for the step size, the step is halved as often as needed
/// (WALNUTS), so the neck of a funnel is reached. Warm-up learns the step size and the metric,
/// and ends when they have settled.
///
/// Each draw records `acceptance`, `divergent`, `energy`, `step_size`, `steps` and `depth`.
///
/// ```
/// use ergodic::prelude::*;
///
/// let gamma = density_with_gradient(Parameters::new().positive("x"), |x, gradient| {
///     gradient[0] = 2.0 / x[0] - 1.0;
///     2.0 * x[0].ln() - x[0]
/// });
/// let chain = Nuts::new().on(&gamma).seed(1).run()?;
/// assert!((chain.eap()["x"] - 3.0).abs() < 0.3);
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Nuts {
    pub(super) settings: Settings,
}

impl Nuts {
    /// A sampler that tunes everything itself.
    pub fn new() -> Self {
        Self::default()
    }

    /// Fixes the step size, as a multiple of the [`Metric`].
    pub fn step_size(mut self, step_size: f64) -> Self {
        self.settings.step_size = Some(step_size);
        self
    }

    /// The mean acceptance that the step size is tuned to; 0.8 by default. More gives smaller steps.
    pub fn target_acceptance(mut self, acceptance: f64) -> Self {
        self.settings.target_acceptance = acceptance;
        self
    }

    /// Fixes the metric, or limits what is learnt.
    pub fn metric(mut self, metric: Metric) -> Self {
        self.settings.metric = Some(metric);
        self
    }

    /// The most doublings of a trajectory, from 1 to 20; 10 by default.
    pub fn max_depth(mut self, depth: u32) -> Self {
        self.settings.max_depth = depth;
        self
    }

    /// Whether a step may be halved, up to ten times; on by default. Off gives textbook NUTS.
    pub fn step_halving(mut self, halving: bool) -> Self {
        self.settings.halving = halving;
        self
    }
}

impl Sampler for Nuts {
    type State = HamiltonianState;

    fn start(&self, target: &mut Target, _rng: &mut Generator) -> Result<Self::State> {
        require_count("max_depth", self.settings.max_depth as usize, 1, 20)?;
        HamiltonianState::new("Nuts", &self.settings, target)
    }

    fn step(
        &self,
        state: &mut Self::State,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        state.step(&self.settings, target, rng)
    }

    fn warm_up(
        &self,
        state: &mut Self::State,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        state.warm_up(&self.settings, target, warmup, rng)
    }

    fn forget(&self, state: &mut Self::State) {
        state.dynamics.cached = false;
    }

    fn statistics(&self, _state: &Self::State) -> Vec<String> {
        Transition::STATISTICS.map(String::from).to_vec()
    }

    fn record(&self, state: &Self::State, statistics: &mut [f64]) {
        state.last.record(statistics);
    }

    fn settings(&self) -> String {
        format!("{self:?}")
    }

    fn tuning(&self, state: &Self::State) -> Tuning {
        state.dynamics.whitening.tuning("NUTS").with("step_size", state.step_size.as_slice())
    }
}
