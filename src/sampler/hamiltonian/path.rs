//! A trajectory of set length, ended by a Metropolis test.

use std::mem::swap;

use rand::RngExt;

use super::integrator::{Flow, Integrator};
use super::{DIVERGENCE, Dynamics, Transition};
use crate::sampler::Target;
use crate::{Generator, Result};

impl Dynamics {
    /// Proposes the point `steps` steps away. The caller reports a divergence if it is one.
    pub fn follow_path(
        &mut self,
        flow: Flow,
        steps: u32,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        self.begin(target, rng)?;
        let mut integrator = Integrator {
            gaussian: &self.gaussian,
            warps: &mut self.warps,
            stretched: &mut self.stretched,
            target,
        };
        let [end, previous] = &mut self.spare;
        let is_sound = |energy: f64| energy - self.current.energy <= DIVERGENCE;
        let mut transition =
            Transition { step_size: flow.step_size(), steps: 1, ..Default::default() };
        integrator.step(flow, &self.current, end)?;
        while transition.steps < steps && is_sound(end.energy) {
            swap(end, previous);
            integrator.step(flow, previous, end)?;
            transition.steps += 1;
        }
        let sound = is_sound(end.energy);
        if sound {
            transition.tally((self.current.energy - end.energy).exp(), false);
        }
        transition.divergent = !sound && !end.is_outside();
        let moved = rng.random::<f64>() < transition.acceptance;
        if moved {
            swap(&mut self.current, end);
        }
        self.finish(moved, transition, target);
        Ok(())
    }
}
