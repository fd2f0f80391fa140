//! What an effective draw costs a sampler, from as short a stretch of its chain as shows it.

use serde::{Deserialize, Serialize};

use crate::math::order::sorted_by;
use crate::sampler::Point;
use crate::stats::SplitChains;

/// The draws that show which coordinates are slowest, and how many of those are then followed.
const SCREENING: usize = 20;
const FOLLOWED: usize = 8;
/// With fewer effective draws, a chain may only not have met what slows it yet.
const ENOUGH: f64 = 20.0;
const FEWEST_DRAWS: usize = 60;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Gauge {
    pub draws: usize,
    operations: f64,
    /// For each coordinate: its last value, its mean, its centred sum of squares, and its squared jumps.
    sums: Vec<[f64; 4]>,
    followed: Vec<(usize, Vec<f64>)>,
}

impl Gauge {
    pub fn observe(&mut self, point: &Point, operations: f64) {
        (self.draws, self.operations) = (self.draws + 1, self.operations + operations);
        self.followed.iter_mut().for_each(|(k, draws)| {
            draws.push(*point.position().get(*k).unwrap_or(&point.log_density()))
        });
        if self.draws == 1 {
            self.sums = point.position().iter().map(|&x| [x, x, 0.0, 0.0]).collect();
        }
        for ([last, mean, squares, jumps], &x) in self.sums.iter_mut().zip(point.position()) {
            let gap = x - *mean;
            *mean += gap / self.draws as f64;
            (*last, *squares, *jumps) =
                (x, *squares + gap * (x - *mean), *jumps + (x - *last).powi(2));
        }
        if self.draws == SCREENING {
            let speeds = std::mem::take(&mut self.sums)
                .into_iter()
                .map(|[.., squares, jumps]| jumps / squares.max(f64::MIN_POSITIVE));
            let slowest = sorted_by(speeds.enumerate(), |x| x.1).into_iter().take(FOLLOWED);
            // A scale that creeps shows in the log density, however fast it jitters.
            self.followed =
                slowest.map(|x| x.0).chain([usize::MAX]).map(|k| (k, Vec::new())).collect();
        }
    }

    /// The effective draws of the slowest coordinate.
    fn effective(&self) -> f64 {
        let each = self
            .followed
            .iter()
            .map(|(_, draws)| SplitChains::of(&[draws], |x| x).and_then(|x| x.ess()));
        let counted = self.draws.saturating_sub(SCREENING).max(1) as f64;
        each.fold(counted, |least, ess| least.min(ess.unwrap_or(1.0))) * self.draws as f64 / counted
    }

    /// Whether the stretch is long enough to trust.
    pub fn is_mixing(&self) -> bool {
        self.draws >= FEWEST_DRAWS
            && self.draws.is_multiple_of(SCREENING)
            && self.effective() >= ENOUGH
    }

    pub fn cost(&self) -> f64 {
        self.operations / self.effective()
    }
}
