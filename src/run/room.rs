//! The memory that a run takes.

use super::goal::numbers_per_draw;
use super::settings::Run;
use crate::Result;
use crate::chain::Chain;
use crate::control;
use crate::memory::{NUMBERS_PER_NAME, require_room};

/// The vectors of a chain's state, its trajectory and its rows in transit, for each parameter.
const VECTORS_PER_CHAIN: usize = 32;
/// Those of the search and of learning a metric, as measured under `sample`.
const VECTORS_IN_WARMUP: usize = 400;
/// The search and the checks at the start hold so many copies of the density beside the chains'.
const SHARED_COPIES: usize = 2;
/// The numbers that ranking one draw of one quantity takes.
const NUMBERS_TO_RANK: usize = 12;

impl Run<'_> {
    /// Checks that so many chains fit, apart from their draws.
    pub(super) fn require_room(&self, chains: usize) -> Result<()> {
        let mut density = self.target.copy();
        let len = density.parameters().len();
        let working = density.structure().map_or(0, |graph| graph.costs().room());
        let each = working + VECTORS_PER_CHAIN * len;
        let in_warmup = if self.warmup == Some(0) { 0 } else { VECTORS_IN_WARMUP };
        let numbers = (chains + SHARED_COPIES) * each + (in_warmup + NUMBERS_PER_NAME) * len;
        let job = format_args!("a run of {chains} chains on {len} parameters");
        require_room(numbers, job, "use fewer `chains`, or a smaller model")?;
        if let (true, Some(length)) = (self.keep_warmup, self.warmup) {
            let numbers = length.saturating_mul(chains).saturating_mul(self.quantities().len());
            let job = format_args!("{chains} chains of {length} warm-up draws");
            require_room(numbers, job, "shorten the `warmup`, or do not keep it")?;
        }
        Ok(())
    }

    /// Checks that each chain can grow to so many draws, and that they can then be judged.
    pub(super) fn require_room_for_draws(&self, chain: &Chain, draws: usize) -> Result<()> {
        let chains = chain.traces.len();
        let held = chain.traces.iter().map(|trace| trace.len()).min().unwrap_or(0);
        let mut numbers = draws.saturating_sub(held).saturating_mul(numbers_per_draw(chain));
        if self.goal.draws.is_none() {
            let threads = self.threads.unwrap_or_else(control::threads).min(chain.quantities.len());
            numbers = numbers.saturating_add(threads * NUMBERS_TO_RANK * chains * draws);
        }
        require_room(
            numbers,
            format_args!("{chains} chains of {draws} draws"),
            "keep fewer, with `thin`",
        )
    }
}
