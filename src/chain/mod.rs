//! The draws of a run, and what can be estimated from them.

mod causes;
mod checks;
mod control_variates;
mod diagnostics;
mod edit;
mod estimates;
mod evidence;
mod faults;
mod import;
mod jumps;
mod loo;
mod map;
mod named;
mod predictive;
mod record;
mod round_trips;
mod summary;
mod summit;
mod surface;
mod table;
mod warning;

use std::collections::HashMap;
use std::fmt;

pub use crate::stats::Interval;
pub(crate) use checks::Verdict;
pub(crate) use import::is_discrete;
pub use loo::{Comparison, Elpd};
pub use map::MapEstimate;
pub use named::Named;
pub use record::Stop;
pub(crate) use record::{Column, Kind, Provenance, Trace};
pub use summary::{Row, Summary};
#[cfg(feature = "plot")]
pub(crate) use table::{HEADINGS, rounded};
pub use warning::{Region, Warning};

use crate::density::Parameters;
use crate::error::list;
use crate::sampler::{Counts, Tuning};
use crate::{Error, Result};

/// The draws of all parallel chains of one run. It never holds warm-up.
///
/// Its quantities are the elements of the parameters, then any derived ones. A plain number that
/// is undefined, like the mean of no draws, is NaN; an undefined diagnostic is `None`.
///
/// After an interruption chains can differ in length. Estimates then use every draw, while R-hat
/// and effective sample sizes leave out empty chains and cut the others to the shortest.
///
/// ```
/// # use ergodic::prelude::*;
/// let chain = Chain::from_draws(["x"], vec![(1..=10).map(|x| vec![x]).collect()])?;
/// assert_eq!(chain.median()["x"], 5.5);
/// println!("{}", chain.summary());
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, PartialEq)]
pub struct Chain {
    /// The sampled parameters first, in the density's order, then derived quantities.
    pub(crate) columns: Vec<Column>,
    /// The names of the per-draw statistics.
    pub(crate) statistics: Vec<String>,
    pub(crate) traces: Vec<Trace>,
    /// `None` for draws that were imported.
    pub(crate) provenance: Option<Provenance>,
}

impl Chain {
    /// The name of each quantity, in the order in which a draw holds them.
    pub fn names(&self) -> Vec<&str> {
        self.columns.iter().map(|column| column.name.as_str()).collect()
    }

    /// The number of parallel chains.
    pub fn chain_count(&self) -> usize {
        self.traces.len()
    }

    /// The number of draws in each chain.
    pub fn draws_per_chain(&self) -> Vec<usize> {
        self.traces.iter().map(Trace::len).collect()
    }

    /// The number of draws in all chains together.
    pub fn total_draws(&self) -> usize {
        self.traces.iter().map(Trace::len).sum()
    }

    /// The draws of one quantity, chain by chain.
    pub fn draws(&self, name: &str) -> Result<Vec<&[f64]>> {
        self.index_of(name).map(|index| self.column(index))
    }

    /// The names of the statistics that were recorded with each draw.
    pub fn statistic_names(&self) -> &[String] {
        &self.statistics
    }

    /// A statistic of each draw, chain by chain.
    ///
    /// A run always records `log_density` (without Jacobian) and `evaluations`, and most samplers
    /// `acceptance`. Hamiltonian ones add `divergent`, `energy`, `step_size` and `steps`, and NUTS
    /// `depth`.
    pub fn statistic(&self, name: &str) -> Result<Vec<&[f64]>> {
        let index = self.statistics.iter().position(|known| known == name);
        let index = index.ok_or_else(|| Error::unknown(name, &self.statistics))?;
        Ok(self.traces.iter().map(|trace| trace.statistics[index].as_slice()).collect())
    }

    /// The seed that repeats the run; `None` for imported draws.
    pub fn seed(&self) -> Option<u64> {
        self.provenance.as_ref().map(|provenance| provenance.seed)
    }

    /// Why the run stopped; `None` for imported draws.
    pub fn stop(&self) -> Option<Stop> {
        self.provenance.as_ref().map(|provenance| provenance.stop)
    }

    /// False if a cancel, a time limit, a failure or a kill cut the run short.
    pub fn is_complete(&self) -> bool {
        !matches!(
            self.stop(),
            Some(Stop::Failed | Stop::TimeLimit | Stop::Cancelled | Stop::Unfinished)
        )
    }

    /// What happened after warm-up in all chains together, thinned-out transitions included.
    pub fn counts(&self) -> Counts {
        self.total(|trace| trace.counts)
    }

    /// What happened during warm-up in all chains together.
    pub fn warmup_counts(&self) -> Counts {
        self.total(|trace| trace.warmup_counts)
    }

    /// The number of warm-up transitions that each chain made.
    pub fn warmup_per_chain(&self) -> Vec<usize> {
        self.traces.iter().map(|trace| trace.warmup).collect()
    }

    /// The method and the tuned settings of each chain.
    pub fn tuning(&self) -> Vec<&Tuning> {
        self.traces.iter().map(|trace| &trace.tuning).collect()
    }

    pub(crate) fn index_of(&self, name: &str) -> Result<usize> {
        let index = self.columns.iter().position(|column| column.name == name);
        index.ok_or_else(|| Error::unknown(name, self.names()))
    }

    /// The column of each element of a density's parameters, matched by name.
    pub(crate) fn parameter_columns(&self, parameters: &Parameters) -> Result<Vec<usize>> {
        let known: HashMap<&str, usize> = self.names().into_iter().zip(0..).collect();
        let find = |name: &String| {
            known.get(name.as_str()).copied().ok_or_else(|| Error::unknown(name, self.names()))
        };
        parameters.names().iter().map(find).collect()
    }

    /// The draws of the column at this index, chain by chain.
    pub(crate) fn column(&self, index: usize) -> Vec<&[f64]> {
        self.traces.iter().map(|trace| trace.columns[index].as_slice()).collect()
    }

    /// Applies `function` to each draw of all the quantities, chain by chain.
    pub(crate) fn map_draws<T>(&self, mut function: impl FnMut(&[f64]) -> T) -> Vec<Vec<T>> {
        let mut row = Vec::with_capacity(self.columns.len());
        let mut apply = |trace: &Trace, draw: usize| {
            row.clear();
            row.extend(trace.columns.iter().map(|column| column[draw]));
            function(&row)
        };
        let each = self.traces.iter();
        each.map(|trace| (0..trace.len()).map(|draw| apply(trace, draw)).collect()).collect()
    }

    /// Applies `function` to the draws of each quantity.
    pub(crate) fn map_columns<T>(&self, mut function: impl FnMut(&[&[f64]]) -> T) -> Named<T> {
        let each = self.columns.iter().enumerate();
        Named::new(each.map(|(index, column)| (column.name.clone(), function(&self.column(index)))))
    }

    fn total(&self, counts: impl Fn(&Trace) -> Counts) -> Counts {
        let mut total = Counts::default();
        self.traces.iter().for_each(|trace| total += counts(trace));
        total
    }
}

/// The shape only, since the draws can run to millions.
impl fmt::Debug for Chain {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = list(self.columns.iter().map(|column| column.name.clone()));
        let (chains, draws) = (self.chain_count(), self.total_draws());
        write!(formatter, "Chain {{ names: [{names}], chains: {chains}, total_draws: {draws} }}")
    }
}
