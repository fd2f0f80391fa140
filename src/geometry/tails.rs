//! Tails that are heavier than a normal approximation has them.

use serde::{Deserialize, Serialize};

use super::Gaussian;
use crate::Result;
use crate::density::Target;
use crate::math::vector::{add_scaled, dot};

/// A tail is heavy if, this many scales out, the log density has fallen by under half of what a
/// Gaussian's would.
const PROBE: f64 = 6.0;
/// Beyond this many axes, an even sample of them is probed.
const MOST_PROBED: usize = 32;
/// The far part of a tail starts this many scales out.
pub(crate) const FAR_START: f64 = 5.0;
/// It ends this many scales out.
pub(crate) const FAR_END: f64 = 40.0;

/// A whitened axis along which the target has a heavy tail.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Tail {
    pub axis: usize,
    /// The axis as a displacement of the position.
    pub direction: Vec<f64>,
    /// The coordinate is the inner product of the position with this, less `centre`.
    dual: Vec<f64>,
    centre: f64,
}

impl Tail {
    pub fn find(gaussian: &Gaussian, target: &mut Target) -> Result<Vec<Self>> {
        let dimension = gaussian.dimension;
        let mut found = Vec::new();
        let centre = &gaussian.centre[..dimension];
        let level = target.log_density(centre)? - 0.25 * PROBE * PROBE;
        for axis in (0..dimension).step_by(dimension.div_ceil(MOST_PROBED)) {
            let mut dual = vec![0.0; dimension];
            dual[axis] = 1.0;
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

    /// The whitened coordinate of a position.
    pub fn coordinate(&self, position: &[f64]) -> f64 {
        dot(&self.dual, position) - self.centre
    }

    /// The far part's shares of the mass and of the variance, by quadrature along the axis from a point.
    pub fn far_shares(&self, through: &[f64], target: &mut Target) -> Result<(f64, f64)> {
        // The nodes are evenly spaced in asinh z, with the start of the far part between two.
        let spacing = FAR_START.asinh() / 7.0;
        let level = target.log_density(through)?;
        let (mut near_mass, mut far_mass) = (0.0, 0.0);
        let (mut near_variance, mut far_variance) = (0.0, 0.0);
        for z in (-13..13).map(|k| ((f64::from(k) + 0.5) * spacing).sinh()) {
            let mut position = through.to_vec();
            add_scaled(&mut position, z - self.coordinate(through), &self.direction);
            let weight = (target.log_density(&position)? - level).exp() * z.hypot(1.0);
            if z.abs() > FAR_START {
                far_mass += weight;
                far_variance += z * z * weight;
            } else {
                near_mass += weight;
                near_variance += z * z * weight;
            }
        }
        Ok((far_mass / (near_mass + far_mass), far_variance / (near_variance + far_variance)))
    }
}
