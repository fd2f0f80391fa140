//! The skew normal distribution.

use std::f64::consts::{FRAC_2_PI, LN_2};

use super::family::*;
use super::normal::Normal;
use super::variates;
use crate::math::skew_normal::{ln_cdf, ln_cdf_slopes};
use crate::model::kernel::scalar;

/// The skew normal distribution, with the density 2 φ(z) Φ(shape · z) / scale for z = (x − location) / scale.
/// A shape of 0 gives the normal distribution, and a positive one a longer upper tail.
pub fn skew_normal<'m>(
    location: impl Into<Operand<'m>>,
    scale: impl Into<Operand<'m>>,
    shape: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    Distribution::new(SkewNormal, [location.into(), scale.into(), shape.into()])
}

scalar!(LN_CDF, |z, shape| ln_cdf(z, shape), |value| ln_cdf_slopes(z, shape, value));

struct SkewNormal;

impl Family for SkewNormal {
    fn name(&self) -> String {
        "skew_normal".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![("location", Domain::Real), ("scale", Domain::Positive), ("shape", Domain::Real)]
    }

    fn support<'m>(&self, _args: &[Expr<'m>]) -> Support<'m> {
        Support::real()
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [location, scale, shape] = named(args);
        let tilt = ((x - location) * (shape / scale)).ln_normal_cdf();
        Normal.log_density(x, &[location, scale]) + tilt + LN_2
    }

    fn log_tails<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Option<[Expr<'m>; 2]> {
        let [location, scale, shape] = named(args);
        let z = (x - location) / scale;
        Some([z.with(&LN_CDF, shape), (-z).with(&LN_CDF, -shape)])
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let [location, scale, shape] = numbers(args);
        let z = variates::normal(rng);
        out[0] = location + scale * if variates::normal(rng) < shape * z { z } else { -z };
    }

    fn moments(&self, args: &[f64]) -> Option<[f64; 2]> {
        let [location, scale, shape] = named(args);
        let mean = FRAC_2_PI.sqrt() * shape / shape.hypot(1.0);
        Some([location + scale * mean, scale * scale * (1.0 - mean * mean)])
    }

    fn has_unimodal_likelihood(&self) -> bool {
        true
    }
}
