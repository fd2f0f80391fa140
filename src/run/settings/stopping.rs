//! The settings that say when a run stops.

use std::time::Duration;

use super::Run;

impl Run<'_> {
    /// Keeps exactly this many draws of each chain, converged or not. Read the chain's
    /// [`warnings`](crate::chain::Chain::warnings) before you trust them.
    pub fn draws(mut self, draws: usize) -> Self {
        self.goal.draws = Some(draws);
        self
    }

    /// Goes on until the run has converged and every quantity has at least this effective sample
    /// size, both bulk and tail, in all chains together.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let normal = density(1, |x| -0.5 * x[0] * x[0]);
    /// let chain = sample(&normal).until_ess(10_000.0).run()?;
    /// assert!(chain.summary()["x[0]"].ess_tail >= Some(10_000.0));
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn until_ess(mut self, ess: f64) -> Self {
        self.goal.ess = Some(ess);
        self
    }

    /// Goes on until the run has converged and the Monte Carlo standard error of this quantity's
    /// mean is at most `mcse`. The name of an array stands for all its elements. Call it again
    /// for other quantities.
    ///
    /// The draws understate the error of a rare event. So a quantity that mostly has one value is
    /// allowed three more departures from it, each as large as the largest so far, or 1 if there
    /// has been none. An event that is never seen thus needs an ESS of 3 / `mcse`.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let normal = density(Parameters::new().real("mu"), |x| -0.5 * x[0] * x[0]);
    /// let chain = sample(&normal).until_mcse("mu", 0.005).run()?;
    /// assert!(chain.summary()["mu"].mcse_mean.unwrap() <= 0.005);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn until_mcse(mut self, name: &str, mcse: f64) -> Self {
        self.goal.mcse.push((name.to_owned(), mcse));
        self
    }

    /// The draws of each chain at which a run gives up on convergence or precision.
    ///
    /// By default it gives up on convergence at 100,000, and on either when all chains together
    /// hold 1 GB (but at least 1000 draws each).
    pub fn max_draws(mut self, draws: usize) -> Self {
        self.goal.max_draws = Some(draws);
        self
    }

    /// Stops before the density has been called more than so many times, warm-up included, as a
    /// [`time_limit`](Self::time_limit) does. What warm-up leaves is shared equally by the chains.
    ///
    /// A [resumed](Self::resume) run gets as many again, beside up to three for each chain to check that its target is unchanged.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let normal = density(3, |x| -0.5 * x.iter().map(|x| x * x).sum::<f64>());
    /// let chain = sample(&normal).draws(1_000_000).max_evaluations(10_000).run()?;
    /// assert!(!chain.is_complete() && chain.total_draws() > 1000);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn max_evaluations(mut self, evaluations: u64) -> Self {
        self.goal.max_evaluations = Some(evaluations);
        self
    }

    /// Stops after this long, warm-up included, with a chain that is marked
    /// [incomplete](crate::chain::Chain::is_complete) and can be resumed. A run with a number of
    /// [`draws`](Self::draws) returns that chain, and any other an
    /// [`Error::NotConverged`](crate::Error::NotConverged) that carries it.
    ///
    /// However short the limit, a run makes some progress before it stops.
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.goal.time_limit = Some(limit);
        self
    }
}
