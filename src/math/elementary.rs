//! Arithmetic, `exp` and `ln` on one number or on a SIMD vector, so that a formula is written once.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};
use std::ops::{Add, Div, Mul, Neg, Sub};

use super::gamma;
use super::special::digamma;
use super::vector::{LANES, with_fused_simd};
use fearless_simd::{Select, Simd, SimdBase, SimdFloat, SimdMask, f64x8, u64x8};

/// An `f64`, or several of them side by side. Formulas on it cannot branch; they choose.
pub trait Real:
    Copy
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
{
    /// How many numbers it holds.
    const LANES: usize;

    fn lane(&mut self, index: usize) -> &mut f64;
    /// Whether `self < other` anywhere.
    fn any_less(self, other: Self) -> bool;
    /// `value`, in the same form as `self`.
    fn constant(self, value: f64) -> Self;
    /// `yes` where `self < other`, and `no` elsewhere.
    fn if_less(self, other: Self, yes: Self, no: Self) -> Self;
    /// `yes` where `self == other`, and `no` elsewhere.
    fn if_equal(self, other: Self, yes: Self, no: Self) -> Self;
    /// `self · factor + term`, in one instruction where that is the faster way.
    fn times_plus(self, factor: Self, term: Self) -> Self;
    fn magnitude(self) -> Self;
    fn root(self) -> Self;
    fn exp(self) -> Self;
    fn ln(self) -> Self;
    /// `self` to any power.
    fn power(self, exponent: Self) -> Self;
    /// ln |Γ| and its derivative.
    fn ln_gamma(self) -> (Self, Self);

    #[inline(always)]
    fn reciprocal(self) -> Self {
        self.constant(1.0) / self
    }

    /// `yes` where `self < 0`, and `no` elsewhere.
    #[inline(always)]
    fn if_negative(self, yes: Self, no: Self) -> Self {
        self.if_less(self.constant(0.0), yes, no)
    }

    /// ln(1 + x): the logarithm of the rounded sum, corrected by what the rounding lost.
    #[inline(always)]
    fn ln_1p(self) -> Self {
        let sum = self + 1.0;
        let lost = (self - (sum - 1.0)) / sum;
        // The correction is NaN where the sum is 0 or infinite.
        sum.ln() + lost.if_equal(lost, lost, self.constant(0.0))
    }

    /// The logistic function of x and of −x, and ln(1 + e^−|x|), which their logarithms share.
    #[inline(always)]
    fn logistic_parts(self) -> (Self, Self, Self) {
        let odds = (-self.magnitude()).exp();
        let large = (odds + 1.0).reciprocal();
        let small = odds * large;
        (self.if_negative(small, large), self.if_negative(large, small), odds.ln_1p())
    }
}

impl Real for f64 {
    const LANES: usize = 1;

    #[inline(always)]
    fn lane(&mut self, _: usize) -> &mut f64 {
        self
    }
    #[inline(always)]
    fn any_less(self, other: Self) -> bool {
        self < other
    }
    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        value
    }
    #[inline(always)]
    fn if_less(self, other: Self, yes: Self, no: Self) -> Self {
        if self < other { yes } else { no }
    }
    #[inline(always)]
    fn if_equal(self, other: Self, yes: Self, no: Self) -> Self {
        if self == other { yes } else { no }
    }
    #[inline(always)]
    fn times_plus(self, factor: Self, term: Self) -> Self {
        self * factor + term
    }
    #[inline(always)]
    fn magnitude(self) -> Self {
        self.abs()
    }
    #[inline(always)]
    fn root(self) -> Self {
        self.sqrt()
    }
    #[inline(always)]
    fn exp(self) -> Self {
        f64::exp(self)
    }
    #[inline(always)]
    fn ln(self) -> Self {
        f64::ln(self)
    }
    #[inline(always)]
    fn power(self, exponent: Self) -> Self {
        self.powf(exponent)
    }
    #[inline(always)]
    fn ln_gamma(self) -> (Self, Self) {
        // The library's is exactly 0 at 1 and 2.
        (libm::lgamma(self), if self < 0.0 { digamma(self) } else { gamma::ln_gamma(self).1 })
    }
}

/// A value, and its derivative by each argument.
pub type Sloped<R, const N: usize> = (R, [R; N]);

