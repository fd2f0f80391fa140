//! The expected outcome against one predictor, with the data.

use std::collections::BTreeMap;
use std::path::Path;

use super::Regression;
use super::expression::numbers;
use super::levels::{Level, codes};
use super::rows::{Rows, appended};
use super::source::Source;
use crate::chain::Chain;
use crate::math::digits::rounded;
use crate::math::order::sorted_by;
use crate::plot::Plot;
use crate::plot::curves::{Curve, Curves, MOST_CURVES, MOST_PANELS};
use crate::{Error, Result};

/// The places along a continuous predictor.
const PLACES: usize = 80;
const MOST_LEVELS: usize = 60;
/// Shares of categories are taken in up to so many bins, with at least so many rows in each.
const MOST_BINS: usize = 10;
const ROWS_IN_BIN: usize = 10;

/// A picture from [`Regression::plot_effect`], to which a second predictor can still be added.
#[derive(Clone)]
#[must_use]
pub struct EffectPlot<'a> {
    regression: &'a Regression,
    chain: &'a Chain,
    predictor: String,
    by: Option<String>,
}

/// The values at which a predictor is shown, and where each fitted row falls among them.
struct Settings {
    levels: Vec<Level>,
    labels: Vec<String>,
    places: Vec<usize>,
}

impl Regression {
    /// The expected outcome against a predictor, with its 95% interval and the data. Other numbers are held at their
    /// means, other factors at their reference levels, and group effects and series at 0.
    ///
    /// Categories get a curve each, beside their observed shares. A binomial outcome is shown for one trial.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let table = Table::new()
    ///     .column("dose", [1.0, 2.0, 3.0, 4.0].repeat(2))
    ///     .column("drug", [["old"; 4], ["new"; 4]].concat())
    ///     .column("relief", [1.1, 1.4, 2.2, 2.4, 1.3, 2.6, 3.4, 4.7]);
    /// let trial = regression("relief ~ dose * drug").on(&table)?;
    /// let chain = sample(&trial).seed(1).run()?;
    /// assert!(trial.plot_effect(&chain, "dose")?.by("drug").plot()?.svg().contains("drug = old"));
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn plot_effect<'a>(&'a self, chain: &'a Chain, predictor: &str) -> Result<EffectPlot<'a>> {
        self.coding().source(predictor)?;
        Ok(EffectPlot { regression: self, chain, predictor: predictor.into(), by: None })
    }
}

