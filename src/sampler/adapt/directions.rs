//! Finding the directions in which a target is wider or narrower than a diagonal metric has it.

use nalgebra::DMatrix;

use crate::math::eigen::symmetric_eigen;
use crate::math::vector::{add_scaled, dot};
use crate::sampler::whitening::Whitening;

/// Up to this dimension the search may cover the whole space.
pub(super) const LARGEST_DENSE: usize = 256;
/// The dimension of the first subspace searched, and of the largest.
const SUBSPACE: (usize, usize) = (12, 128);

/// Orthonormal directions along which the metric that best fits these centred points is diagonal.
///
/// The cost is cubic in the dimension searched, so that grows only as directions prove useful.
pub(super) fn candidate_directions(
    positions: &DMatrix<f64>,
    scores: &DMatrix<f64>,
    previous: &Whitening,
) -> Option<DMatrix<f64>> {
    let (dimension, count) = positions.shape();
    let size = (3 * previous.directions.len() + SUBSPACE.0).min(2 * count);
    if dimension <= LARGEST_DENSE.min(2 * count) && dimension <= size + size / 2 + SUBSPACE.0 {
        return principal_directions(positions, scores);
    }
    let basis = subspace(positions, scores, previous, size.min(SUBSPACE.1))?;
    let project = basis.transpose();
    Some(basis * principal_directions(&(&project * positions), &(&project * scores))?)
}

/// A basis for the directions where the covariances of positions and gradients differ most, by
/// block power iteration from the directions known so far and the latest points.
fn subspace(
    positions: &DMatrix<f64>,
    scores: &DMatrix<f64>,
    previous: &Whitening,
    size: usize,
) -> Option<DMatrix<f64>> {
    let dimension = positions.nrows();
    let mut known: Vec<_> = previous.directions.iter().collect();
    known.sort_by(|a, b| b.1.ln().abs().total_cmp(&a.1.ln().abs()));
    let known = known.iter().take(2 * size / 3).map(|(direction, _)| &direction[..dimension]);
    let stride = (2 * positions.ncols() / size).max(1);
    let [x, g] =
        [positions, scores].map(|m| m.as_slice().chunks_exact(dimension).rev().step_by(stride));
    let mut basis =
        orthonormal(known.chain(x.zip(g).flat_map(|(x, g)| [x, g])).take(size), dimension)?;
    let squares = |matrix: &DMatrix<f64>| dot(matrix.as_slice(), matrix.as_slice());
    for _ in 0..3 {
        let project = basis.transpose();
        let (x, g) = (&project * positions, &project * scores);
        // Weigh the two so that they cancel outside the subspace.
        let balance = (squares(positions) - squares(&x)) / (squares(scores) - squares(&g));
        if !(balance.is_normal() && balance > 0.0) {
            break;
        }
        let image = positions * x.transpose() - scores * (g.transpose() * balance);
        basis = orthonormal(image.as_slice().chunks_exact(dimension), dimension)?;
    }
    Some(basis)
}

/// Gram-Schmidt, leaving out the vectors that add nothing.
fn orthonormal<'a>(
    vectors: impl Iterator<Item = &'a [f64]>,
    dimension: usize,
) -> Option<DMatrix<f64>> {
    let mut basis: Vec<f64> = Vec::new();
    for vector in vectors {
        let (mut vector, length) = (vector.to_vec(), dot(vector, vector).sqrt());
        // The second pass makes it orthogonal to rounding error.
        for unit in basis.chunks_exact(dimension).chain(basis.chunks_exact(dimension)) {
            let along = dot(unit, &vector);
            add_scaled(&mut vector, -along, unit);
        }
        let left = dot(&vector, &vector).sqrt();
        if left > 1e-12 * length {
            basis.extend(vector.iter().map(|x| x / left));
        }
    }
    (!basis.is_empty()).then(|| DMatrix::from_vec(dimension, basis.len() / dimension, basis))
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
    r.transpose().solve_upper_triangular_mut(&mut root).then_some(())?;
    symmetric_eigen(&root * root.transpose()).map(|(_, vectors)| vectors)
}
