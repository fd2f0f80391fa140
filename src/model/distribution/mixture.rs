//! Finite mixtures, with the labels summed out.

use std::any::Any;
use std::sync::Arc;

use super::BoundDistribution;
use super::family::*;

use crate::math::variates::pick;
use crate::model::Shape;

/// The name of its first argument.
const WEIGHTS: &str = "weights";

/// A draw from one of `components`, picked with the probabilities `weights`: one vector, or a
/// matrix with a row for each draw. The components may be of different families, but must all be
/// discrete or all continuous.
pub fn mixture<'m>(
    weights: impl Into<Operand<'m>>,
    components: impl IntoIterator<Item = Distribution<'m>>,
) -> Distribution<'m> {
    Distribution::compound(vec![weights.into()], components, Mixture)
}

/// Each component, with the place of its arguments.
struct Mixture(Vec<(Arc<dyn Family>, std::ops::Range<usize>)>);

/// If the family is a mixture, the logarithm of the weighted sum of exp(`term`) over its components.
pub(super) fn blend<'m>(
    family: &dyn Family,
    args: &[Expr<'m>],
    term: &dyn Fn(&dyn Family, &[Expr<'m>]) -> Expr<'m>,
) -> Option<Expr<'m>> {
    Some((family as &dyn Any).downcast_ref::<Mixture>()?.blend(args, term))
}

impl BoundDistribution {
    /// Whether it is a mixture, however it is modified.
    pub(in crate::model) fn is_mixture(&self) -> bool {
        self.family.arguments().iter().any(|&(name, _)| name == WEIGHTS)
    }
}

impl Mixture {
    /// ln Σ weight·exp(`term` of the component).
    fn blend<'m>(
        &self,
        args: &[Expr<'m>],
        term: impl Fn(&dyn Family, &[Expr<'m>]) -> Expr<'m>,
    ) -> Expr<'m> {
        let (weights, count) = (args[0], self.0.len());
        if weights.shape().width() != count {
            let shape = weights.shape();
            return weights.fail(format!(
                "the weights of a mixture of {count} are {shape}: give one for each component"
            ));
        }
        let shares = self.0.iter().enumerate().map(|(k, (family, place))| {
            let weight = match weights.shape() {
                Shape::Matrix(..) => weights.column(k),
                _ => weights.at(k),
            };
            term(&**family, &args[place.clone()]) + weight.ln()
        });
        shares.reduce(Expr::log_add_exp).unwrap_or(weights)
    }

    fn supports<'m>(&self, args: &[Expr<'m>]) -> Vec<Support<'m>> {
        self.0.iter().map(|(family, place)| family.support(&args[place.clone()])).collect()
    }
}

impl Family for Mixture {
    fn name(&self) -> String {
        "mixture".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        let inner = self.0.iter().flat_map(|(family, _)| family.arguments());
        [(WEIGHTS, Domain::Simplex)].into_iter().chain(inner).collect()
    }

    fn support<'m>(&self, args: &[Expr<'m>]) -> Support<'m> {
        let hull = |all: Support<'m>, next: Support<'m>| {
            let ([a, b], [c, d]) = (all.bounds(args[0]), next.bounds(args[0]));
            // An end is closed if a component that may reach furthest is closed there.
            let closed = |k: usize, own: Expr<'m>, other: Expr<'m>| {
                (all.closed[k] && !own.is(1.0)) || (next.closed[k] && !other.is(1.0))
            };
            let closed = [closed(0, a.gt(c), c.gt(a)), closed(1, b.lt(d), d.lt(b))];
            Support { closed, ..Support::new(all.set, a.min(c), b.max(d)) }
        };
        self.supports(args).into_iter().reduce(hull).unwrap_or_else(Support::real)
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let supports = self.supports(args);
        if supports.iter().any(|other| other.set != supports[0].set || other.set == Set::Mixed) {
            return x.fail(
                "the components of a mixture draw different kinds of value: make all discrete or \
                 all continuous, and put `censored` or `zero_inflated` on the whole mixture",
            );
        }
        self.blend(args, |family, args| family.guarded_log_density(x, args))
    }

    fn log_tails<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Option<[Expr<'m>; 2]> {
        Some([0, 1].map(|k| self.blend(args, |family, args| family.guarded_log_tails(x, args)[k])))
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let (family, place) = &self.0[pick(args[0].iter().copied(), rng).unwrap_or(0)];
        family.draw(&args[place.clone()], out, rng);
    }
}
