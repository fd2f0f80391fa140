//! Early draws that lie where no chain ever returns. A short stretch of them spoils every mean and
//! sd, but hardly changes the ranks that R-hat and the ESS are computed from.

use super::limits::SHORTEST_JUDGED;
use super::warning::{Finding, Severity};
use super::{Draws, Warning};
use crate::density::Measure;
use crate::stats;

/// Where the range is more than this many times the interquartile one, any draw may be far out.
const HEAVY_TAILS: f64 = 20.0;
/// A healthy chain starts far out now and then. That passes if it adds under this share to the variance.
const HARMLESS: f64 = 0.2;

impl Draws<'_> {
    pub(super) fn burn_in(&self) -> Option<Finding> {
        if self.common_length() < SHORTEST_JUDGED {
            return None;
        }
        let parameters = self.continuous().map(|index| self.column(index));
        let mut longest = vec![0; self.traces.len()];
        for chains in parameters.chain(self.measured(Measure::LogDensity)) {
            for (longest, length) in longest.iter_mut().zip(burn_in_lengths(&chains)) {
                *longest = length.max(*longest);
            }
        }
        let mut chains = Vec::new();
        for (trace, &length) in self.traces.iter().zip(&longest) {
            if length > 0 {
                chains.push(trace.number);
            }
        }
        if chains.is_empty() {
            return None;
        }
        let draws = longest.into_iter().max()?;
        Some((Warning::BurnIn { chains, draws }, Severity::Hopeless))
    }
}

/// For each chain that starts more than a whole range away from the later halves of all, the draws
/// until it comes within that range. It is empty if there is no burn-in that matters.
fn burn_in_lengths(chains: &[&[f64]]) -> Vec<usize> {
    let later = Vec::from_iter(chains.iter().map(|chain| &chain[chain.len() / 2..]));
    let (mut least, mut most) = (f64::INFINITY, f64::NEG_INFINITY);
    for &draw in later.iter().copied().flatten() {
        least = least.min(draw);
        most = most.max(draw);
    }
    let range = most - least;
    let distance = |x: f64| (least - x).max(x - most);
    let mut lengths = vec![0; chains.len()];
    for (chain, length) in chains.iter().zip(&mut lengths) {
        if chain.first().is_some_and(|&first| distance(first) > range) {
            *length = chain.iter().take_while(|&&x| distance(x) > 0.0).count();
        }
    }
    if lengths.iter().all(|&length| length == 0) {
        return Vec::new();
    }
    let sorted = stats::sorted(&later);
    let interquartile = sorted[3 * sorted.len() / 4] - sorted[sorted.len() / 4];
    let has_light_tails = range < HEAVY_TAILS * interquartile;

    let mean = stats::mean(&later);
    let squares = |draws: &[f64]| draws.iter().map(|x| (x - mean).powi(2)).sum::<f64>();
    let added: f64 = chains.iter().zip(&lengths).map(|(chain, &len)| squares(&chain[..len])).sum();
    let usual = 2.0 * later.iter().map(|half| squares(half)).sum::<f64>();
    if has_light_tails && added > HARMLESS * usual { lengths } else { Vec::new() }
}

#[cfg(test)]
mod tests {
    use super::super::made_up::MadeUp;
    use super::*;

    #[test]
    fn a_far_start_fails_a_run_that_passes_by_ranks() {
        let mut run = MadeUp::new(1000);
        run.traces[2].columns[0][..3].copy_from_slice(&[90.0, 30.0, 6.0]);
        assert_eq!(run.warnings(), [Warning::BurnIn { chains: vec![2], draws: 3 }]);
        assert_eq!(run.severity(), Severity::Hopeless);
    }

    #[test]
    fn a_far_start_passes_if_it_is_harmless_or_no_evidence() {
        let is_burn_in = |mut run: MadeUp, first: f64| {
            run.traces[0].columns[0][0] = first;
            run.view().burn_in().is_some()
        };
        assert!(is_burn_in(MadeUp::new(1000), 40.0));
        assert!(!is_burn_in(MadeUp::new(1000), 20.0));
        assert!(!is_burn_in(MadeUp::new(99), 40.0));
        let mut heavy = MadeUp::new(1000);
        heavy.map(0, |_, x| x.powi(5));
        assert!(!is_burn_in(heavy, 1e6));
    }
}
