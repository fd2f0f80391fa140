//! The basins that a survey knows of, how it finds more, and when they join its mixture.
//!
//! Tempering alone loses a narrow mode, which has next to no mass until the power is near 1. Climbs find it, but on a
//! curved ridge they cost much. So they are made only once a valley shows among the points.
//!
//! Seeds let the power leap to 1, and a basin that has none is then lost. So they join late, unless there is no sign
//! of any other.

use serde::{Deserialize, Serialize};

use super::fit::Fit;
use super::points::Points;
use super::pool::Pool;
use super::scale::Support;
use super::weights::{normalise_logs, resample};
use crate::density::Target;
use crate::geometry::Gaussian;
use crate::geometry::modes::Mode;
use crate::geometry::search::Search;
use crate::math::matrix::Matrix;
use crate::math::optimise::Candidate;
use crate::math::order::sorted_by;
use crate::{Generator, Result, control};

/// In the first so many rounds, so many typical points show whether there are valleys.
const SCOUTING_ROUNDS: usize = 4;
const SCOUTS: usize = 32;
/// A dip in the tempered log density that counts as a valley.
const VALLEY: f64 = 2.0;
/// So many climbs that end in one basin show that the valley was only the bend of a ridge.
const AGREEING_CLIMBS: usize = 2;
/// Tempering has stalled if so many rounds raise the power by less than this factor.
const STALL_ROUNDS: usize = 5;
const STALL: f64 = 1.5;
/// A start of so many mean weights is not one of the mixture's draws.
const HEAVY_START: f64 = 10.0;

/// What a survey is told.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Seeding {
    /// Fits to the basins that are known.
    pub seeds: Vec<Mode>,
    /// The user's starts that no climb has been made from.
    pub starts: Vec<Vec<f64>>,
    /// Whether a thorough search has found no other basin, so that tempering has nothing to add.
    pub are_all_known: bool,
    /// A region that the envelope must cover too.
    pub(super) region: Option<Gaussian>,
    stage: Stage,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum Stage {
    /// No valley has shown yet.
    #[default]
    Scouting,
    /// Tempering goes on, and may find basins that climbs did not.
    Waiting,
    /// The seeds have had a round. In case the power did not leap, they join again once it is 1.
    Tried,
    Over,
}

/// How a survey stands after a round.
pub(super) struct Standing<'a> {
    pub pool: &'a Pool,
    pub positions: &'a Points,
    pub weights: &'a [f64],
    /// That of each round.
    pub powers: &'a [f64],
}

impl Seeding {
    /// What a search has found: the modes, and the other basins that may matter.
    pub fn from_search(search: &Search, target: &mut Target) -> Result<Self> {
        Ok(Self {
            seeds: search.seeds(target)?,
            are_all_known: search.is_thorough(),
            ..Self::default()
        })
    }

    /// For a target whose mass is known to lie about one seed.
    pub fn only(seed: Mode) -> Self {
        Self { seeds: vec![seed], are_all_known: true, ..Self::default() }
    }

    /// What a climb from the target's point finds, and one from the mirror image of its top. A factor's loadings have a
    /// mode there, which may be too narrow for random points to show. It also climbs from these further starts.
    pub fn from_point(further: &[Vec<f64>], target: &mut Target) -> Result<Self> {
        if target.density.is_noisy() {
            return Ok(Self::default());
        }
        let mut search = Search::new(target, &vec![1.0; target.parameters().dimension()])?;
        climb(&mut search, target.point().position().to_vec(), target)?;
        let mut mirrored = search.base.position.clone();
        for (x, support) in mirrored.iter_mut().zip(Support::of_each(target.parameters())) {
            if support == Support::Line {
                *x = -*x;
            }
        }
        if mirrored != search.base.position {
            climb(&mut search, mirrored, target)?;
        }
        for start in further {
            climb(&mut search, start.clone(), target)?;
        }
        Self::from_search(&search, target)
    }

    /// With a region, such as that of the prior, in which other modes may lie.
    pub fn covering(self, region: Option<Gaussian>) -> Self {
        Self { region, ..self }
    }

    pub(super) fn is_over(&self) -> bool {
        self.stage == Stage::Over
    }

    /// Gives the seeds most of the next round.
    pub(super) fn try_leap(&mut self, fit: &mut Fit) {
        fit.sow(&self.seeds, 1.0);
        fit.is_leaping = !self.seeds.is_empty();
        self.stage = if self.are_all_known { Stage::Over } else { Stage::Tried };
    }

    pub(super) fn advance(
        &mut self,
        now: &Standing,
        fit: &mut Fit,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        match self.stage {
            _ if target.density.is_noisy() => self.stage = Stage::Over,
            Stage::Scouting => {
                // A search that has found several seeds has gone on for each.
                let has_valley = self.seeds.len() > 1 || self.scout(now, target, rng)?;
                if has_valley || now.powers.len() >= SCOUTING_ROUNDS {
                    self.stage = Stage::Waiting;
                    if !has_valley && !self.seeds.is_empty() {
                        self.try_leap(fit);
                    }
                }
            }
            Stage::Waiting | Stage::Tried if now.powers.last() == Some(&1.0) => {
                self.stage = Stage::Over;
                for start in self.stray_starts(fit, now.pool, target)? {
                    self.climb_from(vec![start], now.pool, target, rng)?;
                }
                fit.sow(&self.seeds, 1.0);
            }
            // The mass is passing from a broad region to a narrow one, which draws would take long to find.
            Stage::Waiting if has_stalled(now.powers) => {
                fit.sow(&self.seeds, now.powers[now.powers.len() - 1]);
            }
            _ => {}
        }
        Ok(())
    }

