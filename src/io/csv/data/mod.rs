//! A table of data, read from a file as people save it.

mod column;
mod layout;
mod records;
mod spelling;

use std::path::Path;

use super::cells::{DecimalMark, Splitter, is_error, shown};
use super::header::{Header, Line};
use super::lines::{Lines, SizeLimits};
use crate::error::list;
use crate::memory::require_room;
use crate::table::{Column, Table};
use crate::{Error, Result};
use column::{Cells, Doubt};
use records::{Record, next_record};

const LIMITS: SizeLimits =
    SizeLimits { file_bytes: 4 << 30, line_bytes: 1 << 20, remedy: "keep fewer rows or columns" };
const MOST_COLUMNS: usize = 10_000;
/// The name of an unnamed first column that holds more than row numbers.
const ROW_NAMES: &str = "rownames";

impl Table {
    /// Reads a file with a line of names above its rows.
    ///
    /// Other separators, decimal commas, quotes, blank rows, a title and row names are understood.
    /// An empty cell, `NA`, `N/A` and `NaN` are gaps. A column holds numbers if all its other cells
    /// are numbers, truths if they are `TRUE` or `FALSE`, and otherwise text. What could be misread,
    /// such as a word among numbers or the code `007`, is an [`Error::InvalidTable`] that names line
    /// and column.
    ///
    /// A file is UTF-8, and may have 4 GiB, 1 MiB in a row, and 10,000 columns.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("trial.csv");
    /// std::fs::write(&path, "Sleep trial\n\nsubject;hours\nann;7,5\nbo;NA\n").unwrap();
    /// let trial = Table::read_csv(&path)?;
    /// assert_eq!(trial.text("subject")?, ["ann", "bo"]);
    /// assert_eq!(trial.numbers_with_gaps("hours")?, [Some(7.5), None]);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn read_csv(path: impl AsRef<Path>) -> Result<Self> {
        Self::read_csv_with_text(path, &[])
    }

    /// [`read_csv`](Self::read_csv), with these columns as text whatever their cells look like.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("homes.csv");
    /// std::fs::write(&path, "zip,rooms\n02139,2\n10027,3+\n").unwrap();
    /// assert!(Table::read_csv(&path).is_err());
    /// let homes = Table::read_csv_with_text(&path, &["zip", "rooms"])?;
    /// assert_eq!(homes.text("zip")?, ["02139", "10027"]);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn read_csv_with_text(path: impl AsRef<Path>, text: &[&str]) -> Result<Self> {
        let mut lines = Lines::open(path.as_ref(), LIMITS)?;
        let start = layout::read_start(&mut lines)?;
        let header = layout::find_header(&start, &lines)?;
        if header.headings.len() > MOST_COLUMNS {
            let count = header.headings.len();
            let cause = format!("there are {count} columns; keep at most {MOST_COLUMNS}");
            return Err(lines.fault_at(Some(header.line), None, cause));
        }
        let mut rows = Rows::new(&header);
        let mut start = start.into_iter().filter(|line| line.number >= header.line);
        let mut next = |lines: &mut Lines| {
            let mut next_line = || match start.next() {
                Some(line) => Ok(Some(line)),
                None => read_line(lines),
            };
            next_record(&mut next_line, header.separator)
        };
        if let Some(names) = next(&mut lines)? {
            names.quoting.check(header.line, &lines)?;
        }
        while let Some(record) = next(&mut lines)? {
            rows.add(&record, &lines)?;
        }
        rows.into_table(text, &lines)
    }
}

fn read_line(lines: &mut Lines) -> Result<Option<Line>> {
    Ok(lines.advance()?.then(|| Line { number: lines.number, text: lines.text.clone() }))
}

/// The cells under a header, as they were written.
struct Rows<'h> {
    header: &'h Header,
    splitter: Splitter,
    /// One for each heading. Those without a name stay empty, except for row names.
    columns: Vec<Cells>,
    /// The line on which each row starts.
    line_numbers: Vec<usize>,
    /// The rows that start with `#`, and so may have been meant as comments.
    hashed: Vec<usize>,
}

impl<'h> Rows<'h> {
    fn new(header: &'h Header) -> Self {
        Self {
            header,
            splitter: Splitter::new(header.separator),
            columns: vec![Cells::default(); header.headings.len()],
            line_numbers: Vec::new(),
            hashed: Vec::new(),
        }
    }

