//! The energy plot, which shows how fast a Hamiltonian sampler moves between energy levels.

use plotters::style::Color;

use super::Plot;
use super::axis::{Axis, extent};
use super::bins::{finite_sorted, view};
use super::figure::{BLUE, Figure, ORANGE, Panel, Point, Shape};
use crate::chain::Chain;
use crate::error::list;
use crate::stats::{self, DensityEstimate};
use crate::{Error, Result};

impl Chain {
    /// The distribution of the energy against that of its change from draw to draw. If the changes
    /// are much the narrower, the tails are explored slowly. It is an error if the sampler recorded
    /// no `energy`, as only the Hamiltonian ones do. Of several blocks, it shows the worst.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// let target = density_with_gradient(1, |x, gradient| {
    ///     gradient[0] = -x[0];
    ///     -0.5 * x[0] * x[0]
    /// });
    /// let chain = Nuts::new().on(&target).seed(1).run()?;
    /// assert!(chain.plot_energy()?.svg().contains("E-BFMI"));
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn plot_energy(&self) -> Result<Plot> {
        let energies = self
            .view()
            .worst_energy()
            .ok_or_else(|| Error::unknown("energy", self.statistic_names()))?;
        let mut levels = finite_sorted(&energies);
        let mean = stats::mean(&[&levels]);
        levels.iter_mut().for_each(|energy| *energy -= mean);
        let steps =
            energies.iter().flat_map(|chain| chain.windows(2).map(|pair| pair[1] - pair[0]));
        let samples = [levels, finite_sorted(&[&steps.collect::<Vec<_>>()])];

        let range = extent(samples.iter().flat_map(|sorted| <[f64; 2]>::from(view(sorted))));
        let x = Axis::new("energy", range);
        let curves: [Vec<Point>; 2] = samples.map(|sorted| {
            let estimate = DensityEstimate::new(&sorted, None).into_iter();
            let curve =
                estimate.flat_map(|estimate| estimate.points.into_iter().zip(estimate.densities));
            curve.filter(|point| x.contains(point.0)).collect()
        });
        let top = extent(curves.iter().flatten().map(|point| point.1)).1;
        let mut panel = Panel::new(x, Axis::up_to("density", top));
        let styles = [("energy about its mean", BLUE), ("change from draw to draw", ORANGE)];
        for (curve, (label, colour)) in curves.into_iter().zip(styles) {
            let feet = curve.last().into_iter().chain(curve.first()).map(|point| (point.0, 0.0));
            panel.add("", Shape::Polygon, colour.mix(0.25), curve.iter().copied().chain(feet));
            panel.add(label, Shape::Line(1.75), colour, curve);
        }
        let each =
            self.e_bfmi().into_iter().map(|e| e.map_or("-".to_owned(), |e| format!("{e:.2}")));
        panel.caption = vec![format!("E-BFMI by chain: {}", list(each))];
        Ok(Figure::grid("Energy", vec![panel], 1).render_of(self))
    }
}
