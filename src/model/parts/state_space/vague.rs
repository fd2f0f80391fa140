//! The part of the state's covariance that comes from the first state.
//!
//! It may be far larger than what is left after an observation, so subtracting from it would lose
//! every digit. The covariance is therefore P + A·Aᵀ, where P starts at 0 and A as the diagonal of
//! first standard deviations. An observation rotates the columns of A until it sees only the first.
//! With L = I − K·zᵀ, it then makes L·A of A and L·P·Lᵀ + h·K·Kᵀ of P, and neither cancels.
//! Once A·Aᵀ is comparable to P, it is added to P and the plain filter goes on.
//!
//! A push on the first state is as large as A, so it is kept as a combination ε of A's columns.

use super::common::{Innovation, dot, take_zeros};
use crate::math::special::LN_SQRT_TAU;
use crate::math::vector::add_scaled_inline;

/// A·Aᵀ is added to P when no variance of it is over this many times P's. That costs two digits.
const MERGED_WITHIN: f64 = 100.0;

/// A sum under this share of its terms is their rounding error. Times a vague standard deviation,
/// it would pass for information on a direction that the data never see.
const ROUNDING: f64 = 1e-13;

/// `sum`, or 0 if it is only the rounding error of terms whose sizes add up to `size`.
fn unless_rounding(sum: f64, size: f64) -> f64 {
    if sum.abs() < ROUNDING * size { 0.0 } else { sum }
}

/// Each datum leaves A after it, the cosine and the sine of each column's rotation, and two numbers
/// for the reverse pass.
const fn record_width(n: usize) -> usize {
    n * n + 2 * n + 2
}

/// A and ε, on the way forward.
pub(super) struct Vague<'a> {
    n: usize,
    root: &'a mut [f64],
    push: &'a mut [f64],
    sizes: &'a mut [f64],
    records: &'a mut [f64],
}

impl<'a> Vague<'a> {
    pub const fn room(n: usize, data: usize) -> usize {
        n * n + 2 * n + data * record_width(n)
    }

    pub fn new(first_sd: &[f64], pushes: Option<&[f64]>, mut room: &'a mut [f64]) -> Self {
        let n = first_sd.len();
        let root = take_zeros(&mut room, n * n);
        let push = take_zeros(&mut room, n);
        let sizes = take_zeros(&mut room, n);
        for i in 0..n {
            root[i * n + i] = first_sd[i];
        }
        if let Some(pushes) = pushes {
            push.copy_from_slice(&pushes[..n]);
        }
        Self { n, root, push, sizes, records: room }
    }

    /// Replaces A with T·A.
    pub fn advance(&mut self, transition: &[f64], scratch: &mut [f64]) {
        let n = self.n;
        scratch.copy_from_slice(self.root);
        for (row, weights) in self.root.chunks_exact_mut(n).zip(transition.chunks_exact(n)) {
            combine_rows(weights, scratch, self.sizes, row);
        }
    }

    /// Adds A·Aᵀ to the covariance and A·ε to the mean, if that is safe. It says whether it did.
    pub fn merge_if_small(&self, mean: &mut [f64], covariance: &mut [f64]) -> bool {
        let n = self.n;
        let row = |i: usize| &self.root[i * n..][..n];
        if (0..n).any(|i| dot(row(i), row(i)) > MERGED_WITHIN * covariance[i * n + i]) {
            return false;
        }
        for i in 0..n {
            mean[i] += dot(row(i), self.push);
            for j in 0..n {
                covariance[i * n + j] += dot(row(i), row(j));
            }
        }
        true
    }

