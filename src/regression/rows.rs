//! The rows of a table that a regression uses.

use std::collections::{BTreeMap, BTreeSet};

use super::levels::labels;
use crate::table::{Column, Table};
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub(super) struct Rows {
    pub columns: BTreeMap<String, Column>,
    /// The place of each in the user's table.
    pub origins: Vec<usize>,
}

fn is_gap(column: &Column, row: usize) -> bool {
    match column {
        Column::Numbers(values) => values[row].is_nan(),
        Column::Text(values) => values[row].is_none(),
        Column::Truths(values) => values[row].is_none(),
    }
}

fn picked(column: &Column, rows: &[usize]) -> Column {
    match column {
        Column::Numbers(values) => Column::Numbers(rows.iter().map(|&k| values[k]).collect()),
        Column::Text(values) => Column::Text(rows.iter().map(|&k| values[k].clone()).collect()),
        Column::Truths(values) => Column::Truths(rows.iter().map(|&k| values[k]).collect()),
    }
}

/// Two columns end to end. If their kinds differ, as for groups that are numbered in only one, both become text.
pub(super) fn appended(mut first: Column, second: &Column) -> Column {
    match (&mut first, second) {
        (Column::Numbers(own), Column::Numbers(more)) => own.extend(more),
        (Column::Text(own), Column::Text(more)) => own.extend_from_slice(more),
        (Column::Truths(own), Column::Truths(more)) => own.extend(more),
        _ => {
            let both = labels(&first).into_iter().chain(labels(second));
            return Column::Text(both.map(|label| label.map(String::from)).collect());
        }
    }
    first
}

impl Rows {
    /// The rows that have no gap in any of the `predictors`, with those columns and the `outcomes`. The table has them all.
    pub fn complete(table: &Table, predictors: &BTreeSet<&str>, outcomes: &BTreeSet<&str>) -> Self {
        let mut origins = Vec::from_iter(0..table.rows());
        for column in predictors.iter().filter_map(|name| table.get(name)) {
            origins.retain(|&row| !is_gap(column, row));
        }
        let mut columns = BTreeMap::new();
        for &name in predictors.union(outcomes) {
            columns
                .extend(table.get(name).map(|column| (name.to_owned(), picked(column, &origins))));
        }
        Self { columns, origins }
    }

    /// All rows of a table, which must have the `needed` columns and may have the `optional` ones, without gaps.
    pub fn whole(
        table: &Table,
        needed: &BTreeSet<&str>,
        optional: &BTreeSet<&str>,
    ) -> Result<Self> {
        table.checked()?;
        if table.rows() == 0 {
            return Err(Error::invalid("the number of new rows", 0, "give at least one"));
        }
        let mut columns = BTreeMap::new();
        for &name in needed.union(optional) {
            let Some(column) = table.get(name) else {
                if needed.contains(name) {
                    let has = crate::error::nearest(name, table.names());
                    let remedy = format!("add it to the new rows, which have {has}");
                    return Err(Error::invalid(format!("the column `{name}`"), "missing", remedy));
                }
                continue;
            };
            if let Some(row) = (0..table.rows()).find(|&row| is_gap(column, row)) {
                let remedy = "a prediction needs every predictor, so fill it or leave that row out";
                return Err(Error::invalid(format!("`{name}[{row}]`"), "a gap", remedy));
            }
            columns.insert(name.to_owned(), column.clone());
        }
        Ok(Self { columns, origins: (0..table.rows()).collect() })
    }

    pub fn len(&self) -> usize {
        self.origins.len()
    }

    /// Whether each row has a gap in one of these columns.
    pub fn gaps(&self, names: &BTreeSet<&str>) -> Vec<bool> {
        let columns = Vec::from_iter(names.iter().filter_map(|&name| self.columns.get(name)));
        (0..self.len()).map(|row| columns.iter().any(|column| is_gap(column, row))).collect()
    }

    /// A copy with only these columns.
    pub fn only(&self, names: &BTreeSet<&str>) -> Self {
        let kept = self.columns.iter().filter(|(name, _)| names.contains(name.as_str()));
        let columns = kept.map(|(name, column)| (name.clone(), column.clone())).collect();
        Self { columns, origins: self.origins.clone() }
    }

    /// With one column added or replaced.
    pub fn with(mut self, name: &str, column: Column) -> Self {
        self.columns.insert(name.to_owned(), column);
        self
    }

    /// These rows and then those, with the columns that both have.
    pub fn followed_by(mut self, other: &Self) -> Self {
        for (name, column) in std::mem::take(&mut self.columns) {
            if let Some(more) = other.columns.get(&name) {
                self.columns.insert(name, appended(column, more));
            }
        }
        self.origins.extend(&other.origins);
        self
    }
}
