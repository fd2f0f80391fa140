//! Observed data against data that the fitted model makes.

use plotters::style::Color;

use super::axis::{Axis, extent, short};
use super::bins::{Bins, finite_sorted, view};
use super::figure::{BLUE, Figure, INK, Panel, Point, SKY, Shape};
use super::forest::{add_intervals, quantiles};
use super::{Plot, Report};
use crate::chain::{Chain, is_discrete};
use crate::control;
use crate::density::LogDensity;
use crate::math::order::sorted_by;
use crate::model::{Model, Observed};
use crate::{Error, Result};

/// More replicates than this would not change the picture.
const REPLICATES: usize = 500;
/// The most replicated values of a variable that its bins are chosen by.
const MOST_POOLED: usize = 1_000_000;
/// The histogram of so many values is as steady as a picture can show, so counted rows get no more copies.
const MOST_COPIES: usize = 100_000;
const MOST_VARIABLES: usize = 6;
const MOST_INTERVALS: usize = 100;

impl Chain {
    /// A posterior predictive check of up to 6 observed variables. One panel sets the histogram
    /// of the data against those of replicated data, and one each observation against its
    /// predictive intervals. Censored data get a third, with their Kaplan-Meier curve against those
    /// of the replicates. All heed counts and weights.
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
        control::long_call(|| {
            let fewer = &model.with_fewer_copies(MOST_COPIES);
            let mut observed = fewer.observed_outcomes();
            if observed.is_empty() {
                let remedy = "give the model data with `observe`";
                return Err(Error::invalid("the number of observations", 0, remedy));
            }
            let (count, thinned) =
                (observed.len(), self.thin(self.total_draws().div_ceil(REPLICATES).max(1))?);
            observed.truncate(MOST_VARIABLES);

            let mut curves = Vec::new();
            for outcome in &observed {
                curves.extend(thinned.survival_panel(fewer, &outcome.name)?);
            }
            // The replicates are made twice, and never held: first for the bins and the ranks.
            let mut surveys =
                Vec::from_iter(observed.into_iter().map(|own| Survey::new(own, model)));
            thinned.stream_replicates(fewer, &mut |replicate| {
                surveys.iter_mut().for_each(|x| x.add(replicate))
            })?;
            let mut checks = Vec::from_iter(surveys.into_iter().map(Check::new));
            thinned.stream_replicates(fewer, &mut |replicate| {
                checks.iter_mut().for_each(|x| x.add(replicate))
            })?;

            let panels = checks.iter().flat_map(|check| [check.distribution(), check.pointwise()]);
            let note = format!("The first {MOST_VARIABLES} of {count} observed variables.");
            let figure =
                Figure::grid("Posterior predictive check", panels.chain(curves).collect(), 2);
            Ok(figure.note((count > MOST_VARIABLES).then_some(note)).render_of(self))
        })
    }

    /// [`report`](Self::report), with the model's predictive check and its [`loo`](Self::loo). Where
    /// one cannot be had, the page says why.
    pub fn report_with_model(&self, model: &Model) -> Result<Report> {
        control::long_call(|| {
            self.parameter_columns(model.parameters())?;
            self.require_fit_of(model)?;
            let mut report = self.report();
            let mut notes =
                vec![self.loo(model).map_or_else(
                    |error| format!("There is no LOO: {error}"),
                    |loo| loo.to_string(),
                )];
            match self.plot_predictive_check(model) {
                Ok(plot) => {
                    report = report.with_plot(
                        plot,
                        "If the model is right, the data look like its replicates.",
                    )
                }
                Err(error) => notes.push(format!("There is no predictive check: {error}")),
            }
            Ok(report.with_section("Predictions", &notes))
        })
    }
}

/// The [`quantiles`] over the replicates at each of so many places along a curve.
pub(super) fn spread_of(replicates: &[Vec<f64>], places: usize) -> Vec<[f64; 5]> {
    let at = |place| quantiles(&[&Vec::from_iter(replicates.iter().map(|curve| curve[place]))]);
    (0..places).map(at).collect()
}

/// Adds the curve of the data over the 95% and 50% bands of the replicates. `outline` gives the points of a curve.
pub(super) fn add_over_replicates(
    panel: &mut Panel,
    observed: &[f64],
    spread: &[[f64; 5]],
    outline: &dyn Fn(&[f64]) -> Vec<Point>,
) {
    let edge = |end: usize| outline(&Vec::from_iter(spread.iter().map(|ends| ends[end])));
    let band = |lower, upper| edge(lower).into_iter().chain(edge(upper).into_iter().rev());
    panel.add("", Shape::Polygon, SKY.mix(0.5), band(0, 4));
    panel.add("", Shape::Polygon, BLUE.mix(0.55), band(1, 3));
    panel.add("observed", Shape::Line(1.75), INK, outline(observed));
}

/// A variable's data, and what a first pass over its replicates shows.
struct Survey {
    name: String,
    /// The place of each datum in a replicate.
    places: Vec<usize>,
    data: Vec<f64>,
    weights: Vec<f64>,
    /// Whether the user gave weights. Otherwise they are numbers of observations.
    is_weighted: bool,
    /// For each datum: the sum of its replicates, and how many are below it and above it.
    tallies: Vec<(f64, [u32; 2])>,
    pooled: Vec<f64>,
    replicates: usize,
}

