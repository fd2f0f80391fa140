//! A line as cells, and a cell as a number.

use std::io::{Cursor, SeekFrom};

use csv::{Position, Reader, ReaderBuilder, StringRecord};

/// In the order they are tried: a comma can also be a decimal mark, and a space mere padding.
pub const SEPARATORS: [char; 5] = ['\t', ';', '|', ',', ' '];

/// Splits one line at a time, so that a stray quote in a comment or a title stays in its line.
pub struct Splitter {
    reader: Reader<Cursor<Vec<u8>>>,
    record: StringRecord,
    separator: char,
}

impl Splitter {
    pub fn new(separator: char) -> Self {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(separator as u8).has_headers(false).flexible(true);
        Self {
            reader: builder.from_reader(Cursor::default()),
            record: StringRecord::new(),
            separator,
        }
    }

    /// The cells of a line, trimmed. A run of spaces is one separator.
    pub fn cells(&mut self, line: &str) -> impl Iterator<Item = &str> {
        let needs_unpadding = self.separator == ' ' || line.contains('"');
        let unpadded = needs_unpadding.then(|| unpadded(line, self.separator));
        unpadded.as_deref().unwrap_or(line).as_bytes().clone_into(self.reader.get_mut().get_mut());
        let rewound = self.reader.seek_raw(SeekFrom::Start(0), Position::new());
        rewound
            .and_then(|()| self.reader.read_record(&mut self.record))
            .expect("it reads text in memory");
        self.record.iter().map(str::trim)
    }
}

/// The line without the white space before each cell, which would hide a quote from `csv`.
fn unpadded(line: &str, separator: char) -> String {
    let (mut in_quotes, mut at_start) = (false, true);
    let is_kept = |&c: &char| {
        if at_start && c.is_whitespace() && (c != separator || c == ' ') {
            return false;
        }
        in_quotes ^= c == '"';
        at_start = c == separator && !in_quotes;
        true
    };
    line.trim_end_matches(' ').chars().filter(is_kept).collect()
}

/// Whether a quote is left open, or is closed in the middle of a cell. `csv` accepts both, and
/// would read `"3"4` as 34.
pub fn has_stray_quote(line: &str, separator: char) -> bool {
    let continues_cell = |rest: &str| !rest.split(separator).next().unwrap_or("").trim().is_empty();
    line.contains('"')
        && (line.matches('"').count() % 2 == 1
            || line.split('"').skip(2).step_by(2).any(continues_cell))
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
    pub doubt: Option<(usize, usize, String)>,
}

impl DecimalMark {
    pub fn new(separator: char) -> Self {
        Self { usual: if separator == ';' { ',' } else { '.' }, seen: None, doubt: None }
    }

    /// Records a number's decimal mark. False if earlier ones had the other mark.
    pub fn agrees(&mut self, text: &str, line: usize, column: usize) -> bool {
        let Some(offset) = text.bytes().position(|byte| matches!(byte, b'.' | b',')) else {
            return true;
        };
        let mark = char::from(text.as_bytes()[offset]);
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
        *self.seen.get_or_insert(mark) == mark
    }
}
