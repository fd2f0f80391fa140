//! Metropolis-Hastings with any proposal.

use rand::RngExt;
use rand_distr::Exp1;
use serde::{Deserialize, Serialize};

use super::adapt::step_size::{StepTuner, random_walk_acceptance};
use super::random_walk::{BEST_STEP, LAST_STEPS};
use super::slice::{SliceBasis, SliceWarmup};
use super::{Metric, Proposal, Sampler, Target, Tuning, Warmup};
use crate::error::{require_fraction, require_positive};
use crate::geometry::LARGEST_SCALE;
use crate::{Error, Generator, Result};

/// The geometric mean of the jumps that slice sampling makes on a standard normal.
const TYPICAL_JUMP: f64 = 0.63;

/// Metropolis-Hastings (Hastings, 1970): a [`Proposal`] on the parameters' own scale, accepted
/// with probability min(1, p(y) q(x | y) / (p(x) q(y | x))).
///
/// Warm-up measures each element's scale by slice sampling, unless some parameter is an integer,
/// and then tunes the step size. The proposal gets their products. Each draw records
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
    scales: Option<Vec<f64>>,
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
        self.scales = Some(scales);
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
        let MetropolisHastingsState { moved, steps, from, to, proposed, accepted, .. } = state;
        proposed.copy_from_slice(target.point().values());
        for (from, &index) in from.iter_mut().zip(&*moved) {
            *from = proposed[index];
        }
        to.copy_from_slice(from);
        self.proposal.propose(from, steps, to, rng);
        for (&to, &index) in to.iter().zip(&*moved) {
            proposed[index] = to;
        }
        if moved.len() < proposed.len() {
            target.parameters().complete(proposed);
        }
        let log_density = target.log_density_of_values(proposed)?;
        let mut log_ratio = log_density - target.point().log_density_of_values();
        if log_density.is_finite() {
            let forward = self.proposal.log_density(from, steps, to);
            let backward = self.proposal.log_density(to, steps, from);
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

    /// Makes a sweep of the slice warm-up, and sets each scale by how far such sweeps move its element.
    fn measure_scales(
        &self,
        state: &mut MetropolisHastingsState,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<()> {
        state.proposed.copy_from_slice(target.point().values());
        state.learner.advance(&mut state.basis, target, warmup, rng)?;
        let gain = (2.0 / (warmup.iteration + 1) as f64).min(1.0);
        for (scale, &index) in state.scales.iter_mut().zip(&state.moved) {
            let ends = [state.proposed[index], target.point().values()[index]];
            let [old, new] = ends.map(|value| self.proposal.step_scale(value));
            let spread = (new - old).abs() / TYPICAL_JUMP;
            if spread.is_normal() {
                *scale *= (spread / *scale).powf(gain);
            }
        }
        state.step_size = BEST_STEP / (state.moved.len() as f64).sqrt();
        Ok(())
    }
}

/// The state of a [`MetropolisHastings`] chain.
#[derive(Clone, Serialize, Deserialize)]
pub struct MetropolisHastingsState {
    /// The elements that the proposal moves. The next four have an entry for each.
    moved: Vec<usize>,
    scales: Vec<f64>,
    /// The step size times each scale.
    steps: Vec<f64>,
    from: Vec<f64>,
    to: Vec<f64>,
    step_size: f64,
    proposed: Vec<f64>,
    accepted: bool,
    tuner: StepTuner,
    basis: SliceBasis,
    learner: SliceWarmup,
}

impl MetropolisHastingsState {
    fn set_steps(&mut self) {
        for (step, scale) in self.steps.iter_mut().zip(&self.scales) {
            *step = LARGEST_SCALE.min(self.step_size * scale);
        }
    }
}

impl<P: Proposal> Sampler for MetropolisHastings<P> {
    type State = MetropolisHastingsState;

    fn start(&self, target: &mut Target, _rng: &mut Generator) -> Result<Self::State> {
        let step_size = self.step_size.unwrap_or(1.0);
        require_positive("step_size", step_size)?;
        if let Some(rate) = self.target_acceptance {
            require_fraction("target_acceptance", rate)?;
        }
        let parameters = target.parameters();
        for variable in parameters.variables() {
            self.proposal.check(&variable.name, variable.constraint)?;
        }
        let moved: Vec<usize> = if self.proposal.is_elementwise() {
            parameters.free_elements().collect()
        } else {
            (0..parameters.len()).collect()
        };
        let count = moved.len();
        let dimension = parameters.dimension();
        let scales = self.scales.clone().unwrap_or_else(|| vec![1.0; count]);
        if scales.len() != count {
            let remedy = format!("give {count}, one for each element that the proposal moves");
            return Err(Error::invalid("the number of scales", scales.len(), remedy));
        }
        for &scale in &scales {
            require_positive("one of the scales", scale)?;
        }
        let fixed = self.scales.is_some() || self.step_size.is_some();
        let metric = if fixed || parameters.first_integer().is_some() {
            Metric::Unit
        } else {
            Metric::LearntDiagonal
        };
        let mut state = MetropolisHastingsState {
            moved,
            scales,
            steps: vec![0.0; count],
            from: vec![0.0; count],
            to: vec![0.0; count],
            step_size,
            proposed: vec![0.0; parameters.len()],
            accepted: false,
            tuner: StepTuner::default(),
            basis: SliceBasis::new(metric.gaussian(dimension)?, false),
            learner: SliceWarmup::new(&metric, dimension),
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
        if state.learner.is_running(warmup) {
            self.measure_scales(state, target, warmup, rng)?;
        } else {
            let acceptance = self.transition(state, target, rng)?.exp().min(1.0);
            if self.step_size.is_none() {
                let usual = random_walk_acceptance(state.moved.len());
                let goal = self.target_acceptance.unwrap_or(usual);
                state.tuner.update(&mut state.step_size, acceptance, goal);
            }
        }
        state.set_steps();
        Ok(state.learner.ends_warmup(warmup, LAST_STEPS))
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
        Tuning::new("Metropolis-Hastings")
            .with("step_size", [state.step_size])
            .with("scales", &state.scales[..])
    }
}
