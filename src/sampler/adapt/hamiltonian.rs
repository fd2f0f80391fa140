//! Warm-up for the Hamiltonian samplers: it goes on until the metric has settled, and no longer.
//!
//! It learns from every point of each trajectory, not only from the draws.

use serde::{Deserialize, Serialize};

use super::require_proper;
use super::schedule::Schedule;
use super::step_size::StepTuner;
use crate::geometry::fisher::{Fit, LARGEST_DENSE, NEGLIGIBLE};
use crate::geometry::{Gaussian, LARGEST_SCALE, Window};
use crate::sampler::hamiltonian::{Dynamics, Phase, Settings, Transition};
use crate::sampler::{Metric, Target, Warmup};
use crate::{Generator, Result};

/// The most transitions that automatic warm-up spends searching.
const LONGEST_SEARCH: usize = 1000;
/// Transitions in the first window of learning; each later one is twice as long.
const FIRST_WINDOW: usize = 10;
/// Transitions that tune only the step size, at the end of automatic warm-up.
const LAST_WINDOW: usize = 40;
/// So many points are never too few for a fit.
const FAIR_POINTS: usize = 128;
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
    /// The Fisher divergence from a standard normal in the last round of learning.
    pub divergence: f64,
    /// The mean number of steps in that round's trajectories.
    pub steps: f64,
    stage: Stage,
    /// A window of the search also ends once it has as many points as it may have transitions.
    schedule: Schedule,
    /// The latest rounds of the search in which the log density did not rise.
    level_rounds: u32,
    window: Window,
    window_transitions: f64,
    tuner: StepTuner,
    /// The factor by which a window must be longer than usual to end learning.
    pub effort: usize,
}

impl Learner {
    pub fn new(dimension: usize) -> Self {
        let capacity = if dimension <= LARGEST_DENSE { 512.max(6 * dimension) } else { 256 };
        Self {
            round: Round::default(),
            divergence: f64::INFINITY,
            steps: 1.0,
            stage: Stage::Search,
            schedule: Schedule::default(),
            level_rounds: 0,
            window: Window::new(2 * dimension, capacity),
            window_transitions: 0.0,
            tuner: StepTuner::default(),
            effort: 1,
        }
    }

    /// Whether the chain is still on its way to the typical set.
    pub fn is_searching(&self) -> bool {
        self.stage == Stage::Search
    }

    /// The chain starts in the typical set, with a metric that fits it roughly.
    pub fn skip_search(&mut self) {
        self.stage = Stage::Learn;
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
    ) -> Result<()> {
        if self.round.transitions == 0 {
            self.round.first_log_density = target.point().log_density();
        }
        if warmup.iteration > 0 {
            return Ok(());
        }
        // A fit to fewer points than dimensions would be worse than the metric it replaces.
        let first =
            if self.is_searching() { 6 } else { FIRST_WINDOW.max(dynamics.gaussian.dimension / 2) };
        self.schedule = Schedule::new(Schedule::room(warmup.length, 6), first);
        if settings.metric().is_learnt() && self.is_searching() {
            // A Gaussian of scale s, one unit from its centre, has the gradient 1/s².
            dynamics.load(target)?;
            let score = dynamics.current.score[..dynamics.gaussian.dimension].iter();
            let scales = score
                .map(|g| g.abs().sqrt().recip())
                .map(|s| if s.is_normal() { s.min(1e6) } else { 1.0 });
            dynamics.set_gaussian(Gaussian::diagonal(&Vec::from_iter(scales)));
        }
        Ok(())
    }

