//! The places that the chains must visit before their draws can be trusted.

use serde::{Deserialize, Serialize};

use crate::density::Target;
use crate::diagnostics::{Visit, VisitCounts};
use crate::geometry::modes::{MATTERS, Mode, nearest};
use crate::geometry::search::Search;
use crate::geometry::tails::{FAR_START, Tail};
use crate::math::digits::rounded;
use crate::math::variates::fill_normal;
use crate::sampler::trial::Spread;
use crate::{Generator, Result};

/// The entries that any place needs.
const LEAST_ENTRIES: f64 = 10.0;
/// A place needs this many more, times its share of the variance.
const ENTRIES_PER_VARIANCE: f64 = 100.0;
/// The far part of a tail with less of the variance may go unseen.
const SLIGHT_TAIL: f64 = 0.35;
/// A tail needs this many times the entries, as stays in it differ much in length and reach.
const TAIL_FACTOR: f64 = 3.0;
/// If the draws inside a tail outnumber those outside by more than this, it is no real tail.
const MOST_EXCESS: i64 = 500;
/// After every so many draws in the heavy modes, a light one is excused if it would add under this share to their variance.
const REVIEW: f64 = 1000.0;
const SLIGHT_MODE: f64 = 0.05;
/// The lines along which a tail is integrated.
const LINES: u32 = 6;

/// Either modes or tails, in the order of the visits in [`VisitCounts`].
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct RegionsToVisit {
    /// In sets that cover the same coordinates.
    modes: Vec<Vec<Mode>>,
    tails: Vec<Tail>,
    /// The coordinates of the whole position that the modes and tails refer to.
    pub coordinates: Vec<usize>,
    /// Whether the last draw was in each place.
    inside: Vec<bool>,
    /// For each tail, the draws in it less those outside it.
    excess: Vec<i64>,
    /// That of the draws in heavy modes, where there are light ones too.
    spread: Spread,
    position: Vec<f64>,
}

