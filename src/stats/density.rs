//! A kernel estimate of a marginal density, with a bandwidth that follows the peaks.
//!
//! Each stretch of draws that stands well above its surroundings proposes the bandwidth that
//! would suit a normal peak of its width and size. Away from a peak the bandwidth grows, which
//! smooths heavy tails. Kernels are reflected at the least and the greatest draw, so the estimate
//! respects a bound whether or not it was declared.

use std::f64::consts::TAU;

use super::{quantile, sd};

/// How fast the bandwidth grows with the distance from a peak.
const GROWTH: f64 = 0.1;
const POINTS_PER_BANDWIDTH: f64 = 8.0;
/// Where a kernel is cut off, in bandwidths.
const REACH: f64 = 5.0;
/// The middle half of a peak holds at least this share of the draws, and this many effective ones.
const LEAST_PEAK: (f64, f64) = (0.005, 25.0);
/// The log likelihood ratio that a peak needs, since thousands of stretches are tried.
const LEAST_EVIDENCE: f64 = 15.0;
/// The width of the middle half of a standard normal distribution.
const NORMAL_MIDDLE: f64 = 1.349;

/// A density on a grid from the least draw to the greatest, closer where the density is sharp.
/// The grid has a few hundred points, and more only if the draws span many orders of magnitude.
#[derive(Clone, Debug, PartialEq)]
pub struct DensityEstimate {
    pub points: Vec<f64>,
    pub densities: Vec<f64>,
}

struct Peak {
    centre: f64,
    bandwidth: f64,
}

impl DensityEstimate {
    /// From sorted draws and their effective sample size, if known. `None` unless the draws are
    /// finite and vary.
    pub fn new(sorted: &[f64], ess: Option<f64>) -> Option<Self> {
        let (&least, &greatest) = (sorted.first()?, sorted.last()?);
        if !(greatest - least).is_normal() {
            return None;
        }
        let count = sorted.len() as f64;
        let peaks = peaks(sorted, ess.map_or(1.0, |ess| (ess / count).min(1.0)));
        let bandwidth_at = |x: f64| {
            let each = peaks.iter().map(|peak| peak.bandwidth.hypot(GROWTH * (x - peak.centre)));
            // The grid cannot be finer than the numbers are.
            let finest = POINTS_PER_BANDWIDTH * (f64::EPSILON * x.abs()).max(f64::MIN_POSITIVE);
            each.fold(f64::INFINITY, f64::min).max(finest)
        };
        let points: Vec<f64> = std::iter::successors(Some(least), |&x| {
            (x < greatest).then(|| (x + bandwidth_at(x) / POINTS_PER_BANDWIDTH).min(greatest))
        })
        .collect();

        let mut densities = vec![0.0; points.len()];
        for (&centre, mass) in points.iter().zip(bin(sorted, &points)) {
            if mass == 0.0 {
                continue;
            }
            let bandwidth = bandwidth_at(centre);
            let height = mass / count / bandwidth / TAU.sqrt();
            for image in [centre, least - (centre - least), greatest + (greatest - centre)] {
                let first = points.partition_point(|&x| x < image - REACH * bandwidth);
                let near = points[first..].iter().take_while(|&&x| x <= image + REACH * bandwidth);
                for (density, x) in densities[first..].iter_mut().zip(near) {
                    *density += height * (-0.5 * ((x - image) / bandwidth).powi(2)).exp();
                }
            }
        }
        Some(Self { points, densities })
    }

    /// Where the density is highest.
    pub fn mode(&self) -> f64 {
        let highest = self.densities.iter().zip(&self.points).max_by(|a, b| a.0.total_cmp(b.0));
        highest.map_or(f64::NAN, |(_, &x)| x)
    }
}

/// The peaks of the draws, of which the first is the draws as a whole. `efficiency` is the
/// effective sample size of one draw.
fn peaks(sorted: &[f64], efficiency: f64) -> Vec<Peak> {
    let (count, least, greatest) = (sorted.len(), sorted[0], sorted[sorted.len() - 1]);
    let peak = |centre, spread: f64, draws: usize| Peak {
        centre,
        bandwidth: 1.2 * spread * (efficiency * draws as f64).max(1.0).powf(-0.2),
    };
    // A long tail inflates the standard deviation, and would flatten a peak beside a bound.
    let middle = (quantile(sorted, 0.75) - quantile(sorted, 0.25)) / NORMAL_MIDDLE;
    let spread = if middle > 0.0 { middle.min(sd(&[sorted])) } else { sd(&[sorted]) };
    let mut peaks = vec![peak(quantile(sorted, 0.5), spread, count)];
    let fewest = (LEAST_PEAK.0 * count as f64).max(LEAST_PEAK.1 / efficiency) as usize;
    let sizes = std::iter::successors(Some(count / 2), |size| Some(size * 3 / 4));
    for size in sizes.take_while(|&size| size >= fewest) {
        for stretch in sorted.windows(size).step_by(size / 8) {
            let (start, end) = (stretch[0], stretch[size - 1]);
            let width = end - start;
            let (from, to) = ((start - 2.0 * width).max(least), (end + 2.0 * width).min(greatest));
            let around =
                sorted.partition_point(|&x| x <= to) - sorted.partition_point(|&x| x < from);
            let (share, even) = (size as f64 / around as f64, width / (to - from));
            if width > 0.0
                && share > 2.0 * even
                && around as f64
                    * efficiency.min(efficiency_with_ties(stretch))
                    * log_likelihood_ratio(share, even)
                    > LEAST_EVIDENCE
            {
                peaks.push(peak(start.midpoint(end), width / NORMAL_MIDDLE, 2 * size));
            }
        }
    }
    peaks
}

/// The effective sample size per draw, counting equal draws as one observation.
fn efficiency_with_ties(sorted: &[f64]) -> f64 {
    let squares = sorted.chunk_by(|a, b| a == b).map(|ties| (ties.len() as f64).powi(2));
    sorted.len() as f64 / squares.sum::<f64>()
}

/// Per draw, for an observed `share` of the draws against the expected share `even`.
fn log_likelihood_ratio(share: f64, even: f64) -> f64 {
    let term = |seen: f64, due: f64| if seen > 0.0 { seen * (seen / due).ln() } else { 0.0 };
    term(share, even) + term(1.0 - share, 1.0 - even)
}

/// Shares each draw between the grid points on either side of it.
fn bin(sorted: &[f64], points: &[f64]) -> Vec<f64> {
    let mut masses = vec![0.0; points.len()];
    let mut right = 1;
    for &x in sorted {
        while points[right] < x {
            right += 1;
        }
        let share = (x - points[right - 1]) / (points[right] - points[right - 1]);
        masses[right - 1] += 1.0 - share;
        masses[right] += share;
    }
    masses
}
