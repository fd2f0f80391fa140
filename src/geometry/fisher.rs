//! The metric that minimises the Fisher divergence E|z + Lᵀg|² from a standard normal (Seyboldt,
//! Carlson and Carpenter, 2026), with its rank chosen on held-out points.
//!
//! With C the covariance of positions and G that of gradients, L Lᵀ = S solves S G S = C. For a
//! Gaussian target this is exact from any d + 1 points, whether or not they are typical.

pub(crate) use super::directions::LARGEST_DENSE;
use super::directions::{candidate_directions, project};
use super::{Gaussian, SMALLEST_SCALE, Window};
use crate::math::aligned::Aligned;
use crate::math::matrix::Matrix;
use crate::math::order::sorted_by;
use crate::math::vector::{add_scaled, dot};

/// A Fisher divergence too small to be worth removing.
pub(crate) const NEGLIGIBLE: f64 = 0.01;

/// The operations that a step spends on each number of a direction.
const PRICE: f64 = 1.0;
/// Directions with up to this many numbers in all stay in the cache, and cost next to nothing.
const CACHED: usize = 2048;

/// How a window is to be fitted.
pub(crate) struct Fit<'a> {
    pub previous: &'a Gaussian,
    pub correlations: bool,
    /// About how many independent points the window is worth.
    pub effective_points: f64,
    /// The most that a scale may be, as a multiple of the points' spread. At equilibrium it is
    /// never more than the spread, unless a hard wall holds the points where no gradient does.
    pub reach: f64,
    /// The operations in a step with a diagonal metric.
    pub step_cost: f64,
}

