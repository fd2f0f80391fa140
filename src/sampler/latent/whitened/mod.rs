//! A model's whitened effects, and the two kernels that run on them.

mod fitting;

use serde::{Deserialize, Serialize};

use self::fitting::STAGE;
use super::blocked::Blocked;
use super::density::WhitenedDensity;
use super::hierarchy;
use super::joint::Joint;
use super::measured::Measured;
use super::refusal::Refusal;
use super::sites::Regression;
use super::tilt::Tilt;
use crate::density::Parameters;
use crate::error::list;
use crate::geometry::mixture::{LARGEST_DIMENSION, Survey, survey_operations};
use crate::geometry::stand_in::Site;
use crate::math::variates::fill_normal;
use crate::sampler::compose::layout::Layout;
use crate::sampler::hamiltonian::Transition;
use crate::sampler::{Target, Tuning, Warmup};
use crate::{Error, Generator, Result};

/// The steps that a survey of the hyperparameters may cost, which is about a run of the plain sampler.
const SURVEY_COST: f64 = 60_000.0;
/// It is not begun unless that pays for so many rounds, and it gets no more than so many.
const FEWEST_ROUNDS: usize = 20;
const MOST_ROUNDS: usize = 80;
/// For each unit of coupling, the least cost of the blocked kernel grows by this many times itself, as measured on
/// generated models. That of the joint kernel grows by once itself, up to the second figure.
const BLOCKED_LOSS: f64 = 4.0;
const MOST_JOINT_LOSS: f64 = 2.0;

