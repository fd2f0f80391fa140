//! Basins that have no smooth top.

use serde::{Deserialize, Serialize};

use super::{NEGLIGIBLE, Search};
use crate::Result;
use crate::density::Target;
use crate::geometry::Gaussian;
use crate::geometry::modes::Mode;
use crate::geometry::valley::Valley;
use crate::math::optimise::Candidate;
use crate::math::order::sorted_by;

const MOST_WIDTH_TRIALS: usize = 100;
const MOST_ROUGH_SEEDS: usize = 4;

/// A climb that ended at no mode, but at a wall, a jump or a spike.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct OpenEnd {
    pub entry: Candidate,
    /// A rough one, which tells a spike from a peak.
    pub log_mass: f64,
    pub widths: Vec<f64>,
}

impl OpenEnd {
    /// Whether it lies in none of these basins.
    fn is_apart_from(&self, basins: &[Self], dimension: f64, target: &mut Target) -> Result<bool> {
        for other in basins {
            // A narrow peak on a broad one has no dip between them, so skip the test for a dip.
            let is_narrow_peak = self.entry.value > other.entry.value + 5.0 + dimension
                && self.log_mass > other.log_mass - 5.0;
            let pair = [self.entry.clone(), other.entry.clone()];
            if !is_narrow_peak && !Valley::between(&[pair], target)?[0].is_deep() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn rough_mode(&self) -> Mode {
        Mode::new(Gaussian::diagonal(&self.widths).about(&self.entry.position), self.entry.value)
    }
}

impl Search {
    /// Measuring the widths takes several evaluations for each coordinate, so a large search takes those of its frame.
    pub(super) fn open_end(&self, entry: Candidate, target: &mut Target) -> Result<OpenEnd> {
        let mut spreads = self.frame.spreads();
        if !self.is_large() {
            spreads = widths(target, &entry, &spreads)?;
        }
        let log_mass = entry.value + spreads.iter().map(|width| width.ln()).sum::<f64>();
        Ok(OpenEnd { entry, log_mass, widths: spreads })
    }

    /// What a survey is to start from: the modes, and the other basins that may matter.
    pub fn seeds(&self, target: &mut Target) -> Result<Vec<Mode>> {
        let least = self.log_mass().unwrap_or(0.0) - NEGLIGIBLE;
        let modes = self.modes.iter().filter(|mode| mode.log_mass() > least).cloned();
        Ok(modes.chain(self.other_basins(target, MOST_ROUGH_SEEDS)?).collect())
    }

    /// Rough fits to up to so many basins that may matter although no mode was found in them, the
    /// heaviest first. The density dips between each and the others, and between each and the modes.
    pub fn other_basins(&self, target: &mut Target, most: usize) -> Result<Vec<Mode>> {
        let top = |mode: &Mode| OpenEnd {
            entry: mode.top(),
            log_mass: mode.log_mass(),
            widths: Vec::new(),
        };
        let mut basins = Vec::from_iter(self.modes.iter().take(2 * most).map(top));
        let known = basins.len();
        let dimension = self.frame.dimension as f64;
        let heaviest = basins
            .iter()
            .chain(&self.open_ends)
            .map(|x| x.log_mass)
            .fold(f64::NEG_INFINITY, f64::max);
        // Widths along the axes understate a correlated basin, so one that is as high may matter too.
        let ends = self.open_ends.iter().filter(|end| {
            end.log_mass > heaviest - 7.0 - dimension
                || (end.log_mass > heaviest - NEGLIGIBLE - dimension
                    && end.entry.value > self.base.value - dimension)
        });
        for end in sorted_by(ends, |end| -end.log_mass).into_iter().take(8 * most) {
            if end.is_apart_from(&basins, dimension, target)? {
                basins.push(end.clone());
            }
        }
        Ok(basins[known..].iter().take(most).map(OpenEnd::rough_mode).collect())
    }
}

/// For each coordinate, the distance within which the density stays near its value at a point, to
/// one side or the other.
fn widths(target: &mut Target, at: &Candidate, guesses: &[f64]) -> Result<Vec<f64>> {
    let mut widths = Vec::new();
    let mut position = at.position.clone();
    for (index, (&middle, &guess)) in at.position.iter().zip(guesses).enumerate() {
        let mut stays = |width: f64| -> Result<bool> {
            for side in [width, -width] {
                position[index] = middle + side;
                if target.log_density(&position)? > at.value - 1.0 {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        let mut width = guess;
        let is_wider = stays(width)?;
        for trial in 1..=MOST_WIDTH_TRIALS {
            width *= if is_wider { 3.0 } else { 1.0 / 3.0 };
            if stays(width)? != is_wider {
                break;
            }
            // This is the tip of a spike, and the last width tried would overstate its mass.
            if trial == MOST_WIDTH_TRIALS && !is_wider {
                width = f64::MIN_POSITIVE;
            }
        }
        widths.push(if is_wider { width / 3.0 } else { width });
        position[index] = middle;
    }
    Ok(widths)
}
