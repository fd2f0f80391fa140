//! The whitening of a model's normal effects given their hyperparameters (Kleppe, 2019), which removes funnels and
//! correlations alike.
//!
//! Three kernels take part in a [`Trial`]: the plain sampler on the model as it is written, and the blocked and the
//! joint kernel on the whitened effects.

mod blocked;
mod coupling;
mod density;
mod ellipse;
mod hyper_survey;
mod joint;
pub(super) mod marginal;
mod measured;
mod refusal;
mod sites;
mod squeeze;
#[cfg(test)]
mod tests;
mod tilt;
mod whitened;

use serde::{Deserialize, Serialize};

use self::density::MOST_WORK;
use self::measured::Measured;
use self::refusal::{Failure, Refusal};
use self::squeeze::Squeeze;
use self::whitened::{Kernel, SEVERAL_MODES, Whitened};
use super::hamiltonian::Transition;
use super::rotation::RotationState;
use super::trial::{DRAW_COST, Entrant, Safeguard, Trial};
use super::{Findings, Gaussian, MixtureUse, Rotation, Sampler, Target, Tuning, Warmup, advance};
use crate::density::{Hierarchy, Meter};
use crate::geometry::modes::MATTERS;
use crate::math::variates::pick;
use crate::{Error, Generator, Result};

/// The kernels of the trial, where `None` is the plain sampler.
const KERNELS: [Option<Kernel>; 3] = [None, Some(Kernel::Blocked), Some(Kernel::Joint)];
/// The names of their shares in a tuning.
const SHARES: [&str; 3] = ["plain_share", "blocked_share", "joint_share"];
const PLAIN: usize = 0;
const WHITENED: [usize; 2] = [1, 2];
/// The plain sampler needs at least so many steps for an effective draw of a hierarchy.
const LEAST_PLAIN_COST: f64 = 3.0;
/// A short stretch flatters the plain sampler. So it needs this many times the usual evidence to win, and the whitened
/// kernels may tune for as many times as long.
const DOUBT: f64 = 2.0;
/// The same where the model as written has a funnel, whose neck the stretch may not have met.
const DOUBT_WITH_NECK: f64 = 4.0;
/// The effective draws within which a kernel must be able to win back its tuning, about a tenth of a run.
const PATIENCE: f64 = 200.0;
/// The same for the whitened kernel that promises less.
const SECOND_PATIENCE: f64 = 25.0;
/// Where the stand-in fits, the favourite kernel is tuned for the cost of about so many effective draws.
const HEAD_START: f64 = 150.0;
/// The share of the cost that the blocked kernel keeps where the hyperparameters have several modes, as only it jumps.
const SHARE_AMONG_MODES: f64 = 0.6;
/// With so few effects a scale has long tails. The plain sampler's visits to them are rare and long, so that a short
/// chain understates its errors. It then makes so many transitions for each draw.
const FEW_EFFECTS: usize = 20;
const REPEATS_IN_FUNNEL: usize = 6;
/// A slow sampler makes a transition for every so many coordinates of a draw, up to a limit. Its draws would
/// otherwise fill a run's memory before they converged.
const COORDINATES_PER_REPEAT: usize = 500;
const MOST_REPEATS: usize = 8;
/// A set warm-up that is shorter leaves no time to fit a whitening.
const SHORTEST: usize = 80;

/// [`Rotation`], and kernels on whitened effects where those pay.
#[derive(Clone)]
pub(super) struct Latent;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct LatentState {
    plain: RotationState,
    whitened: Option<Box<Whitened>>,
    /// Why nothing is whitened, if the model has effects.
    refusal: Option<Refusal>,
    /// Whether a fit has been tried again, from where the tuned plain sampler had got to.
    is_second_fit: bool,
    /// They precede each transition, if most are the plain sampler's and the model has a funnel.
    squeezes: Vec<Squeeze>,
    /// The transitions for each draw, where nothing is whitened.
    repeats: usize,
    stage: Stage,
    /// For each kernel, its transitions of tuning and its share of the transitions after warm-up.
    tuned: [usize; 3],
    chances: [f64; 3],
    /// The kernel of the last transition.
    last: usize,
    findings: Findings,
}

