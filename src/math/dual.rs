//! Forward differentiation: a number with its derivatives by a few arguments.

use super::scalar::{Scalar, arithmetic};

#[derive(Clone, Copy, Debug)]
pub struct Dual<const N: usize>(pub f64, pub [f64; N]);

impl<const N: usize> From<f64> for Dual<N> {
    #[inline(always)]
    fn from(value: f64) -> Self {
        Self(value, [0.0; N])
    }
}

impl<const N: usize> Dual<N> {
    #[inline(always)]
    pub fn argument(value: f64, index: usize) -> Self {
        Self(value, std::array::from_fn(|k| f64::from(k == index)))
    }

    #[inline(always)]
    fn unary(mut self, value: f64, slope: f64) -> Self {
        self.1.iter_mut().for_each(|inner| *inner *= slope);
        Self(value, self.1)
    }

    #[inline(always)]
    fn binary(mut self, other: Self, value: f64, slope: f64, by_other: f64) -> Self {
        self.1.iter_mut().zip(&other.1).for_each(|(a, b)| *a = *a * slope + b * by_other);
        Self(value, self.1)
    }
}

impl<const N: usize> Scalar for Dual<N> {
    #[inline(always)]
    fn value(self) -> f64 {
        self.0
    }

    /// Where a function is flat, as exp is at −∞, it does not matter that its argument's slopes are NaN.
    #[inline(always)]
    fn chain(self, value: f64, slope: f64) -> Self {
        if slope == 0.0 { value.into() } else { self.unary(value, slope) }
    }
}

arithmetic!([const N: usize] Dual<N>);
