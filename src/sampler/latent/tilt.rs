//! How the sites follow a parameter that their rows read beside their predictors, such as a shape.
//!
//! Where the rows tie that parameter to their predictors, as truncation ties a scale to a mean, the effects' centre moves
//! with it. So each site's b gets a first-order term.

use serde::{Deserialize, Serialize};

/// The change in a parameter's unconstrained value over which the slopes are measured.
const STEP: f64 = 0.01;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Tilt {
    /// The parameter's index among the values.
    pub index: usize,
    bounds: (f64, f64),
    /// Its unconstrained value where the sites hold as they are.
    reference: f64,
    /// For each site, the derivative of its b by the [`amount`](Self::amount).
    pub slopes: Vec<f64>,
}

impl Tilt {
    /// A tilt about `value`, with no slopes yet.
    pub fn new(index: usize, bounds: (f64, f64), value: f64) -> Self {
        let reference = unconstrained(value, bounds).0;
        Self { index, bounds, reference, slopes: Vec::new() }
    }

    /// How far the parameter is from the reference, and the derivative of that by its value.
    ///
    /// It levels off, as a shape such as Student's degrees has no more effect once it is large.
    pub fn amount(&self, value: f64) -> (f64, f64) {
        let (position, slope) = unconstrained(value, self.bounds);
        let amount = (position - self.reference).tanh();
        if !(amount.is_finite() && slope.is_finite()) {
            return (0.0, 0.0);
        }
        (amount, (1.0 - amount * amount) * slope)
    }

    /// A value a small step above `value`.
    pub fn nudged(&self, value: f64) -> f64 {
        value + STEP / unconstrained(value, self.bounds).1
    }
}

/// A value on the real line, and the derivative of that.
fn unconstrained(value: f64, (lower, upper): (f64, f64)) -> (f64, f64) {
    let above = value - lower;
    let below = upper - value;
    match (lower.is_finite(), upper.is_finite()) {
        (false, false) => (value, 1.0),
        (true, false) => (above.ln(), above.recip()),
        (false, true) => (-below.ln(), below.recip()),
        (true, true) => (above.ln() - below.ln(), above.recip() + below.recip()),
    }
}
