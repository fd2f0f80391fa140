//! The file that a [`Coding`] is saved in.
//!
//! It holds a fixed heading, the version as four bytes, the coding as postcard writes it, and the CRC-32 of all that.
//! Numbers are little-endian. The coding's types are the format: an enum may gain variants at its end, and any
//! other change needs a new version, with this one still read.

use std::io::{self, Read};
use std::path::Path;

use super::Coding;
use crate::{Error, Result, atomic};

const HEADING: &[u8] = b"ergodic coding\n";
const VERSION: u32 = 1;

impl Coding {
    /// Writes it to a file. That holds the levels of factors and some statistics of the columns, and no rows.
    /// If the write fails, an old file stays whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        atomic::write(path.as_ref(), |out| {
            let start = [HEADING, &VERSION.to_le_bytes()].concat();
            let bytes = postcard::to_extend(self, start).map_err(io::Error::other)?;
            out.write_all(&bytes)?;
            out.write_all(&crc32fast::hash(&bytes).to_le_bytes())
        })
    }

    /// Reads what [`save`](Self::save) has written, with this release or an earlier one.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let refuse = |fault: &str, remedy: &str| Error::invalid(path.display(), fault, remedy);
        let read = || {
            let mut file = std::fs::File::open(path)?;
            let mut bytes = Vec::new();
            file.by_ref().take(HEADING.len() as u64).read_to_end(&mut bytes)?;
            if bytes == HEADING {
                file.read_to_end(&mut bytes)?;
            }
            Ok(bytes)
        };
        let bytes = read().map_err(|error| Error::io("read", path, error))?;
        let Some(rest) = bytes.strip_prefix(HEADING) else {
            return Err(refuse("no saved coding", "give a file that `Coding::save` wrote"));
        };
        let damaged = || refuse("damaged", "save the coding again");
        let (version, rest) = rest.split_first_chunk().ok_or_else(damaged)?;
        let (body, checksum) = rest.split_last_chunk::<4>().ok_or_else(damaged)?;
        if u32::from_le_bytes(*version) > VERSION {
            return Err(refuse("from a later release", "open it with that"));
        }
        if crc32fast::hash(&bytes[..bytes.len() - checksum.len()]).to_le_bytes() != *checksum {
            return Err(damaged());
        }
        postcard::from_bytes(body).map_err(|_| damaged())
    }
}
