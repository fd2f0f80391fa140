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
    let mut excess = zero;
    for pair in 1..MAX_STEPS / 2 {
        // Odd and even steps can differ greatly in size, so two in a row must be negligible.
        let (mut change, mut by_change) = (zero, [zero; N]);
        for n in [2 * pair, 2 * pair + 1] {
            let [(a, by_a), (b, by_b)] = fraction.term(n);
            let carried = a * ratio;
            let next_ratio = (b + carried).reciprocal();
            let factor = -carried * next_ratio;
            for k in 0..N {
                let by_carried = by_a[k].times_plus(ratio, a * by_ratio[k]);
                by_ratio[k] = -next_ratio * next_ratio * (by_b[k] + by_carried);
                let by_factor = -by_carried.times_plus(next_ratio, carried * by_ratio[k]);
                by_step[k] = by_step[k].times_plus(factor, step * by_factor);
                by_sum[k] = by_sum[k] + by_step[k];
                by_change[k] = by_change[k] + by_step[k].magnitude();
            }
            ratio = next_ratio;
            step = step * factor;
            sum = sum + step;
            change = change + step.magnitude();
        }
        // It is above 0 until the value and all slopes have settled. At whole shapes the slopes settle much later.
        let size = (first + sum).magnitude();
        excess = change - size * TOLERANCE;
        for k in 0..N {
            let own = by_change[k] - (size + by_sum[k].magnitude()) * SLOPE_TOLERANCE;
            excess = excess.if_less(own, own, excess);
        }
        if !zero.any_less(excess) {
            break;
        }
        step = zero.if_less(excess, step, zero);
        for slope in &mut by_step {
            *slope = zero.if_less(excess, *slope, zero);
        }
    }
    (zero.if_less(excess, first.constant(f64::NAN), sum), by_sum)
}
