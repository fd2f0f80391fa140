//! A sampler that carries extra moves.

use std::sync::Arc;

use rand::RngExt;
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use super::rescaling::{LARGEST_DIMENSION, Rescaling};
use super::{ModeJump, Move, attempt};
use crate::density::VALUE_COST;
use crate::geometry::relabelling::Relabelling;
use crate::geometry::tails::Tail;
use crate::geometry::{Findings, Window};
use crate::sampler::compose::forward;
use crate::sampler::trial::{Entrant, LONGEST, Safeguard, Trial};
use crate::sampler::{Gaussian, Sampler, Target, Tuning, Warmup};
use crate::{Error, Generator, Result};

/// The kernels of the trial. One for each rescaling follows.
const SAMPLER: usize = 0;
const TAIL_JUMP: usize = 1;
const FIRST_RESCALING: usize = 2;
/// A short trial seldom meets the far tails that the jumps are for.
const SAFEGUARD: Safeguard = Safeguard::of(TAIL_JUMP);
/// Every move has a turn in each transition of the trial, so it is short.
const TRIAL_LENGTH: usize = LONGEST / 2;
/// It takes at most one part in so many of a set warm-up.
const TRIAL_PARTS: usize = 8;
/// The warm-up draws that are kept to look for funnels in, and the share of them that is burn-in.
const KEPT_DRAWS: usize = 512;
const BURN_IN: f64 = 0.3;

/// A mode with a smaller share of the mass and of every variance is not worth a jump.
const LEAST_INFLUENCE: f64 = 1e-4;

/// Follows each transition of a sampler with some [`Move`]s.
///
/// Beside those that you add, it has its own: jumps between the modes that the search has found,
/// jumps along each tail that is heavier than the sampler's [approximation](Sampler::approximation) has it, and,
/// given a gradient, rescalings of funnels. A trial in warm-up sets how often tail jumps are
/// made, and keeps a rescaling only if it moves the funnel's scale further for its cost than the sampler does.
///
/// ```
/// use ergodic::prelude::*;
/// use ergodic::sampler::WithMoves;
///
/// let student = density(1, |x| -2.0 * (1.0 + x[0] * x[0] / 3.0).ln());
/// let chain = WithMoves::new(RandomWalk::new()).on(&student).seed(1).run()?;
/// assert_eq!(chain.tuning()[0].get("heavy_axes"), Some(&[0.0][..]));
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone)]
pub struct WithMoves<'a, S> {
    sampler: S,
    given: Vec<Arc<dyn Move + 'a>>,
}

