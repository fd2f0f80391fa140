//! Maps of single coordinates that make them more nearly normal, for Hamiltonian samplers.
//!
//! The logarithm of a scale that may be near 0 has a wall on one side and a long tail on the other. No linear metric
//! suits both, and long steps stick in the tail. Each map is a sinh-arcsinh (Jones and Pewsey, 2009).

use serde::{Deserialize, Serialize};

use super::Window;
use crate::Result;
use crate::density::{Constraint, Parameters, Target};
use crate::math::elementary::{exp_each, ln_each};
use crate::stats;

/// A fit changes the skew by this much at a time, and the tails' power by this factor, in up to so many steps.
const SKEW_STEP: f64 = 0.2;
const POWER_STEP: f64 = 0.85;
const MOST_STEPS: usize = 10;
/// A map bends over about so many standard deviations.
const WIDTH: f64 = 1.5;
/// A map is kept if it leaves less than this share of the misfit.
const GAIN: f64 = 0.92;
/// An unbounded parameter's must leave less than this. Its heavy tails often come from a scale that it shares with
/// others, which no map of one coordinate removes.
const UNBOUNDED_GAIN: f64 = 0.6;
/// A misfit above this comes from correlations, and a map would bend the ridge that they make.
const CORRELATED: f64 = 4.0;
/// A map can send a diverging step over so many widths. A density that overflows there has no wall to be reported.
const FAR: f64 = 100.0;
/// An unbounded parameter with more elements than this is left alone, as those are most often effects.
const MOST_UNBOUNDED: usize = 32;

/// The map from x to y = sinh(`power` · asinh z − `skew`), where z = (x − `centre`) / `width`. Then y is
/// moved and scaled to have the value and the slope of x at the centre.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Warp {
    coordinate: usize,
    centre: f64,
    width: f64,
    skew: f64,
    power: f64,
    /// The value and the slope of the sinh at the centre.
    origin: f64,
    slope: f64,
}

/// A y, its x, dx/dy there, and the derivative of ln(dx/dy).
#[derive(Clone, Copy)]
struct Unwarped {
    y: f64,
    x: f64,
    slope: f64,
    bend: f64,
}

/// Room to invert many maps at once, so that their logarithms and exponentials are taken in SIMD.
#[derive(Clone, Default)]
struct Inverses {
    /// The value of each sinh, and that of its cosh.
    images: Vec<(f64, f64)>,
    work: Vec<f64>,
    each: Vec<Unwarped>,
}

impl Inverses {
    /// Inverts each map at its own coordinate of a position.
    #[inline]
    fn at(&mut self, warps: &[Warp], position: &[f64]) -> &[Unwarped] {
        self.each.clear();
        if warps.is_empty() {
            return &self.each;
        }
        self.images.clear();
        self.images.extend(warps.iter().map(|warp| {
            let image = warp.origin + (position[warp.coordinate] - warp.centre) * warp.slope;
            (image, (1.0 + image * image).sqrt())
        }));
        self.work.clear();
        self.work.extend(self.images.iter().map(|(image, root)| image.abs() + root));
        ln_each(&mut self.work);
        for ((angle, warp), &(image, _)) in self.work.iter_mut().zip(warps).zip(&self.images) {
            *angle = (angle.copysign(image) + warp.skew) / warp.power;
        }
        exp_each(&mut self.work);
        let parts = self.work.iter().zip(warps).zip(&self.images);
        self.each.extend(parts.map(|((&growth, warp), &(image, root))| {
            let sinh = 0.5 * (growth - growth.recip());
            let cosh = 0.5 * (growth + growth.recip());
            let rate = warp.slope / (warp.power * root);
            Unwarped {
                y: position[warp.coordinate],
                x: warp.centre + warp.width * sinh,
                slope: warp.width * cosh * rate,
                bend: rate * (sinh * root - warp.power * image * cosh) / (cosh * root),
            }
        }));
        &self.each
    }
}

impl Warp {
    fn warp(&self, x: f64) -> f64 {
        let image = (self.power * ((x - self.centre) / self.width).asinh() - self.skew).sinh();
        self.centre + (image - self.origin) / self.slope
    }

