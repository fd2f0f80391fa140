//! The records of format 1, and how a [`Chain`] is put together from them.
//!
//! These types are the format. They use none of the crate's own, so that those are free to
//! change. Never edit them: a new field or variant needs a new version, with this one still read.

use serde::{Deserialize, Serialize};

use crate::chain::{Chain, Column, Kind, Provenance, Stop, Trace};
use crate::run::prepare::{MOST_CHAINS, MOST_VALUES};
use crate::sampler::{Counts, Tuning};

const KINDS: [Kind; 4] = [Kind::Continuous, Kind::Integer, Kind::Constant, Kind::Derived];
const STOPS: [Stop; 8] = [
    Stop::Unfinished,
    Stop::Draws,
    Stop::Converged,
    Stop::DrawLimit,
    Stop::GaveUp,
    Stop::Failed,
    Stop::TimeLimit,
    Stop::Cancelled,
];

/// A `chain` is an index into the header's chain numbers.
#[derive(Serialize, Deserialize)]
pub(super) enum Record<'b> {
    Header(Header),
    /// More draws: little-endian `f64`s, column after column and then statistic after statistic.
    Draws {
        chain: u32,
        values: Bytes<'b>,
    },
    /// How a chain stands after its draws so far.
    Standing {
        chain: u32,
        warmup: u64,
        transitions: u64,
        counts: [[u64; 6]; 2],
        method: String,
        tuning: Vec<(String, Vec<f64>)>,
        /// Opaque to every other build of the samplers.
        #[serde(borrow)]
        continuation: Bytes<'b>,
    },
    /// How the run stands.
    Status {
        stop: u8,
        check_at: Option<u64>,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    /// Name, kind, lower and upper bound.
    columns: Vec<(String, u8, f64, f64)>,
    statistics: Vec<String>,
    numbers: Vec<u32>,
    seed: u64,
    sampler: String,
    warmup: Option<u64>,
    thin: u64,
    witness: Witness,
}

/// What shows whether two runs had the same starts, sampler and target.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Witness {
    pub kernels: String,
    /// A checksum of the starts that the user gave.
    pub starts: u32,
    /// Where the sampler gets to in a few transitions from `values`.
    pub probe: Vec<f64>,
    /// A point, and the target's log density there.
    pub values: Vec<f64>,
    pub log_density: f64,
}

/// Bytes that are written in one piece, where serde would take a slice byte by byte.
#[derive(Deserialize)]
pub(super) struct Bytes<'b>(pub &'b [u8]);

impl Serialize for Bytes<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

impl<'b> Record<'b> {
    pub fn header(chain: &Chain, provenance: &Provenance, witness: Witness) -> Self {
        let column = |c: &Column| (c.name.clone(), code(&KINDS, c.kind), c.lower, c.upper);
        Self::Header(Header {
            columns: chain.columns.iter().map(column).collect(),
            statistics: chain.statistics.clone(),
            numbers: chain.traces.iter().map(|trace| trace.number as u32).collect(),
            seed: provenance.seed,
            sampler: provenance.sampler.clone(),
            warmup: provenance.warmup.map(|length| length as u64),
            thin: provenance.thin as u64,
            witness,
        })
    }

    pub fn standing(chain: u32, trace: &'b Trace) -> Self {
        Self::Standing {
            chain,
            warmup: trace.warmup as u64,
            transitions: trace.transitions,
            counts: [trace.warmup_counts, trace.counts]
                .map(|mut counts| fields(&mut counts).map(|n| *n)),
            method: trace.tuning.method.clone(),
            tuning: trace.tuning.values.clone(),
            continuation: Bytes(&trace.continuation),
        }
    }

    pub fn status(provenance: &Provenance) -> Self {
        let check_at = provenance.check_at.map(|draws| draws as u64);
        Self::Status { stop: code(&STOPS, provenance.stop), check_at }
    }
}

fn code<T: PartialEq>(table: &[T], value: T) -> u8 {
    table.iter().position(|known| *known == value).expect("the table has every variant") as u8
}

fn fields(counts: &mut Counts) -> [&mut u64; 6] {
    let Counts { evaluations, outside_support, not_finite, saturated, divergences, limit_hits } =
        counts;
    [evaluations, outside_support, not_finite, saturated, divergences, limit_hits]
}

