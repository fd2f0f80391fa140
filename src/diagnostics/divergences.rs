//! Whether divergences are frequent enough to bias a run, and where they gather.

use super::limits::{MOST_DIVERGENT, TELLING_EVENTS};
use super::warning::{Finding, Severity};
use super::{Draws, Region, Warning};
use crate::density::Measure;

/// The share of trajectories that may diverge in a funnel, where a few stand for a whole neck that
/// is never entered.
const MOST_DIVERGENT_IN_FUNNEL: f64 = 0.0002;
/// With this many divergences, at twice the allowed rate, more draws will not dilute them.
const LASTING_DIVERGENCES: u64 = 200;
/// A region with more of the draws is no tail. Divergences at a jump in the bulk gather there.
const LARGEST_TAIL: f64 = 0.25;
/// The chance of naming a region where divergences fall at random. A smaller one misses funnels.
const FALSE_REGION: f64 = 0.01;

impl Draws<'_> {
    /// `must_go_on` says that the run needs more draws anyway.
    pub(super) fn divergences(&self, must_go_on: bool) -> Option<Finding> {
        let count = self.counts().divergences;
        if count == 0 {
            return None;
        }
        let transitions = self.trajectories().max(count);
        let region = self.divergent_region();
        let gather_at_small_values = region.as_ref().is_some_and(|region| region.is_lower);
        let is_funnel = gather_at_small_values || self.low_e_bfmi().is_some();
        let rate = if is_funnel { MOST_DIVERGENT_IN_FUNNEL } else { MOST_DIVERGENT };
        let allowed = rate * transitions as f64;
        let is_lasting = count >= LASTING_DIVERGENCES && count as f64 > 2.0 * allowed;
        let severity = if count as f64 <= allowed {
            Severity::Note
        } else if (must_go_on || count < TELLING_EVENTS) && !is_lasting {
            // Divergences come in bursts, so a young run's rate can still fall.
            Severity::Failing
        } else {
            Severity::Hopeless
        };
        Some((Warning::Divergences { count, transitions, region }, severity))
    }

    /// The transitions that could have diverged, or all of them if the sampler did not count those.
    fn trajectories(&self) -> u64 {
        match self.counts().trajectories {
            0 => self.transitions(),
            // A transition that makes several trajectories, as under Gibbs, counts once.
            counted => counted.min(self.transitions()),
        }
    }

    /// The smallest tail of any parameter that holds half of the divergent draws, unless chance
    /// explains it.
    fn divergent_region(&self) -> Option<Region> {
        let mut divergent = Vec::new();
        for flags in self.measured(Measure::Divergent)? {
            divergent.push(Vec::from_iter((0..flags.len()).filter(|&draw| flags[draw] > 0.0)));
        }
        self.continuous()
            .filter_map(|index| self.divergent_tail(index, &divergent))
            .min_by(|a, b| a.share.total_cmp(&b.share))
    }

    /// That tail for one parameter. `divergent` lists the divergent draws of each chain.
    fn divergent_tail(&self, index: usize, divergent: &[Vec<usize>]) -> Option<Region> {
        let chains = self.column(index);
        let mut values = Vec::new();
        for (chain, draws) in chains.iter().zip(divergent) {
            values.extend(draws.iter().map(|&draw| chain[draw]));
        }
        // A chain that diverges again and again from one point is one piece of evidence.
        values.sort_unstable_by(f64::total_cmp);
        values.dedup();
        let edge = *values.get(values.len() / 2)?;
        let points = || chains.iter().flat_map(|chain| chain.chunk_by(f64::eq).map(|run| run[0]));
        let below = points().filter(|&x| x <= edge).count();
        let above = points().filter(|&x| x >= edge).count();
        let share = below.min(above) as f64 / points().count() as f64;
        // Chernoff's bound on half of the values falling in so small a tail.
        let chance = (4.0 * share * (1.0 - share)).powf(0.5 * values.len() as f64);
        let is_tail = 0.0 < share && share < LARGEST_TAIL;
        if !is_tail || chance * self.quantities.len() as f64 >= FALSE_REGION {
            return None;
        }
        let name = self.quantities.names[index].clone();
        Some(Region { name, is_lower: below < above, edge, share })
    }
}
