//! The Kalman filter, one observation at a time, and its reverse.
//!
//! A belief is the state's mean a, and then its covariance P. An observation with the design z and
//! the innovation v has the gain M = P·z and the variance F = z·M + h.

use crate::math::special::LN_SQRT_TAU;
use crate::math::vector::add_scaled_inline;

/// A variance under this share of the first is what is left of a subtraction that has lost its digits.
const LEAST_SHARE: f64 = 1e-12;

/// The first state's mean and variances, the transition T, the shocks' covariance Q, the design, the
/// noise's variances, and the data, which are NaN where they are missing.
#[derive(Clone, Copy)]
pub(super) struct System<'a>(pub [&'a [f64]; 7]);

/// The numbers that either pass writes, for a state of this size, so many series and so many data.
pub(super) fn room(size: usize, series: usize, data: usize) -> usize {
    (data + data / series + 6 + series) * (size + size * size)
}

#[inline(always)]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).fold(-0.0, |sum, (a, b)| sum + a * b)
}

/// Adds T·X·Tᵀ to `out` for a symmetric X, and leaves T·X in `half`. Most of a usual T is zeros.
#[inline(always)]
fn sandwich(
    n: usize,
    t: impl Fn(usize, usize) -> f64,
    x: &[f64],
    half: &mut [f64],
    out: &mut [f64],
) {
    half.fill(0.0);
    let entries = || {
        (0..n)
            .flat_map(|i| (0..n).map(move |k| (i, k)))
            .map(|(i, k)| (i, k, t(i, k)))
            .filter(|x| n < 3 || x.2 != 0.0)
    };
    entries().for_each(|(i, k, t)| add_scaled_inline(&mut half[i * n..][..n], t, &x[k * n..][..n]));
    entries().for_each(|(i, k, t)| (0..n).for_each(|j| out[i * n + j] += t * half[j * n + k]));
    // Rounding would part the two triangles, and an unstable T would widen the gap.
    (0..n).for_each(|i| (0..i).for_each(|j| out[j * n + i] = out[i * n + j]));
}

