//! What a search expects from an earlier fit of the same parameters.

use serde::{Deserialize, Serialize};

use crate::geometry::Gaussian;
use crate::math::matrix::Matrix;
use crate::math::order::sorted_by;

/// A position is far if a coordinate is so many earlier standard deviations from its earlier mean. With wholly new
/// data from the same source, a draw is typically √3 of them away.
const FAR: f64 = 8.0;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct EarlierFit {
    pub gaussian: Gaussian,
    spreads: Vec<f64>,
    /// Two draws from opposite ends, as starts that may lead to modes which no others do.
    pub extremes: [Vec<f64>; 2],
    /// Whether each draw was nearly independent of the last.
    pub has_mixed_well: bool,
    /// See [`Findings::kernel_shares`](crate::geometry::Findings).
    pub kernel_shares: Option<[f64; 3]>,
}

impl EarlierFit {
    /// From positions, one in each row. `None` if a coordinate does not vary.
    pub fn new(
        draws: &Matrix,
        has_mixed_well: bool,
        kernel_shares: Option<[f64; 3]>,
    ) -> Option<Self> {
        let gaussian = Gaussian::of_draws(draws.clone())?;
        let spreads = gaussian.spreads();
        let farthest_from = |position: &[f64]| {
            let distance = |draw: &[f64]| -> f64 {
                let gaps = draw.iter().zip(position).zip(&spreads);
                gaps.map(|((x, from), spread)| ((x - from) / spread).powi(2)).sum()
            };
            sorted_by(draws.rows(), |draw| -distance(draw))[0].to_vec()
        };
        let first = farthest_from(&gaussian.centre[..gaussian.dimension]);
        let extremes = [farthest_from(&first), first];
        Some(Self { spreads, gaussian, extremes, has_mixed_well, kernel_shares })
    }

    pub fn is_near(&self, position: &[f64]) -> bool {
        let mut coordinates = position.iter().zip(&*self.gaussian.centre).zip(&self.spreads);
        coordinates.all(|((x, centre), spread)| (x - centre).abs() < FAR * spread)
    }
}
