//! The von Mises distribution of an angle.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use super::family::*;
use super::variates;
use crate::math::special::ln_scaled_bessel;
use crate::model::kernel::scalar;

/// Each try succeeds with a chance of at least 0.46.
const TRIES: usize = 100;

/// An angle in radians, with a density proportional to exp(`concentration` · cos(x − `mean`)).
/// A concentration of 0 makes it uniform. As a prior, it makes the parameter
/// [circular](crate::density::Constraint::Circular).
pub fn von_mises<'m>(
    mean: impl Into<Operand<'m>>,
    concentration: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    Distribution::new(VonMises, [mean.into(), concentration.into()])
}

scalar!(LN_SCALED_BESSEL, |x| ln_scaled_bessel(x).0, |_| [ln_scaled_bessel(x).1]);

struct VonMises;

impl Family for VonMises {
    fn name(&self) -> String {
        "von_mises".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![("mean", Domain::Real), ("concentration", Domain::NonNegative)]
    }

    fn support<'m>(&self, _: &[Expr<'m>]) -> Support<'m> {
        Support { set: Set::Angle, ..Support::real() }
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [mean, concentration] = named(args);
        let mean = mean.marked(x, concentration.sqrt());
        // cos d − 1 = −2·sin²(d/2), which keeps its digits under a great concentration.
        -2.0 * concentration * (0.5 * (x - mean)).sin().square()
            - (Expr::apply(&LN_SCALED_BESSEL, &[concentration]) + TAU.ln())
    }

    /// By rejection, from a uniform or from the normal that sin(d/2) ≥ d/π puts above the density.
    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let [mean, concentration] = numbers(args);
        let attempt = |_| {
            let z = if concentration < 1.0 { 0.0 } else { variates::normal(rng) };
            let offset = if concentration < 1.0 {
                TAU * variates::uniform(rng) - PI
            } else {
                z * FRAC_PI_2 / concentration.sqrt()
            };
            let shortfall = 2.0 * concentration * (0.5 * offset).sin().powi(2) - 0.5 * z * z;
            (offset.abs() <= PI && shortfall < variates::exponential(rng)).then_some(offset)
        };
        out[0] = mean + (0..TRIES).find_map(attempt).unwrap_or(f64::NAN);
    }
}
