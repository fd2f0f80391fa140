//! Bayesian estimation by Markov chain Monte Carlo.
//!
//! Write a log density or a model, run a sampler on it, and ask the [`Chain`](chain::Chain) for
//! estimates. This page goes from a first density to a checked model. The [`manual`] has a page on
//! each topic, and begins with [getting started](manual::start).
//!
//! # A first density
//!
//! A coin came up heads 14 times in 20. With a flat prior, the posterior of its chance p is
//! proportional to p¹⁴ (1 − p)⁶. Declare where p lives and write the logarithm; constants do not
//! matter, and the library keeps p inside its bounds.
//!
//! ```
//! use ergodic::prelude::*;
//!
//! let chance = Parameters::new().interval("p", 0.0, 1.0);
//! let coin = density(chance, |p| 14.0 * p[0].ln() + 6.0 * (1.0 - p[0]).ln());
//! let chain = sample(&coin).seed(1).run()?;
//!
//! println!("{}", chain.summary());
//! let interval = chain.equal_tailed_interval(0.95)?["p"];
//! println!("95% in {} to {}", interval.lower, interval.upper);
//! println!("P(p > 1/2) = {}", chain.probability(|p| p[0] > 0.5)?);
//!
//! assert!((chain.eap()["p"] - 15.0 / 22.0).abs() < 0.01); // the posterior mean
//! assert!((chain.map_estimate(&coin)?["p"] - 0.7).abs() < 1e-6); // the posterior mode
//! # Ok::<(), ergodic::Error>(())
//! ```
//!
//! [`sample`] chooses a sampler, tunes it, and runs four chains until they have converged. If they
//! do not, you get [`Error::NotConverged`] with the likely cause and the draws, and not a wrong
//! answer. In the summary, `mcse` is the Monte Carlo error of the mean, `ess` the number of
//! independent draws that the run is worth, and `r_hat` is near 1 when the chains agree.
//!
//! # A model
//!
//! With more than a few parameters a sampler needs the gradient. You can write it yourself, with
//! [`density_with_gradient`](density::density_with_gradient), but a [`Model`](model::Model) works
//! it out from the priors and the likelihood. A prior's support is the parameter's constraint.
//!
//! ```
//! use ergodic::prelude::*;
//!
//! let dose = [0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 4.5];
//! let response = [1.2, 1.4, 2.3, 2.4, 3.1, 3.2, 4.3, 4.4, 4.8, 5.7];
//! let line = Model::build(|m| {
//!     let intercept = m.param("intercept", normal(0.0, 5.0));
//!     let slope = m.param("slope", normal(0.0, 5.0));
//!     let sigma = m.param("sigma", half_normal(1.0));
//!     m.derived("at_five", intercept + 5.0 * slope);
//!     m.observe("response", &response, normal(intercept + slope * &dose, sigma));
//! })?;
//! let chain = sample(&line).seed(1).run()?;
//! assert!((chain.eap()["at_five"] - 6.0).abs() < 0.2);
//! # Ok::<(), ergodic::Error>(())
//! ```
//!
//! # Checking the model
//!
//! Convergence says that the draws fit the model, not that the model fits the data. So simulate
//! data from the fit and see whether they look like yours, and compare models by how well they
//! predict each observation when it is left out.
//!
//! ```
//! use ergodic::chain::Comparison;
//! use ergodic::prelude::*;
//!
//! let counts = [0, 2, 1, 0, 9, 0, 3, 14, 1, 0, 0, 6, 2, 0, 11, 1];
//! let plain = Model::build(|m| {
//!     let rate = m.param("rate", gamma(2.0, 0.5));
//!     m.observe("count", &counts, poisson(rate));
//! })?;
//! let fit = sample(&plain).seed(1).run()?;
//!
//! // A Poisson with this mean hardly ever gives a count as large as the 14 that was seen.
//! let simulated = fit.posterior_predictive(&plain)?;
//! assert!(simulated.expectation(|y| y.iter().copied().fold(0.0, f64::max))?.value < 8.0);
//!
//! let dispersed = Model::build(|m| {
//!     let rate = m.param("rate", gamma(2.0, 0.5));
//!     let shape = m.param("shape", exponential(1.0));
//!     m.observe("count", &counts, negative_binomial(rate, shape));
//! })?;
//! let better = sample(&dispersed).seed(1).run()?;
//! let ranked = Comparison::new([("plain", fit.loo(&plain)?), ("dispersed", better.loo(&dispersed)?)])?;
//! println!("{ranked}");
//! assert!(ranked.difference["plain"].value < -10.0);
//! # Ok::<(), ergodic::Error>(())
//! ```
//!
//! # Where next
//!
//! | To | See |
//! |---|---|
//! | Fit a regression by formula, from a [`Table`] | [`regression()`](regression::regression()) |
//! | Choose or write a sampler, or temper one over several modes | [`sampler`] |
//! | Set chains, starts and precision; checkpoint, cancel or watch a run | [`run::Run`] |
//! | Get estimates, diagnostics, evidence, plots and files | [`chain::Chain`] |
//! | Test a proposal, a conditional or a sampler of your own | [`check`] |
//! | Integrate by Monte Carlo, or study a finite Markov chain | [`integrate`], [`markov`] |
//!
//! # Features
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `model` | yes | `Model` and all that takes one. Without it, densities build faster. |
//! | `checkpoint` | yes | Runs that save themselves and resume. |
//! | `csv` | yes | Our CSV and Stan's, in both directions, and tables of data. |
//! | `plot` | yes | SVG plots and the HTML report. |
//! | `progress` | yes | Progress bars. |
//! | `png` | no | Plots as PNG. |
//! | `zarr` | no | Stores that ArviZ opens. |
//! | `ndarray` | no | Draws to and from arrays. |
//! | `stiff` | no | A solver for stiff differential equations. It turns on `model`. |
//! | `mpi` | no | Chains or data spread over a cluster. It needs an MPI library and libclang. |

