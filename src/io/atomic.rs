//! Writes that replace the old file whole, or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// A new file or folder beside the one it is to replace. Dropping it removes what is left of it.
pub struct Staged {
    pub temporary: PathBuf,
    pub target: PathBuf,
}

impl Staged {
    /// Chooses a name and creates nothing.
    pub fn beside(path: &Path) -> Self {
        // A link must go on pointing at the file, so it is the file that is replaced.
        let target = path.canonicalize().unwrap_or_else(|_| path.components().collect());
        let name = format!(".ergodic-{:016x}.tmp", rand::random::<u64>());
        Self { temporary: target.with_file_name(name), target }
    }

    /// Stages a file with the old one's permissions.
    pub fn file(
        path: &Path,
        fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Self> {
        let staged = Self::beside(path);
        let old = fs::metadata(path).ok();
        if old.as_ref().is_some_and(|old| !old.is_file() || old.permissions().readonly()) {
            return Err(io::Error::other("it is read-only or no plain file; choose another path"));
        }
        let file = File::create_new(&staged.temporary)?;
        if let Some(old) = old {
            file.set_permissions(old.permissions())?;
        }
        let mut out = BufWriter::with_capacity(1 << 16, file);
        fill(&mut out)?;
        out.into_inner()?.sync_all()?;
        Ok(staged)
    }

    pub fn commit(self) -> io::Result<()> {
        fs::rename(&self.temporary, &self.target)
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.temporary).or_else(|_| fs::remove_dir_all(&self.temporary));
    }
}

/// Writes one file.
#[cfg(any(feature = "csv", feature = "plot"))]
pub fn write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    Staged::file(path, fill)
        .and_then(Staged::commit)
        .map_err(|error| Error::io("write", path, error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_that_fails_halfway_leaves_only_the_old_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("draws.csv");
        fs::write(&path, "old").unwrap();
        let staged = Staged::file(&path, |out| {
            out.write_all(&[b'x'; 100_000])?;
            Err(io::ErrorKind::StorageFull.into())
        });
        assert!(staged.is_err());
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
