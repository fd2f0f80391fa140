//! The rank-based diagnostics, all from one sort.

use super::precision::ess_quantile;
use super::split_chains::{SplitChains, half_length, places};
use super::{all_finite, is_constant, quantile, sorted};
use crate::math::special::normal_quantile;

/// The normal scores of ranks. They are costly, so quantities with equally many draws share them.
#[derive(Default)]
pub struct NormalScores {
    /// By twice the rank from 0, as ties share their average; NaN until first needed.
    known: Vec<f64>,
}

impl NormalScores {
    /// Gives each place the score of its rank, from the keys and places in ascending order.
    fn assign(&mut self, ascending: &[(f64, usize)]) -> Vec<f64> {
        let count = ascending.len();
        if self.known.len() != 2 * count {
            self.known = vec![f64::NAN; 2 * count];
        }
        let mut scores = vec![0.0; count];
        let mut below = 0;
        for ties in ascending.chunk_by(|a, b| a.0 == b.0) {
            let twice_rank = 2 * below + ties.len() - 1;
            let score = &mut self.known[twice_rank];
            if score.is_nan() {
                *score = normal_quantile((0.5 * twice_rank as f64 + 0.625) / (count as f64 + 0.25));
            }
            ties.iter().for_each(|&(_, place)| scores[place] = *score);
            below += ties.len();
        }
        scores
    }
}

/// One quantity's draws in order, and their rank-normalised series.
pub struct Ranked {
    /// As from [`sorted`], but all equal if they differ only by rounding.
    pub sorted: Vec<f64>,
    /// The normal scores of the draws.
    pub bulk: Option<SplitChains>,
    /// The normal scores of their distances from the median.
    pub folded: Option<SplitChains>,
}

/// How well the chains of one quantity have mixed. What is undefined is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Mixing {
    pub r_hat: Option<f64>,
    pub ess_bulk: Option<f64>,
    pub ess_tail: Option<f64>,
}

impl Ranked {
    pub fn new(chains: &[&[f64]], scores: &mut NormalScores) -> Self {
        if !all_finite(chains) {
            return Self { sorted: sorted(chains), bulk: None, folded: None };
        }
        if is_constant(chains) {
            let mut sorted = sorted(chains);
            let median = sorted[sorted.len() / 2];
            sorted.fill(median);
            return Self { sorted, bulk: None, folded: None };
        }
        let draws = chains.concat();
        let order = ascending_order(&draws);
        let sorted: Vec<f64> = order.iter().map(|&index| draws[index]).collect();
        let places = places(chains);
        let ascending: Vec<(f64, usize)> =
            sorted.iter().zip(order).filter_map(|(&x, index)| Some((x, places[index]?))).collect();
        let mut normalise = |ascending: &[(f64, usize)]| {
            SplitChains::new(scores.assign(ascending), half_length(chains))
        };
        Self {
            bulk: normalise(&ascending),
            folded: normalise(&fold(&ascending, quantile(&sorted, 0.5))),
            sorted,
        }
    }

    /// The bulk and the folded series, where they are defined.
    pub fn series(&self) -> impl Iterator<Item = &SplitChains> {
        self.bulk.iter().chain(&self.folded)
    }

    /// The diagnostics of the `chains` that this was made from.
    pub fn mixing(&self, chains: &[&[f64]]) -> Mixing {
        let Some(bulk) = &self.bulk else { return Mixing::default() };
        let tail = |probability| ess_quantile(chains, &self.sorted, probability);
        Mixing {
            r_hat: self.series().map(SplitChains::r_hat).reduce(f64::max),
            ess_bulk: bulk.ess(),
            ess_tail: tail(0.05).zip(tail(0.95)).map(|(lower, upper)| lower.min(upper)),
        }
    }

    /// A tail ESS for draws of which over 5% share the greatest value, so that none is above the
    /// 95% quantile. The upper tail is then that value itself.
    pub fn ess_tail_with_ties(&self, chains: &[&[f64]]) -> Option<f64> {
        self.bulk.as_ref()?;
        let greatest = *self.sorted.last()?;
        let upper = SplitChains::of(chains, |x| f64::from(x < greatest))?.ess()?;
        Some(ess_quantile(chains, &self.sorted, 0.05).map_or(upper, |lower| lower.min(upper)))
    }
}

/// The indices of finite `draws` from the least to the greatest.
fn ascending_order(draws: &[f64]) -> Vec<usize> {
    // Plain integers sort twice as fast as pairs, so the index takes the place of the last bits
    // of each value. Draws that agree in all other bits are then sorted by value.
    let mask = draws.len().next_power_of_two() as i64 - 1;
    let key = |(x, index): (&f64, i64)| {
        let magnitude = x.abs().to_bits() as i64;
        (if *x < 0.0 { -magnitude } else { magnitude }) & !mask | index
    };
    let mut keys: Vec<i64> = draws.iter().zip(0..).map(key).collect();
    keys.sort_unstable();
    let value = |key: &i64| draws[(key & mask) as usize];
    for alike in keys.chunk_by_mut(|a, b| a & !mask == b & !mask).filter(|alike| alike.len() > 1) {
        alike.sort_unstable_by(|a, b| value(a).total_cmp(&value(b)));
    }
    keys.into_iter().map(|key| (key & mask) as usize).collect()
}

/// The distances from `median` in ascending order, by merging the two sides.
fn fold(ascending: &[(f64, usize)], median: f64) -> Vec<(f64, usize)> {
    let mut folded = vec![(0.0, 0); ascending.len()];
    let (mut low, mut high) = (0, ascending.len().saturating_sub(1));
    // The farthest draw that is left lies at one end or the other.
    for slot in folded.iter_mut().rev() {
        let is_low = median - ascending[low].0 >= ascending[high].0 - median;
        let (x, place) = ascending[if is_low { low } else { high }];
        *slot = ((x - median).abs(), place);
        low += usize::from(is_low);
        high = high.saturating_sub(usize::from(!is_low));
    }
    folded
}
