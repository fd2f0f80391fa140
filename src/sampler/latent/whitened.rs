//! A model's whitened effects: the sites that warm-up fits for them, and the two kernels that run on them.

use serde::{Deserialize, Serialize};

use super::blocked::Blocked;
use super::coupling::coupling;
use super::density::WhitenedDensity;
use super::hierarchy;
use super::hyper_survey::Hyperparameters;
use super::joint::Joint;
use super::measured::Measured;
use super::refusal::{Failure, Refusal};
use super::sites::{self, Regression};
use super::tilt::Tilt;
use crate::density::Parameters;
use crate::error::list;
use crate::geometry::mixture::{LARGEST_DIMENSION, Survey, Surveyed, survey_operations};
use crate::geometry::stand_in::Site;
use crate::geometry::valley::Valley;
use crate::math::variates::fill_normal;
use crate::math::vector::add_scaled;
use crate::sampler::compose::layout::Layout;
use crate::sampler::hamiltonian::Transition;
use crate::sampler::{Target, Tuning, Warmup};
use crate::{Error, Generator, Result};

/// The transitions of each stage of fitting. The sites are at the mode in the first, and are refitted to draws after
/// each of the others.
const STAGE: usize = 6;
const STAGES: usize = 3;
/// The pairs of draws that each of those transitions observes.
const PAIRS: usize = 2;
/// The draws that show whether the effects come near their bounds.
const TRIAL_DRAWS: usize = 16;
/// The steps that a survey of the hyperparameters may cost, which is about a run of the plain sampler.
const SURVEY_COST: f64 = 60_000.0;
/// It is not begun unless that pays for so many rounds, and it gets no more than so many.
const FEWEST_ROUNDS: usize = 20;
const MOST_ROUNDS: usize = 80;
/// For each unit of [`coupling`], the least cost of the blocked kernel grows by this many times itself, as measured on
/// generated models. That of the joint kernel grows by once itself, up to the second figure.
const BLOCKED_LOSS: f64 = 4.0;
const MOST_JOINT_LOSS: f64 = 2.0;
/// Over this coupling the sites are fitted again, up to so many times.
const POOR_COUPLING: f64 = 1.0;
const MOST_REFITS: usize = 3;
/// Under the first, t can be drawn as if there were no u. Over the second, one u shows nothing of t's marginal.
const SLIGHT_COUPLING: f64 = 0.1;
const HOPELESS_COUPLING: f64 = 4.0;
/// The power of the likelihood that the sites then stand for.
const WEAK_SITES: f64 = 0.25;
/// A fit has failed if it lowers the log density by this much for each value, which no way out of a neck does.
const GREATEST_FALL: f64 = 1000.0;
/// Even so slight a valley in t's marginal is a deep one in the joint density, where the effects must cross together.
const SHALLOW: f64 = 0.1;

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
    /// What takes the place of a graph, if the target has none.
    measured: Option<Measured>,
    /// The values at which the predictors' tangents are taken, and the mean of the draws that will replace them.
    reference: Vec<f64>,
    next_reference: Vec<f64>,
    sites: Vec<Site>,
    tilts: Vec<Tilt>,
    /// Those that go with the sites of the regression under way.
    next_tilts: Vec<Tilt>,
    regression: Regression,
    /// The transitions of fitting so far.
    fitted: usize,
    /// The values before the first of them.
    start: Vec<f64>,
    /// Typical hyperparameters: those after each of the latest, or else the draws of a survey.
    typical: Vec<Vec<f64>>,
    /// See [`coupling`].
    pub coupling: f64,
    poor_fits: Vec<PoorFit>,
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
    /// Whether they had one in an earlier fit, so that the survey need only fit that.
    pub had_one_mode: bool,
    blocked: Blocked,
    joint: Joint,
    #[serde(skip)]
    density: Option<WhitenedDensity>,
}

/// The fields of [`Whitened`] that a fit has set, and the values that it has left the chain at.
#[derive(Clone, Serialize, Deserialize)]
struct PoorFit {
    coupling: f64,
    measured: Option<Measured>,
    reference: Vec<f64>,
    sites: Vec<Site>,
    tilts: Vec<Tilt>,
    typical: Vec<Vec<f64>>,
    values: Vec<f64>,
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
            reference,
            next_reference: Vec::new(),
            sites: Vec::new(),
            tilts: Vec::new(),
            next_tilts: Vec::new(),
            regression: Regression::default(),
            fitted: 0,
            start: target.point().values().to_vec(),
            typical: Vec::new(),
            coupling: 0.0,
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
            measured,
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

