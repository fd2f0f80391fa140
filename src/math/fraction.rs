//! Continued fractions with derivatives, on one number or on a SIMD vector.

use super::elementary::{Real, Sloped};

/// Those of the incomplete functions take about √shape steps; past this many the result is NaN.
const MAX_STEPS: u32 = 100_000;
const TOLERANCE: f64 = 1e-15;
const SLOPE_TOLERANCE: f64 = 1e-12;

/// The terms of b₀ + a₁/(b₁ + a₂/(b₂ + ...)), with their derivatives by `N` arguments.
///
/// It is no closure, as that would not be compiled for the SIMD instructions of its caller.
pub trait Fraction<R, const N: usize> {
    /// aₙ and bₙ, from n = 1.
    fn term(&self, n: u32) -> [Sloped<R, N>; 2];
}

/// The fraction less its `first` term b₀. It is the sum of the differences between convergents
/// (Steed's method), which takes one division for each.
///
/// A lane stops changing once it has settled, so its result does not depend on the others.
#[inline(always)]
pub fn remainder<R: Real, const N: usize>(
    first: R,
    fraction: &impl Fraction<R, N>,
) -> Sloped<R, N> {
    let zero = first.constant(0.0);
    let [(a, by_a), (b, by_b)] = fraction.term(1);
    // The ratio of the last two denominators, and the last difference.
    let mut ratio = b.reciprocal();
    let mut step = a * ratio;
    let (mut by_ratio, mut by_step) = ([zero; N], [zero; N]);
    for k in 0..N {
        by_ratio[k] = -ratio * ratio * by_b[k];
        by_step[k] = by_a[k] * ratio + a * by_ratio[k];
    }
    let (mut sum, mut by_sum) = (step, by_step);
    let mut last_excess = first.constant(1.0);
    for n in 2..MAX_STEPS {
        let [(a, by_a), (b, by_b)] = fraction.term(n);
        let carried = a * ratio;
        let next_ratio = (b + carried).reciprocal();
        let factor = -carried * next_ratio;
        let size = (first + sum).magnitude();
        let next_step = step * factor;
        // It is above 0 until the value and all slopes have settled. At whole shapes the slopes settle much later.
        let mut excess = next_step.magnitude() - size * TOLERANCE;
        for k in 0..N {
            let by_carried = by_a[k] * ratio + a * by_ratio[k];
            by_ratio[k] = -next_ratio * next_ratio * (by_b[k] + by_carried);
            let by_factor = -(by_carried * next_ratio + carried * by_ratio[k]);
            by_step[k] = by_step[k] * factor + step * by_factor;
            by_sum[k] = by_sum[k] + by_step[k];
            let own = by_step[k].magnitude() - (size + by_sum[k].magnitude()) * SLOPE_TOLERANCE;
            excess = excess.if_less(own, own, excess);
        }
        (ratio, step) = (next_ratio, next_step);
        sum = sum + step;
        // Odd and even steps can differ greatly in size, so two in a row must be negligible.
        let unsettled = excess.if_less(last_excess, last_excess, excess);
        if !zero.any_less(unsettled) {
            return (sum, by_sum);
        }
        step = zero.if_less(unsettled, step, zero);
        for slope in &mut by_step {
            *slope = zero.if_less(unsettled, *slope, zero);
        }
        last_excess = excess;
    }
    (zero.if_less(last_excess, first.constant(f64::NAN), sum), by_sum)
}
