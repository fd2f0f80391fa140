//! The effects of a model: parameters that its density reads only through affine predictors, whose
//! coefficients depend on the other parameters, the hyperparameters.

use std::ops::Range;

pub(crate) use super::links::{Link, Links};
use crate::math::table::Table;

/// The column of the entries that multiply no effect.
pub(crate) const OFFSET: u32 = u32::MAX;
/// The factor that is 1.
pub(crate) const ONE: u32 = 0;

/// The most products of two entries that a whitening is made from.
pub(crate) const MOST_PAIRS: usize = 10_000_000;

/// `value` times a factor times an effect.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub column: u32,
    pub factor: u32,
    pub value: f64,
}

/// A predictor, as the sum of its entries.
pub(crate) type Row = Vec<Entry>;

impl Entry {
    pub fn number(value: f64) -> Self {
        Self { column: OFFSET, factor: ONE, value }
    }

    #[inline]
    pub fn coefficient(&self, factors: &[f64]) -> f64 {
        self.value * factors[self.factor as usize]
    }
}

/// The value of a predictor.
#[inline]
pub(crate) fn predict(row: &[Entry], factors: &[f64], effects: &[f64]) -> f64 {
    row.iter()
        .map(|x| x.coefficient(factors) * effects.get(x.column as usize).unwrap_or(&1.0))
        .sum()
}

/// A function of the hyperparameters, in terms of earlier ones.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Factor {
    /// One of the [`leaves`](Probe::leaves).
    Leaf(u32),
    Product(u32, u32),
    Reciprocal(u32),
    /// The first plus a multiple of the second, given by its bits.
    Sum(u32, u32, u64),
}

/// The factors after [`ONE`], each stated once.
#[derive(Default)]
pub(crate) struct Factors {
    list: Vec<Factor>,
    known: Table<Factor, u32>,
}

impl Factors {
    pub fn len(&self) -> usize {
        self.list.len() + 1
    }

    pub fn add(&mut self, factor: Factor) -> u32 {
        *self.known.entry(factor).or_insert_with(|| {
            self.list.push(factor);
            self.list.len() as u32
        })
    }

    pub fn product(&mut self, a: u32, b: u32) -> u32 {
        if a == ONE || b == ONE { a.max(b) } else { self.add(Factor::Product(a.min(b), a.max(b))) }
    }

    /// Writes their values. One that is not finite counts as 1, so that a whitening exists everywhere.
    pub fn evaluate(&self, leaves: &[f64], values: &mut Vec<f64>) {
        values.clear();
        values.push(1.0);
        for factor in &self.list {
            let value = match *factor {
                Factor::Leaf(index) => leaves[index as usize],
                Factor::Product(a, b) => values[a as usize] * values[b as usize],
                Factor::Reciprocal(a) => values[a as usize].recip(),
                Factor::Sum(a, b, bits) => {
                    values[a as usize] + f64::from_bits(bits) * values[b as usize]
                }
            };
            values.push(if value.is_finite() { value } else { 1.0 });
        }
    }

    /// Passes a gradient by their values on to the leaves.
    pub fn pull_back(&self, values: &[f64], gradient: &mut [f64], by_leaves: &mut [f64]) {
        for (index, factor) in self.list.iter().enumerate().rev() {
            let (seed, value) = (gradient[index + 1], values[index + 1]);
            match *factor {
                Factor::Leaf(index) => by_leaves[index as usize] += seed,
                Factor::Product(a, b) => {
                    gradient[a as usize] += seed * values[b as usize];
                    gradient[b as usize] += seed * values[a as usize];
                }
                Factor::Reciprocal(a) => gradient[a as usize] -= seed * value * value,
                Factor::Sum(a, b, bits) => {
                    gradient[a as usize] += seed;
                    gradient[b as usize] += seed * f64::from_bits(bits);
                }
            }
        }
    }
}

/// A term `weight · left · right` of the log density. Without `right`, it is a square.
pub(crate) struct Quadratic {
    pub weight: Entry,
    pub left: Row,
    pub right: Option<Row>,
}

/// The state of a recurrence, which takes the place of the effect in its `scale`'s column: it is
/// `scale` times that effect, plus `rest`.
pub(crate) struct State {
    pub scale: Entry,
    pub rest: Row,
}

/// What a graph shows of its effects. Rows are in terms of the last states.
pub(crate) struct Effects {
    /// The index among the values of each effect.
    pub elements: Vec<usize>,
    /// Rows of values that sum to zero. The last of each follows from the others, and is no effect.
    pub balanced: Vec<Range<usize>>,
    pub links: Links,
    /// Whether some rows are only the tangents of what the density reads.
    pub is_linearised: bool,
    pub factors: Factors,
    pub states: Vec<State>,
    pub quadratics: Vec<Quadratic>,
    /// The predictors that enter the density in any other way.
    pub predictors: Vec<Row>,
    /// The indices among the values of the hyperparameters that those terms read beside the predictors.
    pub shapes: Vec<usize>,
    pub probe: Box<dyn Probe>,
}

/// Evaluates the parts of a graph that a whitening needs. It takes [linked](Links::linked) values.
pub(crate) trait Probe: Send + Sync {
    /// Writes the functions of the hyperparameters that factors are made of.
    fn leaves(&mut self, values: &[f64], leaves: &mut Vec<f64>);

    /// Adds to `gradient` that of the leaves, each times its seed.
    fn pull_back(&mut self, values: &[f64], seeds: &[f64], gradient: &mut [f64]);

    /// The rough cost of both, in simple operations.
    fn cost(&self) -> f64;

    /// The derivative of the log density by each predictor, when all are shifted by so much.
    fn scores(&mut self, values: &[f64], shifts: &[f64]) -> Vec<f64>;

    fn duplicate(&self) -> Box<dyn Probe>;
}
