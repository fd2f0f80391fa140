//! Saving a run as it goes, and taking it up again.

mod fingerprint;
mod log;
mod open;
mod records;

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use self::log::{Log, PERMANENT, damaged};
use self::records::{Contents, Fingerprint, Record};
use super::prepare::{self, Prepared, RunStage, own_start};
use crate::control::clock::Instant;

use super::settings::Run;
use crate::chain::{Chain, Stop};
use crate::control::lock;
use crate::diagnostics::{Provenance, Trace};
use crate::sampler::compose::encode;
use crate::{Error, Result, control};

/// The slot of the run's status. Those of the chains follow it.
const STATUS: u32 = PERMANENT + 1;
/// A save within this time of a commit waits for the next, as syncing a disk is slow...
const COMMIT_PAUSE: Duration = Duration::from_millis(500);
/// ...unless it holds this much work, as that of a whole turn does.
const LONG_WORK: Duration = Duration::from_secs(2);

impl Run<'_> {
    /// Saves the run to this file as it goes, and resumes from the file if it is there.
    ///
    /// A kill at any moment loses at most five seconds of work, or the evaluation under way. The
    /// resumed run draws what an unbroken one would have, with the stored seed if none is given.
    /// Asking for more draws or more precision extends a finished run. A file that is damaged, in
    /// use, or from another target, sampler or settings is refused and left as it is. So is one
    /// that lacks any draw of a chain given to [`resume`](Self::resume).
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// # std::env::set_current_dir(&folder).unwrap();
    /// let normal = density(1, |x| -0.5 * x[0] * x[0]);
    /// let short = sample(&normal).draws(100).checkpoint("run.checkpoint").run()?;
    /// let longer = sample(&normal).draws(300).checkpoint("run.checkpoint").run()?;
    /// assert_eq!(longer.draws("x[0]")?[0][..100], *short.draws("x[0]")?[0]);
    /// assert_eq!(Chain::from_checkpoint("run.checkpoint")?, longer);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn checkpoint(mut self, path: impl Into<PathBuf>) -> Self {
        self.checkpoint = Some(path.into());
        self
    }
}

/// The file of a run that is going.
pub(super) struct Checkpoint(Mutex<Writer>);

struct Writer {
    log: Log,
    saved: Vec<Saved>,
    status: (Stop, Option<usize>),
    committed_at: Instant,
    /// After a failed write the log may end in half a save, which must never be committed.
    has_failed: bool,
}

/// How much of a chain is in the log.
#[derive(Default)]
struct Saved {
    number: usize,
    draws: usize,
    warmup_values: usize,
}

impl Saved {
    fn none(trace: &Trace) -> Self {
        Self { number: trace.number, ..Self::default() }
    }

    fn all(trace: &Trace) -> Self {
        Self { number: trace.number, draws: trace.len(), warmup_values: trace.warmup_draws.len() }
    }
}

