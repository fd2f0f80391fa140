//! The plain data that a [`Chain`](crate::chain::Chain) is made of.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::density::Facts;
use crate::sampler::{Counts, Tuning};

/// One of the parallel chains. After an interruption, traces can differ in length.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Trace {
    /// With the seed, this fixes the chain's random stream.
    pub number: usize,
    /// The draws of each column.
    pub columns: Vec<Vec<f64>>,
    /// The draws of each statistic.
    pub statistics: Vec<Vec<f64>>,
    /// Transitions made in warm-up.
    pub warmup: usize,
    /// The columns after each of them, row by row, if the run kept those.
    pub warmup_draws: Vec<f64>,
    /// Transitions made after warm-up, thinned-out ones included.
    pub transitions: u64,
    pub warmup_counts: Counts,
    /// Events during those `transitions`.
    pub counts: Counts,
    pub tuning: Tuning,
    pub visit_counts: VisitCounts,
    /// The encoded generator, point and sampler state to continue from. Whatever changes the
    /// draws or the columns must empty it.
    pub continuation: Vec<u8>,
}

/// A NaN equals a NaN here, or a chain that holds one would differ from its own copy.
impl PartialEq for Trace {
    fn eq(&self, other: &Self) -> bool {
        let agree = |(a, b): (&Vec<f64>, &Vec<f64>)| {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a == b || a.is_nan() && b.is_nan())
        };
        let counts = |x: &Self| {
            (
                x.number,
                x.columns.len(),
                x.statistics.len(),
                x.warmup,
                x.transitions,
                x.warmup_counts,
                x.counts,
            )
        };
        counts(self) == counts(other)
            && (&self.tuning, &self.visit_counts, &self.continuation)
                == (&other.tuning, &other.visit_counts, &other.continuation)
            && self.series().zip(other.series()).all(agree)
            && agree((&self.warmup_draws, &other.warmup_draws))
    }
}

impl Trace {
    pub fn len(&self) -> usize {
        self.columns.first().map_or(0, Vec::len)
    }

    /// The values of some columns in one draw.
    pub fn draw(&self, draw: usize, columns: &[usize]) -> Vec<f64> {
        columns.iter().map(|&column| self.columns[column][draw]).collect()
    }

    /// The kept warm-up draws of one column.
    pub fn warmup_column(&self, column: usize) -> Vec<f64> {
        self.warmup_draws.chunks_exact(self.columns.len()).map(|row| row[column]).collect()
    }

    /// The draws of each column, then of each statistic.
    pub fn series(&self) -> impl Iterator<Item = &Vec<f64>> {
        self.columns.iter().chain(&self.statistics)
    }

    pub fn series_mut(&mut self) -> impl Iterator<Item = &mut Vec<f64>> {
        self.columns.iter_mut().chain(&mut self.statistics)
    }
}

/// The places that the search found, and how often one chain has entered them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct VisitCounts {
    pub visits: Vec<Visit>,
    /// Whether the search was still meeting new modes of weight as its budget ran out. The places
    /// are then those along single coordinates.
    pub has_unfound_modes: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Visit {
    /// In words.
    pub place: String,
    /// Its share of the mass, as the search estimated it.
    pub share: f64,
    /// The entries that all chains need together to weigh it.
    pub needed: u64,
    pub entries: u64,
}

/// How a run was made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Provenance {
    pub seed: u64,
    /// The sampler's `settings()`.
    pub sampler: String,
    /// The warm-up length that the user set, if any.
    pub warmup: Option<usize>,
    pub thin: usize,
    pub stop: Stop,
    /// The draws of each chain at which convergence was last judged, or is to be next.
    pub check_at: Option<usize>,
    /// Those of the target.
    pub facts: Facts,
}

/// Why a run stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Stop {
    /// It made the number of draws that was asked for.
    Draws,
    /// It passed the convergence checks, and any precision that was asked for.
    Converged,
    /// It reached its limit on draws first.
    DrawLimit,
    /// It failed a check that more draws would not cure.
    GaveUp,
    /// A chain failed, or a checkpoint could not be written, so the draws are incomplete.
    Failed,
    /// It reached its time limit, so the draws are incomplete.
    TimeLimit,
    /// It was cancelled, so the draws are incomplete.
    Cancelled,
    /// It was killed, or is still going, so the draws in its checkpoint are incomplete.
    Unfinished,
    /// It reached its limit on evaluations, so the draws are incomplete.
    EvaluationLimit,
}

impl fmt::Display for Stop {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Draws => "it made the draws that were asked for",
            Self::Converged => "it converged",
            Self::DrawLimit => "it reached its limit on draws",
            Self::GaveUp => "more draws would not have helped",
            Self::Failed => "it ended with an error",
            Self::TimeLimit => "it reached its time limit",
            Self::EvaluationLimit => "it reached its limit on evaluations",
            Self::Cancelled => "it was cancelled",
            Self::Unfinished => "it was killed, or is still going",
        })
    }
}