    /// The starts that the mixture does not reach, or falls far short of. They may be in a mode that only the user knows of.
    fn stray_starts(
        &mut self,
        fit: &Fit,
        pool: &Pool,
        target: &mut Target,
    ) -> Result<Vec<Vec<f64>>> {
        let mut starts = std::mem::take(&mut self.starts);
        let Some(mixture) = fit.proposal(1.0) else { return Ok(starts) };
        let log_mass = normalise_logs(&mut pool.log_weights(1.0));
        let positions = Matrix { columns: mixture.dimension(), entries: starts.concat() };
        let own = mixture.densities(&positions);
        let values = target.log_densities(&positions, &|_| true)?;
        let mut is_stray = (0..values.len())
            .map(|k| own.is_wild[k] || values[k] - own.logs[k] - log_mass > HEAVY_START.ln());
        starts.retain(|_| is_stray.next() == Some(true));
        Ok(starts)
    }

    /// Looks for valleys among typical points, and climbs from beside them. Says whether there were any.
    fn scout(&mut self, now: &Standing, target: &mut Target, rng: &mut Generator) -> Result<bool> {
        let mut scouts = Vec::from_iter(
            resample(now.weights, SCOUTS).into_iter().map(|k| now.pool.candidate(k)),
        );
        scouts.extend(self.seeds.iter().map(Mode::top));
        let scales = Vec::from_iter(
            (0..now.positions.dimension).map(|k| now.positions.mean_and_sd(k, now.weights).1),
        );
        let starts = beside_valleys(scouts, &scales, now.powers[now.powers.len() - 1], target)?;
        if starts.is_empty() {
            return Ok(false);
        }
        self.climb_from(starts, now.pool, target, rng)?;
        Ok(true)
    }

    /// Climbs from some starts. If the first few end in several basins, it goes on from draws of the
    /// envelope as a search for modes does.
    fn climb_from(
        &mut self,
        starts: Vec<Vec<f64>>,
        pool: &Pool,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        let mut search = Search::new(target, &pool.envelope.scales())?;
        search.has_proper_priors = true;
        for seed in &self.seeds {
            search.add(seed.clone());
        }
        let known = search.basins().max(1);
        let before = target.point.counts.evaluations;
        let mut starts = starts.into_iter();
        // The search has a most climbs.
        while !search.has_seeded(target.point.counts.evaluations - before) {
            let start = match starts.next() {
                Some(start) if search.climbs < AGREEING_CLIMBS || search.basins() > known => start,
                None if search.basins() > known => pool.envelope.draw(1, rng).entries,
                _ => break,
            };
            climb(&mut search, start, target)?;
        }
        self.seeds = search.seeds(target)?;
        Ok(())
    }
}

fn climb(search: &mut Search, start: Vec<f64>, target: &mut Target) -> Result<()> {
    // A climb goes to wild places, and what fails there is no fault of the density.
    target.quietly(|target| control::guard(|| search.climb_from_best(target, vec![start]))).ok();
    search.climbs += 1;
    control::check()
}

/// It is asked once in so many rounds.
fn has_stalled(powers: &[f64]) -> bool {
    let Some(&[earlier, .., latest]) = powers.last_chunk::<{ STALL_ROUNDS + 1 }>() else {
        return false;
    };
    powers.len().is_multiple_of(STALL_ROUNDS) && latest < STALL * earlier
}

/// The starts for climbs that would look into any valleys among some points, under the target to this power.
///
/// Each point is joined to the nearest higher one, and the density is read halfway.
fn beside_valleys(
    points: Vec<Candidate>,
    scales: &[f64],
    power: f64,
    target: &mut Target,
) -> Result<Vec<Vec<f64>>> {
    let mut points = sorted_by(points, |point| -point.value);
    points.dedup_by(|a, b| a.position == b.position);
    let mut middles = Matrix::zeros(0, scales.len());
    let mut partners = Vec::new();
    for (index, point) in points.iter().enumerate().skip(1) {
        let distance = |other: &&Candidate| {
            let gaps = point.position.iter().zip(&other.position).zip(scales);
            gaps.map(|((a, b), scale)| ((a - b) / scale).powi(2)).sum::<f64>()
        };
        let partner = sorted_by(&points[..index], distance)[0];
        middles
            .entries
            .extend(point.position.iter().zip(&partner.position).map(|(a, b)| 0.5 * (a + b)));
        partners.push([point, partner]);
    }
    let values = target.log_densities(&middles, &|_| true)?;
    let depths = partners
        .into_iter()
        .zip(values)
        .map(|(pair, middle)| (pair, power * (pair[0].value - middle)));
    let valleys = sorted_by(depths.filter(|&(_, depth)| depth > VALLEY), |&(_, depth)| -depth);
    Ok(valleys.into_iter().flat_map(|(pair, _)| pair).map(|point| point.position.clone()).collect())
}
