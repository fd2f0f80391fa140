//! Bayesian estimation by Markov chain Monte Carlo.

mod error;

mod math;

pub mod density;

pub mod model;

pub mod sampler;

mod stats;

pub mod check;

pub mod chain;

pub mod integrate;

pub mod markov;

pub mod run;

mod io;

#[cfg(feature = "plot")]
pub mod plot;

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

    pub use crate::model::distribution::{
        bernoulli, bernoulli_logit, beta, beta_binomial, binomial, binomial_logit, categorical,
        cauchy, dirichlet, discrete_uniform, exponential, flat, gamma, half_cauchy, half_flat,
        half_normal, half_student_t, inverse_gamma, laplace, lkj_cholesky, log_normal, logistic,
        mixture, multinomial, multivariate_normal, multivariate_normal_cholesky, negative_binomial,
        normal, ordered_logistic, poisson, poisson_log, student_t, uniform, weibull,
    };
    pub use crate::model::{Builder, Expr, Model};

    pub use crate::sampler::{
        Gibbs, Hmc, Independence, Metric, MetropolisHastings, Multiplicative, Nuts, Proposal,
        RandomWalk, Sampler, Slice, TruncatedNormal,
    };

    pub use crate::run::{Runnable, sample};

    pub use crate::chain::Chain;
}
