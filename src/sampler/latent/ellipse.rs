//! Elliptical slice sampling (Murray, Adams and MacKay, 2010), for whitened effects that are often
//! near their bounds. A trajectory that crosses a bound is lost, while a slice only contracts.

use std::f64::consts::TAU;

use rand::RngExt;
use rand_distr::Exp1;

use crate::math::variates::fill_normal;
use crate::math::vector::dot;
use crate::sampler::Target;
use crate::{Generator, Result};

const MOST_CONTRACTIONS: u32 = 100;

/// One update of a target that is close to a standard normal where it is not zero.
pub(super) fn update(target: &mut Target, rng: &mut Generator) -> Result<()> {
    let from = target.point().position().to_vec();
    let mut trial = from.clone();
    let mut across = from.clone();
    fill_normal(&mut across, rng);
    let level = target.point().log_density() + 0.5 * dot(&from, &from) - rng.sample::<f64, _>(Exp1);
    let mut angle = TAU * rng.random::<f64>();
    let mut lower = angle - TAU;
    let mut upper = angle;
    for _ in 0..MOST_CONTRACTIONS {
        let (sine, cosine) = angle.sin_cos();
        for ((trial, from), across) in trial.iter_mut().zip(&from).zip(&across) {
            *trial = cosine * from + sine * across;
        }
        let value = target.log_density(&trial)?;
        if value + 0.5 * dot(&trial, &trial) > level {
            target.move_to(&trial, value);
            break;
        }
        if angle > 0.0 {
            upper = angle;
        } else {
            lower = angle;
        }
        angle = lower + (upper - lower) * rng.random::<f64>();
    }
    Ok(())
}
