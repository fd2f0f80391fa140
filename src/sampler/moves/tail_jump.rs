//! Jumps along a heavy tail, which a trajectory follows only a little energy at a time.

use std::f64::consts::PI;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::Move;
use crate::math::vector::{add_scaled, dot};
use crate::sampler::{Gaussian, Target};
use crate::{Generator, Result};

/// A tail is heavy if, this many scales out, the log density has fallen by under half of what a
/// Gaussian's would.
const PROBE: f64 = 6.0;
/// Beyond this many axes, an even sample of them is probed.
const MOST_PROBED: usize = 32;
/// The scale of the Cauchy proposal, and where it is cut off.
const SCALE: f64 = 2.0;
const REACH: f64 = 40.0;

/// Proposes a new value for one whitened coordinate, whatever its present one.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct TailJump {
    pub axis: usize,
    /// The axis as a displacement of the position.
    direction: Vec<f64>,
    /// The coordinate is the inner product of the position with this, less `centre`.
    dual: Vec<f64>,
    centre: f64,
}

impl TailJump {
    /// One for each whitened axis along which the target has a heavy tail.
    pub fn find(gaussian: &Gaussian, target: &mut Target) -> Result<Vec<Self>> {
        let (dimension, mut found) = (gaussian.dimension, Vec::new());
        let centre = &gaussian.centre[..dimension];
        let level = target.log_density(centre)? - 0.25 * PROBE * PROBE;
        for axis in (0..dimension).step_by(dimension.div_ceil(MOST_PROBED)) {
            let mut dual = Vec::from_iter((0..dimension).map(|index| f64::from(index == axis)));
            let mut direction = dual.clone();
            gaussian.multiply(&mut direction);
            for offset in [PROBE, -PROBE] {
                let mut position = centre.to_vec();
                add_scaled(&mut position, offset, &direction);
                if target.log_density(&position)? > level {
                    gaussian.solve_transposed(&mut dual);
                    found.push(Self { axis, direction, centre: dot(&dual, centre), dual });
                    break;
                }
            }
        }
        Ok(found)
    }
}

impl Move for TailJump {
    fn propose(&self, from: &[f64], to: &mut [f64], rng: &mut Generator) -> f64 {
        let old = dot(&self.dual, from) - self.centre;
        let new = SCALE * (PI * rng.random::<f64>()).tan();
        if old.abs().max(new.abs()) > REACH {
            return f64::NEG_INFINITY;
        }
        add_scaled(to, new - old, &self.direction);
        ((SCALE * SCALE + new * new) / (SCALE * SCALE + old * old)).ln()
    }
}
