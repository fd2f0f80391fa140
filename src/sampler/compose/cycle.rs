//! Several samplers on one target: all in turn, or one at random.

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::{BoxedSampler, BoxedState, forward};
use crate::density::Measure;
use crate::error::{require_count, require_positive};
use crate::math::variates::pick;
use crate::sampler::{Findings, Sampler, Target, Tuning, Warmup};
use crate::{Generator, Result};

/// Makes a transition of each of its parts in turn.
///
/// Warm-up takes 1000 transitions unless the run sets its length. The statistics of part 0 are
/// recorded as `acceptance[0]` and so on, and `divergent` is 1 if any part diverged.
///
/// ```
/// use ergodic::prelude::*;
/// use ergodic::sampler::{Block, Cycle};
///
/// let normal = density(2, |x| -0.5 * (x[0] * x[0] + x[1] * x[1]));
/// let cycle = Cycle::new().then(RandomWalk::new()).then(Block::new(["x[1]"], Slice::new()));
/// assert!(cycle.on(&normal).seed(1).run()?.eap()["x[1]"].abs() < 0.1);
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Cycle<'a> {
    pub(in crate::sampler) parts: Vec<BoxedSampler<'a>>,
    random_order: bool,
    /// What the parts are confined to, if all of them are.
    names: Vec<String>,
}

/// The state of a [`Cycle`] or a [`Mixture`].
#[derive(Clone, Serialize, Deserialize)]
pub struct CycleState {
    parts: Vec<PartState>,
    /// The parts that the last transition ran.
    order: Vec<usize>,
    divergent: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct PartState {
    inner: BoxedState,
    /// How many statistics it records.
    statistics: usize,
}

impl<'a> Cycle<'a> {
    /// A cycle with no parts yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a part.
    pub fn then(mut self, sampler: impl Sampler + 'a) -> Self {
        self.names.extend_from_slice(sampler.block().unwrap_or_default());
        self.parts.push(BoxedSampler::new(sampler));
        self
    }

    /// Runs the parts in a fresh random order each time.
    pub fn random_order(mut self) -> Self {
        self.random_order = true;
        self
    }

    /// Runs the part that is `chosen`, or else all.
    fn run(
        &self,
        state: &mut CycleState,
        chosen: Option<usize>,
        target: &mut Target,
        warmup: Option<Warmup>,
        rng: &mut Generator,
    ) -> Result<()> {
        let divergences = target.point.counts.divergences;
        state.order.clear();
        match chosen {
            Some(number) => state.order.push(number),
            None => state.order.extend(0..self.parts.len()),
        }
        if self.random_order {
            state.order.shuffle(rng);
        }
        for &number in &state.order {
            let part = &self.parts[number];
            let state = &mut state.parts[number].inner;
            target.hand_to(part.block().is_some())?;
            part.forget(state);
            part.advance(state, target, warmup, rng)?;
        }
        state.divergent = target.point.counts.divergences > divergences;
        target.hand_to(false)
    }

    /// The tuning of the parts, under the name of what they make up.
    pub(in crate::sampler) fn report(&self, name: &str, state: &CycleState) -> Tuning {
        let mut tuning = Tuning::default();
        let mut methods = Vec::new();
        for (number, (part, state)) in self.parts.iter().zip(&state.parts).enumerate() {
            let Tuning { method, values } = part.tuning(&state.inner);
            methods.push(method);
            for (name, value) in values {
                tuning.values.push((format!("{name}[{number}]"), value));
            }
        }
        methods.dedup();
        Tuning { method: format!("{name} ({})", methods.join("; ")), ..tuning }
    }
}

impl Sampler for Cycle<'_> {
    type State = CycleState;

    fn start(&self, target: &mut Target, rng: &mut Generator) -> Result<CycleState> {
        require_count("the number of parts", self.parts.len(), 1, u32::MAX as usize)?;
        let mut parts = Vec::new();
        for part in &self.parts {
            target.hand_to(part.block().is_some())?;
            let inner = part.start(target, rng)?;
            let statistics = part.statistics(&inner).len();
            parts.push(PartState { inner, statistics });
        }
        target.hand_to(false)?;
        Ok(CycleState { parts, order: Vec::new(), divergent: false })
    }

