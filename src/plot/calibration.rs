//! The ranks of simulation-based calibration.

use super::Plot;
use super::axis::short;
use super::figure::Figure;
use super::uniformity::{STEPS, excess_panel};
use crate::math::order::sorted_by;
use crate::run::Calibration;

const MOST_PANELS: usize = 12;

impl Calibration {
    /// For the 12 most suspect quantities, how far the distribution function of the ranks is from
    /// uniform. The band holds 99% of the values at each rank by chance. A hump means a posterior that is
    /// too high, a dip one that is too low, and a wave a wrong width.
    pub fn plot(&self) -> Plot {
        let each = sorted_by(self.ranks.iter().zip(self.p_values.values()), |x| *x.1);
        let panel = |((name, ranks), chance): ((&str, &Vec<f64>), &f64)| {
            let count = ranks.len().max(1) as f64;
            let share_up_to =
                |x: f64| ranks.iter().filter(|&&rank| rank <= x).count() as f64 / count;
            let shares = Vec::from_iter((0..=STEPS).map(|k| share_up_to(k as f64 / STEPS as f64)));
            let mut panel =
                excess_panel(&format!("rank of {}", short(name)), &shares, count, 2.576);
            panel.caption = vec![format!("p = {chance:.3}")];
            panel
        };
        Figure::grid("Calibration", each.into_iter().take(MOST_PANELS).map(panel).collect(), 3)
            .render()
    }
}
