//! Where the climbs start.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::Search;
use crate::density::Target;
use crate::math::variates::pick;
use crate::math::vector::{add_scaled, dot};
use crate::{Generator, Result};

/// On a rugged target, every other climb is from the best of this many starts.
const SCREENED: usize = 32;
/// A line is scanned from this many scales out.
const SCAN_START: f64 = 0.25;
/// Each step multiplies the distance by this.
const SCAN_RATIO: f64 = 1.2;
/// Enough to reach about a hundred scales.
const SCAN_STEPS: i32 = 33;
const MOST_UPTURNS: usize = 3;

/// Where a climb starts.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Some coordinates of the base are moved, by a few of its scales or by a thousand.
    Nearby,
    /// Symmetries put modes where some coordinates of the base have the other sign.
    Mirrored,
    /// One exchangeable component of a mode is moved, as a poor mode has one too many in one place and lacks one in another.
    Rearranged,
    Origin,
    /// Around the origin, at any radius.
    Afar,
    /// A draw from the prior, or without one a start of this kind.
    Prior(&'static Kind),
}

const KINDS: [Kind; 6] = [
    Kind::Nearby,
    Kind::Prior(&Kind::Origin),
    Kind::Prior(&Kind::Afar),
    Kind::Nearby,
    Kind::Prior(&Kind::Mirrored),
    Kind::Origin,
];
const KINDS_IF_EXCHANGEABLE: [Kind; 4] =
    [Kind::Rearranged, Kind::Prior(&Kind::Origin), Kind::Rearranged, Kind::Nearby];
const KINDS_IF_LARGE: [Kind; 2] = [Kind::Prior(&Kind::Origin), Kind::Origin];

impl Search {
    /// The starts for the next climb to choose from. `from_prior` gives one, if there is a prior.
    pub fn next_starts(
        &self,
        from_prior: &mut dyn FnMut(&mut Generator) -> Option<Vec<f64>>,
        rng: &mut Generator,
    ) -> Vec<Vec<f64>> {
        let is_rugged =
            self.heights.len() + self.stalls.len() + self.open_ends.len() > 1 && !self.is_large();
        let is_screened =
            is_rugged && self.climbs / KINDS.len() % 2 == 1 && self.kind() != Kind::Nearby;
        let count = if is_screened { SCREENED } else { 1 };
        (0..count).map(|_| self.next_start(from_prior, rng)).collect()
    }

    fn kind(&self) -> Kind {
        let kinds: &[Kind] = if self.is_large() {
            &KINDS_IF_LARGE
        } else if self.relabelling.is_some() {
            &KINDS_IF_EXCHANGEABLE
        } else {
            &KINDS
        };
        kinds[self.climbs % kinds.len()]
    }

    pub(super) fn next_start(
        &self,
        from_prior: &mut dyn FnMut(&mut Generator) -> Option<Vec<f64>>,
        rng: &mut Generator,
    ) -> Vec<f64> {
        match (self.kind(), &self.relabelling) {
            (Kind::Prior(&otherwise), _) => {
                from_prior(rng).unwrap_or_else(|| self.start_of(otherwise, rng))
            }
            (Kind::Rearranged, Some(relabelling)) => {
                let masses = self.modes.iter().map(|mode| self.relative_mass(mode).sqrt());
                let mode = pick(masses, rng).map(|index| self.modes[index].centre());
                let mut start = mode.unwrap_or(&self.base.position).to_vec();
                relabelling.move_a_component(&mut start, rng);
                start
            }
            (kind, _) => self.start_of(kind, rng),
        }
    }

    fn start_of(&self, kind: Kind, rng: &mut Generator) -> Vec<f64> {
        let radius = rng.random_range(0.0..10.0_f64).exp2();
        let always_moved = rng.random_range(0..self.frame.dimension);
        let mut start = Vec::with_capacity(self.frame.dimension);
        for (index, (&x, spread)) in self.base.position.iter().zip(self.frame.spreads()).enumerate()
        {
            let noise: f64 = rng.sample(StandardNormal);
            let coordinate = if kind == Kind::Origin {
                noise * 1.5
            } else if kind == Kind::Afar {
                noise * radius
            } else if kind == Kind::Mirrored && rng.random() {
                -x
            } else if index == always_moved || rng.random() {
                x + 2.0 * noise * radius * spread
            } else {
                x
            };
            start.push(coordinate);
        }
        start
    }

    /// Starts where symmetry or a common shift would put another mode: at the mirror image of the
    /// base, and wherever the density turns up again on its way to the origin or along the diagonal.
    pub fn likely_starts(&self, target: &mut Target) -> Result<Vec<Vec<f64>>> {
        let base = &self.base.position;
        let mut starts = vec![Vec::from_iter(base.iter().map(|x| -x))];
        for direction in [base, &vec![1.0; base.len()]] {
            for side in [1.0, -1.0] {
                starts.extend(self.upturns(direction, side, target)?);
            }
        }
        Ok(starts)
    }

    /// The first few points of a scan from the base at which the density is higher than at the point before.
    fn upturns(&self, direction: &[f64], side: f64, target: &mut Target) -> Result<Vec<Vec<f64>>> {
        let mut whitened = direction.to_vec();
        self.frame.solve(&mut whitened);
        let unit = side / dot(&whitened, &whitened).sqrt();
        if !unit.is_finite() {
            return Ok(Vec::new());
        }
        let mut upturns = Vec::new();
        let mut last = self.base.value;
        for k in 0..SCAN_STEPS {
            let mut position = self.base.position.clone();
            add_scaled(&mut position, unit * SCAN_START * SCAN_RATIO.powi(k), direction);
            let value = target.log_density(&position)?;
            if value > last && upturns.len() < MOST_UPTURNS {
                upturns.push(position);
            }
            last = value;
        }
        Ok(upturns)
    }
}
