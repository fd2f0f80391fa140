//! Puts a new store in the place of an old one, and of nothing else.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use crate::atomic::destination;

/// No store of draws nests deeper.
const MOST_DEPTH: usize = 40;

/// Has `fill` write into an empty folder, which then takes the place of `path`.
pub fn store(path: &Path, fill: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let (folder, target) = destination(path)?;
    let exists = fs::symlink_metadata(&target).is_ok();
    if exists && !is_replaceable(&target)? {
        let cause = "something there is no part of a Zarr store; move it, or choose another path";
        return Err(io::Error::new(ErrorKind::AlreadyExists, cause));
    }
    let mut staging = tempfile::tempdir_in(folder)?;
    let [new, old] = ["new", "old"].map(|name| staging.path().join(name));
    fs::create_dir(&new)?;
    fill(&new)?;
    // A folder cannot be renamed over another, so the old one is moved aside first.
    if exists {
        fs::rename(&target, &old)?;
    }
    fs::rename(&new, &target)
        .inspect_err(|_| staging.disable_cleanup(exists && fs::rename(&old, &target).is_err()))
}

fn is_replaceable(path: &Path) -> io::Result<bool> {
    Ok(path.is_dir() && (fs::read_dir(path)?.next().is_none() || holds_only_zarr(path, 0, false)?))
}

/// Whether a folder is a node or, if `is_chunks`, part of an array's chunks, and nothing besides.
fn holds_only_zarr(folder: &Path, depth: usize, is_chunks: bool) -> io::Result<bool> {
    let is_node = || {
        let metadata = fs::read(folder.join("zarr.json")).unwrap_or_default();
        serde_json::from_slice::<serde_json::Value>(&metadata)
            .is_ok_and(|json| json["zarr_format"] == 3)
    };
    if depth > MOST_DEPTH || !is_chunks && !is_node() {
        return Ok(false);
    }
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (name, path) = (entry.file_name(), entry.path());
        let is_chunk = match is_chunks {
            true => name.as_encoded_bytes().iter().all(u8::is_ascii_digit),
            false => name == "c" && !path.join("zarr.json").exists(),
        };
        let belongs = match entry.file_type()?.is_dir() {
            true => holds_only_zarr(&path, depth + 1, is_chunk)?,
            // macOS leaves `.DS_Store` in any folder that was looked at.
            false => is_chunk || name == "zarr.json" || name == ".DS_Store",
        };
        if !belongs {
            return Ok(false);
        }
    }
    Ok(true)
}
