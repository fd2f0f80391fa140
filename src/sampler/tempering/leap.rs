//! Leaps between the peaks of the target.
//!
//! On a warm rung a mode's weight goes with its volume, so one that is half as wide in ten
//! dimensions gets a thousandth of the round trips. A leap reaches it directly. It is a Metropolis
//! move, so peaks that are wrong or missing cost efficiency and nothing else.

use rand::RngExt;
use rand_distr::Exp1;
use serde::{Deserialize, Serialize};

use crate::math::triangular::solve_lower_transposed;
use crate::sampler::Target;
use crate::{Generator, Result};

/// A local maximum in unconstrained space, with the normal distribution that fits it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Peak {
    pub position: Vec<f64>,
    pub log_density: f64,
    /// The lower Cholesky factor of the precision, row by row.
    pub factor: Vec<f64>,
}

impl Peak {
    fn log_volume(&self) -> f64 {
        self.factor.iter().step_by(self.position.len() + 1).map(|x| -x.ln()).sum()
    }

    /// Up to a constant that all peaks share.
    pub fn log_mass(&self) -> f64 {
        self.log_density + self.log_volume()
    }

    /// Writes the offset of `position` in the peak's own units, and returns its squared length.
    pub fn whiten(&self, position: &[f64], offset: &mut Vec<f64>) -> f64 {
        offset.clear();
        offset.resize(position.len(), 0.0);
        for (index, row) in self.factor.chunks_exact(position.len()).enumerate() {
            let step = position[index] - self.position[index];
            offset.iter_mut().zip(&row[..=index]).for_each(|(z, entry)| *z += entry * step);
        }
        offset.iter().map(|z| z * z).sum()
    }
}

/// The peak whose normal distribution is densest at `position`. By distance alone, a wide peak
/// would claim the points of a narrow one inside it.
fn nearest(peaks: &[Peak], position: &[f64], scratch: &mut Vec<f64>) -> usize {
    let ranks = peaks.iter().map(|peak| peak.whiten(position, scratch) + 2.0 * peak.log_volume());
    ranks.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(index, _)| index)
}

/// Proposes the point that lies to another peak as the target's does to its nearest one, and says
/// whether it moved there. The same map suits every rung.
pub(super) fn leap(
    peaks: &[Peak],
    target: &mut Target,
    [trial, scratch]: &mut [Vec<f64>; 2],
    rng: &mut Generator,
) -> Result<bool> {
    if peaks.len() < 2 {
        return Ok(false);
    }
    let from = nearest(peaks, target.point().position(), scratch);
    let to = (from + rng.random_range(1..peaks.len())) % peaks.len();
    peaks[from].whiten(target.point().position(), trial);
    solve_lower_transposed(&peaks[to].factor, trial);
    trial.iter_mut().zip(&peaks[to].position).for_each(|(x, centre)| *x += centre);
    // From anywhere else, no leap would lead back.
    if nearest(peaks, trial, scratch) != to {
        return Ok(false);
    }
    let log_density = target.log_density(trial)?;
    let log_jacobian = peaks[to].log_volume() - peaks[from].log_volume();
    let log_ratio = log_density - target.point().log_density() + log_jacobian;
    let is_accepted = log_ratio > -rng.sample::<f64, _>(Exp1);
    if is_accepted {
        target.move_to(trial, log_density);
    }
    Ok(is_accepted)
}
