//! The slow evaluations of a step, kept so that the step can be abandoned and later replayed for nothing.
//!
//! A step is a climb or a transition. It is a function of the state before it and of the density's values, so with
//! those on record a second attempt comes to the same place.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::control::clock::Instant;
use crate::control::{self, work};
use crate::density::wrapper::forward_density;
use crate::density::{Batching, Evaluation, LogDensity, Parameters, Transform};
use crate::math::threads::allowed;

/// An evaluation is kept if it takes this long, and this much longer for each number of its gradient. So a
/// journal grows by under a megabyte a second.
const SLOW: Duration = Duration::from_micros(100);
const SLOW_FOR_EACH: Duration = Duration::from_micros(10);
/// After so many quick evaluations in a row, only one in so many is timed.
const QUICK_STREAK: u64 = 64;
/// A batch can pause after this many evaluations for each thread.
const SLICE: usize = 8;

#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    /// `None` for want of a gradient.
    value: Option<f64>,
    /// Empty unless it was asked for.
    gradient: Vec<f64>,
    /// What its solvers counted, which a replay must count too.
    operations: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Journal {
    /// The number of the step that was abandoned.
    step: u64,
    /// By a hash of what was asked.
    entries: BTreeMap<u64, Entry>,
}

/// A density that answers from a journal where it can, and adds to it.
pub(super) struct Journalled<'a> {
    pub density: Box<dyn LogDensity + Send + 'a>,
    pub journal: Journal,
    /// The calls that have reached the density.
    pub calls: u64,
    /// The calls that are left, if they are capped, and whether a step has asked for more.
    pub allowance: Option<u64>,
    pub is_spent: bool,
    step: u64,
    /// What the present attempt has evaluated, and the time that a replay would save.
    fresh: Vec<(u64, Entry)>,
    saved: Duration,
    /// When the attempt began, and from when it should pause if most of its work is on record.
    pause: Option<(Instant, Instant)>,
    quick_streak: u64,
}

#[derive(Hash)]
enum Call<'c> {
    Values,
    Block(&'c [usize]),
    Position { jacobian: bool },
}

impl<'a> Journalled<'a> {
    pub fn new(density: Box<dyn LogDensity + Send + 'a>, journal: Journal) -> Self {
        Self {
            density,
            journal,
            calls: 0,
            allowance: None,
            is_spent: false,
            step: 0,
            fresh: Vec::new(),
            saved: Duration::ZERO,
            pause: None,
            quick_streak: 0,
        }
    }

    /// Asks an attempt that begins `now` to pause at the time `at`.
    pub fn pause_at(&mut self, now: Instant, at: Option<Instant>) {
        self.pause = at.map(|at| (now, at));
        self.saved = Duration::ZERO;
    }

    /// Whether there is a step to replay.
    #[inline]
    pub fn has_entries(&self) -> bool {
        !self.journal.entries.is_empty()
    }

    /// The density for the step of this number.
    #[inline]
    pub fn begin_step(&mut self, step: u64) -> &mut dyn LogDensity {
        self.step = step;
        self.fresh.clear();
        self
    }

    /// Drops the journal if its step is now done.
    #[inline]
    pub fn end_step(&mut self) {
        if self.has_entries() && self.step >= self.journal.step && !control::is_abandoned() {
            self.journal = Journal::default();
        }
    }

    /// Keeps what an abandoned attempt has evaluated.
    pub fn keep(&mut self) {
        if self.fresh.is_empty() {
            return;
        }
        if self.step != self.journal.step {
            self.journal = Journal { step: self.step, entries: BTreeMap::new() };
        }
        self.journal.entries.extend(self.fresh.drain(..));
    }

    #[inline]
    fn evaluate(
        &mut self,
        call: Call,
        input: &[f64],
        mut gradient: Option<&mut [f64]>,
    ) -> Evaluation<Option<f64>> {
        let has_gradient = gradient.is_some();
        if let Some(entry) = self.entry(&call, input, has_gradient)
            && gradient.as_ref().is_none_or(|gradient| gradient.len() == entry.gradient.len())
        {
            if let Some(gradient) = gradient {
                gradient.copy_from_slice(&entry.gradient);
            }
            work::add(entry.operations);
            return Ok(entry.value);
        }
        if self.allowance == Some(0) {
            self.is_spent = true;
            control::abandon();
            return Ok(Some(f64::NAN));
        }
        let is_timed = self.allowance.is_some()
            || self.quick_streak < QUICK_STREAK
            || self.quick_streak.is_multiple_of(QUICK_STREAK);
        let began = is_timed.then(|| (Instant::now(), work::Mark::now()));
        // It is counted first, as a call that fails or panics has its cost too.
        let counted = (self.calls, self.allowance);
        self.count(1);
        let value = self.pass_on(&call, input, gradient.as_deref_mut())?;
        if value.is_none() {
            (self.calls, self.allowance) = counted;
        }
        self.quick_streak += 1;
        if let Some((began, mark)) = began {
            let slopes = gradient.as_deref().unwrap_or_default();
            let now = Instant::now();
            // An evaluation that was itself cut short has no value.
            if self.is_worth_keeping(now - began, slopes.len()) && !control::is_abandoned() {
                let operations = mark.operations_since();
                let entry = Entry { value, gradient: slopes.to_vec(), operations };
                self.fresh.push((key(&call, input, has_gradient), entry));
                self.note_saving(now, now - began);
            }
        }
        Ok(value)
    }

