//! What HMC, NUTS and rotation HMC share: dynamics in whitened coordinates, and trajectories.

mod integrator;
mod path;
mod step_search;

use serde::{Deserialize, Serialize};

pub(crate) use integrator::{Flow, Integrator, Phase, load};

use super::{Event, Metric, Target, Tuning};
use crate::density::Measure::{self, Acceptance, Depth, Divergent, Energy, StepSize, Steps};
use crate::error::{require_fraction, require_positive};
use crate::geometry::Gaussian;
use crate::geometry::warp::Warps;
use crate::math::aligned::Aligned;
use crate::{Error, Generator, Result};

/// A rise in energy beyond this is a divergence.
pub(super) const DIVERGENCE: f64 = 1000.0;

/// The settings that all Hamiltonian samplers have.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub step_size: Option<f64>,
    pub target_acceptance: f64,
    pub metric: Option<Metric>,
    pub max_depth: u32,
    pub halving: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { step_size: None, target_acceptance: 0.8, metric: None, max_depth: 10, halving: true }
    }
}

impl Settings {
    pub fn metric(&self) -> &Metric {
        Metric::chosen(&self.metric, self.step_size)
    }
}

/// A chain's Hamiltonian system: its metric, and its point with the gradient there.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Dynamics {
    pub gaussian: Gaussian,
    pub warps: Warps,
    pub current: Phase,
    /// Whether `current` is the target's point.
    pub cached: bool,
    /// `None` until the first transition has searched for one.
    pub step_size: Option<f64>,
    pub last: Transition,
    /// Buffers that are allocated once and hold nothing between transitions.
    #[serde(skip)]
    pub spare: [Phase; 2],
    #[serde(skip)]
    pub stretched: Aligned,
}

/// What happened in one transition.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Transition {
    /// The mean of min(1, exp(−ΔH)) over the candidates.
    pub acceptance: f64,
    /// The mean of 2 / (1 + exp|ΔH|), counting 0 for a step that had to be halved. At
    /// equilibrium it estimates the same as `acceptance`, with less noise.
    pub symmetric_acceptance: f64,
    pub divergent: bool,
    /// Whether a limit on depth or steps ended the trajectory.
    pub limited: bool,
    pub depth: u32,
    pub steps: u32,
    pub step_size: f64,
    pub energy: f64,
}

impl Transition {
    /// The per-draw statistics. A trajectory that is no tree leaves out the last.
    pub const STATISTICS: [Measure; 6] = [Acceptance, Divergent, Energy, StepSize, Steps, Depth];

    /// A transition without a Hamiltonian step. It made no steps and did not diverge, and the rest is undefined.
    pub const NONE: Self = Self {
        acceptance: f64::NAN,
        symmetric_acceptance: f64::NAN,
        divergent: false,
        limited: false,
        depth: 0,
        steps: 0,
        step_size: f64::NAN,
        energy: f64::NAN,
    };

    pub fn record(&self, statistics: &mut [f64]) {
        let values = [
            self.acceptance,
            f64::from(u8::from(self.divergent)),
            self.energy,
            self.step_size,
            f64::from(self.steps),
            f64::from(self.depth),
        ];
        for (slot, value) in statistics.iter_mut().zip(values) {
            *slot = value;
        }
    }

    /// For a mixture of kernels: each has an energy of its own, so a series of them all means nothing.
    pub fn blank_energy(statistics: &mut [f64]) {
        for (statistic, measure) in statistics.iter_mut().zip(Self::STATISTICS) {
            if measure == Energy {
                *statistic = f64::NAN;
            }
        }
    }

    /// Counts a trajectory that could have diverged, and what went wrong on it, for the run's warnings.
    #[inline]
    pub fn report(&self, target: &mut Target) {
        target.point.counts.trajectories += 1;
        if self.divergent {
            target.report(Event::Divergence);
        }
        if self.limited {
            target.report(Event::LimitHit);
        }
    }

    /// Adds a candidate whose weight is `ratio` times the start's.
    #[inline]
    pub fn tally(&mut self, ratio: f64, halved: bool) {
        self.acceptance += ratio.min(1.0);
        if !halved {
            self.symmetric_acceptance += 2.0 * ratio.min(1.0) / (1.0 + ratio);
        }
    }
}

impl Dynamics {
    /// The dynamics at the target's point, where the gradient must exist and be finite.
    pub fn new(sampler: &'static str, settings: &Settings, target: &mut Target) -> Result<Self> {
        let dimension = target.parameters().dimension();
        if let Some(step_size) = settings.step_size {
            require_positive("step_size", step_size)?;
        }
        require_fraction("target_acceptance", settings.target_acceptance)?;
        let gaussian = settings.metric().gaussian(dimension)?;
        target.require_continuous(sampler)?;
        let mut dynamics = Self {
            gaussian,
            warps: Warps::default(),
            current: Phase::new(dimension),
            cached: false,
            step_size: settings.step_size,
            last: Transition::default(),
            spare: Default::default(),
            stretched: Aligned::default(),
        };
        dynamics.load(target).map_err(|error| match error {
            Error::NoGradient { .. } => Error::NoGradient { sampler },
            other => other,
        })?;
        if let Some(index) = dynamics.current.score.iter().position(|g| !g.is_finite()) {
            let name = target.parameters().coordinate_name(index);
            let point = target.describe();
            let cause = format!(
                "the gradient by `{name}` is not finite at {point}, though the log density is, so \
                 first check how that derivative is computed"
            );
            return Err(Error::InvalidPoint { cause });
        }
        Ok(dynamics)
    }

    pub fn set_gaussian(&mut self, gaussian: Gaussian) {
        self.gaussian = gaussian;
        self.current.whiten(&self.gaussian);
    }

    /// Brings `current` up to date with the target's point.
    pub fn load(&mut self, target: &mut Target) -> Result<()> {
        if !self.cached {
            let dimension = self.gaussian.dimension;
            self.current.position[..dimension].copy_from_slice(target.point().position());
            self.warps.warp(&mut self.current.position);
            self.current.evaluate(dimension, &mut self.warps, target)?;
            self.current.whiten(&self.gaussian);
            self.cached = true;
        }
        Ok(())
    }

    /// Starts a trajectory from the target's point with a fresh momentum.
    #[inline]
    pub fn begin(&mut self, target: &mut Target, rng: &mut Generator) -> Result<()> {
        let dimension = self.gaussian.dimension;
        if self.stretched.is_empty() {
            self.spare.fill_with(|| Phase::new(dimension));
            self.stretched = Aligned::zeros(dimension);
        }
        self.load(target)?;
        self.current.draw_momentum(dimension, rng);
        Ok(())
    }

    /// Ends a trajectory at `current`.
    #[inline]
    pub fn finish(&mut self, moved: bool, transition: Transition, target: &mut Target) {
        if moved {
            let position = &mut self.current.position[..self.gaussian.dimension];
            self.warps.move_target(position, self.current.log_density, target);
        }
        self.last = Transition { energy: self.current.energy, ..transition };
    }

    /// The step size. Without warm-up, the first transition finds one.
    #[inline]
    pub fn step_size(&mut self, target: &mut Target, rng: &mut Generator) -> Result<f64> {
        match self.step_size {
            Some(step_size) => Ok(step_size),
            None => self.search_step(1.0, target, rng),
        }
    }

    pub fn tuning(&self, method: &str) -> Tuning {
        Tuning::of_metric(method, &self.gaussian).with("step_size", self.step_size.as_slice())
    }
}
