//! The forward and backward sweeps over a hidden Markov model's steps.
//!
//! Forwards, α(j) = e(j)·π(j) for the emission e and the prediction π(j) = Σ α′(i)·A(i,j) from the
//! step before. Backwards, the smoothed probability is γ′(i) = α′(i)·Σ A(i,j)·γ(j)/π(j). Neither
//! minds the scale of α, so that is mended only when it nears underflow.

use std::marker::PhantomData;

use crate::math::elementary::exp_each;
use crate::math::scalar::Scalar;
use crate::math::special::log_sum_exp;
use crate::math::vector::largest;
use crate::model::parts::by_step::{at_step, place};

/// With transitions above this, no state's prediction is negligible beside another's.
const LEAST_TRANSITION: f64 = 1e-50;

pub(super) fn is_well_connected(transition: &[f64]) -> bool {
    transition.iter().all(|&chance| chance > LEAST_TRANSITION)
}

/// The numbers that either sweep writes, for so many emissions, states and transitions.
pub(super) fn room(len: usize, states: usize, transitions: usize) -> usize {
    2 * len + transitions + 2 * states
}

/// A way to hold probabilities.
pub(super) trait Scale {
    const ZERO: f64;
    fn of(chance: f64) -> f64;
    fn of_logarithms(values: &mut [f64]);
    fn chance(x: f64) -> f64;
    fn ln(x: f64) -> f64;
    fn plus(a: f64, b: f64) -> f64;
    fn times(a: f64, b: f64) -> f64;
    fn inverse(x: f64) -> f64;
    fn nears_underflow(x: f64) -> bool;
}

pub(super) struct Chance;

#[rustfmt::skip]
impl Scale for Chance {
    const ZERO: f64 = -0.0;
    fn of(chance: f64) -> f64 { chance }
    fn of_logarithms(values: &mut [f64]) { exp_each(values) }
    fn chance(x: f64) -> f64 { x }
    fn ln(x: f64) -> f64 { x.ln() }
    fn plus(a: f64, b: f64) -> f64 { a + b }
    fn times(a: f64, b: f64) -> f64 { a * b }
    fn inverse(x: f64) -> f64 { x.recip() }
    fn nears_underflow(x: f64) -> bool { x < LEAST_TRANSITION }
}

pub(super) struct Logarithm;

#[rustfmt::skip]
impl Scale for Logarithm {
    const ZERO: f64 = f64::NEG_INFINITY;
    fn of(chance: f64) -> f64 { chance.ln() }
    fn of_logarithms(_: &mut [f64]) {}
    fn chance(x: f64) -> f64 { x.exp() }
    fn ln(x: f64) -> f64 { x }
    fn plus(a: f64, b: f64) -> f64 { a.log_add_exp(b) }
    fn times(a: f64, b: f64) -> f64 { a + b }
    /// An impossible state passes nothing back.
    fn inverse(x: f64) -> f64 { if x == Self::ZERO { x } else { -x } }
    fn nears_underflow(_: f64) -> bool { false }
}

/// `STATES` is their number, up to 3, which lets a sweep carry its numbers in registers; or 0 for any.
/// If A `VARIES`, there is one for each step, which leads into that step.
pub(super) struct Filter<'a, S, const STATES: usize, const VARIES: bool> {
    first: &'a [f64],
    transition: &'a [f64],
    scale: PhantomData<S>,
}

impl<'a, S: Scale, const STATES: usize, const VARIES: bool> Filter<'a, S, STATES, VARIES> {
    pub fn new(first: &'a [f64], transition: &'a [f64]) -> Self {
        Self { first, transition, scale: PhantomData }
    }

    fn states(&self) -> usize {
        if STATES == 0 { self.first.len() } else { STATES }
    }

    fn transitions(&self) -> usize {
        if VARIES { self.transition.len() } else { self.states() * self.states() }
    }

    fn total(row: impl Iterator<Item = f64>) -> f64 {
        row.fold(S::ZERO, S::plus)
    }

    /// Returns the log likelihood. It leaves α, π and the transitions in `room`.
    pub fn forward(&self, emissions: &[f64], room: &mut [f64]) -> f64 {
        let k = self.states();
        let (alpha, rest) = room.split_at_mut(emissions.len());
        let (predicted, moves) = rest.split_at_mut(emissions.len());
        let ((moves, spare), mut log_scale) = (moves.split_at_mut(self.transitions()), 0.0);
        moves.iter_mut().zip(self.transition).for_each(|(x, &chance)| *x = S::of(chance));
        alpha.copy_from_slice(emissions);
        alpha.iter_mut().zip(self.first).for_each(|(x, first)| *x += first.ln());
        for row in alpha.chunks_exact_mut(k) {
            let top = largest(row);
            row.iter_mut().for_each(|x| *x -= top);
            log_scale += top;
        }
        S::of_logarithms(alpha);
        let (mut registers, (mut stored, later)) = ([0.0; STATES], alpha.split_at_mut(k));
        let last = &mut if STATES > 0 { &mut registers[..] } else { spare }[..k];
        last.copy_from_slice(stored);
        let steps = later.chunks_exact_mut(k).zip(predicted.chunks_exact_mut(k));
        for (before, (row, predicted)) in steps.enumerate() {
            let moves = at_step::<VARIES>(moves, k * k, before + 1);
            let total = Self::total(last.iter().copied());
            if S::nears_underflow(total) {
                last.iter_mut().for_each(|x| *x = S::times(*x, S::inverse(total)));
                stored.copy_from_slice(last);
                log_scale += S::ln(total);
            }
            for j in 0..k {
                predicted[j] = Self::total((0..k).map(|i| S::times(last[i], moves[i * k + j])));
            }
            (0..k).for_each(|j| last[j] = S::times(row[j], predicted[j]));
            row.copy_from_slice(last);
            stored = row;
        }
        // A step that no state can emit has made the rest NaN.
        if log_scale == f64::NEG_INFINITY {
            log_scale
        } else {
            log_scale + S::ln(Self::total(last.iter().copied()))
        }
    }

