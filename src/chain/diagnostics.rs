//! The diagnostics that the summary does not hold.

use super::estimates::require_probability;
use super::{Chain, Named, Warning};
use crate::{Result, stats};

impl Chain {
    /// Reasons to doubt the run, causes before symptoms; none if it looks healthy.
    ///
    /// Among many quantities some R-hat passes 1.01 by chance alone, so that is reported only if
    /// chance cannot explain it or the run also failed otherwise.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// use ergodic::chain::Warning;
    ///
    /// let chain = Chain::from_draws(["x"], vec![vec![vec![0.5]; 100]; 4])?;
    /// assert!(matches!(chain.warnings()[0], Warning::Stuck { .. }));
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn warnings(&self) -> Vec<Warning> {
        self.view().warnings()
    }

    /// How many times a point went from the reference to the target and back, in all chains of a
    /// [tempered](crate::sampler::Tempering) run; `None` for any other run.
    ///
    /// Each brings the target a draw that owes nothing to the modes found so far.
    pub fn round_trips(&self) -> Option<u64> {
        self.view().round_trips()
    }

    /// The Monte Carlo standard error of a [`quantile`](Self::quantile) of each quantity.
    pub fn mcse_quantile(&self, probability: f64) -> Result<Named<Option<f64>>> {
        require_probability(probability)?;
        Ok(self.map_columns(|chains| {
            stats::mcse_quantile(chains, &stats::sorted(chains), probability)
        }))
    }

    /// Each chain's autocorrelation of one quantity, at lags 0 to `max_lag` or as far as its
    /// length allows; `None` for a chain whose draws are constant or not finite.
    pub fn autocorrelation(&self, name: &str, max_lag: usize) -> Result<Vec<Option<Vec<f64>>>> {
        Ok(self.draws(name)?.iter().map(|chain| stats::autocorrelation(chain, max_lag)).collect())
    }

    /// Each chain's energy Bayesian fraction of missing information. Under 0.3, fresh momenta
    /// move the chain too slowly between energy levels. `None` if no `energy` was recorded.
    /// Of several blocks, it is that of the worst.
    pub fn e_bfmi(&self) -> Vec<Option<f64>> {
        self.view().e_bfmi()
    }
}
