//! Equal bins over the part of a sample that is worth looking at.

use super::axis::{Axis, extent, workable};
use super::figure::{Point, Shape};
use crate::stats::{equal_tailed_interval, quantile};

const MOST_BINS: f64 = 60.0;

/// The finite values, ascending.
pub fn finite_sorted(chains: &[&[f64]]) -> Vec<f64> {
    let mut sorted: Vec<f64> = chains.concat();
    sorted.retain(|x| x.is_finite());
    sorted.sort_unstable_by(f64::total_cmp);
    sorted
}

/// The range of sorted values, less any tail so long that it would squash the rest.
pub fn view(sorted: &[f64]) -> (f64, f64) {
    let (least, greatest) = extent(sorted.first().into_iter().chain(sorted.last()).copied());
    let middle = equal_tailed_interval(sorted, 0.95);
    let width = middle.upper - middle.lower;
    let end =
        |end: f64, inner: f64, side: f64| match width > 0.0 && (end - inner).abs() > 2.0 * width {
            true => inner + side * 0.5 * width,
            false => end,
        };
    (end(least, middle.lower, -1.0), end(greatest, middle.upper, 1.0))
}

pub struct Bins {
    pub edges: Vec<f64>,
    /// Whether the values are whole numbers, equally many to each bin but the last, or one constant.
    pub is_discrete: bool,
}

impl Bins {
    /// For a sample of `count` values like the `sorted` ones, in a range that holds some of them.
    pub fn new(sorted: &[f64], count: usize, range: (f64, f64), is_discrete: bool) -> Self {
        if range.0 == range.1 && range.0.abs() < 1e12 {
            // A constant has a probability, and no density.
            let edges = [-1.5, -0.5, 0.5, 1.5].map(|offset| range.0 + offset).to_vec();
            return Self { edges, is_discrete: true };
        }
        let (start, width, bins) = if is_discrete {
            let (least, values) = (range.0.ceil(), range.1.floor() - range.0.ceil() + 1.0);
            let width = (values / MOST_BINS).ceil().max(1.0);
            (least - 0.5, width, (values / width).ceil().max(1.0))
        } else {
            // Freedman and Diaconis's rule, or Rice's where several peaks widen the quartiles.
            let (lower, upper) = workable(range);
            let spread = quantile(sorted, 0.75) - quantile(sorted, 0.25);
            let bins = ((upper - lower) / (2.0 * spread)).max(2.0) * (count as f64).cbrt();
            let bins = if bins.is_finite() { bins.ceil().clamp(5.0, MOST_BINS) } else { 21.0 };
            (lower, (upper - lower) / bins, bins)
        };
        let mut edges: Vec<f64> =
            (0..=bins as usize).map(|bin| start + bin as f64 * width).collect();
        edges[bins as usize] = match is_discrete {
            true => range.1.floor().max(range.0.ceil()) + 0.5,
            false => workable(range).1,
        };
        Self { edges, is_discrete }
    }

    pub fn range(&self) -> (f64, f64) {
        (self.edges[0], self.edges[self.edges.len() - 1])
    }

    pub fn axis(&self, label: &str) -> Axis {
        if self.is_discrete {
            Axis::whole(label, self.range())
        } else {
            Axis::new(label, self.range())
        }
    }

    pub fn height_label(&self) -> &'static str {
        if self.is_discrete { "probability" } else { "density" }
    }

    /// The density in each bin, which for whole numbers is the probability of each.
    pub fn heights(&self, values: &[f64]) -> Vec<f64> {
        self.weighted_heights(values.iter().map(|&x| (x, 1.0)))
    }

    /// [`heights`](Self::heights) for values that each come with a weight.
    pub fn weighted_heights(&self, values: impl Iterator<Item = (f64, f64)>) -> Vec<f64> {
        let ((lower, upper), bins) = (self.range(), self.edges.len() - 1);
        let mut sums = vec![0.0; bins];
        let mut total = 0.0;
        for (x, weight) in values {
            total += weight;
            if (lower..=upper).contains(&x) {
                sums[self.edges[1..bins].partition_point(|&edge| edge <= x)] += weight;
            }
        }
        let shares = sums.into_iter().map(|sum| if total > 0.0 { sum / total } else { 0.0 });
        shares.zip(self.edges.windows(2)).map(|(share, ends)| share / (ends[1] - ends[0])).collect()
    }

    /// A line along the top of each bin.
    pub fn steps(&self, heights: &[f64]) -> Vec<Point> {
        let tops = self.edges.windows(2).zip(heights);
        tops.flat_map(|(edges, &height)| [(edges[0], height), (edges[1], height)]).collect()
    }

    /// Separate bars for whole numbers, and otherwise one outline.
    pub fn bars(&self, heights: &[f64]) -> (Shape, Vec<Point>) {
        if self.is_discrete {
            let bars = self.edges.windows(2).zip(heights).filter(|(_, height)| **height > 0.0);
            let corners = bars.flat_map(|(edges, &top)| {
                let gap = 0.1 * (edges[1] - edges[0]);
                [(edges[0] + gap, top), (edges[1] - gap, 0.0)]
            });
            return (Shape::Boxes, corners.collect());
        }
        let (lower, upper) = self.range();
        (Shape::Polygon, [self.steps(heights), vec![(upper, 0.0), (lower, 0.0)]].concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use approx::assert_abs_diff_eq;

    #[test]
    fn heights_are_densities_of_the_whole_sample() {
        let sorted: Vec<f64> = (0..1000).map(|i| (f64::from(i) + 0.5) / 250.0).collect();
        for height in Bins::new(&sorted, 1000, (0.0, 2.0), false).heights(&sorted) {
            assert_abs_diff_eq!(height, 0.25, epsilon = 0.003);
        }
    }

    #[test]
    fn equally_likely_whole_numbers_have_level_bars() {
        for count in [61, 121, 130, 1001] {
            let sorted: Vec<f64> = (0..count).map(f64::from).collect();
            let bins = Bins::new(&sorted, sorted.len(), (0.0, f64::from(count - 1)), true);
            for height in bins.heights(&sorted) {
                assert_abs_diff_eq!(height, 1.0 / f64::from(count), epsilon = 1e-12);
            }
        }
    }

    #[test]
    fn each_whole_number_has_its_own_bar() {
        let sorted = [1.0, 1.0, 1.0, 3.0];
        let bins = Bins::new(&sorted, 4, (1.0, 3.0), true);
        assert_eq!((bins.range(), bins.heights(&sorted)), ((0.5, 3.5), vec![0.75, 0.0, 0.25]));
    }
}
