//! What a distribution must say about itself. To add one, implement [`Family`] in a new file.

use std::any::Any;

pub(super) use super::Distribution;
pub(super) use super::batch::Batch;
pub(super) use super::domain::Domain;
pub(super) use super::gaps::JointNormal;
pub(super) use super::mass::Rescaled;
pub(super) use crate::Generator;
use crate::model::Shape;
pub(super) use crate::model::{Expr, Operand};

/// A distribution apart from the values of its arguments.
///
/// The density is written as an expression. Compilation then works out once whatever depends on
/// data alone or is shared by all elements, and sums the rest in SIMD loops that also apply the
/// derivatives. Every built-in distribution is one of these, and yours can be truncated,
/// censored and mixed as they can.
///
/// ```
/// use ergodic::model::distribution::{Distribution, Domain, Family, Support};
/// use ergodic::prelude::*;
///
/// struct Rayleigh;
///
/// impl Family for Rayleigh {
///     fn name(&self) -> String {
///         "rayleigh".into()
///     }
///     fn arguments(&self) -> Vec<(&'static str, Domain)> {
///         vec![("scale", Domain::Positive)]
///     }
///     fn support<'m>(&self, _: &[Expr<'m>]) -> Support<'m> {
///         Support::positive(false)
///     }
///     fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
///         x.ln() - 2.0 * args[0].ln() - 0.5 * (x / args[0]).square()
///     }
///     fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut ergodic::Generator) {
///         out[0] = args[0][0] * (2.0 * rng.sample::<f64, _>(ergodic::rand_distr::Exp1)).sqrt();
///     }
/// }
///
/// let wind = Model::build(|m| _ = m.param("speed", Distribution::new(Rayleigh, [2.0.into()])))?;
/// assert!((sample(&wind).seed(1).run()?.eap()["speed"] - 2.507).abs() < 0.15);
/// # Ok::<(), ergodic::Error>(())
/// ```
pub trait Family: Any + Send + Sync {
    /// The name of the function that makes it, for messages.
    fn name(&self) -> String;

    /// The name of each argument, and the values that it may take.
    fn arguments(&self) -> Vec<(&'static str, Domain)>;

    /// Where the draws lie. For a prior, that is the parameter's constraint.
    fn support<'m>(&self, args: &[Expr<'m>]) -> Support<'m>;

    /// The log density of each draw in `x`, which lies in the support, with all constants.
    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m>;

    /// ln P(X ≤ x) and ln P(X > x) for x in the support, if there is a distribution function.
    /// Truncation and censoring need them.
    fn log_tails<'m>(&self, _x: Expr<'m>, _args: &[Expr<'m>]) -> Option<[Expr<'m>; 2]> {
        None
    }

    /// The arguments, with the same values, and the predictor of the data `x` marked in them.
    #[doc(hidden)]
    fn with_predictor<'m>(&self, _x: Expr<'m>, args: &[Expr<'m>]) -> Vec<Expr<'m>> {
        args.to_vec()
    }

    /// The distribution up to a factor, within a range that may be far in a tail.
    #[doc(hidden)]
    fn rescaled<'m>(&self, _range: [Expr<'m>; 2], _args: &[Expr<'m>]) -> Option<Rescaled<'m>> {
        None
    }

    /// For a vector, a normal distribution that gives the elements at these `gaps`, in ascending order, the
    /// same distribution given the others, if there is one.
    #[doc(hidden)]
    fn joint_normal<'m>(&self, _args: &[Expr<'m>], _gaps: &[usize]) -> Option<JointNormal<'m>> {
        None
    }

    /// Writes one draw, given arguments that lie in their domains.
    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator);

    /// [`draw`](Self::draw) for a posterior predictive. It differs only for hidden values that were
    /// summed out of the likelihood, which are then drawn given the data.
    fn draw_given_data(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        self.draw(args, out, rng);
    }

    /// Writes several draws, given arguments that all lie in their domains.
    #[doc(hidden)]
    fn draw_batch(&self, batch: &Batch, out: &mut [f64], rng: &mut Generator) {
        let mut own = batch.args.to_vec();
        for (draw, out) in out.chunks_exact_mut(out.len() / batch.draws).enumerate() {
            batch.select(draw, &mut own);
            if batch.is_given_data {
                self.draw_given_data(&own, out, rng);
            } else {
                self.draw(&own, out, rng);
            }
        }
    }

    /// The mean and the variance of a draw, if they have a closed form. Each argument is one number.
    #[doc(hidden)]
    fn moments(&self, _args: &[f64]) -> Option<[f64; 2]> {
        None
    }

    /// ln P(X = 0) for counts, from which the moments of a hurdle model follow.
    #[doc(hidden)]
    fn log_chance_of_zero(&self, _args: &[f64]) -> Option<f64> {
        None
    }

    /// Whether a draw is a series that [`draw_rest`](Self::draw_rest) can extend.
    fn is_series(&self) -> bool {
        false
    }

    /// Draws the rest of `out`, given its first `known` values.
    fn draw_rest(&self, _args: &[&[f64]], known: usize, out: &mut [f64], _rng: &mut Generator) {
        out[known..].fill(f64::NAN);
    }

    /// Whether observations, however they disagree, leave a linear predictor one mode under the usual link.
    #[doc(hidden)]
    fn has_unimodal_likelihood(&self) -> bool {
        false
    }

    /// Whether the density integrates to 1.
    fn is_proper(&self) -> bool {
        true
    }
}

