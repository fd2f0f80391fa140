//! Decides whether the cells of a column are numbers, truths or text.

use std::collections::HashSet;

use super::spelling::{GAPS, Spelling, doubt_about, is_measurement};
use crate::io::csv::cells::{is_error, shown};
use crate::table::Column;

const TOTALS: [&str; 6] = ["total", "totals", "grand total", "sum", "mean", "average"];

/// The cells of a column as they were written, end to end.
#[derive(Clone, Default)]
pub struct Cells {
    text: String,
    ends: Vec<usize>,
    quoted: Vec<bool>,
}

/// Why a column cannot be read without a guess.
pub struct Doubt {
    pub row: usize,
    /// The cell, as a message shows it.
    pub cell: String,
    /// What is wrong with it, and the remedy if it is no label.
    pub cause: String,
}

impl Cells {
    pub fn push(&mut self, cell: &str, is_quoted: bool) {
        self.text.push_str(cell);
        self.ends.push(self.text.len());
        self.quoted.push(is_quoted);
    }

    fn get(&self, row: usize) -> &str {
        let start = if row == 0 { 0 } else { self.ends[row - 1] };
        &self.text[start..self.ends[row]]
    }

    /// Each cell after its row.
    fn rows(&self) -> impl Iterator<Item = (usize, &str)> {
        (0..self.ends.len()).map(|row| (row, self.get(row)))
    }

    /// The number of cells that are not gaps.
    pub fn filled(&self) -> usize {
        self.rows().filter(|(_, cell)| !GAPS.contains(cell)).count()
    }

    pub fn are_all_quoted(&self) -> bool {
        self.rows().all(|(row, cell)| self.quoted[row] || cell.is_empty())
    }

    pub fn are_row_numbers(&self) -> bool {
        self.text.bytes().all(|byte| byte.is_ascii_digit())
    }

    /// The memory that the column takes as text, which is its largest form, in numbers.
    pub fn room_as_text(&self) -> usize {
        7 * self.ends.len() + self.text.len() / size_of::<f64>()
    }

    /// The cells of a column of numbers that could have a decimal mark, each after its row.
    pub fn numbers_as_written(&self) -> impl Iterator<Item = (usize, &str)> {
        self.rows().filter(|&(_, cell)| cell != ".")
    }

    pub fn doubt(&self, row: usize, cause: impl Into<String>) -> Doubt {
        Doubt { row, cell: shown(self.get(row)), cause: cause.into() }
    }

    /// The doubt about a first column whose last cell, and no other, is a word such as `Total`.
    pub fn row_of_totals(&self) -> Option<Doubt> {
        let (row, _) = self.rows().find(|(_, cell)| {
            let word = cell.trim_end_matches(':');
            TOTALS.iter().any(|total| total.eq_ignore_ascii_case(word))
        })?;
        let cause = "seems to start a row of totals; remove that row";
        (row + 1 == self.ends.len()).then(|| self.doubt(row, cause))
    }

    /// The column as the kind that its cells show. Quotes tell nothing in a file that `is_all_quoted`.
    pub fn read(&self, is_all_quoted: bool) -> Result<Column, Doubt> {
        let spellings = Vec::from_iter(self.rows().map(|(_, cell)| Spelling::of(cell)));
        let is_value = |spelling: &Spelling| !matches!(spelling, Spelling::Gap | Spelling::Word);
        let Some(first) = spellings.iter().position(is_value) else {
            if self.filled() == 0 {
                return Ok(Column::Numbers(vec![f64::NAN; spellings.len()]));
            }
            return self.labels(is_all_quoted);
        };
        if self.are_mostly_names(&spellings) {
            return self.labels(is_all_quoted);
        }
        if matches!(spellings[first], Spelling::Truth(_)) {
            return self.truths(&spellings, first);
        }
        self.numbers(&spellings, first)
    }