    /// Updates the belief by a datum, writes the gain, and returns the datum's log density too.
    /// `v`, `f` and `shared`, which is P·z, leave A out.
    pub fn observe(
        &mut self,
        datum: usize,
        z: &[f64],
        (v, f, shared): (f64, f64, &[f64]),
        (mean, covariance): (&mut [f64], &mut [f64]),
        gain: &mut [f64],
    ) -> (Innovation, f64) {
        let n = self.n;
        let record = &mut self.records[datum * record_width(n)..][..record_width(n)];
        let (seen, rest) = record.split_at_mut(n * n);
        let (rotations, for_reverse) = rest.split_at_mut(2 * n);
        combine_rows(z, self.root, self.sizes, &mut seen[..n]);
        let mut loading = seen[0];
        for j in 1..n {
            let mut rotation = [1.0, 0.0];
            if seen[j] != 0.0 {
                let length = loading.hypot(seen[j]);
                rotation = [loading / length, seen[j] / length];
                loading = length;
                for row in self.root.chunks_exact_mut(n) {
                    rotate(row, j, rotation);
                }
                rotate(self.push, j, rotation);
            }
            rotations[2 * j..][..2].copy_from_slice(&rotation);
        }

        // The whole variance may overflow, so each term is divided twice by its root.
        let sd = loading.hypot(if f < 0.0 { 0.0 } else { f.sqrt() });
        let share = loading / sd;
        let push = std::mem::take(&mut self.push[0]);
        for i in 0..n {
            let column = self.root[i * n] / sd;
            gain[i] = shared[i] / sd / sd + column * share;
            self.root[i * n] = column * (f / sd) - shared[i] / sd * share;
            mean[i] += gain[i] * v + self.root[i * n] * push;
        }
        for i in 0..n {
            for j in 0..n {
                covariance[i * n + j] +=
                    f * (gain[i] * gain[j]) - (gain[i] * shared[j] + shared[i] * gain[j]);
            }
        }
        let standardised = v / sd;
        for_reverse.copy_from_slice(&[share / sd, share * standardised + push * (f / sd) / sd]);
        let innovation =
            Innovation { pull: (standardised - share * push) / sd, precision: sd.recip() / sd };
        (innovation, -0.5 * standardised * standardised - sd.ln() - LN_SQRT_TAU)
    }

    /// Keeps A as it is after this datum.
    pub fn record(&mut self, datum: usize) {
        self.records[datum * record_width(self.n)..][..self.root.len()].copy_from_slice(self.root);
    }
}

/// Writes the sum of the rows of `matrix`, each times its weight.
fn combine_rows(weights: &[f64], matrix: &[f64], sizes: &mut [f64], out: &mut [f64]) {
    out.fill(0.0);
    sizes.fill(0.0);
    for (&weight, row) in weights.iter().zip(matrix.chunks_exact(out.len())) {
        if weight != 0.0 {
            for ((sum, size), entry) in out.iter_mut().zip(&mut *sizes).zip(row) {
                *sum += weight * entry;
                *size += (weight * entry).abs();
            }
        }
    }
    for (sum, &size) in out.iter_mut().zip(&*sizes) {
        *sum = unless_rounding(*sum, size);
    }
}

/// Turns the first element of a row and its `j`th.
fn rotate(row: &mut [f64], j: usize, [cosine, sine]: [f64; 2]) {
    let sum = |a: f64, b: f64| unless_rounding(a + b, a.abs() + b.abs());
    (row[0], row[j]) = (sum(cosine * row[0], sine * row[j]), sum(cosine * row[j], -sine * row[0]));
}

/// w = ε + Aᵀ·r and W = N·A, on the way back. They have recursions of their own, as A would magnify
/// the rounding errors of r and N. Without a push, the slope by A is r·wᵀ − W.
pub(super) struct VagueSlopes<'a> {
    n: usize,
    last_root: &'a [f64],
    last_push: &'a [f64],
    records: &'a [f64],
    /// w.
    weights: &'a mut [f64],
    /// W.
    information: &'a mut [f64],
    scratch: &'a mut [f64],
}

impl<'a> VagueSlopes<'a> {
    /// From the room that a [`Vague`] has left.
    pub fn new<'s: 'a>(n: usize, room: &'a [f64], scratch: &mut &'s mut [f64]) -> Self {
        Self {
            n,
            last_root: &room[..n * n],
            last_push: &room[n * n..][..n],
            records: &room[n * n + 2 * n..],
            weights: take_zeros(scratch, n),
            information: take_zeros(scratch, n * n),
            scratch: take_zeros(scratch, n),
        }
    }