impl Checkpoint {
    /// Takes up the run in the file, if there is one.
    pub fn resume<'a>(run: &'a Run, path: &Path) -> Result<Option<(Self, Prepared<'a>)>> {
        if run.watchers.discard_draws {
            let remedy = "a checkpoint holds every draw; keep them, or do without it";
            return Err(Error::invalid("keep_draws", false, remedy));
        }
        if !path.exists() {
            return Ok(None);
        }
        let mut contents = None;
        let log = Log::lock(path, &mut |payload| Contents::add(&mut contents, payload))?;
        let Some(contents) = whole(path, contents)? else { return Ok(None) };
        if contents.saved.is_some() {
            let cause = format!(
                "{} holds a saved chain; `open` it and give it to `resume`, or name a new file",
                path.display()
            );
            return Err(Error::CannotResume { cause });
        }
        if run.resumed.is_some_and(|chain| !continues(&contents.chain, chain)) {
            let cause = format!(
                "{} holds a run that does not continue the chain given to `resume`; drop `resume` \
                 to go on from the file, or name a new file to go on from the chain",
                path.display()
            );
            return Err(Error::CannotResume { cause });
        }
        let writer = Writer::new(log, &contents.chain.traces, &contents.provenance, Saved::all);
        let fingerprint = contents.fingerprint.clone();
        let prepared = prepare::restore(run, contents.into_chain())?;
        fingerprint.confirm(run)?;
        Ok(Some((Self(Mutex::new(writer)), prepared)))
    }

    /// Makes the file, with all that the run has so far.
    pub fn create(run: &Run, path: &Path, chain: &mut Chain, stage: &mut RunStage) -> Result<Self> {
        match stage {
            RunStage::Shared(shared) => shared.require_sealed(&mut chain.traces)?,
            RunStage::Chains(workers) => {
                workers.iter().zip(&mut chain.traces).try_for_each(|(x, trace)| x.seal(trace))?
            }
        }
        let provenance = chain.provenance.as_ref().expect("a run has its provenance");
        // All jobs of an array take the start of chain 0, so that they can be compared.
        let start = match stage {
            RunStage::Shared(shared) if shared.is_new() => shared.first().0.clone(),
            _ => own_start(run, provenance.seed, 0, false)?.0,
        };
        let fingerprint = Fingerprint::new(run, start.values())?;
        // What was cut short must not reach the file.
        control::check()?;
        let mut is_taken = false;
        let log = Log::lock(path, &mut |_| {
            is_taken = true;
            Ok(())
        })?;
        if is_taken {
            return Err(Error::CheckpointInUse { path: path.to_owned() });
        }
        let mut writer = Writer::new(log, &chain.traces, provenance, Saved::none);
        let numbers = chain.traces.iter().map(|trace| trace.number as u32).collect();
        writer.append(PERMANENT, &Record::header(chain, numbers, provenance, fingerprint))?;
        for record in Record::variables(&chain.quantities) {
            writer.append(PERMANENT, &record)?;
        }
        writer.append(PERMANENT, &Record::facts(provenance))?;
        chain.traces.iter().try_for_each(|trace| writer.append_trace(trace))?;
        writer.append(STATUS, &Record::status(provenance))?;
        writer.commit()?;
        Ok(Self(Mutex::new(writer)))
    }

    /// Saves a sealed trace after a turn of this length. A chain that has failed keeps its last
    /// save, from which it can go on.
    pub fn save(&self, trace: &Trace, turn: Duration) -> Result<()> {
        self.write(|writer| {
            if !trace.continuation.is_empty() {
                writer.append_trace(trace)?;
            }
            let is_due = writer.committed_at.elapsed() >= COMMIT_PAUSE || turn >= LONG_WORK;
            if is_due { writer.commit() } else { Ok(()) }
        })
    }

    /// Saves how the run stands, and commits all that has been saved.
    pub fn record(&self, provenance: &Provenance) -> Result<()> {
        self.write(|writer| {
            let status = (provenance.stop, provenance.check_at);
            if std::mem::replace(&mut writer.status, status) != status {
                writer.append(STATUS, &Record::status(provenance))?;
            }
            writer.commit()
        })
    }

    fn write(&self, write: impl FnOnce(&mut Writer) -> Result<()>) -> Result<()> {
        let writer = &mut *lock(&self.0);
        if writer.has_failed {
            return Ok(());
        }
        write(writer).inspect_err(|_| writer.has_failed = true)
    }
}

impl Writer {
    fn new(
        log: Log,
        traces: &[Trace],
        provenance: &Provenance,
        saved: fn(&Trace) -> Saved,
    ) -> Self {
        let saved = traces.iter().map(saved).collect();
        let status = (provenance.stop, provenance.check_at);
        Self { log, saved, status, committed_at: Instant::now(), has_failed: false }
    }

    fn append(&mut self, slot: u32, record: &Record) -> Result<()> {
        self.log.append(slot, &encode(record)?)
    }

    fn append_trace(&mut self, trace: &Trace) -> Result<()> {
        let index = self.saved.partition_point(|saved| saved.number < trace.number);
        let chain = index as u32;
        let Saved { draws, warmup_values, .. } = self.saved[index];
        let append = &mut |record: &Record| self.append(PERMANENT, record);
        Record::warmup_draws(
            chain,
            &trace.warmup_draws[warmup_values..],
            trace.columns.len(),
            append,
        )?;
        Record::draws(chain, trace, draws, append)?;
        self.saved[index] = Saved::all(trace);
        self.append(STATUS + 1 + chain, &Record::chain_state(chain, trace))
    }

    fn commit(&mut self) -> Result<()> {
        self.log.commit()?;
        self.committed_at = Instant::now();
        Ok(())
    }
}

/// Whether `later` has all the work of `earlier`, as the file that it was carried into does.
fn continues(later: &Chain, earlier: &Chain) -> bool {
    let agree =
        |(a, b): (&Vec<f64>, &Vec<f64>)| a.iter().zip(b).all(|(a, b)| a.total_cmp(b).is_eq());
    later.traces.len() == earlier.traces.len()
        && later.traces.iter().zip(&earlier.traces).all(|(later, earlier)| {
            later.number == earlier.number
                && later.warmup >= earlier.warmup
                && later.transitions >= earlier.transitions
                && later.columns.iter().zip(&earlier.columns).all(agree)
        })
}

/// Refuses contents whose records do not add up.
fn whole(path: &Path, contents: Option<Contents>) -> Result<Option<Contents>> {
    if contents.as_ref().is_some_and(|contents| !contents.is_whole()) {
        let cause = damaged("its chains do not have the draws that they tell of");
        return Err(Error::InvalidCheckpoint { path: path.to_owned(), cause });
    }
    Ok(contents)
}
