//! One step of Hamiltonian dynamics: two fused passes around one gradient.

use fearless_simd::{f64x8, prelude::*};
use serde::{Deserialize, Serialize};

use crate::geometry::warp::Warps;
use crate::geometry::{Gaussian, Preconditioner};
use crate::math::aligned::Aligned;
use crate::math::variates::fill_normal;
use crate::math::vector::{LANES, dot, with_simd};
use crate::sampler::Target;
use crate::{Generator, Result};

/// A point of phase space, with all that a step from it needs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Phase {
    /// The unconstrained coordinates, x, of which some may be [warped](Warps).
    pub position: Aligned,
    /// The gradient of the log density by x.
    pub score: Aligned,
    /// The whitened coordinates, z.
    pub whitened: Aligned,
    /// The gradient of the log density by z.
    pub force: Aligned,
    /// Standard normal at equilibrium, r.
    pub momentum: Aligned,
    pub log_density: f64,
    /// H = |r|²/2 − log density.
    pub energy: f64,
}

impl Phase {
    pub fn new(dimension: usize) -> Self {
        let [position, score, whitened, force, momentum] = [dimension; 5].map(Aligned::zeros);
        Self { position, score, whitened, force, momentum, log_density: 0.0, energy: 0.0 }
    }

    /// Whether the density rejected this point. That ends a trajectory but is no divergence.
    #[inline]
    pub fn is_outside(&self) -> bool {
        self.log_density == f64::NEG_INFINITY
    }

    /// |z + g|², which is 0 everywhere for a standard normal.
    pub fn misfit(&self) -> f64 {
        with_simd!(simd => {
            let mut sum = f64x8::splat(simd, 0.0);
            for (z, g) in self.whitened.lanes().iter().zip(self.force.lanes()) {
                let residual = load(simd, z) + load(simd, g);
                sum = residual.mul_add(residual, sum);
            }
            sum.reduce_sum()
        })
    }

    #[inline]
    pub(super) fn evaluate(
        &mut self,
        dimension: usize,
        warps: &mut Warps,
        target: &mut Target,
    ) -> Result<()> {
        let (position, score) = (&mut self.position[..dimension], &mut self.score[..dimension]);
        self.log_density = warps.evaluate(position, score, target)?;
        Ok(())
    }

    /// Recomputes the whitened coordinates and the force.
    pub(super) fn whiten(&mut self, gaussian: &Gaussian) {
        self.whitened.copy_from_slice(&self.position);
        gaussian.whiten(&mut self.whitened);
        self.force.copy_from_slice(&self.score);
        gaussian.multiply_transposed(&mut self.force);
    }

    #[inline]
    pub(super) fn draw_momentum(&mut self, dimension: usize, rng: &mut Generator) {
        fill_normal(&mut self.momentum[..dimension], rng);
        self.energy = 0.5 * dot(&self.momentum, &self.momentum) - self.log_density;
    }
}

/// A kick, an exact linear flow and another kick: reversible, and volume is kept.
#[derive(Clone, Copy)]
pub(crate) struct Flow {
    half_step: f64,
    /// 1 if the linear flow is that of the standard normal, 0 if it is free flight.
    spring: f64,
    cosine: f64,
    sine: f64,
}

impl Flow {
    #[inline]
    pub fn leapfrog(step: f64) -> Self {
        Self { half_step: 0.5 * step, spring: 0.0, cosine: 1.0, sine: step }
    }

    /// Follows the standard normal exactly and kicks only by the target's departure from it
    /// (Casas, Sanz-Serna and Shaw, 2022).
    #[inline]
    pub fn rotation(step: f64) -> Self {
        let (sine, cosine) = step.sin_cos();
        Self { half_step: 0.5 * step, spring: 1.0, cosine, sine }
    }

    pub fn step_size(self) -> f64 {
        2.0 * self.half_step
    }
}

/// Takes steps for one trajectory.
pub(crate) struct Integrator<'a, 'target> {
    pub gaussian: &'a Gaussian,
    pub warps: &'a mut Warps,
    pub stretched: &'a mut Aligned,
    pub target: &'a mut Target<'target>,
}

impl Integrator<'_, '_> {
    /// Writes the point one step after `from` to `to`.
    pub fn step(&mut self, flow: Flow, from: &Phase, to: &mut Phase) -> Result<()> {
        let gaussian = self.gaussian;
        let stretched = &mut *self.stretched;
        let preconditioner = gaussian.preconditioner();
        with_simd!(simd => drift(simd, flow, gaussian, preconditioner, from, to, stretched));
        to.evaluate(gaussian.dimension, self.warps, self.target)?;
        let kinetic = with_simd!(simd => kick(simd, flow, gaussian, preconditioner, to, stretched));
        to.energy = if to.is_outside() { f64::INFINITY } else { kinetic - to.log_density };
        Ok(())
    }
}

#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, lane: &[f64; LANES]) -> f64x8<S> {
    f64x8::load_array_ref(simd, lane)
}

