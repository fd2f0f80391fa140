//! The metric that minimises the Fisher divergence E|z + Lᵀg|² from a standard normal (Seyboldt,
//! Carlson and Carpenter, 2026), with its rank chosen on held-out points.
//!
//! With C the covariance of positions and G that of gradients, L Lᵀ = S solves S G S = C. For a
//! Gaussian target this is exact from any d + 1 points, whether or not they are typical.

use nalgebra::DMatrix;

use super::SMALLEST_SCALE;
use super::window::{Window, row_products};
use crate::math::aligned::Aligned;
use crate::math::eigen::symmetric_eigen;
use crate::math::vector::{add_scaled, dot};
use crate::sampler::whitening::Whitening;

/// Up to this dimension correlations are sought in the whole space.
pub(super) const LARGEST_DENSE: usize = 256;
/// Beyond it they are sought in a subspace of at most this dimension.
const LARGEST_SUBSPACE: usize = 96;
/// A Fisher divergence too small to be worth removing.
const NEGLIGIBLE: f64 = 0.01;

/// How a window is to be fitted.
pub(super) struct Fit<'a> {
    pub previous: &'a Whitening,
    pub correlations: bool,
    /// About how many independent points the window is worth.
    pub effective_points: f64,
    /// The most that a scale may grow beyond what the points and the previous metric span.
    pub growth: f64,
}

impl Fit<'_> {
    /// The metric for a window whose rows are a position and its gradient.
    pub fn to(&self, window: &Window) -> Whitening {
        let (dimension, count) = (self.previous.dimension, window.len() as f64);
        let (mut positions, mean_position) = window.centred(0, dimension);
        let (mut scores, mut mean_score) = window.centred(dimension, dimension);
        let moments = Moments::of_rows(&positions, &scores);
        let mut scales: Vec<f64> = (moments.iter().zip(&*self.previous.scales))
            .map(|(moments, &previous)| {
                let (spread, scale) =
                    ((moments.position / count).sqrt(), moments.variance().sqrt());
                match scale {
                    _ if spread == 0.0 || scale.is_nan() => previous,
                    f64::INFINITY => spread.max(previous / self.growth),
                    _ => scale.min(self.growth * spread.max(previous)).max(SMALLEST_SCALE),
                }
            })
            .collect();

        let mut directions = Vec::new();
        let divergence: f64 = moments.iter().map(Moments::unexplained).sum();
        if self.correlations && dimension > 1 && window.len() >= 6 && divergence > NEGLIGIBLE {
            let columns = positions.as_mut_slice().chunks_exact_mut(dimension);
            for (x, g) in columns.zip(scores.as_mut_slice().chunks_exact_mut(dimension)) {
                x.iter_mut().zip(&scales).for_each(|(x, scale)| *x /= scale);
                g.iter_mut().zip(&scales).for_each(|(g, scale)| *g *= scale);
            }
            if let Some((found, bulk)) = self.directions(&positions, &scores) {
                directions = found;
                scales.iter_mut().for_each(|scale| *scale *= bulk);
            }
        }

        // The mean gradient points from the mean position to the centre.
        let mut whitening = Whitening::new(&scales, directions);
        whitening.whiten_gradient(&mut mean_score);
        let mut centre = Aligned::zeros(dimension);
        if dot(&mean_score, &mean_score) < 1e12 {
            whitening.displace(&Aligned::new(&mean_score), &mut centre);
        }
        add_scaled(&mut centre, 1.0, &mean_position);
        whitening.centre = centre;
        whitening
    }

    /// The directions worth stretching, with their factors, and the factor for all the rest.
    ///
    /// Directions come from the first two thirds of the points. Each is kept only if the last
    /// third shows by itself that its variance differs from the bulk's.
    fn directions(
        &self,
        positions: &DMatrix<f64>,
        scores: &DMatrix<f64>,
    ) -> Option<(Vec<(Aligned, f64)>, f64)> {
        let (dimension, count) = positions.shape();
        let training = 2 * count / 3;
        let [x, g] = [positions, scores].map(|points| points.columns(0, training).into_owned());
        let candidates = if dimension <= LARGEST_DENSE.min(2 * training) {
            principal_directions(&x, &g)?
        } else {
            let basis = self.subspace(&x, &g)?;
            let project = basis.transpose();
            basis * principal_directions(&(&project * x), &(&project * g))?
        };
        let project = candidates.transpose();
        let [x, g] = [positions, scores].map(|points| &project * points);
        let all = Moments::of_rows(&x, &g);
        let [x, g] = [x, g].map(|points| points.columns(training, count - training).into_owned());
        let held_out = Moments::of_rows(&x, &g);

        let mut variances: Vec<f64> = held_out.iter().map(Moments::variance).collect();
        variances.sort_by(f64::total_cmp);
        let typical = variances[variances.len() / 2];
        let mut rest = Moments {
            position: positions.norm_squared(),
            score: scores.norm_squared(),
            cross: 0.0,
        };
        let mut kept = Vec::new();
        for ((direction, all), held_out) in candidates.column_iter().zip(all).zip(held_out) {
            let departure = (held_out.variance() / typical).ln().powi(2);
            let noise = held_out.unexplained() / (self.effective_points / 3.0).max(1.0);
            if departure > NEGLIGIBLE / 4.0 + 6.0 * noise && all.variance().is_normal() {
                kept.push((Aligned::new(direction.as_slice()), all.variance().sqrt()));
                rest.position -= all.position;
                rest.score -= all.score;
            }
        }
        let bulk = if rest.variance().is_normal() { rest.variance() } else { typical }.sqrt();
        kept.iter_mut().for_each(|(_, factor)| *factor /= bulk);
        (!kept.is_empty() && bulk.is_normal()).then_some((kept, bulk))
    }

    /// An orthonormal basis for the directions known so far and an even sample of the points.
    fn subspace(&self, positions: &DMatrix<f64>, scores: &DMatrix<f64>) -> Option<DMatrix<f64>> {
        let (dimension, count) = positions.shape();
        let mut known: Vec<_> = self.previous.directions.iter().collect();
        known.sort_by(|a, b| b.1.ln().abs().total_cmp(&a.1.ln().abs()));
        known.truncate(2 * LARGEST_SUBSPACE / 3);
        let stride = (2 * count).div_ceil(LARGEST_SUBSPACE - known.len());
        let [x, g] =
            [positions, scores].map(|m| m.as_slice().chunks_exact(dimension).step_by(stride));
        let mut basis: Vec<f64> = Vec::new();
        for vector in known.iter().map(|(u, _)| &u[..dimension]).chain(x).chain(g) {
            let (mut vector, length) = (vector.to_vec(), dot(vector, vector).sqrt());
            // Gram-Schmidt needs a second pass to be orthogonal to rounding error.
            for unit in basis.chunks_exact(dimension).chain(basis.chunks_exact(dimension)) {
                let along = dot(unit, &vector);
                add_scaled(&mut vector, -along, unit);
            }
            let left = dot(&vector, &vector).sqrt();
            if left > 1e-8 * length {
                basis.extend(vector.iter().map(|x| x / left));
            }
        }
        (!basis.is_empty()).then(|| DMatrix::from_vec(dimension, basis.len() / dimension, basis))
    }
}

