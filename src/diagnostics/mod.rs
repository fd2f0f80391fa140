//! What a run has recorded, what can be wrong with it, and whether it may stop.

mod burn_in;
mod causes;
mod divergences;
mod draws;
mod exchangeable;
mod faults;
mod gate;
mod health;
mod limits;
#[cfg(test)]
mod made_up;
mod out_of_range;
mod record;
mod round_trips;
mod strain;
mod visits;
mod warning;

pub(crate) use draws::Draws;
pub(crate) use exchangeable::EXCHANGEABLE;
pub(crate) use gate::Verdict;
pub(crate) use health::Health;
pub(crate) use limits::{FAIR_TRIAL, MOST_DIVERGENT, PATIENCE};
pub use record::Stop;
pub(crate) use record::{Provenance, Trace, Visit, VisitCounts};
pub(crate) use warning::Severity;
pub use warning::{Region, Warning};
