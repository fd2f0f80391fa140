//! The draws of a run, and what can be estimated from them.

mod by_name;
mod control_variates;
mod diagnostics;
mod edit;
mod estimates;
mod import;

mod map_estimate;
mod named;
#[cfg(feature = "model")]
mod predictive;
#[cfg(feature = "model")]
mod replay;
mod shown;
mod summary;
mod table;

use std::fmt;

pub use crate::stats::Interval;
pub use by_name::{Array, ByName, Draw};
pub(crate) use import::{check_names, is_discrete};
pub use map_estimate::MapEstimate;
pub(crate) use map_estimate::{require_climbable, require_room_to_climb};
pub use named::Named;
#[cfg(feature = "model")]
pub(crate) use replay::{Replay, Write};
pub use summary::{Row, Summary};
#[cfg(feature = "plot")]
pub(crate) use table::HEADINGS;
// Users find everything that a chain's methods return here, wherever it is computed.
pub use crate::compare::{Comparison, Elpd, ElpdParts};
#[cfg(feature = "model")]
pub use crate::compare::{Response, Sensitivity};
pub use crate::diagnostics::{Region, Stop, Warning};

use crate::density::matching::Fitted;
use crate::density::{Parameters, Schema, Variable};
use crate::diagnostics::{Draws, Provenance, Trace};
use crate::error::list;
use crate::sampler::{Counts, Tuning};
use crate::{Error, Result};

/// The draws of all parallel chains of one run. Warm-up is never among them.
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
    pub(crate) quantities: Schema,
    pub(crate) statistics: Schema,
    pub(crate) traces: Vec<Trace>,
    /// `None` for draws that were imported.
    pub(crate) provenance: Option<Provenance>,
}

impl Chain {
    /// The name of each quantity, in the order in which a draw holds them.
    pub fn names(&self) -> Vec<&str> {
        self.quantities.names.iter().map(String::as_str).collect()
    }

    /// The variables that those quantities are elements of.
    pub fn variables(&self) -> &[Variable] {
        &self.quantities.variables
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
        self.view().total_draws()
    }

    /// The draws of one quantity, chain by chain.
    pub fn draws(&self, name: &str) -> Result<Vec<&[f64]>> {
        Ok(self.column(position(&self.quantities, name)?))
    }

    /// The names of the statistics that were recorded with each draw.
    pub fn statistic_names(&self) -> &[String] {
        &self.statistics.names
    }

    /// A statistic of each draw, chain by chain.
    ///
    /// A run always records `log_density` (without Jacobian) and `evaluations`, and most samplers
    /// `acceptance`. Hamiltonian ones add `divergent`, `energy`, `step_size` and `steps`, and NUTS
    /// `depth`.
    pub fn statistic(&self, name: &str) -> Result<Vec<&[f64]>> {
        Ok(self.view().statistic(position(&self.statistics, name)?))
    }

    /// The seed that repeats the run; `None` for imported draws.
    pub fn seed(&self) -> Option<u64> {
        self.provenance.as_ref().map(|provenance| provenance.seed)
    }

    /// Why the run stopped; `None` for imported draws.
    pub fn stop(&self) -> Option<Stop> {
        self.view().stop()
    }

    /// False if a cancel, a time limit, a failure or a kill cut the run short.
    pub fn is_complete(&self) -> bool {
        self.view().interruption().is_none()
    }

    /// What happened after warm-up in all chains together, thinned-out transitions included.
    pub fn counts(&self) -> Counts {
        self.view().counts()
    }

    /// What happened during warm-up in all chains together.
    pub fn warmup_counts(&self) -> Counts {
        self.traces.iter().map(|trace| trace.warmup_counts).sum()
    }

    /// The number of warm-up transitions that each chain made.
    pub fn warmup_per_chain(&self) -> Vec<usize> {
        self.traces.iter().map(|trace| trace.warmup).collect()
    }

    /// The method and the tuned settings of each chain.
    pub fn tuning(&self) -> Vec<&Tuning> {
        self.traces.iter().map(|trace| &trace.tuning).collect()
    }

    pub(crate) fn view(&self) -> Draws<'_> {
        let Self { quantities, statistics, traces, provenance } = self;
        Draws { quantities, statistics, traces, provenance: provenance.as_ref() }
    }

    /// The column of each element of a density's parameters, matched by name.
    pub(crate) fn parameter_columns(&self, parameters: &Parameters) -> Result<Vec<usize>> {
        let fitted = Fitted::new(&self.quantities);
        Ok(parameters
            .variables()
            .iter()
            .map(|x| fitted.columns(x))
            .collect::<Result<Vec<_>>>()?
            .concat())
    }

    /// The draws of the column at this index, chain by chain.
    pub(crate) fn column(&self, index: usize) -> Vec<&[f64]> {
        self.view().column(index)
    }

    /// Applies `function` to each draw of all the quantities, chain by chain.
    pub(crate) fn map_draws<T>(&self, mut function: impl FnMut(&[f64]) -> T) -> Vec<Vec<T>> {
        let mut row = Vec::with_capacity(self.quantities.len());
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
        let each = self.quantities.names.iter().enumerate();
        Named::new(each.map(|(index, name)| (name.clone(), function(&self.column(index)))))
    }
}

pub(crate) fn position(schema: &Schema, name: &str) -> Result<usize> {
    schema
        .names
        .iter()
        .position(|known| known == name)
        .ok_or_else(|| Error::unknown(name, &schema.names))
}

/// The shape only, since the draws can run to millions.
impl fmt::Debug for Chain {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = list(self.quantities.names.iter().cloned());
        let (chains, draws) = (self.chain_count(), self.total_draws());
        write!(formatter, "Chain {{ names: [{names}], chains: {chains}, total_draws: {draws} }}")
    }
}