/// The entry of a tuning that marks several modes of the hyperparameters.
pub(super) const SEVERAL_MODES: &str = "hyperparameter_modes";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Kernel {
    Blocked,
    Joint,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Whitened {
    /// The parameters that come too near their bounds to be effects, by their places.
    left_out: Vec<usize>,
    fit: StandInFit,
    /// The mean of the draws that will replace its reference.
    next_reference: Vec<f64>,
    /// Those that go with the sites of the regression under way.
    next_tilts: Vec<Tilt>,
    regression: Regression,
    /// The transitions of fitting so far.
    fitted: usize,
    /// The values before the first of them.
    start: Vec<f64>,
    /// Each with the values that it left the chain at.
    poor_fits: Vec<(StandInFit, Vec<f64>)>,
    effects: usize,
    hyperparameters: Vec<String>,
    /// The least that an effective draw could cost, in steps.
    blocked_cost: f64,
    joint_cost: f64,
    failed_attempts: u32,
    has_sites: bool,
    /// The points that a survey of the hyperparameters may take, if one is affordable.
    survey_points: Option<usize>,
    /// If not, any survey waits until the trial gives a whitened kernel its turn.
    pub is_surveyed_first: bool,
    /// Whether the survey has found another mode than the sites were first fitted in.
    has_changed_mode: bool,
    /// Whether the blocked kernel has its mixture, and whether that may have several modes.
    pub is_surveyed: bool,
    pub has_modes: bool,
    /// Whether they had one in an earlier fit, so that the survey of a regression need only fit that.
    pub had_one_mode: bool,
    blocked: Blocked,
    joint: Joint,
    #[serde(skip)]
    density: Option<WhitenedDensity>,
}

/// What fitting sets.
#[derive(Clone, Default, Serialize, Deserialize)]
struct StandInFit {
    /// What takes the place of a graph, if the target has none.
    measured: Option<Measured>,
    /// The values at which the predictors' tangents are taken.
    reference: Vec<f64>,
    sites: Vec<Site>,
    tilts: Vec<Tilt>,
    /// Typical hyperparameters: those after each of the latest transitions, or else the draws of a survey.
    typical: Vec<Vec<f64>>,
    /// See [`coupling`](super::coupling::coupling).
    coupling: f64,
}

/// A restored state has whitened effects, and the target has none.
fn changed() -> Error {
    Error::CannotResume { cause: "the model no longer has the effects that were whitened".into() }
}

fn is_regression(target: &mut Target) -> bool {
    hierarchy(target).is_some_and(|hierarchy| hierarchy.is_regression)
}

/// Those of the values with these ascending indices. A parameter that is whole among them has one.
fn names_of(indices: &[usize], all: &Parameters) -> Vec<String> {
    let mut names = Vec::new();
    for run in indices.chunk_by(|&a, &b| all.variable_of(a) == all.variable_of(b)) {
        let variable = all.variable_at(run[0]);
        if run.len() == variable.values.len() {
            names.push(variable.name.clone());
        } else {
            names.extend(run.iter().map(|&index| variable.element_name(index)));
        }
    }
    names
}

impl Whitened {
    /// `None` if the target has no effects.
    pub fn new(
        target: &mut Target,
        measured: Option<Measured>,
        left_out: Vec<usize>,
        failed_attempts: u32,
    ) -> Result<Option<Self>, Refusal> {
        let reference = target.point().values().to_vec();
        let Some(density) = WhitenedDensity::new(target, measured.as_ref(), &left_out, &reference)?
        else {
            return Ok(None);
        };
        let step_cost = target.step_cost();
        let all = target.parameters();
        let names = names_of(density.hyperparameters(), all);
        let hyper = Layout::new(&names, all).expect("they are the target's own").parameters;
        let effects = density.stand_in.elements.len();
        let round = Survey::round_size(hyper.dimension());
        let mut point_cost = density.proposal_cost(step_cost);
        let mut may_wait = false;
        // Other models are more likely to have several modes, and are surveyed however slowly that goes.
        if is_regression(target) {
            may_wait = point_cost * (MOST_ROUNDS * round) as f64 > SURVEY_COST;
            point_cost += survey_operations(hyper.dimension()) / step_cost;
        }
        let affordable = (SURVEY_COST / point_cost) as usize;
        let is_surveyed = (1..=LARGEST_DIMENSION).contains(&hyper.dimension())
            && affordable >= FEWEST_ROUNDS * round;
        Ok(Some(Self {
            left_out,
            next_reference: Vec::new(),
            next_tilts: Vec::new(),
            regression: Regression::default(),
            fitted: 0,
            start: target.point().values().to_vec(),
            poor_fits: Vec::new(),
            effects,
            hyperparameters: names,
            blocked_cost: density.least_blocked_cost(hyper.dimension(), step_cost),
            joint_cost: density.least_joint_cost(step_cost),
            failed_attempts,
            has_sites: match &measured {
                Some(measured) => !measured.is_exact,
                None => density.stand_in.is_linearised || !density.stand_in.predictors.is_empty(),
            },
            fit: StandInFit { measured, reference, ..StandInFit::default() },
            survey_points: is_surveyed.then_some(affordable.min(MOST_ROUNDS * round)),
            is_surveyed_first: is_surveyed && !may_wait,
            has_changed_mode: false,
            is_surveyed: false,
            has_modes: false,
            had_one_mode: false,
            blocked: Blocked::new(hyper.clone(), effects, failed_attempts),
            joint: Joint::new(hyper, effects, failed_attempts),
            density: Some(density),
        }))
    }

    pub fn coupling(&self) -> f64 {
        self.fit.coupling
    }

    pub fn least_cost(&self, kernel: Kernel) -> f64 {
        match kernel {
            Kernel::Blocked => self.blocked_cost * (1.0 + BLOCKED_LOSS * self.fit.coupling),
            Kernel::Joint => self.joint_cost * (1.0 + self.fit.coupling.min(MOST_JOINT_LOSS)),
        }
    }

    /// The kernel that promises most, which also moves t while the sites are fitted.
    pub fn favourite(&self) -> Kernel {
        if self.has_modes
            || self.is_walled()
            || self.least_cost(Kernel::Blocked) <= self.least_cost(Kernel::Joint)
        {
            Kernel::Blocked
        } else {
            Kernel::Joint
        }
    }

    /// Whether the effects are exactly normal given the hyperparameters.
    pub fn is_exact(&self) -> bool {
        !self.has_sites
    }

    pub fn is_measured(&self) -> bool {
        self.fit.measured.is_some()
    }

    /// Whether effects press against their bounds, at which the joint kernel's trajectories would end.
    pub fn is_walled(&self) -> bool {
        self.blocked.is_walled
    }

    #[cfg(test)]
    pub fn spoil_a_site(&mut self) {
        let mut scores = vec![0.0; self.fit.sites.len()];
        let mut predictors = scores.clone();
        if !scores.is_empty() {
            (scores[0], predictors[0]) = (1.0, f64::INFINITY);
        }
        self.regression.observe(&predictors, &scores);
    }

    #[cfg(test)]
    pub fn whitened(&mut self, values: &[f64]) -> Vec<f64> {
        let density = self.density.as_mut().unwrap();
        density.choose_among(values);
        density.whitened(values)
    }

    pub fn forget(&mut self) {
        self.blocked.forget();
        self.joint.forget();
    }

    /// Puts the target's t in use. After a restore the density is made again, just as it was.
    fn load(&mut self, target: &mut Target) {
        if self.density.is_none() {
            self.density = WhitenedDensity::new(
                target,
                self.fit.measured.as_ref(),
                &self.left_out,
                &self.fit.reference,
            )
            .ok()
            .flatten();
            if let Some(density) = &mut self.density
                && !self.fit.sites.is_empty()
            {
                density.set_sites(self.fit.sites.clone());
                density.set_tilts(&self.fit.tilts);
            }
        }
        if let Some(density) = &mut self.density {
            density.choose_among(target.point().values());
        }
    }

    /// Takes a new start to where the kernels were tuned to work: t to the nearest bulk of its marginal, by
    /// Laplace's approximation, and the effects to a draw from the stand-in. It is no transition of the chain.
    pub fn settle(&mut self, target: &mut Target, rng: &mut Generator) -> Result<()> {
        self.load(target);
        let sweeps = if self.favourite() == Kernel::Blocked { STAGE } else { 0 };
        let density = self.density.as_mut().ok_or_else(changed)?;
        let mut u = vec![0.0; self.effects];
        if density.evaluate(&u, None, target)?.is_finite() {
            for _ in 0..sweeps {
                self.blocked.explore(density, &u, target, rng)?;
            }
        }
        fill_normal(&mut u, rng);
        let log_density = density.evaluate(&u, None, target)?;
        if log_density.is_finite() {
            density.move_target(&u, log_density, target);
        }
        Ok(())
    }

    /// One transition, of warm-up if that is given. Says whether warm-up is over.
    pub fn advance(
        &mut self,
        kernel: Kernel,
        target: &mut Target,
        warmup: Option<Warmup>,
        rng: &mut Generator,
    ) -> Result<bool> {
        self.load(target);
        let density = self.density.as_mut().ok_or_else(changed)?;
        match kernel {
            Kernel::Blocked => self.blocked.advance(density, target, warmup, rng),
            Kernel::Joint => self.joint.advance(density, target, warmup, rng),
        }
    }

    pub fn record(&self, kernel: Kernel, statistics: &mut [f64]) {
        Transition::NONE.record(statistics);
        match kernel {
            Kernel::Blocked => self.blocked.record(statistics),
            Kernel::Joint => self.joint.record(statistics),
        }
    }

    /// It has no metric, as that is in coordinates that the user never sees.
    pub fn tuning(&self, kernel: Kernel) -> Tuning {
        let mut tuning = match kernel {
            Kernel::Blocked => self.blocked.tuning(),
            Kernel::Joint => self.joint.tuning(),
        };
        let names = list(self.hyperparameters.iter().map(|name| format!("`{name}`")));
        let noun = if self.effects == 1 { "effect" } else { "effects" };
        tuning.method += &format!(", on {} {noun} whitened given {names}", self.effects);
        if self.has_modes {
            tuning.method += ", which may have several modes";
            tuning = tuning.with(SEVERAL_MODES, [1.0]);
        }
        tuning.with("effects", [self.effects as f64])
    }
}