/// The state of a [`WithMoves`] chain.
#[derive(Clone, Serialize, Deserialize)]
pub struct WithMovesState<State> {
    inner: State,
    found: Found,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Found {
    mode_jumps: Vec<ModeJump>,
    relabelling: Option<Relabelling>,
    tail_jumps: Vec<Tail>,
    rescalings: Vec<Rescaling>,
    /// The chance that a transition is followed by a tail jump, and by each rescaling.
    tail_jump_chance: f64,
    rescaling_chance: f64,
    stage: Stage,
    effort: usize,
    proposal: Vec<f64>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
enum Stage {
    /// With the sampler's draws so far.
    WarmingSampler(Window),
    Trying(Box<Trial>),
    #[default]
    Tuned,
}

impl Found {
    /// Looks for where the target departs from the sampler's approximation, and puts any moves for that on trial.
    fn find_moves(
        &mut self,
        gaussian: &Gaussian,
        mut draws: Window,
        target: &mut Target,
    ) -> Result<()> {
        draws.drop_oldest(BURN_IN);
        let draws = draws.columns(0, target.point().position().len());
        self.tail_jumps = target.quietly(|target| Tail::find(gaussian, target))?;
        self.rescalings = Rescaling::find(draws, gaussian, target)?;
        self.tail_jump_chance = 1.0;
        self.rescaling_chance = 1.0;
        if !self.tail_jumps.is_empty() || !self.rescalings.is_empty() {
            let kernels = vec![Entrant::ready(VALUE_COST); FIRST_RESCALING + self.rescalings.len()];
            self.stage = Stage::Trying(Box::new(
                Trial::new(kernels, 0.0, self.effort).lasting(TRIAL_LENGTH),
            ));
        }
        Ok(())
    }

    /// No move is made more than once in a transition, as a second would mostly undo the first.
    fn end_trial(&mut self, trial: &Trial) {
        let chances = trial.chances(SAFEGUARD);
        self.tail_jump_chance = (chances[TAIL_JUMP] / chances[SAMPLER]).min(1.0);
        let mut gaining = 0.0;
        let mut cost = 0.0;
        for (k, rescaling) in std::mem::take(&mut self.rescalings).into_iter().enumerate() {
            let kernel = FIRST_RESCALING + k;
            let speed = |kernel| trial.speed_along(kernel, rescaling.scale_coordinate);
            if speed(kernel) > speed(SAMPLER) {
                self.rescalings.push(rescaling);
                gaining += chances[kernel] * trial.kernel(kernel).transition_cost();
                cost += trial.kernel(kernel).transition_cost();
            }
        }
        // A funnel's neck matters even if other coordinates are slower, so they are a safeguard too.
        let safe = SAFEGUARD.share * trial.kernel(SAMPLER).transition_cost();
        self.rescaling_chance = ((gaining / chances[SAMPLER]).max(safe) / cost).min(1.0);
    }
}

impl<State> WithMovesState<State> {
    pub(in crate::sampler) fn inner(&self) -> &State {
        &self.inner
    }
}

impl<'a, S: Sampler> WithMoves<'a, S> {
    /// A sampler of continuous parameters, with no moves of yours yet.
    pub fn new(sampler: S) -> Self {
        Self { sampler, given: Vec::new() }
    }

    /// Adds a move, which is tried once in every transition after warm-up.
    pub fn and(mut self, extra: impl Move + 'a) -> Self {
        self.given.push(Arc::new(extra));
        self
    }

    /// One transition of the trial, in which the sampler and every move have a turn.
    fn try_moves(
        &self,
        trial: &mut Trial,
        WithMovesState { inner, found }: &mut WithMovesState<S::State>,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        trial.run(SAMPLER, target, |target| self.sampler.step(inner, target, rng))?;
        let mut moves: Vec<(usize, &dyn Move)> = Vec::new();
        if let Some(jump) = found.tail_jumps.choose(rng) {
            moves.push((TAIL_JUMP, jump));
        }
        for (k, rescaling) in found.rescalings.iter().enumerate() {
            moves.push((FIRST_RESCALING + k, rescaling));
        }
        for (kernel, extra) in moves {
            if trial
                .run(kernel, target, |target| attempt(extra, target, &mut found.proposal, rng))?
            {
                self.sampler.forget(inner);
                // The sampler must evaluate its gradient afresh.
                trial.charge(kernel, 1.0);
            }
        }
        Ok(())
    }
}

impl<S: Sampler> Sampler for WithMoves<'_, S> {
    type State = WithMovesState<S::State>;

    fn start(&self, target: &mut Target, rng: &mut Generator) -> Result<Self::State> {
        target.require_continuous("WithMoves")?;
        let dimension = target.parameters().dimension();
        if let Some(other) =
            self.given.iter().filter_map(|x| x.dimension()).find(|&x| x != dimension)
        {
            let remedy = format!("make it for the {dimension} coordinates that this sampler moves");
            return Err(Error::invalid("the dimension of a move", other, remedy));
        }
        let found = Found {
            stage: Stage::WarmingSampler(Window::new(dimension, KEPT_DRAWS)),
            effort: 1,
            proposal: vec![0.0; dimension],
            ..Found::default()
        };
        Ok(WithMovesState { inner: self.sampler.start(target, rng)?, found })
    }

    fn step(
        &self,
        WithMovesState { inner, found }: &mut Self::State,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        self.sampler.step(inner, target, rng)?;
        let mut make = |extra: &dyn Move, rng: &mut Generator| -> Result<()> {
            if attempt(extra, target, &mut found.proposal, rng)? {
                self.sampler.forget(inner);
            }
            Ok(())
        };
        for rescaling in &found.rescalings {
            if rng.random::<f64>() < found.rescaling_chance {
                make(rescaling, rng)?;
            }
        }
        if let Some(jump) = found.tail_jumps.choose(rng)
            && rng.random::<f64>() < found.tail_jump_chance
        {
            make(jump, rng)?;
        }
        for extra in &self.given {
            make(&**extra, rng)?;
        }
        for jump in &found.mode_jumps {
            if jump.attempt(found.relabelling.as_ref(), target, &mut found.proposal, rng)? {
                self.sampler.forget(inner);
            }
        }
        Ok(())
    }

    fn warm_up(
        &self,
        state: &mut Self::State,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        match std::mem::take(&mut state.found.stage) {
            Stage::WarmingSampler(mut draws) => {
                let length =
                    warmup.length.map(|length| length - TRIAL_LENGTH.min(length / TRIAL_PARTS));
                let own = Warmup { length, ..warmup };
                let is_over =
                    own.is_last(self.sampler.warm_up(&mut state.inner, target, own, rng)?);
                if target.point().position().len() <= LARGEST_DIMENSION {
                    draws.offer(&[target.point().position()]);
                }
                if !is_over {
                    state.found.stage = Stage::WarmingSampler(draws);
                } else if let Some(gaussian) = self.sampler.approximation(&state.inner) {
                    state.found.find_moves(gaussian, draws, target)?;
                }
            }
            Stage::Trying(mut trial) => {
                self.try_moves(&mut trial, state, target, rng)?;
                if trial.is_well_measured(SAMPLER) || warmup.is_last(false) {
                    state.found.end_trial(&trial);
                } else {
                    state.found.stage = Stage::Trying(trial);
                }
            }
            Stage::Tuned => self.sampler.step(&mut state.inner, target, rng)?,
        }
        Ok(warmup.is_last(matches!(state.found.stage, Stage::Tuned)))
    }

    fn adopt(&self, state: &mut Self::State, findings: &Findings) {
        self.sampler.adopt(&mut state.inner, findings);
        let sets =
            findings.rivals(LEAST_INFLUENCE).into_iter().chain(findings.element_modes.clone());
        state.found.mode_jumps = sets.map(|modes| ModeJump { modes }).collect();
        state.found.relabelling.clone_from(&findings.relabelling);
        state.found.effort = findings.effort();
    }

    forward!(self, state => self.sampler, state.inner; forget, statistics, approximation, mixture_use);

    fn settings(&self) -> String {
        format!("WithMoves({}, {} given)", self.sampler.settings(), self.given.len())
    }

    fn tuning(&self, WithMovesState { inner, found }: &Self::State) -> Tuning {
        let axes = Vec::from_iter(found.tail_jumps.iter().map(|jump| jump.axis as f64));
        let mut scales = Vec::from_iter(found.rescalings.iter().map(|x| x.scale_coordinate as f64));
        scales.dedup();
        let mut tuning = self.sampler.tuning(inner);
        let dimension = found.proposal.len();
        let (whole, single): (Vec<_>, Vec<_>) =
            found.mode_jumps.iter().partition(|jump| jump.dimension() == Some(dimension));
        if let Some(jump) = whole.first() {
            tuning.method += &format!(", with jumps between {} modes", jump.modes.len());
        }
        if !single.is_empty() {
            let plural = if single.len() == 1 { "" } else { "s" };
            tuning.method +=
                &format!(", with jumps between modes along {} coordinate{plural}", single.len());
        }
        tuning.with("heavy_axes", axes).with("funnel_hubs", scales)
    }
}
