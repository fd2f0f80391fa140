//! The t-preconditioned Crank-Nicolson sampler, mixed with slice sweeps.
//!
//! Warm-up is that of the slice sampler, then a fit of the t to draws, and then a trial of the steps against the sweeps.

mod kernel;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use self::kernel::Kernel;
use super::compose::forward;
use super::slice::SliceState;
use super::trial::{Entrant, LONGEST, Safeguard, Trial};
use super::{Findings, Gaussian, Sampler, Slice, Target, Tuning, Warmup};
use crate::density::VALUE_COST;
use crate::geometry::Window;
use crate::math::variates::pick;
use crate::{Generator, Result};

/// Beyond this dimension, no t fitted to a warm-up's draws is close enough to be of use.
const LARGEST_DIMENSION: usize = 60;
/// The values of ρ on trial. The slice sweep is the kernel after these.
const CORRELATIONS: [f64; 3] = [0.0, 0.7, 0.93];
const SWEEP: usize = CORRELATIONS.len();
/// Steps can stick in a tail, and sweeps cannot.
const SAFEGUARD: Safeguard = Safeguard::of(SWEEP);
/// The evaluations that a sweep takes for each dimension.
const SWEEP_EVALUATIONS: usize = 5;
/// The sweeps of a first attempt that has an approximation to begin from. The t is then fitted for as many
/// transitions, and two more for each dimension.
const SHORT: usize = 24;
/// The draws that a transition of fitting gives.
const DRAWS_OF_FITTING: usize = 16;

/// t-preconditioned Crank-Nicolson steps (Karamanis and others, 2022) mixed with sweeps of
/// [`Slice`], where warm-up finds that they pay, and `Slice` alone where not. It needs no gradient,
/// and is what [`sample`](crate::sample) runs without one where no [mixture](super::AdaptiveMixture) serves.
///
/// On a target that is not far from normal, an effective draw takes a few evaluations, where a
/// slice sweep takes about five for each dimension.
///
/// ```
/// use ergodic::prelude::*;
/// use ergodic::sampler::CrankNicolson;
///
/// let normal = density(5, |x| -0.5 * x.iter().map(|x| x * x).sum::<f64>());
/// let chain = CrankNicolson::new().on(&normal).seed(1).run()?;
/// assert!(chain.counts().evaluations < 5 * chain.total_draws() as u64);
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct CrankNicolson {
    slice: Slice,
}

/// The state of a [`CrankNicolson`] chain.
#[derive(Clone, Serialize, Deserialize)]
pub struct CrankNicolsonState {
    inner: SliceState,
    stage: Stage,
    has_approximation: bool,
    effort: usize,
}

#[derive(Clone, Serialize, Deserialize)]
enum Stage {
    WarmingSlice,
    Fitting { kernel: Kernel, draws: Window, transitions: usize },
    Trying { kernel: Kernel, trial: Trial },
    Stepping(Steps),
    SweepsAlone,
}

/// A transition is some steps, and by chance a sweep.
#[derive(Clone, Serialize, Deserialize)]
struct Steps {
    kernel: Kernel,
    /// The weight of each ρ.
    weights: Vec<f64>,
    count: usize,
    sweep_chance: f64,
}

impl CrankNicolson {
    /// A sampler that tunes everything itself.
    pub fn new() -> Self {
        Self::default()
    }

