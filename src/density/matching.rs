//! Finds a density's parameters among the columns of a fit, by name and by label.

use std::collections::HashMap;

use super::{Axis, Schema, Variable};
use crate::{Error, Result};

/// A fit's columns, ready for many lookups.
pub(crate) struct Fitted<'s> {
    schema: &'s Schema,
    columns: HashMap<&'s str, usize>,
    variables: HashMap<&'s str, &'s Variable>,
}

impl<'s> Fitted<'s> {
    pub fn new(schema: &'s Schema) -> Self {
        let columns = schema.names.iter().map(String::as_str).zip(0..).collect();
        Self {
            schema,
            columns,
            variables: schema.variables.iter().map(|x| (x.name(), x)).collect(),
        }
    }

    /// The fit's variable of the same name.
    pub fn like(&self, variable: &Variable) -> Option<&'s Variable> {
        self.variables.get(variable.name()).copied()
    }

    pub fn column(&self, name: &str) -> Result<usize> {
        self.columns.get(name).copied().ok_or_else(|| Error::unknown(name, &self.schema.names))
    }

    /// The column of each element of a variable that is just as it was in the fit.
    pub fn columns(&self, variable: &Variable) -> Result<Vec<usize>> {
        if let Some(fitted) = self.like(variable).filter(|x| x.shape() != variable.shape()) {
            return Err(variable.misfit(fitted, "declare it as in the fit"));
        }
        variable.element_names().map(|name| self.column(&name)).collect()
    }
}

impl Variable {
    /// The error for a parameter whose shape is not the fit's.
    pub(crate) fn misfit(&self, fitted: &Self, remedy: &str) -> Error {
        let shapes =
            format!("{} in the model, but {} in the chain", self.extents(), fitted.extents());
        Error::invalid(format!("the parameter `{}`", self.name), shapes, remedy)
    }
}

impl Axis {
    /// For each place, the one with the same label along another axis.
    pub fn places_in(&self, other: &Self) -> Vec<Option<usize>> {
        let known: HashMap<String, usize> = (0..other.len).map(|k| (other.label(k), k)).collect();
        (0..self.len).map(|k| known.get(&self.label(k)).copied()).collect()
    }
}
