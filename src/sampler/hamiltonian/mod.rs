//! What HMC, NUTS and rotation HMC share: dynamics in whitened coordinates, and trajectories.

mod halving;
mod integrator;
mod leap;
mod path;
mod search;
mod tree;

use serde::{Deserialize, Serialize};

pub(crate) use integrator::{Flow, Phase};
pub(crate) use leap::Funnel;
pub(crate) use tree::TreeRule;

use super::whitening::Whitening;
use super::{Event, Target};
use crate::math::aligned::Aligned;
use crate::{Error, Generator, Result};

/// A rise in energy beyond this is a divergence.
const DIVERGENCE: f64 = 1000.0;

/// A chain's Hamiltonian system: its metric, and its point with the gradient there.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Dynamics {
    pub whitening: Whitening,
    pub current: Phase,
    /// Whether `current` is the target's point.
    pub cached: bool,
    #[serde(skip)]
    scratch: Scratch,
}

/// Buffers that are allocated once and hold nothing between transitions.
#[derive(Clone, Default)]
struct Scratch {
    phases: [Phase; 6],
    spare: [Phase; 2],
    spans: Vec<tree::Span>,
    stretched: Aligned,
}

/// What happened in one transition.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Transition {
    /// The mean of min(1, exp(−ΔH)) over the candidates.
    pub acceptance: f64,
    /// The mean of 2 / (1 + exp|ΔH|), counting 0 for a step that had to be halved. At
    /// equilibrium it estimates the same as `acceptance`, with less noise.
    pub accuracy: f64,
    pub divergent: bool,
    /// Whether a limit on depth or steps ended the trajectory.
    pub limited: bool,
    pub depth: u32,
    pub steps: u32,
    pub step_size: f64,
    pub energy: f64,
}

impl Transition {
    /// The names of the per-draw statistics. A trajectory that is no tree leaves out the last.
    pub const STATISTICS: [&str; 6] =
        ["acceptance", "divergent", "energy", "step_size", "steps", "depth"];

    pub fn record(&self, statistics: &mut [f64]) {
        let values = [
            self.acceptance,
            f64::from(u8::from(self.divergent)),
            self.energy,
            self.step_size,
            f64::from(self.steps),
            f64::from(self.depth),
        ];
        statistics.iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
    }

    /// Passes what went wrong on to the run's warnings.
    #[inline]
    pub fn report(&self, target: &mut Target) {
        if self.divergent {
            target.report(Event::Divergence);
        }
        if self.limited {
            target.report(Event::LimitHit);
        }
    }

    /// Adds a candidate whose weight is `ratio` times the start's.
    #[inline]
    fn tally(&mut self, ratio: f64, halved: bool) {
        self.acceptance += ratio.min(1.0);
        if !halved {
            self.accuracy += 2.0 * ratio.min(1.0) / (1.0 + ratio);
        }
    }
}

impl Dynamics {
    /// The dynamics at the target's point, where the gradient must exist and be finite.
    pub fn new(sampler: &'static str, whitening: Whitening, target: &mut Target) -> Result<Self> {
        target.require_continuous(sampler)?;
        let current = Phase::new(whitening.dimension);
        let mut dynamics = Self { whitening, current, cached: false, scratch: Scratch::default() };
        dynamics.load(target).map_err(|error| match error {
            Error::NoGradient { .. } => Error::NoGradient { sampler },
            other => other,
        })?;
        if let Some(index) = dynamics.current.score.iter().position(|g| !g.is_finite()) {
            let (name, point) = (target.parameters().coordinate_name(index), target.describe());
            let cause = format!(
                "the gradient by `{name}` is not finite at {point}, though the log density is, so \
                 first check how that derivative is computed"
            );
            return Err(Error::InvalidPoint { cause });
        }
        Ok(dynamics)
    }

    pub fn set_whitening(&mut self, whitening: Whitening) {
        self.whitening = whitening;
        self.current.whiten(&self.whitening);
    }

    /// Brings `current` up to date with the target's point.
    pub fn load(&mut self, target: &mut Target) -> Result<()> {
        if !self.cached {
            let dimension = self.whitening.dimension;
            self.current.position[..dimension].copy_from_slice(target.point().position());
            self.current.evaluate(dimension, target)?;
            self.current.whiten(&self.whitening);
            self.cached = true;
        }
        Ok(())
    }

    /// Starts a trajectory from the target's point with a fresh momentum.
    #[inline]
    fn begin(&mut self, target: &mut Target, rng: &mut Generator) -> Result<()> {
        let dimension = self.whitening.dimension;
        if self.scratch.stretched.is_empty() {
            self.scratch.phases.fill_with(|| Phase::new(dimension));
            self.scratch.spare.fill_with(|| Phase::new(dimension));
            self.scratch.stretched = Aligned::zeros(dimension);
        }
        self.load(target)?;
        self.current.draw_momentum(dimension, rng);
        Ok(())
    }

    /// Ends a trajectory at `current`.
    #[inline]
    fn finish(&self, moved: bool, transition: &mut Transition, target: &mut Target) {
        if moved {
            let position = &self.current.position[..self.whitening.dimension];
            target.move_to(position, self.current.log_density);
        }
        transition.energy = self.current.energy;
    }
}
