//! Metropolis moves to where a trajectory gets only slowly: heavy tails and the necks of funnels.
//!
//! A trajectory gains or loses energy a little at a time, so it can miss such a region for a whole
//! run while every diagnostic passes. A move that follows its shape gets there in one step.

use std::f64::consts::PI;
use std::mem::swap;

use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};
use serde::{Deserialize, Serialize};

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

/// The standard deviation of the log of the factor by which a funnel is rescaled.
const RESCALING: f64 = 1.5;

/// A coordinate whose exponential sets the spread of others.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Funnel {
    pub hub: usize,
    /// 1 if the members spread as the hub grows, and −1 if they gather.
    pub widening: f64,
    pub members: Vec<usize>,
}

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
        self.decide(hastings, target, rng);
        Ok(())
    }

    /// Proposes to move a funnel's hub and rescale its members to match. It must follow a
    /// trajectory.
    ///
    /// The hub may be the log of a scale or of a variance, and the members may gather at zero or
    /// at each other. Trying all four costs less than a trajectory, and needs no tuning.
    pub fn rescale(
        &mut self,
        funnel: &Funnel,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        let Funnel { hub, widening, members } = funnel;
        let count = members.len() as f64;
        for (power, about_mean) in [(1.0, false), (2.0, false), (1.0, true), (2.0, true)] {
            let log_factor = RESCALING * rng.sample::<f64, _>(StandardNormal);
            let proposal = &mut self.scratch.spare[0];
            let position = &mut proposal.position;
            position.copy_from_slice(&self.current.position);
            position[*hub] += power * widening * log_factor;
            let (centre, freedom) = match about_mean {
                true => (members.iter().map(|&i| position[i]).sum::<f64>() / count, count - 1.0),
                false => (0.0, count),
            };
            let factor = log_factor.exp();
            members.iter().for_each(|&i| position[i] = centre + factor * (position[i] - centre));
            evaluate_quietly(proposal, self.whitening.dimension, target)?;
            self.decide(freedom * log_factor, target, rng);
        }
        Ok(())
    }

    /// Accepts or rejects the spare phase, given the log of the Hastings ratio or the Jacobian.
    fn decide(&mut self, correction: f64, target: &mut Target, rng: &mut Generator) {
        let proposal = &mut self.scratch.spare[0];
        let log_ratio = proposal.log_density - self.current.log_density + correction;
        if log_ratio > -rng.sample::<f64, _>(Exp1) && proposal.score.iter().all(|g| g.is_finite()) {
            proposal.whiten(&self.whitening);
            swap(&mut self.current, proposal);
            target.move_to(
                &self.current.position[..self.whitening.dimension],
                self.current.log_density,
            );
        }
    }
}

/// Evaluates the target at the phase's whitened coordinates.
fn visit(phase: &mut Phase, whitening: &Whitening, target: &mut Target) -> Result<()> {
    whitening.displace(&phase.whitened, &mut phase.position);
    add_scaled(&mut phase.position, 1.0, &whitening.centre);
    evaluate_quietly(phase, whitening.dimension, target)
}

/// These points are wild on purpose, so a density that is not finite there is no cause for a
/// warning.
fn evaluate_quietly(phase: &mut Phase, dimension: usize, target: &mut Target) -> Result<()> {
    let before = target.point.counts;
    phase.evaluate(dimension, target)?;
    target.point.counts = Counts { evaluations: before.evaluations + 1, ..before };
    Ok(())
}
