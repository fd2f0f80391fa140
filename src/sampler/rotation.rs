//! Quarter-period rotation HMC, mixed with NUTS.
//!
//! For a standard normal, a quarter period of the exact flow gives an independent draw for one
//! gradient. For a target that whitens to nearly that, the Metropolis test corrects the rest.
//! Such long steps can stick in a tail, so a fixed share of the transitions are NUTS. If a tail
//! is found to be heavy, or a funnel, each transition ends with a leap along it.

use std::f64::consts::FRAC_PI_2;

use rand::RngExt;
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use super::adapt::schedule::{HamiltonianState, NEARLY_GAUSSIAN, Settings};
use super::hamiltonian::{Flow, Transition};
use super::{Nuts, Sampler, Target, Tuning, Warmup};
use crate::{Generator, Result};

/// Transitions in the trial of one number of steps.
const TRIAL: u32 = 30;
const MOST_STEPS: u32 = 8;
/// NUTS gets at least this many gradients for each one of rotation, in case there is a tail that
/// warm-up never saw.
const NUTS_COST: f64 = 0.35;

/// Rotation HMC where warm-up finds that it works, and NUTS alone where not.
#[derive(Clone, Debug)]
pub(super) struct Rotation {
    nuts: Nuts,
}

impl Default for Rotation {
    fn default() -> Self {
        Self { nuts: Nuts { settings: Settings { seek_funnels: true, ..Settings::default() } } }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct RotationState {
    shared: HamiltonianState,
    choice: Choice,
    /// The axes with a heavy tail, once the metric is final.
    heavy_axes: Option<Vec<usize>>,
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
    fn rotate(&mut self, steps: u32, target: &mut Target, rng: &mut Generator) -> Result<()> {
        let flow = Flow::rotation(FRAC_PI_2 * rng.random_range(0.9..1.2) / f64::from(steps));
        let transition = self.shared.dynamics.follow_path(flow, steps, target, rng)?;
        // These steps are long on purpose: one that overshoots is a rejection and no divergence.
        self.shared.last = Transition { divergent: false, ..transition };
        Ok(())
    }
}

impl Sampler for Rotation {
    type State = RotationState;

    fn start(&self, target: &mut Target, rng: &mut Generator) -> Result<RotationState> {
        let choice = Choice::Trying { steps: 1, transitions: 0, rejections: 0.0 };
        Ok(RotationState { shared: self.nuts.start(target, rng)?, choice, heavy_axes: None })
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
            _ => self.nuts.step(&mut state.shared, target, rng),
        }?;
        if let Some(funnel) = state.shared.funnels.choose(rng) {
            state.shared.dynamics.rescale(funnel, target, rng)?;
        }
        match state.heavy_axes.as_ref().and_then(|axes| axes.choose(rng)) {
            Some(&axis) => state.shared.dynamics.leap(axis, target, rng),
            None => Ok(()),
        }
    }

    fn warm_up(
        &self,
        state: &mut RotationState,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        if state.heavy_axes.is_none() && state.shared.metric_is_final() {
            state.heavy_axes = Some(state.shared.dynamics.heavy_axes(target)?);
        }
        let dimension = state.shared.dynamics.whitening.dimension as f64;
        let promising =
            state.shared.metric_is_final() && state.shared.divergence < NEARLY_GAUSSIAN * dimension;
        let (Choice::Trying { steps, transitions, rejections }, true) = (state.choice, promising)
        else {
            return self.nuts.warm_up(&mut state.shared, target, warmup, rng);
        };
        state.rotate(steps, target, rng)?;
        let (transitions, rejections) =
            (transitions + 1, rejections + 1.0 - state.shared.last.accuracy);
        let rate = rejections / f64::from(TRIAL);
        state.choice = match rate > if steps == 1 { 0.15 } else { 0.2 } {
            true if steps == MOST_STEPS => Choice::Nuts,
            true => Choice::Trying { steps: steps + 1, transitions: 0, rejections: 0.0 },
            false if transitions < TRIAL => Choice::Trying { steps, transitions, rejections },
            false => {
                let affordable =
                    (NUTS_COST * f64::from(steps) / state.shared.steps).clamp(0.02, 0.2);
                Choice::Rotate { steps, nuts_share: affordable.max(rate) }
            }
        };
        let chosen = matches!(state.choice, Choice::Rotate { .. });
        Ok(warmup.length.map_or(chosen, |length| warmup.iteration + 1 >= length))
    }

    fn forget(&self, state: &mut RotationState) {
        self.nuts.forget(&mut state.shared);
    }

    fn statistics(&self, state: &RotationState) -> Vec<String> {
        self.nuts.statistics(&state.shared)
    }

    fn record(&self, state: &RotationState, statistics: &mut [f64]) {
        self.nuts.record(&state.shared, statistics);
    }

    fn tuning(&self, state: &RotationState) -> Tuning {
        let mut tuning = self.nuts.tuning(&state.shared);
        if let Choice::Rotate { steps, nuts_share } = state.choice {
            tuning.method.insert_str(0, "rotation HMC with ");
            tuning =
                tuning.with("rotation_steps", [f64::from(steps)]).with("nuts_share", [nuts_share]);
        }
        let axes = state.heavy_axes.iter().flatten().map(|&axis| axis as f64);
        let hubs = state.shared.funnels.iter().map(|funnel| funnel.hub as f64);
        tuning.with("heavy_axes", Vec::from_iter(axes)).with("funnel_hubs", Vec::from_iter(hubs))
    }
}
