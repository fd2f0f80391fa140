//! Effects that are the logarithms or the logits of parameters.

use std::ops::Range;

use crate::math::special::logistic;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Link {
    Log,
    Logit,
}

impl Link {
    /// The derivative of a value by its effect, and that of this derivative's logarithm.
    fn slopes(self, value: f64) -> (f64, f64) {
        match self {
            Self::Log => (value, 1.0),
            Self::Logit => (value * (1.0 - value), 1.0 - 2.0 * value),
        }
    }
}

/// The stretches of the values that have links.
#[derive(Clone, Default)]
pub(crate) struct Links(Vec<(Range<usize>, Link)>);

impl Links {
    pub fn add(&mut self, values: Range<usize>, link: Link) {
        self.0.push((values, link));
    }

    fn each(&self) -> impl Iterator<Item = (usize, Link)> {
        self.0.iter().flat_map(|(values, link)| values.clone().map(|index| (index, *link)))
    }

    /// The values, with the effect in the place of each that has a link.
    pub fn linked(&self, values: &[f64]) -> Vec<f64> {
        let mut linked = values.to_vec();
        for (index, link) in self.each() {
            linked[index] = match link {
                Link::Log => values[index].ln(),
                Link::Logit => values[index].ln() - (-values[index]).ln_1p(),
            };
        }
        linked
    }

    /// The inverse of [`linked`](Self::linked).
    pub fn unlink(&self, values: &mut [f64]) {
        for (index, link) in self.each() {
            values[index] = match link {
                Link::Log => values[index].exp(),
                Link::Logit => logistic(values[index]),
            };
        }
    }

    /// That of the values by the effects.
    pub fn log_jacobian(&self, values: &[f64]) -> f64 {
        self.each().map(|(index, link)| link.slopes(values[index]).0.ln()).sum()
    }

    /// Turns a gradient by the values into one by the effects, with that of the log Jacobian.
    pub fn pull_back(&self, values: &[f64], gradient: &mut [f64]) {
        for (index, link) in self.each() {
            let (slope, of_jacobian) = link.slopes(values[index]);
            gradient[index] = gradient[index] * slope + of_jacobian;
        }
    }
}
