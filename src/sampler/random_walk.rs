//! Random-walk Metropolis.

use serde::{Deserialize, Serialize};

use super::adapt::require_proper;
use super::adapt::step_size::{StepTuner, random_walk_acceptance};
use super::slice::{SliceBasis, SliceWarmup};
use super::{Findings, Gaussian, Metric, Sampler, Target, Tuning, Warmup};
use crate::error::{require_fraction, require_positive};
use crate::math::aligned::Aligned;
use crate::math::variates::fill_normal;
use crate::{Generator, Result};

/// The best step on a one-dimensional normal, in standard deviations; over √d in d dimensions.
pub(super) const BEST_STEP: f64 = 2.38;
/// Automatic warm-up ends with this many transitions that tune only the step size.
pub(super) const LAST_STEPS: usize = 600;

/// Random-walk Metropolis with normal proposals in unconstrained space. It needs no gradient.
///
/// Warm-up learns the target's shape as [`Slice`](super::Slice) does, then tunes the step size.
/// Expect about 0.3/d effective draws for each evaluation in d dimensions.
///
/// Each draw records `acceptance`: 1 if the proposal was accepted, else 0.
///
/// ```
/// use ergodic::prelude::*;
///
/// let beta = density(Parameters::new().interval("x", 0.0, 1.0), |x| (x[0] * (1.0 - x[0])).ln());
/// let chain = RandomWalk::new().on(&beta).seed(1).run()?;
/// assert!((chain.eap()["x"] - 0.5).abs() < 0.05);
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct RandomWalk {
    step_size: Option<f64>,
    target_acceptance: Option<f64>,
    metric: Option<Metric>,
}

impl RandomWalk {
    /// A sampler that tunes everything itself.
    pub fn new() -> Self {
        Self::default()
    }

    /// Fixes the standard deviation of the proposal, as a multiple of the [`Metric`].
    ///
    /// It is in unconstrained units: a step in the logarithm of a positive parameter, and in the logit of a bounded one.
    /// For a step on a parameter's own scale, use [`MetropolisHastings`](super::MetropolisHastings) with a
    /// [`TruncatedNormal`](super::TruncatedNormal) proposal.
    pub fn step_size(mut self, step_size: f64) -> Self {
        self.step_size = Some(step_size);
        self
    }

    /// The acceptance rate to tune to. The default falls from 0.44 to 0.234 with the dimension.
    pub fn target_acceptance(mut self, acceptance: f64) -> Self {
        self.target_acceptance = Some(acceptance);
        self
    }

    /// Fixes the shape of the proposal, or limits what is learnt.
    pub fn metric(mut self, metric: Metric) -> Self {
        self.metric = Some(metric);
        self
    }
}

/// The state of a [`RandomWalk`] chain.
#[derive(Clone, Serialize, Deserialize)]
pub struct RandomWalkState {
    step_size: f64,
    basis: SliceBasis,
    accepted: bool,
    noise: Aligned,
    proposal: Aligned,
    tuner: StepTuner,
    learner: SliceWarmup,
}

impl RandomWalkState {
    /// Makes one transition and returns the log of its acceptance ratio.
    #[inline]
    fn walk(&mut self, target: &mut Target, rng: &mut Generator) -> Result<f64> {
        let position = target.point().position();
        let gaussian = &self.basis.gaussian;
        let dimension = position.len();
        if gaussian.preconditioner().is_none() {
            let proposal = &mut self.proposal[..dimension];
            fill_normal(proposal, rng);
            for ((new, old), scale) in proposal.iter_mut().zip(position).zip(&*gaussian.scales) {
                *new = old + self.step_size * scale * *new;
            }
        } else {
            fill_normal(&mut self.noise[..dimension], rng);
            gaussian.displace(&self.noise, &mut self.proposal);
            for (new, old) in self.proposal.iter_mut().zip(position) {
                *new = old + self.step_size * *new;
            }
        }
        let (log_ratio, is_accepted) = target.propose(&self.proposal[..dimension], 0.0, rng)?;
        self.accepted = is_accepted;
        Ok(log_ratio)
    }
}

impl Sampler for RandomWalk {
    type State = RandomWalkState;

    fn start(&self, target: &mut Target, _rng: &mut Generator) -> Result<Self::State> {
        target.require_continuous("RandomWalk")?;
        let dimension = target.parameters().dimension();
        let step_size = self.step_size.unwrap_or(BEST_STEP / (dimension as f64).sqrt());
        require_positive("step_size", step_size)?;
        if let Some(rate) = self.target_acceptance {
            require_fraction("target_acceptance", rate)?;
        }
        let metric = Metric::chosen(&self.metric, self.step_size);
        Ok(RandomWalkState {
            step_size,
            basis: SliceBasis::new(metric.gaussian(dimension)?, false),
            accepted: false,
            noise: Aligned::zeros(dimension),
            proposal: Aligned::zeros(dimension),
            tuner: StepTuner::default(),
            learner: SliceWarmup::new(metric, dimension),
        })
    }

    fn adopt(&self, state: &mut Self::State, findings: &Findings) {
        if let Some(gaussian) = Metric::chosen(&self.metric, self.step_size).adopted(findings) {
            state.basis.gaussian = gaussian.clone();
        }
    }

    #[inline]
    fn step(
        &self,
        state: &mut Self::State,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        state.walk(target, rng).map(drop)
    }

    fn warm_up(
        &self,
        state: &mut Self::State,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        if state.learner.is_running(warmup) {
            state.learner.advance(&mut state.basis, target, warmup, rng)?;
            return Ok(false);
        }
        let acceptance = state.walk(target, rng)?.exp().min(1.0);
        let gaussian = &state.basis.gaussian;
        if self.step_size.is_none() {
            let goal = self.target_acceptance.unwrap_or(random_walk_acceptance(gaussian.dimension));
            state.tuner.update(&mut state.step_size, acceptance, goal);
            require_proper(gaussian.scales.iter().map(|scale| scale * state.step_size), target)?;
        }
        Ok(state.learner.ends_warmup(warmup, LAST_STEPS))
    }

    fn statistics(&self, _state: &Self::State) -> Vec<String> {
        vec!["acceptance".into()]
    }

    fn record(&self, state: &Self::State, statistics: &mut [f64]) {
        statistics[0] = f64::from(u8::from(state.accepted));
    }

    fn settings(&self) -> String {
        format!("{self:?}")
    }

    fn tuning(&self, state: &Self::State) -> Tuning {
        Tuning::of_metric("random walk", &state.basis.gaussian).with("step_size", [state.step_size])
    }

    fn approximation<'s>(&self, state: &'s Self::State) -> Option<&'s Gaussian> {
        state.learner.approximation(&state.basis)
    }
}
