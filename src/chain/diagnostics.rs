//! The diagnostics that the summary does not hold.

use super::estimates::require_probability;
use super::{Chain, Named};
use crate::{Result, stats};

impl Chain {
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
    /// move the chain too slowly between energy levels. `None` without the statistic `energy`.
    pub fn e_bfmi(&self) -> Vec<Option<f64>> {
        match self.statistic("energy") {
            Ok(energies) => energies.into_iter().map(stats::e_bfmi).collect(),
            Err(_) => vec![None; self.chain_count()],
        }
    }
}
