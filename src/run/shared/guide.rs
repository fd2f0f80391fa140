//! What a fit tells the warm-up of a model that differs from it by a few observations.

use crate::chain::Chain;
use crate::density::{LogDensity, Point, Target};
use crate::geometry::Gaussian;
use crate::math::matrix::Matrix;

/// The most numbers that the metric is fitted to.
const MOST_VALUES: usize = 1 << 24;

/// The normal distribution of the fit's draws, which the search starts from and the sampler tunes on from.
pub(in crate::run) struct Guide(pub(super) Gaussian);

impl Guide {
    /// `None` for a fit that one normal distribution would misrepresent.
    pub fn of(chain: &Chain, density: &mut dyn LogDensity) -> Option<Self> {
        let has_landmarks = chain.traces.iter().any(|trace| !trace.itinerary.visits.is_empty());
        (!has_landmarks && density.parameters().first_integer().is_none()).then_some(())?;
        let (columns, mut point) =
            (chain.parameter_columns(density.parameters()).ok()?, Point::unplaced(density));
        let (target, stride) = (
            &mut Target::new(density, &mut point),
            (chain.total_draws() * columns.len()).div_ceil(MOST_VALUES),
        );
        let draws = chain
            .traces
            .iter()
            .flat_map(|trace| (0..trace.len()).step_by(stride).map(|k| trace.draw(k, &columns)));
        let entries = draws.filter_map(|values| target.position_of(&values)).flatten().collect();
        let draws = Matrix { columns: target.parameters().dimension(), entries };
        (draws.height() > 1).then(|| Gaussian::of_draws(draws))?.map(Self)
    }
}
