//! Quarter-period rotation HMC, mixed with NUTS.
//!
//! For a standard normal, a quarter period of the exact flow gives an independent draw for one
//! gradient. For a target that whitens to nearly that, the Metropolis test corrects the rest.
//! Such long steps can stick in a tail, so a fixed share of the transitions are NUTS.

use std::f64::consts::FRAC_PI_2;

use rand::RngExt;

use serde::{Deserialize, Serialize};

use super::compose::forward;
use super::hamiltonian::Flow;
use super::nuts::NutsState;
use super::{Gaussian, Nuts, Sampler, Target, Tuning, Warmup};
use crate::{Generator, Result};

/// Below this Fisher divergence for each dimension, a target is close to Gaussian.
pub(super) const NEARLY_GAUSSIAN: f64 = 0.25;
/// Transitions in the trial of one number of steps.
const TRIAL: u32 = 60;
const MOST_STEPS: u32 = 8;
/// NUTS gets at least this many gradients for each one of rotation, in case there is a tail that
/// warm-up never saw.
const NUTS_COST: f64 = 0.35;

/// Rotation HMC where warm-up finds that it works, and NUTS alone where not. It needs a gradient,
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
    choice: Choice,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Choice {
    /// On trial, with the transitions so far and the sum of their chances of rejection.
    Trying {
        steps: u32,
        transitions: u32,
        rejections: f64,
    },
    Rotate {
        steps: u32,
        nuts_share: f64,
    },
    Nuts,
}

impl RotationState {
    pub(super) fn rotates(&self) -> bool {
        matches!(self.choice, Choice::Rotate { .. })
    }

    fn rotate(&mut self, steps: u32, target: &mut Target, rng: &mut Generator) -> Result<()> {
        let flow = Flow::rotation(FRAC_PI_2 * rng.random_range(0.9..1.2) / f64::from(steps));
        self.inner.dynamics.follow_path(flow, steps, target, rng)?;
        // These steps are long on purpose: one that overshoots is a rejection and no divergence.
        self.inner.dynamics.last.divergent = false;
        Ok(())
    }
}

impl Sampler for Rotation {
    type State = RotationState;

    fn start(&self, target: &mut Target, rng: &mut Generator) -> Result<RotationState> {
        let choice = Choice::Trying { steps: 1, transitions: 0, rejections: 0.0 };
        Ok(RotationState { inner: self.nuts.start(target, rng)?, choice })
    }

    fn step(
        &self,
        state: &mut RotationState,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        match state.choice {
            Choice::Rotate { steps, nuts_share } if rng.random::<f64>() >= nuts_share => {
                state.rotate(steps, target, rng)
            }
            _ => self.nuts.step(&mut state.inner, target, rng),
        }
    }

    fn warm_up(
        &self,
        state: &mut RotationState,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        let dimension = state.inner.dynamics.gaussian.dimension as f64;
        let promising = state.inner.learner.metric_is_final()
            && state.inner.learner.divergence < NEARLY_GAUSSIAN * dimension;
        let (Choice::Trying { steps, transitions, rejections }, true) = (state.choice, promising)
        else {
            return self.nuts.warm_up(&mut state.inner, target, warmup, rng);
        };
        state.rotate(steps, target, rng)?;
        let (transitions, rejections) =
            (transitions + 1, rejections + 1.0 - state.inner.dynamics.last.symmetric_acceptance);
        let rate = rejections / f64::from(TRIAL);
        state.choice = match rate > if steps == 1 { 0.15 } else { 0.2 } {
            true if steps == MOST_STEPS => Choice::Nuts,
            true => Choice::Trying { steps: steps + 1, transitions: 0, rejections: 0.0 },
            false if transitions < TRIAL => Choice::Trying { steps, transitions, rejections },
            false => {
                let affordable =
                    (NUTS_COST * f64::from(steps) / state.inner.learner.steps).clamp(0.02, 0.2);
                Choice::Rotate { steps, nuts_share: affordable.max(rate) }
            }
        };
        Ok(warmup.is_last(matches!(state.choice, Choice::Rotate { .. })))
    }

    forward!(self, state => self.nuts, state.inner; adopt, forget, statistics, approximation);

    fn tuning(&self, state: &RotationState) -> Tuning {
        let mut tuning = self.nuts.tuning(&state.inner);
        if let Choice::Rotate { steps, nuts_share } = state.choice {
            tuning.method.insert_str(0, "rotation HMC with ");
            tuning =
                tuning.with("rotation_steps", [f64::from(steps)]).with("nuts_share", [nuts_share]);
        }
        tuning
    }
}
