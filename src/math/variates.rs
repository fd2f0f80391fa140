//! Random numbers that samplers need: normal and uniform variates in bulk, and an index by its weight.

use std::f64::consts::FRAC_PI_2;

use fearless_simd::{f64x8, prelude::*, u64x8};
use rand::RngExt;
use rand_distr::{Open01, StandardNormal};

use super::elementary::Real;
use super::trigonometry::small_sine;
use super::vector::{LANES, with_simd};
use crate::Generator;

/// Fills `values` with independent standard normal variates.
#[inline]
pub fn fill_normal(values: &mut [f64], rng: &mut Generator) {
    let (blocks, rest) = values.as_chunks_mut::<{ 2 * LANES }>();
    if !blocks.is_empty() {
        fill_blocks(blocks, rng);
    }
    rest.fill_with(|| rng.sample(StandardNormal));
}

/// Fills `values` with independent uniform variates, which are never 0 or 1.
pub fn fill_uniform(values: &mut [f64], rng: &mut Generator) {
    let (blocks, rest) = values.as_chunks_mut::<LANES>();
    with_simd!(simd => for block in blocks {
        uniforms(simd, rng).store_array(block);
    });
    rest.fill_with(|| rng.sample(Open01));
}

/// A SIMD vector of those.
#[inline(always)]
pub fn uniforms<S: Simd>(simd: S, rng: &mut Generator) -> f64x8<S> {
    let mut words = [0_u64; LANES];
    rng.fill(&mut words);
    uniform_of(u64x8::load_array(simd, words))
}

/// Under the exponent of 1, the top 52 bits make a number from 1 to 2. It is moved to the middle of its cell.
#[inline(always)]
fn uniform_of<S: Simd>(words: u64x8<S>) -> f64x8<S> {
    f64x8::from_bits((words >> 12) | 1.0_f64.to_bits()) - (1.0 - f64::EPSILON / 2.0)
}

/// Numbers from −½ to ½ that need no seed, and have no pattern that a target would share.
pub fn patternless(index: usize) -> f64 {
    (((index + 1) as f64).powi(2) * 0.618_034).fract() - 0.5
}

/// An index in proportion to these weights, and never one of weight 0. `None` if none has any.
#[inline]
pub fn pick(
    weights: impl IntoIterator<Item = f64, IntoIter: Clone>,
    rng: &mut Generator,
) -> Option<usize> {
    let (weights, mut sum) = (weights.into_iter(), 0.0);
    let level = weights.clone().sum::<f64>() * rng.random::<f64>();
    { weights }.position(|weight| {
        sum += weight;
        sum > level
    })
}

/// The Box-Muller transform has no branch, so on vectors it beats the ziggurat.
fn fill_blocks(blocks: &mut [[f64; 2 * LANES]], rng: &mut Generator) {
    with_simd!(simd => for block in blocks {
        let mut words = [0_u64; LANES + LANES / 2];
        rng.fill(&mut words);
        let radial = u64x8::from_slice(simd, &words[..LANES]);
        let angular = u64x8::from_fn(simd, |i| words[LANES + i % 4] << (32 * (i / 4)));
        let (first, second) = box_muller(radial, angular);
        first.store_slice(&mut block[..LANES]);
        second.store_slice(&mut block[LANES..]);
    });
}

/// Two normals from the top 52 bits and the lowest bit of `radial`, and the top 32 of `angular`.
#[inline(always)]
fn box_muller<S: Simd>(radial: u64x8<S>, angular: u64x8<S>) -> (f64x8<S>, f64x8<S>) {
    // The angle too is moved to the middle of its cell, so that it is symmetric.
    let one = 1.0_f64.to_bits();
    let half_angle = (f64x8::from_bits((angular >> 32 << 20) | one | 1 << 19) - 1.5) * FRAC_PI_2;
    let radius = (Real::ln(uniform_of(radial)) * -2.0).sqrt();
    // The angle covers half the circle, and the sign of the radius the other half.
    let radius = f64x8::from_bits(radius.to_bits() | radial << 63);
    let sine = small_sine(half_angle);
    let cosine_squared = -sine * sine + 1.0;
    (radius * (cosine_squared * 2.0 - 1.0), radius * 2.0 * sine * cosine_squared.sqrt())
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;
    use crate::math::special::normal_cdf;

    #[test]
    fn every_lane_is_standard_normal_and_independent_of_the_others() {
        const ROWS: usize = 200_000;
        const WIDTH: usize = 2 * LANES + 1;
        let rng = &mut Generator::seed_from_u64(1);
        let mut rows = vec![[0.0; WIDTH]; ROWS];
        rows.iter_mut().for_each(|row| fill_normal(row, rng));
        let check = |mean: f64, variance: f64, term: &dyn Fn(&[f64; WIDTH]) -> f64| {
            let estimate = rows.iter().map(term).sum::<f64>() / ROWS as f64;
            let z = (estimate - mean) / (variance / ROWS as f64).sqrt();
            // About 400 checks are made.
            assert!(z.abs() < 4.5, "{estimate} for {mean}");
        };
        for i in 0..WIDTH {
            for cut in [-3.0, -1.0, 0.0, 0.3, 2.0, 3.0] {
                let mass = normal_cdf(cut);
                check(mass, mass * (1.0 - mass), &|row| f64::from(u8::from(row[i] < cut)));
            }
            check(1.0, 2.0, &|row| row[i].powi(2));
            for j in 0..i {
                check(0.0, 1.0, &|row| row[i] * row[j]);
                check(1.0, 8.0, &|row| (row[i] * row[j]).powi(2));
            }
        }
    }

    #[test]
    fn extreme_bits_give_the_exact_finite_radius() {
        for (bits, uniform) in [(0, f64::EPSILON / 2.0), (u64::MAX, 1.0 - f64::EPSILON / 2.0)] {
            let squared = with_simd!(simd => {
                let (x, y) = box_muller(u64x8::splat(simd, bits), u64x8::splat(simd, bits));
                (x * x + y * y)[0]
            });
            approx::assert_relative_eq!(
                squared,
                -2.0 * uniform.ln(),
                epsilon = 0.0,
                max_relative = 1e-14
            );
        }
    }
}
