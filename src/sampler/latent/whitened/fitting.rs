//! The first part of warm-up, which fits the stand-in's sites and surveys the hyperparameters.

use super::{Kernel, Whitened, changed, is_regression};
use crate::geometry::mixture::{Survey, Surveyed};
use crate::geometry::valley::Valley;
use crate::math::variates::fill_normal;
use crate::math::vector::add_scaled;
use crate::sampler::Target;
use crate::sampler::latent::coupling::coupling;
use crate::sampler::latent::density::WhitenedDensity;
use crate::sampler::latent::hyper_survey::Hyperparameters;
use crate::sampler::latent::measured::Measured;
use crate::sampler::latent::refusal::{Failure, Refusal};
use crate::sampler::latent::sites;
use crate::{Generator, Result};

/// The transitions of each stage of fitting. The sites are at the mode in the first, and are refitted to draws after
/// each of the others.
pub(super) const STAGE: usize = 6;
const STAGES: usize = 3;
/// The pairs of draws that each of those transitions observes.
const PAIRS: usize = 2;
/// The draws that show whether the effects come near their bounds.
const TRIAL_DRAWS: usize = 16;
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

impl Whitened {
    pub fn is_fitted(&self) -> bool {
        self.fitted == self.fitting_length()
    }

    fn fitting_length(&self) -> usize {
        if self.has_sites { STAGES * STAGE } else { STAGE }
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
        if self.has_sites && self.fit.measured.is_some() {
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
        } else if kernel == Kernel::Joint || (self.has_sites && self.fit.measured.is_none()) {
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
        self.fit.typical.push(density.t().to_vec());
        if self.fit.typical.len() > STAGE {
            self.fit.typical.remove(0);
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
        if self.fit.coupling > HOPELESS_COUPLING && is_regression(target) {
            self.weaken_sites();
            return Ok(());
        }
        if let Some(surveyed) = self.survey(target, rng)? {
            self.measure_coupling(target, rng)?;
            self.is_surveyed = true;
            self.blocked.adopt(surveyed, self.fit.coupling < SLIGHT_COUPLING);
        }
        Ok(())
    }

    /// Few draws go into a fit, so a poor one is often bad luck, and another costs little beside what it can save.
    /// If there is to be no other, this goes back to the best.
    fn is_to_be_refitted(&mut self, target: &mut Target) -> Result<bool> {
        if self.fit.coupling > POOR_COUPLING && self.poor_fits.len() < MOST_REFITS {
            self.poor_fits.push((self.fit.clone(), target.point().values().to_vec()));
            return Ok(true);
        }
        let better = self.poor_fits.drain(..).filter(|(fit, _)| fit.coupling < self.fit.coupling);
        if let Some((best, values)) =
            better.min_by(|(a, _), (b, _)| a.coupling.total_cmp(&b.coupling))
        {
            let log_density = target.log_density_of_values(&values)?;
            target.move_to_values(&values, log_density);
            self.fit = best;
            self.density = None;
            self.load(target);
        }
        Ok(false)
    }

    /// Sites that fit only near one point overstate what the data say elsewhere. Weaker ones leave the effects
    /// nearer to their non-centred form, and the joint kernel's metric makes up the difference.
    fn weaken_sites(&mut self) {
        let slopes = self.fit.tilts.iter_mut().flat_map(|tilt| &mut tilt.slopes);
        for number in self.fit.sites.as_flattened_mut().iter_mut().chain(slopes) {
            *number *= WEAK_SITES;
        }
        if let Some(density) = &mut self.density {
            density.set_sites(self.fit.sites.clone());
            density.set_tilts(&self.fit.tilts);
        }
    }

    fn measure_coupling(&mut self, target: &mut Target, rng: &mut Generator) -> Result<()> {
        self.load(target);
        if self.has_sites {
            let density = self.density.as_mut().ok_or_else(changed)?;
            self.fit.coupling = coupling(&self.fit.typical, density, target, rng)?;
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
            had_one_mode: self.had_one_mode && is_regression(target),
        };
        let start = density.t().to_vec();
        // The marginal at one u is then too far from the true one for a close fit to pay.
        let is_rough = self.fit.coupling > SLIGHT_COUPLING;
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
            self.fit.coupling = 0.0;
            return Ok(None);
        }
        // Where the marginal is exact the blocked kernel is never poor, so a shoulder is cause enough.
        let depth = |valley: &Valley| if self.has_sites { valley.dip } else { valley.sag };
        self.has_modes = found.valleys.iter().any(|valley| depth(valley) > SHALLOW);
        self.fit.typical = found.draws.into_iter().skip(1).step_by(2).collect();
        Ok(Some(found.surveyed))
    }

    fn fit_sites(&mut self, target: &mut Target, rng: &mut Generator) -> Result<()> {
        if self.fitted < STAGE {
            self.take_tangents(target.point().values().to_vec(), target);
            let density = self.density.as_mut().ok_or_else(changed)?;
            self.fit.sites = sites::at_mode(density, target, rng)?;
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
            self.fit.sites = std::mem::take(&mut self.regression).sites();
            self.fit.tilts = std::mem::take(&mut self.next_tilts);
            if self.fitted + 1 < STAGES * STAGE {
                self.take_tangents(self.next_reference.clone(), target);
            }
            let density = self.density.as_mut().ok_or_else(changed)?;
            density.set_sites(self.fit.sites.clone());
            density.set_tilts(&self.fit.tilts);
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
            self.fit.reference = reference;
        }
    }

    /// As [`fit_sites`](Self::fit_sites), for a target without a graph.
    fn fit_measured(&mut self, target: &mut Target, rng: &mut Generator) -> Result<(), Failure> {
        let (Some(density), Some(measured)) = (&mut self.density, &mut self.fit.measured) else {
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
        let without = Self::new(target, self.fit.measured.clone(), left_out, self.failed_attempts)
            .ok()
            .flatten();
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
