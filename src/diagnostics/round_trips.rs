//! How often a tempered run went from its reference to its target and back.

use super::health::{Health, least_ess};
use super::warning::{Finding, Severity};
use super::{Draws, Warning};
use crate::density::Measure;

/// With fewer, a mode that has a few hundredths of the mass may never have been seen.
pub(super) const LEAST_ROUND_TRIPS: f64 = 100.0;
/// A run aims at the first number, which gives the log evidence a standard error near 0.03 on any
/// ladder. It goes on towards the second while it lacks the ESS below.
const WANTED_ROUND_TRIPS: (f64, f64) = (600.0, 5000.0);
/// This gives the weight of a mode a standard error of 0.01 or less.
const WANTED_ESS: f64 = 2500.0;
/// A run settles for the least round trips once its chains have this many draws.
const PATIENCE: f64 = 100_000.0;
/// Chains that have made none in this many draws will not make enough.
const HOPELESS_DRAWS: usize = 20_000;

impl Draws<'_> {
    pub fn round_trips(&self) -> Option<u64> {
        let counts = self.measured(Measure::RoundTrips)?;
        let each = counts.iter().filter_map(|count| Some(count.last()? - count.first()?));
        Some(each.sum::<f64>() as u64)
    }

    /// The factor by which the draws must grow to give enough round trips.
    pub(super) fn round_trip_shortfall(&self, health: &[Health]) -> f64 {
        let Some(count) = self.round_trips().map(|count| count as f64) else { return 0.0 };
        let ess = least_ess(health);
        let (fewest, most) = WANTED_ROUND_TRIPS;
        let wanted = (WANTED_ESS / ess).min(most / count).max(fewest / count);
        wanted.min(PATIENCE / self.common_length() as f64).max(LEAST_ROUND_TRIPS / count)
    }

    pub(super) fn few_round_trips(&self, health: &[Health]) -> Option<Finding> {
        let count = self.round_trips().filter(|_| self.round_trip_shortfall(health) > 1.0)?;
        let is_hopeless = count == 0 && self.common_length() >= HOPELESS_DRAWS;
        let severity = if is_hopeless { Severity::Hopeless } else { Severity::Failing };
        Some((Warning::FewRoundTrips { count }, severity))
    }
}
