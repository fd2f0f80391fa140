//! The values that scale a quadratic part of the log density, as a group's sd, variance or precision does.
//!
//! Let s be the value, or the logarithm of its distance from a lower bound. The part is exp(p s) times a quadratic of
//! the other values. So equal steps in s change their gradient by amounts in a fixed ratio, which gives p.

use serde::{Deserialize, Serialize};

use super::form::{Form, difference, gradient_at};
use super::{agree, is_free};
use crate::math::vector::dot;
use crate::sampler::Target;

/// The step in s.
const STEP: f64 = -0.5;
/// A value that enters linearly has a power of 0. That of a scale is 1 or 2 in size.
const LEAST_POWER: f64 = 0.1;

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
}

impl Scale {
    /// `None` if the value at this index is no scale. The `steps` are of a typical size, and stay within bounds.
    pub fn measure(
        index: usize,
        (values, gradient): (&[f64], &[f64]),
        steps: &[f64],
        target: &mut Target,
    ) -> Option<Self> {
        let (lower, _) = target.parameters().variable_at(index).constraint.bounds();
        let mut scale = Self {
            index,
            lower: lower.is_finite().then_some(lower),
            power: 0.0,
            unit: values[index],
            form: Form::default(),
            is_of_groups: false,
        };
        let once = scale.stepped(values);
        let after = gradient_at(&once, target)?;
        let first = scale.change(&after, gradient);
        let members = Vec::from_iter((0..values.len()).filter(|&k| first[k] != 0.0));
        if members.is_empty() || !members.iter().all(|&k| is_free(k, target)) {
            return None;
        }
        let twice = scale.stepped(&once);
        let further = gradient_at(&twice, target)?;
        let second = scale.change(&further, &after);
        let ratio = dot(&first, &second) / dot(&first, &first);
        scale.power = ratio.ln() / STEP;
        // With one member any two changes have a ratio, so a third must have it too.
        let third = scale.change(&gradient_at(&scale.stepped(&twice), target)?, &further);
        let follows = |next: &[f64], last: &[f64]| {
            agree(next, &Vec::from_iter(last.iter().map(|x| ratio * x)))
        };
        let is_power =
            scale.power.abs() > LEAST_POWER && follows(&second, &first) && follows(&third, &second);
        if !is_power {
            return None;
        }

        let mut of_part = |values: &[f64]| {
            let after = gradient_at(&scale.stepped(values), target)?;
            let change = scale.change(&after, &gradient_at(values, target)?);
            Some(Vec::from_iter(change.iter().map(|x| x / (ratio - 1.0))))
        };
        let mut others = steps.to_vec();
        others[index] = 0.0;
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
        Some(Self { form, is_of_groups: is_sparse || is_about_origin, ..scale })
    }

    /// The values after one step in s.
    fn stepped(&self, values: &[f64]) -> Vec<f64> {
        let mut moved = values.to_vec();
        moved[self.index] = match self.lower {
            Some(lower) => lower + (values[self.index] - lower) * STEP.exp(),
            None => values[self.index] + STEP,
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