impl RegionsToVisit {
    pub fn find(
        search: &Search,
        has_tails: bool,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<(Self, VisitCounts)> {
        let modes = search.findings(None).rivals(MATTERS);
        let mut tails = Vec::new();
        let mut visits = Vec::new();
        if has_tails
            && modes.is_empty()
            && let Some(only) = search.modes.first()
        {
            for tail in Tail::find(&only.gaussian, target)? {
                if let Some(visit) = visit_to_tail(&tail, only, target, rng)? {
                    visits.push(visit);
                    tails.push(tail);
                }
            }
        }
        for set in &modes {
            for index in 0..set.len() {
                visits.push(visit_to_mode(set, index, &search.base.position, target));
            }
        }
        let inside = vec![false; visits.len()];
        let excess = vec![0; tails.len()];
        let regions = Self { modes, tails, inside, excess, ..Self::default() };
        Ok((regions, VisitCounts { visits, has_unfound_modes: search.has_unfound_modes() }))
    }

    /// Counts the places that a draw has entered.
    #[inline]
    pub fn note(&mut self, whole: &[f64], visits: &mut [Visit]) {
        if visits.is_empty() {
            return;
        }
        self.position.clear();
        self.position.extend(self.coordinates.iter().map(|&k| whole[k]));
        let position = &self.position;
        let mut places = visits.iter_mut().zip(&mut self.inside);
        for (tail, (visit, was_inside)) in self.tails.iter().zip(&mut places) {
            count_entry(visit, was_inside, tail.coordinate(position).abs() > FAR_START);
        }
        let mut is_in_light_mode = false;
        for set in &self.modes {
            let own = nearest(set, position);
            is_in_light_mode |= is_light(&set[own]);
            // Only a draw in a mode's core counts, so that steps to and fro across a border are no
            // entries. In over four dimensions Laplace's fit is too rough to locate the core.
            let dimension = set[own].gaussian.dimension;
            let is_core =
                dimension > 4 || set[own].squared_distance(position) < dimension as f64 + 1.0;
            for (index, (visit, was_inside)) in places.by_ref().take(set.len()).enumerate() {
                if is_core {
                    count_entry(visit, was_inside, index == own);
                }
            }
        }
        if !is_in_light_mode && self.modes.iter().flatten().any(is_light) {
            self.spread.observe(position);
            if self.spread.count() % REVIEW == 0.0 {
                self.excuse_slight_modes(&mut visits[self.tails.len()..]);
            }
        }
        // The search may have misjudged a tail. One that holds most of the draws needs no entries to be weighed.
        for ((excess, &is_inside), visit) in self.excess.iter_mut().zip(&self.inside).zip(visits) {
            *excess += if is_inside { 1 } else { -1 };
            if *excess > MOST_EXCESS {
                visit.entries = visit.entries.max(visit.needed);
            }
        }
    }

    /// The search judged light modes against the normal fits to the heavy ones, which can be far too narrow.
    fn excuse_slight_modes(&self, visits: &mut [Visit]) {
        for (mode, visit) in self.modes.iter().flatten().zip(visits) {
            let mut is_slight = is_light(mode);
            for (k, (centre, sd)) in mode.centre().iter().zip(mode.gaussian.spreads()).enumerate() {
                let [below, above] = [-sd, sd]
                    .map(|shift| self.spread.squared_score(mode.first + k, centre + shift));
                is_slight &= mode.share * 0.5 * (below + above) < SLIGHT_MODE;
            }
            if is_slight {
                visit.entries = visit.entries.max(visit.needed);
            }
        }
    }
}

/// Whether a mode matters only for the variance that it adds.
fn is_light(mode: &Mode) -> bool {
    mode.share <= MATTERS
}

#[inline]
fn count_entry(visit: &mut Visit, was_inside: &mut bool, is_inside: bool) {
    if is_inside && !*was_inside {
        visit.entries += 1;
    }
    *was_inside = is_inside;
}

fn new_visit(place: String, share: f64, variance: f64) -> Visit {
    let needed = (LEAST_ENTRIES + ENTRIES_PER_VARIANCE * variance) as u64;
    Visit { place, share, needed, entries: 0 }
}

/// `None` if the far part of this tail of the mode need not be visited.
fn visit_to_tail(
    tail: &Tail,
    mode: &Mode,
    target: &mut Target,
    rng: &mut Generator,
) -> Result<Option<Visit>> {
    let mut through = mode.centre().to_vec();
    let mut share = 0.0;
    let mut variance = 0.0;
    for _ in 0..LINES {
        fill_normal(&mut through, rng);
        mode.gaussian.unwhiten(&mut through);
        let (line_share, line_variance) = tail.far_shares(&through, target)?;
        // A line through a point that is not typical can mislead, so all must agree.
        if line_variance.is_nan() || line_variance < SLIGHT_TAIL {
            return Ok(None);
        }
        share += line_share / f64::from(LINES);
        variance += line_variance / f64::from(LINES);
    }
    // If most of the mass is far out, the mode is a narrow peak of little mass, and the rest is no tail.
    if share > 0.5 {
        return Ok(None);
    }
    let name = target.parameters().coordinate_name(most_moved(mode, &tail.direction));
    Ok(Some(new_visit(format!("the far tail of `{name}`"), share, TAIL_FACTOR * variance)))
}

/// The visit to one mode of a set. It is named by the coordinate that best tells it from the heaviest
/// of the others. `base` gives the coordinates that the set does not cover.
fn visit_to_mode(set: &[Mode], index: usize, base: &[f64], target: &mut Target) -> Visit {
    let mode = &set[index];
    let is_heaviest = index == 0;
    let other = if is_heaviest { &set[1] } else { &set[0] };
    let apart = Vec::from_iter(mode.centre().iter().zip(other.centre()).map(|(a, b)| a - b));
    let coordinate = mode.first + most_moved(&set[0], &apart);

    let mut centre = base.to_vec();
    centre[mode.coordinates()].copy_from_slice(mode.centre());
    let element = target.parameters().coordinate_element(coordinate);
    let value = target.values_at(&centre)[element];
    centre[coordinate] += mode.gaussian.spreads()[coordinate - mode.first];
    let spread = (target.values_at(&centre)[element] - value).abs();
    let name = target.parameters().coordinate_name(coordinate);
    let place = format!("the mode at `{name}` = {}", rounded(value, 10.0 * spread));

    // The heaviest is entered as often as the others are left, so it needs only the least entries.
    let variance = if is_heaviest { 0.0 } else { mode.variance_share };
    new_visit(place, mode.share, variance)
}

/// The coordinate that a displacement changes most, in units of a mode's spreads.
fn most_moved(mode: &Mode, displacement: &[f64]) -> usize {
    let sizes =
        displacement.iter().zip(mode.gaussian.spreads()).map(|(x, spread)| (x / spread).abs());
    sizes.enumerate().max_by(|(_, a), (_, b)| a.total_cmp(b)).map_or(0, |(k, _)| k)
}
