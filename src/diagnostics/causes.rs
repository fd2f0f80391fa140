//! Why chains mix poorly, read from the draws of the quantities that do.

use std::collections::BTreeSet;

use super::health::Health;
use super::limits::{FAIR_TRIAL, SHORTEST_JUDGED};
use super::warning::{Finding, Severity};
use super::{Draws, Warning};
use crate::density::{Constraint, Kind};
use crate::stats::{self, NormalScores, Ranked, SplitChains};

/// The R-hat from which chains are in clearly different places.
const APART: f64 = 1.1;
/// A chain with this ESS by itself has crossed its own range several times.
const MIXING_ESS: f64 = 20.0;
/// With this ESS there is no doubt that it mixes.
const WELL_MIXED_ESS: f64 = 100.0;
/// Chains that never turn back have an ESS of 1 to 3 each, however long they are.
const DRIFT_ESS: f64 = 3.0;
/// Beyond this, a ridge is twenty times as long as it is wide.
const RIDGE_CORRELATION: f64 = 0.995;
/// Only the parameters that mix worst are paired in the search for a ridge, to bound its cost.
const RIDGE_CANDIDATES: usize = 16;

impl Draws<'_> {
    /// `poor` holds the finite columns that fail the gate, the worst first.
    pub(super) fn causes_of_poor_mixing(&self, poor: &[&Health]) -> Vec<Finding> {
        if self.common_length() < SHORTEST_JUDGED {
            return Vec::new();
        }
        let mut continuous = poor.to_vec();
        continuous.retain(|health| self.quantities.kind(health.index) == Kind::Continuous);
        // A stuck chain, or chains in separate modes, would also pass for the causes after them.
        if let Some(finding) = self.stuck(&continuous).or_else(|| self.separate_modes(poor)) {
            return vec![finding];
        }
        self.ridge(&continuous).into_iter().chain(self.drift(&continuous)).collect()
    }

    fn stuck(&self, continuous: &[&Health]) -> Option<Finding> {
        let mut names = Vec::new();
        let mut chains = BTreeSet::new();
        let mut severity = Severity::Failing;
        for health in continuous {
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
            if is_stuck {
                names.push(self.quantities.names[health.index].clone());
            }
        }
        if names.is_empty() {
            return None;
        }
        Some((Warning::Stuck { names, chains: Vec::from_iter(chains) }, severity))
    }

    /// The bulk ESS of each chain by itself, the least first.
    fn own_ess(&self, index: usize, scores: &mut NormalScores) -> Vec<f64> {
        let mut each = Vec::new();
        for chain in self.column(index).into_iter().filter(|chain| !chain.is_empty()) {
            let ess = Ranked::new(&[chain], scores).bulk.and_then(|bulk| bulk.ess());
            // A chain that keeps one discrete value has nothing left to mix, which suggests a mode
            // but does not settle it.
            each.push(ess.unwrap_or(MIXING_ESS));
        }
        stats::sorted(&[&each])
    }

    fn separate_modes(&self, poor: &[&Health]) -> Option<Finding> {
        // Tempered chains may yet meet, and are judged by their round trips.
        if self.round_trips().is_some() {
            return None;
        }
        // The scores are cached for one length, so single chains have their own.
        let mut scores = NormalScores::default();
        let mut own_scores = NormalScores::default();
        let mut names = Vec::new();
        let mut severity = Severity::Failing;
        for health in poor.iter().filter(|health| health.r_hat() > APART) {
            let own = self.own_ess(health.index, &mut own_scores);
            // A quantity that no chain has mixed in holds those that depend on it apart, as a slow
            // scale does its effects.
            if own.iter().all(|&ess| ess < MIXING_ESS) {
                return None;
            }
            let least = own[0];
            if least < MIXING_ESS {
                continue;
            }
            // Chains at different depths of a funnel differ only in spread, which the bulk ignores.
            let bulk = Ranked::new(&self.column(health.index), &mut scores).bulk;
            if bulk.is_some_and(|bulk| bulk.r_hat() > APART) {
                names.push(self.quantities.names[health.index].clone());
                if least >= WELL_MIXED_ESS {
                    severity = Severity::Hopeless;
                }
            }
        }
        if names.is_empty() {
            return None;
        }
        Some((Warning::SeparateModes { names }, severity))
    }

    fn drift(&self, continuous: &[&Health]) -> Option<Finding> {
        let chains = self.traces.iter().filter(|trace| trace.len() > 0).count();
        let mut scores = NormalScores::default();
        let mut names = Vec::new();
        for health in continuous {
            let (lower, upper) = self.quantities.bounds(health.index);
            let is_unbounded = (upper - lower).is_infinite();
            let is_slow = health.mixing.ess_bulk.is_some_and(|ess| ess < DRIFT_ESS * chains as f64);
            // Most chains must drift: one long excursion into a tail is no sign of anything.
            if is_unbounded
                && is_slow
                && self.own_ess(health.index, &mut scores)[chains / 2] < MIXING_ESS
            {
                names.push(self.quantities.names[health.index].clone());
            }
        }
        if names.is_empty() {
            return None;
        }
        let is_lasting = self.common_length() >= FAIR_TRIAL;
        let severity = if is_lasting { Severity::Hopeless } else { Severity::Failing };
        Some((Warning::Drifting { names }, severity))
    }

    /// Whether a constraint may make one element a function of the other, as in a simplex of two or a
    /// row of a Cholesky factor. That is no fault of the density.
    fn are_tied(&self, first: usize, second: usize) -> bool {
        let elements = &self.quantities.elements;
        let variable = self.quantities.variable(first);
        let ties_pairs = match variable.constraint {
            Constraint::Simplex | Constraint::SumToZero => variable.width() == 2,
            Constraint::CorrelationCholesky => true,
            _ => false,
        };
        ties_pairs && elements[first].variable == elements[second].variable
    }

    fn ridge(&self, continuous: &[&Health]) -> Option<Finding> {
        let mut scores = NormalScores::default();
        let mut slow = Vec::new();
        for health in continuous.iter().filter(|x| x.ess < WELL_MIXED_ESS).take(RIDGE_CANDIDATES) {
            let draws = self.column(health.index);
            if let Some(split) = Ranked::new(&draws, &mut scores).bulk {
                slow.push(Ranks { index: health.index, split, pooled: pooled_ranks(&draws) });
            }
        }
        let mut strongest = RIDGE_CORRELATION;
        let mut finding = None;
        for (place, first) in slow.iter().enumerate() {
            for second in &slow[place + 1..] {
                let correlation = first.correlation(second);
                if correlation.abs() > strongest && !self.are_tied(first.index, second.index) {
                    strongest = correlation.abs();
                    let names = [first, second].map(|x| self.quantities.names[x.index].clone());
                    finding =
                        Some((Warning::Unidentified { names, correlation }, Severity::Failing));
                }
            }
        }
        finding
    }
}

