//! The search for modes, by climbing from dispersed starts.
//!
//! A basin that draws a share q of the starts is missed by n of them with probability (1 − q)ⁿ.
//! So there is a least number of climbs, and each new basin adds to it.

mod basins;
mod earlier;
mod held;
mod starts;

use serde::{Deserialize, Serialize};

use self::basins::OpenEnd;
pub(crate) use self::earlier::EarlierFit;
pub(crate) use self::held::HeldBasins;
use super::Gaussian;
use super::ascent::{Ascent, TopFit};
use super::hessian::Bend;
use super::mixture::{Survey, Surveyed};
use super::modes::{Findings, MATTERS, Mode, weigh, weigh_margins};
use super::relabelling::Relabelling;
use super::ridge::require_finite_ridge;
use crate::density::Target;
use crate::math::optimise::Candidate;
use crate::math::order::sorted_by;
use crate::math::variates::patternless;
use crate::{Generator, Result};

/// Misses a basin that draws a tenth of the starts one time in 70.
const LEAST_CLIMBS: usize = 40;
/// The climbs that each basin after the first adds.
const CLIMBS_PER_BASIN: usize = 24;
const MOST_CLIMBS: usize = 600;
/// The climbs where modes cannot be told: in many dimensions, or if most climbs end at none.
const FEW_CLIMBS: usize = 4;
/// The climbs of a brief search, which is enough only if they all agree.
pub(crate) const BRIEF: usize = 6;
/// The most gradients, or their worth in finite differences.
const BUDGET: u64 = 60_000;
/// A search that only seeds a survey gets the evaluations of so many of its rounds, if it finds one basin.
const SEEDING_ROUNDS: usize = 12;
/// It gets up to this many times as many for basins of no weight.
const RUGGED_EFFORT: usize = 3;
/// Curvature costs the cube of the dimension, so above this the search only finds a good start.
const LARGEST_DIMENSION: usize = 100;
pub(crate) const MOST_MODES: usize = 64;
/// The most times that one climb measures the curvature and goes on in coordinates scaled to it.
const PASSES: usize = 8;
/// From this dimension on, a spike is taken for a sign of a hierarchy.
const HIERARCHY_DIMENSION: usize = 5;

/// A mode whose log mass is this far below the greatest is not worth weighing.
const NEGLIGIBLE: f64 = 20.0;
/// The share of the mass that may be left in modes that were not found.
const UNFOUND: f64 = 0.03;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Search {
    pub has_gradient: bool,
    /// If so, a level ridge ends somewhere, however far out.
    pub has_proper_priors: bool,
    /// If so, its modes are those of the hyperparameters' marginal or of single effects, which are looked for elsewhere.
    pub is_regression: bool,
    /// The best place to start a chain so far, and the coordinates that climbs begin in.
    pub base: Candidate,
    pub frame: Gaussian,
    pub modes: Vec<Mode>,
    /// The heights of all basins, the negligible ones too.
    heights: Vec<f64>,
    /// Negligible heights that only one climb has ended at. On a plateau each stalls at another.
    stalls: Vec<f64>,
    open_ends: Vec<OpenEnd>,
    pub climbs: usize,
    /// Those that found no start with a finite density.
    failed_starts: usize,
    /// Those that rose without end, far above their entry, as they do in a hierarchy.
    spikes: usize,
    /// For each coordinate, the distinct places that modes have along it.
    margins: Vec<Mode>,
    pub element_modes: Vec<Vec<Mode>>,
    pub surveyed: Surveyed,
    pub relabelling: Option<Relabelling>,
    pub earlier: Option<EarlierFit>,
    /// Whether the graph shows a regression, and there is an earlier fit. Any other target may have gained a mode
    /// with its new data while the old one stayed in place, and is searched in full.
    pub may_be_brief: bool,
}

impl Search {
    /// A search from the target's point, where starts are spread by about these scales.
    pub fn new(target: &mut Target, scales: &[f64]) -> Result<Self> {
        let base = target.point().candidate();
        Ok(Self {
            has_gradient: target.has_gradient()?,
            has_proper_priors: false,
            is_regression: false,
            base,
            frame: Gaussian::diagonal(scales),
            modes: Vec::new(),
            heights: Vec::new(),
            stalls: Vec::new(),
            open_ends: Vec::new(),
            climbs: 0,
            failed_starts: 0,
            spikes: 0,
            margins: Vec::new(),
            element_modes: Vec::new(),
            surveyed: Surveyed::No,
            relabelling: None,
            earlier: None,
            may_be_brief: false,
        })
    }

