//! An append-only file of checksummed records that survives a kill at any moment.
//!
//! Records count only once a commit has synced them and moved the end mark in the preamble past
//! them. So whatever lies beyond the mark is a torn write, and any fault before it is damage.
//! docs/4-runs/checkpoints.md gives the layout.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::atomic::sync_name;
use crate::memory::require_room;
use crate::{Error, Result};

const MAGIC: &[u8; 8] = b"ergodic\0";
const VERSION: u32 = 3;
/// The magic, the version, the last two end marks and a checksum.
const PREAMBLE: u64 = 32;
/// What a record has beside its payload: a length and a slot before it, a checksum after.
const FRAME: u64 = 16;
/// The slot of records that are never superseded.
pub(super) const PERMANENT: u32 = 0;
/// Superseded records may take as much room as all the others, and this much more.
const SLACK: u64 = 4 << 20;

pub(super) struct Log {
    path: PathBuf,
    file: File,
    /// The end of the last commit.
    committed: u64,
    /// The end of the last record.
    end: u64,
    /// Where the latest record of each slot lies.
    latest: HashMap<u32, Range<u64>>,
    /// The bytes of superseded records.
    dead: u64,
}

/// Takes the payload of a record, or says what is wrong with it.
pub(super) type Visit<'v> = &'v mut dyn FnMut(&[u8]) -> Result<(), String>;

pub(super) type Take<'t> = &'t mut dyn FnMut(&[u8]) -> Result<()>;

impl Log {
    /// Visits the committed records of a file, which may be in use.
    pub fn read(path: &Path, visit: Visit) -> Result<()> {
        require_plain(path)?;
        let file = File::open(path).map_err(|error| Error::io("read", path, error))?;
        let bytes = file.metadata().map_or(0, |metadata| metadata.len() as usize);
        require_room(bytes / size_of::<f64>(), path.display(), "open it where there is more")?;
        Self::new(path, file).scan(visit)
    }

    /// Takes a file for this run alone, and visits its committed records. It changes nothing in
    /// a file that exists.
    pub fn lock(path: &Path, visit: Visit) -> Result<Self> {
        require_plain(path)?;
        let failed = |error| Error::io("write", path, error);
        let in_use = || Error::CheckpointInUse { path: path.to_owned() };
        let file = open_alone(&mut options(), path).map_err(|error| match error.kind() {
            io::ErrorKind::WouldBlock => in_use(),
            _ => failed(error),
        })?;
        let mut log = Self::new(path, file);
        // A compaction by the last holder may have put another file under this name meanwhile.
        let identity = |metadata: fs::Metadata| (metadata.len(), metadata.modified().ok());
        if log.file.metadata().map(identity).ok() != fs::metadata(path).map(identity).ok() {
            return Err(in_use());
        }
        log.scan(visit)?;
        // Compaction must replace the file itself, whatever links or working directory led to it.
        log.path = fs::canonicalize(path).map_err(failed)?;
        Ok(log)
    }

