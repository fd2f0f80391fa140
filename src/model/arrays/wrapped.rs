//! Functions that bring their own derivatives, as operations.

use crate::density::Parameters;
use crate::math::vector::add_scaled_inline;
use crate::model::{Adjoints, Inputs, Operation};

/// The values of one parameter at a position, then the log Jacobian.
pub(in crate::model) struct Constrain(pub Parameters);

impl Operation for Constrain {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        result[self.0.len()] = self.0.constrain(&inputs[0], result);
    }

    fn pull_back(&self, inputs: &Inputs, result: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        let (seed, by_position) = seed.split_at_mut(self.0.len() + 1);
        // The log Jacobian is only ever a term, with a weight of 1 or 0.
        self.0.pull_back(&inputs[0], result, seed, seed[self.0.len()] != 0.0, by_position);
        add_scaled_inline(to.of(0).unwrap_or_default(), 1.0, by_position);
    }

    fn room(&self, inputs: &Inputs) -> usize {
        inputs.shape(0).len()
    }
}

/// A user's function of one number, giving its value and derivative.
pub(in crate::model) struct UserMap(pub Box<dyn Fn(f64) -> (f64, f64) + Send + Sync>);

impl Operation for UserMap {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        let (values, slopes) = result.split_at_mut(inputs[0].len());
        for ((&x, value), slope) in inputs[0].iter().zip(values).zip(slopes) {
            (*value, *slope) = self.0(x);
        }
    }

    fn pull_back(&self, _: &Inputs, result: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        let slopes = &result[result.len() / 2..];
        for ((by_x, slope), seed) in to.of(0).unwrap_or_default().iter_mut().zip(slopes).zip(seed) {
            *by_x += if *seed == 0.0 { 0.0 } else { *seed * slope };
        }
    }

    fn room(&self, inputs: &Inputs) -> usize {
        inputs.shape(0).len()
    }
}

type Reduce = dyn Fn(&[f64], &mut [f64]) -> f64 + Send + Sync;

/// A user's function of an array, giving its value and writing its gradient.
pub(in crate::model) struct UserReduction(pub Box<Reduce>);

impl Operation for UserReduction {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        result.fill(0.0);
        result[0] = self.0(&inputs[0], &mut result[1..]);
    }

    fn pull_back(&self, _: &Inputs, result: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        add_scaled_inline(to.of(0).unwrap_or_default(), seed[0], &result[1..]);
    }

    fn room(&self, inputs: &Inputs) -> usize {
        inputs.shape(0).len()
    }
}
