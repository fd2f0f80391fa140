//! Checking a hand-written gradient against differences of the log density.
//!
//! Between two points a and b, f(b) − f(a) = ½ (∇f(a) + ∇f(b)) · (b − a) up to the third order.
//! All coordinates move at once, each by as much as makes its term a fixed amount well above
//! rounding noise, so one more evaluation tests them all, whatever their scales. Only a failure costs
//! more: halving finds a suspect, which is then tested by itself.

use rand::RngExt;

use super::settings::Run;
use crate::density::Parameters;
use crate::math::stream::{GRADIENT_CHECK, generator};
use crate::sampler::{Point, Target};
use crate::{Error, Generator, Result};

/// The relative error from which a derivative is wrong.
const CLEAR: f64 = 0.01;
/// Rounding noise is taken to be at most this share of the size of the density's terms.
const NOISE: f64 = 1000.0 * f64::EPSILON;
/// The longest step of a coordinate in the joint test, relative to its size.
const LONGEST_STEP: f64 = 0.05;
/// The random directions that must pass. Along one, two errors cancel about once in a hundred.
const DIRECTIONS: usize = 2;
/// The most directions tried, with more allowance for noise or at a better point.
const ATTEMPTS: usize = 6;

/// Checks the derivatives by the `differentiated` elements, near a point where a chain starts.
pub(super) fn check(run: &Run, start: &Point, differentiated: &[bool], seed: u64) -> Result<()> {
    let (mut density, mut point) = (run.target.copy(), start.clone());
    if density.structure().is_some_and(|graph| !graph.properties().has_supplied_derivatives()) {
        return Ok(());
    }
    let coordinates = coordinates_of(differentiated, density.parameters());
    if coordinates.is_empty() {
        return Ok(());
    }
    let target = Target::new(&mut *density, &mut point);
    let rng = generator(seed, GRADIENT_CHECK);
    match (Check { target, coordinates, rng }).near(start.position()) {
        Err(Error::NoGradient { .. }) => Ok(()),
        result => result,
    }
}

/// The continuous coordinates of the elements that are marked.
fn coordinates_of(marked: &[bool], parameters: &Parameters) -> Vec<usize> {
    let continuous = parameters.variables().iter().filter(|variable| !variable.is_integer());
    let pairs = continuous.flat_map(|v| v.rows()).flat_map(|(values, free)| values.zip(free));
    pairs.filter(|&(value, _)| marked[value]).map(|(_, free)| free).collect()
}

/// The density at one unconstrained position.
struct Sample {
    position: Vec<f64>,
    value: f64,
    gradient: Vec<f64>,
}

impl Sample {
    /// The size of a coordinate, to which its steps are held.
    fn size(&self, index: usize) -> f64 {
        self.position[index].abs().max(1.0)
    }

    /// The size of the terms whose rounding errors are in the value.
    fn magnitude(&self, coordinates: &[usize]) -> f64 {
        let inputs = coordinates.iter().map(|&i| (self.gradient[i] * self.position[i]).abs());
        // An input is rounded once or twice, where a sum is rounded at every term.
        1.0 + self.value.abs() + 0.01 * inputs.sum::<f64>()
    }

    /// The change from here to `other` that the gradients predict, if only these coordinates moved.
    fn prediction(&self, other: &Self, moved: impl Iterator<Item = usize>) -> f64 {
        let term = |i: usize| {
            (self.gradient[i] + other.gradient[i]) * (other.position[i] - self.position[i])
        };
        0.5 * moved.map(term).sum::<f64>()
    }
}

/// A coordinate and how far it moves.
type Step = (usize, f64);

struct Check<'t> {
    target: Target<'t>,
    coordinates: Vec<usize>,
    rng: Generator,
}

