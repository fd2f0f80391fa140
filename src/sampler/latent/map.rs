//! A model's density in terms of its hyperparameters t and its whitened effects u.

use std::sync::Arc;

use crate::Result;
use crate::density::effects::{Probe, predict};
use crate::geometry::stand_in::{Site, StandIn, Whitening};
use crate::sampler::Target;

/// A whitening may cost as much as this many gradients.
const MOST_WORK: f64 = 300.0;

pub(super) struct Map {
    pub stand_in: Arc<StandIn>,
    probe: Box<dyn Probe>,
    now: Now,
}

#[derive(Clone, Default)]
struct Now {
    sites: Vec<Site>,
    multiples: Vec<f64>,
    /// The indices of the hyperparameters among the values, and the effects that have bounds.
    hyperparameters: Vec<usize>,
    bounds: Vec<(usize, f64, f64)>,
    /// The whitening at the chain's t and at two proposals, each with its t. `chosen` is the last used.
    whitenings: [(Vec<f64>, Whitening); 3],
    kept: usize,
    chosen: usize,
    values: Vec<f64>,
    /// The values with all effects at 0, so that no mistake can make the map depend on them.
    blind: Vec<f64>,
    leaves: Vec<f64>,
    effects: Vec<f64>,
    zeros: Vec<f64>,
    gradient: Vec<f64>,
    /// The costs of a gradient, of a whitening and of mapping a vector.
    costs: [f64; 3],
    operations: f64,
}

impl Clone for Map {
    fn clone(&self) -> Self {
        Self {
            stand_in: Arc::clone(&self.stand_in),
            probe: self.probe.duplicate(),
            now: self.now.clone(),
        }
    }
}

impl Map {
    /// The map of the target's effects, if it has any that are worth one. Its sites are all 0.
    pub fn new(target: &mut Target, left_out: &[usize]) -> Option<Self> {
        let (len, graph) = (target.parameters().len(), target.density.structure()?.0);
        let (effects, cost) = (graph.effects(left_out)?, graph.cost());

        let (stand_in, probe) = StandIn::new(effects, MOST_WORK * cost)?;
        let (mut is_effect, (whitening, mapping)) = (vec![false; len], stand_in.costs());
        stand_in.elements.iter().for_each(|&index| is_effect[index] = true);
        let bounds = stand_in
            .elements
            .iter()
            .map(|&index| (index, target.parameters().variable_at(index).constraint.bounds()));
        let now = Now {
            hyperparameters: (0..len).filter(|&index| !is_effect[index]).collect(),
            bounds: bounds
                .filter(|x| x.1.0.is_finite() || x.1.1.is_finite())
                .map(|(k, x)| (k, x.0, x.1))
                .collect(),
            values: vec![0.0; len],
            blind: vec![0.0; len],
            gradient: vec![0.0; len],
            zeros: vec![0.0; stand_in.elements.len()],
            costs: [cost, whitening, mapping],
            ..Now::default()
        };
        let mut map = Self { stand_in: Arc::new(stand_in), probe, now };
        map.set_sites(vec![[0.0; 2]; map.stand_in.predictors.len()]);
        Some(map)
    }

    pub fn hyperparameters(&self) -> &[usize] {
        &self.now.hyperparameters
    }

    /// The operations that it has made since this was last called. A whitening is counted for each
    /// t that is tried, so that the count does not depend on what is cached.
    pub fn take_operations(&mut self) -> f64 {
        std::mem::take(&mut self.now.operations)
    }

    pub fn set_sites(&mut self, sites: Vec<Site>) {
        (self.now.multiples, self.now.sites) = (self.stand_in.multiples(&sites), sites);
        self.now.whitenings.iter_mut().for_each(|(t, _)| t.clear());
    }

