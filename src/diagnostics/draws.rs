//! The record of a run, as the diagnostics read it.

use super::{Provenance, Stop, Trace};
use crate::density::{Counts, Facts, Kind, Measure, Schema};
use crate::stats;

#[derive(Clone, Copy)]
pub(crate) struct Draws<'a> {
    pub quantities: &'a Schema,
    pub statistics: &'a Schema,
    pub traces: &'a [Trace],
    pub provenance: Option<&'a Provenance>,
}

impl<'a> Draws<'a> {
    /// The draws of the quantity at this index, chain by chain.
    pub fn column(self, index: usize) -> Vec<&'a [f64]> {
        self.traces.iter().map(|trace| trace.columns[index].as_slice()).collect()
    }

    /// The indices of the continuous parameters.
    pub fn continuous(self) -> impl Iterator<Item = usize> {
        (0..self.quantities.len())
            .filter(move |&index| self.quantities.kind(index) == Kind::Continuous)
    }

    pub fn statistic(self, index: usize) -> Vec<&'a [f64]> {
        self.traces.iter().map(|trace| trace.statistics[index].as_slice()).collect()
    }

    /// The statistic that measures this: that of the whole transition, or else of its first block.
    pub fn measured(self, measure: Measure) -> Option<Vec<&'a [f64]>> {
        Some(self.statistic(*self.statistics.measuring(measure).first()?))
    }

    /// The energy of the block that mixes worst between energy levels.
    pub fn worst_energy(self) -> Option<Vec<&'a [f64]>> {
        let least = |chains: &[&[f64]]| {
            chains.iter().filter_map(|x| stats::e_bfmi(x)).fold(f64::INFINITY, f64::min)
        };
        let energies = self.statistics.measuring(Measure::Energy).into_iter();
        energies
            .map(|index| self.statistic(index))
            .filter(|chains| chains.iter().copied().flatten().any(|energy| !energy.is_nan()))
            .min_by(|a, b| least(a).total_cmp(&least(b)))
    }

    pub fn e_bfmi(self) -> Vec<Option<f64>> {
        let each = |energies: Vec<&[f64]>| energies.into_iter().map(stats::e_bfmi).collect();
        self.worst_energy().map_or(vec![None; self.traces.len()], each)
    }

    /// The Pareto k of draws that are only approximate.
    pub fn approximation(self) -> Option<f64> {
        self.measured(Measure::ApproximationK)?.into_iter().flatten().next().copied()
    }

    pub fn total_draws(self) -> usize {
        self.traces.iter().map(Trace::len).sum()
    }

    /// The length of the shortest chain that has any draws.
    pub fn common_length(self) -> usize {
        stats::common_length(&self.column(0))
    }

    /// The number of transitions after warm-up, in all chains.
    pub fn transitions(self) -> u64 {
        self.traces.iter().map(|trace| trace.transitions).sum()
    }

    pub fn counts(self) -> Counts {
        self.traces.iter().map(|trace| trace.counts).sum()
    }

    pub fn facts(self) -> Facts {
        self.provenance.map(|provenance| provenance.facts).unwrap_or_default()
    }

    pub fn stop(self) -> Option<Stop> {
        self.provenance.map(|provenance| provenance.stop)
    }

    /// The limit on the depth of trees, as other programs count its hits: the greatest depth if a
    /// kept draw has hit it, and else one that no draw has.
    #[cfg(any(feature = "csv", feature = "zarr"))]
    pub fn depth_limit(self) -> f64 {
        // If this many hits are expected among the kept draws, at least one is almost surely there.
        const SURE: f64 = 10.0;
        // The limit that Stan has by default.
        const USUAL_LIMIT: f64 = 10.0;
        let hits = self.counts().limit_hits as f64;
        let transitions = self.transitions() as f64;
        let kept = self.total_draws() as f64;
        let is_hit = hits > 0.0 && (hits > transitions - kept || hits * kept > SURE * transitions);
        let depths = self.measured(Measure::Depth).into_iter().flatten().flatten();
        let deepest = depths.copied().fold(0.0, f64::max);
        if is_hit { deepest } else { (deepest + 1.0).max(USUAL_LIMIT) }
    }

    /// What cut the run short, if anything did.
    pub fn interruption(self) -> Option<Stop> {
        use Stop::{Cancelled, EvaluationLimit, Failed, TimeLimit, Unfinished};
        self.stop().filter(|stop| {
            matches!(stop, Failed | TimeLimit | EvaluationLimit | Cancelled | Unfinished)
        })
    }
}
