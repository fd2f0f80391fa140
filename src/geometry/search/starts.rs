//! Where the climbs start.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::Search;
use crate::density::Target;
use crate::math::vector::{add_scaled, dot};
use crate::{Generator, Result};

/// On a rugged target, every other climb is from the best of this many starts.
const SCREENED: usize = 32;
/// A line is scanned from a quarter of a scale to a hundred, in steps of this ratio.
const SCAN: (f64, f64, i32) = (0.25, 1.2, 33);
const MOST_UPTURNS: usize = 3;

/// Where a climb starts.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Some coordinates of the base are moved, by a few of its scales or by a thousand.
    Nearby,
    /// Symmetries put modes where some coordinates of the base have the other sign.
    Mirrored,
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
        match self.is_large() {
            true => [Kind::Prior(&Kind::Origin), Kind::Origin][self.climbs % 2],
            false => KINDS[self.climbs % KINDS.len()],
        }
    }

    fn next_start(
        &self,
        from_prior: &mut dyn FnMut(&mut Generator) -> Option<Vec<f64>>,
        rng: &mut Generator,
    ) -> Vec<f64> {
        match self.kind() {
            Kind::Prior(&otherwise) => {
                from_prior(rng).unwrap_or_else(|| self.start_of(otherwise, rng))
            }
            kind => self.start_of(kind, rng),
        }
    }

    fn start_of(&self, kind: Kind, rng: &mut Generator) -> Vec<f64> {
        let radius = rng.random_range(0.0..10.0_f64).exp2();
        let (spreads, changed) = (self.frame.spreads(), rng.random_range(0..self.frame.dimension));
        let each =
            self.base.position.iter().zip(spreads).enumerate().map(|(index, (&x, spread))| {
                let noise: f64 = rng.sample(StandardNormal);
                match kind {
                    Kind::Origin => noise * 1.5,
                    Kind::Afar => noise * radius,
                    Kind::Mirrored if rng.random() => -x,
                    _ if index == changed || rng.random() => x + 2.0 * noise * radius * spread,
                    _ => x,
                }
            });
        each.collect()
    }

    /// Starts where symmetry or a common shift would put another mode: at the mirror image of the
    /// base, and wherever the density turns up again on its way to the origin or along the diagonal.
    pub fn likely_starts(&self, target: &mut Target) -> Result<Vec<Vec<f64>>> {
        let base = &self.base.position;
        let mut starts = vec![Vec::from_iter(base.iter().map(|x| -x))];
        for (way, side) in
            [base, &vec![1.0; base.len()]].into_iter().flat_map(|way| [(way, 1.0), (way, -1.0)])
        {
            let mut whitened = way.clone();
            self.frame.solve(&mut whitened);
            let (unit, mut last, mut found) =
                (side / dot(&whitened, &whitened).sqrt(), self.base.value, 0);
            for k in (0..SCAN.2).filter(|_| unit.is_finite()) {
                let mut position = base.clone();
                add_scaled(&mut position, unit * SCAN.0 * SCAN.1.powi(k), way);
                let value = target.log_density(&position)?;
                if value > std::mem::replace(&mut last, value) && found < MOST_UPTURNS {
                    starts.push(position);
                    found += 1;
                }
            }
        }
        Ok(starts)
    }
}
