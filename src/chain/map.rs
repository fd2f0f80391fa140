//! The maximum a posteriori estimate.

use std::fmt;
use std::ops::Index;

use serde::{Deserialize, Serialize};

use super::summit::Summit;
use super::surface::Surface;
use super::{Chain, Named, Trace};
use crate::density::LogDensity;
use crate::math::optimise::{Axis, Candidate, Objective, maximise};
use crate::{Error, Result, stats};

/// About this many draws set the optimiser's scales.
const SURVEYED: usize = 400;
/// The optimiser starts from the best draw of each chain, for up to this many chains.
const MOST_STARTS: usize = 8;

/// The highest point of a density, from [`Chain::map_estimate`]. `map["name"]` is one value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MapEstimate {
    /// The parameters, then the density's derived quantities.
    pub values: Named<f64>,
    /// The log density there.
    pub log_density: f64,
    /// The parameters that lie at the edge of the support, each a hair inside it.
    pub on_boundary: Vec<String>,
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
        match self.on_boundary.is_empty() {
            true => Ok(()),
            false => write!(formatter, " (on the boundary: {})", self.on_boundary.join(", ")),
        }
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
    /// [`Error::NoMode`].
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// let gamma = density(Parameters::new().positive("x"), |x| 2.0 * x[0].ln() - x[0]);
    /// let chain = Chain::from_draws(["x"], vec![vec![vec![1.2], vec![3.1], vec![5.0]]])?;
    /// assert!((chain.map_estimate(&gamma)?["x"] - 2.0).abs() < 1e-6);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn map_estimate(&self, target: &(impl LogDensity + Clone)) -> Result<MapEstimate> {
        self.climb(Surface { density: &mut target.clone() })
    }

    fn climb(&self, mut surface: Surface) -> Result<MapEstimate> {
        let parameters = surface.density.parameters().clone();
        parameters.validate()?;
        self.require_draws()?;
        let Survey { values, positions, starts } = self.survey(&mut surface)?;
        let is_whole = (parameters.variables().iter())
            .flat_map(|variable| variable.coordinates.clone().map(|_| variable.is_integer()));
        let axes: Vec<Axis> = (is_whole.enumerate())
            .map(|(index, is_whole)| {
                let (centre, scale) = centre_and_spread(&positions, index);
                Axis { centre, scale: if is_whole { scale.ceil() } else { scale }, is_whole }
            })
            .collect();

        let mut ends = Vec::new();
        for mut best in starts {
            let is_at_rest = maximise(&mut surface, &axes, &mut best)?;
            ends.push((best, is_at_rest));
        }
        ends.sort_by(|a, b| a.0.value.total_cmp(&b.0.value));
        let (best, is_at_rest) = ends.pop().expect("a survey has a start");
        let spreads: Vec<f64> =
            (0..parameters.len()).map(|index| centre_and_spread(&values, index).1).collect();
        let others: Vec<&Candidate> = ends.iter().map(|(end, _)| end).collect();
        let on_boundary =
            Summit::new(&mut surface, &axes, &spreads, &best).examine(is_at_rest, &others)?;

        let values = surface.values_at(&best.position);
        let derived_names = surface.density.derived_names();
        let mut derived = vec![0.0; derived_names.len()];
        surface.density.derive(&values, &mut derived);
        let names = parameters.names().into_iter().chain(derived_names);
        let values = Named::new(names.zip(values.into_iter().chain(derived)));
        Ok(MapEstimate { values, log_density: best.value, on_boundary })
    }

    fn survey(&self, surface: &mut Surface) -> Result<Survey> {
        let columns = self.parameter_columns(surface.density.parameters())?;
        let log_densities = self.statistic("log_density").unwrap_or_default();
        let stride = self.total_draws().div_ceil(SURVEYED);
        let mut survey = Survey::default();
        for (index, trace) in self.traces.iter().enumerate() {
            let recorded = log_densities.get(index).copied().unwrap_or_default();
            let highest = (0..recorded.len()).max_by(|&a, &b| recorded[a].total_cmp(&recorded[b]));
            let draws = (0..trace.len()).step_by(stride).chain(highest);
            survey.add(surface, trace, &columns, draws)?;
        }
        if survey.starts.is_empty() {
            let remedy = "pass the density that the chain was drawn from";
            return Err(Error::invalid("the target", "not finite at the draws", remedy));
        }
        survey.starts.sort_by(|a, b| b.value.total_cmp(&a.value));
        survey.starts.truncate(MOST_STARTS);
        Ok(survey)
    }
}

/// Some of the draws that lie in the support, on both scales.
#[derive(Default)]
struct Survey {
    values: Vec<Vec<f64>>,
    positions: Vec<Vec<f64>>,
    /// The best of each chain.
    starts: Vec<Candidate>,
}

impl Survey {
    fn add(
        &mut self,
        surface: &mut Surface,
        trace: &Trace,
        columns: &[usize],
        draws: impl Iterator<Item = usize>,
    ) -> Result<()> {
        let mut best = Candidate { position: Vec::new(), value: f64::NEG_INFINITY };
        for draw in draws {
            let values: Vec<f64> =
                columns.iter().map(|&index| trace.columns[index][draw]).collect();
            let Some(position) = surface.position_of(&values) else { continue };
            let value = surface.value(&position)?;
            if value > best.value {
                best = Candidate { position: position.clone(), value };
            }
            self.values.push(values);
            self.positions.push(position);
        }
        self.starts.extend(best.value.is_finite().then_some(best));
        Ok(())
    }
}

/// The median of one element of the rows, and a spread that heavy tails do not inflate.
fn centre_and_spread(rows: &[Vec<f64>], index: usize) -> (f64, f64) {
    let sorted = stats::sorted(&[&rows.iter().map(|row| row[index]).collect::<Vec<_>>()]);
    let middle = stats::equal_tailed_interval(&sorted, 0.68);
    let spreads = [0.5 * (middle.upper - middle.lower), stats::sd(&[&sorted])];
    (stats::quantile(&sorted, 0.5), spreads.into_iter().find(|x| x.is_normal()).unwrap_or(1.0))
}
