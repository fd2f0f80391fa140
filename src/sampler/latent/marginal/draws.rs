//! Draws of the whitened effects u given the hyperparameters, by Hamiltonian Monte Carlo.
//!
//! The standard normal part of the density is followed exactly, as a rotation, and only the rest is
//! integrated numerically. A quarter turn then gives a nearly independent draw.

use std::f64::consts::PI;

use rand::RngExt;

use super::normal::Normal;
use super::refusal;
use crate::density::Target;
use crate::math::stream::generator;
use crate::math::variates::fill_normal;
use crate::math::vector::dot;
use crate::{Generator, Result};

const WARMUP: usize = 40;
const TARGET_ACCEPTANCE: f64 = 0.85;
/// A shorter step shows that the normal approximation is no guide.
const SHORTEST_STEP: f64 = PI / 400.0;

pub(super) struct Draws {
    pub u: Vec<f64>,
    pub log_density: f64,
    pub gradient: Vec<f64>,
    /// The angle of one step.
    step: f64,
    rng: Generator,
}

impl Draws {
    /// The seed is fixed, so that the estimate is a function of the model.
    pub fn new(dimension: usize) -> Self {
        Self {
            u: vec![0.0; dimension],
            log_density: f64::NEG_INFINITY,
            gradient: vec![0.0; dimension],
            step: PI / 4.0,
            rng: generator(0, 1),
        }
    }

    /// Settles into a new fit, and tunes the step for it.
    pub fn warm_up(&mut self, normal: &mut dyn Normal, target: &mut Target) -> Result<()> {
        self.log_density = normal.log_density(&self.u, Some(&mut self.gradient), target)?;
        if !self.log_density.is_finite() {
            self.u.fill(0.0);
            self.log_density = normal.log_density(&self.u, Some(&mut self.gradient), target)?;
        }
        for transition in 0..WARMUP {
            let acceptance = self.advance(normal, target)?;
            let gain = if transition < WARMUP / 2 { 0.6 } else { 0.25 };
            self.step = (self.step * (gain * (acceptance - TARGET_ACCEPTANCE)).exp()).min(PI);
            if self.step < SHORTEST_STEP {
                return Err(refusal("whose effects are far from normal given the hyperparameters"));
            }
        }
        Ok(())
    }

    /// Makes one transition, and returns the probability that it was accepted.
    pub fn advance(&mut self, normal: &mut dyn Normal, target: &mut Target) -> Result<f64> {
        let mut momentum = vec![0.0; self.u.len()];
        fill_normal(&mut momentum, &mut self.rng);
        let energy = 0.5 * dot(&momentum, &momentum) - self.log_density;

        // Steps of random length get out of a stiff place that the tuned one is too long for.
        let angle = PI * self.rng.random_range(0.35..0.65);
        let steps = (angle / (self.step * self.rng.random_range(0.5..1.0))).ceil();
        let step = angle / steps;
        let (sine, cosine) = step.sin_cos();

        let mut u = self.u.clone();
        let mut gradient = self.gradient.clone();
        let mut log_density = self.log_density;
        for _ in 0..steps as usize {
            kick(&mut momentum, 0.5 * step, &u, &gradient);
            for (x, p) in u.iter_mut().zip(&mut momentum) {
                (*x, *p) = (cosine * *x + sine * *p, cosine * *p - sine * *x);
            }
            log_density = normal.log_density(&u, Some(&mut gradient), target)?;
            if !log_density.is_finite() {
                return Ok(0.0);
            }
            kick(&mut momentum, 0.5 * step, &u, &gradient);
        }
        let log_ratio = energy - (0.5 * dot(&momentum, &momentum) - log_density);
        let acceptance = if log_ratio.is_nan() { 0.0 } else { log_ratio.min(0.0).exp() };
        if self.rng.random::<f64>() < acceptance {
            self.u = u;
            self.gradient = gradient;
            self.log_density = log_density;
        }
        Ok(acceptance)
    }
}

/// Applies the force that the rotation leaves out.
fn kick(momentum: &mut [f64], time: f64, u: &[f64], gradient: &[f64]) {
    for ((p, x), slope) in momentum.iter_mut().zip(u).zip(gradient) {
        *p += time * (slope + x);
    }
}
