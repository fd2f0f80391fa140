//! A model's density in terms of its hyperparameters t and its whitened effects u.

use std::sync::Arc;

use super::measured::Measured;
use super::refusal::Refusal;
use super::tilt::Tilt;
use crate::control::work;
use crate::density::VALUE_COST;
use crate::density::effects::{Effects, Probe, predict};
use crate::geometry::stand_in::{Adjoints, Site, StandIn, Whitening};
use crate::math::vector::{dot, sum};
use crate::sampler::Target;
use crate::{Result, control};

/// A whitening may cost as much as this many gradients.
pub(super) const MOST_WORK: f64 = 300.0;
/// The time of one of the stand-in's operations over that of one of a leapfrog step's, as timed on generated models.
const OPERATION_COST: f64 = 0.4;
/// A gradient by t costs about this many whitenings.
const WHITENINGS_OF_GRADIENT: f64 = 3.0;
/// The joint kernel needs at least so many steps for an effective draw.
const LEAST_JOINT_STEPS: f64 = 5.0;

pub(super) struct WhitenedDensity {
    pub stand_in: Arc<StandIn>,
    probe: Box<dyn Probe>,
    current: Current,
}

/// The bounds of the effect at this index among the values.
#[derive(Clone)]
struct Bounds {
    index: usize,
    lower: f64,
    upper: f64,
}

/// A whitening, and the hyperparameters that it was made for.
#[derive(Clone, Default)]
struct Cached {
    t: Vec<f64>,
    whitening: Whitening,
}

/// The sites and the hyperparameters in use, what was computed from them, and scratch space.
#[derive(Clone, Default)]
struct Current {
    sites: Vec<Site>,
    multiples: Vec<f64>,
    /// Each with what the multiples gain for a unit of it.
    tilts: Vec<(Tilt, Vec<(usize, f64)>)>,
    /// The multiples with those gains.
    tilted: Vec<f64>,
    /// The indices of the hyperparameters among the values.
    hyperparameters: Vec<usize>,
    /// Of the effects that have any.
    bounds: Vec<Bounds>,
    /// The whitenings at the chain's t and at two proposals.
    whitenings: [Cached; 3],
    /// The place among them of the chain's.
    kept: usize,
    /// The place of the one in use.
    chosen: usize,
    values: Vec<f64>,
    /// The values with all effects at 0, so that no mistake can make the whitening depend on them.
    without_effects: Vec<f64>,
    t: Vec<f64>,
    leaves: Vec<f64>,
    adjoints: Adjoints,
    effects: Vec<f64>,
    zeros: Vec<f64>,
    gradient: Vec<f64>,
    /// The operations of a whitening, and of mapping one vector.
    whitening_cost: f64,
    mapping_cost: f64,
}

impl Current {
    fn whitening(&self) -> &Whitening {
        &self.whitenings[self.chosen].whitening
    }

    fn forget_whitenings(&mut self) {
        for cached in &mut self.whitenings {
            cached.t.clear();
        }
    }

    /// Brings `tilted` up to date with the hyperparameters in use.
    fn tilt(&mut self) {
        self.multiples.clone_into(&mut self.tilted);
        for (tilt, gains) in &self.tilts {
            let (amount, _) = tilt.amount(self.without_effects[tilt.index]);
            for &(term, gain) in gains {
                self.tilted[term] += amount * gain;
            }
        }
    }
}

impl Clone for WhitenedDensity {
    fn clone(&self) -> Self {
        Self {
            stand_in: Arc::clone(&self.stand_in),
            probe: self.probe.duplicate(),
            current: self.current.clone(),
        }
    }
}

impl WhitenedDensity {
    /// The whitening of the target's effects, if it has any. They are read from its graph unless they were
    /// `measured`, with any tangents at the `reference`. Its sites are all 0.
    pub fn new(
        target: &mut Target,
        measured: Option<&Measured>,
        left_out: &[usize],
        reference: &[f64],
    ) -> Result<Option<Self>, Refusal> {
        let Some(measured) = measured else {
            return Self::within(target, left_out, Some(reference), MOST_WORK);
        };
        let Some(effects) = measured.effects(target.parameters(), left_out) else {
            return Ok(None);
        };
        Self::of(effects, MOST_WORK * target.step_cost(), target).map(Some)
    }

    /// That of the effects in the graph, where a whitening may cost so many `gradients`.
    pub fn within(
        target: &mut Target,
        left_out: &[usize],
        reference: Option<&[f64]>,
        gradients: f64,
    ) -> Result<Option<Self>, Refusal> {
        let Some(graph) = target.density.structure() else { return Ok(None) };
        let Some(effects) = graph.latent().effects(left_out, reference) else { return Ok(None) };
        Self::of(effects, gradients * graph.costs().gradient(), target).map(Some)
    }

