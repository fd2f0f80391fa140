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
/// Fewer draws show no funnel, and the first so many show whether the target is nearly normal.
const DRAWS: (usize, usize) = (50, 12);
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
        let (count, dimension) = (draws.height(), draws.columns);
        if count < DRAWS.0 {
            return Ok(Vec::new());
        }
        let (mut sizes, mut misfit) = (Matrix::zeros(count, dimension), 0.0);
        for (index, (draw, gradient)) in draws.rows().zip(sizes.rows_mut()).enumerate() {
            // Many normal coordinates must not hide a few that are not.
            if index == DRAWS.1
                && misfit < NEARLY_GAUSSIAN * (index * dimension.min(16 + dimension / 16)) as f64
            {
                return Ok(Vec::new());
            }
            match target.log_density_with_gradient(draw, gradient) {
                Err(Error::NoGradient { .. }) => return Ok(Vec::new()),
                other => other?,
            };
            let (mut z, mut residual) = (draw.to_vec(), gradient.to_vec());
            gaussian.whiten(&mut z);
            gaussian.multiply_transposed(&mut residual);
            add_scaled(&mut residual, 1.0, &z);
            misfit += dot(&residual, &residual);
            gradient.iter_mut().for_each(|slope| *slope = slope.abs().ln());
        }
        let [of_draws, of_sizes] = [&mut draws, &mut sizes].map(|matrix| {
            matrix.centre();
            matrix.column_products(matrix)
        });
        let (products, mut funnels) = (Matrix::product(draws.t(), sizes.view()), Vec::new());
        for (scale, sign) in (0..dimension).flat_map(|scale| [(scale, 1.0), (scale, -1.0)]) {
            let correlation =
                |i: usize| products[(scale, i)] / (of_sizes[i] * of_draws[scale]).sqrt();
            let members = (0..dimension)
                .filter(|&i| i != scale && -sign * correlation(i) > LEAST_CORRELATION);
            let members = Vec::from_iter(members);
            funnels.extend((members.len() >= FEWEST_MEMBERS).then_some((scale, sign, members)));
        }
        let funnels = sorted_by(funnels, |(.., members)| -(members.len() as f64));
        let forms =
            funnels.iter().take(MOST_FUNNELS).flat_map(|&(scale_coordinate, sign, ref members)| {
                [(1.0, false), (2.0, false), (1.0, true), (2.0, true)].map(|(power, about_mean)| {
                    Self {
                        scale_coordinate,
                        power: sign * power,
                        members: members.clone(),
                        about_mean,
                    }
                })
            });
        Ok(forms.collect())
    }
}

impl Move for Rescaling {
    fn propose(&self, from: &[f64], to: &mut [f64], rng: &mut Generator) -> f64 {
        let (count, log_factor) =
            (self.members.len() as f64, SPREAD * rng.sample::<f64, _>(StandardNormal));
        let (centre, freedom) = match self.about_mean {
            true => (self.members.iter().map(|&i| from[i]).sum::<f64>() / count, count - 1.0),
            false => (0.0, count),
        };
        let factor = log_factor.exp();
        to[self.scale_coordinate] += self.power * log_factor;
        self.members.iter().for_each(|&i| to[i] = centre + factor * (from[i] - centre));
        freedom * log_factor
    }
}
