//! Sums and their like, over each row of an array, and picking elements.

use super::with_width;
use crate::math::elementary::{exp_each, ln_each};
use crate::math::vector::{add_scaled_inline, largest, sum, with_simd};
use crate::model::{Adjoints, Inputs, Operation};

/// The sum of each of as many equal stretches as the result has elements.
pub(in crate::model) struct Sum;

impl Operation for Sum {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        inputs[0]
            .chunks(inputs[0].len() / result.len())
            .zip(result)
            .for_each(|(row, out)| *out = sum(row));
    }

    fn pull_back(&self, _: &Inputs, _: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        let Some(by_input) = to.of(0) else { return };
        for (row, seed) in by_input.chunks_mut(by_input.len() / seed.len()).zip(seed) {
            row.iter_mut().for_each(|adjoint| *adjoint += *seed);
        }
    }
}

pub(in crate::model) struct CumulativeSum;

impl Operation for CumulativeSum {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        result.copy_from_slice(&inputs[0]);
        for row in result.chunks_mut(inputs.shape(0).width()) {
            (1..row.len()).for_each(|k| row[k] += row[k - 1]);
        }
    }

    fn pull_back(&self, inputs: &Inputs, _: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        for row in seed.chunks_mut(inputs.shape(0).width()) {
            (1..row.len()).rev().for_each(|k| row[k - 1] += row[k]);
        }
        add_scaled_inline(to.of(0).unwrap_or_default(), 1.0, seed);
    }
}

pub(in crate::model) struct LogSumExp;

/// Writes the softmax of each row, and ln Σ exp(x − its largest). The shares come from differences,
/// which a huge total would have rounded away.
#[inline(always)]
fn shares_of(rows: &[f64], width: usize, shares: &mut [f64], log_totals: &mut [f64]) {
    for (row, shares) in rows.chunks_exact(width).zip(shares.chunks_exact_mut(width)) {
        let top = largest(row);
        shares.iter_mut().zip(row).for_each(|(share, &x)| *share = below(x, top));
    }
    exp_each(shares);
    for (shares, total) in shares.chunks_exact_mut(width).zip(&mut *log_totals) {
        *total = sum(shares);
        let inverse = total.recip();
        shares.iter_mut().for_each(|share| *share *= inverse);
    }
    ln_each(log_totals);
}

impl Operation for LogSumExp {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        let (totals, shares) = result.split_at_mut(inputs.shape(0).rows());
        shares_of(&inputs[0], inputs.shape(0).width(), shares, totals);
        let rows = inputs[0].chunks(inputs.shape(0).width());
        rows.zip(totals).for_each(|(row, total)| *total += largest(row));
    }

    fn pull_back(&self, inputs: &Inputs, result: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        let (width, shares) = (inputs.shape(0).width(), &result[inputs.shape(0).rows()..]);
        let rows = shares.chunks(width).zip(to.of(0).unwrap_or_default().chunks_mut(width));
        for ((shares, by_row), seed) in rows.zip(seed).filter(|(_, seed)| **seed != 0.0) {
            add_scaled_inline(by_row, *seed, shares);
        }
    }

    fn room(&self, inputs: &Inputs) -> usize {
        inputs.shape(0).len()
    }
}

pub(in crate::model) struct LogSoftmax;

/// With a constant width, the compiler works on several rows in each SIMD vector.
#[inline(always)]
fn log_softmax(rows: &[f64], width: usize, result: &mut [f64]) {
    let (result, room) = result.split_at_mut(rows.len());
    let (shares, totals) = room.split_at_mut(rows.len());
    shares_of(rows, width, shares, totals);
    for ((row, out), total) in
        rows.chunks_exact(width).zip(result.chunks_exact_mut(width)).zip(totals)
    {
        let top = largest(row);
        for k in 0..width {
            out[k] = row[k] - top - *total;
        }
    }
}

#[inline(always)]
fn pull_log_softmax(shares: &[f64], width: usize, seeds: &[f64], adjoints: &mut [f64]) {
    let rows = adjoints.chunks_exact_mut(width).zip(shares.chunks_exact(width));
    for ((by_row, shares), seeds) in rows.zip(seeds.chunks_exact(width)) {
        let total = sum(seeds);
        for k in 0..width {
            let pull = total * shares[k];
            by_row[k] += seeds[k] - if total == 0.0 { 0.0 } else { pull };
        }
    }
}

impl Operation for LogSoftmax {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        let (rows, width) = (&inputs[0], inputs.shape(0).width());
        with_simd!(_ => with_width!(width = width => log_softmax(rows, width, result)));
    }

    fn pull_back(&self, inputs: &Inputs, result: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        let (shares, width) = (&result[inputs[0].len()..], inputs.shape(0).width());
        let adjoints = to.of(0).unwrap_or_default();
        with_simd!(_ => with_width!(width = width => pull_log_softmax(shares, width, seed, adjoints)));
    }

    fn cost(&self, inputs: &Inputs) -> usize {
        8 * inputs.shape(0).len()
    }

    fn room(&self, inputs: &Inputs) -> usize {
        inputs.shape(0).len() + inputs.shape(0).rows()
    }
}

/// The sum of the first input's elements for each place that the second, which is data, holds.
pub(in crate::model) struct SumBy;

impl Operation for SumBy {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        result.fill(0.0);
        let mut values = &inputs[0];
        for run in inputs[1].chunk_by(|a, b| a == b) {
            result[run[0] as usize] +=
                values.split_off(..run.len()).unwrap_or_default().iter().sum::<f64>();
        }
    }

    fn pull_back(&self, inputs: &Inputs, _: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        for (by_x, &index) in to.of(0).unwrap_or_default().iter_mut().zip(&inputs[1]) {
            *by_x += seed[index as u32 as usize];
        }
    }
}

/// The elements of the first input at the places that the second holds; NaN for a bad place.
pub(in crate::model) struct Take;

impl Operation for Take {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        let from = &inputs[0];
        for (out, &index) in result.iter_mut().zip(&inputs[1]) {
            *out = place(index, from.len()).map_or(f64::NAN, |place| from[place]);
        }
    }

    fn pull_back(&self, inputs: &Inputs, _: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        let by_input = to.of(0).unwrap_or_default();
        for (&index, seed) in inputs[1].iter().zip(seed) {
            place(index, by_input.len()).into_iter().for_each(|place| by_input[place] += *seed);
        }
    }
}

fn place(index: f64, len: usize) -> Option<usize> {
    let place = index as usize;
    (place < len && place as f64 == index).then_some(place)
}

/// x − top, where equal infinities have no difference.
fn below(x: f64, top: f64) -> f64 {
    if x == top { 0.0 } else { x - top }
}
