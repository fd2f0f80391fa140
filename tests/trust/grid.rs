//! Truths by the midpoint rule, in up to three dimensions.
//!
//! A first pass over the given ranges finds the box that holds the mass, and two more integrate
//! over that box at different resolutions. Their difference is the error. A range that cuts mass
//! off, or a grid too coarse for its peak, is a panic.

use crate::truth::{Cut, Known, LEVELS, Truth};

/// Points whose log weight is further than this under the highest are dropped.
const NEGLIGIBLE: f64 = 22.0;
/// How far under the highest the log weight must be at an end that the support goes beyond.
const AT_OPEN_END: f64 = 11.0;

#[derive(Clone, Copy, PartialEq)]
enum Spacing {
    Even,
    Logarithmic,
    Whole,
}

/// A range of cells. The ends of a logarithmic one are kept as logarithms.
#[derive(Clone, Copy)]
pub struct Axis {
    ends: [f64; 2],
    cells: usize,
    spacing: Spacing,
    /// Whether the support itself stops at each end.
    closed: [bool; 2],
}

/// A range that holds all the mass, well inside it.
pub fn over(lower: f64, upper: f64, cells: usize) -> Axis {
    Axis { ends: [lower, upper], cells, spacing: Spacing::Even, closed: [false; 2] }
}

/// The same with cells in proportion to the value. The density is still that of the value.
pub fn log_over(lower: f64, upper: f64, cells: usize) -> Axis {
    Axis { spacing: Spacing::Logarithmic, ..over(lower.ln(), upper.ln(), cells) }
}

/// The whole of a bounded support.
pub fn between(lower: f64, upper: f64, cells: usize) -> Axis {
    Axis { closed: [true; 2], ..over(lower, upper, cells) }
}

/// A support that starts at 0, with all the mass well under `upper`.
pub fn up_to(upper: f64, cells: usize) -> Axis {
    Axis { closed: [true, false], ..over(0.0, upper, cells) }
}

/// Whole numbers, both ends included.
pub fn integers(least: usize, most: usize) -> Axis {
    let axis = between(least as f64 - 0.5, most as f64 + 0.5, most - least + 1);
    Axis { spacing: Spacing::Whole, ..axis }
}

impl Axis {
    fn width(&self) -> f64 {
        (self.ends[1] - self.ends[0]) / self.cells as f64
    }

    /// A cell's middle and the logarithm of its size.
    fn cell(&self, index: usize) -> (f64, f64) {
        let middle = self.ends[0] + (index as f64 + 0.5) * self.width();
        match self.spacing {
            Spacing::Logarithmic => (middle.exp(), self.width().ln() + middle),
            _ => (middle, self.width().ln()),
        }
    }

    fn coarser(self) -> Self {
        let whole = self.spacing == Spacing::Whole;
        Self { cells: if whole { self.cells } else { self.cells * 7 / 10 }, ..self }
    }

    /// The ends of the cells `first..=last`, with a cell to spare on either side.
    fn around(&self, first: usize, last: usize) -> [f64; 2] {
        let edges = [first.saturating_sub(1), (last + 2).min(self.cells)];
        edges.map(|edge| self.ends[0] + edge as f64 * self.width())
    }
}

struct Point<const D: usize> {
    index: [usize; D],
    at: [f64; D],
    weight: f64,
}

/// The points that carry the mass, with weights that sum to 1.
struct Pass<const D: usize> {
    points: Vec<Point<D>>,
    log_integral: f64,
}

impl<const D: usize> Pass<D> {
    fn new(axes: [Axis; D], log_density: &dyn Fn([f64; D]) -> f64) -> Self {
        let cells = axes.map(|axis| (0..axis.cells).map(|i| axis.cell(i)).collect::<Vec<_>>());
        let (mut points, mut highest) = (Vec::new(), f64::MIN);
        for mut rest in 0..axes.iter().map(|axis| axis.cells).product() {
            let (mut index, mut at, mut weight) = ([0; D], [0.0; D], 0.0);
            for d in 0..D {
                (index[d], rest) = (rest % axes[d].cells, rest / axes[d].cells);
                at[d] = cells[d][index[d]].0;
                weight += cells[d][index[d]].1;
            }
            weight += log_density(at);
            assert!(weight < f64::INFINITY, "the log density is {weight} at {at:?}");
            highest = highest.max(weight);
            if weight > highest - NEGLIGIBLE {
                points.push(Point { index, at, weight });
            }
        }
        points.retain(|point| point.weight > highest - NEGLIGIBLE);
        for point in points.iter().filter(|point| point.weight > highest - AT_OPEN_END) {
            for (d, axis) in axes.iter().enumerate() {
                let at_open_end = (point.index[d] == 0 && !axis.closed[0])
                    || (point.index[d] == axis.cells - 1 && !axis.closed[1]);
                assert!(!at_open_end, "axis {d} cuts off mass at {:?}", point.at);
            }
        }
        let total: f64 = points.iter().map(|point| (point.weight - highest).exp()).sum();
        points.iter_mut().for_each(|point| point.weight = (point.weight - highest).exp() / total);
        Self { points, log_integral: highest + total.ln() }
    }

    fn marginal(&self, quantity: &dyn Fn([f64; D]) -> f64) -> Marginal {
        let mut masses: Vec<_> = self.points.iter().map(|p| (quantity(p.at), p.weight)).collect();
        masses.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let mean: f64 = masses.iter().map(|(x, weight)| weight * x).sum();
        let variance: f64 = masses.iter().map(|(x, weight)| weight * (x - mean).powi(2)).sum();
        let (mut steps, mut below) = (Vec::new(), 0.0);
        for pair in masses.windows(2) {
            below += pair[0].1;
            if pair[0].0 < pair[1].0 {
                steps.push((0.5 * (pair[0].0 + pair[1].0), below));
            }
        }
        Marginal { mean, sd: variance.sqrt(), steps }
    }
}

