//! Moves from the mode of Laplace's approximation to that of the true marginal density.
//!
//! With q(t, u) the joint density of the hyperparameters and the whitened effects, the marginal
//! densities at t and t′ are in the ratio E[q(t′, u) / q(t, u)], over draws of u given t. That holds for
//! any whitening. A good one makes the ratio nearly constant, so the draws that it takes to place the
//! mode within a share of a standard deviation do not grow with the number of effects.

use super::bounds::OnBound;
use super::draws::Draws;
use super::laplace::Laplace;
use super::normal::Normal;
use super::probes::{Centre, Probe, position_of, values_at};
use super::{maximum_at, refusal};
use crate::density::{Constraint, Parameters, Target};
use crate::geometry::maximum::Maximum;
use crate::math::special::log_sum_exp;
use crate::math::vector::add_scaled;
use crate::{Result, stats};

const MOST_ROUNDS: usize = 20;
const FEWEST_DRAWS: usize = 64;
const MOST_DRAWS: usize = 8192;
/// With fewer effective draws, their standard error cannot be trusted.
const LEAST_ESS: f64 = 25.0;
/// The standard error of the mode that is aimed for, and the largest that is returned. These and all
/// other distances are in posterior standard deviations.
const STANDARD_ERROR: f64 = 0.05;
const LARGEST_STANDARD_ERROR: f64 = 0.08;
/// A Newton step this short leaves an error that is small beside that.
const LAST_STEP: f64 = 0.4;
/// The most that such a step may add to the logarithm of a positive hyperparameter.
const LAST_GROWTH: f64 = 0.3;
/// The longest first step. Each later one may be twice as long as the one before.
const FIRST_REACH: f64 = 3.0;

/// The true mode, from Laplace's best point and what is `on_bound` there.
pub(super) fn correct(
    mut on_bound: Vec<OnBound>,
    laplace: &mut Laplace,
    target: &mut Target,
) -> Result<Maximum> {
    if !target.has_gradient()? {
        return Err(refusal("that is not normal and has no gradient"));
    }
    // At a bound the density is level in these coordinates, so no slope could lead away from it.
    let first = position_of(laplace.parameters(), &laplace.best());
    let mut position = first.clone();
    for bound in &on_bound {
        position[bound.coordinate] = bound.inside;
    }
    let mean = climb(&mut position, laplace, target)?;
    on_bound.retain(|&OnBound { coordinate, inside, .. }| {
        (position[coordinate] < inside) == (first[coordinate] < inside)
    });
    for bound in &on_bound {
        position[bound.coordinate] = first[bound.coordinate];
    }
    laplace.move_to(&values_at(laplace.parameters(), &position), target)?;
    maximum_at(laplace.normal.values_at(&mean, target), on_bound, target)
}

/// Newton's method. Returns the mean of u in the last round.
fn climb(position: &mut [f64], laplace: &mut Laplace, target: &mut Target) -> Result<Vec<f64>> {
    let mut draws = Draws::new(laplace.normal.dimension());
    let mut reach = FIRST_REACH;
    for _ in 0..MOST_ROUNDS {
        let height = laplace.move_to(&values_at(laplace.parameters(), position), target)?;
        let mut normal = laplace.normal.duplicate();
        let mut probes = Centre { position, height }.probes(laplace, target)?;
        draws.warm_up(&mut *normal, target)?;
        let (steps, mean) = measure(&mut probes, &mut *normal, &mut draws, target)?;

        let distance = longest(&steps);
        let share = (reach / distance).min(1.0);
        let before = position.to_vec();
        let mut is_near_peak = true;
        for (probe, step) in probes.iter().zip(&steps) {
            add_scaled(position, share * step.multiple, &probe.step);
            // A level direction does no harm, if the first climb has shown that it leads to no rise.
            is_near_peak &= step.bends_down || (probe.is_level && !laplace.uses_mean_curvature);
        }
        if distance <= LAST_STEP
            && is_near_peak
            && !is_growing(laplace.parameters(), &before, position)
        {
            return Ok(mean);
        }
        reach = (2.0 * share * distance).max(FIRST_REACH);
    }
    Err(refusal("whose mode kept moving as Laplace's method was corrected"))
}

