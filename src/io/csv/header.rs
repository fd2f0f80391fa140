//! The line of names, and how it is found above a table of draws.

use std::collections::HashSet;

use super::cells::{Quoting, SEPARATORS, is_error, number, shown, split};
use super::headings::Role;
use super::lines::Lines;
use crate::{Error, Result};

/// A line and its number, from 1.
#[derive(Clone)]
pub struct Line {
    pub number: usize,
    pub text: String,
}

pub struct Header {
    pub line: usize,
    pub separator: char,
    /// Empty for a column of row names, and for the empty columns that spreadsheets leave.
    pub headings: Vec<String>,
}

/// Whether a line is mostly numbers, which the first row of a table is and no line above it.
pub fn is_row(line: &str, above: Option<&Line>) -> bool {
    SEPARATORS.into_iter().any(|separator| {
        let has_row_name = above.is_some_and(|above| {
            split(&above.text, separator).first().is_some_and(String::is_empty)
        });
        let cells = split(line, separator);
        is_mostly_numbers(cells.iter().skip(usize::from(has_row_name)), separator)
    })
}

pub fn is_mostly_numbers<'a>(cells: impl Iterator<Item = &'a String>, separator: char) -> bool {
    // A title can hold a date or a count, so between spaces every cell must be a number.
    let weight = if separator == ' ' { usize::MAX } else { 1 };
    let (mut numbers, mut words) = (0, 0_usize);
    for cell in cells {
        numbers += usize::from(number(cell).is_some());
        words += usize::from(number(cell).is_none() && !cell.is_empty());
    }
    numbers > words.saturating_mul(weight)
}

/// Whether a cell is a number or a spreadsheet's error, and so no name.
pub fn is_value(cell: &str) -> bool {
    number(cell).is_some() || is_error(cell)
}

impl Header {
    /// From its line and that of the first row, each with its cells.
    pub fn new(
        (line, mut headings): (&Line, Vec<String>),
        (row, cells): (&str, &[String]),
        separator: char,
    ) -> Self {
        let is_one_longer =
            cells.len() == headings.len() + 1 && cells.last().is_some_and(|cell| !cell.is_empty());
        let are_quoted = row.starts_with('"') && line.text.starts_with('"');
        if is_one_longer && (are_quoted || row.starts_with("\"1\"")) {
            // R's `write.table` gives the row names no heading.
            headings.insert(0, String::new());
        } else if let Some(first) = headings.first_mut()
            && matches!(first.as_str(), "Unnamed: 0" | "...1")
        {
            // What pandas and readr call row names that they have read back.
            first.clear();
        }
        Self { line: line.number, separator, headings }
    }

    /// Refuses a line of names that is more likely a row.
    pub fn check_names(&self, lines: &Lines) -> Result<()> {
        let Some(column) = self.headings.iter().position(|cell| is_value(cell)) else {
            return Ok(());
        };
        let cause = "this name is a number or an error value; put a line of names above the \
                     numbers, or a letter in the name";
        Err(lines.fault_at(Some(self.line), Some(column), cause))
    }

    /// Refuses names of columns, each with its index, that are empty or repeated.
    pub fn check_distinct(&self, columns: &[(String, usize)], lines: &Lines) -> Result<()> {
        let mut seen = HashSet::new();
        for (name, index) in columns {
            if name.is_empty() || !seen.insert(name) {
                let cause = format!(
                    "the name {} is empty or used twice; give each column its own",
                    shown(name)
                );
                return Err(lines.fault_at(Some(self.line), Some(*index), cause));
            }
        }
        Ok(())
    }

    /// The error for a cell in this line and column, which has no heading.
    pub fn unnamed(&self, cell: &str, line: usize, column: usize, lines: &Lines) -> Error {
        let cause = format!(
            "{} has no name in the header on line {}; name the column, or look for a stray \
             separator or a decimal comma",
            shown(cell),
            self.line
        );
        lines.fault_at(Some(line), Some(column), cause)
    }

    /// The first named column that a row of so many cells does not reach.
    pub fn first_missing(&self, cells: usize) -> Option<usize> {
        (cells..self.headings.len()).find(|&index| !self.headings[index].is_empty())
    }