    fn of(effects: Effects, most_work: f64, target: &Target) -> Result<Self, Refusal> {
        let len = target.parameters().len();
        let (stand_in, probe) = StandIn::new(effects, most_work).ok_or(Refusal::TooCostly)?;
        let (whitening_cost, mapping_cost) = stand_in.costs();
        let mut is_effect = vec![false; len];
        for row in &stand_in.balanced {
            is_effect[row.end - 1] = true;
        }
        let mut bounds = Vec::new();
        for &index in &stand_in.elements {
            is_effect[index] = true;
            let (lower, upper) = target.parameters().variable_at(index).constraint.bounds();
            if lower.is_finite() || upper.is_finite() {
                bounds.push(Bounds { index, lower, upper });
            }
        }
        let current = Current {
            hyperparameters: (0..len).filter(|&index| !is_effect[index]).collect(),
            bounds,
            values: vec![0.0; len],
            without_effects: vec![0.0; len],
            gradient: vec![0.0; len],
            zeros: vec![0.0; stand_in.elements.len()],
            whitening_cost: OPERATION_COST * whitening_cost + VALUE_COST * probe.cost(),
            mapping_cost: OPERATION_COST * mapping_cost,
            ..Current::default()
        };
        let mut density = Self { stand_in: Arc::new(stand_in), probe, current };
        density.set_sites(vec![[0.0; 2]; density.stand_in.predictors.len()]);
        Ok(density)
    }

    pub fn hyperparameters(&self) -> &[usize] {
        &self.current.hyperparameters
    }

    /// The hyperparameters in use.
    pub fn t(&self) -> &[f64] {
        &self.current.whitenings[self.current.chosen].t
    }

    /// The least that an effective draw costs the blocked kernel, in steps of so many operations: a gradient by u,
    /// and a whitening for each coordinate of t.
    pub fn least_blocked_cost(&self, coordinates: usize, step_cost: f64) -> f64 {
        let mapping = self.current.mapping_cost / step_cost;
        1.0 + 2.0 * mapping + (1 + coordinates) as f64 * self.proposal_cost(step_cost)
    }

    /// What a value at a new t costs.
    pub fn proposal_cost(&self, step_cost: f64) -> f64 {
        VALUE_COST + (self.current.mapping_cost + self.current.whitening_cost) / step_cost
    }

    /// The least that an effective draw costs the joint kernel.
    pub fn least_joint_cost(&self, step_cost: f64) -> f64 {
        let extra =
            WHITENINGS_OF_GRADIENT * self.current.whitening_cost + 2.0 * self.current.mapping_cost;
        LEAST_JOINT_STEPS * (1.0 + extra / step_cost)
    }

    /// Uses and keeps the hyperparameters among these values.
    pub fn choose_among(&mut self, values: &[f64]) {
        let mut t = std::mem::take(&mut self.current.t);
        t.clear();
        t.extend(self.hyperparameters().iter().map(|&index| values[index]));
        self.choose(&t, true);
        self.current.t = t;
    }

    pub fn set_sites(&mut self, sites: Vec<Site>) {
        self.current.multiples = self.stand_in.multiples(&sites);
        self.current.sites = sites;
        self.current.forget_whitenings();
    }

    pub fn set_tilts(&mut self, tilts: &[Tilt]) {
        let with_gains = |tilt: &Tilt| (tilt.clone(), self.stand_in.gains(&tilt.slopes));
        self.current.tilts = tilts.iter().map(with_gains).collect();
        self.current.forget_whitenings();
    }

    /// Makes `t` the hyperparameters in use. If it `is_kept`, its whitening outlasts later ones.
    /// Says whether they differ from those that were kept.
    pub fn choose(&mut self, t: &[f64], is_kept: bool) -> bool {
        let current = &mut self.current;
        for (&index, &value) in current.hyperparameters.iter().zip(t) {
            current.values[index] = value;
            current.without_effects[index] = value;
        }
        // The cost is counted even for a cached whitening, so that a restored chain, which has no cache, counts the same.
        if !is_kept {
            work::add(current.whitening_cost as u64);
        }
        if let Some(known) = current.whitenings.iter().position(|cached| cached.t == t) {
            current.chosen = known;
        } else {
            current.chosen =
                (0..3).rfind(|&k| k != current.kept && k != current.chosen).unwrap_or(0);
            current.tilt();
            let Cached { t: known, whitening } = &mut current.whitenings[current.chosen];
            t.clone_into(known);
            self.probe.leaves(&current.without_effects, &mut current.leaves);
            self.stand_in.whiten(
                &current.leaves,
                &current.tilted,
                &current.sites,
                whitening,
                &mut current.zeros,
            );
        }
        let has_moved = current.chosen != current.kept;
        if is_kept {
            current.kept = current.chosen;
        }
        has_moved
    }

