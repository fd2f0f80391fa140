//! Jumps between the likely states of a group of integers, which warm-up finds by trying them all.
//!
//! Changing one or two elements at a time cannot get from one cause to three others that explain
//! the same data.

use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_distr::Exp1;
use serde::{Deserialize, Serialize};

use crate::math::order::sorted_by;
use crate::sampler::Target;
use crate::{Generator, Result};

/// The most states in all censuses of one sampler together.
pub(super) const MOST_STATES: f64 = 131_072.0;
const MOST_KEPT: usize = 512;
/// A state this far below the likeliest is not kept.
const NEGLIGIBLE: f64 = 15.0;
/// The transitions of warm-up that the count is spread over.
const TRANSITIONS: usize = 64;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Census {
    group: Vec<usize>,
    counted: usize,
    /// The states to propose, the likeliest first.
    likely: Vec<Tried>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Tried {
    state: Vec<f64>,
    /// At the time that it was tried.
    log_density: f64,
}

impl Census {
    pub fn new(group: Vec<usize>) -> Self {
        Self { group, counted: 0, likely: Vec::new() }
    }

    fn state(&self, target: &Target) -> Vec<f64> {
        self.group.iter().map(|&index| target.point().values()[index]).collect()
    }

    fn set(&self, state: &[f64], target: &mut Target) {
        for (&index, &value) in self.group.iter().zip(state) {
            target.point.values_mut()[index] = value;
        }
    }

    /// The log density that a state must exceed to be kept.
    fn least_kept(&self) -> f64 {
        self.likely.first().map_or(f64::NEG_INFINITY, |best| best.log_density - NEGLIGIBLE)
    }

    /// Tries the next few states.
    pub fn count(&mut self, target: &mut Target) -> Result<()> {
        let states = target.parameters().states(&self.group) as usize;
        let before = self.state(target);
        let next = self.counted..states.min(self.counted + states.div_ceil(TRANSITIONS));
        self.counted = next.end;
        for state in next.clone() {
            target.density.parameters().set_state(&self.group, state, target.point.values_mut());
            let value = target.quietly(|target| target.block_log_density(&self.group))?;
            if value > self.least_kept() {
                self.likely.push(Tried { state: self.state(target), log_density: value });
            }
        }
        if !next.is_empty() {
            self.likely = sorted_by(self.likely.drain(..), |tried| -tried.log_density);
            let least = self.least_kept();
            let kept = self.likely.partition_point(|tried| tried.log_density > least);
            self.likely.truncate(kept.min(MOST_KEPT));
        }
        self.set(&before, target);
        Ok(())
    }

    /// An independence proposal. Its weights are tempered, as the other parameters have moved since.
    pub fn jump(&self, target: &mut Target, rng: &mut Generator) -> Result<()> {
        let old = self.state(target);
        let Some(from) = self.likely.iter().find(|tried| tried.state == old) else {
            return Ok(());
        };
        let best = self.likely[0].log_density;
        let weight = |tried: &Tried| (0.5 * (tried.log_density - best)).exp();
        let Ok(to) = self.likely.choose_weighted(rng, weight) else {
            return Ok(());
        };
        let before = target.block_log_density(&self.group)?;
        self.set(&to.state, target);
        let after = target.block_log_density(&self.group)?;
        let log_ratio = after - before + 0.5 * (from.log_density - to.log_density);
        if log_ratio < -rng.sample::<f64, _>(Exp1) {
            self.set(&old, target);
        }
        Ok(())
    }
}
