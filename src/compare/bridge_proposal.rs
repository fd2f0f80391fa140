//! The normalised distribution that bridge sampling compares a target with.

use std::sync::Arc;

use crate::control::Task;
use crate::density::Target;
use crate::geometry::Gaussian;
use crate::geometry::mixture::{Drawn, GlobalFit, LARGEST_DIMENSION, Seeding, Survey, Surveyed};
use crate::geometry::modes::Mode;
use crate::math::matrix::Matrix;
use crate::math::variates::fill_normal;
use crate::math::vector::dot;
use crate::{Generator, Result};

/// The most draws from a mixture that are weighed at once.
const BATCH: usize = 1024;

/// A draw's unconstrained position, and the log density there.
pub(super) type Placed = (Vec<f64>, f64);

pub(super) enum BridgeProposal {
    Mixture(Arc<GlobalFit>),
    /// In many dimensions, or where no mixture fits. The standard error shows how well it does.
    Normal(Gaussian),
}

impl BridgeProposal {
    /// From the normal distribution of some draws.
    pub fn new(normal: Gaussian, target: &mut Target, rng: &mut Generator) -> Result<Self> {
        if normal.dimension > LARGEST_DIMENSION {
            return Ok(Self::Normal(normal));
        }
        let seed = Mode::new(normal.clone(), target.point().log_density());
        Ok(match Survey::new(Seeding::only(seed), target).finish(target, rng)? {
            Surveyed::Fitted(fit) => Self::Mixture(fit),
            _ => Self::Normal(normal),
        })
    }

    /// The log of the target over this at each draw.
    pub fn log_ratios(&self, draws: &[Placed]) -> Vec<f64> {
        let mut own = Vec::new();
        match self {
            Self::Mixture(fit) => {
                for batch in draws.chunks(BATCH) {
                    let entries =
                        batch.iter().flat_map(|(position, _)| position).copied().collect();
                    own.extend(
                        fit.mixture
                            .densities(&Matrix { columns: fit.mixture.dimension(), entries })
                            .logs,
                    );
                }
            }
            Self::Normal(normal) => {
                let log_volume = normal.log_volume();
                let scratch = &mut Vec::new();
                own.extend(
                    draws
                        .iter()
                        .map(|(x, _)| -log_volume - 0.5 * normal.squared_distance(x, scratch)),
                );
            }
        }
        draws.iter().zip(own).map(|((_, log_density), own)| log_density - own).collect()
    }

    /// The same at draws of its own, of which so many are in the support.
    pub fn draw_log_ratios(
        &self,
        count: usize,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<Vec<f64>> {
        let task = Task::begin("draws", Some(count));
        let mut log_ratios = Vec::new();
        match self {
            Self::Mixture(fit) => {
                for first in (0..count).step_by(BATCH) {
                    let Drawn { positions, tries } =
                        fit.mixture.draw(BATCH.min(count - first), rng);
                    let own = fit.mixture.densities(&positions);
                    let values = target.log_densities(&positions, &|k| own.is_wild[k])?;
                    let end = log_ratios.len() + tries;
                    log_ratios.extend(values.iter().zip(&own.logs).map(|(p, q)| p - q));
                    log_ratios.resize(end, f64::NEG_INFINITY);
                    task.add(values.len());
                }
            }
            Self::Normal(normal) => {
                let log_volume = normal.log_volume();
                let mut position = vec![0.0; normal.dimension];
                for _ in 0..count {
                    fill_normal(&mut position, rng);
                    let own = -log_volume - 0.5 * dot(&position, &position);
                    normal.unwhiten(&mut position);
                    log_ratios.push(target.log_density(&position)? - own);
                    task.add(1);
                }
            }
        }
        Ok(log_ratios)
    }
}
