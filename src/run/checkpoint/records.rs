//! The records of formats 1 to 3, and how a [`Chain`] is put together from them.
//!
//! These types are the format. They use none of the crate's own, so that those are free to
//! change. Never edit them: a new field or variant needs a new version, with this one still read.

use serde::{Deserialize, Serialize};

use crate::chain::{Chain, Stop};
use crate::density::{Axis, Constraint, Facts, FittedStatistic, Kind, Role, Schema, Variable};
use crate::diagnostics::{Provenance, Trace, Visit, VisitCounts};
use crate::run::capacity::{MOST_CHAINS, MOST_VALUES};
use crate::sampler::{Counts, Tuning};

/// The most numbers in one record of draws, unless a single draw has more.
const RECORD_VALUES: usize = 1 << 15;
const KINDS: [Kind; 4] = [Kind::Continuous, Kind::Integer, Kind::Constant, Kind::Derived];
const ROLES: [Role; 4] = [Role::Parameter, Role::Derived, Role::Outcome, Role::Strain];
/// With the bounds that are stored beside them.
fn constraints((lower, upper): (f64, f64)) -> [Constraint; 10] {
    use Constraint::*;
    let [interval, integer] = [Interval(lower, upper), Integer(lower as i64, upper as i64)];
    [
        Real,
        Positive,
        Ordered,
        PositiveOrdered,
        Simplex,
        CorrelationCholesky,
        interval,
        integer,
        SumToZero,
        Circular,
    ]
}
const STOPS: [Stop; 9] = [
    Stop::Unfinished,
    Stop::Draws,
    Stop::Converged,
    Stop::DrawLimit,
    Stop::GaveUp,
    Stop::Failed,
    Stop::TimeLimit,
    Stop::Cancelled,
    Stop::EvaluationLimit,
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
    ChainState(#[serde(borrow)] ChainState<'b>),
    /// How the run stands.
    Status {
        stop: u8,
        check_at: Option<u64>,
    },
    /// The variables, and each column's variable and index among its values. It follows the header,
    /// from format 2 on.
    Variables(Vec<StoredVariable>, Vec<(u64, u64)>),
    /// From format 2 on, this stands for `ChainState`. It adds the name, share, needed and counted
    /// entries of each place to visit, and whether the search left modes unfound.
    ChainStateWithVisits(#[serde(borrow)] ChainState<'b>, Vec<(String, f64, u64, u64)>, bool),
    /// From format 2 on, this marks a chain that was saved whole, and no run. It holds whether a run
    /// made it, and the number and the length of each of its chains.
    Saved(bool, Vec<(u64, u64)>),
    /// From format 3 on, this follows `Variables` if a model took statistics of its data. Each has its variable, the
    /// digests of its role and its value, and whether it binds.
    DataStatistics(Vec<(u64, u64, u64, bool)>),
    /// From format 3 on: what the graph of the target showed, for the advice in warnings.
    Facts {
        has_proper_priors: bool,
        has_ode: bool,
    },
    /// From format 3 on, this stands for `ChainStateWithVisits`. It adds the trajectories that could
    /// have diverged, in warm-up and after it.
    ChainStateWithTrajectories(
        #[serde(borrow)] ChainState<'b>,
        Vec<(String, f64, u64, u64)>,
        bool,
        [u64; 2],
    ),
    /// From format 3 on, this follows `Variables` if any are left out of printed tables. It has their places.
    Hidden(Vec<u64>),
    /// From format 3 on: more draws of warm-up, as little-endian `f64`s, row after row.
    WarmupDraws {
        chain: u32,
        values: Bytes<'b>,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) struct ChainState<'b> {
    chain: u32,
    warmup: u64,
    transitions: u64,
    counts: [[u64; 6]; 2],
    method: String,
    tuning: Vec<(String, Vec<f64>)>,
    /// Opaque to every other build of the samplers.
    #[serde(borrow)]
    continuation: Bytes<'b>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredVariable {
    name: String,
    axes: Vec<StoredAxis>,
    role: u8,
    constraint: u8,
    bounds: (f64, f64),
    /// Where its values start, and its coordinates.
    first_value: u64,
    coordinates: (u64, u64),
}

/// Its length, its labels, the name of their factor, and the digest of the data whose gaps they are.
type StoredAxis = (u64, Option<Vec<String>>, Option<String>, Option<u64>);

impl StoredVariable {
    fn new(variable: &Variable) -> Self {
        let Variable {
            name,
            axes,
            constraint,
            role,
            values,
            coordinates,
            statistics: _,
            is_hidden: _,
        } = variable;
        let known = constraints(constraint.bounds()).iter().position(|known| known == constraint);
        Self {
            name: name.clone(),
            axes: axes
                .iter()
                .map(|x| (x.len as u64, x.labels.as_deref().map(Vec::from), x.name.clone(), x.data))
                .collect(),
            role: code(&ROLES, *role),
            constraint: known.unwrap_or(0) as u8,
            bounds: constraint.bounds(),
            first_value: values.start as u64,
            coordinates: (coordinates.start as u64, coordinates.end as u64),
        }
    }

    fn restore(self) -> Option<Variable> {
        let axis = |(len, labels, name, data): StoredAxis| {
            let len = count(len).filter(|&len| labels.as_ref().is_none_or(|x| x.len() == len))?;
            Some(Axis { len, labels: labels.map(Into::into), name, data })
        };
        let axes = self.axes.into_iter().map(axis).collect::<Option<_>>()?;
        let variable = Variable::new(&self.name, axes, *ROLES.get(usize::from(self.role))?);
        let first = count(self.first_value)?;
        Some(Variable {
            constraint: *constraints(self.bounds).get(usize::from(self.constraint))?,
            values: first..first.checked_add(variable.values.len())?,
            coordinates: count(self.coordinates.0)?..count(self.coordinates.1)?,
            ..variable
        })
    }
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
    fingerprint: Fingerprint,
}

/// What shows whether two runs had the same starts, sampler and target.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    pub state_version: String,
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
    pub fn header(
        chain: &Chain,
        numbers: Vec<u32>,
        provenance: &Provenance,
        fingerprint: Fingerprint,
    ) -> Self {
        let column = |(index, name): (usize, &String)| {
            let (lower, upper) = chain.quantities.bounds(index);
            (name.clone(), code(&KINDS, chain.quantities.kind(index)), lower, upper)
        };
        Self::Header(Header {
            columns: chain.quantities.names.iter().enumerate().map(column).collect(),
            statistics: chain.statistics.names.clone(),
            numbers,
            seed: provenance.seed,
            sampler: provenance.sampler.clone(),
            warmup: provenance.warmup.map(|length| length as u64),
            thin: provenance.thin as u64,
            fingerprint,
        })
    }

    /// Passes on the records of a trace's draws, from the `first` on.
    pub fn draws(
        chain: u32,
        trace: &Trace,
        first: usize,
        take: &mut dyn FnMut(&Record) -> crate::Result<()>,
    ) -> crate::Result<()> {
        let (batch, mut values) =
            ((RECORD_VALUES / trace.series().count().max(1)).max(1), Vec::new());
        for first in (first..trace.len()).step_by(batch) {
            values.clear();
            for series in trace.series() {
                values.extend(series[first..].iter().take(batch).map(|value| value.to_le_bytes()));
            }
            take(&Record::Draws { chain, values: Bytes(values.as_flattened()) })?;
        }
        Ok(())
    }

    /// Passes on the records of some rows of warm-up, each of so many columns.
    pub fn warmup_draws(
        chain: u32,
        rows: &[f64],
        columns: usize,
        take: &mut dyn FnMut(&Record) -> crate::Result<()>,
    ) -> crate::Result<()> {
        for batch in rows.chunks(RECORD_VALUES.next_multiple_of(columns)) {
            let values = Vec::from_iter(batch.iter().flat_map(|value| value.to_le_bytes()));
            take(&Record::WarmupDraws { chain, values: Bytes(&values) })?;
        }
        Ok(())
    }

    pub fn chain_state(chain: u32, trace: &'b Trace) -> Self {
        let state = ChainState {
            chain,
            warmup: trace.warmup as u64,
            transitions: trace.transitions,
            counts: [trace.warmup_counts, trace.counts]
                .map(|mut counts| fields(&mut counts).map(|n| *n)),
            method: trace.tuning.method.clone(),
            tuning: trace.tuning.values.clone(),
            continuation: Bytes(&trace.continuation),
        };
        let visits = trace
            .visit_counts
            .visits
            .iter()
            .map(|x| (x.place.clone(), x.share, x.needed, x.entries));
        Self::ChainStateWithTrajectories(
            state,
            visits.collect(),
            trace.visit_counts.has_unfound_modes,
            [trace.warmup_counts.trajectories, trace.counts.trajectories],
        )
    }

    /// The records that describe the variables.
    pub fn variables(schema: &Schema) -> Vec<Self> {
        let elements = schema.elements.iter().map(|x| (x.variable as u64, x.index as u64));
        let variables = schema.variables.iter().map(StoredVariable::new);
        let mut records = vec![Self::Variables(variables.collect(), elements.collect())];
        let mut statistics = Vec::new();
        for (place, variable) in (0..).zip(&schema.variables) {
            statistics.extend(
                variable.statistics.iter().map(|x| (place, x.role, x.digest, x.is_binding)),
            );
        }
        if !statistics.is_empty() {
            records.push(Self::DataStatistics(statistics));
        }
        let places = (0..).zip(&schema.variables);
        let hidden = Vec::from_iter(places.filter(|(_, x)| x.is_hidden).map(|(place, _)| place));
        if !hidden.is_empty() {
            records.push(Self::Hidden(hidden));
        }
        records
    }

    pub fn facts(provenance: &Provenance) -> Self {
        let Facts { has_proper_priors, has_ode } = provenance.facts;
        Self::Facts { has_proper_priors, has_ode }
    }

    pub fn status(provenance: &Provenance) -> Self {
        let check_at = provenance.check_at.map(|draws| draws as u64);
        Self::Status { stop: code(&STOPS, provenance.stop), check_at }
    }
}

fn code<T: PartialEq>(table: &[T], value: T) -> u8 {
    table.iter().position(|known| *known == value).expect("the table has every variant") as u8
}

/// The counts that every format has.
fn fields(counts: &mut Counts) -> [&mut u64; 6] {
    let Counts {
        evaluations,
        outside_support,
        not_finite,
        saturated,
        divergences,
        limit_hits,
        trajectories: _,
    } = counts;
    [evaluations, outside_support, not_finite, saturated, divergences, limit_hits]
}

/// What a checkpoint holds. The chain has no provenance of its own yet.
pub(super) struct Contents {
    pub chain: Chain,
    pub provenance: Provenance,
    pub fingerprint: Fingerprint,
    /// For a chain that was saved whole: whether a run made it.
    pub saved: Option<bool>,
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

    /// Whether every chain has a state, and just the draws that it tells of.
    pub fn is_whole(&self) -> bool {
        self.saved.is_some()
            || self.chain.traces.iter().all(|trace| {
                !trace.continuation.is_empty()
                    && trace.transitions / self.provenance.thin as u64 == trace.len() as u64
            })
    }

    pub fn into_chain(self) -> Chain {
        Chain {
            provenance: Some(self.provenance).filter(|_| self.saved != Some(false)),
            ..self.chain
        }
    }

    fn new(header: Header) -> Option<Self> {
        let Header { columns, statistics, numbers, seed, sampler, warmup, thin, fingerprint } =
            header;
        // Format 1 has only these to tell the variables by.
        let mut quantities =
            Schema::parse(columns.iter().map(|x| x.0.clone()).collect(), Role::Parameter);
        for (element, &(_, kind, lower, upper)) in quantities.elements.iter_mut().zip(&columns) {
            element.kind = *KINDS.get(usize::from(kind))?;
            let variable = &mut quantities.variables[element.variable];
            match element.kind {
                Kind::Derived => variable.role = Role::Derived,
                Kind::Integer => {
                    variable.constraint = Constraint::Integer(lower as i64, upper as i64)
                }
                _ if lower.is_finite() || upper.is_finite() => {
                    variable.constraint = Constraint::Interval(lower, upper)
                }
                _ => {}
            }
        }
        let statistics = Schema::statistics(&statistics);
        let is_sound = !columns.is_empty()
            && (1..=MOST_CHAINS).contains(&numbers.len())
            && numbers.is_sorted_by(|a, b| a < b);
        let (thin, stop) = (count(thin).filter(|&thin| is_sound && thin > 0)?, Stop::Unfinished);
        let warmup = warmup.map_or(Some(None), |length| count(length).map(Some))?;
        let traces =
            numbers.into_iter().map(|number| Trace { number: number as usize, ..Trace::default() });
        Some(Self {
            chain: Chain { quantities, statistics, traces: traces.collect(), provenance: None },
            provenance: Provenance {
                seed,
                sampler,
                warmup,
                thin,
                stop,
                check_at: None,
                facts: Facts::default(),
            },
            fingerprint,
            saved: None,
        })
    }

    fn apply(&mut self, record: Record) -> Option<()> {
        match record {
            Record::Header(_) => return None,
            Record::Variables(variables, places) => {
                let Schema { variables: known, elements, .. } = &mut self.chain.quantities;
                *known =
                    variables.into_iter().map(StoredVariable::restore).collect::<Option<_>>()?;
                (places.len() == elements.len()).then_some(())?;
                for (element, (variable, index)) in elements.iter_mut().zip(places) {
                    (element.variable, element.index) = (count(variable)?, index as usize);
                    known.get(element.variable)?.values.contains(&element.index).then_some(())?;
                }
            }
            Record::DataStatistics(statistics) => {
                for (place, role, digest, is_binding) in statistics {
                    let variable = self.chain.quantities.variables.get_mut(count(place)?)?;
                    variable.statistics.push(FittedStatistic { role, digest, is_binding });
                }
            }
            Record::Hidden(places) => {
                for place in places {
                    self.chain.quantities.variables.get_mut(count(place)?)?.is_hidden = true;
                }
            }
            Record::Facts { has_proper_priors, has_ode } => {
                self.provenance.facts = Facts { has_proper_priors, has_ode }
            }
            Record::Draws { chain, values } => {
                let trace = self.trace(chain)?;
                let (bytes, row) = (values.0.len(), 8 * trace.series().count());
                let draws = (bytes > 0 && bytes % row == 0).then_some(bytes / row)?;
                for (series, values) in trace.series_mut().zip(values.0.as_chunks().0.chunks(draws))
                {
                    series.extend(values.iter().map(|&value| f64::from_le_bytes(value)));
                }
            }
            Record::WarmupDraws { chain, values } => {
                let trace = self.trace(chain)?;
                values.0.len().is_multiple_of(8 * trace.columns.len()).then_some(())?;
                let numbers = values.0.as_chunks().0.iter();
                trace.warmup_draws.extend(numbers.map(|&value| f64::from_le_bytes(value)));
            }
            Record::ChainStateWithTrajectories(state, visits, has_unfound_modes, trajectories) => {
                let trace = self.trace(state.chain)?;
                [trace.warmup_counts.trajectories, trace.counts.trajectories] = trajectories;
                self.apply(Record::ChainStateWithVisits(state, visits, has_unfound_modes))?;
            }
            Record::ChainStateWithVisits(state, visits, has_unfound_modes) => {
                let visits = visits.into_iter().map(|(place, share, needed, entries)| Visit {
                    place,
                    share,
                    needed,
                    entries,
                });
                self.trace(state.chain)?.visit_counts =
                    VisitCounts { visits: visits.collect(), has_unfound_modes };
                self.apply(Record::ChainState(state))?;
            }
            Record::ChainState(ChainState {
                chain,
                warmup,
                transitions,
                counts,
                method,
                tuning,
                continuation,
            }) => {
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
            Record::Saved(has_provenance, chains) => {
                (chains.len() == self.chain.traces.len()).then_some(())?;
                for (index, (number, len)) in (0..).zip(chains) {
                    self.trace(index).filter(|trace| trace.len() as u64 == len)?.number =
                        number as usize;
                }
                self.saved = Some(has_provenance);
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
        trace.columns.resize(self.chain.quantities.len(), Vec::new());
        trace.statistics.resize(self.chain.statistics.len(), Vec::new());
        Some(trace)
    }
}

fn count(stored: u64) -> Option<usize> {
    (stored <= MOST_VALUES as u64).then_some(stored as usize)
}
