//! Densities that can only be estimated.

use std::sync::Arc;

use rand::SeedableRng;

use super::{Evaluation, LogDensity, Parameters};
use crate::Generator;
use crate::math::stream::digest;

/// A target from a closure that returns the logarithm of a random, unbiased estimate of the density, as a particle
/// filter does.
///
/// It is the estimate that must be unbiased, not its logarithm. The draws are then from the exact posterior
/// (the pseudo-marginal method of Andrieu and Roberts, 2009). `sample` tunes itself in up to 30 dimensions, and any other sampler needs a fixed step. Chains stick where an
/// estimate was lucky, so keep the standard deviation of the logarithm near the posterior's mode at about 1 or less.
///
/// Take all randomness from the generator. It is seeded by the values, so a point keeps its estimate, and there must be a
/// continuous parameter.
///
/// ```
/// use ergodic::prelude::*;
///
/// // A standard normal, times a factor whose mean is 1.
/// let noisy = noisy_density(1, |x, rng| -0.5 * x[0] * x[0] + rng.random_range(0.2..1.8_f64).ln());
/// let chain = sample(&noisy).seed(1).run()?;
/// assert!((chain.sd()["x[0]"] - 1.0).abs() < 0.1);
/// # Ok::<(), ergodic::Error>(())
/// ```
pub fn noisy_density<F>(
    parameters: impl Into<Parameters>,
    log_estimate: F,
) -> impl LogDensity + Clone + Send + Sync
where
    F: Fn(&[f64], &mut Generator) -> f64 + Send + Sync,
{
    Noisy { parameters: parameters.into(), function: Arc::new(log_estimate) }
}

#[derive(Clone)]
struct Noisy<Shared> {
    parameters: Parameters,
    function: Shared,
}

impl<F: Fn(&[f64], &mut Generator) -> f64> LogDensity for Noisy<Arc<F>> {
    fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    fn log_density(&mut self, values: &[f64]) -> Evaluation {
        let seed = digest(values.iter().flat_map(|value| value.to_bits().to_le_bytes()));
        Ok((self.function)(values, &mut Generator::seed_from_u64(seed)))
    }

    fn is_noisy(&self) -> bool {
        true
    }
}