    /// Whether it may be brief, and the climbs so far have all ended in one place near the earlier fit.
    pub fn is_brief(&self) -> bool {
        self.may_be_brief && self.basins() + self.stalls.len() <= 1 && self.is_near_earlier()
    }

    /// Whether there is an earlier fit, and the heaviest mode, if any, is near it.
    pub fn is_near_earlier(&self) -> bool {
        let Some(earlier) = &self.earlier else { return false };
        self.modes.first().is_none_or(|mode| earlier.is_near(mode.centre()))
    }

    /// Whether it only finds a good start, as there are too many dimensions to fit modes or no need to.
    /// Under flat priors a regression's mode is fitted all the same, as that shows whether the posterior is proper.
    pub fn is_large(&self) -> bool {
        self.frame.dimension > LARGEST_DIMENSION || (self.is_regression && self.has_proper_priors)
    }

    /// Whether a climb has risen without end, as it does in the neck of a funnel.
    pub fn has_spikes(&self) -> bool {
        self.spikes > 0
    }

    /// Whether most climbs have, as they do in a centred hierarchy.
    fn is_mostly_spikes(&self) -> bool {
        self.spikes > FEW_CLIMBS
            && 2 * self.spikes > self.climbs
            && self.frame.dimension >= HIERARCHY_DIMENSION
    }

    /// Whether so much mass is in modes that were met only once that others must be left.
    ///
    /// That share estimates the mass of those never met, by Good and Turing's rule.
    pub fn has_unfound_modes(&self) -> bool {
        let notable = self.lone_masses().filter(|&mass| mass > 0.01).count();
        notable > 2 && self.lone_share() > UNFOUND
    }

    /// The mass of a mode, relative to that of the first.
    fn relative_mass(&self, mode: &Mode) -> f64 {
        (mode.log_mass() - self.modes[0].log_mass()).exp()
    }

    /// The relative masses of the modes that were met only once.
    fn lone_masses(&self) -> impl Iterator<Item = f64> {
        self.modes.iter().filter(|mode| mode.hits == 1).map(|mode| self.relative_mass(mode))
    }

    /// Their share of the mass of all modes.
    fn lone_share(&self) -> f64 {
        let total: f64 = self.modes.iter().map(|mode| self.relative_mass(mode)).sum();
        self.lone_masses().sum::<f64>() / total
    }

    /// Whether the budget is spent, or the search has settled and `may_stop`.
    pub fn is_over(&self, evaluations: u64, may_stop: bool) -> bool {
        let dimension = self.frame.dimension;
        let cost = if self.has_gradient { 1 } else { 2 * dimension.min(10) as u64 };
        (may_stop && self.climbs >= self.wanted_climbs()) || evaluations > BUDGET * cost
    }

    /// Whether it has settled, or has spent all that seeding a survey is worth.
    pub fn has_seeded(&self, evaluations: u64) -> bool {
        // Each mode of weight makes further ones more likely. Basins of none show only that the target is rugged.
        let heavy = self.modes.iter().filter(|mode| self.relative_mass(mode) > MATTERS).count();
        let effort = (heavy * heavy.saturating_sub(1)).max(self.basins().clamp(1, RUGGED_EFFORT));
        let budget = SEEDING_ROUNDS * Survey::round_size(self.frame.dimension) * effort;
        self.is_over(evaluations, true) || evaluations > budget as u64
    }

    /// The climbs after which the search has settled, given what it has found so far.
    fn wanted_climbs(&self) -> usize {
        if self.is_brief() {
            return if self.is_regression { 1 } else { BRIEF };
        }
        let of_earlier = self.earlier.as_ref().map_or(0, |earlier| earlier.extremes.len());
        if self.is_large() || self.is_regression {
            return 2 * FEW_CLIMBS + of_earlier;
        }
        let mostly_fails =
            self.failed_starts > FEW_CLIMBS && 4 * self.failed_starts > 3 * self.climbs;
        if mostly_fails || self.is_mostly_spikes() {
            return 0;
        }
        if self.heights.len() + self.stalls.len() > 1 && self.lone_share() > UNFOUND {
            return MOST_CLIMBS;
        }
        let further_basins = self.heights.len().saturating_sub(1) + self.open_ends.len().min(2);
        MOST_CLIMBS.min(LEAST_CLIMBS + of_earlier + CLIMBS_PER_BASIN * further_basins)
    }

