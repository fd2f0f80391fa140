//! Faults that the sampler itself counted or recorded.

use super::warning::{Finding, LEAST_E_BFMI, Severity};
use super::{Draws, Region, Warning};
use crate::density::{Kind, Measure};

/// The share of transitions that may diverge.
pub(crate) const MOST_DIVERGENT: f64 = 0.005;
/// The share in a funnel, where a few divergences stand for a whole neck that is never entered.
const MOST_DIVERGENT_IN_FUNNEL: f64 = 0.0002;
/// Divergences that keep to a smaller tail than this hide next to nothing.
const SLIGHT_TAIL: f64 = 0.02;
/// With this many divergences, at twice the allowed rate, more draws will not dilute them.
const LASTING_DIVERGENCES: u64 = 200;
/// Fewer divergences than this do not show their rate.
const TELLING_DIVERGENCES: u64 = 10;
const MOST_LIMIT_HITS: f64 = 0.01;
/// Rejections for a density of NaN or +∞, per transition.
const MOST_NOT_FINITE: f64 = 0.001;
/// The share of draws that may lie within rounding distance of a bound.
const MOST_AT_BOUND: f64 = 0.002;
/// The square of a number not much greater overflows.
const VAST: f64 = 1e150;
/// E-BFMI, or an integer that stays put, says too little in a shorter chain.
const SHORTEST_JUDGED: usize = 100;

