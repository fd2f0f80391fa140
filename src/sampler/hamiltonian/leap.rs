//! Leaps into and out of tails that are far heavier than the metric's Gaussian has them.
//!
//! A trajectory gains energy only slowly, so it can miss such a tail for a whole run while every
//! diagnostic passes. A Metropolis proposal from a Cauchy distribution gets there in one step.

use std::f64::consts::PI;
use std::mem::swap;

use rand::RngExt;
use rand_distr::Exp1;

use super::{Dynamics, Phase};
use crate::math::vector::add_scaled;
use crate::sampler::whitening::Whitening;
use crate::sampler::{Counts, Target};
use crate::{Generator, Result};

/// A tail is heavy if, this many scales out, the log density has fallen by under half of what a
/// Gaussian's would.
const PROBE: f64 = 6.0;
/// Beyond this many axes, an even sample of them is probed.
const MOST_PROBED: usize = 32;
/// The scale of the Cauchy proposal, and where it is cut off.
const SCALE: f64 = 2.0;
const REACH: f64 = 40.0;

impl Dynamics {
    /// The whitened axes along which the target has a heavy tail.
    pub fn heavy_axes(&self, target: &mut Target) -> Result<Vec<usize>> {
        let dimension = self.whitening.dimension;
        let mut probe = Phase::new(dimension);
        visit(&mut probe, &self.whitening, target)?;
        let (level, mut axes) = (probe.log_density - 0.25 * PROBE * PROBE, Vec::new());
        for axis in (0..dimension).step_by(dimension.div_ceil(MOST_PROBED)) {
            for offset in [PROBE, -PROBE] {
                probe.whitened[axis] = offset;
                visit(&mut probe, &self.whitening, target)?;
                probe.whitened[axis] = 0.0;
                if probe.log_density > level {
                    axes.push(axis);
                    break;
                }
            }
        }
        Ok(axes)
    }

    /// Proposes a new value for one whitened coordinate, whatever its present one. It must follow
    /// a trajectory.
    pub fn leap(&mut self, axis: usize, target: &mut Target, rng: &mut Generator) -> Result<()> {
        let (from, to) = (self.current.whitened[axis], SCALE * (PI * rng.random::<f64>()).tan());
        if from.abs().max(to.abs()) > REACH {
            return Ok(());
        }
        let proposal = &mut self.scratch.spare[0];
        proposal.whitened.copy_from_slice(&self.current.whitened);
        proposal.whitened[axis] = to;
        visit(proposal, &self.whitening, target)?;
        let hastings = ((SCALE * SCALE + to * to) / (SCALE * SCALE + from * from)).ln();
        let log_ratio = proposal.log_density - self.current.log_density + hastings;
        if log_ratio > -rng.sample::<f64, _>(Exp1) && proposal.score.iter().all(|g| g.is_finite()) {
            proposal.whiten(&self.whitening);
            swap(&mut self.current, proposal);
            target.move_to(
                &self.current.position[..self.whitening.dimension],
                self.current.log_density,
            );
        }
        Ok(())
    }
}

/// Evaluates the target at the phase's whitened coordinates. These points are wild on purpose, so
/// a density that is not finite there is no cause for a warning.
fn visit(phase: &mut Phase, whitening: &Whitening, target: &mut Target) -> Result<()> {
    whitening.displace(&phase.whitened, &mut phase.position);
    add_scaled(&mut phase.position, 1.0, &whitening.centre);
    let before = target.point.counts;
    phase.evaluate(whitening.dimension, target)?;
    target.point.counts = Counts { evaluations: before.evaluations + 1, ..before };
    Ok(())
}
