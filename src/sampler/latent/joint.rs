//! The kernel for many hyperparameters, or for a poor stand-in: rotation and NUTS on t and u together, with the
//! gradient by t taken back through the factorisation.

use serde::{Deserialize, Serialize};

use super::density::WhitenedDensity;
use crate::density::{Chart, Constraint, Parameters};
use crate::sampler::moves::WithMovesState;
use crate::sampler::rotation::RotationState;
use crate::sampler::{
    Findings, Point, Rotation, Sampler, Target, Tuning, Warmup, WithMoves, advance,
};
use crate::{Generator, Result};

/// The transitions between two fits of the sites.
const EXPLORING: usize = 3;

/// Scales that the data say little about have long tails, which the moves jump along.
fn sampler() -> WithMoves<'static, Rotation> {
    WithMoves::new(Rotation::new())
}

type State = WithMovesState<RotationState>;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Joint {
    parameters: Parameters,
    point: Option<Point>,
    state: Option<State>,
    /// What the state adopts when it is next started.
    findings: Findings,
    explored: usize,
    /// Whether the point is the target's.
    is_loaded: bool,
}

impl Joint {
    pub fn new(hyper: Parameters, effects: usize, failed_attempts: u32) -> Self {
        Self {
            parameters: hyper.vector("a whitened effect", effects, Constraint::Real),
            point: None,
            state: None,
            findings: Findings { failed_attempts, ..Findings::default() },
            explored: 0,
            is_loaded: false,
        }
    }

    pub fn forget(&mut self) {
        self.is_loaded = false;
    }

    /// One transition on the density of t and u, from `u` if that is given.
    fn transition(
        &mut self,
        density: &mut WhitenedDensity,
        u: Option<&[f64]>,
        target: &mut Target,
        warmup: Option<Warmup>,
        rng: &mut Generator,
    ) -> Result<bool> {
        let split = density.t().len();
        let start = u.map(|u| [density.t(), u].concat());
        let mut evaluate = |both: &[f64], gradient: Option<&mut [f64]>| {
            density.choose(&both[..split], false);
            density.evaluate(&both[split..], gradient, target)
        };
        let is_over = Chart::with(&self.parameters, &mut self.point, &mut evaluate, |given| {
            let sampler = sampler();
            if let Some(start) = &start {
                given.place(start)?;
            }
            let state = match &mut self.state {
                Some(state) => state,
                none => {
                    let state = none.insert(sampler.start(given, rng)?);
                    sampler.adopt(state, &self.findings);
                    state
                }
            };
            if start.is_some() {
                sampler.forget(state);
            }
            advance(&sampler, state, given, warmup, rng)
        })?;
        let point = self.point.as_mut().expect("the chart has made it");
        target.take_events(point);
        density.choose(&point.values()[..split], true);
        density.move_target(&point.values()[split..], point.log_density_of_values(), target);
        self.is_loaded = true;
        Ok(is_over)
    }

    /// Makes a few transitions from this u, under sites that may have changed.
    pub fn explore(
        &mut self,
        density: &mut WhitenedDensity,
        u: &[f64],
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        let mut start = Some(u);
        for _ in 0..EXPLORING {
            let warmup = Warmup { iteration: self.explored, length: None };
            self.transition(density, start.take(), target, Some(warmup), rng)?;
            self.explored += 1;
        }
        Ok(())
    }

    /// Warm-up then begins again, from the metric that exploring has found.
    pub fn end_exploring(&mut self) {
        if let Some(state) = self.state.take() {
            self.findings.approximation = sampler().approximation(&state).cloned();
        }
    }

    pub fn advance(
        &mut self,
        density: &mut WhitenedDensity,
        target: &mut Target,
        warmup: Option<Warmup>,
        rng: &mut Generator,
    ) -> Result<bool> {
        let u = if self.is_loaded { None } else { Some(density.whitened(target.point().values())) };
        self.transition(density, u.as_deref(), target, warmup, rng)
    }

    pub fn record(&self, statistics: &mut [f64]) {
        if let Some(state) = &self.state {
            sampler().record(state, statistics);
        }
    }

    pub fn tuning(&self) -> Tuning {
        self.state.as_ref().map(|state| state.inner().tuning_without_metric()).unwrap_or_default()
    }
}
