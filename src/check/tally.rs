//! Paired z-tests of what the steps have changed.

use super::{Passed, Statistic};
use crate::math::special::normal_quantile;
use crate::{Error, Result};

/// The chance that any statistic of a correct sampler fails.
const FALSE_ALARM: f64 = 1e-4;
/// The normal score at which a tail begins.
const TAIL: f64 = 1.96;
/// Each element is paired with this many of those before it.
const PARTNERS: usize = 10;
/// Each element must move by this share of the squared distance between independent draws.
const LEAST_MOVEMENT: f64 = 0.005;

/// The changes in every statistic so far. The quantities are the elements, the log density, then
/// any data.
pub(super) struct Tally {
    /// Sorted exact draws of each quantity.
    reference: Vec<Vec<f64>>,
    /// The normal score of each rank, in half steps so that ties share one.
    scores: Vec<f64>,
    /// Location, spread and both tails of each quantity.
    marginals: Vec<[Change; 4]>,
    pairs: Vec<(usize, usize, Change)>,
    /// An element and a datum, with the products of their locations and spreads. A scale shows
    /// only in the spread of its data.
    links: Vec<(usize, usize, [Change; 4])>,
    restarts: f64,
}

#[derive(Clone, Copy, Default)]
struct Change {
    sum: f64,
    squares: f64,
}

impl Change {
    fn add(&mut self, change: f64) {
        self.sum += change;
        self.squares += change * change;
    }

    /// The mean is 0 for a correct sampler, so the squares estimate the variance as they are.
    fn z_score(self) -> f64 {
        if self.squares > 0.0 { self.sum / self.squares.sqrt() } else { 0.0 }
    }
}

impl Tally {
    pub fn new(mut reference: Vec<Vec<f64>>, elements: usize) -> Self {
        reference.iter_mut().for_each(|column| column.sort_unstable_by(f64::total_cmp));
        let ranks = 2 * reference[0].len() + 1;
        let score = |rank: usize| normal_quantile((rank + 1) as f64 / (ranks + 1) as f64);
        let pairs = (0..elements).flat_map(|second| {
            (second.saturating_sub(PARTNERS)..second)
                .map(move |first| (first, second, Change::default()))
        });
        let links = (elements + 1..reference.len()).flat_map(|datum| {
            (0..elements).map(move |element| (element, datum, Default::default()))
        });
        Self {
            links: links.collect(),
            scores: (0..ranks).map(score).collect(),
            marginals: vec![Default::default(); reference.len()],
            pairs: pairs.collect(),
            reference,
            restarts: 0.0,
        }
    }

    fn score(&self, quantity: usize, value: f64) -> f64 {
        let sorted = &self.reference[quantity];
        let below = sorted.partition_point(|&x| x < value);
        let tied = match sorted.get(below) == Some(&value) {
            true => sorted[below..].partition_point(|&x| x == value),
            false => 0,
        };
        self.scores[2 * below + tied]
    }

    /// Adds the changes of one restart. The quantities are replaced by their scores.
    pub fn add(&mut self, before: &mut [f64], after: &mut [f64]) {
        let features = |s: f64| [s, s * s, f64::from(s < -TAIL), f64::from(s > TAIL)];
        for quantity in 0..self.reference.len() {
            before[quantity] = self.score(quantity, before[quantity]);
            after[quantity] = self.score(quantity, after[quantity]);
            let (old, new) = (features(before[quantity]), features(after[quantity]));
            (0..4).for_each(|kind| self.marginals[quantity][kind].add(new[kind] - old[kind]));
        }
        for (first, second, change) in &mut self.pairs {
            change.add(after[*first] * after[*second] - before[*first] * before[*second]);
        }
        let products = |a: f64, b: f64| {
            let (spread_a, spread_b) = (a * a - 1.0, b * b - 1.0);
            [a * b, a * spread_b, spread_a * b, spread_a * spread_b]
        };
        for (element, datum, changes) in &mut self.links {
            let old = products(before[*element], before[*datum]);
            let new = products(after[*element], after[*datum]);
            (0..4).for_each(|kind| changes[kind].add(new[kind] - old[kind]));
        }
        self.restarts += 1.0;
    }

    /// Judges the changes, given the names of the elements.
    pub fn verdict(&self, mut names: Vec<String>) -> Result<Passed> {
        let stuck = (0..names.len()).find(|&element| !self.has_moved(element));
        names.push("log_density".into());
        let data = self.reference.len() - names.len();
        names.extend((0..data).map(|index| format!("data[{index}]")));
        let kinds =
            [Statistic::Location, Statistic::Spread, Statistic::LowerTail, Statistic::UpperTail];
        let marginals = self.marginals.iter().zip(&names).flat_map(|(changes, name)| {
            kinds.iter().zip(changes).map(|(kind, change)| (kind(name.clone()), change.z_score()))
        });
        let links = (self.links.iter())
            .flat_map(|&(element, datum, changes)| changes.map(|change| (element, datum, change)));
        let pairs = self.pairs.iter().copied().chain(links).map(|(first, second, change)| {
            (Statistic::Dependence(names[first].clone(), names[second].clone()), change.z_score())
        });
        let count = kinds.len() * self.marginals.len() + self.pairs.len() + 4 * self.links.len();
        let limit = -normal_quantile(0.5 * FALSE_ALARM / count as f64);
        let largest = marginals.chain(pairs).max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
        let (statistic, z_score) = largest.expect("the log density is always compared");
        match stuck {
            _ if z_score.abs() > limit => Err(Error::NotInvariant { statistic, z_score, limit }),
            Some(element) => Err(Error::NotMoving { name: names.swap_remove(element) }),
            None => Ok(Passed { statistic, z_score, limit }),
        }
    }

    /// Whether an element moved enough for the test to mean something. A constant need not.
    fn has_moved(&self, element: usize) -> bool {
        let sorted = &self.reference[element];
        let scores: Vec<f64> = sorted.iter().map(|&value| self.score(element, value)).collect();
        let independent = 2.0 * crate::stats::sd(&[&scores]).powi(2) * self.restarts;
        sorted.first() == sorted.last()
            || self.marginals[element][0].squares >= LEAST_MOVEMENT * independent
    }
}
