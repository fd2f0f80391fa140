//! The run that needs no choices.

use super::settings::{Run, Runnable};
use crate::density::LogDensity;
use crate::sampler::Automatic;

/// Samples any target with no choices to make.
///
/// With a gradient it uses NUTS and rotation HMC, on whitened effects if the target is a hierarchical model. Without
/// one it draws from a mixture that warm-up fits, or in over 30 dimensions uses Crank-Nicolson steps and slice sampling. A trial in warm-up sets the share of each, and warm-up tries
/// again if dispersed chains do not mix. It jumps between the modes that warm-up finds, and sums out or enumerates
/// integers. The summary says what was chosen.
///
/// ```
/// use ergodic::prelude::*;
///
/// let beta = density(Parameters::new().interval("x", 0.0, 1.0), |x| (x[0] * (1.0 - x[0])).ln());
/// let chain = sample(&beta).seed(1).run()?;
/// assert!((chain.eap()["x"] - 0.5).abs() < 0.03);
/// # Ok::<(), ergodic::Error>(())
/// ```
pub fn sample<T: LogDensity + Clone + Send + Sync>(target: &T) -> Run<'_> {
    Run { is_automatic: true, ..Automatic::new().on(target) }
}
