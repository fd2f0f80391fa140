//! The values that an argument of a distribution may take.

use std::fmt;

use crate::math::cholesky::cholesky;
use crate::model::{Expr, Shape};

/// How far probabilities may sum from 1. Data in single precision come no closer.
const SUM_TOLERANCE: f64 = 1e-6;
/// How far below 0 an eigenvalue may be rounded, as a share of the largest.
pub(in crate::model) const SEMIDEFINITE_TOLERANCE: f64 = 1e-9;

/// The values that an argument of a [`Family`](super::Family) may take. A constant outside them is
/// an error, and a parameter outside them is rejected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Domain {
    /// A finite number.
    Real,
    /// A number above 0.
    Positive,
    /// A number, 0 or more.
    NonNegative,
    /// A number from 0 to 1.
    Probability,
    /// A whole number.
    Integer,
    /// A whole number, 0 or more.
    Count,
    /// Any number, infinite too.
    Bound,
    /// A vector: one for all draws, or a matrix with a row for each. So are the next two.
    RealVector,
    /// A vector of numbers above 0.
    PositiveVector,
    /// A vector of probabilities that sum to 1.
    Simplex,
    /// An increasing vector: one for all draws, as are the next three.
    Increasing,
    /// A lower triangular matrix with a positive diagonal.
    CholeskyFactor,
    /// A symmetric, positive definite matrix.
    Covariance,
    /// A symmetric matrix with no negative eigenvalue.
    Semidefinite,
}

impl Domain {
    /// The number of axes that one value has.
    pub(in crate::model) fn rank(self) -> usize {
        match self {
            Self::RealVector | Self::PositiveVector | Self::Simplex | Self::Increasing => 1,
            Self::CholeskyFactor | Self::Covariance | Self::Semidefinite => 2,
            _ => 0,
        }
    }

    /// The shape of the array of values that an argument holds, if its own shape fits.
    pub(in crate::model) fn batch(self, shape: Shape) -> Option<Shape> {
        let fits = match self.rank() {
            0 => true,
            1 => shape.width() > 0 && (self != Self::Increasing || shape.rank() == 1),
            _ => shape.width() > 0 && shape.rows() == shape.width(),
        };
        shape.outer(self.rank()).filter(|_| fits)
    }

    /// The length of one value, in an argument of this shape.
    pub(in crate::model) fn width(self, shape: Shape) -> usize {
        [1, shape.width(), shape.len()][self.rank()]
    }

    /// Whether it contains each of some values that have this width.
    pub(in crate::model) fn contains_each(self, values: &[f64], width: usize) -> bool {
        if self.rank() == 0 || matches!(self, Self::RealVector | Self::PositiveVector) {
            return self.contains(values);
        }
        values.chunks(width).all(|value| self.contains(value))
    }

    pub(in crate::model) fn contains(self, value: &[f64]) -> bool {
        // It does not stop early, so that it runs on SIMD vectors.
        fn all(value: &[f64], test: impl Fn(f64) -> bool) -> bool {
            value.iter().fold(true, |all, &x| all & (x.abs() <= f64::MAX) & test(x))
        }
        let size = if self.rank() == 2 { value.len().isqrt() } else { 0 };
        let cells = || (0..size).flat_map(|i| (0..=i).map(move |j| (i * size + j, j * size + i)));
        match self {
            Self::Real | Self::RealVector => all(value, |_| true),
            Self::Positive | Self::PositiveVector => all(value, |x| x > 0.0),
            Self::NonNegative => all(value, |x| x >= 0.0),
            Self::Probability => all(value, |x| (0.0..=1.0).contains(&x)),
            Self::Integer => all(value, |x| x.fract() == 0.0),
            Self::Count => all(value, |x| x >= 0.0 && x.fract() == 0.0),
            Self::Bound => !value.iter().any(|x| x.is_nan()),
            Self::Simplex => {
                all(value, |x| x >= 0.0) && (value.iter().sum::<f64>() - 1.0).abs() <= SUM_TOLERANCE
            }
            Self::Increasing => all(value, |_| true) && value.is_sorted_by(|a, b| a < b),
            Self::CholeskyFactor => {
                let fits =
                    |(a, b): (usize, usize)| if a == b { value[a] > 0.0 } else { value[b] == 0.0 };
                all(value, |_| true) && cells().all(fits)
            }
            Self::Covariance => {
                let mut factor = vec![0.0; value.len()];
                cholesky(value, size, &mut factor);
                let scale = |cell: usize| value[cell / size * (size + 1)].sqrt();
                let symmetric = |(a, b): (usize, usize)| {
                    (value[a] - value[b]).abs() <= SUM_TOLERANCE * scale(a) * scale(b)
                };
                factor.iter().all(|x| x.is_finite()) && cells().all(symmetric)
            }
            Self::Semidefinite => {
                let trace: f64 = value.iter().step_by(size + 1).sum();
                let mut raised = value.to_vec();
                for entry in raised.iter_mut().step_by(size + 1) {
                    *entry += SEMIDEFINITE_TOLERANCE * trace + f64::MIN_POSITIVE;
                }
                Self::Covariance.contains(&raised)
            }
        }
    }

    /// For an argument that depends on parameters: how often each of its values breaks the
    /// domain. It folds to 0 where the argument's range settles the matter.
    pub(in crate::model) fn violations(self, x: Expr<'_>) -> Expr<'_> {
        match self {
            Self::Positive | Self::NonNegative => x.lt(0.0),
            Self::Integer => x.floor().lt(x),
            Self::Count => x.lt(0.0) + x.floor().lt(x),
            Self::Probability => x.lt(0.0) + x.gt(1.0),
            Self::PositiveVector => x.lt(0.0).row_sums(),
            Self::Simplex if x.is_softmax() => x.lift(0.0),
            Self::Simplex => x.lt(0.0).row_sums() + (x.row_sums() - 1.0).abs().gt(SUM_TOLERANCE),
            Self::Increasing => x.slice(1..x.len()).lt(x.slice(0..x.len() - 1)).sum(),
            Self::CholeskyFactor => {
                let size = x.shape().width();
                let above: Vec<_> = (0..x.len()).filter(|k| k % size > k / size).collect();
                x.pick(above.len().into(), |k| above[k]).abs().sum()
            }
            // The density itself comes out as NaN.
            Self::Real | Self::RealVector | Self::Bound | Self::Covariance | Self::Semidefinite => {
                x.lift(0.0)
            }
        }
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Real => "a finite number",
            Self::Positive => "a finite number above 0",
            Self::NonNegative => "a finite number, 0 or more",
            Self::Probability => "a number from 0 to 1",
            Self::Integer => "a whole number",
            Self::Count => "a whole number, 0 or more",
            Self::Bound => "a number",
            Self::RealVector => "a vector of finite numbers",
            Self::PositiveVector => "a vector of finite numbers above 0",
            Self::Simplex => "a vector of probabilities that sum to 1",
            Self::Increasing => "one vector of increasing numbers",
            Self::CholeskyFactor => "a square, lower triangular matrix with a positive diagonal",
            Self::Covariance => "a symmetric, positive definite matrix",
            Self::Semidefinite => "a symmetric matrix with no negative eigenvalue",
        })
    }
}
