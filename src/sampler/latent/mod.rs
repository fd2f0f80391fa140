//! The conditional Gaussian map (Kleppe, 2019), read from a model's graph.
//!
//! Normal effects are whitened given their hyperparameters, which removes funnels and correlations
//! alike. Warm-up keeps the map if it costs fewer operations for an effective draw than rotation
//! HMC on the model as it stands.

mod blocked;
mod ellipse;
mod gauge;
mod joint;
mod map;
mod mapped;
mod sites;

use serde::{Deserialize, Serialize};

use self::gauge::Gauge;
use self::mapped::Mapped;
use super::rotation::RotationState;
use super::{Findings, Gaussian, Rotation, Sampler, Target, Tuning, Warmup, advance};
use crate::geometry::modes::MATTERS;
use crate::{Error, Generator, Result};

/// The most transitions over which a sampler is gauged.
const GAUGED: usize = 400;
/// A set warm-up that is shorter leaves no time for a map.
const SHORTEST: usize = 200;
/// A map needs no rival if an effective draw costs fewer plain steps than this: at best, and as
/// gauged, which errs on the high side.
const UNBEATEN: [f64; 2] = [40.0, 150.0];
/// The rival may warm up for the cost of this many of the map's effective draws.
const PATIENCE: f64 = 150.0;
/// A short stretch flatters a rival that has not yet met the neck of a funnel, by up to this factor:
/// where the target is so near normal that it rotates, and where not.
const FLATTERY: (f64, f64) = (2.0, 8.0);

/// Samples on the map where that pays, and else by [`Rotation`].
#[derive(Clone)]
pub(super) struct Latent;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct LatentState {
    plain: RotationState,
    mapped: Option<Box<Mapped>>,
    /// Whether the graph has yet to be read.
    is_unread: bool,
    /// The warm-up of the plain sampler, and of the map.
    rival: Trial,
    map: Trial,
}

#[derive(Clone, Serialize, Deserialize)]
struct Trial {
    stage: Stage,
    /// The transitions of tuning, and the operations in all.
    tuned: usize,
    spent: f64,
}

#[derive(Clone, Serialize, Deserialize)]
enum Stage {
    Fitting,
    Tuning,
    Gauging(Gauge),
    /// With the cost of an effective draw.
    Done {
        cost: f64,
        is_mixing: bool,
    },
}

impl Trial {
    fn cost(&self) -> Option<f64> {
        if let Stage::Done { cost, .. } = self.stage { Some(cost) } else { None }
    }

    fn is_stuck(&self) -> bool {
        matches!(self.stage, Stage::Done { is_mixing: false, .. })
    }

    /// What the sampler is told, if it is tuning for this length.
    fn warmup(&self, length: Option<usize>) -> Option<Warmup> {
        matches!(self.stage, Stage::Tuning).then_some(Warmup { iteration: self.tuned, length })
    }

    /// Counts a transition, which may have ended its stage,  or is gauged as one of so many.
    fn observe(&mut self, is_over: bool, operations: f64, gauged: usize, target: &Target) {
        self.spent += operations;
        self.tuned += usize::from(matches!(self.stage, Stage::Tuning));
        match &mut self.stage {
            Stage::Fitting if is_over => self.stage = Stage::Tuning,
            Stage::Tuning if is_over => self.stage = Stage::Gauging(Gauge::default()),
            Stage::Gauging(gauge) => {
                gauge.observe(target.point(), operations);
                let is_mixing = gauge.is_mixing();
                if is_mixing || gauge.draws >= gauged {
                    self.stage = Stage::Done { cost: gauge.cost(), is_mixing };
                }
            }
            _ => {}
        }
    }
}