/// What a checkpoint holds. The chain has no provenance of its own yet.
pub(super) struct Contents {
    pub chain: Chain,
    pub provenance: Provenance,
    pub witness: Witness,
}

impl Contents {
    /// Adds a record to what has been read so far.
    pub fn add(contents: &mut Option<Self>, payload: &[u8]) -> Result<(), String> {
        let added = match (postcard::from_bytes(payload), contents.as_mut()) {
            (Ok(Record::Header(header)), None) => {
                Self::new(header).map(|new| *contents = Some(new))
            }
            (Ok(record), Some(contents)) => contents.apply(record),
            _ => None,
        };
        added.ok_or_else(|| "makes no sense".into())
    }

    /// Whether every chain has a standing, and just the draws that it tells of.
    pub fn is_whole(&self) -> bool {
        self.chain.traces.iter().all(|trace| {
            !trace.continuation.is_empty()
                && trace.transitions / self.provenance.thin as u64 == trace.len() as u64
        })
    }

    pub fn into_chain(self) -> Chain {
        Chain { provenance: Some(self.provenance), ..self.chain }
    }

    fn new(header: Header) -> Option<Self> {
        let Header { columns, statistics, numbers, seed, sampler, warmup, thin, witness } = header;
        let column = |(name, kind, lower, upper): (String, u8, f64, f64)| {
            Some(Column { name, kind: *KINDS.get(usize::from(kind))?, lower, upper })
        };
        let columns = columns.into_iter().map(column).collect::<Option<Vec<_>>>()?;
        let is_sound = !columns.is_empty()
            && (1..=MOST_CHAINS).contains(&numbers.len())
            && numbers.is_sorted_by(|a, b| a < b);
        let (thin, stop) = (count(thin).filter(|&thin| is_sound && thin > 0)?, Stop::Unfinished);
        let warmup = warmup.map_or(Some(None), |length| count(length).map(Some))?;
        let traces =
            numbers.into_iter().map(|number| Trace { number: number as usize, ..Trace::default() });
        Some(Self {
            chain: Chain { columns, statistics, traces: traces.collect(), provenance: None },
            provenance: Provenance { seed, sampler, warmup, thin, stop, check_at: None },
            witness,
        })
    }

    fn apply(&mut self, record: Record) -> Option<()> {
        match record {
            Record::Header(_) => return None,
            Record::Draws { chain, values } => {
                let trace = self.trace(chain)?;
                let (bytes, row) = (values.0.len(), 8 * trace.series().count());
                let draws = (bytes > 0 && bytes % row == 0).then_some(bytes / row)?;
                for (series, values) in trace.series_mut().zip(values.0.as_chunks().0.chunks(draws))
                {
                    series.extend(values.iter().map(|&value| f64::from_le_bytes(value)));
                }
            }
            Record::Standing {
                chain,
                warmup,
                transitions,
                counts,
                method,
                tuning,
                continuation,
            } => {
                let trace = self.trace(chain)?;
                (trace.warmup, trace.transitions) = (count(warmup)?, transitions);
                for (counts, stored) in
                    [&mut trace.warmup_counts, &mut trace.counts].into_iter().zip(counts)
                {
                    fields(counts).into_iter().zip(stored).for_each(|(field, n)| *field = n);
                }
                trace.tuning = Tuning { method, values: tuning };
                trace.continuation = continuation.0.to_vec();
            }
            Record::Status { stop, check_at } => {
                self.provenance.stop = *STOPS.get(usize::from(stop))?;
                self.provenance.check_at = check_at.and_then(count);
            }
        }
        Some(())
    }

    /// A chain's trace, which takes memory only once a record names it.
    fn trace(&mut self, chain: u32) -> Option<&mut Trace> {
        let trace = self.chain.traces.get_mut(chain as usize)?;
        trace.columns.resize(self.chain.columns.len(), Vec::new());
        trace.statistics.resize(self.chain.statistics.len(), Vec::new());
        Some(trace)
    }
}

fn count(stored: u64) -> Option<usize> {
    (stored <= MOST_VALUES as u64).then_some(stored as usize)
}
