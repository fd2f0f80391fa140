//! ln Γ and its differences, with derivatives, on one number or on a SIMD vector.
//!
//! A small argument is raised by Γ(x + 1) = x Γ(x) to where Stirling's series has full precision (NIST Digital Library
//! of Mathematical Functions, §5.11).

use super::elementary::{Real, polynomial};
use super::special::LN_SQRT_TAU;

/// Smaller arguments are raised by this much.
const SHIFT: f64 = 8.0;

/// B₂ₖ / (2k (2k − 1)), which multiplies x¹⁻²ᵏ.
const STIRLING: [f64; 8] = [
    1.0 / 12.0,
    -1.0 / 360.0,
    1.0 / 1260.0,
    -1.0 / 1680.0,
    1.0 / 1188.0,
    -691.0 / 360_360.0,
    1.0 / 156.0,
    -3617.0 / 122_400.0,
];

/// Those of its derivative, which multiply x⁻²ᵏ.
const STIRLING_SLOPE: [f64; 8] = {
    let mut series = STIRLING;
    let mut k = 0;
    while k < series.len() {
        series[k] *= -((2 * k + 1) as f64);
        k += 1;
    }
    series
};

/// ln Γ(x) = (y − ½) ln y − y + ln √(2π) + `rest`, and ψ(x) = ln y + `rest_of_slope`, where y = x + `shift`.
struct Expansion<R> {
    shift: R,
    y: R,
    rest: R,
    rest_of_slope: R,
}

impl<R: Real> Expansion<R> {
    #[inline(always)]
    fn of(x: R) -> Self {
        let limit = x.constant(SHIFT);
        let zero = x.constant(0.0);
        // x (x + 1) ⋯ (x + 7), with the factors paired from both ends.
        let pair = x * (x + 7.0);
        let outer = pair * (pair + 6.0);
        let inner = (pair + 10.0) * (pair + 12.0);
        let product = x.if_less(limit, outer * inner, x.constant(1.0));
        let slope = (x * 2.0 + 7.0) * ((pair * 2.0 + 6.0) * inner + (pair * 2.0 + 22.0) * outer);

        let shift = x.if_less(limit, limit, zero);
        let y = x + shift;
        let inverse = y.reciprocal();
        let square = inverse * inverse;
        Self {
            shift,
            y,
            rest: inverse * polynomial(square, &STIRLING) - product.ln(),
            rest_of_slope: square * polynomial(square, &STIRLING_SLOPE)
                - inverse * 0.5
                - x.if_less(limit, slope / product, zero),
        }
    }
}

/// ln Γ(x) and its derivative ψ(x), for x ≥ 0.
#[inline(always)]
pub fn ln_gamma<R: Real>(x: R) -> (R, R) {
    let Expansion { y, rest, rest_of_slope, .. } = Expansion::of(x);
    let ln_y = y.ln();
    ((y - 0.5) * (ln_y - 1.0) + (LN_SQRT_TAU - 0.5) + rest, ln_y + rest_of_slope)
}

/// ln Γ(a + n) − ln Γ(a) and its derivatives, for a ≥ 0 and a + n ≥ 0, without the cancellation that a large `a` brings.
#[inline(always)]
pub fn ln_rising<R: Real>(a: R, n: R) -> (R, [R; 2]) {
    let from = Expansion::of(a);
    let to = Expansion::of(a + n);
    let gap = n + (to.shift - from.shift);
    let ln_ratio = (gap / from.y).ln_1p();
    let ln_y = to.y.ln();
    let value = (from.y - 0.5) * ln_ratio + gap * (ln_y - 1.0) + (to.rest - from.rest);
    (value, [ln_ratio + (to.rest_of_slope - from.rest_of_slope), ln_y + to.rest_of_slope])
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::math::special::digamma;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn ln_gamma_matches_other_libraries(near in 0.0..20.0_f64, power in -600.0..600.0_f64) {
            for x in [near, power.exp()] {
                let (value, slope) = ln_gamma(x);
                assert_relative_eq!(value, libm::lgamma(x), epsilon = 2e-14, max_relative = 1e-14);
                if x > 1e-3 {
                    assert_relative_eq!(slope, digamma(x), epsilon = 1e-12, max_relative = 1e-12);
                }
            }
        }

        #[test]
        fn a_rising_factorial_is_its_product(power in -40.0..40.0_f64, n in 0..30_u32) {
            let a = power.exp();
            let factors = (0..n).map(|k| a + f64::from(k));
            let (value, [by_a, _]) = ln_rising(a, f64::from(n));
            assert_relative_eq!(value, factors.clone().map(f64::ln).sum::<f64>(), epsilon = 3e-14, max_relative = 1e-14);
            assert_relative_eq!(by_a, factors.map(f64::recip).sum::<f64>(), epsilon = 0.0, max_relative = 1e-13);
        }
    }

    #[test]
    fn ln_gamma_is_infinite_at_both_ends() {
        assert_eq!([0.0, f64::INFINITY].map(|x| ln_gamma(x).0), [f64::INFINITY; 2]);
    }
}
