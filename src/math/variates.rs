//! Random variates in bulk.

use rand::RngExt;
use rand_distr::StandardNormal;

use crate::Generator;

/// Fills `values` with independent standard normal variates.
#[inline]
pub fn fill_normal(values: &mut [f64], rng: &mut Generator) {
    for value in values {
        *value = rng.sample(StandardNormal);
    }
}
