//! Intervals, and their arithmetic.

/// A closed interval that holds every element that is not NaN.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::model) struct Range {
    pub lower: f64,
    pub upper: f64,
}

impl Range {
    pub const ALL: Self = Self::new(f64::NEG_INFINITY, f64::INFINITY);

    pub const fn new(lower: f64, upper: f64) -> Self {
        Self { lower, upper }
    }

    pub(super) fn around(values: impl IntoIterator<Item = f64>) -> Self {
        let empty = Self::new(f64::INFINITY, f64::NEG_INFINITY);
        let hull = |range: Self, x: f64| Self::new(range.lower.min(x), range.upper.max(x));
        values.into_iter().fold(empty, hull)
    }

    pub(super) fn ends(self) -> [f64; 2] {
        [self.lower, self.upper]
    }

    pub(super) fn times(self, other: Self) -> Self {
        let product = |a: f64, b: f64| if a == 0.0 || b == 0.0 { 0.0 } else { a * b };
        Self::around(self.ends().into_iter().flat_map(|a| other.ends().map(|b| product(a, b))))
    }

    pub(super) fn magnitude(self) -> Self {
        Self::new(self.lower.max(-self.upper).max(0.0), self.upper.max(-self.lower))
    }

    pub(super) fn increasing(self, function: impl Fn(f64) -> f64) -> Self {
        Self::new(function(self.lower), function(self.upper))
    }
}
