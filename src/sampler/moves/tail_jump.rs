//! Jumps along a heavy tail, which a trajectory follows only a little energy at a time.

use std::f64::consts::PI;

use rand::RngExt;

use super::Move;
use crate::Generator;
use crate::geometry::tails::{FAR_END, Tail};
use crate::math::vector::add_scaled;

/// The scale of the Cauchy proposal, which is cut off where the far part of a tail ends.
const SCALE: f64 = 2.0;

/// Proposes a new value for the tail's whitened coordinate, whatever its present one.
impl Move for Tail {
    fn propose(&self, from: &[f64], to: &mut [f64], rng: &mut Generator) -> f64 {
        let old = self.coordinate(from);
        let new = SCALE * (PI * rng.random::<f64>()).tan();
        // A jump within the bulk is rejected without an evaluation, since the sampler moves as well there.
        if !(SCALE..=FAR_END).contains(&old.abs().max(new.abs())) {
            return f64::NEG_INFINITY;
        }
        add_scaled(to, new - old, &self.direction);
        ((SCALE * SCALE + new * new) / (SCALE * SCALE + old * old)).ln()
    }
}
