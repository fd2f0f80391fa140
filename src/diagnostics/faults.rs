//! Faults that the sampler itself counted or recorded.

use super::limits::{LEAST_E_BFMI, MOST_DIVERGENT, SHORTEST_JUDGED};
use super::warning::{Finding, Severity};
use super::{Draws, Warning};
use crate::density::Kind;

/// Trajectories that are cut short cost only time, so a smaller share is not worth a warning.
const MOST_LIMIT_HITS: f64 = 0.01;

impl Draws<'_> {
    /// `must_go_on` says that the run needs more draws anyway.
    pub fn sampler_faults(&self, must_go_on: bool) -> Vec<Finding> {
        let mut findings = Vec::new();
        findings.extend(self.divergences(must_go_on));
        findings.extend(self.not_finite());
        let notes = [self.limit_hits(), self.frozen_integers(), self.low_e_bfmi()];
        findings.extend(notes.into_iter().flatten().map(|warning| (warning, Severity::Note)));
        findings
    }

    fn limit_hits(&self) -> Option<Warning> {
        let count = self.counts().limit_hits;
        let transitions = self.transitions();
        if count as f64 <= MOST_LIMIT_HITS * transitions as f64 {
            return None;
        }
        Some(Warning::LimitHits { count, transitions })
    }

    /// Rejections for a density of NaN or +∞.
    fn not_finite(&self) -> Option<Finding> {
        let count = self.counts().not_finite;
        if count as f64 <= MOST_DIVERGENT * self.transitions() as f64 {
            return None;
        }
        if !self.facts().has_ode {
            return Some((Warning::NonFiniteDensity { count }, Severity::Note));
        }
        // A trajectory goes only where there is mass, so a solver that fails on it loses some, as a
        // divergence does. A slice's bracket goes much further.
        let follows_trajectories = self.counts().trajectories > 0 || self.worst_energy().is_some();
        let severity = if follows_trajectories { Severity::Hopeless } else { Severity::Note };
        Some((Warning::SolverFailed { count }, severity))
    }

    /// Some labels of a mixture are rightly certain, so only a whole parameter counts.
    fn frozen_integers(&self) -> Option<Warning> {
        if self.provenance.is_none() || self.common_length() < SHORTEST_JUDGED {
            return None;
        }
        let is_constant = |&index: &usize| {
            let mut draws = self.column(index).into_iter().flatten();
            draws.next().is_some_and(|first| draws.all(|draw| draw == first))
        };
        let mut names = Vec::new();
        for mut columns in self.quantities.groups() {
            columns.retain(|&index| self.quantities.kind(index) == Kind::Integer);
            if !columns.is_empty() && columns.iter().all(is_constant) {
                names.push(self.quantities.variable(columns[0]).name.clone());
            }
        }
        if names.is_empty() { None } else { Some(Warning::Frozen { names }) }
    }

    pub(super) fn low_e_bfmi(&self) -> Option<Warning> {
        let mut chains = Vec::new();
        let mut least = f64::INFINITY;
        for (trace, e_bfmi) in self.traces.iter().zip(self.e_bfmi()) {
            if let Some(e_bfmi) = e_bfmi
                && e_bfmi < LEAST_E_BFMI
                && trace.len() >= SHORTEST_JUDGED
            {
                chains.push(trace.number);
                least = least.min(e_bfmi);
            }
        }
        if chains.is_empty() { None } else { Some(Warning::LowEBfmi { chains, least }) }
    }
}

#[cfg(test)]
mod tests {
    use super::super::made_up::MadeUp;
    use super::*;
    use crate::density::Parameters;

    #[test]
    fn rare_events_raise_no_warning_and_frequent_ones_do_not_fail() {
        let mut run = MadeUp::new(1000);
        run.counts().not_finite = 20;
        run.counts().limit_hits = 40;
        assert_eq!(run.warnings(), []);
        run.counts().not_finite = 21;
        run.counts().limit_hits = 41;
        let hits = Warning::LimitHits { count: 41, transitions: 4000 };
        assert_eq!(run.warnings(), [Warning::NonFiniteDensity { count: 21 }, hits]);
        assert_eq!(run.severity(), Severity::Note);
    }

    #[test]
    fn a_solver_that_fails_on_trajectories_fails_the_run() {
        let mut run = MadeUp::new(1000);
        run.provenance.facts.has_ode = true;
        run.counts().not_finite = 21;
        assert_eq!(run.warnings(), [Warning::SolverFailed { count: 21 }]);
        assert_eq!(run.severity(), Severity::Note);
        run.record_energy(1.0);
        assert_eq!(run.severity(), Severity::Hopeless);
    }

    #[test]
    fn integers_are_frozen_only_as_a_whole_parameter_in_a_long_chain() {
        let frozen = |length, moves: bool| {
            let labels = crate::density::Constraint::Integer(0, 1);
            let mut run = MadeUp::of(Parameters::new().vector("z", 2, labels), length);
            run.map(0, |_, _| 1.0);
            run.map(1, |_, x| f64::from(moves && x > 0.0));
            run.view().frozen_integers()
        };
        assert_eq!(frozen(100, false), Some(Warning::Frozen { names: vec!["z".into()] }));
        assert_eq!((frozen(100, true), frozen(99, false)), (None, None));
    }
}
