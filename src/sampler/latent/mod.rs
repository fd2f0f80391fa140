//! The conditional Gaussian map (Kleppe, 2019), read from a model's graph.
//!
//! Normal effects are whitened given their hyperparameters, which removes funnels and correlations
//! alike. Warm-up keeps the map if it costs fewer operations for an effective draw than rotation
//! HMC on the model as it stands.

mod blocked;
mod ellipse;
mod gauge;
mod map;
mod sites;

use serde::{Deserialize, Serialize};

use self::blocked::Blocked;
use self::gauge::Gauge;
use super::rotation::RotationState;
use super::{Findings, Gaussian, Rotation, Sampler, Target, Tuning, Warmup};
use crate::geometry::modes::MATTERS;
use crate::{Error, Generator, Result};

/// The transitions over which a sampler is gauged.
const GAUGED: usize = 80;
/// A set warm-up that is shorter leaves no time for a map.
const SHORTEST: usize = 200;
/// A map mixes if it takes no more transitions than this for an effective draw.
const MIXING: f64 = 15.0;
/// A map that gives an effective draw for the cost of fewer gradients needs no rival.
const UNBEATEN: f64 = 100.0;
/// The rival may warm up for the cost of this many of the map's effective draws.
const PATIENCE: f64 = 300.0;

/// Samples on the map where that pays, and else by [`Rotation`].
#[derive(Clone)]
pub(super) struct Latent;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct LatentState {
    plain: RotationState,
    mapped: Option<Box<Blocked>>,
    stage: Stage,
    /// The iteration at which the stage began.
    since: usize,
    /// The map's cost of an effective draw, and what the rival may spend.
    to_beat: (f64, f64),
}

#[derive(Clone, Serialize, Deserialize)]
enum Stage {
    Unread,
    Fitting,
    /// Whether each block's warm-up is over.
    Tuning([bool; 2]),
    Gauging(Gauge),
    /// The plain sampler warms up, and is then gauged if there is a map to beat.
    Rival,
    GaugingRival(Gauge),
    Done,
}

