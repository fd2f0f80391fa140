//! What a site keeps of its data: which draws are there, and their counts, weights and limits.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::distribution::{BoundDistribution, Conditional};
use super::graph::Id;
use super::intervals::Intervals;
use super::limits::Limits;
use super::plan::Plan;
use crate::density::MAX_INTEGER;

/// The draws of a site that are there, with their own distribution.
#[derive(Clone)]
pub(super) struct Recorded {
    pub value: Id,
    pub distribution: BoundDistribution,
    /// The log likelihood of each, where gaps or intervals make it other than the distribution's density.
    pub likelihood: Option<Id>,
    /// What the log density of each is multiplied by: its weight times its count.
    pub weights: Option<Id>,
    /// Which they are, unless they are all.
    pub present: Option<Arc<[usize]>>,
    /// Those of all draws, there or not.
    pub counts: Option<RowCounts>,
    /// The weight of one copy of each of all draws.
    pub copy_weights: Option<Arc<[f64]>>,
    pub limits: Arc<[Limits]>,
    pub intervals: Option<Intervals>,
    pub gaps: Option<Arc<Gaps>>,
}

/// The gaps within draws that are there.
pub(super) struct Gaps {
    pub conditionals: Vec<Conditional>,
    /// Gives the [`arguments`](Self::arguments).
    pub plan: OnceLock<Plan>,
}

impl Gaps {
    /// Those of each conditional distribution in turn.
    pub fn arguments(&self) -> impl Iterator<Item = Id> {
        self.conditionals.iter().flat_map(|x| &x.distribution).flat_map(|x| x.args.iter().copied())
    }
}

impl Recorded {
    pub fn nodes(&self) -> impl Iterator<Item = Id> {
        let own = [self.value].into_iter().chain(self.weights).chain(self.likelihood);
        let of_gaps = self.gaps.iter().flat_map(|gaps| gaps.arguments());
        self.distribution.args.iter().copied().chain(own).chain(of_gaps)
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
