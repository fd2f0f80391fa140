//! The probability of a range, however narrow it is or however far in a tail.

use std::f64::consts::LN_10;

use super::family::*;
use super::mixture;
use crate::math::elementary::ln_one_minus_exp;
use crate::model::kernel::vectorised;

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
    pub fn whole(family: &'a dyn Family, args: &'a [Expr<'m>]) -> Self {
        Self { family, args, rescaled: None }
    }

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
            Measure::whole(family, args).log_between(after, upper)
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

vectorised!(
    /// The logarithm of a density's mean over a range, from those at the [`NODES`]. It is NaN unless
    /// the density is flat there.
    LN_MEAN_HEIGHT: Other, cost 16, |left, middle, right| {
        let (zero, flat) = (middle.constant(0.0), middle.constant(FLAT));
        let (before, after) = (left - middle, right - middle);
        // It is 0 where the density is flat, and infinite elsewhere.
        let infinity = middle.constant(f64::INFINITY);
        let fault = before.magnitude().if_less(flat, after.magnitude().if_less(flat, zero, infinity), infinity);
        let nan = middle.constant(f64::NAN);
        if !fault.any_less(flat) {
            return (nan, [zero; 3]);
        }
        let mut shares = [before.exp() * WEIGHTS[0], middle.constant(WEIGHTS[1]), after.exp() * WEIGHTS[2]];
        let sum = shares[0] + shares[1] + shares[2];
        for share in &mut shares {
            *share = fault.if_equal(zero, *share / sum, zero);
        }
        (fault.if_equal(zero, middle + sum.ln(), nan), shares)
    }
);

vectorised!(
    /// It chooses between two forms of one smooth function. Warm-up would take `lt` for a step.
    IS_BELOW: Other, |a, b| (a.if_less(b, a.constant(1.0), a.constant(0.0)), [a.constant(0.0); 2])
);

vectorised!(
    /// The logarithm of the difference of two tails. Where that would keep too few digits, it is the
    /// `integral` of the density instead.
    LN_DIFFERENCE: Other, cost 12, |greater, lesser, integral| {
        let (zero, one) = (greater.constant(0.0), greater.constant(1.0));
        let never = greater.constant(f64::NEG_INFINITY);
        let gap = lesser.if_equal(never, never, lesser - greater);
        // Rounding may have put the lesser tail above the greater.
        let gap = zero.if_less(gap, zero, gap);
        let (ln_share, slope) = ln_one_minus_exp(gap);
        let value = gap.if_equal(zero, never, greater + ln_share);
        let by_greater = gap.if_equal(zero, zero, one - slope);
        let by_lesser = gap.if_equal(zero, zero, slope);
        let has_integral = integral.if_equal(integral, one, zero);
        let is_narrow = ln_share.if_less(greater.constant(LN_NARROW), has_integral, zero);
        let slopes = [is_narrow.if_equal(zero, by_greater, zero), is_narrow.if_equal(zero, by_lesser, zero), is_narrow];
        (is_narrow.if_equal(zero, value, integral), slopes)
    }
);