#[derive(Clone, Serialize, Deserialize)]
enum Stage {
    /// The graph has yet to be read.
    Unread,
    /// The whitening is fitted before the trial, as its survey may find modes that no kernel would.
    Fitting,
    Trying(Box<Trial>),
    /// There is only one kernel to tune.
    Tuning,
    Chosen,
}

fn index_of(kernel: Kernel) -> usize {
    KERNELS.iter().position(|&known| known == Some(kernel)).expect("it is listed")
}

fn hierarchy(target: &mut Target) -> Option<Hierarchy> {
    target.density.structure()?.latent().hierarchy()
}

/// The coordinates that set the spread of a hierarchy's effects, by its graph or else by its gradient.
pub(crate) fn scale_coordinates(target: &mut Target) -> Vec<usize> {
    if target.density.structure().is_none() {
        let Some(measured) = target.quietly(Measured::new) else { return Vec::new() };
        let elements = target.parameters().free_elements().enumerate();
        return elements.filter(|&(_, x)| measured.is_scale_of_groups(x)).map(|(k, _)| k).collect();
    }
    let places = hierarchy(target).map_or(Vec::new(), |hierarchy| hierarchy.scales);
    let variables = target.parameters().variables();
    places.into_iter().flat_map(|place| variables[place].coordinates.clone()).collect()
}

/// What [`Findings::kernel_shares`] takes from the tuning of an earlier fit.
pub(crate) fn kernel_shares(tuning: &Tuning) -> Option<[f64; 3]> {
    if tuning.get(SEVERAL_MODES).is_some() {
        return None;
    }
    let [plain, blocked, joint] = SHARES.map(|name| tuning.get(name)?.first().copied());
    Some([plain?, blocked?, joint?])
}

fn has_neck(whitened: &Whitened, target: &mut Target) -> bool {
    whitened.is_measured() || hierarchy(target).is_some_and(|hierarchy| hierarchy.has_neck)
}

fn doubt(has_neck: bool) -> f64 {
    if has_neck { DOUBT_WITH_NECK } else { DOUBT }
}

/// Those of the [`WHITENED`] kernels, by what is known of the whitening so far.
fn whitened_entrants(whitened: &Whitened, has_neck: bool) -> [Entrant; 2] {
    let doubt = doubt(has_neck);
    [Kernel::Blocked, Kernel::Joint].map(|kernel| {
        let least_cost = whitened.least_cost(kernel);
        match kernel {
            // It alone jumps between them, so it is tuned whatever it costs.
            Kernel::Blocked if whitened.has_modes => Entrant::untuned(0.0, f64::INFINITY),
            Kernel::Joint if whitened.is_walled() => Entrant::withdrawn(),
            _ if kernel == whitened.favourite() => {
                // What couples the whitened effects also hinders the plain sampler in a funnel.
                let most = if has_neck { 1.0 } else { f64::INFINITY };
                let trust = doubt / (1.0 + whitened.coupling().min(most));
                Entrant::untuned(least_cost, trust * PATIENCE)
                    .with_head_start(trust * HEAD_START / (1.0 + whitened.coupling()))
            }
            _ => Entrant::untuned(least_cost, doubt * SECOND_PATIENCE),
        }
    })
}

impl LatentState {
    fn read_graph(&mut self, target: &mut Target, warmup: Warmup) -> Stage {
        match self.whitening(target, warmup) {
            Ok(whitened) => self.whitened = whitened.map(Box::new),
            Err(refusal) => self.refusal = Some(refusal),
        }
        let Some(whitened) = &mut self.whitened else { return Stage::Tuning };
        whitened.had_one_mode = self.findings.kernel_shares.is_some();
        // A set length has room for only one kernel.
        if warmup.length.is_some() {
            return Stage::Tuning;
        }
        if whitened.is_surveyed_first { Stage::Fitting } else { self.new_trial(target) }
    }

