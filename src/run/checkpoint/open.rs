//! Files as chains, without the model.

use std::path::Path;

use super::log::Log;
use super::records::{Contents, Record};
use super::whole;
use crate::chain::{Chain, Stop};
use crate::diagnostics::Provenance;
use crate::error::require_count;
use crate::math::order::sorted_by;
use crate::run::capacity::MOST_CHAINS;
use crate::run::prepare::difference;
use crate::sampler::compose::encode;
use crate::{Error, Result};

impl Chain {
    /// Keeps the whole chain in one file: its draws, labels, warnings and tuning. If the write fails,
    /// an old file stays whole.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// # std::env::set_current_dir(&folder).unwrap();
    /// let chain = sample(&density(1, |x| -0.5 * x[0] * x[0])).run()?;
    /// chain.save("normal.fit")?;
    /// assert_eq!(Chain::open("normal.fit")?, chain);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        require_count("the number of chains", self.traces.len(), 1, MOST_CHAINS)?;
        let none = Provenance {
            seed: 0,
            sampler: String::new(),
            warmup: None,
            thin: 1,
            stop: Stop::Draws,
            check_at: None,
            facts: Default::default(),
        };
        let (provenance, indices) =
            (self.provenance.as_ref().unwrap_or(&none), 0..self.traces.len() as u32);
        Log::write(path.as_ref(), &|take| {
            let take = &mut |record: &Record| take(&encode(record)?);
            take(&Record::header(self, indices.clone().collect(), provenance, Default::default()))?;
            for record in Record::variables(&self.quantities) {
                take(&record)?;
            }
            take(&Record::facts(provenance))?;
            for (index, trace) in indices.clone().zip(&self.traces) {
                Record::warmup_draws(index, &trace.warmup_draws, trace.columns.len(), take)?;
                Record::draws(index, trace, 0, take)?;
                take(&Record::chain_state(index, trace))?;
            }
            take(&Record::status(provenance))?;
            let chains = self.traces.iter().map(|trace| (trace.number as u64, trace.len() as u64));
            take(&Record::Saved(self.provenance.is_some(), chains.collect()))
        })
    }

    /// A chain that was [saved](Self::save), by this or any earlier release.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_checkpoint(path)
    }

    /// The draws in a [checkpoint](crate::run::Run::checkpoint) of this or any earlier release.
    /// Its run may still be going; the chain is then marked [incomplete](Self::is_complete).
    pub fn from_checkpoint(path: impl AsRef<Path>) -> Result<Self> {
        read(path.as_ref()).map(Contents::into_chain)
    }

    /// Joins the checkpoints of jobs that each ran some
    /// [chain numbers](crate::run::Run::chain_numbers) into the chain that one run would have made.
    ///
    /// It refuses a chain number that comes twice, a job that has not finished, and jobs that
    /// differ in their target, sampler, settings, seed or number of draws.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// # std::env::set_current_dir(&folder).unwrap();
    /// let normal = density(1, |x| -0.5 * x[0] * x[0]);
    /// let run = sample(&normal).seed(7).draws(100);
    /// run.clone().chain_numbers([0, 1]).checkpoint("a.checkpoint").run()?;
    /// run.clone().chain_numbers([2, 3]).checkpoint("b.checkpoint").run()?;
    /// assert_eq!(Chain::merge_checkpoints(["a.checkpoint", "b.checkpoint"])?, run.run()?);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn merge_checkpoints(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let mut merged: Option<Contents> = None;
        for path in paths {
            let mut job = read(path.as_ref())?;
            if let Some(cause) = misfit(merged.as_ref(), &job) {
                return Err(Error::CannotMerge { path: path.as_ref().to_owned(), cause });
            }
            let mut traces = std::mem::take(&mut job.chain.traces);
            merged.get_or_insert(job).chain.traces.append(&mut traces);
        }
        let mut merged = merged
            .ok_or_else(|| Error::invalid("the number of checkpoints", 0, "give at least one"))?;
        merged.chain.traces = sorted_by(merged.chain.traces, |trace| trace.number as f64);
        Ok(merged.into_chain())
    }
}

fn read(path: &Path) -> Result<Contents> {
    let mut contents = None;
    Log::read(path, &mut |payload| Contents::add(&mut contents, payload))?;
    whole(path, contents)?.ok_or_else(|| Error::InvalidCheckpoint {
        path: path.to_owned(),
        cause: "nothing has been saved in it; start its run".into(),
    })
}

/// Why a job cannot join those merged so far.
fn misfit(merged: Option<&Contents>, job: &Contents) -> Option<String> {
    if job.saved.is_some() {
        return Some("it is a saved chain; merge the checkpoints of the jobs".into());
    }
    if job.provenance.stop != Stop::Draws {
        let stop = job.provenance.stop;
        return Some(format!("{stop}; every job must run to the end of a set number of `draws`"));
    }
    let (merged, traces) = (merged?, &job.chain.traces);
    let (then, now) = (merged.chain.traces[0].len(), traces[0].len());
    let settings = difference(
        (&merged.chain.quantities, &merged.provenance),
        (&job.chain.quantities, &job.provenance),
    )
    .or_else(|| merged.fingerprint.difference(&job.fingerprint))
    .or_else(|| {
        (merged.chain.statistics != job.chain.statistics)
            .then(|| "the statistics have changed".into())
    })
    .or_else(|| (then != now).then(|| format!("the draws were {then} and are now {now}")));
    if let Some(cause) = settings {
        return Some(format!("since the files before it, {cause}; run every job alike"));
    }
    let is_known = |number| merged.chain.traces.iter().any(|trace| trace.number == number);
    let twice = traces.iter().map(|trace| trace.number).find(|&number| is_known(number))?;
    Some(format!("chain {twice} is also in a file before it; give each job its own numbers"))
}
