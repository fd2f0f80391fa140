//! The choice between a fitted mixture and a plain sampler.

use std::sync::Arc;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::{Kernel, SETTLING, tuning_of};
use crate::density::VALUE_COST;
use crate::geometry::mixture::{Surveyed, draw_operations};
use crate::sampler::hamiltonian::Transition;
use crate::sampler::trial::{DRAW_COST, Entrant, Safeguard, Trial};
use crate::sampler::{Findings, Gaussian, MixtureUse, Sampler, Target, Tuning, Warmup};
use crate::{Generator, Result};

/// The kernels of the trial.
const PLAIN: usize = 0;
const MIXTURE: usize = 1;
/// The evaluations for each dimension that a slice sweep takes. Where a mixture fits poorly, so does the t of the
/// plain sampler, whose effective draws then cost at least a sweep.
const SWEEP_EVALUATIONS: f64 = 5.0;

/// The plain sampler alone, until it is told of a fit. That runs alone if no plain sampler could do better, and else
/// a trial sets their shares.
#[derive(Clone)]
pub(in crate::sampler) struct MixtureOr<S> {
    pub plain: S,
    pub mixture_use: MixtureUse,
}

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::sampler) struct MixtureOrState<State> {
    plain: State,
    kernel: Option<Kernel>,
    has_survey_failed: bool,
    stage: Stage,
    /// The share of the transitions that the plain sampler makes.
    plain_chance: f64,
    /// The kernel of the last transition.
    last: usize,
    effort: usize,
}

#[derive(Clone, Serialize, Deserialize)]
enum Stage {
    TuningPlain,
    /// The mixture runs alone.
    Settling,
    Trying(Box<Trial>),
    Chosen,
}

fn new_trial(effort: usize) -> Stage {
    Stage::Trying(Box::new(Trial::new(vec![Entrant::ready(VALUE_COST); 2], DRAW_COST, effort)))
}

impl<S: Sampler> MixtureOr<S> {
    #[inline]
    fn transition(
        &self,
        index: usize,
        state: &mut MixtureOrState<S::State>,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        let last = std::mem::replace(&mut state.last, index);
        match &mut state.kernel {
            Some(kernel) if index == MIXTURE => kernel.step(target, rng),
            _ => {
                if last == MIXTURE {
                    self.plain.forget(&mut state.plain);
                }
                self.plain.step(&mut state.plain, target, rng)
            }
        }
    }

    /// One transition of the trial, and the stage that follows it.
    fn try_kernel(
        &self,
        mut trial: Box<Trial>,
        state: &mut MixtureOrState<S::State>,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<Stage> {
        let Some(index) = trial.next() else {
            // The plain sampler follows a neck or a tail further than the survey may have.
            state.plain_chance = trial.chances(Safeguard::of(PLAIN))[PLAIN];
            return Ok(Stage::Chosen);
        };
        trial.run(index, target, |target| self.transition(index, state, target, rng))?;
        if let (MIXTURE, Some(kernel)) = (index, &state.kernel) {
            let operations = kernel.stride() * draw_operations(target.parameters().dimension());
            trial.charge(MIXTURE, operations / target.step_cost());
        }
        Ok(Stage::Trying(trial))
    }
}

impl<S: Sampler> Sampler for MixtureOr<S> {
    type State = MixtureOrState<S::State>;

    fn start(&self, target: &mut Target, rng: &mut Generator) -> Result<Self::State> {
        Ok(MixtureOrState {
            plain: self.plain.start(target, rng)?,
            kernel: None,
            has_survey_failed: false,
            stage: Stage::TuningPlain,
            plain_chance: 1.0,
            last: PLAIN,
            effort: 1,
        })
    }

    fn adopt(&self, state: &mut Self::State, findings: &Findings) {
        self.plain
            .adopt(&mut state.plain, &Findings { surveyed: Surveyed::No, ..findings.clone() });
        state.has_survey_failed = matches!(findings.surveyed, Surveyed::Failed);
        state.effort = findings.effort();
        let (None, Some(fit)) = (&state.kernel, findings.surveyed.fit()) else { return };
        state.kernel = Some(Kernel::new(Arc::clone(fit)));
        let beats_sweeps =
            fit.efficiency * SWEEP_EVALUATIONS * fit.mixture.dimension() as f64 > 1.0;
        if matches!(state.stage, Stage::Chosen) {
            state.stage = new_trial(state.effort);
        } else if self.mixture_use == MixtureUse::First
            && beats_sweeps
            && findings.failed_attempts == 0
        {
            state.stage = Stage::Settling;
            state.plain_chance = 0.0;
        }
    }

    #[inline]
    fn step(
        &self,
        state: &mut Self::State,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        let is_plain = state.plain_chance == 1.0 || rng.random::<f64>() < state.plain_chance;
        self.transition(if is_plain { PLAIN } else { MIXTURE }, state, target, rng)
    }

    fn warm_up(
        &self,
        state: &mut Self::State,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        state.stage = match std::mem::replace(&mut state.stage, Stage::Chosen) {
            Stage::TuningPlain => {
                let is_tuned = self.plain.warm_up(&mut state.plain, target, warmup, rng)?;
                if !warmup.is_last(is_tuned) {
                    Stage::TuningPlain
                } else if state.kernel.is_some() {
                    // Under a set length there is no time left for the trial, and these shares stand.
                    state.plain_chance = 0.5;
                    new_trial(state.effort)
                } else {
                    Stage::Chosen
                }
            }
            Stage::Trying(trial) => self.try_kernel(trial, state, target, rng)?,
            stage => {
                self.step(state, target, rng)?;
                if warmup.iteration + 1 < SETTLING { stage } else { Stage::Chosen }
            }
        };
        Ok(warmup.is_last(matches!(state.stage, Stage::Chosen)))
    }

    fn forget(&self, state: &mut Self::State) {
        self.plain.forget(&mut state.plain);
        if let Some(kernel) = &mut state.kernel {
            kernel.forget();
        }
    }

    fn statistics(&self, state: &Self::State) -> Vec<String> {
        self.plain.statistics(&state.plain)
    }

    fn record(&self, state: &Self::State, statistics: &mut [f64]) {
        if state.last == PLAIN {
            self.plain.record(&state.plain, statistics);
        } else {
            Transition::NONE.record(statistics);
        }
        if state.plain_chance < 1.0 {
            Transition::blank_energy(statistics);
        }
    }

    fn tuning(&self, state: &Self::State) -> Tuning {
        let mut plain = self.plain.tuning(&state.plain);
        match &state.kernel {
            Some(kernel) if state.plain_chance == 0.0 => tuning_of(kernel),
            Some(kernel) if state.plain_chance < 1.0 => {
                let own = tuning_of(kernel);
                let share = 1.0 - state.plain_chance;
                let percent = (100.0 * share).clamp(1.0, 99.0);
                plain.method = format!("{percent:.0}% {}, else {}", own.method, plain.method);
                plain.values.extend(own.values);
                plain.with("mixture_share", [share])
            }
            _ => {
                if state.has_survey_failed {
                    plain.method += ", as no mixture fitted the target";
                }
                plain
            }
        }
    }

    fn approximation<'s>(&self, state: &'s Self::State) -> Option<&'s Gaussian> {
        if state.plain_chance > 0.0 { self.plain.approximation(&state.plain) } else { None }
    }

    fn mixture_use(&self, state: &Self::State) -> MixtureUse {
        match self.plain.mixture_use(&state.plain) {
            MixtureUse::Own => MixtureUse::Own,
            _ => self.mixture_use,
        }
    }
}