impl Fit<'_> {
    /// The metric for a window whose rows are a position and its gradient. `curvature` multiplies
    /// a displacement by the negative Hessian at a typical point.
    pub fn to(&self, window: &Window, curvature: &mut dyn FnMut(&mut [f64])) -> Gaussian {
        let dimension = self.previous.dimension;
        let count = window.len();
        let mut positions = window.columns(0, dimension);
        let mut scores = window.columns(dimension, dimension);
        let mut centre = positions.centre();
        let mut mean_score = scores.centre();
        let moments = Moments::of_columns(&positions, &scores);
        let mut scales: Vec<f64> = (moments.iter().zip(&*self.previous.scales))
            .map(|(moments, &previous)| self.scale(moments, count).unwrap_or(previous))
            .collect();

        let mut directions = Vec::new();
        let divergence: f64 = moments.iter().map(Moments::unexplained).sum();
        if self.correlations && dimension > 1 && count >= 6 && divergence > NEGLIGIBLE {
            scales = self.residual_scales(&positions, &scores, divergence).unwrap_or(scales);
            for (x, g) in positions.rows_mut().zip(scores.rows_mut()) {
                for ((x, g), scale) in x.iter_mut().zip(g).zip(&scales) {
                    *x /= scale;
                    *g *= scale;
                }
            }
            let scale = |x: &mut [f64]| {
                for (x, scale) in x.iter_mut().zip(&scales) {
                    *x *= scale;
                }
            };
            let mut scaled = |x: &mut [f64]| {
                scale(x);
                curvature(x);
                scale(x);
            };
            if let Some((found, bulk)) = self.directions(&positions, &scores, &mut scaled) {
                directions = found;
                for scale in &mut scales {
                    *scale *= bulk;
                }
            }
        }

        // The mean gradient points from the mean position to the centre.
        let gaussian = Gaussian::low_rank(&scales, directions);
        gaussian.multiply_transposed(&mut mean_score);
        if dot(&mean_score, &mean_score) < 1e12 {
            gaussian.multiply(&mut mean_score);
            add_scaled(&mut centre, 1.0, &mean_score);
        }
        gaussian.about(&centre)
    }

    /// The scale along one direction, if the points say anything of it.
    fn scale(&self, moments: &Moments, count: usize) -> Option<f64> {
        let spread = (moments.position / count as f64).sqrt();
        let scale = if moments.score == 0.0 {
            spread
        } else {
            moments.variance().sqrt().min(self.reach * spread)
        };
        if scale > 0.0 { Some(scale.max(SMALLEST_SCALE)) } else { None }
    }

    /// The scales that are left once the few directions known so far are taken out, if that
    /// halves the `divergence`. A strong direction makes the plain estimates of the scales noisy.
    fn residual_scales(
        &self,
        positions: &Matrix,
        scores: &Matrix,
        divergence: f64,
    ) -> Option<Vec<f64>> {
        let Gaussian { dimension, scales, .. } = self.previous;
        let directions = self.previous.directions();
        if directions.is_empty() || 2 * directions.len() > *dimension {
            return None;
        }
        let (mut z, mut g) = (positions.clone(), scores.clone());
        for (z, g) in z.rows_mut().zip(g.rows_mut()) {
            self.previous.solve(z);
            self.previous.multiply_transposed(g);
        }
        let moments = Moments::of_columns(&z, &g);
        let remaining: f64 = moments.iter().map(Moments::unexplained).sum();
        if remaining >= 0.5 * divergence {
            return None;
        }
        let mut residual = Vec::new();
        for (moments, old) in moments.iter().zip(&**scales) {
            residual.push(old * self.scale(moments, z.height())?);
        }
        Some(residual)
    }

    /// The directions worth stretching, with their factors, and the factor for all the rest.
    ///
    /// Directions come from the first two thirds of the points. Each is kept only if the last
    /// third shows by itself that its variance differs from the bulk's.
    fn directions(
        &self,
        positions: &Matrix,
        scores: &Matrix,
        curvature: &mut dyn FnMut(&mut [f64]),
    ) -> Option<(Vec<(Aligned, f64)>, f64)> {
        let (count, dimension) = (positions.height(), positions.columns);
        let training = 2 * count / 3;
        let [x, g] = [positions, scores].map(|points| points.part(0..training));
        let candidates = candidate_directions(&x, &g, self.previous, curvature)?;

        let [x, g] = [positions, scores].map(|points| project(points, &candidates));
        let mut all = Moments::of_columns(&x, &g);
        let [x, g] = [x, g].map(|points| points.part(training..count));
        let held_out = Moments::of_columns(&x, &g);

        let [position, score] = [positions, scores].map(Matrix::sum_of_squares);
        let mut rest = Moments { position, score, cross: 0.0 };
        for moments in &all {
            rest.add(moments, -1.0);
        }
        // Where the density is flat the gradient is rounding error, and only the spread counts.
        for moments in all.iter_mut().chain([&mut rest]).filter(|m| m.score < 1e-14 * score) {
            moments.score = 0.0;
        }
        let mut variances: Vec<f64> = held_out.iter().map(Moments::variance).collect();
        if all.len() < dimension {
            variances.resize(dimension, rest.variance());
        }
        variances.retain(|variance| variance.is_normal());
        variances.sort_unstable_by(f64::total_cmp);
        let typical = *variances.get(variances.len().saturating_sub(1) / 2)?;

        // The log of a ratio of spreads has the variance (1 − correlation²) / n.
        let strictness = 4.0 + 2.0 * (all.len() as f64).ln();
        let worthwhile = (NEGLIGIBLE / 4.0 + 5e-5 * dimension as f64).min(0.1);
        let mut kept = Vec::new();
        for ((direction, all), held_out) in candidates.rows().zip(all).zip(held_out) {
            let departure = (held_out.variance() / typical).ln().powi(2);
            let noise = held_out.unexplained() / (self.effective_points / 3.0).max(1.0);
            let differs = all.score == 0.0 || departure > worthwhile + strictness * noise;
            match self.scale(&all, count) {
                Some(scale) if differs => {
                    kept.push((Aligned::new(direction), scale));
                }
                _ => rest.add(&all, 1.0),
            }
        }
        let others = count * (dimension - kept.len());
        let bulk = match self.scale(&rest, others) {
            Some(scale) if others > 0 => scale,
            _ => typical.sqrt(),
        };
        for (_, factor) in &mut kept {
            *factor /= bulk;
        }
        let kept = self.affordable(kept, dimension);
        if kept.is_empty() || !bulk.is_normal() {
            return None;
        }
        Some((kept, bulk))
    }

    /// The directions that give the fewest operations for a trajectory.
    ///
    /// Its steps go as the widest scale left, times the fourth root of the sum of the inverse fourth
    /// powers of all that are left (Langmore and others, 2019).
    fn affordable(&self, directions: Vec<(Aligned, f64)>, dimension: usize) -> Vec<(Aligned, f64)> {
        if directions.len() * dimension <= CACHED {
            return directions;
        }
        let mut sorted = sorted_by(directions, |&(_, factor)| factor);
        let factors: Vec<f64> = sorted.iter().map(|&(_, factor)| factor).collect();
        let count = factors.len();
        let narrow = factors.partition_point(|&factor| factor < 1.0);
        let mut stiffness = dimension as f64;
        let mut least_cost = f64::INFINITY;
        let mut dropped = 0..0;
        // The directions in `low..high`, whose factors are nearest to 1, would be dropped.
        for low in (0..=narrow).rev() {
            for high in narrow..=count {
                let widest = if high > narrow { factors[high - 1] } else { 1.0 };
                // Beyond half the dimension, the matrix is written out.
                let numbers = (low + count - high).min(dimension / 2) * dimension;
                let cost =
                    widest * stiffness.powf(0.25) * (self.step_cost + PRICE * numbers as f64);
                if cost < least_cost {
                    least_cost = cost;
                    dropped = low..high;
                }
            }
            stiffness += factors[low.saturating_sub(1)].powi(-4);
        }
        sorted.drain(dropped);
        sorted
    }
}

/// Sums of squares and products of the position and the gradient along one direction.
struct Moments {
    position: f64,
    score: f64,
    cross: f64,
}

impl Moments {
    fn of_columns(x: &Matrix, g: &Matrix) -> Vec<Self> {
        let sums =
            x.column_products(x).into_iter().zip(g.column_products(g)).zip(x.column_products(g));
        sums.map(|((position, score), cross)| Self { position, score, cross }).collect()
    }

    fn add(&mut self, other: &Self, sign: f64) {
        self.position += sign * other.position;
        self.score += sign * other.score;
    }

    /// The variance of the Gaussian that fits best.
    fn variance(&self) -> f64 {
        self.position.sqrt() / self.score.sqrt()
    }

    /// The share of the gradient that is not proportional to the position.
    fn unexplained(&self) -> f64 {
        let correlation = self.cross / (self.position.sqrt() * self.score.sqrt());
        if correlation < 0.0 { (1.0 - correlation * correlation).max(0.0) } else { 1.0 }
    }
}
