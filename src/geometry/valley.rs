//! Whether two points lie in different basins.

use crate::Result;
use crate::density::Target;
use crate::math::matrix::Matrix;
use crate::math::optimise::Candidate;

/// The shares of the way from one to the other at which the density is read.
const STATIONS: [f64; 5] = [0.1, 0.25, 0.5, 0.75, 0.9];
/// A dip in the log density that a chain does not cross by itself.
pub(crate) const DEEP: f64 = 3.0;

/// For each pair, whether the density dips by `depth` below both ends on the way between them.
pub(crate) fn are_parted(
    pairs: &[[Candidate; 2]],
    depth: f64,
    target: &mut Target,
) -> Result<Vec<bool>> {
    let mut positions = Matrix::zeros(0, target.point().position().len());
    for [a, b] in pairs {
        for share in STATIONS {
            positions
                .entries
                .extend(a.position.iter().zip(&b.position).map(|(a, b)| a + share * (b - a)));
        }
    }
    let values = target.log_densities(&positions, &|_| true)?;
    let dips = |([a, b], between): (&[Candidate; 2], &[f64])| {
        between.iter().any(|&value| value < a.value.min(b.value) - depth)
    };
    Ok(pairs.iter().zip(values.chunks(STATIONS.len())).map(dips).collect())
}
