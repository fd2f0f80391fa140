//! What the density does on the way between two points.

use crate::Result;
use crate::density::Target;
use crate::math::matrix::Matrix;
use crate::math::optimise::Candidate;

/// The shares of the way at which the density is read.
const STATIONS: [f64; 5] = [0.1, 0.25, 0.5, 0.75, 0.9];
/// A dip in the log density that a chain does not cross by itself.
const DEEP: f64 = 3.0;

/// How far the log density falls short on the way.
#[derive(Clone, Copy)]
pub(crate) struct Valley {
    /// Of both ends.
    pub dip: f64,
    /// Of the straight line between them. That is never positive if the density is log-concave.
    pub sag: f64,
}

impl Valley {
    /// One for each pair.
    pub fn between(pairs: &[[Candidate; 2]], target: &mut Target) -> Result<Vec<Self>> {
        let mut positions = Matrix::zeros(0, target.point().position().len());
        for [a, b] in pairs {
            for share in STATIONS {
                positions
                    .entries
                    .extend(a.position.iter().zip(&b.position).map(|(a, b)| a + share * (b - a)));
            }
        }
        let values = target.log_densities(&positions, &|_| true)?;
        let mut valleys = Vec::new();
        for ([a, b], values) in pairs.iter().zip(values.chunks(STATIONS.len())) {
            let mut valley = Self { dip: f64::NEG_INFINITY, sag: f64::NEG_INFINITY };
            for (share, value) in STATIONS.into_iter().zip(values) {
                valley.dip = valley.dip.max(a.value.min(b.value) - value);
                valley.sag = valley.sag.max(a.value + share * (b.value - a.value) - value);
            }
            valleys.push(valley);
        }
        Ok(valleys)
    }

    /// Whether the two points lie in different basins.
    pub fn is_deep(self) -> bool {
        self.dip > DEEP
    }
}
