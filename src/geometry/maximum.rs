//! The highest point of a density on its parameters' own scale.

use super::mode_check::ModeCheck;
use crate::control::Task;
use crate::density::{LogDensity, Point, Target};
use crate::math::optimise::{Axis, Candidate, Objective, maximise};
use crate::math::order::sorted_by;
use crate::{Error, Result, stats};

/// The optimiser starts from the best draw of each chain, for up to this many chains.
const MOST_STARTS: usize = 8;

pub(crate) struct Maximum {
    pub values: Vec<f64>,
    pub log_density: f64,
    /// The elements that lie at the edge of the support.
    pub on_boundary: Vec<String>,
}

/// Climbs from some draws of each chain, which also set the optimiser's scales.
pub(crate) fn highest_point(
    density: &mut dyn LogDensity,
    chains: Vec<Vec<Vec<f64>>>,
) -> Result<Maximum> {
    let mut point = Point::unplaced(density);
    let target = &mut Target { jacobian: false, ..Target::new(density, &mut point) };
    let mut values = Vec::new();
    let mut positions = Vec::new();
    let mut starts = Vec::new();
    for draws in chains {
        let mut best = Candidate { position: Vec::new(), value: f64::NEG_INFINITY };
        for draw in draws {
            let Some(position) = target.position_of(&draw) else { continue };
            let value = target.value(&position)?;
            if value > best.value {
                best = Candidate { position: position.clone(), value };
            }
            values.push(draw);
            positions.push(position);
        }
        if best.value.is_finite() {
            starts.push(best);
        }
    }
    if starts.is_empty() {
        let remedy = "pass the density that the chain was drawn from";
        return Err(Error::invalid("the target", "not finite at the draws", remedy));
    }
    let mut axes = Vec::new();
    for variable in target.parameters().variables() {
        let is_whole = variable.is_integer();
        for index in variable.coordinates.clone() {
            let (centre, spread) = centre_and_spread(&positions, index);
            let scale = if is_whole { spread.ceil() } else { spread };
            axes.push(Axis { centre, scale, is_whole });
        }
    }
    let mut ends = Vec::new();
    let task = Task::begin("climbs", Some(starts.len().min(MOST_STARTS)));
    for mut best in sorted_by(starts, |start| -start.value).into_iter().take(MOST_STARTS) {
        let is_at_rest = maximise(target, &axes, &mut best)?;
        ends.push((best, is_at_rest));
        task.add(1);
    }
    let ends = sorted_by(ends, |(end, _)| -end.value);
    let mut spreads = Vec::new();
    for index in 0..values[0].len() {
        let (_, spread) = centre_and_spread(&values, index);
        spreads.push(spread);
    }
    let (best, is_at_rest) = &ends[0];
    let others: Vec<&Candidate> = ends[1..].iter().map(|(end, _)| end).collect();
    let edges = ModeCheck::new(target, &axes, &spreads, best).examine(*is_at_rest, &others)?;
    let names = target.parameters().names();
    let on_boundary = edges.into_iter().map(|index| names[index].clone()).collect();
    Ok(Maximum { values: target.values_at(&best.position), log_density: best.value, on_boundary })
}

/// The median of one element of the rows, and a spread that heavy tails do not inflate.
fn centre_and_spread(rows: &[Vec<f64>], index: usize) -> (f64, f64) {
    let sorted = stats::sorted(&[&rows.iter().map(|row| row[index]).collect::<Vec<_>>()]);
    let middle = stats::equal_tailed_interval(&sorted, 0.68);
    let spreads = [0.5 * (middle.upper - middle.lower), stats::sd(&[&sorted])];
    (stats::quantile(&sorted, 0.5), spreads.into_iter().find(|x| x.is_normal()).unwrap_or(1.0))
}
