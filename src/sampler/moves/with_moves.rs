//! A sampler that carries extra moves.

use std::sync::Arc;

use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use super::rescaling::{LARGEST_DIMENSION, Rescaling};
use super::transport::Transport;
use super::{ModeJump, Move, attempt};
use crate::geometry::tails::Tail;
use crate::geometry::{Findings, Window};
use crate::sampler::compose::forward;
use crate::sampler::{Gaussian, Sampler, Target, Tuning, Warmup};
use crate::{Error, Generator, Result};

/// The transitions in which rescalings are on trial, and their greatest share of a set warm-up.
const TRIAL: (usize, usize) = (100, 8);

/// A mode with a smaller share of the mass and of every variance is not worth a jump.
const LEAST_INFLUENCE: f64 = 1e-4;

/// Follows each transition of a sampler with some [`Move`]s.
///
/// Beside those that you add, it has its own: jumps between the modes that the search has found,
/// jumps along each tail that is heavier than the sampler's [approximation](Sampler::approximation) has it, and,
/// given a gradient, rescalings of funnels. A rescaling is kept only if it moves the funnel's
/// scale further for each evaluation than the sampler does.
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
    /// The sampler's approximation at the end of warm-up.
    tuned: Option<Gaussian>,
    transport: Option<Transport>,
    tail_jumps: Vec<Tail>,
    rescalings: Vec<Rescaling>,
    /// The sampler's warm-up draws, until the moves have been looked for.
    draws: Option<Window>,
    /// For each rescaling, the squared changes of its scale and the evaluations that they took:
    /// by the sampler, and by the move.
    progress: Vec<[(f64, f64); 2]>,
    trials: usize,
    proposal: Vec<f64>,
}

impl Found {
    fn plan_transport(&mut self) {
        let known = self.mode_jumps.first().zip(self.tuned.as_ref());
        self.transport = known.and_then(|(jump, tuned)| Transport::new(&jump.modes, tuned));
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

    /// One transition of the rescalings' trial.
    fn try_rescalings(
        &self,
        WithMovesState { inner, found }: &mut WithMovesState<S::State>,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        let before = target.point().clone();
        self.sampler.step(inner, target, rng)?;
        let after = target.point().clone();
        for (rescaling, [theirs, own]) in found.rescalings.iter().zip(&mut found.progress) {
            let scale = rescaling.scale_coordinate;
            theirs.0 += (after.position()[scale] - before.position()[scale]).powi(2);
            theirs.1 += (after.counts.evaluations - before.counts.evaluations) as f64;
            let from = target.point().position()[scale];
            let (chance, has_moved) = attempt(rescaling, target, &mut found.proposal, rng)?;
            // After a move, the sampler evaluates its gradient afresh.
            *own = (own.0 + chance * (found.proposal[scale] - from).powi(2), own.1 + 1.0 + chance);
            if has_moved {
                self.sampler.forget(inner);
            }
        }
        found.trials += 1;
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
        let draws = Some(Window::new(dimension, 512));
        let found = Found { draws, proposal: vec![0.0; dimension], ..Found::default() };
        Ok(WithMovesState { inner: self.sampler.start(target, rng)?, found })
    }

    fn step(
        &self,
        WithMovesState { inner, found }: &mut Self::State,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        match &mut found.transport {
            Some(transport) => {
                self.sampler.forget(inner);
                transport.step(target, rng, |part, rng| self.sampler.step(inner, part, rng))?
            }
            None => self.sampler.step(inner, target, rng)?,
        }
        let rescalings = found.rescalings.iter().map(|x| x as &dyn Move);
        let tail_jump = found.tail_jumps.choose(rng).map(|x| x as &dyn Move);
        let mode_jumps = found.mode_jumps.iter().map(|x| x as &dyn Move);
        for extra in
            rescalings.chain(tail_jump).chain(mode_jumps).chain(self.given.iter().map(|x| &**x))
        {
            if attempt(extra, target, &mut found.proposal, rng)?.1 {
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
        let WithMovesState { inner, found } = state;
        let Some(draws) = &mut found.draws else {
            self.try_rescalings(state, target, rng)?;
            let Found { rescalings, progress, trials, .. } = &mut state.found;
            let is_last = warmup.is_last(*trials >= TRIAL.0);
            let mut pays = progress.iter().map(|[theirs, own]| own.0 / own.1 > theirs.0 / theirs.1);
            rescalings.retain(|_| !is_last || pays.next() == Some(true));
            return Ok(is_last);
        };
        let length = warmup.length.map(|length| length - TRIAL.0.min(length / TRIAL.1));
        let own = Warmup { length, ..warmup };
        let is_over = own.is_last(self.sampler.warm_up(inner, target, own, rng)?);
        let dimension = target.point().position().len();
        if dimension <= LARGEST_DIMENSION {
            draws.offer(&[target.point().position()]);
        }
        if is_over {
            if let Some(gaussian) = self.sampler.approximation(inner) {
                draws.drop_oldest(0.3);
                let draws = draws.columns(0, dimension);
                found.tail_jumps = target.quietly(|target| Tail::find(gaussian, target))?;
                found.rescalings = Rescaling::find(draws, gaussian, target)?;
                found.tuned = Some(gaussian.clone());
                found.plan_transport();
            }
            (found.draws, found.progress) =
                (None, vec![Default::default(); found.rescalings.len()]);
        }
        Ok(warmup.is_last(is_over && found.rescalings.is_empty()))
    }

    fn adopt(&self, state: &mut Self::State, findings: &Findings) {
        self.sampler.adopt(&mut state.inner, findings);
        state.found.mode_jumps =
            findings.rivals(LEAST_INFLUENCE).into_iter().map(|modes| ModeJump { modes }).collect();
        state.found.plan_transport();
    }

    forward!(self, state => self.sampler, state.inner; forget, statistics, approximation);

    fn settings(&self) -> String {
        format!("WithMoves({}, {} given)", self.sampler.settings(), self.given.len())
    }

    fn tuning(&self, WithMovesState { inner, found }: &Self::State) -> Tuning {
        let axes = Vec::from_iter(found.tail_jumps.iter().map(|jump| jump.axis as f64));
        let mut scales = Vec::from_iter(found.rescalings.iter().map(|x| x.scale_coordinate as f64));
        scales.dedup();
        let mut tuning = self.sampler.tuning(inner);
        match &found.mode_jumps[..] {
            [] => {}
            [only] => tuning.method += &format!(", with jumps between {} modes", only.modes.len()),
            each => {
                tuning.method +=
                    &format!(", with jumps between modes along {} coordinates", each.len())
            }
        }
        tuning.with("heavy_axes", axes).with("funnel_hubs", scales)
    }
}
