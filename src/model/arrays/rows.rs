//! Sums and their like, over each row of an array, and picking elements.

use crate::math::special::log_sum_exp;
use crate::math::vector::sum;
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
        super::add_scaled(to.of(0).unwrap_or_default(), 1.0, seed);
    }
}

pub(in crate::model) struct LogSumExp;

impl Operation for LogSumExp {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        let rows = inputs[0].chunks(inputs.shape(0).width());
        rows.zip(result).for_each(|(row, out)| *out = log_sum_exp(row));
    }

    /// The shares come from the differences, which a huge result has rounded away.
    fn pull_back(&self, inputs: &Inputs, _: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        let width = inputs.shape(0).width();
        let rows = inputs[0].chunks(width).zip(to.of(0).unwrap_or_default().chunks_mut(width));
        for ((row, by_row), seed) in rows.zip(seed).filter(|(_, seed)| **seed != 0.0) {
            let top = largest(row);
            let scale = *seed / row.iter().map(|&x| below(x, top).exp()).sum::<f64>();
            by_row.iter_mut().zip(row).for_each(|(by_x, &x)| *by_x += scale * below(x, top).exp());
        }
    }
}

pub(in crate::model) struct LogSoftmax;

impl Operation for LogSoftmax {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        let width = inputs.shape(0).width();
        for (row, out) in inputs[0].chunks(width).zip(result.chunks_mut(width)) {
            let top = largest(row);
            out.iter_mut().zip(row).for_each(|(out, x)| *out = x - top);
            let total = log_sum_exp(out);
            out.iter_mut().for_each(|out| *out -= total);
        }
    }

    fn pull_back(&self, inputs: &Inputs, result: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        let width = inputs.shape(0).width();
        let rows = to.of(0).unwrap_or_default().chunks_mut(width).zip(result.chunks(width));
        for ((by_row, out), seed) in rows.zip(seed.chunks(width)) {
            let total = sum(seed);
            for ((adjoint, out), seed) in by_row.iter_mut().zip(out).zip(seed) {
                *adjoint += if total == 0.0 { *seed } else { seed - total * out.exp() };
            }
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

fn largest(row: &[f64]) -> f64 {
    row.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}

/// x − top, where equal infinities have no difference.
fn below(x: f64, top: f64) -> f64 {
    if x == top { 0.0 } else { x - top }
}
