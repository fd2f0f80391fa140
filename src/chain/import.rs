//! A [`Chain`] from draws that were made elsewhere.

use std::collections::HashSet;

use num_traits::AsPrimitive;

use super::Chain;
use crate::density::{Kind, MAX_INTEGER, Measure, Role, Schema};
use crate::diagnostics::Trace;
use crate::{Error, Result};

impl Chain {
    /// A chain from draws of any primitive number type, nested as chain, draw, quantity.
    ///
    /// A quantity that takes several values, all of them whole, counts as discrete.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// let chain = Chain::from_draws(["k"], vec![vec![vec![1], vec![2]], vec![vec![3], vec![6]]])?;
    /// assert_eq!(chain.eap()["k"], 3.0);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn from_draws<T: AsPrimitive<f64>>(
        names: impl IntoIterator<Item = impl AsRef<str>>,
        draws: Vec<Vec<Vec<T>>>,
    ) -> Result<Self> {
        let names: Vec<String> = names.into_iter().map(|name| name.as_ref().to_owned()).collect();
        let mut traces = Vec::with_capacity(draws.len());
        for (number, rows) in draws.into_iter().enumerate() {
            if let Some(draw) = rows.iter().position(|row| row.len() != names.len()) {
                return Err(Error::invalid(
                    format!("the length of draw {draw} of chain {number}"),
                    rows[draw].len(),
                    format!("give one value for each of the {} names", names.len()),
                ));
            }
            let mut columns: Vec<_> =
                names.iter().map(|_| Vec::with_capacity(rows.len())).collect();
            for row in rows {
                columns.iter_mut().zip(row).for_each(|(column, value)| column.push(value.as_()));
            }
            traces.push(Trace { number, columns, ..Trace::default() });
        }
        Self::imported(names, Vec::new(), traces)
    }

    /// A chain from traces that hold these columns and statistics. Their counts of transitions
    /// and divergences, and the kinds of the columns, are worked out from the draws.
    pub(crate) fn imported(
        names: Vec<String>,
        statistics: Vec<String>,
        mut traces: Vec<Trace>,
    ) -> Result<Self> {
        check_names(&names)?;
        if traces.is_empty() {
            return Err(Error::invalid("the number of chains", 0, "give at least one"));
        }
        let (quantities, statistics) =
            (Schema::parse(names, Role::Parameter), Schema::statistics(&statistics));
        let divergent = statistics.measuring(Measure::Divergent).first().copied();
        for trace in &mut traces {
            trace.transitions = trace.len() as u64;
            let flags = divergent.map_or(&[][..], |index| &trace.statistics[index]);
            trace.counts.divergences = flags.iter().filter(|&&flag| flag > 0.0).count() as u64;
        }
        let mut chain = Self { quantities, statistics, traces, provenance: None };
        for index in 0..chain.quantities.len() {
            if is_discrete(&chain.column(index)) {
                chain.quantities.elements[index].kind = Kind::Integer;
            } else if chain.is_structural(index) {
                chain.quantities.elements[index].kind = Kind::Constant;
            }
        }
        Ok(chain)
    }

    /// Whether a column is a 0 off the diagonal of a square matrix or a 1 on it, as in a Cholesky factor
    /// or a correlation matrix, which is no sign of a chain that is stuck.
    fn is_structural(&self, column: usize) -> bool {
        let (variable, index) =
            (self.quantities.variable(column), self.quantities.elements[column].index);
        let (shape, places) = (variable.shape(), variable.subscripts(index));
        let ([rows, width], [row, place]) = (&shape[..], &places[..]) else { return false };
        rows == width
            && self.column(column).into_iter().flatten().all(|&x| x == f64::from(row == place))
    }
}

/// Whether the draws take several values, all of them whole numbers.
pub(crate) fn is_discrete(chains: &[&[f64]]) -> bool {
    // A vast number is whole only for lack of digits.
    let is_whole = |x: &f64| x.fract() == 0.0 && x.abs() < MAX_INTEGER as f64;
    let mut draws = chains.iter().copied().flatten();
    draws.clone().all(is_whole) && draws.next().is_some_and(|first| draws.any(|x| x != first))
}

/// Checks that there are names, and that each is its own.
pub(crate) fn check_names(names: &[String]) -> Result<()> {
    let mut seen = HashSet::new();
    for name in names {
        if name.is_empty() || !seen.insert(name) {
            let fault = if name.is_empty() { "empty" } else { "used twice" };
            let remedy = "give each its own name";
            return Err(Error::invalid(format!("the name `{name}`"), fault, remedy));
        }
    }
    if seen.is_empty() {
        return Err(Error::invalid("the number of names", 0, "give at least one"));
    }
    Ok(())
}
