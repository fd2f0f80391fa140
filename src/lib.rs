//! Bayesian estimation by Markov chain Monte Carlo.

mod error;

mod math;

pub mod density;

pub mod sampler;

mod stats;

pub mod check;

pub mod chain;

pub mod integrate;

pub mod markov;

pub mod run;

#[cfg(doctest)]
mod manual;

pub use error::{Error, Result};
pub use run::sample;
pub use stats::Estimate;

/// The random number generator of a chain: ChaCha8, whose streams are stable across versions.
pub type Generator = rand::rngs::ChaCha8Rng;

/// Everything a typical program needs: `use ergodic::prelude::*;`.
pub mod prelude {
    pub use crate::density::{Constraint, LogDensity, Parameters, density, density_with_gradient};

    pub use crate::sampler::{
        Gibbs, Hmc, Independence, Metric, MetropolisHastings, Multiplicative, Nuts, Proposal,
        RandomWalk, Sampler, Slice, TruncatedNormal,
    };

    pub use crate::run::{Runnable, sample};

    pub use crate::chain::Chain;
}
