//! Carrying out a run on this machine's threads.

use super::driver::Driver;
use super::settings::Run;
use super::thread_pool::ThreadPool;
use crate::chain::Chain;
use crate::{Result, control};

impl Run<'_> {
    /// Samples as one of many runs that the library makes side by side. To be cut short is an error.
    pub(super) fn run_nested(&self) -> Result<Chain> {
        let run = self.clone().threads(1);
        #[cfg(feature = "progress")]
        let run = run.progress_bars(false);
        let limits = control::limits();
        limits.require_unreached()?;
        let result = run.run();
        limits.require_unreached().and(result)
    }

    /// Samples.
    ///
    /// Unless [`draws`](Self::draws) is set, each chain takes at least 1000 draws and goes on
    /// until every R-hat is at most 1.01 and every bulk and tail ESS at least 400. A run that does
    /// not get there returns [`Error::NotConverged`](crate::Error::NotConverged), which names
    /// the cause and carries the draws.
    pub fn run(&self) -> Result<Chain> {
        let (driver, workers) = Driver::new(self)?;
        driver.run(&mut ThreadPool::new(workers, self.threads)?)
    }
}
