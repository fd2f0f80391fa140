//! The sets that parameters can be confined to.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How far a simplex's sum or a Cholesky row's squared length may be from 1.
const SUM_TOLERANCE: f64 = 1e-8;

/// The set that a parameter lives in. Continuous bounds are open: no draw lies on one.
///
/// `Ordered`, `PositiveOrdered`, `Simplex` and `SumToZero` apply to each row of a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Constraint {
    /// Any real number.
    Real,
    /// Above zero.
    Positive,
    /// Between a lower and an upper bound, of which one may be infinite.
    Interval(f64, f64),
    /// Strictly increasing.
    Ordered,
    /// Above zero and strictly increasing.
    PositiveOrdered,
    /// Above zero and summing to 1. The density is that of all elements but the last.
    Simplex,
    /// The lower Cholesky factor of a correlation matrix. The density is that of the elements
    /// below the diagonal.
    CorrelationCholesky,
    /// A whole number from the first to the second, both included.
    Integer(i64, i64),
    /// Summing to 0. The density is that of all elements but the last.
    SumToZero,
    /// An angle in radians. The density must repeat every 2π, and is that of one turn.
    ///
    /// A run cuts the circle where the density is low, and reports draws on the turn between, so
    /// they may pass ±π. Means and standard deviations are the circular ones.
    Circular,
}

impl Constraint {
    /// The least and greatest value that any one element can come near.
    pub fn bounds(self) -> (f64, f64) {
        match self {
            Self::Real | Self::Ordered | Self::SumToZero | Self::Circular => {
                (f64::NEG_INFINITY, f64::INFINITY)
            }
            Self::Positive | Self::PositiveOrdered => (0.0, f64::INFINITY),
            Self::Interval(lower, upper) => (lower, upper),
            Self::Simplex => (0.0, 1.0),
            Self::CorrelationCholesky => (-1.0, 1.0),
            Self::Integer(least, most) => (least as f64, most as f64),
        }
    }

    /// Whether each element is constrained without regard to the others.
    pub(crate) fn is_elementwise(self) -> bool {
        matches!(
            self,
            Self::Real | Self::Positive | Self::Interval(..) | Self::Integer(..) | Self::Circular
        )
    }

    /// Whether a row satisfies the constraint. A Cholesky row ends at its diagonal.
    #[inline]
    pub(crate) fn contains(self, row: &[f64]) -> bool {
        let (lower, upper) = self.bounds();
        let inside = || row.iter().all(|&x| lower < x && x < upper);
        let is_one = |sum: f64| (sum - 1.0).abs() <= SUM_TOLERANCE;
        match self {
            Self::Real | Self::Positive | Self::Interval(..) | Self::Circular => inside(),
            Self::Ordered | Self::PositiveOrdered => inside() && row.is_sorted_by(|a, b| a < b),
            Self::Simplex => row.iter().all(|&x| x > 0.0) && is_one(row.iter().sum()),
            Self::SumToZero => {
                let size: f64 = row.iter().map(|x| x.abs()).sum();
                inside() && row.iter().sum::<f64>().abs() <= SUM_TOLERANCE * size
            }
            Self::CorrelationCholesky => {
                row.last().is_some_and(|&x| x > 0.0) && is_one(row.iter().map(|x| x * x).sum())
            }
            Self::Integer(..) => row.iter().all(|&x| lower <= x && x <= upper && x.fract() == 0.0),
        }
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Real | Self::Circular => write!(formatter, "finite"),
            Self::Positive => write!(formatter, "above the bound 0"),
            Self::Interval(lower, upper) => {
                write!(formatter, "strictly between the bounds {lower} and {upper}")
            }
            Self::Ordered => write!(formatter, "strictly increasing"),
            Self::PositiveOrdered => write!(formatter, "above 0 and strictly increasing"),
            Self::Simplex => write!(formatter, "above 0 with a sum of 1"),
            Self::SumToZero => write!(formatter, "finite with a sum of 0"),
            Self::CorrelationCholesky => {
                write!(formatter, "lower triangular, with a positive diagonal and rows of length 1")
            }
            Self::Integer(least, most) => {
                write!(formatter, "a whole number from {least} to {most}")
            }
        }
    }
}
