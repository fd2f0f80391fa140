//! The mode of a hierarchy's hyperparameters, with its effects integrated out by Laplace's method.

use super::map::Map;
use super::sites::at_mode;
use crate::density::{Chart, LogDensity, Point, Target};
use crate::geometry::maximum::{Maximum, highest_point};
use crate::math::stream::generator;
use crate::sampler::compose::layout::Layout;
use crate::{Error, Result};

/// Their slopes are taken by differences, each of which costs a factorisation.
const MOST_HYPERPARAMETERS: usize = 50;

/// That mode and the names of the effects, if the density is a hierarchy's. `starts` are as for
/// [`highest_point`].
pub(crate) fn marginal_maximum(
    density: &mut dyn LogDensity,
    starts: &[Vec<Vec<f64>>],
) -> Result<Option<(Maximum, Vec<String>)>> {
    let all = density.parameters().clone();
    let Some(graph) = density.structure().map(|x| x.0) else { return Ok(None) };
    let groups = graph.groups();
    if groups.is_empty() {
        return Ok(None);
    }
    let effects = graph.effects(&[]).map_or_else(Vec::new, |effects| effects.elements);
    let mut inner = Vec::from_iter(effects.iter().map(|&index| all.variable_at(index)));
    inner.dedup_by_key(|variable| variable.name());
    const JOINT: &str = "its joint mode would mislead; `sample` it, and use the EAP or the median";
    if let Some(variable) = groups.iter().map(|&k| &all.variables()[k]).find(|x| !inner.contains(x))
    {
        let value = format!("a hierarchy whose `{}` cannot be integrated out", variable.name);
        return Err(Error::invalid("the model", value, JOINT));
    }
    if all.first_integer().is_some() {
        return Err(Error::invalid("the model", "a hierarchy with integers", JOINT));
    }
    let is_outer = |name: &String| inner.iter().all(|variable| variable.name != *name);
    let outer =
        Layout::new(&Vec::from_iter(all.variable_names(false).into_iter().filter(is_outer)), &all)?;
    let mut point = Point::new(density, &starts[0][0])?;
    let target = &mut Target::new(density, &mut point);
    let Some(mut map) =
        Map::new(target, &[]).ok().flatten().filter(|_| outer.sorted.len() <= MOST_HYPERPARAMETERS)
    else {
        return Err(Error::invalid("the model", "a hierarchy too large to integrate out", JOINT));
    };

    let (origin, mut last) = (vec![0.0; map.stand_in.elements.len()], starts[0][0].clone());
    let mut marginal = |t: &[f64], gradient: Option<&mut [f64]>| {
        if gradient.is_some() {
            return Err(Error::NoGradient { sampler: "this sampler" });
        }
        let mut values = last.clone();
        outer.sorted.iter().zip(t).for_each(|(&index, &value)| values[index] = value);
        if target.place(&values).is_err() {
            return Ok(f64::NEG_INFINITY);
        }
        // Each round ends near the mode, and the next then squares its error.
        for _ in 0..if map.stand_in.predictors.is_empty() { 0 } else { 3 } {
            map.choose_among(&values);
            at_mode(50, &mut map, target, &mut generator(0, 0))?;
        }
        map.choose_among(&values);
        let value = map.evaluate(&origin, None, target)?;
        if value.is_finite() && !map.is_singular() {
            map.values_at(&origin).clone_into(&mut last);
            return Ok(value);
        }
        Ok(f64::NEG_INFINITY)
    };
    let own = |values: &Vec<f64>| Vec::from_iter(outer.sorted.iter().map(|&index| values[index]));
    let starts = starts.iter().map(|draws| draws.iter().map(own).collect()).collect();
    let maximum = Chart::with(&outer.parameters, &mut None, &mut marginal, |chart| {
        highest_point(chart.density, starts)
    });
    let maximum = maximum.map_err(|error| match error {
        Error::NoMode { name, value, symptom } => {
            let symptom = format!("{symptom} when the effects are integrated out by Laplace's method, which needs their priors to be smooth");
            Error::NoMode { name, value, symptom }
        }
        other => other,
    })?;
    marginal(&maximum.values, None)?;
    let (log_density, names) =
        (target.log_density_of_values(&last)?, inner.iter().map(|x| x.name.clone()));
    Ok(Some((Maximum { values: last, log_density, ..maximum }, names.collect())))
}
