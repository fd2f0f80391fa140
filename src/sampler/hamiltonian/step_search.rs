//! The search for a step size of the right order of magnitude.

use super::Dynamics;
use super::integrator::{Flow, Integrator};
use crate::geometry::{LARGEST_SCALE, SMALLEST_SCALE};
use crate::sampler::Target;
use crate::{Error, Generator, Result};

/// This far out, rounding error is what stops a chain that is sliding along an endless ridge.
const RUNAWAY: f64 = 1e12;

impl Dynamics {
    /// Doubles or halves `step` until single steps from the current point change from likely
    /// to unlikely to be accepted, or back, and adopts the last likely one.
    pub fn search_step(
        &mut self,
        mut step: f64,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<f64> {
        let mut growing = None;
        while (SMALLEST_SCALE..=LARGEST_SCALE).contains(&step) {
            self.begin(target, rng)?;
            let mut integrator = Integrator {
                gaussian: &self.gaussian,
                warps: &mut self.warps,
                stretched: &mut self.stretched,
                target,
            };
            let end = &mut self.spare[0];
            integrator.step(Flow::leapfrog(step), &self.current, end)?;
            let likely = end.energy - self.current.energy < 0.5;
            // The first step decides which way the search goes.
            let is_growing = *growing.get_or_insert(likely);
            if is_growing {
                if !likely {
                    self.step_size = Some(step / 2.0);
                    return Ok(step / 2.0);
                }
                step *= 2.0;
            } else if !likely {
                step /= 2.0;
            } else if end.position[..] == self.current.position[..] {
                break; // The step is accepted only because it is too small to move the point.
            } else {
                self.step_size = Some(step);
                return Ok(step);
            }
        }
        let point = target.describe();
        let position = target.point().position();
        Err(if step > LARGEST_SCALE {
            Error::Improper { symptom: format!("steps of any size are accepted from {point}") }
        } else if position.iter().any(|x| x.abs() > RUNAWAY) {
            Error::Improper { symptom: format!("the chain has run off to {point}") }
        } else {
            Error::StepSizeCollapsed { point }
        })
    }
}
