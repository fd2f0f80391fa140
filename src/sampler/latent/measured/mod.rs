//! The effects of a density that has a gradient and no graph.
//!
//! Differences of the gradient show which values are [`Scale`]s, and the quadratic that each multiplies. Those parts are
//! exact, so a whitening removes their funnels however deep they go. The rest of the density gets a quadratic stand-in.

mod form;
mod scale;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use self::form::{Form, Gradient, difference, gradient_at};
use self::scale::Scale;
use crate::density::effects::{Effects, Entry, Factor, Factors, OFFSET, ONE, Probe, Quadratic};
use crate::density::{Constraint, Nesting, Parameters};
use crate::math::variates::patternless;
use crate::math::vector::{add_scaled, dot};
use crate::sampler::Target;

/// A measurement takes a few gradients for each value, so it costs the square of their number.
const MOST_VALUES: usize = 2000;
/// Up to so many values, unbounded ones too are tried as the scales of heavy-tailed effects. That takes some twenty gradients each.
const MOST_WIDENED: usize = 200;
/// The relative error within which measured gradients agree.
const TOLERANCE: f64 = 1e-6;
/// A scale is deep in its neck while the rest has under this share of the curvature of each of its effects.
const DEEP: f64 = 1e-4;
/// The most times that a scale is widened, or the length of a step is changed.
const MOST_TRIES: usize = 20;
/// The least share of its value that a step has. Deep in a neck a shorter one would be lost in rounding.
const SHORTEST: f64 = 1e-5;
/// The factor by which a curvature of the rest may grow, which is a thousand in an sd.
const MOST_GROWTH: f64 = 1e6;
/// The curvature of the rest is taken over this share of a typical step.
const LOCAL: f64 = 1e-3;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Measured {
    scales: Vec<Scale>,
    rest: Form,
    /// The index of each value in which the rest was curved at first, and that curvature.
    first_curvatures: Vec<(usize, f64)>,
    /// Whether the rest is quadratic too.
    pub is_exact: bool,
    /// The number of the points that were observed, and the sums of their values and of the rest's gradients.
    observed: (f64, Vec<f64>, Vec<f64>),
}

/// Whether a value can move along a line while the others stay.
fn is_free(index: usize, target: &Target) -> bool {
    let constraint = target.parameters().variable_at(index).constraint;
    matches!(constraint, Constraint::Real | Constraint::Positive | Constraint::Interval(..))
}

/// For each value a step of about its spread given the others, of which a few stay within its bounds.
fn typical_steps(values: &[f64], target: &mut Target) -> Option<Vec<f64>> {
    let gradient = gradient_at(values, target)?;
    let mut steps = vec![0.0; values.len()];
    let mut longest = vec![0.0; values.len()];
    for index in (0..values.len()).filter(|&index| is_free(index, target)) {
        let (lower, upper) = target.parameters().variable_at(index).constraint.bounds();
        let value = values[index];
        longest[index] = 0.25 * (value - lower).min(upper - value);
        let guess = (gradient[index].abs() + (1.0 + value.abs()).recip()).recip();
        let length = guess.max(SHORTEST * value.abs()).min(longest[index]);
        let share = patternless(index);
        steps[index] = (share + 0.5 * share.signum()) * length;
    }
    // The guess depends on the units. A step is typical if it changes the log density by about 1.
    for _ in 0..MOST_TRIES {
        let ahead = gradient_at(&moved(values, 1.0, &steps), target);
        let mut is_settled = true;
        for (index, step) in steps.iter_mut().enumerate() {
            let slope = ahead.as_ref().map_or(f64::INFINITY, |x| x[index].abs());
            let change = slope.max(gradient[index].abs()) * step.abs();
            if change > 10.0 && 0.1 * step.abs() > SHORTEST * values[index].abs() {
                longest[index] = 0.1 * step.abs();
                *step *= 0.1;
                is_settled = false;
            } else if change < 0.1 && 10.0 * step.abs() < longest[index] {
                *step *= 10.0;
                is_settled = false;
            }
        }
        if is_settled {
            break;
        }
    }
    Some(steps)
}

