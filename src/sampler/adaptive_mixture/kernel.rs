//! The Markov kernel that samples with a fitted mixture q.
//!
//! Lay independent draws from q end to end, each as long as its weight p / q. A point on that line falls in a draw
//! from p. A transition strides a fixed length along the line, so the chain stays on a draw for a time in proportion to its
//! weight. Independence Metropolis does that only on average, and needs nearly twice the evaluations.
//!
//! A draw in a thin tail can be very heavy. So the heavier the draw, the more random-walk steps follow.

use std::sync::Arc;

use rand::RngExt;
use rand_distr::Exp1;
use serde::{Deserialize, Serialize};

use crate::density::Nesting;
use crate::geometry::mixture::{Densities, GlobalFit, LocalStep};
use crate::math::matrix::Matrix;
use crate::sampler::Target;
use crate::{Generator, Result};

/// A stride is long enough for about this share of an effective draw.
const DRAWS_IN_STRIDE: f64 = 0.32;
/// In evaluations.
const SHORTEST_STRIDE: f64 = 0.6;
const LONGEST_STRIDE: f64 = 100.0;
/// Where it cannot stride, a transition makes the jumps for about so many effective proposals, and at most so many.
const JUMPED_DRAWS: f64 = 1.5;
const MOST_JUMPS: f64 = 8.0;
/// A stride turns back if it passes this many times the usual number of draws.
const PATIENCE: f64 = 50.0;
/// Draws are evaluated ahead in batches that double up to this size.
const LARGEST_BATCH: usize = 64;
/// A draw gets a local step in each transition for every so many mean weights beyond an ordinary few, within these limits.
const HEAVY: f64 = 20.0;
const ORDINARY: f64 = 2.0;
const LEAST_LOCAL: f64 = 0.01;
const MOST_LOCAL: f64 = 16.0;
/// The same where weights are unknown.
const BLIND_LOCAL: f64 = 0.1;
/// Keeps a weight finite.
const GREATEST_LOG_WEIGHT: f64 = 600.0;

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::sampler) struct Kernel {
    pub fit: Arc<GlobalFit>,
    /// The share of the present draw's length that lies ahead. It is uniform, and independent of the draw.
    ahead: Option<f64>,
    /// The last point whose density under the mixture was needed, and that.
    known: Vec<f64>,
    known_log_mixture: f64,
    batch: Batch,
}

/// Draws from the mixture that are made ahead.
#[derive(Clone, Serialize, Deserialize)]
struct Batch {
    positions: Matrix,
    mixture: Densities,
    /// Empty unless they are evaluated ahead too.
    log_densities: Vec<f64>,
    used: usize,
}

impl Kernel {
    pub fn new(fit: Arc<GlobalFit>) -> Self {
        let positions = Matrix::zeros(0, fit.mixture.dimension());
        let batch =
            Batch { positions, mixture: Densities::default(), log_densities: Vec::new(), used: 0 };
        Self { fit, ahead: None, known: Vec::new(), known_log_mixture: f64::NAN, batch }
    }

    /// It notices by itself if only the point has changed.
    pub fn forget(&mut self) {
        *self = Self::new(Arc::clone(&self.fit));
    }

    /// The evaluations in a transition.
    pub fn stride(&self) -> f64 {
        (DRAWS_IN_STRIDE / self.fit.efficiency).clamp(SHORTEST_STRIDE, LONGEST_STRIDE)
    }

    pub fn step(&mut self, target: &mut Target, rng: &mut Generator) -> Result<()> {
        if self.knows_weights(target) {
            self.make_stride(target, rng)?;
        } else {
            for _ in 0..(JUMPED_DRAWS / self.fit.efficiency).min(MOST_JUMPS).round() as usize {
                self.jump(target, rng)?;
            }
        }
        self.move_locally(target, rng)
    }

    /// A weight needs the target's mass, which changes from one transition to the next in a block or on a rung.
    fn knows_weights(&self, target: &Target) -> bool {
        target.nesting == Nesting::Outermost && self.fit.log_mean_weight.is_finite()
    }

    /// The mixture's log density at the chain's point.
    fn log_mixture(&mut self, target: &Target) -> f64 {
        let position = target.point().position();
        if self.known != position {
            self.known_log_mixture = self.fit.mixture.log_density(position);
            position.clone_into(&mut self.known);
        }
        self.known_log_mixture
    }

    /// In units of the mean.
    fn weight(&self, log_density: f64, log_mixture: f64) -> f64 {
        if log_density == f64::NEG_INFINITY {
            return 0.0;
        }
        (log_density - log_mixture - self.fit.log_mean_weight).min(GREATEST_LOG_WEIGHT).exp()
    }

