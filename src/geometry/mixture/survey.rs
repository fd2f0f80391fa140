//! Adaptive importance sampling, tempered from a broad envelope, that ends with a mixture close to the target.
//!
//! Each round draws a batch, weighs all points so far, raises the target's power as far as those allow, refits the
//! mixture, and adds components where it falls short.

use serde::{Deserialize, Serialize};

use super::StudentMixture;
use super::aims::Aims;
use super::envelope::Envelope;
use super::fit::{Active, Fit};
use super::fresh::Fresh;
use super::frontier::Frontier;
use super::outcome::{Surveyed, unit_normal};
use super::pool::{Pool, Round};
use super::scale::{OnEachScale, Scale, Support};
use super::seeding::{Seeding, Standing};
use super::weights::{ess, normalise_logs};
use crate::density::Target;
use crate::{Generator, Result};

/// The first round is this many times the usual, as a mode that it misses is seldom found later.
const FIRST_ROUND: usize = 5;
/// One in which seeds are to let the power leap is this many times.
const LEAPING_ROUND: usize = 3;
/// The leap is made if they leave this share of the effective points that a fit needs.
const LEAP_ESS: f64 = 0.15;
/// Seeds with this efficiency need no fitting.
const NEARLY_NORMAL: f64 = 0.65;
/// A round adds at least one part in so many to the points, which keeps the cost of fitting in step with their number.
const GROWTH: usize = 30;
/// A round has at least so many points for each new component, as one that gets none is dropped.
const POINTS_FOR_NEW: usize = 30;
/// The survey gives up after the points of so many usual rounds. It is of use if it got this share of the way.
const MOST_ROUNDS: usize = 250;
const USABLE: f64 = 0.1;
/// The shears are fitted again once the points have grown by one part in so many.
const RESHEARING: usize = 5;
/// Below this power the target is too rugged for its curvature at a point to say much.
const SMOOTH_POWER: f64 = 0.3;
/// A point with less than this of an effective draw's weight takes no part in a fit, and with less than `DEAD` is dropped.
const ACTIVE: f64 = 0.02;
const DEAD: f64 = 1e-3;
/// The powers of the components' shares in the proposals of the survey, and in its result.
const EXPLORING_POWER: f64 = 0.5;
const FINAL_POWER: f64 = 0.8;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Survey {
    seeding: Seeding,
    /// The effective sample size at which it ends, and the most points that it draws.
    goal: f64,
    most_points: usize,
    is_local: bool,
    pool: Pool,
    fit: Fit,
    frontiers: [Frontier; 2],
    /// That of each round.
    powers: Vec<f64>,
    fresh: Fresh,
    /// The points drawn in all, and when the shears were last fitted.
    points: usize,
    points_at_shearing: usize,
}

impl Survey {
    /// Enough to show a part of the target with a hundredth of its mass.
    const USUAL_GOAL: f64 = 400.0;

    pub fn new(seeding: Seeding, target: &Target) -> Self {
        let supports = Support::of_each(target.parameters());
        let mut covered = Vec::from_iter(seeding.seeds.iter().map(|seed| seed.gaussian.clone()));
        if covered.is_empty() {
            covered.push(unit_normal(target));
        }
        covered.extend(seeding.region.clone());
        Self {
            seeding,
            goal: Self::USUAL_GOAL,
            is_local: false,
            most_points: MOST_ROUNDS * Self::round_size(supports.len()),
            pool: Pool::new(Envelope::new(&supports, &covered), supports.len()),
            frontiers: [Scale::Own, Scale::Log].map(|scale| Frontier::new(scale, supports.len())),
            fit: Fit::new(supports),
            powers: Vec::new(),
            fresh: Fresh::default(),
            points: 0,
            points_at_shearing: 0,
        }
    }

    /// One that has only to find where the mass is.
    pub fn rough(self) -> Self {
        Self { goal: USABLE * Self::USUAL_GOAL, ..self }
    }

    /// One that has only to fit the mode of its seed. It does so however good that is, as evaluations are cheap
    /// beside the draws that the mixture will propose.
    pub fn local(self) -> Self {
        Self { is_local: true, ..self.rough() }
    }

    pub fn within(self, points: usize) -> Self {
        Self { most_points: self.most_points.min(points), ..self }
    }

    /// The points of a usual round.
    pub fn round_size(dimension: usize) -> usize {
        50 + 20 * dimension
    }

    /// The effective sample size that a fit needs.
    fn needed(&self) -> f64 {
        30.0 + 14.0 * self.fit.supports.len() as f64
    }

    /// Makes all its rounds.
    pub fn finish(mut self, target: &mut Target, rng: &mut Generator) -> Result<Surveyed> {
        // Each round adds points, of which there is a most.
        loop {
            if let Some(outcome) = self.advance(target, rng)? {
                return Ok(outcome);
            }
        }
    }

