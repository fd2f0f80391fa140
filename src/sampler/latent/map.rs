//! A model's density in terms of its hyperparameters t and its whitened effects u.

use std::sync::Arc;

use super::refusal::Refusal;
use super::tilt::Tilt;
use crate::density::Structure;
use crate::density::effects::{Probe, predict};
use crate::geometry::stand_in::{Adjoints, Site, StandIn, Whitening};
use crate::math::vector::sum;
use crate::sampler::Target;
use crate::{Result, control};

/// A whitening may cost as much as this many gradients.
const MOST_WORK: f64 = 300.0;
/// A gradient by t costs this many whitenings, and an effective draw takes about this many of them.
const JOINT: (f64, f64) = (3.0, 8.0);
/// With more hyperparameters, moving them without a gradient costs more than that.
const MOST_BLOCKED: usize = 13;

pub(super) struct Map {
    pub stand_in: Arc<StandIn>,
    /// Whether it gives the gradient by t.
    pub is_joint: bool,
    probe: Box<dyn Probe>,
    now: Now,
}

#[derive(Clone, Default)]
struct Now {
    sites: Vec<Site>,
    multiples: Vec<f64>,
    /// Each with what the multiples gain for a unit of it.
    tilts: Vec<(Tilt, Vec<(usize, f64)>)>,
    /// The multiples with those gains.
    tilted: Vec<f64>,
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
    t: Vec<f64>,
    leaves: Vec<f64>,
    adjoints: Adjoints,
    effects: Vec<f64>,
    zeros: Vec<f64>,
    gradient: Vec<f64>,
    /// The costs of a gradient, of a whitening and of mapping a vector.
    costs: [f64; 3],
    operations: f64,
}

impl Now {
    /// Brings `tilted` up to date with the hyperparameters in use.
    fn tilt(&mut self) {
        self.multiples.clone_into(&mut self.tilted);
        for (tilt, gains) in &self.tilts {
            let (amount, _) = tilt.amount(self.blind[tilt.index]);
            for &(term, gain) in gains {
                self.tilted[term] += amount * gain;
            }
        }
    }
}

impl Clone for Map {
    fn clone(&self) -> Self {
        Self {
            stand_in: Arc::clone(&self.stand_in),
            is_joint: self.is_joint,
            probe: self.probe.duplicate(),
            now: self.now.clone(),
        }
    }
}

impl Map {
    /// The map of the target's effects, if it has any. Its sites are all 0.
    pub fn new(target: &mut Target, left_out: &[usize]) -> Result<Option<Self>, Refusal> {
        Self::within(target, left_out, None)
    }

