//! The maximum a posteriori estimate.

use std::collections::HashSet;
use std::fmt;
use std::ops::Index;

use serde::{Deserialize, Serialize};

use super::{Chain, Named};
use crate::control;
use crate::density::{LogDensity, Measure, Role, Schema};
use crate::error::list;
use crate::geometry::maximum::{Maximum, highest_point};
use crate::math::threads::allowing;
use crate::memory::{NUMBERS_PER_NAME, require_room};
use crate::sampler::marginal_maximum;
use crate::{Error, Result};

/// About this many draws set the optimiser's scales.
const SCALING_DRAWS: usize = 400;
/// Fewer draws do not show what is typical.
const FEWEST_JUDGED: usize = 100;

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
    /// The parameters whose value lies beyond all of a chain's draws, though not at an edge. The peak then
    /// holds next to no mass, as that of a hierarchy in a closure does, and is a poor estimate.
    #[serde(default)]
    pub atypical: Vec<String>,
    /// The strains that are above 1 here. The length of a Gaussian process is then more than its
    /// [Hilbert basis](crate::model::Builder::hilbert_process_within) can show.
    #[serde(default)]
    pub strained: Vec<String>,
    /// The ascending places of the values that the model hides.
    #[serde(default)]
    pub(crate) hidden: Vec<usize>,
}

impl MapEstimate {
    /// Climbs from some draws of each chain. See [`highest_point`].
    pub(crate) fn find(density: &mut dyn LogDensity, starts: Vec<Vec<Vec<f64>>>) -> Result<Self> {
        let hierarchy = density.structure().and_then(|graph| graph.latent().hierarchy());
        let Maximum { values, log_density, on_boundary } =
            allowing(control::threads(), || match &hierarchy {
                Some(hierarchy) => marginal_maximum(density, hierarchy, &starts),
                None => highest_point(density, starts),
            })?;
        let variables = density.parameters().variables();
        let effects = hierarchy.iter().flat_map(|hierarchy| &hierarchy.effects);
        let integrated_out = effects.map(|&place| variables[place].name.clone()).collect();
        let schema = density.derived();
        let mut derived = vec![0.0; schema.len()];
        if !derived.is_empty() {
            density.derive(&values, &mut derived);
        }
        let is_strained = |&k: &usize| schema.variable(k).role == Role::Strain && derived[k] > 1.0;
        let strained =
            (0..schema.len()).filter(is_strained).map(|k| schema.names[k].clone()).collect();
        let all = Schema::of_draws(density);
        let hidden = (0..all.len()).filter(|&k| all.variable(k).is_hidden).collect();
        let names = density.parameters().names().into_iter().chain(schema.names);
        let values = Named::new(names.zip(values.into_iter().chain(derived)));
        Ok(Self {
            values,
            log_density,
            on_boundary,
            integrated_out,
            atypical: Vec::new(),
            strained,
            hidden,
        })
    }
}

/// Refuses a density that has no peak to climb to.
pub(crate) fn require_climbable(density: &dyn LogDensity) -> Result<()> {
    if density.is_noisy() {
        let remedy = "its highest point is only its luckiest estimate; `sample` it, and use the EAP or the marginal mode";
        return Err(Error::invalid("the density", "noisy", remedy));
    }
    Ok(())
}

/// Checks that a MAP of so many parameters fits in memory, beside so many draws to start from.
pub(crate) fn require_room_to_climb(parameters: usize, draws: usize) -> Result<()> {
    // The optimiser's history and the search's copies of its points, and each start on both scales.
    let vectors = 100 + 3 * draws;
    let job = format_args!("the MAP of {parameters} parameters");
    require_room(parameters.saturating_mul(vectors + NUMBERS_PER_NAME), job, "use a smaller model")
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
        let is_shown =
            |place: &usize| formatter.alternate() || self.hidden.binary_search(place).is_err();
        let shown = self.values.iter().enumerate().filter(|(place, _)| is_shown(place));
        Named::new(shown.map(|(_, (name, &value))| (name.to_owned(), value))).fmt(formatter)?;
        let notes = [
            ("on the boundary", &self.on_boundary),
            ("integrated out", &self.integrated_out),
            ("beyond all draws, so a poor estimate", &self.atypical),
            ("biased, as a Hilbert basis cannot show this length", &self.strained),
        ];
        let mut notes = notes.into_iter().filter(|(_, names)| !names.is_empty());
        notes.try_for_each(|(note, names)| {
            write!(formatter, " ({note}: {})", list(names.iter().cloned()))
        })
    }
}