    #[inline]
    fn entry(&self, call: &Call, input: &[f64], has_gradient: bool) -> Option<&Entry> {
        if !self.has_entries() || self.step != self.journal.step {
            return None;
        }
        self.journal.entries.get(&key(call, input, has_gradient))
    }

    #[inline]
    fn count(&mut self, calls: u64) {
        self.calls += calls;
        if let Some(allowance) = &mut self.allowance {
            *allowance -= calls;
        }
    }

    /// Under a cap every evaluation is dear.
    fn is_worth_keeping(&self, time: Duration, slopes: usize) -> bool {
        self.allowance.is_some() || time >= SLOW + SLOW_FOR_EACH * slopes as u32
    }

    fn note_saving(&mut self, now: Instant, time: Duration) {
        self.quick_streak = 0;
        self.saved += time;
        if let Some((began, at)) = self.pause
            && now >= at
            && 2 * self.saved >= now - began
        {
            control::abandon();
        }
    }

    #[inline]
    fn pass_on(
        &mut self,
        call: &Call,
        input: &[f64],
        gradient: Option<&mut [f64]>,
    ) -> Evaluation<Option<f64>> {
        match (call, gradient) {
            (Call::Values, None) => self.density.log_density(input).map(Some),
            (Call::Values, Some(gradient)) => {
                self.density.log_density_with_gradient(input, gradient)
            }
            (Call::Block(block), gradient) => {
                self.density.block_log_density(block, input, gradient)
            }
            (&Call::Position { jacobian }, gradient) => self
                .inner_transform()
                .unconstrained_log_density(input, jacobian, gradient)
                .map(Some),
        }
    }

    fn inner_transform(&mut self) -> &mut dyn Transform {
        self.density.transform().expect("it is offered only if the density has one")
    }
}

fn key(call: &Call, input: &[f64], has_gradient: bool) -> u64 {
    let mut hasher = DefaultHasher::new();
    (call, has_gradient, work::limit()).hash(&mut hasher);
    for value in input {
        hasher.write_u64(value.to_bits());
    }
    hasher.finish()
}

impl Batching for Journalled<'_> {
    fn evaluate_batch(&mut self, values: &[f64], log_densities: &mut [Option<f64>]) {
        let width = self.parameters().len();
        let slice = SLICE * allowed();
        for (values, found) in values.chunks(slice * width).zip(log_densities.chunks_mut(slice)) {
            let mut missing = Vec::new();
            for (index, row) in values.chunks(width).enumerate() {
                match self.entry(&Call::Values, row, false) {
                    Some(entry) => found[index] = entry.value,
                    None => missing.push(index),
                }
            }
            missing.truncate(self.allowance.map_or(slice, |left| left.min(slice as u64) as usize));
            let Some(&last) = missing.last() else { continue };
            let began = Instant::now();
            if let Some(batching) = self.density.batching() {
                batching.evaluate_batch(&values[..(last + 1) * width], &mut found[..=last]);
            }
            let now = Instant::now();
            let each = (now - began) / missing.len().div_ceil(allowed()) as u32;
            let asked = missing.len();
            missing.retain(|&index| found[index].is_some());
            // The others have failed, unless the batch was cut short.
            self.count(if control::must_stop() { missing.len() } else { asked } as u64);
            if self.is_worth_keeping(each, 0) {
                for index in missing {
                    let entry = Entry { value: found[index], gradient: Vec::new(), operations: 0 };
                    let row = &values[index * width..][..width];
                    self.fresh.push((key(&Call::Values, row, false), entry));
                }
                self.note_saving(now, now - began);
            }
        }
    }
}

impl LogDensity for Journalled<'_> {
    forward_density!();

    fn parameters(&self) -> &Parameters {
        self.density.parameters()
    }

    fn log_density(&mut self, values: &[f64]) -> Evaluation {
        Ok(self.evaluate(Call::Values, values, None)?.unwrap_or(f64::NAN))
    }

    fn log_density_with_gradient(
        &mut self,
        values: &[f64],
        gradient: &mut [f64],
    ) -> Evaluation<Option<f64>> {
        self.evaluate(Call::Values, values, Some(gradient))
    }

    fn block_log_density(
        &mut self,
        block: &[usize],
        values: &[f64],
        gradient: Option<&mut [f64]>,
    ) -> Evaluation<Option<f64>> {
        self.evaluate(Call::Block(block), values, gradient)
    }

    fn transform(&mut self) -> Option<&mut dyn Transform> {
        self.density.transform().is_some().then_some(self)
    }

    fn batching(&mut self) -> Option<&mut dyn Batching> {
        self.density.batching().is_some().then_some(self)
    }
}

impl Transform for Journalled<'_> {
    fn constrain(&mut self, position: &[f64], values: &mut [f64]) -> f64 {
        self.inner_transform().constrain(position, values)
    }

    fn unconstrain(&mut self, values: &[f64], position: &mut [f64]) {
        self.inner_transform().unconstrain(values, position);
    }

    fn unconstrained_log_density(
        &mut self,
        position: &[f64],
        jacobian: bool,
        gradient: Option<&mut [f64]>,
    ) -> Evaluation {
        Ok(self.evaluate(Call::Position { jacobian }, position, gradient)?.unwrap_or(f64::NAN))
    }

    fn has_gradient(&mut self) -> bool {
        self.inner_transform().has_gradient()
    }
}