/// The first kick, the linear flow, and the map to the position.
#[inline(always)]
fn drift<S: Simd>(
    simd: S,
    flow: Flow,
    gaussian: &Gaussian,
    preconditioner: Option<&dyn Preconditioner>,
    from: &Phase,
    to: &mut Phase,
    stretched: &mut Aligned,
) {
    let scales = gaussian.scales.lanes();
    let count = scales.len();
    let [centre, whitened, force, momentum] =
        [&gaussian.centre, &from.whitened, &from.force, &from.momentum]
            .map(|v| &v.lanes()[..count]);
    let new_whitened = &mut to.whitened.lanes_mut()[..count];
    let new_momentum = &mut to.momentum.lanes_mut()[..count];
    let position = &mut to.position.lanes_mut()[..count];
    for i in 0..count {
        let z = load(simd, &whitened[i]);
        let push = z.mul_add(flow.spring, load(simd, &force[i]));
        let r = push.mul_add(flow.half_step, load(simd, &momentum[i]));
        let moved = r.mul_add(flow.sine, z * flow.cosine);
        r.mul_add(flow.cosine, z * (-flow.sine * flow.spring)).store_array(&mut new_momentum[i]);
        moved.store_array(&mut new_whitened[i]);
        moved.mul_add(load(simd, &scales[i]), load(simd, &centre[i])).store_array(&mut position[i]);
    }
    if let Some(preconditioner) = preconditioner {
        preconditioner.apply(false, &to.whitened, stretched);
        for (i, z) in stretched.lanes()[..count].iter().enumerate() {
            load(simd, z)
                .mul_add(load(simd, &scales[i]), load(simd, &centre[i]))
                .store_array(&mut position[i]);
        }
    }
}

/// Whitens the new gradient and makes the second kick. Returns the kinetic energy.
#[inline(always)]
fn kick<S: Simd>(
    simd: S,
    flow: Flow,
    gaussian: &Gaussian,
    preconditioner: Option<&dyn Preconditioner>,
    phase: &mut Phase,
    stretched: &mut Aligned,
) -> f64 {
    let scales = gaussian.scales.lanes();
    let count = scales.len();
    let (score, whitened) = (&phase.score.lanes()[..count], &phase.whitened.lanes()[..count]);
    if let Some(preconditioner) = preconditioner {
        for ((force, score), scale) in phase.force.lanes_mut().iter_mut().zip(score).zip(scales) {
            (load(simd, score) * load(simd, scale)).store_array(force);
        }
        preconditioner.apply(true, &phase.force, stretched);
    }
    let force = &mut phase.force.lanes_mut()[..count];
    let momentum = &mut phase.momentum.lanes_mut()[..count];
    let stretched = &stretched.lanes()[..count];
    let mut squares = f64x8::splat(simd, 0.0);
    for i in 0..count {
        let g = match preconditioner {
            Some(_) => load(simd, &stretched[i]),
            None => load(simd, &score[i]) * load(simd, &scales[i]),
        };
        g.store_array(&mut force[i]);
        let push = load(simd, &whitened[i]).mul_add(flow.spring, g);
        let r = push.mul_add(flow.half_step, load(simd, &momentum[i]));
        r.store_array(&mut momentum[i]);
        squares = r.mul_add(r, squares);
    }
    0.5 * squares.reduce_sum()
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use rand::SeedableRng;

    use super::*;
    use crate::density::density_with_gradient;
    use crate::sampler::Point;

    /// The start, the point one step on, and the point one step back from there.
    fn there_and_back(
        gaussian: &Gaussian,
        quartic: f64,
        flows: [Flow; 2],
        seed: u64,
    ) -> [Phase; 3] {
        let dimension = gaussian.dimension;
        let mut density = density_with_gradient(dimension, |x, gradient| {
            gradient.iter_mut().zip(x).for_each(|(g, x)| *g = -x - quartic * x.powi(3));
            x.iter().map(|x| -0.5 * x * x - 0.25 * quartic * x.powi(4)).sum()
        });
        let mut point = Point::new(&mut density, &vec![0.0; dimension]).unwrap();
        let target = &mut Target::new(&mut density, &mut point);
        let rng = &mut Generator::seed_from_u64(seed);
        let [mut start, mut there, mut back] = [dimension; 3].map(Phase::new);
        fill_normal(&mut start.position[..dimension], rng);
        let warps = &mut Warps::default();
        start.evaluate(dimension, warps, target).unwrap();
        start.whiten(gaussian);
        start.draw_momentum(dimension, rng);
        let stretched = &mut Aligned::zeros(dimension);
        let mut integrator = Integrator { gaussian, warps, stretched, target };
        integrator.step(flows[0], &start, &mut there).unwrap();
        integrator.step(flows[1], &there, &mut back).unwrap();
        [start, there, back]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

        #[test]
        fn steps_are_reversible_and_third_order(dimension in 1..20_usize, rank in 0..20_usize, seed: u64) {
            let flows = [Flow::leapfrog, Flow::rotation];
            for (gaussian, flow) in Gaussian::examples(dimension, rank).iter().flat_map(|x| flows.map(|flow| (x, flow))) {
                let [start, _, back] = there_and_back(gaussian, 0.1, [flow(0.3), flow(-0.3)], seed);
                assert_abs_diff_eq!(start.position[..], back.position[..], epsilon = 1e-10);
                assert_abs_diff_eq!(start.momentum[..], back.momentum[..], epsilon = 1e-10);
                let [start, there, _] = there_and_back(gaussian, 0.1, [flow(1e-3); 2], seed);
                assert_abs_diff_eq!(start.energy, there.energy, epsilon = 1e-7);
            }
        }

        #[test]
        fn rotation_is_exact_for_the_standard_normal(dimension in 1..20_usize, step in 0.0..3.0, seed: u64) {
            let unit = Gaussian::diagonal(&vec![1.0; dimension]);
            let [start, there, _] = there_and_back(&unit, 0.0, [Flow::rotation(step); 2], seed);
            assert_abs_diff_eq!(start.energy, there.energy, epsilon = 1e-12);
            let expected = start.position[0] * f64::cos(step) + start.momentum[0] * f64::sin(step);
            assert_abs_diff_eq!(there.position[0], expected, epsilon = 1e-12);
        }
    }
}
