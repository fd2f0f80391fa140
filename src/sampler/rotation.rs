//! Quarter-period rotation HMC, mixed with NUTS.
//!
//! For a standard normal, a quarter period of the exact flow gives an independent draw for one
//! gradient. For a target that whitens to nearly that, the Metropolis test corrects the rest.
//! Such long steps can stick in a tail, so a fixed share of the transitions are NUTS.

use std::f64::consts::FRAC_PI_2;
use std::ops::Range;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::compose::forward;
use super::hamiltonian::Flow;
use super::nuts::NutsState;
use super::trial::{DRAW_COST, Entrant, Safeguard, Trial};
use super::{Findings, Gaussian, Nuts, Sampler, Target, Tuning, Warmup};
use crate::math::variates::pick;
use crate::{Generator, Result};

/// The steps that a quarter turn may be cut into. NUTS is the kernel after these.
const STEPS: [u32; 6] = [1, 2, 3, 4, 6, 8];
const NUTS: usize = STEPS.len();
/// The angle, in quarter turns, is random so that no path comes back to its start.
const TURNS: Range<f64> = 0.9..1.2;
const SAFEGUARD: Safeguard = Safeguard::of(NUTS);

/// Rotation HMC where a trial in warm-up finds that it pays, and NUTS alone where not. It needs a gradient,
/// and is what [`sample`](crate::sample) runs, [with moves](super::WithMoves), if there is one.
///
/// Each draw records what one of [`Nuts`] does. A rotation has `depth` 0.
///
/// ```
/// use ergodic::prelude::*;
///
/// let normal = Model::build(|m| _ = m.params("x", 5, normal(1.0, 2.0)))?;
/// let chain = ergodic::sampler::Rotation::new().on(&normal).seed(1).run()?;
/// assert_eq!(chain.tuning()[0].get("rotation_steps"), Some(&[1.0][..]));
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Rotation {
    pub(super) nuts: Nuts,
}

impl Rotation {
    /// A sampler that tunes everything itself.
    pub fn new() -> Self {
        Self::default()
    }
}

/// The state of a [`Rotation`] chain.
#[derive(Clone, Serialize, Deserialize)]
pub struct RotationState {
    inner: NutsState,
    stage: Stage,
    effort: usize,
    /// The transitions of warm-up that were not those of NUTS.
    rotations: usize,
    is_nuts_tuned: bool,
}

#[derive(Clone, Serialize, Deserialize)]
enum Stage {
    LearningMetric,
    Trying(Box<Trial>),
    /// With the chance of each kernel.
    Rotating(Vec<f64>),
    NutsAlone,
}

impl RotationState {
    fn rotate(&mut self, steps: u32, target: &mut Target, rng: &mut Generator) -> Result<()> {
        let flow = Flow::rotation(FRAC_PI_2 * rng.random_range(TURNS) / f64::from(steps));
        self.inner.dynamics.follow_path(flow, steps, target, rng)?;
        // These steps are long on purpose, so one may well overshoot.
        self.overlook_divergence();
        Ok(())
    }

    /// Records the last transition as a rejection, if it diverged.
    pub(super) fn overlook_divergence(&mut self) {
        self.inner.dynamics.last.divergent = false;
    }

    /// The kernel in words, and the settings that do not depend on the coordinates.
    pub(super) fn tuning_without_metric(&self) -> Tuning {
        let step_size = self.inner.dynamics.step_size;
        self.with_rotations(Tuning::new("NUTS").with("step_size", step_size.as_slice()))
    }

    fn with_rotations(&self, mut of_nuts: Tuning) -> Tuning {
        let Stage::Rotating(chances) = &self.stage else { return of_nuts };
        let used = STEPS.iter().zip(chances).filter(|&(_, &chance)| chance > 0.0);
        let steps = Vec::from_iter(used.map(|(&steps, _)| f64::from(steps)));
        of_nuts.method.insert_str(0, "rotation HMC with ");
        of_nuts.with("rotation_steps", steps).with("nuts_share", [chances[NUTS]])
    }
}

