//! A line as cells, and a cell as a number.

use std::io::{Cursor, SeekFrom};

use csv::{Position, Reader, ReaderBuilder, StringRecord};

use super::lines::Lines;
use crate::Result;

/// In the order they are tried: a comma can also be a decimal mark, and a space mere padding.
pub const SEPARATORS: [char; 5] = ['\t', ';', '|', ',', ' '];

/// Splits one line at a time, so that a stray quote in a comment or a title stays in its line.
pub struct Splitter {
    reader: Reader<Cursor<Vec<u8>>>,
    record: StringRecord,
    separator: char,
    /// Whether each cell was in quotes. It is empty if none was.
    quoted: Vec<bool>,
}

impl Splitter {
    pub fn new(separator: char) -> Self {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(separator as u8).has_headers(false).flexible(true);
        Self {
            reader: builder.from_reader(Cursor::default()),
            record: StringRecord::new(),
            separator,
            quoted: Vec::new(),
        }
    }

    /// The cells of a line, trimmed. A run of spaces is one separator.
    pub fn cells(&mut self, line: &str) -> impl Iterator<Item = &str> {
        self.cells_and_quotes(line).map(|(cell, _)| cell)
    }

    /// The same, each with whether it was in quotes.
    pub fn cells_and_quotes(&mut self, line: &str) -> impl Iterator<Item = (&str, bool)> {
        self.quoted.clear();
        let needs_unpadding = self.separator == ' ' || line.contains('"');
        let unpadded = needs_unpadding.then(|| self.unpad(line));
        unpadded.as_deref().unwrap_or(line).as_bytes().clone_into(self.reader.get_mut().get_mut());
        let rewound = self.reader.seek_raw(SeekFrom::Start(0), Position::new());
        rewound
            .and_then(|()| self.reader.read_record(&mut self.record))
            .expect("it reads text in memory");
        let quoted = self.quoted.iter().copied().chain(std::iter::repeat(false));
        self.record.iter().map(str::trim).zip(quoted)
    }

    /// The line without the white space before each cell, which would hide a quote from `csv`.
    /// Notes which cells are quoted.
    fn unpad(&mut self, line: &str) -> String {
        let mut kept = String::with_capacity(line.len());
        let mut state = Quoting::BeforeCell;
        for c in line.trim_end_matches(' ').chars() {
            if state == Quoting::BeforeCell {
                if c.is_whitespace() && (c != self.separator || c == ' ') {
                    continue;
                }
                self.quoted.push(c == '"');
            }
            state = state.next(c, self.separator);
            kept.push(c);
        }
        kept
    }
}

/// Where a place in a line stands with regard to quotes.
#[derive(Clone, Copy, PartialEq)]
pub enum Quoting {
    BeforeCell,
    /// In a cell without quotes, where a quote is a character like any other, as in `12" pipe`.
    Bare,
    Open,
    /// Just after a quote that closes the cell, unless another follows.
    Closed,
    /// In the white space after a quoted cell.
    AfterCell,
    /// A cell went on after its closing quote.
    Stray,
}

impl Quoting {
    fn next(self, c: char, separator: char) -> Self {
        match self {
            Self::Stray => Self::Stray,
            Self::Open if c == '"' => Self::Closed,
            Self::Open => Self::Open,
            _ if c == separator => Self::BeforeCell,
            Self::Bare => Self::Bare,
            Self::BeforeCell | Self::Closed if c == '"' => Self::Open,
            Self::BeforeCell if c.is_whitespace() => Self::BeforeCell,
            Self::BeforeCell => Self::Bare,
            Self::Closed | Self::AfterCell if c.is_whitespace() => Self::AfterCell,
            Self::Closed | Self::AfterCell => Self::Stray,
        }
    }

    /// The state after some more text.
    pub fn after(self, text: &str, separator: char) -> Self {
        text.chars().fold(self, |state, c| state.next(c, separator))
    }

    /// The state at the end of a line, as far as it tells whether the quotes are in order.
    pub fn of(line: &str, separator: char) -> Self {
        if line.contains('"') { Self::BeforeCell.after(line, separator) } else { Self::Bare }
    }

    /// Refuses a line that ends in this state if a quote is left open, or is closed in the middle
    /// of a cell. `csv` accepts both, and would read `"3"4` as 34.
    pub fn check(self, line: usize, lines: &Lines) -> Result<()> {
        if matches!(self, Self::Open | Self::Stray) {
            let cause = "a quote is not closed, or is closed within a cell; quote whole cells, and \
                         double any quote in them";
            return Err(lines.fault_at(Some(line), None, cause));
        }
        Ok(())
    }
}

/// Whether a name has a bracket that is not closed.
pub fn is_open(name: &str) -> bool {
    name.rfind('[') > name.rfind(']')
}