    /// The one that best fits some values of a coordinate and their scores, if it leaves less than `gain` of the misfit.
    fn fit(coordinate: usize, values: &[f64], scores: &[f64], gain: f64) -> Option<Self> {
        let centre = stats::sorted(&[values])[values.len() / 2];
        let of_scores = stats::sd(&[scores]).recip();
        // Under heavy tails the variance says little of the middle.
        let of_values = stats::sd(&[values]).min(CORRELATED.sqrt() * of_scores);
        let width = WIDTH * (of_values * of_scores).sqrt();
        let sample = Sample::new(values, scores, centre, width);
        let plain = sample.misfit(0.0, 1.0);
        let (mut skew, mut power, mut least) = (0.0, 1.0, plain);
        for _ in 0..MOST_STEPS {
            let before = least;
            let neighbours = [
                (skew - SKEW_STEP, power),
                (skew + SKEW_STEP, power),
                (skew, power * POWER_STEP),
                (skew, (power / POWER_STEP).min(1.0)),
            ];
            for neighbour in neighbours {
                let misfit = sample.misfit(neighbour.0, neighbour.1);
                if misfit < least {
                    (skew, power, least) = (neighbour.0, neighbour.1, misfit);
                }
            }
            if least == before {
                break;
            }
        }
        let is_worth_it = least < gain * plain && least < CORRELATED;
        is_worth_it.then(|| Self::new(coordinate, [centre, width], skew, power))
    }

    fn new(coordinate: usize, [centre, width]: [f64; 2], skew: f64, power: f64) -> Self {
        let slope = power * skew.cosh() / width;
        Self { coordinate, centre, width, skew, power, origin: -skew.sinh(), slope }
    }
}

/// Points of one coordinate, in the terms that all maps about one centre share.
struct Sample {
    /// asinh z.
    angles: Vec<f64>,
    /// The score by that.
    scores: Vec<f64>,
}

impl Sample {
    fn new(values: &[f64], scores: &[f64], centre: f64, width: f64) -> Self {
        let mut sample = Self { angles: Vec::new(), scores: Vec::new() };
        for (x, score) in values.iter().zip(scores) {
            let z = (x - centre) / width;
            let root = (1.0 + z * z).sqrt();
            sample.angles.push((z.abs() + root).ln().copysign(z));
            sample.scores.push(score * width * root + z / root);
        }
        sample
    }

    /// The variance of y times that of its score. It is 1 for a normal distribution, and more for any other.
    fn misfit(&self, skew: f64, power: f64) -> f64 {
        let mut images = Vec::from_iter(self.angles.iter().map(|angle| power * angle - skew));
        exp_each(&mut images);
        let mut scores = self.scores.clone();
        for (image, score) in images.iter_mut().zip(&mut scores) {
            let inverse = image.recip();
            let inverse_cosh = 2.0 / (*image + inverse);
            *image = 0.5 * (*image - inverse);
            *score = (*score / power - *image * inverse_cosh) * inverse_cosh;
        }
        (stats::sd(&[&images]) * stats::sd(&[&scores])).powi(2)
    }
}

/// The maps of some coordinates. Without any, y is x.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Warps {
    each: Vec<Warp>,
    #[serde(skip)]
    inverses: Inverses,
}

impl Warps {
    pub fn coordinates(&self) -> impl Iterator<Item = usize> {
        self.each.iter().map(|warp| warp.coordinate)
    }

    /// Turns x into y.
    pub fn warp(&self, position: &mut [f64]) {
        for warp in &self.each {
            position[warp.coordinate] = warp.warp(position[warp.coordinate]);
        }
    }

    /// The log density of y, and its gradient. The position is left as it was.
    #[inline]
    pub fn evaluate(
        &mut self,
        y: &mut [f64],
        score: &mut [f64],
        target: &mut Target,
    ) -> Result<f64> {
        if self.each.is_empty() {
            return target.log_density_with_gradient(y, score);
        }
        let log_jacobian = self.unwarp(y);
        let is_far = |warp: &Warp| (y[warp.coordinate] - warp.centre).abs() > FAR * warp.width;
        let log_density = if self.each.iter().any(is_far) {
            target.quietly(|target| target.log_density_with_gradient(y, score))
        } else {
            target.log_density_with_gradient(y, score)
        };
        for (warp, at) in self.each.iter().zip(&self.inverses.each) {
            y[warp.coordinate] = at.y;
            score[warp.coordinate] = score[warp.coordinate] * at.slope + at.bend;
        }
        // So far out that x has overflowed.
        Ok(if log_jacobian.is_finite() { log_density? + log_jacobian } else { f64::NEG_INFINITY })
    }