    /// Moves the target to `u` and the t in use, where the whitened log density is known.
    pub fn move_target(&mut self, u: &[f64], log_density: f64, target: &mut Target) {
        self.values_at(u);
        let values = &self.current.values;
        target.move_to_values(values, log_density - self.log_jacobian(values));
    }

    pub fn is_singular(&self) -> bool {
        self.current.whitening().is_singular
    }

    /// Whether the stand-in in use has a finite centre and volume.
    pub fn is_finite(&self) -> bool {
        self.current.whitening().is_finite
    }

    /// That of some values by u. Their t must be in use.
    pub fn log_jacobian(&self, values: &[f64]) -> f64 {
        self.current.whitening().log_jacobian + self.stand_in.links.log_jacobian(values)
    }

    /// All the values at `u`.
    pub fn values_at(&mut self, u: &[f64]) -> &[f64] {
        let current = &mut self.current;
        let stand_in = &*self.stand_in;
        u.clone_into(&mut current.effects);
        stand_in.to_states(&current.whitenings[current.chosen].whitening, &mut current.effects);
        stand_in.to_effects(&current.whitenings[current.chosen].whitening, &mut current.effects);
        for (&index, &effect) in stand_in.elements.iter().zip(&current.effects) {
            current.values[index] = effect;
        }
        for row in &stand_in.balanced {
            current.values[row.end - 1] = -sum(&current.values[row.start..row.end - 1]);
        }
        stand_in.links.unlink(&mut current.values);
        work::add(current.mapping_cost as u64);
        &current.values
    }

    /// The index of an effect that the last values put out of its bounds.
    pub fn stray(&self) -> Option<usize> {
        for &Bounds { index, lower, upper } in &self.current.bounds {
            let value = self.current.values[index];
            let is_inside = lower < value && value < upper;
            if !is_inside {
                return Some(index);
            }
        }
        None
    }

    fn states(&self, values: &[f64]) -> Vec<f64> {
        let linked = self.stand_in.links.linked(values);
        let mut states = Vec::from_iter(self.stand_in.elements.iter().map(|&index| linked[index]));
        self.stand_in.states_of(self.current.whitening(), &mut states);
        states
    }

    /// The u of some values, whose t is in use.
    pub fn whitened(&self, values: &[f64]) -> Vec<f64> {
        let mut u = self.states(values);
        self.stand_in.whitened_of(self.current.whitening(), &mut u);
        u
    }

    /// The predictors at some values, whose t is in use.
    pub fn predictors(&self, values: &[f64]) -> Vec<f64> {
        let states = self.states(values);
        let factors = &self.current.whitening().factors;
        self.stand_in.predictors.iter().map(|row| predict(row, factors, &states)).collect()
    }

    pub fn scores(&mut self, values: &[f64], shifts: &[f64], target: &mut Target) -> Vec<f64> {
        if control::must_stop() {
            return vec![0.0; shifts.len()];
        }
        target.count_gradient();
        self.probe.scores(&self.stand_in.links.linked(values), shifts)
    }

