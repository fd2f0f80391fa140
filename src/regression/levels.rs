//! The distinct values of a column, and their labels.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::table::Column;

/// One value of a column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Level {
    Number(f64),
    Text(String),
    Truth(bool),
}

fn number_label(value: f64) -> String {
    // Adding 0 makes −0 the same as 0.
    (value + 0.0).to_string()
}

fn truth_label(truth: bool) -> &'static str {
    if truth { "TRUE" } else { "FALSE" }
}

impl Level {
    /// Levels are matched by this, so the number 308 is the text "308".
    pub fn label(&self) -> String {
        match self {
            Self::Number(value) => number_label(*value),
            Self::Text(text) => text.clone(),
            Self::Truth(truth) => truth_label(*truth).into(),
        }
    }

    pub fn repeated(&self, rows: usize) -> Column {
        match self {
            Self::Number(value) => Column::Numbers(vec![*value; rows]),
            Self::Text(text) => Column::Text(vec![Some(text.clone()); rows]),
            Self::Truth(truth) => Column::Truths(vec![Some(*truth); rows]),
        }
    }

    /// Those of a column, ascending. Text is in alphabetical order whatever its case, as R has it.
    pub fn distinct(column: &Column) -> Vec<Self> {
        match column {
            Column::Numbers(values) => {
                distinct_numbers(values).into_iter().map(Self::Number).collect()
            }
            Column::Text(values) => {
                let mut texts = Vec::from_iter(values.iter().flatten().collect::<HashSet<_>>());
                texts.sort_by_cached_key(|&text| (text.to_lowercase(), std::cmp::Reverse(text)));
                texts.into_iter().cloned().map(Self::Text).collect()
            }
            Column::Truths(values) => {
                let present = [false, true].into_iter().filter(|&x| values.contains(&Some(x)));
                present.map(Self::Truth).collect()
            }
        }
    }
}

/// Ascending, and without gaps.
pub(super) fn distinct_numbers(values: &[f64]) -> Vec<f64> {
    let mut distinct = Vec::from_iter(values.iter().copied().filter(|x| !x.is_nan()));
    distinct.sort_unstable_by(f64::total_cmp);
    distinct.dedup();
    distinct
}

/// The label of each row, or `None` for a gap.
pub(super) fn labels(column: &Column) -> Vec<Option<Cow<'_, str>>> {
    match column {
        Column::Numbers(values) => values
            .iter()
            .map(|&x| if x.is_nan() { None } else { Some(number_label(x).into()) })
            .collect(),
        Column::Text(values) => values.iter().map(|x| x.as_deref().map(Cow::from)).collect(),
        Column::Truths(values) => values.iter().map(|x| x.map(|x| truth_label(x).into())).collect(),
    }
}

/// The place of each row's label among the `known` ones, or `None` for a gap. The error has the first row with
/// another label, and that.
pub(super) fn codes(
    column: &Column,
    known: &[String],
) -> Result<Vec<Option<usize>>, (usize, String)> {
    let places: HashMap<&str, usize> = known.iter().map(String::as_str).zip(0..).collect();
    let mut codes = Vec::new();
    for (row, label) in labels(column).into_iter().enumerate() {
        let place =
            |label: Cow<str>| places.get(&*label).copied().ok_or_else(|| (row, label.into()));
        codes.push(label.map(place).transpose()?);
    }
    Ok(codes)
}
