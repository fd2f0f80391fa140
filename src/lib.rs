//! Bayesian estimation by Markov chain Monte Carlo.

mod error;

mod math;

pub mod density;

pub mod sampler;

mod stats;

pub mod chain;

pub mod integrate;

pub mod markov;

#[cfg(doctest)]
mod manual;

pub use error::{Error, Result};
pub use stats::Estimate;

/// The random number generator of a chain: ChaCha8, whose streams are stable across versions.
pub type Generator = rand::rngs::ChaCha8Rng;

/// Everything a typical program needs: `use ergodic::prelude::*;`.
pub mod prelude {
    pub use crate::density::{Constraint, LogDensity, Parameters, density, density_with_gradient};

    pub use crate::sampler::Sampler;

    pub use crate::chain::Chain;
}
