//! One chain at work.

use serde::{Deserialize, Serialize};

use super::continuation::{Holds, pack, unpack};
use super::journal::{Journal, Journalled};
use super::random_labels;
use super::regions::RegionsToVisit;
use super::rewind::Steps;
use super::round::Round;
use super::settings::Run;
use super::warm_start::WarmStart;
use crate::control::{guard, is_abandoned};
use crate::density::{Counts, LogDensity, Measure};
use crate::diagnostics::Trace;
use crate::geometry::relabelling::Relabelling;
use crate::math::stream::generator;
use crate::sampler::compose::BoxedState;
use crate::sampler::{BoxedSampler, Point, Sampler, Target, Tuning, Warmup, advance};
use crate::{Generator, Result};

/// Warm-up ends here even if the sampler has not said that it is over.
pub(super) const LONGEST_WARMUP: usize = 10_000_000;
/// Draws are gathered as rows and moved to their columns this many at a time, which touches
/// each column's memory far less often.
const BATCH: usize = 32;
/// The statistics that every draw has, before the sampler's own.
pub(super) const STATISTICS: [Measure; 2] = [Measure::LogDensity, Measure::Evaluations];

/// All that decides a chain's future, but for the generator.
#[derive(Serialize, Deserialize)]
struct ChainState {
    point: Point,
    state: BoxedState,
    /// The plain transitions that are left of warm-up; `None` while the sampler is being tuned.
    decorrelation_steps: Option<usize>,
    warm: bool,
    keeps_warmup: bool,
    regions: RegionsToVisit,
    relabelling: Option<Relabelling>,
    warm_start: Option<WarmStart>,
    /// The count of evaluations at the last kept draw.
    evaluations: u64,
    /// The middle of each angle's turn.
    centres: Vec<f64>,
    /// The transitions that the point and the state have made, in warm-up and after it. After a rewind the trace has
    /// more, and the difference is made up by repeating them.
    steps: u64,
    /// The transitions that the trace has.
    recorded_steps: u64,
}

/// What a transition changes, beside the record of it.
pub(super) struct Moment {
    point: Point,
    state: BoxedState,
    /// The generator's position.
    offset: u128,
    steps: u64,
}

// Workers lie side by side and are written by different threads, so they share no cache line.
#[repr(align(128))]
pub(super) struct Worker<'a> {
    sampler: &'a BoxedSampler<'a>,
    density: Journalled<'a>,
    rng: Generator,
    current: ChainState,
    /// Set while a transition is under way, and so for good if one fails.
    broken: bool,
    /// Those of the last recorded transition, while a rewind leaves the point behind that.
    counts: Option<Counts>,
    /// Draws that are not yet in the trace: values, derived quantities, then statistics.
    rows: Vec<f64>,
    filled: usize,
}

/// The names of all per-draw statistics.
pub(super) fn statistics(run: &Run, state: &BoxedState) -> Vec<String> {
    STATISTICS.map(Measure::name).into_iter().chain(run.sampler.statistics(state)).collect()
}

/// Some values and the quantities derived from them, which are so many columns together.
pub(super) fn with_derived(
    values: &[f64],
    columns: usize,
    density: &mut dyn LogDensity,
) -> Vec<f64> {
    let mut row = values.to_vec();
    row.resize(columns, 0.0);
    if columns > values.len() {
        density.derive(values, &mut row[values.len()..]);
    }
    row
}

impl<'a> Worker<'a> {
    /// A new chain. Given a number of `decorrelation_steps` transitions, its sampler is tuned already.
    pub fn new(
        run: &'a Run,
        centres: &[f64],
        rng: Generator,
        point: Point,
        state: BoxedState,
        decorrelation_steps: Option<usize>,
    ) -> Self {
        let current = ChainState {
            point,
            state,
            decorrelation_steps,
            warm: false,
            keeps_warmup: false,
            regions: RegionsToVisit::default(),
            relabelling: None,
            warm_start: None,
            evaluations: 0,
            centres: centres.to_vec(),
            steps: 0,
            recorded_steps: 0,
        };
        Self::with(run, rng, current, Journal::default())
    }

    /// Takes over from the shared warm-up.
    pub fn inherit(
        &mut self,
        regions: RegionsToVisit,
        relabelling: Option<Relabelling>,
        warm_start: Option<WarmStart>,
        keeps_warmup: bool,
        counts: Counts,
    ) {
        self.current.keeps_warmup = keeps_warmup;
        self.current.regions = regions;
        self.current.relabelling = relabelling;
        self.current.warm_start = warm_start;
        self.current.point.counts += counts;
    }