    /// As [`new`](Self::new), but a whitening may cost so many `gradients`, if that is given.
    pub fn within(
        target: &mut Target,
        left_out: &[usize],
        gradients: Option<f64>,
    ) -> Result<Option<Self>, Refusal> {
        let len = target.parameters().len();
        let Some(Structure(graph)) = target.density.structure() else { return Ok(None) };
        let Some(effects) = graph.effects(left_out) else { return Ok(None) };
        let cost = graph.cost();

        let is_joint = target.parameters().dimension() - effects.elements.len() > MOST_BLOCKED;
        let share = if is_joint { JOINT.1 } else { 1.0 };
        let most_work = gradients.map_or(MOST_WORK * cost / share, |gradients| gradients * cost);
        let (stand_in, probe) = StandIn::new(effects, most_work).ok_or(Refusal::TooCostly)?;
        let (mut is_effect, (whitening, mapping)) = (vec![false; len], stand_in.costs());
        stand_in.balanced.iter().for_each(|row| is_effect[row.end - 1] = true);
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
            costs: [cost, whitening + 0.5 * probe.cost(), mapping],
            ..Now::default()
        };
        let mut map = Self { stand_in: Arc::new(stand_in), is_joint, probe, now };
        map.set_sites(vec![[0.0; 2]; map.stand_in.predictors.len()]);
        Ok(Some(map))
    }

    pub fn hyperparameters(&self) -> &[usize] {
        &self.now.hyperparameters
    }

    /// The hyperparameters in use.
    pub fn t(&self) -> &[f64] {
        &self.now.whitenings[self.now.chosen].0
    }

    /// The operations for an effective draw, if all goes well.
    pub fn least_cost(&self) -> f64 {
        let [gradient, whitening, mapping] = self.now.costs;
        match self.is_joint {
            true => JOINT.1 * (gradient + JOINT.0 * whitening + mapping),
            false => {
                2.0 * (gradient + mapping)
                    + (1.0 + 0.5 * self.hyperparameters().len() as f64) * (whitening + gradient)
            }
        }
    }

    /// Uses and keeps the hyperparameters among these values.
    pub fn choose_among(&mut self, values: &[f64]) {
        let mut t = std::mem::take(&mut self.now.t);
        t.clear();
        t.extend(self.hyperparameters().iter().map(|&index| values[index]));
        self.choose(&t, true);
        self.now.t = t;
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

    pub fn set_tilts(&mut self, tilts: &[Tilt]) {
        let with_gains = |tilt: &Tilt| (tilt.clone(), self.stand_in.gains(&tilt.slopes));
        self.now.tilts = tilts.iter().map(with_gains).collect();
        self.now.whitenings.iter_mut().for_each(|(t, _)| t.clear());
    }

    /// Makes `t` the hyperparameters in use. If it `is_kept`, its whitening outlasts later ones.
    /// Says whether they differ from those that were kept.
    pub fn choose(&mut self, t: &[f64], is_kept: bool) -> bool {
        let now = &mut self.now;
        for (&index, &value) in now.hyperparameters.iter().zip(t) {
            (now.values[index], now.blind[index]) = (value, value);
        }
        now.operations += if is_kept { 0.0 } else { now.costs[1] };
        if let Some(known) = now.whitenings.iter().position(|(known, _)| known == t) {
            now.chosen = known;
        } else {
            now.chosen = (0..3).rfind(|&k| k != now.kept && k != now.chosen).unwrap_or(0);
            now.tilt();
            let (known, whitening) = &mut now.whitenings[now.chosen];
            t.clone_into(known);
            self.probe.leaves(&now.blind, &mut now.leaves);
            self.stand_in.whiten(&now.leaves, &now.tilted, &now.sites, whitening, &mut now.zeros);
        }
        let has_moved = now.chosen != now.kept;
        if is_kept {
            now.kept = now.chosen;
        }
        has_moved
    }

    /// Moves the target to `u` and the t in use, where the map's log density is known.
    pub fn move_target(&mut self, u: &[f64], log_density: f64, target: &mut Target) {
        let log_density = log_density - self.log_jacobian();
        target.move_to_values(self.values_at(u), log_density);
    }

    pub fn is_singular(&self) -> bool {
        self.now.whitenings[self.now.chosen].1.is_singular
    }

    /// Whether the stand-in in use has a finite centre and volume.
    pub fn is_finite(&self) -> bool {
        self.now.whitenings[self.now.chosen].1.is_finite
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
        for row in &stand_in.balanced {
            now.values[row.end - 1] = -sum(&now.values[row.start..row.end - 1]);
        }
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
        if control::must_stop() {
            return vec![0.0; shifts.len()];
        }
        target.point.counts.evaluations += 1;
        self.probe.scores(values, shifts)
    }

    /// The log density of the t in use and `u`. The `gradient` is by u, or by t and then u.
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
        let (log_jacobian, now, stand_in) = (self.log_jacobian(), &mut self.now, &*self.stand_in);
        let value =
            target.evaluate_values(&now.values, gradient.is_some().then_some(&mut now.gradient))?;
        now.operations +=
            if gradient.is_some() { now.costs[0] + now.costs[2] } else { 0.5 * now.costs[0] };
        let Some(gradient) = gradient else { return Ok(value + log_jacobian) };

        for row in &stand_in.balanced {
            let last = now.gradient[row.end - 1];
            now.gradient[row.clone()].iter_mut().for_each(|slope| *slope -= last);
        }
        let (by_t, by_u) = gradient.split_at_mut(gradient.len() - u.len());
        if !by_t.is_empty() {
            now.tilt();
        }
        let at = &now.whitenings[now.chosen].1;
        by_u.iter_mut()
            .zip(&stand_in.elements)
            .for_each(|(slope, &index)| *slope = now.gradient[index]);
        if by_t.is_empty() {
            stand_in.pull_back(at, by_u);
        } else {
            now.adjoints.leaves.resize(now.leaves.len(), 0.0);
            stand_in.pull_back_to_leaves(
                at,
                &now.tilted,
                &mut now.effects,
                by_u,
                &mut now.adjoints,
                &mut now.zeros,
            );
            self.probe.pull_back(&now.blind, &now.adjoints.leaves, &mut now.gradient);
            for (tilt, gains) in &now.tilts {
                let (_, slope) = tilt.amount(now.blind[tilt.index]);
                now.gradient[tilt.index] += slope * stand_in.slope_along(gains, at, &now.adjoints);
            }
            by_t.iter_mut()
                .zip(&now.hyperparameters)
                .for_each(|(slope, &index)| *slope = now.gradient[index]);
            now.operations += (JOINT.0 - 1.0) * now.costs[1];
        }
        Ok(value + log_jacobian)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::math::stream::generator;

    use crate::prelude::*;
    use crate::sampler::Point;

    const ROWS: usize = 44;

    /// One of many ways to make a vector of effects.
    fn effects<'m>(m: &'m Builder, name: &str, kind: usize) -> Expr<'m> {
        let [scale, share] = ["scale", "share"].map(|x| format!("{name}_{x}"));
        let (scale, share) =
            (m.param(&scale, log_normal(0.0, 0.3)), m.param(&share, beta(4.0, 4.0)));
        let unit = || m.params(name, ROWS, normal(0.0, 1.0));
        let path = Neighbours::new(ROWS, &Vec::from_iter((2..ROWS).map(|k| (k / 2, k)))).unwrap();
        match kind {
            0 => {
                let each = m.params(name, ROWS, normal(share, scale));
                m.param(&format!("{name}_sum"), normal((share * each).sum() + scale, scale));
                each
            }
            1 => (scale * unit()).cumulative_sum() / share,
            2 => m.param(name, ar1(ROWS, 0.3, share, scale)),
            3 => m.param(name, sum_to_zero_normal(ROWS, scale)),
            4 => m.bym2(name, &path, scale, share),
            5 => {
                m.param(name, second_order_walk(ROWS, normal(0.0, 1.0), cauchy(0.0, share), scale))
            }
            6 => {
                Sparse::new((ROWS, ROWS), &Vec::from_iter((0..ROWS).map(|k| (k * k % 5, k))), scale)
                    .dot(unit())
            }
            7 => {
                let factor = m
                    .stack(&[scale, share])
                    .diagonal()
                    .dot(m.param(&format!("{name}_l"), lkj_cholesky(2, 2.0)));
                m.params(name, ROWS / 2, multivariate_normal_cholesky([0.0; 2], factor))
                    .reshape(ROWS)
            }
            8 => {
                let points = Vec::from_iter((0..ROWS).map(|k| 0.2 * k as f64));
                m.latent_process(name, &crate::model::Covariance::matern(0.5, scale, share), points)
            }
            _ => {
                let (steps, mut level) = (unit(), m.data(0.0));
                m.stack(&Vec::from_iter((0..ROWS).map(|t| {
                    level = share * level + scale * steps.at(t);
                    level
                })))
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 100, ..Default::default() })]

        #[test]
        fn the_map_inverts_and_its_gradient_is_that_of_its_density(kinds in [0..10_usize, 0..10], family in 0..3, seed: u64) {
            let mut model = Model::build(|m| {
                let (mean, noise) = (effects(m, "a", kinds[0]) + effects(m, "b", kinds[1]), m.params("noise", ROWS, log_normal(0.0, 0.3)));
                let given = match family {
                    0 => normal(mean, noise),
                    1 => student_t(4.0, mean, noise),
                    _ => bernoulli_logit(noise * mean),
                };
                m.observe("y", Vec::from_iter((0..ROWS).map(|k| k % 2)), given);
            }).unwrap();
            let (rng, mut values) = (&mut generator(seed, 0), vec![0.0; model.parameters().len()]);
            model.prior().unwrap().draw(&mut values, rng).unwrap();
            let mut point = Point::new(&mut model, &values).unwrap();
            let target = &mut Target::new(&mut model, &mut point);
            let mut map = Map::new(target, &[]).unwrap().unwrap();
            prop_assert!(map.is_joint);
            map.set_sites((0..map.stand_in.predictors.len()).map(|k| [0.2 + 0.1 * (k % 3) as f64, (k as f64).sin()]).collect());
            let tilts = map.stand_in.shapes.iter().take(2).map(|&index| {
                let mut tilt = Tilt::new(index, (0.0, f64::INFINITY), 1.2);
                tilt.slopes = (0..map.stand_in.predictors.len()).map(|k| ((k + index) as f64).cos()).collect();
                tilt
            });
            map.set_tilts(&Vec::from_iter(tilts));
            map.choose_among(&values);
            let back = map.values_at(&map.whitened(&values)).to_vec();
            prop_assert!(back.iter().zip(&values).all(|(a, b)| (a - b).abs() < 1e-6 * (1.0 + b.abs())));

            let (split, u) = (map.t().len(), map.whitened(&values));
            let (both, mut gradient) = ([map.t(), &u].concat(), vec![0.0; split + u.len()]);
            map.evaluate(&u, Some(&mut gradient), target).unwrap();
            // The zeros of a Cholesky factor cannot move.
            for (k, slope) in gradient.into_iter().enumerate().filter(|x| both[x.0] != 0.0) {
                let [low, high] = [-1e-5, 1e-5].map(|shift| {
                    let mut moved = both.clone();
                    moved[k] += shift;
                    map.choose(&moved[..split], false);
                    map.evaluate(&moved[split..], None, target).unwrap()
                });
                prop_assert!(((high - low) / 2e-5 - slope).abs() < 1e-3 * (1.0 + slope.abs()), "{k}: {slope}, not {}", (high - low) / 2e-5);
            }
        }
    }
}