/// The arguments by name: `let [mean, scale] = named(args)`.
pub(super) fn named<T: Copy, const N: usize>(args: &[T]) -> [T; N] {
    std::array::from_fn(|k| args[k])
}

/// [`named`], for the arguments of a draw that are all single numbers.
pub(super) fn numbers<const N: usize>(args: &[&[f64]]) -> [f64; N] {
    std::array::from_fn(|k| args[k][0])
}

/// [`Family::with_predictor`] for arguments that end with a location and a scale.
pub(super) fn with_residual<'m>(x: Expr<'m>, args: &[Expr<'m>]) -> Vec<Expr<'m>> {
    let mut args = args.to_vec();
    if let [.., location, scale] = &mut args[..] {
        *location = location.marked(x, 1.0 / *scale);
    }
    args
}

/// The [`Family::moments`] of a variable times an independent 0 or 1, which is 1 with this `chance`.
/// The reciprocal of a chance undoes that, and so takes zeros away.
pub(super) fn with_zeros([mean, variance]: [f64; 2], chance: f64) -> [f64; 2] {
    [chance * mean, chance * (variance + (1.0 - chance) * mean * mean)]
}

/// An argument with a number for each draw, as a column that stretches along draws that are vectors.
pub(super) fn along_rows(arg: Expr) -> Expr {
    if arg.shape() == Shape::Scalar { arg } else { arg.reshape((arg.len(), 1)) }
}

/// The kind of thing that one draw is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Set {
    /// A real number.
    Real,
    /// A whole number.
    Integer,
    /// A real number, of which some values have a probability of their own.
    Mixed,
    /// So many real numbers.
    Vector(usize),
    /// So many probabilities that sum to 1.
    Simplex(usize),
    /// So many real numbers that sum to 0.
    SumToZero(usize),
    /// So many whole numbers.
    Counts(usize),
    /// The Cholesky factor of a correlation matrix.
    Correlation(usize),
    /// An angle in radians.
    Angle,
}

impl Set {
    pub(in crate::model) fn shape(self) -> Shape {
        match self {
            Self::Real | Self::Integer | Self::Mixed | Self::Angle => Shape::Scalar,
            Self::Vector(len) | Self::Simplex(len) | Self::SumToZero(len) | Self::Counts(len) => {
                Shape::Vector(len)
            }
            Self::Correlation(size) => Shape::Matrix(size, size),
        }
    }
}

/// Where the draws lie. The bounds hold for each element.
pub struct Support<'m> {
    pub(super) set: Set,
    pub(super) lower: Operand<'m>,
    pub(super) upper: Operand<'m>,
    /// Whether the density is finite at the lower bound, and at the upper, so data may lie there.
    pub(super) closed: [bool; 2],
}

