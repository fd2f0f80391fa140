//! How many rungs there are, and at which powers.

use serde::{Deserialize, Serialize};

use crate::error::{list, require_count};
use crate::geometry::SMALLEST_SCALE;
use crate::{Error, Result};

const MOST_RUNGS: usize = 1000;
/// The first guess has no more gaps than this. Each round can double them.
const MOST_FIRST_GAPS: f64 = 32.0;
pub(super) const SHORTEST_ROUND: usize = 16;
/// Added to each rate of refusal, so that rungs stay apart where no swap is refused.
const LEAST_REFUSAL: f64 = 1e-3;

/// What the user has fixed.
#[derive(Clone, Debug)]
pub(super) enum Ladder {
    Tuned,
    Rungs(usize),
    Powers(Vec<f64>),
}

impl Ladder {
    pub fn validate(&self) -> Result<()> {
        match self {
            Self::Tuned => Ok(()),
            Self::Rungs(count) => require_count("rungs", *count, 2, MOST_RUNGS),
            Self::Powers(powers) => {
                require_count("the number of powers", powers.len(), 2, MOST_RUNGS)?;
                if matches!(powers[..], [0.0, .., 1.0]) && powers.is_sorted_by(|a, b| a < b) {
                    return Ok(());
                }
                let given = format!("[{}]", list(powers.iter().map(f64::to_string)));
                Err(Error::invalid("powers", given, "make them rise strictly from 0 to 1"))
            }
        }
    }

    /// The scans spent on placing the rungs, given room for so many.
    pub fn placing(&self, room: usize) -> usize {
        if room < SHORTEST_ROUND || matches!(self, Self::Powers(_)) { 0 } else { room }
    }

    /// The powers to begin with.
    pub fn first(&self, spacing: Spacing) -> Vec<f64> {
        let gaps = spacing.height(1.0).clamp(2.0, MOST_FIRST_GAPS);
        self.divide(spacing, &[0.0, 1.0], &[1.0], gaps)
    }

    /// The powers at which every swap is refused equally often, and a little under half the time,
    /// given how often it was between each two neighbours of `powers`.
    pub fn refit(&self, spacing: Spacing, powers: &[f64], refusals: &[f64]) -> Vec<f64> {
        let refusals: Vec<f64> = refusals.iter().map(|rate| rate + LEAST_REFUSAL).collect();
        self.divide(spacing, powers, &refusals, 2.0 * refusals.iter().sum::<f64>() + 1.0)
    }

    /// Cuts the `lengths` between `powers` into equal parts: `gaps` of them, if that is not fixed.
    fn divide(&self, spacing: Spacing, powers: &[f64], lengths: &[f64], gaps: f64) -> Vec<f64> {
        let gaps = match self {
            Self::Tuned => (gaps.ceil() as usize).min(MOST_RUNGS - 1),
            Self::Rungs(count) => count - 1,
            Self::Powers(powers) => return powers.clone(),
        };
        let part = lengths.iter().sum::<f64>() / gaps as f64;
        let mut divided = vec![0.0];
        let mut index = 0;
        // The sum of the lengths before `index`.
        let mut below = 0.0;
        for rung in 1..gaps {
            let wanted = part * rung as f64;
            while index + 1 < lengths.len() && below + lengths[index] < wanted {
                below += lengths[index];
                index += 1;
            }
            let [from, to] = [index, index + 1].map(|index| spacing.height(powers[index]));
            divided.push(spacing.power(from + (to - from) * (wanted - below) / lengths[index]));
        }
        divided.push(1.0);
        divided
    }
}

/// The scale ln(1 + power / unit), on which powers are interpolated. Between two normal
/// distributions, rungs that are evenly spaced on such a scale swap equally often.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Spacing {
    /// The power at which a rung begins to differ from the reference.
    unit: f64,
}

impl Spacing {
    /// From the spread of ln(target / reference) under the reference.
    pub fn new(spread: f64) -> Self {
        Self { unit: spread.max(1.0).recip().max(SMALLEST_SCALE) }
    }

    fn height(self, power: f64) -> f64 {
        (power / self.unit).ln_1p()
    }

    fn power(self, height: f64) -> f64 {
        (self.unit * height.exp_m1()).clamp(f64::MIN_POSITIVE, 1.0_f64.next_down())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rungs_gather_where_swaps_are_refused() {
        let (spacing, powers) = (Spacing::new(1e6), [0.0, 1e-4, 1e-2, 1.0]);
        let even = Ladder::Rungs(4).refit(spacing, &powers, &[0.4; 3]);
        approx::assert_relative_eq!(even[..], powers[..], max_relative = 1e-12);
        let uneven = Ladder::Tuned.refit(spacing, &powers, &[0.0, 0.9, 0.0]);
        assert!(matches!(uneven[..], [0.0, a, b, 1.0] if 1e-4 < a && a < b && b < 1e-2));
    }
}
