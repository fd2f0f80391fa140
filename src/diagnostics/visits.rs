//! Whether the chains have been to the places that the search found.

use super::warning::{Finding, Severity};
use super::{Draws, Visit, Warning};

/// Chains that have not entered a place where independent draws would have this often never will.
const OVERDUE: f64 = 500.0;

impl Draws<'_> {
    /// The places that lack entries, with those of all chains.
    fn lacking(&self) -> Vec<Visit> {
        let mut visits =
            self.traces.first().map(|x| x.visit_counts.visits.clone()).unwrap_or_default();
        for trace in self.traces.iter().skip(1) {
            for (sum, own) in visits.iter_mut().zip(&trace.visit_counts.visits) {
                sum.entries = sum.entries.saturating_add(own.entries);
            }
        }
        visits.retain(|visit| visit.entries < visit.needed);
        visits
    }

    /// The factor by which the draws must grow to give enough entries.
    pub(super) fn visit_shortfall(&self) -> f64 {
        self.lacking()
            .iter()
            .map(|x| x.needed as f64 / (x.entries as f64 + 1.0))
            .fold(0.0, f64::max)
    }

    pub(super) fn unvisited(&self) -> Option<Finding> {
        let least = self
            .lacking()
            .into_iter()
            .min_by(|a, b| a.entries.cmp(&b.entries).then(b.share.total_cmp(&a.share)));
        let Visit { place, share, entries, .. } = least?;
        // A place is entered only by a chain that was elsewhere.
        let expected = share * (1.0 - share) * self.total_draws() as f64;
        // Tempered chains may yet get there, and are judged by their round trips.
        let is_overdue = entries == 0 && expected > OVERDUE && self.round_trips().is_none();
        if is_overdue && self.traces[0].visit_counts.has_unfound_modes {
            return Some((Warning::ManyModes, Severity::Hopeless));
        }
        let severity = if is_overdue { Severity::Hopeless } else { Severity::Failing };
        Some((Warning::Unvisited { place, share, entries }, severity))
    }
}

#[cfg(test)]
mod tests {
    use super::super::made_up::MadeUp;
    use super::*;
    use crate::density::Measure;

    /// 4000 draws, in which each chain entered a place that needs 40 entries so many times.
    fn visiting(share: f64, entries: u64) -> MadeUp {
        let mut run = MadeUp::new(1000);
        for trace in &mut run.traces {
            trace.visit_counts.visits.push(Visit {
                place: "a mode".into(),
                share,
                needed: 40,
                entries,
            });
        }
        run
    }

    #[test]
    fn the_entries_of_all_chains_count_together() {
        assert_eq!(visiting(0.5, 10).severity(), Severity::Note);
        assert_eq!(visiting(0.5, 9).severity(), Severity::Failing);
        assert_eq!(visiting(0.5, 3).warnings(), []);
        assert!(matches!(visiting(0.5, 2).warnings()[..], [Warning::Unvisited { entries: 8, .. }]));
    }

    #[test]
    fn a_place_that_is_long_overdue_is_hopeless_without_tempering() {
        assert_eq!(visiting(0.1, 0).severity(), Severity::Failing);
        let mut run = visiting(0.5, 0);
        assert_eq!(run.severity(), Severity::Hopeless);
        run.traces[0].visit_counts.has_unfound_modes = true;
        assert_eq!(run.warnings(), [Warning::ManyModes]);
        run.record(Measure::RoundTrips, |_| vec![0.0; 1000]);
        assert_eq!(run.severity(), Severity::Failing);
    }
}
