//! The lines of a text file, whatever ends them, and errors that point at one.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use crate::{Error, Result};

const MOST_FILE_BYTES: u64 = 16 << 30;
const MOST_LINE_BYTES: usize = 256 << 20;

pub struct Lines<'a> {
    path: &'a Path,
    reader: BufReader<File>,
    bytes_read: u64,
    /// The last line read, without its end.
    pub text: String,
    /// Its number, from 1.
    pub number: usize,
    /// The byte that ended it; `None` if the file did.
    end: Option<u8>,
}

impl<'a> Lines<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        let failed = |error| Error::io("read", path, error);
        let file = File::open(path).map_err(failed)?;
        let size = file.metadata().map_err(failed)?.len();
        let reader = BufReader::with_capacity(1 << 16, file);
        let lines = Self { path, reader, bytes_read: 0, text: String::new(), number: 0, end: None };
        lines.check_size(size, 0)?;
        Ok(lines)
    }

    /// Reads the next line, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        let mut bytes = std::mem::take(&mut self.text).into_bytes();
        bytes.clear();
        let mut follows_return = self.end == Some(b'\r');
        let mut follows_feed = false;
        let end = loop {
            let buffer = self.reader.fill_buf().map_err(|e| Error::io("read", self.path, e))?;
            let Some(&first) = buffer.first() else { break None };
            let start = usize::from(std::mem::take(&mut follows_return) && first == b'\n');
            follows_feed |= start == 1;
            let rest = &buffer[start..];
            let length = rest.iter().position(|&byte| byte == b'\n' || byte == b'\r');
            bytes.extend_from_slice(&rest[..length.unwrap_or(rest.len())]);
            let end = length.map(|length| rest[length]);
            let used = length.map_or(buffer.len(), |length| start + length + 1);
            self.reader.consume(used);
            self.bytes_read += used as u64;
            self.check_size(self.bytes_read, bytes.len())?;
            if end.is_some() {
                break end;
            }
        };
        if end.is_none() && bytes.is_empty() {
            return Ok(false);
        }
        // Text mode on Windows turns CRLF into CR CR LF, which is still one line end.
        if bytes.is_empty() && [self.end, end] == [Some(b'\r'); 2] && !follows_feed {
            let buffer = self.reader.fill_buf().map_err(|e| Error::io("read", self.path, e))?;
            if buffer.starts_with(b"\n") {
                return self.advance();
            }
        }
        (self.number, self.end) = (self.number + 1, end);
        self.text = match String::from_utf8(bytes) {
            Ok(text) => text,
            Err(error) if error.as_bytes().starts_with(b"#") => {
                String::from_utf8_lossy(error.as_bytes()).into_owned()
            }
            Err(_) => return Err(self.fault(None, "this is not UTF-8 text; save it as UTF-8 CSV")),
        };
        if self.text.starts_with('\u{feff}') {
            self.text.remove(0);
        }
        Ok(true)
    }

    fn check_size(&self, file: u64, line: usize) -> Result<()> {
        if file <= MOST_FILE_BYTES && line <= MOST_LINE_BYTES {
            return Ok(());
        }
        let (file, line) = (MOST_FILE_BYTES >> 30, MOST_LINE_BYTES >> 20);
        let cause = format!(
            "the limit is {file} GiB for a file and {line} MiB for a line; keep fewer draws or \
             quantities in it"
        );
        Err(self.fault_at(None, None, cause))
    }

    /// An error in the last line read, and in the column at this index.
    pub fn fault(&self, column: Option<usize>, cause: impl Into<String>) -> Error {
        self.fault_at(Some(self.number), column, cause)
    }

    pub fn fault_at(
        &self,
        line: Option<usize>,
        column: Option<usize>,
        cause: impl Into<String>,
    ) -> Error {
        let column = column.map(|index| index + 1);
        Error::InvalidTable { path: self.path.to_owned(), line, column, cause: cause.into() }
    }
}
