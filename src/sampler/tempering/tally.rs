//! What the scans of one ladder add up to: the rates of refusal, and the evidence.

use serde::{Deserialize, Serialize};

use crate::math::special::log_sum_exp;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Tally {
    gaps: Vec<Gap>,
    pub scans: u64,
}

/// The sums for two neighbouring rungs.
///
/// Both estimate the ratio of their normaliser to that of the power midway between them.
/// The weights then have a finite variance whatever the tails, and either rung may be zero where
/// the other is not.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Gap {
    /// The logarithms of the sums of the weights, from the hotter rung and from the colder.
    from_below: f64,
    from_above: f64,
    refusals: f64,
    offers: f64,
}

const EMPTY: Gap = Gap {
    from_below: f64::NEG_INFINITY,
    from_above: f64::NEG_INFINITY,
    refusals: 0.0,
    offers: 0.0,
};

impl Tally {
    pub fn new(gaps: usize) -> Self {
        Self { gaps: vec![EMPTY; gaps], scans: 0 }
    }

    pub fn clear(&mut self) {
        self.gaps.fill(EMPTY);
        self.scans = 0;
    }

    /// Begins the evidence afresh, and keeps the rates of refusal.
    pub fn clear_weights(&mut self) {
        for gap in &mut self.gaps {
            gap.from_below = EMPTY.from_below;
            gap.from_above = EMPTY.from_above;
        }
        self.scans = 0;
    }

    /// Adds ln(target / reference) at the points `below` and `above` a gap that is `width` wide.
    /// Returns the logarithm of the acceptance ratio of their swap.
    pub fn add(&mut self, gap: usize, width: f64, below: f64, above: f64) -> f64 {
        let gap = &mut self.gaps[gap];
        gap.from_below = log_sum_exp(&[gap.from_below, 0.5 * width * below]);
        gap.from_above = log_sum_exp(&[gap.from_above, -0.5 * width * above]);
        let log_ratio = width * (below - above);
        // No spacing helps a point that lies outside its neighbour's support.
        if log_ratio.is_finite() {
            gap.refusals += 1.0 - log_ratio.exp().min(1.0);
            gap.offers += 1.0;
        }
        log_ratio
    }

    /// The mean chance that a swap across each gap is refused.
    pub fn refusals(&self) -> Vec<f64> {
        self.gaps.iter().map(|gap| gap.refusals / gap.offers.max(1.0)).collect()
    }

    /// The stepping-stone estimate from all scans so far.
    pub fn log_evidence(&self) -> f64 {
        self.gaps.iter().map(|gap| gap.from_below - gap.from_above).sum()
    }
}
