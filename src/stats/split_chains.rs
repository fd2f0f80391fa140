//! R-hat and the effective sample size of split chains, as defined by Vehtari, Gelman, Simpson,
//! Carpenter and Bürkner (2021), Bayesian Analysis 16(2).

use std::ops::Range;

use super::autocorrelation::lagged_products;
use super::moments::{mean, sd};
use crate::math::vector::dot;

/// Up to this lag direct sums cost less than a Fourier transform, and most series need no more.
const DIRECT_LAGS: usize = 128;

pub(super) fn half_length(chains: &[&[f64]]) -> usize {
    common_length(chains) / 2
}

/// The length of the shortest chain that has any draws.
pub fn common_length(chains: &[&[f64]]) -> usize {
    chains.iter().map(|chain| chain.len()).filter(|&length| length > 0).min().unwrap_or(0)
}

/// Where each half chain lies among the draws of all chains laid end to end.
fn half_ranges(chains: &[&[f64]]) -> Vec<Range<usize>> {
    let (length, half) = (common_length(chains), half_length(chains));
    let mut ranges = Vec::new();
    let mut start = 0;
    for chain in chains.iter().filter(|chain| !chain.is_empty()) {
        ranges.extend([start..start + half, start + length - half..start + length]);
        start += chain.len();
    }
    ranges
}

/// For each draw of all chains laid end to end, its place in the half chains, if it has one.
pub(super) fn places(chains: &[&[f64]]) -> Vec<Option<usize>> {
    let mut places = vec![None; super::count(chains)];
    for (place, index) in half_ranges(chains).into_iter().flatten().enumerate() {
        places[index] = Some(place);
    }
    places
}

/// A series cut into half chains.
pub struct SplitChains {
    /// Half chain after half chain, each about its own mean.
    centred: Vec<f64>,
    length: usize,
    /// W, the mean of the half chains' variances.
    within: f64,
    /// B, the variance of their means.
    between: f64,
}

impl SplitChains {
    /// The series term(x). Empty chains are left out, the others are cut to the shortest, and an
    /// odd length loses its middle draw. `None` if the series is too short, constant or not finite.
    pub fn of(chains: &[&[f64]], term: impl Fn(f64) -> f64) -> Option<Self> {
        let (length, half) = (common_length(chains), half_length(chains));
        let mut values = Vec::with_capacity(chains.len() * length);
        for chain in chains.iter().filter(|chain| !chain.is_empty()) {
            values.extend(chain[..half].iter().map(|&x| term(x)));
            values.extend(chain[length - half..length].iter().map(|&x| term(x)));
        }
        Self::new(values, half)
    }

    /// From half chains of this `length` laid end to end.
    pub(super) fn new(mut values: Vec<f64>, length: usize) -> Option<Self> {
        if length < 2 {
            return None;
        }
        let mut means = Vec::with_capacity(values.len() / length);
        for half in values.chunks_exact_mut(length) {
            let centre = mean(&[half]);
            half.iter_mut().for_each(|x| *x -= centre);
            means.push(centre);
        }
        let within = dot(&values, &values) / (values.len() - means.len()) as f64;
        let between = sd(&[&means]).powi(2);
        let total = within + between;
        (total > 0.0 && total.is_finite()).then_some(Self {
            centred: values,
            length,
            within,
            between,
        })
    }

    /// Split R-hat; infinite if each half chain is constant.
    pub fn r_hat(&self) -> f64 {
        (self.between / self.within + 1.0 - 1.0 / self.length as f64).sqrt()
    }

    /// The effective sample size; `None` for half chains of under three draws.
    pub fn ess(&self) -> Option<f64> {
        self.ess_given(self.between)
    }

    /// The effective sample size that the half chains would have if their means agreed.
    pub fn ess_within(&self) -> Option<f64> {
        self.ess_given(0.0).filter(|_| self.within > 0.0)
    }

    /// The chance of so high an R-hat among half chains that sample the same distribution with
    /// this effective sample size in all.
    pub fn chance_of_r_hat(&self, ess: f64) -> f64 {
        let freedom = (self.centred.len() / self.length - 1) as f64;
        let chi_square = ess * self.between / self.within * freedom / (freedom + 1.0);
        match chi_square {
            f64::INFINITY => 0.0,
            _ => statrs::function::gamma::checked_gamma_ur(0.5 * freedom, 0.5 * chi_square)
                .unwrap_or(1.0),
        }
    }

    /// The correlation with another series of the same shape, within half chains.
    pub fn correlation(&self, other: &Self) -> f64 {
        let (a, b) = (&self.centred, &other.centred);
        dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
    }

    /// Geyer's initial monotone sequence.
    fn ess_given(&self, between: f64) -> Option<f64> {
        let (length, count) = (self.length, self.centred.len() as f64);
        if length < 3 {
            return None;
        }
        let variance = self.within * (1.0 - 1.0 / length as f64) + between;
        let mut transformed = None;
        let mut correlation = |lag: usize| {
            let products = match lag {
                0 => return 1.0,
                1..DIRECT_LAGS => (self.centred.chunks_exact(length))
                    .map(|half| dot(&half[..length - lag], &half[lag..]))
                    .sum(),
                _ => transformed.get_or_insert_with(|| lagged_products(&self.centred, length))[lag],
            };
            1.0 - (self.within - products / count) / variance
        };
        let (mut time, mut least_pair) = (-1.0, f64::INFINITY);
        for lag in (0..length).step_by(2) {
            let even = correlation(lag);
            let pair = even + correlation(lag + 1);
            if pair <= 0.0 || lag + 4 >= length {
                time += if pair >= 0.0 { even } else { even.max(0.0) };
                break;
            }
            least_pair = least_pair.min(pair);
            time += 2.0 * least_pair;
        }
        Some(count / time.max(count.log10().recip()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use approx::assert_abs_diff_eq;

    #[test]
    fn splitting_reveals_the_trend_of_a_single_chain() {
        let ramp: Vec<f64> = (1..=100).map(f64::from).collect();
        assert_abs_diff_eq!(
            SplitChains::of(&[&ramp], |x| x).unwrap().r_hat(),
            2.6196,
            epsilon = 1e-4
        );
    }

    #[test]
    fn an_odd_chain_loses_its_middle_draw() {
        let states = std::iter::successors(Some(1_u64), |state| Some(state * 48271 % 2147483647));
        let draws: Vec<f64> = states.skip(1).take(404).map(|s| s as f64 / 2147483647.0).collect();
        let chains: Vec<&[f64]> = draws.chunks(101).collect();
        assert_abs_diff_eq!(
            SplitChains::of(&chains, |x| x).unwrap().r_hat(),
            0.99618,
            epsilon = 1e-5
        );
    }
}
