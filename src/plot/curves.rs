//! Several curves with their intervals and their data, against a number or against levels.

use plotters::style::{Color, RGBColor};

use super::Plot;
use super::axis::{Axis, extent, short};
use super::band::thinned;
use super::figure::{CHAIN_COLOURS, Figure, INK, Panel, Shape};
use super::forest::quantiles;
use crate::chain::Chain;
use crate::math::variates::patternless;

/// The most curves that one panel shows clearly, and the most panels.
pub(crate) const MOST_CURVES: usize = 6;
pub(crate) const MOST_PANELS: usize = 48;
const MOST_POINTS: usize = 5000;
/// The share of the space between two levels that their intervals are spread over.
const SPREAD: f64 = 0.6;

pub(crate) struct Curves {
    pub axis_labels: [String; 2],
    pub x: Vec<f64>,
    /// The names of the places, if those are levels at 0, 1 and so on.
    pub x_labels: Option<Vec<String>>,
    /// Each with its caption.
    pub panels: Vec<(String, Vec<Curve>)>,
    pub notes: Vec<String>,
}

pub(crate) struct Curve {
    /// Empty if it is the only one.
    pub label: String,
    /// The chain's column for each place.
    pub columns: Vec<usize>,
    pub points: Vec<(f64, f64)>,
}

impl Curves {
    pub fn plot(mut self, chain: &Chain) -> Plot {
        let curves = || self.panels.iter().flat_map(|(_, curves)| curves);
        let most_points = MOST_POINTS.div_ceil(curves().count());
        let of_curve = |curve: &Curve| {
            Vec::from_iter(curve.columns.iter().map(|&k| quantiles(&chain.column(k))))
        };
        let intervals = Vec::from_iter(curves().map(of_curve));
        let ends = intervals.iter().flatten().flat_map(|ends| [ends[0], ends[4]]);
        let heights =
            extent(curves().flat_map(|curve| &curve.points).map(|point| point.1).chain(ends));
        let y = Axis::around(&short(&self.axis_labels[1]), heights);
        let columns = if self.panels.len() > 8 { 6 } else { 4 };
        let x = self.x_axis(self.panels.len().min(columns));
        let radius =
            if curves().map(|curve| curve.points.len()).sum::<usize>() > 200 { 1.5 } else { 2.5 };

        let mut intervals = intervals.iter();
        let mut panels = Vec::new();
        for (caption, own) in &self.panels {
            let mut panel = Panel::new(x.clone(), y.clone());
            if !caption.is_empty() {
                panel.caption.push(short(caption));
            }
            for (place, (curve, intervals)) in own.iter().zip(intervals.by_ref()).enumerate() {
                let colour = CHAIN_COLOURS[place % CHAIN_COLOURS.len()];
                let (name, dots) = if own.len() == 1 { ("observed", INK) } else { ("", colour) };
                let label = if own.len() == 1 { "median".into() } else { short(&curve.label) };
                let mut points = thinned(&curve.points, most_points);
                let room = SPREAD / own.len() as f64;
                let shift = room * (place as f64 + 0.5) - 0.5 * SPREAD;
                if self.x_labels.is_some() {
                    let scatter = if points.len() > self.x.len() { 0.3 * room } else { 0.0 };
                    for (k, point) in points.iter_mut().enumerate() {
                        point.0 += shift + scatter * patternless(k)
                            - if scatter > 0.0 { 0.0 } else { 0.2 * room };
                    }
                }
                panel.add(name, Shape::Dots(radius), dots.mix(0.55), points);
                self.add_curve(&mut panel, &label, colour, shift, intervals);
            }
            panels.push(panel);
        }
        if curves().any(|curve| curve.points.len() > most_points) {
            self.notes.push(format!("Up to {most_points} evenly chosen points for a curve."));
        }
        Figure::grid("Expected value, with its 95% interval", panels, columns)
            .note(self.notes)
            .render_of(chain)
    }

    /// That of each of so many panels in a row.
    fn x_axis(&self, panels: usize) -> Axis {
        let label = short(&self.axis_labels[0]);
        let Some(levels) = &self.x_labels else {
            return Axis::around(&label, extent(self.x.iter().copied()));
        };
        let names = Vec::from_iter(levels.iter().map(|level| short(level)));
        // About 90 letters fit across the picture.
        let longest = names.iter().map(|name| name.chars().count()).max().unwrap_or(1);
        let step = (panels * names.len() * (longest + 1)).div_ceil(90);
        let ticks = self.x.iter().copied().zip(names).step_by(step).collect();
        Axis { label, lower: -0.5, upper: levels.len() as f64 - 0.5, ticks }
    }

    fn add_curve(
        &self,
        panel: &mut Panel,
        label: &str,
        colour: RGBColor,
        shift: f64,
        intervals: &[[f64; 5]],
    ) {
        let edge = |end: usize| self.x.iter().zip(intervals).map(move |(&x, ends)| (x, ends[end]));
        if self.x_labels.is_none() {
            panel.add("", Shape::Polygon, colour.mix(0.22), edge(0).chain(edge(4).rev()));
            panel.add(label, Shape::Line(1.75), colour, edge(2));
            return;
        }
        let shifted = |(x, y): (f64, f64)| (x + shift, y);
        let bars = edge(0).zip(edge(4)).flat_map(|(low, high)| [low, high]).map(shifted);
        panel.add("", Shape::Segments(2.5), colour, bars);
        panel.add(label, Shape::Dots(4.5), colour, edge(2).map(shifted));
    }
}
