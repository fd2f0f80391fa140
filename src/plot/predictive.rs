//! Observed data against data that the fitted model makes.

use plotters::style::Color;

use super::Plot;
use super::axis::{Axis, extent, short};
use super::bins::{Bins, finite_sorted, view};
use super::figure::{BLUE, Figure, INK, Panel, SKY, Shape};
use super::forest::{add_intervals, quantiles};
use crate::chain::{Chain, is_discrete};
use crate::math::order::sorted_by;
use crate::model::Model;
use crate::{Error, Result};

/// More replicates than this would not change the picture.
const REPLICATES: usize = 500;
const MOST_VARIABLES: usize = 6;
const MOST_INTERVALS: usize = 100;

impl Chain {
    /// A posterior predictive check of up to 6 observed variables. One panel sets the histogram
    /// of the data against those of replicated data, and one each observation against its
    /// predictive intervals.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// let model = Model::build(|m| {
    ///     let mu = m.param("mu", normal(0.0, 5.0));
    ///     m.observe("y", &[0.3, 1.1, -0.4, 0.8], normal(mu, 1.0));
    /// })?;
    /// let chain = sample(&model).seed(1).run()?;
    /// assert!(chain.plot_predictive_check(&model)?.svg().contains("observed"));
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn plot_predictive_check(&self, model: &Model) -> Result<Plot> {
        let (observed, values) = model.observed_data();
        if values.iter().all(|x| x.is_nan()) {
            let remedy = "give the model data with `observe`";
            return Err(Error::invalid("the number of observations", 0, remedy));
        }
        let step = self.total_draws().div_ceil(REPLICATES).max(1);
        let replicated = self.thin(step)?.posterior_predictive(model)?;

        let (mut variables, mut panels) = (observed.groups(), Vec::new());
        variables.iter_mut().for_each(|columns| columns.retain(|&k| !values[k].is_nan()));
        variables.retain(|columns| !columns.is_empty());
        for columns in variables.iter().take(MOST_VARIABLES) {
            let name = observed.variable(columns[0]).name();
            let draws = replicated
                .quantities
                .find(&Vec::from_iter(columns.iter().map(|&k| &*observed.names[k])))?
                .into_iter();
            let draws = Vec::from_iter(draws.map(|index| replicated.column(index).concat()));
            let (data, name) =
                (Vec::from_iter(columns.iter().map(|&index| values[index])), short(name));
            panels.extend([distribution(&name, &data, &draws), pointwise(&name, &data, &draws)]);
        }
        let count = variables.len();
        let note = format!("The first {MOST_VARIABLES} of {count} observed variables.");
        let figure = Figure::grid("Posterior predictive check", panels, 2);
        Ok(figure.note((count > MOST_VARIABLES).then_some(note)).render())
    }
}

/// `draws` holds the replicates of each observation.
fn distribution(name: &str, data: &[f64], draws: &[Vec<f64>]) -> Panel {
    let pooled = finite_sorted(&draws.iter().map(Vec::as_slice).collect::<Vec<_>>());
    let range = extent(data.iter().copied().chain(<[f64; 2]>::from(view(&pooled))));
    let bins = Bins::new(&pooled, data.len(), range, is_discrete(&[&pooled, data]));
    let replicate = |draw| bins.heights(&draws.iter().map(|each| each[draw]).collect::<Vec<_>>());
    let replicates: Vec<Vec<f64>> = (0..draws[0].len()).map(replicate).collect();
    let heights = bins.heights(data);
    let of_bin =
        |bin| quantiles(&[&replicates.iter().map(|heights| heights[bin]).collect::<Vec<_>>()]);
    let spread: Vec<[f64; 5]> = (0..heights.len()).map(of_bin).collect();

    let top = extent(spread.iter().flatten().chain(&heights).copied()).1;
    let mut panel = Panel::new(bins.axis(name), Axis::up_to(bins.height_label(), top));
    let edge = |end: usize| bins.steps(&spread.iter().map(|ends| ends[end]).collect::<Vec<_>>());
    let band = |lower, upper| edge(lower).into_iter().chain(edge(upper).into_iter().rev());
    panel.add("", Shape::Polygon, SKY.mix(0.5), band(0, 4));
    panel.add("", Shape::Polygon, BLUE.mix(0.55), band(1, 3));
    panel.add("observed", Shape::Line(1.75), INK, bins.steps(&heights));
    panel.caption =
        vec![format!("{} observations against {} replicates", data.len(), replicates.len())];
    panel
}

fn pointwise(name: &str, data: &[f64], draws: &[Vec<f64>]) -> Panel {
    let all: Vec<[f64; 5]> = draws.iter().map(|draws| quantiles(&[draws])).collect();
    let inside = all.iter().zip(data).filter(|(ends, x)| (ends[0]..=ends[4]).contains(x)).count();

    // Too many to show are put in the order of their predictions, and thinned evenly.
    let (mut shown, mut label): (Vec<usize>, _) =
        ((0..data.len()).collect(), "observation".to_owned());
    if data.len() > MOST_INTERVALS {
        shown = sorted_by(shown, |&index| all[index][2]);
        shown = (0..MOST_INTERVALS)
            .map(|at| shown[at * (data.len() - 1) / (MOST_INTERVALS - 1)])
            .collect();
        label = format!("{MOST_INTERVALS} of the observations, by predicted value");
    }
    let rows: Vec<[f64; 5]> = shown.iter().map(|&index| all[index]).collect();
    let values = || shown.iter().map(|&index| data[index]);
    let y = Axis::around(name, extent(rows.iter().flatten().copied().chain(values())));
    let mut panel = Panel::new(Axis::whole(&label, (-0.9, rows.len() as f64 - 0.1)), y);
    let room = 400.0 / rows.len() as f64;
    add_intervals(&mut panel, &rows, room, |index, value| (index, value));
    let dots = values().enumerate().map(|(index, value)| (index as f64, value));
    panel.add("observed", Shape::Dots((0.5 * room).min(4.0)), INK, dots);
    panel.caption =
        vec![format!("{inside} of {} are in their 95% predictive interval", data.len())];
    panel
}
