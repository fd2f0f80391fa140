//! Exchangeable components: a density that stays the same when their labels are permuted.
//!
//! K components make K! copies of every mode. So the search keeps only the copy with the *usual labels*, which are
//! those that match the components of one mode best. Jumps are made between those, and each draw gets random labels.

use rand::RngExt;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::modes::Mode;
use crate::density::{Parameters, Target};
use crate::math::order::{ascending, sorted_by};
use crate::math::stream::generator;
use crate::math::variates::fill_normal;
use crate::{Generator, Result};

/// Fewer distinct components make at most six copies, which are found and jumped between like any other modes.
const FEWEST_COMPONENTS: usize = 4;
/// All subsets of up to so many axes are tried, and of more only the whole.
const MOST_AXES: usize = 6;
/// The draws at which a symmetry is tested. The last is this many times as wide as the mode.
const TESTS: u32 = 100;
const WIDEST: f64 = 4.0;
/// What the order of a sum can change, relative to the log density.
const ROUNDING: f64 = 1e-9;

/// An axis of a parameter, along which the labels may run.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct LabelledAxis {
    /// The parameter's indices among the values.
    values: std::ops::Range<usize>,
    /// From one label to the next.
    stride: usize,
    /// The parameter's first coordinate, if it has one for each value.
    first_coordinate: Option<usize>,
}

/// What one label stands for: for each of its values, the centre and the spread in the mode.
type Template = Vec<(f64, f64)>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Relabelling {
    axes: Vec<LabelledAxis>,
    /// For each label, the indices of the values that have only that.
    owned: Vec<Vec<usize>>,
    templates: Vec<Template>,
    /// The labels, from the narrowest template to the widest. They choose their components in this order.
    turns: Vec<usize>,
}

pub(crate) fn are_equal(log_density: f64, other: f64) -> bool {
    let size = 1.0 + log_density.abs().min(other.abs());
    log_density == other || (log_density - other).abs() <= ROUNDING * size
}

impl Relabelling {
    /// One that leaves the density about this mode as it is, and moves the mode.
    pub fn find(mode: &Mode, target: &mut Target) -> Result<Option<Self>> {
        let candidates = candidates(target.parameters());
        if candidates.is_empty() {
            return Ok(None);
        }
        let top = target.values_at(mode.centre());
        let spreads = spreads_of_values(mode, target);
        let rng = &mut generator(0, 0);
        for (count, axes) in candidates {
            let candidate = Self::new(axes, count, &top, &spreads);
            if candidate.distinct_components(&top) >= FEWEST_COMPONENTS
                && candidate.holds_about(mode, target, rng)?
            {
                return Ok(Some(candidate));
            }
        }
        Ok(None)
    }

