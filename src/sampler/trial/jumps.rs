//! How far each kernel moves each coordinate. The mean squared jumps of a mixture of kernels are the mixture of theirs.

use serde::{Deserialize, Serialize};

/// A coordinate's weight is its slowness to up to this power, so that one slow coordinate outweighs a thousand others.
const SHARPNESS: usize = 16;
/// The power grows by one with so many transitions. A few cannot single out a coordinate, and a mean over many is less noisy.
const TRANSITIONS_FOR_POWER: usize = 4;

/// The running variance of each coordinate.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Spread {
    count: f64,
    means: Vec<f64>,
    squares: Vec<f64>,
}

impl Spread {
    pub fn observe(&mut self, point: &[f64]) {
        self.means.resize(point.len(), 0.0);
        self.squares.resize(point.len(), 0.0);
        self.count += 1.0;
        let weight = self.count.recip();
        for ((mean, squares), &x) in self.means.iter_mut().zip(&mut self.squares).zip(point) {
            let gap = x - *mean;
            *mean += weight * gap;
            *squares += gap * (x - *mean);
        }
    }

    pub fn count(&self) -> f64 {
        self.count
    }

    /// The square of a value's distance from the mean of a coordinate, in its standard deviations.
    pub fn squared_score(&self, coordinate: usize, value: f64) -> f64 {
        (value - self.means[coordinate]).powi(2) * self.count / self.squares[coordinate]
    }
}

/// The squared jumps of each coordinate over some transitions.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Jumps {
    count: f64,
    squares: Vec<f64>,
}

impl Jumps {
    pub fn observe(&mut self, from: &[f64], to: &[f64]) {
        self.squares.resize(from.len(), 0.0);
        self.count += 1.0;
        for ((squares, from), to) in self.squares.iter_mut().zip(from).zip(to) {
            *squares += (to - from) * (to - from);
        }
    }

    /// For each coordinate, the mean squared jump over that between independent draws. One that has no
    /// spread, as a flat log density has none, counts as mixing perfectly, unless nothing has moved.
    pub fn relative_to(&self, spread: &Spread) -> Vec<f64> {
        let has_moved = self.squares.iter().any(|&squares| squares > 0.0);
        let mut relative = vec![0.0; spread.squares.len()];
        if has_moved {
            for (k, relative) in relative.iter_mut().enumerate() {
                let variance = spread.squares[k] / (spread.count - 1.0);
                let jump = self.squares[k] / self.count / (2.0 * variance);
                *relative = if jump.is_finite() { jump } else { 1.0 };
            }
        }
        relative
    }
}

/// The relative jumps of one kernel, in two halves of its transitions.
pub(super) type Halves = [Vec<f64>; 2];

/// The relative jump that each kernel gives the slowest coordinates of a mixture, which makes these `numbers` of their
/// transitions. So many `transitions` were observed.
///
/// Among many coordinates some always look slow by chance. So those that each half finds slowest are judged by the other.
pub(super) fn slowest_jumps(kernels: &[Halves], numbers: &[f64], transitions: usize) -> Vec<f64> {
    let power = (transitions / TRANSITIONS_FOR_POWER).min(SHARPNESS) as i32;
    let mut jumps = vec![0.0; kernels.len()];
    for half in 0..2 {
        let mut mixed = vec![f64::MIN_POSITIVE; kernels[0][half].len()];
        for (kernel, number) in kernels.iter().zip(numbers) {
            for (mixed, jump) in mixed.iter_mut().zip(&kernel[half]) {
                *mixed += number * jump;
            }
        }
        let least = mixed.iter().copied().fold(f64::INFINITY, f64::min);
        let weights = Vec::from_iter(mixed.iter().map(|jump| (least / jump).powi(power)));
        let total: f64 = weights.iter().sum();
        for (jump, kernel) in jumps.iter_mut().zip(kernels) {
            let weighted: f64 = weights.iter().zip(&kernel[1 - half]).map(|(w, x)| w * x).sum();
            *jump += 0.5 * weighted / total;
        }
    }
    jumps
}