impl System<'_> {
    /// Returns the log likelihood, and leaves the belief before each observation and each move in `room`.
    pub fn filter(self, room: &mut [f64]) -> f64 {
        match self.0[0].len() {
            1 => self.forward(1, room),
            2 => self.forward(2, room),
            n => self.forward(n, room),
        }
    }

    /// The gradient by each field, from what `filter` left. It adds the smoothed means to `smoothed`.
    pub fn reverse<'s>(
        self,
        room: &[f64],
        wants_transition: bool,
        scratch: &'s mut [f64],
        smoothed: Option<&mut [f64]>,
    ) -> [&'s [f64]; 7] {
        match self.0[0].len() {
            1 => self.backward(1, room, wants_transition, scratch, smoothed),
            2 => self.backward(2, room, wants_transition, scratch, smoothed),
            n => self.backward(n, room, wants_transition, scratch, smoothed),
        }
    }

    /// Writes M, and returns v and F.
    #[inline(always)]
    fn innovation(
        self,
        n: usize,
        belief: &[f64],
        y: f64,
        series: usize,
        gain: &mut [f64],
    ) -> (f64, f64) {
        let z = &self.0[4][series * n..][..n];
        (0..n).for_each(|i| gain[i] = dot(&belief[n + i * n..][..n], z));
        (y - dot(z, &belief[..n]), dot(z, &gain[..n]) + self.0[5][series])
    }

    #[inline(always)]
    fn forward(self, n: usize, room: &mut [f64]) -> f64 {
        let (Self([mean, first, transition, shocks, design, noise, data]), width) =
            (self, n + n * n);
        let (scratch, beliefs) = room.split_at_mut(width);
        let ((gain, half), (mut belief, mut later)) =
            (scratch.split_at_mut(n), beliefs.split_at_mut(width));
        belief.fill(0.0);
        (0..n).for_each(|i| (belief[i], belief[n + i * n + i]) = (mean[i], first[i]));
        let (mut total, mut determinant) = (0.0, 1.0_f64);
        for step in data.chunks_exact(noise.len()) {
            for (series, &y) in step.iter().enumerate() {
                let next;
                (next, later) = later.split_at_mut(width);
                next.copy_from_slice(&belief[..width]);
                if !y.is_nan() {
                    let (v, f) = self.innovation(n, belief, y, series, gain);
                    let z = &design[series * n..][..n];
                    if f < LEAST_SHARE * (0..n).map(|i| z[i] * z[i] * first[i]).sum::<f64>() {
                        return f64::NAN;
                    }
                    add_scaled_inline(&mut next[..n], v / f, gain);
                    (0..n).for_each(|i| {
                        add_scaled_inline(&mut next[n + i * n..][..n], -gain[i] / f, gain)
                    });
                    total -= 0.5 * v * v / f + LN_SQRT_TAU;
                    // One logarithm serves many variances.
                    if !(1e-100..1e100).contains(&(determinant * f)) {
                        (total, determinant) = (total - 0.5 * (determinant.ln() + f.ln()), 1.0);
                    } else {
                        determinant *= f;
                    }
                }
                belief = next;
            }
            let next;
            (next, later) = later.split_at_mut(width);
            (0..n).for_each(|i| next[i] = dot(&transition[i * n..][..n], &belief[..n]));
            next[n..].copy_from_slice(&shocks[..n * n]);
            sandwich(n, |i, k| transition[i * n + k], &belief[n..width], half, &mut next[n..]);
            belief = next;
        }
        total - 0.5 * determinant.ln()
    }

    #[inline(always)]
    fn backward<'s>(
        self,
        n: usize,
        room: &[f64],
        wants_transition: bool,
        mut scratch: &'s mut [f64],
        mut smoothed: Option<&mut [f64]>,
    ) -> [&'s [f64]; 7] {
        let (Self([_, _, transition, _, design, noise, data]), width) = (self, n + n * n);
        let mut take = |len: usize| {
            let part = scratch.split_off_mut(..len).unwrap_or_default();
            part.fill(0.0);
            &mut part[..len]
        };
        let [by_a, by_first, gain, by_gain] = [(); 4].map(|()| take(n));
        let [by_p, by_t, by_q, half] = [(); 4].map(|()| take(n * n));
        let [by_design, by_noise, by_data] = [design, noise, data].map(|x| take(x.len()));
        let (by_a, by_p, gain, by_gain, half) = (
            &mut by_a[..n],
            &mut by_p[..n * n],
            &mut gain[..n],
            &mut by_gain[..n],
            &mut half[..n * n],
        );
        let (count, old) = (noise.len(), take(n * n));
        for step in (0..data.len() / count).rev() {
            let belief = |k: usize| &room[(1 + step * (count + 1) + k) * width..][..width];
            let (a, p) = belief(count).split_at(n);
            add_scaled_inline(by_q, 1.0, by_p);
            old.copy_from_slice(by_p);
            by_p.fill(0.0);
            sandwich(n, |i, k| transition[k * n + i], old, half, by_p);
            for i in (0..n).filter(|_| wants_transition) {
                add_scaled_inline(&mut by_t[i * n..][..n], by_a[i], a);
                (0..n).for_each(|k| {
                    add_scaled_inline(
                        &mut by_t[i * n..][..n],
                        2.0 * half[k * n + i],
                        &p[k * n..][..n],
                    )
                });
            }
            gain.copy_from_slice(by_a);
            by_a.fill(0.0);
            (0..n).for_each(|i| add_scaled_inline(by_a, gain[i], &transition[i * n..][..n]));
            for series in (0..count).rev().filter(|series| !data[step * count + series].is_nan()) {
                let (belief, z) = (belief(series), &design[series * n..][..n]);
                let (v, f) = self.innovation(n, belief, data[step * count + series], series, gain);
                let (inverse, along) = (f.recip(), dot(by_a, gain));
                (0..n).for_each(|i| by_gain[i] = dot(&by_p[i * n..][..n], gain));
                let by_v = (along - v) * inverse;
                let by_f =
                    ((dot(gain, by_gain) - along * v + 0.5 * v * v) * inverse - 0.5) * inverse;
                (0..n).for_each(|i| {
                    by_gain[i] = (by_a[i] * v - 2.0 * by_gain[i]) * inverse + by_f * z[i]
                });
                (by_noise[series], by_data[step * count + series]) =
                    (by_noise[series] + by_f, by_v);
                for i in 0..n {
                    by_design[series * n + i] +=
                        by_f * gain[i] - by_v * belief[i] + dot(&belief[n + i * n..][..n], by_gain);
                    (0..n).for_each(|j| {
                        by_p[i * n + j] += 0.5 * (by_gain[i] * z[j] + z[i] * by_gain[j])
                    });
                }
                add_scaled_inline(by_a, -by_v, z);
            }
            // The smoothed mean is the predicted one, moved along the gradient by it.
            if let Some(smoothed) = &mut smoothed {
                (0..n).for_each(|i| {
                    smoothed[step * n + i] += belief(0)[i] + dot(&belief(0)[n + i * n..][..n], by_a)
                });
            }
        }
        (0..n).for_each(|i| by_first[i] = by_p[i * n + i]);
        [by_a, by_first, by_t, by_q, by_design, by_noise, by_data]
    }
}
