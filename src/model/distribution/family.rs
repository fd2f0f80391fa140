//! What a distribution must say about itself. To add one, implement [`Family`] in a new file.

pub(super) use super::Distribution;
pub(super) use super::domain::Domain;
pub(super) use crate::Generator;
use crate::model::Shape;
pub(super) use crate::model::{Expr, Operand};

/// A distribution apart from the values of its arguments.
///
/// The density is written as an expression. Compilation then works out once whatever depends on
/// data alone or is shared by all elements, and sums the rest in SIMD loops that also apply the
/// derivatives. A formula that deserves one loop for itself is a kernel in the family's file.
pub(in crate::model) trait Family: Send + Sync {
    /// The name of the function that makes it.
    fn name(&self) -> String;

    fn arguments(&self) -> Vec<(&'static str, Domain)>;

    fn support<'m>(&self, args: &[Expr<'m>]) -> Support<'m>;

    /// The log density of each draw in `x`, which lies in the support.
    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m>;

    /// ln P(X ≤ x) and ln P(X > x) for x in the support, if there is a distribution function.
    fn log_tails<'m>(&self, _x: Expr<'m>, _args: &[Expr<'m>]) -> Option<[Expr<'m>; 2]> {
        None
    }

    /// Writes one draw, given arguments that lie in their domains.
    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator);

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

/// The kind of thing that one draw is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::model) enum Set {
    Real,
    Integer,
    /// A real number, of which some values have a probability of their own.
    Mixed,
    Vector(usize),
    Simplex(usize),
    Counts(usize),
    /// The Cholesky factor of a correlation matrix.
    Correlation(usize),
}

impl Set {
    pub fn shape(self) -> Shape {
        match self {
            Self::Real | Self::Integer | Self::Mixed => Shape::Scalar,
            Self::Vector(len) | Self::Simplex(len) | Self::Counts(len) => Shape::Vector(len),
            Self::Correlation(size) => Shape::Matrix(size, size),
        }
    }
}

/// Where the draws lie. The bounds hold for each element.
pub(in crate::model) struct Support<'m> {
    pub set: Set,
    pub lower: Operand<'m>,
    pub upper: Operand<'m>,
    /// Whether the density is finite at the lower bound, and at the upper, so data may lie there.
    pub closed: [bool; 2],
}

impl<'m> Support<'m> {
    pub fn new(set: Set, lower: impl Into<Operand<'m>>, upper: impl Into<Operand<'m>>) -> Self {
        Self { set, lower: lower.into(), upper: upper.into(), closed: [true; 2] }
    }

    pub fn real() -> Self {
        Self::new(Set::Real, f64::NEG_INFINITY, f64::INFINITY)
    }

    pub fn positive(with_zero: bool) -> Self {
        Self { closed: [with_zero, true], ..Self::new(Set::Real, 0.0, f64::INFINITY) }
    }

    pub fn counts_to(most: impl Into<Operand<'m>>) -> Self {
        Self::new(Set::Integer, 0.0, most)
    }

    pub fn bounds(&self, like: Expr<'m>) -> [Expr<'m>; 2] {
        [like.lift(self.lower.clone()), like.lift(self.upper.clone())]
    }

    /// Where x is below the support, and where above. A parameter may have rounded to an open
    /// bound while its logarithm is still exact, so only data count as outside there.
    pub fn excludes(&self, x: Expr<'m>) -> [Expr<'m>; 2] {
        let [lower, upper] = self.bounds(x);
        let [low, high] = self.closed.map(|closed| closed || x.constant().is_none());
        [if low { x.lt(lower) } else { x.le(lower) }, if high { x.gt(upper) } else { x.ge(upper) }]
    }
}

impl dyn Family {
    /// The log density at any x: −∞ outside the support.
    pub fn guarded_log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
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
    pub fn guarded_log_tails<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> [Expr<'m>; 2] {
        let support = self.support(args);
        let [lower, upper] = support.bounds(x);
        let x = if support.set == Set::Integer { x.floor() } else { x };
        let Some([left, right]) = self.log_tails(x, args) else {
            let name = self.name();
            return [x.fail(format!("{name} has no distribution function to truncate or censor by"));
                2];
        };
        let before = if support.set == Set::Real { x.le(lower) } else { x.lt(lower) };
        let (after, never) = (x.ge(upper), f64::NEG_INFINITY);
        [
            before.select(never, after.select(0.0, left)),
            before.select(0.0, after.select(never, right)),
        ]
    }

    /// The greatest value that lies below `x`, as far as probabilities go.
    pub fn just_below<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        if self.support(args).set == Set::Integer { -(-x).floor() - 1.0 } else { x }
    }
}
