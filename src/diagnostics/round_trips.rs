//! How often a tempered run went from its reference to its target and back.

use super::health::{Health, least_ess};
use super::limits::PATIENCE;
use super::warning::{Finding, Severity};
use super::{Draws, Warning};
use crate::density::Measure;

/// With fewer, a mode that has a few hundredths of the mass may never have been seen.
pub(super) const LEAST_ROUND_TRIPS: u64 = 100;
/// These give the log evidence a standard error near 0.03 on any ladder.
const WANTED_ROUND_TRIPS: f64 = 600.0;
/// This gives the weight of a mode a standard error of 0.01 or less.
const WANTED_ESS: f64 = 2500.0;

impl Draws<'_> {
    pub fn round_trips(&self) -> Option<u64> {
        let counts = self.measured(Measure::RoundTrips)?;
        let each = counts.iter().filter_map(|count| Some(count.last()? - count.first()?));
        Some(each.sum::<f64>() as u64)
    }

    /// The factor by which the draws must grow to give enough round trips.
    pub(super) fn round_trip_shortfall(&self, health: &[Health]) -> f64 {
        let Some(count) = self.round_trips() else { return 0.0 };
        let needed = LEAST_ROUND_TRIPS as f64 / count as f64;
        let wanted = (WANTED_ESS / least_ess(health)).max(WANTED_ROUND_TRIPS / count as f64);
        // At the default limit on draws, a run settles for what is needed.
        let affordable = PATIENCE as f64 / self.common_length() as f64;
        wanted.min(affordable).max(needed)
    }

    pub(super) fn few_round_trips(&self, health: &[Health]) -> Option<Finding> {
        let count = self.round_trips()?;
        if self.round_trip_shortfall(health) <= 1.0 {
            return None;
        }
        Some((Warning::FewRoundTrips { count }, Severity::Failing))
    }
}
