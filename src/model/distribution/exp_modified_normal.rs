//! The exponentially modified normal distribution.
//!
//! The formulas are in z = (x − location) / scale and k = rate · scale, and in the function
//! m(w) = ln Φ(w) + w²/2, which stays small far below 0.

use super::family::*;
use super::variates;
use crate::math::elementary::{Real, Sloped};
use crate::math::normal::{ln_cdf, ln_scaled_cdf};
use crate::model::kernel::vectorised;

/// The sum of a normal variable, with the mean `location` and the standard deviation `scale`, and an
/// exponential one with this `rate`. It is also called the ex-Gaussian. Its mean is location + 1/rate.
pub fn exp_modified_normal<'m>(
    location: impl Into<Operand<'m>>,
    scale: impl Into<Operand<'m>>,
    rate: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    Distribution::new(ExpModifiedNormal, [location.into(), scale.into(), rate.into()])
}

/// A step of m that is shorter than this share of its scale is taken from its slope.
const SHORT_STEP: f64 = 1e-5;

/// ln Φ(z − k) + k²/2 − k·z: the logarithm of the density over the rate.
#[inline(always)]
fn ln_delayed<R: Real>(z: R, k: R) -> Sloped<R, 2> {
    let (w, zero) = (z - k, z.constant(0.0));
    // It is m(w) below 0, and ln Φ(w) above.
    let (value, [by_w, slope]) = ln_scaled_cdf(w.if_negative(w, zero), w.if_negative(zero, w));
    let rest = w.if_negative(z * z * -0.5, k * (k * 0.5 - z));
    (value + rest, [w.if_negative(by_w - z, slope - k), w.if_negative(-by_w, -slope - w)])
}

vectorised!(LN_DELAYED: Other, cost 18, |z, k| ln_delayed(z, k));

vectorised!(
    /// m(z − k) − m(z): the logarithm of the chance that the sum is above z, given that its normal part is not.
    LN_OVERSHOOT: Other, cost 70, |z, k| {
        let zero = z.constant(0.0);
        // Below 0, both terms are without their shared z²/2.
        let (delayed, [by_z, by_k]) = ln_delayed(z, k);
        let (ln_below, hazard) = ln_cdf(z);
        let (start, [start_slope, _]) = ln_scaled_cdf(z, zero);
        let (end, [end_slope, _]) = ln_scaled_cdf(z - k, zero);
        let long = z.if_negative(end - start, delayed - ln_below);
        let long_by_z = z.if_negative(end_slope - start_slope, by_z - hazard);

        let middle = z - k * 0.5;
        let (_, [slope, hazard]) = ln_scaled_cdf(middle, zero);
        let bend = k * (-hazard * slope + 1.0);
        let reach = z.if_less(z.constant(-1.0), -z, z.constant(1.0)) * SHORT_STEP;
        let slopes = [k.if_less(reach, -bend, long_by_z), by_k];
        (k.if_less(reach, -k * slope, long), slopes)
    }
);

struct ExpModifiedNormal;

impl Family for ExpModifiedNormal {
    fn name(&self) -> String {
        "exp_modified_normal".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![("location", Domain::Real), ("scale", Domain::Positive), ("rate", Domain::Positive)]
    }

    fn support<'m>(&self, _args: &[Expr<'m>]) -> Support<'m> {
        Support::real()
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [location, scale, rate] = named(args);
        ((x - location) / scale).with(&LN_DELAYED, rate * scale) + rate.ln()
    }

    fn log_tails<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Option<[Expr<'m>; 2]> {
        let [location, scale, rate] = named(args);
        let (z, k) = ((x - location) / scale, rate * scale);
        Some([
            z.ln_normal_cdf() + z.with(&LN_OVERSHOOT, k).ln_one_minus_exp(),
            (-z).ln_normal_cdf().log_add_exp(z.with(&LN_DELAYED, k)),
        ])
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let [location, scale, rate] = numbers(args);
        out[0] = location + scale * variates::normal(rng) + variates::exponential(rng) / rate;
    }

    fn moments(&self, args: &[f64]) -> Option<[f64; 2]> {
        let [location, scale, rate] = named(args);
        Some([location + 1.0 / rate, scale * scale + 1.0 / (rate * rate)])
    }

    fn has_unimodal_likelihood(&self) -> bool {
        true
    }
}