/// The ranks of one column's draws.
struct Ranks {
    index: usize,
    split: SplitChains,
    pooled: Vec<f64>,
}

impl Ranks {
    /// The correlation within chains or over all of them, whichever is stronger. Chains that each
    /// cover a short stretch of a ridge show it only together.
    fn correlation(&self, other: &Self) -> f64 {
        let products = self.pooled.iter().zip(&other.pooled).map(|(a, b)| a * b);
        let pooled = products.sum::<f64>() / (self.pooled.len() - 1) as f64;
        let within = self.split.correlation(&other.split);
        if pooled.abs() > within.abs() { pooled } else { within }
    }
}

/// The rank of each draw among those of all chains, standardised. Ties share their middle rank.
fn pooled_ranks(chains: &[&[f64]]) -> Vec<f64> {
    let sorted = stats::sorted(chains);
    let rank = |x: &f64| sorted.partition_point(|y| y < x) + sorted.partition_point(|y| y <= x);
    let ranks: Vec<f64> = chains.iter().copied().flatten().map(|x| rank(x) as f64).collect();
    stats::standardised(&[&ranks])
}

#[cfg(test)]
mod tests {
    use super::super::made_up::MadeUp;
    use super::*;
    use crate::density::{Measure, Parameters};

    fn pair(length: usize) -> MadeUp {
        MadeUp::of(Parameters::new().real("x").real("y"), length)
    }