impl LatentState {
    /// Whether it is the rival's turn, or else the map's. `None` once the choice is made.
    ///
    /// A map that is dear at best waits until the rival has spent as much as its own warm-up would
    /// cost, so that neither wastes more than the other takes.
    fn is_rivals_turn(&mut self, is_set: bool, target: &mut Target) -> Option<bool> {
        let Some(mapped) = &self.mapped else {
            return matches!(self.rival.stage, Stage::Tuning).then_some(true);
        };
        let cost = self.map.cost().unwrap_or(mapped.least_cost);

        let is_stuck = self.map.is_stuck();
        let is_beaten = match self.rival.cost() {
            Some(_) if self.rival.is_stuck() && !is_stuck => false,
            Some(theirs) => {
                theirs * if self.plain.rotates() { FLATTERY.0 } else { FLATTERY.1 } < cost
            }
            // A set length has room for only one of them.
            None if is_set => is_stuck && cost > UNBEATEN[0] * mapped.least_cost,
            None if is_stuck => return Some(true),
            None if cost
                > UNBEATEN[usize::from(self.map.cost().is_some())] * target.step_cost()
                && self.rival.spent < PATIENCE * cost =>
            {
                return Some(true);
            }
            None => false,
        };
        if is_beaten {
            self.mapped = None;
            return self.is_rivals_turn(is_set, target);
        }
        self.map.cost().is_none().then_some(false)
    }

    fn try_map(&mut self, target: &mut Target, warmup: Warmup, rng: &mut Generator) -> Result<()> {
        let (Some(mapped), length) = (&mut self.mapped, warmup.length) else { return Ok(()) };
        Rotation::new().forget(&mut self.plain);
        let result = match self.map.stage {
            // Fitting that starts again and again must leave time for the rest.
            Stage::Fitting if length.is_some_and(|x| 4 * warmup.iteration >= x) => {
                Err(mapped::unfit())
            }
            Stage::Fitting => target.quietly(|target| mapped.fit(target, rng)),
            _ => mapped.advance(target, self.map.warmup(length.map(|x| x / 2)), rng),
        };
        // Under a set length it is gauged with what is left, while the rival could still warm up.
        let gauged = length.map_or(GAUGED, |length| GAUGED.min(length / 5));
        match result {
            Ok(is_over) => self.map.observe(is_over, mapped.take_operations(), gauged, target),
            Err(error @ Error::Density { .. }) => return Err(error),
            // Whatever else goes wrong is a fault of the map, or will show again without it.
            Err(_) => self.mapped = None,
        }
        Ok(())
    }

    fn try_rival(
        &mut self,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<()> {
        self.mapped.iter_mut().for_each(|mapped| mapped.forget());
        let (before, lost) =
            (target.point().counts.evaluations, warmup.iteration - self.rival.tuned);
        let own = self.rival.warmup(warmup.length.map(|length| length - lost));
        let is_over = advance(&Rotation::new(), &mut self.plain, target, own, rng)?;
        let steps = (target.point().counts.evaluations - before) as f64;
        let operations = if self.mapped.is_some() { steps * target.step_cost() } else { 0.0 };
        self.rival.observe(is_over, operations, GAUGED, target);
        Ok(())
    }
}

impl Sampler for Latent {
    type State = LatentState;

    fn start(&self, target: &mut Target, rng: &mut Generator) -> Result<LatentState> {
        let [rival, map] =
            [Stage::Tuning, Stage::Fitting].map(|stage| Trial { stage, tuned: 0, spent: 0.0 });
        Ok(LatentState {
            plain: Rotation::new().start(target, rng)?,
            mapped: None,
            is_unread: true,
            rival,
            map,
        })
    }

    fn adopt(&self, state: &mut LatentState, findings: &Findings) {
        Rotation::new().adopt(&mut state.plain, findings);
        // Sites that are fitted in one mode would mislead in another.
        state.is_unread &= findings.rivals(MATTERS).is_empty();
    }

    #[inline]
    fn step(
        &self,
        state: &mut LatentState,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        match &mut state.mapped {
            Some(mapped) => mapped.advance(target, None, rng).map(drop),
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
        let is_set = warmup.length.is_some();
        if std::mem::take(&mut state.is_unread) && warmup.length.is_none_or(|x| x >= SHORTEST) {
            state.mapped = Mapped::new(target, Vec::new()).map(Box::new);
        }
        match state.is_rivals_turn(is_set, target) {
            Some(true) => state.try_rival(target, warmup, rng)?,
            Some(false) => state.try_map(target, warmup, rng)?,
            None => self.step(state, target, rng)?,
        }
        Ok(warmup.is_last(state.is_rivals_turn(is_set, target).is_none()))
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