    /// Climbs from the highest of some starts that is not on a known mode. One that overflows, or is
    /// on its way to, is first drawn towards the base.
    pub fn climb_from_best(&mut self, target: &mut Target, starts: Vec<Vec<f64>>) -> Result<()> {
        let mut candidates = Vec::new();
        for position in starts {
            candidates.push(Candidate { value: target.log_density(&position)?, position });
        }
        let rank = |x: &Candidate| if self.known(x).is_some() { f64::INFINITY } else { -x.value };
        let Candidate { mut position, mut value } = sorted_by(candidates, rank).swap_remove(0);
        for _ in 0..40 {
            if self.base.value - value < 1e4 {
                break;
            }
            let nearer = Vec::from_iter(
                position.iter().zip(&self.base.position).map(|(x, base)| base + 0.5 * (x - base)),
            );
            let nearer_value = target.log_density(&nearer)?;
            // At half the distance a normal falls a quarter as far, and an exponential far less.
            if value.is_finite()
                && self.base.value - value < 30.0 * (self.base.value - nearer_value).abs()
            {
                break;
            }
            position = nearer;
            value = nearer_value;
        }
        if value.is_finite() {
            return self.ascend(target, Ascent::new(Candidate { position, value }));
        }
        self.failed_starts += 1;
        Ok(())
    }

    /// The top of a climb on another target, which has the same coordinates.
    pub fn top_of(&self, other: &mut Target) -> Result<Vec<f64>> {
        let position = self.base.position.clone();
        let mut ascent = Ascent::new(Candidate { value: other.log_density(&position)?, position });
        ascent.climb(other, &self.frame, &mut |_| false)?;
        Ok(ascent.best.position)
    }

    /// Where a chain should start, by a climb from the target's point in this frame.
    pub fn entry_from(target: &mut Target, frame: &Gaussian) -> Result<Vec<f64>> {
        let mut ascent = Ascent::new(target.point().candidate());
        ascent.climb(target, frame, &mut |x| x.entry.is_some())?;
        Ok(ascent.entry().position)
    }

    fn ascend(&mut self, target: &mut Target, mut ascent: Ascent) -> Result<()> {
        let dimension = self.frame.dimension;
        let is_large = self.is_large();
        let is_spike = |x: &Ascent| {
            x.entry
                .as_ref()
                .is_some_and(|entry| x.best.value - entry.value > 5.0 + dimension as f64)
        };
        // A mixture's climbs pause where components coincide, and then rise as they would in a spike.
        let may_be_hierarchy = dimension >= HIERARCHY_DIMENSION && self.relabelling.is_none();
        // A spike may turn out to be a mode if it is followed to its top, so two more climbs do that.
        let is_retrial = may_be_hierarchy && self.modes.is_empty() && (2..4).contains(&self.spikes);
        // Once spikes are common, other climbs stop as soon as they are on one.
        let hits: usize = self.modes.iter().map(|mode| mode.hits as usize).sum();
        let stops_at_spike = may_be_hierarchy && !is_retrial && 2 * self.spikes > hits;
        let passes = if is_large && !self.has_gradient { 0 } else { PASSES };
        // The frame that this climb has measured for itself.
        let mut own = None;
        for _ in 0..passes {
            let frame = own.as_ref().unwrap_or(&self.frame);
            let before = ascent.best.value;
            let mut is_over = |x: &Ascent| {
                (is_large && x.entry.is_some())
                    || (stops_at_spike && is_spike(x))
                    || self.known(&x.best).is_some()
            };
            if !is_over(&ascent) {
                ascent.climb(target, frame, &mut is_over)?;
            }
            if self.relabel(&mut ascent.best, target)? {
                own = None;
            }
            let frame = own.as_ref().unwrap_or(&self.frame);
            let Candidate { position, value } = &ascent.best;
            if let Some(index) = self.known(&ascent.best) {
                self.modes[index].hits += 1;
                return Ok(());
            }
            // No width could make up for so low a top.
            if self
                .modes
                .first()
                .is_some_and(|x| *value < x.height - NEGLIGIBLE - 5.0 * dimension as f64)
            {
                if ascent.is_at_rest {
                    self.note_negligible(*value);
                }
                return Ok(());
            }
            if is_large
                || (stops_at_spike && is_spike(&ascent))
                || (!ascent.is_at_rest && self.open_ends.len() > 1)
            {
                break;
            }
            let Some(fit) = TopFit::new(target, &ascent.best, frame, self.has_gradient)? else {
                break;
            };
            if let Some(ridge) = &fit.ridge
                && own.is_none()
                && self.modes.is_empty()
                && !self.has_proper_priors
            {
                require_finite_ridge(target, &ascent.best, ridge, &fit.gaussian)?;
            }
            let has_converged = fit.condition < 30.0 && fit.gain < 0.04;
            let has_stopped_rising = own.is_some() && value - before < 0.1 && fit.condition < 1e3;
            if fit.is_top && (has_converged || has_stopped_rising) {
                if is_retrial {
                    self.spikes = 0;
                }
                self.add(Mode::new(fit.gaussian.about(position), *value));
                return Ok(());
            }
            own = Some(fit.gaussian);
        }
        if is_spike(&ascent) && self.relabelling.is_none() {
            self.spikes += 1;
        }
        self.add_open_end(target, ascent.entry())
    }

