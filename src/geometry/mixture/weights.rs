//! Importance weights.

use crate::math::elementary::{exp_each, ln_each};
use crate::math::vector::{dot, largest, sum};

/// Turns log weights into weights that sum to 1, or are all 0. Returns the log of their sum.
pub(super) fn normalise_logs(weights: &mut [f64]) -> f64 {
    let top = largest(weights);
    if !top.is_finite() {
        weights.fill(0.0);
        return top;
    }
    for weight in weights.iter_mut() {
        *weight -= top;
    }
    exp_each(weights);
    top + normalise(weights).ln()
}

/// Returns the sum that they had.
pub(super) fn normalise(weights: &mut [f64]) -> f64 {
    let total = sum(weights);
    if total > 0.0 {
        for weight in weights {
            *weight /= total;
        }
    }
    total
}

/// Kish's effective sample size.
pub(super) fn ess(weights: &[f64]) -> f64 {
    sum(weights).powi(2) / dot(weights, weights).max(f64::MIN_POSITIVE)
}

/// Lowers the two greatest to the third, so that one lucky point cannot hold up tempering or take over a fit.
pub(super) fn clip_logs(log_weights: &mut [f64]) {
    let mut greatest = [f64::NEG_INFINITY; 3];
    for &value in log_weights.iter() {
        if value > greatest[0] {
            greatest[0] = value;
            greatest.sort_by(f64::total_cmp);
        }
    }
    if greatest[0].is_finite() {
        for value in log_weights {
            *value = value.min(greatest[0]);
        }
    }
}

/// total ← ln(exp(total) + exp(term + shift)), for each element.
pub(super) fn add_logs(totals: &mut [f64], terms: &[f64], shift: f64) {
    let mut gaps = Vec::with_capacity(totals.len());
    for (total, term) in totals.iter_mut().zip(terms) {
        // Both may be −∞.
        gaps.push((-(*total - term - shift).abs()).max(f64::NEG_INFINITY));
        *total = total.max(term + shift);
    }
    exp_each(&mut gaps);
    for gap in &mut gaps {
        *gap += 1.0;
    }
    ln_each(&mut gaps);
    for (total, gap) in totals.iter_mut().zip(gaps) {
        *total += gap;
    }
}

/// So many indices in proportion to the weights, at even steps along their running sum.
pub(super) fn resample(weights: &[f64], count: usize) -> Vec<usize> {
    let mut indices = Vec::with_capacity(count);
    let mut reach = 0.5;
    for (index, weight) in weights.iter().enumerate() {
        reach += count as f64 * weight;
        indices.resize((reach as usize).min(count), index);
    }
    indices
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn logs_add_and_normalise_with_impossible_terms_among_them() {
        let never = f64::NEG_INFINITY;
        let mut totals = [never, never, 1000.0];
        add_logs(&mut totals, &[never, 999.0, 999.0], 1.0);
        assert_eq!(totals[0], never);
        let total = normalise_logs(&mut totals);
        assert_abs_diff_eq!(total, 1000.0 + 3f64.ln(), epsilon = 1e-12);
        assert_abs_diff_eq!(totals[..], [0.0, 1.0 / 3.0, 2.0 / 3.0], epsilon = 1e-12);
        assert_eq!(resample(&totals, 3), [1, 2, 2]);
        assert_abs_diff_eq!(ess(&totals), 1.8, epsilon = 1e-12);
    }

    #[test]
    fn clipping_levels_the_three_greatest() {
        let mut values = [9.0, 1.0, 50.0, 2.0];
        clip_logs(&mut values);
        assert_eq!(values, [2.0, 1.0, 2.0, 2.0]);
    }
}
