//! The values that scale a quadratic part of the log density, as a group's sd, variance or precision does.
//!
//! Let s be the value, or the logarithm of its distance from a lower bound. The part is exp(p s) times a quadratic of
//! the other values. So equal steps in s change their gradient by amounts in a fixed ratio, which gives p.
//!
//! A Student or a logistic part is quadratic only in the limit of a wide scale. It is read there, and the rest of its
//! shape is left to the sampler.

use serde::{Deserialize, Serialize};

use super::form::{Form, difference, gradient_at};
use super::{TOLERANCE, agree, is_free};
use crate::math::vector::dot;
use crate::sampler::Target;

/// The step in s.
const STEP: f64 = -0.5;
/// A value that enters linearly has a power of 0. That of a scale is 1 or 2 in size.
const LEAST_POWER: f64 = 0.1;
/// The changes in s that make an sd or a variance, or else their reciprocals, hundreds of times as wide.
const WIDENINGS: [f64; 6] = [6.0, 9.0, 13.0, -6.0, -9.0, -13.0];
/// The relative error within which a part is then a power.
const WIDE_TOLERANCE: f64 = 0.01;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Scale {
    pub index: usize,
    lower: Option<f64>,
    power: f64,
    /// The value at which the part is `form` itself.
    pub unit: f64,
    pub form: Form,
    /// Whether it scales effects, and not the residuals of a regression.
    pub is_of_groups: bool,
    /// Whether the part is quadratic however narrow the scale is.
    pub is_exact: bool,
}

impl Scale {
    /// `None` if the value at this index is no scale of a quadratic. The `steps` are of a typical size, and stay
    /// within bounds.
    pub fn exact(
        index: usize,
        at: (&[f64], &[f64]),
        steps: &[f64],
        target: &mut Target,
    ) -> Option<Self> {
        Self::unread(index, at.0, true, target).measure(at, steps, target)
    }

    /// The same for a part that becomes quadratic as the scale widens.
    pub fn in_the_limit(
        index: usize,
        values: &[f64],
        steps: &[f64],
        target: &mut Target,
    ) -> Option<Self> {
        let here = Self::unread(index, values, false, target);
        WIDENINGS.into_iter().find_map(|widening| {
            let wide = here.moved(values, widening);
            if target.parameters().violated(&wide).is_some() {
                return None;
            }
            let gradient = gradient_at(&wide, target)?;
            let scale = Self::unread(index, &wide, false, target);
            let scale = scale.measure((&wide, &gradient), steps, target)?;
            (scale.is_of_groups && scale.power * widening < 0.0).then_some(scale)
        })
    }

    fn unread(index: usize, values: &[f64], is_exact: bool, target: &Target) -> Self {
        let (lower, _) = target.parameters().variable_at(index).constraint.bounds();
        Self {
            index,
            lower: lower.is_finite().then_some(lower),
            power: 0.0,
            unit: values[index],
            form: Form::default(),
            is_of_groups: false,
            is_exact,
        }
    }

    fn measure(
        mut self,
        (values, gradient): (&[f64], &[f64]),
        steps: &[f64],
        target: &mut Target,
    ) -> Option<Self> {
        let once = self.moved(values, STEP);
        let after = gradient_at(&once, target)?;
        let first = self.change(&after, gradient);
        let members = Vec::from_iter((0..values.len()).filter(|&k| first[k] != 0.0));
        if members.is_empty() || !members.iter().all(|&k| is_free(k, target)) {
            return None;
        }
        let twice = self.moved(&once, STEP);
        let further = gradient_at(&twice, target)?;
        let second = self.change(&further, &after);
        self.power = (dot(&first, &second) / dot(&first, &first)).ln() / STEP;
        if !self.is_exact {
            self.power = self.power.round();
        }
        let ratio = (self.power * STEP).exp();
        let tolerance = if self.is_exact { TOLERANCE } else { WIDE_TOLERANCE };
        let follows = |next: &[f64], last: &[f64]| {
            agree(next, &Vec::from_iter(last.iter().map(|x| ratio * x)), tolerance)
        };
        let is_power = self.power.abs() > LEAST_POWER && follows(&second, &first);
        if !is_power {
            return None;
        }
        // With one member any two changes have a ratio, so a third must have it too.
        let third = self.change(&gradient_at(&self.moved(&twice, STEP), target)?, &further);
        if !follows(&third, &second) {
            return None;
        }

        let mut of_part = |values: &[f64]| self.gradient_of_part(values, target);
        let mut others = steps.to_vec();
        others[self.index] = 0.0;
        if !super::is_affine(&mut of_part, values, &others)? {
            return None;
        }
        let form = Form::measure(&mut of_part, values, steps, &members)?;
        if form.curvatures.is_empty() {
            return None;
        }
        // Residuals tie all their coefficients together, and are not least at the origin.
        let is_sparse = form.curvatures.len() < members.len() * (members.len() + 1) / 2;
        let is_about_origin = form.slopes.iter().all(|&(_, slope)| slope == 0.0);
        Some(Self { form, is_of_groups: is_sparse || is_about_origin, ..self })
    }

    /// The term of the gradient that is in proportion to the weight.
    fn gradient_of_part(&self, values: &[f64], target: &mut Target) -> Option<Vec<f64>> {
        let ratio = (self.power * STEP).exp();
        let once = self.moved(values, STEP);
        let after = gradient_at(&once, target)?;
        let first = self.change(&after, &gradient_at(values, target)?);
        if self.is_exact {
            return Some(first.iter().map(|x| x / (ratio - 1.0)).collect());
        }
        // A second step cancels the term in the square of the weight.
        let second = self.change(&gradient_at(&self.moved(&once, STEP), target)?, &after);
        let square = ratio * ratio;
        let linear =
            |(first, second)| (square * first - second) / ((ratio - 1.0) * (square - ratio));
        Some(first.iter().zip(&second).map(linear).collect())
    }

    /// The values after a step in s.
    fn moved(&self, values: &[f64], step: f64) -> Vec<f64> {
        let mut moved = values.to_vec();
        moved[self.index] = match self.lower {
            Some(lower) => lower + (values[self.index] - lower) * step.exp(),
            None => values[self.index] + step,
        };
        moved
    }

    /// That of the gradient by the other values.
    fn change(&self, after: &[f64], before: &[f64]) -> Vec<f64> {
        let mut change = Vec::from_iter(after.iter().zip(before).map(|(&a, &b)| difference(a, b)));
        change[self.index] = 0.0;
        change
    }

    /// The value of the scale at which the part is this multiple of the form.
    pub fn at_weight(&self, weight: f64) -> f64 {
        let log_ratio = weight.ln() / self.power;
        match self.lower {
            Some(lower) => lower + (self.unit - lower) * log_ratio.exp(),
            None => self.unit + log_ratio,
        }
    }

    /// The multiple of the form at some values, and its derivative by the scale.
    pub fn weight(&self, values: &[f64]) -> (f64, f64) {
        let value = values[self.index];
        let (log_ratio, slope) = match self.lower {
            Some(lower) => (((value - lower) / (self.unit - lower)).ln(), (value - lower).recip()),
            None => (value - self.unit, 1.0),
        };
        let weight = (self.power * log_ratio).exp();
        (weight, weight * self.power * slope)
    }
}