    pub fn least_cost(&self, kernel: Kernel) -> f64 {
        match kernel {
            Kernel::Blocked => self.blocked_cost * (1.0 + BLOCKED_LOSS * self.coupling),
            Kernel::Joint => self.joint_cost * (1.0 + self.coupling.min(MOST_JOINT_LOSS)),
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
        self.measured.is_some()
    }

    pub fn is_fitted(&self) -> bool {
        self.fitted == self.fitting_length()
    }

    /// Whether effects press against their bounds, at which the joint kernel's trajectories would end.
    pub fn is_walled(&self) -> bool {
        self.blocked.is_walled
    }

    fn fitting_length(&self) -> usize {
        if self.has_sites { STAGES * STAGE } else { STAGE }
    }

    #[cfg(test)]
    pub fn spoil_a_site(&mut self) {
        let mut scores = vec![0.0; self.sites.len()];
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
                self.measured.as_ref(),
                &self.left_out,
                &self.reference,
            )
            .ok()
            .flatten();
            if let Some(density) = &mut self.density
                && !self.sites.is_empty()
            {
                density.set_sites(self.sites.clone());
                density.set_tilts(&self.tilts);
            }
        }
        if let Some(density) = &mut self.density {
            density.choose_among(target.point().values());
        }
    }

    /// One transition of fitting the sites, in which t moves too.
    /// A refusal takes the chain back to where fitting began, as a poor stand-in can lead it anywhere.
    pub fn fit(&mut self, target: &mut Target, rng: &mut Generator) -> Result<(), Failure> {
        if self.fitted == 0 {
            self.start = target.point().values().to_vec();
        }
        let mut result = self.fit_and_move(target, rng);
        if result.is_ok() && self.is_fitted() && self.has_sites {
            let fall =
                target.log_density_of_values(&self.start)? - target.point().log_density_of_values();
            if fall > GREATEST_FALL * self.start.len() as f64 {
                result = Err(Refusal::NotFinite.into());
            }
        }
        if matches!(result, Err(Failure::Refused(_))) {
            let log_density = target.log_density_of_values(&self.start)?;
            target.move_to_values(&self.start, log_density);
        }
        result
    }

    fn fit_and_move(&mut self, target: &mut Target, rng: &mut Generator) -> Result<(), Failure> {
        self.load(target);
        if self.has_sites && self.measured.is_some() {
            self.fit_measured(target, rng)?;
        } else if self.has_sites {
            self.fit_sites(target, rng)?;
        }
        let kernel = self.favourite();
        let is_last = self.fitted + 1 == self.fitting_length();
        let density = self.density.as_mut().ok_or_else(changed)?;
        density.choose_among(target.point().values());
        // At u = 0, t follows Laplace's approximation to its marginal, and a scale that was not read runs down its neck.
        // A random u keeps t away from where the sites miss most of the curvature.
        let mut u = vec![0.0; self.effects];
        if is_last {
            // With a singular precision a chain runs off to where rounding hides that nothing holds it.
            if density.is_singular() {
                return Err(Refusal::Singular.into());
            }
            if !density.is_finite() {
                return Err(Refusal::NotFinite.into());
            }
            if let Some(index) = first_stray(density, &mut u, rng)
                && self.leave_out(index, target)?
            {
                return Ok(());
            }
        } else if kernel == Kernel::Joint || (self.has_sites && self.measured.is_none()) {
            fill_normal(&mut u, rng);
        }
        let density = self.density.as_mut().ok_or_else(changed)?;
        if !density.evaluate(&u, None, target)?.is_finite() {
            u = density.whitened(target.point().values());
        }
        match kernel {
            Kernel::Blocked => self.blocked.explore(density, &u, target, rng)?,
            Kernel::Joint => self.joint.explore(density, &u, target, rng)?,
        }
        if is_last {
            self.joint.end_exploring();
        }
        self.fitted += 1;
        self.typical.push(density.t().to_vec());
        if self.typical.len() > STAGE {
            self.typical.remove(0);
        }
        if is_last {
            self.end_fitting(target, rng)?;
        }
        Ok(())
    }

    /// Finds out what the kernels can expect, unless a survey shows that fitting must begin again.
    fn end_fitting(&mut self, target: &mut Target, rng: &mut Generator) -> Result<()> {
        // At a wall, the density at one u says nothing of the marginal.
        if self.is_walled() {
            return Ok(());
        }
        self.measure_coupling(target, rng)?;
        if self.is_to_be_refitted(target)? {
            self.fitted = STAGE;
            return Ok(());
        }
        if self.coupling > HOPELESS_COUPLING && is_regression(target) {
            self.weaken_sites();
            return Ok(());
        }
        if let Some(surveyed) = self.survey(target, rng)? {
            self.measure_coupling(target, rng)?;
            self.is_surveyed = true;
            self.blocked.adopt(surveyed, self.coupling < SLIGHT_COUPLING);
        }
        Ok(())
    }

    /// Few draws go into a fit, so a poor one is often bad luck, and another costs little beside what it can save.
    /// If there is to be no other, this goes back to the best.
    fn is_to_be_refitted(&mut self, target: &mut Target) -> Result<bool> {
        if self.coupling > POOR_COUPLING && self.poor_fits.len() < MOST_REFITS {
            self.poor_fits.push(PoorFit {
                coupling: self.coupling,
                measured: self.measured.clone(),
                reference: self.reference.clone(),
                sites: self.sites.clone(),
                tilts: self.tilts.clone(),
                typical: self.typical.clone(),
                values: target.point().values().to_vec(),
            });
            return Ok(true);
        }
        let better = self.poor_fits.drain(..).filter(|fit| fit.coupling < self.coupling);
        if let Some(best) = better.min_by(|a, b| a.coupling.total_cmp(&b.coupling)) {
            let log_density = target.log_density_of_values(&best.values)?;
            target.move_to_values(&best.values, log_density);
            self.coupling = best.coupling;
            self.measured = best.measured;
            self.reference = best.reference;
            self.sites = best.sites;
            self.tilts = best.tilts;
            self.typical = best.typical;
            self.density = None;
            self.load(target);
        }
        Ok(false)
    }

    /// Sites that fit only near one point overstate what the data say elsewhere. Weaker ones leave the effects
    /// nearer to their non-centred form, and the joint kernel's metric makes up the difference.
    fn weaken_sites(&mut self) {
        let slopes = self.tilts.iter_mut().flat_map(|tilt| &mut tilt.slopes);
        for number in self.sites.as_flattened_mut().iter_mut().chain(slopes) {
            *number *= WEAK_SITES;
        }
        if let Some(density) = &mut self.density {
            density.set_sites(self.sites.clone());
            density.set_tilts(&self.tilts);
        }
    }

    fn measure_coupling(&mut self, target: &mut Target, rng: &mut Generator) -> Result<()> {
        self.load(target);
        if self.has_sites {
            let density = self.density.as_mut().ok_or_else(changed)?;
            self.coupling = coupling(&self.typical, density, target, rng)?;
        }
        Ok(())
    }

    /// Fits a mixture to t's marginal for the blocked kernel, and takes the chain to where the mass is. If that is
    /// another mode, the sites are fitted again there, once.
    fn survey(&mut self, target: &mut Target, rng: &mut Generator) -> Result<Option<Surveyed>> {
        let Some(points) = self.survey_points else { return Ok(None) };
        let density = self.density.as_mut().ok_or_else(changed)?;
        let indices = density.hyperparameters().to_vec();
        let hyper = Hyperparameters {
            parameters: self.blocked.hyperparameters(),
            indices: &indices,
            had_one_mode: self.had_one_mode,
        };
        let start = density.t().to_vec();
        // The marginal at one u is then too far from the true one for a close fit to pay.
        let is_rough = self.coupling > SLIGHT_COUPLING;
        let limit = |survey: Survey| if is_rough { survey.rough() } else { survey }.within(points);
        let mut u = vec![0.0; self.effects];
        // Far from where it was fitted, a stand-in can miss most of the curvature. Only a typical u shows that.
        if self.has_sites {
            fill_normal(&mut u, rng);
        }
        let mut marginal = |t: &[f64], target: &mut Target| {
            density.choose(t, false);
            density.evaluate_anywhere(&u, target)
        };
        let Some(found) = hyper.survey(&start, &mut marginal, limit, target, rng)? else {
            return Ok(None);
        };
        if found.has_left_start {
            density.choose(&found.draws[found.draws.len() / 2], true);
            fill_normal(&mut u, rng);
            let log_density = density.evaluate(&u, None, target)?;
            if log_density.is_finite() {
                density.move_target(&u, log_density, target);
            }
        }
        if found.has_left_start && self.has_sites && !self.has_changed_mode {
            self.has_changed_mode = true;
            self.fitted = 0;
            self.coupling = 0.0;
            return Ok(None);
        }
        // Where the marginal is exact the blocked kernel is never poor, so a shoulder is cause enough.
        let depth = |valley: &Valley| if self.has_sites { valley.dip } else { valley.sag };
        self.has_modes = found.valleys.iter().any(|valley| depth(valley) > SHALLOW);
        self.typical = found.draws.into_iter().skip(1).step_by(2).collect();
        Ok(Some(found.surveyed))
    }

    fn fit_sites(&mut self, target: &mut Target, rng: &mut Generator) -> Result<()> {
        if self.fitted < STAGE {
            self.take_tangents(target.point().values().to_vec(), target);
            let density = self.density.as_mut().ok_or_else(changed)?;
            self.sites = sites::at_mode(density, target, rng)?;
            return Ok(());
        }
        let density = self.density.as_mut().ok_or_else(changed)?;
        if self.fitted.is_multiple_of(STAGE) {
            self.next_tilts = sites::tilts(density, target);
            self.next_reference = vec![0.0; target.parameters().len()];
        }
        let centre = density.values_at(&vec![0.0; self.effects]);
        add_scaled(&mut self.next_reference, 1.0 / STAGE as f64, centre);
        self.regression.sample(PAIRS, &self.next_tilts, density, target, rng);
        if (self.fitted + 1).is_multiple_of(STAGE) {
            self.sites = std::mem::take(&mut self.regression).sites();
            self.tilts = std::mem::take(&mut self.next_tilts);
            if self.fitted + 1 < STAGES * STAGE {
                self.take_tangents(self.next_reference.clone(), target);
            }
            let density = self.density.as_mut().ok_or_else(changed)?;
            density.set_sites(self.sites.clone());
            density.set_tilts(&self.tilts);
        }
        Ok(())
    }

    /// Makes a linearised density anew. If that would cost too much, the old one is still a whitening.
    fn take_tangents(&mut self, reference: Vec<f64>, target: &mut Target) {
        if self.density.as_ref().is_some_and(|density| density.stand_in.is_linearised)
            && let Ok(Some(mut new)) =
                WhitenedDensity::new(target, None, &self.left_out, &reference)
        {
            new.choose_among(target.point().values());
            self.density = Some(new);
            self.reference = reference;
        }
    }

    /// As [`fit_sites`](Self::fit_sites), for a target without a graph.
    fn fit_measured(&mut self, target: &mut Target, rng: &mut Generator) -> Result<(), Failure> {
        let (Some(density), Some(measured)) = (&mut self.density, &mut self.measured) else {
            return Err(changed().into());
        };
        let remake = |density: &mut WhitenedDensity, measured: &Measured, target: &mut Target| {
            // If the new one would cost too much, the old one is still a whitening.
            if let Ok(Some(new)) = WhitenedDensity::new(target, Some(measured), &self.left_out, &[])
            {
                *density = new;
            }
        };
        if self.fitted < STAGE {
            sites::climb(density, target, &mut |values, density, target| {
                measured.fit_at(values, target);
                remake(density, measured, target);
            })?;
        } else {
            for values in sites::opposite_draws(PAIRS, density, rng) {
                measured.observe(&values, target);
            }
            if (self.fitted + 1).is_multiple_of(STAGE) {
                measured.fit_to_observed(target);
                remake(density, measured, target);
            }
        }
        if measured.has_met_unread_neck() {
            return Err(Refusal::UnreadScale.into());
        }
        // Unlike a site, a measured curvature can have either sign.
        density.choose_among(&measured.widened(target.point().values()));
        if density.is_singular() {
            return Err(Refusal::NotConcave.into());
        }
        Ok(())
    }

    /// Deals with an effect that draws would take beyond a bound, which is a wall to u. Says whether its parameter has
    /// become a hyperparameter, so that fitting begins again.
    fn leave_out(&mut self, index: usize, target: &mut Target) -> Result<bool, Refusal> {
        let mut left_out = self.left_out.clone();
        left_out.push(target.parameters().variable_of(index));
        let without =
            Self::new(target, self.measured.clone(), left_out, self.failed_attempts).ok().flatten();
        match (self.favourite(), without) {
            (Kernel::Joint, None) => return Err(Refusal::Bounds),
            (Kernel::Joint, Some(without)) => *self = without,
            (Kernel::Blocked, Some(without)) if without.favourite() == Kernel::Blocked => {
                *self = without;
            }
            // Walls cost less than so many more hyperparameters.
            (Kernel::Blocked, _) => self.blocked.is_walled = true,
        }
        Ok(!self.is_walled())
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

/// Draws u a few times, and gives the index of the first effect that a draw puts out of its bounds.
fn first_stray(density: &mut WhitenedDensity, u: &mut [f64], rng: &mut Generator) -> Option<usize> {
    for _ in 0..TRIAL_DRAWS {
        fill_normal(u, rng);
        density.values_at(u);
        if let Some(index) = density.stray() {
            return Some(index);
        }
    }
    None
}
