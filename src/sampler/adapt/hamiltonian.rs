//! Warm-up for the Hamiltonian samplers: it goes on until the metric has settled, and no longer.
//!
//! It learns from every point of each trajectory, not only from the draws.

use serde::{Deserialize, Serialize};

use super::require_proper;
use super::schedule::Schedule;
use super::step_size::StepTuner;
use crate::geometry::fisher::{Fit, LARGEST_DENSE, NEGLIGIBLE};
use crate::geometry::{Gaussian, LARGEST_SCALE, Window};
use crate::math::variates::fill_normal;
use crate::sampler::hamiltonian::{Dynamics, Phase, Settings, Transition};
use crate::sampler::{Metric, Target, Warmup};
use crate::{Generator, Result};

/// Transitions in the first window; each later one is twice as long.
const FIRST_WINDOW: usize = 10;
/// The shortest window that can end learning, and the transitions that then tune only the step size.
const LAST_WINDOW: usize = 4 * FIRST_WINDOW;
/// A known shape is corrected at so many draws from it, or at so many for each dimension if the window holds them.
const CORRECTING_POINTS: usize = FAIR_POINTS / 2;
const CORRECTING_POINTS_PER_DIMENSION: usize = 5;
/// A short window sees only part of a strongly curved target and fits that part well, so such a target needs this one.
const CURVED_WINDOW: usize = 4 * LAST_WINDOW;
/// A metric that still changes after a window this long is as good as any. The search ends by then too.
const LONGEST_WINDOW: usize = 4 * CURVED_WINDOW;
/// A set warm-up keeps one part in so many for the step size.
const LAST_PARTS: usize = 6;
/// So many points are never too few for a fit.
const FAIR_POINTS: usize = 128;
/// A point whose energy is further above its trajectory's start is no typical one.
const LARGEST_ENERGY_ERROR: f64 = 4.0;
/// Fisher divergences: that of a target that is normal enough to end learning at once, and that for each dimension
/// above which it counts as strongly curved.
const NORMAL: f64 = 0.25;
const CURVED: f64 = 0.5;
/// A normal target takes steps of over this, times the dimension to the power −1/4.
const LEAST_NORMAL_STEP: f64 = 0.4;
/// The metric is steady if a fit changes no scale by more than this factor.
const STEADY: f64 = 2.0;
/// The rise of the log density in a window, in its standard deviations, that shows a chain to be still climbing.
const CLIMBING: f64 = 3.0;
/// The most that a scale may exceed the points' spread: in the search, where they have hardly moved, and after it.
const SEARCH_REACH: f64 = 1e3;
const REACH: f64 = 3.0;
/// The displacement, in scales, over which a gradient's change is taken.
const NUDGE: f64 = 0.01;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Stage {
    /// Falling towards the typical set, refitting the metric every few points.
    Search,
    /// Fitting the metric to ever longer windows.
    Learn,
    /// Tuning the step size under the final metric.
    Finish,
}

/// The transitions since the metric was last fitted.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Round {
    pub transitions: usize,
    pub steps: u64,
    first_log_density: f64,
    points: usize,
    /// The sum of |z + g|² over the points, which the metric has not been fitted to.
    misfit: f64,
}

/// The progress of a chain's tuning.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Learner {
    pub round: Round,
    /// The mean number of steps in the trajectories of the last round of learning.
    pub steps: f64,
    stage: Stage,
    /// A window of the search also ends once it has as many points as it may have transitions.
    schedule: Schedule,
    /// The points to fit the metric to, if it is learnt.
    window: Option<Window>,
    window_points: f64,
    window_transitions: f64,
    tuner: StepTuner,
    is_shape_known: bool,
    /// The factor by which a window must be longer than usual to end learning.
    pub effort: usize,
    /// Whether it fits maps of single coordinates too.
    pub warps: bool,
}

