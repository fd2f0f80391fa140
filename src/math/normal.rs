//! The standard normal distribution function Φ and its logarithm, on one number or on a SIMD vector.
//!
//! All come from Mills' ratio M(t) = Φ(−t) / φ(t), which neither underflows nor cancels.

use super::elementary::{Real, exp_m1, polynomial};
use super::special::LN_SQRT_TAU;

const PIVOT: f64 = 5.0;

/// (t + 5) M(t) in powers of (t − 5) / (t + 5), to within 5e-17 for all t ≥ 0. It interpolates at the 24 Chebyshev points.
const MILLS: [f64; 24] = [
    1.9280810471531575,
    -1.66786659518896,
    1.2415470615738775,
    -0.7859110755465564,
    0.4136447157321585,
    -0.17325473408686237,
    0.05212550242204108,
    -0.007503282824110726,
    -0.001999962068763271,
    0.0013658591836822514,
    -0.00014883252059344195,
    -0.00012473575030704642,
    4.1812674011026156e-05,
    9.975019887056722e-06,
    -6.940506858753588e-06,
    -8.364769829555506e-07,
    1.0865133209531299e-06,
    9.714014063729512e-08,
    -1.6895078588786814e-07,
    -1.7716963082651302e-08,
    2.3233082810126316e-08,
    3.314020668482012e-09,
    -1.9658975117262993e-09,
    -3.5573872689803867e-10,
];

/// From here on 1/M(t) − t would lose digits, and its asymptotic series in 1/t² has them all.
const FAR_TAIL: f64 = 30.0;
const FAR_EXCESS: [f64; 8] = [1.0, -2.0, 10.0, -74.0, 706.0, -8162.0, 110_410.0, -1_708_394.0];

#[inline(always)]
fn mills_ratio<R: Real>(t: R) -> R {
    let inverse = (t + PIVOT).reciprocal();
    polynomial(inverse * (-2.0 * PIVOT) + 1.0, &MILLS) * inverse
}

#[inline(always)]
fn density<R: Real>(x: R) -> R {
    (x * x * -0.5 - LN_SQRT_TAU).exp()
}

/// Φ(x) and its derivative.
#[inline(always)]
pub fn cdf<R: Real>(x: R) -> (R, R) {
    let density = density(x);
    let tail = density * mills_ratio(x.magnitude());
    (x.if_negative(tail, -tail + 1.0), density)
}

/// Below 0, ln Φ(x) + x²/2, and else ln Φ(x). With it comes the derivative of ln Φ(x).
#[inline(always)]
fn ln_cdf_without_square<R: Real>(x: R) -> (R, R) {
    let ratio = mills_ratio(x.magnitude());
    let density = density(x);
    let tail = density * ratio;
    let rest = -tail + 1.0;
    let lost = (-rest + 1.0) - tail;
    let inner = x.if_negative(ratio, rest);
    let inverse = inner.reciprocal();
    let value = inner.ln() + x.if_negative(x.constant(-LN_SQRT_TAU), lost * inverse);
    (value, x.if_negative(inverse, density * inverse))
}

/// ln Φ(x) and its derivative, accurate however far into either tail.
#[inline(always)]
pub fn ln_cdf<R: Real>(x: R) -> (R, R) {
    let (value, slope) = ln_cdf_without_square(x);
    (x.if_negative(value - x * x * 0.5, value), slope)
}

/// ln Φ(z + `offset`) + z²/2 and its two derivatives, without the cancellation that a large z brings.
#[inline(always)]
pub fn ln_scaled_cdf<R: Real>(z: R, offset: R) -> (R, [R; 2]) {
    let x = z + offset;
    let (value, slope) = ln_cdf_without_square(x);
    let inverse = x.reciprocal();
    let far_excess = -inverse * polynomial(inverse * inverse, &FAR_EXCESS);
    let by_z = x.if_less(x.constant(-FAR_TAIL), far_excess - offset, slope + z);
    (value + x.if_negative(-offset * (z + offset * 0.5), z * z * 0.5), [by_z, slope])
}

/// Where a range's width times (1 + its distance from the mean) is less than this, a difference of
/// tails would keep fewer digits than four terms of a series do.
const NARROW: f64 = 2e-3;