    fn step(&self, state: &mut CycleState, target: &mut Target, rng: &mut Generator) -> Result<()> {
        self.run(state, None, target, None, rng)
    }

    fn warm_up(
        &self,
        state: &mut CycleState,
        target: &mut Target,
        mut warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        // One part's tuning depends on where the others take the chain, so none may stop early.
        warmup.length.get_or_insert(Warmup::DEFAULT_LENGTH);
        self.run(state, None, target, Some(warmup), rng)?;
        Ok(warmup.is_last(false))
    }

    fn adopt(&self, state: &mut CycleState, findings: &Findings) {
        for (part, state) in self.parts.iter().zip(&mut state.parts) {
            part.adopt(&mut state.inner, findings);
        }
    }

    fn statistics(&self, state: &CycleState) -> Vec<String> {
        let mut names = Vec::new();
        for (number, (part, state)) in self.parts.iter().zip(&state.parts).enumerate() {
            names.extend(
                part.statistics(&state.inner).iter().map(|name| format!("{name}[{number}]")),
            );
        }
        let can_diverge = names.iter().any(|name| Measure::of(name) == Some(Measure::Divergent));
        if can_diverge {
            names.push(Measure::Divergent.name());
        }
        names
    }

    fn record(&self, state: &CycleState, mut statistics: &mut [f64]) {
        for (number, (part, own)) in self.parts.iter().zip(&state.parts).enumerate() {
            let statistics = statistics.split_off_mut(..own.statistics).unwrap_or_default();
            match state.order[..] {
                [chosen] if chosen != number => statistics.fill(f64::NAN),
                _ => part.record(&own.inner, statistics),
            }
        }
        statistics.fill(f64::from(state.divergent));
    }

    fn settings(&self) -> String {
        let parts = Vec::from_iter(self.parts.iter().map(Sampler::settings));
        format!("Cycle({}, random_order: {})", parts.join("; "), self.random_order)
    }

    fn tuning(&self, state: &CycleState) -> Tuning {
        self.report("cycle", state)
    }

    fn block(&self) -> Option<&[String]> {
        let is_confined = |part: &BoxedSampler| part.block().is_some_and(|names| !names.is_empty());
        if self.parts.iter().all(is_confined) { Some(&self.names) } else { None }
    }
}

/// Makes a transition of one of its parts, picked at random.
///
/// It warms up and records as a [`Cycle`] does. A part that was not picked records NaN.
///
/// ```
/// use ergodic::prelude::*;
/// use ergodic::sampler::Mixture;
///
/// let normal = density(1, |x| -0.5 * x[0] * x[0]);
/// let mixture = Mixture::new().or(0.9, RandomWalk::new()).or(0.1, Slice::new());
/// assert!(mixture.on(&normal).seed(1).run()?.eap()["x[0]"].abs() < 0.2);
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Mixture<'a> {
    cycle: Cycle<'a>,
    weights: Vec<f64>,
}

impl<'a> Mixture<'a> {
    /// A mixture with no parts yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a part, to be picked in proportion to its weight.
    pub fn or(mut self, weight: f64, sampler: impl Sampler + 'a) -> Self {
        self.weights.push(weight);
        Self { cycle: self.cycle.then(sampler), ..self }
    }
}

impl Sampler for Mixture<'_> {
    type State = CycleState;

    fn start(&self, target: &mut Target, rng: &mut Generator) -> Result<CycleState> {
        for &weight in &self.weights {
            require_positive("a part's weight", weight)?;
        }
        self.cycle.start(target, rng)
    }

    fn step(&self, state: &mut CycleState, target: &mut Target, rng: &mut Generator) -> Result<()> {
        let chosen = pick(self.weights.iter().copied(), rng).unwrap_or(0);
        self.cycle.run(state, Some(chosen), target, None, rng)
    }

    forward!(self, state => self.cycle, *state; adopt, warm_up, statistics);

    fn settings(&self) -> String {
        format!("Mixture({:?}, {})", self.weights, self.cycle.settings())
    }

    fn tuning(&self, state: &CycleState) -> Tuning {
        self.cycle.report("mixture", state)
    }

    fn block(&self) -> Option<&[String]> {
        self.cycle.block()
    }
}
