//! The places that the chains must visit before their draws can be trusted.

use serde::{Deserialize, Serialize};

use crate::density::Target;
use crate::diagnostics::{Visit, VisitCounts};
use crate::geometry::modes::{MATTERS, Mode, nearest};
use crate::geometry::search::Search;
use crate::geometry::tails::{FAR, Tail};
use crate::math::digits::rounded;

use crate::math::variates::fill_normal;
use crate::{Generator, Result};

/// The entries that any place needs, and those that it needs more for a whole variance.
const ENTRIES: (f64, f64) = (10.0, 100.0);
/// The far part of a tail with less of the variance may go unseen.
const SLIGHT_TAIL: f64 = 0.35;
/// A tail needs this many times the entries, as stays in it differ much in length and reach.
const STAYS: f64 = 3.0;
/// A stay in a real tail is far shorter than this many draws.
const NO_TAIL: i64 = 500;
/// The lines along which a tail is integrated.
const LINES: u32 = 6;

/// Either modes or tails, in the order of the counts of visits.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct RegionsToVisit {
    /// In sets of rivals.
    modes: Vec<Vec<Mode>>,
    tails: Vec<Tail>,
    /// Those of the whole position that they are given in.
    pub coordinates: Vec<usize>,
    /// Whether the last draw was in each place.
    inside: Vec<bool>,
    /// For each tail, the draws in it less those outside it.
    excess: Vec<i64>,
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
        let visit = |place, share, variance: f64| Visit {
            place,
            share,
            needed: (ENTRIES.0 + ENTRIES.1 * variance) as u64,
            entries: 0,
        };
        let (mut tails, mut visits) = (Vec::new(), Vec::new());
        if let Some(only) = search.modes.first().filter(|_| has_tails && modes.is_empty()) {
            let mut through = only.centre().to_vec();
            'tails: for tail in Tail::find(&only.gaussian, target)? {
                // A line through a point that is not typical can mislead, so all must agree.
                let (mut share, mut variance) = (0.0, 0.0);
                for _ in 0..LINES {
                    fill_normal(&mut through, rng);
                    only.gaussian.unwhiten(&mut through);
                    let (own_share, own @ SLIGHT_TAIL..) = tail.far_shares(&through, target)?
                    else {
                        continue 'tails;
                    };
                    (share, variance) =
                        (share + own_share / f64::from(LINES), variance + own / f64::from(LINES));
                }
                // Then the mode is a spike of little mass, and the rest is no tail.
                if share > 0.5 {
                    continue;
                }
                let name = target.parameters().coordinate_name(most_moved(only, &tail.direction));
                visits.push(visit(format!("the far tail of `{name}`"), share, STAYS * variance));
                tails.push(tail);
            }
        }
        for (set, index) in
            modes.iter().flat_map(|set| (0..set.len()).map(move |index| (set, index)))
        {
            let (mode, other) = (&set[index], set[usize::from(index == 0)].centre());
            let apart = Vec::from_iter(mode.centre().iter().zip(other).map(|(a, b)| a - b));
            let (coordinate, mut centre) =
                (mode.first + most_moved(&set[0], &apart), search.base.position.clone());
            centre[mode.coordinates()].copy_from_slice(mode.centre());
            let element = target.parameters().coordinate_element(coordinate);
            let value = target.values_at(&centre)[element];
            centre[coordinate] += mode.gaussian.spreads()[coordinate - mode.first];
            let spread = (target.values_at(&centre)[element] - value).abs();
            let name = target.parameters().coordinate_name(coordinate);
            visits.push(visit(
                format!("the mode at `{name}` = {}", rounded(value, 10.0 * spread)),
                mode.share,
                // The heaviest is entered as often as the others are left.
                if index == 0 { 0.0 } else { mode.variance_share },
            ));
        }
        let (inside, excess) = (vec![false; visits.len()], vec![0; tails.len()]);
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
        let in_modes = self.modes.iter().flat_map(|set| {
            let own = nearest(set, position);
            // A chain that only flickers across a border has entered nothing. In more dimensions
            // Laplace's fit is too rough to tell the core by.
            let dimension = set[own].gaussian.dimension;
            let is_core =
                dimension > 4 || set[own].squared_distance(position) < dimension as f64 + 1.0;
            (0..set.len()).map(move |index| is_core.then_some(index == own))
        });
        let places = self
            .tails
            .iter()
            .map(|tail| Some(tail.coordinate(position).abs() > FAR.0))
            .chain(in_modes);
        for (is_inside, (visit, was_inside)) in places.zip(visits.iter_mut().zip(&mut self.inside))
        {
            let is_inside = is_inside.unwrap_or(*was_inside);
            visit.entries += u64::from(is_inside && !*was_inside);
            *was_inside = is_inside;
        }
        // The search may have misjudged a tail. One that holds most of the draws needs no entries to be weighed.
        for ((excess, &is_inside), visit) in self.excess.iter_mut().zip(&self.inside).zip(visits) {
            *excess += if is_inside { 1 } else { -1 };
            if *excess > NO_TAIL {
                visit.entries = visit.entries.max(visit.needed);
            }
        }
    }
}

/// The coordinate that a displacement changes most, in units of a mode's spreads.
fn most_moved(mode: &Mode, displacement: &[f64]) -> usize {
    let sizes =
        displacement.iter().zip(mode.gaussian.spreads()).map(|(x, spread)| (x / spread).abs());
    sizes.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(k, _)| k)
}