    /// Says in a tuning which parameters get random labels, as the gate must know.
    pub fn mark_relabelled(&self, tuning: &mut Tuning) {
        if let Some(relabelling) = &self.current.relabelling {
            random_labels::mark(relabelling, self.density.parameters(), tuning);
        }
    }

    /// The worker that left `trace`, if this build can read its state.
    pub fn restore(run: &'a Run, seed: u64, trace: &Trace) -> Result<Self> {
        let (offset, current, journal) = unpack(&trace.continuation)?;
        let mut rng = generator(seed, trace.number as u64);
        rng.set_word_pos(offset);
        Ok(Self::with(run, rng, current, journal))
    }

    fn with(run: &'a Run, rng: Generator, current: ChainState, journal: Journal) -> Self {
        Self {
            sampler: &run.sampler,
            density: Journalled::new(run.density(&current.centres), journal),
            rng,
            current,
            broken: false,
            counts: None,
            rows: Vec::new(),
            filled: 0,
        }
    }

    pub fn is_warm(&self) -> bool {
        self.current.warm
    }

    /// Whether it has used up its share of a cap on evaluations.
    pub fn is_spent(&self) -> bool {
        self.density.is_spent
    }

    pub fn tunes_itself(&self) -> bool {
        self.current.decorrelation_steps.is_none()
    }

    pub fn centres(&self) -> &[f64] {
        &self.current.centres
    }

    pub fn point(&self) -> &Point {
        &self.current.point
    }

    pub fn state(&self) -> &BoxedState {
        &self.current.state
    }

