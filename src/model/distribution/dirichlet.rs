//! The Dirichlet distribution.

use super::family::*;
use super::variates;
use crate::math::vector::largest;

/// A vector of positive shares that sum to 1, with density proportional to Π xₖ^(concentrationₖ − 1).
pub fn dirichlet<'m>(concentrations: impl Into<Operand<'m>>) -> Distribution<'m> {
    Distribution::new(Dirichlet, [concentrations.into()])
}

struct Dirichlet;

impl Family for Dirichlet {
    fn name(&self) -> String {
        "dirichlet".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![("concentrations", Domain::PositiveVector)]
    }

    fn support<'m>(&self, args: &[Expr<'m>]) -> Support<'m> {
        let [concentrations] = named(args);
        let set = Set::Simplex(concentrations.shape().width());
        Support { closed: [concentrations.is(1.0), true], ..Support::new(set, 0.0, 1.0) }
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [concentrations] = named(args);
        let constant = concentrations.row_sums().lgamma() - concentrations.lgamma().row_sums();
        constant + (concentrations - 1.0).weighting(x.ln()).row_sums()
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let factor = variates::rescaling(largest(args[0]));
        for (out, &concentration) in out.iter_mut().zip(args[0]) {
            *out = variates::ln_gamma(concentration * factor, rng);
        }
        let largest = largest(out);
        out.iter_mut().for_each(|x| *x = (*x - largest).exp());
        let total: f64 = out.iter().sum();
        out.iter_mut().for_each(|x| *x = variates::positive(*x / total));
    }

    fn has_unimodal_likelihood(&self) -> bool {
        true
    }
}
