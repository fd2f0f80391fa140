//! Warm-up for the Hamiltonian samplers: it goes on until the metric has settled, and no longer.
//!
//! It runs NUTS and learns from every point of each trajectory, not only from the draws.

use serde::{Deserialize, Serialize};

use super::directions::LARGEST_DENSE;
use super::fisher::{Fit, NEGLIGIBLE};
use super::step_size::StepTuner;
use super::window::Window;
use super::{LARGEST_SCALE, funnels, require_proper};
use crate::error::{require_fraction, require_positive};
use crate::sampler::hamiltonian::{Dynamics, Funnel, Phase, Transition, TreeRule};
use crate::sampler::whitening::Whitening;
use crate::sampler::{Metric, Target, Warmup};
use crate::{Generator, Result};

/// Trajectories stay this shallow until the chain has found the typical set.
const SEARCH_DEPTH: u32 = 5;
/// The most transitions that automatic warm-up spends searching.
const LONGEST_SEARCH: usize = 1000;
/// Transitions in the first window of learning; each later one is twice as long.
const FIRST_WINDOW: usize = 10;
/// Transitions that tune only the step size, at the end of automatic warm-up.
const LAST_WINDOW: usize = 30;

/// Below this Fisher divergence for each dimension, a target is close to Gaussian.
pub(crate) const NEARLY_GAUSSIAN: f64 = 0.25;

/// The settings that all Hamiltonian samplers have.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub step_size: Option<f64>,
    pub target_acceptance: f64,
    pub metric: Option<Metric>,
    pub max_depth: u32,
    pub halving: bool,
    /// Whether to look for funnels once the metric is final.
    pub seek_funnels: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            step_size: None,
            target_acceptance: 0.8,
            metric: None,
            max_depth: 10,
            halving: true,
            seek_funnels: false,
        }
    }
}

impl Settings {
    fn metric(&self) -> &Metric {
        Metric::chosen(&self.metric, self.step_size)
    }
}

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

impl Round {
    /// The Fisher divergence of the whitened target from a standard normal.
    pub fn divergence(&self) -> f64 {
        self.misfit / self.points as f64
    }
}

/// A Hamiltonian chain with its step size, its last transition, and the progress of its tuning.
#[derive(Clone, Serialize, Deserialize)]
pub struct HamiltonianState {
    pub(crate) dynamics: Dynamics,
    /// `None` until the first transition has searched for one.
    pub(crate) step_size: Option<f64>,
    pub(crate) last: Transition,
    pub(crate) round: Round,
    /// The Fisher divergence in the last round of learning.
    pub(crate) divergence: f64,
    /// The mean number of steps in that round's trajectories.
    pub(crate) steps: f64,
    pub(crate) funnels: Vec<Funnel>,
    stage: Stage,
    /// The points (when searching) or transitions that end the round.
    goal: usize,
    /// The latest rounds of the search in which the log density did not rise.
    level_rounds: u32,
    window: Window,
    window_transitions: f64,
    tuner: StepTuner,
}

impl HamiltonianState {
    pub(crate) fn new(
        sampler: &'static str,
        settings: &Settings,
        target: &mut Target,
    ) -> Result<Self> {
        settings.step_size.map_or(Ok(()), |step| require_positive("step_size", step))?;
        require_fraction("target_acceptance", settings.target_acceptance)?;
        let dimension = target.parameters().dimension();
        let capacity = if dimension <= LARGEST_DENSE { 512.max(6 * dimension) } else { 256 };
        Ok(Self {
            dynamics: Dynamics::new(sampler, settings.metric().whitening(dimension)?, target)?,
            step_size: settings.step_size,
            last: Transition::default(),
            round: Round::default(),
            divergence: f64::INFINITY,
            steps: 1.0,
            funnels: Vec::new(),
            stage: Stage::Search,
            goal: 6,
            level_rounds: 0,
            window: Window::new(2 * dimension, capacity),
            window_transitions: 0.0,
            tuner: StepTuner::default(),
        })
    }

