//! The Kaplan-Meier curve of censored data against those of replicates.

use super::axis::{Axis, extent, short};
use super::figure::{Panel, Point};
use super::predictive::{add_over_replicates, spread_of};
use crate::Result;
use crate::chain::{Chain, Replay, Write};
use crate::control::Task;
use crate::model::Model;

/// The curves are evaluated at about one time for each pixel.
const TIMES: usize = 400;

impl Chain {
    /// With a replicate for each draw. `None` unless the outcome has censored rows.
    pub(super) fn survival_panel(&self, model: &Model, name: &str) -> Result<Option<Panel>> {
        // An outcome of vectors or angles is refused here, and cannot be censored.
        let Some(survival) = model.observed_outcome(name).ok().and_then(|x| x.survival()) else {
            return Ok(None);
        };
        let (first, last) = extent(survival.times());
        let between = |share: f64| (1.0 - share) * first + share * last;
        let times = Vec::from_iter((0..=TIMES).map(|k| between(k as f64 / TIMES as f64)));

        let replay = Replay::new(self, model, &[], self.seed().unwrap_or(0))?;
        let task = Task::begin("draws", Some(self.total_draws()));
        let write: &Write = &|model, values, out, rng| {
            task.add(1);
            out.copy_from_slice(&survival.replicated(model, values, &times, rng));
            Ok(())
        };
        let mut curves = Vec::new();
        for trace in &self.traces {
            let mut fill = replay.rows(trace, write);
            for draw in 0..trace.len() {
                let mut curve = vec![0.0; times.len()];
                fill(draw, &mut curve)?;
                curves.push(curve);
            }
        }

        let sign = survival.sign;
        let steps = |curve: &[f64]| -> Vec<Point> {
            let mut points = vec![(sign * first, 1.0)];
            let mut level = 1.0;
            for (&time, &next) in times.iter().zip(curve).filter(|(_, next)| !next.is_nan()) {
                if next != level {
                    points.extend([(sign * time, level), (sign * time, next)]);
                    level = next;
                }
            }
            points.push((sign * last, level));
            points
        };
        let x = Axis::around(&short(name), extent([sign * first, sign * last]));
        let y = Axis::up_to(if sign > 0.0 { "share above" } else { "share below" }, 1.0);
        let mut panel = Panel::new(x, y);
        let spread = spread_of(&curves, times.len());
        add_over_replicates(&mut panel, &survival.observed(&times), &spread, &steps);
        let censored = 100.0 * survival.censored();
        panel.caption =
            vec![format!("Kaplan-Meier curves; {censored:.0}% of the data are censored")];
        Ok(Some(panel))
    }
}
