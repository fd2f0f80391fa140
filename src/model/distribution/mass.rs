//! The probability of a range, however narrow it is or however far in a tail.

use std::f64::consts::LN_10;

use super::family::*;
use super::mixture;
use crate::math::special::ln_one_minus_exp;
use crate::model::kernel::scalar;

/// A difference of two tails that is under 1e-5 of the greater has lost too many digits.
const LN_NARROW: f64 = -5.0 * LN_10;
/// Three points integrate a density to ten digits if its logarithm varies by less than this.
const FLAT: f64 = 0.1;
/// The nodes and weights of Gauss and Legendre, on the range from 0 to 1.
const NODES: [f64; 3] = [0.112_701_665_379_258_3, 0.5, 0.887_298_334_620_741_7];
const WEIGHTS: [f64; 3] = [5.0 / 18.0, 8.0 / 18.0, 5.0 / 18.0];

type Function<'m, T> = Box<dyn Fn(Expr<'m>) -> T + 'm>;

/// A measure that is proportional to a distribution within some range, and is not tiny there.
///
/// Far in a tail, the log density and the log probability of the range are both huge, and their
/// difference would be rounding error. Here the part that they share is left out of both.
pub struct Rescaled<'m> {
    pub(super) log_density: Function<'m, Expr<'m>>,
    pub(super) log_tails: Function<'m, [Expr<'m>; 2]>,
    /// The logarithm of its whole mass.
    pub(super) log_total: Expr<'m>,
}

impl<'m> Rescaled<'m> {
    /// The distribution of `origin` plus a draw from this family.
    pub(super) fn shifted<const N: usize>(
        family: &'static dyn Family,
        args: [Expr<'m>; N],
        origin: Expr<'m>,
    ) -> Self {
        Self {
            log_density: Box::new(move |x| family.log_density(x - origin, &args)),
            log_tails: Box::new(move |x| family.guarded_log_tails(x - origin, &args)),
            log_total: origin.lift(0.0),
        }
    }
}

/// Where a range of positive numbers starts, unless that is known to be 0.
pub(super) fn above_zero(lower: Expr) -> Option<Expr> {
    Some(lower.max(0.0)).filter(|start| !start.is(0.0))
}

/// A distribution with its arguments, up to a constant factor.
pub(super) struct Measure<'a, 'm> {
    family: &'a dyn Family,
    args: &'a [Expr<'m>],
    rescaled: Option<Rescaled<'m>>,
}

impl<'a, 'm> Measure<'a, 'm> {
    /// One that holds only within `range`.
    pub fn within(family: &'a dyn Family, args: &'a [Expr<'m>], range: [Expr<'m>; 2]) -> Self {
        Self { family, args, rescaled: family.rescaled(range, args) }
    }

    pub fn log_density(&self, x: Expr<'m>) -> Expr<'m> {
        match &self.rescaled {
            Some(rescaled) => (rescaled.log_density)(x),
            None => self.family.log_density(x, self.args),
        }
    }

    fn log_tails(&self, x: Expr<'m>) -> [Expr<'m>; 2] {
        match &self.rescaled {
            Some(own) => self.family.guard_tails(x, self.args, own.log_total, &own.log_tails),
            None => self.family.guarded_log_tails(x, self.args),
        }
    }

    /// The logarithm of the mass from `lower` to `upper`, both included.
    pub fn log_mass(&self, lower: Expr<'m>, upper: Expr<'m>) -> Expr<'m> {
        self.log_between(self.family.just_below(lower, self.args), upper)
    }

    /// The logarithm of the mass above `after`, up to and including `upper`.
    pub fn log_between(&self, after: Expr<'m>, upper: Expr<'m>) -> Expr<'m> {
        // Between the modes of a mixture, neither of its tails is small.
        let of_component = |family: &dyn Family, args: &[Expr<'m>]| {
            Measure { family, args, rescaled: None }.log_between(after, upper)
        };
        if let Some(blend) = mixture::blend(self.family, self.args, &of_component) {
            return blend;
        }
        let [before, from] = self.log_tails(after);
        let [until, beyond] = self.log_tails(upper);
        if beyond.is(f64::NEG_INFINITY) {
            return from;
        } else if before.is(f64::NEG_INFINITY) {
            return until;
        }
        let mut integral = after.tracer.number(f64::NAN);
        if self.family.support(self.args).set == Set::Real {
            let width = upper - after;
            let heights = NODES.map(|node| self.log_density(after + node * width));
            integral = Expr::apply(&LN_MEAN_HEIGHT, &heights) + width.ln();
        }
        // The smaller pair of tails keeps more digits.
        let is_low = before.with(&IS_BELOW, from);
        let [greater, lesser] = [is_low.select(until, from), is_low.select(before, beyond)];
        Expr::apply(&LN_DIFFERENCE, &[greater, lesser, integral])
    }
}

scalar!(LN_MEAN_HEIGHT, |a, b, c| ln_mean_height([a, b, c]).0, |_| ln_mean_height([a, b, c]).1);

/// The logarithm of a density's mean over a range, from those at the [`NODES`], with its slopes. It
/// is NaN unless the density is flat there.
fn ln_mean_height(heights: [f64; 3]) -> (f64, [f64; 3]) {
    let middle = heights[1];
    if !heights.iter().all(|height| (height - middle).abs() < FLAT) {
        return (f64::NAN, [0.0; 3]);
    }
    let terms: [f64; 3] = std::array::from_fn(|k| WEIGHTS[k] * (heights[k] - middle).exp());
    let sum: f64 = terms.iter().sum();
    (middle + sum.ln(), terms.map(|term| term / sum))
}

scalar!(
    /// It chooses between two forms of one smooth function. Warm-up would take `lt` for a step.
    IS_BELOW,
    |a, b| f64::from(a < b),
    |_| [0.0; 2]
);

scalar!(LN_DIFFERENCE, |a, b, integral| ln_difference(a, b, integral).0, |_| ln_difference(
    a, b, integral
)
.1);

/// The logarithm of the difference of two tails, with its slopes. Where that would keep too few
/// digits, it is the `integral` of the density instead.
fn ln_difference(greater: f64, lesser: f64, integral: f64) -> (f64, [f64; 3]) {
    if lesser == f64::NEG_INFINITY {
        return (greater, [1.0, 0.0, 0.0]);
    }
    let gap = lesser - greater;
    let ln_share = if gap >= 0.0 { f64::NEG_INFINITY } else { ln_one_minus_exp(gap) };
    if ln_share < LN_NARROW && !integral.is_nan() {
        (integral, [0.0, 0.0, 1.0])
    } else if gap >= 0.0 {
        (ln_share, [0.0; 3])
    } else {
        (greater + ln_share, [(-ln_share).exp(), -(gap - ln_share).exp(), 0.0])
    }
}