/// The eigenvectors of the solution of S G S = C.
fn principal_directions(positions: &DMatrix<f64>, scores: &DMatrix<f64>) -> Option<DMatrix<f64>> {
    let [mut c, mut g] = [positions, scores].map(|points| points * points.transpose());
    // The same small ridge on both leaves unexplored directions at their present scale.
    let ridge = 1e-11 * (c.trace() + g.trace());
    for index in 0..c.nrows() {
        c[(index, index)] += ridge;
        g[(index, index)] += ridge;
    }
    // With G = R Rᵀ and Rᵀ C R = V Λ Vᵀ, S = B Bᵀ for B = R⁻ᵀ V Λ^¼.
    let r = g.cholesky()?.unpack();
    let (values, mut root) = symmetric_eigen(r.transpose() * c * &r)?;
    for (mut column, value) in root.column_iter_mut().zip(&values) {
        column *= value.max(ridge * ridge).powf(0.25);
    }
    r.tr_solve_lower_triangular_mut(&mut root).then_some(())?;
    symmetric_eigen(&root * root.transpose()).map(|(_, vectors)| vectors)
}

/// Sums of squares and products of the position and the gradient along one direction.
struct Moments {
    position: f64,
    score: f64,
    cross: f64,
}

impl Moments {
    fn of_rows(x: &DMatrix<f64>, g: &DMatrix<f64>) -> Vec<Self> {
        let sums = row_products(x, x).into_iter().zip(row_products(g, g)).zip(row_products(x, g));
        sums.map(|((position, score), cross)| Self { position, score, cross }).collect()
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

/// By how much, at most, the length of a vector differs between two metrics, against the least.
/// The steps in a trajectory change by no more than this factor.
pub(super) fn distortion(old: &Whitening, new: &Whitening) -> f64 {
    let largest_gain = |from: &Whitening, to: &Whitening| {
        // Power iteration, from a start with no pattern that a target would share.
        let start: Vec<f64> =
            (1..=from.dimension).map(|i| ((i * i) as f64 * 0.618_034).fract() - 0.5).collect();
        let (mut vector, mut image) = (Aligned::new(&start), Aligned::zeros(from.dimension));
        let mut gain = 1.0;
        for _ in 0..12 {
            let length = dot(&vector, &vector).sqrt();
            vector.iter_mut().for_each(|x| *x /= length);
            from.displace(&vector, &mut image);
            to.whiten(&mut image);
            gain = dot(&image, &image).sqrt();
            to.unwhiten_gradient(&mut image);
            from.whiten_gradient(&mut image);
            std::mem::swap(&mut vector, &mut image);
        }
        gain
    };
    largest_gain(old, new) * largest_gain(new, old)
}
