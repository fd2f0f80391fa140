//! Named columns of data.

mod cell;
mod display;

pub use cell::Cell;

use crate::{Error, Result};

/// Up to here `f64` holds every integer.
pub(crate) const LARGEST_EXACT_INTEGER: u128 = 1 << 53;

/// Named columns of numbers, text and truth values, with gaps.
///
/// It only holds data. To join, filter or group them, use a data frame and bring its columns here.
///
/// ```
/// use ergodic::prelude::*;
///
/// let trial = Table::new()
///     .column("subject", ["ann", "ann", "bo"])
///     .column("days", [0, 4, 0])
///     .column("reaction", [Some(251.0), None, Some(262.0)]);
/// println!("{trial}");
/// assert_eq!(trial.rows(), 3);
///
/// // A copy in which one column differs.
/// let later = trial.clone().column("days", [8; 3]);
/// assert_eq!(later.numbers("days")?, [8.0; 3]);
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Table {
    columns: Vec<NamedColumn>,
}

#[derive(Clone, Debug)]
struct NamedColumn {
    name: String,
    values: Column,
    /// The first integer that was too large to be held exactly.
    inexact: Option<i128>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Column {
    /// NaN is a gap.
    Numbers(Vec<f64>),
    Text(Vec<Option<String>>),
    Truths(Vec<Option<bool>>),
}

impl Column {
    fn len(&self) -> usize {
        match self {
            Self::Numbers(values) => values.len(),
            Self::Text(values) => values.len(),
            Self::Truths(values) => values.len(),
        }
    }

    fn kind(&self) -> &'static str {
        match self {
            Self::Numbers(_) => "numbers",
            Self::Text(_) => "text",
            Self::Truths(_) => "truths",
        }
    }
}

impl Table {
    /// A table without columns.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a column, or replaces the one of this name in its place. `None` and NaN are gaps.
    ///
    /// Columns of unequal length, and integers beyond 2⁵³, are an error when the table is used.
    #[must_use]
    pub fn column(self, name: impl AsRef<str>, values: impl IntoIterator<Item: Cell>) -> Self {
        let (values, inexact) = cell::collect(values);
        self.put(NamedColumn { name: name.as_ref().to_owned(), values, inexact })
    }

    /// Adds or replaces a column.
    #[cfg(any(test, feature = "csv"))]
    pub(crate) fn with(self, name: &str, column: Column) -> Self {
        self.put(NamedColumn { name: name.to_owned(), values: column, inexact: None })
    }

    fn put(mut self, column: NamedColumn) -> Self {
        match self.columns.iter_mut().find(|old| old.name == column.name) {
            Some(old) => *old = column,
            None => self.columns.push(column),
        }
        self
    }

    /// The names of the columns, in order.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name.as_str())
    }

    /// The number of rows, which is the length of the first column.
    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |column| column.values.len())
    }

    /// A column of numbers that has no gaps.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// let table = Table::new().column("dose", [1.0, 2.0]).column("weight", [70.0, f64::NAN]);
    /// assert_eq!(table.numbers("dose")?, [1.0, 2.0]);
    /// assert!(table.numbers("weight").is_err());
    /// assert_eq!(table.numbers_with_gaps("weight")?, [Some(70.0), None]);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn numbers(&self, name: &str) -> Result<Vec<f64>> {
        without_gaps(name, self.numbers_with_gaps(name)?, "fill it, or call `numbers_with_gaps`")
    }

    /// A column of numbers with `None` for each gap, as a model's `observe` and `impute` take it.
    pub fn numbers_with_gaps(&self, name: &str) -> Result<Vec<Option<f64>>> {
        match self.find(name)? {
            Column::Numbers(values) => {
                Ok(values.iter().map(|&x| if x.is_nan() { None } else { Some(x) }).collect())
            }
            other => Err(wrong_kind(name, other)),
        }
    }

    /// A column of text that has no gaps, as a model's `factor` takes it.
    pub fn text(&self, name: &str) -> Result<Vec<&str>> {
        match self.find(name)? {
            Column::Text(values) => without_gaps(name, values.iter().map(Option::as_deref), FILL),
            other => Err(wrong_kind(name, other)),
        }
    }

    /// A column of truth values that has no gaps, as `right_censored` takes it.
    pub fn truths(&self, name: &str) -> Result<Vec<bool>> {
        match self.find(name)? {
            Column::Truths(values) => without_gaps(name, values.iter().copied(), FILL),
            other => Err(wrong_kind(name, other)),
        }
    }

    fn find(&self, name: &str) -> Result<&Column> {
        self.checked()?;
        if self.columns.is_empty() {
            return Err(Error::invalid("the table", "empty", format!("add the column `{name}`")));
        }
        self.get(name).ok_or_else(|| Error::unknown(name, self.names()))
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name).map(|column| &column.values)
    }

    /// Gives the first fault of the columns. Whatever uses a table calls this first.
    pub(crate) fn checked(&self) -> Result<()> {
        for NamedColumn { name, values, inexact } in &self.columns {
            if values.len() != self.rows() {
                let first = &self.columns[0].name;
                return Err(Error::invalid(
                    format!("the length of column `{name}`"),
                    values.len(),
                    format!("give {} values, as `{first}` has, with `None` for a gap", self.rows()),
                ));
            }
            if let Some(integer) = inexact {
                return Err(Error::invalid(
                    format!("an integer in column `{name}`"),
                    integer,
                    "beyond 2^53 it may lose digits; give identifiers as text, and amounts as `f64`",
                ));
            }
        }
        Ok(())
    }
}

const FILL: &str = "fill it, or leave that row out";

fn without_gaps<T>(
    name: &str,
    values: impl IntoIterator<Item = Option<T>>,
    remedy: &str,
) -> Result<Vec<T>> {
    let gap = |row| Error::invalid(format!("`{name}[{row}]`"), "a gap", remedy);
    values.into_iter().enumerate().map(|(row, value)| value.ok_or_else(|| gap(row))).collect()
}

fn wrong_kind(name: &str, column: &Column) -> Error {
    let kind = column.kind();
    Error::invalid(format!("`{name}`"), format!("a column of {kind}"), format!("call `{kind}`"))
}

#[cfg(test)]
mod tests;
