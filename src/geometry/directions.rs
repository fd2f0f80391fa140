//! Finding the directions in which a target is wider or narrower than a diagonal metric has it.
//!
//! Points and directions are the rows of matrices.

use super::Gaussian;
use crate::math::eigen::symmetric_eigen;
use crate::math::matrix::Matrix;
use crate::math::order::sorted_by;
use crate::math::triangular::solve_lower_transposed;
use crate::math::vector::{add_scaled, dot};

/// Up to this dimension the search may cover the whole space.
pub(crate) const LARGEST_DENSE: usize = 256;
/// The dimension of the first subspace searched.
const FIRST_SUBSPACE: usize = 12;
const LARGEST_SUBSPACE: usize = 128;
/// The gradients that are spent on the curvature.
const LANCZOS_STEPS: usize = 32;
/// The directions that are taken from each end of its spectrum.
const LANCZOS_DIRECTIONS: usize = 5;

/// Orthonormal directions along which the metric that best fits these centred points is diagonal.
///
/// The cost is cubic in the dimension searched, so that grows only as directions prove useful.
pub(super) fn candidate_directions(
    positions: &Matrix,
    scores: &Matrix,
    previous: &Gaussian,
    curvature: &mut dyn FnMut(&mut [f64]),
) -> Option<Matrix> {
    let (count, dimension) = (positions.height(), positions.columns);
    let size = (3 * previous.directions().len() + FIRST_SUBSPACE).min(2 * count);
    if dimension <= LARGEST_DENSE.min(2 * count) && dimension <= size + size / 2 + FIRST_SUBSPACE {
        return principal_directions(positions, scores);
    }
    let basis = subspace(positions, scores, previous, size.min(LARGEST_SUBSPACE))?;
    let found =
        principal_directions(&project(positions, &basis), &project(scores, &basis))?.times(&basis);
    // With fewer points than dimensions the directions are noisy, so the curvature adds exact ones.
    if dimension > count
        && let Some(exact) = extremes(positions.row(count - 1), curvature)
    {
        return orthonormal(&mut exact.rows().chain(found.rows()));
    }
    Some(found)
}

/// The eigenvectors at either end of the spectrum of the `curvature`, by Lanczos's method.
fn extremes(start: &[f64], curvature: &mut dyn FnMut(&mut [f64])) -> Option<Matrix> {
    let mut basis = orthonormal(&mut [start].into_iter())?;
    let mut images = Matrix::zeros(0, start.len());
    while images.height() < basis.height() {
        let mut image = basis.row(images.height()).to_vec();
        curvature(&mut image);
        if !image.iter().all(|x| x.is_finite()) {
            return None;
        }
        images.entries.extend(&image);
        if basis.height() < LANCZOS_STEPS {
            extend(&mut basis, &image);
        }
    }
    let within = project(&images, &basis);
    let (values, vectors) =
        symmetric_eigen(Matrix::from_fn(within.columns, within.columns, &|i, j| {
            0.5 * (within[(i, j)] + within[(j, i)])
        }))?;
    let ranked = sorted_by(vectors.rows().zip(values), |&(_, value)| value);
    let ends =
        ranked.iter().take(LANCZOS_DIRECTIONS).chain(ranked.iter().rev().take(LANCZOS_DIRECTIONS));
    Some(orthonormal(&mut ends.map(|&(vector, _)| vector))?.times(&basis))
}

/// The coordinates of points along directions.
pub(super) fn project(points: &Matrix, directions: &Matrix) -> Matrix {
    Matrix::product(points.view(), directions.t())
}

/// A basis for the directions where the covariances of positions and gradients differ most, by
/// block power iteration from the directions known so far and the latest points.
fn subspace(
    positions: &Matrix,
    scores: &Matrix,
    previous: &Gaussian,
    size: usize,
) -> Option<Matrix> {
    let dimension = positions.columns;
    let known = sorted_by(previous.directions(), |(_, factor)| -factor.ln().abs());
    let known = known.iter().take(2 * size / 3).map(|(direction, _)| &direction[..dimension]);
    let stride = (2 * positions.height() / size).max(1);
    let [x, g] = [positions, scores].map(|points| points.rows().rev().step_by(stride));
    let mut basis = orthonormal(&mut known.chain(x.zip(g).flat_map(|(x, g)| [x, g])).take(size))?;
    for _ in 0..3 {
        let (x, g) = (project(positions, &basis), project(scores, &basis));
        // Weigh the two so that they cancel outside the subspace.
        let balance = (positions.sum_of_squares() - x.sum_of_squares())
            / (scores.sum_of_squares() - g.sum_of_squares());
        if !(balance.is_normal() && balance > 0.0) {
            break;
        }
        let mut image = Matrix::product(x.t(), positions.view());
        add_scaled(&mut image, -balance, &Matrix::product(g.t(), scores.view()));
        basis = orthonormal(&mut image.rows())?;
    }
    Some(basis)
}

/// Gram-Schmidt, leaving out the vectors that add nothing.
fn orthonormal(vectors: &mut dyn Iterator<Item = &[f64]>) -> Option<Matrix> {
    let mut basis = Matrix::zeros(0, 1);
    for vector in vectors {
        extend(&mut basis, vector);
    }
    if basis.is_empty() { None } else { Some(basis) }
}

fn extend(basis: &mut Matrix, vector: &[f64]) {
    let length = dot(vector, vector).sqrt();
    let mut vector = vector.to_vec();
    basis.columns = vector.len();
    // The second pass makes it orthogonal to rounding error.
    for unit in basis.rows().chain(basis.rows()) {
        let along = dot(unit, &vector);
        add_scaled(&mut vector, -along, unit);
    }
    let left = dot(&vector, &vector).sqrt();
    if left > 1e-12 * length {
        basis.entries.extend(vector.iter().map(|x| x / left));
    }
}

/// The eigenvectors of the solution of S G S = C.
fn principal_directions(positions: &Matrix, scores: &Matrix) -> Option<Matrix> {
    let [mut c, mut g] = [positions, scores].map(Matrix::gram);
    // The same small ridge on both leaves unexplored directions at their present scale.
    let ridge = 1e-11 * (positions.sum_of_squares() + scores.sum_of_squares());
    for index in 0..c.columns {
        c[(index, index)] += ridge;
        g[(index, index)] += ridge;
    }
    // With G = R Rᵀ and Rᵀ C R = V Λ Vᵀ, S = B Bᵀ for B = R⁻ᵀ V Λ^¼.
    let r = g.cholesky()?;
    let (values, mut root) = symmetric_eigen(r.transpose().sandwich(&c))?;
    for (row, value) in root.rows_mut().zip(values) {
        let factor = value.max(ridge * ridge).powf(0.25);
        for x in row.iter_mut() {
            *x *= factor;
        }
        solve_lower_transposed(&r, row);
    }
    symmetric_eigen(root.gram()).map(|(_, vectors)| vectors)
}
