//! Draws whose components were given random labels. Those hide slow mixing, so the gate judges their sorted values.

use super::{Draws, Trace};
use crate::density::Role;

/// The setting of a tuning that has the index of the first value of each parameter with random labels.
pub(crate) const EXCHANGEABLE: &str = "exchangeable";

impl Draws<'_> {
    /// The traces with the values of each such parameter sorted in every draw, if there are any.
    pub(super) fn without_labels(self) -> Option<Vec<Trace>> {
        let starts = self.traces.first()?.tuning.get(EXCHANGEABLE)?;
        let mut traces = self.traces.to_vec();
        for trace in &mut traces {
            trace.tuning.values.retain(|(name, _)| name != EXCHANGEABLE);
        }
        for (variable, columns) in self.quantities.variables.iter().zip(self.quantities.groups()) {
            if variable.role != Role::Parameter || !starts.contains(&(variable.values.start as f64))
            {
                continue;
            }
            for trace in &mut traces {
                for draw in 0..trace.len() {
                    let mut values = trace.draw(draw, &columns);
                    values.sort_by(f64::total_cmp);
                    for (&column, value) in columns.iter().zip(values) {
                        trace.columns[column][draw] = value;
                    }
                }
            }
        }
        Some(traces)
    }
}

#[cfg(test)]
mod tests {
    use super::super::made_up::MadeUp;
    use super::super::{Severity, Warning};
    use super::*;
    use crate::density::{Constraint, Parameters};

    #[test]
    fn random_labels_do_not_hide_a_slow_component() {
        let mut run = MadeUp::of(Parameters::new().vector("x", 2, Constraint::Real), 1000);
        run.correlate(0, 0.99);
        for trace in &mut run.traces {
            for draw in 0..1000 {
                let [slow, quick] = [trace.columns[0][draw], trace.columns[1][draw]];
                // The last digits of the quick one are as good as a coin.
                let is_swapped = quick.to_bits() % 2 == 0;
                trace.columns[usize::from(is_swapped)][draw] = 0.1 * slow;
                trace.columns[usize::from(!is_swapped)][draw] = 100.0 + 10.0 * quick;
            }
        }
        run.traces[0].tuning.values.push((EXCHANGEABLE.into(), vec![0.0]));
        assert!(run.warnings().iter().any(|warning| matches!(warning, Warning::LowEss { .. })));
        assert_ne!(run.severity(), Severity::Note);
    }
}
