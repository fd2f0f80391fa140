//! How far some values are from uniform between 0 and 1.

use plotters::style::Color;

use super::axis::{Axis, extent};
use super::figure::{BLUE, Panel, SKY, Shape};

/// The steps from 0 to 1 at which a distribution function is drawn.
pub const STEPS: usize = 100;

/// A distribution function, given at each step from 0 to 1, less the uniform one. The band is so
/// many `standard_errors` of that for `count` independent values.
pub fn excess_panel(label: &str, shares: &[f64], count: f64, standard_errors: f64) -> Panel {
    let grid = (0..=STEPS).map(|k| k as f64 / STEPS as f64);
    let excess = Vec::from_iter(grid.clone().zip(shares).map(|(x, share)| (x, share - x)));
    let edge = grid.map(|x| (x, standard_errors * (x * (1.0 - x) / count).sqrt()));
    let band = Vec::from_iter(edge.clone().chain(edge.rev().map(|(x, y)| (x, -y))));
    let y = Axis::around("excess", extent(band.iter().chain(&excess).map(|point| point.1)));
    let mut panel = Panel::new(Axis::new(label, (0.0, 1.0)), y);
    panel.add("", Shape::Polygon, SKY.mix(0.5), band);
    panel.add("", Shape::Line(1.75), BLUE, excess);
    panel
}
