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
pub(super) mod marginal;
mod refusal;
mod sites;
#[cfg(test)]
mod tests;
mod tilt;

use serde::{Deserialize, Serialize};

use self::gauge::Gauge;
use self::mapped::Mapped;
use self::refusal::{Failure, Refusal};
use super::rotation::RotationState;
use super::{Findings, Gaussian, Rotation, Sampler, Target, Tuning, Warmup, advance};
use crate::geometry::modes::MATTERS;
use crate::{Generator, Result};

/// The most transitions over which a sampler is gauged.
const GAUGED: usize = 400;
/// A map that has not mixed in so many gets slice sweeps, each of which costs about five transitions.
const GAUGED_WITHOUT_SWEEPS: usize = 100;
/// A set warm-up that is shorter leaves no time for a map.
const SHORTEST: usize = 80;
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
    has_several_modes: bool,
    /// Why there is no map, if the model has effects.
    refusal: Option<Refusal>,
    /// The operations in a step of the plain sampler, if there is a map to compare it with.
    step_cost: f64,
    /// The warm-up of the plain sampler, and of the map.
    rival: Trial,
    map: Trial,
    /// The map's cost of an effective draw, if that was so high that it is gauged again with sweeps.
    cost_without_sweeps: Option<f64>,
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

    /// What the sampler is told, if it is tuning. Under a set length it has all that is left.
    fn warmup(&self, Warmup { iteration, length }: Warmup) -> Option<Warmup> {
        let length = length.map(|length| length - (iteration - self.tuned));
        matches!(self.stage, Stage::Tuning).then_some(Warmup { iteration: self.tuned, length })
    }

    /// Counts a transition, which `is_over` if it has ended the fitting or the tuning.
    fn observe(&mut self, is_over: bool, operations: f64, target: &Target) {
        self.spent += operations;
        self.tuned += usize::from(matches!(self.stage, Stage::Tuning));
        match &mut self.stage {
            Stage::Fitting if is_over => self.stage = Stage::Tuning,
            Stage::Tuning if is_over => self.stage = Stage::Gauging(Gauge::default()),
            Stage::Gauging(gauge) => {
                gauge.observe(target.point(), operations);
                let is_mixing = gauge.is_mixing();
                if is_mixing || gauge.draws >= GAUGED {
                    self.stage = Stage::Done { cost: gauge.cost(), is_mixing };
                }
            }
            _ => {}
        }
    }
}

#[derive(PartialEq)]
enum Turn {
    Map,
    Rival,
    /// The choice is made.
    Neither,
}

impl LatentState {
    /// The map's cost of an effective draw: as gauged, or until then at best.
    fn cost_of_map(&self) -> Option<f64> {
        Some(self.map.cost().unwrap_or(self.mapped.as_ref()?.least_cost))
    }

    /// A map that is dear waits until the rival has spent as much as its own warm-up would cost, so
    /// that neither wastes more than the other takes. A set length has room for only one of them.
    fn turn(&self, warmup: Warmup) -> Turn {
        let Some(cost) = self.cost_of_map() else {
            return if matches!(self.rival.stage, Stage::Tuning) {
                Turn::Rival
            } else {
                Turn::Neither
            };
        };
        let is_gauged = self.map.cost().is_some();
        let is_dear = cost > UNBEATEN[usize::from(is_gauged)] * self.step_cost
            && self.rival.spent < PATIENCE * cost;
        match warmup.length.is_none()
            && self.rival.cost().is_none()
            && (is_dear || self.map.is_stuck())
        {
            true => Turn::Rival,
            false if is_gauged => Turn::Neither,
            false => Turn::Map,
        }
    }

    fn is_map_beaten(&self) -> bool {
        let flattery = if self.plain.rotates() { FLATTERY.0 } else { FLATTERY.1 };
        let is_cheaper = self
            .rival
            .cost()
            .zip(self.cost_of_map())
            .is_some_and(|(rival, map)| flattery * rival < map);
        is_cheaper && (self.map.is_stuck() || !self.rival.is_stuck())
    }

