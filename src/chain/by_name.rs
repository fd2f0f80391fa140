//! Functions of a draw that read it by name.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Index;

use num_traits::AsPrimitive;

use super::Chain;
use crate::density::{Axis, Data, Role, Variable};
use crate::diagnostics::Trace;
use crate::stats::Estimate;
use crate::{Error, Result};

/// A chain whose [`expectation`](Self::expectation), [`probability`](Self::probability) and
/// [`derive`](Self::derive) hand their function a [`Draw`]. A name or a place that the draws lack is
/// the call's error.
///
/// ```
/// # use ergodic::prelude::*;
/// let chain = Chain::from_draws(["a", "b[x]", "b[y]"], vec![vec![vec![1, 2, 3], vec![5, 4, 9]]])?;
/// assert_eq!(chain.by_name().probability(|draw| draw["b[x]"] > draw["a"])?.value, 0.5);
/// let more = chain.by_name().derive("gaps", |draw| Vec::from_iter(draw.array("b").iter().map(|b| b - draw["a"])))?;
/// assert_eq!(more.eap()["gaps[1]"], 3.0);
/// # Ok::<(), ergodic::Error>(())
/// ```
pub struct ByName<'c> {
    chain: &'c Chain,
    columns: HashMap<&'c str, usize>,
    /// Each variable that has all its elements, and their columns in order.
    arrays: HashMap<&'c str, (&'c Variable, Vec<usize>)>,
    fault: RefCell<Option<Error>>,
}

/// One draw of a chain: `draw["sigma"]`, `draw["b[308,days]"]` or `draw.array("b")`.
#[derive(Clone, Copy)]
pub struct Draw<'d> {
    names: &'d ByName<'d>,
    trace: &'d Trace,
    index: usize,
}

/// An array in one [`Draw`]. Index it by a position, or by a row and a column.
#[derive(Clone, Copy)]
pub struct Array<'d> {
    draw: Draw<'d>,
    variable: Option<&'d Variable>,
    columns: &'d [usize],
}

impl Chain {
    /// The chain, for functions that read each draw by name.
    pub fn by_name(&self) -> ByName<'_> {
        let Self { quantities, .. } = self;
        let mut arrays = HashMap::new();
        for (variable, mut columns) in quantities.variables.iter().zip(quantities.groups()) {
            columns.sort_unstable_by_key(|&column| quantities.elements[column].index);
            arrays.extend(
                (columns.len() == variable.values.len())
                    .then_some((variable.name(), (variable, columns))),
            );
        }
        ByName {
            chain: self,
            columns: self.names().into_iter().zip(0..).collect(),
            arrays,
            fault: RefCell::default(),
        }
    }
}

impl ByName<'_> {
    /// As [`Chain::expectation`].
    pub fn expectation<T: AsPrimitive<f64>>(
        &self,
        mut function: impl FnMut(Draw) -> T,
    ) -> Result<Estimate> {
        self.chain.estimate_mean(self.map(|draw| function(draw).as_())?)
    }

    /// As [`Chain::probability`].
    pub fn probability(&self, mut event: impl FnMut(Draw) -> bool) -> Result<Estimate> {
        self.expectation(|draw| f64::from(event(draw)))
    }

    /// As [`Chain::derive`]. The function may also give a vector or a list of rows, which keeps its shape.
    pub fn derive<T: Data>(
        &self,
        name: &str,
        mut function: impl FnMut(Draw) -> T,
    ) -> Result<Chain> {
        let mut shapes = Vec::new();
        let rows = self.map(|draw| {
            let mut values = Vec::new();
            let shape = function(draw).flatten(&mut values);
            shapes.extend((shapes.len() < 2 && !shapes.contains(&shape)).then_some(shape));
            values
        })?;
        self.chain.require_draws()?;
        let shape = match &shapes[..] {
            [Some(shape)] if !shape.contains(&0) => shape,
            _ => {
                return Err(Error::invalid(
                    format!("the shape of `{name}`"),
                    "empty or uneven",
                    "give the same in every draw, with rows of one length",
                ));
            }
        };
        let variable = Variable::new(name, Axis::numbered(shape), Role::Derived);
        let columns = |rows: Vec<Vec<f64>>| {
            variable.values.clone().map(|k| rows.iter().map(|row| row[k]).collect()).collect()
        };
        let columns = rows.into_iter().map(columns).collect();
        self.chain.with_variable(variable, columns)
    }

    fn map<T>(&self, mut function: impl FnMut(Draw) -> T) -> Result<Vec<Vec<T>>> {
        let mut apply = |trace, index| {
            let value = function(Draw { names: self, trace, index });
            self.fault.take().map_or(Ok(value), Err)
        };
        self.chain
            .traces
            .iter()
            .map(|trace| (0..trace.len()).map(|index| apply(trace, index)).collect())
            .collect()
    }
}

impl<'d> Draw<'d> {
    /// A whole array, by its name without subscripts.
    pub fn array(self, name: &str) -> Array<'d> {
        let found = self.names.arrays.get(name);
        if found.is_none() {
            self.fail(|| {
                Error::unknown(
                    name,
                    self.names
                        .chain
                        .variables()
                        .iter()
                        .map(Variable::name)
                        .filter(|x| self.names.arrays.contains_key(x)),
                )
            });
        }
        Array { draw: self, variable: found.map(|x| x.0), columns: found.map_or(&[], |x| &x.1) }
    }

    fn value(self, column: usize) -> &'d f64 {
        &self.trace.columns[column][self.index]
    }

    fn fail(self, error: impl FnOnce() -> Error) -> &'d f64 {
        self.names.fault.borrow_mut().get_or_insert_with(error);
        &f64::NAN
    }
}

impl Index<&str> for Draw<'_> {
    type Output = f64;

    fn index(&self, name: &str) -> &f64 {
        match self.names.columns.get(name) {
            Some(&column) => self.value(column),
            None => self.fail(|| Error::unknown(name, &self.names.chain.quantities.names)),
        }
    }
}

impl<'d> Array<'d> {
    /// The length of each axis.
    pub fn shape(&self) -> Vec<usize> {
        self.variable.map(Variable::shape).unwrap_or_default()
    }

    /// The labels along an axis, if it has any.
    pub fn labels(&self, axis: usize) -> Option<&'d [String]> {
        self.variable?.labels(axis)
    }

    /// The elements, row by row.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = f64> + use<'d> {
        let draw = self.draw;
        self.columns.iter().map(move |&column| *draw.value(column))
    }

    fn at(&self, places: &[usize]) -> &'d f64 {
        let Some(Variable { name, axes, .. }) = self.variable else { return &f64::NAN };
        if axes.len() == places.len() && axes.iter().zip(places).all(|(axis, &k)| k < axis.len) {
            return self.draw.value(
                self.columns[axes.iter().zip(places).fold(0, |at, (axis, k)| at * axis.len + k)],
            );
        }
        self.draw.fail(|| {
            Error::invalid(
                format!("a place in `{name}`"),
                format!("{places:?}"),
                format!("its shape is {:?}, counted from 0", self.shape()),
            )
        })
    }
}

impl Index<usize> for Array<'_> {
    type Output = f64;

    fn index(&self, place: usize) -> &f64 {
        self.at(&[place])
    }
}

impl Index<(usize, usize)> for Array<'_> {
    type Output = f64;

    fn index(&self, (row, column): (usize, usize)) -> &f64 {
        self.at(&[row, column])
    }
}
