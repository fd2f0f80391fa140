//! A quantity against a predictor, with its intervals.

use std::collections::HashMap;
use std::fmt::Display;
use std::path::Path;

use plotters::style::Color;

use super::Plot;
use super::axis::{Axis, extent, short};
use super::figure::{BLUE, Figure, INK, Panel, SKY, Shape};
use super::forest::quantiles;
use crate::chain::Chain;
use crate::density::Data;
use crate::math::order::sorted_by;
use crate::{Error, Result};

const MOST_PANELS: usize = 48;
/// More places along a curve, or more points in all, would not change the picture.
const MOST_PLACES: usize = 1000;
const MOST_POINTS: usize = 5000;

/// A picture from [`Chain::plot_band`], to which data and panels can still be added.
#[derive(Clone)]
#[must_use]
pub struct Band<'c> {
    chain: &'c Chain,
    columns: Vec<usize>,
    x: Vec<f64>,
    axis_labels: [String; 2],
    groups: Option<Vec<String>>,
    points: [Vec<f64>; 2],
    point_groups: Option<Vec<String>>,
}

impl Chain {
    /// The median of a vector and its equal-tailed 50% and 95% intervals, against an `x` for each of
    /// its elements, in any order. The name may pick along an axis, as `"level[bo,:]"` does.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// let (dose, response) = ([0.0, 1.0, 2.0, 3.0], [Some(0.1), Some(0.8), None, Some(3.2)]);
    /// let model = Model::build(|m| {
    ///     let fit = m.derived("fit", m.param("slope", normal(0.0, 2.0)) * &dose);
    ///     m.observe("response", &response, normal(fit, 0.3));
    /// })?;
    /// let chain = sample(&model).seed(1).run()?;
    /// let band = chain.plot_band("fit", &dose)?.points(&dose, &response).axis_labels("dose", "response");
    /// assert!(band.plot()?.svg().contains("95% interval"));
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn plot_band(&self, name: &str, x: impl Data) -> Result<Band<'_>> {
        let (columns, x) = (self.quantities.find(&[name])?, numbers(x));
        require_length("x", x.len(), columns.len(), &format!("element of `{name}`"))?;
        if let Some(value) = x.iter().find(|x| !x.is_finite()) {
            return Err(Error::invalid("a value of x", value, "give finite numbers"));
        }
        let (groups, points, point_groups) = Default::default();
        Ok(Band {
            chain: self,
            columns,
            x,
            axis_labels: ["x".into(), name.into()],
            groups,
            points,
            point_groups,
        })
    }
}

fn numbers(data: impl Data) -> Vec<f64> {
    let mut values = Vec::new();
    data.flatten(&mut values);
    values
}

fn texts(groups: impl IntoIterator<Item: Display>) -> Option<Vec<String>> {
    Some(groups.into_iter().map(|group| group.to_string()).collect())
}

fn require_length(what: &str, given: usize, needed: usize, each: &str) -> Result<()> {
    let refuse = || {
        Error::invalid(
            format!("the length of {what}"),
            given,
            format!("give {needed}, one for each {each}"),
        )
    };
    (given == needed).then_some(()).ok_or_else(refuse)
}

/// No more than so many, evenly spread, with both ends.
pub(crate) fn thinned<T: Copy>(all: &[T], most: usize) -> Vec<T> {
    if all.len() <= most {
        all.to_vec()
    } else {
        (0..most).map(|k| all[k * (all.len() - 1) / (most - 1)]).collect()
    }
}