    /// Takes a point of a trajectory, whose energy is this far above the start's.
    pub fn observe(&mut self, phase: &Phase, dimension: usize, energy_error: f64) {
        if self.stage != Stage::Finish && energy_error < 4.0 {
            self.window.offer(&[&phase.position[..dimension], &phase.score[..dimension]]);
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
        let Transition { steps, acceptance, symmetric_acceptance, mut step_size, .. } =
            dynamics.last;
        self.round.transitions += 1;
        self.round.steps += u64::from(steps);
        self.window_transitions += 1.0;
        if settings.step_size.is_none() {
            let acceptance = if self.is_searching() { acceptance } else { symmetric_acceptance };
            self.tuner.update(&mut step_size, acceptance, settings.target_acceptance);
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
        let (dimension, done, length) =
            (dynamics.gaussian.dimension, warmup.iteration + 1, self.schedule.length);
        // Points that hardly move fit any Gaussian, so the step must be a Gaussian's too.
        let moving =
            dynamics.step_size.is_some_and(|step| step * (dimension as f64).powf(0.25) > 0.4);
        let divergence = if moving { round.misfit / round.points as f64 } else { f64::INFINITY };
        let exact = divergence < NEGLIGIBLE;
        // A fit to few points would spoil a metric that is good already, such as that of a mode.
        let is_scant = !exact
            && !self.is_searching()
            && self.window.len() < (8 * dimension + 40).min(FAIR_POINTS);
        let is_kept = exact || is_scant && divergence < 0.1 * dimension as f64;
        let change = if is_kept { 1.0 } else { self.refit(settings, dynamics, target, rng)? };
        // At equilibrium two log densities differ with a standard deviation near √d.
        let rise =
            (target.point().log_density() - round.first_log_density) / (dimension as f64).sqrt();
        if self.stage == Stage::Search {
            let most_points =
                (2 * dimension + 16).min(if dimension <= LARGEST_DENSE { 500 } else { 128 });
            let informed = length >= most_points || divergence < 1.0;
            self.level_rounds = if informed && rise < 1.0 { self.level_rounds + 1 } else { 0 };
            let arrived = self.level_rounds >= if change < 3.0 { 1 } else { 3 };
            self.schedule.open(done, (2 * length).min(most_points));
            self.forget_points(1.0);
            if arrived || done >= warmup.length.map_or(LONGEST_SEARCH, |_| self.schedule.room / 2) {
                self.stage = Stage::Learn;
                self.schedule.open(done, FIRST_WINDOW);
            }
        } else {
            let steps = round.steps as f64 / round.transitions as f64;
            let climbing = rise > 3.0 + 3.0 / (dimension as f64).sqrt();
            let is_gaussian = !is_scant && divergence < (0.04 * dimension as f64).min(0.25);
            // A short window sees only part of a strongly curved target, and fits that part well.
            let shortest = if divergence < 0.6 * dimension as f64 { 4 } else { 16 }
                * FIRST_WINDOW
                * self.effort;
            let is_steady = length >= shortest && change < 2.0;
            // A metric that keeps changing without making trajectories shorter is as good as any.
            let is_futile = length >= 32 * FIRST_WINDOW * self.effort
                && (0.8 * self.steps..f64::from(1 << settings.max_depth) / 2.0).contains(&steps);
            let settled = !climbing && (is_gaussian || is_steady || is_futile)
                || length >= 256 * FIRST_WINDOW;
            (self.divergence, self.steps) = (divergence, steps);
            self.schedule.double();
            self.forget_points(if climbing { 1.0 } else { 0.25 });
            if settled && warmup.length.is_none() {
                self.stage = Stage::Finish;
            }
        }
        if done >= self.schedule.room || self.stage == Stage::Finish {
            self.stage = Stage::Finish;
            self.schedule.open(done, LAST_WINDOW.max(done / 10));
            self.window.release();
        }
        Ok(())
    }

    fn forget_points(&mut self, share: f64) {
        self.window.drop_oldest(share);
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
        if !settings.metric().is_learnt() || self.window.len() < 3 {
            return Ok(1.0);
        }
        let previous = &dynamics.gaussian;
        let fit = Fit {
            previous,
            correlations: *settings.metric() == Metric::Learnt,
            effective_points: (2.0 * self.window_transitions).min(self.window.len() as f64),
            reach: if self.stage == Stage::Search { 1e3 } else { 3.0 },
            step_cost: target.step_cost(),
        };
        let (here, mut failure) = (&dynamics.current, None);
        let mut curvature = |x: &mut [f64]| {
            let moved = Vec::from_iter(here.position.iter().zip(&*x).map(|(at, x)| at + NUDGE * x));
            match target.quietly(|target| target.log_density_with_gradient(&moved, x)) {
                Ok(value) if value.is_finite() => {
                    x.iter_mut().zip(&*here.score).for_each(|(x, score)| *x = (score - *x) / NUDGE)
                }
                other => {
                    failure = other.err();
                    x.fill(f64::NAN);
                }
            }
        };
        let gaussian = fit.to(&self.window, &mut curvature);
        failure.map_or(Ok(()), Err)?;
        require_proper(gaussian.scales.iter().copied(), target)?;
        let change = previous.distortion(&gaussian);
        dynamics.set_gaussian(gaussian);
        self.tuner.loosen(if change < 2.0 { 4 } else { 1 });
        if settings.step_size.is_none() && change > 4.0 {
            dynamics.search_step(0.5, target, rng)?;
        }
        Ok(change)
    }
}
