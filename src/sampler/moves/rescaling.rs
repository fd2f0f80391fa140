//! Moves along a funnel: a coordinate that sets the scale of several others changes with them.

use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use super::Move;
use crate::math::matrix::Matrix;
use crate::math::order::sorted_by;
use crate::math::vector::{add_scaled, dot};
use crate::sampler::{Gaussian, Target};
use crate::{Error, Generator, Result};

/// The search costs the square of the dimension for each draw.
pub(super) const LARGEST_DIMENSION: usize = 2000;
/// Fewer draws cannot show a funnel.
const FEWEST_DRAWS: usize = 50;
/// The search ends after this many draws if they show the target to be nearly normal.
const DRAWS_TO_JUDGE_NORMALITY: usize = 12;
/// Below this Fisher divergence for each dimension, a target is too near normal to have a funnel.
const NEARLY_GAUSSIAN: f64 = 0.25;
const FEWEST_MEMBERS: usize = 2;
const MOST_FUNNELS: usize = 4;
/// The least correlation between a scale coordinate and the log size of a member's gradient.
const LEAST_CORRELATION: f64 = 0.28;
/// The standard deviation of the log of the factor by which the members are rescaled.
const SPREAD: f64 = 1.5;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Rescaling {
    pub scale_coordinate: usize,
    /// Its change for each unit of the log factor: ±1 for a log scale, and ±2 for a log variance.
    power: f64,
    members: Vec<usize>,
    /// Whether the members gather at their mean, or else at zero.
    about_mean: bool,
}

impl Rescaling {
    /// Moves that may suit the funnels that some draws (the rows) show, to be put on trial. Where
    /// a funnel narrows, the gradients of its members grow.
    pub fn find(mut draws: Matrix, gaussian: &Gaussian, target: &mut Target) -> Result<Vec<Self>> {
        let count = draws.height();
        let dimension = draws.columns;
        if count < FEWEST_DRAWS {
            return Ok(Vec::new());
        }
        // This grows slowly with the dimension, so that many normal coordinates do not hide a few that are not.
        let counted_dimension = dimension.min(16 + dimension / 16);
        let mut sizes = Matrix::zeros(count, dimension);
        let mut misfit = 0.0;
        for (index, (draw, gradient)) in draws.rows().zip(sizes.rows_mut()).enumerate() {
            if index == DRAWS_TO_JUDGE_NORMALITY
                && misfit < NEARLY_GAUSSIAN * (index * counted_dimension) as f64
            {
                return Ok(Vec::new());
            }
            match target.log_density_with_gradient(draw, gradient) {
                Err(Error::NoGradient { .. }) => return Ok(Vec::new()),
                other => other?,
            };
            let mut z = draw.to_vec();
            let mut residual = gradient.to_vec();
            gaussian.whiten(&mut z);
            gaussian.multiply_transposed(&mut residual);
            add_scaled(&mut residual, 1.0, &z);
            misfit += dot(&residual, &residual);
            for slope in gradient {
                *slope = slope.abs().ln();
            }
        }
        let [of_draws, of_sizes] = [&mut draws, &mut sizes].map(|matrix| {
            matrix.centre();
            matrix.column_products(matrix)
        });
        let products = Matrix::product(draws.t(), sizes.view());
        let mut funnels = Vec::new();
        for scale in 0..dimension {
            let correlation =
                |i: usize| products[(scale, i)] / (of_sizes[i] * of_draws[scale]).sqrt();
            for sign in [1.0, -1.0] {
                let is_member =
                    |&i: &usize| i != scale && -sign * correlation(i) > LEAST_CORRELATION;
                let members = Vec::from_iter((0..dimension).filter(is_member));
                if members.len() >= FEWEST_MEMBERS {
                    funnels.push((scale, sign, members));
                }
            }
        }
        let funnels = sorted_by(funnels, |(.., members)| -(members.len() as f64));
        let mut moves = Vec::new();
        for (scale_coordinate, sign, members) in funnels.into_iter().take(MOST_FUNNELS) {
            for about_mean in [false, true] {
                for power in [sign, 2.0 * sign] {
                    moves.push(Self {
                        scale_coordinate,
                        power,
                        members: members.clone(),
                        about_mean,
                    });
                }
            }
        }
        Ok(moves)
    }
}

impl Move for Rescaling {
    fn propose(&self, from: &[f64], to: &mut [f64], rng: &mut Generator) -> f64 {
        let count = self.members.len() as f64;
        let log_factor = SPREAD * rng.sample::<f64, _>(StandardNormal);
        let mut centre = 0.0;
        let mut freedom = count;
        if self.about_mean {
            centre = self.members.iter().map(|&i| from[i]).sum::<f64>() / count;
            freedom -= 1.0;
        }
        let factor = log_factor.exp();
        to[self.scale_coordinate] += self.power * log_factor;
        for &i in &self.members {
            to[i] = centre + factor * (from[i] - centre);
        }
        freedom * log_factor
    }
}