struct Marginal {
    mean: f64,
    sd: f64,
    /// The distribution function, midway between neighbouring values.
    steps: Vec<(f64, f64)>,
}

impl Marginal {
    fn moments(&self, name: &str, coarse: &Self) -> Truth {
        let gap = (self.mean - coarse.mean).abs().max((self.sd - coarse.sd).abs()) / self.sd;
        assert!(gap < 0.01, "the grid is too coarse for `{name}`: it is off by {gap} sd");
        Truth::new(name, Known { value: self.mean, error: (gap + 1e-3) * self.sd }, self.sd, vec![])
    }

    fn below(&self, x: f64) -> f64 {
        let next = self.steps.partition_point(|step| step.0 < x).min(self.steps.len() - 1);
        let ((x0, p0), (x1, p1)) = (self.steps[next.saturating_sub(1)], self.steps[next]);
        if x0 == x1 { p1 } else { p0 + (p1 - p0) * (x - x0) / (x1 - x0) }
    }
}

pub struct Grid<const D: usize> {
    fine: Pass<D>,
    coarse: Pass<D>,
}

impl<const D: usize> Grid<D> {
    pub fn new(mut axes: [Axis; D], log_density: impl Fn([f64; D]) -> f64) -> Self {
        let survey = Pass::new(axes.map(Axis::coarser), &log_density);
        for (d, axis) in axes.iter_mut().enumerate().filter(|(_, a)| a.spacing != Spacing::Whole) {
            let used = || survey.points.iter().map(|point| point.index[d]);
            axis.ends = axis.coarser().around(used().min().unwrap(), used().max().unwrap());
        }
        let [fine, coarse] = [axes, axes.map(Axis::coarser)].map(|a| Pass::new(a, &log_density));
        Self { fine, coarse }
    }

    /// The mean and sd of any function of the coordinates.
    pub fn moments(&self, name: &str, quantity: impl Fn([f64; D]) -> f64) -> Truth {
        self.fine.marginal(&quantity).moments(name, &self.coarse.marginal(&quantity))
    }

    /// The truth about one coordinate. Only these have cuts, which must follow the cells' edges.
    pub fn truth(&self, name: &str, axis: usize) -> Truth {
        let [fine, coarse] = [&self.fine, &self.coarse].map(|pass| pass.marginal(&|at| at[axis]));
        let mut cuts: Vec<Cut> = Vec::new();
        for level in LEVELS {
            let distance = |step: &&(f64, f64)| (step.1 - level).abs();
            let nearest = fine.steps.iter().min_by(|a, b| distance(a).total_cmp(&distance(b)));
            let &(at, value) = nearest.unwrap();
            let error = (value - coarse.below(at)).abs() + 1e-3;
            assert!(error < 0.02, "the grid is too coarse for a cut of `{name}`: {error}");
            if (0.01..0.99).contains(&value) && cuts.last().is_none_or(|cut| cut.at < at) {
                cuts.push(Cut { at, below: Known { value, error } });
            }
        }
        Truth { cuts, ..fine.moments(name, &coarse) }
    }

    /// The truth about each coordinate.
    pub fn truths(&self, names: [&str; D]) -> Vec<Truth> {
        (0..D).map(|d| self.truth(names[d], d)).collect()
    }

    /// The truth about a quantity that is normal given the coordinates, with this mean and sd.
    pub fn normal_given(&self, name: &str, given: impl Fn([f64; D]) -> (f64, f64)) -> Truth {
        let parts = self.fine.points.iter().map(|point| {
            let (mean, sd) = given(point.at);
            (point.weight, mean, sd)
        });
        Truth::normal_mixture(name, &parts.collect::<Vec<_>>())
    }

    pub fn mean(&self, quantity: impl Fn([f64; D]) -> f64) -> f64 {
        self.fine.points.iter().map(|point| point.weight * quantity(point.at)).sum()
    }

    pub fn log_integral(&self) -> Known {
        let value = self.fine.log_integral;
        Known { value, error: (value - self.coarse.log_integral).abs() + 1e-3 }
    }

    /// The heaviest cell, which on even axes holds the MAP.
    pub fn peak(&self) -> [f64; D] {
        self.fine.points.iter().max_by(|a, b| a.weight.total_cmp(&b.weight)).unwrap().at
    }
}

#[test]
fn quadrature_agrees_with_closed_forms() {
    use crate::plain::{ln_normal, normal_cdf};

    let grid = Grid::new([over(-50.0, 50.0, 200), log_over(1e-9, 100.0, 200)], |[x, y]| {
        ln_normal(x, 3.0, 2.0) + 2.0 * y.ln() - y
    });
    let truths = grid.truths(["normal", "gamma"]);
    for (truth, sd) in truths.iter().zip([2.0, 3f64.sqrt()]) {
        assert!((truth.mean.unwrap().value - 3.0).abs() < 1e-6);
        assert!((truth.sd.unwrap() - sd).abs() < 1e-6);
    }
    assert_eq!(truths[0].cuts.len(), 3);
    for Cut { at, below } in &truths[0].cuts {
        assert!((below.value - normal_cdf((at - 3.0) / 2.0)).abs() < below.error);
    }
    assert!((grid.log_integral().value - 2f64.ln()).abs() < 1e-6);
}
