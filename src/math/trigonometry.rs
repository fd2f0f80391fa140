//! The sine, the cosine and the inverse tangent, on one number or on a SIMD vector.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, SQRT_2};

use super::elementary::{ROUNDER, Real, Sloped, polynomial, with_exceptions};

/// π/2 in three parts. The first two have 32 bits, so their products with a count of quarter turns are exact.
const QUARTER_TURN: [f64; 3] = {
    let high = f64::from_bits(FRAC_PI_2.to_bits() & !0x1f_ffff);
    let middle =
        f64::from_bits(((FRAC_PI_2 - high) + 6.123_233_995_736_766e-17).to_bits() & !0x1f_ffff);
    [high, middle, ((FRAC_PI_2 - high) - middle) + 6.123_233_995_736_766e-17]
};
/// Larger angles have too many quarter turns for that.
const LARGEST_ANGLE: f64 = 1e6;

/// (−1)ᵏ/(2k + `first`)!, enough of them for an angle up to π/4.
const fn alternating_series(first: usize) -> [f64; 10] {
    let (mut series, mut k) = ([1.0; 10], 1);
    while k < series.len() {
        series[k] = -series[k - 1] / ((2 * k + first - 1) * (2 * k + first)) as f64;
        k += 1;
    }
    series
}

/// (−1)ᵏ/(2k + 1), enough of them for the inverse tangent of a number up to tan(π/8).
const ARCTANGENT_SERIES: [f64; 20] = {
    let (mut series, mut k) = ([0.0; 20], 0);
    while k < series.len() {
        series[k] = if k % 2 == 0 { 1.0 } else { -1.0 } / (2 * k + 1) as f64;
        k += 1;
    }
    series
};

/// The sine of an angle up to π/4.
#[inline(always)]
pub fn small_sine<R: Real>(x: R) -> R {
    x * polynomial(x * x, &const { alternating_series(1) })
}

/// The sine, and the cosine as its derivative.
#[inline(always)]
pub fn sine<R: Real>(x: R) -> Sloped<R, 1> {
    let (zero, one) = (x.constant(0.0), x.constant(1.0));
    let turns = (x * FRAC_2_PI + ROUNDER) - ROUNDER;
    let rest = x - turns * QUARTER_TURN[0] - turns * QUARTER_TURN[1] - turns * QUARTER_TURN[2];
    let sin = small_sine(rest);
    let cos = polynomial(rest * rest, &const { alternating_series(0) });
    // The sine and the cosine of the quarter turns, which are from −2 to 2 after whole turns are taken off.
    let quarters = turns - ((turns * 0.25 + ROUNDER) - ROUNDER) * 4.0;
    let across = one - quarters.magnitude();
    let up = across.if_equal(zero, quarters, zero);
    let usual = (sin * across + cos * up, [cos * across - sin * up]);
    let is_usual = x.magnitude().if_less(x.constant(LARGEST_ANGLE), one, zero);
    with_exceptions(is_usual, usual, [x], |[x]| (x.sin(), [x.cos()]))
}

/// atan(`rise` / `run`), for two numbers that are 0 or more. One of them may be 0 or infinite.
#[inline(always)]
pub fn angle_of_slope<R: Real>(rise: R, run: R) -> R {
    let slope = rise.if_less(run, rise, run) / rise.if_less(run, run, rise);
    let limit = rise.constant(SQRT_2 - 1.0);
    let reduced = slope.if_less(limit, slope, (slope - 1.0) / (slope + 1.0));
    let rest = reduced * polynomial(reduced * reduced, &ARCTANGENT_SERIES);
    let angle = slope.if_less(limit, rest, rest + FRAC_PI_4);
    rise.if_less(run, angle, -angle + FRAC_PI_2)
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn they_match_the_standard_library(near in -10.0..10.0_f64, power in -40.0..40.0_f64, turns in -99..99) {
            for x in [near, power.exp(), -power.exp(), f64::from(turns) * FRAC_PI_2] {
                let (sin, [cos]) = sine(x);
                let epsilon = 1e-30 * x.abs();
                assert_relative_eq!(sin, x.sin(), epsilon = epsilon, max_relative = 1e-15);
                assert_relative_eq!(cos, x.cos(), epsilon = epsilon, max_relative = 1e-15);
                let angle = angle_of_slope(x.abs(), 1.0);
                assert_relative_eq!(angle, x.abs().atan(), epsilon = 0.0, max_relative = 1e-15);
            }
        }
    }

    #[test]
    fn they_are_right_at_the_edges() {
        assert!(sine(f64::INFINITY).0.is_nan() && sine(f64::NAN).0.is_nan());
        assert_eq!([0.0, f64::INFINITY].map(|run| angle_of_slope(1.0, run)), [FRAC_PI_2, 0.0]);
        assert!(angle_of_slope(1.0, f64::NAN).is_nan());
    }
}
