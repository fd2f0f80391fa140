//! Step halving inside a trajectory (WALNUTS: Bou-Rabee, Carpenter, Kleppe and Liu, 2025).
//!
//! Level k covers a step's time with 2ᵏ leapfrog steps. The coarsest level that holds the energy
//! steady is used, and only if the same search from the far end would choose it too.

use std::mem::swap;

use super::tree::Outcome;
use crate::Result;
use crate::sampler::hamiltonian::{Flow, Integrator, Phase};

/// A level fails once its highest and lowest energies are further apart than this.
const TOLERANCE: f64 = 2.0;
const FINEST_LEVEL: u32 = 10;

#[derive(PartialEq)]
enum Level {
    Passed,
    Failed,
    /// It met the edge of the support, and finer levels would only meet it at greater cost.
    Outside,
}

impl Integrator<'_, '_> {
    /// Covers the time `step` from `from`, writing the end point to `to`.
    #[inline]
    pub(super) fn halving_step(
        &mut self,
        step: f64,
        from: &Phase,
        to: &mut Phase,
        [spare, back]: &mut [Phase; 2],
    ) -> Result<Outcome> {
        for level in 0..=FINEST_LEVEL {
            match self.try_level(level, step, from, to, spare)? {
                Level::Failed => continue,
                Level::Outside => return Ok(Outcome::Outside),
                Level::Passed => {}
            }
            for coarser in (0..level).rev() {
                if self.try_level(coarser, -step, to, back, spare)? != Level::Failed {
                    return Ok(Outcome::Irreversible);
                }
            }
            return Ok(Outcome::Arrived { halved: level > 0 });
        }
        Ok(if to.is_outside() { Outcome::Outside } else { Outcome::Diverged })
    }

    #[inline]
    fn try_level(
        &mut self,
        level: u32,
        step: f64,
        from: &Phase,
        to: &mut Phase,
        spare: &mut Phase,
    ) -> Result<Level> {
        let count = 1_u32 << level;
        let flow = Flow::leapfrog(step / f64::from(count));
        let (mut lowest, mut highest) = (from.energy, from.energy);
        for index in 0..count {
            if index == 0 {
                self.step(flow, from, to)?;
            } else {
                swap(to, spare);
                self.step(flow, spare, to)?;
            }
            // An unstable step can also leap out of the support, so only a gentle approach counts.
            if to.is_outside() && index > 0 && level >= 2 {
                return Ok(Level::Outside);
            }
            (lowest, highest) = (lowest.min(to.energy), highest.max(to.energy));
            if to.energy.is_nan() || highest - lowest > TOLERANCE {
                return Ok(Level::Failed);
            }
        }
        Ok(Level::Passed)
    }
}