    /// Refuses a row of so many cells if it ends early.
    pub fn check_length(&self, cells: usize, line: usize, lines: &Lines) -> Result<()> {
        let Some(index) = self.first_missing(cells) else { return Ok(()) };
        let cause = format!(
            "the row ends before {}; complete it or, if it is a note or the file was cut short, \
             remove this line",
            shown(&self.headings[index])
        );
        Err(lines.fault_at(Some(line), Some(index), cause))
    }

    /// From the lines `above` the first row of draws, at which `lines` stands.
    pub fn find(above: &[Line], lines: &Lines) -> Result<Self> {
        let Some((last, titles)) = above.split_last() else {
            return Err(lines.fault(None, "there is no header; put a line of names above this one"));
        };
        let row = lines.text.as_str();
        let splits = |line: &str, separator| split(line, separator).len() > 1;
        let in_header = || SEPARATORS.into_iter().filter(|&mark| splits(&last.text, mark));
        let separator = (in_header().find(|&mark| splits(row, mark)))
            .or_else(|| in_header().find(|&mark| mark != ' '))
            .or_else(|| SEPARATORS.into_iter().find(|&m| row.starts_with(&format!("\"1\"{m}"))))
            .unwrap_or('\t');
        let cells = |line: &str| split(line, separator);
        let headings = cells(&last.text);

        // A row of units, or a first row with a typo, must not be taken for the header.
        let is_stray = headings.iter().any(|cell| is_value(cell));
        let rival = titles.last().filter(|title| is_stray || title.number + 1 == last.number);
        if let Some(rival) = rival.filter(|rival| !rival.text.starts_with("sep=")) {
            let names = cells(&rival.text);
            let filled = |cells: &[String]| cells.iter().filter(|cell| !cell.is_empty()).count();
            if is_stray || filled(&names) >= filled(&headings) {
                let is_word = |cell: &String| !cell.is_empty() && number(cell).is_none();
                let column = headings.iter().position(is_word);
                let cause = format!(
                    "{} is not a number, and line {} looks like the header; keep one line of names \
                     with only numbers below it, and a blank line under any title",
                    shown(&headings[column.unwrap_or(0)]),
                    rival.number
                );
                return Err(lines.fault_at(Some(last.number), column, cause));
            }
        }
        let header = Self::new((last, headings), (row, &cells(row)), separator);
        header.check_names(lines)?;
        if Quoting::of(&last.text, separator) == Quoting::Open {
            let cause = "a quote is not closed; keep each name on one line, and double any quote";
            return Err(lines.fault_at(Some(last.number), None, cause));
        }
        Ok(header)
    }

    /// The headings of the columns that number chains or draws, each after its index.
    pub fn counters(&self) -> impl Iterator<Item = (usize, &String)> {
        let all = self.headings.iter().enumerate();
        all.filter(|(_, heading)| matches!(Role::of(heading), Role::Chain | Role::Draw))
    }

    /// Refuses a row that looks like a comment or a blank line, and so would be skipped.
    pub fn check_skipped(&self, line: &Line, lines: &Lines) -> Result<()> {
        let cells = split(&line.text, self.separator);
        let mut cells = cells.iter().map(String::as_str);
        let first = cells.next().unwrap_or_default();
        // Spreadsheets have errors in every language, and fill a narrow cell with `#`.
        let is_word = first.len() > 1 && first.starts_with('#') && !first.contains(' ');
        let fits = |heading: &String| match cells.next() {
            Some("") => heading.is_empty() || heading.ends_with("__"),
            Some(cell) => number(cell).is_some() || cell.starts_with('#'),
            None => heading.is_empty(),
        };
        let cause = if is_word && self.headings[1..].iter().all(fits) && cells.all(str::is_empty) {
            format!(
                "{} is not a number; give one, or put a space after `#` if this is a comment",
                shown(first)
            )
        } else if let ([heading], "\"\"") = (&self.headings[..], line.text.trim()) {
            // That is how pandas writes NaN in a single column.
            format!("{} is empty; give a number or NaN, or drop the row", shown(heading))
        } else {
            return Ok(());
        };
        Err(lines.fault_at(Some(line.number), Some(0), cause))
    }
}
