//! Integrals over a box.

use std::ops::Range;

use num_traits::AsPrimitive;
use rand::distr::Open01;
use rand::{Rng, RngExt};

use super::average::{Average, scaled};
use super::{MOST_POINTS, evaluate};
use crate::control;
use crate::error::{Error, Result, require_count};
use crate::stats::Estimate;

/// With fewer scrambles than this, the standard error is itself too uncertain.
const FEWEST_SCRAMBLES: usize = 32;
/// The length of `sobol_burley`'s sequence, which only its debug build checks.
const LONGEST_SCRAMBLE: usize = 1 << 16;

/// The middle of an axis moves by up to a quarter of this many cells.
const BEND: f64 = 8.0;

/// The integral over a box, from independent uniform points. The error falls as 1/√`points`.
///
/// `bounds` has one finite range for each dimension. The integrand is never called on the box's
/// faces, and it is an error for it not to be finite inside. `points` is from 2 to 2³² − 1.
///
/// ```
/// # use ergodic::rand::SeedableRng;
/// # let mut rng = ergodic::Generator::seed_from_u64(1);
/// let inside = |x: &[f64]| u8::from(x[0].hypot(x[1]) < 1.0);
/// let disc = ergodic::integrate::plain(&[-1.0..1.0, -1.0..1.0], inside, 10_000, &mut rng)?;
/// assert!((disc.value - std::f64::consts::PI).abs() < 4.0 * disc.standard_error);
/// # Ok::<(), ergodic::Error>(())
/// ```
pub fn plain<V: AsPrimitive<f64>>(
    bounds: &[Range<f64>],
    mut integrand: impl FnMut(&[f64]) -> V,
    points: usize,
    rng: &mut (impl Rng + ?Sized),
) -> Result<Estimate> {
    control::long_call(|| {
        require_count("points", points, 2, MOST_POINTS)?;
        let mut region = Region::new(bounds)?;
        let mut average = Average::default();
        for _ in 0..points {
            average.add(evaluate(&mut integrand, region.point(|_| rng.sample(Open01)))?);
        }
        scaled(average.checked_by(&average), region.volume)
    })
}

/// As [`plain`], with each point paired with its mirror image through the box's centre.
///
/// Pairing cancels the integrand's linear part, which helps a monotone one. For one that is
/// symmetric about the centre it wastes half the points. The standard error is that of the pairs'
/// means. `points` is at least 4 and is rounded down to an even number.
///
/// ```
/// # use ergodic::rand::SeedableRng;
/// # let mut rng = ergodic::Generator::seed_from_u64(1);
/// let area = ergodic::integrate::antithetic(&[0.0..1.0], |x| x[0].exp(), 10_000, &mut rng)?;
/// assert!((area.value - f64::exp_m1(1.0)).abs() < 4.0 * area.standard_error);
/// # Ok::<(), ergodic::Error>(())
/// ```
pub fn antithetic<V: AsPrimitive<f64>>(
    bounds: &[Range<f64>],
    mut integrand: impl FnMut(&[f64]) -> V,
    points: usize,
    rng: &mut (impl Rng + ?Sized),
) -> Result<Estimate> {
    control::long_call(|| {
        require_count("points", points, 4, MOST_POINTS)?;
        let mut region = Region::new(bounds)?;
        let mut fractions = vec![0.0; bounds.len()];
        let (mut pairs, mut values) = (Average::default(), Average::default());
        for _ in 0..points / 2 {
            fractions.fill_with(|| rng.sample(Open01));
            let first = evaluate(&mut integrand, region.point(|axis| fractions[axis]))?;
            let mirrored = evaluate(&mut integrand, region.point(|axis| 1.0 - fractions[axis]))?;
            pairs.add(first.midpoint(mirrored));
            [first, mirrored].into_iter().for_each(|value| values.add(value));
        }
        scaled(pairs.checked_by(&values), region.volume)
    })
}