    /// Replaces a file that no run is using with the records that `each` passes on. They are made twice,
    /// as the preamble tells where they end.
    pub fn write(path: &Path, each: &dyn Fn(Take) -> Result<()>) -> Result<()> {
        let old = path.is_file().then(|| open_alone(File::options().read(true), path));
        // Dropping it as a log unlocks it.
        let old = old.map(|old| old.map(|file| drop(Self::new(path, file))));
        if old.is_some_and(|old| old.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock))
        {
            return Err(Error::CheckpointInUse { path: path.to_owned() });
        }
        let mut end = PREAMBLE;
        each(&mut |payload| {
            end += FRAME + payload.len() as u64;
            Ok(())
        })?;
        crate::atomic::write(path, |out| {
            out.write_all(&preamble(end, end))?;
            let mut written = Ok(());
            each(&mut |payload| {
                if written.is_ok() {
                    written = write_record(out, PERMANENT, payload);
                }
                Ok(())
            })
            .map_err(io::Error::other)?;
            written
        })
    }

    fn new(path: &Path, file: File) -> Self {
        Self { path: path.to_owned(), file, committed: 0, end: 0, latest: HashMap::new(), dead: 0 }
    }

    /// Adds a record that supersedes the last of its slot.
    pub fn append(&mut self, slot: u32, payload: &[u8]) -> Result<()> {
        let mut append = || {
            if self.end == self.committed {
                // The mark must not lie past a torn write that is about to be overwritten.
                self.end = self.end.max(PREAMBLE);
                if self.file.metadata()?.len() != self.committed || self.committed == 0 {
                    write_preamble(&self.file, self.end, self.end)?;
                    self.file.set_len(self.end)?;
                    self.committed = self.end;
                }
            }
            self.file.seek(SeekFrom::Start(self.end))?;
            let mut out = BufWriter::new(&self.file);
            write_record(&mut out, slot, payload)?;
            out.flush()
        };
        append().map_err(|error| Error::io("write", &self.path, error))?;
        self.count(slot, payload);
        Ok(())
    }

    /// Makes the records so far last, through a power failure too.
    pub fn commit(&mut self) -> Result<()> {
        if self.end == self.committed {
            return Ok(());
        }
        let mut commit = || {
            self.file.sync_data()?;
            write_preamble(&self.file, self.committed, self.end)?;
            self.file.sync_data()?;
            if self.committed <= PREAMBLE {
                sync_name(&self.path);
            }
            self.committed = self.end;
            if 2 * self.dead > self.end + SLACK { self.compact() } else { Ok(()) }
        };
        commit().map_err(|error| Error::io("write", &self.path, error))
    }

    fn count(&mut self, slot: u32, payload: &[u8]) {
        let place = self.end..self.end + FRAME + payload.len() as u64;
        self.end = place.end;
        let superseded = (slot != PERMANENT).then(|| self.latest.insert(slot, place)).flatten();
        self.dead += superseded.map_or(0, |place| place.end - place.start);
    }

    fn scan(&mut self, visit: Visit) -> Result<()> {
        let path = self.path.clone();
        let failed = |error| Error::io("read", &path, error);
        let invalid = |cause| Error::InvalidCheckpoint { path: path.clone(), cause };
        let mut input = BufReader::new(self.file.try_clone().map_err(failed)?);
        let mut preamble = Vec::new();
        input.by_ref().take(PREAMBLE).read_to_end(&mut preamble).map_err(failed)?;
        if preamble.is_empty() {
            return Ok(());
        }
        let length = self.file.metadata().map_err(failed)?.len();
        let end = committed_end(&preamble, length).map_err(invalid)?;
        let mut payload = Vec::new();
        self.end = PREAMBLE;
        while self.end < end {
            let start = self.end;
            let fault =
                |fault: &str| invalid(damaged(&format!("the record at byte {start} {fault}")));
            let slot = read_record(&mut input, end - start, &mut payload).map_err(failed)?;
            let slot = slot.ok_or_else(|| fault("fails its checksum"))?;
            visit(&payload).map_err(|cause| fault(&cause))?;
            self.count(slot, &payload);
        }
        self.committed = self.end;
        Ok(())
    }

    /// Replaces the file with a copy that lacks the superseded records. They are the greater
    /// part, so all compactions together write less than was appended.
    ///
    /// Unlike an exported file, the copy is locked before it takes the name and stays open after.
    /// Its own name is fixed, so that what a kill leaves behind is replaced.
    fn compact(&mut self) -> io::Result<()> {
        let temporary = self.path.with_added_extension("compacting");
        // Making it anew never writes through a link of that name.
        drop(fs::remove_file(&temporary));
        let mut copy = Self::new(&self.path, open_alone(options().create_new(true), &temporary)?);
        let result = self.copy_to(&mut copy).and_then(|()| fs::rename(&temporary, &self.path));
        match result {
            Ok(()) => {
                *self = copy;
                sync_name(&self.path);
            }
            Err(_) => drop(fs::remove_file(&temporary)),
        }
        result
    }

    fn copy_to(&mut self, copy: &mut Self) -> io::Result<()> {
        copy.file.set_permissions(self.file.metadata()?.permissions())?;
        let (mut input, mut out) =
            (BufReader::new(&self.file), BufWriter::new(copy.file.try_clone()?));
        let (mut start, mut payload) = (input.seek(SeekFrom::Start(PREAMBLE))?, Vec::new());
        copy.end = out.seek(SeekFrom::Start(PREAMBLE))?;
        while start < self.end {
            let slot = read_record(&mut input, self.end - start, &mut payload)?;
            let slot =
                slot.ok_or_else(|| io::Error::other("something else has changed the file"))?;
            if self.latest.get(&slot).is_none_or(|latest| latest.start == start) {
                write_record(&mut out, slot, &payload)?;
                copy.count(slot, &payload);
            }
            start += FRAME + payload.len() as u64;
        }
        out.flush()?;
        copy.committed = copy.end;
        write_preamble(&copy.file, copy.end, copy.end)?;
        copy.file.sync_data()
    }
}

