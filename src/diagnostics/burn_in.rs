//! Early draws that lie where no chain ever returns. Ranks hide a short stretch of them, and so do
//! R-hat and the ESS, while it spoils every mean and sd.

use super::warning::{Finding, Severity};
use super::{Draws, Warning};
use crate::density::{Kind, Measure};
use crate::stats;

/// With fewer draws in a chain, the later ones do not show the range.
const FEWEST_DRAWS: usize = 100;
/// Where the range is more than this many times the interquartile one, any draw may be far out.
const HEAVY_TAILS: f64 = 20.0;

/// A healthy chain starts far out now and then. That is let pass if it adds under this share to the variance.
const HARMLESS: f64 = 0.2;

impl Draws<'_> {
    pub(super) fn burn_in(&self) -> Option<Finding> {
        (self.common_length() >= FEWEST_DRAWS).then_some(())?;
        let continuous =
            (0..self.quantities.len()).filter(|&k| self.quantities.kind(k) == Kind::Continuous);
        let series = continuous.map(|k| self.column(k)).chain(self.measured(Measure::LogDensity));
        let mut lengths = vec![0; self.traces.len()];
        for chains in series {
            lengths
                .iter_mut()
                .zip(strays(&chains))
                .for_each(|(length, own)| *length = own.max(*length));
        }
        let chains = self.traces.iter().zip(&lengths).filter(|x| *x.1 > 0).map(|x| x.0.number);
        let draws = lengths.iter().copied().max().filter(|&draws| draws > 0)?;
        Some((Warning::BurnIn { chains: chains.collect(), draws }, Severity::Hopeless))
    }
}

/// For each chain that starts more than a whole range away from the later halves of all, the draws
/// until it comes within that range.
fn strays(chains: &[&[f64]]) -> Vec<usize> {
    let later = Vec::from_iter(chains.iter().map(|chain| &chain[chain.len() / 2..]));
    let (least, most) = later
        .iter()
        .copied()
        .flatten()
        .fold((f64::INFINITY, f64::NEG_INFINITY), |(a, b), &x| (x.min(a), x.max(b)));
    let distance = |x: f64| (least - x).max(x - most);
    let is_stray = |chain: &[f64]| chain.first().is_some_and(|&x| distance(x) > most - least);
    let is_light = || {
        let sorted = stats::sorted(&later);
        most - least < HEAVY_TAILS * (sorted[3 * sorted.len() / 4] - sorted[sorted.len() / 4])
    };
    if !chains.iter().any(|chain| is_stray(chain)) || !is_light() {
        return Vec::new();
    }
    let stray = |chain: &&[f64]| {
        chain.iter().take_while(|&&x| is_stray(chain) && distance(x) > 0.0).count()
    };
    let (lengths, mean) = (Vec::from_iter(chains.iter().map(stray)), stats::mean(&later));
    let squares = |draws: &[f64]| draws.iter().map(|x| (x - mean).powi(2)).sum::<f64>();
    let early: f64 = chains.iter().zip(&lengths).map(|(chain, &len)| squares(&chain[..len])).sum();
    if early > HARMLESS * 2.0 * later.iter().map(|half| squares(half)).sum::<f64>() {
        lengths
    } else {
        Vec::new()
    }
}
