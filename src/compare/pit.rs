//! Where each observation lies in its predictive distribution when it is left out.

use std::ops::Range;
use std::sync::Mutex;

use super::share::Likelihoods;
use crate::Result;
use crate::chain::{Chain, Replay, Write};
use crate::control::{self, Task};
use crate::density::LogDensity;
use crate::math::special::scaled_exponentials;
use crate::math::stream::{POSTERIOR_PREDICTIVE, generator};
use crate::math::threads::in_parts;
use crate::math::vector::{dot, sum};
use crate::model::{Model, Outcome, OutcomeRow};
use crate::stats::psis;

/// The draws of all rows of a block, of which each has three numbers.
const BLOCK_DRAWS: usize = 1 << 20;
/// Each copy of a counted row gets at least so many replicates, as the copies share their error.
const REPLICATES_PER_COPY: usize = 32;

/// The probability integral transform of a row. The two ends differ if it is discrete or censored.
pub(crate) struct Pit {
    /// The chance of a value below the row's.
    pub below: f64,
    /// The chance of a value up to and with it.
    pub at_most: f64,
    /// Whether its Pareto k is too high.
    pub is_doubtful: bool,
}

impl Chain {
    /// That of each row of the outcome, from replicates weighted by Pareto smoothed importance sampling.
    pub(crate) fn loo_pits(&self, model: &Model, outcome: &Outcome) -> Result<Vec<Pit>> {
        self.require_fit_of(model)?;
        model.require_writable()?;
        let pointwise = model.pointwise()?;
        if pointwise.has_labels() {
            return Err(outcome.refusal(
                "cannot be replicated without the discrete labels that its own data chose: sum \
                 them out in the model, with `mixture`",
            ));
        }
        let replay = Replay::exact(self, model)?;
        let names = model.observations().names;
        let draws = self.total_draws().max(1);
        // Each block reads all parameters, so with many of those it must be long too.
        let size = BLOCK_DRAWS.div_ceil(draws).max(model.parameters().len() / 16);
        let task = Task::begin("observations", Some(outcome.rows.len()));

        let of_block = |block: Range<usize>| {
            // The replay would give all blocks the same noise.
            let stream = POSTERIOR_PREDICTIVE | block.start as u64;
            let rng = Mutex::new(generator(self.seed().unwrap_or(0), stream));
            let rows = &outcome.rows[block];
            let part = pointwise.part(&Vec::from_iter(rows.iter().map(|row| row.observation)));
            let replicates = |row: &OutcomeRow| (REPLICATES_PER_COPY * row.count).div_ceil(draws);
            let tails = outcome.tail_chances(rows, replicates);
            let write: &Write = &|model, values, out, _| {
                let (likelihoods, chances) = out.split_at_mut(rows.len());
                tails.write(model, values, chances, &mut control::lock(&rng));
                part.write(model, values, likelihoods)
            };
            let mut traces = Vec::new();
            for trace in &self.traces {
                traces.push(replay.columns(trace, 3 * rows.len(), write)?);
            }
            let column = |k: usize| Vec::from_iter(traces.iter().map(|columns| &columns[k][..]));

            let mut pits = Vec::with_capacity(rows.len());
            for (k, row) in rows.iter().enumerate() {
                control::check()?;
                task.add(1);
                let smoothed = Likelihoods::new(&names[row.observation], &column(k))?.loo_weights();
                let (weights, _) = scaled_exponentials(&smoothed.log_weights);
                let [below, at_most] = [0, 1].map(|end| {
                    dot(&weights, &column(rows.len() + 2 * k + end).concat()) / sum(&weights)
                });
                if below.is_nan() {
                    return Err(
                        outcome.refusal("cannot be replicated: give its family a simulator")
                    );
                }
                let is_doubtful = smoothed.pareto_k > psis::pareto_k_threshold(draws);
                pits.push(Pit { below, at_most, is_doubtful });
            }
            Ok(pits)
        };
        let mut pits = Vec::with_capacity(outcome.rows.len());
        for block in in_parts(outcome.rows.len(), size, &of_block) {
            pits.extend(block?);
        }
        Ok(pits)
    }
}