impl LatentState {
    /// One transition of the stages that use the map. Returns the next stage, if this one is over.
    fn try_map(
        &mut self,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<Option<Stage>> {
        let (Some(mapped), iteration) = (&mut self.mapped, warmup.iteration - self.since) else {
            return Ok(Some(Stage::Rival));
        };
        Ok(match &mut self.stage {
            Stage::Tuning(are_over) => {
                let own = Warmup { iteration, length: warmup.length.map(|length| length / 2) };
                *are_over = mapped.advance(
                    target,
                    are_over.map(|is_over| (!is_over).then_some(own)),
                    rng,
                )?;
                mapped.take_operations();
                (*are_over == [true; 2]).then(|| Stage::Gauging(Gauge::default()))
            }
            Stage::Gauging(gauge) => {
                mapped.advance(target, [None; 2], rng)?;
                gauge.observe(target.point().position(), mapped.take_operations());
                if gauge.draws < GAUGED.min(warmup.length.map_or(GAUGED, |length| length / 8)) {
                    return Ok(None);
                }
                let (cost, is_mixing) = (gauge.cost(), gauge.autocorrelation_time() <= MIXING);
                self.to_beat = (cost, if is_mixing { PATIENCE * cost } else { f64::INFINITY });
                if warmup.length.is_some() && !is_mixing {
                    self.mapped = None;
                }
                let is_unbeaten = warmup.length.is_some() || cost < UNBEATEN * step_cost(target);
                Some(if is_mixing && is_unbeaten { Stage::Done } else { Stage::Rival })
            }
            _ => target
                .quietly(|target| mapped.fit(target, rng))?
                .then_some(Stage::Tuning([false; 2])),
        })
    }

    /// One transition of the plain sampler's stages.
    fn try_rival(
        &mut self,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<Option<Stage>> {
        let (sampler, before) = (Rotation::new(), target.point().counts.evaluations);
        let own = Warmup {
            iteration: warmup.iteration - self.since,
            length: warmup.length.map(|x| x - self.since),
        };
        if own.iteration == 0 && self.since > 0 {
            sampler.forget(&mut self.plain);
        }
        let is_over = match self.stage {
            Stage::Rival => own.is_last(sampler.warm_up(&mut self.plain, target, own, rng)?),
            _ => sampler.step(&mut self.plain, target, rng).map(|()| false)?,
        };
        let Some(mapped) = &mut self.mapped else { return Ok(is_over.then_some(Stage::Done)) };
        mapped.forget();
        let operations = (target.point().counts.evaluations - before) as f64 * step_cost(target);
        self.to_beat.1 -= operations;
        let Stage::GaugingRival(gauge) = &mut self.stage else {
            return Ok(if self.to_beat.1 < 0.0 {
                Some(Stage::Done)
            } else {
                is_over.then(|| Stage::GaugingRival(Gauge::default()))
            });
        };
        gauge.observe(target.point().position(), operations);
        // A short stretch flatters a sampler that has not yet met the neck of a funnel.
        let is_done = gauge.draws == GAUGED;
        if is_done && 4.0 * gauge.cost() < self.to_beat.0 {
            self.mapped = None;
        }
        Ok(is_done.then_some(Stage::Done))
    }
}

/// The operations in a step of the plain sampler.
fn step_cost(target: &mut Target) -> f64 {
    target.density.structure().map_or(0.0, |x| x.0.cost())
        + 150.0
        + 6.0 * target.point().position().len() as f64
}

impl Sampler for Latent {
    type State = LatentState;

    fn start(&self, target: &mut Target, rng: &mut Generator) -> Result<LatentState> {
        Ok(LatentState {
            plain: Rotation::new().start(target, rng)?,
            mapped: None,
            stage: Stage::Unread,
            since: 0,
            to_beat: (0.0, 0.0),
        })
    }

    fn adopt(&self, state: &mut LatentState, findings: &Findings) {
        Rotation::new().adopt(&mut state.plain, findings);
        // Sites that are fitted in one mode would mislead in another.
        if matches!(state.stage, Stage::Unread) && !findings.rivals(MATTERS).is_empty() {
            state.stage = Stage::Rival;
        }
    }

    #[inline]
    fn step(
        &self,
        state: &mut LatentState,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        match &mut state.mapped {
            Some(mapped) => mapped.advance(target, [None; 2], rng).map(drop),
            None => Rotation::new().step(&mut state.plain, target, rng),
        }
    }

    fn warm_up(
        &self,
        state: &mut LatentState,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        if let Stage::Unread = state.stage {
            let has_time = warmup.length.is_none_or(|length| length >= SHORTEST);
            state.mapped =
                has_time.then(|| Blocked::new(target, Vec::new())).flatten().map(Box::new);
            state.stage = if state.mapped.is_some() { Stage::Fitting } else { Stage::Rival };
        }
        let next = match state.stage {
            Stage::Done => self.step(state, target, rng).map(|()| None)?,
            Stage::Rival | Stage::GaugingRival(_) => state.try_rival(target, warmup, rng)?,
            _ => match state.try_map(target, warmup, rng) {
                Err(error @ Error::Density { .. }) => return Err(error),
                // Fitting that starts again and again must leave time for the rest.
                Ok(next)
                    if !matches!(state.stage, Stage::Fitting)
                        || warmup.length.is_none_or(|x| 4 * warmup.iteration < x) =>
                {
                    next
                }
                // Whatever else goes wrong is a fault of the map, or will show again without it.
                _ => {
                    state.mapped = None;
                    Some(Stage::Rival)
                }
            },
        };
        if let Some(stage) = next {
            (state.stage, state.since) = (stage, warmup.iteration + 1);
        }
        Ok(warmup.is_last(matches!(state.stage, Stage::Done)))
    }

    fn forget(&self, state: &mut LatentState) {
        Rotation::new().forget(&mut state.plain);
        state.mapped.iter_mut().for_each(|mapped| mapped.forget());
    }

    fn statistics(&self, state: &LatentState) -> Vec<String> {
        Rotation::new().statistics(&state.plain)
    }

    fn record(&self, state: &LatentState, statistics: &mut [f64]) {
        match &state.mapped {
            Some(mapped) => mapped.record(statistics),
            None => Rotation::new().record(&state.plain, statistics),
        }
    }

    fn tuning(&self, state: &LatentState) -> Tuning {
        state
            .mapped
            .as_ref()
            .map_or_else(|| Rotation::new().tuning(&state.plain), |mapped| mapped.tuning())
    }

    fn approximation<'s>(&self, state: &'s LatentState) -> Option<&'s Gaussian> {
        Rotation::new().approximation(&state.plain).filter(|_| state.mapped.is_none())
    }
}
