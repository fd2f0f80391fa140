//! The logistic distribution.

use super::binomial::TRIALS;
use super::family::*;
use super::variates;

/// The logistic distribution, whose distribution function is the logistic function of
/// (x − location) / scale.
pub fn logistic<'m>(
    location: impl Into<Operand<'m>>,
    scale: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    Distribution::new(Logistic, [location.into(), scale.into()])
}

struct Logistic;

impl Family for Logistic {
    fn name(&self) -> String {
        "logistic".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![("location", Domain::Real), ("scale", Domain::Positive)]
    }

    fn support<'m>(&self, _args: &[Expr<'m>]) -> Support<'m> {
        Support::real()
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [location, scale] = named(args);
        // The density is that of one success and one failure at these log odds.
        let one = x.lift(1.0);
        Expr::apply(&TRIALS, &[one, one, (x - location) / scale]) - scale.ln()
    }

    fn log_tails<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Option<[Expr<'m>; 2]> {
        let [location, scale] = named(args);
        let z = (x - location) / scale;
        Some([z.ln_logistic(), (-z).ln_logistic()])
    }

    fn with_predictor<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Vec<Expr<'m>> {
        with_residual(x, args)
    }

    /// Beyond 40 scales, its tails are exponential to the last digit.
    fn rescaled<'m>(
        &self,
        [lower, upper]: [Expr<'m>; 2],
        args: &[Expr<'m>],
    ) -> Option<Rescaled<'m>> {
        let [location, scale] = named(args);
        let nearest = location.max(lower).min(upper);
        let offset = (location - nearest).max(-40.0 * scale).min(40.0 * scale);
        Some(Rescaled::shifted(&Self, [offset, scale], nearest))
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let [location, scale] = numbers(args);
        out[0] = location + scale * (variates::exponential(rng) / variates::exponential(rng)).ln();
    }

    fn moments(&self, args: &[f64]) -> Option<[f64; 2]> {
        let [location, scale] = named(args);
        Some([location, (std::f64::consts::PI * scale).powi(2) / 3.0])
    }

    fn has_unimodal_likelihood(&self) -> bool {
        true
    }
}
