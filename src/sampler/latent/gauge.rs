//! What an effective draw costs a sampler, from a short stretch of its chain.

use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Gauge {
    pub draws: usize,
    pub operations: f64,
    /// For each coordinate: its last value, its mean, its centred sum of squares, and its squared jumps.
    sums: Vec<[f64; 4]>,
}

impl Gauge {
    pub fn observe(&mut self, position: &[f64], operations: f64) {
        if self.draws == 0 {
            self.sums = position.iter().map(|&x| [x, x, 0.0, 0.0]).collect();
        }
        (self.draws, self.operations) = (self.draws + 1, self.operations + operations);
        for ([last, mean, squares, jumps], &x) in self.sums.iter_mut().zip(position) {
            let gap = x - *mean;
            *mean += gap / self.draws as f64;
            (*last, *squares, *jumps) =
                (x, *squares + gap * (x - *mean), *jumps + (x - *last).powi(2));
        }
    }

    /// The transitions for an effective draw of the slowest coordinate, as if it were an AR(1).
    pub fn autocorrelation_time(&self) -> f64 {
        let each = self.sums.iter().map(|&[_, _, squares, jumps]| {
            if jumps > 0.0 { 4.0 * squares / jumps - 1.0 } else { f64::INFINITY }
        });
        each.fold(1.0, f64::max)
    }

    pub fn cost(&self) -> f64 {
        self.autocorrelation_time() * self.operations / self.draws as f64
    }
}
