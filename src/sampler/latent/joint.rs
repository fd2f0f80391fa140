//! The kernel for many hyperparameters: rotation and NUTS on t and u together, with the gradient
//! by t taken back through the factorisation.

use serde::{Deserialize, Serialize};

use super::map::Map;
use crate::density::{Chart, Constraint, Parameters};

use crate::sampler::{
    Point, Rotation, Sampler, Target, Tuning, Warmup, WithMoves, advance, restart,
};
use crate::{Generator, Result};

/// The transitions between two fits of the sites.
const EXPLORING: usize = 3;

/// Scales that the data say little about have long tails, which the moves jump along.
fn sampler() -> WithMoves<'static, Rotation> {
    WithMoves::new(Rotation::new())
}

type State = <WithMoves<'static, Rotation> as Sampler>::State;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Joint {
    parameters: Parameters,
    point: Option<Point>,
    state: Option<State>,
    explored: usize,
    /// Whether the point is the target's.
    pub is_loaded: bool,
}

impl Joint {
    pub fn new(hyper: Parameters, effects: usize) -> Self {
        let parameters = hyper.vector("a whitened effect", effects, Constraint::Real);
        Self { parameters, point: None, state: None, explored: 0, is_loaded: false }
    }

    /// Gives `work` the density of t and u, placed at `u` if that is given, and then moves the target.
    fn with<T>(
        &mut self,
        map: &mut Map,
        u: Option<&[f64]>,
        target: &mut Target,
        work: impl FnOnce(&mut Option<State>, &mut Target) -> Result<T>,
    ) -> Result<T> {
        let (split, start) = (map.t().len(), u.map(|u| [map.t(), u].concat()));
        let mut evaluate = |both: &[f64], gradient: Option<&mut [f64]>| {
            map.choose(&both[..split], false);
            map.evaluate(&both[split..], gradient, target)
        };
        let result = Chart::with(&self.parameters, &mut self.point, &mut evaluate, |given| {
            if let Some(start) = &start {
                given.place(start)?;
                self.state.iter_mut().for_each(|state| sampler().forget(state));
            }
            work(&mut self.state, given)
        })?;
        let point = self.point.as_mut().expect("the chart has made it");
        target.take_events(point);
        map.choose(&point.values()[..split], true);
        map.move_target(&point.values()[split..], point.log_density_of_values(), target);
        self.is_loaded = true;
        Ok(result)
    }

    /// Makes a few transitions from this u, under sites that may have changed.
    pub fn explore(
        &mut self,
        map: &mut Map,
        u: &[f64],
        is_last: bool,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        let (sampler, first) = (sampler(), self.explored);
        self.explored += EXPLORING;
        self.with(map, Some(u), target, |state, given| {
            let own = match state {
                Some(own) => own,
                none => none.insert(sampler.start(given, rng)?),
            };
            for iteration in first..first + EXPLORING {
                sampler.warm_up(own, given, Warmup { iteration, length: None }, rng)?;
            }
            if is_last {
                *own = restart(&sampler, Some(own), given, rng)?;
            }
            Ok(())
        })
    }

    pub fn advance(
        &mut self,
        map: &mut Map,
        target: &mut Target,
        warmup: Option<Warmup>,
        rng: &mut Generator,
    ) -> Result<bool> {
        let u = (!self.is_loaded).then(|| map.whitened(target.point().values()));
        self.with(map, u.as_deref(), target, |state, given| {
            advance(&sampler(), state.as_mut().expect("fitting has made it"), given, warmup, rng)
        })
    }

    pub fn record(&self, statistics: &mut [f64]) {
        self.state.iter().for_each(|state| sampler().record(state, statistics));
    }

    pub fn tuning(&self) -> Tuning {
        self.state.as_ref().map(|state| sampler().tuning(state)).unwrap_or_default()
    }
}