    /// Makes `t` the hyperparameters in use. If it `is_kept`, its whitening outlasts later ones.
    pub fn choose(&mut self, t: &[f64], is_kept: bool) {
        let now = &mut self.now;
        for (&index, &value) in now.hyperparameters.iter().zip(t) {
            (now.values[index], now.blind[index]) = (value, value);
        }
        now.operations += if is_kept { 0.0 } else { now.costs[1] };
        now.chosen = now.whitenings.iter().position(|(known, _)| known == t).unwrap_or_else(|| {
            let spare = (0..3).rfind(|&k| k != now.kept && k != now.chosen).unwrap_or(0);
            let (known, whitening) = &mut now.whitenings[spare];
            t.clone_into(known);
            self.probe.leaves(&now.blind, &mut now.leaves);
            self.stand_in.whiten(
                &now.leaves,
                &now.multiples,
                &now.sites,
                whitening,
                &mut now.zeros,
            );
            spare
        });
        if is_kept {
            now.kept = now.chosen;
        }
    }

    pub fn log_jacobian(&self) -> f64 {
        self.now.whitenings[self.now.chosen].1.log_jacobian
    }

    /// All the values at `u`.
    pub fn values_at(&mut self, u: &[f64]) -> &[f64] {
        let (now, stand_in) = (&mut self.now, &*self.stand_in);
        u.clone_into(&mut now.effects);
        stand_in.to_states(&now.whitenings[now.chosen].1, &mut now.effects);
        stand_in.to_effects(&now.whitenings[now.chosen].1, &mut now.effects);
        stand_in.elements.iter().zip(&now.effects).for_each(|(&index, &x)| now.values[index] = x);
        now.operations += now.costs[2];
        &now.values
    }

    /// The index of an effect that the last values put out of its bounds.
    pub fn stray(&self) -> Option<usize> {
        let is_inside = |&&(index, lower, upper): &&(usize, f64, f64)| {
            lower < self.now.values[index] && self.now.values[index] < upper
        };
        self.now.bounds.iter().find(|bound| !is_inside(bound)).map(|bound| bound.0)
    }

    fn states(&self, values: &[f64]) -> Vec<f64> {
        let mut states = Vec::from_iter(self.stand_in.elements.iter().map(|&index| values[index]));
        self.stand_in.states_of(&self.now.whitenings[self.now.chosen].1, &mut states);
        states
    }

    /// The u of some values, whose t is in use.
    pub fn whitened(&self, values: &[f64]) -> Vec<f64> {
        let mut u = self.states(values);
        self.stand_in.whitened_of(&self.now.whitenings[self.now.chosen].1, &mut u);
        u
    }

    /// The predictors at some values, whose t is in use.
    pub fn predictors(&self, values: &[f64]) -> Vec<f64> {
        let (states, factors) =
            (self.states(values), &self.now.whitenings[self.now.chosen].1.factors);
        self.stand_in.predictors.iter().map(|row| predict(row, factors, &states)).collect()
    }

    pub fn scores(&mut self, values: &[f64], shifts: &[f64], target: &mut Target) -> Vec<f64> {
        target.point.counts.evaluations += 1;
        self.probe.scores(values, shifts)
    }

    /// The log density of the t in use and `u`, and its gradient by u.
    pub fn evaluate(
        &mut self,
        u: &[f64],
        gradient: Option<&mut [f64]>,
        target: &mut Target,
    ) -> Result<f64> {
        self.values_at(u);
        if self.stray().is_some() {
            return Ok(f64::NEG_INFINITY);
        }
        let (now, stand_in) = (&mut self.now, &*self.stand_in);
        let value =
            target.evaluate_values(&now.values, gradient.is_some().then_some(&mut now.gradient))?;
        now.operations +=
            if gradient.is_some() { now.costs[0] + now.costs[2] } else { 0.5 * now.costs[0] };
        if let Some(gradient) = gradient {
            gradient
                .iter_mut()
                .zip(&stand_in.elements)
                .for_each(|(slope, &index)| *slope = now.gradient[index]);
            stand_in.pull_back(&now.whitenings[now.chosen].1, gradient);
        }
        Ok(value + self.log_jacobian())
    }
}