    /// Gives a point the usual labels, and says whether it had others.
    fn relabel(&self, point: &mut Candidate, target: &mut Target) -> Result<bool> {
        let usual =
            self.relabelling.as_ref().and_then(|x| x.usual_position(&point.position, target));
        let Some(position) = usual else { return Ok(false) };
        *point = Candidate { value: target.log_density(&position)?, position };
        Ok(true)
    }

    /// Looks for exchangeable components in the heaviest mode. With them the search forgets its other modes, and
    /// this returns their tops, from which to climb again.
    pub fn find_relabelling(&mut self, target: &mut Target) -> Result<Vec<Vec<f64>>> {
        self.relabelling = Relabelling::find(&self.modes[0], target)?;
        if self.relabelling.is_none() {
            return Ok(Vec::new());
        }
        let mut modes = std::mem::take(&mut self.modes).into_iter();
        self.heights.clear();
        self.margins.clear();
        self.open_ends.clear();
        self.spikes = 0;
        self.add(modes.next().expect("it has been read"));
        Ok(modes.map(|mode| mode.centre().to_vec()).collect())
    }

    /// Records the height of a top that is too low to matter. It counts as a basin once it has recurred.
    fn note_negligible(&mut self, height: f64) {
        let is_like = |known: &f64| (known - height).abs() <= 0.1;
        if self.heights.iter().any(is_like) {
            return;
        }
        if self.stalls.iter().any(is_like) {
            self.heights.push(height);
        } else {
            self.stalls.push(height);
        }
    }

    /// Records a climb that ended at no mode. While there is no mode, the heaviest such end is the base.
    fn add_open_end(&mut self, target: &mut Target, entry: Candidate) -> Result<()> {
        let end = self.open_end(entry, target)?;
        if self.modes.is_empty() && self.open_ends.iter().all(|other| other.log_mass < end.log_mass)
        {
            self.base = end.entry.clone();
        }
        self.open_ends.push(end);
        Ok(())
    }

    /// Scales the frame of a large search to the curvature, one variable at a time. That of a parameter which
    /// all groups share grows with their number, and would slow a climb as much.
    pub fn rescale_large(&mut self, target: &mut Target) -> Result<()> {
        if !self.is_large() {
            return Ok(());
        }
        let variables =
            Vec::from_iter(target.parameters().variables().iter().map(|x| x.coordinates.clone()));
        let mut scales = self.frame.spreads();
        for own in variables.into_iter().filter(|own| !own.is_empty()).take(LARGEST_DIMENSION) {
            let mut step = vec![0.0; scales.len()];
            for k in own.clone() {
                step[k] = scales[k] * patternless(k).signum();
            }
            if Bend::fit(target, &self.base, &mut step, false)?.is_some() {
                for k in own.clone() {
                    scales[k] = 2.0 * step[k].abs() * (own.len() as f64).sqrt();
                }
                self.frame = Gaussian::diagonal(&scales);
            }
        }
        Ok(())
    }

