//! Finds the separator and the header of a table of data.
//!
//! Draws begin at the first line of numbers, but a row of data may be all words. So each separator
//! is tried on the start of the file, with the line that has the most words as its header, and the
//! one under which the most rows fit that header is taken.

use super::records::next_record;
use super::spelling::Spelling;
use super::{LIMITS, read_line};
use crate::io::csv::cells::{SEPARATORS, Splitter, is_blank, number, shown};
use crate::io::csv::header::{Header, Line, is_mostly_numbers};
use crate::io::csv::lines::Lines;
use crate::{Error, Result};

/// The header must be among so many lines that are neither blank nor comments.
const LINES_TRIED: usize = 200;
/// Fewer lines are tried if they are long. Each counts as 64 bytes more than its text.
const BYTES_TRIED: usize = 4 * LIMITS.line_bytes;
/// What splits no line of a single column, as no separator is found in it.
const SINGLE_COLUMN: char = '\t';

/// The first lines of the file.
pub fn read_start(lines: &mut Lines) -> Result<Vec<Line>> {
    let mut start = Vec::new();
    let mut filled = 0;
    let mut bytes = 0;
    while filled < LINES_TRIED
        && bytes < BYTES_TRIED
        && let Some(line) = read_line(lines)?
    {
        filled += usize::from(!is_blank(&line.text) && !line.text.starts_with("# "));
        bytes += line.text.len() + 64;
        // Excel takes this line as a hint.
        if !(line.number == 1 && line.text.starts_with("sep=")) {
            start.push(line);
        }
    }
    Ok(start)
}

pub fn no_rows(lines: &Lines) -> Error {
    lines.fault_at(None, None, "there are no rows; give a line of names, then the data")
}

pub fn find_header(start: &[Line], lines: &Lines) -> Result<Header> {
    let mut best: Option<Layout> = None;
    for separator in SEPARATORS {
        if let Some(layout) = Layout::new(start, separator)?
            && layout.has_columns()
            && best.as_ref().is_none_or(|best| layout.score() > best.score())
        {
            best = Some(layout);
        }
    }
    let layout = match best {
        Some(layout) => layout,
        None => {
            let layout = Layout::new(start, SINGLE_COLUMN)?.ok_or_else(|| no_rows(lines))?;
            layout.check_single_column(lines)?;
            layout
        }
    };
    layout.header.check_names(lines)?;
    layout.check_titles(lines)?;
    Ok(layout.header)
}

/// A record that is neither blank nor a comment, in cells.
struct Split {
    line: Line,
    cells: Vec<String>,
    is_after_blank: bool,
}

impl Split {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// The number of cells up to the last that is filled.
    fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    /// The number of cells that could be headings. That of row names is empty.
    fn words(&self) -> usize {
        let has_row_names = matches!(&self.cells[..], [first, second, ..] if first.is_empty() && !second.is_empty());
        let words = self.cells.iter().filter(|cell| Spelling::of(cell) == Spelling::Word);
        words.count() + usize::from(has_row_names)
    }

    /// Whether it is as full as `other`, and has nothing but words.
    fn could_replace(&self, other: &Self) -> bool {
        self.filled() >= other.filled() && self.words() >= other.words()
    }
}

/// The start of a file as one separator splits it.
struct Layout {
    titles: Vec<Split>,
    names: Split,
    header: Header,
    /// At least one.
    rows: Vec<Split>,
}

impl Layout {
    /// `None` if no header has a row below it.
    fn new(start: &[Line], separator: char) -> Result<Option<Self>> {
        let mut titles = split_records(start, separator)?;
        let Some(index) = header_index(&titles, separator) else { return Ok(None) };
        let rows = titles.split_off(index + 1);
        let names = titles.remove(index);
        let Some(first) = rows.first() else { return Ok(None) };
        let header = Header::new(
            (&names.line, names.cells.clone()),
            (&first.line.text, &first.cells),
            separator,
        );
        Ok(Some(Self { titles, names, header, rows }))
    }

    fn fitting_rows(&self) -> usize {
        let fits = |row: &&Split| {
            row.extent() <= self.header.headings.len()
                && self.header.first_missing(row.cells.len()).is_none()
        };
        self.rows.iter().filter(fits).count()
    }

