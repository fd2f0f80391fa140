//! Non-reversible parallel tempering.

mod ladder;
mod reference;
mod rungs;
mod tally;
mod tempered;

use serde::{Deserialize, Serialize};

use self::ladder::{Ladder, SHORTEST_ROUND, Spacing};
pub use self::reference::Reference;
use self::rungs::Rungs;
pub use self::tempered::{Origin, Tempered};
use super::adapt::schedule::Schedule;
use super::{BoxedSampler, Point, Sampler, Target, Tuning, Warmup};
use crate::density::{Measure, Nesting};
use crate::geometry::Findings;
use crate::geometry::modes::Mode;
use crate::geometry::search::Search;
use crate::{Error, Generator, Result};

/// Automatic warm-up places the rungs for this many scans.
const PLACING: usize = 512;
/// The most climbs from draws of the reference.
const MOST_CLIMBS: usize = 1000;
/// Warm-up ends with this many scans under the final tuning, which give the evidence its first sums.
const SETTLING: usize = 128;

/// Non-reversible parallel tempering (Syed et al., 2019): for a target with separate modes, and
/// for its [evidence](crate::chain::Chain::log_evidence).
///
/// Each chain keeps a ladder of rungs, from a [`Reference`] that can be drawn from exactly to the
/// target. The rung of power β has the density reference^(1 − β) × target^β. A transition moves
/// every rung with the inner sampler, then offers neighbours a swap. Warm-up chooses the number
/// of rungs and their powers, and tunes the inner sampler for each. It also searches for modes, and
/// if it finds several, every rung tries to [jump](Self::leaps) between them.
///
/// The reference is a `Model`'s prior, or else the uniform distribution if every parameter is
/// bounded. Any other target needs [`reference`](Self::reference).
///
/// ```
/// use ergodic::prelude::*;
///
/// // Three quarters of the mass lie near 5, and the rest near -5.
/// let peaks = density(Parameters::new().interval("x", -10.0, 10.0), |x| {
///     -50.0 * (x[0].abs() - 5.0).powi(2) + if x[0] > 0.0 { 3f64.ln() } else { 0.0 }
/// });
/// let chain = Tempering::new(Slice::new()).on(&peaks).seed(1).run()?;
/// let weight = chain.expectation(|x| f64::from(x[0] > 0.0))?;
/// assert!((weight.value - 0.75).abs() < 0.05);
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone)]
pub struct Tempering<'a> {
    inner: BoxedSampler<'a>,
    reference: Option<Reference>,
    ladder: Ladder,
    leaps: bool,
}

/// The state of a [`Tempering`] chain.
#[derive(Clone, Serialize, Deserialize)]
pub struct TemperingState {
    rungs: Rungs,
    origin: Origin,
    spacing: Spacing,
    dimension: usize,
    /// The rounds in which the rungs are placed.
    schedule: Schedule,
    /// The scans of automatic warm-up since the last rung was tuned.
    settled: usize,
}

impl<'a> Tempering<'a> {
    /// Tempers any sampler that moves by the density it is given. That rules out
    /// [`Gibbs::exact`](super::Gibbs::exact), whose conditionals are the untempered target's.
    pub fn new(sampler: impl Sampler + 'a) -> Self {
        Self {
            inner: BoxedSampler::new(sampler),
            reference: None,
            ladder: Ladder::Tuned,
            leaps: true,
        }
    }

    /// Sets the distribution at the hot end of the ladder. It should cover every mode.
    pub fn reference(mut self, reference: Reference) -> Self {
        self.reference = Some(reference);
        self
    }

    /// Fixes the number of rungs, from 2 to 1000, with the reference and the target among them.
    /// Warm-up still spaces them.
    pub fn rungs(mut self, count: usize) -> Self {
        self.ladder = Ladder::Rungs(count);
        self
    }

    /// Fixes the whole ladder, in place of [`rungs`](Self::rungs): powers that rise from 0 to 1.
    pub fn powers(mut self, powers: impl Into<Vec<f64>>) -> Self {
        self.ladder = Ladder::Powers(powers.into());
        self
    }

    /// Whether every rung carries a [`ModeJump`](super::ModeJump). On a warm rung a mode's weight
    /// goes with its volume, so only a jump reaches one that is much narrower than the others.
    /// It is on by default, for up to 100 dimensions and no integers.
    pub fn leaps(mut self, leaps: bool) -> Self {
        self.leaps = leaps;
        self
    }
}

