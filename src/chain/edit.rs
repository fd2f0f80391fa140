//! New chains made from part of a chain, or from more.

use num_traits::AsPrimitive;

use super::Chain;
use super::import::check_names;
use crate::density::{Measure, Role, Schema, Variable};
use crate::diagnostics::Trace;
use crate::{Error, Result};

type Series = Vec<Vec<f64>>;

impl Chain {
    /// The chain without the first `count` draws of each parallel chain, which then count as
    /// warm-up. A run's own warm-up is never among its draws, so this is mostly for imported ones.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// let chain = Chain::from_draws(["x"], vec![(0..10).map(|x| vec![x]).collect()])?;
    /// assert_eq!(chain.discard(4)?.thin(2)?.draws("x")?, [[4.0, 6.0, 8.0]]);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn discard(&self, count: usize) -> Result<Self> {
        let longest = self.traces.iter().map(Trace::len).max().unwrap_or(0);
        if count >= longest.max(1) {
            let remedy = format!("keep some of the {longest} draws of a chain");
            return Err(Error::invalid("the number of draws to discard", count, remedy));
        }
        let mut chain = self.with_series(|series| series.iter().copied().skip(count).collect());
        let thin = self.provenance.as_ref().map_or(1, |provenance| provenance.thin);
        let divergent = self.view().measured(Measure::Divergent).unwrap_or_default();
        for (index, trace) in chain.traces.iter_mut().enumerate() {
            let moved = count.min(self.traces[index].len()).saturating_mul(thin);
            trace.warmup = trace.warmup.saturating_add(moved);
            let before = trace.transitions;
            trace.transitions = before.saturating_sub(moved as u64);
            let kept_share = trace.transitions as f64 / before.max(1) as f64;
            let trajectories = (kept_share * trace.counts.trajectories as f64).round() as u64;
            trace.warmup_counts.trajectories += trace.counts.trajectories - trajectories;
            trace.counts.trajectories = trajectories;
            // Of the counted events, only divergences can be traced to their draws.
            let flags = divergent.get(index).copied().unwrap_or_default();
            let divergences = flags.iter().take(count).filter(|&&flag| flag > 0.0).count() as u64;
            trace.counts.divergences = trace.counts.divergences.saturating_sub(divergences);
            trace.warmup_counts.divergences += divergences;
        }
        Ok(chain)
    }

    /// The chain with only its first draw and every `step`-th after it. Thinning saves memory
    /// and never adds precision.
    pub fn thin(&self, step: usize) -> Result<Self> {
        if step == 0 {
            return Err(Error::invalid("the thinning step", step, "give 1 or more"));
        }
        let mut chain = self.with_series(|series| series.iter().copied().step_by(step).collect());
        if let Some(provenance) = &mut chain.provenance {
            provenance.thin = provenance.thin.saturating_mul(step);
        }
        Ok(chain)
    }

    /// The chain with only these quantities, in this order. The name of an array (`"beta"`)
    /// stands for all its elements, and `:` for all places along an axis, as in `"b[:,days]"`.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// let chain = Chain::from_draws(["a", "b[0]", "b[1]"], vec![vec![vec![1, 2, 3]]])?;
    /// assert_eq!(chain.select(["b"])?.names(), ["b[0]", "b[1]"]);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn select(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let names = Vec::from_iter(names);
        let indices = self.quantities.find(&Vec::from_iter(names.iter().map(AsRef::as_ref)))?;
        let mut quantities = self.quantities.select(&indices);
        for variable in &mut quantities.variables {
            variable.is_hidden = false;
        }
        check_names(&quantities.names)?;
        let mut chain = self.rebuilt(quantities, &mut |trace| {
            let columns = indices.iter().map(|&index| trace.columns[index].clone());
            (columns.collect(), trace.statistics.clone())
        });
        for (trace, whole) in chain.traces.iter_mut().zip(&self.traces) {
            for row in whole.warmup_draws.chunks_exact(whole.columns.len()) {
                trace.warmup_draws.extend(indices.iter().map(|&index| row[index]));
            }
        }
        Ok(chain)
    }

    /// The draws of warm-up as a chain of their own, if the run [kept](crate::run::Run::keep_warmup) them. They do
    /// not follow the posterior, so they are only for looking at.
    pub fn warmup_draws(&self) -> Result<Self> {
        if self.traces.iter().all(|trace| trace.warmup_draws.is_empty()) {
            let remedy = "give the run some `warmup` and `keep_warmup(true)`, and edit its chain only by `select`";
            return Err(Error::invalid("the number of warm-up draws", 0, remedy));
        }
        let mut traces = Vec::new();
        for trace in &self.traces {
            let columns = (0..trace.columns.len()).map(|k| trace.warmup_column(k)).collect();
            traces.push(Trace { number: trace.number, columns, ..Trace::default() });
        }
        let quantities = self.quantities.clone();
        Ok(Self { quantities, statistics: Schema::default(), traces, provenance: None })
    }

    /// As [`select`](Self::select) of one whole variable, without a copy of its draws.
    #[cfg(feature = "model")]
    pub(crate) fn into_variable(mut self, name: &str) -> Self {
        let is_own = |&column: &usize| self.quantities.variable(column).name == name;
        let columns = Vec::from_iter((0..self.quantities.len()).filter(is_own));
        self.quantities = self.quantities.select(&columns);
        for trace in &mut self.traces {
            trace.warmup_draws.clear();
            trace.columns =
                columns.iter().map(|&k| std::mem::take(&mut trace.columns[k])).collect();
        }
        self
    }

    /// The chain with one more quantity, computed from each draw. The function gets the
    /// quantities in the order of [`names`](Self::names).
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// let chain = Chain::from_draws(["a", "b"], vec![vec![vec![5, 1], vec![9, 3]]])?;
    /// assert_eq!(chain.derive("gap", |x| x[0] - x[1])?.eap()["gap"], 5.0);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn derive<T: AsPrimitive<f64>>(
        &self,
        name: &str,
        mut function: impl FnMut(&[f64]) -> T,
    ) -> Result<Self> {
        let columns =
            self.map_draws(|draw| function(draw).as_()).into_iter().map(|draws| vec![draws]);
        self.with_variable(Variable::new(name, Vec::new(), Role::Derived), columns.collect())
    }

    /// A copy with one more variable, given its columns in each trace.
    pub(super) fn with_variable(&self, variable: Variable, columns: Vec<Series>) -> Result<Self> {
        let (mut chain, is_element) =
            (self.with_series(<[f64]>::to_vec), variable.name.ends_with(']'));
        if !variable.axes.is_empty() {
            check_names(&Vec::from_iter(
                self.variables().iter().chain([&variable]).map(|x| x.name.clone()),
            ))?;
        }
        chain.quantities.add(variable);
        check_names(&chain.quantities.names)?;
        if is_element {
            chain.quantities = chain.quantities.with_derived_arrays();
        }
        chain
            .traces
            .iter_mut()
            .zip(columns)
            .for_each(|(trace, columns)| trace.columns.extend(columns));
        Ok(chain)
    }

    /// A copy with `edit` applied to the draws of each column and each statistic.
    fn with_series(&self, edit: impl Fn(&[f64]) -> Vec<f64>) -> Self {
        let all = |series: &[Vec<f64>]| series.iter().map(|series| edit(series)).collect();
        self.rebuilt(self.quantities.clone(), &mut |trace| {
            (all(&trace.columns), all(&trace.statistics))
        })
    }

    /// A copy with other columns and statistics in each trace. No run can continue from it.
    pub(crate) fn rebuilt(
        &self,
        quantities: Schema,
        series: &mut dyn FnMut(&Trace) -> (Series, Series),
    ) -> Self {
        let traces = self.traces.iter().map(|trace| {
            let (columns, statistics) = series(trace);
            let tuning = trace.tuning.clone();
            Trace {
                columns,
                statistics,
                tuning,
                visit_counts: trace.visit_counts.clone(),
                continuation: Vec::new(),
                warmup_draws: Vec::new(),
                ..*trace
            }
        });
        Self {
            quantities,
            statistics: self.statistics.clone(),
            traces: traces.collect(),
            provenance: self.provenance.clone(),
        }
    }
}
