//! The Kalman filter, one observation at a time, and its reverse.
//!
//! A belief is the state's mean a, and then its covariance P. An observation with the design z and
//! the innovation v has the variance F = z·P·z + h and the gain K = P·z / F. For the first steps,
//! part of P is kept apart, as [`Vague`] describes.

use super::common::{Innovation, dot, take_zeros};
use super::vague::{Vague, VagueSlopes};
use crate::math::special::LN_SQRT_TAU;
use crate::math::vector::add_scaled_inline;
use crate::model::parts::by_step::{at_step, place};

/// A state space with its data. Matrices are stored row by row.
///
/// The fields from the transition to the input have one value for all steps, or one for each.
#[derive(Clone, Copy)]
pub(super) struct System<'a> {
    pub first_mean: &'a [f64],
    pub first_sd: &'a [f64],
    /// T.
    pub transition: &'a [f64],
    /// Their covariance Q.
    pub shocks: &'a [f64],
    pub design: &'a [f64],
    /// The variance h of each series.
    pub noise: &'a [f64],
    /// What each move adds to the state.
    pub input: &'a [f64],
    /// NaN where they are missing.
    pub data: &'a [f64],
    /// The number of data at each step.
    pub series_count: usize,
    /// A row for each step, which is added to the state's prior mean. The first is in units of `first_sd`.
    pub pushes: Option<&'a [f64]>,
}

/// What the reverse pass is to work out, beyond what it needs for itself.
#[derive(Default)]
pub(super) struct Wanted<'a> {
    pub by_transition: bool,
    pub by_design: bool,
    /// Takes the mean of each step's state, given all the data.
    pub smoothed: Option<&'a mut [f64]>,
}

/// The numbers that either pass writes, for a state of size `n`, so many data, and so many
/// numbers in the `parts` from the transition to the input.
pub(super) fn room(n: usize, data: usize, parts: usize) -> usize {
    let forward = first_record(n, data) + data * record_width(n);
    let backward = 5 * n + 3 * n * n + parts + data;
    forward.max(backward)
}

/// Where the records start in the room of the forward pass.
const fn first_record(n: usize, data: usize) -> usize {
    1 + Vague::room(n, data) + n + 2 * n * n
}

/// Each datum leaves the belief after it, the gain, and its [`Innovation`].
const fn record_width(n: usize) -> usize {
    n + n * n + n + 2
}

/// The mean, the covariance, the gain and the innovation that a datum has left.
#[inline(always)]
fn record(n: usize, records: &[f64], datum: usize) -> (&[f64], &[f64], &[f64], Innovation) {
    let record = &records[datum * record_width(n)..][..record_width(n)];
    let (mean, rest) = record.split_at(n);
    let (covariance, rest) = rest.split_at(n * n);
    let (gain, rest) = rest.split_at(n);
    (mean, covariance, gain, Innovation { pull: rest[0], precision: rest[1] })
}

/// Replaces a symmetric X with T·X·Tᵀ, and leaves T·X in `half`. Most of a usual T is zeros.
#[inline(always)]
fn sandwich(n: usize, t: impl Fn(usize, usize) -> f64, x: &mut [f64], half: &mut [f64]) {
    half.fill(0.0);
    for i in 0..n {
        for k in 0..n {
            if n < 3 || t(i, k) != 0.0 {
                add_scaled_inline(&mut half[i * n..][..n], t(i, k), &x[k * n..][..n]);
            }
        }
    }
    x.fill(0.0);
    for i in 0..n {
        for k in 0..n {
            if n < 3 || t(i, k) != 0.0 {
                for j in 0..=i {
                    x[i * n + j] += t(i, k) * half[j * n + k];
                }
            }
        }
        // Rounding would part the two triangles, and an unstable T would widen the gap.
        for j in 0..i {
            x[j * n + i] = x[i * n + j];
        }
    }
}

