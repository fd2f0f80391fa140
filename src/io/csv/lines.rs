//! The lines of a text file, whatever ends them, and errors that point at one.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use crate::memory::require_room;
use crate::{Error, Result};

const MOST_FILE_BYTES: u64 = 16 << 30;
const MOST_LINE_BYTES: usize = 256 << 20;

pub struct Lines<'a> {
    path: &'a Path,
    reader: BufReader<File>,
    bytes_read: u64,
    /// The bytes up to the next LF, and how many have been read. A bare CR ends a line within them.
    chunk: (Vec<u8>, usize),
    /// The last line read, without its end.
    pub text: String,
    /// Its number, from 1.
    pub number: usize,
}

impl<'a> Lines<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        let failed = |error| Error::io("read", path, error);
        let file = File::open(path).map_err(failed)?;
        let size = file.metadata().map_err(failed)?.len();
        let reader = BufReader::with_capacity(1 << 16, file);
        let lines = Self {
            path,
            reader,
            bytes_read: 0,
            chunk: (Vec::new(), 1),
            text: String::new(),
            number: 0,
        };
        lines.check_size(size, 0)?;
        // Draws take about as many bytes in memory as in their text, while their columns grow.
        require_room(size as usize / size_of::<f64>(), path.display(), "thin the file")?;
        Ok(lines)
    }

    /// Reads the next line, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        if self.chunk.1 > self.chunk.0.len() {
            let (bytes, mut rest) =
                (&mut self.chunk.0, self.reader.by_ref().take(MOST_LINE_BYTES as u64 + 1));
            bytes.clear();
            let length =
                rest.read_until(b'\n', bytes).map_err(|e| Error::io("read", self.path, e))?;
            // Text mode on Windows turns CRLF into CR CR LF, which is still one line end.
            while bytes.pop_if(|byte| b"\r\n".contains(byte)).is_some() {}
            (self.chunk.1, self.bytes_read) = (0, self.bytes_read + length as u64);
            self.check_size(self.bytes_read, length)?;
            if length == 0 {
                return Ok(false);
            }
        }
        let bytes = self.chunk.0[self.chunk.1..]
            .split(|&byte| byte == b'\r')
            .next()
            .unwrap_or_default()
            .to_vec();
        (self.chunk.1, self.number) = (self.chunk.1 + bytes.len() + 1, self.number + 1);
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
