//! Draws that have reached the limits of an `f64`: by overflow, or by rounding to a bound.

use super::warning::{Finding, Severity};
use super::{Draws, Warning};

/// The share of draws that may lie at such a limit. About as much mass is then lost beyond it.
const MOST_AT_LIMIT: f64 = 0.002;
/// The square of a number not much greater overflows.
const VAST: f64 = 1e150;
/// A chain that has been both below this and above [`VAST`] has no scale of its own.
const FAR_BELOW_VAST: f64 = 1e100;
/// The number itself overflows soon after this.
const NEAR_OVERFLOW: f64 = 1e307;
/// Within this share of a bound, a draw has only a few digits of its distance left.
const NEAR_BOUND: f64 = 256.0 * f64::EPSILON;
/// The same for a bound of 0, which is reached by underflow.
const NEAR_ZERO: f64 = 1e-300;

impl Draws<'_> {
    /// An improper density can carry the chains to where numbers overflow. That stops them as a
    /// bound would, so they mix and pass every other check.
    pub(super) fn mass_at_overflow(&self) -> Option<Finding> {
        let mut names = Vec::new();
        for index in self.continuous() {
            let chains = self.column(index);
            let sizes = || chains.iter().copied().flatten().map(|x| x.abs());
            let vast = sizes().filter(|size| (VAST..f64::INFINITY).contains(size)).count();
            // Draws that are all vast, and clear of overflow, only have a large unit.
            if self.are_too_many(vast)
                && sizes().any(|size| !(FAR_BELOW_VAST..NEAR_OVERFLOW).contains(&size))
            {
                names.push(self.quantities.names[index].clone());
            }
        }
        if names.is_empty() {
            return None;
        }
        Some((Warning::Drifting { names }, Severity::Hopeless))
    }

    /// Proposals that round to a bound are routine. They matter once many draws are near that bound.
    pub(super) fn mass_at_bound(&self) -> Option<Finding> {
        if self.counts().saturated == 0 {
            return None;
        }
        for index in self.continuous() {
            let (lower, upper) = self.quantities.bounds(index);
            for bound in [lower, upper] {
                if bound.is_finite() && self.loses_mass_at(index, bound) {
                    let name = self.quantities.names[index].clone();
                    return Some((Warning::MassAtBound { name, bound }, Severity::Hopeless));
                }
            }
        }
        None
    }

    fn loses_mass_at(&self, index: usize, bound: f64) -> bool {
        let near = (NEAR_BOUND * bound.abs()).max(NEAR_ZERO);
        let chains = self.column(index);
        let distances = || chains.iter().copied().flatten().map(|x| (x - bound).abs());
        // Where draws can lie on the bound, as a simplex's can on 1, nothing is lost.
        self.are_too_many(distances().filter(|&distance| distance < near).count())
            && distances().all(|distance| distance > 0.0)
    }

    fn are_too_many(&self, draws: usize) -> bool {
        draws as f64 > MOST_AT_LIMIT * self.total_draws() as f64
    }
}

#[cfg(test)]
mod tests {
    use super::super::made_up::MadeUp;
    use crate::density::Parameters;

    #[test]
    fn vast_draws_fail_unless_they_only_have_a_large_unit() {
        let overflows = |change: fn(f64) -> f64| {
            let mut run = MadeUp::new(1000);
            run.map(0, |_, x| change(x));
            run.view().mass_at_overflow().is_some()
        };
        assert!(overflows(|x| (150.0 * x).exp()));
        assert!(overflows(|x| 1e307 * x));
        assert!(!overflows(|x| 1e200 * x));
    }

    #[test]
    fn mass_is_lost_at_a_bound_that_draws_come_near_and_never_reach() {
        let loses = |near: usize, value: f64, saturated: u64| {
            let mut run = MadeUp::of(Parameters::new().interval("p", 0.0, 1.0), 1000);
            run.map(0, |_, x| 0.5 + 0.1 * x);
            run.traces[0].columns[0][..near].fill(value);
            run.counts().saturated = saturated;
            run.view().mass_at_bound().is_some()
        };
        let below_one = 1.0_f64.next_down();
        assert!(loses(9, below_one, 1) && loses(9, 1e-310, 1));
        assert!(!loses(8, below_one, 1));
        assert!(!loses(9, below_one, 0));
        assert!(!loses(9, 1.0, 1));
    }
}