    /// Whether words that start with a letter outnumber the values, both as cells and as distinct
    /// ones. A few such words that stand for gaps or for "below the limit" never do.
    fn are_mostly_names(&self, spellings: &[Spelling]) -> bool {
        let mut names = Vec::new();
        let mut values = Vec::new();
        for (row, cell) in self.rows() {
            match spellings[row] {
                Spelling::Word if cell.starts_with(char::is_alphabetic) => names.push(cell),
                Spelling::Word | Spelling::Gap => {}
                _ => values.push(cell),
            }
        }
        let distinct = |cells: &[&str]| HashSet::<&&str>::from_iter(cells).len();
        names.len() > values.len() && distinct(&names) > distinct(&values)
    }

    fn truths(&self, spellings: &[Spelling], first: usize) -> Result<Column, Doubt> {
        let truth = |(row, spelling): (usize, &Spelling)| match spelling {
            Spelling::Truth(truth) => Ok(Some(*truth)),
            Spelling::Gap => Ok(None),
            _ => {
                let other = shown(self.get(first));
                let cause =
                    format!("is not TRUE or FALSE, but {other} is; correct or empty the cell");
                Err(self.doubt(row, cause))
            }
        };
        spellings.iter().enumerate().map(truth).collect::<Result<_, _>>().map(Column::Truths)
    }

    fn numbers(&self, spellings: &[Spelling], first: usize) -> Result<Column, Doubt> {
        let has_measurements = self.numbers_as_written().any(|(_, cell)| is_measurement(cell));
        let mut numbers = Vec::with_capacity(spellings.len());
        for (row, cell) in self.rows() {
            numbers.push(match spellings[row] {
                Spelling::Gap => f64::NAN,
                Spelling::Number(value) => match doubt_about(cell, value, has_measurements) {
                    Some(cause) => return Err(self.doubt(row, cause)),
                    None => value,
                },
                Spelling::Formatted => {
                    let cause = "is not a plain number; write it without units or thousands marks";
                    return Err(self.doubt(row, cause));
                }
                Spelling::Truth(_) | Spelling::Word => {
                    let other = shown(self.get(first));
                    let mut cause =
                        format!("is not a number, but {other} is; correct or empty the cell");
                    if row == 0 {
                        cause.push_str(", remove a row of units, leave a blank line under a title");
                    }
                    return Err(self.doubt(row, cause));
                }
            });
        }
        Ok(Column::Numbers(numbers))
    }

    /// The column as text, unless a cell could be either a label or a gap.
    fn labels(&self, is_all_quoted: bool) -> Result<Column, Doubt> {
        let has_codes = self.are_bare_codes();
        for (row, cell) in self.rows().filter(|(_, cell)| !cell.is_empty()) {
            if !GAPS.contains(&cell) {
                if is_error(cell) {
                    return Err(self.doubt(row, "is a spreadsheet's error; correct or empty it"));
                }
            } else if is_all_quoted || has_codes && cell == "NA" && !self.quoted[row] {
                return Err(self.doubt(row, "could be a label or a gap; empty the cell for a gap"));
            }
        }
        Ok(self.text())
    }

    /// Whether the labels are unquoted codes of two capitals, such as those of countries, so that
    /// `NA` may be one.
    fn are_bare_codes(&self) -> bool {
        let is_code = |cell: &str| matches!(cell.as_bytes(), [b'A'..=b'Z', b'A'..=b'Z']);
        let mut labels = self.rows().filter(|(_, cell)| !GAPS.contains(cell)).peekable();
        labels.peek().is_some() && labels.all(|(row, cell)| is_code(cell) && !self.quoted[row])
    }

    /// The column as text. A word for a gap is a label if it is quoted, as R writes it, or could be a code.
    pub fn text(&self) -> Column {
        let has_codes = self.are_bare_codes();
        let label = |(row, cell): (usize, &str)| {
            let is_label = !GAPS.contains(&cell)
                || self.quoted[row] && !cell.is_empty()
                || has_codes && cell == "NA";
            is_label.then(|| cell.to_owned())
        };
        Column::Text(self.rows().map(label).collect())
    }
}