    fn has_modes(run: &MadeUp) -> bool {
        run.warnings().iter().any(|warning| matches!(warning, Warning::SeparateModes { .. }))
    }

    /// Makes a column a random walk.
    fn walk(run: &mut MadeUp, column: usize) {
        for trace in &mut run.traces {
            let mut sum = 0.0;
            for value in &mut trace.columns[column] {
                sum += *value;
                *value = sum;
            }
        }
    }

    #[test]
    fn a_stuck_chain_is_hopeless_only_if_it_never_moved() {
        let mut run = MadeUp::new(1000);
        run.traces[1].columns[0][400..].fill(0.5);
        assert_eq!(run.warnings()[0], Warning::Stuck { names: vec!["x".into()], chains: vec![1] });
        assert_eq!(run.severity(), Severity::Failing);
        run.traces[1].columns[0].fill(0.5);
        assert_eq!(run.severity(), Severity::Hopeless);
    }

    #[test]
    fn chains_that_mix_in_different_places_are_in_separate_modes() {
        let apart = |length, correlation| {
            let mut run = MadeUp::new(length);
            run.correlate(0, correlation);
            run.map(0, |chain, x| x + 10.0 * chain as f64);
            run
        };
        assert!(has_modes(&apart(1000, 0.0)) && has_modes(&apart(1000, 0.85)));
        assert_eq!(apart(1000, 0.0).severity(), Severity::Hopeless);
        assert_eq!(apart(1000, 0.85).severity(), Severity::Failing);
        assert!(!has_modes(&apart(99, 0.0)));
        let mut tempered = apart(1000, 0.0);
        tempered.record(Measure::RoundTrips, |_| vec![0.0; 1000]);
        assert!(!has_modes(&tempered));
    }

    #[test]
    fn chains_that_differ_only_in_spread_are_not_in_separate_modes() {
        let mut run = MadeUp::new(1000);
        run.map(0, |chain, x| x * 10_f64.powi(chain as i32));
        assert!(!has_modes(&run) && run.severity() == Severity::Failing);
    }

    #[test]
    fn a_parameter_that_has_not_mixed_can_explain_why_others_differ() {
        let mut run = pair(1000);
        run.map(0, |chain, x| x + 10.0 * chain as f64);
        assert!(has_modes(&run));
        walk(&mut run, 1);
        assert!(!has_modes(&run) && run.severity() == Severity::Failing);
    }

    #[test]
    fn drift_is_hopeless_after_a_fair_trial() {
        for (length, severity) in [(1000, Severity::Failing), (FAIR_TRIAL, Severity::Hopeless)] {
            let mut run = MadeUp::new(length);
            walk(&mut run, 0);
            assert_eq!(run.warnings()[0], Warning::Drifting { names: vec!["x".into()] });
            assert_eq!(run.severity(), severity);
            run.provenance.facts.has_proper_priors = false;
            assert_eq!(run.warnings()[1], Warning::MayBeImproper);
        }
    }

    #[test]
    fn a_ridge_is_a_slow_pair_that_no_constraint_ties() {
        let has_ridge = |mut run: MadeUp, correlation| {
            run.correlate(0, correlation);
            for trace in &mut run.traces {
                trace.columns[1] = trace.columns[0].iter().map(|x| 1.0 - x).collect();
            }
            run.warnings().iter().any(|warning| matches!(warning, Warning::Unidentified { .. }))
        };
        assert!(has_ridge(pair(1000), 0.99));
        assert!(!has_ridge(pair(1000), 0.85));
        for constraint in [Constraint::Simplex, Constraint::SumToZero] {
            assert!(!has_ridge(
                MadeUp::of(Parameters::new().vector("w", 2, constraint), 1000),
                0.99
            ));
        }
    }
}