/// ln(Φ(`upper` − `mean`) − Φ(`lower` − `mean`)) and its three derivatives, however narrow the range
/// is or far in a tail. One end may be infinite.
#[inline(always)]
pub fn ln_between<R: Real>(mean: R, lower: R, upper: R) -> (R, [R; 3]) {
    let one = mean.constant(1.0);
    let width = upper - lower;
    // The range is mirrored if need be, so that `far` is its lower end and the further from the mean.
    let balance = (lower - mean) + (upper - mean);
    let near = balance.if_negative(upper - mean, mean - lower);
    let far = balance.if_negative(lower - mean, mean - upper);
    // φ(far) / φ(near), and that less 1.
    let (decay_less_one, decay) = exp_m1(width * balance.magnitude() * -0.5);
    let near_tail = mills_ratio(near.magnitude());
    let far_tail = decay * mills_ratio(-far);

    // The mass over φ(near), if the range is narrow or is below the mean.
    let square = near * near;
    let series = (square - 3.0) * near * width * (1.0 / 24.0) + (square - 1.0) * (1.0 / 6.0);
    let series = ((series * width + near * 0.5) * width + 1.0) * width;
    let extent = width * (near.magnitude() + 1.0);
    let narrow = mean.constant(NARROW);
    let scaled = extent.if_less(narrow, series, near_tail - far_tail);
    // Otherwise the mass is 1 less both tails.
    let height = density(near);
    let tails = height * (near_tail + far_tail);
    let rest = -tails + 1.0;
    let lost = (-rest + 1.0) - tails;

    // It is negative where `scaled` applies.
    let form = extent.if_less(narrow, -one, near);
    let inner = form.if_negative(scaled, rest);
    let inverse = inner.reciprocal();
    let value = inner.ln() + form.if_negative(square * -0.5 - LN_SQRT_TAU, lost * inverse);
    let by_near = form.if_negative(inverse, height * inverse);
    let by_far = by_near * decay;
    let by_mean = by_near * balance.if_negative(decay_less_one, -decay_less_one);
    let by_lower = -balance.if_negative(by_far, by_near);
    (value, [by_mean, by_lower, balance.if_negative(by_near, by_far)])
}

#[cfg(test)]
mod tests {
    use std::f64::consts::SQRT_2;

    use approx::assert_relative_eq;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn they_match_the_error_function(x in -37.0..37.0_f64) {
            let [below, above] = [-x, x].map(|x| 0.5 * libm::erfc(x / SQRT_2));
            let logarithm = if x < 0.0 { below.ln() } else { (-above).ln_1p() };
            // Both sides round x², which the exponential magnifies.
            let error = 4.0 * f64::EPSILON * (2.0 + x * x);
            assert_relative_eq!(cdf(x).0, below, epsilon = 0.0, max_relative = error);
            assert_relative_eq!(ln_cdf(x).0, logarithm, epsilon = 0.0, max_relative = error);
            assert_relative_eq!(ln_cdf(x).1, density(x) / below, epsilon = 0.0, max_relative = error);
            let (scaled, [by_z, _]) = ln_scaled_cdf(x - 0.5, 0.5);
            assert_relative_eq!(scaled, logarithm + 0.5 * (x - 0.5).powi(2), epsilon = error, max_relative = error);
            assert_relative_eq!(by_z, density(x) / below + x - 0.5, epsilon = 40.0 * error);
        }

        #[test]
        fn the_mass_of_a_range_matches_its_integral(
            side in -1.0..1.0_f64, distance in -8.0..6.0_f64, narrowness in -1.0..30.0_f64,
        ) {
            let mean = distance.exp().copysign(side);
            let half = (-narrowness).exp() / (1.0 + mean.abs());
            // Simpson's rule, on the density over its value at 0.
            let height = |x: f64| (x * (mean - 0.5 * x)).exp();
            let (mut mass, mut moment) = (0.0, 0.0);
            for k in 0..=4000 {
                let x = half * (f64::from(k) / 2000.0 - 1.0);
                let weight = if k % 4000 == 0 { 1.0 } else { f64::from(2 + 2 * (k % 2)) };
                mass += weight * height(x) * half / 6000.0;
                moment += weight * height(x) * half / 6000.0 * (x - mean);
            }
            let (value, slopes) = ln_between(mean, -half, half);
            let expected = mass.ln() - 0.5 * mean * mean - LN_SQRT_TAU;
            assert_relative_eq!(value, expected, epsilon = 2e-12, max_relative = 1e-14);
            let expected = [moment, -height(-half), height(half)].map(|x| x / mass);
            assert_relative_eq!(slopes[..], expected[..], epsilon = 1e-13, max_relative = 1e-10);
        }

        #[test]
        fn a_range_with_one_end_is_a_tail(mean in -60.0..60.0_f64) {
            let (tail, slope) = ln_cdf(-mean);
            let (value, slopes) = ln_between(mean, f64::NEG_INFINITY, 0.0);
            assert_relative_eq!(value, tail, epsilon = 0.0, max_relative = 1e-14);
            assert_relative_eq!(slopes[..], [-slope, 0.0, slope][..], max_relative = 1e-14);
            assert_eq!(ln_between(-mean, 0.0, f64::INFINITY), (value, [-slopes[0], -slopes[2], 0.0]));
        }
    }

    #[test]
    fn they_are_right_at_infinity() {
        let ends = [f64::NEG_INFINITY, f64::INFINITY];
        assert_eq!(ends.map(cdf), [(0.0, 0.0), (1.0, 0.0)]);
        assert_eq!(ends.map(ln_cdf), [(f64::NEG_INFINITY, f64::INFINITY), (0.0, 0.0)]);
    }
}
