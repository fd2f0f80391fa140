//! One chain at work.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};

use rand::SeedableRng;
use serde::{Deserialize, Serialize};

use super::Run;
use crate::chain::Trace;
use crate::density::LogDensity;
use crate::sampler::erased::{AnySampler, AnyState, decode, encode};
use crate::sampler::{Point, Target, Warmup};
use crate::{Error, Generator, Result};

/// Warm-up ends here even if the sampler has not said that it is over.
const LONGEST_WARMUP: usize = 10_000_000;
/// Draws are gathered as rows and moved to their columns this many at a time, which touches
/// each column's memory far less often.
const BATCH: usize = 32;
/// The statistics that every draw has, before the sampler's own.
pub(super) const STATISTICS: [&str; 2] = ["log_density", "evaluations"];

/// What a chain is to do in one round.
pub(super) struct Round<'a> {
    /// The draws that it should have in all.
    pub draws: usize,
    pub warmup: Option<usize>,
    pub thin: usize,
    /// Set when all chains must stop.
    pub halt: &'a AtomicBool,
}

/// All that decides a chain's future, but for the generator.
#[derive(Serialize, Deserialize)]
struct Progress {
    point: Point,
    state: AnyState,
    warm: bool,
    /// The count of evaluations at the last kept draw.
    evaluations: u64,
}

pub(super) struct Worker<'a> {
    sampler: &'a dyn AnySampler,
    density: Box<dyn LogDensity + Send + 'a>,
    rng: Generator,
    progress: Progress,
    /// Draws that are not yet in the trace: values, derived quantities, then statistics.
    rows: Vec<f64>,
    filled: usize,
}

/// Runs user code, turning a panic into an error.
pub(super) fn guard<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<&str>().map(|text| text.to_string());
        Err(Error::Panic {
            message: text.or_else(|| payload.downcast_ref().cloned()).unwrap_or_default(),
        })
    })
}

/// The random stream of a chain. Streams of one seed never overlap.
fn generator(seed: u64, number: usize) -> Generator {
    let mut rng = Generator::seed_from_u64(seed);
    rng.set_stream(number as u64);
    rng
}

impl<'a> Worker<'a> {
    pub fn start(run: &'a Run, seed: u64, number: usize) -> Result<Self> {
        let (sampler, mut density, mut rng) =
            (&*run.sampler, run.target.copy(), generator(seed, number));
        let (point, state) = run.starts.find(number, &mut *density, sampler, &mut rng)?;
        let progress = Progress { point, state, warm: false, evaluations: 0 };
        Ok(Self { sampler, density, rng, progress, rows: Vec::new(), filled: 0 })
    }

    /// The worker that left `trace`, if the target is still the one it sampled.
    pub fn restore(run: &'a Run, seed: u64, trace: &Trace) -> Result<Self> {
        let (offset, progress): (u128, Progress) = decode(&trace.continuation)?;
        let (mut density, mut rng) = (run.target.copy(), generator(seed, trace.number));
        rng.set_word_pos(offset);
        let mut probe = progress.point.clone();
        let now = Target::new(&mut *density, &mut probe).log_density(progress.point.position())?;
        let then = progress.point.log_density();
        if (now - then).abs() > 1e-9 + 1e-12 * then.abs() {
            return Err(Error::invalid(
                format!("the log density where chain {} stopped", trace.number),
                format!("{now}, but was {then}"),
                "the model or its data have changed; start a new run",
            ));
        }
        Ok(Self { sampler: &*run.sampler, density, rng, progress, rows: Vec::new(), filled: 0 })
    }

    /// The names of all per-draw statistics.
    pub fn statistics(&self) -> Vec<String> {
        let own = self.sampler.statistics(&self.progress.state);
        STATISTICS.map(String::from).into_iter().chain(own).collect()
    }

    /// Works through a round. Whatever goes wrong, `trace` has every draw made until then.
    pub fn advance(&mut self, trace: &mut Trace, round: &Round) -> Result<()> {
        let result = guard(|| {
            self.warm_up(trace, round)?;
            self.sample(trace, round)?;
            trace.tuning = self.sampler.tuning(&self.progress.state);
            Ok(())
        });
        self.flush(trace);
        let Progress { point, warm, .. } = &self.progress;
        *(if *warm { &mut trace.counts } else { &mut trace.warmup_counts }) = point.counts;
        result
    }

    /// What [`restore`](Self::restore) continues from.
    pub fn continuation(&self) -> Result<Vec<u8>> {
        encode(&(self.rng.get_word_pos(), &self.progress))
    }

    fn warm_up(&mut self, trace: &mut Trace, round: &Round) -> Result<()> {
        let Progress { point, state, warm, .. } = &mut self.progress;
        let mut over = round.warmup == Some(0);
        while !*warm && !round.halt.load(Ordering::Relaxed) {
            if !over {
                let warmup = Warmup { iteration: trace.warmup, length: round.warmup };
                let target = &mut Target::new(&mut *self.density, point);
                let settled = self.sampler.warm_up(state, target, warmup, &mut self.rng)?;
                trace.warmup += 1;
                over = round.warmup.map_or(settled || trace.warmup >= LONGEST_WARMUP, |length| {
                    trace.warmup >= length
                });
            }
            if over {
                *warm = true;
                trace.warmup_counts = std::mem::take(&mut point.counts);
            }
        }
        Ok(())
    }

    fn sample(&mut self, trace: &mut Trace, round: &Round) -> Result<()> {
        let (columns, width) = (trace.columns.len(), trace.columns.len() + trace.statistics.len());
        let mut wanted = round.draws.saturating_sub(trace.len());
        self.rows.resize(width * BATCH.min(wanted), 0.0);
        let mut until_kept = round.thin - (trace.transitions % round.thin as u64) as usize;
        while self.progress.warm && wanted > 0 && !round.halt.load(Ordering::Relaxed) {
            let Progress { point, state, evaluations, .. } = &mut self.progress;
            self.sampler.step(state, &mut Target::new(&mut *self.density, point), &mut self.rng)?;
            trace.transitions += 1;
            until_kept -= 1;
            if until_kept > 0 {
                continue;
            }
            let (row, statistics) = self.rows[self.filled * width..][..width].split_at_mut(columns);
            let (values, derived) = row.split_at_mut(point.values().len());
            values.copy_from_slice(point.values());
            if !derived.is_empty() {
                self.density.derive(values, derived);
            }
            statistics[0] = point.log_density_of_values();
            statistics[1] = (point.counts.evaluations - *evaluations) as f64;
            *evaluations = point.counts.evaluations;
            self.sampler.record(state, &mut statistics[STATISTICS.len()..]);
            (until_kept, wanted, self.filled) = (round.thin, wanted - 1, self.filled + 1);
            if self.filled == BATCH {
                self.flush(trace);
            }
        }
        Ok(())
    }

    fn flush(&mut self, trace: &mut Trace) {
        let width = trace.columns.len() + trace.statistics.len();
        let rows = &self.rows[..std::mem::take(&mut self.filled) * width];
        for (index, column) in trace.columns.iter_mut().chain(&mut trace.statistics).enumerate() {
            column.extend(rows.chunks_exact(width).map(|row| row[index]));
        }
    }
}