    /// Makes one round, and returns the outcome if that was the last.
    pub fn advance(
        &mut self,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<Option<Surveyed>> {
        let round = self.draw(target, rng)?;
        if !self.powers.is_empty() && round.log_densities.iter().all(|x| !x.is_finite()) {
            return Ok(Some(Surveyed::Failed));
        }
        let of_seeds = round.mixture.clone().filter(|_| !self.is_local && self.powers.is_empty());
        let (all, latest) = self.take(round);
        let power = self.powers[self.powers.len() - 1];
        let aims = Aims::new(&self.pool, power, &all);
        let has_curvature = !target.density.is_noisy();
        let mut open_ends = Vec::new();
        if power == 1.0 && has_curvature {
            for frontier in &mut self.frontiers {
                let supports = &self.fit.supports;
                open_ends.extend(frontier.open_ends(
                    &all,
                    &self.pool.log_densities,
                    &aims.tempered,
                    supports,
                ));
            }
        }
        // The seeds' wide t's have met no heavy point, so a suspect end is no reason to go on.
        if let Some(mixture) = of_seeds
            && self.pool.efficiency() > NEARLY_NORMAL
        {
            return Ok(Some(Surveyed::of(mixture, &self.pool, &all, rng)));
        }

        let weights = aims.for_fitting();
        let importance = self.importance(&weights, &latest);
        let above =
            |least: f64| Vec::from_iter((0..weights.len()).filter(|&k| importance[k] > least));
        let active = Active::new(&all, above(ACTIVE), &weights, &self.pool.log_proposals);
        self.refit(&active, &aims);
        let progress = self.fresh.worth(&self.fit.supports) / self.goal;
        let is_done = progress >= 1.0 && self.seeding.is_over() && open_ends.is_empty();
        if is_done || self.points >= self.most_points {
            return Ok(Some(match self.fit.proposal(FINAL_POWER) {
                Some(mixture) if progress >= USABLE => Surveyed::of(mixture, &self.pool, &all, rng),
                _ => Surveyed::Failed,
            }));
        }

        let smooth_power = (has_curvature && power >= SMOOTH_POWER).then_some(power);
        self.fit.extend(&active, &aims.for_extending(), smooth_power, target)?;
        for index in open_ends {
            self.fit.extend_to(&all.select(&[index]), target)?;
        }
        let positions = &all.on(Scale::Unconstrained).points;
        let now = Standing { pool: &self.pool, positions, weights: &weights, powers: &self.powers };
        self.seeding.advance(&now, &mut self.fit, target, rng)?;
        self.pool.keep(&above(DEAD));
        Ok(None)
    }

    fn draw(&mut self, target: &mut Target, rng: &mut Generator) -> Result<Round> {
        let usual = Self::round_size(self.fit.supports.len());
        let mut count = usual.max(self.points / GROWTH);
        let mut mixture = self.fit.proposal(EXPLORING_POWER);
        if mixture.is_none() {
            if !self.is_local {
                count = FIRST_ROUND * usual;
            }
            // The envelope is of no use if all is known, or if its draws have missed the support.
            if self.seeding.are_all_known || !self.powers.is_empty() {
                let seeds =
                    self.seeding.seeds.iter().map(|seed| (&seed.gaussian, seed.share.sqrt()));
                mixture = StudentMixture::of_normals(seeds, target.parameters());
                self.seeding.try_leap(&mut self.fit);
            }
        }
        count = count.max(POINTS_FOR_NEW * self.fit.new_components());
        if self.fit.is_leaping {
            count = count.max(LEAPING_ROUND * usual);
        }
        let (positions, draws) = match &mixture {
            Some(mixture) => {
                let drawn = mixture.draw(count, rng);
                (drawn.positions, drawn.tries)
            }
            None => (self.pool.envelope.draw(count, rng), count),
        };
        self.points += count;
        let log_densities = target.log_densities(&positions, &|_| true)?;
        Ok(Round { positions, log_densities, mixture, draws })
    }

    /// Adds a round to the pool and chooses the power. Returns what [`Pool::add`] does.
    fn take(&mut self, round: Round) -> (OnEachScale, Vec<f64>) {
        let first = self.pool.log_densities.len();
        let log_inside = (round.log_densities.len() as f64 / round.draws as f64).ln();
        let (all, latest) = self.pool.add(round, &self.fit.supports);
        let needed = self.needed();
        let before = self.powers.last().copied();
        let guess = match before {
            _ if self.fit.is_leaping
                && ess(&self.pool.clipped_weights(1.0)) > LEAP_ESS * needed =>
            {
                1.0
            }
            Some(power) => power,
            None => self.pool.first_power(2 * needed as usize),
        };
        let power = self.pool.greatest_power(guess, needed);
        self.powers.push(power);
        if power < 1.0 {
            self.fresh = Fresh::default();
        } else if before == Some(1.0) {
            for (index, proposal) in latest.iter().enumerate().skip(first) {
                let log_weight = self.pool.log_densities[index] - proposal + log_inside;
                self.fresh.push(self.pool.positions.row(index), log_weight);
            }
        }
        (all, latest)
    }

    /// Each point's weight in effective draws, under the target or under the `latest` proposal if that is more.
    fn importance(&self, weights: &[f64], latest: &[f64]) -> Vec<f64> {
        let mut own =
            Vec::from_iter(latest.iter().zip(&self.pool.log_proposals).map(|(a, b)| a - b));
        normalise_logs(&mut own);
        let ess = ess(weights).max(self.needed());
        weights.iter().zip(own).map(|(weight, own)| ess * weight.max(own)).collect()
    }

    fn refit(&mut self, active: &Active, aims: &Aims) {
        // A spread needs more than two points.
        if ess(&active.weights) <= 2.0 {
            return;
        }
        let with_shears =
            self.points >= self.points_at_shearing + self.points_at_shearing / RESHEARING;
        if with_shears {
            self.points_at_shearing = self.points;
        }
        self.fit.refit(active, with_shears.then_some(&aims.tempered));
    }
}
