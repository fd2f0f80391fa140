//! Basins that have no smooth top.

use serde::{Deserialize, Serialize};

use super::{NEGLIGIBLE, Search};
use crate::Result;
use crate::density::Target;
use crate::geometry::Gaussian;
use crate::geometry::modes::Mode;
use crate::math::optimise::Candidate;
use crate::math::order::sorted_by;

const MOST_WIDTH_TRIALS: usize = 100;

/// A climb that ended at no mode, but at a wall, a jump or a spike.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct OpenEnd {
    pub entry: Candidate,
    /// A rough one, which tells a spike from a peak.
    pub log_mass: f64,
    pub widths: Vec<f64>,
}

impl Search {
    /// Rough fits to up to so many basins that may matter although no mode was found in them, the
    /// heaviest first. A valley parts each from the others and from the modes.
    pub fn other_basins(&self, target: &mut Target, most: usize) -> Result<Vec<Mode>> {
        let top = |mode: &Mode| OpenEnd {
            entry: Candidate { position: mode.centre().to_vec(), value: mode.height },
            log_mass: mode.log_mass(),
            widths: Vec::new(),
        };
        let mut basins = Vec::from_iter(self.modes.iter().take(2 * most).map(top));
        let (known, dimension) = (basins.len(), self.frame.dimension as f64);
        let heaviest = basins
            .iter()
            .chain(&self.open_ends)
            .map(|x| x.log_mass)
            .fold(f64::NEG_INFINITY, f64::max);
        // Widths along the axes understate a correlated basin, so one that is as high may matter too.
        let ends = self.open_ends.iter().filter(|end| {
            end.log_mass > heaviest - 7.0 - dimension
                || end.log_mass > heaviest - NEGLIGIBLE - dimension
                    && end.entry.value > self.base.value - dimension
        });
        'ends: for end in sorted_by(ends, |end| -end.log_mass).into_iter().take(8 * most) {
            for other in &basins {
                // No valley parts a needle from the plain that it stands on.
                let is_needle = end.entry.value > other.entry.value + 5.0 + dimension
                    && end.log_mass > other.log_mass - 5.0;
                if !is_needle && !has_valley(target, &end.entry, &other.entry)? {
                    continue 'ends;
                }
            }
            basins.push(end.clone());
        }
        Ok(basins
            .into_iter()
            .skip(known)
            .take(most)
            .map(|x| {
                Mode::new(Gaussian::diagonal(&x.widths).about(&x.entry.position), x.entry.value)
            })
            .collect())
    }
}

/// Whether the density dips well below both ends on the way between two points.
fn has_valley(target: &mut Target, a: &Candidate, b: &Candidate) -> Result<bool> {
    for share in [0.5, 0.25, 0.75, 0.1, 0.9] {
        let between = a.position.iter().zip(&b.position).map(|(a, b)| a + share * (b - a));
        if target.log_density(&Vec::from_iter(between))? < a.value.min(b.value) - 3.0 {
            return Ok(true);
        }
    }
    Ok(false)
}

/// For each coordinate, the distance within which the density stays near its value at a point, to
/// one side or the other.
pub(super) fn widths(target: &mut Target, at: &Candidate, guesses: &[f64]) -> Result<Vec<f64>> {
    let (mut widths, mut position) = (Vec::new(), at.position.clone());
    for (index, (&middle, mut width)) in at.position.iter().zip(guesses.iter().copied()).enumerate()
    {
        let mut stays = |width: f64| -> Result<bool> {
            for side in [width, -width] {
                position[index] = middle + side;
                if target.log_density(&position)? > at.value - 1.0 {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        let is_wider = stays(width)?;
        for _ in 0..MOST_WIDTH_TRIALS {
            width *= if is_wider { 3.0 } else { 1.0 / 3.0 };
            if stays(width)? != is_wider {
                break;
            }
        }
        widths.push(width / if is_wider { 3.0 } else { 1.0 });
        position[index] = middle;
    }
    Ok(widths)
}
