//! The general kernels. Those that serve one distribution are in its file.

use super::{scalar, vectorised};
use crate::math::elementary::{Real, exp_m1, ln_one_minus_exp};
use crate::math::{gamma, incomplete, normal, special, trigonometry};

/// `value`, or NaN if `a` or `b` is: a comparison must not hide that something went wrong.
#[inline(always)]
fn unless_nan<R: Real>(a: R, b: R, value: R) -> R {
    a.if_equal(a, b.if_equal(b, value, b), a)
}

/// `value`, or 0 where x is.
///
/// An infinite slope is taken as 0 so. An argument lies exactly on such a point because data hold it
/// there, and then no parameter moves it; the chain rule would make that ∞ · 0.
#[inline(always)]
pub(in crate::model) fn unless_zero<R: Real>(x: R, value: R) -> R {
    x.if_equal(x.constant(0.0), x.constant(0.0), value)
}

#[inline(always)]
fn truth_values<R: Real>(like: R) -> (R, R) {
    (like.constant(1.0), like.constant(0.0))
}

vectorised!(ADD: Add, |a, b| (a + b, [a.constant(1.0); 2]));
vectorised!(SUBTRACT: Subtract, |a, b| (a - b, [a.constant(1.0), a.constant(-1.0)]));
vectorised!(MULTIPLY: Multiply, |a, b| (a * b, [b, a]));
vectorised!(MULTIPLY_ADD: MultiplyAdd, |a, b, c| (a.times_plus(b, c), [b, a, a.constant(1.0)]));
vectorised!(DIVIDE: Divide, |a, b| (a / b, [b.reciprocal(), -(a / b) * b.reciprocal()]));
vectorised!(PREDICTOR: Predictor, |x, _inverse_scale| (x, [x.constant(1.0), x.constant(0.0)]));
vectorised!(SQUARE: Square, |x| (x * x, [x + x]));
vectorised!(SQUARED_DIFFERENCE: SquaredDifference, |a, b| {
    let gap = a - b;
    (gap * gap, [gap * 2.0, gap * -2.0])
});
vectorised!(SQRT: Sqrt, |x| (x.root(), [unless_zero(x, x.constant(0.5) / x.root())]));
vectorised!(ABS: Abs, |x| {
    let (one, zero) = truth_values(x);
    (x.magnitude(), [x.if_negative(-one, x.if_equal(zero, zero, one))])
});
vectorised!(EXP: Exp, cost 6, |x| {
    let value = x.exp();
    (value, [value])
});
vectorised!(LN: Ln, cost 6, |x| (x.ln(), [unless_zero(x, x.reciprocal())]));
vectorised!(LN_ONE_MINUS: LnOneMinus, cost 6, |x| ((-x).ln_1p(), [unless_zero(x - 1.0, (x - 1.0).reciprocal())]));
vectorised!(LOGISTIC: Logistic, cost 6, |x| {
    let (share, rest, _) = x.logistic_parts();
    (share, [share * rest])
});
vectorised!(LOG_ADD_EXP: LogAddExp, cost 6, |a, b| {
    // Equal infinities have no difference.
    let (share, rest, excess) = a.if_equal(b, a.constant(0.0), a - b).logistic_parts();
    (a.if_less(b, b, a) + excess, [share, rest])
});
vectorised!(
    /// `weight · x`, where a weight of 0 gives 0 even if x is infinite.
    WEIGHTED: Weighted, |weight, x| {
        let zero = x.constant(0.0);
        let slope = x.if_equal(x.constant(f64::NEG_INFINITY), zero, x);
        (weight.if_equal(zero, unless_nan(x, x, zero), weight * x), [slope, weight])
    }
);
vectorised!(LESS: Less, |a, b| {
    let (one, zero) = truth_values(a);
    (unless_nan(a, b, a.if_less(b, one, zero)), [zero; 2])
});
vectorised!(EQUAL: Equal, |a, b| {
    let (one, zero) = truth_values(a);
    (unless_nan(a, b, a.if_equal(b, one, zero)), [zero; 2])
});
vectorised!(SELECT: Select, |test, yes, no| {
    let (one, zero) = truth_values(test);
    let taken = test.if_equal(zero, zero, one);
    (unless_nan(test, test, test.if_equal(zero, no, yes)), [zero, taken, one - taken])
});
vectorised!(MAX: Max, |a, b| {
    let (one, zero) = truth_values(a);
    let second = a.if_less(b, one, zero);
    (unless_nan(a, b, a.if_less(b, b, a)), [one - second, second])
});
vectorised!(MIN: Min, |a, b| {
    let (one, zero) = truth_values(a);
    let second = b.if_less(a, one, zero);
    (unless_nan(a, b, b.if_less(a, b, a)), [one - second, second])
});
vectorised!(
    /// The exponent of a normal density.
    GAUSSIAN: Gaussian, |x, mean, inverse_scale| {
        let z = (x - mean) * inverse_scale;
        let pull = z * inverse_scale;
        (z * z * -0.5, [-pull, pull, z * (mean - x)])
    }
);
vectorised!(
    /// [`GAUSSIAN`] with the mean a·b + c.
    GAUSSIAN_ON_LINE: Other, cost 2, |x, a, b, c, inverse_scale| {
        let gap = x - a.times_plus(b, c);
        let z = gap * inverse_scale;
        let pull = z * inverse_scale;
        (z * z * -0.5, [-pull, pull * b, pull * a, pull, -z * gap])
    }
);