impl Band<'_> {
    /// Adds data, which every panel shows. Missing values are left out.
    pub fn points(self, x: impl Data, y: impl Data) -> Self {
        Self { points: [numbers(x), numbers(y)], point_groups: None, ..self }
    }

    /// Adds data, each in the [panel](Self::panels) of its group.
    pub fn grouped_points(
        self,
        groups: impl IntoIterator<Item: Display>,
        x: impl Data,
        y: impl Data,
    ) -> Self {
        Self { point_groups: texts(groups), ..self.points(x, y) }
    }

    /// Draws a panel for each group, given that of each element. Up to 48 are shown, in the order in
    /// which they first come, on common axes.
    pub fn panels(self, groups: impl IntoIterator<Item: Display>) -> Self {
        Self { groups: texts(groups), ..self }
    }

    /// Names the axes.
    pub fn axis_labels(self, x: &str, y: &str) -> Self {
        Self { axis_labels: [x.into(), y.into()], ..self }
    }

    /// As [`Plot::save`].
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.plot()?.save(path)
    }

    /// The finished picture. It is an error if the lengths of its parts differ.
    pub fn plot(&self) -> Result<Plot> {
        let [point_x, point_y] = &self.points;
        require_length("the points' y", point_y.len(), point_x.len(), "x")?;
        for (groups, needed) in [(&self.groups, self.x.len()), (&self.point_groups, point_x.len())]
        {
            require_length("the groups", groups.as_ref().map_or(needed, Vec::len), needed, "x")?;
        }
        let (mut known, mut members) =
            (HashMap::new(), Vec::<(&str, Vec<usize>, Vec<usize>)>::new());
        for index in 0..self.x.len() {
            let group = self.groups.as_ref().map_or("", |groups| &groups[index]);
            let panel = *known.entry(group).or_insert(members.len());
            members.resize(members.len().max(panel + 1), (group, Vec::new(), Vec::new()));
            members[panel].1.push(index);
        }
        let count = members.len();
        members.truncate(MOST_PANELS);
        for index in (0..point_x.len()).filter(|&k| (point_x[k] + point_y[k]).is_finite()) {
            let panels = match self.point_groups.as_ref().filter(|_| self.groups.is_some()) {
                Some(groups) => known.get(&*groups[index]).and_then(|&k| members.get_mut(k..=k)),
                None => Some(&mut members[..]),
            };
            panels.into_iter().flatten().for_each(|panel| panel.2.push(index));
        }

        let most_points = MOST_POINTS / members.len();
        let is_thinned = members.iter().any(|panel| panel.2.len() > most_points);
        let contents = Vec::from_iter(members.into_iter().map(|(group, places, points)| {
            let places = thinned(&sorted_by(places, |&k| self.x[k]), MOST_PLACES).into_iter();
            let curve = Vec::from_iter(
                places.map(|k| (self.x[k], quantiles(&self.chain.column(self.columns[k])))),
            );
            (
                group,
                curve,
                Vec::from_iter(
                    thinned(&points, most_points).into_iter().map(|k| (point_x[k], point_y[k])),
                ),
            )
        }));
        let all = || {
            contents.iter().flat_map(|(_, curve, points)| {
                curve
                    .iter()
                    .flat_map(|(x, ends)| [(*x, ends[0]), (*x, ends[4])])
                    .chain(points.iter().copied())
            })
        };
        let x = Axis::around(&short(&self.axis_labels[0]), extent(all().map(|point| point.0)));
        let y = Axis::around(&short(&self.axis_labels[1]), extent(all().map(|point| point.1)));
        let panels = contents.iter().map(|(group, curve, points)| {
            let mut panel = Panel::new(x.clone(), y.clone());
            panel.caption.extend(self.groups.is_some().then(|| short(group)));
            add_curve(&mut panel, curve);
            panel.add(
                "observed",
                Shape::Dots(if points.len() > 200 { 1.5 } else { 2.5 }),
                INK,
                points.iter().copied(),
            );
            panel
        });
        let notes = [
            (count > MOST_PANELS).then(|| format!("The first {MOST_PANELS} of {count} groups.")),
            is_thinned.then(|| format!("Up to {most_points} evenly chosen points in a panel.")),
        ];
        let figure =
            Figure::grid("Median and intervals", panels.collect(), if count > 8 { 6 } else { 4 });
        Ok(figure.note(notes.into_iter().flatten()).render_of(self.chain))
    }
}

fn add_curve(panel: &mut Panel, curve: &[(f64, [f64; 5])]) {
    // At a single x a band has no width, so it is given a little.
    let (first, last) = (curve[0], curve[curve.len() - 1]);
    let reach = 0.015 * (panel.x.upper - panel.x.lower);
    let widened = [(first.0 - reach, first.1), (last.0 + reach, last.1)];
    let edge = |end: usize| {
        (if first.0 == last.0 { &widened[..] } else { curve })
            .iter()
            .map(move |(x, ends)| (*x, ends[end]))
    };
    panel.add("95% interval", Shape::Polygon, SKY.mix(0.4), edge(0).chain(edge(4).rev()));
    panel.add("50% interval", Shape::Polygon, SKY, edge(1).chain(edge(3).rev()));
    panel.add("median", Shape::Line(1.75), BLUE, edge(2));
}