    fn try_map(&mut self, target: &mut Target, warmup: Warmup, rng: &mut Generator) -> Result<()> {
        let Some(mapped) = &mut self.mapped else { return Ok(()) };
        Rotation::new().forget(&mut self.plain);
        let result = match self.map.stage {
            // Fitting that starts again and again must leave time for the rest.
            Stage::Fitting if warmup.length.is_some_and(|x| 2 * warmup.iteration >= x) => {
                Err(Refusal::ShortWarmup.into())
            }
            Stage::Fitting => target.quietly(|target| mapped.fit(target, rng)),
            _ => mapped.advance(target, self.map.warmup(warmup), rng).map_err(Failure::from),
        };
        match result {
            Ok(is_over) => self.map.observe(is_over, mapped.take_operations(), target),
            Err(Failure::Fatal(error)) => return Err(error),
            Err(Failure::Refused(refusal)) => self.refuse(refusal),
        }
        self.try_sweeps();
        Ok(())
    }

    /// The hyperparameters can be far from the t distribution that proposes them, as two scales and their correlation
    /// are. Slice sweeps need no such fit, so a slow map tries them, and keeps them if it then mixes.
    fn try_sweeps(&mut self) {
        let Some(kernel) = self.mapped.as_mut().and_then(|mapped| mapped.blocked()) else { return };
        match (&mut self.map.stage, self.cost_without_sweeps) {
            (Stage::Gauging(gauge), None) if gauge.draws == GAUGED_WITHOUT_SWEEPS => {
                self.cost_without_sweeps = Some(gauge.cost());
                *gauge = Gauge::default();
                kernel.set_sweeps(true);
            }
            (Stage::Done { cost, is_mixing: false }, Some(earlier)) => {
                *cost = earlier;
                kernel.set_sweeps(false);
            }
            _ => {}
        }
    }

    fn refuse(&mut self, refusal: Refusal) {
        self.mapped = None;
        self.refusal = Some(refusal);
    }

    fn read_graph(&mut self, target: &mut Target, warmup: Warmup) {
        let is_hierarchy = |target: &mut Target| {
            target.density.structure().is_some_and(|graph| graph.0.hierarchy().is_some())
        };
        if warmup.length.is_some_and(|length| length < SHORTEST) {
            if is_hierarchy(target) {
                self.refuse(Refusal::ShortWarmup);
            }
            return;
        }
        match Mapped::new(target, Vec::new()) {
            Ok(None) if is_hierarchy(target) => self.refuse(Refusal::NotLinear),
            Ok(None) => {}
            Err(refusal) => self.refuse(refusal),
            // Sites that are fitted in one mode would mislead in another. Without any, the map is exact in all.
            Ok(Some(mapped)) if self.has_several_modes && !mapped.is_exact() => {
                self.refuse(Refusal::SeveralModes)
            }
            Ok(Some(mapped)) => {
                self.mapped = Some(Box::new(mapped));
                self.step_cost = target.step_cost();
            }
        }
    }

    fn try_rival(
        &mut self,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<()> {
        self.mapped.iter_mut().for_each(|mapped| mapped.forget());
        let before = target.point().counts.evaluations;
        let is_over =
            advance(&Rotation::new(), &mut self.plain, target, self.rival.warmup(warmup), rng)?;
        self.rival.observe(
            is_over,
            (target.point().counts.evaluations - before) as f64 * self.step_cost,
            target,
        );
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
            has_several_modes: false,
            refusal: None,
            step_cost: 0.0,
            rival,
            map,
            cost_without_sweeps: None,
        })
    }

    fn adopt(&self, state: &mut LatentState, findings: &Findings) {
        Rotation::new().adopt(&mut state.plain, findings);
        state.has_several_modes = !findings.rivals(MATTERS).is_empty();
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
        if std::mem::take(&mut state.is_unread) {
            state.read_graph(target, warmup);
        }
        match state.turn(warmup) {
            Turn::Rival => state.try_rival(target, warmup, rng)?,
            Turn::Map => state.try_map(target, warmup, rng)?,
            Turn::Neither => self.step(state, target, rng)?,
        }
        if state.is_map_beaten() {
            state.refuse(Refusal::PlainIsCheaper);
        }
        Ok(warmup.is_last(state.turn(warmup) == Turn::Neither))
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
        if let Some(mapped) = &state.mapped {
            return mapped.tuning();
        }
        let mut tuning = Rotation::new().tuning(&state.plain);
        if let Some(refusal) = &state.refusal {
            tuning.method += &format!(", without whitening the effects as {refusal}");
        }
        tuning
    }

    fn approximation<'s>(&self, state: &'s LatentState) -> Option<&'s Gaussian> {
        Rotation::new().approximation(&state.plain).filter(|_| state.mapped.is_none())
    }
}
