//! Hamiltonian Monte Carlo with a path of random length.

use std::f64::consts::FRAC_PI_2;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::compose::forward;
use super::hamiltonian::{Flow, Transition};
use super::nuts::NutsState;
use super::{Gaussian, Metric, Nuts, Sampler, Target, Tuning, Warmup};
use crate::error::{require_count, require_positive};
use crate::{Error, Generator, Result};

/// The tuned path is this share of the time that a trajectory takes to turn back.
const SHARE_OF_TURN: f64 = 0.45;

/// Hamiltonian Monte Carlo (Duane and others, 1987). It needs a gradient.
///
/// Each transition follows a leapfrog path and accepts or rejects its end. The path's length is
/// drawn afresh each time, since a fixed one can return to its start. Warm-up is that of
/// [`Nuts`], whose trajectories also show how long a path should be.
///
/// Each draw records `acceptance`, `divergent`, `energy`, `step_size` and `steps`.
///
/// ```
/// use ergodic::prelude::*;
///
/// let normal = density_with_gradient(1, |x, gradient| {
///     gradient[0] = 3.0 - x[0];
///     -0.5 * (x[0] - 3.0).powi(2)
/// });
/// let chain = Hmc::new().on(&normal).seed(1).run()?;
/// assert!((chain.eap()["x[0]"] - 3.0).abs() < 0.2);
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Hmc {
    /// It holds the settings, and warms up.
    nuts: Nuts,
    path_length: Option<f64>,
    jitter: f64,
    max_steps: u32,
}

impl Default for Hmc {
    fn default() -> Self {
        Self {
            nuts: Nuts::new().step_halving(false),
            path_length: None,
            jitter: 0.5,
            max_steps: 1024,
        }
    }
}

impl Hmc {
    /// A sampler that tunes everything itself.
    pub fn new() -> Self {
        Self::default()
    }

    /// Fixes the step size, as a multiple of the [`Metric`].
    pub fn step_size(mut self, step_size: f64) -> Self {
        self.nuts.settings.step_size = Some(step_size);
        self
    }

    /// The mean acceptance that the step size is tuned to; 0.8 by default.
    pub fn target_acceptance(mut self, acceptance: f64) -> Self {
        self.nuts.settings.target_acceptance = acceptance;
        self
    }

    /// Fixes the metric, or limits what is learnt.
    pub fn metric(mut self, metric: Metric) -> Self {
        self.nuts.settings.metric = Some(metric);
        self
    }

    /// Fixes the mean integration time: the step size times the mean number of steps.
    pub fn path_length(mut self, time: f64) -> Self {
        self.path_length = Some(time);
        self
    }

    /// Each path is longer or shorter than the mean by up to this share; 0.5 by default.
    pub fn jitter(mut self, share: f64) -> Self {
        self.jitter = share;
        self
    }

    /// The most steps in a path; 1024 by default. A path that is cut short is counted, and the
    /// chain warns of it.
    pub fn max_steps(mut self, steps: u32) -> Self {
        self.max_steps = steps;
        self
    }
}

/// The state of an [`Hmc`] chain.
#[derive(Clone, Serialize, Deserialize)]
pub struct HmcState {
    inner: NutsState,
    path_length: f64,
}

impl Sampler for Hmc {
    type State = HmcState;

    fn start(&self, target: &mut Target, _rng: &mut Generator) -> Result<HmcState> {
        let path_length = self.path_length.unwrap_or(FRAC_PI_2);
        require_positive("path_length", path_length)?;
        require_count("max_steps", self.max_steps as usize, 1, 1 << 20)?;
        if !(0.0..=1.0).contains(&self.jitter) {
            return Err(Error::invalid("jitter", self.jitter, "give a share from 0 to 1"));
        }
        Ok(HmcState { inner: NutsState::new("Hmc", &self.nuts.settings, target)?, path_length })
    }

    fn step(&self, state: &mut HmcState, target: &mut Target, rng: &mut Generator) -> Result<()> {
        let mut step = state.inner.dynamics.step_size(target, rng)?;
        let time = state.path_length * (1.0 + self.jitter * rng.random_range(-1.0..1.0));
        let steps = match self.nuts.settings.step_size {
            Some(_) => (time / step).round().max(1.0),
            // Shortening a tuned step to fit varies it too, so that no resonance can last.
            None => {
                let steps = (time / step).ceil().max(1.0);
                step = time / steps;
                steps
            }
        };
        let limited = steps > f64::from(self.max_steps);
        let steps = self.max_steps.min(steps as u32);
        let dynamics = &mut state.inner.dynamics;
        dynamics.follow_path(Flow::leapfrog(step), steps, target, rng)?;
        Transition { limited, ..dynamics.last }.report(target);
        Ok(())
    }

    fn warm_up(
        &self,
        state: &mut HmcState,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        let over = self.nuts.warm_up(&mut state.inner, target, warmup, rng)?;
        let round = &state.inner.learner.round;
        if self.path_length.is_none()
            && round.transitions > 0
            && let Some(step) = state.inner.dynamics.step_size
        {
            let steps = round.steps as f64 / round.transitions as f64;
            state.path_length = SHARE_OF_TURN * step * (steps + 1.0);
        }
        Ok(over)
    }

    forward!(self, state => self.nuts, state.inner; adopt, forget, approximation);

    fn statistics(&self, _state: &HmcState) -> Vec<String> {
        Transition::STATISTICS[..5].iter().map(|measure| measure.name()).collect()
    }

    fn record(&self, state: &HmcState, statistics: &mut [f64]) {
        state.inner.dynamics.last.record(statistics);
    }

    fn settings(&self) -> String {
        format!("{self:?}")
    }

    fn tuning(&self, state: &HmcState) -> Tuning {
        state.inner.dynamics.tuning("HMC").with("path_length", [state.path_length])
    }
}
