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

#[cfg(test)]
mod tests {
    use super::super::made_up::MadeUp;
    use super::*;

    fn tempered(length: usize, trips_of_each_chain: usize) -> MadeUp {
        let mut run = MadeUp::new(length);
        let so_far = |draw| (draw * trips_of_each_chain / (length - 1)) as f64;
        run.record(Measure::RoundTrips, |_| (0..length).map(so_far).collect());
        run
    }

    #[test]
    fn a_run_aims_at_more_round_trips_than_silence_the_warning() {
        assert_eq!(tempered(1000, 24).warnings(), [Warning::FewRoundTrips { count: 96 }]);
        assert_eq!(tempered(1000, 25).warnings(), []);
        assert_eq!(tempered(1000, 149).severity(), Severity::Failing);
        assert_eq!(tempered(1000, 150).severity(), Severity::Note);
    }

    #[test]
    fn a_run_goes_on_until_it_can_weigh_its_modes() {
        assert_eq!(tempered(400, 150).severity(), Severity::Failing);
    }

    #[test]
    fn at_the_limit_on_draws_the_least_number_is_enough() {
        assert!(tempered(PATIENCE, 25).view().few_round_trips(&[]).is_none());
        assert!(tempered(PATIENCE, 24).view().few_round_trips(&[]).is_some());
    }
}
