//! How well each quantity has mixed.

use std::ops::Range;

use super::Draws;
use super::limits::{LEAST_ESS, MOST_R_HAT};
use crate::control;
use crate::density::Kind;
use crate::math::threads::in_parts;
use crate::stats::{Mixing, NormalScores, Ranked, SplitChains};

/// The diagnostics of one column.
pub(crate) struct Health {
    pub index: usize,
    pub mixing: Mixing,
    /// The least of bulk and tail ESS. An undefined one counts as 0 for a continuous parameter,
    /// and is passed over for anything else, which may well be constant.
    pub ess: f64,
    /// Where R-hat is too high, the chance of that in a run that is fine.
    pub(super) chance: f64,
}

impl Health {
    pub fn new(chain: Draws, index: usize, ranked: &Ranked) -> Self {
        let chains = chain.column(index);
        let mixing = ranked.mixing(&chains);
        let ess = match chain.quantities.kind(index) {
            Kind::Continuous => {
                let tail = mixing.ess_tail.or_else(|| ranked.ess_tail_with_ties(&chains));
                mixing.ess_bulk.zip(tail).map_or(0.0, |(bulk, tail)| bulk.min(tail))
            }
            _ => mixing.ess_bulk.into_iter().chain(mixing.ess_tail).fold(f64::INFINITY, f64::min),
        };
        let chance = |series: &SplitChains| {
            series.chance_of_r_hat(series.ess_within().unwrap_or(0.0).max(LEAST_ESS))
        };
        let high = ranked.series().filter(|series| series.r_hat() > MOST_R_HAT);
        Self { index, mixing, ess, chance: high.map(chance).fold(1.0, f64::min) }
    }

    pub fn r_hat(&self) -> f64 {
        self.mixing.r_hat.unwrap_or(1.0)
    }

    /// The factor of draws that would pass both limits, as R-hat² − 1 falls like 1/n.
    pub fn shortfall(&self) -> f64 {
        (LEAST_ESS / self.ess).max((self.r_hat().powi(2) - 1.0) / (MOST_R_HAT.powi(2) - 1.0))
    }
}

/// The least ESS of any quantity.
pub(super) fn least_ess(health: &[Health]) -> f64 {
    health.iter().map(|column| column.ess).fold(f64::INFINITY, f64::min)
}

impl Draws<'_> {
    /// With one thread, it stays on the calling one.
    pub(super) fn health(self, threads: usize) -> Vec<Health> {
        let count = self.quantities.len();
        let part = |part: Range<usize>| {
            let mut scores = NormalScores::default();
            let mut health = Vec::new();
            for index in part {
                if control::must_stop() {
                    break;
                }
                let ranked = Ranked::new(&self.column(index), &mut scores);
                health.push(Health::new(self, index, &ranked));
            }
            health
        };
        in_parts(count, count.div_ceil(threads), &part).into_iter().flatten().collect()
    }

    pub(super) fn names_of<'a>(&self, columns: impl Iterator<Item = &'a Health>) -> Vec<String> {
        columns.map(|column| self.quantities.names[column.index].clone()).collect()
    }
}