impl Check<'_> {
    fn near(&mut self, start: &[f64]) -> Result<()> {
        let Some(mut base) = self.base(start)? else { return Ok(()) };
        let (mut least_noise, mut passes) = (0.0_f64, 0);
        for _ in 0..ATTEMPTS {
            let noise = least_noise.max(NOISE * base.magnitude(&self.coordinates));
            let steps = self.steps(&base, noise / CLEAR);
            let Some((other, mismatch)) = self.compare(&base, &steps)? else { continue };
            if mismatch.abs() > noise {
                let (suspect, mismatch) = self.suspect(&base, &steps, mismatch)?;
                self.try_alone(&base, suspect)?;
                least_noise = (10.0 * noise).max(4.0 * mismatch.abs());
            } else {
                passes += 1;
            }
            let hidden = |&(i, step): &Step| (base.gradient[i] * step).abs() < 0.5 * noise / CLEAR;
            if steps.iter().any(hidden)
                && let Some(better) = self.descend(&base, &other)?
            {
                (base, least_noise, passes) = (better, 0.0, 0);
            }
            if passes == DIRECTIONS {
                break;
            }
        }
        Ok(())
    }

    /// A point beside the start, which itself may well be a mode or a kink.
    fn base(&mut self, start: &[f64]) -> Result<Option<Sample>> {
        for reach in [1e-2, 1e-4, 1e-6, 1e-9] {
            let steps = self.coordinates.iter().map(|&i| (i, reach * either_way(&mut self.rng)));
            let steps: Vec<Step> = steps.collect();
            if let Some(sample) = self.sample(start, &steps)? {
                return Ok(Some(sample));
            }
        }
        Ok(None)
    }

    /// Steps that each change the density by one to two times `change`, unless that is too far.
    fn steps(&mut self, base: &Sample, change: f64) -> Vec<Step> {
        let length = |i: usize| (change / base.gradient[i].abs()).min(LONGEST_STEP * base.size(i));
        self.coordinates.iter().map(|&i| (i, length(i) * either_way(&mut self.rng))).collect()
    }

    /// The density after these steps, if it and its gradient are finite there.
    fn sample(&mut self, from: &[f64], steps: &[Step]) -> Result<Option<Sample>> {
        let (mut position, mut gradient) = (from.to_vec(), vec![0.0; from.len()]);
        steps.iter().for_each(|&(index, step)| position[index] += step);
        let value = self.target.log_density_with_gradient(&position, &mut gradient)?;
        let is_finite =
            value.is_finite() && self.coordinates.iter().all(|&i| gradient[i].is_finite());
        Ok(is_finite.then_some(Sample { position, value, gradient }))
    }

    /// The density after these steps, and how far its change is from the predicted one.
    fn compare(&mut self, base: &Sample, steps: &[Step]) -> Result<Option<(Sample, f64)>> {
        Ok(self.sample(&base.position, steps)?.map(|other| {
            let predicted = base.prediction(&other, steps.iter().map(|&(index, _)| index));
            let mismatch = other.value - base.value - predicted;
            (other, mismatch)
        }))
    }

    /// The step with most of the mismatch, found by halving, and its share of that.
    fn suspect(
        &mut self,
        base: &Sample,
        mut steps: &[Step],
        mut mismatch: f64,
    ) -> Result<(Step, f64)> {
        while steps.len() > 1 {
            let (first, second) = steps.split_at(steps.len() / 2);
            let share = self.compare(base, first)?.map_or(0.0, |(_, share)| share);
            let rest = mismatch - share;
            (steps, mismatch) =
                if share.abs() >= rest.abs() { (first, share) } else { (second, rest) };
        }
        Ok((steps[0], mismatch))
    }

    /// Fails if ever longer steps of one coordinate show a clear error.
    fn try_alone(&mut self, base: &Sample, (index, step): Step) -> Result<()> {
        let mut step = step.abs().min(1e-9 * base.size(index)).max(1e-14 * base.size(index));
        let (mut slopes, mut longest) = (Vec::new(), 0.0);
        while step.abs() <= base.size(index) {
            let Some(other) = self.sample(&base.position, &[(index, step)])? else { break };
            longest = other.position[index] - base.position[index];
            let given = base.prediction(&other, [index].into_iter()) / longest;
            slopes.push(Slope { given, measured: (other.value - base.value) / longest });
            // Downhill the slope does not pass through zero, where a wrong factor would hide.
            step *= if other.value > base.value { -4.0 } else { 4.0 };
        }
        let grain = f64::from(f32::EPSILON) * (base.value / longest).abs();
        let Some(Slope { given, measured }) = clear_error(&slopes, grain) else { return Ok(()) };
        let values = self.target.values_at(&base.position);
        let parameters = self.target.parameters();
        Err(Error::WrongGradient {
            name: name_of(parameters, index),
            given,
            measured,
            point: parameters.describe(&values),
        })
    }

    /// A point where the density is far smaller in size, if secant steps along the coordinates
    /// that are far out in their tails find one. Their rounding noise hides the gentler ones.
    fn descend(&mut self, base: &Sample, other: &Sample) -> Result<Option<Sample>> {
        let step = |&i: &usize| {
            let curvature =
                (base.gradient[i] - other.gradient[i]) / (other.position[i] - base.position[i]);
            let (to_mode, width) = (base.gradient[i] / curvature, curvature.sqrt().recip());
            let is_far = to_mode.abs() > 5.0 * width && to_mode.abs() < 10.0 * base.size(i);
            is_far.then_some((i, to_mode - width.copysign(to_mode)))
        };
        let steps: Vec<Step> = self.coordinates.iter().filter_map(step).collect();
        if steps.is_empty() {
            return Ok(None);
        }
        let sample = self.sample(&base.position, &steps)?;
        let before = base.magnitude(&self.coordinates);
        Ok(sample.filter(|sample| sample.magnitude(&self.coordinates) < 0.1 * before))
    }
}

