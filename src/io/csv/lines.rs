//! The lines of a text file, whatever ends them, and errors that point at one.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use crate::memory::require_room;
use crate::{Error, Result};

/// The largest file and line that a reader takes.
#[derive(Clone, Copy)]
pub struct SizeLimits {
    pub file_bytes: u64,
    pub line_bytes: usize,
    /// How to stay within them, and within memory.
    pub remedy: &'static str,
}

pub struct Lines<'a> {
    path: &'a Path,
    limits: SizeLimits,
    reader: BufReader<File>,
    bytes_read: u64,
    /// Line ends that have been read, and whose empty lines are still to come.
    empty_lines: usize,
    /// The last line read, without its end.
    pub text: String,
    /// Its number, from 1.
    pub number: usize,
}

impl<'a> Lines<'a> {
    pub fn open(path: &'a Path, limits: SizeLimits) -> Result<Self> {
        let failed = |error| Error::io("read", path, error);
        let file = File::open(path).map_err(failed)?;
        let size = file.metadata().map_err(failed)?.len();
        let reader = BufReader::with_capacity(1 << 16, file);
        let lines = Self {
            path,
            limits,
            reader,
            bytes_read: 0,
            empty_lines: 0,
            text: String::new(),
            number: 0,
        };
        lines.check_size(size, 0)?;
        // Numbers take about as many bytes in memory as in their text, while their columns grow.
        require_room(size as usize / size_of::<f64>(), path.display(), limits.remedy)?;
        Ok(lines)
    }

    /// Reads the next line, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        let mut bytes = std::mem::take(&mut self.text).into_bytes();
        bytes.clear();
        if self.empty_lines > 0 {
            self.empty_lines -= 1;
        } else if self.read_text(&mut bytes)? {
            self.read_line_end()?;
        } else if bytes.is_empty() {
            return Ok(false);
        }
        self.number += 1;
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

    /// Reads up to the next CR or LF. False if the file ends first.
    fn read_text(&mut self, bytes: &mut Vec<u8>) -> Result<bool> {
        loop {
            let buffer = self.buffer()?;
            let end = buffer.iter().position(|byte| matches!(byte, b'\r' | b'\n'));
            let length = end.unwrap_or(buffer.len());
            bytes.extend_from_slice(&buffer[..length]);
            self.consume(length, bytes.len())?;
            if end.is_some() || length == 0 {
                return Ok(end.is_some());
            }
        }
    }

    /// Text mode on Windows turns CRLF into CR CR LF, which is still one line end. Without an LF,
    /// each CR is one.
    fn read_line_end(&mut self) -> Result<()> {
        let mut returns = 0_usize;
        while self.buffer()?.first() == Some(&b'\r') {
            self.consume(1, 0)?;
            returns += 1;
        }
        if self.buffer()?.first() == Some(&b'\n') {
            return self.consume(1, 0);
        }
        self.empty_lines = returns.saturating_sub(1);
        Ok(())
    }

    fn buffer(&mut self) -> Result<&[u8]> {
        self.reader.fill_buf().map_err(|error| Error::io("read", self.path, error))
    }

    fn consume(&mut self, bytes: usize, line_length: usize) -> Result<()> {
        self.reader.consume(bytes);
        self.bytes_read += bytes as u64;
        self.check_size(self.bytes_read, line_length)
    }

    fn check_size(&self, file: u64, line: usize) -> Result<()> {
        let SizeLimits { file_bytes, line_bytes, remedy } = self.limits;
        if file <= file_bytes && line <= line_bytes {
            return Ok(());
        }
        let (file, line) = (file_bytes >> 30, line_bytes >> 20);
        let cause =
            format!("the limit is {file} GiB for a file and {line} MiB for a line; {remedy}");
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