impl Learner {
    pub fn new(dimension: usize, metric: &Metric) -> Self {
        let capacity = if dimension <= LARGEST_DENSE {
            (4 * FAIR_POINTS).max(6 * dimension)
        } else {
            2 * FAIR_POINTS
        };
        Self {
            round: Round::default(),
            steps: 1.0,
            stage: Stage::Search,
            schedule: Schedule::default(),
            window: metric.is_learnt().then(|| Window::new(2 * dimension, capacity)),
            window_points: 0.0,
            window_transitions: 0.0,
            tuner: StepTuner::default(),
            is_shape_known: false,
            effort: 1,
            warps: false,
        }
    }

    /// Whether the chain is still on its way to the typical set.
    pub fn is_searching(&self) -> bool {
        self.stage == Stage::Search
    }

    /// The chain starts in the typical set, with a metric that fits it at least roughly.
    pub fn skip_search(&mut self, is_shape_known: bool) {
        self.stage = Stage::Learn;
        self.is_shape_known = is_shape_known;
    }

    pub fn metric_is_final(&self) -> bool {
        self.stage == Stage::Finish
    }

    /// Prepares for a transition.
    pub fn before(
        &mut self,
        settings: &Settings,
        dynamics: &mut Dynamics,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<()> {
        if self.round.transitions == 0 {
            self.round.first_log_density = target.point().log_density();
        }
        if warmup.iteration > 0 {
            return Ok(());
        }
        let mut first = FIRST_WINDOW;
        if self.is_shape_known {
            self.correct_shape(settings, dynamics, target, rng)?;
        } else if !self.is_searching() {
            // A fit to fewer points than dimensions would be worse than the metric it replaces.
            first = first.max(dynamics.gaussian.dimension / 2);
        }
        self.schedule = Schedule::new(Schedule::room(warmup.length, LAST_PARTS), first);
        if settings.metric().is_learnt() && self.is_searching() {
            dynamics.load(target)?;
            let mut scales = Vec::new();
            for slope in &dynamics.current.score[..dynamics.gaussian.dimension] {
                // A Gaussian of scale s, one unit from its centre, has the gradient 1/s².
                let scale = slope.abs().sqrt().recip();
                scales.push(if scale.is_normal() { scale.min(SEARCH_REACH.powi(2)) } else { 1.0 });
            }
            dynamics.set_gaussian(Gaussian::diagonal(&scales));
        }
        Ok(())
    }

    /// Fits the metric to the gradients at draws from it. They are independent, so they say as much as several times as
    /// many points of trajectories.
    fn correct_shape(
        &mut self,
        settings: &Settings,
        dynamics: &mut Dynamics,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        let Some(window) = &mut self.window else { return Ok(()) };
        let mut gaussian = dynamics.gaussian.clone();
        let dimension = gaussian.dimension;
        let wanted = CORRECTING_POINTS.max(CORRECTING_POINTS_PER_DIMENSION * dimension);
        // A draw that falls further is beyond a wall or far up a steep side, where no chain goes.
        let least = target.point().log_density() - 2.0 * LARGEST_ENERGY_ERROR - dimension as f64;
        let mut position = vec![0.0; dimension];
        let mut score = vec![0.0; dimension];
        for _ in 0..wanted.min(window.capacity() - 1) {
            fill_normal(&mut position, rng);
            gaussian.unwhiten(&mut position);
            let value = target.quietly(|x| x.log_density_with_gradient(&position, &mut score))?;
            if value > least && score.iter().all(|slope| slope.is_finite()) {
                window.offer(&[&position, &score]);
                self.window_points += 1.0;
                self.window_transitions += 1.0;
                // Each gradient points to the centre, which may be far from a mode. Later draws are about their mean.
                gaussian.multiply_transposed(&mut score);
                gaussian.multiply(&mut score);
                let weight = (self.window_points + FIRST_WINDOW as f64).recip();
                for ((centre, x), step) in gaussian.centre.iter_mut().zip(&position).zip(&score) {
                    *centre += weight * (x + step - *centre);
                }
            }
        }
        dynamics.load(target)?;
        dynamics.set_gaussian(gaussian);
        self.refit(settings, dynamics, target, rng).map(drop)
    }

    /// Takes a point of a trajectory, whose energy is this far above the start's.
    pub fn observe(&mut self, phase: &Phase, dimension: usize, energy_error: f64) {
        if self.stage != Stage::Finish && energy_error < LARGEST_ENERGY_ERROR {
            if let Some(window) = &mut self.window {
                window.offer(&[&phase.position[..dimension], &phase.score[..dimension]]);
            }
            self.window_points += 1.0;
            self.round.points += 1;
            self.round.misfit += phase.misfit();
        }
    }

    /// Learns from a transition, and says whether it was the last.
    pub fn after(
        &mut self,
        settings: &Settings,
        dynamics: &mut Dynamics,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        let Transition { steps, symmetric_acceptance, mut step_size, .. } = dynamics.last;
        self.round.transitions += 1;
        self.round.steps += u64::from(steps);
        self.window_transitions += 1.0;
        if settings.step_size.is_none() {
            self.tuner.update(&mut step_size, symmetric_acceptance, settings.target_acceptance);
            dynamics.step_size = Some(step_size);
            if step_size > LARGEST_SCALE {
                dynamics.search_step(step_size, target, rng)?;
            }
        }
        let is_full = self.is_searching() && self.round.points >= self.schedule.length;
        if !self.metric_is_final() && (is_full || self.schedule.left(warmup.iteration) == 0) {
            self.end_round(settings, dynamics, target, warmup, rng)?;
        }
        Ok(warmup.is_last(self.metric_is_final() && self.schedule.left(warmup.iteration) == 0))
    }

    /// Refits the metric and decides what comes next.
    fn end_round(
        &mut self,
        settings: &Settings,
        dynamics: &mut Dynamics,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<()> {
        let round = std::mem::take(&mut self.round);
        let dimension = dynamics.gaussian.dimension;
        let done = warmup.iteration + 1;
        // Points that hardly move fit any Gaussian, as between walls, so the step must be a Gaussian's too.
        let least_step = LEAST_NORMAL_STEP / (dimension as f64).sqrt().sqrt();
        let is_moving = dynamics.step_size.is_some_and(|step| step > least_step);
        let divergence = if is_moving { round.misfit / round.points as f64 } else { f64::INFINITY };
        // A fit could only spoil a metric that is exact already, as that of a normal's mode is.
        let is_exact = divergence < NEGLIGIBLE;
        let change = if is_exact { 1.0 } else { self.refit(settings, dynamics, target, rng)? };
        // At equilibrium two log densities differ with a standard deviation near √d.
        let rise =
            (target.point().log_density() - round.first_log_density) / (dimension as f64).sqrt();
        if self.is_searching() {
            let needed_points = (2 * (dimension + FIRST_WINDOW)).min(FAIR_POINTS);
            let has_arrived = self.schedule.length >= needed_points && rise < 1.0;
            let longest = warmup.length.map_or(LONGEST_WINDOW, |_| self.schedule.room / 2);
            if has_arrived || done >= longest {
                self.stage = Stage::Learn;
                self.schedule.open(done, FIRST_WINDOW);
            } else {
                self.schedule.open(done, (2 * self.schedule.length).min(needed_points));
            }
            self.forget_points(1.0);
        } else {
            let is_climbing = rise > CLIMBING;
            let has_settled = is_exact || self.has_settled(divergence, change, dimension);
            let is_longest = self.schedule.length >= LONGEST_WINDOW * self.effort;
            if warmup.length.is_none() && (has_settled && !is_climbing || is_longest) {
                self.stage = Stage::Finish;
            }
            self.steps = round.steps as f64 / round.transitions as f64;
            self.schedule.double();
            self.forget_points(if is_climbing { 1.0 } else { 0.5 });
        }
        if done >= self.schedule.room || self.stage == Stage::Finish {
            self.stage = Stage::Finish;
            self.schedule.open(done, LAST_WINDOW);
            self.window = None;
        }
        Ok(())
    }

    /// Whether the window that has just ended, with this Fisher divergence and this change of the metric, can be the last.
    fn has_settled(&self, divergence: f64, change: f64, dimension: usize) -> bool {
        if divergence < NORMAL && self.window_points >= FAIR_POINTS as f64 {
            return true;
        }
        let usual = if self.is_shape_known { FIRST_WINDOW } else { LAST_WINDOW };
        let shortest = if divergence < CURVED * dimension as f64 { usual } else { CURVED_WINDOW };
        self.schedule.length >= shortest * self.effort && change < STEADY
    }

    fn forget_points(&mut self, share: f64) {
        if let Some(window) = &mut self.window {
            window.drop_oldest(share);
        }
        self.window_points *= 1.0 - share;
        self.window_transitions *= 1.0 - share;
    }

    /// Fits the metric to the window and returns the [`Gaussian::distortion`] of the change.
    fn refit(
        &mut self,
        settings: &Settings,
        dynamics: &mut Dynamics,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<f64> {
        let is_searching = self.is_searching();
        let Some(window) = self.window.as_mut().filter(|window| window.len() >= 3) else {
            return Ok(1.0);
        };
        if self.warps
            && !is_searching
            && window.len() >= FAIR_POINTS / 2
            && dynamics.warps.refit(window, target.parameters())
        {
            dynamics.cached = false;
            dynamics.load(target)?;
        }
        let previous = &dynamics.gaussian;
        let fit = Fit {
            previous,
            correlations: *settings.metric() == Metric::Learnt,
            effective_points: (2.0 * self.window_transitions).min(window.len() as f64),
            reach: if is_searching { SEARCH_REACH } else { REACH },
            step_cost: target.step_cost(),
        };
        let here = &dynamics.current;
        let warps = &mut dynamics.warps;
        let mut failure = None;
        let mut curvature = |x: &mut [f64]| {
            let mut moved =
                Vec::from_iter(here.position.iter().zip(&*x).map(|(at, x)| at + NUDGE * x));
            match target.quietly(|target| warps.evaluate(&mut moved, x, target)) {
                Ok(value) if value.is_finite() => {
                    for (x, score) in x.iter_mut().zip(&*here.score) {
                        *x = (score - *x) / NUDGE;
                    }
                }
                other => {
                    failure = other.err();
                    x.fill(f64::NAN);
                }
            }
        };
        let gaussian = fit.to(window, &mut curvature);
        if let Some(error) = failure {
            return Err(error);
        }
        require_proper(gaussian.scales.iter().copied(), target)?;
        let change = previous.distortion(&gaussian);
        dynamics.set_gaussian(gaussian);
        self.tuner.loosen(1);
        if settings.step_size.is_none() && change > STEADY * STEADY {
            dynamics.search_step(0.5, target, rng)?;
        }
        Ok(change)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_window(length: usize, points: usize) -> Learner {
        let mut learner = Learner::new(1, &Metric::Learnt);
        learner.schedule = Schedule::new(usize::MAX, length);
        learner.window_points = points as f64;
        learner
    }

    #[test]
    fn a_normal_target_settles_at_once_but_only_on_enough_points() {
        assert!(after_window(FIRST_WINDOW, FAIR_POINTS).has_settled(0.1, 5.0, 10));
        assert!(!after_window(FIRST_WINDOW, FAIR_POINTS - 1).has_settled(0.1, 1.0, 10));
    }

    #[test]
    fn any_other_needs_a_steady_metric_and_a_window_that_grows_with_curvature_and_effort() {
        let mut learner = after_window(LAST_WINDOW, FAIR_POINTS);
        assert!(learner.has_settled(2.0, 1.5, 10));
        assert!(!learner.has_settled(2.0, 2.5, 10));
        assert!(!learner.has_settled(8.0, 1.5, 10));
        assert!(after_window(CURVED_WINDOW, FAIR_POINTS).has_settled(8.0, 1.5, 10));
        learner.effort = 3;
        assert!(!learner.has_settled(2.0, 1.5, 10));
    }
}