impl Rotation {
    /// A transition of NUTS, which goes on with its warm-up if that is not over.
    fn tune_nuts(
        &self,
        state: &mut RotationState,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<()> {
        if state.is_nuts_tuned {
            return self.nuts.step(&mut state.inner, target, rng);
        }
        let own = Warmup { iteration: warmup.iteration - state.rotations, ..warmup };
        state.is_nuts_tuned = self.nuts.warm_up(&mut state.inner, target, own, rng)?;
        Ok(())
    }

    /// One transition of the trial, and the stage that follows it.
    fn try_kernel(
        &self,
        mut trial: Box<Trial>,
        state: &mut RotationState,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<Stage> {
        let kernel = trial.next().unwrap_or(NUTS);
        if kernel == NUTS {
            trial.run(kernel, target, |target| self.tune_nuts(state, target, warmup, rng))?;
        } else {
            trial.run(kernel, target, |target| state.rotate(STEPS[kernel], target, rng))?;
            state.rotations += 1;
            // Rejections gather in the tails, so each calls for a transition of NUTS.
            let rejection = 1.0 - state.inner.dynamics.last.symmetric_acceptance;
            trial.charge(kernel, rejection * state.inner.learner.steps);
        }
        if trial.next().is_some() && !warmup.is_last(false) {
            return Ok(Stage::Trying(trial));
        }
        let mut chances = trial.chances(SAFEGUARD);
        if chances[NUTS] == 1.0 {
            return Ok(Stage::NutsAlone);
        }
        let rejected: f64 = (0..NUTS).map(|k| chances[k] * trial.kernel(k).rejection_rate()).sum();
        if rejected > chances[NUTS] {
            let factor = (1.0 - rejected) / (1.0 - chances[NUTS]);
            for chance in &mut chances {
                *chance *= factor;
            }
            chances[NUTS] = rejected;
        }
        Ok(Stage::Rotating(chances))
    }
}

impl Sampler for Rotation {
    type State = RotationState;

    fn start(&self, target: &mut Target, rng: &mut Generator) -> Result<RotationState> {
        let mut inner = self.nuts.start(target, rng)?;
        inner.learner.warps = true;
        Ok(RotationState {
            inner,
            stage: Stage::LearningMetric,
            effort: 1,
            rotations: 0,
            is_nuts_tuned: false,
        })
    }

    fn adopt(&self, state: &mut RotationState, findings: &Findings) {
        self.nuts.adopt(&mut state.inner, findings);
        state.effort = findings.effort();
    }

    fn step(
        &self,
        state: &mut RotationState,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        if let Stage::Rotating(chances) = &state.stage
            && let Some(kernel @ ..NUTS) = pick(chances.iter().copied(), rng)
        {
            return state.rotate(STEPS[kernel], target, rng);
        }
        self.nuts.step(&mut state.inner, target, rng)
    }

    fn warm_up(
        &self,
        state: &mut RotationState,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        match std::mem::replace(&mut state.stage, Stage::NutsAlone) {
            Stage::Trying(trial) => {
                state.stage = self.try_kernel(trial, state, target, warmup, rng)?;
            }
            other => {
                state.stage = other;
                self.tune_nuts(state, target, warmup, rng)?;
            }
        }
        let learner = &state.inner.learner;
        if matches!(state.stage, Stage::LearningMetric) && learner.metric_is_final() {
            let costs = STEPS.map(f64::from).into_iter().chain([learner.steps]);
            let trial = Trial::new(costs.map(Entrant::ready).collect(), DRAW_COST, state.effort);
            state.stage = Stage::Trying(Box::new(trial));
        }
        let is_over = match &state.stage {
            Stage::LearningMetric | Stage::Trying(_) => false,
            // Where NUTS makes few of the transitions, its step size need not be tuned finely.
            Stage::Rotating(chances) => state.is_nuts_tuned || chances[NUTS] < SAFEGUARD.share,
            Stage::NutsAlone => state.is_nuts_tuned,
        };
        Ok(warmup.is_last(is_over))
    }

    forward!(self, state => self.nuts, state.inner; forget, statistics, approximation);

    fn tuning(&self, state: &RotationState) -> Tuning {
        let tuning = state.with_rotations(self.nuts.tuning(&state.inner));
        let warped = Vec::from_iter(state.inner.dynamics.warps.coordinates().map(|k| k as f64));
        if warped.is_empty() { tuning } else { tuning.with("warped_coordinates", warped) }
    }
}
