//! What a chain counts on its way.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// How often things happened along a chain, thinned-out transitions included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counts {
    /// Calls of the density, with or without the gradient.
    pub evaluations: u64,
    /// Points rejected because the log density was −∞ or a constraint was broken.
    pub outside_support: u64,
    /// Points rejected because the log density was NaN or +∞.
    pub not_finite: u64,
    /// Points rejected because a value had rounded to its bound, or overflowed.
    pub saturated: u64,
    /// Trajectories that the integrator could not follow.
    pub divergences: u64,
    /// Trajectories cut short by the limit on their depth or steps.
    pub limit_hits: u64,
    /// Trajectories that could have diverged. It is 0 where that is unknown, as for imported draws.
    pub(crate) trajectories: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.evaluations += other.evaluations;
        self.outside_support += other.outside_support;
        self.not_finite += other.not_finite;
        self.saturated += other.saturated;
        self.divergences += other.divergences;
        self.limit_hits += other.limit_hits;
        self.trajectories += other.trajectories;
    }
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(each: I) -> Self {
        let mut total = Self::default();
        for counts in each {
            total += counts;
        }
        total
    }
}

/// Something a sampler reports about a transition, for the run's warnings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// The integrator could not follow the trajectory.
    Divergence,
    /// The trajectory was cut short by a limit.
    LimitHit,
}
