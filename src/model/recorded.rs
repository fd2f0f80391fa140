//! What a site keeps of its data: which draws are there, and their counts, weights and limits.

use std::ops::Range;
use std::sync::Arc;

use super::distribution::BoundDistribution;
use super::graph::Id;
use super::limits::Limits;
use crate::density::MAX_INTEGER;

/// The draws of a site that are there, with their own distribution.
#[derive(Clone)]
pub(super) struct Recorded {
    pub value: Id,
    pub distribution: BoundDistribution,
    /// What the log density of each is multiplied by: its weight times its count.
    pub weights: Option<Id>,
    /// Which they are, unless they are all.
    pub present: Option<Arc<[usize]>>,
    /// Those of all draws, there or not.
    pub counts: Option<RowCounts>,
    /// The weight of one copy of each of all draws.
    pub copy_weights: Option<Arc<[f64]>>,
    pub limits: Arc<[Limits]>,
}

impl Recorded {
    pub fn nodes(&self) -> impl Iterator<Item = Id> {
        self.distribution.args.iter().copied().chain([self.value]).chain(self.weights)
    }

    /// The weight of one copy of a draw.
    pub fn weight_of(&self, draw: usize) -> f64 {
        self.copy_weights.as_ref().map_or(1.0, |weights| weights[draw])
    }
}

/// How many observations each draw of a site stands for.
#[derive(Clone)]
pub(super) struct RowCounts {
    /// The place of each draw's first copy, and then the number of all copies.
    starts: Arc<[usize]>,
}

impl RowCounts {
    /// From whole numbers, 0 or more. `None` if their sum is beyond what an `f64` can count.
    pub fn new(counts: &[f64]) -> Option<Self> {
        if counts.iter().sum::<f64>() >= MAX_INTEGER.min(usize::MAX as u64) as f64 {
            return None;
        }
        let mut starts = vec![0];
        for (draw, &count) in counts.iter().enumerate() {
            starts.push(starts[draw] + count as usize);
        }
        Some(Self { starts: starts.into() })
    }

    /// The places of a draw's copies.
    pub fn copies(&self, draw: usize) -> Range<usize> {
        self.starts[draw]..self.starts[draw + 1]
    }

    /// The count of each draw.
    #[cfg(feature = "plot")]
    pub fn each(&self) -> impl Iterator<Item = usize> {
        self.starts.windows(2).map(|ends| ends[1] - ends[0])
    }

    pub fn total(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }
}
