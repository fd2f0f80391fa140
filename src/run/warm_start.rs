//! What a fit tells the warm-up of a model that differs from it by a few observations.

use crate::chain::Chain;
use crate::density::{LogDensity, Point, Target};
use crate::diagnostics::EXCHANGEABLE;
use crate::geometry::Gaussian;
use crate::math::matrix::Matrix;

/// The most numbers that the metric is fitted to.
const MOST_VALUES: usize = 1 << 24;

/// The normal distribution of the fit's draws, which the search starts from and the sampler tunes on from.
pub(super) struct WarmStart(pub Gaussian);

impl WarmStart {
    /// `None` for a fit that one normal distribution would misrepresent.
    pub fn of(chain: &Chain, density: &mut dyn LogDensity) -> Option<Self> {
        let has_regions = chain.traces.iter().any(|trace| !trace.visit_counts.visits.is_empty());
        let has_labels = chain.traces.iter().any(|trace| trace.tuning.get(EXCHANGEABLE).is_some());
        if has_regions || has_labels || density.parameters().first_integer().is_some() {
            return None;
        }
        let columns = chain.parameter_columns(density.parameters()).ok()?;
        let stride = (chain.total_draws() * columns.len()).div_ceil(MOST_VALUES);
        let mut point = Point::unplaced(density);
        let target = &mut Target::new(density, &mut point);
        let mut draws = Matrix { columns: target.parameters().dimension(), entries: Vec::new() };
        for trace in &chain.traces {
            for draw in (0..trace.len()).step_by(stride) {
                if let Some(position) = target.position_of(&trace.draw(draw, &columns)) {
                    draws.entries.extend(position);
                }
            }
        }
        if draws.height() < 2 {
            return None;
        }
        Gaussian::of_draws(draws).map(Self)
    }
}
