//! Metropolis-Hastings with any proposal.

use rand::RngExt;
use rand_distr::Exp1;
use serde::{Deserialize, Serialize};

use super::adapt::LARGEST_SCALE;
use super::adapt::covariance::CovarianceLearner;
use super::adapt::step_size::{StepTuner, random_walk_acceptance};
use super::whitening::Whitening;
use super::{Metric, Proposal, Sampler, Target, Tuning, Warmup};
use crate::error::{require_fraction, require_positive};
use crate::{Error, Generator, Result};

/// Metropolis-Hastings (Hastings, 1970): a [`Proposal`] on the parameters' own scale, accepted
/// with probability min(1, p(y) q(x | y) / (p(x) q(y | x))).
///
/// Warm-up tunes a step size for each element and hands them to the proposal. Each draw records
/// `acceptance`: 1 if the proposal was accepted, else 0.
///
/// ```
/// use ergodic::prelude::*;
///
/// let gamma = density(Parameters::new().positive("x"), |x| 2.0 * x[0].ln() - x[0]);
/// let chain = MetropolisHastings::new(Multiplicative).on(&gamma).seed(1).run()?;
/// assert!((chain.eap()["x"] - 3.0).abs() < 0.3);
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct MetropolisHastings<P> {
    proposal: P,
    step_size: Option<f64>,
    target_acceptance: Option<f64>,
    scales: Option<Metric>,
}

impl<P: Proposal> MetropolisHastings<P> {
    /// A sampler that tunes the proposal's steps itself.
    pub fn new(proposal: P) -> Self {
        Self { proposal, step_size: None, target_acceptance: None, scales: None }
    }

    /// Fixes the step size: of every element, or as a multiple of [`scales`](Self::scales).
    pub fn step_size(mut self, step_size: f64) -> Self {
        self.step_size = Some(step_size);
        self
    }

    /// Fixes the relative size of each element's step.
    pub fn scales(mut self, scales: Vec<f64>) -> Self {
        self.scales = Some(Metric::Scales(scales));
        self
    }

    /// The acceptance rate to tune to. The default falls from 0.44 to 0.234 with the dimension.
    pub fn target_acceptance(mut self, acceptance: f64) -> Self {
        self.target_acceptance = Some(acceptance);
        self
    }

    /// Makes one transition and returns the log of its acceptance ratio.
    fn transition(
        &self,
        state: &mut MetropolisHastingsState,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<f64> {
        let MetropolisHastingsState { steps, proposed, accepted, .. } = state;
        proposed.copy_from_slice(target.point().values());
        self.proposal.propose(target.point().values(), steps, proposed, rng);
        let log_density = target.log_density_of_values(proposed)?;
        let mut log_ratio = log_density - target.point().log_density_of_values();
        if log_density.is_finite() {
            let current = target.point().values();
            let forward = self.proposal.log_density(current, steps, proposed);
            let backward = self.proposal.log_density(proposed, steps, current);
            if !forward.is_finite() || backward.is_nan() || backward == f64::INFINITY {
                let to = target.parameters().describe(proposed);
                return Err(Error::invalid(
                    format!("the proposal's log density from {} to {to}", target.describe()),
                    format!("{forward}, and {backward} back"),
                    "it must be finite for every move that it proposes",
                ));
            }
            log_ratio += backward - forward;
        }
        *accepted = log_ratio > -rng.sample::<f64, _>(Exp1);
        if *accepted {
            target.move_to_values(proposed, log_density);
        }
        Ok(log_ratio)
    }
}

/// The state of a [`MetropolisHastings`] chain.
#[derive(Clone, Serialize, Deserialize)]
pub struct MetropolisHastingsState {
    step_size: f64,
    spread: Whitening,
    /// The step size times each element's spread.
    steps: Vec<f64>,
    proposed: Vec<f64>,
    accepted: bool,
    tuner: StepTuner,
    learner: CovarianceLearner,
}

impl MetropolisHastingsState {
    fn set_steps(&mut self) {
        for (step, scale) in self.steps.iter_mut().zip(&*self.spread.scales) {
            *step = LARGEST_SCALE.min(self.step_size * scale);
        }
    }
}

impl<P: Proposal> Sampler for MetropolisHastings<P> {
    type State = MetropolisHastingsState;

    fn start(&self, target: &mut Target, _rng: &mut Generator) -> Result<Self::State> {
        let step_size = self.step_size.unwrap_or(1.0);
        require_positive("step_size", step_size)?;
        self.target_acceptance
            .map_or(Ok(()), |rate| require_fraction("target_acceptance", rate))?;
        for variable in target.parameters().variables() {
            let (lower, upper) = variable.constraint.bounds();
            self.proposal.check(&variable.name, lower, upper)?;
        }
        let count = target.parameters().len();
        let metric = match Metric::chosen(&self.scales, self.step_size) {
            Metric::Learnt if count > 1 => &Metric::LearntDiagonal,
            Metric::Learnt => &Metric::Unit,
            fixed => fixed,
        };
        let mut state = MetropolisHastingsState {
            step_size,
            spread: metric.whitening(count)?,
            steps: vec![0.0; count],
            proposed: vec![0.0; count],
            accepted: false,
            tuner: StepTuner::default(),
            learner: CovarianceLearner::new(metric, count, 50 * count),
        };
        state.set_steps();
        Ok(state)
    }

    fn step(
        &self,
        state: &mut Self::State,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        self.transition(state, target, rng).map(drop)
    }

    fn warm_up(
        &self,
        state: &mut Self::State,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        let acceptance = self.transition(state, target, rng)?.exp().min(1.0);
        let count = state.steps.len();
        if self.step_size.is_none() {
            let goal = self.target_acceptance.unwrap_or(random_walk_acceptance(count));
            state.tuner.update(&mut state.step_size, acceptance, goal);
        }
        for (scaled, &value) in state.proposed.iter_mut().zip(target.point().values()) {
            *scaled = self.proposal.step_scale(value);
        }
        if state.learner.observe(&state.proposed, &mut state.spread, warmup) {
            state.step_size = 2.0 / (count as f64).sqrt();
            state.tuner.loosen(0);
        }
        state.set_steps();
        Ok(state.learner.is_over(warmup))
    }

    fn statistics(&self, _state: &Self::State) -> Vec<String> {
        vec!["acceptance".into()]
    }

    fn record(&self, state: &Self::State, statistics: &mut [f64]) {
        statistics[0] = f64::from(u8::from(state.accepted));
    }

    fn settings(&self) -> String {
        let tuning = (self.step_size, self.target_acceptance, &self.scales);
        format!("MetropolisHastings({}, {tuning:?})", self.proposal.settings())
    }

    fn tuning(&self, state: &Self::State) -> Tuning {
        let scales = &state.spread.scales[..state.steps.len()];
        Tuning::new("Metropolis-Hastings")
            .with("step_size", [state.step_size])
            .with("scales", scales)
    }
}
