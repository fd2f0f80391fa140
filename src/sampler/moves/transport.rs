//! Lets a sampler that was tuned in one mode work in another of a very different shape.
//!
//! The target is split smoothly into a part for each mode, p(x) = Σ p(x) rₖ(x), with rₖ the share of
//! mode k's normal distribution at x. A transition draws k from r(x), and then samples part k in
//! coordinates that make it look like the mode that the sampler was tuned in (Pompe, Holmes and
//! Łatuszyński, 2020).

use serde::{Deserialize, Serialize};

use crate::density::{Chart, Parameters};
use crate::geometry::modes::{Mode, nearest};
use crate::math::special::log_sum_exp;
use crate::math::variates::pick;
use crate::math::vector::add_scaled;
use crate::sampler::{Gaussian, Point, Target};
use crate::{Generator, Result};

/// Scales that differ by less than this factor do not trouble a sampler.
const UNLIKE: f64 = 3.0;
/// Each evaluation costs a normal density for each mode.
const MOST_MODES: usize = 12;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Transport {
    modes: Vec<Mode>,
    /// The shape that the sampler was tuned to.
    frame: Gaussian,
    parameters: Parameters,
    point: Option<Point>,
}

impl Transport {
    /// `None` if the modes are all much alike.
    pub fn new(modes: &[Mode], tuned: &Gaussian) -> Option<Self> {
        if modes.len() > MOST_MODES || modes[0].gaussian.dimension != tuned.dimension {
            return None;
        }
        let home = &modes[nearest(modes, &tuned.centre)].gaussian;
        let is_unlike =
            |other: &Gaussian| home.largest_gain(other).max(other.largest_gain(home)) > UNLIKE;
        if !modes.iter().any(|mode| is_unlike(&mode.gaussian)) {
            return None;
        }
        let frame = if is_unlike(tuned) { tuned.clone() } else { home.clone() };
        Some(Self { modes: modes.to_vec(), frame, parameters: tuned.dimension.into(), point: None })
    }

    /// Makes one `transition` of a sampler that holds nothing cached.
    pub fn step(
        &mut self,
        target: &mut Target,
        rng: &mut Generator,
        transition: impl FnOnce(&mut Target, &mut Generator) -> Result<()>,
    ) -> Result<()> {
        let Self { modes, frame, parameters, point } = self;
        let mut shares = Vec::new();
        let mut position = target.point().position().to_vec();
        log_shares(modes, &position, &mut shares);
        let Some(own) = pick(shares.iter().map(|share| share.exp()), rng) else { return Ok(()) };
        let gaussian = &modes[own].gaussian;
        let mut pull = position.clone();
        let mut start = position.clone();
        gaussian.whiten(&mut start);
        frame.unwhiten(&mut start);
        let value = target.point().log_density() + shares[own];
        let to_target = |from: &[f64], position: &mut [f64], shares: &mut Vec<f64>| {
            position.copy_from_slice(from);
            frame.whiten(position);
            gaussian.unwhiten(position);
            log_shares(modes, position, shares);
        };
        let mut evaluate = |from: &[f64], mut gradient: Option<&mut [f64]>| {
            to_target(from, &mut position, &mut shares);
            let value = target.evaluate(&position, gradient.as_deref_mut())?;
            if let Some(gradient) = gradient {
                for (index, (mode, share)) in modes.iter().zip(&shares).enumerate() {
                    pull.copy_from_slice(&position);
                    mode.gaussian.whiten(&mut pull);
                    mode.gaussian.solve_transposed(&mut pull);
                    let weight = if index == own { share.exp() - 1.0 } else { share.exp() };
                    add_scaled(gradient, weight, &pull);
                }
                gaussian.multiply_transposed(gradient);
                frame.solve_transposed(gradient);
            }
            Ok(value + shares[own])
        };
        Chart::with(parameters, point, &mut evaluate, |part| {
            part.move_to(&start, value);
            transition(part, rng)
        })?;
        let end = point.as_mut().expect("the chart has made it");
        target.take_events(end);
        if end.position() != start {
            to_target(end.position(), &mut position, &mut shares);
            target.move_to(&position, end.log_density() - shares[own]);
        }
        Ok(())
    }
}

fn log_shares(modes: &[Mode], position: &[f64], shares: &mut Vec<f64>) {
    shares.clear();
    shares.extend(
        modes.iter().map(|x| x.share.ln() - x.log_volume - 0.5 * x.squared_distance(position)),
    );
    let total = log_sum_exp(shares);
    for share in shares {
        *share -= total;
    }
}