    /// Takes the best climb of a large search on to its mode, and fits that after all.
    pub fn fit_large(&mut self, target: &mut Target) -> Result<()> {
        if !self.is_large() {
            return Ok(());
        }
        let mut ascent = Ascent::new(self.base.clone());
        let mut frame = self.frame.clone();
        for _ in 0..PASSES {
            ascent.climb(target, &frame, &mut |_| false)?;
            let Some(fit) = TopFit::new(target, &ascent.best, &frame, self.has_gradient)? else {
                break;
            };
            if fit.is_top && fit.condition < 1e3 && fit.gain < 0.04 {
                self.add(Mode::new(fit.gaussian.about(&ascent.best.position), ascent.best.value));
                break;
            }
            frame = fit.gaussian;
        }
        Ok(())
    }

    /// The known mode that a point lies on, unless it is on a narrow one inside that.
    fn known(&self, point: &Candidate) -> Option<usize> {
        self.modes.iter().position(|mode| {
            let fall = 0.5 * mode.squared_distance(&point.position);
            // Far out, only a close match with its normal shows that a point is on its slope.
            let slack = (3.0 + 0.2 * point.position.len() as f64) / (fall + 1.0).powf(0.7);
            let slack = slack.clamp(0.03, 0.5);
            point.value < mode.height + 0.05
                && (mode.height - point.value - fall).abs() < 0.1 + slack * fall
        })
    }

    pub fn add(&mut self, mode: Mode) {
        mode.add_to_margins(&mut self.margins);
        self.heights.push(mode.height);
        self.modes = sorted_by(self.modes.drain(..).chain([mode]), |mode| -mode.log_mass());
        let heaviest = &self.modes[0];
        self.base = heaviest.top();
        self.frame = heaviest.gaussian.clone();
        self.modes.truncate(MOST_MODES);
    }

    /// What samplers are told. Where there are too many modes to find, they get the margins.
    pub fn findings(&self, home: Option<usize>) -> Findings {
        let approximation = home.map(|home| self.modes[home].gaussian.clone());
        let modes = if self.has_unfound_modes() {
            weigh_margins(&self.margins)
        } else {
            self.modes.clone()
        };
        Findings {
            modes,
            element_modes: self.element_modes.clone(),
            approximation,
            surveyed: self.surveyed.clone(),
            relabelling: self.relabelling.clone(),
            ..Findings::default()
        }
    }

    /// The log mass of the heaviest basin, if any was found.
    pub fn log_mass(&self) -> Option<f64> {
        self.modes
            .iter()
            .map(Mode::log_mass)
            .chain(self.open_ends.iter().map(|x| x.log_mass))
            .reduce(f64::max)
    }

    /// Whether the widths around a point say much of the mass there, as they do not in a hierarchy.
    pub fn trusts_widths(&self) -> bool {
        !self.is_large() && (self.spikes == 0 || self.frame.dimension < HIERARCHY_DIMENSION)
    }

    /// The basins that climbs have ended in, of which all open ends together are one.
    pub fn basins(&self) -> usize {
        self.heights.len() + self.open_ends.len().min(1)
    }

    /// Whether every climb has ended at a mode.
    pub fn is_closed(&self) -> bool {
        self.open_ends.is_empty() && !self.modes.is_empty()
    }

    /// Whether it has also made all the climbs that it wanted.
    pub fn is_thorough(&self) -> bool {
        self.is_closed() && self.climbs >= self.wanted_climbs()
    }

    /// Leaves the modes that have a share of the mass, heaviest first.
    pub fn weigh(&mut self, target: &mut Target, rng: &mut Generator) -> Result<()> {
        let least =
            self.modes.iter().map(Mode::log_mass).fold(f64::NEG_INFINITY, f64::max) - NEGLIGIBLE;
        self.modes.retain(|mode| mode.log_mass() > least);
        weigh(&mut self.modes, self.relabelling.as_ref(), target, rng)?;
        self.modes = sorted_by(self.modes.drain(..), |mode| -mode.share);
        Ok(())
    }
}
