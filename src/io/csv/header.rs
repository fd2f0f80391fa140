//! Finds the header among the lines above the numbers, and the separator.

use super::cells::{SEPARATORS, is_error, number, shown, split};
use super::headings::Role;
use super::lines::Lines;
use crate::Result;

/// A line that is neither blank nor a comment.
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
        // A title can hold a date or a count, so between spaces every cell must be a number.
        let weight = if separator == ' ' { usize::MAX } else { 1 };
        let has_row_name = above.is_some_and(|above| {
            split(&above.text, separator).first().is_some_and(String::is_empty)
        });
        let (mut numbers, mut words) = (0, 0_usize);
        for cell in split(line, separator).iter().skip(usize::from(has_row_name)) {
            numbers += usize::from(number(cell).is_some());
            words += usize::from(number(cell).is_none() && !cell.is_empty());
        }
        numbers > words.saturating_mul(weight)
    })
}

impl Header {
    /// From the lines `above` the first row, at which `lines` stands.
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
        let mut headings = cells(&last.text);

        // A row of units, or a first row with a typo, must not be taken for the header.
        let is_value = |cell: &String| number(cell).is_some() || is_error(cell);
        let is_stray = headings.iter().any(is_value);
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
        if let Some(column) = headings.iter().position(is_value) {
            let cause =
                "this name is a number or an error value; put a line of names above the numbers";
            return Err(lines.fault_at(Some(last.number), Some(column), cause));
        }
        if last.text.matches('"').count() % 2 == 1 {
            let cause = "a quote is not closed; keep each name on one line, and double any quote";
            return Err(lines.fault_at(Some(last.number), None, cause));
        }

        let first_row = cells(row);
        let is_one_longer = first_row.len() == headings.len() + 1
            && first_row.last().is_some_and(|cell| !cell.is_empty());
        if is_one_longer && row.starts_with("\"1\"") {
            // R's `write.table` gives the row names no heading.
            headings.insert(0, String::new());
        } else if matches!(headings[0].as_str(), "Unnamed: 0" | "...1") {
            // What pandas and readr call row names that they have read back.
            headings[0].clear();
        }
        Ok(Self { line: last.number, separator, headings })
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