impl<'m> Support<'m> {
    /// Between two bounds, which may be infinite or depend on the arguments.
    pub fn new(set: Set, lower: impl Into<Operand<'m>>, upper: impl Into<Operand<'m>>) -> Self {
        Self { set, lower: lower.into(), upper: upper.into(), closed: [true; 2] }
    }

    /// All real numbers.
    pub fn real() -> Self {
        Self::new(Set::Real, f64::NEG_INFINITY, f64::INFINITY)
    }

    /// The numbers above zero, and zero itself if the density is finite there.
    pub fn positive(with_zero: bool) -> Self {
        Self { closed: [with_zero, true], ..Self::new(Set::Real, 0.0, f64::INFINITY) }
    }

    /// The whole numbers from 0 to `most`.
    pub fn counts_to(most: impl Into<Operand<'m>>) -> Self {
        Self::new(Set::Integer, 0.0, most)
    }

    pub(in crate::model) fn bounds(&self, like: Expr<'m>) -> [Expr<'m>; 2] {
        [like.lift(self.lower.clone()), like.lift(self.upper.clone())]
    }

    /// Where x is below the support, and where above. A parameter may have rounded to an open
    /// bound while its logarithm is still exact, so only data count as outside there.
    pub(super) fn excludes(&self, x: Expr<'m>) -> [Expr<'m>; 2] {
        let [lower, upper] = self.bounds(x);
        let [low, high] = self.closed.map(|closed| closed || x.constant().is_none());
        [if low { x.lt(lower) } else { x.le(lower) }, if high { x.gt(upper) } else { x.ge(upper) }]
    }
}

impl dyn Family {
    /// The log density at any x: −∞ outside the support.
    pub(super) fn guarded_log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let (support, density) = (self.support(args), self.log_density(x, args));
        let [below, above] = support.excludes(x);
        let mut outside = below + above;
        if support.set == Set::Integer && x.constant().is_some() {
            outside += x.floor().lt(x);
        }
        match support.set.shape() {
            Shape::Scalar => outside,
            Shape::Vector(_) => outside.row_sums(),
            Shape::Matrix(..) => outside.sum(),
        }
        .select(f64::NEG_INFINITY, density)
    }

    /// ln P(X ≤ x) and ln P(X > x) at any x.
    pub(super) fn guarded_log_tails<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> [Expr<'m>; 2] {
        let support = self.support(args);
        // Up to the least count there is only that count, as for a hurdle. Constants would be folded
        // before the logarithms could be simplified, and might underflow.
        let varies = args.iter().any(|arg| arg.constant().is_none());
        if varies && support.set == Set::Integer && x.equals(support.bounds(x)[0]).is(1.0) {
            let least = self.log_density(x, args);
            return [least, least.exp().ln_one_minus()];
        }
        self.guard_tails(x, args, x.lift(0.0), &|x| {
            self.log_tails(x, args).unwrap_or_else(|| {
                let name = self.name();
                [x.fail(format!("{name} has no distribution function to truncate or censor by")); 2]
            })
        })
    }

    /// Extends `log_tails` from the support to any x, for a measure with this whole mass.
    pub(super) fn guard_tails<'m>(
        &self,
        x: Expr<'m>,
        args: &[Expr<'m>],
        log_total: Expr<'m>,
        log_tails: &dyn Fn(Expr<'m>) -> [Expr<'m>; 2],
    ) -> [Expr<'m>; 2] {
        let support = self.support(args);
        let [lower, upper] = support.bounds(x);
        let x = if support.set == Set::Integer { x.floor() } else { x };
        let [left, right] = log_tails(x);
        let before = if support.set == Set::Real { x.le(lower) } else { x.lt(lower) };
        let (after, never) = (x.ge(upper), f64::NEG_INFINITY);
        [
            before.select(never, after.select(log_total, left)),
            before.select(log_total, after.select(never, right)),
        ]
    }

    /// The y for which P(X ≤ y) = P(X < `x`): the integer before `x`, or for reals `x` itself.
    pub(super) fn just_below<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        if self.support(args).set == Set::Integer { -(-x).floor() - 1.0 } else { x }
    }
}