/// The `usual` result, but where `is_usual` is 0, what `rare` makes of the arguments one lane at a time.
#[inline(always)]
pub fn with_exceptions<R: Real, const N: usize>(
    is_usual: R,
    usual: Sloped<R, N>,
    arguments: [R; N],
    rare: fn([f64; N]) -> Sloped<f64, N>,
) -> Sloped<R, N> {
    if is_usual.any_less(is_usual.constant(0.5)) {
        replace_lanes(is_usual, usual, arguments, rare)
    } else {
        usual
    }
}

#[cold]
fn replace_lanes<R: Real, const N: usize>(
    mut is_usual: R,
    (mut value, mut slopes): Sloped<R, N>,
    mut arguments: [R; N],
    rare: fn([f64; N]) -> Sloped<f64, N>,
) -> Sloped<R, N> {
    for index in 0..R::LANES {
        if *is_usual.lane(index) == 0.0 {
            let (own, own_slopes) = rare(arguments.each_mut().map(|x| *x.lane(index)));
            *value.lane(index) = own;
            for (slope, own) in slopes.iter_mut().zip(own_slopes) {
                *slope.lane(index) = own;
            }
        }
    }
    (value, slopes)
}

/// ln 2 cut to 32 bits, so that its product with any exponent is exact, and the remainder.
const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() & !0x1f_ffff);
const LN_2_LOW: f64 = (LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;
/// Adding this rounds a small number to a whole one, and leaves it in the low bits of the sum.
pub const ROUNDER: f64 = (3_u64 << 51) as f64;
const MANTISSA_BITS: u32 = 52;

/// 1/k!, enough of them for |x| ≤ ½ ln 2.
const EXP_SERIES: [f64; 14] = {
    let (mut series, mut k) = ([1.0; 14], 1);
    while k < series.len() {
        series[k] = series[k - 1] / k as f64;
        k += 1;
    }
    series
};

/// 2/(2k + 3): 2 artanh s = 2s + s³ · Σ of these times s²ᵏ. Ten are enough for |s| ≤ 0.172, and
/// sixteen for |s| ≤ ⅓.
const fn artanh_series<const N: usize>() -> [f64; N] {
    let (mut series, mut k) = ([0.0; N], 0);
    while k < N {
        series[k] = 2.0 / (2 * k + 3) as f64;
        k += 1;
    }
    series
}

/// Of an even number of coefficients. They are taken four at a time, so that few steps wait for one another.
#[inline(always)]
pub fn polynomial<R: Real, const N: usize>(x: R, coefficients: &[f64; N]) -> R {
    #[inline(always)]
    fn line<R: Real>(x: R, coefficients: &[f64], k: usize) -> R {
        x.times_plus(x.constant(coefficients[k + 1]), x.constant(coefficients[k]))
    }
    let square = x * x;
    let mut rest = line(x, coefficients, N - 2);
    if N % 4 == 2 {
        rest = rest.times_plus(square, line(x, coefficients, N - 4));
    }
    for group in (0..N / 4 - 1).rev() {
        let k = 4 * group + 2;
        let cubic = line(x, coefficients, k + 2).times_plus(square, line(x, coefficients, k));
        rest = rest.times_plus(square * square, cubic);
    }
    // The two largest terms are added singly, which rounds least.
    rest.times_plus(x, x.constant(coefficients[1])).times_plus(x, x.constant(coefficients[0]))
}

/// 2ⁿ, from n + `ROUNDER`.
#[inline(always)]
fn power_of_two<S: Simd>(rounded: f64x8<S>) -> f64x8<S> {
    f64x8::from_bits((rounded.to_bits() + 1023) << MANTISSA_BITS)
}

impl<S: Simd> Real for f64x8<S> {
    const LANES: usize = LANES;

    #[inline(always)]
    fn lane(&mut self, index: usize) -> &mut f64 {
        &mut self[index]
    }
    #[inline(always)]
    fn any_less(self, other: Self) -> bool {
        self.simd_lt(other).any_true()
    }
    #[inline(always)]
    fn constant(self, value: f64) -> Self {
        Self::splat(self.simd, value)
    }
    #[inline(always)]
    fn if_less(self, other: Self, yes: Self, no: Self) -> Self {
        self.simd_lt(other).select(yes, no)
    }
    #[inline(always)]
    fn if_equal(self, other: Self, yes: Self, no: Self) -> Self {
        self.simd_eq(other).select(yes, no)
    }
    #[inline(always)]
    fn times_plus(self, factor: Self, term: Self) -> Self {
        self.mul_add(factor, term)
    }
    #[inline(always)]
    fn magnitude(self) -> Self {
        self.abs()
    }
    #[inline(always)]
    fn root(self) -> Self {
        self.sqrt()
    }

    #[inline(always)]
    fn power(self, exponent: Self) -> Self {
        let logarithm = exponent * Real::ln(self);
        let mut value = Real::exp(logarithm);
        // Negative bases, and the products of 0 and ∞, have rules of their own.
        if logarithm.simd_ne(logarithm).any_true() {
            for lane in 0..LANES {
                if logarithm[lane].is_nan() {
                    value[lane] = self[lane].powf(exponent[lane]);
                }
            }
        }
        value
    }

    #[inline(always)]
    fn ln_gamma(self) -> (Self, Self) {
        let (mut value, mut slope) = gamma::ln_gamma(self);
        if self.simd_lt(0.0).any_true() {
            for lane in 0..LANES {
                if self[lane] < 0.0 {
                    (value[lane], slope[lane]) = Real::ln_gamma(self[lane]);
                }
            }
        }
        (value, slope)
    }

    /// The odds are at most 1, so ln(1 + odds) = 2 artanh(odds / (2 + odds)) needs no exponent.
    #[inline(always)]
    fn logistic_parts(self) -> (Self, Self, Self) {
        let odds = Real::exp(-self.abs());
        let (large, s) = ((odds + 1.0).reciprocal(), odds / (odds + 2.0));
        let excess =
            (s * s * s).mul_add(polynomial(s * s, &const { artanh_series::<16>() }), s + s);
        (self.if_negative(odds * large, large), self.if_negative(large, odds * large), excess)
    }

    /// eˣ = 2ⁿ · e^(x − n ln 2).
    #[inline(always)]
    fn exp(self) -> Self {
        let (least, most) = (self.constant(-746.0), self.constant(710.0));
        // A product that underflows is slow, so a result of 0 is chosen and not computed.
        let zero = self.constant(0.0);
        let x = self.if_less(least, zero, most.if_less(self, most, self));
        let n = x.mul_add(LOG2_E, ROUNDER) - ROUNDER;
        let rest = n.mul_add(-LN_2_LOW, n.mul_add(-LN_2_HIGH, x));
        // 2ⁿ in two halves, as it may itself overflow or be subnormal.
        let half = n.mul_add(0.5, ROUNDER);
        let other_half = n - (half - ROUNDER) + ROUNDER;
        let last_factor = self.if_less(least, zero, power_of_two(other_half));
        polynomial(rest, &EXP_SERIES) * power_of_two(half) * last_factor
    }

    /// ln(2ⁿm) = n ln 2 + 2 artanh((m − 1)/(m + 1)), with m within a factor √2 of 1.
    #[inline(always)]
    fn ln(self) -> Self {
        let (zero, infinity) = (self.constant(0.0), self.constant(f64::INFINITY));
        let subnormal = self.simd_lt(f64::MIN_POSITIVE);
        let bits = subnormal.select(self * (1_u64 << 54) as f64, self).to_bits();
        let shifted: u64x8<S> = bits + (1.0_f64.to_bits() - FRAC_1_SQRT_2.to_bits());
        let biased = Self::from_bits((shifted >> MANTISSA_BITS) + ROUNDER.to_bits()) - ROUNDER;
        let n = biased - subnormal.select(self.constant(1077.0), self.constant(1023.0));
        let m = Self::from_bits((shifted & ((1 << MANTISSA_BITS) - 1)) + FRAC_1_SQRT_2.to_bits());
        let s = (m - 1.0) / (m + 1.0);
        let small =
            (s * s * s).mul_add(polynomial(s * s, &const { artanh_series::<10>() }), n * LN_2_LOW);
        let value = n.mul_add(LN_2_HIGH, s.mul_add(2.0, small));
        let not_positive = self.if_equal(zero, -infinity, self.constant(f64::NAN));
        zero.if_less(self, self.if_less(infinity, value, infinity), not_positive)
    }
}

/// 1/(k + 1)!, the series of (eˣ − 1)/x.
const EXP_M1_SERIES: [f64; 14] = {
    let (mut series, mut k) = (EXP_SERIES, 0);
    while k < series.len() {
        series[k] /= (k + 1) as f64;
        k += 1;
    }
    series
};

/// eˣ − 1 and its derivative.
#[inline(always)]
pub fn exp_m1<R: Real>(x: R) -> (R, R) {
    let slope = x.exp();
    let series = x * polynomial(x, &EXP_M1_SERIES);
    (x.magnitude().if_less(x.constant(0.5 * LN_2), series, slope - 1.0), slope)
}

/// ln(1 − eˣ) and its derivative, for x ≤ 0.
#[inline(always)]
pub fn ln_one_minus_exp<R: Real>(x: R) -> (R, R) {
    let (excess, power) = exp_m1(x);
    let inverse = excess.reciprocal();
    // Far from 0 the difference has rounded away digits of eˣ.
    let lost = x.if_less(x.constant(-LN_2), (power - (excess + 1.0)) * inverse, x.constant(0.0));
    ((-excess).ln() + lost, power * inverse)
}

/// x ← eˣ for each element.
pub fn exp_each(values: &mut [f64]) {
    each::<true>(values).unwrap_or_else(|| values.iter_mut().for_each(|x| *x = x.exp()));
}

/// x ← ln x for each element.
pub fn ln_each(values: &mut [f64]) {
    each::<false>(values).unwrap_or_else(|| values.iter_mut().for_each(|x| *x = x.ln()));
}

fn each<const IS_EXP: bool>(values: &mut [f64]) -> Option<()> {
    with_fused_simd!(simd => {
        let ((whole, rest), mut last) = (values.as_chunks_mut::<LANES>(), [1.0; LANES]);
        last[..rest.len()].copy_from_slice(rest);
        for chunk in whole.iter_mut().chain((!rest.is_empty()).then_some(&mut last)) {
            let x = f64x8::load_array_ref(simd, chunk);
            (if IS_EXP { Real::exp(x) } else { Real::ln(x) }).store_array(chunk);
        }
        rest.copy_from_slice(&last[..rest.len()]);
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::math::vector::with_simd;

    fn check(x: f64) {
        let computed = with_simd!(simd => {
            let x = f64x8::splat(simd, x);
            [Real::exp(x)[3], Real::ln(x)[3], Real::ln_1p(x)[3]]
        });
        for (computed, exact) in computed.into_iter().zip([x.exp(), x.ln(), x.ln_1p()]) {
            let close = (computed - exact).abs() <= 3.0 * f64::EPSILON * exact.abs() + 5e-324;
            let same = computed == exact || (computed.is_nan() && exact.is_nan());
            assert!(same || (close && exact.is_finite()), "at {x:e}: {computed:e} for {exact:e}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 5000, rng_seed: RngSeed::Fixed(1), ..Default::default()
        })]

        #[test]
        fn simd_functions_match_the_standard_library(
            near in -2.0..2.0, wide in -750.0..750.0, bits: u64,
        ) {
            [near, wide, f64::from_bits(bits)].into_iter().for_each(check);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn differences_from_one_keep_their_digits(power in -40.0..6.5_f64) {
            let x = -power.exp();
            let exact = if x > -LN_2 { (-x.exp_m1()).ln() } else { (-x.exp()).ln_1p() };
            prop_assert!((ln_one_minus_exp(x).0 / exact - 1.0).abs() < 8.0 * f64::EPSILON);
            for x in [x, -x] {
                prop_assert!((exp_m1(x).0 / x.exp_m1() - 1.0).abs() < 8.0 * f64::EPSILON);
            }
        }
    }

    #[test]
    fn simd_powers_and_gammas_follow_the_scalar_ones_everywhere() {
        let numbers = [-3.0, -0.5, 0.0, 0.3, 1.0, 2.0, 41.5, f64::INFINITY, f64::NAN];
        let agree = |a: f64, b: f64| {
            a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() < 1e-13 * (1.0 + b.abs())
        };
        for x in numbers {
            let computed = with_simd!(simd => f64x8::splat(simd, x).ln_gamma().0[3]);
            assert!(agree(computed, libm::lgamma(x)), "ln Γ({x}) = {computed}");
            for y in numbers {
                let computed =
                    with_simd!(simd => f64x8::splat(simd, x).power(f64x8::splat(simd, y))[3]);
                assert!(agree(computed, x.powf(y)), "{x}^{y} = {computed}");
            }
        }
    }

    #[test]
    fn simd_functions_are_right_at_the_edges() {
        let edges = [0.0, 1.0, 5e-324, 1e-310, 709.78, 709.79, 745.1, 745.2, f64::MAX];
        for x in edges.into_iter().chain([f64::INFINITY, f64::NAN]) {
            check(x);
            check(-x);
        }
    }
}
