//! Lines joined where a quoted cell holds a line break.

use super::LIMITS;
use crate::Result;
use crate::io::csv::cells::{Quoting, is_blank};
use crate::io::csv::header::Line;

/// The text of a row, a header, a title or a comment.
pub struct Record {
    /// With the number of its first line.
    pub line: Line,
    /// The state at its end.
    pub quoting: Quoting,
}

impl Record {
    pub fn is_blank(&self) -> bool {
        is_blank(&self.line.text) && !matches!(self.quoting, Quoting::Open | Quoting::Stray)
    }

    /// A label or a name may start with `#`, so only `#` and a space start a comment.
    pub fn is_comment(&self) -> bool {
        let text = self.line.text.trim();
        text == "#" || text.starts_with("# ")
    }
}

/// The next record. A quote that is still open at the limit on a row's length ends it, as open.
pub fn next_record(
    next_line: &mut dyn FnMut() -> Result<Option<Line>>,
    separator: char,
) -> Result<Option<Record>> {
    let Some(line) = next_line()? else { return Ok(None) };
    let mut record = Record { quoting: Quoting::of(&line.text, separator), line };
    if record.is_comment() {
        return Ok(Some(record));
    }
    while record.quoting == Quoting::Open
        && record.line.text.len() <= LIMITS.line_bytes
        && let Some(more) = next_line()?
    {
        record.quoting = record.quoting.after(&more.text, separator);
        record.line.text.push('\n');
        record.line.text.push_str(&more.text);
    }
    Ok(Some(record))
}