    /// Makes up to `most` transitions. The trace lags behind until [`flush`](Self::flush).
    pub fn advance(&mut self, trace: &mut Trace, round: &Round, most: u64) -> Result<()> {
        // The state after a replay is copied before any other step, as its journal is then gone.
        let most = if self.density.has_entries() { 1 } else { most };
        self.broken = true;
        if self.current.steps < self.current.recorded_steps {
            self.repeat(trace, round, most)?;
        } else if self.current.warm {
            self.sample(trace, round, most)?;
        } else {
            self.warm_up(trace, round, most)?;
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
        let ChainState { point, warm, steps, recorded_steps, .. } = &self.current;
        if let Some(counts) = if steps < recorded_steps { self.counts } else { Some(point.counts) }
        {
            *(if *warm { &mut trace.counts } else { &mut trace.warmup_counts }) = counts;
        }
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
            self.mark_relabelled(&mut trace.tuning);
            if let Some(warm_start) = self.current.warm_start {
                warm_start.mark(&mut trace.tuning);
            }
            let whole = (self.rng.get_word_pos(), &self.current, &self.density.journal);
            trace.continuation = pack(Holds::Chain, &whole)?;
            Ok(())
        })
    }

    /// Makes one transition, of tuning if that is given, and says whether that is over. `None` if it was abandoned.
    #[inline(always)]
    fn transition(&mut self, tuning: Option<Warmup>, round: &Round) -> Result<Option<bool>> {
        let ChainState { point, state, steps, recorded_steps, .. } = &mut self.current;
        let is_new = *steps == *recorded_steps;
        *steps += 1;
        // With the cheapest densities, even a little more for each transition would show.
        if !round.can_abandon() && !self.density.has_entries() {
            let target = &mut Target::new(&mut *self.density.density, point);
            return advance(self.sampler, state, target, tuning, &mut self.rng).map(Some);
        }
        if is_new {
            self.counts = Some(point.counts);
        }
        let target = &mut Target::new(self.density.begin_step(*steps - 1), point);
        let is_over = advance(self.sampler, state, target, tuning, &mut self.rng)?;
        self.density.end_step();
        Ok((!is_abandoned()).then_some(is_over))
    }

    /// Makes again, without recording them, the transitions that a rewind has undone.
    fn repeat(&mut self, trace: &Trace, round: &Round, most: u64) -> Result<()> {
        let is_tuning = !self.current.warm && self.current.decorrelation_steps.is_none();
        let behind = self.current.recorded_steps - self.current.steps;
        for left in (1..=behind).rev().take(most as usize) {
            let tuning = is_tuning.then(|| Warmup {
                iteration: trace.warmup - left as usize,
                length: round.plan.warmup,
            });
            if round.limits.is_cancelled() || self.transition(tuning, round)?.is_none() {
                break;
            }
        }
        Ok(())
    }

    fn warm_up(&mut self, trace: &mut Trace, round: &Round, most: u64) -> Result<()> {
        let length = round.plan.warmup;
        let mut is_over = length == Some(0) || self.current.decorrelation_steps == Some(0);
        for _ in 0..most {
            if is_over || round.limits.is_cancelled() {
                break;
            }
            let warmup = Warmup { iteration: trace.warmup, length };
            let tuning = self.current.decorrelation_steps.is_none().then_some(warmup);
            let Some(has_settled) = self.transition(tuning, round)? else { break };
            if self.current.keeps_warmup {
                let values = self.current.point.values();
                let row = with_derived(values, trace.columns.len(), &mut self.density);
                if is_abandoned() {
                    break;
                }
                trace.warmup_draws.extend(row);
            }
            self.current.recorded_steps += 1;
            trace.warmup += 1;
            if let Some(left) = &mut self.current.decorrelation_steps {
                *left -= 1;
                is_over = *left == 0;
            } else {
                is_over = warmup.is_last(has_settled || trace.warmup >= LONGEST_WARMUP);
            }
        }
        if is_over {
            self.current.warm = true;
            trace.warmup_counts = std::mem::take(&mut self.current.point.counts);
        }
        Ok(())
    }

    fn sample(&mut self, trace: &mut Trace, round: &Round, most: u64) -> Result<()> {
        let plan = &round.plan;
        let (columns, width) = (trace.columns.len(), trace.columns.len() + trace.statistics.len());
        self.rows.resize(width * BATCH.min(plan.draws), 0.0);
        let mut until_kept = plan.thin - (trace.transitions % plan.thin as u64) as usize;
        for _ in 0..most.min(plan.transitions_left(trace)) {
            if round.limits.is_cancelled() || self.transition(None, round)?.is_none() {
                break;
            }
            until_kept -= 1;
            if until_kept > 0 {
                self.current.recorded_steps += 1;
                trace.transitions += 1;
                continue;
            }
            let ChainState { point, state, evaluations, regions, relabelling, .. } =
                &mut self.current;
            let (row, statistics) = self.rows[self.filled * width..][..width].split_at_mut(columns);
            let (values, derived) = row.split_at_mut(point.values().len());
            values.copy_from_slice(point.values());
            let mut usual_position = None;
            if let Some(relabelling) = relabelling {
                let target = &mut Target::new(&mut *self.density.density, point);
                let position = target.point().position().to_vec();
                usual_position = relabelling.usual_position(&position, target);
                random_labels::assign(relabelling, values, target, &self.rng)?;
            }
            if !derived.is_empty() {
                self.density.derive(values, derived);
            }
            if (relabelling.is_some() || !derived.is_empty()) && is_abandoned() {
                break;
            }
            statistics[0] = point.log_density_of_values();
            statistics[1] = (point.counts.evaluations - *evaluations) as f64;
            *evaluations = point.counts.evaluations;
            self.sampler.record(state, &mut statistics[STATISTICS.len()..]);
            let position = usual_position.as_deref().unwrap_or(point.position());
            regions.note(position, &mut trace.visit_counts.visits);
            // Counted only now, so that it matches the draws even if the code above panics.
            self.current.recorded_steps += 1;
            trace.transitions += 1;
            (until_kept, self.filled) = (plan.thin, self.filled + 1);
            if self.filled == BATCH {
                self.flush(trace);
            }
        }
        Ok(())
    }
}

impl<'a> Steps<'a> for Worker<'a> {
    type Copy = Moment;

    fn copy(&self) -> Moment {
        let ChainState { point, state, steps, .. } = &self.current;
        Moment {
            point: point.clone(),
            state: state.clone(),
            offset: self.rng.get_word_pos(),
            steps: *steps,
        }
    }

    fn rewind_to(&mut self, Moment { point, state, offset, steps }: Moment) {
        self.current.point = point;
        self.current.state = state;
        self.current.steps = steps;
        self.rng.set_word_pos(offset);
        self.broken = false;
    }

    fn density(&mut self) -> &mut Journalled<'a> {
        &mut self.density
    }
}
