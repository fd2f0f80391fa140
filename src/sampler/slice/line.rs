//! One slice update along a line (Neal, 2003).

use rand::RngExt;
use rand_distr::Exp1;

use crate::sampler::Target;
use crate::{Generator, Result};

/// The most widths that stepping out may span.
const MOST_STEPS: u32 = 1000;
const MOST_DOUBLINGS: u32 = 20;
const MOST_CONTRACTIONS: u32 = 400;
/// The places of a bracket's ends.
const LEFT: usize = 0;
const RIGHT: usize = 1;

/// Moves the target's point along `direction`, whose length is the first bracket's. Returns the
/// length of the last bracket as a multiple of that, or `None` if no point of the slice is found.
/// A log density above `cap` counts as `cap`.
pub(super) fn update(
    direction: &[f64],
    doubling: bool,
    cap: f64,
    trial: &mut [f64],
    target: &mut Target,
    rng: &mut Generator,
) -> Result<Option<f64>> {
    let depth = (target.point().log_density() - cap).max(0.0) + rng.sample::<f64, _>(Exp1);
    let mut line = Line { target, direction, trial, depth, log_density: 0.0 };
    let left = -rng.random::<f64>();
    let first = [left, left + 1.0];
    let bracket = if doubling { line.double(first, rng)? } else { line.step_out(first, rng)? };
    let mut ends = bracket;
    for _ in 0..MOST_CONTRACTIONS {
        let offset = ends[LEFT] + (ends[RIGHT] - ends[LEFT]) * rng.random::<f64>();
        if line.in_slice(offset)? && (!doubling || line.doubling_accepts(offset, bracket)?) {
            line.target.move_to(line.trial, line.log_density);
            return Ok(Some(ends[RIGHT] - ends[LEFT]));
        }
        let side = if offset > 0.0 { RIGHT } else { LEFT };
        ends[side] = offset;
    }
    Ok(None)
}

/// The target along a line through its point, measured in widths from there.
struct Line<'a, 'target> {
    target: &'a mut Target<'target>,
    direction: &'a [f64],
    trial: &'a mut [f64],
    /// How far the slice lies below the log density of the point.
    depth: f64,
    /// The log density of `trial`.
    log_density: f64,
}

impl Line<'_, '_> {
    fn in_slice(&mut self, offset: f64) -> Result<bool> {
        let along = self.target.point().position().iter().zip(self.direction);
        for (trial, (x, step)) in self.trial.iter_mut().zip(along) {
            *trial = x + offset * step;
        }
        self.log_density = self.target.log_density(self.trial)?;
        // Comparing differences keeps the depth from being rounded away.
        Ok(self.target.point().log_density() - self.log_density <= self.depth)
    }

    fn step_out(&mut self, mut ends: [f64; 2], rng: &mut Generator) -> Result<[f64; 2]> {
        // Splitting the limit at random keeps a limited step exact.
        let leftwards = rng.random_range(0..MOST_STEPS);
        let rightwards = MOST_STEPS - 1 - leftwards;
        for (side, step, limit) in [(LEFT, -1.0, leftwards), (RIGHT, 1.0, rightwards)] {
            for _ in 0..limit {
                if !self.in_slice(ends[side])? {
                    break;
                }
                ends[side] += step;
            }
        }
        Ok(ends)
    }

    fn double(&mut self, mut ends: [f64; 2], rng: &mut Generator) -> Result<[f64; 2]> {
        let mut inside = [self.in_slice(ends[LEFT])?, self.in_slice(ends[RIGHT])?];
        for _ in 0..MOST_DOUBLINGS {
            if inside == [false; 2] {
                break;
            }
            let (side, other) = if rng.random::<bool>() { (RIGHT, LEFT) } else { (LEFT, RIGHT) };
            ends[side] += ends[side] - ends[other];
            inside[side] = self.in_slice(ends[side])?;
        }
        Ok(ends)
    }

    /// Whether doubling from `offset` could have given the same bracket (Neal's figure 6).
    /// If so, `trial` is at `offset` afterwards.
    fn doubling_accepts(&mut self, offset: f64, mut ends: [f64; 2]) -> Result<bool> {
        let mut separated = false;
        while ends[RIGHT] - ends[LEFT] > 1.1 {
            let middle = 0.5 * (ends[LEFT] + ends[RIGHT]);
            if (0.0 < middle) != (offset < middle) {
                separated = true;
            }
            let side = if offset < middle { RIGHT } else { LEFT };
            ends[side] = middle;
            if separated && !self.in_slice(ends[LEFT])? && !self.in_slice(ends[RIGHT])? {
                return Ok(false);
            }
        }
        Ok(!separated || self.in_slice(offset)?)
    }
}