    /// Writes ln Σ e(j)·π(j) − ln Σ π(j) for each step, which is exactly 0 for one without data.
    pub fn write_each_step(&self, emissions: &[f64], room: &mut [f64], out: &mut [f64]) {
        self.forward(emissions, room);
        let k = self.states();
        let first = Vec::from_iter(self.first.iter().map(|&chance| S::of(chance)));
        let predictions = [&first[..]].into_iter().chain(room[emissions.len()..].chunks_exact(k));
        let mut terms = vec![0.0; k];
        for ((out, row), predicted) in
            out.iter_mut().zip(emissions.chunks_exact(k)).zip(predictions)
        {
            if row.iter().all(|&emission| emission == 0.0) {
                *out = 0.0;
                continue;
            }
            for j in 0..k {
                terms[j] = row[j] + S::ln(predicted[j]);
            }
            *out = log_sum_exp(&terms) - S::ln(Self::total(predicted.iter().copied()));
        }
    }

    /// From what `forward` left, writes γ to `out`, and then the slope by each transition.
    pub fn backward(&self, room: &[f64], out: &mut [f64]) {
        let k = self.states();
        let transitions = self.transitions();
        let len = (room.len() - transitions - 2 * k) / 2;
        let (alpha, predicted, moves) =
            (&room[..len], &room[len..2 * len - k], &room[2 * len..][..transitions]);
        let (smoothed, rest) = out.split_at_mut(len);
        let (mut registers, (earlier, last)) = ([0.0; 15], smoothed.split_at_mut(len - k));
        let (for_slopes, for_carried) = registers.split_at_mut(9);
        let (all_slopes, spare) = rest.split_at_mut(transitions);
        let sums_in_registers = STATES > 0 && !VARIES;
        let slopes = if sums_in_registers { &mut for_slopes[..k * k] } else { &mut *all_slopes };
        let carried = if STATES > 0 { for_carried } else { spare };
        let (ratios, next) = carried[..2 * k].split_at_mut(k);
        let inverse = S::inverse(Self::total(alpha[len - k..].iter().copied()));
        (0..k).for_each(|i| next[i] = S::times(alpha[len - k + i], inverse));
        last.copy_from_slice(next);
        slopes.fill(0.0);
        let steps =
            earlier.chunks_exact_mut(k).zip(alpha.chunks_exact(k)).zip(predicted.chunks_exact(k));
        for (before, ((row, alpha), predicted)) in steps.enumerate().rev() {
            let own = place::<VARIES>(moves, k * k, before + 1);
            let (moves, slopes) = (&moves[own.clone()], &mut slopes[own]);
            (0..k).for_each(|j| ratios[j] = S::times(next[j], S::inverse(predicted[j])));
            for i in 0..k {
                next[i] = S::times(
                    alpha[i],
                    Self::total((0..k).map(|j| S::times(moves[i * k + j], ratios[j]))),
                );
                for j in 0..k {
                    if STATES > 0 || moves[i * k + j] != S::ZERO {
                        slopes[i * k + j] += S::chance(S::times(alpha[i], ratios[j]));
                    }
                }
            }
            row.copy_from_slice(next);
        }
        if sums_in_registers {
            all_slopes.copy_from_slice(&registers[..k * k]);
        }
        smoothed.iter_mut().for_each(|x| *x = S::chance(*x));
    }

    /// The probability of each state at a `step` with this α, given the `next` state if there is one.
    pub fn chances_before(
        &self,
        next: Option<usize>,
        step: usize,
        alpha: &[f64],
        chances: &mut [f64],
    ) {
        let k = self.states();
        let moves = || at_step::<VARIES>(self.transition, k * k, step + 1);
        for (i, (chance, &alpha)) in chances.iter_mut().zip(alpha).enumerate() {
            *chance = next.map_or(alpha, |j| S::times(alpha, S::of(moves()[i * k + j])));
        }
        let inverse = S::inverse(Self::total(chances.iter().copied()));
        chances.iter_mut().for_each(|x| *x = S::chance(S::times(*x, inverse)));
    }
}