    /// The step size; without warm-up, the first transition finds one.
    #[inline]
    pub(crate) fn step_size(&mut self, target: &mut Target, rng: &mut Generator) -> Result<f64> {
        match self.step_size {
            Some(step) => Ok(step),
            None => Ok(*self.step_size.insert(self.dynamics.search_step(1.0, target, rng)?)),
        }
    }

    /// One NUTS transition with the tuning as it stands.
    pub(crate) fn step(
        &mut self,
        settings: &Settings,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        let step_size = self.step_size(target, rng)?;
        let rule = TreeRule { step_size, max_depth: settings.max_depth, halving: settings.halving };
        self.last = self.dynamics.grow_tree(rule, target, rng, &mut |_, _| {})?;
        Ok(())
    }

    pub(crate) fn metric_is_final(&self) -> bool {
        self.stage == Stage::Finish
    }

    /// One transition of warm-up. Returns whether it was the last.
    pub(crate) fn warm_up(
        &mut self,
        settings: &Settings,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        if warmup.iteration == 0 && settings.metric().is_learnt() {
            self.guess_scales(target)?;
        }
        self.explore(settings, target, rng)?;

        // With a set length, the metric takes all but the last sixth.
        let done = warmup.iteration + 1;
        let left = warmup.length.map(|length| (length - length.div_ceil(6)).saturating_sub(done));
        let round_is_over = match self.stage {
            Stage::Search => self.round.points >= self.goal || self.round.transitions >= self.goal,
            Stage::Learn => {
                self.round.transitions >= self.goal && left.is_none_or(|left| left >= self.goal)
            }
            Stage::Finish => false,
        };
        if round_is_over || (left == Some(0) && self.stage != Stage::Finish) {
            self.end_round(settings, target, done, left, rng)?;
        }
        let finished = self.stage == Stage::Finish && self.round.transitions >= self.goal;
        Ok(warmup.length.map_or(finished, |length| done >= length))
    }

    /// A Gaussian of scale s, one unit from its centre, has the gradient 1/s².
    fn guess_scales(&mut self, target: &mut Target) -> Result<()> {
        self.dynamics.load(target)?;
        let score = &self.dynamics.current.score[..self.dynamics.whitening.dimension];
        let scale = |g: &f64| {
            Some(g.abs().sqrt().recip()).filter(|s| s.is_normal()).map_or(1.0, |s| s.min(1e6))
        };
        self.dynamics
            .set_whitening(Whitening::diagonal(&score.iter().map(scale).collect::<Vec<_>>()));
        Ok(())
    }

    /// One NUTS transition that feeds the window and tunes the step size.
    fn explore(
        &mut self,
        settings: &Settings,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        let mut step_size = self.step_size(target, rng)?;
        let Self { dynamics, round, window, stage, .. } = self;
        if round.transitions == 0 {
            round.first_log_density = target.point().log_density();
        }
        // Far out in the tails energy errors are huge but harmless: no step is halved for them.
        let searching = *stage == Stage::Search;
        let max_depth = settings.max_depth.min(if searching { SEARCH_DEPTH } else { u32::MAX });
        let rule = TreeRule { step_size, max_depth, halving: settings.halving && !searching };
        let dimension = dynamics.whitening.dimension;
        let mut visit = |phase: &Phase, energy_error: f64| {
            if *stage != Stage::Finish && energy_error < 4.0 {
                window.offer(&[&phase.position[..dimension], &phase.score[..dimension]]);
                round.points += 1;
                round.misfit += phase.misfit();
            }
        };
        self.last = dynamics.grow_tree(rule, target, rng, &mut visit)?;
        round.transitions += 1;
        round.steps += u64::from(self.last.steps);
        self.window_transitions += 1.0;
        if settings.step_size.is_none() {
            let acceptance = if searching { self.last.acceptance } else { self.last.accuracy };
            self.tuner.update(&mut step_size, acceptance, settings.target_acceptance);
            if step_size > LARGEST_SCALE {
                step_size = self.dynamics.search_step(step_size, target, rng)?;
            }
            self.step_size = Some(step_size);
        }
        Ok(())
    }

