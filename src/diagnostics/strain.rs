//! Draws that ask more of an approximation in the model than it can show.

use super::warning::{Finding, Severity};
use super::{Draws, Warning};
use crate::density::Role;
use crate::stats;

/// A basis that is chosen from the prior leaves out a quarter of this share, at either end.
const MOST_STRAINED: f64 = 0.1;
/// The warning advises a basis that covers this share of the draws.
const COVERED: f64 = 0.99;

impl Draws<'_> {
    pub(super) fn strained_bases(self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for index in 0..self.quantities.len() {
            if self.quantities.variable(index).role != Role::Strain {
                continue;
            }
            let sorted = stats::sorted(&self.column(index));
            let share =
                sorted.iter().filter(|&&strain| strain > 1.0).count() as f64 / sorted.len() as f64;
            if share > MOST_STRAINED {
                let name = self.quantities.names[index].clone();
                let strain = stats::quantile(&sorted, COVERED);
                findings.push((Warning::StrainedBasis { name, share, strain }, Severity::Note));
            }
        }
        findings
    }
}