/// As [`plain`], from Owen-scrambled Sobol points, in up to 256 dimensions.
///
/// These fill the box evenly, so a smooth integrand's error falls much faster than 1/√`points`.
/// The standard error is that of at least 32 independent scrambles. Each holds a power of two of
/// points, 65,536 at most, so up to 3% of `points` go unused; it must be at least 32.
///
/// ```
/// # use ergodic::rand::SeedableRng;
/// # let mut rng = ergodic::Generator::seed_from_u64(1);
/// let product = |x: &[f64]| x[0] * x[1];
/// let volume = ergodic::integrate::sobol(&[0.0..1.0, 0.0..2.0], product, 10_000, &mut rng)?;
/// assert!((volume.value - 1.0).abs() < 4.0 * volume.standard_error);
/// # Ok::<(), ergodic::Error>(())
/// ```
pub fn sobol<V: AsPrimitive<f64>>(
    bounds: &[Range<f64>],
    mut integrand: impl FnMut(&[f64]) -> V,
    points: usize,
    rng: &mut (impl Rng + ?Sized),
) -> Result<Estimate> {
    control::long_call(|| {
        require_count("points", points, FEWEST_SCRAMBLES, MOST_POINTS)?;
        if bounds.len() > sobol_burley::NUM_DIMENSIONS as usize {
            let remedy = "Sobol points have at most 256; use `plain` or `antithetic`";
            return Err(Error::invalid("the number of dimensions", bounds.len(), remedy));
        }
        let mut region = Region::new(bounds)?;
        let length = 1u32 << (points / FEWEST_SCRAMBLES).min(LONGEST_SCRAMBLE).ilog2();
        let mut shifts = vec![0; bounds.len()];
        let (mut scrambles, mut values, mut bends) =
            (Average::default(), Average::default(), vec![0.0; bounds.len()]);
        let most_bend = (BEND / f64::from(length)).min(0.25 / bounds.len() as f64);
        for _ in 0..points / length as usize {
            // The sequence is `f32`, and its scramble is a hash of one 32-bit seed. So it only chooses
            // which of `length` cells a coordinate falls in: a random digital shift of the cell and a
            // random place within it make each point exactly uniform, and keep the points even.
            let seed = rng.next_u32();
            shifts.fill_with(|| rng.random_range(0..length));
            // A step just beside the edge of a cell would be missed by every scramble alike. So each bends
            // the axes a little, and weights its points by the stretch.
            bends.fill_with(|| most_bend * rng.random_range(-1.0..1.0));
            let (mut mean, mut weights) = (0.0, 0.0);
            for index in 0..length {
                let (mut four, mut weight) = ([0.0; 4], 1.0);
                let point = region.point(|axis| {
                    if axis % 4 == 0 {
                        four = sobol_burley::sample_4d(index, axis as u32 / 4, seed);
                    }
                    let cell = (four[axis % 4] * length as f32) as u32 ^ shifts[axis];
                    let even = (f64::from(cell) + rng.sample::<f64, _>(Open01)) / f64::from(length);
                    weight *= 1.0 + bends[axis] * (1.0 - 2.0 * even);
                    even + bends[axis] * even * (1.0 - even)
                });
                let value = evaluate(&mut integrand, point)?;
                values.add(value);
                weights += weight;
                mean += (value - mean) * (weight / weights);
            }
            scrambles.add(mean);
        }
        let mut estimate = scrambles.checked_by(&values);
        // At a singularity the error comes from one point of each scramble, and is too skewed for so few to show.
        if values.concentration() > 0.0 {
            estimate.standard_error *=
                1.0 + FEWEST_SCRAMBLES as f64 * values.concentration() + 3.0 * scrambles.skewness();
        }
        scaled(estimate, region.volume)
    })
}

/// A checked box, with room for one point.
struct Region<'a> {
    sides: &'a [Range<f64>],
    volume: f64,
    point: Vec<f64>,
}

impl<'a> Region<'a> {
    fn new(bounds: &'a [Range<f64>]) -> Result<Self> {
        if bounds.is_empty() {
            return Err(Error::invalid("bounds", "empty", "give one range for each dimension"));
        }
        let has_inside = |side: &Range<f64>| {
            (side.end - side.start).is_finite() && side.start.next_up() < side.end
        };
        if let Some((axis, range)) = bounds.iter().enumerate().find(|x| !has_inside(x.1)) {
            let remedy = "give a range of finite width with the lower bound first; over an \
                          infinite range, use `importance`";
            return Err(Error::invalid(format!("bounds[{axis}]"), format!("{range:?}"), remedy));
        }
        let volume: f64 = bounds.iter().map(|side| side.end - side.start).product();
        if !volume.is_normal() {
            let remedy = "rescale the variables so that it fits an f64";
            return Err(Error::invalid("the volume of the box", format!("{volume:?}"), remedy));
        }
        Ok(Self { sides: bounds, volume, point: vec![0.0; bounds.len()] })
    }

    /// The point that lies the given fraction of the way along each axis, taken in order.
    fn point(&mut self, mut fraction: impl FnMut(usize) -> f64) -> &[f64] {
        for (axis, (x, side)) in self.point.iter_mut().zip(self.sides).enumerate() {
            *x = side.start + (side.end - side.start) * fraction(axis);
            // Rounding could put the point on a face.
            if *x <= side.start || *x >= side.end {
                *x = x.clamp(side.start.next_up(), side.end.next_down());
            }
        }
        &self.point
    }
}