impl Sampler for Tempering<'_> {
    type State = TemperingState;

    fn start(&self, target: &mut Target, rng: &mut Generator) -> Result<TemperingState> {
        let refuse = |place| {
            let remedy = "its rungs need a target that stays the same; make one `Tempering` the \
                          outermost sampler, as in `Tempering::new(gibbs)`";
            Err(Error::invalid("`Tempering`", place, remedy))
        };
        match target.nesting {
            Nesting::Outermost => self.ladder.validate()?,
            Nesting::Block => return refuse("a Gibbs block"),
            Nesting::Rung => return refuse("inside another `Tempering`"),
        }
        let mut origin = Origin::new(target.density, self.reference.as_ref())?;
        let mut path = Tempered::new(target.density, &mut origin, self.reference.as_ref())?;
        let spacing = Spacing::new(path.spread(target.point, rng)?);
        let powers = self.ladder.first(spacing);
        let rungs = Rungs::new(&powers, None, &self.inner, &mut path, target.point, rng)?;
        drop(path);
        Ok(TemperingState {
            rungs,
            origin,
            spacing,
            dimension: target.parameters().dimension(),
            schedule: Schedule::default(),
            settled: 0,
        })
    }

    fn adopt(&self, state: &mut TemperingState, findings: &Findings) {
        // A new start brings no new modes, and the rungs may have found more than the search.
        if self.leaps && !findings.has_new_start {
            let fits = |mode: &&Mode| mode.gaussian.dimension == state.dimension;
            state.rungs.mode_jump.modes = findings.modes.iter().filter(fits).cloned().collect();
        }
    }

    fn step(
        &self,
        state: &mut TemperingState,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        let path = &mut Tempered::new(target.density, &mut state.origin, self.reference.as_ref())?;
        state.rungs.scan(&self.inner, path, target.point, None, rng)
    }

    fn warm_up(
        &self,
        state: &mut TemperingState,
        target: &mut Target,
        Warmup { iteration, length }: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        let TemperingState { rungs, origin, spacing, schedule, settled, .. } = state;
        let path = &mut Tempered::new(target.density, origin, self.reference.as_ref())?;
        let room = length.map_or(PLACING, |length| length / 2);
        // The last round of placing then sees every mode that was found.
        if self.leaps && iteration == room / 2 {
            add_modes(&mut rungs.mode_jump.modes, path, target.point, rng)?;
        }
        let placing = self.ladder.placing(room);
        if iteration == 0 {
            *schedule = Schedule::new(placing, SHORTEST_ROUND);
        }
        let round = schedule.window.clone();
        let is_placing = !round.is_empty();
        // Each new ladder has new targets, so the inner sampler warms up afresh on it.
        let (start, end) =
            if is_placing { (round.start, Some(round.end)) } else { (placing, length) };
        let inner = Warmup { iteration: iteration - start, length: end.map(|end| end - start) };
        // What the rungs did on the way to their targets must not enter the sums.
        let is_arriving = match inner.length {
            Some(length) if is_placing => inner.iteration < length / 4,
            Some(length) => inner.iteration < length / 2,
            None => !rungs.are_tuned() || iteration < room / 2,
        };
        rungs.scan(&self.inner, path, target.point, Some(inner), rng)?;
        if is_arriving {
            rungs.tally.clear();
        }
        rungs.round_trips = 0;
        if is_placing && round.end == iteration + 1 {
            let powers = self.ladder.refit(*spacing, &rungs.powers(), &rungs.tally.refusals());
            *rungs = Rungs::new(&powers, Some(rungs), &self.inner, path, target.point, rng)?;
            schedule.double();
        }
        if inner.length.is_none() && !is_arriving {
            *settled += 1;
        }
        Ok(length.map_or(*settled >= SETTLING, |length| iteration + 1 >= length))
    }

    fn forget(&self, state: &mut TemperingState) {
        state.rungs.forget(&self.inner);
    }

    fn statistics(&self, state: &TemperingState) -> Vec<String> {
        // These count from the end of warm-up, or near it, so that thinning loses nothing.
        let counts = [Measure::RoundTrips, Measure::Scans, Measure::LogEvidence].map(Measure::name);
        let own = ["hot_divergences".into()].into_iter().chain(counts).take(state.own_statistics());
        own.chain(self.inner.statistics(state.rungs.cold_state())).collect()
    }

    fn record(&self, state: &TemperingState, statistics: &mut [f64]) {
        let (own, inner) = statistics.split_at_mut(state.own_statistics());
        let Rungs { hot_divergences, round_trips, tally, .. } = &state.rungs;
        let counts = [*hot_divergences, *round_trips, tally.scans].map(|count| count as f64);
        own[..counts.len()].copy_from_slice(&counts);
        own[counts.len()..].fill(tally.log_evidence());
        self.inner.record(state.rungs.cold_state(), inner);
    }

    fn settings(&self) -> String {
        let Self { inner, reference, ladder, leaps } = self;
        format!("Tempering({}, {reference:?}, {ladder:?}, leaps: {leaps})", inner.settings())
    }

    fn tuning(&self, state: &TemperingState) -> Tuning {
        let powers = state.rungs.powers();
        let trips = state.rungs.round_trips;
        let mut tuning = self.inner.tuning(state.rungs.cold_state());
        tuning.method += &format!(", tempered on {} rungs, {trips} round trips", powers.len());
        let acceptance: Vec<f64> = state.rungs.tally.refusals().iter().map(|r| 1.0 - r).collect();
        tuning
            .with("powers", powers)
            .with("swap_acceptance", acceptance)
            .with("peaks", [state.rungs.mode_jump.modes.len() as f64])
    }
}

impl TemperingState {
    fn own_statistics(&self) -> usize {
        if self.origin.has_evidence { 4 } else { 3 }
    }
}

/// Carries the search for modes on from draws of the reference, which it did not know of.
fn add_modes(
    modes: &mut Vec<Mode>,
    path: &mut Tempered,
    cold: &mut Point,
    rng: &mut Generator,
) -> Result<()> {
    let spent = cold.counts.evaluations;
    let mut values = Vec::new();
    let target = &mut path.at(1.0, cold);
    if target.parameters().first_integer().is_some() {
        return Ok(());
    }
    let mut search = Search::new(target, &vec![1.0; target.parameters().dimension()])?;
    for mode in modes.drain(..) {
        search.add(mode);
    }
    // It may take twice the evaluations that the chain has made.
    while cold.counts.evaluations < 3 * spent && search.climbs < MOST_CLIMBS {
        path.draw(&mut values, rng)?;
        let target = &mut path.at(1.0, cold);
        let start = target.position_of(&values).unwrap_or(search.base.position.clone());
        target.quietly(|target| search.climb_from_best(target, vec![start]))?;
        search.climbs += 1;
    }
    path.at(1.0, cold).quietly(|target| search.weigh(target, rng))?;
    // On a warm rung the shares are quite different, so all are offered alike.
    modes.extend(search.modes.into_iter().map(|mode| Mode { share: 1.0, ..mode }));
    Ok(())
}
