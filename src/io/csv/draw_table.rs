//! A table of numbers under a header, read row by row from a file as people save it.

use std::path::Path;

use super::cells::{DecimalMark, Quoting, Splitter, comment, is_blank, number, shown};
use super::header::{Header, Line, is_row};
use super::lines::{Lines, SizeLimits};
use crate::{Error, Result};

const MOST_TITLE_LINES: usize = 1000;
const LIMITS: SizeLimits = SizeLimits {
    file_bytes: 16 << 30,
    line_bytes: 256 << 20,
    remedy: "keep fewer draws or quantities in it",
};

pub struct DrawTable<'a> {
    pub lines: Lines<'a>,
    pub header: Header,
    /// The comments read so far, each with the number of rows above it.
    pub comments: Vec<(usize, String)>,
    pub rows: usize,
}

impl<'a> DrawTable<'a> {
    /// Reads as far as the first row.
    pub fn open(path: &'a Path) -> Result<Self> {
        let (mut lines, mut comments, mut above) =
            (Lines::open(path, LIMITS)?, Vec::new(), Vec::new());
        while above.len() <= MOST_TITLE_LINES {
            let mut skipped = Vec::new();
            let keep = |line, _: &Lines| {
                skipped.push(line);
                Ok(())
            };
            if !next_line(&mut lines, &mut comments, 0, keep)? {
                break;
            }
            if is_row(&lines.text, above.last()) {
                let header = Header::find(&above, &lines)?;
                skipped.iter().try_for_each(|line| header.check_skipped(line, &lines))?;
                return Ok(Self { lines, header, comments, rows: 0 });
            }
            above.push(Line { number: lines.number, text: lines.text.clone() });
        }
        // No line is a row of numbers, so report why the second line is not one.
        if let [header, row, ..] = &mut above[..] {
            (lines.number, lines.text) = (row.number, std::mem::take(&mut row.text));
            let header = Header::find(std::slice::from_ref(header), &lines)?;
            let table = Self { lines, header, comments, rows: 0 };
            let separator = table.header.separator;
            table.parse(
                &mut Splitter::new(separator),
                &mut Vec::new(),
                &mut DecimalMark::new(separator),
            )?;
            lines = table.lines;
        }
        Err(lines.fault_at(None, None, "there are no draws; give a line of names, then numbers"))
    }

    /// Hands each row to `take`, with a value for each heading.
    pub fn read(&mut self, mut take: impl FnMut(&[f64], &Self) -> Result<()>) -> Result<()> {
        let (mut values, mut mark) = (Vec::new(), DecimalMark::new(self.header.separator));
        let (mut has_row_numbers, mut previous) = (false, f64::NAN);
        let mut splitter = Splitter::new(self.header.separator);
        let has_counters = self.header.counters().next().is_some();
        loop {
            self.parse(&mut splitter, &mut values, &mut mark)?;
            if self.header.headings[0].is_empty() {
                // A row of totals or means under the draws has a name in place of a row number.
                has_row_numbers |= self.rows == 0 && !values[0].is_nan();
                if has_row_numbers && values[0].fract() != 0.0 {
                    let cause = "this is no row number; remove the row, or give the column a name";
                    return Err(self.lines.fault(Some(0), cause));
                }
                if has_row_numbers && !has_counters && values[0] <= previous {
                    let cause = "the row numbers go back here, as if chains were stacked; tell \
                                 them apart by a column named `chain`";
                    return Err(self.lines.fault(Some(0), cause));
                }
                previous = values[0];
            }
            take(&values, self)?;
            self.rows += 1;
            let check = |line, lines: &Lines| self.header.check_skipped(&line, lines);
            if !next_line(&mut self.lines, &mut self.comments, self.rows, check)? {
                break;
            }
        }
        mark.check(&self.lines)
    }

    fn parse(
        &self,
        splitter: &mut Splitter,
        values: &mut Vec<f64>,
        mark: &mut DecimalMark,
    ) -> Result<()> {
        let Header { headings, separator, .. } = &self.header;
        let line = self.lines.number;
        values.clear();
        for (index, cell) in splitter.cells(&self.lines.text).enumerate() {
            let fault = |cause: String| Err(self.lines.fault(Some(index), cause));
            let heading = headings.get(index).map_or("", String::as_str);
            values.push(match number(cell) {
                name if heading.is_empty() && (index == 0 || cell.is_empty()) => {
                    name.unwrap_or(f64::NAN)
                }
                _ if heading.is_empty() => {
                    return Err(self.header.unnamed(cell, line, index, &self.lines));
                }
                Some(value) => {
                    mark.record(cell, line, index, &self.lines)?;
                    value
                }
                // That is how pandas writes a statistic that is NaN.
                None if cell.is_empty() && heading.ends_with("__") => f64::NAN,
                None if cell.is_empty() => {
                    let heading = shown(heading);
                    return fault(format!(
                        "{heading} is empty; give a number or NaN, or drop the row"
                    ));
                }
                None => {
                    return fault(format!(
                        "{} under {} is not a number; give plain numbers without units or thousands \
                         marks, or remove the column",
 shown(cell), shown(heading)
                    ));
                }
            });
        }
        Quoting::of(&self.lines.text, *separator).check(line, &self.lines)?;
        self.header.check_length(values.len(), line, &self.lines)
    }

    /// The names and indices of some columns, which must differ in name.
    pub fn distinct(&self, columns: Vec<(String, usize)>) -> Result<(Vec<String>, Vec<usize>)> {
        self.header.check_distinct(&columns, &self.lines)?;
        Ok(columns.into_iter().unzip())
    }

    pub fn header_fault(&self, column: Option<usize>, cause: impl Into<String>) -> Error {
        self.lines.fault_at(Some(self.header.line), column, cause)
    }
}

/// Moves to the next line that is neither blank nor a comment, if there is one. `skip` gets the
/// lines on the way that could be rows after all.
fn next_line(
    lines: &mut Lines,
    comments: &mut Vec<(usize, String)>,
    rows: usize,
    mut skip: impl FnMut(Line, &Lines) -> Result<()>,
) -> Result<bool> {
    while lines.advance()? {
        match comment(&lines.text) {
            Some(text) => comments.push((rows, text.to_owned())),
            None if is_blank(&lines.text) => {}
            None => return Ok(true),
        }
        if lines.text.contains(['#', '"']) {
            skip(Line { number: lines.number, text: lines.text.clone() }, lines)?;
        }
    }
    Ok(false)
}