impl System<'_> {
    /// Returns the log likelihood, and leaves in `room` what [`reverse`](Self::reverse) needs.
    pub fn filter(self, room: &mut [f64]) -> f64 {
        if self.varies() {
            self.sized_forward::<true>(room)
        } else {
            self.sized_forward::<false>(room)
        }
    }

    /// Writes the log density of each step's data, given those before it.
    pub fn write_each_step(self, room: &mut [f64], out: &mut [f64]) {
        self.filter(room);
        let n = self.first_mean.len();
        let records = &room[first_record(n, self.data.len())..];
        out.fill(0.0);
        for datum in (0..self.data.len()).filter(|&datum| !self.data[datum].is_nan()) {
            let (.., Innovation { pull, precision }) = record(n, records, datum);
            out[datum / self.series_count] +=
                0.5 * (precision.ln() - pull / precision * pull) - LN_SQRT_TAU;
        }
    }

    /// The gradient by each field up to the data, in their order.
    pub fn reverse<'s>(
        self,
        room: &[f64],
        scratch: &'s mut [f64],
        wanted: Wanted,
    ) -> [&'s [f64]; 8] {
        if self.varies() {
            self.sized_backward::<true>(room, scratch, wanted)
        } else {
            self.sized_backward::<false>(room, scratch, wanted)
        }
    }

    fn varies(self) -> bool {
        let (n, series) = (self.first_mean.len(), self.series_count);
        let parts = [self.transition, self.shocks, self.design, self.noise, self.input];
        parts.map(<[f64]>::len) != [n * n, n * n, series * n, series, n]
    }

    /// The commonest sizes of state are compiled apart, which unrolls the loops.
    fn sized_forward<const VARIES: bool>(self, room: &mut [f64]) -> f64 {
        match self.first_mean.len() {
            1 => self.forward::<VARIES>(1, room),
            2 => self.forward::<VARIES>(2, room),
            n => self.forward::<VARIES>(n, room),
        }
    }

    fn sized_backward<'s, const VARIES: bool>(
        self,
        room: &[f64],
        scratch: &'s mut [f64],
        wanted: Wanted,
    ) -> [&'s [f64]; 8] {
        match self.first_mean.len() {
            1 => self.backward::<VARIES>(1, room, scratch, wanted),
            2 => self.backward::<VARIES>(2, room, scratch, wanted),
            n => self.backward::<VARIES>(n, room, scratch, wanted),
        }
    }

    #[inline(always)]
    fn forward<const VARIES: bool>(self, n: usize, room: &mut [f64]) -> f64 {
        let series_count = self.series_count;
        let (vague_steps, room) = room.split_at_mut(1);
        let (vague_room, mut room) = room.split_at_mut(Vague::room(n, self.data.len()));
        let mut vague = Vague::new(self.first_sd, self.pushes, vague_room);
        let mean = take_zeros(&mut room, n);
        let covariance = take_zeros(&mut room, n * n);
        let half = take_zeros(&mut room, n * n);
        mean.copy_from_slice(&self.first_mean[..n]);

        let mut is_vague = true;
        let mut total = 0.0;
        let mut determinant = 1.0_f64;
        vague_steps[0] = 0.0;
        for (step, data) in self.data.chunks_exact(series_count).enumerate() {
            if step > 0 {
                let transition = at_step::<VARIES>(self.transition, n * n, step);
                let input = at_step::<VARIES>(self.input, n, step);
                half[..n].copy_from_slice(mean);
                for i in 0..n {
                    mean[i] = input[i] + dot(&transition[i * n..][..n], &half[..n]);
                }
                if let Some(pushes) = self.pushes {
                    add_scaled_inline(mean, 1.0, &pushes[step * n..][..n]);
                }
                sandwich(n, |i, k| transition[i * n + k], covariance, half);
                add_scaled_inline(covariance, 1.0, at_step::<VARIES>(self.shocks, n * n, step));
                if is_vague {
                    vague.advance(transition, half);
                    is_vague = !vague.merge_if_small(mean, covariance);
                }
            }
            if is_vague {
                vague_steps[0] += 1.0;
            }
            let design = at_step::<VARIES>(self.design, series_count * n, step);
            let noise = at_step::<VARIES>(self.noise, series_count, step);
            for (series, &y) in data.iter().enumerate() {
                let datum = step * series_count + series;
                let record = &mut room[datum * record_width(n)..][..record_width(n)];
                let (belief, rest) = record.split_at_mut(n + n * n);
                let (gain, innovation) = rest.split_at_mut(n);
                if !y.is_nan() {
                    let z = &design[series * n..][..n];
                    let shared = &mut half[..n];
                    for i in 0..n {
                        shared[i] = dot(&covariance[i * n..][..n], z);
                    }
                    let v = y - dot(z, mean);
                    let f = dot(z, shared) + noise[series];
                    if is_vague {
                        let (own, log_density) =
                            vague.observe(datum, z, (v, f, shared), (mean, covariance), gain);
                        innovation.copy_from_slice(&[own.pull, own.precision]);
                        total += log_density;
                    } else {
                        let precision = f.recip();
                        for i in 0..n {
                            gain[i] = shared[i] * precision;
                            mean[i] += gain[i] * v;
                            add_scaled_inline(&mut covariance[i * n..][..n], -gain[i], shared);
                        }
                        innovation.copy_from_slice(&[v * precision, precision]);
                        total -= 0.5 * v * v * precision + LN_SQRT_TAU;
                        // One logarithm serves many variances.
                        if (1e-100..1e100).contains(&(determinant * f)) {
                            determinant *= f;
                        } else {
                            total -= 0.5 * (determinant.ln() + f.ln());
                            determinant = 1.0;
                        }
                    }
                }
                belief[..n].copy_from_slice(mean);
                belief[n..].copy_from_slice(covariance);
                if is_vague {
                    vague.record(datum);
                }
            }
        }
        total - 0.5 * determinant.ln()
    }

    /// In the symbols of Durbin and Koopman (2012), the slope by the mean is r, and that by the
    /// covariance is (r·rᵀ − N) / 2.
    #[inline(always)]
    fn backward<'s, const VARIES: bool>(
        self,
        n: usize,
        room: &[f64],
        mut scratch: &'s mut [f64],
        mut wanted: Wanted,
    ) -> [&'s [f64]; 8] {
        let series_count = self.series_count;
        let steps = self.data.len() / series_count;
        let vague_steps = room[0] as usize;
        let vague_room = &room[1..][..Vague::room(n, self.data.len())];
        let records = &room[first_record(n, self.data.len())..];
        let record = |datum: usize| record(n, records, datum);

        let mut vague = VagueSlopes::new(n, vague_room, &mut scratch);
        let mut take = |len: usize| take_zeros(&mut scratch, len);
        let [by_mean, by_first_sd, by_shared] = [take(n), take(n), take(n)];
        let [by_covariance, half] = [take(n * n), take(n * n)];
        let by_transition = take(self.transition.len());
        let by_shocks = take(self.shocks.len());
        let by_design = take(self.design.len());
        let by_noise = take(self.noise.len());
        let by_input = take(self.input.len());
        let by_data = take(self.data.len());

        if vague_steps == steps {
            vague.unmerge(by_mean, by_covariance);
        }
        for step in (0..steps).rev() {
            let is_vague = step < vague_steps;
            let first = step * series_count;
            // The smoothed mean is the filtered one, moved along the slope by it.
            if let Some(smoothed) = &mut wanted.smoothed {
                let last = first + series_count - 1;
                let (mean, covariance, ..) = record(last);
                let state = &mut smoothed[step * n..][..n];
                for i in 0..n {
                    state[i] = mean[i] + dot(&covariance[i * n..][..n], by_mean);
                }
                if is_vague {
                    vague.add_smoothing(last, state);
                }
            }
            let first_design = place::<VARIES>(self.design, series_count * n, step).start;
            let first_noise = place::<VARIES>(self.noise, series_count, step).start;
            for series in (0..series_count).rev() {
                let datum = first + series;
                if self.data[datum].is_nan() {
                    continue;
                }
                let z = &self.design[first_design + series * n..][..n];
                let (mean, covariance, gain, Innovation { pull, precision }) = record(datum);
                for i in 0..n {
                    by_shared[i] = dot(&by_covariance[i * n..][..n], gain);
                }
                let along = dot(by_mean, gain);
                let by_v = along - pull;
                let by_f = dot(gain, by_shared) - along * pull + 0.5 * (pull * pull - precision);
                by_noise[first_noise + series] += by_f;
                by_data[datum] = by_v;
                for i in 0..n {
                    by_shared[i] = by_mean[i] * pull - 2.0 * by_shared[i];
                }
                if wanted.by_design {
                    let by_z = &mut by_design[first_design + series * n..][..n];
                    for i in 0..n {
                        let smoothing = dot(&covariance[i * n..][..n], by_shared);
                        by_z[i] += smoothing - by_v * mean[i] - gain[i];
                    }
                    if is_vague {
                        vague.add_by_design(datum, gain, by_v, by_z);
                    }
                }
                add_scaled_inline(by_shared, by_f, z);
                for i in 0..n {
                    for j in 0..n {
                        by_covariance[i * n + j] +=
                            0.5 * (by_shared[i] * z[j] + z[i] * by_shared[j]);
                    }
                }
                add_scaled_inline(by_mean, -by_v, z);
                if is_vague {
                    vague.unobserve(datum, z, gain);
                }
            }
            if step == 0 {
                break;
            }

            if step == vague_steps {
                vague.unmerge(by_mean, by_covariance);
            }
            let transition = at_step::<VARIES>(self.transition, n * n, step);
            add_scaled_inline(&mut by_input[place::<VARIES>(self.input, n, step)], 1.0, by_mean);
            let by_shocks = &mut by_shocks[place::<VARIES>(self.shocks, n * n, step)];
            add_scaled_inline(by_shocks, 1.0, by_covariance);
            sandwich(n, |i, k| transition[k * n + i], by_covariance, half);
            if wanted.by_transition {
                let by_transition =
                    &mut by_transition[place::<VARIES>(self.transition, n * n, step)];
                let (mean, covariance, ..) = record(first - 1);
                for i in 0..n {
                    let row = &mut by_transition[i * n..][..n];
                    add_scaled_inline(row, by_mean[i], mean);
                    for k in 0..n {
                        add_scaled_inline(row, 2.0 * half[k * n + i], &covariance[k * n..][..n]);
                    }
                }
                if step <= vague_steps {
                    vague.add_by_transition(first - 1, by_mean, by_transition);
                }
            }
            half[..n].copy_from_slice(by_mean);
            by_mean.fill(0.0);
            for i in 0..n {
                add_scaled_inline(by_mean, half[i], &transition[i * n..][..n]);
            }
            if step <= vague_steps {
                vague.retreat(transition, half);
            }
        }
        vague.write_by_first_sd(by_mean, by_first_sd);
        [by_mean, by_first_sd, by_transition, by_shocks, by_design, by_noise, by_input, by_data]
    }
}