impl Drop for Log {
    /// Closing is not enough while a child process that is being spawned shares the descriptor.
    fn drop(&mut self) {
        self.file.unlock().ok();
    }
}

/// Opens a file that others may then read but not take. If one has it, the error is `WouldBlock`.
#[cfg(not(windows))]
fn open_alone(options: &mut fs::OpenOptions, path: &Path) -> io::Result<File> {
    let file = options.open(path)?;
    file.try_lock()?;
    Ok(file)
}

/// A lock would bar readers too, so the file is opened without sharing it for writing.
#[cfg(windows)]
fn open_alone(options: &mut fs::OpenOptions, path: &Path) -> io::Result<File> {
    use std::os::windows::fs::OpenOptionsExt;
    const SHARE_READ_AND_DELETE: u32 = 0x1 | 0x4;
    const SHARING_VIOLATION: i32 = 32;
    options.share_mode(SHARE_READ_AND_DELETE).open(path).map_err(|error| {
        match error.raw_os_error() {
            Some(SHARING_VIOLATION) => io::ErrorKind::WouldBlock.into(),
            _ => error,
        }
    })
}

pub(super) fn damaged(fault: &str) -> String {
    format!("it is damaged ({fault}); restore it from a copy, or delete it to start afresh")
}

fn options() -> fs::OpenOptions {
    let mut options = File::options();
    options.read(true).write(true).create(true).truncate(false);
    options
}

/// Opening a pipe or reading a device could take for ever.
fn require_plain(path: &Path) -> Result<()> {
    if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        let cause = "it is a folder or a device; give the path of a file".into();
        return Err(Error::InvalidCheckpoint { path: path.to_owned(), cause });
    }
    Ok(())
}

/// One write within one disk sector, so that it happens whole or not at all.
fn preamble(before: u64, end: u64) -> Vec<u8> {
    let mut bytes =
        [&MAGIC[..], &VERSION.to_le_bytes(), &before.to_le_bytes(), &end.to_le_bytes()].concat();
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

fn write_preamble(mut file: &File, before: u64, end: u64) -> io::Result<()> {
    file.rewind()?;
    file.write_all(&preamble(before, end))
}

/// Where the records end that count, in a file of this length.
fn committed_end(preamble: &[u8], length: u64) -> Result<u64, String> {
    if !preamble.iter().zip(MAGIC).all(|(a, b)| a == b) {
        return Err("it is some other kind of file; choose another path".into());
    }
    let cut_short = || damaged("it has been cut short");
    let preamble: &[u8; PREAMBLE as usize] = preamble.try_into().map_err(|_| cut_short())?;
    if u64::from(crc32fast::hash(&preamble[..28])) != number(&preamble[28..]) {
        return Err(damaged("its preamble fails its checksum"));
    }
    let version = number(&preamble[8..12]);
    if !(1..=u64::from(VERSION)).contains(&version) {
        return Err(format!("its format {version} is from a later release; upgrade ergodic"));
    }
    // A file that ends within its last commit still holds the one before.
    let marks = [number(&preamble[20..28]), number(&preamble[12..20])];
    match marks.into_iter().position(|mark| mark <= length) {
        Some(1) if marks[1] <= PREAMBLE => Err(cut_short()),
        found => found.map(|index| marks[index]).ok_or_else(cut_short),
    }
}

fn write_record(out: &mut dyn Write, slot: u32, payload: &[u8]) -> io::Result<()> {
    let head = [&(payload.len() as u64).to_le_bytes()[..], &slot.to_le_bytes()].concat();
    [&head, payload, &checksum(&head, payload).to_le_bytes()]
        .iter()
        .try_for_each(|part| out.write_all(part))
}

/// Reads a record of at most `room` bytes, and returns its slot if it is sound.
fn read_record(input: &mut impl Read, room: u64, payload: &mut Vec<u8>) -> io::Result<Option<u32>> {
    let Some(room) = room.checked_sub(FRAME) else { return Ok(None) };
    let (mut head, mut tail) = ([0; 12], [0; 4]);
    input.read_exact(&mut head)?;
    if number(&head[..8]) > room {
        return Ok(None);
    }
    payload.clear();
    input.by_ref().take(number(&head[..8])).read_to_end(payload)?;
    input.read_exact(&mut tail)?;
    Ok((checksum(&head, payload) == u32::from_le_bytes(tail)).then(|| number(&head[8..]) as u32))
}

fn checksum(head: &[u8], payload: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(head);
    hasher.update(payload);
    hasher.finalize()
}

/// A little-endian number of up to eight bytes.
fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte))
}
