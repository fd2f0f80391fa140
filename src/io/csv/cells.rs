//! A line as cells, and a cell as a number.

/// In the order of trial: a comma can also be a decimal mark, and a space mere padding.
pub const SEPARATORS: [char; 5] = ['\t', ';', '|', ',', ' '];

/// The trimmed cells of a line, still in their quotes. A separator in quotes does not count, nor
/// one in brackets, since many programs write `m[0,1]` bare.
pub fn split(line: &str, separator: char) -> impl Iterator<Item = &str> {
    let (mut in_quotes, mut in_brackets) = (false, false);
    let cells = line.split(move |character| {
        match character {
            '"' => in_quotes = !in_quotes,
            '[' | ']' if !in_quotes => in_brackets = character == '[',
            _ => {}
        }
        character == separator && !in_quotes && !in_brackets
    });
    // A run of spaces is one separator.
    cells.map(str::trim).filter(move |cell| separator != ' ' || !cell.is_empty())
}

/// A cell without its quotes.
pub fn content(cell: &str) -> &str {
    cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"')).map_or(cell, str::trim)
}

/// The start of a cell, fit for a message.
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

    /// Takes note of a number. False if earlier ones had the other mark.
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