/// The cells of a line that may hold names. Many programs write `m[0,1]` without quotes.
pub fn split(line: &str, separator: char) -> Vec<String> {
    let (mut cells, has_quotes) = (Vec::<String>::new(), line.contains('"'));
    let is_quoted =
        |cell: &str| has_quotes && line.contains(&format!("\"{}\"", cell.replace('"', "\"\"")));
    let mut is_unfinished = false;
    for cell in Splitter::new(separator).cells(line) {
        match cells.last_mut().filter(|_| is_unfinished) {
            Some(last) => last.extend([separator].into_iter().chain(cell.chars())),
            None => cells.push(cell.to_owned()),
        }
        is_unfinished = if is_unfinished {
            !cell.contains(']') || is_open(cell)
        } else {
            is_open(cell) && !is_quoted(cell)
        };
    }
    cells
}

/// A cell, shortened and quoted for a message.
pub fn shown(cell: &str) -> String {
    const LENGTH: usize = 40;
    let start: String = cell.chars().take(LENGTH).collect();
    let more = if start.len() < cell.len() { "..." } else { "" };
    format!("`{}{more}`", start.replace(char::is_control, "?"))
}

/// A number with either decimal mark. R's `NA` is NaN.
pub fn number(text: &str) -> Option<f64> {
    text.parse().ok().or_else(|| match text {
        "NA" => Some(f64::NAN),
        _ => text.replace(',', ".").replace('−', "-").parse().ok(),
    })
}

pub fn is_blank(line: &str) -> bool {
    line.chars().all(|c| c.is_whitespace() || c == '"' || SEPARATORS.contains(&c))
}

/// Whether a cell is one of a spreadsheet's errors, like `#N/A`.
pub fn is_error(cell: &str) -> bool {
    cell.strip_prefix('#').is_some_and(|word| {
        matches!(word, "N/A" | "N/D" | "NV")
            || word.ends_with(['!', '?']) && !word.contains(char::is_lowercase)
    })
}

/// The text of a comment. A row that starts with a spreadsheet's error is none.
pub fn comment(line: &str) -> Option<&str> {
    let line = line.trim_start().trim_start_matches('"');
    let word = line.split(SEPARATORS).next().unwrap_or_default().trim_end_matches('"');
    Some(line.strip_prefix('#')?.trim()).filter(|_| !is_error(word))
}

/// Finds out whether a file's points or commas are decimal marks, as `1,234` alone cannot say.
pub struct DecimalMark {
    /// The mark that goes with the file's separator.
    usual: char,
    seen: Option<char>,
    /// The line, column and text of the first number with the other mark, for as long as all
    /// such numbers could be grouped in thousands.
    doubt: Option<(usize, usize, String)>,
}

impl DecimalMark {
    pub fn new(separator: char) -> Self {
        Self { usual: if separator == ';' { ',' } else { '.' }, seen: None, doubt: None }
    }

    /// Records the decimal mark of a number in this line and column, and refuses it if earlier
    /// ones had the other mark.
    pub fn record(&mut self, text: &str, line: usize, column: usize, lines: &Lines) -> Result<()> {
        if self.agrees(text, line, column) {
            return Ok(());
        }
        self.check(lines)?;
        let cause = format!(
            "{} and other numbers differ in their use of points and commas; use one decimal mark \
             and no thousands marks",
            shown(text)
        );
        Err(lines.fault_at(Some(line), Some(column), cause))
    }

    /// Refuses the numbers so far if their marks could all separate thousands.
    pub fn check(&self, lines: &Lines) -> Result<()> {
        let Some((line, column, text)) = &self.doubt else { return Ok(()) };
        let cause = format!(
            "{} could be a fraction or thousands; save the file with commas between cells, \
             decimal points and no thousands marks",
            shown(text)
        );
        Err(lines.fault_at(Some(*line), Some(*column), cause))
    }

    fn agrees(&mut self, text: &str, line: usize, column: usize) -> bool {
        let Some(offset) = text.bytes().position(|byte| matches!(byte, b'.' | b',')) else {
            return true;
        };
        let mark = char::from(text.as_bytes()[offset]);
        if self.seen.is_some_and(|seen| seen != mark) {
            return false;
        }
        if self.seen.is_none() && mark != self.usual {
            self.doubt = Some((line, column, text.to_owned()));
        }
        if self.doubt.is_some() {
            let (whole, rest) =
                (text[..offset].trim_start_matches(['-', '−', '+']), &text[offset + 1..]);
            let may_group = matches!(whole.as_bytes(), [b'1'..=b'9', ..] if whole.len() <= 3)
                && rest.len() == 3
                && rest.bytes().all(|byte| byte.is_ascii_digit());
            self.doubt.take_if(|_| !may_group);
        }
        self.seen = Some(mark);
        true
    }
}