    /// Tests it at ever wider draws from the mode, as one component may have a bound that the others lack.
    fn holds_about(&self, mode: &Mode, target: &mut Target, rng: &mut Generator) -> Result<bool> {
        let mut position = mode.centre().to_vec();
        for test in 0..TESTS {
            fill_normal(&mut position, rng);
            for z in &mut position {
                *z *= WIDEST * f64::from(test) / f64::from(TESTS);
            }
            mode.gaussian.unwhiten(&mut position);
            let values = target.values_at(&position);
            let own = target.log_density_of_values(&values)?;
            if !are_equal(own, target.log_density_of_values(&self.shuffled(&values, rng))?) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn new(axes: Vec<LabelledAxis>, count: usize, top: &[f64], spreads: &[f64]) -> Self {
        let mut owned = vec![Vec::new(); count];
        for index in 0..top.len() {
            let own = axes.iter().filter(|axis| axis.values.contains(&index));
            let labels = Vec::from_iter(own.map(|axis| axis.label(index, count)));
            if let Some(&label) = labels.first()
                && labels.iter().all(|&other| other == label)
            {
                owned[label].push(index);
            }
        }
        let mut templates: Vec<Template> = Vec::new();
        for indices in &owned {
            templates.push(indices.iter().map(|&index| (top[index], spreads[index])).collect());
        }
        let log_volume = |template: &Template| template.iter().map(|(_, spread)| spread.ln()).sum();
        let turns = ascending(&Vec::from_iter(templates.iter().map(log_volume)));
        Self { axes, owned, templates, turns }
    }

    /// The index of the first value of each parameter that has labels.
    pub fn parameters(&self) -> Vec<usize> {
        let mut starts = Vec::from_iter(self.axes.iter().map(|axis| axis.values.start));
        starts.dedup();
        starts
    }

    /// The squared distance of one component of some values from the template of a label.
    fn distance(&self, values: &[f64], component: usize, label: usize) -> f64 {
        let each = self.owned[component].iter().zip(&self.templates[label]);
        each.map(|(&index, (centre, spread))| ((values[index] - centre) / spread).powi(2)).sum()
    }

    fn distinct_components(&self, top: &[f64]) -> usize {
        let is_new = |&k: &usize| (0..k).all(|earlier| self.distance(top, k, earlier) > 1.0);
        (0..self.owned.len()).filter(is_new).count()
    }

    /// For each label, the component that usually has it. All relabellings of some values agree on which that is.
    pub fn usual_order(&self, values: &[f64]) -> Vec<usize> {
        let mut free = Vec::from_iter(0..self.owned.len());
        let mut order = free.clone();
        for &label in &self.turns {
            free = sorted_by(free, |&component| self.distance(values, component, label));
            order[label] = free.remove(0);
        }
        order
    }

    pub fn is_usual(&self, values: &[f64]) -> bool {
        self.usual_order(values).is_sorted()
    }

    /// The values in which label k is given to the component `order[k]`.
    pub fn permuted(&self, values: &[f64], order: &[usize]) -> Vec<f64> {
        let mut permuted = values.to_vec();
        for axis in &self.axes {
            let before = permuted.clone();
            for index in axis.values.clone() {
                let label = axis.label(index, order.len());
                permuted[index] = before[index + order[label] * axis.stride - label * axis.stride];
            }
        }
        permuted
    }

    /// Undoes [`permuted`](Self::permuted).
    pub fn restored(&self, values: &[f64], order: &[usize]) -> Vec<f64> {
        let mut inverse = order.to_vec();
        for (label, &component) in order.iter().enumerate() {
            inverse[component] = label;
        }
        self.permuted(values, &inverse)
    }

    pub fn shuffled(&self, values: &[f64], rng: &mut Generator) -> Vec<f64> {
        let mut order = Vec::from_iter(0..self.owned.len());
        order.shuffle(rng);
        self.permuted(values, &order)
    }

    /// The same position with the usual labels, unless it has those.
    pub fn usual_position(&self, position: &[f64], target: &mut Target) -> Option<Vec<f64>> {
        let values = target.values_at(position);
        let order = self.usual_order(&values);
        if order.is_sorted() { None } else { target.position_of(&self.permuted(&values, &order)) }
    }

    /// Moves one component of a position to anywhere among the others, or somewhat beyond them.
    pub fn move_a_component(&self, position: &mut [f64], rng: &mut Generator) {
        let moved = rng.random_range(0..self.owned.len());
        for (feature, index) in self.owned[moved].iter().enumerate() {
            let axis = self.axes.iter().find(|axis| axis.values.contains(index));
            let Some(LabelledAxis { values, first_coordinate: Some(first), .. }) = axis else {
                continue;
            };
            let coordinate = |index: usize| first + index - values.start;
            let all =
                sorted_by(self.owned.iter().map(|own| position[coordinate(own[feature])]), |&x| x);
            let (lowest, highest) = (all[0], all[all.len() - 1]);
            position[coordinate(*index)] =
                lowest + (highest - lowest) * rng.random_range(-0.25..1.25);
        }
    }

    /// Sorts the values of each parameter that has labels, after which they do not depend on those.
    pub fn sort(&self, values: &mut [f64]) {
        for axis in &self.axes {
            values[axis.values.clone()].sort_by(f64::total_cmp);
        }
    }
}

impl LabelledAxis {
    fn label(&self, index: usize, count: usize) -> usize {
        (index - self.values.start) / self.stride % count
    }
}

/// Sets of axes of one length, each with that. The larger come first.
fn candidates(parameters: &Parameters) -> Vec<(usize, Vec<LabelledAxis>)> {
    let mut all = Vec::new();
    for variable in parameters.variables() {
        let mut stride = variable.values.len();
        for count in variable.shape() {
            stride /= count.max(1);
            if count >= FEWEST_COMPONENTS && stride > 0 {
                let first =
                    variable.constraint.is_elementwise().then_some(variable.coordinates.start);
                let values = variable.values.clone();
                all.push((count, LabelledAxis { values, stride, first_coordinate: first }));
            }
        }
    }
    all.sort_by_key(|&(count, _)| count);
    let mut sets = Vec::new();
    for alike in all.chunk_by(|a, b| a.0 == b.0) {
        let count = alike[0].0;
        let axes = Vec::from_iter(alike.iter().map(|(_, axis)| axis.clone()));
        if axes.len() > MOST_AXES {
            sets.push((count, axes));
            continue;
        }
        for bits in 1..1_usize << axes.len() {
            let chosen = (0..axes.len()).filter(|k| bits >> k & 1 == 1);
            sets.push((count, chosen.map(|k| axes[k].clone()).collect()));
        }
    }
    sorted_by(sets, |(_, axes)| -(axes.len() as f64))
}

/// Roughly, as if the coordinates were independent.
fn spreads_of_values(mode: &Mode, target: &mut Target) -> Vec<f64> {
    let top = target.values_at(mode.centre());
    let mut variances = vec![f64::MIN_POSITIVE; top.len()];
    for (k, spread) in mode.gaussian.spreads().into_iter().enumerate() {
        let mut position = mode.centre().to_vec();
        position[k] += spread;
        for (index, value) in target.values_at(&position).into_iter().enumerate() {
            variances[index] += (value - top[index]).powi(2);
        }
    }
    variances.into_iter().map(f64::sqrt).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::density::{Constraint, Point, density};
    use crate::geometry::Gaussian;

    /// Four components with a place `a` and a row of `b`, beside an `other` of the same length that has no labels.
    fn found(top: &[f64]) -> Option<Relabelling> {
        let parameters = Parameters::new()
            .vector("a", 4, Constraint::Real)
            .vector("other", 4, Constraint::Real)
            .matrix("b", 4, 2, Constraint::Real);
        let mut target = density(parameters, |x| {
            let own = |k: usize| x[k] * x[8 + 2 * k] + x[k].powi(2) * x[9 + 2 * k];
            (0..4).map(|k| own(k) + k as f64 * x[4 + k]).sum()
        });
        let mut point = Point::new(&mut target, top).unwrap();
        let mode = Mode::new(Gaussian::diagonal(&[0.1; 16]).about(top), 0.0);
        Relabelling::find(&mode, &mut Target::new(&mut target, &mut point)).unwrap()
    }

    fn distinct() -> Vec<f64> {
        (0..16).map(|k| f64::from(k * k).sin()).collect()
    }

    #[test]
    fn only_the_axes_that_change_together_have_labels() {
        assert_eq!(found(&distinct()).unwrap().parameters(), [0, 8]);
    }

    #[test]
    fn a_mode_that_relabelling_leaves_in_place_needs_none() {
        assert!(found(&[0.5; 16]).is_none());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn all_relabellings_have_the_same_usual_form(values in prop::collection::vec(-2.0..2.0, 16), seed: u64) {
            let labels = found(&distinct()).unwrap();
            let shuffled = labels.shuffled(&values, &mut generator(seed, 0));
            let order = labels.usual_order(&shuffled);
            let usual = labels.permuted(&shuffled, &order);
            prop_assert_eq!(&usual, &labels.permuted(&values, &labels.usual_order(&values)));
            prop_assert!(labels.is_usual(&usual));
            prop_assert_eq!(labels.restored(&usual, &order), shuffled);
        }
    }
}