impl EffectPlot<'_> {
    /// Draws a curve for each level of a second predictor, or at its mean and one standard deviation to either side.
    /// Over six get a panel each. If it is a grouping, each group has its own effects.
    pub fn by(self, predictor: &str) -> Self {
        Self { by: Some(predictor.into()), ..self }
    }

    /// As [`Plot::save`].
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.plot()?.save(path)
    }

    /// The finished picture.
    pub fn plot(&self) -> Result<Plot> {
        let (whole, name) = (self.regression.coding(), self.predictor.as_str());
        if self.by.as_deref() == Some(name) {
            return Err(Error::invalid(
                "the second predictor",
                format!("`{name}` again"),
                "give another",
            ));
        }
        let mut notes = Vec::new();
        let (levels, x, x_of_rows, x_labels) = match whole.source(name)? {
            &Source::Continuous { least, greatest, .. } => {
                let x = self.places_between(least, greatest);
                let of_rows = numbers(self.regression.data.rows.columns[name].clone())
                    .expect("it has numbers");
                (x.iter().copied().map(Level::Number).collect(), x, of_rows, None)
            }
            Source::Levels(_) => {
                let Settings { levels, labels, places } =
                    self.settings(name, MOST_LEVELS, &mut notes)?;
                let x = (0..levels.len()).map(|k| k as f64).collect();
                (levels, x, places.into_iter().map(|k| k as f64).collect(), Some(labels))
            }
        };
        let second =
            self.by.as_deref().map(|by| self.settings(by, MOST_PANELS, &mut notes)).transpose()?;
        let count = second.as_ref().map_or(1, |second| second.levels.len());

        let shown = Vec::from_iter([name].into_iter().chain(self.by.as_deref()));
        let coding = whole.simplified().edited(|predictor| {
            predictor.drop_groups(&shown);
            predictor.drop_series(&shown);
        });
        let total = count * levels.len();
        let mut columns = BTreeMap::new();
        for own in coding.needed() {
            columns.insert(own.to_owned(), whole.sources[own].typical().repeated(total));
        }
        let column = |each: &mut dyn Iterator<Item = _>| {
            each.reduce(|a, b| appended(a, &b)).expect("there are some")
        };
        columns.insert(
            name.into(),
            column(&mut levels.iter().cycle().take(total).map(|x: &Level| x.repeated(1))),
        );
        if let (Some(by), Some(second)) = (&self.by, &second) {
            columns.insert(
                by.clone(),
                column(&mut second.levels.iter().map(|x| x.repeated(levels.len()))),
            );
        }
        let expected =
            coding.expected_in(self.chain, &Rows { columns, origins: (0..total).collect() })?;

        let has_categories = whole.family.base.has_categories();
        let categories =
            if has_categories { &whole.response.categories[..] } else { &[String::new()][..] };
        let outcomes = self.outcomes()?;
        let mut panels: Vec<(String, Vec<Curve>)> = Vec::new();
        for setting in 0..count {
            let mut caption = String::new();
            if let (Some(by), Some(second)) = (&self.by, &second) {
                caption = format!("{by} = {}", second.labels[setting]);
            }
            let is_own =
                |row: &usize| second.as_ref().is_none_or(|second| second.places[*row] == setting);
            let rows =
                (0..outcomes.len()).filter(is_own).filter(|&row| x_of_rows[row] <= x[x.len() - 1]);
            let points = Vec::from_iter(
                rows.filter_map(|row| outcomes[row].map(|(y, n)| (x_of_rows[row], y, n))),
            );
            let mut curves = Vec::new();
            for (category, label) in categories.iter().enumerate() {
                let columns = (0..x.len())
                    .map(|k| (setting * x.len() + k) * categories.len() + category)
                    .collect();
                let points = if has_categories {
                    shares(&points, category, x_labels.is_some())
                } else {
                    points.iter().map(|&(x, y, _)| (x, y)).collect()
                };
                curves.push(Curve { label: label.clone(), columns, points });
            }
            if has_categories || count > MOST_CURVES {
                panels.push((caption, curves));
            } else {
                panels.resize_with(1, Default::default);
                panels[0].1.push(Curve { label: caption, ..curves.remove(0) });
            }
        }
        let outcome = &whole.response.label;
        if has_categories {
            notes.push("Points are the observed shares.".into());
        }
        if self.regression.data.observations.censoring.iter().any(|side| side.contains(&true)) {
            notes.push("Censored values are drawn at their limits.".into());
        }
        if self.regression.data.observations.uppers.iter().any(Option::is_some) {
            notes.push("Intervals are drawn at their lower ends.".into());
        }
        let y_label =
            if has_categories { format!("probability of {outcome}") } else { outcome.clone() };
        Ok(Curves { axis_labels: [name.into(), y_label], x, x_labels, panels, notes }
            .plot(&expected))
    }

    /// Even steps, or the fitted values if a series has this for its time.
    fn places_between(&self, least: f64, greatest: f64) -> Vec<f64> {
        let data = &self.regression.data;
        if data.coding.all_predictors().any(|predictor| predictor.has_series_in(&self.predictor))
            && let Ok(times) = numbers(data.rows.columns[&self.predictor].clone())
        {
            return crate::plot::thinned(&super::levels::distinct_numbers(&times), 5 * PLACES);
        }
        let step = (greatest - least) / (PLACES - 1) as f64;
        (0..PLACES - 1).map(|k| least + k as f64 * step).chain([greatest]).collect()
    }

    fn settings(&self, name: &str, most: usize, notes: &mut Vec<String>) -> Result<Settings> {
        let source = self.regression.coding().source(name)?;
        let column = &self.regression.data.rows.columns[name];
        Ok(match source {
            Source::Levels(levels) => {
                let mut labels = Vec::from_iter(levels.iter().map(Level::label));
                let places = codes(column, &labels)
                    .expect("they are its own")
                    .into_iter()
                    .flatten()
                    .collect();
                if levels.len() > most {
                    notes.push(format!("The first {most} of {} levels of {name}.", levels.len()));
                }
                labels.truncate(most);
                Settings { levels: levels[..labels.len()].to_vec(), labels, places }
            }
            &Source::Continuous { mean, sd, least, greatest, .. } => {
                let values = [-1.0, 0.0, 1.0].map(|sds| (mean + sds * sd).clamp(least, greatest));
                let nearest =
                    |x: f64| values.windows(2).filter(|pair| x > pair[0].midpoint(pair[1])).count();
                let places = numbers(column.clone())
                    .expect("it has numbers")
                    .into_iter()
                    .map(nearest)
                    .collect();
                let labels = values.iter().map(|&value| rounded(value, sd)).collect();
                Settings { levels: values.map(Level::Number).into(), labels, places }
            }
        })
    }

    /// Each row's outcome for one trial, and how many observations it stands for.
    fn outcomes(&self) -> Result<Vec<Option<(f64, f64)>>> {
        let data = &self.regression.data;
        let trials = data.coding.response.conditions(&data.rows)?.trials;
        let scale = |row: usize| trials.as_ref().map_or(1.0, |trials| trials[row]);
        let each = data.observations.values.iter().zip(data.observations.sizes()).enumerate();
        Ok(each
            .map(|(row, (y, size))| Some((y.filter(|_| size > 0.0)? / scale(row), size)))
            .collect())
    }
}

/// The share of a category at each level, or else in bins of about equally many rows. A point has its place, its
/// category and its weight.
fn shares(points: &[(f64, f64, f64)], category: usize, are_levels: bool) -> Vec<(f64, f64)> {
    let sorted = sorted_by(points.iter().copied(), |point| point.0);
    let least = if are_levels { 1 } else { (sorted.len() / MOST_BINS).max(ROWS_IN_BIN) };
    let mut shares = Vec::new();
    let mut rest = &sorted[..];
    while !rest.is_empty() {
        let last = if rest.len() < 2 * least { rest.len() } else { least };
        let (bin, later) = rest.split_at(rest.partition_point(|point| point.0 <= rest[last - 1].0));
        let total: f64 = bin.iter().map(|point| point.2).sum();
        let own: f64 =
            bin.iter().filter(|point| point.1 == category as f64).map(|point| point.2).sum();
        shares.push((bin.iter().map(|point| point.0 * point.2).sum::<f64>() / total, own / total));
        rest = later;
    }
    shares
}
