//! The first rows of a [`Table`] as text.

use std::fmt;

use super::{Column, Table};
use crate::error::list;

const ROWS_SHOWN: usize = 6;
const COLUMNS_SHOWN: usize = 12;
const CHARACTERS_SHOWN: usize = 24;

impl Column {
    /// A cell as text. Labels are quoted, so that none looks like a number or a gap.
    fn shown(&self, row: usize) -> String {
        if row >= self.len() {
            return String::new();
        }
        let text = match self {
            Self::Numbers(values) if values[row].is_nan() => None,
            Self::Numbers(values) => {
                Some(format!("{:?}", values[row]).trim_end_matches(".0").to_owned())
            }
            Self::Text(values) => values[row].as_ref().map(|x| format!("\"{}\"", shortened(x))),
            Self::Truths(values) => values[row].map(|truth| truth.to_string()),
        };
        text.unwrap_or_else(|| "NA".to_owned())
    }
}

/// The start of a text, on one line.
fn shortened(text: &str) -> String {
    let start: String = text.chars().take(CHARACTERS_SHOWN).collect();
    let more = if start.len() < text.len() { "..." } else { "" };
    start.replace(char::is_control, " ") + more
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The size, the names and kinds of the first 12 columns, and their first 6 rows.
impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}, {}", counted(self.rows(), "row"), counted(self.columns.len(), "column"))?;
        let rows = self.rows().min(ROWS_SHOWN);
        let mut lines = vec![String::new(); 2 + rows];
        for column in self.columns.iter().take(COLUMNS_SHOWN) {
            let mut cells = vec![shortened(&column.name), column.values.kind().to_owned()];
            cells.extend((0..rows).map(|row| column.values.shown(row)));
            let width = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0);
            for (line, cell) in lines.iter_mut().zip(cells) {
                line.push_str(&format!("  {cell:>width$}"));
            }
        }
        for line in lines.iter().filter(|line| !line.is_empty()) {
            write!(out, "\n{line}")?;
        }
        if self.rows() > rows {
            write!(out, "\nand {}", counted(self.rows() - rows, "more row"))?;
        }
        if self.columns.len() > COLUMNS_SHOWN {
            let others = list(self.names().skip(COLUMNS_SHOWN).map(shortened));
            write!(out, "\nNot shown: {others}")?;
        }
        if let Err(error) = self.checked() {
            write!(out, "\nIt cannot be used, as {error}")?;
        }
        Ok(())
    }
}