    /// The index of the next draw of the batch. Given a target, a new batch is evaluated at once.
    fn next_draw(&mut self, target: Option<&mut Target>, rng: &mut Generator) -> Result<usize> {
        if self.batch.used == self.batch.mixture.logs.len() {
            let count = (2 * self.batch.used).clamp(1, LARGEST_BATCH);
            let positions = self.fit.mixture.draw(count, rng).positions;
            let mixture = self.fit.mixture.densities(&positions);
            let mut log_densities = Vec::new();
            if let Some(target) = target {
                log_densities = target.log_densities(&positions, &|k| mixture.is_wild[k])?;
            }
            self.batch = Batch { positions, mixture, log_densities, used: 0 };
        }
        self.batch.used += 1;
        Ok(self.batch.used - 1)
    }

    fn move_to_draw(&mut self, index: usize, log_density: f64, target: &mut Target) {
        let position = self.batch.positions.row(index);
        target.move_to(position, log_density);
        position.clone_into(&mut self.known);
        self.known_log_mixture = self.batch.mixture.logs[index];
    }

    fn make_stride(&mut self, target: &mut Target, rng: &mut Generator) -> Result<()> {
        let ahead = self.ahead.unwrap_or_else(|| rng.random());
        let log_mixture = self.log_mixture(target);
        let weight = self.weight(target.point().log_density(), log_mixture);
        // How far the line so far reaches beyond the end of the stride.
        let mut beyond = ahead * weight - self.stride();
        if beyond >= 0.0 {
            self.ahead = Some(beyond / weight);
            return Ok(());
        }
        for _ in 0..(PATIENCE * self.stride()) as usize {
            let index = self.next_draw(Some(target), rng)?;
            let log_density = self.batch.log_densities[index];
            let weight = self.weight(log_density, self.batch.mixture.logs[index]);
            beyond += weight;
            if beyond > 0.0 {
                self.ahead = Some(beyond / weight);
                self.move_to_draw(index, log_density, target);
                return Ok(());
            }
        }
        // The stride back would pass as many draws, so turning round keeps the balance.
        self.ahead = Some(1.0 - ahead);
        Ok(())
    }

    /// One step of independence Metropolis.
    fn jump(&mut self, target: &mut Target, rng: &mut Generator) -> Result<()> {
        let index = self.next_draw(None, rng)?;
        let Batch { positions, mixture, .. } = &self.batch;
        let log_density =
            target.tolerant_log_density(positions.row(index), mixture.is_wild[index])?;
        let log_weight = log_density - mixture.logs[index];
        let log_ratio = log_weight - (target.point().log_density() - self.log_mixture(target));
        if log_ratio > -rng.sample::<f64, _>(Exp1) {
            self.move_to_draw(index, log_density, target);
        }
        Ok(())
    }

    /// The local steps for each transition at a point with these log densities.
    fn local_rate(&self, [log_density, log_mixture]: [f64; 2], target: &Target) -> f64 {
        if !self.knows_weights(target) {
            return BLIND_LOCAL;
        }
        ((self.weight(log_density, log_mixture) - ORDINARY) / HEAVY).clamp(LEAST_LOCAL, MOST_LOCAL)
    }

    /// Runs the local steps as a jump process for one unit of time.
    fn move_locally(&mut self, target: &mut Target, rng: &mut Generator) -> Result<()> {
        let mut time = 0.0;
        // A Poisson count is never ten times its mean.
        for _ in 0..10 * MOST_LOCAL as usize {
            let before = [target.point().log_density(), self.log_mixture(target)];
            time += rng.sample::<f64, _>(Exp1) / self.local_rate(before, target);
            if time > 1.0 {
                break;
            }
            self.step_locally(before, target, rng)?;
        }
        Ok(())
    }

    fn step_locally(
        &mut self,
        before: [f64; 2],
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        let mixture = &self.fit.mixture;
        let Some(LocalStep { position, log_ratio }) =
            mixture.local_step(target.point().position(), rng)
        else {
            return Ok(());
        };
        let after = [target.log_density(&position)?, mixture.log_density(&position)];
        // The chances of choosing the component at either end, and the Jacobians, come to these ratios.
        let log_weights = (after[0] - after[1]) - (before[0] - before[1]);
        let log_rates = (self.local_rate(after, target) / self.local_rate(before, target)).ln();
        if log_ratio + log_weights + log_rates > -rng.sample::<f64, _>(Exp1) {
            target.move_to(&position, after[0]);
            self.known = position;
            self.known_log_mixture = after[1];
        }
        Ok(())
    }
}
