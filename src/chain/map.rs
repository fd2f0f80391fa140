//! The maximum a posteriori estimate.

use std::fmt;
use std::ops::Index;

use serde::{Deserialize, Serialize};

use super::{Chain, Named};
use crate::Result;
use crate::density::{LogDensity, Measure};
use crate::geometry::maximum::{Maximum, highest_point};

/// About this many draws set the optimiser's scales.
const SCALING_DRAWS: usize = 400;

/// The highest point of a density, from [`Chain::map_estimate`]. `map["name"]` is one value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MapEstimate {
    /// The parameters, then the density's derived quantities.
    pub values: Named<f64>,
    /// The log density there.
    pub log_density: f64,
    /// The parameters that lie at the edge of the support, each just inside it.
    pub on_boundary: Vec<String>,
    /// The effects of a hierarchy, if the other parameters are at their mode with these integrated out.
    #[serde(default)]
    pub integrated_out: Vec<String>,
}

impl MapEstimate {
    pub(crate) fn of(
        Maximum { values, log_density, on_boundary }: Maximum,
        density: &mut dyn LogDensity,
    ) -> Self {
        let derived_names = density.derived_names();
        let mut derived = vec![0.0; derived_names.len()];
        density.derive(&values, &mut derived);
        let names = density.parameters().names().into_iter().chain(derived_names);
        let values = Named::new(names.zip(values.into_iter().chain(derived)));
        Self { values, log_density, on_boundary, integrated_out: Vec::new() }
    }
}

/// Panics if nothing has this name, as a map does.
impl Index<&str> for MapEstimate {
    type Output = f64;

    fn index(&self, name: &str) -> &f64 {
        &self.values[name]
    }
}

impl fmt::Display for MapEstimate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.values.fmt(formatter)?;
        let notes =
            [("on the boundary", &self.on_boundary), ("integrated out", &self.integrated_out)];
        let mut notes = notes.into_iter().filter(|(_, names)| !names.is_empty());
        notes.try_for_each(|(note, names)| write!(formatter, " ({note}: {})", names.join(", ")))
    }
}

impl Chain {
    /// The maximum a posteriori estimate: the highest point of `target` on the parameters' own
    /// scale, with no Jacobian.
    ///
    /// An optimiser climbs from the best draw of each chain (of the eight best, if there are more),
    /// by the gradient if there is one and by finite differences if not. It finds the highest of
    /// the peaks that those chains visited. A peak at the edge of the support is marked as such. A
    /// density that rises without limit, as that of a centred hierarchical model does, gives
    /// [`Error::NoMode`](crate::Error::NoMode).
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// let gamma = density(Parameters::new().positive("x"), |x| 2.0 * x[0].ln() - x[0]);
    /// let chain = Chain::from_draws(["x"], vec![vec![vec![1.2], vec![3.1], vec![5.0]]])?;
    /// assert!((chain.map_estimate(&gamma)?["x"] - 2.0).abs() < 1e-6);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn map_estimate(&self, target: &(impl LogDensity + Clone)) -> Result<MapEstimate> {
        self.climb(&mut target.clone())
    }

    fn climb(&self, density: &mut dyn LogDensity) -> Result<MapEstimate> {
        density.parameters().validate()?;
        self.require_draws()?;
        let columns = self.parameter_columns(density.parameters())?;
        let log_densities = self.view().measured(Measure::LogDensity).unwrap_or_default();
        let stride = self.total_draws().div_ceil(SCALING_DRAWS);
        let chains = self.traces.iter().enumerate().map(|(index, trace)| {
            let recorded = log_densities.get(index).copied().unwrap_or_default();
            let highest = (0..recorded.len()).max_by(|&a, &b| recorded[a].total_cmp(&recorded[b]));
            let draws = (0..trace.len()).step_by(stride).chain(highest);
            draws.map(|draw| trace.draw(draw, &columns)).collect()
        });
        Ok(MapEstimate::of(highest_point(density, chains.collect())?, density))
    }
}
