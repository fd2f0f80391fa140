//! One chain at work.

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Deserialize, Serialize};

use super::continuation::{Holds, pack, unpack};
use super::shared::Landmarks;
use super::{Cancel, Run};
use crate::density::{Counts, LogDensity, Measure};
use crate::diagnostics::Trace;
use crate::math::stream::generator;
use crate::sampler::compose::BoxedState;
use crate::sampler::{BoxedSampler, Point, Sampler, Target, Warmup};
use crate::{Error, Generator, Result};

/// Warm-up ends here even if the sampler has not said that it is over.
pub(super) const LONGEST_WARMUP: usize = 10_000_000;
/// Draws are gathered as rows and moved to their columns this many at a time, which touches
/// each column's memory far less often.
const BATCH: usize = 32;
/// The statistics that every draw has, before the sampler's own.
const STATISTICS: [Measure; 2] = [Measure::LogDensity, Measure::Evaluations];

/// How far each chain is to get.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Plan {
    /// The draws that it should have made in all.
    pub draws: usize,
    pub warmup: Option<usize>,
    pub thin: usize,
}

impl Plan {
    pub fn transitions_left(&self, trace: &Trace) -> u64 {
        (self.draws as u64 * self.thin as u64).saturating_sub(trace.transitions)
    }

    pub fn is_met_by(&self, trace: &Trace) -> bool {
        self.transitions_left(trace) == 0
    }
}

/// All that decides a chain's future, but for the generator.
#[derive(Serialize, Deserialize)]
struct ChainState {
    point: Point,
    state: BoxedState,
    /// The plain transitions that are left of warm-up; `None` while the sampler is being tuned.
    parting: Option<usize>,
    warm: bool,
    landmarks: Landmarks,
    /// The count of evaluations at the last kept draw.
    evaluations: u64,
}

// Workers lie side by side and are written by different threads, so they share no cache line.
#[repr(align(128))]
pub(super) struct Worker<'a> {
    sampler: &'a BoxedSampler<'a>,
    density: Box<dyn LogDensity + Send + 'a>,
    rng: Generator,
    current: ChainState,
    /// Set while a transition is under way, and so for good if one fails.
    broken: bool,
    /// Draws that are not yet in the trace: values, derived quantities, then statistics.
    rows: Vec<f64>,
    filled: usize,
}