    /// Refits the metric and decides what comes next.
    fn end_round(
        &mut self,
        settings: &Settings,
        target: &mut Target,
        done: usize,
        left: Option<usize>,
        rng: &mut Generator,
    ) -> Result<()> {
        let round = std::mem::take(&mut self.round);
        let dimension = self.dynamics.whitening.dimension;
        // Points that hardly move fit any Gaussian, so the step must be a Gaussian's too.
        let moving = self.step_size.is_some_and(|step| step * (dimension as f64).powf(0.25) > 0.4);
        let divergence = if moving { round.divergence() } else { f64::INFINITY };
        let exact = divergence < NEGLIGIBLE;
        let change = if exact { 1.0 } else { self.refit(settings, target, rng)? };
        // At equilibrium two log densities differ with a standard deviation near √d.
        let rise =
            (target.point().log_density() - round.first_log_density) / (dimension as f64).sqrt();
        if self.stage == Stage::Search {
            let most_points =
                (2 * dimension + 16).min(if dimension <= LARGEST_DENSE { 500 } else { 128 });
            let informed = self.goal >= most_points || divergence < 1.0;
            self.level_rounds = if informed && rise < 1.0 { self.level_rounds + 1 } else { 0 };
            let arrived = self.level_rounds >= if change < 3.0 { 1 } else { 3 };
            self.goal = (2 * self.goal).min(most_points);
            self.forget_points(1.0);
            if arrived || done >= left.unwrap_or(LONGEST_SEARCH) {
                (self.stage, self.goal) = (Stage::Learn, FIRST_WINDOW);
            }
        } else {
            let steps = round.steps as f64 / round.transitions as f64;
            let climbing = rise > 3.0 + 3.0 / (dimension as f64).sqrt();
            let is_gaussian = divergence < (0.04 * dimension as f64).min(0.25);
            // A short window sees only part of a strongly curved target, and fits that part well.
            let shortest = if divergence < 0.6 * dimension as f64 { 4 } else { 16 } * FIRST_WINDOW;
            let is_steady = self.goal >= shortest && change < 2.0;
            // A metric that keeps changing without making trajectories shorter is as good as any.
            let is_futile = self.goal >= 32 * FIRST_WINDOW
                && (0.8 * self.steps..f64::from(1 << settings.max_depth) / 2.0).contains(&steps);
            let settled = !climbing && (is_gaussian || is_steady || is_futile)
                || self.goal >= 256 * FIRST_WINDOW;
            (self.divergence, self.steps) = (divergence, steps);
            self.goal *= 2;
            self.forget_points(if climbing { 1.0 } else { 0.25 });
            if settled && left.is_none() {
                self.stage = Stage::Finish;
            }
        }
        if left == Some(0) || self.stage == Stage::Finish {
            (self.stage, self.goal) = (Stage::Finish, LAST_WINDOW.max(done / 10));
            if settings.seek_funnels && self.divergence > NEARLY_GAUSSIAN * dimension as f64 {
                self.funnels = funnels::find(&self.window, dimension);
            }
            self.window.release();
        }
        Ok(())
    }

    fn forget_points(&mut self, share: f64) {
        self.window.drop_oldest(share);
        self.window_transitions *= 1.0 - share;
    }

    /// Fits the metric to the window and returns the [`Whitening::distortion`] of the change.
    fn refit(
        &mut self,
        settings: &Settings,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<f64> {
        if !settings.metric().is_learnt() || self.window.len() < 3 {
            return Ok(1.0);
        }
        let previous = &self.dynamics.whitening;
        let fit = Fit {
            previous,
            correlations: *settings.metric() == Metric::Learnt,
            effective_points: (2.0 * self.window_transitions).min(self.window.len() as f64),
            reach: if self.stage == Stage::Search { 1e3 } else { 3.0 },
        };
        let whitening = fit.to(&self.window);
        require_proper(whitening.scales.iter().copied(), target)?;
        let change = previous.distortion(&whitening);
        self.dynamics.set_whitening(whitening);
        self.tuner.loosen(if change < 2.0 { 4 } else { 1 });
        if settings.step_size.is_none() && change > 4.0 {
            self.step_size = Some(self.dynamics.search_step(0.5, target, rng)?);
        }
        Ok(change)
    }
}