    /// Moves the target to a y with this log density.
    #[inline]
    pub fn move_target(&mut self, y: &mut [f64], log_density: f64, target: &mut Target) {
        let log_jacobian = self.unwarp(y);
        target.move_to(y, log_density - log_jacobian);
        for (warp, at) in self.each.iter().zip(&self.inverses.each) {
            y[warp.coordinate] = at.y;
        }
    }

    /// Turns y into x, and returns the log Jacobian.
    #[inline]
    fn unwarp(&mut self, position: &mut [f64]) -> f64 {
        let inverses = self.inverses.at(&self.each, position);
        for (warp, at) in self.each.iter().zip(inverses) {
            position[warp.coordinate] = at.x;
        }
        let mut log_jacobian = 0.0;
        for some in inverses.chunks(8) {
            log_jacobian += some.iter().map(|at| at.slope).product::<f64>().ln();
        }
        log_jacobian
    }

    /// Fits the maps anew to a window whose rows are positions and then scores, and converts those to the new maps.
    /// Says whether any coordinate has changed its meaning.
    pub fn refit(&mut self, window: &mut Window, parameters: &Parameters) -> bool {
        let dimension = parameters.dimension();
        let old = std::mem::take(&mut self.each);
        for row in window.rows_mut() {
            for (warp, &Unwarped { x, slope, bend, .. }) in
                old.iter().zip(self.inverses.at(&old, row))
            {
                row[warp.coordinate] = x;
                row[dimension + warp.coordinate] =
                    (row[dimension + warp.coordinate] - bend) / slope;
            }
        }
        for variable in parameters.variables() {
            let is_unbounded = variable.constraint == Constraint::Real;
            if is_unbounded && variable.values.len() > MOST_UNBOUNDED {
                continue;
            }
            let gain = if is_unbounded { UNBOUNDED_GAIN } else { GAIN };
            for k in variable.coordinates.clone() {
                let [values, scores] = [k, dimension + k].map(|k| window.columns(k, 1).entries);
                self.each.extend(Warp::fit(k, &values, &scores, gain));
            }
        }
        for row in window.rows_mut() {
            self.warp(row);
            for (warp, at) in self.each.iter().zip(self.inverses.at(&self.each, row)) {
                row[dimension + warp.coordinate] =
                    row[dimension + warp.coordinate] * at.slope + at.bend;
            }
        }
        !(old.is_empty() && self.each.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::math::special::normal_quantile;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn it_is_inverted_and_has_its_slopes(skew in -2.0..2.0, power in 0.2..1.0, x in -20.0..20.0_f64) {
            let warp = Warp::new(0, [0.3, 1.5], skew, power);
            let y = warp.warp(x);
            let [below, at, above] = [-1e-6, 0.0, 1e-6].map(|shift| Inverses::default().at(&[warp], &[y + shift])[0]);
            assert_relative_eq!(at.x, x, epsilon = 1e-10);
            assert_relative_eq!((above.x - below.x) / 2e-6, at.slope, max_relative = 1e-6);
            assert_relative_eq!((above.slope / below.slope).ln() / 2e-6, at.bend, epsilon = 1e-6);
        }
    }

    /// The map for evenly spread points of x, given its value and its score at each share of the mass.
    fn fitted(point: impl Fn(f64) -> (f64, f64)) -> Option<Warp> {
        let (values, scores): (Vec<f64>, Vec<f64>) =
            (0..400).map(|k| point((f64::from(k) + 0.5) / 400.0)).unzip();
        Warp::fit(0, &values, &scores, GAIN)
    }

    #[test]
    fn skew_and_heavy_tails_get_a_map_and_a_normal_gets_none() {
        assert!(fitted(|share| (normal_quantile(share), -normal_quantile(share))).is_none());
        let log_half_normal = fitted(|share| {
            let scale = normal_quantile(0.5 + 0.5 * share);
            (scale.ln(), 1.0 - scale * scale)
        });
        assert!(log_half_normal.unwrap().skew < -0.5);
        let student = fitted(|share| {
            let x = (2.0 * share - 1.0) / (2.0 * share * (1.0 - share)).sqrt();
            (x, -3.0 * x / (2.0 + x * x))
        });
        assert!(student.unwrap().power < 0.6);
    }
}