    fn add(&mut self, record: &Record, lines: &Lines) -> Result<()> {
        let (header, Line { number: line, text }) = (self.header, &record.line);
        let row = self.line_numbers.len();
        // That is how pandas writes a gap in a single column.
        let is_lone_gap = header.headings.len() == 1 && text.trim() == "\"\"";
        if record.is_comment() || record.is_blank() && !is_lone_gap {
            return Ok(());
        }
        record.quoting.check(*line, lines)?;
        if row.is_power_of_two() {
            // The columns are about to double.
            require_room(4 * row * self.columns.len(), "the table", LIMITS.remedy)?;
        }
        let mut count = 0;
        for (index, (cell, is_quoted)) in self.splitter.cells_and_quotes(text).enumerate() {
            count += 1;
            if index == 0 && !is_quoted && cell.starts_with('#') && !is_error(cell) {
                self.hashed.push(row);
            }
            if header.headings.get(index).is_some_and(|name| index == 0 || !name.is_empty()) {
                self.columns[index].push(cell, is_quoted);
            } else if !cell.is_empty() {
                return Err(header.unnamed(cell, *line, index, lines));
            }
        }
        self.line_numbers.push(*line);
        header.check_length(count, *line, lines)
    }

    /// The name and index of each column that is kept.
    fn names(&self) -> Vec<(String, usize)> {
        let mut names = Vec::new();
        for (index, heading) in self.header.headings.iter().enumerate() {
            if !heading.is_empty() {
                names.push((heading.clone(), index));
            } else if index == 0 && !self.columns[0].are_row_numbers() {
                names.push((ROW_NAMES.to_owned(), index));
            }
        }
        names
    }

    /// The doubt about the first column if only some rows start with `#`.
    fn commented_row(&self) -> Option<Doubt> {
        let row = *self.hashed.first()?;
        let cause = "starts with `#`; put a space after that if the line is a comment";
        (self.hashed.len() < self.columns[0].filled()).then(|| self.columns[0].doubt(row, cause))
    }

    fn into_table(mut self, text: &[&str], lines: &Lines) -> Result<Table> {
        if self.line_numbers.is_empty() {
            return Err(layout::no_rows(lines));
        }
        let names = self.names();
        self.header.check_distinct(&names, lines)?;
        if let Some(unknown) = text.iter().find(|&name| names.iter().all(|known| known.0 != *name))
        {
            return Err(Error::unknown(unknown, names.iter().map(|(name, _)| name)));
        }
        let is_all_quoted = self.columns.iter().all(Cells::are_all_quoted);
        let mut false_row = self.commented_row().or_else(|| self.columns[0].row_of_totals());
        let mut mark = DecimalMark::new(self.header.separator);
        let mut table = Table::new();
        let mut doubts = Vec::new();
        for (name, index) in &names {
            let cells = std::mem::take(&mut self.columns[*index]);
            require_room(cells.room_as_text(), "the table", LIMITS.remedy)?;
            let false_row = false_row.take_if(|_| *index == 0);
            let column = if text.contains(&name.as_str()) {
                Ok(cells.text())
            } else if let Some(doubt) = false_row {
                Err(doubt)
            } else {
                cells.read(is_all_quoted)
            };
            match column {
                Ok(column) => {
                    if matches!(column, Column::Numbers(_)) {
                        for (row, cell) in cells.numbers_as_written() {
                            mark.record(cell, self.line_numbers[row], *index, lines)?;
                        }
                    }
                    table = table.with(name, column);
                }
                Err(doubt) => doubts.push((name, *index, doubt)),
            }
        }
        let Some(((name, index, doubt), others)) = doubts.split_first() else {
            return mark.check(lines).map(|()| table);
        };
        let mut cause = format!(
            "{} under {} {}, or name the column in `Table::read_csv_with_text` to read it as labels",
            doubt.cell,
            shown(name),
            doubt.cause
        );
        if !others.is_empty() {
            let others = list(others.iter().map(|(name, ..)| shown(name)));
            cause.push_str(&format!(". Also in doubt: {others}"));
        }
        Err(lines.fault_at(Some(self.line_numbers[doubt.row]), Some(*index), cause))
    }
}
