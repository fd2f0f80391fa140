//! The Crank-Nicolson proposal, and the Student t that it keeps.
//!
//! In whitened coordinates z, with s = (ν + |z|²) / χ²(ν + d), the proposal
//! ρ z + √((1 − ρ²) s) N(0, I) keeps a Student t with ν degrees of freedom. So the Metropolis test
//! weighs only the target's departure from that t. With ρ = 0 it is an independence sampler.

use rand::RngExt;
use rand_distr::{ChiSquared, Exp1};
use serde::{Deserialize, Serialize};

use crate::geometry::Window;
use crate::geometry::skew::Skew;
use crate::math::variates::fill_normal;
use crate::math::vector::dot;
use crate::sampler::{Gaussian, Target};
use crate::{Generator, Result};

/// The t has as many degrees of freedom as dimensions, and at least this many.
const LEAST_FREEDOM: f64 = 5.0;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Kernel {
    gaussian: Gaussian,
    /// For each coordinate that the Gaussian has whitened, the map that takes out its skew.
    skews: Vec<Skew>,
    current: Whitened,
    proposed: Whitened,
    /// The proposal in the target's coordinates.
    position: Vec<f64>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Whitened {
    z: Vec<f64>,
    /// The product of the skews' slopes there.
    jacobian: f64,
}

impl Kernel {
    pub fn new(gaussian: Gaussian) -> Self {
        let dimension = gaussian.dimension;
        let origin = Whitened { z: vec![0.0; dimension], jacobian: 1.0 };
        Self {
            gaussian,
            skews: vec![Skew::default(); dimension],
            current: origin.clone(),
            proposed: origin,
            position: vec![0.0; dimension],
        }
    }

    /// Fits the centre, the scales and the skews to some draws, and their correlations if those are worth it.
    pub fn refit(&mut self, window: &Window) {
        let dimension = self.gaussian.dimension;
        let mut draws = window.columns(0, dimension);
        let centre = draws.centre();
        for draw in draws.rows_mut() {
            self.gaussian.solve(draw);
        }
        let axes = self.gaussian.axes();
        let fitted = Gaussian::of_draws(draws)
            .and_then(|within| Gaussian::dense(&within.axes().times(&axes).gram()));
        self.gaussian = fitted.unwrap_or_else(|| self.gaussian.clone()).about(&centre);

        let mut whitened = window.columns(0, dimension);
        for draw in whitened.rows_mut() {
            self.gaussian.whiten(draw);
        }
        self.skews = whitened.transpose().rows().map(Skew::fit).collect();
    }

    /// Takes up the target's point, which [`step`](Self::step) then keeps track of.
    pub fn load(&mut self, target: &Target) {
        let Whitened { z, jacobian } = &mut self.current;
        z.copy_from_slice(target.point().position());
        self.gaussian.whiten(z);
        *jacobian = 1.0;
        for (z, skew) in z.iter_mut().zip(&self.skews) {
            let (image, slope) = skew.apply(*z);
            *z = image;
            *jacobian *= slope;
        }
    }

    /// Makes one proposal with this ρ, and tests it.
    pub fn step(
        &mut self,
        correlation: f64,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        let Self { gaussian, skews, current, proposed, position } = self;
        let dimension = gaussian.dimension as f64;
        let freedom = dimension.max(LEAST_FREEDOM);
        let power = freedom + dimension;
        let before = freedom + dot(&current.z, &current.z);
        let chi_square = rng.sample(ChiSquared::new(power).expect("the power is positive"));
        let spread = ((1.0 - correlation * correlation) * before / chi_square).sqrt();
        fill_normal(&mut proposed.z, rng);
        proposed.jacobian = 1.0;
        for k in 0..position.len() {
            proposed.z[k] = correlation * current.z[k] + spread * proposed.z[k];
            let (skewed, slope) = skews[k].invert(proposed.z[k]);
            position[k] = skewed;
            proposed.jacobian *= slope;
        }
        gaussian.unwhiten(position);

        let log_density = target.log_density(position)?;
        let after = freedom + dot(&proposed.z, &proposed.z);
        let correction =
            0.5 * power * (after / before).ln() + (current.jacobian / proposed.jacobian).ln();
        if log_density - target.point().log_density() + correction > -rng.sample::<f64, _>(Exp1) {
            target.move_to(position, log_density);
            std::mem::swap(current, proposed);
        }
        Ok(())
    }
}