vectorised!(POW: Other, cost 14, |base, exponent| {
    let (one, zero) = truth_values(base);
    let value = base.power(exponent);
    let by_base = unless_zero(exponent, exponent * base.power(exponent - 1.0));
    let by_exponent = unless_zero(base, unless_zero(value, value * base.ln()));
    (value, [base.if_equal(zero, exponent.if_equal(one, one, zero), by_base), by_exponent])
});
vectorised!(EXP_M1: Other, cost 8, |x| {
    let (value, slope) = exp_m1(x);
    (value, [slope])
});
vectorised!(LN_ONE_MINUS_EXP: Other, cost 12, |x| {
    let (value, slope) = ln_one_minus_exp(x);
    (value, [unless_zero(x, slope)])
});
vectorised!(
    /// ln(1 − exp(−eˣ)), which is x itself long before eˣ underflows.
    LN_GUMBEL_CDF: Other, cost 16, |x| {
        let rate = x.exp();
        let (value, slope) = ln_one_minus_exp(-rate);
        let far = x.constant(-40.0);
        (x.if_less(far, x, value), [x.if_less(far, x.constant(1.0), unless_zero(slope, -slope * rate))])
    }
);
vectorised!(TANH: Other, cost 8, |x| {
    let (excess, power) = exp_m1(x.magnitude() * -2.0);
    let inverse = (power + 1.0).reciprocal();
    (x.if_negative(excess, -excess) * inverse, [power * inverse * inverse * 4.0])
});
vectorised!(LN_GAMMA: Other, cost 14, |x| {
    let (value, slope) = x.ln_gamma();
    (value, [slope])
});
vectorised!(LN_RISING: Other, cost 28, |a, n| gamma::ln_rising(a, n));
vectorised!(NORMAL_CDF: Other, cost 10, |x| {
    let (value, slope) = normal::cdf(x);
    (value, [slope])
});
vectorised!(LN_NORMAL_CDF: Other, cost 14, |x| {
    let (value, slope) = normal::ln_cdf(x);
    (value, [slope])
});
vectorised!(LN_GAMMA_LOWER: Other, cost 100, |a, x| incomplete::ln_gamma_lower(a, x));
vectorised!(LN_GAMMA_UPPER: Other, cost 100, |a, x| incomplete::ln_gamma_upper(a, x));
vectorised!(LN_SCALED_GAMMA_UPPER: Other, cost 100, |a, x| incomplete::ln_scaled_gamma_upper(a, x));
vectorised!(LN_BETA_CDF: Other, cost 150, |a, b, odds| incomplete::ln_beta_cdf(a, b, odds));
vectorised!(SIN: Other, cost 8, |x| trigonometry::sine(x));
vectorised!(COS: Other, cost 8, |x| {
    let (sin, [cos]) = trigonometry::sine(x);
    (cos, [-sin])
});

scalar!(TAN, |x| x.tan(), |value| [1.0 + value * value]);
scalar!(ASIN, |x| x.asin(), |_| [special::asin_slope(x)]);
scalar!(ACOS, |x| x.acos(), |_| [-special::asin_slope(x)]);
scalar!(ATAN2, |y, x| y.atan2(x), |_| match x.hypot(y) {
    0.0 | f64::INFINITY => [0.0; 2],
    radius => [x / radius / radius, -y / radius / radius],
});
scalar!(SINH, |x| x.sinh(), |_| [x.cosh()]);
scalar!(COSH, |x| x.cosh(), |_| [x.sinh()]);
scalar!(FLOOR, |x| x.floor(), |_| [0.0]);
