//! How often a replicate of each of some rows falls below the datum, and how often on it.

use super::Model;
use super::distribution::BoundDistribution;
use super::expr::Tracer;
use super::outcome::{Outcome, OutcomeRow};
use super::plan::Plan;
use crate::Generator;

/// What draws only some rows of an outcome, and computes little else.
pub(crate) struct TailChances {
    distribution: BoundDistribution,
    arguments: Plan,
    /// The place among these rows of each replicate that is drawn.
    replicates: Vec<usize>,
    /// The ends of each row's datum, and the share of its replicates that one is.
    rows: Vec<([f64; 2], f64)>,
}

impl Outcome<'_> {
    /// For these rows, each with so many `replicates`.
    ///
    /// A censored row is replicated with its own limit, so a replicate beyond that ties with it. So does
    /// one within its interval.
    pub fn tail_chances(
        &self,
        rows: &[OutcomeRow],
        replicates: impl Fn(&OutcomeRow) -> usize,
    ) -> TailChances {
        let tracer = Tracer::new();
        tracer.graph.replace(self.model.definition.graph.clone());
        let draws = Vec::from_iter(rows.iter().map(|row| row.draw));
        let distribution = self.distribution.of_draws(&tracer, &draws);
        let arguments = tracer.graph.take().compile(&[], &distribution.args);
        let places = rows.iter().enumerate();
        TailChances {
            distribution,
            arguments,
            replicates: places
                .flat_map(|(k, row)| std::iter::repeat_n(k, replicates(row)))
                .collect(),
            rows: rows
                .iter()
                .map(|row| ([row.value, row.upper], 1.0 / replicates(row) as f64))
                .collect(),
        }
    }
}

impl TailChances {
    /// Writes two numbers for each row: the share of its replicates below it, and up to and with it.
    /// They are NaN if a replicate is.
    pub fn write(&self, model: &mut Model, values: &[f64], out: &mut [f64], rng: &mut Generator) {
        let args = Vec::from_iter(self.arguments.outputs(&mut model.workspace, values));
        let mut drawn = vec![0.0; self.replicates.len()];
        self.distribution.draw_at(&args, &self.replicates, &mut drawn, rng);
        out.fill(0.0);
        for (&row, replicate) in self.replicates.iter().zip(drawn) {
            let ([lower, upper], share) = self.rows[row];
            if replicate.is_nan() {
                out[2 * row] = f64::NAN;
            }
            out[2 * row] += if replicate < lower { share } else { 0.0 };
            out[2 * row + 1] += if replicate <= upper { share } else { 0.0 };
        }
    }
}
