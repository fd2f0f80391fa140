//! Quantiles and intervals of sorted draws.

use serde::{Deserialize, Serialize};

/// A range of values, such as a credible interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    /// The lower end.
    pub lower: f64,
    /// The upper end.
    pub upper: f64,
}

impl std::fmt::Display for Interval {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.lower.fmt(formatter)?;
        formatter.write_str(" to ")?;
        self.upper.fmt(formatter)
    }
}

/// All draws in ascending order. With a NaN among them there is no order, and the result is empty.
pub fn sorted(chains: &[&[f64]]) -> Vec<f64> {
    let mut draws = chains.concat();
    if draws.iter().any(|x| x.is_nan()) {
        return Vec::new();
    }
    draws.sort_unstable_by(f64::total_cmp);
    draws
}

/// Interpolates at index `probability` × (n − 1), as R and NumPy do; NaN for no draws.
pub fn quantile(sorted: &[f64], probability: f64) -> f64 {
    let Some(last) = sorted.len().checked_sub(1) else { return f64::NAN };
    let position = probability * last as f64;
    let (below, above) = (sorted[position as usize], sorted[position.ceil() as usize]);
    let share = position.fract();
    if below == above { below } else { ((1.0 - share) * below + share * above).clamp(below, above) }
}

/// The interval that leaves the same share of draws on either side.
pub fn equal_tailed_interval(sorted: &[f64], level: f64) -> Interval {
    Interval {
        lower: quantile(sorted, 0.5 - 0.5 * level),
        upper: quantile(sorted, 0.5 + 0.5 * level),
    }
}

/// The shortest interval from a draw to the one ⌊`level` × n⌋ places above it.
pub fn highest_density_interval(sorted: &[f64], level: f64) -> Interval {
    let span = ((level * sorted.len() as f64) as usize).min(sorted.len().saturating_sub(1));
    let width = |interval: &Interval| (interval.upper - interval.lower).abs();
    (sorted.iter().zip(&sorted[span..]))
        .map(|(&lower, &upper)| Interval { lower, upper })
        .min_by(|a, b| width(a).total_cmp(&width(b)))
        .unwrap_or(Interval { lower: f64::NAN, upper: f64::NAN })
}
