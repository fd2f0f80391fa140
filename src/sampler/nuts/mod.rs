//! The No-U-Turn sampler.

mod halving;
mod tree;

use serde::{Deserialize, Serialize};

use self::tree::{Buffers, Outcome, Stepper};
use super::adapt::hamiltonian::Learner;
use super::hamiltonian::{DIVERGENCE, Dynamics, Flow, Integrator, Phase, Settings, Transition};
use super::{Findings, Gaussian, Metric, Sampler, Target, Tuning, Warmup};
use crate::density::Measure;
use crate::error::require_count;
use crate::{Generator, Result};

/// Trajectories stay this shallow until warm-up has found the typical set.
const SEARCH_DEPTH: u32 = 5;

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

    /// One transition. In warm-up, the learner sees every point of the trajectory.
    fn transition(
        &self,
        NutsState { dynamics, learner, buffers }: &mut NutsState,
        is_warmup: bool,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        let step_size = dynamics.step_size(target, rng)?;
        dynamics.begin(target, rng)?;
        // Far out in the tails energy errors are huge but harmless: no step is halved for them.
        let is_searching = is_warmup && learner.is_searching();
        let max_depth =
            self.settings.max_depth.min(if is_searching { SEARCH_DEPTH } else { u32::MAX });
        let Dynamics { gaussian, warps, current, spare, stretched, .. } = dynamics;
        let stepper = Leapfrog {
            integrator: Integrator { gaussian, warps, stretched, target },
            spare: (self.settings.halving && !is_searching).then_some(spare),
            start_energy: current.energy,
            learner: is_warmup.then_some(learner),
        };
        let (moved, transition) =
            tree::grow(stepper, (step_size, max_depth), current, buffers, rng)?;
        dynamics.finish(moved, transition, target);
        transition.report(target);
        Ok(())
    }
}

/// The state of a [`Nuts`] chain.
#[derive(Clone, Serialize, Deserialize)]
pub struct NutsState {
    pub(super) dynamics: Dynamics,
    pub(super) learner: Learner,
    #[serde(skip)]
    buffers: Buffers,
}

impl NutsState {
    pub(super) fn new(
        name: &'static str,
        settings: &Settings,
        target: &mut Target,
    ) -> Result<Self> {
        let dynamics = Dynamics::new(name, settings, target)?;
        Ok(Self {
            learner: Learner::new(dynamics.gaussian.dimension, settings.metric()),
            dynamics,
            buffers: Buffers::default(),
        })
    }
}

struct Leapfrog<'a, 'target> {
    integrator: Integrator<'a, 'target>,
    /// The room to halve steps in, if they may be.
    spare: Option<&'a mut [Phase; 2]>,
    start_energy: f64,
    learner: Option<&'a mut Learner>,
}

impl Stepper for Leapfrog<'_, '_> {
    #[inline]
    fn step(&mut self, time: f64, from: &Phase, to: &mut Phase) -> Result<Outcome> {
        let outcome = if let Some(spare) = &mut self.spare {
            self.integrator.halving_step(time, from, to, spare)?
        } else {
            self.integrator.step(Flow::leapfrog(time), from, to)?;
            match to.energy - self.start_energy <= DIVERGENCE {
                true => Outcome::Arrived { halved: false },
                false if to.is_outside() => Outcome::Outside,
                false => Outcome::Diverged,
            }
        };
        if let (Some(learner), Outcome::Arrived { .. }) = (&mut self.learner, outcome) {
            learner.observe(to, self.integrator.gaussian.dimension, to.energy - self.start_energy);
        }
        Ok(outcome)
    }
}

impl Sampler for Nuts {
    type State = NutsState;

    fn start(&self, target: &mut Target, _rng: &mut Generator) -> Result<Self::State> {
        require_count("max_depth", self.settings.max_depth as usize, 1, 20)?;
        NutsState::new("Nuts", &self.settings, target)
    }

    fn adopt(&self, state: &mut Self::State, findings: &Findings) {
        let metric = self.settings.metric();
        if let Some(gaussian) = metric.adopted(findings) {
            state.dynamics.set_gaussian(gaussian.clone());
            state.learner.skip_search(findings.is_shape_known);
        } else if findings.is_shape_known && !metric.is_learnt() {
            state.learner.skip_search(true);
        }
        state.learner.effort = findings.effort();
    }

    fn step(
        &self,
        state: &mut Self::State,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        self.transition(state, false, target, rng)
    }

    fn warm_up(
        &self,
        state: &mut Self::State,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        state.learner.before(&self.settings, &mut state.dynamics, target, warmup, rng)?;
        self.transition(state, true, target, rng)?;
        state.learner.after(&self.settings, &mut state.dynamics, target, warmup, rng)
    }

    fn forget(&self, state: &mut Self::State) {
        state.dynamics.cached = false;
    }

    fn statistics(&self, _state: &Self::State) -> Vec<String> {
        Transition::STATISTICS.map(Measure::name).to_vec()
    }

    fn record(&self, state: &Self::State, statistics: &mut [f64]) {
        state.dynamics.last.record(statistics);
    }

    fn settings(&self) -> String {
        format!("{self:?}")
    }

    fn tuning(&self, state: &Self::State) -> Tuning {
        state.dynamics.tuning("NUTS")
    }

    fn approximation<'s>(&self, state: &'s Self::State) -> Option<&'s Gaussian> {
        Some(&state.dynamics.gaussian).filter(|_| self.settings.metric().is_learnt())
    }
}
