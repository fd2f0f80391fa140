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

#[cfg(test)]
mod tests {
    use super::super::made_up::MadeUp;
    use super::*;

    /// 4000 draws, of which the first `count` in the first chain that lie in `range` diverged.
    fn diverging(count: usize, range: std::ops::Range<f64>) -> MadeUp {
        let mut run = MadeUp::new(1000);
        let draws = &run.traces[0].columns[0];
        let chosen = Vec::from_iter((0..1000).filter(|&k| range.contains(&draws[k])).take(count));
        assert_eq!(chosen.len(), count);
        run.record(Measure::Divergent, |trace| {
            (0..1000).map(|k| f64::from(trace.number == 0 && chosen.contains(&k))).collect()
        });
        run.counts().divergences = count as u64;
        run
    }

    fn anywhere(count: usize) -> MadeUp {
        diverging(count, -9.0..9.0)
    }

    #[test]
    fn half_a_per_cent_may_diverge() {
        assert_eq!(anywhere(20).severity(), Severity::Note);
        assert_eq!(anywhere(21).severity(), Severity::Hopeless);
    }

    #[test]
    fn a_run_that_goes_on_anyway_may_dilute_a_burst() {
        let severity = |count| anywhere(count).view().divergences(true).unwrap().1;
        assert_eq!((severity(199), severity(200)), (Severity::Failing, Severity::Hopeless));
    }

    #[test]
    fn only_transitions_that_could_diverge_count() {
        let mut run = anywhere(15);
        for (counted, transitions) in [(0, 4000), (400, 400), (12_000, 4000)] {
            run.counts().trajectories = counted;
            let expected = Warning::Divergences { count: 15, transitions, region: None };
            assert_eq!(run.warnings(), [expected]);
            assert_eq!(run.severity() == Severity::Note, transitions == 4000);
        }
    }

    #[test]
    fn a_few_at_small_values_fail_however_slight_the_tail() {
        assert_eq!(diverging(6, -9.0..-2.2).severity(), Severity::Failing);
        assert_eq!(diverging(12, -9.0..-1.7).severity(), Severity::Hopeless);
        assert_eq!(diverging(12, 1.7..9.0).severity(), Severity::Note);
    }

    #[test]
    fn a_few_fail_where_e_bfmi_is_low() {
        let mut run = anywhere(12);
        run.record_energy(0.1);
        assert_eq!(run.severity(), Severity::Hopeless);
    }

    #[test]
    fn a_region_is_a_tail_that_chance_does_not_explain() {
        let region = diverging(12, 1.7..9.0).view().divergent_region().unwrap();
        assert!(!region.is_lower && region.edge > 1.7 && region.share < 0.05, "{region:?}");
        assert_eq!(diverging(1, 1.7..2.0).view().divergent_region(), None);
        assert_eq!(diverging(100, -0.6..-0.2).view().divergent_region(), None);
    }
}
