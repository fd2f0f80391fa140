//! The intervals of many quantities on one axis.

use super::Plot;
use super::axis::{Axis, extent};
use super::bins::finite_sorted;
use super::choice::Choice;
use super::figure::{BLUE, Figure, GREY, INK, Panel, SKY, Shape};
use crate::chain::Chain;
use crate::stats::quantile;

pub const MOST_ROWS: usize = 2000;
/// The height of a row that has its own label, and the most of all rows together, in pixels.
const HEIGHT: (f64, f64) = (20.0, 1000.0);

impl Chain {
    /// The median and the equal-tailed 50% and 95% intervals of up to 2000 quantities, one above
    /// the other on a common axis.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// let chain = Chain::from_draws(["a", "b"], vec![(0..100).map(|x| vec![x, -x]).collect()])?;
    /// assert!(chain.plot_forest().svg().contains("95% interval"));
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn plot_forest(&self) -> Plot {
        figure(&Choice::new(self, MOST_ROWS)).render()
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

pub fn figure(choice: &Choice) -> Figure {
    let chain = choice.chain;
    let rows = choice.map(|index| quantiles(&chain.column(index)));
    let names = choice.map(|index| chain.columns[index].name.as_str());
    let height = (HEIGHT.0 * rows.len() as f64).min(HEIGHT.1);
    let room = height / rows.len() as f64;
    let x = Axis::around("value", extent(rows.iter().flatten().copied()));
    let mut panel = Panel::new(x, Axis::rows("", &names, (13.0 / room).ceil() as usize));
    panel.add_rule("", Shape::Line(0.75), GREY, 0.0);
    add_intervals(&mut panel, &rows, room, |index, value| (value, -index));
    let medians = rows.iter().enumerate().map(|(index, row)| (row[2], -(index as f64)));
    panel.add("median", Shape::Dots((0.5 * room).clamp(1.0, 3.5)), INK, medians);
    Figure { panel_size: (960.0, height + 60.0), ..Figure::grid("Intervals", vec![panel], 1) }
        .note(choice.note())
}
