//! The sign of a missing arm: the points end, along some coordinate, where the target is still dense.
//!
//! Weights cannot show what lies where a mixture has no density. So such an end gets a component, whose curvature
//! follows the ridge outwards, and gets another for as long as it moves.

use serde::{Deserialize, Serialize};

use super::scale::{OnEachScale, Scale, Support};
use crate::math::order::sorted_by;

/// The share of the mass that makes up an end.
const END: f64 = 0.01;
/// The log density at the end of a normal is 3.1 below its mean. An end with a smaller fall than this is suspect.
const LEAST_FALL: f64 = 2.7;
/// In standard deviations: how far an end must be from a bound, and from where it was last looked beyond.
const ROOM: f64 = 0.2;
/// The most that are looked beyond in one round.
const MOST_ENDS: usize = 2;

/// On one scale, where the lower and the upper end of each coordinate were last looked beyond.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Frontier {
    scale: Scale,
    ends: Vec<[Option<f64>; 2]>,
}

struct End {
    coordinate: usize,
    side: usize,
    place: f64,
    /// Its densest point, and the mean log density of its points.
    densest: usize,
    level: f64,
}

impl Frontier {
    pub fn new(scale: Scale, dimension: usize) -> Self {
        Self { scale, ends: vec![[None; 2]; dimension] }
    }

    /// The points to put components at, among some that have these log densities and weights.
    pub fn open_ends(
        &mut self,
        all: &OnEachScale,
        log_densities: &[f64],
        weights: &[f64],
        supports: &[Support],
    ) -> Vec<usize> {
        let own = all.on(self.scale);
        let heights =
            Vec::from_iter(log_densities.iter().zip(&own.log_jacobians).map(|(a, b)| a - b));
        let weighty = Vec::from_iter((0..weights.len()).filter(|&k| weights[k] > 0.0));
        let level: f64 = weighty.iter().map(|&k| weights[k] * heights[k]).sum();
        let mut ends = Vec::new();
        for (coordinate, support) in supports.iter().enumerate() {
            // On the log scale it looks only for the neck of a funnel, which a bound hides on the other.
            if self.scale == Scale::Log && !support.reaches_zero() {
                continue;
            }
            let column = own.points.column(coordinate);
            let (mean, sd) = own.points.mean_and_sd(coordinate, weights);
            for (side, sign) in [-1.0, 1.0]
                .into_iter()
                .enumerate()
                .take(if self.scale == Scale::Log { 1 } else { 2 })
            {
                // Only the outer points need sorting.
                let outer = weighty.iter().copied().filter(|&k| sign * (column[k] - mean) > sd);
                let mut end = End { coordinate, side, place: f64::NAN, densest: 0, level: 0.0 };
                let mut mass = 0.0;
                let mut greatest = f64::NEG_INFINITY;
                for k in sorted_by(outer, |&k| -sign * column[k]) {
                    let taken = weights[k].min(END - mass);
                    mass += taken;
                    end.level += taken * heights[k] / END;
                    end.place = column[k];
                    if heights[k] > greatest {
                        (end.densest, greatest) = (k, heights[k]);
                    }
                    if taken < weights[k] {
                        break;
                    }
                }
                let has_room =
                    support.coordinate(self.scale, end.place + sign * ROOM * sd).is_finite();
                let is_new = self.ends[coordinate][side]
                    .is_none_or(|last| sign * (end.place - last) > ROOM * sd);
                if mass > 0.5 * END && end.level > level - LEAST_FALL && has_room && is_new {
                    ends.push(end);
                }
            }
        }
        let mut points = Vec::new();
        for end in sorted_by(ends, |end| -end.level) {
            if points.len() < MOST_ENDS || points.contains(&end.densest) {
                self.ends[end.coordinate][end.side] = Some(end.place);
                if !points.contains(&end.densest) {
                    points.push(end.densest);
                }
            }
        }
        points
    }
}