impl Survey {
    fn new(Observed { name, places, values, weights }: Observed, model: &Model) -> Self {
        Self {
            is_weighted: model.is_weighted(&name),
            name: short(&name),
            places,
            tallies: vec![(0.0, [0; 2]); values.len()],
            data: values,
            weights,
            pooled: Vec::new(),
            replicates: 0,
        }
    }

    fn heights(&self, bins: &Bins, values: &[f64]) -> Vec<f64> {
        bins.weighted_heights(values.iter().copied().zip(self.weights.iter().copied()))
    }

    fn total_weight(&self) -> f64 {
        self.weights.iter().sum()
    }

    fn add(&mut self, replicate: &[f64]) {
        let values = self.places.iter().map(|&place| replicate[place]);
        for ((value, datum), (sum, [below, above])) in
            values.clone().zip(&self.data).zip(&mut self.tallies)
        {
            (*sum, *below, *above) = (
                *sum + value,
                *below + u32::from(value < *datum),
                *above + u32::from(value > *datum || value.is_nan()),
            );
        }
        let stride = (self.data.len() * REPLICATES).div_ceil(MOST_POOLED);
        self.pooled.extend(values.skip(self.replicates % stride).step_by(stride));
        self.replicates += 1;
    }
}

/// What the two panels of a variable show.
struct Check {
    survey: Survey,
    bins: Bins,
    /// The histogram of each replicate.
    heights: Vec<Vec<f64>>,
    /// The data whose intervals are shown, each with its replicates.
    shown: Vec<(usize, Vec<f64>)>,
}

impl Check {
    fn new(survey: Survey) -> Self {
        let (pooled, data) = (finite_sorted(&[&survey.pooled]), &survey.data);
        let range = extent(data.iter().copied().chain(<[f64; 2]>::from(view(&pooled))));
        let bins = Bins::new(&pooled, data.len(), range, is_discrete(&[&pooled, data]));
        // Too many to show are put in the order of their predictions, and thinned evenly.
        let mut shown = Vec::from_iter(0..data.len());
        if data.len() > MOST_INTERVALS {
            shown = sorted_by(shown, |&index| survey.tallies[index].0);
            shown = (0..MOST_INTERVALS)
                .map(|at| shown[at * (data.len() - 1) / (MOST_INTERVALS - 1)])
                .collect();
        }
        Self {
            survey,
            bins,
            heights: Vec::new(),
            shown: shown.into_iter().map(|index| (index, Vec::new())).collect(),
        }
    }

    fn add(&mut self, replicate: &[f64]) {
        let values = Vec::from_iter(self.survey.places.iter().map(|&place| replicate[place]));
        self.heights.push(self.survey.heights(&self.bins, &values));
        self.shown.iter_mut().for_each(|(index, own)| own.push(values[*index]));
    }

    fn distribution(&self) -> Panel {
        let Self { survey, bins, heights: replicates, .. } = self;
        let heights = survey.heights(bins, &survey.data);
        let spread = spread_of(replicates, heights.len());

        let top = extent(spread.iter().flatten().chain(&heights).copied()).1;
        let mut panel = Panel::new(bins.axis(&survey.name), Axis::up_to(bins.height_label(), top));
        add_over_replicates(&mut panel, &heights, &spread, &|heights| bins.steps(heights));
        let total = survey.total_weight();
        let data = if survey.is_weighted {
            format!("data of total weight {}", (total * 100.0).round() / 100.0)
        } else {
            format!("{total:.0} observations")
        };
        panel.caption = vec![format!("{data} against {} replicates", replicates.len())];
        panel
    }

    fn pointwise(&self) -> Panel {
        let Survey { name, data, weights, tallies, replicates, .. } = &self.survey;
        let is_inside = |sides: [u32; 2]| {
            sides.iter().all(|&count| f64::from(count) <= 0.975 * *replicates as f64)
        };
        let inside = tallies.iter().zip(weights).filter(|(tally, _)| is_inside(tally.1));
        let inside = inside.fold(0.0, |sum, (_, weight)| sum + weight);
        let total = self.survey.total_weight();
        let share = if self.survey.is_weighted {
            format!("{:.0}% by weight", 100.0 * inside / total)
        } else {
            format!("{inside:.0} of {total:.0}")
        };
        let label = match data.len() > MOST_INTERVALS {
            true => format!("{MOST_INTERVALS} of the observations, by predicted value"),
            false => "observation".to_owned(),
        };
        let rows = Vec::from_iter(self.shown.iter().map(|(_, own)| quantiles(&[own])));
        let values = || self.shown.iter().map(|&(index, _)| data[index]);
        let y = Axis::around(name, extent(rows.iter().flatten().copied().chain(values())));
        let mut panel = Panel::new(Axis::whole(&label, (-0.9, rows.len() as f64 - 0.1)), y);
        let room = 400.0 / rows.len() as f64;
        add_intervals(&mut panel, &rows, room, |index, value| (index, value));
        let dots = values().enumerate().map(|(index, value)| (index as f64, value));
        panel.add("observed", Shape::Dots((0.5 * room).min(4.0)), INK, dots);
        panel.caption = vec![format!("{share} are in their 95% predictive interval")];
        panel
    }
}