impl Draws<'_> {
    /// `must_go_on` says that the run needs more draws anyway.
    pub fn sampler_faults(&self, must_go_on: bool) -> Vec<Finding> {
        let (counts, transitions) = (self.counts(), self.transitions());
        let exceeds = |count: u64, rate: f64| count as f64 > rate * transitions as f64;
        let notes = [
            exceeds(counts.limit_hits, MOST_LIMIT_HITS)
                .then_some(Warning::LimitHits { count: counts.limit_hits, transitions }),
            self.frozen_integers(),
            self.low_e_bfmi(),
        ];
        let notes = notes.into_iter().flatten().map(|warning| (warning, Severity::Note));
        self.divergences(must_go_on).into_iter().chain(self.not_finite()).chain(notes).collect()
    }

    fn not_finite(&self) -> Option<Finding> {
        let count = self.counts().not_finite;
        let rate = count as f64 / self.transitions() as f64;
        if count == 0 || rate <= MOST_NOT_FINITE {
            return None;
        }
        if !self.facts().has_ode {
            return Some((Warning::NonFiniteDensity { count }, Severity::Note));
        }
        // A trajectory goes only where there is mass, so a solver that fails on it loses some, as a divergence does.
        // A slice's bracket goes much further.
        let loses_mass =
            self.worst_energy().is_some() && rate > MOST_DIVERGENT && count >= TELLING_DIVERGENCES;
        Some((
            Warning::SolverFailed { count },
            if loses_mass { Severity::Hopeless } else { Severity::Note },
        ))
    }

    /// The transitions that could have diverged, or all of them if the sampler did not count those.
    fn trajectories(&self) -> u64 {
        match self.counts().trajectories {
            0 => self.transitions(),
            // A transition that makes several trajectories, as under Gibbs, counts once.
            counted => counted.min(self.transitions()),
        }
    }

    fn divergences(&self, must_go_on: bool) -> Option<Finding> {
        let count = self.counts().divergences;
        if count == 0 {
            return None;
        }
        let transitions = self.trajectories().max(count);
        let region = self.divergent_region();
        let has_low_e_bfmi = self.low_e_bfmi().is_some();
        let is_funnel = match &region {
            Some(region) => region.share > SLIGHT_TAIL && (region.is_lower || has_low_e_bfmi),
            None => count > 2 && has_low_e_bfmi,
        };
        let rate = if is_funnel { MOST_DIVERGENT_IN_FUNNEL } else { MOST_DIVERGENT };
        let allowed = rate * transitions as f64;
        let is_lasting = count >= LASTING_DIVERGENCES && count as f64 > 2.0 * allowed;
        let severity = match count as f64 > allowed {
            false => Severity::Note,
            // Divergences come in bursts, so a young run's rate can still fall.
            true if (must_go_on || count < TELLING_DIVERGENCES) && !is_lasting => Severity::Failing,
            true => Severity::Hopeless,
        };
        Some((Warning::Divergences { count, transitions, region }, severity))
    }

    /// The smallest tail of any parameter that holds half of the divergent draws, unless chance
    /// explains it.
    fn divergent_region(&self) -> Option<Region> {
        let flags = self.measured(Measure::Divergent)?;
        let divergent: Vec<Vec<usize>> = (flags.iter())
            .map(|flags| (0..flags.len()).filter(|&draw| flags[draw] > 0.0).collect())
            .collect();
        let region_of = |index: usize| {
            let chains = self.column(index);
            let mut values: Vec<f64> = (chains.iter().zip(&divergent))
                .flat_map(|(chain, draws)| draws.iter().map(|&draw| chain[draw]))
                .collect();
            // A chain that diverges again and again from one point is one piece of evidence.
            values.sort_unstable_by(f64::total_cmp);
            values.dedup();
            let edge = *values.get(values.len() / 2)?;
            let draws =
                || chains.iter().flat_map(|chain| chain.chunk_by(f64::eq).map(|run| &run[0]));
            let below = draws().filter(|&&x| x <= edge).count();
            let above = draws().filter(|&&x| x >= edge).count();
            let share = below.min(above) as f64 / draws().count() as f64;
            // Chernoff's bound on half of the values falling in so small a tail.
            let chance = (4.0 * share * (1.0 - share)).powf(0.5 * values.len() as f64);
            let name = self.quantities.names[index].clone();
            (0.0 < share && share < 0.25 && chance * (self.quantities.len() as f64) < 0.01)
                .then_some(Region { name, is_lower: below < above, edge, share })
        };
        (0..self.quantities.len())
            .filter(|&index| self.quantities.kind(index) == Kind::Continuous)
            .filter_map(region_of)
            .min_by(|a, b| a.share.total_cmp(&b.share))
    }

    /// Some labels of a mixture are rightly certain, so only a whole parameter counts.
    fn frozen_integers(&self) -> Option<Warning> {
        self.provenance.filter(|_| self.common_length() >= SHORTEST_JUDGED)?;

        let is_constant = |&index: &usize| {
            let mut draws = self.column(index).into_iter().flatten();
            draws.next().is_some_and(|first| draws.all(|draw| draw == first))
        };
        let names: Vec<String> = (self.quantities.groups().into_iter())
            .map(|columns| {
                Vec::from_iter(
                    columns.into_iter().filter(|&k| self.quantities.kind(k) == Kind::Integer),
                )
            })
            .filter(|integers| !integers.is_empty() && integers.iter().all(is_constant))
            .map(|integers| self.quantities.variable(integers[0]).name.clone())
            .collect();
        (!names.is_empty()).then_some(Warning::Frozen { names })
    }

    pub(super) fn low_e_bfmi(&self) -> Option<Warning> {
        let (chains, values): (Vec<usize>, Vec<f64>) = (self.traces.iter().zip(self.e_bfmi()))
            .filter(|(trace, _)| trace.len() >= SHORTEST_JUDGED)
            .filter_map(|(trace, value)| Some((trace.number, value?)))
            .filter(|&(_, value)| value < LEAST_E_BFMI)
            .unzip();
        Some(Warning::LowEBfmi { chains, least: values.into_iter().reduce(f64::min)? })
    }

    /// An improper density can carry the chains to where numbers overflow, and there they mix
    /// as if between walls.
    pub(super) fn mass_at_overflow(&self) -> Option<Finding> {
        let overflows = |&index: &usize| {
            let chains = self.column(index);
            let sizes = || chains.iter().copied().flatten().map(|x| x.abs());
            let crowd = sizes().filter(|size| (VAST..f64::INFINITY).contains(size)).count();
            // Draws that are all vast only have a large unit.
            crowd as f64 > MOST_AT_BOUND * self.total_draws() as f64
                && sizes().any(|size| !(1e-50 * VAST..1e307).contains(&size))
        };
        let names: Vec<String> = (0..self.quantities.len())
            .filter(|&index| self.quantities.kind(index) == Kind::Continuous)
            .filter(overflows)
            .map(|index| self.quantities.names[index].clone())
            .collect();
        (!names.is_empty()).then_some((Warning::Drifting { names }, Severity::Hopeless))
    }

    /// Proposals that round to a bound are routine. They matter once draws crowd that bound.
    pub(super) fn mass_at_bound(&self) -> Option<Finding> {
        if self.counts().saturated == 0 {
            return None;
        }
        let crowds = |index: usize, bound: f64| {
            let near = (256.0 * f64::EPSILON * bound.abs()).max(1e-300);
            let chains = self.column(index);
            let distances = || chains.iter().copied().flatten().map(|x| (x - bound).abs());
            let crowd = distances().filter(|&distance| distance < near).count();
            // Where draws can lie on the bound, as a simplex's can on 1, nothing is lost.
            crowd as f64 > MOST_AT_BOUND * self.total_draws() as f64
                && distances().all(|distance| distance > 0.0)
        };
        (0..self.quantities.len()).find_map(|index| {
            let bound =
                <[f64; 2]>::from(self.quantities.bounds(index)).into_iter().find(|&bound| {
                    self.quantities.kind(index) == Kind::Continuous
                        && bound.is_finite()
                        && crowds(index, bound)
                })?;
            Some((
                Warning::MassAtBound { name: self.quantities.names[index].clone(), bound },
                Severity::Hopeless,
            ))
        })
    }
}