    fn record(&self, datum: usize) -> &'a [f64] {
        &self.records[datum * record_width(self.n)..][..record_width(self.n)]
    }

    /// Starts from the slopes by the belief that A was merged into.
    pub fn unmerge(&mut self, by_mean: &[f64], by_covariance: &[f64]) {
        let n = self.n;
        for (&slope, row) in by_mean.iter().zip(self.last_root.chunks_exact(n)) {
            add_scaled_inline(self.weights, slope, row);
        }
        for (i, out) in self.information.chunks_exact_mut(n).enumerate() {
            add_scaled_inline(out, by_mean[i], self.weights);
            for (k, row) in self.last_root.chunks_exact(n).enumerate() {
                add_scaled_inline(out, -2.0 * by_covariance[i * n + k], row);
            }
        }
        add_scaled_inline(self.weights, 1.0, self.last_push);
    }

    /// Adds A·w.
    pub fn add_smoothing(&self, datum: usize, state: &mut [f64]) {
        for (out, row) in state.iter_mut().zip(self.record(datum).chunks_exact(self.n)) {
            *out += dot(row, self.weights);
        }
    }

    /// Writes Wᵀ·K to the scratch.
    fn project(&mut self, gain: &[f64]) {
        self.scratch.fill(0.0);
        for (&gain, row) in gain.iter().zip(self.information.chunks_exact(self.n)) {
            add_scaled_inline(self.scratch, gain, row);
        }
    }

    /// Adds what A gives to the slope by a datum's design, before [`unobserve`](Self::unobserve).
    pub fn add_by_design(&mut self, datum: usize, gain: &[f64], by_v: f64, by_z: &mut [f64]) {
        self.project(gain);
        add_scaled_inline(self.scratch, -by_v, self.weights);
        for (out, row) in by_z.iter_mut().zip(self.record(datum).chunks_exact(self.n)) {
            *out += dot(row, self.scratch);
        }
    }

    /// Goes back over a datum.
    pub fn unobserve(&mut self, datum: usize, z: &[f64], gain: &[f64]) {
        let n = self.n;
        let (rotations, for_reverse) = self.record(datum)[n * n..].split_at(2 * n);
        self.project(gain);
        self.scratch[0] -= for_reverse[0];
        self.weights[0] += for_reverse[1];
        for (row, &z) in self.information.chunks_exact_mut(n).zip(z) {
            add_scaled_inline(row, -z, self.scratch);
        }
        for j in (1..n).rev().filter(|j| rotations[2 * j + 1] != 0.0) {
            let inverse = [rotations[2 * j], -rotations[2 * j + 1]];
            for row in self.information.chunks_exact_mut(n) {
                rotate(row, j, inverse);
            }
            rotate(self.weights, j, inverse);
        }
    }

    /// Adds what A gives to the slope by the move after a datum, before [`retreat`](Self::retreat).
    pub fn add_by_transition(&mut self, datum: usize, by_mean: &[f64], by_transition: &mut [f64]) {
        let n = self.n;
        let root = self.record(datum);
        for (i, out) in by_transition.chunks_exact_mut(n).enumerate() {
            for j in 0..n {
                self.scratch[j] = by_mean[i] * self.weights[j] - self.information[i * n + j];
            }
            for (out, row) in out.iter_mut().zip(root.chunks_exact(n)) {
                *out += dot(self.scratch, row);
            }
        }
    }

    /// Goes back over a move, which replaces W with Tᵀ·W.
    pub fn retreat(&mut self, transition: &[f64], scratch: &mut [f64]) {
        let n = self.n;
        scratch.copy_from_slice(self.information);
        self.information.fill(0.0);
        for (weights, row) in transition.chunks_exact(n).zip(scratch.chunks_exact(n)) {
            for (out, &weight) in self.information.chunks_exact_mut(n).zip(weights) {
                if weight != 0.0 {
                    add_scaled_inline(out, weight, row);
                }
            }
        }
    }

    /// Writes the diagonal of the slope by A, once the pass is back at the first state.
    pub fn write_by_first_sd(&self, by_mean: &[f64], by_first_sd: &mut [f64]) {
        for i in 0..self.n {
            by_first_sd[i] = by_mean[i] * self.weights[i] - self.information[i * self.n + i];
        }
    }
}
