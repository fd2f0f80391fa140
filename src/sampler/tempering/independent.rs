//! The reference that is uniform over bounded parameters, and normal over the others.

use std::f64::consts::PI;

use libm::lgamma;
use rand::RngExt;
use rand_distr::{Exp1, Open01, StandardNormal};

use super::reference::Source;
use crate::density::{Constraint, Evaluation, Parameters, Variable};
use crate::math::special::{LN_SQRT_TAU, normal_cdf, normal_quantile};
use crate::math::variates::fill_normal;
use crate::{Error, Generator, Result};

/// A normal with less of its mass inside a bound was not meant for that parameter.
const LEAST_MASS: f64 = 1e-9;

pub(super) struct Independent {
    parameters: Parameters,
    mean: f64,
    sd: f64,
    log_constant: f64,
}

impl Independent {
    pub fn new(parameters: &Parameters, mean: f64, sd: f64) -> Result<Self> {
        let mut reference = Self { parameters: parameters.clone(), mean, sd, log_constant: 0.0 };
        for variable in parameters.variables() {
            if !Self::is_uniform(variable) && reference.mass(variable.constraint) < LEAST_MASS {
                let Variable { name, constraint, .. } = variable;
                let cause = format!(
                    "`{name}` must be {constraint}, where normal({mean}, {sd}) has next to no \
                     mass; move it or widen it"
                );
                return Err(Error::InvalidReference { cause });
            }
            for (row, _) in variable.rows() {
                reference.log_constant -= reference.log_volume(variable, row.len() as f64);
            }
        }
        Ok(reference)
    }

    pub fn is_uniform(variable: &Variable) -> bool {
        let (lower, upper) = variable.constraint.bounds();
        lower.is_finite() && upper.is_finite()
    }

    /// The normal's mass within a bound on at most one side.
    fn mass(&self, constraint: Constraint) -> f64 {
        let (lower, upper) = constraint.bounds();
        normal_cdf((self.mean - lower).min(upper - self.mean) / self.sd)
    }

    /// The log integral of the unnormalised density over a row of so many elements.
    fn log_volume(&self, variable: &Variable, count: f64) -> f64 {
        let (constraint, (lower, upper)) = (variable.constraint, variable.constraint.bounds());
        match constraint {
            Constraint::Integer(..) => count * (upper - lower + 1.0).ln(),
            Constraint::Simplex => -lgamma(count),
            // The elements before the diagonal fill a unit ball.
            Constraint::CorrelationCholesky => {
                0.5 * (count - 1.0) * PI.ln() - lgamma(0.5 * (count + 1.0))
            }
            _ if Self::is_uniform(variable) => count * (upper - lower).ln(),
            _ => {
                let orders = if constraint.is_elementwise() { 0.0 } else { lgamma(count + 1.0) };
                count * (LN_SQRT_TAU + (self.sd * self.mass(constraint)).ln()) - orders
            }
        }
    }

    fn draw_row(&self, variable: &Variable, row: &mut [f64], rng: &mut Generator) {
        let (constraint, (lower, upper)) = (variable.constraint, variable.constraint.bounds());
        match constraint {
            Constraint::Integer(least, most) => {
                row.fill_with(|| rng.random_range(least..=most) as f64);
            }
            Constraint::Simplex => {
                row.fill_with(|| rng.sample(Exp1));
                let total: f64 = row.iter().sum();
                row.iter_mut().for_each(|x| *x /= total);
            }
            // A point of a sphere, less two of its coordinates, is uniform in a ball.
            Constraint::CorrelationCholesky => {
                fill_normal(row, rng);
                let diagonal = row.len() - 1;
                row[diagonal] = row[diagonal].hypot(rng.sample(StandardNormal));
                let length = row.iter().map(|x| x * x).sum::<f64>().sqrt();
                row.iter_mut().for_each(|x| *x /= length);
            }
            _ if Self::is_uniform(variable) => {
                row.fill_with(|| lower + (upper - lower) * rng.sample::<f64, _>(Open01));
            }
            _ => {
                let mass = self.mass(constraint);
                let step = if lower.is_finite() { -self.sd } else { self.sd };
                let share = |rng: &mut Generator| mass * rng.sample::<f64, _>(Open01);
                row.fill_with(|| self.mean + step * normal_quantile(share(rng)));
                if !constraint.is_elementwise() {
                    row.sort_unstable_by(f64::total_cmp);
                }
            }
        }
    }
}

impl Source for Independent {
    fn evaluate(
        &mut self,
        values: &[f64],
        mut gradient: Option<&mut [f64]>,
    ) -> Evaluation<Option<f64>> {
        gradient.iter_mut().for_each(|gradient| gradient.fill(0.0));
        let mut log_density = self.log_constant;
        let normal = self.parameters.variables().iter().filter(|v| !Self::is_uniform(v));
        for index in normal.flat_map(|variable| variable.values.clone()) {
            let z = (values[index] - self.mean) / self.sd;
            log_density -= 0.5 * z * z;
            gradient.iter_mut().for_each(|gradient| gradient[index] = -z / self.sd);
        }
        Ok(Some(log_density))
    }

    fn draw(&mut self, values: &mut [f64], rng: &mut Generator) -> Evaluation<()> {
        // A Cholesky factor's rows end at its diagonal.
        values.fill(0.0);
        for variable in self.parameters.variables() {
            variable.rows().for_each(|(row, _)| self.draw_row(variable, &mut values[row], rng));
        }
        Ok(())
    }
}