    /// The whitened kernel that ran alone in an earlier fit, if it still can.
    fn earlier_kernel(&self) -> Option<usize> {
        let whitened = self.whitened.as_ref()?;
        let shares = self.findings.kernel_shares?;
        let index = WHITENED.into_iter().find(|&index| shares[index] == 1.0)?;
        let needs_blocked = whitened.has_modes || whitened.is_walled();
        (!needs_blocked).then_some(index)
    }

    fn new_trial(&self, target: &mut Target) -> Stage {
        let (Some(whitened), None) = (&self.whitened, self.earlier_kernel()) else {
            return Stage::Tuning;
        };
        let has_neck = has_neck(whitened, target);
        // Unless the target is normal, the steps of a path grow as the fourth root of the dimension (Beskos and others, 2013).
        let least_cost = LEAST_PLAIN_COST.max((target.parameters().dimension() as f64).powf(0.25));
        let mut kernels =
            vec![Entrant::untuned(least_cost, DOUBT * PATIENCE).doubted(doubt(has_neck))];
        kernels.extend(whitened_entrants(whitened, has_neck));
        Stage::Trying(Box::new(Trial::new(kernels, DRAW_COST, self.findings.effort())))
    }

    /// One transition of fitting before the trial, and the stage that follows it.
    fn fit_first(
        &mut self,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<Stage> {
        match self.tune(index_of(Kernel::Blocked), target, warmup, rng) {
            Ok(_) if self.is_fitting() => return Ok(Stage::Fitting),
            Ok(_) => {}
            Err(Failure::Refused(refusal)) => self.refuse(refusal),
            Err(Failure::Fatal(error)) => return Err(error),
        }
        Ok(self.new_trial(target))
    }

    /// `None` if the target has no effects.
    fn whitening(&self, target: &mut Target, warmup: Warmup) -> Result<Option<Whitened>, Refusal> {
        let refuse_hierarchy = |target: &mut Target, refusal| {
            if hierarchy(target).is_some() { Err(refusal) } else { Ok(None) }
        };
        if warmup.length.is_some_and(|length| length < SHORTEST) {
            return refuse_hierarchy(target, Refusal::ShortWarmup);
        }
        let has_graph = target.density.structure().is_some();
        let measured = if has_graph { None } else { target.quietly(Measured::new) };
        let Some(whitened) =
            Whitened::new(target, measured, Vec::new(), self.findings.failed_attempts)?
        else {
            return refuse_hierarchy(target, Refusal::NotLinear);
        };
        // Sites that are fitted in one mode would mislead in another.
        let has_modes = !self.findings.rivals(MATTERS).is_empty()
            || !self.findings.element_modes.is_empty()
            || hierarchy(target).is_some_and(|hierarchy| hierarchy.has_mixed_prior);
        if !whitened.is_exact() && has_modes {
            return Err(Refusal::SeveralModes);
        }
        if warmup.length.is_some() && whitened.least_cost(whitened.favourite()) > MOST_WORK {
            return Err(Refusal::TooCostly);
        }
        Ok(Some(whitened))
    }

    fn refuse(&mut self, refusal: Refusal) {
        self.whitened = None;
        self.refusal = Some(refusal);
    }

    fn forget(&mut self) {
        Rotation::new().forget(&mut self.plain);
        if let Some(whitened) = &mut self.whitened {
            whitened.forget();
        }
    }

    /// One transition of a kernel, of warm-up if that is given. Says whether its warm-up is over.
    #[inline]
    fn advance(
        &mut self,
        index: usize,
        target: &mut Target,
        warmup: Option<Warmup>,
        rng: &mut Generator,
    ) -> Result<bool> {
        if std::mem::replace(&mut self.last, index) != index {
            self.forget();
        }
        match (&mut self.whitened, KERNELS[index]) {
            (Some(whitened), Some(kernel)) => whitened.advance(kernel, target, warmup, rng),
            _ => advance(&Rotation::new(), &mut self.plain, target, warmup, rng),
        }
    }

    /// One transition of fitting the whitening, or else of a kernel's warm-up. Under a set length the
    /// kernel has all that is left. Says whether it is tuned.
    fn tune(
        &mut self,
        index: usize,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool, Failure> {
        if index != PLAIN && self.is_fitting() {
            // Fitting that starts again and again must leave time for the rest.
            if warmup.length.is_some_and(|length| 2 * warmup.iteration >= length) {
                return Err(Refusal::ShortWarmup.into());
            }
            if let Some(whitened) = &mut self.whitened {
                target.quietly(|target| whitened.fit(target, rng))?;
            }
            self.forget();
            return Ok(false);
        }
        let iteration = self.tuned[index];
        let length = warmup.length.map(|length| length - (warmup.iteration - iteration));
        self.tuned[index] += 1;
        match self.advance(index, target, Some(Warmup { iteration, length }), rng) {
            Err(error) if index == PLAIN => Err(Failure::Fatal(error)),
            other => Ok(other?),
        }
    }

    fn is_fitting(&self) -> bool {
        self.whitened.as_ref().is_some_and(|whitened| !whitened.is_fitted())
    }

    /// One transition of the only kernel's warm-up, and the stage that follows it.
    fn tune_alone(
        &mut self,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<Stage> {
        let index = match &self.whitened {
            Some(whitened) => self.earlier_kernel().unwrap_or(index_of(whitened.favourite())),
            None => PLAIN,
        };
        self.chances = [0.0; 3];
        self.chances[index] = 1.0;
        let may_refit = warmup.length.is_none()
            && !self.is_second_fit
            && self.refusal.as_ref().is_some_and(Refusal::may_be_due_to_start);
        match self.tune(index, target, warmup, rng) {
            Ok(true) if may_refit => {
                self.is_second_fit = true;
                self.refusal = None;
                return Ok(Stage::Unread);
            }
            Ok(true) => return Ok(Stage::Chosen),
            Ok(false) => {}
            Err(Failure::Refused(refusal)) => self.refuse(refusal),
            Err(Failure::Fatal(error)) => return Err(error),
        }
        Ok(Stage::Tuning)
    }

    /// One transition of the trial, and the stage that follows it.
    fn try_kernel(
        &mut self,
        mut trial: Box<Trial>,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<Stage> {
        let Some(index) = trial.next() else {
            self.choose(&trial);
            return Ok(Stage::Chosen);
        };
        if !trial.kernel(index).is_tuning() {
            trial.run(index, target, |target| self.advance(index, target, None, rng))?;
            return Ok(Stage::Trying(trial));
        }
        let was_fitting = index != PLAIN && self.is_fitting();
        let meter = Meter::start(target);
        let result = self.tune(index, target, warmup, rng);
        let cost = meter.read(target);
        let has_rival =
            WHITENED.into_iter().any(|other| other != index && trial.kernel(other).takes_part());
        match result {
            Ok(is_over) => trial.tune(index, cost, is_over),
            Err(Failure::Refused(_)) if has_rival && !was_fitting => trial.withdraw(index),
            Err(Failure::Refused(refusal)) => {
                self.refuse(refusal);
                let plain = trial.kernel(PLAIN);
                let is_plain_tuned = plain.takes_part() && !plain.is_tuning();
                return Ok(if is_plain_tuned { Stage::Chosen } else { Stage::Tuning });
            }
            // The neck of a funnel can do that, and whitening removes it.
            Err(Failure::Fatal(Error::StepSizeCollapsed { .. })) => {
                trial.withdraw(PLAIN);
                self.plain = Rotation::new().start(target, rng)?;
                self.tuned[PLAIN] = 0;
            }
            Err(Failure::Fatal(error)) => return Err(error),
        }
        if was_fitting && self.is_fitting() {
            // Fitting leaves the effects at their mode, so nothing else may learn from the chain meanwhile.
            trial.extend_turn();
        } else if was_fitting && let Some(whitened) = &self.whitened {
            let entrants = whitened_entrants(whitened, has_neck(whitened, target));
            for (index, entrant) in WHITENED.into_iter().zip(entrants) {
                trial.replace(index, entrant);
            }
        }
        Ok(Stage::Trying(trial))
    }

    /// A whitened kernel is the safeguard, as the plain sampler may have won without meeting a funnel's neck. Among
    /// several modes it is the blocked one.
    fn choose(&mut self, trial: &Trial) {
        let speed =
            |index: usize| trial.kernel(index).efficiency() / trial.kernel(index).transition_cost();
        let has_modes = self.whitened.as_ref().is_some_and(|whitened| whitened.has_modes);
        let safe = if has_modes && trial.kernel(WHITENED[0]).is_measured() {
            &WHITENED[..1]
        } else {
            &WHITENED
        };
        let measured = safe.iter().copied().filter(|&index| trial.kernel(index).is_measured());
        let Some(best) = measured.max_by(|&a, &b| speed(a).total_cmp(&speed(b))) else {
            return self.refuse(Refusal::PlainIsCheaper);
        };
        let mut safeguard = Safeguard::of(best);
        if has_modes {
            safeguard.share = SHARE_AMONG_MODES;
        }
        self.chances.copy_from_slice(&trial.chances(safeguard));
    }

    fn find_squeezes(&mut self, target: &mut Target) -> Result<()> {
        let is_plain = self.whitened.is_none() || self.chances[PLAIN] > 0.5;
        if let Some(hierarchy) = hierarchy(target).filter(|x| is_plain && x.has_neck) {
            self.squeezes = Squeeze::find(&hierarchy, target)?;
            if self.squeezes.iter().any(|squeeze| squeeze.effects() <= FEW_EFFECTS) {
                self.repeats = REPEATS_IN_FUNNEL;
            }
        }
        Ok(())
    }

    fn squeeze(&mut self, target: &mut Target, rng: &mut Generator) -> Result<()> {
        for index in 0..self.squeezes.len() {
            if self.squeezes[index].attempt(target, rng)? {
                self.forget();
            }
        }
        Ok(())
    }

    /// One transition of the plain sampler. It may diverge in a neck that other moves reach.
    #[inline]
    fn step_plainly(&mut self, target: &mut Target, rng: &mut Generator) -> Result<()> {
        let before = target.point.counts;
        self.advance(PLAIN, target, None, rng)?;
        let mut is_reached = self.whitened.is_some() && self.chances[PLAIN] < 0.5;
        if target.point.counts.divergences > before.divergences {
            for squeeze in &self.squeezes {
                is_reached |= squeeze.is_in_open_neck(target)?;
            }
        }
        if is_reached {
            target.point.counts.divergences = before.divergences;
            target.point.counts.trajectories = before.trajectories;
            self.plain.overlook_divergence();
        }
        Ok(())
    }

    fn settle(&mut self, target: &mut Target, rng: &mut Generator) -> Result<()> {
        if let Some(whitened) = &mut self.whitened {
            target.quietly(|target| whitened.settle(target, rng))?;
        }
        self.forget();
        Ok(())
    }

    fn tuning_of_kernels(&self) -> Tuning {
        let Some(whitened) = &self.whitened else {
            let mut plain = Rotation::new().tuning(&self.plain);
            if let Some(refusal) = &self.refusal {
                plain.method += &format!(", without whitening the effects as {refusal}");
            }
            return plain;
        };
        let [of_plain, of_blocked, of_joint] = self.chances;
        let mut tuning =
            whitened.tuning(if of_joint > of_blocked { Kernel::Joint } else { Kernel::Blocked });
        if of_plain > 0.0 {
            let percent = (100.0 * of_plain).clamp(1.0, 99.0);
            tuning.method = format!("{percent:.0}% plain sampler, else {}", tuning.method);
        }
        for (name, share) in SHARES.into_iter().zip(self.chances) {
            tuning = tuning.with(name, [share]);
        }
        tuning
    }

    fn is_mixture(&self) -> bool {
        self.chances.iter().filter(|&&chance| chance > 0.0).count() > 1
    }
}

impl Sampler for Latent {
    type State = LatentState;

    fn start(&self, target: &mut Target, rng: &mut Generator) -> Result<LatentState> {
        Ok(LatentState {
            plain: Rotation::new().start(target, rng)?,
            whitened: None,
            refusal: None,
            is_second_fit: false,
            squeezes: Vec::new(),
            repeats: 1,
            stage: Stage::Unread,
            tuned: [0; 3],
            chances: [1.0, 0.0, 0.0],
            last: PLAIN,
            findings: Findings::default(),
        })
    }

    fn adopt(&self, state: &mut LatentState, findings: &Findings) {
        Rotation::new().adopt(&mut state.plain, findings);
        state.findings = Findings { approximation: None, ..findings.clone() };
    }

    #[inline]
    fn step(
        &self,
        state: &mut LatentState,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        if state.whitened.is_none() {
            let mut repeats = state.repeats;
            if state.findings.is_slow {
                repeats = (target.parameters().dimension() / COORDINATES_PER_REPEAT)
                    .min(MOST_REPEATS)
                    .max(repeats);
            }
            for _ in 0..repeats {
                state.squeeze(target, rng)?;
                state.step_plainly(target, rng)?;
            }
            return Ok(());
        }
        state.squeeze(target, rng)?;
        // Only the check of mixing sets this, and it makes the next transitions itself.
        if std::mem::take(&mut state.findings.has_new_start) {
            state.settle(target, rng)?;
        }
        match pick(state.chances, rng).unwrap_or(PLAIN) {
            PLAIN => state.step_plainly(target, rng),
            index => state.advance(index, target, None, rng).map(drop),
        }
    }

    fn warm_up(
        &self,
        state: &mut LatentState,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        if matches!(state.stage, Stage::Unread) {
            state.stage = state.read_graph(target, warmup);
        }
        let was_chosen = matches!(state.stage, Stage::Chosen);
        state.stage = match std::mem::replace(&mut state.stage, Stage::Chosen) {
            Stage::Trying(trial) => state.try_kernel(trial, target, warmup, rng)?,
            Stage::Fitting => state.fit_first(target, warmup, rng)?,
            Stage::Unread | Stage::Tuning => state.tune_alone(target, warmup, rng)?,
            Stage::Chosen => {
                self.step(state, target, rng)?;
                Stage::Chosen
            }
        };
        let is_chosen = matches!(state.stage, Stage::Chosen);
        if is_chosen && !was_chosen {
            state.find_squeezes(target)?;
        }
        Ok(warmup.is_last(is_chosen))
    }

    fn forget(&self, state: &mut LatentState) {
        state.forget();
    }

    fn statistics(&self, state: &LatentState) -> Vec<String> {
        Rotation::new().statistics(&state.plain)
    }

    fn record(&self, state: &LatentState, statistics: &mut [f64]) {
        match (&state.whitened, KERNELS[state.last]) {
            (Some(whitened), Some(kernel)) => whitened.record(kernel, statistics),
            _ => Rotation::new().record(&state.plain, statistics),
        }
        if state.whitened.is_some() && state.is_mixture() {
            Transition::blank_energy(statistics);
        }
    }

    fn tuning(&self, state: &LatentState) -> Tuning {
        let tuning = state.tuning_of_kernels();
        if state.squeezes.is_empty() {
            return tuning;
        }
        tuning.with(
            "squeezed_scales",
            Vec::from_iter(state.squeezes.iter().map(|x| x.scale() as f64)),
        )
    }

    fn mixture_use(&self, state: &LatentState) -> MixtureUse {
        let jumps = state.chances[index_of(Kernel::Blocked)] > 0.0;
        let has_own =
            jumps && state.whitened.as_ref().is_some_and(|x| x.is_exact() && x.is_surveyed);
        if has_own { MixtureUse::Own } else { MixtureUse::Never }
    }

    fn approximation<'s>(&self, state: &'s LatentState) -> Option<&'s Gaussian> {
        if state.whitened.is_some() { None } else { Rotation::new().approximation(&state.plain) }
    }
}
