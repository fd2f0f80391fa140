//! Writes that replace the old file whole, or not at all.

use std::io;
#[cfg(any(feature = "checkpoint", feature = "csv", feature = "plot"))]
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// The folder and the file that a write to `path` goes to. A link must go on pointing at its
/// file, so that is what is replaced, or made if it is not there yet.
pub fn destination(path: &Path) -> io::Result<(PathBuf, PathBuf)> {
    let mut target = std::path::absolute(path)?;
    for _ in 0..=MOST_LINKS {
        // A slash at the end would make the system follow a link that is to be read.
        target = target.canonicalize().unwrap_or(target).components().collect();
        let folder = target.parent().unwrap_or(&target).to_owned();
        if !target.is_symlink() {
            return Ok((folder, target));
        }
        target = folder.join(target.read_link()?);
    }
    Err(io::Error::other("its links form a loop; remove one, or choose another path"))
}

/// Writes a temporary file beside `path`, with the old one's permissions. The result puts it in
/// place when it is called, and removes it if it is dropped.
#[cfg(any(feature = "checkpoint", feature = "csv", feature = "plot"))]
pub fn stage(
    path: &Path,
    fill: &dyn Fn(&mut dyn Write) -> io::Result<()>,
) -> io::Result<impl FnOnce() -> io::Result<()> + use<>> {
    let (old, (folder, target)) = (path.metadata().ok(), destination(path)?);
    if old.as_ref().is_some_and(|old| !old.is_file() || old.permissions().readonly()) {
        return Err(io::Error::other("it is read-only or no plain file; choose another path"));
    }
    // Made as any other file is, so that a new one is not private to its owner.
    let file = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
    old.map_or(Ok(()), |old| file.as_file().set_permissions(old.permissions()))?;
    let mut out = BufWriter::with_capacity(1 << 16, file.as_file());
    fill(&mut out)?;
    out.into_inner().map_err(io::IntoInnerError::into_error)?.sync_all()?;
    let temporary = file.into_temp_path();
    Ok(move || Ok(temporary.persist(&target).inspect(|()| sync_name(&target))?))
}

/// Makes a new name last through a power failure, on systems where a folder can be synced.
#[cfg(any(feature = "checkpoint", feature = "csv", feature = "plot"))]
pub fn sync_name(path: &Path) {
    _ = path
        .parent()
        .map(|folder| std::fs::File::open(folder).and_then(|folder| folder.sync_all()));
}

/// Writes one file.
#[cfg(any(feature = "checkpoint", feature = "csv", feature = "plot"))]
pub fn write(path: &Path, fill: impl Fn(&mut dyn Write) -> io::Result<()>) -> crate::Result<()> {
    stage(path, &fill)
        .and_then(|commit| commit())
        .map_err(|error| crate::Error::io("write", path, error))
}

#[cfg(all(test, feature = "csv"))]
mod tests {
    use super::*;

    #[test]
    fn a_write_that_fails_halfway_leaves_only_the_old_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("draws.csv");
        std::fs::write(&path, "old").unwrap();
        let written = write(&path, |out| {
            out.write_all(&[b'x'; 100_000])?;
            Err(io::ErrorKind::StorageFull.into())
        });
        assert!(written.is_err());
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
