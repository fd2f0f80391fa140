//! Jumps between modes.

use std::cell::RefCell;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::Move;
use crate::density::LogDensity;
use crate::geometry::modes::{self, Mode};
use crate::sampler::{Point, Target};
use crate::{Error, Generator, Result};

thread_local!(static WHITENED: RefCell<Vec<f64>> = RefCell::default());

/// Proposes the point that lies to another mode as the present one does to its nearest.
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
    /// Between the modes that are reached by climbing from these values. It is an error if there
    /// are fewer than two. The target may have up to 100 dimensions, and no integers.
    pub fn between(target: &(impl LogDensity + Clone), starts: &[Vec<f64>]) -> Result<Self> {
        let (mut density, mut rest) = (target.clone(), starts.iter().skip(1));
        let mut point = Point::new(&mut density, starts.first().map_or(&[], Vec::as_slice))?;
        let target = &mut Target::new(&mut density, &mut point);
        starts.iter().rev().try_for_each(|start| target.place(start))?;
        match modes::search(target, &mut |_| Ok(rest.next().cloned()))? {
            modes if modes.len() > 1 => Ok(Self { modes }),
            modes => Err(Error::invalid(
                "the number of modes found",
                modes.len(),
                "give a start near each of two or more",
            )),
        }
    }

    /// The mode whose normal distribution is densest at `position`. By distance alone, a wide
    /// mode would claim the points of a narrow one inside it.
    fn nearest(&self, position: &[f64]) -> usize {
        WHITENED.with_borrow_mut(|whitened| {
            let ranks = self.modes.iter().map(|mode| {
                mode.gaussian.squared_distance(position, whitened) + 2.0 * mode.log_volume
            });
            ranks.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(index, _)| index)
        })
    }
}

impl Move for ModeJump {
    fn propose(&self, from: &[f64], to: &mut [f64], rng: &mut Generator) -> f64 {
        let modes = &self.modes;
        if modes.len() < 2 {
            return f64::NEG_INFINITY;
        }
        let old = self.nearest(from);
        let new = (old + rng.random_range(1..modes.len())) % modes.len();
        modes[old].gaussian.whiten(to);
        modes[new].gaussian.unwhiten(to);
        // From anywhere else, no jump would lead back.
        if self.nearest(to) == new {
            modes[new].log_volume - modes[old].log_volume
        } else {
            f64::NEG_INFINITY
        }
    }
}
