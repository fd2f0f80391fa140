//! Jumps between modes.

use rand::RngExt;
use rand_distr::Exp1;
use serde::{Deserialize, Serialize};

use super::{Move, attempt};
use crate::density::LogDensity;
use crate::geometry::modes::{Mode, nearest};
use crate::geometry::relabelling::Relabelling;
use crate::geometry::search::Search;
use crate::math::stream::generator;
use crate::math::variates::{fill_normal, pick};
use crate::math::vector::dot;
use crate::sampler::{Point, Target};
use crate::{Error, Generator, Result};

/// The degrees of freedom of the t distribution that fresh points are drawn from.
const FREEDOM: f64 = 6.0;

/// Proposes a point of another mode. Half the time it is the point with the same whitened
/// coordinates as the present one has in its own mode. Otherwise it is a fresh draw near any mode.
///
/// It is a Metropolis move, so modes that are wrong or missing cost efficiency and nothing else.
///
/// ```
/// use ergodic::prelude::*;
/// use ergodic::sampler::{ModeJump, WithMoves};
///
/// let peaks = density(1, |x| -50.0 * (x[0].abs() - 5.0).powi(2) + 0.1 * x[0]);
/// let jump = ModeJump::between(&peaks, &[vec![-4.0], vec![4.0]])?;
/// let chain = WithMoves::new(Slice::new()).and(jump).on(&peaks).seed(1).run()?;
/// assert!((chain.eap()["x[0]"] - 5.0 * 0.5f64.tanh()).abs() < 0.3);
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ModeJump {
    pub(in crate::sampler) modes: Vec<Mode>,
}

impl ModeJump {
    /// Between the modes that are reached by climbing from these values. It is an error if fewer
    /// than two hold any mass. The target may have up to 100 dimensions, and no integers.
    pub fn between(target: &(impl LogDensity + Clone), starts: &[Vec<f64>]) -> Result<Self> {
        let mut density = target.clone();
        let mut point = Point::new(&mut density, starts.first().map_or(&[], Vec::as_slice))?;
        let target = &mut Target::new(&mut density, &mut point);
        target.require_continuous("ModeJump")?;
        let mut search = Search::new(target, &vec![1.0; target.parameters().dimension()])?;
        for start in starts {
            target.place(start)?;
            search.climb_from_best(target, vec![target.point().position().to_vec()])?;
        }
        search.weigh(target, &mut generator(0, 0))?;
        let modes = search.modes;
        if modes.len() < 2 {
            let remedy = "give a start near each of two or more";
            return Err(Error::invalid("the number of modes found", modes.len(), remedy));
        }
        Ok(Self { modes })
    }

    /// Says whether the chain has moved. Where the modes have the usual labels of a relabelling, the point takes those
    /// for the jump and its own afterwards. So all copies of a mode are joined alike, and keep their weights.
    pub(super) fn attempt(
        &self,
        relabelling: Option<&Relabelling>,
        target: &mut Target,
        buffer: &mut Vec<f64>,
        rng: &mut Generator,
    ) -> Result<bool> {
        let is_whole = self.dimension() == Some(target.point().position().len());
        let Some(relabelling) = relabelling.filter(|_| is_whole) else {
            return attempt(self, target, buffer, rng);
        };
        let before = target.point().clone();
        let order = relabelling.usual_order(before.values());
        let usual = relabelling.permuted(before.values(), &order);
        target.move_to_values(&usual, before.log_density_of_values());
        // The jump back would start from the usual labels.
        if attempt(self, target, buffer, rng)? && relabelling.is_usual(target.point().values()) {
            let values = relabelling.restored(target.point().values(), &order);
            target.move_to_values(&values, target.point().log_density_of_values());
            return Ok(true);
        }
        let counts = target.point.counts;
        *target.point = before;
        target.point.counts = counts;
        Ok(false)
    }
}

impl Move for ModeJump {
    fn dimension(&self) -> Option<usize> {
        Some(self.modes.first()?.gaussian.dimension)
    }

    fn propose(&self, from: &[f64], whole: &mut [f64], rng: &mut Generator) -> f64 {
        let modes = &self.modes;
        if modes.len() < 2 {
            return f64::NEG_INFINITY;
        }
        let old = nearest(modes, from);
        // The shares are rough, so the square root proposes light modes more often than their shares would.
        let weight = |k: usize| modes[k].share.sqrt();
        let is_fresh: bool = rng.random();
        let others = |own: usize| (0..modes.len()).filter(move |&k| is_fresh || k != own);
        let total = |own: usize| others(own).map(weight).sum::<f64>();
        let Some(new) = pick(others(old).map(weight), rng).and_then(|place| others(old).nth(place))
        else {
            return f64::NEG_INFINITY;
        };
        let mut correction = (weight(old) / total(new) * total(old) / weight(new)).ln()
            + modes[new].log_volume
            - modes[old].log_volume;
        let to = &mut whole[modes[new].coordinates()];
        if is_fresh {
            let half_chi_square: f64 =
                (0..FREEDOM as u32 / 2).map(|_| rng.sample::<f64, _>(Exp1)).sum();
            fill_normal(to, rng);
            let scale = (0.5 * FREEDOM / half_chi_square).sqrt();
            for z in to.iter_mut() {
                *z *= scale;
            }
            let ratio = (FREEDOM + dot(to, to)) / (FREEDOM + modes[old].squared_distance(from));
            correction += 0.5 * (FREEDOM + to.len() as f64) * ratio.ln();
        } else {
            modes[old].gaussian.whiten(to);
        }
        modes[new].gaussian.unwhiten(to);
        // The reverse jump exists only if the proposal is nearest to the mode that it was made for.
        if nearest(modes, whole) == new { correction } else { f64::NEG_INFINITY }
    }
}
