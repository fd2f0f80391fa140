//! The distribution function of the standard skew normal, accurate in both tails.
//!
//! It is Φ(z) − 2 T(z, shape) with Owen's T function, but that difference cancels in the short tail.
//! So everything is built on that tail itself. For h ≥ 0 and a ≥ 0,
//!
//! P(Z ≤ −h) = (1/π) ∫ exp(−h² (1 + t²) / 2) / (1 + t²) dt, over t from a to ∞.

use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, LN_2, PI};

use super::normal;
use super::special::{LN_SQRT_TAU, normal_cdf};

/// Gauss and Legendre's rule of 24 points on the range from −½ to ½: the positive nodes, with their weights.
const RULE: [(f64, f64); 12] = [
    (0.032028446431302815, 0.06396909767337608),
    (0.09555943373680816, 0.06291872817341415),
    (0.1575213398480817, 0.060835236463901696),
    (0.21689675381302256, 0.0577528340268628),
    (0.2727107356944198, 0.05372213505798282),
    (0.3240468259684878, 0.04880932605205694),
    (0.3700620957892772, 0.04309508076597664),
    (0.4100009929869515, 0.03667324070554015),
    (0.44320776350220054, 0.02964929245771839),
    (0.4691372760013664, 0.022138719408709904),
    (0.48736427798565474, 0.014265694314466832),
    (0.49759360999851066, 0.0061706148999936),
];
/// An integrand is followed until its logarithm has fallen by this much.
const FALL: f64 = 37.0;
/// From this distance of its poles on, the rule integrates the short tail directly.
const FAR: f64 = 2.0;

/// The integral from 0 to `end`.
fn integral(end: f64, height: impl Fn(f64) -> f64) -> f64 {
    let pair = |&(node, weight): &(f64, f64)| {
        weight * (height(end * (0.5 - node)) + height(end * (0.5 + node)))
    };
    end * RULE.iter().map(pair).sum::<f64>()
}

/// 2 T(h, a), for a from 0 to 1 and h up to [`FAR`].
fn twice_owen(h: f64, a: f64) -> f64 {
    FRAC_1_PI * integral(a, |t| (-0.5 * h * h * (1.0 + t * t)).exp() / (1.0 + t * t))
}

/// P(|N| ≤ h) for a standard normal variable.
fn central(h: f64) -> f64 {
    libm::erf(h * FRAC_1_SQRT_2)
}

/// ln P(Z ≤ −h) under the shape a, where neither is negative.
fn ln_short_tail(h: f64, a: f64) -> f64 {
    let b = a * h;
    let square = h * h + b * b;
    if square == f64::INFINITY {
        f64::NEG_INFINITY
    } else if square >= FAR * FAR {
        // In the variable v = h (t − a).
        let end = 2.0 * FALL / ((b * b + 2.0 * FALL).sqrt() + b);
        let height = |v: f64| (-v * (b + 0.5 * v)).exp() / (1.0 + v * (2.0 * b + v) / square);
        (FRAC_1_PI * h * integral(end, height)).ln() - square.ln() - 0.5 * square
    } else if a <= 1.0 {
        (normal_cdf(-h) - twice_owen(h, a)).ln()
    } else {
        (twice_owen(b, a.recip()) - normal_cdf(-b) * central(h)).ln()
    }
}

/// ln P(Z ≤ z).
pub fn ln_cdf(z: f64, shape: f64) -> f64 {
    if z.is_infinite() {
        return z.min(0.0);
    }
    let short = ln_short_tail(z.abs(), shape.abs());
    // The densities of two opposite shapes add up to 2 φ(z).
    match (z <= 0.0, shape >= 0.0) {
        (true, true) => short,
        (false, false) => (-short.exp()).ln_1p(),
        (true, false) if z < -1.0 => {
            let both = LN_2 + normal::ln_cdf(z).0;
            // Rounding of two huge logarithms must not lift the short tail above the long one.
            both + (-(short - both).exp().min(0.5)).ln_1p()
        }
        (true, false) => (-central(-z) - short.exp()).ln_1p(),
        (false, true) if z < 1.0 => (central(z) + short.exp()).ln(),
        (false, true) => (short.exp() - 2.0 * normal_cdf(-z)).ln_1p(),
    }
}

/// The derivatives of [`ln_cdf`], which has this `value`.
pub fn ln_cdf_slopes(z: f64, shape: f64, value: f64) -> [f64; 2] {
    if z.is_infinite() {
        return [0.0; 2];
    }
    let (exponent, tilt) = (-0.5 * z * z - value, shape * z);
    [
        (exponent + normal::ln_cdf(tilt).0 + LN_2 - LN_SQRT_TAU).exp(),
        -(exponent - 0.5 * tilt * tilt).exp() / (PI * (1.0 + shape * shape)),
    ]
}
