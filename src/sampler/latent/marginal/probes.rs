//! Short steps from a point along the principal axes of Laplace's marginal density.
//!
//! Positions and steps are in the unconstrained coordinates of the hyperparameters.

use super::laplace::Laplace;
use super::normal::Normal;
use super::refusal;
use crate::Result;
use crate::density::{Parameters, Target};
use crate::math::eigen::symmetric_eigen;
use crate::math::matrix::Matrix;
use crate::math::vector::add_scaled;

/// The bend over a step of a fifth of a standard deviation, and the factor by which it may be missed.
const BEND: f64 = 0.04;
const LEEWAY: f64 = 2.0;
const MOST_TRIALS: usize = 30;

pub(super) struct Probe {
    pub step: Vec<f64>,
    /// The size of the second difference of Laplace's log marginal density over the step.
    pub bend: f64,
    /// Whether the density is level as far as it can be followed.
    pub is_level: bool,
    /// The fits one step back, and one step on.
    pub sides: [Box<dyn Normal>; 2],
}

pub(super) fn values_at(parameters: &Parameters, position: &[f64]) -> Vec<f64> {
    let mut values = vec![0.0; parameters.len()];
    parameters.constrain(position, &mut values);
    values
}

pub(super) fn position_of(parameters: &Parameters, values: &[f64]) -> Vec<f64> {
    let mut position = vec![0.0; parameters.dimension()];
    parameters.unconstrain(values, &mut position);
    position
}

/// A point, and Laplace's log marginal density there.
pub(super) struct Centre<'a> {
    pub position: &'a [f64],
    pub height: f64,
}

impl Centre<'_> {
    /// A probe along each principal axis.
    pub fn probes(&self, laplace: &mut Laplace, target: &mut Target) -> Result<Vec<Probe>> {
        let size = self.position.len();
        let mut probes = Vec::new();
        for guess in Matrix::identity(size).scaled(0.02).rows() {
            probes.push(self.probe(guess, laplace, target)?);
        }
        if size == 1 {
            return Ok(probes);
        }
        let lengths = Vec::from_iter(probes.iter().enumerate().map(|(k, probe)| probe.step[k]));
        let bends = Vec::from_iter(probes.drain(..).map(|probe| probe.bend));
        let mut curvature = Matrix::from_diagonal(&bends);
        for i in 0..size {
            for j in 0..i {
                let mut step = vec![0.0; size];
                (step[i], step[j]) = (lengths[i], lengths[j]);
                let (both, _) = self.bend(&step, laplace, target)?;
                let cross = if both.is_finite() { 0.5 * (both - bends[i] - bends[j]) } else { 0.0 };
                (curvature[(i, j)], curvature[(j, i)]) = (cross, cross);
            }
        }
        let (bends, axes) = symmetric_eigen(curvature).ok_or_else(too_rough)?;
        for (bend, axis) in bends.into_iter().zip(axes.rows()) {
            let stretch = (BEND / bend.abs()).sqrt().min(10.0);
            let guess =
                Vec::from_iter(axis.iter().zip(&lengths).map(|(x, unit)| stretch * x * unit));
            probes.push(self.probe(&guess, laplace, target)?);
        }
        Ok(probes)
    }

    /// The multiple of `guess` that has about the right bend. Where the density is level up to a wall,
    /// it is the longest that was tried.
    fn probe(&self, guess: &[f64], laplace: &mut Laplace, target: &mut Target) -> Result<Probe> {
        let mut too_short = 0.0;
        let mut too_long = f64::INFINITY;
        let mut length = 1.0;
        let mut found = None;
        let mut is_level = true;
        for _ in 0..MOST_TRIALS {
            let step = Vec::from_iter(guess.iter().map(|x| length * x));
            let (bend, sides) = self.bend(&step, laplace, target)?;
            let bend = bend.abs();
            is_level &= bend < BEND / LEEWAY || bend.is_infinite();
            if bend > BEND * LEEWAY {
                too_long = length;
            } else {
                too_short = length;
                found = Some((step, bend.max(BEND / LEEWAY), sides));
                if bend >= BEND / LEEWAY {
                    break;
                }
            }
            if too_long < 1.2 * too_short {
                break;
            }
            length *= (BEND / bend).sqrt().clamp(0.1, 4.0);
            if length <= too_short || length >= too_long {
                length = (too_short * too_long).sqrt();
            }
        }
        let (step, bend, sides) = found.ok_or_else(too_rough)?;
        Ok(Probe { step, bend, is_level, sides })
    }

    /// The sum of the falls over a step to either side, and the fits there.
    fn bend(
        &self,
        step: &[f64],
        laplace: &mut Laplace,
        target: &mut Target,
    ) -> Result<(f64, [Box<dyn Normal>; 2])> {
        let mut bend = 0.0;
        let mut fit = |sign: f64| -> Result<Box<dyn Normal>> {
            let mut position = self.position.to_vec();
            add_scaled(&mut position, sign, step);
            let values = values_at(laplace.parameters(), &position);
            bend += self.height - laplace.log_marginal(&values, target)?;
            Ok(laplace.normal.duplicate())
        };
        let sides = [fit(-1.0)?, fit(1.0)?];
        Ok((bend, sides))
    }
}

fn too_rough() -> crate::Error {
    refusal("whose effects have no peak that moves smoothly with the hyperparameters")
}
