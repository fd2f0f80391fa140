//! The ranks of simulation-based calibration.

use plotters::style::Color;

use super::Plot;
use super::axis::{Axis, extent, short};
use super::figure::{BLUE, Figure, Panel, SKY, Shape};
use crate::math::order::sorted_by;
use crate::run::Calibration;

const MOST_PANELS: usize = 12;
const POINTS: u32 = 100;

impl Calibration {
    /// For the 12 most suspect quantities, how far the distribution function of the ranks is from
    /// uniform. The band holds 99% of the values at each rank by chance. A hump means a posterior that is
    /// too high, a dip one that is too low, and a wave a wrong width.
    pub fn plot(&self) -> Plot {
        let each = sorted_by(self.ranks.iter().zip(self.p_values.values()), |x| *x.1);
        let panel = |((name, ranks), chance): ((&str, &Vec<f64>), &f64)| {
            let (count, grid) =
                (ranks.len().max(1) as f64, (0..=POINTS).map(|k| f64::from(k) / f64::from(POINTS)));
            let excess =
                Vec::from_iter(grid.clone().map(|x| {
                    (x, ranks.iter().filter(|&&rank| rank <= x).count() as f64 / count - x)
                }));
            let edge = grid.map(|x| (x, 2.576 * (x * (1.0 - x) / count).sqrt()));
            let band = Vec::from_iter(edge.clone().chain(edge.rev().map(|(x, y)| (x, -y))));
            let y = Axis::around("excess", extent(band.iter().chain(&excess).map(|point| point.1)));
            let mut panel =
                Panel::new(Axis::new(&format!("rank of {}", short(name)), (0.0, 1.0)), y);
            panel.add("", Shape::Polygon, SKY.mix(0.5), band);
            panel.add("", Shape::Line(1.75), BLUE, excess);
            panel.caption = vec![format!("p = {chance:.3}")];
            panel
        };
        Figure::grid("Calibration", each.into_iter().take(MOST_PANELS).map(panel).collect(), 3)
            .render()
    }
}
