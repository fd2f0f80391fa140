//! Numbers that may carry derivatives.

use std::fmt::Debug;
use std::iter::{Product, Sum};
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

use super::special::{self, LN_SQRT_TAU};

/// Arithmetic and comparison with a `T` on the right.
pub trait Arithmetic<T>:
    Sized
    + Add<T, Output = Self>
    + Sub<T, Output = Self>
    + Mul<T, Output = Self>
    + Div<T, Output = Self>
    + AddAssign<T>
    + SubAssign<T>
    + MulAssign<T>
    + DivAssign<T>
    + PartialOrd<T>
{
}

impl Arithmetic<f64> for f64 {}

/// The four operators with a `T` on the right, and a `T` as their result.
pub trait LeftOf<T>:
    Add<T, Output = T> + Sub<T, Output = T> + Mul<T, Output = T> + Div<T, Output = T>
{
}

impl<T> LeftOf<T> for f64 where
    f64: Add<T, Output = T> + Sub<T, Output = T> + Mul<T, Output = T> + Div<T, Output = T>
{
}

/// Names `f64` as an associated type. Code that is generic over a trait may rely on the bounds of its supertraits'
/// associated types, but would have to repeat a `where f64: ..`.
pub trait HasPlain {
    /// Always `f64`.
    type Plain;
}

impl<T> HasPlain for T {
    type Plain = f64;
}

/// Says in a bound of its own that the type is `f64`, as one bound cannot both name a type and constrain it.
pub trait PlainIsF64: HasPlain<Plain = f64> {}

impl<T> PlainIsF64 for T {}

macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident($x:ident) = $value:expr, |$known:pat_param| $slope:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        fn $name(self) -> Self {
            let $x = self.value();
            let value = $value;
            let $known = value;
            self.chain(value, $slope)
        }
    )*};
}

/// An infinite slope counts as 0, as it does in a model: only a zero in the data puts x there.
#[inline(always)]
fn over(top: f64, x: f64) -> f64 {
    if x == 0.0 { 0.0 } else { top / x }
}

/// An `f64`, or a number that carries derivatives: what a
/// [`Differentiable`](crate::density::Differentiable) density computes with.
///
/// It sums, does arithmetic with its like and with an `f64` on either side, and compares with its like and with an
/// `f64` on its right.
pub trait Scalar:
    Copy
    + Debug
    + From<f64>
    + Neg<Output = Self>
    + Arithmetic<Self>
    + Arithmetic<f64>
    // Without the second bound, the compiler would expect a scalar to the right of every `f64`.
    + PlainIsF64<Plain: LeftOf<Self> + LeftOf<f64>>
    + Sum
    + for<'a> Sum<&'a Self>
    + Product
{
    /// The plain number. What is computed from it has no derivative.
    fn value(self) -> f64;

    /// A function of your own, given its value and its slope at this number.
    fn chain(self, value: f64, slope: f64) -> Self;

    functions! {
        /// eˣ.
        exp(x) = x.exp(), |value| value;
        /// eˣ − 1, exact near 0.
        exp_m1(x) = x.exp_m1(), |_| x.exp();
        /// The natural logarithm.
        ln(x) = x.ln(), |_| over(1.0, x);
        /// ln(1 + x), exact near 0.
        ln_1p(x) = x.ln_1p(), |_| over(1.0, 1.0 + x);
        /// ln(1 − eˣ) for x ≤ 0.
        ln_one_minus_exp(x) = special::ln_one_minus_exp(x), |_| over(-1.0, (-x).exp_m1());
        /// The square root.
        sqrt(x) = x.sqrt(), |value| over(0.5, value);
        /// 1 / x.
        recip(x) = x.recip(), |value| -value * value;
        /// The absolute value.
        abs(x) = x.abs(), |_| f64::from(x > 0.0) - f64::from(x < 0.0);
        /// The sine.
        sin(x) = x.sin(), |_| x.cos();
        /// The cosine.
        cos(x) = x.cos(), |_| -x.sin();
        /// The tangent.
        tan(x) = x.tan(), |value| 1.0 + value * value;
        /// The inverse sine.
        asin(x) = x.asin(), |_| special::asin_slope(x);
        /// The inverse cosine.
        acos(x) = x.acos(), |_| -special::asin_slope(x);
        /// The inverse tangent.
        atan(x) = x.atan(), |_| (1.0 + x * x).recip();
        /// The hyperbolic sine.
        sinh(x) = x.sinh(), |_| x.cosh();
        /// The hyperbolic cosine.
        cosh(x) = x.cosh(), |_| x.sinh();
        /// The hyperbolic tangent.
        tanh(x) = x.tanh(), |_| x.cosh().powi(-2);
        /// 1 / (1 + e⁻ˣ).
        logistic(x) = special::logistic(x), |value| value * special::logistic(-x);
        /// ln(1 + eˣ), without overflow.
        softplus(x) = special::softplus(x), |_| special::logistic(x);
        /// ln |Γ(x)|.
        lgamma(x) = libm::lgamma(x), |_| special::digamma(x);
        /// The error function.
        erf(x) = libm::erf(x), |_| std::f64::consts::FRAC_2_SQRT_PI * (-x * x).exp();
        /// The standard normal distribution function Φ.
        normal_cdf(x) = special::normal_cdf(x), |_| (-0.5 * x * x - LN_SQRT_TAU).exp();
        /// ln Φ(x), accurate far into both tails.
        ln_normal_cdf(x) = super::normal::ln_cdf(x).0, |_| super::normal::ln_cdf(x).1;
    }

    /// x to a whole power.
    #[inline(always)]
    fn powi(self, n: i32) -> Self {
        let x = self.value();
        self.chain(x.powi(n), if n == 0 { 0.0 } else { f64::from(n) * x.powi(n.saturating_sub(1)) })
    }

    /// x to a real power, which is a scalar or an `f64`.
    #[inline]
    fn powf(self, exponent: impl Into<Self>) -> Self {
        let exponent: Self = exponent.into();
        let (x, power) = (self.value(), exponent.value());
        let value = x.powf(power);
        let by_base = if x == 0.0 { f64::from(power == 1.0) } else { power * value / x };
        self.chain(value, by_base) + exponent.chain(0.0, if x > 0.0 { value * x.ln() } else { 0.0 })
    }

    /// The angle of the point (`x`, `self`).
    #[inline]
    fn atan2(self, x: Self) -> Self {
        let (up, along) = (self.value(), x.value());
        let square = up * up + along * along;
        self.chain(up.atan2(along), over(along, square)) + x.chain(0.0, over(-up, square))
    }

    /// ln(eˣ + e^`other`), without overflow.
    #[inline]
    fn log_add_exp(self, other: Self) -> Self {
        let [high, low] = if self < other { [other, self] } else { [self, other] };
        if low == f64::NEG_INFINITY { high } else { high + (low - high).softplus() }
    }

    /// The greater of the two.
    #[inline(always)]
    fn max(self, other: impl Into<Self>) -> Self {
        let other: Self = other.into();
        if self < other { other } else { self }
    }

    /// The lesser of the two.
    #[inline(always)]
    fn min(self, other: impl Into<Self>) -> Self {
        let other: Self = other.into();
        if other < self { other } else { self }
    }
}

