//! The marginal distribution of each quantity.

use plotters::style::Color;

use super::Plot;
use super::axis::{Axis, extent, short};
use super::bins::{Bins, finite_sorted, view};
use super::choice::Choice;
use super::figure::{BLUE, Figure, GREEN, GREY, INK, PURPLE, Panel, Point, SKY, Shape, VERMILION};
use crate::Result;
use crate::chain::position;
use crate::chain::{Chain, is_discrete};
use crate::math::digits::rounded;
use crate::stats::{self, DensityEstimate, NormalScores, Ranked};

pub const MOST_PANELS: usize = 12;
const CURVE_POINTS: usize = 300;

impl Chain {
    /// The histogram and the estimated density of up to 12 quantities, with the EAP, the median,
    /// the marginal mode and the equal-tailed 95% interval marked. Whole numbers get bars.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// let chain = Chain::from_draws(["k"], vec![(0..100).map(|k| vec![k % 3]).collect()])?;
    /// assert!(chain.plot_histogram().svg().contains("probability"));
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn plot_histogram(&self) -> Plot {
        figure(&Choice::new(self, MOST_PANELS)).render_of(self)
    }

    /// The histogram of one quantity with its true density laid over it. The density must be
    /// normalised, and not a logarithm; for whole numbers it is the probability of each.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// let target = density(Parameters::new().positive("x"), |x| -x[0]);
    /// let chain = Slice::new().on(&target).seed(1).run()?;
    /// let plot = chain.plot_histogram_against("x", |x| (-x).exp())?;
    /// assert!(plot.svg().contains("true density"));
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn plot_histogram_against(&self, name: &str, truth: impl Fn(f64) -> f64) -> Result<Plot> {
        let panel = panel(self, position(&self.quantities, name)?, Some(&truth));
        Ok(Figure::grid("Draws against the true density", vec![panel], 1).render_of(self))
    }
}

pub fn figure(choice: &Choice) -> Figure {
    let panels = choice.map(|index| panel(choice.chain, index, None));
    Figure::grid("Marginal distributions", panels, 3).note(choice.note())
}

fn panel(chain: &Chain, index: usize, truth: Option<&dyn Fn(f64) -> f64>) -> Panel {
    let (bounds, chains) = (chain.quantities.bounds(index), chain.column(index));
    let Ranked { sorted, bulk, .. } = Ranked::new(&chains, &mut NormalScores::default());
    let sorted = if stats::all_finite(&chains) { sorted } else { finite_sorted(&chains) };
    let is_discrete = is_discrete(&[&sorted]);

    // If the draws come near a bound, the axis ends at that bound.
    let (lower, upper) = view(&sorted);
    let near = |end: f64, bound: f64| {
        if (end - bound).abs() < 0.05 * (upper - lower) { bound } else { end }
    };
    let range = (near(lower, bounds.0), near(upper, bounds.1));
    let bins = Bins::new(&sorted, sorted.len(), range, is_discrete);
    let is_discrete = bins.is_discrete;
    let (x, heights) = (bins.axis(&short(&chain.quantities.names[index])), bins.heights(&sorted));

    let estimate = DensityEstimate::new(&sorted, bulk.and_then(|bulk| bulk.ess_within()));
    let estimate = estimate.filter(|_| !is_discrete);
    let commonest = || sorted.chunk_by(|a, b| a == b).rev().max_by_key(|ties| ties.len());
    let mode = estimate.as_ref().map(DensityEstimate::mode).or_else(|| Some(commonest()?[0]));
    // Beside the true density, a second curve would only distract.
    let estimate = estimate.filter(|_| truth.is_none());
    let curve = estimate.into_iter().flat_map(|e| e.points.into_iter().zip(e.densities));
    let curve: Vec<Point> = curve.filter(|point| x.contains(point.0)).collect();
    let truth = truth.map_or(Vec::new(), |truth| true_curve(&bins, truth));

    // A spike or a pole must not flatten the histogram.
    let tallest = extent(heights.iter().copied()).1;
    let top =
        extent(curve.iter().chain(&truth).map(|point| point.1)).1.clamp(tallest, 2.0 * tallest);
    let mut panel = Panel::new(x, Axis::up_to(bins.height_label(), top));
    let interval = stats::equal_tailed_interval(&sorted, 0.95);
    let margin = if is_discrete { 0.5 } else { 0.0 };
    let band = [(interval.lower - margin, panel.y.upper), (interval.upper + margin, 0.0)];
    panel.add("95% interval", Shape::Boxes, GREY.mix(0.13), band);
    let (shape, bars) = bins.bars(&heights);
    panel.add("draws", shape, SKY.mix(0.6), bars);
    panel.add("estimated density", Shape::Line(1.75), BLUE, curve);
    let shape = if is_discrete { Shape::Dots(3.0) } else { Shape::Line(2.0) };
    panel.add("true density", shape, VERMILION, truth);
    let (eap, median) = (stats::mean(&[&sorted]), stats::quantile(&sorted, 0.5));
    let mode = mode.unwrap_or(f64::NAN);
    panel.add_rule("EAP", Shape::Line(1.25), INK, eap);
    panel.add_rule("median", Shape::Dashed(8.0), GREEN, median);
    panel.add_rule("mode", Shape::Dashed(3.0), PURPLE, mode);

    let text = |value| rounded(value, interval.upper - interval.lower);
    let total = chain.total_draws();
    let hidden = total - sorted.iter().filter(|&&x| panel.x.contains(x)).count();
    let hidden = if hidden > 0 { format!("; {hidden} out of view") } else { String::new() };
    panel.caption = vec![
        format!("EAP {}, median {}, mode {}", text(eap), text(median), text(mode)),
        format!("95% in {} to {}{hidden}", text(interval.lower), text(interval.upper)),
    ];
    panel
}

fn true_curve(bins: &Bins, truth: &dyn Fn(f64) -> f64) -> Vec<Point> {
    let point = |x: f64| (x, truth(x));
    if bins.is_discrete {
        return bins
            .edges
            .windows(2)
            .map(|ends| point(ends[0].midpoint(ends[1]).round()))
            .collect();
    }
    let (lower, upper) = bins.range();
    let shares = (0..CURVE_POINTS).map(|at| (at as f64 + 0.5) / CURVE_POINTS as f64);
    shares.map(|share| point(lower + (upper - lower) * share)).collect()
}
