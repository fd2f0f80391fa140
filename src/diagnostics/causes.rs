//! Why chains mix poorly, read from the draws of the quantities that do.

use std::collections::BTreeSet;

use super::health::Health;
use super::warning::{Finding, Severity};
use super::{Draws, Warning};
use crate::density::Kind;
use crate::stats::{self, NormalScores, Ranked, SplitChains};

/// Shorter chains show any of these patterns by chance.
const FEWEST_DRAWS: usize = 50;
/// The R-hat from which chains are in clearly different places.
const APART: f64 = 1.1;
/// The ESS of every chain by itself that suggests separate modes, and the one that settles it.
const OWN_ESS: (f64, f64) = (20.0, 100.0);
/// A chain that needs more draws than this for an effective one does not mix well.
const SLOWEST_MIXING: f64 = 500.0;
/// Chains that never turn back have an ESS of 1 to 3 each, however long they are.
const DRIFT_ESS: f64 = 3.0;
/// Drift is hopeless after this many draws a chain, or this many for each quantity if that is
/// more: a random walk needs draws in proportion to the dimension.
const DRIFT_DRAWS: (usize, usize) = (8000, 200);
const RIDGE_CORRELATION: f64 = 0.995;
/// Only the parameters that mix worst are paired in the search for a ridge.
const RIDGE_CANDIDATES: usize = 16;