fn moved(values: &[f64], multiple: f64, steps: &[f64]) -> Vec<f64> {
    let mut moved = values.to_vec();
    add_scaled(&mut moved, multiple, steps);
    moved
}

/// Each element is judged beside its own size, and one that nearly cancels beside a small share of all.
fn agree(found: &[f64], expected: &[f64], tolerance: f64) -> bool {
    let least = tolerance * dot(expected, expected).sqrt();
    found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance * (b.abs() + least))
}

/// Whether a gradient changes by the same over these steps and over the opposite ones.
fn is_affine(gradient: Gradient, values: &[f64], steps: &[f64]) -> Option<bool> {
    let middle = gradient(values)?;
    let ahead = moved(&gradient(&moved(values, 1.0, steps))?, -1.0, &middle);
    let behind = moved(&middle, -1.0, &gradient(&moved(values, -1.0, steps))?);
    let sizes = ahead.iter().zip(&behind).zip(&middle);
    Some(sizes.into_iter().all(|((a, b), x)| (a - b).abs() <= TOLERANCE * (b.abs() + x.abs())))
}

impl Measured {
    /// `None` unless the target is a hierarchy whose scales can be read.
    pub fn new(target: &mut Target) -> Option<Self> {
        let mut start = target.point().values().to_vec();
        // The density of a block or a rung changes, and a measurement would not hold.
        if target.nesting != Nesting::Outermost || start.len() > MOST_VALUES {
            return None;
        }
        let measured = Self::at(&start, target)?;
        // A climb can end so deep in a neck that rounding hides the rest of the density.
        let mut is_deep = false;
        for scale in &measured.scales {
            if let Some(value) = measured.out_of_neck(scale, &start, target) {
                start[scale.index] = value;
                is_deep = true;
            }
        }
        if is_deep { Self::at(&start, target) } else { Some(measured) }
    }

    /// A wider value of a scale, at which the rest shows. `None` if it shows already, or never does.
    fn out_of_neck(&self, scale: &Scale, start: &[f64], target: &mut Target) -> Option<f64> {
        let mut values = self.widened(start);
        for widenings in 0..MOST_TRIES {
            values[scale.index] = scale.at_weight(DEEP.powi(widenings as i32));
            let mut steps = typical_steps(&values, target)?;
            for scale in &self.scales {
                steps[scale.index] = 0.0;
            }
            let ahead = moved(&values, 1.0, &steps);
            let all = moved(&gradient_at(&ahead, target)?, -1.0, &gradient_at(&values, target)?);
            let rest_ahead = self.gradient_of_rest(&ahead, target)?;
            let rest = moved(&rest_ahead, -1.0, &self.gradient_of_rest(&values, target)?);
            if scale.form.slopes.iter().any(|&(k, _)| rest[k].abs() > DEEP * all[k].abs()) {
                return (widenings > 0).then_some(values[scale.index]);
            }
        }
        None
    }

    fn at(start: &[f64], target: &mut Target) -> Option<Self> {
        let steps = typical_steps(start, target)?;
        // A start such as the origin can hide what depends on what.
        let values = moved(start, 0.5, &steps);
        if is_affine(&mut |values| gradient_at(values, target), &values, &steps) == Some(true) {
            return None;
        }
        let gradient = gradient_at(&values, target)?;
        let mut scales = Vec::new();
        for index in 0..values.len() {
            if !is_free(index, target) {
                continue;
            }
            let mut scale = Scale::exact(index, (&values, &gradient), &steps, target);
            let is_bounded = target.parameters().variable_at(index).constraint != Constraint::Real;
            if scale.is_none() && (is_bounded || values.len() <= MOST_WIDENED) {
                scale = Scale::in_the_limit(index, &values, &steps, target);
            }
            scales.extend(scale);
        }
        if !scales.iter().any(|scale| scale.is_of_groups) {
            return None;
        }
        let mut measured = Self { scales, ..Self::default() };
        measured.fit_at(&values, target)?;
        measured.first_curvatures = measured.rest.diagonal().collect();

        let elsewhere = moved(&values, -1.0, &steps);
        let mut error = measured.gradient_of_rest(&elsewhere, target)?;
        measured.rest.add_gradient(-1.0, &elsewhere, &mut error);
        let effects = measured.elements(target.parameters(), &[]);
        measured.is_exact = measured.scales.iter().all(|scale| scale.is_exact)
            && effects.iter().all(|&k| (error[k] * steps[k]).abs() < TOLERANCE);
        Some(measured)
    }

