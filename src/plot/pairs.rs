//! Each quantity against each other one.

use plotters::style::Color;

use super::Plot;
use super::axis::{Axis, extent, short};
use super::band::thinned;
use super::bins::{Bins, finite_sorted, view};
use super::choice::Choice;
use super::figure::{BLUE, Figure, Panel, SKY, Shape, VERMILION};
use crate::chain::{Chain, is_discrete};
use crate::density::Measure;
use crate::stats::quantile;

pub const MOST_QUANTITIES: usize = 5;
/// The most draws in one panel, and in all together.
const MOST_DOTS: (usize, usize) = (4000, 10_000);
const MOST_DIVERGENCES: usize = 250;

impl Chain {
    /// A scatter plot for each pair of up to 5 quantities, with divergent draws marked.
    ///
    /// A positive quantity that is wide and skewed is drawn by its logarithm, which opens
    /// up the neck of a funnel. Whole numbers are jittered.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// let target = density(3, |x| -0.5 * x.iter().map(|x| x * x).sum::<f64>());
    /// let chain = Slice::new().on(&target).seed(1).run()?;
    /// let plot = chain.select(["x[0]", "x[2]"])?.plot_pairs();
    /// assert!(!plot.svg().contains("x[1]"));
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn plot_pairs(&self) -> Plot {
        figure(&Choice::new(self, MOST_QUANTITIES)).render_of(self)
    }
}

/// One quantity's draws, on the scale on which they are drawn.
struct Scaled {
    draws: Vec<f64>,
    bins: Bins,
    axis: Axis,
    /// The width over which equal draws are spread.
    jitter: f64,
}

impl Scaled {
    fn new(chain: &Chain, index: usize, divergent: &[usize]) -> Self {
        let (mut draws, mut label) =
            (chain.column(index).concat(), short(&chain.quantities.names[index]));
        let mut sorted = finite_sorted(&[&draws]);
        let is_discrete = is_discrete(&[&sorted]);
        let [least, low, middle, high] = [0.0, 0.025, 0.5, 0.975].map(|p| quantile(&sorted, p));
        if !is_discrete && least > 0.0 && high > 5.0 * low && high - middle > 2.0 * (middle - low) {
            draws.iter_mut().chain(&mut sorted).for_each(|x| *x = x.log10());
            label = format!("log10 {label}");
        }
        let (lower, upper) = view(&sorted);
        let bins = Bins::new(&sorted, sorted.len(), (lower, upper), is_discrete);
        // Divergences stay in view, however far out they are.
        let (lower, upper) = bins.range();
        let range = extent(divergent.iter().map(|&draw| draws[draw]).chain([lower, upper]));
        let axis =
            if is_discrete { Axis::whole(&label, range) } else { Axis::around(&label, range) };
        Self { draws, bins, axis, jitter: if is_discrete { 0.6 } else { 0.0 } }
    }

    /// `stride` is an irrational number, whose multiples spread whole numbers evenly.
    fn at(&self, draw: usize, stride: f64) -> f64 {
        self.draws[draw] + self.jitter * ((draw as f64 * stride).fract() - 0.5)
    }

    fn histogram(&self) -> Panel {
        let heights = self.bins.heights(&self.draws);
        let y = Axis::up_to(self.bins.height_label(), extent(heights.iter().copied()).1);
        let mut panel = Panel::new(self.axis.clone(), y);
        let (shape, bars) = self.bins.bars(&heights);
        panel.add("", shape, SKY.mix(0.6), bars);
        panel
    }
}

pub fn figure(choice: &Choice) -> Figure {
    let (chain, count) = (choice.chain, choice.indices.len());
    let flags = chain.view().measured(Measure::Divergent).unwrap_or_default().concat();
    let (divergent, regular): (Vec<usize>, Vec<usize>) =
        (0..chain.total_draws()).partition(|&draw| flags.get(draw).is_some_and(|&flag| flag > 0.0));
    let pairs = (count * (count - 1) / 2).max(1);
    let dots = thinned(&regular, MOST_DOTS.0.min(MOST_DOTS.1 / pairs));
    let marked = thinned(&divergent, MOST_DIVERGENCES);
    let scaled = choice.map(|index| Scaled::new(chain, index, &marked));

    let panel = |row: usize, column: usize| {
        let (x, y) = (&scaled[column], &scaled[row]);
        if row == column {
            return x.histogram();
        }
        let points = |draws: &[usize]| -> Vec<_> {
            let points =
                draws.iter().map(|&draw| (x.at(draw, 0.754_877_666), y.at(draw, 0.569_840_291)));
            points.filter(|point| x.axis.contains(point.0) && y.axis.contains(point.1)).collect()
        };
        let mut panel = Panel::new(x.axis.clone(), y.axis.clone());
        panel.add("draw", Shape::Dots(1.5), BLUE.mix(0.3), points(&dots));
        panel.add("divergence", Shape::Triangles, VERMILION, points(&marked));
        panel
    };
    let places = (0..count).flat_map(|row| (0..count).map(move |column| (row, column)));
    let panels = places.map(|(row, column)| (column <= row).then(|| panel(row, column))).collect();
    let width = (960.0 / count as f64).min(if count == 1 { 720.0 } else { 360.0 });
    let part = |shown: usize, all: usize, what: &str| {
        (count > 1 && shown < all)
            .then(|| format!("Each panel shows {shown} of {all} {what}, evenly spaced."))
    };
    let panel_size = (width, (0.9 * width).min(324.0).round());
    Figure { title: "Pairs", panels, columns: count, panel_size, notes: Vec::new() }
        .note(choice.note())
        .note(part(dots.len(), regular.len(), "draws"))
        .note(part(marked.len(), divergent.len(), "divergences"))
}
