//! Climbs in a hierarchy, with its scales held at typical values.
//!
//! A free climb runs down the neck of the funnel, where all basins look alike. A held one ends at a top.

use super::basins::OpenEnd;
use super::{LEAST_CLIMBS, Search};
use crate::density::Target;
use crate::geometry::Gaussian;
use crate::geometry::ascent::Ascent;
use crate::geometry::modes::Mode;
use crate::geometry::valley::Valley;
use crate::math::optimise::Candidate;
use crate::math::order::sorted_by;
use crate::{Generator, Result};

/// A top whose rough log mass is this far below the greatest gets no pilot.
const LIGHT: f64 = 10.0;

/// What climbs with the scales held have found.
#[derive(Default)]
pub(crate) struct HeldBasins {
    /// For each visited position, whether its basin may matter.
    pub visited_matter: Vec<bool>,
    /// Rough fits to the other basins that may, the heaviest first.
    pub unvisited: Vec<Mode>,
}

/// The tops that are known, and the coordinates that climbs move in.
struct Tops {
    frame: Gaussian,
    known: Vec<Candidate>,
}

impl Tops {
    /// Climbs from a position, and gives the index of its top, unless that is too low to matter.
    fn climb(&mut self, position: Vec<f64>, target: &mut Target) -> Result<Option<usize>> {
        let value = target.log_density(&position)?;
        if !value.is_finite() {
            return Ok(None);
        }
        // A chain's draws lie about this far below their top.
        let depth = 0.5 * position.len() as f64;
        let mut ascent = Ascent::new(Candidate { position, value });
        if let Some(highest) = self.known.iter().map(|top| top.value).reduce(f64::max) {
            ascent.climb(target, &self.frame, &mut |x| x.best.value > highest - depth)?;
            if ascent.best.value < highest - depth - LIGHT {
                return Ok(None);
            }
            if let Some(index) = self.above(&ascent.best, target)? {
                return Ok(Some(index));
            }
        }
        ascent.climb(target, &self.frame, &mut |_| false)?;
        if let Some(index) = self.above(&ascent.best, target)? {
            return Ok(Some(index));
        }
        self.known.push(ascent.best);
        Ok(Some(self.known.len() - 1))
    }

    /// The index of the known top in whose basin a point lies.
    fn above(&self, point: &Candidate, target: &mut Target) -> Result<Option<usize>> {
        let pairs = Vec::from_iter(self.known.iter().map(|top| [point.clone(), top.clone()]));
        Ok(Valley::between(&pairs, target)?.into_iter().position(|valley| !valley.is_deep()))
    }
}

impl Search {
    /// Climbs from the `visited` positions and from dispersed starts. The coordinates `scales` stay as they are at
    /// the first position.
    pub fn basins_at_scales(
        &self,
        scales: &[usize],
        visited: &[Vec<f64>],
        from_prior: &mut dyn FnMut(&mut Target, &mut Generator) -> Option<Vec<f64>>,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<HeldBasins> {
        let position = visited[0].clone();
        let typical = Candidate { value: target.log_density(&position)?, position };
        let widths = self.open_end(typical.clone(), target)?.widths;
        let mut held = Self::new(target, &widths)?;
        held.base = typical.clone();
        held.rescale_large(target)?;
        let mut free = held.frame.spreads();
        for &k in scales {
            free[k] = 0.0;
        }
        let with_scales = |mut position: Vec<f64>| {
            for &k in scales {
                position[k] = typical.position[k];
            }
            position
        };

        let mut tops = Tops { frame: Gaussian::diagonal(&free), known: Vec::new() };
        let mut own_tops = Vec::new();
        for position in visited {
            own_tops.push(tops.climb(with_scales(position.clone()), target)?);
        }
        let visited = tops.known.len();
        while held.climbs < LEAST_CLIMBS {
            let start = held.next_start(&mut |rng| from_prior(target, rng), rng);
            tops.climb(with_scales(start), target)?;
            held.climbs += 1;
        }
        if tops.known.len() < 2 {
            return Ok(HeldBasins::default());
        }

        let mut ends = Vec::new();
        for top in tops.known {
            ends.push(held.open_end(top, target)?);
        }
        let heaviest = ends.iter().map(|end| end.log_mass).fold(f64::NEG_INFINITY, f64::max);
        let matters = |end: &OpenEnd| end.log_mass > heaviest - LIGHT;
        let others = sorted_by(ends[visited..].iter().filter(|end| matters(end)), |x| -x.log_mass);
        Ok(HeldBasins {
            visited_matter: own_tops
                .iter()
                .map(|top| top.is_some_and(|k| matters(&ends[k])))
                .collect(),
            unvisited: others.into_iter().map(OpenEnd::rough_mode).collect(),
        })
    }
}