    /// As [`evaluate`](Self::evaluate), for a t in use that may be far from any mass. At extreme scales rounding spoils the
    /// determinant or loses u, and the value can be far too high. It is then −∞.
    pub fn evaluate_anywhere(&mut self, u: &[f64], target: &mut Target) -> Result<f64> {
        if self.is_singular() || !self.is_finite() {
            return Ok(f64::NEG_INFINITY);
        }
        let log_density = self.evaluate(u, None, target)?;
        let square = dot(u, u);
        if square == 0.0 || !log_density.is_finite() {
            return Ok(log_density);
        }
        let back = self.whitened(&self.current.values);
        let is_kept = (dot(&back, &back) - square).abs() < 1.0;
        Ok(if is_kept { log_density } else { f64::NEG_INFINITY })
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
        let log_jacobian = self.log_jacobian(&self.current.values);
        let current = &mut self.current;
        let stand_in = &*self.stand_in;
        let Some(gradient) = gradient else {
            return Ok(target.evaluate_values(&current.values, None)? + log_jacobian);
        };
        let value = target.evaluate_values(&current.values, Some(&mut current.gradient))?;

        work::add(current.mapping_cost as u64);
        stand_in.links.pull_back(&current.values, &mut current.gradient);
        for row in &stand_in.balanced {
            let last = current.gradient[row.end - 1];
            for slope in &mut current.gradient[row.clone()] {
                *slope -= last;
            }
        }
        let (by_t, by_u) = gradient.split_at_mut(gradient.len() - u.len());
        if !by_t.is_empty() {
            current.tilt();
        }
        let at = &current.whitenings[current.chosen].whitening;
        for (slope, &index) in by_u.iter_mut().zip(&stand_in.elements) {
            *slope = current.gradient[index];
        }
        if by_t.is_empty() {
            stand_in.pull_back(at, by_u);
        } else {
            current.adjoints.leaves.resize(current.leaves.len(), 0.0);
            stand_in.pull_back_to_leaves(
                at,
                &current.tilted,
                &mut current.effects,
                by_u,
                &mut current.adjoints,
                &mut current.zeros,
            );
            self.probe.pull_back(
                &current.without_effects,
                &current.adjoints.leaves,
                &mut current.gradient,
            );
            for (tilt, gains) in &current.tilts {
                let (_, slope) = tilt.amount(current.without_effects[tilt.index]);
                current.gradient[tilt.index] +=
                    slope * stand_in.slope_along(gains, at, &current.adjoints);
            }
            for (slope, &index) in by_t.iter_mut().zip(&current.hyperparameters) {
                *slope = current.gradient[index];
            }
            work::add(((WHITENINGS_OF_GRADIENT - 1.0) * current.whitening_cost) as u64);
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
        let scale = m.param(&scale, log_normal(0.0, 0.3));
        let share = m.param(&share, beta(4.0, 4.0));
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
                let steps = unit();
                let mut level = m.data(0.0);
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
        fn the_whitening_inverts_and_its_gradient_is_that_of_its_density(kinds in [0..10_usize, 0..10], family in 0..3, seed: u64) {
            let mut model = Model::build(|m| {
                let mean = effects(m, "a", kinds[0]) + effects(m, "b", kinds[1]);
                let noise = m.params("noise", ROWS, log_normal(0.0, 0.3));
                let given = match family {
                    0 => normal(mean, noise),
                    1 => student_t(4.0, mean, noise),
                    _ => bernoulli_logit(noise * mean),
                };
                m.observe("y", Vec::from_iter((0..ROWS).map(|k| k % 2)), given);
            }).unwrap();
            let rng = &mut generator(seed, 0);
            let mut values = vec![0.0; model.parameters().len()];
            model.prior().unwrap().draw(&mut values, rng).unwrap();
            let mut point = Point::new(&mut model, &values).unwrap();
            let target = &mut Target::new(&mut model, &mut point);
            let mut density = WhitenedDensity::new(target, None, &[], &values).unwrap().unwrap();
            density.set_sites((0..density.stand_in.predictors.len()).map(|k| [0.2 + 0.1 * (k % 3) as f64, (k as f64).sin()]).collect());
            let tilts = density.stand_in.shapes.iter().take(2).map(|&index| {
                let mut tilt = Tilt::new(index, (0.0, f64::INFINITY), 1.2);
                tilt.slopes = (0..density.stand_in.predictors.len()).map(|k| ((k + index) as f64).cos()).collect();
                tilt
            });
            density.set_tilts(&Vec::from_iter(tilts));
            density.choose_among(&values);
            let back = density.values_at(&density.whitened(&values)).to_vec();
            prop_assert!(back.iter().zip(&values).all(|(a, b)| (a - b).abs() < 1e-6 * (1.0 + b.abs())));

            let split = density.t().len();
            let u = density.whitened(&values);
            let both = [density.t(), &u].concat();
            let mut gradient = vec![0.0; split + u.len()];
            density.evaluate(&u, Some(&mut gradient), target).unwrap();
            // The zeros of a Cholesky factor cannot move.
            for (k, slope) in gradient.into_iter().enumerate().filter(|&(k, _)| both[k] != 0.0) {
                let [low, high] = [-1e-5, 1e-5].map(|shift| {
                    let mut moved = both.clone();
                    moved[k] += shift;
                    density.choose(&moved[..split], false);
                    density.evaluate(&moved[split..], None, target).unwrap()
                });
                prop_assert!(((high - low) / 2e-5 - slope).abs() < 1e-3 * (1.0 + slope.abs()), "{k}: {slope}, not {}", (high - low) / 2e-5);
            }
        }
    }
}
