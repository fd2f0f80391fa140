//! A variable with levels: text, truth values, or anything within `factor`, `ordered` or `relevel`.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::expression::{Expression, listed_labels};
use super::formula::{Arguments, Node};
use super::levels::{Level, codes};
use super::rows::Rows;
use crate::Result;
use crate::error::nearest;
use crate::table::Column;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Categories {
    pub expression: Expression,
    /// The first is the reference.
    pub labels: Vec<String>,
    /// Whether that order means something: it is that of numbers, or the formula lists the levels.
    pub is_ordered: bool,
}

impl Categories {
    pub fn is_declared_by(node: &Node) -> bool {
        matches!(node.function(), Some("factor" | "as.factor" | "ordered" | "relevel"))
    }

    /// Its levels are those that the formula lists, or else those of the rows.
    pub fn learn(node: &Node, rows: &Rows) -> Result<Self> {
        if !Self::is_declared_by(node) {
            let expression = Expression::learn(node, rows)?;
            let column = expression.evaluate(rows)?;
            let labels = Level::distinct(&column).iter().map(Level::label).collect();
            return Ok(Self { expression, labels, is_ordered: !matches!(column, Column::Text(_)) });
        }
        let options: &[&str] =
            if node.function() == Some("relevel") { &["ref"] } else { &["levels"] };
        let arguments = Arguments::of(node, 1..=1, options)?;
        let mut categories = Self::learn(arguments.inputs[0], rows)?;
        if let Some(levels) = arguments.get("levels") {
            categories.list(levels)?;
        }
        if let Some(reference) = arguments.get("ref") {
            categories.put_first(reference)?;
        }
        Ok(categories)
    }

    fn list(&mut self, levels: &Node) -> Result<()> {
        let listed = listed_labels(levels)?;
        let mut known = HashSet::new();
        if let Some(twice) = listed.iter().find(|&label| !known.insert(label)) {
            return Err(levels.mistake(format!("`{twice}` is listed twice: list each level once")));
        }
        if let Some(absent) = self.labels.iter().find(|label| !known.contains(label)) {
            let cause = format!("the data also have `{absent}`: add it to the levels");
            return Err(levels.mistake(cause));
        }
        self.labels = listed;
        self.is_ordered = true;
        Ok(())
    }

    fn put_first(&mut self, reference: &Node) -> Result<()> {
        let wanted = listed_labels(reference)?.join(", ");
        let Some(place) = self.labels.iter().position(|label| *label == wanted) else {
            let (name, known) = (&self.expression.label, nearest(&wanted, &self.labels));
            let cause = format!("`{name}` has no level `{wanted}`: the nearest are {known}");
            return Err(reference.mistake(cause));
        };
        self.labels[..=place].rotate_right(1);
        self.is_ordered = false;
        Ok(())
    }

    /// Those of a predictor, which has at least two levels, and none that no row has.
    pub fn learn_predictor(node: &Node, rows: &Rows) -> Result<Self> {
        let mut categories = Self::learn(node, rows)?;
        let present: HashSet<usize> = categories.codes(rows)?.into_iter().collect();
        let labels = std::mem::take(&mut categories.labels).into_iter().enumerate();
        categories.labels = labels.filter(|(k, _)| present.contains(k)).map(|x| x.1).collect();
        if let [only] = &categories.labels[..] {
            return Err(node.mistake(format!("this is `{only}` in every row: leave it out")));
        }
        Ok(categories)
    }

    pub fn require_order(&self, node: &Node) -> Result<()> {
        if self.is_ordered {
            return Ok(());
        }
        let name = &self.expression.label;
        let quoted = crate::error::list(self.labels.iter().map(|label| format!("'{label}'")));
        Err(node.mistake(format!(
            "these levels have no order: list them from the lowest, in `factor({name}, levels = c({quoted}))`"
        )))
    }

    /// The place of each row's level, or `None` for a gap.
    pub fn codes_with_gaps(&self, rows: &Rows) -> Result<Vec<Option<usize>>> {
        codes(&self.expression.evaluate(rows)?, &self.labels).map_err(|(row, label)| {
            let known = nearest(&label, &self.labels);
            let remedy = format!("the fit has no such level, and the nearest are {known}");
            self.expression.fault(rows, row, format!("`{label}`"), &remedy)
        })
    }

    pub fn codes(&self, rows: &Rows) -> Result<Vec<usize>> {
        let undefined = |row| self.expression.fault(rows, row, "undefined", "leave that row out");
        let each = self.codes_with_gaps(rows)?.into_iter().enumerate();
        each.map(|(row, code)| code.ok_or_else(|| undefined(row))).collect()
    }
}