/// The slope over one step, by the gradient and by the difference of the density.
#[derive(Clone, Copy)]
struct Slope {
    given: f64,
    measured: f64,
}

impl Slope {
    fn error(&self) -> f64 {
        self.given - self.measured
    }
}

/// A slope that is off by the same amount over a wide range of step lengths, and right at no
/// others. The errors from noise, kinks and curvature all depend on the length. `grain` is what
/// rounding the density to an `f32` could add to the slope over the longest step.
fn clear_error(slopes: &[Slope], grain: f64) -> Option<Slope> {
    let longest = slopes.last()?;
    let is_flat = slopes.iter().all(|slope| slope.measured == 0.0);
    let is_steady = |three: &&[Slope]| {
        let last = three[2];
        (is_flat || last.measured != 0.0)
            && last.error().abs() > CLEAR * last.given.abs().max(last.measured.abs())
            && three.iter().all(|slope| (slope.error() / last.error() - 1.0).abs() < 0.1)
    };
    let wrong = slopes.windows(3).rfind(is_steady)?[2];
    let agrees =
        |slope: &Slope| slope.measured != 0.0 && slope.error().abs() < 0.25 * wrong.error().abs();
    // Noise can agree once by chance, except at the longest step, where there is least of it.
    let is_right_elsewhere = agrees(longest) || slopes.windows(2).any(|two| two.iter().all(agrees));
    let is_close = longest.error().abs() < 0.3 * longest.measured.abs()
        && longest.measured.abs() > 0.5 * grain;
    let is_right_in_f32 = longest.error().abs() < 4.0 * grain && (is_flat || is_close);
    (!is_right_elsewhere && !is_right_in_f32).then_some(wrong)
}

/// A number between 1 and 2 of either sign, so that two errors are unlikely to cancel.
fn either_way(rng: &mut Generator) -> f64 {
    let uniform: f64 = rng.random_range(-1.0..1.0);
    uniform + uniform.signum()
}

/// The element of a coordinate, or the whole parameter where its constraint mixes the elements.
fn name_of(parameters: &Parameters, coordinate: usize) -> String {
    let mut variables = parameters.variables().iter();
    match variables.find(|variable| variable.coordinates.contains(&coordinate)) {
        Some(variable) if !variable.constraint.is_elementwise() => variable.name.clone(),
        _ => parameters.coordinate_name(coordinate),
    }
}