impl Draws<'_> {
    /// `poor` holds the finite columns that fail the gate, the worst first.
    pub(super) fn causes_of_poor_mixing(&self, poor: &[&Health]) -> Vec<Finding> {
        if self.common_length() < FEWEST_DRAWS {
            return Vec::new();
        }
        // A stuck chain, or chains in separate modes, would also pass for the causes after them.
        if let Some(finding) = self.stuck(poor).or_else(|| self.separate_modes(poor)) {
            return vec![finding];
        }
        let mut continuous = poor.to_vec();
        continuous.retain(|health| self.quantities.kind(health.index) == Kind::Continuous);
        let mut unbounded = continuous.clone();
        unbounded.retain(|health| !self.is_bounded(health.index));
        self.ridge(&continuous).into_iter().chain(self.drift(&unbounded)).collect()
    }

    fn stuck(&self, poor: &[&Health]) -> Option<Finding> {
        let (mut names, mut chains) = (Vec::new(), BTreeSet::new());
        let mut severity = Severity::Failing;
        for health in poor.iter().filter(|h| self.quantities.kind(h.index) == Kind::Continuous) {
            let mut is_stuck = false;
            for trace in self.traces {
                let stays = trace.columns[health.index].chunk_by(|a, b| a == b);
                let longest = stays.map(<[f64]>::len).max().unwrap_or(0);
                if 2 * longest > trace.len() {
                    is_stuck = true;
                    chains.insert(trace.number);
                    if longest == trace.len() {
                        severity = Severity::Hopeless;
                    }
                }
            }
            names.extend(is_stuck.then(|| self.quantities.names[health.index].clone()));
        }
        let chains = Vec::from_iter(chains);
        (!names.is_empty()).then_some((Warning::Stuck { names, chains }, severity))
    }

    /// The bulk ESS of each chain by itself, the least first.
    fn own_ess(&self, index: usize, scores: &mut NormalScores) -> Vec<f64> {
        let chains = self.column(index).into_iter().filter(|chain| !chain.is_empty());
        // A chain that keeps one discrete value has nothing left to mix, which suggests a mode
        // but does not settle it.
        let each = chains.map(|chain| {
            Ranked::new(&[chain], scores)
                .bulk
                .and_then(|bulk| bulk.ess())
                .unwrap_or(self.mixed_ess())
        });
        stats::sorted(&[&each.collect::<Vec<_>>()])
    }

    /// The ESS from which a chain by itself counts as mixing.
    fn mixed_ess(&self) -> f64 {
        OWN_ESS.0.max(self.common_length() as f64 / SLOWEST_MIXING)
    }

    fn separate_modes(&self, poor: &[&Health]) -> Option<Finding> {
        // Chains that diverge stop at different depths of a funnel, and only look like modes.
        // Tempered ones may yet meet, and are judged by their round trips.
        let diverges = self.counts().divergences as f64 > 0.001 * self.transitions() as f64;
        if diverges || self.round_trips().is_some() {
            return None;
        }
        let (mut scores, mut own_scores) = (NormalScores::default(), NormalScores::default());
        let (mut names, mut severity) = (Vec::new(), Severity::Failing);
        for health in poor.iter().filter(|health| health.r_hat() > APART) {
            let least = self.own_ess(health.index, &mut own_scores)[0];
            let mut bulk = || Ranked::new(&self.column(health.index), &mut scores).bulk;
            if least >= self.mixed_ess() && bulk().is_some_and(|bulk| bulk.r_hat() > APART) {
                names.push(self.quantities.names[health.index].clone());
                if least >= OWN_ESS.1 {
                    severity = Severity::Hopeless;
                }
            }
        }
        (!names.is_empty()).then_some((Warning::SeparateModes { names }, severity))
    }

    fn drift(&self, unbounded: &[&Health]) -> Option<Finding> {
        let chains = self.traces.iter().filter(|trace| trace.len() > 0).count();
        let mut scores = NormalScores::default();
        // Most chains must drift: one long excursion into a tail is no sign of anything.
        let drifts = |health: &&Health| {
            health.mixing.ess_bulk.is_some_and(|ess| ess < DRIFT_ESS * chains as f64)
                && self.own_ess(health.index, &mut scores)[chains / 2] < OWN_ESS.0
        };
        let names = self.names_of(unbounded.iter().copied().filter(drifts));
        let is_long =
            self.common_length() >= DRIFT_DRAWS.0.max(DRIFT_DRAWS.1 * self.quantities.len());
        // Trajectories of the greatest length that get nowhere are as good as many more draws.
        let never_turns = 2 * self.counts().limit_hits > self.transitions();
        let severity = if is_long || never_turns { Severity::Hopeless } else { Severity::Failing };
        (!names.is_empty()).then_some((Warning::Drifting { names }, severity))
    }

    fn is_bounded(&self, index: usize) -> bool {
        let (lower, upper) = self.quantities.bounds(index);
        (upper - lower).is_finite()
    }

    /// Whether a constraint makes one element a function of the other, as in a simplex of two or a
    /// correlation matrix. That is no fault of the density.
    fn are_tied(&self, pair: [usize; 2], correlation: f64) -> bool {
        let [first, second] = pair.map(|index| self.quantities.elements[index].variable);
        first == second && self.is_bounded(pair[0]) && correlation.abs() > 1.0 - 1e-9
    }

    fn ridge(&self, continuous: &[&Health]) -> Option<Finding> {
        let mut scores = NormalScores::default();
        let slow = continuous.iter().filter(|health| health.ess < OWN_ESS.1).take(RIDGE_CANDIDATES);
        let series: Vec<(usize, SplitChains, Vec<f64>)> = slow
            .filter_map(|health| {
                let draws = self.column(health.index);
                let bulk = Ranked::new(&draws, &mut scores).bulk?;
                Some((health.index, bulk, pooled_ranks(&draws)))
            })
            .collect();
        let (correlation, pair) = (series.iter().enumerate())
            .flat_map(|(index, first)| {
                series[index + 1..].iter().map(move |second| (first, second))
            })
            .map(|(first, second)| {
                // Chains that each cover a short stretch of a ridge show it only together.
                let products = first.2.iter().zip(&second.2).map(|(a, b)| a * b);
                let pooled = products.sum::<f64>() / (first.2.len() - 1) as f64;
                let within = first.1.correlation(&second.1);
                (if pooled.abs() > within.abs() { pooled } else { within }, [first.0, second.0])
            })
            .filter(|(correlation, _)| correlation.abs() > RIDGE_CORRELATION)
            .filter(|&(correlation, pair)| !self.are_tied(pair, correlation))
            .max_by(|a, b| a.0.abs().total_cmp(&b.0.abs()))?;
        Some((
            Warning::Unidentified {
                names: pair.map(|index| self.quantities.names[index].clone()),
                correlation,
            },
            Severity::Failing,
        ))
    }
}

/// The rank of each draw among those of all chains, standardised. Ties share their middle rank.
fn pooled_ranks(chains: &[&[f64]]) -> Vec<f64> {
    let sorted = stats::sorted(chains);
    let rank = |x: &f64| sorted.partition_point(|y| y < x) + sorted.partition_point(|y| y <= x);
    let ranks: Vec<f64> = chains.iter().copied().flatten().map(|x| rank(x) as f64).collect();
    stats::standardised(&[&ranks])
}