    pub fn is_scale_of_groups(&self, index: usize) -> bool {
        self.scales.iter().any(|scale| scale.index == index && scale.is_of_groups)
    }

    fn is_scale(&self, index: usize) -> bool {
        self.scales.iter().any(|scale| scale.index == index)
    }

    /// The rest does not depend on the scales, so it is read where none is further into its neck than at first.
    pub fn widened(&self, values: &[f64]) -> Vec<f64> {
        let mut widened = values.to_vec();
        for scale in self.scales.iter().filter(|scale| scale.weight(values).0 > 1.0) {
            widened[scale.index] = scale.unit;
        }
        widened
    }

    fn gradient_of_rest(&self, values: &[f64], target: &mut Target) -> Option<Vec<f64>> {
        let values = self.widened(values);
        let mut of_scales = vec![0.0; values.len()];
        for scale in &self.scales {
            scale.form.add_gradient(scale.weight(&values).0, &values, &mut of_scales);
        }
        let gradient = gradient_at(&values, target)?;
        Some(gradient.into_iter().zip(of_scales).map(|(all, part)| difference(all, part)).collect())
    }

    /// Gives the rest the gradient and the curvature that it has at some values. `None` leaves it as it was.
    pub fn fit_at(&mut self, values: &[f64], target: &mut Target) -> Option<()> {
        let mut steps = typical_steps(&self.widened(values), target)?;
        for step in &mut steps {
            *step *= LOCAL;
        }
        let indices =
            Vec::from_iter((0..values.len()).filter(|&k| is_free(k, target) && !self.is_scale(k)));
        let mut gradient = |values: &[f64]| self.gradient_of_rest(values, target);
        self.rest = Form::measure(&mut gradient, values, &steps, &indices)?;
        Some(())
    }

    /// A scale that was not read is missing from the stand-in's determinant, so fitting takes it down its neck without
    /// end. That shows in the curvature of the rest.
    pub fn has_met_unread_neck(&self) -> bool {
        let first: HashMap<usize, f64> = self.first_curvatures.iter().copied().collect();
        self.rest.diagonal().any(|(index, curvature)| {
            first.get(&index).is_some_and(|first| curvature.abs() > MOST_GROWTH * first.abs())
        })
    }

    pub fn observe(&mut self, values: &[f64], target: &mut Target) {
        if target.parameters().violated(values).is_some() {
            return;
        }
        let Some(gradient) = self.gradient_of_rest(values, target) else { return };
        let (count, of_values, of_gradients) = &mut self.observed;
        *count += 1.0;
        for (sum, terms) in [(of_values, values), (of_gradients, &gradient)] {
            sum.resize(terms.len(), 0.0);
            add_scaled(sum, 1.0, terms);
        }
    }

    /// Gives the rest its curvature at the mean of the observed points, and its mean gradient over them.
    pub fn fit_to_observed(&mut self, target: &mut Target) {
        let (count, mut values, mut gradient) = std::mem::take(&mut self.observed);
        if count == 0.0 {
            return;
        }
        for sum in values.iter_mut().chain(&mut gradient) {
            *sum /= count;
        }
        // A mean of values with a joint constraint need not satisfy it.
        for index in (0..values.len()).filter(|&index| !is_free(index, target)) {
            values[index] = target.point().values()[index];
        }
        if self.fit_at(&values, target).is_some() {
            self.rest.match_gradient(&values, &gradient);
        }
    }