/// Whether a positive hyperparameter has grown by much. Where the density only levels off towards
/// infinity, steps do that for ever, though they are short in standard deviations.
fn is_growing(parameters: &Parameters, before: &[f64], after: &[f64]) -> bool {
    let positive = parameters.variables().iter().filter(|x| x.constraint == Constraint::Positive);
    positive.flat_map(|x| x.coordinates.clone()).any(|k| after[k] - before[k] > LAST_GROWTH)
}

/// Draws until the Newton step along each probe is known well enough. Also returns the mean of u.
fn measure(
    probes: &mut [Probe],
    normal: &mut dyn Normal,
    draws: &mut Draws,
    target: &mut Target,
) -> Result<(Vec<Step>, Vec<f64>)> {
    let mut log_ratios = vec![[Vec::new(), Vec::new()]; probes.len()];
    let mut sum = vec![0.0; normal.dimension()];
    let mut count = 0;
    let mut wanted = FEWEST_DRAWS;
    loop {
        while count < wanted {
            draws.advance(normal, target)?;
            count += 1;
            // The gradient has mean 0, and cancels the part of u that is normal.
            add_scaled(&mut sum, 1.0, &draws.u);
            add_scaled(&mut sum, 1.0, &draws.gradient);
            for (probe, log_ratios) in probes.iter_mut().zip(&mut log_ratios) {
                for (side, log_ratios) in probe.sides.iter_mut().zip(log_ratios) {
                    log_ratios.push(side.log_density(&draws.u, None, target)? - draws.log_density);
                }
            }
        }
        let steps = probes.iter().zip(&log_ratios).map(|(probe, ratios)| Step::new(probe, ratios));
        let steps = Vec::from_iter(steps);
        let error = steps.iter().map(|step| step.standard_error).fold(0.0, f64::max);
        let distance = longest(&steps);
        // Far from the mode, a rough step will do.
        let aim = if distance > LAST_STEP { 0.2 * distance } else { STANDARD_ERROR };
        let is_spent = count >= MOST_DRAWS;
        if error <= aim || (is_spent && error <= LARGEST_STANDARD_ERROR) {
            return Ok((steps, sum.into_iter().map(|sum| sum / count as f64).collect()));
        }
        if is_spent {
            return Err(refusal(format!(
                "whose effects are so far from normal that {count} draws of them do not place its mode"
            )));
        }
        wanted = (count + count / 2).min(MOST_DRAWS);
    }
}

/// A Newton step along one probe.
struct Step {
    /// Its length as a multiple of the probe's step.
    multiple: f64,
    /// The distance to the mode, and its standard error, which is infinite if the draws cannot tell.
    distance: f64,
    standard_error: f64,
    /// Whether the true density bends down too. If not, those two are in no known unit.
    bends_down: bool,
}

impl Step {
    fn new(probe: &Probe, log_ratios: &[Vec<f64>; 2]) -> Self {
        let count = log_ratios[0].len() as f64;
        let [back, on] = log_ratios.each_ref().map(|ratios| log_sum_exp(ratios) - count.ln());
        let slope = 0.5 * (on - back);
        let bend = -(on + back);

        // Each draw's share in those two, by the delta method.
        let mut in_slope = Vec::new();
        let mut in_bend = Vec::new();
        for (back_ratio, on_ratio) in log_ratios[0].iter().zip(&log_ratios[1]) {
            let (back_weight, on_weight) = ((back_ratio - back).exp(), (on_ratio - on).exp());
            in_slope.push(0.5 * (on_weight - back_weight));
            in_bend.push(on_weight + back_weight);
        }
        let largest_trusted = stats::sd(&[&in_slope]) / LEAST_ESS.sqrt();
        let slope_error = stats::mcse_mean(&[&in_slope]).filter(|&error| error <= largest_trusted);
        let bend_error = stats::mcse_mean(&[&in_bend]).unwrap_or(0.0);

        // The step takes the bend on the high side, so that noise cannot make it overshoot.
        let least_bend = 0.1 * probe.bend;
        let precision = bend.max(least_bend).sqrt();
        Self {
            multiple: slope / (bend + bend_error).max(least_bend),
            bends_down: bend > least_bend,
            distance: slope.abs() / precision,
            standard_error: slope_error.map_or(f64::INFINITY, |error| error / precision),
        }
    }
}

fn longest(steps: &[Step]) -> f64 {
    steps.iter().map(|step| step.distance).fold(0.0, f64::max)
}
