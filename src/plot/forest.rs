//! The intervals of many quantities, on one axis for each scale.

use super::Plot;
use super::axis::{Axis, extent};
use super::bins::finite_sorted;
use super::choice::Choice;
use super::figure::{BLUE, Figure, GREY, INK, Panel, SKY, Shape};
use crate::chain::Chain;
use crate::math::order::sorted_by;
use crate::stats::quantile;

pub const MOST_ROWS: usize = 2000;
/// The height of a row that has its own label, and the most of all rows together, in pixels.
const HEIGHT: (f64, f64) = (20.0, 1000.0);
/// Quantities share an axis if their sizes are within this factor.
const SCALE: f64 = 30.0;
const MOST_PANELS: usize = 6;

impl Chain {
    /// The median and the equal-tailed 50% and 95% intervals of up to 2000 quantities, one above
    /// the other. Quantities of very different size get panels of their own.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// let chain = Chain::from_draws(["a", "b"], vec![(0..100).map(|x| vec![x, -x]).collect()])?;
    /// assert!(chain.plot_forest().svg().contains("95% interval"));
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn plot_forest(&self) -> Plot {
        figure(&Choice::new(self, MOST_ROWS)).render_of(self)
    }
}

/// The ends of the 95% and the 50% interval and the median of the finite draws, ascending.
pub fn quantiles(chains: &[&[f64]]) -> [f64; 5] {
    let sorted = finite_sorted(chains);
    [0.025, 0.25, 0.5, 0.75, 0.975].map(|probability| quantile(&sorted, probability))
}

/// Adds intervals from [`quantiles`], each with `room` pixels across it. `place` gives the point
/// of a value in the interval at an index.
pub fn add_intervals(
    panel: &mut Panel,
    rows: &[[f64; 5]],
    room: f64,
    place: fn(f64, f64) -> (f64, f64),
) {
    let points = |ends: &'static [usize]| {
        let rows = rows.iter().enumerate();
        rows.flat_map(move |(index, row)| {
            ends.iter().map(move |&end| place(index as f64, row[end]))
        })
    };
    panel.add("95% interval", Shape::Segments(room.clamp(0.5, 2.0)), SKY, points(&[0, 4]));
    panel.add(
        "50% interval",
        Shape::Segments((0.6 * room).clamp(0.75, 5.0)),
        BLUE,
        points(&[1, 3]),
    );
}

/// The indices of the rows in each panel, ascending.
fn by_scale(rows: &[[f64; 5]]) -> Vec<Vec<usize>> {
    let sizes: Vec<f64> = rows.iter().map(|row| extent(row.map(f64::abs)).1).collect();
    let mut ascending: Vec<f64> = sizes.iter().copied().filter(|&size| size > 0.0).collect();
    ascending.sort_unstable_by(f64::total_cmp);
    // The least size in each panel. The factor is squared until there are few enough panels.
    let (mut floors, mut factor) = (ascending, SCALE);
    loop {
        floors.dedup_by(|size, floor| *size <= factor * *floor);
        if floors.len() <= MOST_PANELS {
            break;
        }
        factor *= factor;
    }
    let mut groups = vec![Vec::new(); floors.len().max(1)];
    for (index, size) in sizes.iter().enumerate() {
        groups[floors.partition_point(|floor| floor <= size).saturating_sub(1)].push(index);
    }
    sorted_by(groups, |group| group.first().map_or(-1.0, |&first| first as f64))
}

fn panel(names: &[&str], rows: &[[f64; 5]], height: f64) -> Panel {
    let room = height / rows.len() as f64;
    let x = Axis::around("value", extent(rows.iter().flatten().copied()));
    let mut panel = Panel::new(x, Axis::rows("", names, (13.0 / room).ceil() as usize));
    panel.add_rule("", Shape::Line(0.75), GREY, 0.0);
    add_intervals(&mut panel, rows, room, |index, value| (value, -index));
    let medians = rows.iter().enumerate().map(|(index, row)| (row[2], -(index as f64)));
    panel.add("median", Shape::Dots((0.5 * room).clamp(1.0, 3.5)), INK, medians);
    panel
}

pub fn figure(choice: &Choice) -> Figure {
    let chain = choice.chain;
    let rows = choice.map(|index| quantiles(&chain.column(index)));
    let names = choice.map(|index| chain.quantities.names[index].as_str());
    let groups = by_scale(&rows);
    let longest = groups.iter().map(Vec::len).max().unwrap_or(1);
    let height = (HEIGHT.0 * longest as f64).min(HEIGHT.1);
    let panels = groups.iter().map(|group| {
        let (names, rows): (Vec<_>, Vec<_>) = group.iter().map(|&at| (names[at], rows[at])).unzip();
        panel(&names, &rows, height)
    });
    let grid = Figure::grid("Intervals", panels.collect(), 2);
    Figure { panel_size: (960.0 / grid.columns as f64, height + 60.0), ..grid }.note(choice.note())
}