    /// A title that a wrong separator splits like the rows gains one row, and the true header then
    /// fails to fit. So a row that does not fit counts double.
    fn score(&self) -> isize {
        let fitting = self.fitting_rows() as isize;
        fitting - 2 * (self.rows.len() as isize - fitting)
    }

    /// Whether the rows differ from the header in kind, so that it cannot be one of them.
    fn has_values(&self) -> bool {
        let is_value =
            |cell: &String| matches!(Spelling::of(cell), Spelling::Number(_) | Spelling::Truth(_));
        let is_valued = |row: &Split| row.cells.iter().any(is_value);
        !is_valued(&self.names) && self.rows.iter().any(is_valued)
    }

    /// Whether the separator gives a table of several columns.
    fn has_columns(&self) -> bool {
        let is_split = self.header.headings.len() > 1;
        let fits = self.fitting_rows() > 0;
        if self.header.separator == ' ' {
            // Labels hold spaces too.
            let is_quoted = self.names.line.text.starts_with('"');
            let is_numeric = is_mostly_numbers(self.names.cells.iter(), ' ');
            return is_split && fits && (self.has_values() || is_quoted || is_numeric);
        }
        is_split && (fits || self.titles.is_empty())
    }

    /// Refuses a single column whose rows may have several cells.
    fn check_single_column(&self, lines: &Lines) -> Result<()> {
        for Split { line, .. } in &self.rows {
            let text = line.text.trim();
            let has_separator = text.contains(|c| c != ' ' && SEPARATORS.contains(&c));
            if has_separator && !text.starts_with('"') && number(text).is_none() {
                let cause = format!(
                    "{} has a separator, but the header on line {} has one name; name each column, \
                     or put this cell in quotes",
                    shown(text),
                    self.header.line
                );
                return Err(lines.fault_at(Some(line.number), None, cause));
            }
        }
        Ok(())
    }

    /// Refuses a header if the line above or below it could as well be the header.
    fn check_titles(&self, lines: &Lines) -> Result<()> {
        let next = &self.rows[0];
        let rivals = match self.titles.last() {
            Some(title)
                if !self.names.is_after_blank
                    && (title.filled() >= self.names.filled() || !self.has_values()) =>
            {
                [title, &self.names]
            }
            _ if next.is_after_blank
                && next.could_replace(&self.names)
                && !self.has_values()
                && self.rows.get(1).is_some_and(|row| !row.is_after_blank) =>
            {
                [&self.names, next]
            }
            _ => return Ok(()),
        };
        let [upper, lower] = rivals.map(|record| record.line.number);
        let cause = format!(
            "this line or line {lower} could be the header; remove what stands above the names, \
             and put the rows right below them"
        );
        Err(lines.fault_at(Some(upper), None, cause))
    }
}

fn split_records(start: &[Line], separator: char) -> Result<Vec<Split>> {
    let mut splitter = Splitter::new(separator);
    let mut lines = start.iter().cloned();
    let mut records = Vec::new();
    let mut is_after_blank = false;
    while let Some(record) = next_record(&mut || Ok(lines.next()), separator)? {
        if record.is_blank() {
            is_after_blank = true;
        } else if !record.is_comment() {
            let cells = splitter.cells(&record.line.text).map(str::to_owned).collect();
            records.push(Split { line: record.line, cells, is_after_blank });
            is_after_blank = false;
        }
    }
    Ok(records)
}

/// The first record with the most words, of those above any row of numbers.
fn header_index(records: &[Split], separator: char) -> Option<usize> {
    // A title may have more words than there are columns, so those that fit the last rows go first.
    let mut widths = Vec::from_iter(records[records.len() / 2..].iter().map(|x| x.cells.len()));
    widths.sort_unstable();
    let width = *widths.get(widths.len() / 2)?;
    let rank = |record: &Split| (record.extent() <= width, record.words());

    let is_row = |record: &Split| is_mostly_numbers(record.cells.iter(), separator);
    let end = records.iter().position(is_row).unwrap_or(records.len());
    let mut best = 0;
    for index in 1..end {
        if rank(&records[index]) > rank(&records[best]) {
            best = index;
        }
    }
    // A title as wide as the header has a blank line under it, and the header has none.
    if let [title, header, row, ..] = &records[best..]
        && header.is_after_blank
        && header.could_replace(title)
        && !row.is_after_blank
        && row.cells.iter().any(|cell| matches!(Spelling::of(cell), Spelling::Number(_)))
    {
        best += 1;
    }
    Some(best)
}