/// The names of all per-draw statistics.
pub(super) fn statistics(run: &Run, state: &BoxedState) -> Vec<String> {
    STATISTICS.map(Measure::name).into_iter().chain(run.sampler.statistics(state)).collect()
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

impl<'a> Worker<'a> {
    /// A new chain. Given a number of `parting` transitions, its sampler is tuned already.
    pub fn new(
        run: &'a Run,
        rng: Generator,
        point: Point,
        state: BoxedState,
        parting: Option<usize>,
    ) -> Self {
        let landmarks = Landmarks::default();
        Self::with(
            run,
            rng,
            ChainState { point, state, parting, warm: false, landmarks, evaluations: 0 },
        )
    }

    /// Takes over from the shared warm-up.
    pub fn inherit(&mut self, landmarks: Landmarks, counts: Counts) {
        self.current.landmarks = landmarks;
        self.current.point.counts += counts;
    }

    /// The worker that left `trace`, if this build can read its state.
    pub fn restore(run: &'a Run, seed: u64, trace: &Trace) -> Result<Self> {
        let (offset, current) = unpack(&trace.continuation)?;
        let mut rng = generator(seed, trace.number as u64);
        rng.set_word_pos(offset);
        Ok(Self::with(run, rng, current))
    }

    fn with(run: &'a Run, rng: Generator, current: ChainState) -> Self {
        let (sampler, density) = (&run.sampler, run.density());
        Self { sampler, density, rng, current, broken: false, rows: Vec::new(), filled: 0 }
    }

    pub fn point(&self) -> &Point {
        &self.current.point
    }

    pub fn state(&self) -> &BoxedState {
        &self.current.state
    }

    /// Makes up to `most` transitions. The trace lags behind until [`flush`](Self::flush).
    pub fn advance(
        &mut self,
        trace: &mut Trace,
        plan: &Plan,
        most: u64,
        cancel: &Cancel,
    ) -> Result<()> {
        self.broken = true;
        match self.current.warm {
            false => self.warm_up(trace, plan, most, cancel)?,
            true => self.sample(trace, plan, most, cancel)?,
        }
        self.broken = false;
        Ok(())
    }

    /// Gives the trace every draw and count so far, also after a failure.
    pub fn flush(&mut self, trace: &mut Trace) {
        let width = trace.columns.len() + trace.statistics.len();
        let rows = &self.rows[..std::mem::take(&mut self.filled) * width];
        for (index, column) in trace.series_mut().enumerate() {
            column.extend(rows.chunks_exact(width).map(|row| row[index]));
        }
        let ChainState { point, warm, .. } = &self.current;
        *(if *warm { &mut trace.counts } else { &mut trace.warmup_counts }) = point.counts;
    }

    /// Gives the trace its tuning and what [`restore`](Self::restore) continues from. A chain
    /// that has failed, or whose state cannot be encoded, is left without a continuation.
    pub fn seal(&self, trace: &mut Trace) -> Result<()> {
        trace.continuation = Vec::new();
        if self.broken {
            return Ok(());
        }
        guard(|| {
            trace.tuning = self.sampler.tuning(&self.current.state);
            trace.continuation = pack(Holds::Chain, &(self.rng.get_word_pos(), &self.current))?;
            Ok(())
        })
    }

    fn warm_up(
        &mut self,
        trace: &mut Trace,
        plan: &Plan,
        most: u64,
        cancel: &Cancel,
    ) -> Result<()> {
        let ChainState { point, state, warm, parting, .. } = &mut self.current;
        let mut over = plan.warmup == Some(0) || *parting == Some(0);
        for _ in 0..most {
            if over || cancel.is_cancelled() {
                break;
            }
            let target = &mut Target::new(&mut *self.density, point);
            if let Some(left) = parting {
                self.sampler.step(state, target, &mut self.rng)?;
                *left -= 1;
                over = *left == 0;
            } else {
                let warmup = Warmup { iteration: trace.warmup, length: plan.warmup };
                let has_settled = self.sampler.warm_up(state, target, warmup, &mut self.rng)?;
                over = warmup.is_last(has_settled || trace.warmup + 1 >= LONGEST_WARMUP);
            }
            trace.warmup += 1;
        }
        if over {
            *warm = true;
            trace.warmup_counts = std::mem::take(&mut point.counts);
        }
        Ok(())
    }

    fn sample(&mut self, trace: &mut Trace, plan: &Plan, most: u64, cancel: &Cancel) -> Result<()> {
        let (columns, width) = (trace.columns.len(), trace.columns.len() + trace.statistics.len());
        self.rows.resize(width * BATCH.min(plan.draws), 0.0);
        let mut until_kept = plan.thin - (trace.transitions % plan.thin as u64) as usize;
        for _ in 0..most.min(plan.transitions_left(trace)) {
            if cancel.is_cancelled() {
                break;
            }
            let ChainState { point, state, evaluations, landmarks, .. } = &mut self.current;
            self.sampler.step(state, &mut Target::new(&mut *self.density, point), &mut self.rng)?;
            until_kept -= 1;
            if until_kept > 0 {
                trace.transitions += 1;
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
            landmarks.note(point.position(), &mut trace.itinerary.visits);
            // Counted only now, so that it matches the draws even if the code above panics.
            trace.transitions += 1;
            (until_kept, self.filled) = (plan.thin, self.filled + 1);
            if self.filled == BATCH {
                self.flush(trace);
            }
        }
        Ok(())
    }
}