impl Chain {
    /// The maximum a posteriori estimate: the highest point of `target` on the parameters' own
    /// scale, with no Jacobian.
    ///
    /// An optimiser climbs from the best draw of each chain (of the eight best, if there are more),
    /// by the gradient if there is one and by finite differences if not. It finds the highest of
    /// the peaks that those chains visited. A peak at the edge of the support is marked as such. A
    /// density that rises without limit gives [`Error::NoMode`].
    ///
    /// The joint mode of a hierarchical [`Model`](crate::model::Model) is infinite or misleading. There it
    /// gives the mode of the hyperparameters with the effects integrated out, and the effects' mean given
    /// those. [`integrated_out`](MapEstimate::integrated_out) then names them. That is exact if the effects
    /// are normal given the hyperparameters. If not, its standard error is under a twelfth of a posterior
    /// standard deviation, or the call fails and says why. Any other target gets its joint mode.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// let gamma = density(Parameters::new().positive("x"), |x| 2.0 * x[0].ln() - x[0]);
    /// let chain = Chain::from_draws(["x"], vec![vec![vec![1.2], vec![3.1], vec![5.0]]])?;
    /// assert!((chain.map_estimate(&gamma)?["x"] - 2.0).abs() < 1e-6);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn map_estimate(&self, target: &(impl LogDensity + Clone)) -> Result<MapEstimate> {
        control::long_call(|| self.climb(&mut target.clone()))
    }

    fn climb(&self, density: &mut dyn LogDensity) -> Result<MapEstimate> {
        density.parameters().validate()?;
        self.require_draws()?;
        require_climbable(density)?;
        let columns = self.parameter_columns(density.parameters())?;
        let log_densities = self.view().measured(Measure::LogDensity).unwrap_or_default();
        require_room_to_climb(columns.len(), self.total_draws().min(SCALING_DRAWS))?;
        let stride = self.total_draws().div_ceil(SCALING_DRAWS);
        let chains = self.traces.iter().enumerate().map(|(index, trace)| {
            let recorded = log_densities.get(index).copied().unwrap_or_default();
            let highest = (0..recorded.len()).max_by(|&a, &b| recorded[a].total_cmp(&recorded[b]));
            let draws = (0..trace.len()).step_by(stride).chain(highest);
            draws.map(|draw| trace.draw(draw, &columns)).collect()
        });
        let map = MapEstimate::find(density, chains.collect())?;
        let edges = HashSet::<&str>::from_iter(map.on_boundary.iter().map(String::as_str));
        let is_atypical = |&((_, &value), &column): &((&str, &f64), &usize)| {
            let chains = self.column(column);
            let draws = || chains.iter().copied().flatten();
            let (least, most) =
                draws().fold((f64::INFINITY, f64::NEG_INFINITY), |(a, b), &x| (a.min(x), b.max(x)));
            // No draw need come as near to a bound as a peak beside it does.
            let margin = 0.01 * (most - least);
            value < least - margin || value > most + margin
        };
        let judged = map
            .values
            .iter()
            .zip(&columns)
            .filter(|x| self.total_draws() >= FEWEST_JUDGED && !edges.contains(x.0.0));
        let atypical = judged.filter(is_atypical).map(|x| x.0.0.to_owned()).collect();
        Ok(MapEstimate { atypical, ..map })
    }
}