// Many crate-private helpers and their re-exports serve only models. The default build still finds unused ones.
#![cfg_attr(not(feature = "model"), allow(dead_code, unused_imports))]

// Each module imports only from those above it; docs/6-project/architecture.md says more.
mod error;

mod control;

#[cfg(any(feature = "checkpoint", feature = "csv", feature = "plot", feature = "zarr"))]
mod atomic;

mod memory;

mod math;

pub mod table;

pub mod density;

#[cfg(feature = "model")]
pub mod model;

mod stats;

mod geometry;

pub mod sampler;

mod diagnostics;

pub mod chain;

mod compare;

pub mod check;

pub mod integrate;

pub mod markov;

pub mod run;

mod io;

#[cfg(feature = "plot")]
pub mod plot;

#[cfg(feature = "model")]
pub mod regression;

#[cfg(any(doc, doctest))]
pub mod manual;

pub use error::{Error, Result};
pub use run::{approximate::approximate, map_estimate::map_estimate, sample::sample};
pub use stats::Estimate;
pub use table::Table;
// A sampler or a proposal of your own needs these, in the versions that this crate was built with.
#[doc(no_inline)]
pub use {rand, rand_distr, serde};

/// The random number generator of a chain: ChaCha8, whose streams are stable across versions.
pub type Generator = rand::rngs::ChaCha8Rng;

/// Everything a typical program needs: `use ergodic::prelude::*;`.
pub mod prelude {
    pub use crate::density::{
        Constraint, Differentiable, LogDensity, Parameters, Scalar, density, density_with_autodiff,
        density_with_gradient, noisy_density,
    };

    #[cfg(feature = "model")]
    pub use crate::model::distribution::{
        BlackBox, Neighbours, ar1, bernoulli, bernoulli_logit, beta, beta_binomial, binomial,
        binomial_logit, categorical, categorical_logit, cauchy, dirichlet, discrete_uniform,
        exp_modified_normal, exponential, flat, gamma, gaussian_walk, generalised_extreme_value,
        generalised_pareto, gumbel, half_cauchy, half_flat, half_normal, half_student_t, icar,
        inverse_gamma, laplace, lkj_cholesky, log_normal, logistic, mixture, multinomial,
        multivariate_normal, multivariate_normal_cholesky, multivariate_normal_sparse,
        negative_binomial, normal, ordered_logistic, ordered_probit, poisson, poisson_log,
        seasonal, second_order_walk, skew_normal, student_t, sum_to_zero_normal, uniform,
        von_mises, weibull,
    };
    #[cfg(feature = "model")]
    pub use crate::model::{
        Builder, Covariance, Dose, Expr, Factor, Model, Ode, Sparse, StateSpace,
    };

    pub use crate::sampler::{
        Gibbs, Hmc, Independence, Metric, MetropolisHastings, Multiplicative, Nuts, Proposal,
        RandomWalk, Reference, Sampler, Slice, Tempering, TruncatedNormal,
    };

    #[cfg(feature = "model")]
    pub use crate::regression::regression;

    pub use crate::run::Runnable;
    pub use crate::{approximate, map_estimate, sample};

    #[doc(no_inline)]
    pub use rand::RngExt as _;

    pub use crate::chain::Chain;
    pub use crate::table::Table;
}
