//! Whether the chains have been to the places that the search found.

use super::warning::{Finding, Severity};
use super::{Draws, Visit, Warning};

/// Chains that have not entered a place in the time for this many visits never will.
const OVERDUE: f64 = 500.0;

impl Draws<'_> {
    /// The place that is furthest from its needed entries, with those of all chains.
    fn least_visited(&self) -> Option<Visit> {
        let mut visits = self.traces.first()?.itinerary.visits.clone();
        for trace in &self.traces[1..] {
            visits
                .iter_mut()
                .zip(&trace.itinerary.visits)
                .for_each(|(sum, own)| sum.entries = sum.entries.saturating_add(own.entries));
        }
        visits.retain(|visit| visit.entries < visit.needed);
        visits
            .into_iter()
            .max_by(|a, b| shortfall(a).total_cmp(&shortfall(b)).then(a.share.total_cmp(&b.share)))
    }

    /// The factor by which the draws must grow to give enough entries.
    pub(super) fn visit_shortfall(&self) -> f64 {
        self.least_visited().as_ref().map_or(0.0, shortfall)
    }

    pub(super) fn unvisited(&self) -> Option<Finding> {
        let Visit { place, share, entries, .. } = self.least_visited()?;
        // A place is entered only by a chain that was elsewhere.
        let is_overdue = entries == 0
            && share * (1.0 - share) * self.total_draws() as f64 > OVERDUE
            && self.round_trips().is_none();
        if is_overdue && self.traces[0].itinerary.has_unfound_modes {
            return Some((Warning::ManyModes, Severity::Hopeless));
        }
        let severity = if is_overdue { Severity::Hopeless } else { Severity::Failing };
        Some((Warning::Unvisited { place, share, entries }, severity))
    }
}

fn shortfall(visit: &Visit) -> f64 {
    visit.needed as f64 / (visit.entries as f64 + 1.0)
}