impl Scalar for f64 {
    #[inline(always)]
    fn value(self) -> f64 {
        self
    }

    #[inline(always)]
    fn chain(self, value: f64, _: f64) -> f64 {
        value
    }
}

/// Implements the operators for a type with `value`, `from`, and these two functions of its own:
/// `unary(value, slope)` and `binary(other, value, slope, slope by the other)`.
macro_rules! arithmetic {
    ($generics:tt $type:ty) => {
        arithmetic!(@operator $generics $type, Add add, AddAssign add_assign, |a, b| a + b, 1.0, 1.0);
        arithmetic!(@operator $generics $type, Sub sub, SubAssign sub_assign, |a, b| a - b, 1.0, -1.0);
        arithmetic!(@operator $generics $type, Mul mul, MulAssign mul_assign, |a, b| a * b, b, a);
        arithmetic!(@operator $generics $type, Div div, DivAssign div_assign, |a, b| a / b, 1.0 / b, -a / b / b);
        arithmetic!(@with $generics $type, Self);
        arithmetic!(@with $generics $type, f64);
        arithmetic!(@rest $generics $type);
    };
    (@operator [$($generics:tt)*] $type:ty, $name:ident $method:ident, $assign:ident $assign_method:ident,
     |$a:ident, $b:ident| $value:expr, $by_a:expr, $by_b:expr) => {
        impl<$($generics)*> std::ops::$name for $type {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                let ($a, $b) = (self.value(), other.value());
                self.binary(other, $value, $by_a, $by_b)
            }
        }

        impl<$($generics)*> std::ops::$name<f64> for $type {
            type Output = Self;
            #[inline(always)]
            fn $method(self, $b: f64) -> Self {
                let $a = self.value();
                self.unary($value, $by_a)
            }
        }

        impl<$($generics)*> std::ops::$name<$type> for f64 {
            type Output = $type;
            #[inline(always)]
            fn $method(self, other: $type) -> $type {
                let ($a, $b) = (self, other.value());
                other.unary($value, $by_b)
            }
        }

        impl<T, $($generics)*> std::ops::$assign<T> for $type where Self: std::ops::$name<T, Output = Self> {
            #[inline(always)]
            fn $assign_method(&mut self, other: T) {
                *self = std::ops::$name::$method(*self, other);
            }
        }
    };
    (@with [$($generics:tt)*] $type:ty, $other:ty) => {
        impl<$($generics)*> $crate::math::scalar::Arithmetic<$other> for $type {}

        impl<$($generics)*> PartialEq<$other> for $type {
            #[inline(always)]
            fn eq(&self, other: &$other) -> bool {
                self.value() == other.value()
            }
        }

        impl<$($generics)*> PartialOrd<$other> for $type {
            #[inline(always)]
            fn partial_cmp(&self, other: &$other) -> Option<std::cmp::Ordering> {
                self.value().partial_cmp(&other.value())
            }
        }
    };
    (@rest [$($generics:tt)*] $type:ty) => {
        impl<$($generics)*> std::ops::Neg for $type {
            type Output = Self;
            #[inline(always)]
            fn neg(self) -> Self {
                self * -1.0
            }
        }

        impl<T: std::borrow::Borrow<Self>, $($generics)*> std::iter::Sum<T> for $type {
            #[inline(always)]
            fn sum<I: Iterator<Item = T>>(terms: I) -> Self {
                terms.fold(0.0.into(), |sum, term| sum + *term.borrow())
            }
        }

        impl<$($generics)*> std::iter::Product for $type {
            #[inline(always)]
            fn product<I: Iterator<Item = Self>>(factors: I) -> Self {
                factors.fold(1.0.into(), |product, factor| product * factor)
            }
        }
    };
}
pub(super) use arithmetic;