    /// A transition of the slice sampler's warm-up, and the stage that follows it.
    fn warm_slice(
        &self,
        state: &mut CrankNicolsonState,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<Stage> {
        let dimension = target.parameters().dimension();
        // The trial gets as many transitions as the fit.
        let needed = 2 * fitting_length(dimension, state.effort);
        let has_room = dimension <= LARGEST_DIMENSION
            && warmup.length.is_none_or(|length| length >= 2 * needed);
        let length = match warmup.length {
            Some(length) if has_room => Some(length - needed),
            None if has_room && state.has_approximation && state.effort == 1 => Some(SHORT),
            length => length,
        };
        let own = Warmup { length, ..warmup };
        if !own.is_last(self.slice.warm_up(&mut state.inner, target, own, rng)?) {
            return Ok(Stage::WarmingSlice);
        }
        Ok(match self.slice.approximation(&state.inner) {
            Some(gaussian) if has_room => Stage::Fitting {
                kernel: Kernel::new(gaussian.clone()),
                draws: Window::new(dimension, needed * DRAWS_OF_FITTING),
                transitions: 0,
            },
            _ => Stage::SweepsAlone,
        })
    }

    /// Makes about a sweep's worth of the trial, and says whether that is over.
    fn try_kernels(
        &self,
        kernel: &mut Kernel,
        trial: &mut Trial,
        slice: &mut SliceState,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<bool> {
        kernel.load(target);
        for _ in 0..DRAWS_OF_FITTING * target.point().position().len().div_ceil(2) {
            match trial.next() {
                None => return Ok(true),
                Some(SWEEP) => {
                    trial.run(SWEEP, target, |target| self.slice.step(slice, target, rng))?;
                    return Ok(false);
                }
                Some(k) => {
                    trial.run(k, target, |target| kernel.step(CORRELATIONS[k], target, rng))?
                }
            }
        }
        Ok(false)
    }
}

fn fitting_length(dimension: usize, effort: usize) -> usize {
    (SHORT + 2 * dimension) * effort
}

fn new_trial(dimension: usize, effort: usize) -> Trial {
    let mut kernels = vec![Entrant::ready(VALUE_COST); SWEEP];
    kernels.push(Entrant::ready(VALUE_COST * (SWEEP_EVALUATIONS * dimension) as f64));
    Trial::new(kernels, 0.0, effort).lasting(LONGEST * dimension)
}

/// What follows a trial. A transition gets the steps for about one effective draw, but costs no more than a sweep.
fn outcome(kernel: Kernel, trial: &Trial) -> Stage {
    let mut weights = trial.chances(SAFEGUARD);
    let of_sweeps = weights.remove(SWEEP);
    let of_steps: f64 = weights.iter().sum();
    if of_steps == 0.0 {
        return Stage::SweepsAlone;
    }
    let draws: f64 = (0..SWEEP).map(|k| weights[k] * trial.kernel(k).efficiency()).sum();
    let most = (trial.kernel(SWEEP).transition_cost() / VALUE_COST).min(of_steps / of_sweeps);
    let count = (of_steps / draws).min(most).ceil();
    let sweep_chance = (count * of_sweeps / of_steps).min(1.0);
    Stage::Stepping(Steps { kernel, weights, count: count as usize, sweep_chance })
}

impl Sampler for CrankNicolson {
    type State = CrankNicolsonState;

    fn start(&self, target: &mut Target, rng: &mut Generator) -> Result<Self::State> {
        Ok(CrankNicolsonState {
            inner: self.slice.start(target, rng)?,
            stage: Stage::WarmingSlice,
            has_approximation: false,
            effort: 1,
        })
    }

    fn step(
        &self,
        state: &mut Self::State,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        if let Stage::Stepping(Steps { kernel, weights, count, sweep_chance }) = &mut state.stage {
            kernel.load(target);
            for _ in 0..*count {
                let k = pick(weights.iter().copied(), rng).unwrap_or(0);
                kernel.step(CORRELATIONS[k], target, rng)?;
            }
            if rng.random::<f64>() >= *sweep_chance {
                return Ok(());
            }
        }
        self.slice.step(&mut state.inner, target, rng)
    }

    fn warm_up(
        &self,
        state: &mut Self::State,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        let dimension = target.parameters().dimension();
        match &mut state.stage {
            Stage::WarmingSlice => state.stage = self.warm_slice(state, target, warmup, rng)?,
            Stage::Fitting { kernel, draws, transitions } => {
                self.slice.step(&mut state.inner, target, rng)?;
                kernel.load(target);
                for _ in 0..DRAWS_OF_FITTING {
                    for step in 0..dimension.div_ceil(2) {
                        // The two bolder values of ρ take turns.
                        let correlation = CORRELATIONS[(draws.len() + step) % 2];
                        kernel.step(correlation, target, rng)?;
                    }
                    draws.offer(&[target.point().position()]);
                }
                *transitions += 1;
                let length = fitting_length(dimension, state.effort);
                if *transitions == length / 3 || *transitions == length {
                    kernel.refit(draws);
                }
                if *transitions == length {
                    let trial = new_trial(dimension, state.effort);
                    state.stage = Stage::Trying { kernel: kernel.clone(), trial };
                }
            }
            Stage::Trying { kernel, trial } => {
                let is_over = self.try_kernels(kernel, trial, &mut state.inner, target, rng)?;
                if is_over || warmup.is_last(false) {
                    state.stage = outcome(kernel.clone(), trial);
                }
            }
            Stage::Stepping(_) | Stage::SweepsAlone => self.step(state, target, rng)?,
        }
        Ok(warmup.is_last(matches!(state.stage, Stage::Stepping(_) | Stage::SweepsAlone)))
    }

    fn adopt(&self, state: &mut Self::State, findings: &Findings) {
        self.slice.adopt(&mut state.inner, findings);
        state.has_approximation = findings.approximation().is_some();
        state.effort = findings.effort();
    }

    forward!(self, state => self.slice, state.inner; approximation);

    fn settings(&self) -> String {
        "CrankNicolson".into()
    }

    fn tuning(&self, state: &Self::State) -> Tuning {
        let mut tuning = self.slice.tuning(&state.inner);
        let Stage::Stepping(steps) = &state.stage else { return tuning };
        let used = CORRELATIONS.iter().zip(&steps.weights).filter(|&(_, &weight)| weight > 0.0);
        tuning.method.insert_str(0, "Crank-Nicolson with ");
        tuning
            .with("correlations", Vec::from_iter(used.map(|(&correlation, _)| correlation)))
            .with("steps", [steps.count as f64])
            .with("slice_share", [steps.sweep_chance])
    }
}