    /// The indices of the effects: the values in a scale's part, and the other unbounded ones.
    fn elements(&self, parameters: &Parameters, left_out: &[usize]) -> Vec<usize> {
        let mut is_effect = Vec::from_iter(
            (0..parameters.len()).map(|k| parameters.variable_at(k).constraint == Constraint::Real),
        );
        for &(index, _) in self.scales.iter().flat_map(|scale| &scale.form.slopes) {
            is_effect[index] = !left_out.contains(&parameters.variable_of(index));
        }
        (0..parameters.len()).filter(|&k| is_effect[k] && !self.is_scale(k)).collect()
    }

    /// `None` if there are none without the parameters at the places `left_out`.
    pub fn effects(&self, parameters: &Parameters, left_out: &[usize]) -> Option<Effects> {
        let elements = self.elements(parameters, left_out);
        if elements.is_empty() {
            return None;
        }
        let mut factors = Factors::default();
        let mut leaves = Leaves { scales: self.scales.clone(), plain: Vec::new() };
        let mut parts = vec![(ONE, &self.rest)];
        for (number, scale) in self.scales.iter().enumerate() {
            parts.push((factors.add(Factor::Leaf(number as u32)), &scale.form));
        }
        let mut entries = HashMap::new();
        for (column, &index) in elements.iter().enumerate() {
            entries.insert(index, Entry { column: column as u32, factor: ONE, value: 1.0 });
        }
        for &(index, _) in parts.iter().flat_map(|(_, form)| &form.slopes) {
            entries.entry(index).or_insert_with(|| {
                let leaf = Factor::Leaf((leaves.scales.len() + leaves.plain.len()) as u32);
                leaves.plain.push(index);
                Entry { column: OFFSET, factor: factors.add(leaf), value: 1.0 }
            });
        }

        let mut quadratics = Vec::new();
        for (factor, form) in parts {
            let mut add = |value: f64, left: Entry, right: Entry| {
                let weight = Entry { column: OFFSET, factor, value };
                quadratics.push(Quadratic { weight, left: vec![left], right: Some(vec![right]) });
            };
            for &(index, slope) in &form.slopes {
                add(slope, entries[&index], Entry::number(1.0));
            }
            for &(row, column, curvature) in &form.curvatures {
                let multiple = if row == column { 0.5 } else { 1.0 };
                add(multiple * curvature, entries[&row], entries[&column]);
            }
        }
        Some(Effects {
            elements,
            balanced: Vec::new(),
            links: Default::default(),
            is_linearised: false,
            factors,
            states: Vec::new(),
            quadratics,
            predictors: Vec::new(),
            shapes: Vec::new(),
            probe: Box::new(leaves),
        })
    }
}

/// The weight of each scale, and then the values at some indices.
#[derive(Clone)]
struct Leaves {
    scales: Vec<Scale>,
    plain: Vec<usize>,
}

impl Probe for Leaves {
    fn leaves(&mut self, values: &[f64], leaves: &mut Vec<f64>) {
        leaves.clear();
        leaves.extend(self.scales.iter().map(|scale| scale.weight(values).0));
        leaves.extend(self.plain.iter().map(|&index| values[index]));
    }

    fn pull_back(&mut self, values: &[f64], seeds: &[f64], gradient: &mut [f64]) {
        let (of_scales, of_plain) = seeds.split_at(self.scales.len());
        for (scale, seed) in self.scales.iter().zip(of_scales) {
            gradient[scale.index] += seed * scale.weight(values).1;
        }
        for (&index, seed) in self.plain.iter().zip(of_plain) {
            gradient[index] += seed;
        }
    }

    fn cost(&self) -> f64 {
        (40 * self.scales.len() + self.plain.len()) as f64
    }

    fn scores(&mut self, _: &[f64], _: &[f64]) -> Vec<f64> {
        Vec::new()
    }

    fn duplicate(&self) -> Box<dyn Probe> {
        Box::new(self.clone())
    }
}
